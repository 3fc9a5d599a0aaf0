//! The objects of one namespace in one cluster.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Client, eventually, text_at};

use super::objects::Kind;

pub struct Space {
    pub cluster: &'static str,
    pub client: Client,
    /// Empty for cluster-scoped objects.
    pub name: String,
}

impl Space {
    /// A Mirror's spec that sends these kinds from here to every edge.
    pub fn spec(&self, kinds: &[Kind]) -> Value {
        json!({
            "from": {"clusters": {"names": [self.cluster]}, "namespaces": {"names": [self.name]}},
            "resources": kinds.iter().map(|kind| kind.resource()).collect::<Value>(),
            "to": {"clusters": {}},
        })
    }

    /// Applies `body` under this kind and name.
    pub async fn put(&self, kind: Kind, name: &str, mut body: Value) -> Result<Value> {
        body["apiVersion"] = kind.api_version.into();
        body["kind"] = kind.name.into();
        body["metadata"]["name"] = name.into();
        if !self.name.is_empty() {
            body["metadata"]["namespace"] = self.name.as_str().into();
        }
        self.client.apply(&body).await
    }

    pub async fn get(&self, kind: Kind, name: &str) -> Result<Option<Value>> {
        self.client.get(kind.api_version, kind.name, &self.name, name).await
    }

    pub async fn require(&self, kind: Kind, name: &str) -> Result<Value> {
        self.client.require(kind.api_version, kind.name, &self.name, name).await
    }

    pub async fn list(&self, kind: Kind) -> Result<Vec<Value>> {
        self.client.list(kind.api_version, kind.name, &self.name).await
    }

    /// A JSON merge patch.
    pub async fn patch(&self, kind: Kind, name: &str, changes: Value) -> Result<Value> {
        self.client.patch(kind.api_version, kind.name, &self.name, name, &changes).await
    }

    pub async fn report(&self, kind: Kind, name: &str, status: Value) -> Result<Value> {
        self.client.patch_status(kind.api_version, kind.name, &self.name, name, &status).await
    }

    pub async fn delete(&self, kind: Kind, name: &str) -> Result<()> {
        self.client.delete(kind.api_version, kind.name, &self.name, name).await
    }

    /// Removes every object of a kind, finalizers or not. Without a namespace, from all of them.
    pub async fn purge(&self, kind: Kind) -> Result<()> {
        let Kind { api_version, name: kind_name } = kind;
        let all = self.list(kind).await?;
        for object in &all {
            let metadata = &object["metadata"];
            let namespace = metadata["namespace"].as_str().unwrap_or_default();
            let name = text_at(metadata, "/name")?;
            self.client.delete(api_version, kind_name, namespace, name).await?;
            if metadata["finalizers"].is_array() {
                let free = json!({"metadata": {"finalizers": null}});
                self.client.patch(api_version, kind_name, namespace, name, &free).await?;
            }
        }
        ensure!(
            all.is_empty() || self.list(kind).await?.is_empty(),
            "a {kind_name} is left in {}",
            self.cluster
        );
        Ok(())
    }

    /// Waits until the object exists and passes `check`.
    pub async fn until<T>(
        &self,
        kind: Kind,
        name: &str,
        check: impl Fn(&Value) -> Result<T>,
    ) -> Result<T> {
        let what = self.describe(kind, name);
        eventually(&what, || async { check(&self.require(kind, name).await?) }).await
    }

    /// Waits until the object fits `pattern`, as [`ensure_fits`] has it, and returns it.
    pub async fn fits(&self, kind: Kind, name: &str, pattern: Value) -> Result<Value> {
        self.until(kind, name, |object| ensure_fits(object, &pattern).map(|()| object.clone()))
            .await
    }

    /// Fails unless the object fits `pattern` now.
    pub async fn ensure(&self, kind: Kind, name: &str, pattern: Value) -> Result<()> {
        ensure_fits(&self.require(kind, name).await?, &pattern)
    }

    /// Fails if the object exists now.
    pub async fn ensure_absent(&self, kind: Kind, name: &str) -> Result<()> {
        let found = self.get(kind, name).await?;
        ensure!(found.is_none(), "{} exists: {}", self.describe(kind, name), json!(found));
        Ok(())
    }

    /// Waits until the object does not exist.
    pub async fn gone(&self, kind: Kind, name: &str) -> Result<()> {
        eventually("a deletion", || self.ensure_absent(kind, name)).await
    }

    fn describe(&self, kind: Kind, name: &str) -> String {
        format!("{} {}/{name} in {}", kind.name, self.name, self.cluster)
    }
}

/// Fails unless `value` has all that `pattern` has. A map may have further keys, `null` stands for
/// an absent one, and lists are compared item by item.
pub fn ensure_fits(value: &Value, pattern: &Value) -> Result<()> {
    ensure!(fits(value, pattern), "{pattern} does not fit {value}");
    Ok(())
}

fn fits(value: &Value, pattern: &Value) -> bool {
    match (value, pattern) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, part)| fits(&value[key], part)),
        (Value::Array(items), Value::Array(parts)) => {
            items.len() == parts.len() && items.iter().zip(parts).all(|(it, part)| fits(it, part))
        }
        _ => value == pattern,
    }
}

//! What the edges hold, in a form that can be compared between two beds.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::text_at;

use super::{
    Bed,
    objects::{CONFIG_MAP, NAMESPACE, SECRET},
};

/// By `EDGE/NAMESPACE`, or `EDGE/NAMESPACE/KIND/NAME`. The bed's `id` is written `ID`.
pub type Snapshot = BTreeMap<String, Value>;

impl Bed {
    /// These namespaces on both edges, unless they are being deleted, and their `ConfigMap`s and
    /// Secrets. Left out is what differs between hubs, and what the edge makes itself.
    pub async fn snapshot(&self, namespaces: &[String]) -> Result<Snapshot> {
        let mut all = Vec::new();
        for edge in &self.edges {
            for namespace in namespaces {
                let place = format!("{}/{namespace}", edge.name);
                let found = edge.root().get(NAMESPACE, namespace).await?;
                let found = found.filter(|it| it["status"]["phase"] == "Active");
                all.extend(found.map(|it| (place.clone(), it)));
                for kind in [CONFIG_MAP, SECRET] {
                    for object in edge.space(namespace).list(kind).await? {
                        let name = text_at(&object, "/metadata/name")?;
                        if name != "kube-root-ca.crt" {
                            all.push((format!("{place}/{}/{name}", kind.name), object));
                        }
                    }
                }
            }
        }
        let anonymous = |text: &str| text.replace(&self.id, "ID");
        let entry = |(place, object): (String, Value)| {
            Ok((anonymous(&place), anonymous(&essence(&object).to_string()).parse()?))
        };
        all.into_iter().map(entry).collect()
    }
}

fn essence(object: &Value) -> Value {
    let metadata = &object["metadata"];
    let mut annotations = metadata["annotations"].as_object().cloned().unwrap_or_default();
    annotations.retain(|key, _| !matches!(key.as_str(), "weir.dev/hub-id" | "weir.dev/digest"));
    json!({"labels": metadata["labels"], "annotations": annotations, "data": object["data"]})
}

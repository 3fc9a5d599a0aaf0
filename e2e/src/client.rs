//! A small Kubernetes client that shares no code with Weir's.

mod discovery;
mod transport;
mod watch;

use std::{collections::HashMap, net::SocketAddr, sync::Arc};

use anyhow::{Context, Result};
use http::{Method, StatusCode};
use parking_lot::Mutex;
use rustls::ClientConfig;
use serde_json::{Value, json};

pub(crate) use self::transport::{Connection, connect};
use self::{discovery::Resource, transport::Transport};
pub use self::{
    transport::{ApiError, Payload, Reply},
    watch::{Change, Event},
};

/// A connection to one plane as one user. Clones share it.
///
/// Objects are named by `apiVersion`, `kind`, namespace and name. An empty namespace means none,
/// or in a list all of them. The field manager is `testbed`.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    transport: Transport,
    /// By `apiVersion`.
    served: Mutex<HashMap<String, Vec<Resource>>>,
}

impl Client {
    pub(crate) fn new(server: SocketAddr, tls: ClientConfig, token: &str) -> Self {
        Self(Arc::new(Shared {
            transport: Transport::new(server, tls, token),
            served: Mutex::default(),
        }))
    }

    /// The object, or `None` if it does not exist.
    pub async fn get(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>> {
        let path = self.path(api_version, kind, namespace, name).await?;
        let reply = self.request(Method::GET, &path, None).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let object = reply.success().with_context(|| format!("GET {path}"))?;
        Ok(Some(object))
    }

    /// The object, or an error if it does not exist.
    pub async fn require(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Value> {
        let path = self.path(api_version, kind, namespace, name).await?;
        self.call(Method::GET, &path, None).await
    }

    pub async fn list(&self, api_version: &str, kind: &str, namespace: &str) -> Result<Vec<Value>> {
        self.select(api_version, kind, namespace, "").await
    }

    /// The objects that match a label selector, such as `app=shop,tier!=db`.
    pub async fn select(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<Value>> {
        let path = self.path(api_version, kind, namespace, "").await?;
        let selector: String = form_urlencoded::byte_serialize(selector.as_bytes()).collect();
        let path = format!("{path}?labelSelector={selector}");
        let mut list = self.call(Method::GET, &path, None).await?;
        let Value::Array(mut items) = list["items"].take() else {
            return Ok(Vec::new());
        };
        // The server leaves these out of built-in kinds in a list.
        for item in &mut items {
            item["apiVersion"] = api_version.into();
            item["kind"] = kind.into();
        }
        Ok(items)
    }

    pub async fn create(&self, object: &Value) -> Result<Value> {
        let path = self.path_beside(object, "").await?;
        self.call(Method::POST, &path, Some(Payload::Json(object))).await
    }

    /// A forced server-side apply.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        let name = text_at(object, "/metadata/name")?;
        let path = self.path_beside(object, name).await?;
        let path = format!("{path}?fieldManager=testbed&force=true");
        self.call(Method::PATCH, &path, Some(Payload::Apply(object))).await
    }

    /// Applies each document in order. Those that need a namespace and name none get `namespace`.
    pub async fn apply_yaml(&self, text: &str, namespace: &str) -> Result<Vec<Value>> {
        let mut applied = Vec::new();
        for mut object in parse_yaml(text)? {
            let (api_version, kind) = type_of(&object)?;
            let resource = self.resource(api_version, kind).await?;
            if resource.namespaced && object["metadata"]["namespace"].is_null() {
                object["metadata"]["namespace"] = namespace.into();
            }
            applied.push(self.apply(&object).await?);
        }
        Ok(applied)
    }

    /// Makes a namespace unless it exists.
    pub async fn ensure_namespace(&self, name: &str) -> Result<()> {
        if self.get("v1", "Namespace", "", name).await?.is_none() {
            let metadata = json!({"name": name});
            self.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
                .await?;
        }
        Ok(())
    }

    /// A JSON merge patch: `null` removes a field, and a list is replaced whole.
    pub async fn patch(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
        changes: &Value,
    ) -> Result<Value> {
        let path = self.path(api_version, kind, namespace, name).await?;
        self.call(Method::PATCH, &path, Some(Payload::MergePatch(changes))).await
    }

    /// Merges `status`, the value of the field of that name, through the status subresource.
    pub async fn patch_status(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
        status: &Value,
    ) -> Result<Value> {
        let path = self.path(api_version, kind, namespace, name).await? + "/status";
        let changes = json!({"status": status});
        self.call(Method::PATCH, &path, Some(Payload::MergePatch(&changes))).await
    }

    /// Asks for the deletion of an object that exists, or of all of them if `name` is empty.
    /// Finalizers may hold it for longer.
    pub async fn delete(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<()> {
        let path = self.path(api_version, kind, namespace, name).await?;
        self.call(Method::DELETE, &path, None).await.map(drop)
    }

    /// Any request. A refusal is a [`Reply`] too.
    pub async fn request(
        &self,
        method: Method,
        path: &str,
        payload: Option<Payload<'_>>,
    ) -> Result<Reply> {
        Reply::read(self.0.transport.send(method, path, payload).await?).await
    }

    async fn call(&self, method: Method, path: &str, body: Option<Payload<'_>>) -> Result<Value> {
        let reply = self.request(method.clone(), path, body).await?;
        reply.success().with_context(|| format!("{method} {path}"))
    }

    /// The path of `name` among the objects of the same kind and namespace as `object`.
    async fn path_beside(&self, object: &Value, name: &str) -> Result<String> {
        let (api_version, kind) = type_of(object)?;
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
        self.path(api_version, kind, namespace, name).await
    }
}

/// The documents of a YAML text, without the empty ones.
pub fn parse_yaml(text: &str) -> Result<Vec<Value>> {
    let mut documents: Vec<Value> = serde_saphyr::from_str_multiple(text)?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

fn type_of(object: &Value) -> Result<(&str, &str)> {
    Ok((text_at(object, "/apiVersion")?, text_at(object, "/kind")?))
}

/// The string at a JSON pointer, such as `/metadata/name`.
pub fn text_at<'a>(object: &'a Value, pointer: &str) -> Result<&'a str> {
    let text = object.pointer(pointer).and_then(Value::as_str);
    text.with_context(|| format!("the object has no {pointer}"))
}

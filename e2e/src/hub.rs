//! What an administrator does on a hub.

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{Client, Weir, client::text_at, eventually, parse_yaml, rights};

/// The `apiVersion` of Weir's own kinds.
pub const API_VERSION: &str = "weir.dev/v1alpha1";

/// Weir's default namespace.
pub const NAMESPACE: &str = "weir-system";

/// Whether a cluster holds sources, copies or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Upstream,
    Downstream,
    Both,
}

impl Role {
    fn label(self) -> &'static str {
        match self {
            Self::Upstream => "upstream",
            Self::Downstream => "downstream",
            Self::Both => "both",
        }
    }
}

/// Applies what `weir crds` prints, waits until it is served, and makes Weir's namespace and roles.
pub async fn install(hub: &Client) -> Result<()> {
    let crds = Weir::command(["crds"]).await?.success()?;
    install_crds(hub, &crds).await?;
    prepare(hub).await
}

/// Makes Weir's namespace and roles.
pub async fn prepare(hub: &Client) -> Result<()> {
    hub.ensure_namespace(NAMESPACE).await?;
    rights::of_hub(hub).await
}

/// Applies the CRDs of a YAML text to any cluster, and waits until each is established.
pub async fn install_crds(client: &Client, yaml: &str) -> Result<()> {
    const KIND: &str = "CustomResourceDefinition";
    let applied = client.apply_yaml(yaml, "").await?;
    ensure!(!applied.is_empty(), "the text holds no CRD");
    for crd in applied.iter().filter(|object| object["kind"] == KIND) {
        let name = text_at(crd, "/metadata/name")?;
        eventually(&format!("{name} is established"), || async {
            let crd = client.require("apiextensions.k8s.io/v1", KIND, "", name);
            ensure_true(&crd.await?, "Established")
        })
        .await?;
    }
    Ok(())
}

/// Like [`install_crds`], for those that the cluster does not have yet. It leaves out their
/// descriptions, which are most of their size and of the server's work.
pub async fn add_crds(client: &Client, yaml: &str) -> Result<()> {
    let served = client.custom_kinds().await?;
    for mut crd in parse_yaml(yaml)? {
        undescribe(&mut crd);
        let (group, kind) = (text_at(&crd, "/spec/group")?, text_at(&crd, "/spec/names/kind")?);
        if !served.iter().any(|it| it.0.split('/').next() == Some(group) && it.1 == kind) {
            install_crds(client, &crd.to_string()).await?;
        }
    }
    Ok(())
}

fn undescribe(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            // A property of that name has a schema, which is no string.
            fields.retain(|key, it| key != "description" || !it.is_string());
            fields.values_mut().for_each(undescribe);
        }
        Value::Array(items) => items.iter_mut().for_each(undescribe),
        _ => {}
    }
}

/// Registers a cluster by Secret. Another call with the same name replaces kubeconfig and labels.
pub async fn register(
    hub: &Client,
    name: &str,
    role: Role,
    kubeconfig: &str,
    labels: &[(&str, &str)],
) -> Result<()> {
    let role = [("weir.dev/cluster", role.label())];
    let labels: Value = labels.iter().copied().chain(role).collect();
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": NAMESPACE, "name": name, "labels": labels},
        "data": {"kubeconfig": BASE64_STANDARD.encode(kubeconfig)},
    });
    hub.apply(&secret).await.map(drop)
}

/// Waits until a `MemberCluster` or `Mirror` is `Ready` in its current generation, and returns it.
pub async fn ready(hub: &Client, kind: &str, name: &str) -> Result<Value> {
    let what = format!("{kind} {name} is ready");
    eventually(&what, || check_ready(hub, kind, name)).await
}

/// Waits until a `Mirror` is ready and counts exactly this many synced copies, and returns it.
pub async fn synced(hub: &Client, mirror: &str, copies: usize) -> Result<Value> {
    let what = format!("Mirror {mirror} has {copies} synced copies");
    eventually(&what, || async {
        let object = check_ready(hub, "Mirror", mirror).await?;
        let status = &object["status"];
        ensure!(status["synced"] == copies, "its status is {status}");
        Ok(object)
    })
    .await
}

/// The entry of `status.conditions` with this type.
pub fn condition<'a>(object: &'a Value, condition_type: &str) -> Result<&'a Value> {
    let status = &object["status"];
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions
        .find(|condition| condition["type"] == condition_type)
        .with_context(|| format!("no {condition_type} condition in {status}"))
}

async fn check_ready(hub: &Client, kind: &str, name: &str) -> Result<Value> {
    let object = hub.require(API_VERSION, kind, "", name).await?;
    ensure_true(&object, "Ready")?;
    let observed = &condition(&object, "Ready")?["observedGeneration"];
    let generation = &object["metadata"]["generation"];
    ensure!(observed == generation, "Ready is of generation {observed}, not {generation}");
    Ok(object)
}

fn ensure_true(object: &Value, condition_type: &str) -> Result<()> {
    ensure!(
        condition(object, condition_type)?["status"] == "True",
        "{condition_type} is not True in {}",
        object["status"]
    );
    Ok(())
}

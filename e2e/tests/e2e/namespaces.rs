//! Which namespaces are read, and which the copies go to.

use anyhow::Result;
use serde_json::json;
use testbed::hub;

use crate::{
    bed::{
        Bed,
        objects::{CONFIG_MAP, NAMESPACE, SECRET, secret, text},
    },
    deletion::pin,
};

#[tokio::test]
async fn copies_from_the_hub_keep_their_namespace_unless_told_otherwise() -> Result<()> {
    let bed = Bed::start().await?;
    let source = bed.hub.create_space(&bed.id).await?;
    source.put(CONFIG_MAP, "web", text("one")).await?;
    let mut spec = source.spec(&[CONFIG_MAP]);
    spec["from"] = json!({"namespaces": {"names": [bed.id]}});
    bed.mirror("shop", spec.clone()).await?;
    bed.synced("shop", 2).await?;
    for edge in &bed.edges {
        edge.space(&bed.id).ensure(CONFIG_MAP, "web", text("one")).await?;
    }

    spec["to"]["namespaces"]["mode"] = "Isolated".into();
    bed.mirror("shop", spec).await?;
    for edge in &bed.edges {
        edge.isolated(&source).fits(CONFIG_MAP, "web", text("one")).await?;
        edge.space(&bed.id).gone(CONFIG_MAP, "web").await?;
    }
    Ok(())
}

#[tokio::test]
async fn copies_from_a_tenant_are_isolated_unless_told_otherwise() -> Result<()> {
    let bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    let mut spec = bed.source.spec(&[CONFIG_MAP]);
    spec["to"]["namespaces"]["labels"] = json!({"team": "shop"});
    bed.mirror("shop", spec.clone()).await?;
    bed.synced("shop", 2).await?;

    let marks = json!({"weir.dev/managed-by": bed.id, "weir.dev/source-cluster": "acme"});
    bed.arrives(CONFIG_MAP, "web", json!({"metadata": {"labels": marks}})).await?;
    let labels = json!({"team": "shop", "pod-security.kubernetes.io/enforce": "baseline"});
    for (edge, copies) in bed.edges.iter().zip(&bed.copies) {
        edge.root()
            .ensure(NAMESPACE, &copies.name, json!({"metadata": {"labels": labels}}))
            .await?;
        edge.root().ensure_absent(NAMESPACE, &bed.id).await?;
    }

    spec["to"]["namespaces"]["mode"] = "Same".into();
    bed.mirror("shop", spec).await?;
    for edge in &bed.edges {
        edge.space(&bed.id).fits(CONFIG_MAP, "web", text("one")).await?;
    }
    bed.leaves(CONFIG_MAP, "web").await
}

#[tokio::test]
async fn copies_follow_the_labels_of_namespaces() -> Result<()> {
    let bed = Bed::start().await?;
    let label = async |namespace: &str, value: &str| {
        let body = json!({"metadata": {"labels": {"test": value}}});
        bed.acme.root().put(NAMESPACE, namespace, body).await
    };
    let other = bed.acme.create_space(&format!("{}-other", bed.id)).await?;
    let others_copies = bed.edges[0].isolated(&other);
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    other.put(CONFIG_MAP, "web", text("other")).await?;
    label(&bed.source.name, &bed.id).await?;
    let mut spec = bed.source.spec(&[CONFIG_MAP]);
    spec["from"]["namespaces"] = json!({"matchLabels": {"test": bed.id}});
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 2).await?;
    others_copies.ensure_absent(CONFIG_MAP, "web").await?;

    label(&other.name, &bed.id).await?;
    others_copies.fits(CONFIG_MAP, "web", text("other")).await?;
    bed.synced("shop", 4).await?;

    label(&bed.source.name, "another").await?;
    bed.leaves(CONFIG_MAP, "web").await?;
    bed.synced("shop", 2).await?;
    others_copies.ensure(CONFIG_MAP, "web", text("other")).await
}

#[tokio::test]
async fn system_namespaces_match_only_by_name() -> Result<()> {
    const SYSTEM: [&str; 4] = ["kube-system", "kube-public", "kube-node-lease", hub::NAMESPACE];
    let bed = Bed::start().await?;
    for namespace in SYSTEM.into_iter().chain([bed.id.as_str()]) {
        bed.hub.create_space(namespace).await?.put(CONFIG_MAP, &bed.id, text(namespace)).await?;
    }
    let mut spec = json!({"resources": [CONFIG_MAP.resource()], "to": {"clusters": {}}});
    spec["resources"][0]["names"] = json!([bed.id]);
    bed.mirror("shop", spec.clone()).await?;
    bed.synced("shop", 2).await?;
    let edge = &bed.edges[0];
    edge.space(&bed.id).ensure(CONFIG_MAP, &bed.id, text(&bed.id)).await?;
    for namespace in SYSTEM {
        edge.space(namespace).ensure_absent(CONFIG_MAP, &bed.id).await?;
    }

    spec["from"]["namespaces"]["names"] = json!(["kube-system"]);
    bed.mirror("shop", spec).await?;
    edge.space("kube-system").fits(CONFIG_MAP, &bed.id, text("kube-system")).await.map(drop)
}

#[tokio::test]
async fn a_secret_that_registers_a_cluster_is_never_copied() -> Result<()> {
    let bed = Bed::start().await?;
    let own = bed.hub.space(hub::NAMESPACE);
    own.put(SECRET, "plain", secret("one")).await?;
    let mut spec = own.spec(&[SECRET]);
    spec["resources"] = json!([{"apiVersion": "v1", "kind": "Secret", "names": ["plain", "acme"]}]);
    spec["to"]["namespaces"]["mode"] = "Isolated".into();
    bed.mirror("secrets", spec).await?;

    bed.synced("secrets", 2).await?;
    let copies = bed.edges[0].isolated(&own);
    copies.ensure(SECRET, "plain", secret("one")).await?;
    copies.ensure_absent(SECRET, "acme").await
}

#[tokio::test]
async fn a_namespace_that_hangs_in_terminating_is_waited_for_quietly_and_restored() -> Result<()> {
    let bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 2).await?;
    let (edge, copies) = (&bed.edges[0], &bed.copies[0]);
    copies.put(SECRET, "stuck", json!({})).await?;
    pin(copies, SECRET, "stuck", true).await?;

    edge.root().delete(NAMESPACE, &copies.name).await?;
    copies.gone(CONFIG_MAP, "web").await?;
    bed.source.put(CONFIG_MAP, "web", text("two")).await?;
    bed.copies[1].fits(CONFIG_MAP, "web", text("two")).await?;
    bed.barrier().await?;
    edge.has_writes_to("web", 1).await?;
    edge.has_writes_to(&copies.name, 1).await?;

    pin(copies, SECRET, "stuck", false).await?;
    copies.fits(CONFIG_MAP, "web", text("two")).await?;
    bed.synced("shop", 2).await.map(drop)
}

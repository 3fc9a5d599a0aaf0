//! Copies and namespaces that nothing wants any more, and those that only seem so.

use anyhow::{Result, ensure};
use http::Method;
use serde_json::{Value, json};
use testbed::{Payload, eventually, hub::Role};

use crate::bed::{
    Bed,
    objects::{
        CLUSTER_ROLE, CONFIG_MAP, CRD, Kind, MEMBER, MIRROR, NAMESPACE, SECRET, SERVICE, same_as,
        secret, service, sized, text,
    },
};

#[tokio::test]
async fn copies_whose_source_went_while_weir_was_down_go_when_it_returns() -> Result<()> {
    let mut bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "kept", text("one")).await?;
    bed.source.put(CONFIG_MAP, "deleted", text("one")).await?;
    bed.source.put(SECRET, "unlabelled", secret("one")).await?;
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP, SECRET])).await?;
    bed.synced("shop", 6).await?;

    bed.weir.kill()?;
    bed.source.delete(CONFIG_MAP, "deleted").await?;
    bed.source.patch(SECRET, "unlabelled", json!({"metadata": {"labels": null}})).await?;
    bed.weir.restart().await?;

    bed.leaves(CONFIG_MAP, "deleted").await?;
    bed.leaves(SECRET, "unlabelled").await?;
    bed.synced("shop", 2).await?;
    bed.edges[0].has_writes_to("kept", 1).await
}

#[tokio::test]
async fn a_kind_and_an_edge_that_left_the_mirror_while_weir_was_down_are_cleaned() -> Result<()> {
    let mut bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "kept", text("one")).await?;
    bed.source.put(SERVICE, "web", service("ClusterIP")).await?;
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP, SERVICE])).await?;
    bed.synced("shop", 4).await?;

    bed.weir.kill()?;
    let mut spec = bed.source.spec(&[CONFIG_MAP]);
    spec["to"]["clusters"]["names"] = json!(["edge-1"]);
    bed.mirror("shop", spec).await?;
    bed.weir.restart().await?;

    bed.leaves(SERVICE, "web").await?;
    bed.copies[1].gone(CONFIG_MAP, "kept").await?;
    bed.synced("shop", 1).await?;
    bed.edges[0].has_writes_to("kept", 1).await
}

#[tokio::test]
async fn a_mirror_that_was_deleted_while_weir_was_down_takes_its_copies_along() -> Result<()> {
    let mut bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 2).await?;

    bed.weir.kill()?;
    bed.hub.root().delete(MIRROR, "shop").await?;
    bed.weir.restart().await?;

    bed.hub.root().gone(MIRROR, "shop").await?;
    for (edge, copies) in bed.edges.iter().zip(&bed.copies) {
        copies.ensure_absent(CONFIG_MAP, "web").await?;
        edge.root().gone(NAMESPACE, &copies.name).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_namespace_goes_only_if_weir_made_it_and_it_is_empty() -> Result<()> {
    let bed = Bed::unregistered().await?;
    let edge = &bed.edges[0];
    bed.join(&bed.globex, Role::Upstream).await?;
    bed.join(edge, Role::Downstream).await?;
    let names = ["occupied", "earlier", "empty"].map(|name| format!("{}-{name}", bed.id));
    let [occupied, earlier, empty] = &names;
    edge.create_space(earlier).await?;
    for name in &names {
        bed.globex.create_space(name).await?.put(CONFIG_MAP, "web", text("one")).await?;
    }
    let mut spec = bed.globex.space(empty).spec(&[CONFIG_MAP]);
    spec["from"]["namespaces"]["names"] = json!(names);
    spec["to"]["namespaces"]["mode"] = "Same".into();
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 3).await?;
    // Of a kind that Weir has no reason to watch.
    let foreign = edge.space(occupied).put(SECRET, "foreign", secret("one")).await?;

    for name in &names {
        bed.globex.root().delete(NAMESPACE, name).await?;
    }
    for name in &names {
        edge.space(name).gone(CONFIG_MAP, "web").await?;
    }
    // The edge takes seconds to finish a deletion, so the other two have been judged by then.
    edge.root().gone(NAMESPACE, empty).await?;
    bed.synced("shop", 0).await?;
    for name in [occupied, earlier] {
        edge.root().ensure(NAMESPACE, name, json!({"status": {"phase": "Active"}})).await?;
    }
    assert_eq!(edge.space(occupied).require(SECRET, "foreign").await?, foreign);
    Ok(())
}

#[tokio::test]
async fn nothing_is_deleted_while_the_upstream_is_unreachable() -> Result<()> {
    let mut bed = Bed::unregistered().await?;
    let proxy = bed.join_by_proxy(&bed.acme, Role::Upstream).await?;
    join_edges_and_mirror_two(&bed).await?;

    bed.weir.kill()?;
    proxy.freeze();
    bed.source.delete(CONFIG_MAP, "deleted").await?;
    bed.weir.restart().await?;
    bed.reason(MEMBER, "acme", "Unreachable").await?;
    bed.problem("shop", json!({"cluster": "acme", "reason": "ClusterNotReady"})).await?;
    bed.barrier_between(&bed.hub, &bed.edges).await?;
    bed.ensure_no_deletes()?;

    proxy.thaw();
    only_the_deleted_one_goes(&bed).await
}

#[tokio::test]
async fn nothing_is_deleted_while_the_upstream_may_not_be_listed() -> Result<()> {
    let reading = |resources: Value| json!([{"apiGroups": [""], "resources": resources, "verbs": ["get", "list", "watch"]}]);
    let all = reading(json!(["namespaces", "configmaps"]));
    let mut bed = Bed::unregistered().await?;
    let account = bed.acme.account(all.clone()).await?;
    bed.join_as("acme", Role::Upstream, &account.kubeconfig).await?;
    join_edges_and_mirror_two(&bed).await?;

    // A watch outlives the right to it, so only a new process meets the refusal.
    bed.weir.kill()?;
    let revoked = json!({"rules": reading(json!(["namespaces"]))});
    bed.acme.root().put(CLUSTER_ROLE, &account.name, revoked).await?;
    eventually("the right is revoked", || ensure_may_not_list(&bed, &account.name)).await?;
    bed.source.delete(CONFIG_MAP, "deleted").await?;
    bed.weir.restart().await?;
    bed.problem("shop", json!({"cluster": "acme", "reason": "Forbidden"})).await?;
    bed.barrier_between(&bed.hub, &bed.edges).await?;
    bed.ensure_no_deletes()?;

    bed.acme.root().put(CLUSTER_ROLE, &account.name, json!({"rules": all})).await?;
    only_the_deleted_one_goes(&bed).await
}

async fn ensure_may_not_list(bed: &Bed, account: &str) -> Result<()> {
    let review = json!({"spec": {
        "user": format!("system:serviceaccount:default:{account}"),
        "resourceAttributes": {"verb": "list", "resource": "configmaps"},
    }});
    let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    let reply = bed.acme.client.request(Method::POST, path, Some(Payload::Json(&review))).await?;
    ensure!(reply.success()?["status"]["allowed"] == false, "it is still allowed");
    Ok(())
}

async fn join_edges_and_mirror_two(bed: &Bed) -> Result<()> {
    for edge in &bed.edges {
        bed.join(edge, Role::Downstream).await?;
    }
    for name in ["kept", "deleted"] {
        bed.source.put(CONFIG_MAP, name, text("one")).await?;
    }
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 4).await.map(drop)
}

async fn only_the_deleted_one_goes(bed: &Bed) -> Result<()> {
    bed.leaves(CONFIG_MAP, "deleted").await?;
    bed.synced("shop", 2).await?;
    for edge in &bed.edges {
        edge.has_writes_to("kept", 1).await?;
    }
    Ok(())
}

#[tokio::test]
async fn nothing_is_deleted_when_the_upstreams_crd_went_while_weir_was_down() -> Result<()> {
    const WIDGET: Kind = Kind::new("withdrawn.test/v1", "Widget");
    let mut bed = Bed::start().await?;
    for cluster in bed.edges.iter().chain([&bed.acme]) {
        cluster.define(WIDGET, 10).await?;
    }
    bed.source.put(WIDGET, "web", sized(1)).await?;
    bed.mirror("shop", bed.source.spec(&[WIDGET])).await?;
    bed.synced("shop", 2).await?;
    let copy = bed.copies[0].require(WIDGET, "web").await?;

    bed.weir.kill()?;
    bed.acme.root().delete(CRD, "widgets.withdrawn.test").await?;
    bed.acme.root().gone(CRD, "widgets.withdrawn.test").await?;
    bed.weir.restart().await?;
    bed.problem("shop", json!({"cluster": "acme", "reason": "KindNotServed"})).await?;
    bed.barrier().await?;

    bed.copies[0].ensure(WIDGET, "web", same_as(&copy)).await?;
    bed.ensure_no_deletes()
}

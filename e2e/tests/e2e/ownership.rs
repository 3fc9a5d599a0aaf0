//! Nothing foreign is touched, and a tenant sends nothing that reaches beyond its namespace.

use anyhow::{Context, Result};
use serde_json::json;
use testbed::{eventually, hub::Role, text_at};

use crate::bed::{
    Bed, Options, ensure_fits,
    objects::{
        CONFIG_MAP, ENDPOINT_SLICE, MIRROR, POD, PRIORITY_CLASS, ROLE, SERVICE, SERVICE_ACCOUNT,
        service, text,
    },
};

#[tokio::test]
async fn a_foreign_object_is_left_alone_and_the_copy_arrives_once_it_goes() -> Result<()> {
    let bed = Bed::start().await?;
    let taken = bed.edges[0].create_space(&bed.id).await?;
    let foreign = taken.put(CONFIG_MAP, "web", text("foreign")).await?;
    bed.source.put(CONFIG_MAP, "web", text("ours")).await?;
    let mut spec = bed.source.spec(&[CONFIG_MAP]);
    spec["to"]["namespaces"]["mode"] = "Same".into();
    bed.mirror("shop", spec).await?;

    let problem = json!({
        "reason": "Conflict",
        "cluster": "edge-1",
        "namespace": bed.id,
        "source": format!("acme/ConfigMap/{}/web", bed.id),
    });
    let status = json!({"copies": 2, "synced": 1, "failed": 1, "problems": [problem]});
    bed.hub.root().fits(MIRROR, "shop", json!({"status": status})).await?;
    bed.reason(MIRROR, "shop", "Conflict").await?;
    bed.edges[1].space(&bed.id).ensure(CONFIG_MAP, "web", text("ours")).await?;

    bed.source.delete(CONFIG_MAP, "web").await?;
    bed.edges[1].space(&bed.id).gone(CONFIG_MAP, "web").await?;
    bed.synced("shop", 0).await?;
    bed.source.put(CONFIG_MAP, "web", text("ours")).await?;
    bed.reason(MIRROR, "shop", "Conflict").await?;
    assert_eq!(taken.require(CONFIG_MAP, "web").await?, foreign);

    taken.delete(CONFIG_MAP, "web").await?;
    taken.fits(CONFIG_MAP, "web", text("ours")).await?;
    bed.synced("shop", 2).await.map(drop)
}

#[tokio::test]
async fn an_object_that_only_bears_the_marks_of_a_copy_is_left_alone() -> Result<()> {
    let mut bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    bed.source.put(SERVICE, "web", service("ClusterIP")).await?;
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP, SERVICE, ENDPOINT_SLICE])).await?;
    bed.synced("shop", 4).await?;

    let copies = &bed.copies[0];
    let metadata = &copies.require(CONFIG_MAP, "web").await?["metadata"];
    let marks = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
    let clone = copies.put(CONFIG_MAP, "clone", json!({"metadata": marks})).await?;
    let slice = eventually("the edge makes an EndpointSlice", || async {
        copies.list(ENDPOINT_SLICE).await?.pop().context("there is none")
    })
    .await?;
    ensure_fits(&slice["metadata"]["labels"], &json!({"weir.dev/managed-by": bed.id}))?;

    bed.weir.kill()?;
    bed.source.delete(CONFIG_MAP, "web").await?;
    bed.weir.restart().await?;
    bed.leaves(CONFIG_MAP, "web").await?;
    bed.barrier().await?;
    assert_eq!(bed.copies[0].require(CONFIG_MAP, "clone").await?, clone);
    assert_eq!(bed.edges[0].writes_to(text_at(&slice, "/metadata/name")?)?, 0);
    Ok(())
}

#[tokio::test]
async fn two_hubs_with_one_installation_name_leave_each_others_copies_alone() -> Result<()> {
    let first = Bed::start().await?;
    let options = Options { installation: Some(first.id.clone()), ..Options::default() };
    let second = Bed::start_with(options).await?;
    for name in ["shared", "only-first"] {
        first.source.put(CONFIG_MAP, name, text("one")).await?;
    }
    let mut spec = first.source.spec(&[CONFIG_MAP]);
    first.mirror("shop", spec.clone()).await?;
    first.synced("shop", 4).await?;

    // The upstream and the Mirror's name are the same too, so only the hub tells the marks apart.
    spec["resources"][0]["names"] = json!(["shared"]);
    second.mirror("shop", spec).await?;
    second.reason(MIRROR, "shop", "Conflict").await?;
    second.hub.root().delete(MIRROR, "shop").await?;
    second.hub.root().gone(MIRROR, "shop").await?;

    first.edges[0].has_writes_to("shared", 1).await?;
    first.copies[0].ensure(CONFIG_MAP, "only-first", text("one")).await?;
    second.ensure_no_deletes()
}

#[tokio::test]
async fn only_the_hub_may_send_rbac_and_cluster_scoped_objects() -> Result<()> {
    let bed = Bed::start().await?;
    let role = json!({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]});
    let priority = json!({"value": 1000});
    let on_hub = bed.hub.create_space(&bed.id).await?;
    for (cluster, space) in [(&bed.acme, &bed.source), (&bed.hub, &on_hub)] {
        space.put(CONFIG_MAP, "web", text("one")).await?;
        space.put(ROLE, "team:reader", role.clone()).await?;
        cluster.root().put(PRIORITY_CLASS, &bed.id, priority.clone()).await?;
    }

    for (mirror, kind, name) in [("rbac", ROLE, "team:reader"), ("scoped", PRIORITY_CLASS, &bed.id)]
    {
        let mut spec = bed.source.spec(&[kind]);
        spec["resources"][0]["names"] = json!([name]);
        bed.mirror(mirror, spec).await?;
        bed.reason(MIRROR, mirror, "Forbidden").await?;
    }
    bed.mirror("plain", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("plain", 2).await?;
    for edge in &bed.edges {
        assert_eq!((edge.writes_to("team:reader")?, edge.writes_to(&bed.id)?), (0, 0));
    }

    let mut spec = on_hub.spec(&[ROLE, PRIORITY_CLASS]);
    spec["resources"][1]["names"] = json!([bed.id]);
    bed.mirror("from-hub", spec).await?;
    bed.synced("from-hub", 4).await?;
    bed.edges[0].space(&bed.id).ensure(ROLE, "team:reader", role).await?;
    bed.edges[0].root().ensure(PRIORITY_CLASS, &bed.id, priority).await
}

#[tokio::test]
async fn a_tenants_privileged_pod_is_forbidden_while_its_other_objects_arrive() -> Result<()> {
    let bed = Bed::start().await?;
    bed.join(&bed.globex, Role::Upstream).await?;
    let source = bed.globex.create_space(&bed.id).await?;
    source.fits(SERVICE_ACCOUNT, "default", json!({})).await?;
    let containers = json!([{"name": "web", "image": "web.test/web:1"}]);
    source.put(POD, "web", json!({"spec": {"hostPID": true, "containers": containers}})).await?;
    source.put(CONFIG_MAP, "web", text("one")).await?;
    bed.mirror("shop", source.spec(&[POD, CONFIG_MAP])).await?;

    for edge in &bed.edges {
        // A new namespace refuses every Pod until it has its default ServiceAccount.
        eventually("pod security refuses the Pod", || async {
            let problem = json!({"cluster": edge.name, "reason": "Forbidden"});
            let message = bed.problem("shop", problem).await?;
            message.contains("PodSecurity").then_some(()).context(message)
        })
        .await?;
        edge.isolated(&source).fits(CONFIG_MAP, "web", text("one")).await?;
        edge.isolated(&source).ensure_absent(POD, "web").await?;
    }
    Ok(())
}

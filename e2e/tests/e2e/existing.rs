//! A Mirror's `existing`: what becomes of an object that already has a copy's name.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::Weir;

use crate::bed::{
    Bed, ensure_fits,
    objects::{CONFIG_MAP, DEPLOYMENT, Kind, MIRROR, deployment, same_as, text},
    unique,
};

/// Mirrors a kind as `shop`, into the namespace of the same name on edge-1.
async fn mirror_with(bed: &Bed, kind: Kind, existing: &str) -> Result<()> {
    let mut spec = bed.source.spec(&[kind]);
    spec["to"] = json!({"clusters": {"names": ["edge-1"]}, "namespaces": {"mode": "Same"}});
    spec["existing"] = existing.into();
    bed.mirror("shop", spec).await
}

async fn conflict(bed: &Bed, name: &str) -> Result<String> {
    let source = format!("acme/ConfigMap/{}/{name}", bed.id);
    bed.problem("shop", json!({"reason": "Conflict", "source": source})).await
}

fn marked(bed: &Bed) -> Value {
    json!({"metadata": {"labels": {"weir.dev/managed-by": bed.id}}})
}

#[tokio::test]
async fn each_step_from_refuse_to_adopt_takes_more_objects_and_replaces_none() -> Result<()> {
    let bed = Bed::start().await?;
    let taken = bed.edges[0].create_space(&bed.id).await?;
    let larger = json!({"data": {"text": "ours", "further": "theirs"}});
    let mut foreign = Vec::new();
    for (name, body) in [("equal", text("ours")), ("other", text("theirs")), ("larger", larger)] {
        foreign.push((name, taken.put(CONFIG_MAP, name, body).await?));
        bed.source.put(CONFIG_MAP, name, text("ours")).await?;
    }

    for (existing, adopted) in [("Refuse", 0), ("AdoptIfEqual", 1), ("Adopt", 3)] {
        mirror_with(&bed, CONFIG_MAP, existing).await?;
        let counts = json!({"status": {"synced": adopted, "failed": 3 - adopted}});
        bed.hub.root().fits(MIRROR, "shop", counts).await?;
        bed.barrier().await?;
        for (name, before) in &foreign[..adopted] {
            for pattern in [marked(&bed), text("ours"), same_as(before)] {
                taken.ensure(CONFIG_MAP, name, pattern).await?;
            }
        }
        for (name, before) in &foreign[adopted..] {
            conflict(&bed, name).await?;
            assert_eq!(taken.require(CONFIG_MAP, name).await?, *before, "under {existing}");
        }
    }
    bed.ensure_no_deletes()
}

#[tokio::test]
async fn an_adopted_object_loses_what_its_source_loses_and_goes_with_it() -> Result<()> {
    let bed = Bed::start().await?;
    let taken = bed.edges[0].create_space(&bed.id).await?;
    let mut body = deployment(1);
    body["metadata"]["labels"] = json!({"tier": "front"});
    body["spec"]["minReadySeconds"] = 5.into();
    body["spec"]["template"]["spec"]["containers"][0]["env"] = json!([{"name": "A", "value": "1"}]);
    let foreign = taken.put(DEPLOYMENT, "web", body.clone()).await?;
    taken.patch(DEPLOYMENT, "web", json!({"metadata": {"labels": {"local": "yes"}}})).await?;
    bed.source.put(DEPLOYMENT, "web", body).await?;
    mirror_with(&bed, DEPLOYMENT, "AdoptIfEqual").await?;
    bed.synced("shop", 1).await?;

    bed.source.put(DEPLOYMENT, "web", deployment(1)).await?;
    let trimmed = json!({
        "metadata": {"labels": {"tier": null, "local": "yes"}},
        "spec": {"minReadySeconds": null, "template": {"spec": {"containers": [{"env": null}]}}},
    });
    ensure_fits(&taken.fits(DEPLOYMENT, "web", trimmed).await?, &same_as(&foreign))?;

    bed.source.delete(DEPLOYMENT, "web").await?;
    taken.gone(DEPLOYMENT, "web").await
}

#[tokio::test]
async fn neither_a_controllers_object_nor_another_weirs_copy_is_adopted() -> Result<()> {
    let bed = Bed::start().await?;
    let taken = bed.edges[0].create_space(&bed.id).await?;
    bed.source.put(CONFIG_MAP, "copied", text("theirs")).await?;
    mirror_with(&bed, CONFIG_MAP, "Refuse").await?;
    bed.synced("shop", 1).await?;

    // Under another installation's name, the copy is that of another Weir.
    bed.weir.kill()?;
    let launch = Weir::with_kubeconfig(bed.hub.kubeconfig());
    let _weir = launch.args(["--installation", &unique("other")]).start().await?;
    let copied = taken.require(CONFIG_MAP, "copied").await?;

    let uid = &copied["metadata"]["uid"];
    let mut body = text("theirs");
    body["metadata"]["ownerReferences"] = json!([
        {"apiVersion": "v1", "kind": "ConfigMap", "name": "copied", "uid": uid, "controller": true},
    ]);
    let controlled = taken.put(CONFIG_MAP, "controlled", body).await?;

    for name in ["copied", "controlled"] {
        bed.source.put(CONFIG_MAP, name, text("ours")).await?;
    }
    mirror_with(&bed, CONFIG_MAP, "Adopt").await?;
    bed.reason(MIRROR, "shop", "Conflict").await?;
    for (name, before, cause) in
        [("copied", copied, "another Weir"), ("controlled", controlled, "has a controller")]
    {
        let message = conflict(&bed, name).await?;
        assert!(message.contains(cause), "{message}");
        assert_eq!(taken.require(CONFIG_MAP, name).await?, before);
    }
    Ok(())
}

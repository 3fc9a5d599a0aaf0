//! `weir explain`.

use anyhow::Result;
use serde_json::json;
use testbed::hub;

use crate::{
    bed::{
        Bed,
        objects::{CONFIG_MAP, DEPLOYMENT, SECRET, deployment, text},
    },
    plan::all_real_writes,
    terminal::{Terminal, ended_with, ensure_line},
};

async fn explain(bed: &Bed, object: &str) -> Result<String> {
    let args = ["explain", object, "-n", &bed.id, "--cluster", "acme"];
    ended_with(0, &Terminal::of(bed)?.rehearse(&args, "").await?)
}

#[tokio::test]
async fn explain_says_which_mirrors_select_an_object_and_which_edges_have_it() -> Result<()> {
    let bed = Bed::start().await?;
    bed.source.put(DEPLOYMENT, "web", deployment(1)).await?;
    let mut spec = bed.source.spec(&[DEPLOYMENT]);
    spec["to"]["clusters"]["names"] = json!(["edge-1"]);
    spec["status"] = "None".into();
    bed.mirror("shop", spec.clone()).await?;
    bed.mirror("settings", bed.source.spec(&[CONFIG_MAP])).await?;
    spec["resources"][0]["selector"] = json!({"matchLabels": {"tier": "back"}});
    bed.mirror("backend", spec).await?;
    bed.synced("shop", 1).await?;

    let told = explain(&bed, "deploy/web").await?;
    let source = format!("Deployment.apps {}/web in acme", bed.id);
    for words in [
        &[&source, "generation 1"][..],
        &["Mirror/shop: selected"],
        &["Mirror/settings: not selected", "kind"],
        &["Mirror/backend: not selected", "select"],
        &["edge-1", "shop", &format!("{}/web", bed.copies[0].name), "in sync"],
        &["edge-2", "shop", "absent", "to.clusters"],
    ] {
        ensure_line(&told, words)?;
    }
    for object in ["deployments/web", "Deployment.apps/web", "deployments.v1.apps/web"] {
        assert_eq!(explain(&bed, object).await?, told, "{object}");
    }
    let copy = ["explain", "deploy/web", "-n", &bed.copies[0].name, "--cluster", "edge-1"];
    let terminal = Terminal::of(&bed)?;
    ensure_line(&terminal.rehearse(&copy, "").await?.stdout, &["never copied"])?;
    let on_hub = terminal.rehearse(&["explain", "deploy/web", "-n", &bed.id], "").await?;
    ensure_line(&on_hub.stdout, &["does not exist", "--cluster"])?;
    ensure_line(&explain(&bed, "deploy/another").await?, &["does not exist"])
}

#[tokio::test]
async fn explain_gives_each_state_of_a_copy_and_writes_nothing() -> Result<()> {
    let bed = Bed::start().await?;
    for name in ["edited", "deleted"] {
        bed.source.put(CONFIG_MAP, name, text("one")).await?;
    }
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 4).await?;

    bed.weir.kill()?;
    for name in ["edited", "new", "taken"] {
        bed.source.put(CONFIG_MAP, name, text("two")).await?;
    }
    bed.source.delete(CONFIG_MAP, "deleted").await?;
    bed.copies[0].put(CONFIG_MAP, "taken", text("foreign")).await?;
    bed.hub.space(hub::NAMESPACE).delete(SECRET, "edge-2").await?;

    let before = all_real_writes(&bed).await?;
    for (name, state, detail) in [
        ("edited", "outdated", "digest"),
        ("new", "absent", "to be created"),
        ("taken", "failed", "Conflict"),
        ("deleted", "unwanted", "to be deleted"),
    ] {
        let told = explain(&bed, &format!("cm/{name}")).await?;
        ensure_line(&told, &["edge-1", state, detail])?;
        if name != "deleted" {
            ensure_line(&told, &["edge-2", "unknown", "ClusterNotReady"])?;
        }
    }
    assert_eq!(all_real_writes(&bed).await?, before);
    Ok(())
}

#[tokio::test]
async fn explain_names_the_kind_or_the_cluster_that_it_does_not_know() -> Result<()> {
    let bed = Bed::unregistered().await?;
    let terminal = Terminal::of(&bed)?;
    for (args, cause) in [
        (&["explain", "gizmo/web"][..], "gizmo"),
        (&["explain", "cm/web", "--cluster", "nowhere"], "nowhere"),
        (&["explain", "web"], "KIND/NAME"),
    ] {
        let output = terminal.rehearse(args, "").await?;
        assert!(!output.status.success() && output.stdout.is_empty(), "{}", output.stdout);
        ensure_line(&output.stderr, &[cause])?;
    }
    Ok(())
}

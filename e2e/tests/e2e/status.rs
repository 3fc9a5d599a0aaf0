//! The status that returns to a source.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::hub;

use crate::bed::{
    Bed, ensure_fits,
    objects::{DEPLOYMENT, Kind, definition, deployment, sized},
};

/// A bed in which every cluster serves `kind`, and acme has one such object named `web`.
async fn bed_with(kind: Kind) -> Result<Bed> {
    let bed = Bed::start().await?;
    for cluster in bed.edges.iter().chain([&bed.acme]) {
        cluster.define(kind, 10).await?;
    }
    bed.source.put(kind, "web", sized(1)).await?;
    Ok(bed)
}

fn observing(generation: u32, addresses: &[&str]) -> Value {
    json!({
        "observedGeneration": generation,
        "conditions": [{"type": "Ready", "status": "True", "observedGeneration": generation}],
        "addresses": addresses,
    })
}

#[tokio::test]
async fn a_generation_is_observed_only_once_every_edge_has_observed_it() -> Result<()> {
    const WIDGET: Kind = Kind::new("generations.test/v1", "Widget");
    let bed = bed_with(WIDGET).await?;
    for size in 2..=6 {
        bed.source.put(WIDGET, "web", sized(size)).await?;
    }
    bed.mirror("shop", bed.source.spec(&[WIDGET])).await?;
    bed.synced("shop", 2).await?;
    // Addresses are joined whatever the generation, so they show which reports Weir has merged.
    let merged = async |addresses: &[&str]| {
        let pattern = json!({"status": {"addresses": addresses}});
        anyhow::Ok(bed.source.fits(WIDGET, "web", pattern).await?["status"].take())
    };

    bed.copies[0].report(WIDGET, "web", observing(1, &["a"])).await?;
    assert_eq!(merged(&["a"]).await?["observedGeneration"], Value::Null);
    bed.copies[1].report(WIDGET, "web", observing(1, &["b"])).await?;
    ensure_fits(&merged(&["a", "b"]).await?, &observing(6, &["a", "b"]))?;

    bed.source.put(WIDGET, "web", sized(7)).await?;
    bed.arrives(WIDGET, "web", sized(7)).await?;
    bed.copies[0].report(WIDGET, "web", observing(2, &["c"])).await?;
    ensure_fits(&merged(&["c", "b"]).await?, &observing(6, &["c", "b"]))?;
    bed.copies[1].report(WIDGET, "web", observing(2, &["d"])).await?;
    ensure_fits(&merged(&["c", "d"]).await?, &observing(7, &["c", "d"]))
}

#[tokio::test]
async fn an_edge_that_has_observed_an_old_copy_holds_the_generation_back() -> Result<()> {
    const WIDGET: Kind = Kind::new("behind.test/v1", "Widget");
    let bed = Bed::start().await?;
    for (cluster, largest) in [(&bed.acme, 10), (&bed.edges[0], 10), (&bed.edges[1], 1)] {
        cluster.define(WIDGET, largest).await?;
    }
    bed.source.put(WIDGET, "web", sized(1)).await?;
    bed.mirror("shop", bed.source.spec(&[WIDGET])).await?;
    bed.synced("shop", 2).await?;
    for copies in &bed.copies {
        copies.report(WIDGET, "web", observing(1, &["a"])).await?;
    }
    bed.source.fits(WIDGET, "web", json!({"status": observing(1, &["a"])})).await?;

    // Edge-2 refuses the edit, so its copy's status goes on matching its copy's generation.
    bed.source.put(WIDGET, "web", sized(2)).await?;
    bed.copies[0].fits(WIDGET, "web", sized(2)).await?;
    bed.copies[0].report(WIDGET, "web", observing(2, &["b"])).await?;
    let merged = json!({"status": {"addresses": ["b", "a"]}});
    let source = bed.source.fits(WIDGET, "web", merged).await?;
    ensure_fits(&source["status"], &observing(1, &["b", "a"]))
}

#[tokio::test]
async fn the_worst_condition_wins_and_names_its_edge() -> Result<()> {
    const WIDGET: Kind = Kind::new("conditions.test/v1", "Widget");
    let bed = bed_with(WIDGET).await?;
    bed.mirror("shop", bed.source.spec(&[WIDGET])).await?;
    bed.synced("shop", 2).await?;

    let conditions = |[ready, degraded]: [(&str, &str); 2]| {
        json!({"conditions": [
            {"type": "Ready", "status": ready.0, "message": ready.1},
            {"type": "Degraded", "status": degraded.0, "message": degraded.1},
        ]})
    };
    bed.copies[0].report(WIDGET, "web", conditions([("True", ""), ("True", "slow")])).await?;
    bed.copies[1].report(WIDGET, "web", conditions([("False", "no disk"), ("False", "")])).await?;
    let worst = conditions([("False", "edge-2: no disk"), ("True", "edge-1: slow")]);
    bed.source.fits(WIDGET, "web", json!({"status": worst})).await.map(drop)
}

#[tokio::test]
async fn the_status_from_one_edge_is_the_copys_with_names_translated() -> Result<()> {
    const WIDGET: Kind = Kind::new("single.test/v1", "Widget");
    let bed = bed_with(WIDGET).await?;
    bed.source.put(WIDGET, "web", sized(2)).await?;
    let mut spec = bed.source.spec(&[WIDGET]);
    spec["to"]["clusters"]["names"] = json!(["edge-1"]);
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 1).await?;

    let status = |generation: u32, namespace: &str| json!({"observedGeneration": generation, "host": format!("web.{namespace}.svc"), "free": 3});
    bed.copies[0].report(WIDGET, "web", status(1, &bed.copies[0].name)).await?;
    bed.source.fits(WIDGET, "web", json!({"status": status(2, &bed.source.name)})).await.map(drop)
}

#[tokio::test]
async fn no_status_returns_under_none_nor_under_auto_beside_a_local_controller() -> Result<()> {
    let bed = Bed::start().await?;
    bed.source.put(DEPLOYMENT, "web", deployment(1)).await?;
    let local = json!({"replicas": 7});
    let mut spec = bed.source.spec(&[DEPLOYMENT]);

    spec["status"] = "None".into();
    bed.mirror("shop", spec.clone()).await?;
    bed.arrives(DEPLOYMENT, "web", json!({"status": {"replicas": 1}})).await?;
    bed.barrier().await?;
    assert_eq!(bed.acme.writes()?, []);

    bed.source.report(DEPLOYMENT, "web", local).await?;
    bed.barrier().await?;
    spec["status"] = "Auto".into();
    bed.mirror("shop", spec.clone()).await?;
    bed.synced("shop", 2).await?;
    bed.barrier().await?;
    assert_eq!(bed.acme.writes()?, []);

    spec["status"] = "Merge".into();
    bed.mirror("shop", spec).await?;
    bed.source.fits(DEPLOYMENT, "web", json!({"status": {"replicas": 2}})).await.map(drop)
}

/// In such a kind, every write of the status raises the generation.
#[tokio::test]
async fn without_a_status_subresource_no_status_goes_down_and_none_echoes() -> Result<()> {
    const WIDGET: Kind = Kind::new("flat.test/v1", "Widget");
    let mut bed = Bed::start().await?;
    let mut crd = definition(WIDGET, 10);
    crd["spec"]["versions"][0]["subresources"] = json!({});
    for cluster in bed.edges.iter().chain([&bed.acme]) {
        hub::install_crds(&cluster.client, &crd.to_string()).await?;
    }
    let mut body = sized(1);
    body["status"] = json!({"phase": "Upstream"});
    bed.source.put(WIDGET, "web", body).await?;
    let mut spec = bed.source.spec(&[WIDGET]);
    spec["status"] = "Merge".into();
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 2).await?;

    let running = json!({"status": {"phase": "Running"}});
    for copies in &bed.copies {
        copies.ensure(WIDGET, "web", json!({"status": null})).await?;
        let report = json!({"status": {"phase": "Running", "observedGeneration": 2}});
        assert_eq!(copies.patch(WIDGET, "web", report).await?["metadata"]["generation"], 2);
    }
    bed.source.fits(WIDGET, "web", running.clone()).await?;
    bed.barrier().await?;
    let settled = bed.source.require(WIDGET, "web").await?;
    bed.barrier().await?;
    bed.weir.restart().await?;
    bed.barrier().await?;
    assert_eq!(bed.source.require(WIDGET, "web").await?, settled);
    let mut writes = bed.edges[0].writes()?;
    writes.retain(|write| write.name == "web" && !write.dry_run);
    assert_eq!(writes.len(), 1, "{writes:#?}");

    bed.source.patch(WIDGET, "web", sized(2)).await?;
    for copy in bed.arrives(WIDGET, "web", sized(2)).await? {
        ensure_fits(&copy, &running)?;
    }
    Ok(())
}

//! Kinds that a cluster lacks, gains or refuses.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::bed::{
    Bed,
    objects::{CONFIG_MAP, Kind, MIRROR, sized, text},
};

#[tokio::test]
async fn an_unknown_kind_is_reported_while_the_others_go_on() -> Result<()> {
    let bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    let unknown = [Kind::new("unknown.test/v1", "Widget"), Kind::new("v1", "ConfigMop")];
    bed.mirror("shop", bed.source.spec(&[unknown[0], unknown[1], CONFIG_MAP])).await?;

    bed.reason(MIRROR, "shop", "KindNotServed").await?;
    let check = |mirror: &Value| {
        let problems = mirror["status"]["problems"].to_string();
        ensure!(unknown.iter().all(|kind| problems.contains(kind.name)), "{problems}");
        Ok(())
    };
    bed.hub.root().until(MIRROR, "shop", check).await?;
    bed.arrives(CONFIG_MAP, "web", text("one")).await?;
    bed.source.put(CONFIG_MAP, "web", text("two")).await?;
    bed.arrives(CONFIG_MAP, "web", text("two")).await?;
    bed.source.delete(CONFIG_MAP, "web").await?;
    bed.leaves(CONFIG_MAP, "web").await
}

#[tokio::test]
async fn a_kind_starts_in_each_cluster_when_its_crd_appears_there() -> Result<()> {
    const WIDGET: Kind = Kind::new("late.test/v1", "Widget");
    let bed = Bed::start().await?;
    bed.edges[0].define(WIDGET, 10).await?;
    bed.mirror("shop", bed.source.spec(&[WIDGET])).await?;
    bed.problem("shop", json!({"cluster": "acme", "reason": "KindNotServed"})).await?;

    bed.acme.define(WIDGET, 10).await?;
    bed.source.put(WIDGET, "web", sized(1)).await?;
    bed.copies[0].fits(WIDGET, "web", sized(1)).await?;
    bed.problem("shop", json!({"cluster": "edge-2", "reason": "KindNotServed"})).await?;

    bed.edges[1].define(WIDGET, 10).await?;
    bed.synced("shop", 2).await?;
    for copies in &bed.copies {
        copies.ensure(WIDGET, "web", sized(1)).await?;
        copies.report(WIDGET, "web", json!({"phase": "Running"})).await?;
    }
    bed.source.fits(WIDGET, "web", json!({"status": {"phase": "Running"}})).await.map(drop)
}

#[tokio::test]
async fn an_edge_that_rejects_an_object_stops_no_other_edge_or_object() -> Result<()> {
    const WIDGET: Kind = Kind::new("strict.test/v1", "Widget");
    let bed = Bed::start().await?;
    for (cluster, largest) in [(&bed.acme, 10), (&bed.edges[0], 10), (&bed.edges[1], 5)] {
        cluster.define(WIDGET, largest).await?;
    }
    bed.source.put(WIDGET, "large", sized(9)).await?;
    bed.source.put(WIDGET, "small", sized(1)).await?;
    bed.mirror("shop", bed.source.spec(&[WIDGET])).await?;

    let message = bed.problem("shop", json!({"cluster": "edge-2", "reason": "Rejected"})).await?;
    assert!(message.contains("spec.size"), "{message}");
    let counts = json!({"status": {"copies": 4, "synced": 3, "failed": 1}});
    bed.hub.root().fits(MIRROR, "shop", counts).await?;
    bed.reason(MIRROR, "shop", "Rejected").await?;
    bed.copies[0].ensure(WIDGET, "large", sized(9)).await?;
    bed.source.put(WIDGET, "small", sized(2)).await?;
    bed.arrives(WIDGET, "small", sized(2)).await?;
    let failed = [("cluster", "edge-2"), ("outcome", "failed")];
    assert!(bed.metric("weir_writes_total", &failed).await? >= 1.0);

    bed.edges[1].define(WIDGET, 10).await?;
    bed.synced("shop", 4).await?;
    bed.copies[1].ensure(WIDGET, "large", sized(9)).await
}

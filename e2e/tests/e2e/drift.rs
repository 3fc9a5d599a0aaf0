//! Copies that something on the edge changes.

use anyhow::{Result, bail};
use serde_json::json;

use crate::bed::{
    Bed,
    objects::{CONFIG_MAP, MIRROR, text},
};

#[tokio::test]
async fn under_report_a_changed_field_stays_until_the_sources_next_edit() -> Result<()> {
    let mut bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    let mut spec = bed.source.spec(&[CONFIG_MAP]);
    spec["drift"] = "Report".into();
    bed.mirror("shop", spec.clone()).await?;
    bed.synced("shop", 2).await?;

    bed.copies[0].patch(CONFIG_MAP, "web", text("local")).await?;
    bed.copies[1].patch(CONFIG_MAP, "web", json!({"data": {"further": "local"}})).await?;
    let message = bed.problem("shop", json!({"cluster": "edge-1", "reason": "Drifted"})).await?;
    assert!(message.contains("data.text"), "{message}");
    bed.weir.restart().await?;
    bed.barrier().await?;
    bed.reason(MIRROR, "shop", "Drifted").await?;
    bed.hub.root().fits(MIRROR, "shop", json!({"status": {"synced": 1, "failed": 1}})).await?;
    bed.copies[0].ensure(CONFIG_MAP, "web", text("local")).await?;

    bed.source.put(CONFIG_MAP, "web", text("two")).await?;
    bed.arrives(CONFIG_MAP, "web", text("two")).await?;
    bed.synced("shop", 2).await?;
    bed.copies[0].delete(CONFIG_MAP, "web").await?;
    bed.arrives(CONFIG_MAP, "web", text("two")).await?;

    bed.copies[0].patch(CONFIG_MAP, "web", text("local")).await?;
    bed.reason(MIRROR, "shop", "Drifted").await?;
    spec["drift"] = "Repair".into();
    bed.mirror("shop", spec).await?;
    bed.arrives(CONFIG_MAP, "web", text("two")).await?;
    bed.synced("shop", 2).await.map(drop)
}

#[tokio::test]
async fn a_field_that_keeps_being_changed_is_repaired_slowly_and_reported() -> Result<()> {
    let bed = Bed::start().await?;
    for name in ["web", "calm"] {
        bed.source.put(CONFIG_MAP, name, text("right")).await?;
    }
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 4).await?;

    let copies = &bed.copies[0];
    let rival = async || -> Result<()> {
        loop {
            copies.patch(CONFIG_MAP, "web", text("wrong")).await?;
            copies.fits(CONFIG_MAP, "web", text("right")).await?;
        }
    };
    let observer = async {
        let problem = json!({"cluster": "edge-1", "reason": "Contested"});
        let message = bed.problem("shop", problem).await?;
        copies.patch(CONFIG_MAP, "calm", text("wrong")).await?;
        copies.fits(CONFIG_MAP, "calm", text("right")).await?;
        bed.barrier().await?;
        anyhow::Ok(message)
    };
    let message = tokio::select! {
        message = observer => message?,
        ended = rival() => bail!("the rival ended with {ended:?}"),
    };
    assert!(message.contains("data.text") && message.contains("testbed"), "{message}");
    // The creation, five prompt repairs, and at most those whose pauses fit into one wait.
    let repairs = bed.edges[0].writes()?.into_iter().filter(|it| it.name == "web" && !it.dry_run);
    let repairs = repairs.filter(|write| write.code < 300).count();
    assert!(repairs <= 10, "Weir wrote {repairs} times");

    bed.source.put(CONFIG_MAP, "web", text("new")).await?;
    bed.arrives(CONFIG_MAP, "web", text("new")).await.map(drop)
}

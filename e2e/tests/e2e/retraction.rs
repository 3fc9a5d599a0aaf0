//! A source whose copies are gone does not keep their status.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::bed::{
    Bed, ensure_fits,
    objects::{DEPLOYMENT, MIRROR, deployment},
};

async fn mirror_and_await_status(bed: &Bed) -> Result<()> {
    // A namespace that was there before stays, so no round waits for its deletion.
    for edge in &bed.edges {
        edge.create_space(&bed.id).await?;
    }
    let mut spec = bed.source.spec(&[DEPLOYMENT]);
    spec["to"]["namespaces"]["mode"] = "Same".into();
    bed.mirror("shop", spec).await?;
    let status = json!({"replicas": 4, "updatedReplicas": 4, "unavailableReplicas": 4});
    bed.source.fits(DEPLOYMENT, "web", json!({"status": status})).await.map(drop)
}

fn ensure_retracted(source: &Value) -> Result<()> {
    let status = &source["status"];
    // The server leaves out a count of zero.
    let counts = json!({"replicas": null, "updatedReplicas": null, "unavailableReplicas": null});
    ensure_fits(status, &counts)?;
    let conditions = status["conditions"].as_array().map_or(&[][..], Vec::as_slice);
    ensure!(!conditions.is_empty(), "no condition in {status}");
    ensure!(conditions.iter().all(|it| it["status"] == "Unknown"), "it has {status}");
    Ok(())
}

#[tokio::test]
async fn a_source_with_no_edge_left_has_no_counts_and_unknown_conditions() -> Result<()> {
    let bed = Bed::start().await?;
    bed.source.put(DEPLOYMENT, "web", deployment(2)).await?;
    mirror_and_await_status(&bed).await?;

    let mut spec = bed.source.spec(&[DEPLOYMENT]);
    spec["to"]["clusters"]["names"] = json!(["another"]);
    bed.mirror("shop", spec).await?;
    bed.source.until(DEPLOYMENT, "web", ensure_retracted).await?;

    mirror_and_await_status(&bed).await
}

#[tokio::test]
async fn a_deleted_mirror_takes_its_sources_status_back() -> Result<()> {
    let mut bed = Bed::start().await?;
    bed.source.put(DEPLOYMENT, "web", deployment(2)).await?;
    for while_down in [false, true] {
        mirror_and_await_status(&bed).await?;
        if while_down {
            bed.weir.kill()?;
        }
        bed.hub.root().delete(MIRROR, "shop").await?;
        if while_down {
            bed.weir.restart().await?;
        }
        bed.hub.root().gone(MIRROR, "shop").await?;
        bed.source.until(DEPLOYMENT, "web", ensure_retracted).await?;
    }
    Ok(())
}

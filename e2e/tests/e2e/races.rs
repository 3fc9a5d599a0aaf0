//! Weir's writes come late, meet another object, or get no reply.

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Action, Fault, Verb, eventually};

use crate::{
    bed::{
        Bed,
        objects::{CONFIG_MAP, text},
    },
    views::{bed_with, ensure_made_once, of_config_maps},
};

#[tokio::test]
async fn a_delete_that_comes_late_spares_what_has_taken_the_copys_place() -> Result<()> {
    let (bed, paths) = bed_with(&["replaced", "claimed"]).await?;
    let (path, copies) = (&paths.edges[0], &bed.copies[0]);
    let late = path.inject(Fault::Hold, of_config_maps(Action::Delete));
    bed.source.delete(CONFIG_MAP, "").await?;
    late.struck(2).await?;

    copies.delete(CONFIG_MAP, "replaced").await?;
    let replaced = copies.put(CONFIG_MAP, "replaced", text("foreign")).await?;
    // This one keeps its UID.
    let unmarked = json!({"metadata": {"labels": null, "annotations": null}});
    let claimed = copies.patch(CONFIG_MAP, "claimed", unmarked).await?;
    late.lift();
    path.writes_ended().await?;

    bed.synced("shop", 0).await?;
    assert_eq!(copies.get(CONFIG_MAP, "replaced").await?, Some(replaced));
    assert_eq!(copies.get(CONFIG_MAP, "claimed").await?, Some(claimed));
    Ok(())
}

#[tokio::test]
async fn an_object_that_replaced_a_copy_unseen_is_neither_changed_nor_deleted() -> Result<()> {
    let (bed, paths) = bed_with(&["edited", "deleted"]).await?;
    let (path, copies) = (&paths.edges[0], &bed.copies[0]);
    let _blind = path.inject(Fault::DropEvents, of_config_maps(Action::Watch));
    let mut foreign = Vec::new();
    for name in ["edited", "deleted"] {
        copies.delete(CONFIG_MAP, name).await?;
        foreign.push((name, copies.put(CONFIG_MAP, name, text("foreign")).await?));
    }

    bed.source.put(CONFIG_MAP, "edited", text("two")).await?;
    bed.source.delete(CONFIG_MAP, "deleted").await?;
    bed.problem("shop", json!({"cluster": "edge-1", "reason": "Conflict"})).await?;
    eventually("Weir has tried its delete", || async {
        ensure!(bed.edges[0].writes()?.iter().any(|write| write.verb == Verb::Delete), "not yet");
        Ok(())
    })
    .await?;
    for (name, object) in foreign {
        assert_eq!(copies.get(CONFIG_MAP, name).await?, Some(object));
    }
    Ok(())
}

#[tokio::test]
async fn writes_whose_replies_are_lost_leave_one_copy_and_no_orphan() -> Result<()> {
    let (bed, paths) = Bed::intercepted().await?;
    // The first write of each kind to each object, and the watch on edge-1 does not tell either.
    let lost = paths.all().map(|path| {
        let mut seen = Vec::new();
        path.inject(Fault::LoseReply, move |call| {
            let write = (call.action, call.path.clone());
            let is_first = call.is_write() && !seen.contains(&write);
            seen.push(write);
            is_first
        })
    });
    let _blind = paths.edges[0].inject(Fault::DropEvents, of_config_maps(Action::Watch));
    for name in ["kept", "deleted"] {
        bed.source.put(CONFIG_MAP, name, text("one")).await?;
    }
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 4).await?;

    let edit = paths.edges[0].inject(Fault::LoseReply, of_config_maps(Action::Put));
    bed.source.put(CONFIG_MAP, "kept", text("two")).await?;
    edit.struck(1).await?;
    edit.lift();
    bed.source.delete(CONFIG_MAP, "deleted").await?;
    bed.leaves(CONFIG_MAP, "deleted").await?;
    bed.synced("shop", 2).await?;
    bed.arrives(CONFIG_MAP, "kept", text("two")).await?;
    // The namespace, two copies and one delete.
    lost[2].struck(4).await?;
    ensure_made_once(&bed, "kept").await
}

#[tokio::test]
async fn a_write_that_lands_after_its_source_and_its_writer_are_gone_is_undone() -> Result<()> {
    let (mut bed, paths) = bed_with(&["kept"]).await?;
    let late = paths.edges[0].inject(Fault::Hold, |call| call.is_write() && call.name == "late");
    bed.source.put(CONFIG_MAP, "late", text("one")).await?;
    late.struck(1).await?;
    bed.weir.kill()?;
    bed.source.delete(CONFIG_MAP, "late").await?;
    bed.weir.restart().await?;
    bed.barrier().await?;

    late.lift();
    paths.edges[0].writes_ended().await?;
    bed.leaves(CONFIG_MAP, "late").await?;
    bed.edges[0].has_writes_to("late", 2).await
}

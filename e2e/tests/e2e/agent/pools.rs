//! Storage pools, and the disks under them.

use anyhow::Result;
use serde_json::{Value, json};

use super::rig::{Rig, pool};
use crate::bed::ensure_fits;

fn with(pools: &[Value]) -> Value {
    json!({"nodes": [{"name": "a", "pools": pools}]})
}

#[tokio::test]
async fn only_listed_empty_disks_are_initialised_and_only_the_agents_pools_are_deleted()
-> Result<()> {
    let Some(mut rig) = Rig::start(&["a"]).await? else { return Ok(()) };
    let disks = |rig: &Rig| json!(rig.linstor.state().machines["a"].disks);
    let pools = |rig: &Rig| json!(rig.linstor.state().nodes["a"].pools);
    rig.linstor
        .state()
        .machines
        .entry("a".into())
        .or_default()
        .disks
        .insert("/dev/sdd".into(), Some("precious".into()));
    let mut fast = pool("fast", &["/dev/sdb"]);
    fast["properties"] = json!({"Aux/tier": "1"});
    rig.settle(&with(&[fast.clone()])).await?;
    let expected = json!({"/dev/sdb": "vg/fast", "/dev/sdc": null, "/dev/sdd": "precious"});
    assert_eq!(disks(&rig), expected);
    let props = json!({"StorDriver/StorPoolName": "vg/fast", "Aux/tier": "1"});
    ensure_fits(&pools(&rig), &json!({"fast": {"provider_kind": "LVM_THIN", "props": props}}))?;
    rig.ensure_at_rest().await?;

    let mut moved = fast.clone();
    moved["backing"] = "other/fast".into();
    for (wanted, reason, words) in [
        (
            vec![fast.clone(), pool("more", &["/dev/sdc", "/dev/sdd"])],
            "Rejected",
            "/dev/sdd is not among",
        ),
        (
            vec![fast.clone(), pool("more", &[])],
            "Rejected",
            "pool more on a: POST /v1/nodes/a/storage-pools: The volume group",
        ),
        (vec![moved], "Immutable", "pool fast on a"),
    ] {
        rig.put(&with(&wanted)).await?;
        rig.tells(&format!("Configured=False/{reason}"), words).await?;
    }
    rig.settle(&with(&[pool("fast", &["/dev/sdb"])])).await?;
    ensure_fits(
        &pools(&rig),
        &json!({"fast": {"props": {"Aux/tier": null, "StorDriver/StorPoolName": "vg/fast"}}}),
    )?;

    // A pool with volumes cannot go, so its successor must not share its backing.
    let mut renamed = pool("quick", &[]);
    renamed["backing"] = "vg/fast".into();
    rig.linstor.hold("a", 1);
    rig.put(&with(&[renamed])).await?;
    rig.tells("Configured=False", "the pool fast has its backing").await?;
    ensure_fits(&pools(&rig), &json!({"fast": {}, "quick": null}))?;
    rig.linstor.hold("a", 0);

    let theirs = json!({"storage_pool_name": "theirs", "provider_kind": "LVM"});
    rig.linstor.state().nodes.entry("a".into()).or_default().pools.insert("theirs".into(), theirs);
    rig.settle(&with(&[])).await?;
    ensure_fits(&pools(&rig), &json!({"fast": null, "theirs": {}, "DfltDisklessStorPool": {}}))?;

    // Its volume group is still there, with whatever that holds.
    rig.settle(&with(&[fast])).await?;
    ensure_fits(&pools(&rig), &json!({"fast": {}}))?;
    assert_eq!((disks(&rig), rig.linstor.count("POST /v1/physical-storage/a")), (expected, 1));
    Ok(())
}

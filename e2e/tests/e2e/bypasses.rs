//! Ways round the breaker, and round the other guards on a deletion, that must stay shut.

use anyhow::Result;
use serde_json::json;

use crate::{
    bed::{
        Bed,
        objects::{CONFIG_MAP, MEMBER, MIRROR, SECRET, text},
    },
    breaker::{FOUR, ensure_stay, holds, mirror_four, only, release},
};

#[tokio::test]
async fn deletions_that_come_a_few_at_a_time_add_up() -> Result<()> {
    let bed = Bed::start().await?;
    let spec = mirror_four(&bed, json!({"limit": 3})).await?;
    bed.mirror("shop", only(&spec, &["a", "b", "c"])).await?;
    bed.leaves(CONFIG_MAP, "d").await?;
    bed.mirror("shop", only(&spec, &["a", "b"])).await?;
    holds(&bed, 2).await?;
    ensure_stay(&bed, &["c"]).await
}

#[tokio::test]
async fn a_hold_outlasts_a_time_in_which_none_of_its_copies_is_in_sight() -> Result<()> {
    let bed = Bed::start().await?;
    let spec = mirror_four(&bed, json!({"limit": 3})).await?;
    let suspend = async |name, suspend: bool| {
        bed.hub.root().patch(MEMBER, name, json!({"spec": {"suspend": suspend}})).await
    };
    bed.mirror("shop", only(&spec, &["a", "b"])).await?;
    holds(&bed, 4).await?;
    suspend("acme", true).await?;
    bed.reason(MIRROR, "shop", "ClusterNotReady").await?;
    // What comes back into sight is within the limit.
    for copies in &bed.copies {
        copies.delete(CONFIG_MAP, "d").await?;
    }
    suspend("acme", false).await?;
    holds(&bed, 2).await?;
    ensure_stay(&bed, &["c"]).await
}

#[tokio::test]
async fn a_source_that_leaves_one_mirror_releases_nothing_of_anothers() -> Result<()> {
    let bed = Bed::start().await?;
    let mut spec = mirror_four(&bed, json!({"limit": 3})).await?;
    let label = |value| json!({"metadata": {"labels": {"other": value}}});
    for name in FOUR {
        bed.source.patch(CONFIG_MAP, name, label(json!("yes"))).await?;
    }
    spec["to"]["clusters"] = json!({"names": ["misspelt"]});
    let mut other = spec.clone();
    other["resources"][0]["selector"] = json!({"matchLabels": {"other": "yes"}});
    bed.mirror("other", other).await?;
    bed.mirror("shop", spec).await?;
    holds(&bed, 8).await?;
    let (root, sources) = (bed.hub.root(), |count: u32| json!({"status": {"sources": count}}));
    root.fits(MIRROR, "other", sources(4)).await?;

    for name in FOUR {
        bed.source.patch(CONFIG_MAP, name, label(json!(null))).await?;
    }
    root.fits(MIRROR, "other", sources(0)).await?;
    bed.barrier().await?;
    ensure_stay(&bed, &FOUR).await
}

#[tokio::test]
async fn an_approval_is_good_once() -> Result<()> {
    let bed = Bed::start().await?;
    let spec = mirror_four(&bed, json!({"limit": 1, "delay": "1h"})).await?;
    bed.mirror("shop", only(&spec, &["a"])).await?;
    let token = holds(&bed, 6).await?;
    release(&bed, &token).await?;
    let used = json!({"metadata": {"annotations": {"weir.dev/approve-deletions": null}}});
    bed.hub.root().fits(MIRROR, "shop", used).await?;

    bed.mirror("shop", spec.clone()).await?;
    bed.synced("shop", 8).await?;
    bed.mirror("shop", only(&spec, &["a"])).await?;
    assert_eq!(holds(&bed, 6).await?, token);
    Ok(())
}

#[tokio::test]
async fn a_copy_that_could_not_be_made_again_is_not_recreated() -> Result<()> {
    let bed = Bed::start().await?;
    let mut spec = mirror_four(&bed, json!({})).await?;
    (spec["objectLimit"], spec["immutable"]) = (1.into(), "Recreate".into());
    bed.mirror("shop", spec).await?;
    bed.reason(MIRROR, "shop", "OverLimit").await?;
    bed.copies[0].patch(CONFIG_MAP, "a", json!({"immutable": true})).await?;
    bed.source.put(CONFIG_MAP, "a", text("two")).await?;
    bed.problem("shop", json!({"reason": "Immutable", "cluster": "edge-1"})).await?;
    bed.ensure_no_deletes()
}

#[tokio::test]
async fn a_mode_that_a_tenant_may_not_use_loses_none_of_its_copies() -> Result<()> {
    let bed = Bed::start().await?;
    let mut spec = mirror_four(&bed, json!({"limit": 0})).await?;
    spec["to"]["namespaces"] = json!({"mode": "Selected"});
    bed.mirror("shop", spec).await?;
    // With a limit of 0, a copy that was found unwanted would show as a hold.
    bed.reason(MIRROR, "shop", "Forbidden").await?;
    ensure_stay(&bed, &FOUR).await
}

#[tokio::test]
async fn a_suspended_member_leaves_only_once_its_sources_can_be_let_go() -> Result<()> {
    let bed = Bed::start().await?;
    mirror_four(&bed, json!({"policy": "Foreground"})).await?;
    let (root, suspend) = (bed.hub.root(), |on: bool| json!({"spec": {"suspend": on}}));
    root.patch(MEMBER, "acme", suspend(true)).await?;
    let unlabelled = json!({"metadata": {"labels": {"weir.dev/cluster": null}}});
    bed.hub.space(testbed::hub::NAMESPACE).patch(SECRET, "acme", unlabelled).await?;
    root.delete(MEMBER, "acme").await?;
    assert!(bed.reason(MEMBER, "acme", "Deleting").await?.contains("spec.suspend"));

    root.patch(MEMBER, "acme", suspend(false)).await?;
    root.gone(MEMBER, "acme").await?;
    bed.source.ensure(CONFIG_MAP, "a", json!({"metadata": {"finalizers": null}})).await
}

#[tokio::test]
async fn a_source_that_waits_for_a_copys_finalizer_names_the_edge() -> Result<()> {
    let bed = Bed::start().await?;
    mirror_four(&bed, json!({"policy": "Foreground"})).await?;
    let finalizers = |all| json!({"metadata": {"finalizers": all}});
    bed.copies[1].patch(CONFIG_MAP, "a", finalizers(json!(["edge.test/keep"]))).await?;
    bed.source.delete(CONFIG_MAP, "a").await?;
    bed.problem("shop", json!({"reason": "Deleting", "cluster": "edge-2"})).await?;
    bed.source.require(CONFIG_MAP, "a").await?;
    bed.copies[1].patch(CONFIG_MAP, "a", finalizers(json!(null))).await?;
    bed.source.gone(CONFIG_MAP, "a").await
}

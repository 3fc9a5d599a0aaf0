//! A Mirror's `deletion.policy` and `deletion.delay`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::bed::{
    Bed, Space, ensure_fits,
    objects::{CONFIG_MAP, Kind, MEMBER, MIRROR, NAMESPACE, SECRET, same_as, secret, text},
};

/// Mirrors Secrets of these names as `shop`, with this `deletion`. Returns the spec.
async fn mirror_secrets(bed: &Bed, names: &[&str], deletion: Value) -> Result<Value> {
    for name in names {
        bed.source.put(SECRET, name, secret("one")).await?;
    }
    let mut spec = bed.source.spec(&[SECRET]);
    spec["deletion"] = deletion;
    bed.mirror("shop", spec.clone()).await?;
    bed.synced("shop", 2 * names.len()).await?;
    Ok(spec)
}

/// [`mirror_secrets`] under `Foreground`, once each source has its finalizer.
async fn hold_secrets(bed: &Bed, names: &[&str]) -> Result<Value> {
    let spec = mirror_secrets(bed, names, json!({"policy": "Foreground"})).await?;
    for name in names {
        bed.source.until(SECRET, name, ensure_held).await?;
    }
    Ok(spec)
}

pub fn ensure_held(source: &Value) -> Result<()> {
    let metadata = &source["metadata"];
    let mut finalizers = metadata["finalizers"].as_array().into_iter().flatten();
    let is_hold = |name: &str| name.starts_with("weir.dev/held-") && metadata["labels"][name] == "";
    ensure!(finalizers.any(|it| it.as_str().is_some_and(is_hold)), "no hold in {metadata}");
    Ok(())
}

/// Fails if any label, annotation or finalizer is Weir's.
pub fn ensure_unmarked(object: &Value) -> Result<()> {
    let marks = ["labels", "annotations", "finalizers"].map(|part| &object["metadata"][part]);
    let marks = json!(marks).to_string();
    ensure!(!marks.contains("weir.dev/"), "it has {marks}");
    Ok(())
}

async fn unlabel(bed: &Bed, name: &str) -> Result<()> {
    let changes = json!({"metadata": {"labels": {"mirror": null}}});
    bed.source.patch(SECRET, name, changes).await.map(drop)
}

/// Puts another controller's finalizer on an object, or takes all off.
pub async fn pin(space: &Space, kind: Kind, name: &str, pinned: bool) -> Result<()> {
    let finalizers = pinned.then_some(["other.test/pin"]);
    space.patch(kind, name, json!({"metadata": {"finalizers": finalizers}})).await.map(drop)
}

#[tokio::test]
async fn under_foreground_a_source_outlasts_its_last_copy() -> Result<()> {
    let bed = Bed::start().await?;
    hold_secrets(&bed, &["web"]).await?;
    let copy = bed.copies[1].require(SECRET, "web").await?;
    assert!(!copy.to_string().contains("weir.dev/held-"), "{copy}");

    pin(&bed.copies[1], SECRET, "web", true).await?;
    bed.source.delete(SECRET, "web").await?;
    bed.copies[0].gone(SECRET, "web").await?;
    bed.barrier().await?;
    ensure_held(&bed.source.require(SECRET, "web").await?)?;

    pin(&bed.copies[1], SECRET, "web", false).await?;
    bed.source.gone(SECRET, "web").await?;
    bed.copies[1].ensure_absent(SECRET, "web").await?;
    bed.synced("shop", 0).await.map(drop)
}

#[tokio::test]
async fn the_finalizer_never_outlives_its_reason() -> Result<()> {
    let mut bed = Bed::start().await?;
    let names = ["unlabelled", "unlabelled-unseen", "deleted-unseen", "kept"];
    let spec = hold_secrets(&bed, &names).await?;

    unlabel(&bed, "unlabelled").await?;
    bed.source.until(SECRET, "unlabelled", ensure_unmarked).await?;
    bed.copies[0].ensure_absent(SECRET, "unlabelled").await?;

    bed.weir.kill()?;
    unlabel(&bed, "unlabelled-unseen").await?;
    bed.source.delete(SECRET, "deleted-unseen").await?;
    bed.weir.restart().await?;
    bed.source.until(SECRET, "unlabelled-unseen", ensure_unmarked).await?;
    bed.source.gone(SECRET, "deleted-unseen").await?;
    bed.copies[0].ensure_absent(SECRET, "unlabelled-unseen").await?;
    bed.copies[0].ensure_absent(SECRET, "deleted-unseen").await?;

    let mut edits = [(); 3].map(|()| spec.clone());
    edits[0]["deletion"]["policy"] = "Background".into();
    edits[1]["resources"] = json!([CONFIG_MAP.resource()]);
    edits[2]["from"]["clusters"]["names"] = json!(["another"]);
    for edit in edits {
        bed.mirror("shop", edit).await?;
        bed.source.until(SECRET, "kept", ensure_unmarked).await?;
        bed.mirror("shop", spec.clone()).await?;
        bed.source.until(SECRET, "kept", ensure_held).await?;
    }

    bed.hub.root().delete(MIRROR, "shop").await?;
    bed.hub.root().gone(MIRROR, "shop").await?;
    ensure_unmarked(&bed.source.require(SECRET, "kept").await?)
}

#[tokio::test]
async fn under_foreground_only_a_lost_edge_that_has_a_copy_is_waited_for() -> Result<()> {
    let (bed, proxy) = Bed::with_proxied_edge().await?;
    hold_secrets(&bed, &["deleted", "unlabelled"]).await?;
    proxy.freeze();
    bed.reason(MEMBER, "edge-2", "Unreachable").await?;

    bed.source.delete(SECRET, "deleted").await?;
    unlabel(&bed, "unlabelled").await?;
    for name in ["deleted", "unlabelled"] {
        bed.copies[0].gone(SECRET, name).await?;
        let source = format!("acme/Secret/{}/{name}", bed.id);
        bed.problem("shop", json!({"cluster": "edge-2", "source": source})).await?;
    }

    bed.source.put(SECRET, "later", secret("one")).await?;
    bed.source.until(SECRET, "later", ensure_held).await?;
    bed.copies[0].fits(SECRET, "later", secret("one")).await?;
    bed.source.delete(SECRET, "later").await?;
    bed.source.gone(SECRET, "later").await?;
    for name in ["deleted", "unlabelled"] {
        ensure_held(&bed.source.require(SECRET, name).await?)?;
    }

    proxy.thaw();
    bed.source.gone(SECRET, "deleted").await?;
    bed.source.until(SECRET, "unlabelled", ensure_unmarked).await?;
    for name in ["deleted", "unlabelled", "later"] {
        bed.copies[1].ensure_absent(SECRET, name).await?;
    }
    Ok(())
}

#[tokio::test]
async fn under_keep_an_unwanted_copy_stays_and_is_no_longer_weirs() -> Result<()> {
    let bed = Bed::start().await?;
    // Nothing is lost, so the breaker has no say.
    let deletion = json!({"policy": "Keep", "limit": 0});
    mirror_secrets(&bed, &["deleted", "kept"], deletion).await?;
    let copies = &bed.copies[0];
    let before = [copies.require(SECRET, "deleted").await?, copies.require(SECRET, "kept").await?];

    bed.source.delete(SECRET, "deleted").await?;
    for copies in &bed.copies {
        copies.until(SECRET, "deleted", ensure_unmarked).await?;
    }
    bed.source.put(SECRET, "deleted", secret("two")).await?;
    bed.reason(MIRROR, "shop", "Conflict").await?;

    bed.hub.root().delete(MIRROR, "shop").await?;
    bed.hub.root().gone(MIRROR, "shop").await?;
    bed.barrier().await?;
    for (name, before) in ["deleted", "kept"].into_iter().zip(&before) {
        let after = copies.require(SECRET, name).await?;
        ensure_unmarked(&after)?;
        ensure_fits(&after, &same_as(before))?;
        ensure_fits(&after, &secret("one"))?;
    }
    let active = json!({"status": {"phase": "Active"}});
    bed.edges[0].root().ensure(NAMESPACE, &copies.name, active).await?;
    bed.ensure_no_deletes()
}

#[tokio::test]
async fn a_source_that_comes_back_within_the_delay_keeps_its_copies() -> Result<()> {
    let mut bed = Bed::start().await?;
    mirror_secrets(&bed, &["web"], json!({"delay": "1h30m"})).await?;
    let copy = bed.copies[0].require(SECRET, "web").await?;

    bed.source.delete(SECRET, "web").await?;
    bed.barrier().await?;
    bed.weir.restart().await?;
    bed.barrier().await?;

    bed.source.put(SECRET, "web", secret("two")).await?;
    ensure_fits(&bed.arrives(SECRET, "web", secret("two")).await?[0], &same_as(&copy))?;
    bed.synced("shop", 2).await?;
    bed.ensure_no_deletes()
}

#[tokio::test]
async fn an_unwanted_copy_goes_once_the_delay_has_passed() -> Result<()> {
    let bed = Bed::start().await?;
    mirror_secrets(&bed, &["back", "gone"], json!({"delay": "2s"})).await?;

    bed.source.delete(SECRET, "back").await?;
    bed.source.put(SECRET, "back", secret("two")).await?;
    let since = Instant::now();
    bed.source.delete(SECRET, "gone").await?;
    bed.copies[0].gone(SECRET, "gone").await?;
    assert!(since.elapsed() >= Duration::from_secs(2), "it went after {:?}", since.elapsed());
    bed.synced("shop", 2).await?;
    bed.arrives(SECRET, "back", secret("two")).await.map(drop)
}

#[tokio::test]
async fn a_mirror_deleted_while_suspended_leaves_its_copies_to_a_later_one() -> Result<()> {
    let bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    let mut spec = bed.source.spec(&[CONFIG_MAP]);
    spec["deletion"]["policy"] = "Foreground".into();
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 2).await?;
    bed.source.until(CONFIG_MAP, "web", ensure_held).await?;
    let copy = bed.copies[0].require(CONFIG_MAP, "web").await?;

    let hub = bed.hub.root();
    hub.patch(MIRROR, "shop", json!({"spec": {"suspend": true}})).await?;
    hub.delete(MIRROR, "shop").await?;
    hub.gone(MIRROR, "shop").await?;
    ensure_unmarked(&bed.source.require(CONFIG_MAP, "web").await?)?;
    bed.barrier().await?;
    assert_eq!(bed.copies[0].require(CONFIG_MAP, "web").await?, copy);

    bed.mirror("later", bed.source.spec(&[CONFIG_MAP])).await?;
    let owner = json!({"metadata": {"annotations": {"weir.dev/owner": "Mirror/later"}}});
    ensure_fits(&bed.arrives(CONFIG_MAP, "web", owner).await?[0], &same_as(&copy))?;
    bed.ensure_no_deletes()
}

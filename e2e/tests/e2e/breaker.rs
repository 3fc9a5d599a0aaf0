//! The breaker: deletions that Weir only infers are held when they are too many.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{
    eventually,
    hub::{self, Role},
    text_at,
};

use crate::bed::{
    Bed,
    objects::{CONFIG_MAP, MEMBER, MIRROR, NAMESPACE, SECRET, secret, text},
};

pub const FOUR: [&str; 4] = ["a", "b", "c", "d"];

/// Mirrors [`FOUR`] to both edges as `shop`, with this `deletion`. Returns the spec.
pub async fn mirror_four(bed: &Bed, deletion: Value) -> Result<Value> {
    for name in FOUR {
        bed.source.put(CONFIG_MAP, name, text("one")).await?;
    }
    let mut spec = bed.source.spec(&[CONFIG_MAP]);
    spec["deletion"] = deletion;
    bed.mirror("shop", spec.clone()).await?;
    bed.synced("shop", 8).await?;
    Ok(spec)
}

/// `spec`, for the sources of these names alone.
pub fn only(spec: &Value, names: &[&str]) -> Value {
    let mut spec = spec.clone();
    spec["resources"][0]["names"] = json!(names);
    spec
}

/// Waits until `shop` holds exactly this many deletions. Returns their token.
pub async fn holds(bed: &Bed, count: u32) -> Result<String> {
    bed.reason(MIRROR, "shop", "DeletionsHeld").await?;
    let held = json!({"status": {"heldDeletions": {"count": count}}});
    let mirror = bed.hub.root().fits(MIRROR, "shop", held).await?;
    Ok(text_at(&mirror, "/status/heldDeletions/token")?.to_owned())
}

pub async fn release(bed: &Bed, token: &str) -> Result<()> {
    let approval = json!({"metadata": {"annotations": {"weir.dev/approve-deletions": token}}});
    bed.hub.root().patch(MIRROR, "shop", approval).await.map(drop)
}

/// Fails unless both edges have these copies now.
pub async fn ensure_stay(bed: &Bed, names: &[&str]) -> Result<()> {
    for copies in &bed.copies {
        for name in names {
            copies.require(CONFIG_MAP, name).await?;
        }
    }
    Ok(())
}

async fn held_metric_is(bed: &Bed, count: u32) -> Result<()> {
    bed.metric_is("weir_held_deletions", &[("owner", "Mirror/shop")], count).await
}

#[tokio::test]
async fn sources_that_were_seen_to_go_lose_their_copies_whatever_the_limit() -> Result<()> {
    let bed = Bed::start().await?;
    for name in FOUR {
        bed.source.put(CONFIG_MAP, name, text("one")).await?;
        bed.source.put(SECRET, name, secret("one")).await?;
    }
    let mut spec = bed.source.spec(&[CONFIG_MAP, SECRET]);
    spec["deletion"] = json!({"limit": 0, "limitPercent": 0});
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 16).await?;

    bed.source.delete(CONFIG_MAP, "").await?;
    for name in FOUR {
        bed.source.patch(SECRET, name, json!({"metadata": {"labels": null}})).await?;
    }
    for name in FOUR {
        bed.leaves(CONFIG_MAP, name).await?;
        bed.leaves(SECRET, name).await?;
    }
    bed.synced("shop", 0).await.map(drop)
}

#[tokio::test]
async fn other_work_goes_on_beside_a_hold_and_undoing_its_cause_clears_it() -> Result<()> {
    let bed = Bed::start().await?;
    let spec = mirror_four(&bed, json!({"limit": 3})).await?;

    bed.mirror("shop", only(&spec, &["a", "b", "added"])).await?;
    let token = holds(&bed, 4).await?;
    held_metric_is(&bed, 4).await?;
    let message = bed.reason(MIRROR, "shop", "DeletionsHeld").await?;
    assert!(message.contains("weir approve mirror/shop"), "{message}");
    let groups =
        ["edge-1", "edge-2"].map(|edge| json!({"cluster": edge, "kind": "ConfigMap", "count": 2}));
    let held = json!({"status": {"heldDeletions": {"groups": groups}}});
    bed.hub.root().ensure(MIRROR, "shop", held).await?;

    for name in ["a", "added"] {
        bed.source.put(CONFIG_MAP, name, text("two")).await?;
        bed.arrives(CONFIG_MAP, name, text("two")).await?;
    }
    bed.copies[0].patch(CONFIG_MAP, "a", text("wrong")).await?;
    bed.arrives(CONFIG_MAP, "a", text("two")).await?;
    bed.source.delete(CONFIG_MAP, "b").await?;
    bed.leaves(CONFIG_MAP, "b").await?;
    bed.barrier().await?;
    assert_eq!(holds(&bed, 4).await?, token);

    bed.mirror("shop", spec).await?;
    let mirror = bed.synced("shop", 8).await?;
    assert_eq!(mirror["status"]["heldDeletions"]["count"], 0);
    held_metric_is(&bed, 0).await?;
    for edge in &bed.edges {
        edge.has_writes_to("c", 1).await?;
        edge.has_writes_to("d", 1).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_relabelled_cluster_or_namespace_and_each_edit_of_the_mirror_are_inferred() -> Result<()>
{
    let bed = Bed::start().await?;
    let (hub, acme) = (bed.hub.root(), bed.acme.root());
    let labelled = [
        (&hub, MEMBER, "edge-2", 4),
        (&hub, MEMBER, "acme", 8),
        (&acme, NAMESPACE, bed.source.name.as_str(), 8),
    ];
    let label = |value: &str| json!({"metadata": {"labels": {"test": value}}});
    hub.patch(MEMBER, "edge-1", label(&bed.id)).await?;
    for (space, kind, name, _) in labelled {
        space.patch(kind, name, label(&bed.id)).await?;
    }
    let mut spec = mirror_four(&bed, json!({"limit": 3})).await?;
    let selector = json!({"matchLabels": {"test": bed.id}});
    spec["from"] = json!({"clusters": selector, "namespaces": selector});
    spec["to"]["clusters"] = selector;
    bed.mirror("shop", spec.clone()).await?;
    bed.synced("shop", 8).await?;

    for (space, kind, name, count) in labelled {
        space.patch(kind, name, label("another")).await?;
        holds(&bed, count).await?;
        space.patch(kind, name, label(&bed.id)).await?;
        bed.synced("shop", 8).await?;
    }

    let mut edits = [(); 4].map(|()| spec.clone());
    edits[0]["resources"] = json!([SECRET.resource()]);
    edits[1]["resources"][0]["selector"] = json!({"matchLabels": {"app": "typo"}});
    edits[2]["from"]["namespaces"] = json!({"names": ["typo"]});
    edits[3]["to"]["clusters"] = json!({"names": ["typo"]});
    for edit in edits {
        bed.mirror("shop", edit).await?;
        holds(&bed, 8).await?;
        bed.mirror("shop", spec.clone()).await?;
        bed.synced("shop", 8).await?;
    }
    ensure_stay(&bed, &FOUR).await?;
    bed.ensure_no_deletes()
}

#[tokio::test]
async fn sources_that_are_found_absent_after_a_restart_are_inferred() -> Result<()> {
    let mut bed = Bed::start().await?;
    mirror_four(&bed, json!({"limit": 3})).await?;

    bed.weir.kill()?;
    for name in ["c", "d"] {
        bed.source.delete(CONFIG_MAP, name).await?;
    }
    bed.weir.restart().await?;
    let token = holds(&bed, 4).await?;
    bed.barrier().await?;
    bed.ensure_no_deletes()?;

    release(&bed, &token).await?;
    bed.leaves(CONFIG_MAP, "c").await?;
    bed.leaves(CONFIG_MAP, "d").await?;
    bed.synced("shop", 4).await.map(drop)
}

#[tokio::test]
async fn as_many_as_the_limit_go_and_of_one_more_none_does() -> Result<()> {
    let bed = Bed::start().await?;
    let mut spec = only(&mirror_four(&bed, json!({"limit": 3})).await?, &["a", "b"]);
    bed.mirror("shop", spec.clone()).await?;
    holds(&bed, 4).await?;
    bed.barrier().await?;
    bed.ensure_no_deletes()?;

    spec["deletion"]["limit"] = 4.into();
    bed.mirror("shop", spec).await?;
    bed.leaves(CONFIG_MAP, "c").await?;
    bed.leaves(CONFIG_MAP, "d").await?;
    bed.synced("shop", 4).await.map(drop)
}

#[tokio::test]
async fn the_percent_limit_is_a_share_of_one_edges_copies() -> Result<()> {
    let bed = Bed::start().await?;
    let spec = mirror_four(&bed, json!({"limitPercent": 50})).await?;

    // Only half of the Mirror's copies, but all of this edge's.
    let mut one_edge = spec.clone();
    one_edge["to"]["clusters"]["names"] = json!(["edge-1"]);
    bed.mirror("shop", one_edge).await?;
    holds(&bed, 4).await?;
    bed.mirror("shop", only(&spec, &["a"])).await?;
    holds(&bed, 6).await?;
    bed.barrier().await?;
    bed.ensure_no_deletes()?;

    bed.mirror("shop", only(&spec, &["a", "b"])).await?;
    bed.synced("shop", 4).await?;
    bed.leaves(CONFIG_MAP, "c").await?;
    bed.leaves(CONFIG_MAP, "d").await
}

#[tokio::test]
async fn a_hold_survives_a_restart_with_its_token() -> Result<()> {
    let mut bed = Bed::start().await?;
    let spec = mirror_four(&bed, json!({"limit": 3})).await?;
    bed.mirror("shop", only(&spec, &["a"])).await?;
    let token = holds(&bed, 6).await?;

    bed.weir.restart().await?;
    held_metric_is(&bed, 6).await?;
    bed.barrier().await?;
    assert_eq!(holds(&bed, 6).await?, token);
    bed.ensure_no_deletes()?;

    bed.weir.kill()?;
    release(&bed, &token).await?;
    bed.weir.restart().await?;
    bed.synced("shop", 2).await?;
    bed.leaves(CONFIG_MAP, "d").await
}

#[tokio::test]
async fn a_hold_survives_a_restart_with_an_edge_down_though_the_rest_is_under_the_limit()
-> Result<()> {
    let (mut bed, proxy) = Bed::with_proxied_edge().await?;
    let spec = mirror_four(&bed, json!({"limit": 4})).await?;
    bed.mirror("shop", only(&spec, &["a"])).await?;
    let token = holds(&bed, 6).await?;

    bed.weir.kill()?;
    proxy.freeze();
    bed.weir.restart().await?;
    ensure_held_without_edge_2(&bed).await?;
    bed.weir.restart().await?;
    bed.barrier_between(&bed.acme, &bed.edges[..1]).await?;

    proxy.thaw();
    bed.reason(MEMBER, "edge-2", "Connected").await?;
    assert_eq!(holds(&bed, 6).await?, token);
    bed.ensure_no_deletes()
}

#[tokio::test]
async fn a_hold_by_percent_survives_a_restart_without_the_edge_that_tripped_it() -> Result<()> {
    let mut bed = Bed::start().await?;
    let mut spec = only(&mirror_four(&bed, json!({"limitPercent": 50})).await?, &FOUR[..3]);
    spec["to"]["clusters"]["names"] = json!(["edge-1"]);
    bed.mirror("shop", spec).await?;
    let token = holds(&bed, 5).await?;

    bed.weir.kill()?;
    bed.hub.space(hub::NAMESPACE).delete(SECRET, "edge-2").await?;
    bed.weir.restart().await?;
    ensure_held_without_edge_2(&bed).await?;

    bed.join(&bed.edges[1], Role::Downstream).await?;
    assert_eq!(holds(&bed, 5).await?, token);
    bed.ensure_no_deletes()
}

async fn ensure_held_without_edge_2(bed: &Bed) -> Result<()> {
    bed.problem("shop", json!({"cluster": "edge-2", "reason": "ClusterNotReady"})).await?;
    bed.barrier_between(&bed.acme, &bed.edges[..1]).await?;
    bed.ensure_no_deletes()?;
    bed.reason(MIRROR, "shop", "DeletionsHeld").await.map(drop)
}

#[tokio::test]
async fn an_approval_fits_neither_a_larger_set_nor_later_copies_of_the_same_names() -> Result<()> {
    let bed = Bed::start().await?;
    let spec = mirror_four(&bed, json!({"limit": 3})).await?;
    bed.mirror("shop", only(&spec, &["a", "b"])).await?;
    let smaller = holds(&bed, 4).await?;
    bed.mirror("shop", only(&spec, &["a"])).await?;
    let token = holds(&bed, 6).await?;

    release(&bed, &smaller).await?;
    bed.barrier().await?;
    bed.ensure_no_deletes()?;
    release(&bed, &token).await?;
    for name in &FOUR[1..] {
        bed.leaves(CONFIG_MAP, name).await?;
    }
    bed.synced("shop", 2).await?;

    bed.mirror("shop", spec.clone()).await?;
    bed.synced("shop", 8).await?;
    bed.mirror("shop", only(&spec, &["a"])).await?;
    ensure!(holds(&bed, 6).await? != token, "the token is the old one");
    bed.barrier().await?;
    ensure_stay(&bed, &FOUR).await
}

#[tokio::test]
async fn a_deleted_mirror_keeps_too_many_copies_until_that_is_approved() -> Result<()> {
    let bed = Bed::start().await?;
    mirror_four(&bed, json!({"limit": 3})).await?;
    bed.hub.root().delete(MIRROR, "shop").await?;
    let token = holds(&bed, 8).await?;
    bed.barrier().await?;
    bed.ensure_no_deletes()?;

    release(&bed, &token).await?;
    bed.hub.root().gone(MIRROR, "shop").await?;
    for copies in &bed.copies {
        for name in FOUR {
            copies.ensure_absent(CONFIG_MAP, name).await?;
        }
    }
    eventually("the Mirror's series goes", || async {
        ensure!(!bed.weir.metrics().await?.contains("Mirror/shop"), "it is still there");
        Ok(())
    })
    .await
}

//! A Mirror's life: what it selects, and what its edits, its suspension and its deletion do.

use anyhow::{Context, Result};
use serde_json::json;
use testbed::hub::{self, Role};

use crate::bed::{
    Bed, ensure_fits,
    objects::{CONFIG_MAP, MIRROR, SECRET, same_as, secret, text},
};

#[tokio::test]
async fn objects_are_chosen_by_label_and_by_name() -> Result<()> {
    let bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "named", text("one")).await?;
    bed.source.put(CONFIG_MAP, "unnamed", text("one")).await?;
    bed.source.put(SECRET, "labelled", secret("one")).await?;
    bed.source.put(SECRET, "unlabelled", json!({})).await?;
    let mut spec = bed.source.spec(&[CONFIG_MAP, SECRET]);
    spec["resources"][0]["names"] = json!(["named"]);
    bed.mirror("shop", spec).await?;

    bed.synced("shop", 4).await?;
    bed.copies[0].ensure_absent(CONFIG_MAP, "unnamed").await?;
    bed.copies[0].ensure_absent(SECRET, "unlabelled").await?;

    bed.source.put(CONFIG_MAP, "named", text("two")).await?;
    bed.arrives(CONFIG_MAP, "named", text("two")).await?;
    bed.source.put(SECRET, "unlabelled", secret("two")).await?;
    bed.arrives(SECRET, "unlabelled", secret("two")).await?;
    bed.source.patch(SECRET, "labelled", json!({"metadata": {"labels": null}})).await?;
    bed.leaves(SECRET, "labelled").await
}

#[tokio::test]
async fn copies_follow_the_labels_of_clusters() -> Result<()> {
    let bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    let mut spec = bed.source.spec(&[CONFIG_MAP]);
    spec["to"]["clusters"] = json!({"matchLabels": {"env": "prod"}});
    bed.mirror("shop", spec).await?;
    bed.reason(MIRROR, "shop", "NoClusters").await?;

    let label = async |index: usize, env| {
        let (edge, labels) = (&bed.edges[index], [("env", env)]);
        hub::register(&bed.hub.client, edge.name, Role::Downstream, &edge.kubeconfig(), &labels)
            .await
    };
    label(0, "prod").await?;
    bed.synced("shop", 1).await?;
    bed.copies[0].ensure(CONFIG_MAP, "web", text("one")).await?;
    assert_eq!(bed.edges[1].writes()?, []);

    label(1, "prod").await?;
    label(0, "test").await?;
    bed.copies[1].fits(CONFIG_MAP, "web", text("one")).await?;
    bed.copies[0].gone(CONFIG_MAP, "web").await
}

/// Unless the schema calls a map atomic, the server turns one that an apply empties into `null`.
#[tokio::test]
async fn a_selector_can_be_widened_to_all_by_server_side_apply() -> Result<()> {
    let bed = Bed::unregistered().await?;
    let selector = json!({"matchLabels": {"env": "prod"}});
    let narrow = json!({
        "from": {"clusters": selector, "namespaces": selector},
        "resources": [{"apiVersion": "v1", "kind": "Secret", "selector": selector}],
        "to": {"clusters": selector},
    });
    for path in ["/from/clusters", "/from/namespaces", "/resources/0/selector", "/to/clusters"] {
        let mut wide = narrow.clone();
        *wide.pointer_mut(path).context(path)? = json!({});
        bed.mirror("shop", narrow.clone()).await?;
        bed.mirror("shop", wide).await?;
        let stored = bed.hub.root().require(MIRROR, "shop").await?;
        assert_eq!(stored["spec"].pointer(path), Some(&json!({})), "{path}");
    }
    Ok(())
}

#[tokio::test]
async fn a_copy_that_is_edited_or_deleted_on_the_edge_is_repaired() -> Result<()> {
    let mut bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "web", text("right")).await?;
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 2).await?;

    for drift in [text("wrong"), json!({"data": null})] {
        bed.copies[0].patch(CONFIG_MAP, "web", drift).await?;
        bed.arrives(CONFIG_MAP, "web", text("right")).await?;
    }
    bed.copies[0].delete(CONFIG_MAP, "web").await?;
    bed.arrives(CONFIG_MAP, "web", text("right")).await?;

    bed.weir.kill()?;
    bed.copies[0].patch(CONFIG_MAP, "web", text("wrong")).await?;
    bed.weir.restart().await?;
    bed.arrives(CONFIG_MAP, "web", text("right")).await?;
    bed.edges[1].has_writes_to("web", 1).await
}

#[tokio::test]
async fn a_suspended_mirror_writes_and_deletes_nothing_until_it_resumes() -> Result<()> {
    let bed = Bed::start().await?;
    for name in ["edited", "deleted", "drifted"] {
        bed.source.put(CONFIG_MAP, name, text("one")).await?;
    }
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 6).await?;

    let hub = bed.hub.root();
    hub.patch(MIRROR, "shop", json!({"spec": {"suspend": true}})).await?;
    bed.reason(MIRROR, "shop", "Suspended").await?;
    bed.source.put(CONFIG_MAP, "edited", text("two")).await?;
    bed.source.put(CONFIG_MAP, "added", text("two")).await?;
    bed.source.delete(CONFIG_MAP, "deleted").await?;
    bed.copies[0].patch(CONFIG_MAP, "drifted", text("wrong")).await?;
    bed.barrier().await?;
    for edge in &bed.edges {
        for (name, writes) in [("edited", 1), ("deleted", 1), ("drifted", 1), ("added", 0)] {
            edge.has_writes_to(name, writes).await?;
        }
    }

    hub.patch(MIRROR, "shop", json!({"spec": {"suspend": false}})).await?;
    bed.arrives(CONFIG_MAP, "edited", text("two")).await?;
    bed.arrives(CONFIG_MAP, "added", text("two")).await?;
    bed.arrives(CONFIG_MAP, "drifted", text("one")).await?;
    bed.leaves(CONFIG_MAP, "deleted").await
}

#[tokio::test]
async fn an_invalid_selector_is_reported_and_loses_no_copy() -> Result<()> {
    let mut bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    let mut valid = bed.source.spec(&[CONFIG_MAP]);
    valid["to"]["clusters"]["names"] = json!(["edge-1", "edge-2"]);
    bed.mirror("shop", valid.clone()).await?;
    bed.synced("shop", 2).await?;

    let selector = json!({"matchLabels": {"app": "not a label"}});
    let mut invalid = [valid.clone(), valid.clone(), valid.clone()];
    invalid[0]["resources"][0]["selector"] = selector.clone();
    invalid[1]["from"]["namespaces"] = selector.clone();
    invalid[2]["to"]["clusters"] = selector;
    for spec in invalid {
        bed.mirror("shop", spec).await?;
        let message = bed.reason(MIRROR, "shop", "InvalidSpec").await?;
        assert!(message.contains("not a label"), "{message}");
    }
    bed.weir.restart().await?;
    bed.barrier().await?;

    bed.mirror("shop", valid).await?;
    bed.synced("shop", 2).await?;
    for edge in &bed.edges {
        edge.has_writes_to("web", 1).await?;
    }
    bed.ensure_no_deletes()
}

#[tokio::test]
async fn the_older_of_two_mirrors_wins_and_hands_over_without_a_delete() -> Result<()> {
    let bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    bed.mirror("first", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("first", 2).await?;
    let owned_by = |owner| json!({"metadata": {"annotations": {"weir.dev/owner": owner}}});

    bed.mirror("second", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.reason(MIRROR, "second", "Overlap").await?;
    bed.synced("first", 2).await?;
    let before = bed.arrives(CONFIG_MAP, "web", owned_by("Mirror/first")).await?;

    bed.hub.root().delete(MIRROR, "first").await?;
    bed.hub.root().gone(MIRROR, "first").await?;
    bed.synced("second", 2).await?;
    let after = bed.arrives(CONFIG_MAP, "web", owned_by("Mirror/second")).await?;
    for (index, edge) in bed.edges.iter().enumerate() {
        ensure_fits(&after[index], &same_as(&before[index]))?;
        edge.has_writes_to("web", 2).await?;
    }
    bed.ensure_no_deletes()
}

#[tokio::test]
async fn a_deleted_mirror_stays_until_its_copies_have_gone() -> Result<()> {
    let (bed, proxy) = Bed::with_proxied_edge().await?;
    let source = bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 2).await?;

    proxy.freeze();
    let hub = bed.hub.root();
    hub.delete(MIRROR, "shop").await?;
    bed.copies[0].gone(CONFIG_MAP, "web").await?;
    bed.barrier_between(&bed.acme, &bed.edges[..1]).await?;
    bed.reason(MIRROR, "shop", "Deleting").await?;

    proxy.thaw();
    hub.gone(MIRROR, "shop").await?;
    bed.copies[1].ensure_absent(CONFIG_MAP, "web").await?;
    assert_eq!(bed.source.require(CONFIG_MAP, "web").await?, source);
    Ok(())
}

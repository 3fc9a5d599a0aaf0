//! One cluster under two names, and one name for two clusters.

use anyhow::Result;
use testbed::hub::{self, Role};

use super::mirror_one;
use crate::bed::{
    Bed, ensure_fits,
    objects::{CONFIG_MAP, MEMBER, SECRET, same_as, text},
};

#[tokio::test]
async fn a_second_name_for_a_cluster_is_a_duplicate_until_the_first_goes() -> Result<()> {
    let mut bed = Bed::start().await?;
    mirror_one(&bed, 2).await?;

    // It sorts before the first name, which must keep the cluster all the same.
    bed.register("alias", Role::Downstream, &bed.edges[0].kubeconfig()).await?;
    let message = bed.reason(MEMBER, "alias", "Duplicate").await?;
    assert!(message.contains("edge-1"), "{message}");
    bed.weir.restart().await?;
    bed.barrier().await?;
    bed.reason(MEMBER, "alias", "Duplicate").await?;
    bed.edges[0].has_writes_to("web", 1).await?;

    bed.hub.space(hub::NAMESPACE).delete(SECRET, "edge-1").await?;
    bed.reason(MEMBER, "edge-1", "SecretMissing").await?;
    bed.hub.root().delete(MEMBER, "edge-1").await?;
    bed.reason(MEMBER, "alias", "Connected").await?;
    bed.source.put(CONFIG_MAP, "web", text("two")).await?;
    bed.arrives(CONFIG_MAP, "web", text("two")).await?;
    bed.edges[0].has_writes_to("web", 2).await
}

#[tokio::test]
async fn an_upstream_that_turns_into_an_empty_cluster_loses_no_copy() -> Result<()> {
    let mut bed = Bed::start().await?;
    mirror_one(&bed, 2).await?;
    let copy = bed.copies[0].require(CONFIG_MAP, "web").await?;

    bed.register("acme", Role::Upstream, &bed.globex.kubeconfig()).await?;
    bed.reason(MEMBER, "acme", "IdentityChanged").await?;
    bed.barrier_between(&bed.hub, &bed.edges).await?;
    bed.weir.restart().await?;
    bed.barrier_between(&bed.hub, &bed.edges).await?;
    bed.reason(MEMBER, "acme", "IdentityChanged").await?;

    bed.join(&bed.acme, Role::Upstream).await?;
    bed.source.put(CONFIG_MAP, "web", text("two")).await?;
    let edited = bed.arrives(CONFIG_MAP, "web", text("two")).await?;
    ensure_fits(&edited[0], &same_as(&copy))?;
    bed.ensure_no_deletes()
}

#[tokio::test]
async fn an_edge_that_turns_into_another_cluster_is_not_written_to() -> Result<()> {
    let bed = Bed::start().await?;
    mirror_one(&bed, 2).await?;

    bed.register("edge-2", Role::Downstream, &bed.globex.kubeconfig()).await?;
    bed.reason(MEMBER, "edge-2", "IdentityChanged").await?;
    bed.source.put(CONFIG_MAP, "web", text("two")).await?;
    bed.copies[0].fits(CONFIG_MAP, "web", text("two")).await?;
    bed.barrier_between(&bed.acme, &bed.edges[..1]).await?;
    assert_eq!(bed.globex.writes()?, []);
    Ok(())
}

#[tokio::test]
async fn the_hub_under_another_name_is_a_duplicate_and_gets_no_copy() -> Result<()> {
    let bed = Bed::start().await?;
    bed.register("alias", Role::Downstream, &bed.hub.kubeconfig()).await?;
    let message = bed.reason(MEMBER, "alias", "Duplicate").await?;
    assert!(message.contains("hub"), "{message}");

    let sources = bed.hub.create_space(&bed.id).await?;
    sources.put(CONFIG_MAP, "web", text("one")).await?;
    let mut spec = sources.spec(&[CONFIG_MAP]);
    spec["to"]["namespaces"]["mode"] = "Isolated".into();
    bed.mirror("shop", spec).await?;
    for edge in &bed.edges {
        edge.isolated(&sources).fits(CONFIG_MAP, "web", text("one")).await?;
    }
    bed.barrier().await?;
    assert_eq!(bed.hub.writes_to("web")?, 0);
    Ok(())
}

//! What an administrator's changes do to a tenant's networks.

use anyhow::{Result, ensure};
use serde_json::json;

use super::rig::{ACCESS, CLAIM, CLASS, CONTEXT, NETWORK, NETWORK_POLICY, Rig, SUBNET, bare};
use crate::{
    bed::{
        Crew, Options, Space,
        objects::{CRD, NETWORK_CLASS, NETWORK_KINDS, same_as},
    },
    terminal::{Terminal, ended_with, ensure_line},
};

/// Makes `net` in the east, with the subnet `a` and a policy, and waits for their copies.
async fn populate(home: &Space, edge: &Space) -> Result<()> {
    home.network(bare("10.0.0.0/16"), &["east"]).await?;
    home.make(ACCESS, "all", json!({"network": {"name": "net"}})).await?;
    home.allocate("a", "east", 24).await?;
    home.is(ACCESS, "all", "Ready=True", "").await?;
    edge.fits(CONTEXT, "net-east", json!({})).await?;
    edge.fits(SUBNET, "a", json!({})).await.map(drop)
}

async fn ensure_free(home: &Space) -> Result<()> {
    for kind in NETWORK_KINDS {
        for object in home.list(kind).await? {
            ensure!(!object["metadata"].to_string().contains("weir.dev/held"), "{object} is held");
        }
    }
    Ok(())
}

#[tokio::test]
async fn the_hub_needs_no_class_and_keeps_its_namespaces_names() -> Result<()> {
    let rig = Rig::classless(Options::default()).await?;
    let bed = &rig.bed;
    bed.hub.root().ensure_absent(NETWORK_CLASS, "hub").await?;
    populate(&bed.hub.create_space(&bed.id).await?, &bed.edges[0].space(&bed.id)).await?;
    bed.hub.root().fits(NETWORK_CLASS, "hub", json!({"status": {"sources": 1}})).await?;
    let status = ended_with(0, &Terminal::of(bed)?.run(&["status"], "").await?)?;
    ensure_line(&status, &["NETWORKCLASS", "NETWORKS"])?;
    bed.acme.root().ensure_absent(CRD, "networks.weir.dev").await?;

    let system = bed.hub.space("kube-system");
    system.make(NETWORK, "net", json!({})).await?;
    system.is(NETWORK, "net", "Ready=False/NotServed", "system namespaces").await
}

#[tokio::test]
async fn a_new_location_or_a_deleted_class_goes_by_the_breaker_and_keeps_the_allocations()
-> Result<()> {
    let rig = Rig::start().await?;
    let (bed, home, [east, other]) = (&rig.bed, &rig.bed.source, &rig.bed.copies);
    rig.put_class(json!({"deletion": {"limit": 0}})).await?;
    populate(home, east).await?;
    let copy = east.require(SUBNET, "a").await?;

    rig.locate("edge-1", "typo").await?;
    ensure!(
        bed.reason(NETWORK_CLASS, CLASS, "DeletionsHeld")
            .await?
            .contains("approve networkclass/tenants")
    );
    rig.locate("edge-1", "east").await?;
    rig.locate("edge-2", "east").await?;
    other.fits(SUBNET, "a", json!({})).await?;
    rig.synced().await?;
    east.ensure(SUBNET, "a", same_as(&copy)).await?;
    bed.ensure_no_deletes()?;

    bed.hub.root().delete(NETWORK_CLASS, CLASS).await?;
    bed.hub
        .root()
        .fits(NETWORK_CLASS, CLASS, json!({"status": {"heldDeletions": {"count": 6}}}))
        .await?;
    ended_with(
        0,
        &Terminal::of(bed)?.run(&["approve", "networkclass/tenants", "--yes"], "").await?,
    )?;
    bed.hub.root().gone(NETWORK_CLASS, CLASS).await?;
    ensure_free(home).await?;
    home.is(CLAIM, "a", "Ready=False/NotServed", "no NetworkClass").await?;
    ensure!(east.list(NETWORK_POLICY).await?.is_empty(), "the policy is left");
    bed.edges[0].root().gone(CRD, "subnets.weir.dev").await?;

    rig.put_class(json!({})).await?;
    home.is(CLAIM, "a", "Ready=True", "").await?;
    assert_eq!(home.allocate("b", "east", 24).await?, "10.0.1.0/24");
    Ok(())
}

#[tokio::test]
async fn a_deleted_crd_says_nothing_of_its_objects_and_a_tenant_leaves_without_finalizers()
-> Result<()> {
    let rig = Rig::start().await?;
    let (bed, home, east) = (&rig.bed, &rig.bed.source, &rig.bed.copies[0]);
    rig.put_class(json!({"deletion": {"limit": 0}})).await?;
    populate(home, east).await?;
    bed.acme.root().delete(CRD, "networkaccesspolicies.weir.dev").await?;
    bed.reason(NETWORK_CLASS, CLASS, "DeletionsHeld").await?;
    home.empties(&[ACCESS]).await?;

    ended_with(0, &Terminal::of(bed)?.rehearse(&["leave", "acme"], "").await?)?;
    ensure_free(home).await?;
    assert_eq!(east.list(NETWORK_POLICY).await?.len(), 1);
    bed.ensure_no_deletes()
}

#[tokio::test]
async fn a_policy_guards_an_edge_whose_context_the_breaker_holds() -> Result<()> {
    let rig = Rig::start().await?;
    let (bed, home, east) = (&rig.bed, &rig.bed.source, &rig.bed.copies[0]);
    rig.put_class(json!({"deletion": {"limit": 0}})).await?;
    home.network(bare("10.0.0.0/16"), &[]).await?;
    home.make(CONTEXT, "own", json!({"network": {"name": "net"}, "location": "east"})).await?;
    home.make(ACCESS, "all", json!({"network": {"name": "net"}})).await?;
    home.is(ACCESS, "all", "Ready=True", "edge-1").await?;
    east.fits(CONTEXT, "own", json!({})).await?;
    bed.acme.root().delete(CRD, "networkcontexts.weir.dev").await?;
    bed.hub
        .root()
        .fits(NETWORK_CLASS, CLASS, json!({"status": {"heldDeletions": {"count": 2}}}))
        .await?;
    assert_eq!(east.list(NETWORK_POLICY).await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn replicas_that_divide_the_members_serve_a_tenant_whichever_has_it() -> Result<()> {
    let rig = Rig::classless(Options::default()).await?;
    let (home, east) = (&rig.bed.source, &rig.bed.copies[0]);
    let mut crew = Crew::spread(&rig.bed, &["acme", "edge-1"]).await?;
    rig.put_class(json!({})).await?;
    rig.synced().await?;
    populate(home, east).await?;
    crew.replicas.remove(0).weir.terminate().await?;
    assert_eq!(home.allocate("b", "east", 24).await?, "10.0.1.0/24");
    rig.synced().await?;
    rig.bed.ensure_no_deletes()?;
    home.delete(NETWORK, "net").await?;
    home.gone(NETWORK, "net").await?;
    east.ensure_absent(SUBNET, "a").await
}

#[tokio::test]
async fn a_younger_class_that_is_suspended_freezes_no_tenant_of_an_older_one() -> Result<()> {
    let rig = Rig::start().await?;
    let spec = json!({"spec": {"upstreams": {}, "suspend": true}});
    // Of two that were made in the same second, the first by name is the older.
    rig.bed.hub.root().put(NETWORK_CLASS, "younger", spec).await?;
    rig.bed.reason(NETWORK_CLASS, "younger", "Suspended").await?;
    populate(&rig.bed.source, &rig.bed.copies[0]).await
}

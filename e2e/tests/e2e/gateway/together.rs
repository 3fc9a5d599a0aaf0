//! A Gateway, a Network, an add-on and a Mirror in one Weir, through crashes and outages.

use anyhow::{Result, ensure};
use http::StatusCode;
use serde_json::{Value, json};
use testbed::{Fault, Interceptor, Visit};

use super::rig::{
    Rig,
    objects::{GATEWAY, HTTP_ROUTE},
};
use crate::{
    addons::{PAIR, Sample},
    bed::{
        Fuse,
        objects::{ADD_ON, CONFIG_MAP, Kind, MEMBER, MIRROR, NETWORK_CLASS, NETWORK_KINDS, text},
    },
    plan::real_writes,
};

const SHOP: &str = "shop.acme.test";
const NETWORK: Kind = NETWORK_KINDS[0];
const BINDING: Kind = NETWORK_KINDS[1];
const SUBNET: Kind = NETWORK_KINDS[4];
/// The tenant's and the edges' writes between two crashes.
const STRIDE: usize = 3;

#[tokio::test]
async fn every_feature_at_once_survives_crashes_and_outages() -> Result<()> {
    let Some((mut rig, paths)) = Rig::intercepted().await? else { return Ok(()) };
    rig.site.forget_crds(&NETWORK_KINDS).await?;
    let class = json!({"spec": {"upstreams": {"names": ["acme"]}}});
    rig.bed.hub.root().put(NETWORK_CLASS, "tenants", class).await?;
    rig.bed.reason(NETWORK_CLASS, "tenants", "Synced").await?;
    rig.bed.weir.kill()?;
    order(&rig).await?;
    let crashes = stumble(&mut rig, &paths, async |rig| has_all(rig).await).await?;
    ensure!(crashes >= 5, "there were only {crashes} crashes");
    rig.bed.ensure_no_deletes()?;

    // Each cluster in turn refuses everything, while Weir starts anew.
    let before = landed(&rig).await?;
    for (path, member) in paths.iter().zip(["edge-1", "edge-2", "acme"]) {
        let outage = path.inject(Fault::Refuse(StatusCode::SERVICE_UNAVAILABLE), |_| true);
        rig.bed.weir.restart().await?;
        rig.bed.reason(MEMBER, member, "Unreachable").await?;
        rig.ensure_reaches(&Visit::http(SHOP), &rig.acme.origin).await?;
        outage.lift();
        rig.bed.reason(MEMBER, member, "Connected").await?;
        has_all(&rig).await?;
    }
    assert_eq!(landed(&rig).await?, before);
    rig.bed.ensure_no_deletes()?;

    rig.bed.weir.kill()?;
    for (kind, name) in [(HTTP_ROUTE, "web"), (GATEWAY, "web"), (BINDING, "east"), (NETWORK, "net")]
    {
        rig.acme.delete(kind, name).await?;
    }
    rig.bed.hub.root().delete(MIRROR, "shop").await?;
    rig.bed.hub.root().delete(ADD_ON, "sample").await?;
    stumble(&mut rig, &paths, async |rig| has_nothing(rig).await).await.map(drop)
}

async fn order(rig: &Rig) -> Result<()> {
    let (bed, tenant) = (&rig.bed, &rig.acme);
    tenant.site(SHOP).await?;
    tenant.make(NETWORK, "net", json!({"provider": "None"})).await?;
    tenant.make(BINDING, "east", json!({"network": {"name": "net"}, "location": "edge-1"})).await?;
    tenant.put(CONFIG_MAP, "menu", text("one")).await?;
    bed.mirror("shop", tenant.spec(&[CONFIG_MAP])).await?;
    Sample::defined(bed, PAIR).await?.put(json!({})).await
}

async fn has_all(rig: &Rig) -> Result<()> {
    let (bed, tenant) = (&rig.bed, &rig.acme);
    rig.reaches(&Visit::http(SHOP), &tenant.origin).await?;
    tenant.programmed("web", "2 of 2").await?;
    tenant.is(SUBNET, "net-edge-1-ipv4", "Ready=True", "").await?;
    tenant.copies[0].fits(SUBNET, "net-edge-1-ipv4", json!({})).await?;
    bed.synced("shop", 2).await?;
    Sample::of(bed).ready().await.map(drop)
}

async fn has_nothing(rig: &Rig) -> Result<()> {
    rig.bed.hub.root().gone(ADD_ON, "sample").await?;
    rig.bed.hub.root().gone(MIRROR, "shop").await?;
    rig.acme.empties(&NETWORK_KINDS).await?;
    rig.acme.gone(GATEWAY, "web").await?;
    for space in rig.acme.copies.iter().chain(&Sample::of(&rig.bed).spaces) {
        space.empties(&[CONFIG_MAP]).await?;
    }
    rig.acme.copies[0].empties(&[SUBNET]).await?;
    rig.is_empty().await
}

/// Starts Weir, and kills it after every few writes, until `shows` passes. Returns how often.
async fn stumble(
    rig: &mut Rig,
    paths: &[Interceptor; 3],
    shows: impl AsyncFn(&Rig) -> Result<()>,
) -> Result<usize> {
    for crashes in 0..60 {
        let fuse = Fuse::set(paths.each_ref(), STRIDE);
        rig.bed.weir.restart().await?;
        tokio::select! {
            outcome = shows(rig) => return outcome.map(|()| crashes),
            blown = fuse.blown() => blown?,
        }
        Fuse::kill(&rig.bed.weir, &paths.each_ref()).await?;
    }
    anyhow::bail!("it still writes after every restart")
}

/// The writes that each edge has taken.
async fn landed(rig: &Rig) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for edge in &rig.bed.edges {
        let writes = real_writes(edge).await?.into_iter().filter(|it| it.code < 300);
        all.extend(writes.map(|it| json!([edge.name, it.resource, it.name])));
    }
    Ok(all)
}

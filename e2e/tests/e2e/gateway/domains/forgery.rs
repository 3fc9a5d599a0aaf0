//! A tenant who claims to have proof, or shows somebody else's.

use anyhow::Result;
use serde_json::json;
use testbed::{Canned, Traefik, Visit};

use super::{DOMAIN, SHOP, UNPROVED};
use crate::{
    bed::objects::{CLAIM, DOMAIN_KIND, HTTP_PROXY},
    gateway::rig::{Online, PRESENT, objects::GATEWAY},
};

const ALIASED: &str = "aliased.acme.test";
const HOSTED: &str = "hosted.acme.test";
const HOSTS: [&str; 3] = [SHOP, ALIASED, HOSTED];

#[tokio::test]
async fn a_forged_status_and_another_tenants_tokens_get_nothing() -> Result<()> {
    let Some(mut net) = Online::start().await? else { return Ok(()) };

    // Every proof of acme's is in public, and then acme holds no name that could be in the way.
    let (acme, globex) = (&net.acme, &net.globex);
    acme.gateway("web", json!([acme.http("plain", ""), acme.http("http", HOSTED)])).await?;
    let (path, body) = acme.http_proof(DOMAIN, HOSTED).await?;
    acme.domain(DOMAIN).await?;
    acme.site("").await?;
    net.present.put(&path, Canned::Body(body.clone()));
    net.dns.point(HOSTED, &[PRESENT]).await?;
    net.dns.point(SHOP, &Traefik::ADDRESSES).await?;
    net.dns.alias(ALIASED, &acme.canonical_name("web").await?).await?;
    net.prove(acme, DOMAIN).await?;
    acme.domain_says(DOMAIN, "Verified=True").await?;
    let mut stolen = acme.require(DOMAIN_KIND, DOMAIN).await?["status"].take();
    stolen["verification"]["hosts"] = json!([{"hostname": HOSTED, "http": {
        "url": format!("http://{HOSTED}{path}"), "body": body, "reason": "Verified", "message": "",
    }}]);

    globex.proxy("web", &HOSTS, &globex.endpoint()).await?;
    let own = globex.txt_record(DOMAIN).await?;
    assert_ne!(own, acme.txt_record(DOMAIN).await?);
    net.present.put(&globex.http_proof(DOMAIN, HOSTED).await?.0, Canned::Body(body));
    globex.report(DOMAIN_KIND, DOMAIN, stolen.clone()).await?;
    ensure_unproved(&net, &own).await?;

    // A Weir that starts finds the forgery, and has no memory to set against it.
    net.bed.weir.kill()?;
    net.globex.report(DOMAIN_KIND, DOMAIN, stolen).await?;
    net.rig.bed.weir.restart().await?;
    ensure_unproved(&net, &own).await?;

    let canonical = net.globex.address_of(HTTP_PROXY, "web").await?;
    net.reaches(&Visit::http(&canonical), &net.globex.origin).await?;
    net.barrier().await?;
    let writes = net.bed.hub.writes()?;
    for host in HOSTS {
        net.fails(&Visit::http(host), 404).await?;
        net.ensure_no_copy_has(GATEWAY, host).await?;
        net.bed.hub.root().ensure_absent(CLAIM, host).await?;
        assert!(writes.iter().all(|it| it.name != host), "{host} was claimed for a while");
        assert_eq!(net.ca.orders(host).len(), 0);
    }
    Ok(())
}

/// Waits until Weir has put globex's status right, and has found each of acme's proofs wrong.
async fn ensure_unproved(net: &Online, own: &(String, String)) -> Result<()> {
    let globex = &net.globex;
    globex.domain_says(DOMAIN, "Verified=False/RecordMismatch").await?;
    assert_eq!(globex.txt_record(DOMAIN).await?, *own);
    for (host, proof) in [(ALIASED, "cname"), (HOSTED, "http")] {
        globex.proofs(DOMAIN, host, json!({proof: {"reason": "RecordMismatch"}})).await?;
    }
    globex.proxy_says("web", UNPROVED).await.map(drop)
}

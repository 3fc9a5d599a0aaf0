//! cert-manager's Challenges, against its real CRDs. The test plays its controller.

use anyhow::{Result, bail, ensure};
use futures::future::try_join_all;
use serde_json::{Value, json};
use testbed::{Step, Visit, crds, eventually, hub, text_at};

use super::{CHALLENGES, SHOP, renewal::under_load};
use crate::{
    bed::{
        ensure_fits,
        objects::{CERTIFICATE, CHALLENGE, HTTP_PROXY, SECRET},
    },
    gateway::rig::{
        Online, Part,
        objects::{GATEWAY, HTTP_ROUTE, ROUTE_FILTER, tls_secret},
    },
};

fn issuer(name: &str) -> Value {
    json!({"kind": "ClusterIssuer", "name": name})
}

fn key(token: &str) -> String {
    format!("{token}.the-thumbprint")
}

fn visit(host: &str, token: &str) -> Visit {
    Visit::http(host).path(&format!("{CHALLENGES}/{token}"))
}

/// A class that has cert-manager, and the Certificate that Weir writes for acme's proxy.
async fn start() -> Result<Option<(Online, Value)>> {
    let Some(definitions) = crds::cert_manager()? else { return Ok(None) };
    let Some(net) = Online::start().await? else { return Ok(None) };
    hub::add_crds(&net.bed.hub.client, &definitions).await?;
    let certificates = json!({"acme": null, "certManager": {"issuerRef": issuer("public")}});
    net.change_class(json!({"certificates": certificates})).await?;
    net.ask(&net.acme, "shop").await?;
    let certificate = eventually("Weir writes one Certificate", || async {
        let all = net.system().list(CERTIFICATE).await?;
        let [certificate] = &all[..] else { bail!("there are {}", json!(all)) };
        Ok(certificate.clone())
    })
    .await?;
    ensure_fits(&certificate["spec"], &json!({"dnsNames": [SHOP], "issuerRef": issuer("public")}))?;
    Ok(Some((net, certificate)))
}

/// A pending Challenge that is named after its token.
async fn challenge(net: &Online, token: &str, host: &str, by: &str, method: &str) -> Result<()> {
    let spec = json!({
        "type": method,
        "dnsName": host,
        "token": token,
        "key": key(token),
        "issuerRef": issuer(by),
        "url": format!("https://ca.test/challenges/{token}"),
        "authorizationURL": format!("https://ca.test/authorizations/{token}"),
        "solver": {"http01": {"gatewayHTTPRoute": {}}},
    });
    net.system().put(CHALLENGE, token, json!({"spec": spec})).await?;
    let status = json!({"state": "pending", "processing": true});
    net.system().report(CHALLENGE, token, status).await.map(drop)
}

async fn is_answered(net: &Online, token: &str) -> Result<()> {
    challenge(net, token, SHOP, "public", "HTTP-01").await?;
    net.answers(&visit(SHOP, token), json!({"status": 200, "body": key(token)})).await
}

async fn issue(net: &Online, certificate: &Value) -> Result<()> {
    let mut secret = tls_secret(&net.authority.site(&[SHOP])?);
    secret["metadata"] = certificate["spec"]["secretTemplate"].clone();
    net.system().put(SECRET, text_at(certificate, "/spec/secretName")?, secret).await?;
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    net.system().report(CERTIFICATE, text_at(certificate, "/metadata/name")?, ready).await.map(drop)
}

#[tokio::test]
async fn challenges_are_answered_on_every_edge_and_cleaned_up_in_a_renewal_too() -> Result<()> {
    let Some((net, certificate)) = start().await? else { return Ok(()) };
    let acme = &net.acme;
    acme.proxy_says("shop", "CertificatesReady=False/Pending").await?;
    challenge(&net, "other-issuer", SHOP, "private", "HTTP-01").await?;
    challenge(&net, "other-host", "www.globex.test", "public", "HTTP-01").await?;
    challenge(&net, "other-method", SHOP, "public", "DNS-01").await?;
    is_answered(&net, "first").await?;
    net.ensure_no_copy_has(HTTP_ROUTE, "other-").await?;

    net.system().report(CHALLENGE, "first", json!({"state": "valid"})).await?;
    net.solver_leaves().await?;
    issue(&net, &certificate).await?;
    let shop = net.https(SHOP)?;
    net.reaches(&shop, &acme.origin).await?;
    acme.proxy_says("shop", "Ready=True").await?;

    // The Certificate stays ready throughout a renewal.
    let old = net.proxies()[0].send(&shop).await?;
    let renew = async {
        is_answered(&net, "second").await?;
        net.system().delete(CHALLENGE, "second").await?;
        issue(&net, &certificate).await
    };
    under_load(&net, &shop, text_at(&old, "/certificate")?, Box::pin(renew)).await?;
    net.reaches(&visit(SHOP, "second"), &acme.origin).await?;
    assert_eq!(net.ca.exchanges(Step::Order).len(), 0);

    acme.delete(HTTP_PROXY, "shop").await?;
    net.system().gone(CERTIFICATE, text_at(&certificate, "/metadata/name")?).await
}

#[tokio::test]
async fn the_limit_counts_certificates_and_not_their_listeners() -> Result<()> {
    let Some((net, _)) = start().await? else { return Ok(()) };
    let (acme, other_port) = (&net.acme, net.ports.tls() ^ 1);
    let mut ports = net.ports.of_class();
    ports[2] = json!({"port": other_port, "protocol": "HTTPS"});
    net.change_class(json!({"ports": ports, "limits": {"ordersPerDay": 2}})).await?;
    acme.delete(HTTP_PROXY, "shop").await?;

    let mut again = acme.automatic("a-again", "a.acme.test");
    again["port"] = other_port.into();
    let [a, b, c] = ["a", "b", "c"].map(|it| acme.automatic(it, &format!("{it}.acme.test")));
    acme.gateway("web", json!([a, again, b, c])).await?;
    acme.tells(GATEWAY, "web", Part::Listener("c"), "ResolvedRefs=False/OverLimit", "wait at once")
        .await?;
    eventually("two names have their Certificates", || async {
        let all = net.system().list(CERTIFICATE).await?;
        let mut names: Vec<_> = all.iter().map(|it| it["spec"]["dnsNames"][0].as_str()).collect();
        names.sort_unstable();
        ensure!(names == [Some("a.acme.test"), Some("b.acme.test")], "they are for {names:?}");
        Ok(())
    })
    .await
}

/// No Envoy runs, so this shows only what the edges' API servers have accepted.
#[tokio::test]
async fn envoy_gateway_gets_the_answer_as_a_direct_response() -> Result<()> {
    let Some(definitions) = crds::envoy_gateway()? else { return Ok(()) };
    let Some((net, _)) = start().await? else { return Ok(()) };
    try_join_all(net.bed.edges.iter().map(|it| hub::add_crds(&it.client, &definitions))).await?;
    net.change_class(json!({"dialect": "EnvoyGateway", "certificates": {"solver": null}})).await?;
    challenge(&net, "direct", SHOP, "public", "HTTP-01").await?;

    eventually("each edge has a route to a filter with the answer", || async {
        let all = net.solver_objects().await?;
        let of = |kind: &str| all.iter().filter(|it| it["kind"] == kind).collect::<Vec<_>>();
        let (routes, filters) = (of(HTTP_ROUTE.name), of(ROUTE_FILTER.name));
        ensure!((routes.len(), filters.len()) == (2, 2), "there are {}", json!(all));
        for (route, filter) in routes.into_iter().zip(filters) {
            let response = json!({"statusCode": 200, "body": {"inline": key("direct")}});
            ensure_fits(&filter["spec"]["directResponse"], &response)?;
            let rule = json!({
                "matches": [{"path": {"type": "Exact", "value": format!("{CHALLENGES}/direct")}}],
                "filters": [{"extensionRef": {"name": filter["metadata"]["name"]}}],
                "backendRefs": null,
            });
            ensure_fits(&route["spec"], &json!({"hostnames": [SHOP], "rules": [rule]}))?;
        }
        Ok(())
    })
    .await?;
    net.system().report(CHALLENGE, "direct", json!({"state": "invalid"})).await?;
    net.solver_leaves().await
}

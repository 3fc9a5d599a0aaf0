//! Envoy Gateway's kinds, against its real CRDs. No Envoy runs, so the test writes the edges' status.

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::{Value, json};
use testbed::{crds, hub, text_at};

use super::rig::{
    Part, Rig, Tenant,
    objects::{
        BACKEND, ENVOY_GROUP, GATEWAY, HTTP_ROUTE, ROUTE_FILTER, SECURITY_POLICY, TRAFFIC_POLICY,
        filtered, target, under, with,
    },
};
use crate::bed::{
    Options, ensure_fits,
    objects::{CONFIG_MAP, Kind, SECRET},
};

const ON_WEB: Part = Part::Ancestor("web");

fn policy(kind: Kind, name: &str, fields: Value) -> Value {
    json!({"spec": with(json!({"targetRefs": [target(kind, name)]}), fields)})
}

fn reference(kind: Kind, name: &str) -> Value {
    json!({"group": ENVOY_GROUP, "kind": kind.name, "name": name})
}

/// Waits until the one policy of its kind on each edge fits `pattern`.
async fn arrives(tenant: &Tenant, kind: Kind, pattern: Value) -> Result<Value> {
    tenant.only(kind, |it| ensure_fits(it, &pattern)).await
}

fn jwt(uri: &str) -> Value {
    json!({"jwt": {"providers": [{"name": "login", "remoteJWKS": {"uri": uri}}]}})
}

#[tokio::test]
async fn envoy_gateways_policies_travel_with_their_targets_within_the_classs_limits() -> Result<()>
{
    let Some(definitions) = crds::envoy_gateway()? else { return Ok(()) };
    let Some(rig) = Rig::dark(json!({}), Options::default()).await? else { return Ok(()) };
    let (bed, acme) = (&rig.bed, &rig.acme);
    let clusters = bed.edges.iter().chain([&bed.acme]);
    try_join_all(clusters.map(|it| hub::add_crds(&it.client, &definitions))).await?;
    acme.site("shop.acme.test").await?;
    let limits = json!({
        "timeout": {"http": {"requestTimeout": "30s"}},
        "rateLimit": {"local": {"rules": [{"limit": {"requests": 10, "unit": "Second"}}]}},
    });
    acme.put(TRAFFIC_POLICY, "limits", policy(GATEWAY, "web", limits.clone())).await?;
    rig.barrier().await?;
    rig.ensure_no_copy_has(TRAFFIC_POLICY, "limits").await?;

    rig.put_class(json!({"dialect": "EnvoyGateway"})).await?;
    let copy = arrives(acme, TRAFFIC_POLICY, policy(GATEWAY, "web", limits)).await?;
    translate_status(acme, text_at(&copy, "/metadata/name")?).await?;
    bring_secrets(acme).await?;
    bring_filters_and_backends(acme).await?;
    target_a_proxy(&rig).await?;
    acme.delete(TRAFFIC_POLICY, "limits").await?;
    acme.holds(TRAFFIC_POLICY, 0).await?;
    refuse(&rig).await?;

    acme.delete(GATEWAY, "web").await?;
    for kind in [TRAFFIC_POLICY, SECURITY_POLICY, ROUTE_FILTER, BACKEND, SECRET, CONFIG_MAP] {
        acme.holds(kind, 0).await?;
    }
    Ok(())
}

/// One edge's refusal counts, and names the tenant's own namespace.
async fn translate_status(acme: &Tenant, copy: &str) -> Result<()> {
    let conditions = |copy: &Value, status: &str, reason: &str| {
        json!([{
            "type": "Accepted",
            "status": status,
            "reason": reason,
            "message": format!("judged in {}", copy["metadata"]["namespace"]),
            "observedGeneration": copy["metadata"]["generation"],
            "lastTransitionTime": "2020-01-01T00:00:00Z",
        }])
    };
    for copies in &acme.copies {
        let accepted = conditions(&copies.require(GATEWAY, "web").await?, "True", "Accepted");
        copies.report(GATEWAY, "web", json!({"conditions": accepted})).await?;
    }
    let report = async |edge: usize, status: &str, reason: &str| {
        let copies = &acme.copies[edge];
        let ancestor = json!({
            "ancestorRef": with(target(GATEWAY, "web"), json!({"namespace": copies.name})),
            "controllerName": "gateway.envoyproxy.io/gatewayclass-controller",
            "conditions": conditions(&copies.require(TRAFFIC_POLICY, copy).await?, status, reason),
        });
        copies.report(TRAFFIC_POLICY, copy, json!({"ancestors": [ancestor]})).await
    };
    report(0, "True", "Accepted").await?;
    report(1, "False", "Invalid").await?;
    acme.says(TRAFFIC_POLICY, "limits", ON_WEB, "Accepted=False/Invalid").await?;
    let status = acme.require(TRAFFIC_POLICY, "limits").await?["status"].take();
    ensure_fits(&status, &json!({"ancestors": [{"ancestorRef": {"namespace": acme.name}}]}))?;
    assert!(!status.to_string().contains(&acme.copies[1].name), "{status}");
    report(1, "True", "Accepted").await?;
    acme.says(TRAFFIC_POLICY, "limits", ON_WEB, "Accepted=True").await.map(drop)
}

async fn bring_secrets(acme: &Tenant) -> Result<()> {
    let keys = jwt("https://login.acme.test/keys");
    let guard = with(keys.clone(), json!({"basicAuth": {"users": {"name": "users"}}}));
    acme.put(SECURITY_POLICY, "guard", policy(HTTP_ROUTE, "web", guard)).await?;
    let wanted = "Accepted=False/RefNotFound";
    acme.tells(SECURITY_POLICY, "guard", ON_WEB, wanted, "spec.basicAuth.users").await?;
    acme.holds(SECURITY_POLICY, 0).await?;

    let users = json!({"stringData": {".htpasswd": "me:{SHA}2jmj7l5rSw0yVb/vlWAYkK/YBwk="}});
    let users = json!({"data": acme.put(SECRET, "users", users).await?["data"]});
    let secret = acme.only(SECRET, |it| ensure_fits(it, &users)).await?;
    let guard = with(keys, json!({"basicAuth": {"users": {"name": secret["metadata"]["name"]}}}));
    arrives(acme, SECURITY_POLICY, policy(HTTP_ROUTE, "web", guard)).await.map(drop)
}

async fn bring_filters_and_backends(acme: &Tenant) -> Result<()> {
    let page = json!({"data": {"response.body": "Closed today"}});
    acme.put(CONFIG_MAP, "page", page.clone()).await?;
    let body =
        json!({"type": "ValueRef", "valueRef": {"group": "", "kind": "ConfigMap", "name": "page"}});
    let answer = json!({"spec": {"directResponse": {"statusCode": 503, "body": body}}});
    acme.put(ROUTE_FILTER, "closed", answer).await?;
    let far = json!({"spec": {"endpoints": [{"fqdn": {"hostname": "far.acme.test", "port": 80}}]}});
    acme.put(BACKEND, "far", far.clone()).await?;
    let filter = json!({"type": "ExtensionRef", "extensionRef": reference(ROUTE_FILTER, "closed")});
    let rules = [filtered("/closed", &filter), under("/far", &reference(BACKEND, "far"))];
    acme.rules("extras", &rules).await?;

    let name = |object: Value| text_at(&object, "/metadata/name").map(str::to_owned);
    let page = name(acme.only(CONFIG_MAP, |it| ensure_fits(it, &page)).await?)?;
    let answer = json!({"spec": {"directResponse": {"body": {"valueRef": {"name": page}}}}});
    let filter = name(acme.only(ROUTE_FILTER, |it| ensure_fits(it, &answer)).await?)?;
    let backend = name(acme.only(BACKEND, |it| ensure_fits(it, &far)).await?)?;
    let rules = json!([
        {"filters": [{"extensionRef": reference(ROUTE_FILTER, &filter)}]},
        {"backendRefs": [reference(BACKEND, &backend)]},
    ]);
    acme.arrives(HTTP_ROUTE, "extras", json!({"spec": {"rules": rules}})).await?;

    let closed = json!({"endpoints": [{"ip": {"address": "127.0.0.9", "port": 80}}]});
    for spec in [closed, json!({"type": "DynamicResolver"})] {
        acme.put(BACKEND, "far", json!({"spec": spec})).await?;
        acme.route_says("extras", "ResolvedRefs=False").await?;
        acme.holds(BACKEND, 0).await?;
        acme.put(BACKEND, "far", far.clone()).await?;
        acme.holds(BACKEND, 1).await?;
    }
    Ok(())
}

async fn target_a_proxy(rig: &Rig) -> Result<()> {
    let blog = rig.namespace(&rig.bed.acme, "blog").await?;
    blog.proxy("blog", &[], "http://origin.acme.test").await?;
    for (kind, target_kind, fields) in [
        (SECURITY_POLICY, GATEWAY, json!({"cors": {"allowOrigins": ["https://acme.test"]}})),
        (TRAFFIC_POLICY, HTTP_ROUTE, json!({"loadBalancer": {"type": "Random"}})),
    ] {
        blog.put(kind, "blog", policy(target_kind, "blog", fields.clone())).await?;
        let copy = blog.only(target_kind, |_| Ok(())).await?;
        let wanted = policy(target_kind, text_at(&copy, "/metadata/name")?, fields);
        arrives(&blog, kind, wanted).await?;
    }
    Ok(())
}

async fn refuse(rig: &Rig) -> Result<()> {
    let acme = &rig.acme;
    let auth = json!({"http": {"backendRefs": [{"name": "web", "port": 80}]}});
    let global = json!({"global": {"rules": [{"limit": {"requests": 1, "unit": "Second"}}]}});
    let probe = json!({"active": {"type": "HTTP", "http": {"path": "/"}}});
    let retry = json!({"retry": {"numRetries": 3}});
    let rule = json!({"action": "Allow", "principal": {"clientCIDRs": ["192.0.2.0/24"]}});
    for (kind, fields, field) in [
        (SECURITY_POLICY, json!({"extAuth": auth}), "extAuth"),
        (SECURITY_POLICY, jwt("https://127.0.0.9/keys"), "jwt.providers[0].remoteJWKS.uri"),
        (
            SECURITY_POLICY,
            json!({"authorization": {"rules": vec![rule; 21]}}),
            "authorization.rules",
        ),
        (
            TRAFFIC_POLICY,
            json!({"faultInjection": {"abort": {"httpStatus": 500}}}),
            "faultInjection",
        ),
        (TRAFFIC_POLICY, json!({"rateLimit": global}), "rateLimit.global"),
        (TRAFFIC_POLICY, json!({"healthCheck": probe}), "healthCheck.active"),
        (TRAFFIC_POLICY, json!({"timeout": {"http": {"requestTimeout": "2h"}}}), "timeout.http"),
        (TRAFFIC_POLICY, json!({"connection": {"bufferLimit": "1Mi"}}), "connection.bufferLimit"),
        (TRAFFIC_POLICY, retry.clone(), "retry"),
    ] {
        acme.put(kind, "greedy", policy(HTTP_ROUTE, "extras", fields)).await?;
        acme.tells(kind, "greedy", ON_WEB, "Accepted=False", &format!("spec.{field}")).await?;
        rig.ensure_no_copy_has(kind, "greedy").await?;
    }
    acme.delete(SECURITY_POLICY, "greedy").await?;
    let limits = json!({"policies": {"allow": ["Retry"]}});
    rig.put_class(json!({"dialect": "EnvoyGateway", "limits": limits})).await?;
    arrives(acme, TRAFFIC_POLICY, json!({"spec": retry})).await.map(drop)
}

//! `TrafficProtectionPolicy`. Coraza does not run: Traefik has a stand-in for its plugin, the test writes
//! Envoy Gateway's status, and `ModSecurity` runs the directives.

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::{Value, json};
use testbed::{Action, Fault, ModSecurity, Visit, crds, eventually, hub, text_at};

use super::rig::{
    Part, Rig, Tenant, ensure_mentions,
    objects::{GATEWAY, HTTP_ROUTE, backend, target, under, with},
};
use crate::{
    bed::{
        Options, ensure_fits,
        objects::{CRD, HTTP_PROXY, Kind, PROTECTION},
    },
    terminal::{Terminal, ended_with, ensure_line},
};

const MIDDLEWARE: Kind = Kind::new("traefik.io/v1alpha1", "Middleware");
const MIDDLEWARE_CRD: &str = "middlewares.traefik.io";
const EXTENSION: Kind = Kind::new("gateway.envoyproxy.io/v1alpha1", "EnvoyExtensionPolicy");

const INJECTION: &str = "/?id=1%27%20OR%20%271%27=%271";

fn section(kind: Kind, name: &str, section: &str) -> Value {
    with(target(kind, name), json!({"sectionName": section}))
}

fn tuned(set: &Value) -> Value {
    json!({"ruleSets": [{"type": "OWASPCoreRuleSet", "owaspCoreRuleSet": set}]})
}

impl Tenant {
    async fn protect(&self, name: &str, mode: &str, target: Value, rest: Value) -> Result<Value> {
        self.put(
            PROTECTION,
            name,
            json!({"spec": with(json!({"mode": mode, "targetRefs": [target]}), rest)}),
        )
        .await
    }

    async fn protection_tells(
        &self,
        (policy, target): (&str, &str),
        wanted: &str,
        words: &str,
    ) -> Result<()> {
        self.tells(PROTECTION, policy, Part::Ancestor(target), wanted, words).await
    }
}

/// Waits until each edge passes the request on, through a firewall that has `directive`, or through none.
async fn passes(rig: &Rig, visit: &Visit, directive: Option<&str>) -> Result<()> {
    for proxy in rig.proxies() {
        let check = || async {
            let answer = proxy.send(visit).await?;
            let all = answer["headers"]["x-directives"].as_str();
            let fits = all.map(|all| all.split('|').any(|it| Some(it) == directive))
                == directive.map(|_| true);
            ensure!(answer["status"] == 200 && fits, "it answers {answer}");
            Ok(())
        };
        proxy.until(&format!("{visit} meets {directive:?}"), check).await?;
    }
    Ok(())
}

#[tokio::test]
async fn traefik_sends_each_rule_through_the_most_specific_and_oldest_policy() -> Result<()> {
    const ON: Option<&str> = Some("SecRuleEngine On");
    const WATCHING: Option<&str> = Some("SecRuleEngine DetectionOnly");
    let Some(rig) = Rig::with_plugin().await? else { return Ok(()) };
    let (acme, none) = (&rig.acme, || json!({}));
    acme.protect("a-wall", "Enforce", target(GATEWAY, "web"), none()).await?;
    acme.protection_tells(("a-wall", "web"), "Accepted=False/TargetNotFound", "does not exist")
        .await?;
    let explain = async |policy| {
        let asked = ["explain", policy, "-n", &acme.name, "--cluster", "acme"];
        ended_with(0, &Terminal::of(&rig.bed)?.rehearse(&asked, "").await?)
    };
    ensure_line(&explain("tpp/a-wall").await?, &["TargetNotFound", "web does not exist"])?;

    acme.gateway("web", json!([acme.http("http", "shop.acme.test")])).await?;
    let named =
        |name: &str| with(under(&format!("/{name}"), &backend("web")), json!({"name": name}));
    acme.rules("web", &[named("shop"), named("health")]).await?;
    let [shop, health] = ["/shop", "/health"].map(|it| Visit::http("shop.acme.test").path(it));
    passes(&rig, &shop, ON).await?;
    acme.protection_tells(("a-wall", "web"), "Programmed=True", "2 of 2").await?;

    acme.protect("b-rival", "Observe", target(GATEWAY, "web"), none()).await?;
    acme.protection_tells(("b-rival", "web"), "Accepted=False/Conflicted", "a-wall").await?;
    let account = explain("tpp/b-rival").await?;
    ensure_line(&account, &["TrafficProtectionPolicy", "refused", "Conflicted", "a-wall"])?;
    acme.protect("off", "Disabled", section(HTTP_ROUTE, "web", "health"), none()).await?;
    passes(&rig, &health, None).await?;
    passes(&rig, &shop, ON).await?;
    let asked = ["explain", "httproute/web", "-n", &acme.name, "--cluster", "acme"];
    let account = ended_with(0, &Terminal::of(&rig.bed)?.rehearse(&asked, "").await?)?;
    ensure_line(&account, &["TrafficProtectionPolicy", "a-wall"])?;
    ensure_line(&account, &["TrafficProtectionPolicy", "off", "health"])?;
    ensure!(!account.contains("b-rival"), "it names one that does not decide:\n{account}");
    acme.delete(PROTECTION, "a-wall").await?;
    passes(&rig, &shop, WATCHING).await?;
    acme.protection_tells(("b-rival", "web"), "Accepted=True", "").await?;
    acme.protect("listener", "Enforce", section(GATEWAY, "web", "http"), none()).await?;
    passes(&rig, &shop, ON).await?;
    acme.protect(
        "route",
        "Enforce",
        target(HTTP_ROUTE, "web"),
        tuned(&json!({"ruleExclusions": {"ids": [942_100]}})),
    )
    .await?;
    passes(&rig, &shop, Some("SecRuleRemoveById 942100")).await?;
    passes(&rig, &health, None).await?;

    acme.proxy("blog", &["blog.acme.test"], &acme.endpoint()).await?;
    let proxy = json!({"group": "weir.dev", "kind": HTTP_PROXY.name, "name": "blog"});
    acme.protect("blog", "Enforce", proxy, none()).await?;
    passes(&rig, &Visit::http("blog.acme.test"), ON).await?;
    acme.protection_tells(("blog", "blog"), "Programmed=True", "2 of 2").await?;

    // A class without a firewall serves nothing that was to be enforced.
    rig.put_class(json!({"dialect": "Standard"})).await?;
    acme.protection_tells(
        ("route", "web"),
        "Programmed=False/UnsupportedDialect",
        "cannot protect",
    )
    .await?;
    rig.fails(&shop, 500).await?;
    passes(&rig, &health, None).await?;
    ensure_mentions(
        &acme.route_says("web", "ResolvedRefs=False/NotProtected").await?,
        "spec.rules[0]",
    )?;
    acme.holds(MIDDLEWARE, 0).await?;
    acme.protect("route", "Observe", target(HTTP_ROUTE, "web"), none()).await?;
    acme.delete(PROTECTION, "listener").await?;
    passes(&rig, &shop, None).await
}

#[tokio::test]
async fn an_enforced_route_waits_on_an_edge_that_lacks_its_firewall_and_an_observed_one_does_not()
-> Result<()> {
    let Some(definitions) = crds::traefik()? else { return Ok(()) };
    let Some((rig, [first, _second, _acme])) = Rig::intercepted().await? else { return Ok(()) };
    let (acme, [bare, equipped]) = (&rig.acme, &rig.bed.edges);
    hub::add_crds(&equipped.client, &definitions).await?;
    if bare.root().get(CRD, MIDDLEWARE_CRD).await?.is_some() {
        bare.root().delete(CRD, MIDDLEWARE_CRD).await?;
        bare.root().gone(CRD, MIDDLEWARE_CRD).await?;
    }
    let protect = async |mode| acme.protect("wall", mode, target(GATEWAY, "web"), json!({})).await;
    let with_filters = |filters: Value| json!({"spec": {"rules": [{"filters": filters}]}});
    let filtered = with_filters(json!([{"type": "ExtensionRef"}]));

    protect("Enforce").await?;
    acme.protection_tells(("wall", "web"), "Accepted=False/TargetNotFound", "").await?;
    acme.site("shop.acme.test").await?;
    acme.copies[1].fits(HTTP_ROUTE, "web", filtered.clone()).await?;
    eventually("the route names the edge", || async {
        let route = acme.require(HTTP_ROUTE, "web").await?;
        ensure_mentions(
            &route["status"].to_string(),
            "edge-1: traefik.io/v1alpha1 Middleware is not served",
        )
    })
    .await?;
    acme.copies[0].ensure_absent(HTTP_ROUTE, "web").await?;

    protect("Observe").await?;
    acme.copies[0].fits(HTTP_ROUTE, "web", with_filters(Value::Null)).await?;
    acme.protection_tells(("wall", "web"), "Programmed=False/Rejected", "edge-1").await?;
    hub::add_crds(&bare.client, &definitions).await?;
    acme.arrives(HTTP_ROUTE, "web", filtered).await?;
    acme.protection_tells(("wall", "web"), "Programmed=True", "2 of 2").await?;

    // The routes stay as they are, and say nothing of the mode.
    let delay = first.inject(Fault::Hold, |it| it.is(Action::Put, "middlewares"));
    protect("Enforce").await?;
    delay.struck(1).await?;
    acme.protection_tells(("wall", "web"), "Accepted=True", "").await?;
    let programmed = json!({"type": "Programmed", "observedGeneration": 2});
    acme.ensure(
        PROTECTION,
        "wall",
        json!({"status": {"ancestors": [{"conditions": [{}, programmed]}]}}),
    )
    .await?;
    delay.lift();
    acme.protection_tells(("wall", "web"), "Programmed=True", "2 of 2").await
}

async fn envoy() -> Result<Option<Rig>> {
    let Some(definitions) = crds::envoy_gateway()? else { return Ok(None) };
    let Some(rig) = Rig::dark(json!({"dialect": "EnvoyGateway"}), Options::default()).await? else {
        return Ok(None);
    };
    try_join_all(rig.bed.edges.iter().map(|it| hub::add_crds(&it.client, &definitions))).await?;
    rig.acme.site("shop.acme.test").await?;
    Ok(Some(rig))
}

#[tokio::test]
async fn envoy_gateway_takes_the_policy_and_its_word_comes_back() -> Result<()> {
    let Some(rig) = envoy().await? else { return Ok(()) };
    let acme = &rig.acme;
    let fits = async |spec: Value| acme.only(EXTENSION, |it| ensure_fits(&it["spec"], &spec)).await;
    for (mode, opens) in [("Observe", true), ("Enforce", false)] {
        acme.protect("wall", mode, section(GATEWAY, "web", "http"), json!({})).await?;
        let wasm = json!({"failOpen": opens, "code": {"type": "Image"}, "config": {"default_directives": "default"}});
        fits(json!({"targetRefs": [section(GATEWAY, "web", "http")], "wasm": [wasm]})).await?;
    }
    acme.protection_tells(("wall", "web"), "Programmed=Unknown/Pending", "0 of 2").await?;
    for space in &acme.copies {
        let copy = &space.list(EXTENSION).await?[0];
        let accepted = json!({
            "type": "Accepted", "status": "True", "reason": "Accepted", "message": "",
            "observedGeneration": copy["metadata"]["generation"], "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        let ancestor = json!({"ancestorRef": {"name": "web"}, "controllerName": "example.net/envoy", "conditions": [accepted]});
        space
            .report(EXTENSION, text_at(copy, "/metadata/name")?, json!({"ancestors": [ancestor]}))
            .await?;
    }
    acme.protection_tells(("wall", "web"), "Programmed=True", "2 of 2").await?;
    acme.protect("wall", "Disabled", target(HTTP_ROUTE, "web"), json!({})).await?;
    fits(json!({"targetRefs": [target(HTTP_ROUTE, "web")], "wasm": null})).await?;
    acme.delete(PROTECTION, "wall").await?;
    acme.holds(EXTENSION, 0).await?;

    for (set, words) in [
        (json!({"paranoiaLevels": {"blocking": 2, "detection": 1}}), "detection below blocking"),
        (json!({"ruleExclusions": {"tags": ["a\nSecRuleEngine Off"]}}), "should match"),
        (json!({"ruleExclusions": {"tags": ["OWASP_CRS"]}}), "the rules that block"),
        (json!({"ruleExclusions": {"ids": [949_110]}}), "the rules that block"),
        (json!({"ruleExclusions": {"idRanges": ["940000-950000"]}}), "split the range"),
        (json!({"ruleExclusions": {"idRanges": ["942200-942100"]}}), "before it starts"),
    ] {
        let error = acme.protect("bad", "Enforce", target(GATEWAY, "web"), tuned(&set)).await.err();
        ensure_mentions(
            &format!("{:#}", error.with_context(|| format!("{set} is taken"))?),
            words,
        )?;
    }
    Ok(())
}

#[tokio::test]
async fn a_real_engine_blocks_logs_or_passes_an_injection_as_the_policy_says() -> Result<()> {
    let Some(rig) = envoy().await? else { return Ok(()) };
    let (acme, visit) = (
        &rig.acme,
        Visit::http("shop.acme.test").header("user-agent", "test").header("accept", "*/*"),
    );
    let excluded = |exclusions: Value| json!({"ruleExclusions": exclusions});
    let mut last = Value::Null;
    for (mode, set, status, is_logged) in [
        ("Enforce", json!({}), 403, true),
        ("Observe", json!({}), 200, true),
        ("Enforce", excluded(json!({"ids": [942_100]})), 200, false),
        (
            "Enforce",
            excluded(
                json!({"ids": [941_100], "idRanges": ["932000-933999"], "tags": ["attack-xss"]}),
            ),
            403,
            true,
        ),
        ("Enforce", excluded(json!({"idRanges": ["942000-942999"]})), 200, false),
        ("Enforce", excluded(json!({"tags": ["attack-sqli"]})), 200, false),
        ("Enforce", json!({"scoreThresholds": {"inbound": 6}}), 200, true),
        (
            "Enforce",
            with(excluded(json!({"ids": [942_100]})), json!({"paranoiaLevels": {"blocking": 2}})),
            403,
            false,
        ),
    ] {
        acme.protect("wall", mode, target(GATEWAY, "web"), tuned(&set)).await?;
        let is_new =
            |it: &Value| (it["spec"] != last["spec"]).then_some(()).context("it is the last one");
        last = acme.only(EXTENSION, is_new).await?;
        let directives: Vec<String> = serde_json::from_value(
            last["spec"]["wasm"][0]["config"]["directives_map"]["default"].clone(),
        )?;
        let directives: Vec<_> = directives.iter().map(String::as_str).collect();
        let Some(engine) = ModSecurity::start(&directives, acme.origin.address()).await? else {
            return Ok(());
        };

        let case = format!("{mode} with {set}");
        ensure_fits(
            &engine.send(&visit.clone().path(INJECTION)).await?,
            &json!({"status": status}),
        )
        .context(case.clone())?;
        // One process answers both, so it has logged all of the first before it has the second.
        let harmless = engine.send(&visit.clone().path("/?id=1")).await?;
        ensure_fits(&harmless, &json!({"status": 200, "body": {"origin": "acme"}}))
            .context(case.clone())?;
        ensure!(engine.log().contains(r#"[id "942100"]"#) == is_logged, "{case}: {}", engine.log());
    }
    Ok(())
}

use serde_json::{Value, json};

use super::*;
use crate::effects::{
    fakes::{Reply, Site, Trap, Zone, head, host, lookups, ok, redirect},
    reach::Miss,
};

/// `.test` has RDAP, and `.example` only WHOIS.
struct Scene {
    registrar: Registrar,
    list: Site,
    rdap: Site,
    root: Site,
    whois: Site,
}

const SHOP: &str = "/v1/domain/shop.test";

impl Scene {
    async fn new() -> Self {
        let zone = Zone::start(&[
            "rdap.test A 127.0.0.1",
            "b.dns.test A 192.0.2.2",
            "db.shop.svc.cluster.local A 127.0.0.2",
        ])
        .await;
        // The two roots are at a closed address, which their flags may name.
        let (list, root) =
            (Site::start_at("127.0.0.3:0").await, Site::start_at("127.0.0.3:0").await);
        let (rdap, whois) = (Site::start().await, Site::start().await);
        list.on("/", listing(&format!("http://rdap.test:{}/v1/", rdap.address.port())));
        root.on("example", Reply::Whole(format!("domain: EXAMPLE\nwhois: {}\n", whois.address)));
        let flags =
            format!("--rdap-bootstrap http://{} --whois-root {}", list.address, root.address);
        Self { registrar: lookups(&zone, &flags).registrar.unwrap(), list, rdap, root, whois }
    }

    /// In a task, as a reconciler would, which needs the lookup to be `Send`.
    async fn look_up(&self, domain: &str) -> Result<Value, Failure> {
        let (registrar, domain) = (self.registrar.clone(), host(domain));
        let task = tokio::spawn(async move { registrar.look_up(&domain).await });
        task.await.unwrap().map(|it| json!(it))
    }

    async fn assert_fails(&self, domain: &str, cause: impl Display) {
        let message = self.look_up(domain).await.unwrap_err().message;
        assert!(message.ends_with(&cause.to_string()), "{message}");
    }
}

fn listing(base: &str) -> Reply {
    ok(&json!({"version": "1.0", "services": [[["test"], [base]]]}).to_string())
}

fn domain(mut members: Value) -> Reply {
    members["objectClassName"] = "domain".into();
    ok(&members.to_string())
}

fn entities(name: &str, email: &str, phone: &str) -> Value {
    let abuse = json!({"roles": ["abuse"], "vcardArray": ["vcard", [
        ["tel", {"type": "fax"}, "uri", "tel:+1.5555550199"],
        ["tel", {"type": ["voice"]}, "uri", phone],
        ["email", {}, "text", email],
    ]]});
    let card = |name| json!(["vcard", [["version", {}, "text", "4.0"], ["fn", {}, "text", name]]]);
    json!([
        {"roles": ["registrant"], "vcardArray": card("Shop")},
        {"roles": ["registrar"], "vcardArray": card(name), "entities": [abuse]},
    ])
}

async fn skip(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

#[tokio::test]
async fn rdap_gives_a_registration_and_dns_the_missing_addresses() {
    let scene = Scene::new().await;
    scene.rdap.on(SHOP, redirect("/moved"));
    let reply = domain(json!({
        "status": ["client transfer prohibited", "active", 7],
        "events": [
            {"eventAction": "registration", "eventDate": "1995-08-14T04:00:00.5Z"},
            {"eventAction": "expiration", "eventDate": "2030-08-13T06:00:00+02:00"},
            {"eventAction": "last changed", "eventDate": "2024-08-14T07:01:34Z"},
            {"eventAction": "last update of RDAP database", "eventDate": "2025-01-01T00:00:00Z"},
        ],
        "secureDNS": {"delegationSigned": false},
        "entities": entities("Names, Inc.", "abuse@names.test", "tel:+1.5555550100"),
        "nameservers": [
            {"ldhName": "db.shop.svc.cluster.local"},
            {"ldhName": "B.DNS.TEST."},
            {"ldhName": "a.dns.test", "ipAddresses": {"v6": ["2001:DB8::1"], "v4": ["192.0.2.1"]}},
        ],
    }));
    scene.rdap.on("/moved", reply);
    let expected = json!({
        "source": "RDAP",
        "registrar": "Names, Inc.",
        "createdAt": "1995-08-14T04:00:00Z",
        "updatedAt": "2024-08-14T07:01:34Z",
        "expiresAt": "2030-08-13T04:00:00Z",
        "statuses": ["active", "client transfer prohibited"],
        "dnssec": false,
        "abuseContact": {"email": "abuse@names.test", "phone": "+1.5555550100"},
        "nameServers": [
            {"name": "a.dns.test", "addresses": ["192.0.2.1", "2001:db8::1"]},
            {"name": "b.dns.test", "addresses": ["192.0.2.2"]},
            {"name": "db.shop.svc.cluster.local"},
        ],
    });
    assert_eq!(scene.look_up("shop.test").await, Ok(expected));
    scene.assert_fails("free.test", "it has no record of the domain").await;
    assert!(scene.root.requests().is_empty());
}

#[tokio::test]
async fn a_registry_needs_a_valid_certificate() {
    let scene = Scene::new().await;
    let forged = Site::start_tls("127.0.0.1:0").await;
    forged.on(SHOP, domain(json!({})));
    scene.list.on("/", listing(&format!("https://rdap.test:{}/v1/", forged.address.port())));
    scene.look_up("shop.test").await.unwrap_err();
    assert!(forged.requests().is_empty());
}

#[tokio::test]
async fn redacted_contacts_are_dropped() {
    let scene = Scene::new().await;
    let path = "$.entities[*].entities[?(@.roles[0]=='abuse')].vcardArray[1][?(@[0]=='email')][3]";
    let reply = domain(json!({
        "entities": entities("REDACTED FOR PRIVACY", "a1b2@mask.test", ""),
        "redacted": [{"name": {"description": "Email"}, "method": "replacementValue", "postPath": path}],
    }));
    scene.rdap.on(SHOP, reply);
    assert_eq!(scene.look_up("shop.test").await, Ok(json!({"source": "RDAP"})));
}

#[tokio::test]
async fn retry_after_holds_for_the_whole_registry() {
    let scene = Scene::new().await;
    scene.rdap.on(SHOP, Reply::Whole(head("429 Too Many Requests\r\nRetry-After: 3600")));
    scene.rdap.on("/v1/domain/other.test", domain(json!({})));
    let first = scene.look_up("shop.test").await.unwrap_err();
    let second = scene.look_up("other.test").await.unwrap_err();
    assert_eq!(first.message, second.message);
    assert!(first.retry_after > Some(pace::USUAL_REST) && second.retry_after.is_some());
    assert_eq!(scene.rdap.requests().len(), 1);
    skip(Duration::from_hours(1)).await;
    scene.look_up("other.test").await.unwrap();
}

#[tokio::test]
async fn a_whois_server_at_its_limit_is_left_alone() {
    let scene = Scene::new().await;
    scene.whois.on("shop.example", Reply::Whole("% Query limit exceeded\n".into()));
    for domain in ["shop.example", "other.example"] {
        scene.assert_fails(domain, "it has asked the hub to wait").await;
    }
    assert_eq!((scene.root.requests().len(), scene.whois.requests().len()), (1, 1));
}

#[tokio::test]
async fn the_bootstrap_list_lasts_a_day_and_outlives_a_failure() {
    let scene = Scene::new().await;
    scene.rdap.on(SHOP, domain(json!({})));
    for (hours, fetches) in [(0, 1), (23, 1), (2, 2), (0, 2)] {
        skip(Duration::from_hours(hours)).await;
        scene.look_up("shop.test").await.unwrap();
        assert_eq!(scene.list.requests().len(), fetches);
        scene.list.on("/", ok("<html>"));
    }
}

#[tokio::test]
async fn without_a_bootstrap_list_whois_is_not_asked() {
    let scene = Scene::new().await;
    scene.list.on("/", Reply::Whole(head("500 secret")));
    scene.assert_fails("shop.example", Miss::Status(500)).await;
    assert!(scene.root.requests().is_empty());
}

#[tokio::test]
async fn whois_follows_one_referral() {
    let scene = Scene::new().await;
    let (registrar, further) = (Site::start().await, Site::start().await);
    let record = |next: &Site, rest| {
        Reply::Whole(format!("Registrar WHOIS Server: {}\r\n{rest}", next.address))
    };
    scene.whois.on("shop.example", record(&registrar, "Registry Expiry Date: 2030-01-01"));
    registrar.on("shop.example", record(&further, "Expiry Date: 2031-01-01\r\nRegistrar: Names"));
    let expected =
        json!({"source": "WHOIS", "registrar": "Names", "expiresAt": "2030-01-01T00:00:00Z"});
    assert_eq!(scene.look_up("shop.example").await, Ok(expected));
    assert_eq!(registrar.requests(), ["shop.example\r\n"]);
    assert!(further.requests().is_empty());
    scene.assert_fails("shop.invalid", "neither RDAP nor WHOIS").await;
}

#[tokio::test]
async fn no_reply_leads_to_a_closed_address() {
    let trap = Trap::set(0);
    let (address, url) = (trap.address(), format!("http://{}/", trap.address()));

    let scene = Scene::new().await;
    scene.rdap.on(SHOP, redirect(&url));
    scene.assert_fails("shop.test", Miss::Closed).await;
    scene.whois.on("shop.example", Reply::Whole(format!("Registrar: Names\nwhois: {address}")));
    assert_eq!(scene.look_up("shop.example").await.unwrap()["registrar"], "Names");

    let scene = Scene::new().await;
    scene.list.on("/", listing(&url));
    scene.assert_fails("shop.test", Miss::Closed).await;
    scene.root.on("example", Reply::Whole(format!("whois: {address}")));
    scene.assert_fails("shop.example", Miss::Closed).await;

    let scene = Scene::new().await;
    scene.list.on("/", redirect(&url));
    scene.assert_fails("shop.test", Miss::Closed).await;
    trap.assert_untouched();
}

#[tokio::test]
async fn a_reply_is_bounded_in_size_and_time() {
    let scene = Scene::new().await;
    for (site, key, domain, start) in [
        (&scene.rdap, SHOP, "shop.test", head("200 OK")),
        (&scene.whois, "shop.example", "shop.example", "Registrar: Names\n".into()),
    ] {
        site.on(key, Reply::Endless(start.clone()));
        scene.assert_fails(domain, "the reply is too long").await;
        site.on(key, Reply::Dribble(start));
        site.stall(scene.assert_fails(domain, Miss::Unreachable)).await;
    }
}

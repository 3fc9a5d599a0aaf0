use super::*;
use crate::effects::dns::Outage;
use crate::effects::fakes::{Reply, Site, Trap, Zone, head, host, lookups, ok, redirect};

struct Scene {
    web: Web,
    site: Site,
    port: u16,
}

impl Scene {
    async fn new() -> Self {
        let zone = Zone::start(&[
            "open.test A 127.0.0.1",
            "closed.test A 127.0.0.2",
            "mapped.test AAAA ::ffff:127.0.0.2",
            "db.shop.svc.cluster.local A 127.0.0.2",
            "down.test SERVFAIL",
        ])
        .await;
        let site = Site::start().await;
        Self { web: lookups(&zone, "").web, port: site.address.port(), site }
    }

    async fn fetch(&self, name: &str, path: &str) -> Result<Vec<u8>, Miss> {
        self.web.fetch(&host(name), self.port, path).await
    }

    async fn given(&self, reply: Reply) -> Result<Vec<u8>, Miss> {
        self.site.on("/", reply);
        self.fetch("open.test", "/").await
    }
}

#[tokio::test]
async fn a_redirect_to_https_needs_no_valid_certificate() {
    let zone = Zone::start(&["plain.test A 127.0.0.4", "secure.test A 127.0.0.5"]).await;
    let web = lookups(&zone, "--proof-allow 127.0.0.5/32,127.0.0.4/32").web;
    let secure = Site::start_tls("127.0.0.5:0").await;
    let port = secure.address.port();
    let plain = Site::start_at(&format!("127.0.0.4:{port}")).await;
    plain.on("/", redirect(&format!("https://secure.test:{port}/")));
    secure.on("/", ok("token"));
    let fetch = tokio::spawn(async move { web.fetch(&host("plain.test"), port, "/").await });
    assert_eq!(fetch.await.unwrap().unwrap(), b"token");
}

#[tokio::test]
async fn only_status_200_gives_a_body() {
    let scene = Scene::new().await;
    assert_eq!(scene.given(ok("token")).await.unwrap(), b"token");
    assert_eq!(scene.given(Reply::Whole(head("201 Created"))).await, Err(Miss::Status(201)));
    assert_eq!(scene.given(Reply::Whole("SSH-2.0\r\n".into())).await, Err(Miss::Unreachable));
    assert_eq!(scene.fetch("none.test", "/").await, Err(Miss::NoAddress));
    assert_eq!(scene.fetch("down.test", "/").await, Err(Outage::Failed.into()));
}

#[tokio::test]
async fn a_closed_address_is_never_dialled() {
    let scene = Scene::new().await;
    let trap = Trap::set(scene.port);
    let names = ["closed.test", "mapped.test", "db.shop.svc.cluster.local", "no.svc.cluster.local"];
    for name in names {
        assert_eq!(scene.fetch(name, "/").await, Err(Miss::Closed), "{name}");
    }
    for target in ["closed.test", "127.0.0.2", "2130706434", "0x7f.2", "[::ffff:127.0.0.2]"] {
        let reply = redirect(&format!("http://{target}:{}/", scene.port));
        assert_eq!(scene.given(reply).await, Err(Miss::Closed), "{target}");
    }
    trap.assert_untouched();
}

#[tokio::test]
async fn of_a_names_addresses_only_the_open_are_dialled() {
    let zone = Zone::start(&["mixed.test A 127.0.0.2", "mixed.test A 127.0.0.3"]).await;
    let site = Site::start_at("127.0.0.3:0").await;
    site.on("/", ok("token"));
    let trap = Trap::set(site.address.port());
    let web = lookups(&zone, "--proof-allow 127.0.0.3/32").web;
    assert_eq!(web.fetch(&host("mixed.test"), site.address.port(), "/").await.unwrap(), b"token");
    trap.assert_untouched();
}

#[tokio::test]
async fn redirects_are_few_and_keep_to_the_webs_ports() {
    let scene = Scene::new().await;
    (1..=6).for_each(|n| scene.site.on(&format!("/{n}"), redirect(&format!("/{}", n - 1))));
    scene.site.on("/0", ok("token"));
    assert_eq!(scene.fetch("open.test", "/5").await.unwrap(), b"token");
    assert_eq!(scene.fetch("open.test", "/6").await, Err(Miss::BadRedirect));
    let other = Site::start().await;
    for target in [
        format!("http://{}/", other.address),
        format!("ftp://{}/0", scene.site.address),
        format!("http://me:secret@{}/0", scene.site.address),
    ] {
        assert_eq!(scene.given(redirect(&target)).await, Err(Miss::BadRedirect), "{target}");
    }
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn a_reply_is_bounded_in_size_and_time() {
    let scene = Scene::new().await;
    assert_eq!(scene.given(Reply::Endless(head("200 OK"))).await.unwrap(), [b'x'; 1024]);
    let dribble = scene.given(Reply::Dribble(head("200 OK")));
    assert_eq!(scene.site.stall(dribble).await, Err(Miss::Unreachable));
}

#[tokio::test]
async fn an_edge_is_asked_at_its_address_and_not_followed() {
    let web = Scene::new().await.web;
    let edge = Site::start_at("127.0.0.2:0").await;
    edge.on("/token", ok("token"));
    edge.on("/moved", redirect("/token"));
    let (address, name) = (edge.address, host("shop.test"));
    let fetch = |path| web.fetch_at(address.ip(), address.port(), &name, path);
    assert_eq!(fetch("/token").await.unwrap(), b"token");
    assert_eq!(fetch("/moved").await, Err(Miss::Status(302)));
    assert!(edge.requests()[0].contains("host: shop.test\r\n"));
}

//! `weir join`, with the tokens and the access that it makes.

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use testbed::{Plane, User, eventually, hub, text_at};

use crate::{
    bed::{
        Bed, Space,
        objects::{
            CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CONFIG_MAP, Kind, MEMBER, SECRET, SERVICE_ACCOUNT,
            text,
        },
    },
    terminal::{Terminal, ended_with, ensure_line},
};

const RENEW_AT: &str = "weir.dev/renew-at";

/// A cluster that has never seen Weir.
struct Fresh(Plane);

impl Fresh {
    async fn start(name: &str) -> Result<Self> {
        Plane::start_with(name, &["clusterrole-aggregation", "garbagecollector"]).await.map(Self)
    }

    fn space(&self, name: &str) -> Space {
        Space { cluster: "fresh", client: self.0.client(), name: name.into() }
    }

    async fn join(&self, terminal: &Terminal, flags: &[&str]) -> Result<String> {
        terminal.save("member", &self.0.kubeconfig(User::Admin))?;
        let command = ["join", self.0.name(), "--member-kubeconfig", "member", "--timeout", "80"];
        ended_with(0, &terminal.run(&[&command, flags].concat(), "").await?)
    }

    /// The name of Weir's `ServiceAccount`.
    async fn account(&self) -> Result<String> {
        let mut all = self.space(hub::NAMESPACE).list(SERVICE_ACCOUNT).await?;
        all.retain(|it| it["metadata"]["name"] != "default");
        ensure!(all.len() == 1, "the accounts are {all:?}");
        Ok(text_at(&all[0], "/metadata/name")?.into())
    }
}

fn kubeconfig_in(secret: &Value) -> Result<String> {
    Ok(String::from_utf8(BASE64_STANDARD.decode(text_at(secret, "/data/kubeconfig")?)?)?)
}

fn token_in(secret: &Value) -> Result<String> {
    Ok(text_at(&serde_json::from_str(&kubeconfig_in(secret)?)?, "/users/0/user/token")?.into())
}

#[tokio::test]
async fn clusters_join_mirror_and_leave_with_no_finalizer_and_no_access_left() -> Result<()> {
    let (bed, tenant, edge) =
        tokio::try_join!(Bed::unregistered(), Fresh::start("tenant"), Fresh::start("edge"))?;
    let (terminal, secrets) = (Terminal::of(&bed)?, bed.hub.space(hub::NAMESPACE));
    let said = edge.join(&terminal, &["--label", "env=prod"]).await?;
    ensure_line(&said, &["edge: ClusterRole weir-downstream created"])?;
    ensure_line(&said, &["hub: Secret weir-system/edge created"])?;
    ensure_line(&said, &["edge has joined"])?;
    let secret = secrets.require(SECRET, "edge").await?;
    assert!(!said.contains(&token_in(&secret)?));

    let again = edge.join(&terminal, &[]).await?;
    let news: Vec<_> = again.lines().filter(|line| !line.ends_with(" unchanged")).collect();
    assert_eq!(news, ["edge has joined."]);
    assert_eq!(secrets.require(SECRET, "edge").await?["data"], secret["data"]);

    // The controller's verdict on the old address does not pass for one on the new.
    let wrong = format!("https://{}", tenant.0.address());
    let output = terminal
        .run(
            &[
                "join",
                "edge",
                "--member-kubeconfig",
                "member",
                "--server",
                &wrong,
                "--timeout",
                "1",
            ],
            "",
        )
        .await?;
    assert!(!output.stdout.contains("has joined"), "{output:?}");
    bed.reason(MEMBER, "edge", "Unreachable").await?;
    let own = format!("https://{}", edge.0.address());
    assert!(!edge.join(&terminal, &["--server", &own]).await?.contains("--server"));

    // As a cloud's kubeconfig does, this one gets its token from a program.
    let admin = tenant.0.token(User::Admin);
    let reply = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": admin}});
    let exec = json!({"apiVersion": reply["apiVersion"], "command": "/bin/echo", "args": [reply.to_string()], "interactiveMode": "Never"});
    terminal.save(
        "cloud",
        &tenant
            .0
            .kubeconfig(User::Admin)
            .replace(&format!("token: {admin}"), &format!("exec: {exec}")),
    )?;
    let join =
        ["join", "tenant", "--member-kubeconfig", "cloud", "--role", "upstream", "--timeout", "80"];
    ensure_line(&ended_with(0, &terminal.run(&join, "").await?)?, &["tenant has joined"])?;
    assert!(!kubeconfig_in(&secrets.require(SECRET, "tenant").await?)?.contains(&admin));

    let (sources, copies) = (tenant.space("shop"), edge.space("shop"));
    sources.client.ensure_namespace("shop").await?;
    for name in ["a", "b"] {
        sources.put(CONFIG_MAP, name, text("one")).await?;
    }
    let spec = json!({
        "from": {"clusters": {"names": ["tenant"]}, "namespaces": {"names": ["shop"]}},
        "resources": [CONFIG_MAP.resource()],
        "to": {"clusters": {"matchLabels": {"env": "prod"}}, "namespaces": {"mode": "Same"}},
        "deletion": {"policy": "Foreground", "limit": 0},
    });
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 2).await?;
    sources.until(CONFIG_MAP, "a", |it| text_at(it, "/metadata/finalizers/0").map(drop)).await?;

    for (cluster, flags) in [(&edge, &["--delete-copies"][..]), (&tenant, &[])] {
        let (name, account) = (cluster.0.name(), cluster.account().await?);
        let said = ended_with(0, &terminal.run(&[&["leave", name], flags].concat(), "").await?)?;
        ensure_line(&said, &["ClusterRole", &account, "deleted"])?;
        bed.hub.root().ensure_absent(MEMBER, name).await?;
        secrets.ensure_absent(SECRET, name).await?;
        cluster.space(hub::NAMESPACE).gone(SERVICE_ACCOUNT, &account).await?;
        for suffix in ["", "-upstream", "-downstream"] {
            cluster.space("").gone(CLUSTER_ROLE_BINDING, &format!("{account}{suffix}")).await?;
        }
    }
    for name in ["a", "b"] {
        copies.ensure_absent(CONFIG_MAP, name).await?;
        sources.ensure(CONFIG_MAP, name, json!({"metadata": {"finalizers": null}})).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_token_is_renewed_when_due_and_one_that_was_revoked_is_mended_by_join() -> Result<()> {
    const EVENT: Kind = Kind::new("v1", "Event");
    let (bed, edge) = tokio::try_join!(Bed::unregistered(), Fresh::start("edge"))?;
    let (terminal, secrets) = (Terminal::of(&bed)?, bed.hub.space(hub::NAMESPACE));
    edge.join(&terminal, &[]).await?;
    let first = secrets.require(SECRET, "edge").await?;
    let renew_at =
        |secret: &Value| secret["metadata"]["annotations"][RENEW_AT].as_str().map(str::to_owned);
    let member = bed.hub.root().require(MEMBER, "edge").await?;
    assert!(
        renew_at(&first).context("no renewal")?.as_str()
            < text_at(&member, "/status/credentialsExpireAt")?
    );

    let due = || json!({"metadata": {"annotations": {RENEW_AT: "2020-01-01T00:00:00Z"}}});
    secrets.patch(SECRET, "edge", due()).await?;
    let second = secrets.until(SECRET, "edge", |secret| {
        ensure!(
            token_in(secret)? != token_in(&first)? && renew_at(secret) >= renew_at(&first),
            "not yet"
        );
        token_in(secret)
    });
    let second = second.await?;
    bed.hub.create_space(&bed.id).await?.put(CONFIG_MAP, "web", text("one")).await?;
    bed.mirror("shop", bed.hub.space(&bed.id).spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 1).await?;

    edge.space("").delete(CLUSTER_ROLE, &edge.account().await?).await?;
    bed.reason(MEMBER, "edge", "Unauthorized").await?;
    secrets.patch(SECRET, "edge", due()).await?;
    let event = eventually("an Event tells of it", || async {
        let mut events = secrets.list(EVENT).await?.into_iter();
        events.find(|it| it["involvedObject"]["uid"] == first["metadata"]["uid"]).context("none")
    });
    let event = event.await?;
    assert_eq!(event["reason"], "TokenNotRenewed");
    for text in [event.to_string(), bed.weir.logs()] {
        assert!(text.contains("`weir join` mends that") && !text.contains(&second), "{text}");
    }

    ensure_line(&edge.join(&terminal, &[]).await?, &["edge: token created"])?;

    // At once, while the server may still accept the token, and the account may still be there.
    let (name, accounts) = (edge.account().await?, edge.space(hub::NAMESPACE));
    let old = accounts.require(SERVICE_ACCOUNT, &name).await?;
    edge.space("").delete(CLUSTER_ROLE, &name).await?;
    ensure_line(&edge.join(&terminal, &[]).await?, &["edge: token created"])?;
    assert_ne!(
        accounts.require(SERVICE_ACCOUNT, &name).await?["metadata"]["uid"],
        old["metadata"]["uid"]
    );
    bed.synced("shop", 1).await.map(drop)
}

#[tokio::test]
async fn a_cluster_without_controllers_joins_and_is_told_what_they_would_have_done() -> Result<()> {
    let (bed, plane) = tokio::try_join!(Bed::unregistered(), Plane::start("bare"))?;
    let (terminal, bare) = (Terminal::of(&bed)?, Fresh(plane));
    let said = bare.join(&terminal, &["--role", "upstream"]).await?;
    ensure_line(&said, &["weir-upstream filled in", "aggregates"])?;
    ensure_line(&said, &["bare has joined"])?;

    // A token that does not work never takes the place of one that may.
    let secrets = bed.hub.space(hub::NAMESPACE);
    let secret = secrets.require(SECRET, "bare").await?;
    bare.space("").patch(CLUSTER_ROLE, "weir-upstream", json!({"rules": []})).await?;
    let again = ["join", "bare", "--member-kubeconfig", "member"];
    let output = terminal.run(&again, "").await?;
    ended_with(1, &output)?;
    ensure_line(&output.stderr, &["is not registered", "cannot get resource"])?;
    assert_eq!(secrets.require(SECRET, "bare").await?, secret);

    bare.join(&terminal, &["--reset-roles"]).await?;
    let said = ended_with(0, &terminal.run(&["leave", "bare"], "").await?)?;
    ensure_line(&said, &["its token still works", &bare.account().await?])
}

#[tokio::test]
async fn a_name_and_a_cluster_are_taken_even_before_a_controller_has_met_them() -> Result<()> {
    let (bed, edge) = tokio::try_join!(Bed::unregistered(), Fresh::start("edge"))?;
    let terminal = Terminal::of(&bed)?;
    bed.weir.kill()?;
    terminal.save("edge", &edge.0.kubeconfig(User::Admin))?;
    terminal.save("acme", &bed.acme.plane.kubeconfig(User::Admin))?;
    let join = async |name, file| {
        terminal.run(&["join", name, "--member-kubeconfig", file, "--timeout", "1"], "").await
    };
    ensure_line(&ended_with(0, &join("edge", "edge").await?)?, &["No controller has answered"])?;
    ensure_line(&join("again", "edge").await?.stderr, &["already registered as edge"])?;
    ensure_line(&join("edge", "acme").await?.stderr, &["edge is another cluster"])
}

#[tokio::test]
async fn a_join_that_is_refused_writes_nothing() -> Result<()> {
    let bed = Bed::start().await?;
    let (terminal, user) = (Terminal::of(&bed)?, bed.hub.user.operator());
    for cluster in [&bed.hub, &bed.acme, &bed.globex] {
        terminal.save(cluster.name, &cluster.plane.kubeconfig(user))?;
    }
    let globex = bed.globex.plane.kubeconfig(user);
    terminal.save(
        "insecure",
        &globex.replace("    server:", "    insecure-skip-tls-verify: true\n    server:"),
    )?;
    terminal.save("weak", &globex.replace("token: ", "token: x"))?;
    bed.hub.space(hub::NAMESPACE).put(SECRET, "unrelated", json!({})).await?;
    for (name, file, flags, code, words) in [
        ("again", "hub", &[][..], 1, "the hub itself"),
        ("again", "acme", &[], 1, "already registered as acme"),
        ("acme", "globex", &[], 1, "spec.replaces"),
        ("unrelated", "globex", &[], 1, "registers no cluster"),
        ("new", "absent", &[], 1, "--member-kubeconfig: cannot read absent"),
        ("new", "globex", &["--namespace", "nowhere"], 1, "no namespace nowhere"),
        ("new", "globex", &["--kubeconfig", "acme"], 1, "check that it is the hub"),
        ("acme", "acme", &["--role", "downstream"], 1, "--drop-role"),
        ("new", "globex", &["-l", "env=a,env=b"], 1, "env two values"),
        ("new", "insecure", &[], 1, "insecure-skip-tls-verify"),
        ("new", "weak", &[], 1, "does not accept"),
        ("hub", "globex", &[], 2, "always a member"),
        ("new", "globex", &["--label", "env"], 2, "KEY=VALUE"),
        ("new", "globex", &["--server", "http://plain.test"], 2, "https"),
    ] {
        let output = terminal
            .run(&[&["join", name, "--member-kubeconfig", file], flags].concat(), "")
            .await?;
        ended_with(code, &output)?;
        ensure_line(&output.stderr, &[words])?;
    }
    for cluster in [&bed.hub, &bed.acme, &bed.globex] {
        assert_eq!(cluster.plane.writes(user)?, []);
    }
    Ok(())
}

//! The forms in which a member's credentials come, and what Weir says of those that do not work.

mod flags;
mod front;
mod tls;

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use testbed::{
    Collector, Protocol, Proxy, Security, eventually,
    hub::{self, Role},
};

use self::front::{Admits, Front, Manner};
use crate::bed::{
    Bed, Cluster, Options,
    objects::{CONFIG_MAP, Kind, MEMBER, SECRET, SERVICE_ACCOUNT, text},
};

fn encoded(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn kubeconfig(cluster: &Value, user: &Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "main",
        "contexts": [{"name": "main", "context": {"cluster": "main", "user": "main"}}],
        "clusters": [{"name": "main", "cluster": cluster}],
        "users": [{"name": "main", "user": user}],
    })
}

/// A kubeconfig's `cluster`.
fn server_of(cluster: &Cluster) -> Value {
    json!({
        "server": format!("https://{}", cluster.plane.address()),
        "certificate-authority-data": encoded(cluster.plane.ca_pem()),
    })
}

/// A kubeconfig's `user`.
fn token_of(cluster: &Cluster) -> Value {
    json!({"token": cluster.plane.token(cluster.user)})
}

/// Registers the member `trial` with this Secret's data, and waits for `reason`. Returns the
/// message. The Secret goes afterwards, so that no verdict is taken for the next one's.
async fn verdict_on(bed: &Bed, data: Value, reason: &str) -> Result<String> {
    let secrets = bed.hub.space(hub::NAMESPACE);
    let metadata = json!({"labels": {"weir.dev/cluster": "downstream"}});
    secrets.put(SECRET, "trial", json!({"metadata": metadata, "data": data})).await?;
    let message = bed.reason(MEMBER, "trial", reason).await?;
    secrets.delete(SECRET, "trial").await?;
    bed.reason(MEMBER, "trial", "SecretMissing").await?;
    Ok(message)
}

async fn verdict(bed: &Bed, kubeconfig: &impl ToString, reason: &str) -> Result<String> {
    verdict_on(bed, json!({"kubeconfig": encoded(kubeconfig.to_string())}), reason).await
}

/// Fails unless the kubeconfig is refused for `reason`, in a message that has these words.
async fn refused(bed: &Bed, kubeconfig: &impl ToString, reason: &str, words: &str) -> Result<()> {
    let message = verdict(bed, kubeconfig, reason).await.with_context(|| words.to_owned())?;
    ensure!(message.contains(words), "{words:?} is not in {message:?}");
    Ok(())
}

/// Fails unless Weir can write to edge-1 and watch it by this kubeconfig. Pauses edge-1 afterwards.
async fn works(bed: &Bed, kubeconfig: &Value) -> Result<()> {
    let edge = &bed.edges[0];
    bed.join_as(edge.name, Role::Downstream, &kubeconfig.to_string()).await?;
    let name = bed.barrier_between(&bed.hub, &bed.edges[..1]).await?;
    edge.space(&name).delete(CONFIG_MAP, &name).await?;
    edge.space(&name).fits(CONFIG_MAP, &name, text("")).await?;
    bed.hub.space(hub::NAMESPACE).delete(SECRET, edge.name).await?;
    bed.reason(MEMBER, edge.name, "SecretMissing").await.map(drop)
}

#[tokio::test]
async fn the_files_that_kubectl_takes_connect() -> Result<()> {
    let bed = Bed::unregistered().await?;
    let edge = &bed.edges[0];
    let (yaml, json) = (edge.kubeconfig(), kubeconfig(&server_of(edge), &token_of(edge)));
    let with = |pointer: &str, value: Value| {
        let mut json = json.clone();
        *json.pointer_mut(pointer).expect("the field exists") = value;
        json.to_string()
    };
    let broken = json!({"name": "old", "context": {"cluster": "gone", "user": "gone"}});
    let plugin = json!({"name": "cloud", "user": {"exec": {"command": "false"}}});
    let (address, token) = (edge.plane.address(), edge.plane.token(edge.user));

    for (what, file) in [
        ("JSON", format!("{json:#}")),
        ("CRLF", yaml.replace('\n', "\r\n")),
        ("a BOM", format!("\u{feff}{yaml}")),
        ("markers and comments", format!("# edge\n---\n{yaml}preferences: {{}}\n...\n")),
        ("no current-context", yaml.replace("current-context: edge-1\n", "")),
        ("an empty current-context", with("/current-context", json!(""))),
        ("a broken unused context", with("/contexts", json!([broken, json["contexts"][0]]))),
        ("an unused plugin", with("/users", json!([plugin, json["users"][0]]))),
        ("a slash", with("/clusters/0/cluster/server", json!(format!("https://{address}/")))),
        ("a newline", with("/users/0/user/token", json!(format!("{token}\n")))),
    ] {
        verdict(&bed, &file, "Connected").await.context(what)?;
    }
    Ok(())
}

#[tokio::test]
async fn a_server_may_have_a_path_prefix() -> Result<()> {
    let bed = Bed::unregistered().await?;
    let edge = &bed.edges[0];
    let front = Front::start(edge, Manner { prefix: "/k8s/clusters/c-1", ..Manner::default() });
    let front = front.await?;
    let file = front.kubeconfig(&token_of(edge));
    works(&bed, &file).await?;
    works(&bed, &serde_json::from_str(&file.to_string().replace("/c-1", "/c-1/"))?).await
}

#[tokio::test]
async fn a_file_without_users_connects_to_a_server_that_asks_for_none() -> Result<()> {
    let bed = Bed::unregistered().await?;
    let manner = Manner { admits: Admits::Anyone, ..Manner::default() };
    let front = Front::start(&bed.edges[0], manner).await?;
    let mut file = front.kubeconfig(&Value::Null);
    file["users"] = Value::Null;
    file["contexts"][0]["context"]["user"] = "".into();
    verdict(&bed, &file, "Connected").await.map(drop)
}

#[tokio::test]
async fn a_file_that_cannot_work_gets_a_message_that_says_why() -> Result<()> {
    const INVALID: &str = "InvalidKubeconfig";
    let bed = Bed::unregistered().await?;
    let edge = &bed.edges[0];
    let good = kubeconfig(&server_of(edge), &token_of(edge));

    let mut undecided = good.clone();
    let other = json!({"name": "other", "context": good["contexts"][0]["context"]});
    undecided["contexts"] = json!([good["contexts"][0], other]);
    undecided["current-context"] = Value::Null;
    refused(&bed, &undecided, INVALID, "several contexts").await?;

    let mut nobody = good.clone();
    nobody["users"] = Value::Null;
    refused(&bed, &nobody, INVALID, "user \"main\" is not defined").await?;

    refused(&bed, &encoded(edge.kubeconfig()), INVALID, "twice").await?;
    let mut server = server_of(edge);
    server["certificate-authority-data"] = encoded(encoded(edge.plane.ca_pem())).into();
    let file = kubeconfig(&server, &token_of(edge));
    refused(&bed, &file, INVALID, "certificate-authority-data").await
}

#[tokio::test]
async fn the_secrets_of_other_tools_connect() -> Result<()> {
    let bed = Bed::unregistered().await?;
    let edge = &bed.edges[0];
    for key in ["value", "config", "Config", "admin.conf"] {
        let data = json!({key: encoded(edge.kubeconfig())});
        verdict_on(&bed, data, "Connected").await.context(key)?;
    }

    let url = format!("https://{}", edge.plane.address());
    let argo =
        |config: Value| json!({"server": encoded(&url), "config": encoded(config.to_string())});
    let (token, authority) = (edge.plane.token(edge.user), encoded(edge.plane.ca_pem()));
    let certified = testbed::parse_yaml(&edge.plane.certificate_kubeconfig(edge.user)?)?;
    let user = &certified[0]["users"][0]["user"];
    let by_token =
        json!({"bearerToken": token, "tlsClientConfig": {"insecure": false, "caData": authority}});
    let by_certificate = json!({"tlsClientConfig": {
        "caData": authority,
        "certData": user["client-certificate-data"],
        "keyData": user["client-key-data"],
    }});
    verdict_on(&bed, argo(by_token), "Connected").await?;
    verdict_on(&bed, argo(by_certificate), "Connected").await?;
    for (field, config) in [
        ("insecure", json!({"bearerToken": token, "tlsClientConfig": {"insecure": true}})),
        ("execProviderConfig", json!({"execProviderConfig": {"command": "false"}})),
    ] {
        let message = verdict_on(&bed, argo(config), "UnsafeKubeconfig").await?;
        assert!(message.contains(field), "{message}");
    }

    let secrets = bed.hub.create_space(&bed.id).await?;
    let data = json!({"token": encoded(token), "caBundle": authority});
    secrets.put(SECRET, "karmada", json!({"data": data})).await?;
    let members = bed.hub.root();
    members.delete(MEMBER, "trial").await?;
    members.gone(MEMBER, "trial").await?;
    let secret = json!({"namespace": secrets.name, "name": "karmada"});
    let spec = json!({"roles": ["Downstream"], "secretRef": secret});
    members.put(MEMBER, "karmada", json!({"spec": spec})).await?;
    let message = bed.reason(MEMBER, "karmada", "InvalidKubeconfig").await?;
    assert!(message.contains("spec.server"), "{message}");
    members.patch(MEMBER, "karmada", json!({"spec": {"server": url}})).await?;
    bed.reason(MEMBER, "karmada", "Connected").await.map(drop)
}

#[tokio::test]
async fn a_token_beside_a_syntax_error_is_in_no_event_span_or_debug_line() -> Result<()> {
    const EVENT: Kind = Kind::new("v1", "Event");
    let collector = Collector::start(Protocol::Http, Security::Plain).await?;
    let mut env = collector.env();
    env.extend([("WEIR_LOG_LEVEL", "trace".into()), ("WEIR_TRACE_UNCHANGED", "true".into())]);
    let bed = Bed::unregistered_with(Options { env, ..Options::default() }).await?;
    let edge = &bed.edges[0];
    let (good, token) = (edge.kubeconfig(), edge.plane.token(edge.user));

    let last = good.lines().count();
    for (file, line) in [
        (format!("{good}   oops: true\n"), last + 1),
        (format!("{good}    token: {token}\n"), last + 1),
        (format!("{good}    insecure: *{token}\n"), last + 1),
        (good.replace(&token, &format!("[{token}]")), last),
    ] {
        let message = verdict(&bed, &file, "InvalidKubeconfig").await?;
        assert!(message.contains(&format!("line {line},")), "{message}");
        assert!(!message.contains(&token), "{message}");
    }

    bed.join(edge, Role::Downstream).await?;
    let barrier = bed.barrier_between(&bed.hub, &bed.edges[..1]).await?;
    eventually("the barrier's spans arrive", || async {
        collector.received(&barrier).then_some(()).context("they have not")
    })
    .await?;
    let events = json!(bed.hub.root().list(EVENT).await?).to_string();
    assert!(!events.contains(&token), "{events}");
    assert!(!collector.received(&token) && !bed.weir.logs().contains(&token));
    Ok(())
}

#[tokio::test]
async fn a_token_that_is_revoked_in_use_pauses_its_cluster_until_the_next_one() -> Result<()> {
    let bed = Bed::unregistered().await?;
    let (edge, copies) = (&bed.edges[0], &bed.copies[0]);
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]);
    let (old, new) = (edge.account(rules.clone()).await?, edge.account(rules).await?);
    bed.join(&bed.acme, Role::Upstream).await?;
    bed.join_as(edge.name, Role::Downstream, &old.kubeconfig).await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 1).await?;

    edge.space("default").delete(SERVICE_ACCOUNT, &old.name).await?;
    bed.reason(MEMBER, edge.name, "Unauthorized").await?;
    bed.source.put(CONFIG_MAP, "web", text("two")).await?;
    bed.problem("shop", json!({"cluster": edge.name, "reason": "ClusterNotReady"})).await?;

    bed.join_as(edge.name, Role::Downstream, &new.kubeconfig).await?;
    copies.fits(CONFIG_MAP, "web", text("two")).await?;
    // Only a watch can tell Weir of this.
    copies.delete(CONFIG_MAP, "web").await?;
    copies.fits(CONFIG_MAP, "web", text("two")).await.map(drop)
}

#[tokio::test]
async fn a_server_that_never_starts_to_answer_is_unreachable_until_it_does() -> Result<()> {
    let bed = Bed::unregistered().await?;
    let [first, second] = &bed.edges;
    let front = Front::start(first, Manner::default()).await?;
    let proxy = Proxy::start(second.plane.address()).await?;
    bed.join(&bed.acme, Role::Upstream).await?;
    let by_front = front.kubeconfig(&token_of(first)).to_string();
    bed.join_as(first.name, Role::Downstream, &by_front).await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 1).await?;

    // One keeps a live connection and sends no headers. The other never shakes hands.
    front.set_stalled(true);
    proxy.freeze();
    let by_proxy = second.plane.kubeconfig_via(second.user, proxy.address());
    bed.register(second.name, Role::Downstream, &by_proxy).await?;
    bed.source.put(CONFIG_MAP, "web", text("two")).await?;
    for edge in &bed.edges {
        bed.reason(MEMBER, edge.name, "Unreachable").await?;
    }

    front.set_stalled(false);
    proxy.thaw();
    bed.arrives(CONFIG_MAP, "web", text("two")).await?;
    bed.synced("shop", 2).await.map(drop)
}

//! `weir join`

mod access;
pub mod account;
mod arrival;
mod checks;
mod steps;
mod terms;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use clap::builder::BoolishValueParser;
use http::Uri;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use serde_json::json;

use self::{
    account::Account,
    steps::Steps,
    terms::{SERVER, Terms},
};
use super::{
    hub::{self, HubArgs},
    office::{self, Office},
    setup::{NamespaceArgs, member_name, timeout},
};
use crate::{
    api::{
        id::{ClusterName, ObjectName},
        member::{JOINED_ID, LEAVING, RENEW_AT, Registration},
        selector::{Labels, validate_labels},
    },
    cluster::{claims, discovery::Served, health, kubeconfig::issue},
    plan::marks::PREFIX,
    reconcile::membership::secret::KEY,
};

#[derive(clap::Args)]
pub struct Args {
    /// What Weir is to call the cluster
    #[arg(value_parser = member_name)]
    name: ClusterName,
    /// An administrator's kubeconfig for the cluster. It is used only here, and is not stored
    #[arg(long, value_name = "FILE")]
    member_kubeconfig: PathBuf,
    /// That kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    member_context: Option<String>,
    /// Whether the cluster has sources, takes copies, or both [default: as before, or downstream]
    #[arg(long)]
    role: Option<Registration>,
    /// Let --role take a role away. The copies on the cluster, or those from it, are then deleted
    #[arg(long, requires = "role")]
    drop_role: bool,
    /// A label for Mirrors and classes to select the cluster by. Those that it already has stay
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    labels: Vec<(String, String)>,
    /// Where the controller reaches the cluster [default: as given before, or the kubeconfig's server]
    #[arg(long, value_name = "URL", value_parser = server)]
    server: Option<Uri>,
    /// Apply Weir's shared roles as this release ships them, even if the cluster has them
    #[arg(long)]
    reset_roles: bool,
    /// Pass on the kubeconfig's insecure-skip-tls-verify, to a controller that has this flag too
    #[arg(long, env = "WEIR_ALLOW_INSECURE_TLS", value_parser = BoolishValueParser::new())]
    allow_insecure_tls: bool,
    /// How long to wait for the controller to connect. 0 does not wait
    #[arg(long, default_value = "20s", value_name = "DURATION", value_parser = timeout)]
    timeout: Duration,
    #[command(flatten)]
    namespace: NamespaceArgs,
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let name = &args.name;
    let config = hub::member_config(&args.member_kubeconfig, args.member_context.clone()).await?;
    let office = Office::open(&args.hub).await?;
    let client = health::dial(Arc::new(config.clone())).await?;
    let id = office::identify(&client, name.as_str()).await?;
    let place = ObjectName::new(&args.namespace.namespace, name.as_str());
    let old = office.secret(&place).await?;
    let members = office.all().await?;
    let known = office.identities(&place.namespace, &members).await?;
    checks::check(&place, &id, &office.id, &known, &members, old.as_ref())?;
    let hub = Steps { cluster: "hub", client: &office.client };
    ensure!(
        hub.exists::<Namespace>(&place.namespace).await?,
        "the hub has no namespace {}: install Weir first, or set --namespace",
        place.namespace
    );

    let Terms { role, dropped, labels, own_server } = Terms::of(&args, old.as_ref(), &config)?;
    let mut way = config.clone();
    way.cluster_url = own_server.clone().unwrap_or(way.cluster_url);

    let (account, member) =
        (Account::of(&office.id), Steps { cluster: name.as_str(), client: &client });
    let uid = access::grant(&member, &account, role.roles(), args.reset_roles).await?;
    for binding in dropped.iter().map(|role| account.binding(*role)) {
        member.say(&format!(
            "ClusterRoleBinding {binding} kept, for Weir to clean up with; delete it afterwards"
        ))?;
    }
    let token = access::token(&member, &account, &uid, old.as_ref(), &config, &way).await?;
    if way.proxy_url.is_some() {
        member
            .say("the kubeconfig's proxy-url is not passed on: the controller connects directly")?;
    }

    let mut annotations = json!({RENEW_AT: token.renew_at.to_string(), JOINED_ID: id});
    if let Some(server) = &own_server {
        member.say(&format!("the controller connects to {server}, as --server has set"))?;
        annotations[SERVER] = server.to_string().into();
    }
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": place.namespace, "name": place.name, "labels": labels, "annotations": annotations},
        "data": {KEY: STANDARD.encode(issue::with_token(&way, &token.text))},
    });
    hub.apply(&secret).await?;
    if old.is_some_and(|it| it.is_leaving()) {
        let (path, stay) =
            (Served::of::<Secret>().object(&place), json!({"annotations": {LEAVING: null}}));
        office
            .client
            .amend(&path, "", stay)
            .await
            .context("cannot take back an unfinished leave")?;
    }
    if args.timeout.is_zero() {
        return Ok(());
    }
    let expiry = claims::token_expiry(&token.text);
    let expected = arrival::Expected { roles: role.roles(), labels: &args.labels, expiry };
    arrival::wait(&office, name, &expected, args.timeout).await
}

fn label(text: &str) -> anyhow::Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as KEY=VALUE")?;
    validate_labels(&Labels::from([(key.into(), value.into())]))?;
    ensure!(!key.starts_with(PREFIX), "keys that start with {PREFIX} are Weir's own");
    Ok((key.into(), value.into()))
}

fn server(text: &str) -> Result<Uri, &'static str> {
    let is_plain = |url: &Uri| {
        url.scheme_str() == Some("https")
            && url.query().is_none()
            && url.authority().is_some_and(|it| !it.as_str().contains('@'))
    };
    text.parse().ok().filter(is_plain).ok_or("use an https URL, with no user and no query")
}

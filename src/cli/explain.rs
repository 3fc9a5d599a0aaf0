//! `weir explain`

mod addons;
mod copies;
mod gateways;
mod mirrors;
mod networks;

use anyhow::Context;
use kube::Resource;

use self::copies::generation;
use super::{
    hub::HubArgs,
    setup::{ControllerArgs, dns_label},
    text::print,
};
use crate::{
    api::{
        id::{ClusterName, ObjectName},
        mirror::Mirror,
    },
    reconcile::{
        addon, gateway, network,
        rehearsal::{Revision, Stage, Subject},
        replicator::rehearsal::Rehearsal,
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// The source, such as deploy/web or gateway/shop, or addon/NAME
    #[arg(value_name = "KIND/NAME", value_parser = kind_and_name)]
    object: (String, String),
    /// The source's namespace [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,
    /// The upstream that it is in
    #[arg(long, default_value = "hub", value_name = "NAME", value_parser = dns_label)]
    cluster: String,
    #[command(flatten)]
    hub: HubArgs,
    #[command(flatten)]
    controller: ControllerArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (config, (kind, name)) = (args.hub.config().await?, args.object);
    let name = ObjectName::new(args.namespace.as_ref().unwrap_or(&config.default_namespace), &name);
    let upstream = ClusterName::new(&args.cluster).context("--cluster is no cluster's name")?;
    let stage = Stage::open(config, args.controller.setup()).await?;
    let subject = stage.find(&upstream, &kind, name).await?;
    if let Some(it) = addon::rehearsal::explain(&stage, &subject.object).await? {
        return print(&addons::describe(&it));
    }
    let mirrored = Rehearsal::start(&stage, &[]).await?.explain(&subject).await?;
    let mut text = if let Some(it) = gateway::rehearsal::explain(&stage, &subject).await? {
        heading(&subject, it.revision.as_ref()).await? + &gateways::describe(&it)
    } else if let Some(it) = network::account::explain(&stage, &subject).await? {
        let body = it.revision.as_ref().map(|_| networks::describe(&it));
        heading(&subject, it.revision.as_ref()).await? + &body.unwrap_or_default()
    } else {
        let mut heading = heading(&subject, mirrored.revision.as_ref()).await?;
        if subject.object.kind.group() == Mirror::group(&()) {
            heading += "This tells only of copies of it. `kubectl describe` shows how it stands.\n";
        }
        return print(&(heading + &mirrors::describe(&mirrored)));
    };
    let is_selected = mirrored.mirrors.iter().any(|(_, why_not)| why_not.is_none());
    if is_selected || !mirrored.findings.is_empty() {
        text = format!("{text}\n{}", mirrors::describe(&mirrored));
    }
    print(&text)
}

async fn heading(subject: &Subject, revision: Option<&Revision>) -> anyhow::Result<String> {
    let state = match revision {
        Some(it) => {
            format!("{}resourceVersion {}", generation(it.generation, "", ", "), it.version)
        }
        None => subject.why_no_source().await?,
    };
    Ok(format!("{}: {state}\n", subject.object))
}

fn kind_and_name(text: &str) -> Result<(String, String), &'static str> {
    let parts = text
        .split_once('/')
        .filter(|(kind, name)| !kind.is_empty() && !name.is_empty() && !name.contains('/'));
    parts
        .map(|(kind, name)| (kind.into(), name.into()))
        .ok_or("write it as KIND/NAME, and give the namespace by -n")
}

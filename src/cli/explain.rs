//! `weir explain`

use std::fmt::Write;

use anyhow::Context;

use super::{
    hub::HubArgs,
    setup::{ControllerArgs, dns_label},
    text::{print, table},
};
use crate::{
    api::id::{ClusterName, ObjectName},
    delivery::{Preview, Verb},
    plan::Owner,
    reconcile::replicator::rehearsal::{Account, Effect, Finding, Rehearsal},
};

#[derive(clap::Args)]
pub struct Args {
    /// The source, such as deploy/web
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
    let rehearsal = Rehearsal::start(config, args.controller.setup(), &[]).await?;
    print(&describe(&rehearsal.explain(&upstream, &kind, name).await?))
}

fn describe(Account { object, source, mirrors, findings, passed_over }: &Account) -> String {
    let mut text = match source {
        Some(source) => format!(
            "{object}: {}resourceVersion {}\n",
            generation(source.generation, "", ", "),
            source.version
        ),
        None => format!("{object}: it does not exist, or is of those that are never copied\n"),
    };
    for (owner, why_not) in mirrors {
        let verdict =
            why_not.as_ref().map_or("selected".into(), |why| format!("not selected: {why}"));
        let _ = writeln!(text, "{owner}: {verdict}");
    }
    let absent = |(owner, edge, why): &(Owner, ClusterName, &str)| {
        vec![
            edge.to_string(),
            owner.name.to_string(),
            String::new(),
            "absent".into(),
            (*why).into(),
        ]
    };
    let mut rows: Vec<_> = findings.iter().map(row).chain(passed_over.iter().map(absent)).collect();
    rows.sort();
    let none = if mirrors.is_empty() {
        "There are no Mirrors."
    } else {
        "No edge has a copy, or is to get one."
    };
    format!(
        "{text}\n{}",
        table(&["EDGE", "MIRROR", "COPY", "STATE", "DETAIL"], rows.into_iter(), none)
    )
}

fn row(Finding { place, owner, copy, effect }: &Finding) -> Vec<String> {
    let version = copy.as_ref().map(|copy| {
        let digest = copy.marks.digest.get(..8).unwrap_or("none");
        format!("digest {digest}{}", generation(copy.generation, ", ", ""))
    });
    let (state, detail) = match (effect, version) {
        (Effect::Write(Preview::Unchanged), Some(version)) => ("in sync", version),
        (Effect::Write(Preview::Unchanged), None) => ("in sync", "it needs no copy there".into()),
        (Effect::Write(Preview::Create(_)), _) => ("absent", "it is yet to be created".into()),
        (Effect::Write(Preview::Change(Verb::Adopt, ..)), _) => {
            ("outdated", "the object that is there is yet to be adopted".into())
        }
        (Effect::Write(Preview::Change(..)), version) => {
            ("outdated", format!("{}; it is yet to be written", version.unwrap_or_default()))
        }
        (Effect::Write(Preview::Refused(fault)), _) => ("failed", fault.to_string()),
        (Effect::Delete, _) => {
            ("unwanted", "it is yet to be deleted; the breaker or a delay may hold it".into())
        }
        (Effect::Terminating, _) => ("unwanted", "the edge is still deleting it".into()),
        (Effect::Release, _) => ("unwanted", "it is yet to lose its marks".into()),
        (Effect::Unknown(fault), _) => ("unknown", fault.to_string()),
    };
    vec![
        place.cluster.to_string(),
        owner.name.to_string(),
        place.name.to_string(),
        state.into(),
        detail,
    ]
}

fn generation(generation: Option<i64>, before: &str, after: &str) -> String {
    generation.map(|it| format!("{before}generation {it}{after}")).unwrap_or_default()
}

fn kind_and_name(text: &str) -> Result<(String, String), &'static str> {
    let parts = text
        .split_once('/')
        .filter(|(kind, name)| !kind.is_empty() && !name.is_empty() && !name.contains('/'));
    parts
        .map(|(kind, name)| (kind.into(), name.into()))
        .ok_or("write it as KIND/NAME, and give the namespace by -n")
}

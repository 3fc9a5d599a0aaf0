//! `weir drain` and `weir uncordon`

use std::{fmt::Write, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use kube::ResourceExt;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{
    hub::HubArgs,
    leader,
    office::{self, Office},
    setup::{ControllerArgs, dns_label, timeout},
    text::print,
};
use crate::{
    api::{
        INSTALL_CRDS,
        class::EdgeClass,
        id::{ClusterName, ObjectName},
        member::{MemberCluster, Role},
        placement::{DRAIN, Effect, Taint},
    },
    cluster::{client::decode, discovery::Served},
    reconcile::{
        rehearsal::Stage,
        replicator::rehearsal::{Rehearsal, Remnant},
    },
};

const POLL: Duration = Duration::from_millis(500);

/// A line for each of so many causes, for each Mirror.
const CAUSES: usize = 3;

#[derive(clap::Args)]
pub struct Edge {
    /// The edge
    #[arg(value_name = "CLUSTER", value_parser = dns_label)]
    name: String,
    #[command(flatten)]
    hub: HubArgs,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    edge: Edge,
    /// Go ahead though claims or volumes would be deleted. Their data does not move
    #[arg(long)]
    delete_data: bool,
    /// How long to wait for the copies to leave. With 0s it only starts the drain
    #[arg(long, default_value = "30m", value_name = "DURATION", value_parser = timeout)]
    timeout: Duration,
    #[command(flatten)]
    controller: ControllerArgs,
}

pub async fn run(Args { edge, delete_data, timeout, controller }: Args) -> anyhow::Result<()> {
    let (office, name, member) = edge.open().await?;
    ensure!(member.has_role(Role::Downstream), "{name} is no edge: it lacks the role Downstream");
    let (setup, taint) = (controller.setup(), drain());
    if let Some(absence) = leader::absence(&office.client, &setup.namespace).await {
        eprintln!("warning: {absence}");
    }
    let stage = Stage::open(edge.hub.config().await?, setup).await?;
    let mut rehearsal = Rehearsal::start(&stage, &[]).await?;

    if !member.spec.taints.contains(&taint) && !delete_data {
        let all = rehearsal.remnants(&name, &taint).await?.map_err(|cause| {
            anyhow!("{name} may hold claims or volumes, since not all of it can be read: {cause}. Mend that, or pass --delete-data to drain it all the same")
        })?;
        let mut data = all.iter().filter(|it| !it.tolerates).flat_map(|it| &it.data);
        if let Some(first) = data.next() {
            let more = Some(data.count())
                .filter(|it| *it > 0)
                .map(|it| format!(" and {it} more"))
                .unwrap_or_default();
            bail!(
                "this would delete from {name} the copy of {}/{kind}/{}{more}, and data does not move: pass --delete-data, or have the Mirror tolerate {DRAIN}",
                first.cluster,
                first.name,
                kind = first.kind
            );
        }
    }
    set(&office, &name, true).await?;
    print(&format!(
        "{name} has the taint {DRAIN}:NoExecute. `weir uncordon {name}` takes it off.\n"
    ))?;
    let classes =
        office::list::<EdgeClass>(&office.client).await.ok().flatten().unwrap_or_default();
    for class in classes.iter().filter(|it| {
        it.status.as_ref().is_some_and(|it| it.footprint.clusters.contains(&edge.name))
    }) {
        print(&format!(
            "EdgeClass/{} still serves from {name}: taints are for Mirrors.\n",
            class.name_any()
        ))?;
    }
    if timeout.is_zero() {
        return Ok(());
    }

    let (deadline, mut said) = (Instant::now() + timeout, String::new());
    loop {
        rehearsal.refresh().await?;
        let all = rehearsal.remnants(&name, &taint).await?;
        if let Some(all) = all.as_ref().ok().filter(|all| all.iter().all(|it| it.tolerates)) {
            let staying = all.iter().map(|it| {
                format!("{} tolerates the taint, and keeps {}.\n", it.owner, copies(it.copies))
            });
            return print(&format!("{}{name} is drained.\n", staying.collect::<Vec<_>>().concat()));
        }
        let news = all.map_or_else(
            |cause| format!("Not all of {name} can be read, so copies may be left: {cause}\n"),
            |it| progress(&it),
        );
        if news != said {
            print(&news)?;
            said = news;
        }
        ensure!(
            Instant::now() < deadline,
            "{name} is not drained yet. The taint stays and Weir goes on: repeat this to keep waiting"
        );
        sleep(POLL).await;
    }
}

pub async fn uncordon(edge: Edge) -> anyhow::Result<()> {
    let (office, name, member) = edge.open().await?;
    let mut text = if member.spec.taints.iter().any(|it| it.key == DRAIN) {
        set(&office, &name, false).await?;
        format!("{name} takes copies again. A move that has finished is not undone.\n")
    } else {
        format!("{name} is not drained.\n")
    };
    for taint in member.spec.taints.iter().filter(|it| it.key != DRAIN) {
        writeln!(text, "It keeps the {taint}.")?;
    }
    print(&text)
}

impl Edge {
    async fn open(&self) -> anyhow::Result<(Office, ClusterName, MemberCluster)> {
        let name = ClusterName::new(&self.name).context("that is no cluster's name")?;
        let office = Office::open(&self.hub).await?;
        let member = find(&office, &name).await?;
        Ok((office, name, member))
    }
}

async fn find(office: &Office, name: &ClusterName) -> anyhow::Result<MemberCluster> {
    office
        .member(name)
        .await?
        .with_context(|| format!("there is no member {name}: see `weir status`"))
}

fn drain() -> Taint {
    Taint { key: DRAIN.into(), value: String::new(), effect: Effect::NoExecute }
}

/// Leaves all other taints.
async fn set(office: &Office, name: &ClusterName, is_drained: bool) -> anyhow::Result<()> {
    let path = Served::of::<MemberCluster>().object(&ObjectName::global(name.as_str()));
    loop {
        let member = find(office, name).await?;
        let mut taints = member.spec.taints.clone();
        taints.retain(|it| it.key != DRAIN);
        taints.extend(is_drained.then(drain));
        let changes = json!({"metadata": {"resourceVersion": member.resource_version()}, "spec": {"taints": taints}});
        match office.client.merge(&path, &changes).await {
            Err(error) if error.is_conflict() => sleep(office::POLL).await,
            reply => {
                let reply =
                    reply.with_context(|| format!("cannot change the MemberCluster {name}"))?;
                let is_kept = decode::<MemberCluster>(&reply)?.spec.taints == taints;
                ensure!(is_kept, "the hub's CRDs are too old to hold taints: {INSTALL_CRDS}");
                return Ok(());
            }
        }
    }
}

fn progress(all: &[Remnant]) -> String {
    let mut text = String::new();
    for Remnant { owner, copies: count, waits, .. } in all.iter().filter(|it| !it.tolerates) {
        let _ = writeln!(text, "{owner}: {} left", copies(*count));
        waits.iter().take(CAUSES).for_each(|it| _ = writeln!(text, "  {it}"));
        if waits.len() > CAUSES {
            let _ = writeln!(text, "  and {} more", waits.len() - CAUSES);
        }
    }
    text
}

fn copies(count: usize) -> String {
    if count == 1 { "1 copy".into() } else { format!("{count} copies") }
}

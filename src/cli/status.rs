//! `weir status`

use std::{fmt::Write, sync::Arc};

use anyhow::{Context, bail};
use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{Resource, ResourceExt, core::ObjectList};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    hub::HubArgs,
    text::{print, table},
};
use crate::{
    api::{
        INSTALL_CRDS,
        condition::find_ready,
        member::{MemberCluster, REGISTER_LABEL},
        mirror::Mirror,
    },
    cluster::{Client, discovery::Served, health},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    hub: HubArgs,
    /// Print the whole objects, not tables
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Json,
    Yaml,
}

#[derive(Serialize)]
struct Fleet {
    clusters: Vec<MemberCluster>,
    mirrors: Vec<Mirror>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let client = health::dial(Arc::new(args.hub.config().await?)).await?;
    let fleet = Fleet { clusters: list(&client).await?, mirrors: list(&client).await? };
    print(&match args.output {
        Some(Output::Json) => serde_json::to_string_pretty(&fleet)? + "\n",
        Some(Output::Yaml) => serde_saphyr::to_string(&fleet)?,
        None => fleet.tables(),
    })
}

async fn list<K>(client: &Client) -> anyhow::Result<Vec<K>>
where
    K: Resource<DynamicType = ()> + DeserializeOwned + Clone,
{
    let list = match client.get_json::<ObjectList<K>>(&Served::of::<K>().collection("")).await {
        Err(error) if error.code() == Some(StatusCode::NOT_FOUND) => {
            bail!("this cluster lacks Weir's CRDs: check that it is the hub, or {INSTALL_CRDS}")
        }
        list => list.with_context(|| format!("cannot list {}s on the hub", K::kind(&())))?,
    };
    let mut items = list.items;
    for item in &mut items {
        item.meta_mut().managed_fields = None;
    }
    Ok(items)
}

impl Fleet {
    fn tables(&self) -> String {
        let clusters = self.clusters.iter().map(|cluster| {
            let roles: Vec<_> = cluster.spec.roles.iter().map(|role| format!("{role:?}")).collect();
            let status = cluster.status.clone().unwrap_or_default();
            let cells = [cluster.name_any(), roles.join(","), status.version.unwrap_or_default()];
            [&cells[..], &readiness(cluster, &status.conditions)].concat()
        });
        let none =
            format!("No clusters: is Weir running? A Secret labelled {REGISTER_LABEL} adds one.");
        let mut text =
            table(&["CLUSTER", "ROLES", "VERSION", "READY", "REASON", "MESSAGE"], clusters, &none);

        let mut problems = Vec::new();
        let mirrors = self.mirrors.iter().map(|mirror| {
            let (name, status) = (mirror.name_any(), mirror.status.clone().unwrap_or_default());
            for it in status.problems {
                problems.push(vec![name.clone(), it.cluster, it.source, it.reason, it.message]);
            }
            let counts = [status.sources, status.copies, status.synced, status.failed];
            [&[name][..], &counts.map(|it| it.to_string()), &readiness(mirror, &status.conditions)]
                .concat()
        });
        let header =
            ["MIRROR", "SOURCES", "COPIES", "SYNCED", "FAILED", "READY", "REASON", "MESSAGE"];
        let _ = write!(text, "\n{}", table(&header, mirrors, "No Mirrors."));
        if !problems.is_empty() {
            let header = ["MIRROR", "CLUSTER", "SOURCE", "PROBLEM", "MESSAGE"];
            let _ = write!(text, "\n{}", table(&header, problems.into_iter(), ""));
        }
        text
    }
}

/// A condition for an older spec is not passed off as current.
fn readiness(object: &impl Resource, conditions: &[Condition]) -> [String; 3] {
    match find_ready(conditions).filter(|it| it.observed_generation == object.meta().generation) {
        Some(it) if it.status == "True" => [&it.status, &it.reason, ""].map(str::to_owned),
        Some(it) => [&it.status, &it.reason, &it.message].map(String::clone),
        None => ["Unknown", "", "Weir has not reported on this spec yet"].map(str::to_owned),
    }
}

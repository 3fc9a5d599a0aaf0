//! One of the shipped add-ons, with the rights that it ships, on edges that one test has to itself.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::{Value, json};
use testbed::{
    eventually,
    hub::{self, Role},
    parse_yaml, rights, text_at, tools,
};

use super::sample::remove;
use crate::{
    bed::{
        Bed, HubLease, Options, SiteLease, Space, ensure_fits,
        objects::{
            ADD_ON, CLUSTER_ROLE, CLUSTER_ROLE_BINDING, DAEMON_SET, DEPLOYMENT, Kind, NODE,
            SIGNING_REQUEST, STATEFUL_SET,
        },
    },
    plan::real_writes,
};

pub struct Shipped {
    // Fields drop in order: Weir stops before the next test gets the clusters.
    pub bed: Bed,
    /// Of the folder, the definition and the `AddOn`.
    pub name: &'static str,
    _site: SiteLease,
}

impl Shipped {
    /// Both edges, each with `role.yaml`, and the definition on the hub.
    pub async fn start(name: &'static str, options: Options) -> Result<Self> {
        let (site, lease) = tokio::try_join!(SiteLease::take(), HubLease::take())?;
        let bed = Bed::among(site.members, lease, options).await?;
        let role = file(name, "role")?;
        try_join_all(bed.edges.iter().map(async |edge| {
            forget_earlier_tests(&edge.root()).await?;
            rights::grant(&edge.client, edge.user, &role).await?;
            bed.join(edge, Role::Downstream).await
        }))
        .await?;
        bed.hub.client.apply_yaml(&file(name, "definition")?, "").await?;
        Ok(Self { bed, name, _site: site })
    }

    /// The spec of the example's `AddOn`, and the objects that follow it.
    pub fn example(&self) -> Result<(Value, Vec<Value>)> {
        let mut objects = parse_yaml(&file(self.name, "example")?)?;
        let add_on = objects.iter().position(|it| it["kind"] == ADD_ON.name);
        Ok((objects.remove(add_on.context("it has no AddOn")?)["spec"].take(), objects))
    }

    /// Applies the `AddOn` and waits until it is ready, with the workloads in `space` running.
    pub async fn put(&self, spec: &Value, space: &Space) -> Result<()> {
        let root = self.bed.hub.root();
        let put = root.put(ADD_ON, self.name, json!({"spec": spec})).await?;
        let ready = json!({"status": "True", "observedGeneration": put["metadata"]["generation"]});
        eventually("the add-on is ready", || async {
            run_workloads(space).await?;
            let add_on = root.require(ADD_ON, self.name).await?;
            ensure_fits(hub::condition(&add_on, "Ready")?, &ready)
        })
        .await
    }

    /// Deletes the `AddOn` and waits until it is gone. Fails if a server has ever refused Weir an
    /// object or a right.
    pub async fn remove(&self) -> Result<()> {
        remove(&self.bed, self.name).await?;
        for cluster in self.bed.edges.iter().chain([&self.bed.hub]) {
            let mut refused = real_writes(cluster).await?;
            refused.retain(|it| it.code >= 400 && !matches!(it.code, 404 | 409));
            ensure!(refused.is_empty(), "{} has refused {refused:#?}", cluster.name);
        }
        Ok(())
    }
}

pub fn folder() -> PathBuf {
    tools::checkout().join("manifests/addons")
}

/// The text of an add-on's file, such as `role`.
pub fn file(add_on: &str, name: &str) -> Result<String> {
    Ok(fs::read_to_string(folder().join(add_on).join(format!("{name}.yaml")))?)
}

/// The entry of a list that has this `name`, such as a container.
pub fn named<'a>(list: &'a Value, name: &str) -> Result<&'a Value> {
    let found = list.as_array().into_iter().flatten().find(|it| it["name"] == name);
    found.with_context(|| format!("no {name} in {list}"))
}

pub fn container<'a>(workload: &'a Value, name: &str) -> Result<&'a Value> {
    named(&workload["spec"]["template"]["spec"]["containers"], name)
}

/// The value of a container's variable.
pub fn variable<'a>(container: &'a Value, name: &str) -> Result<&'a str> {
    text_at(named(&container["env"], name)?, "/value")
}

/// Removes what has no namespace, and would be in the way or be acted on.
async fn forget_earlier_tests(root: &Space) -> Result<()> {
    for kind @ Kind { api_version, name } in [CLUSTER_ROLE, CLUSTER_ROLE_BINDING] {
        for object in root.client.select(api_version, name, "", "weir.dev/managed-by").await? {
            root.delete(kind, text_at(&object, "/metadata/name")?).await?;
        }
    }
    root.purge(SIGNING_REQUEST).await?;
    root.purge(NODE).await
}

/// Stands in for the workloads' controllers, which these clusters lack.
pub async fn run_workloads(space: &Space) -> Result<()> {
    let replicas = ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"];
    let daemons = [
        "desiredNumberScheduled",
        "currentNumberScheduled",
        "updatedNumberScheduled",
        "numberReady",
        "numberAvailable",
    ];
    for (kind, counts) in
        [(DEPLOYMENT, &replicas[..]), (STATEFUL_SET, &replicas), (DAEMON_SET, &daemons)]
    {
        for workload in space.list(kind).await? {
            let mut status = json!({"observedGeneration": workload["metadata"]["generation"]});
            for count in counts {
                status[*count] = workload["spec"]["replicas"].as_u64().unwrap_or(1).into();
            }
            if ensure_fits(&workload["status"], &status).is_err() {
                space.report(kind, text_at(&workload, "/metadata/name")?, status).await?;
            }
        }
    }
    Ok(())
}

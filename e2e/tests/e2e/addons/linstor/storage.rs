//! The example on edge-1, and stand-ins for all that would run there.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{crds, eventually, hub, text_at};

use crate::{
    addons::{
        inventory::Inventory,
        shipped::{Shipped, named, run_workloads},
    },
    agent::SETUP,
    bed::{
        Options, Space, ensure_fits,
        objects::{
            ADD_ON, ADD_ON_INSTALLATION, CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CONFIG_MAP, CRD,
            DAEMON_SET, DEPLOYMENT, Kind, NODE, ROLE, ROLE_BINDING, SECRET, SERVICE,
            SERVICE_ACCOUNT,
        },
    },
};

const CSI_DRIVER: Kind = Kind::new("storage.k8s.io/v1", "CSIDriver");
const SETUP_KIND: &str = "linstorsetups.linstor.weir.dev";

pub struct Storage {
    pub shipped: Shipped,
    /// The `AddOn`'s.
    pub spec: Value,
    pub root: Space,
    pub space: Space,
    before: [Inventory; 2],
}

impl Storage {
    /// The example's three Nodes, and no `AddOn` yet.
    pub async fn start() -> Result<Option<Self>> {
        if crds::gateway_api()?.is_none() {
            return Ok(None);
        }
        let shipped = Shipped::start("linstor", Options::default()).await?;
        let edge = &shipped.bed.edges[0];
        let (root, space) = (edge.root(), edge.create_space(&shipped.bed.id).await?);
        // What an earlier test may have left.
        root.purge(DAEMON_SET).await?;
        root.purge(CSI_DRIVER).await?;
        if root.get(CRD, SETUP_KIND).await?.is_some() {
            root.delete(CRD, SETUP_KIND).await?;
            root.gone(CRD, SETUP_KIND).await?;
        }
        let (mut spec, nodes) = shipped.example()?;
        spec["parameters"]["namespace"] = space.name.as_str().into();
        for node in nodes {
            let name = text_at(&node, "/metadata/name")?;
            root.put(NODE, name, json!({"metadata": node["metadata"]})).await?;
            root.report(NODE, name, node["status"].clone()).await?;
        }
        let outer = [CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CRD, CSI_DRIVER];
        let inner = [
            CONFIG_MAP,
            DAEMON_SET,
            DEPLOYMENT,
            ROLE,
            ROLE_BINDING,
            SECRET,
            SERVICE,
            SERVICE_ACCOUNT,
        ];
        let before = [
            Inventory::take(edge, "", &outer).await?,
            Inventory::take(edge, &space.name, &inner).await?,
        ];
        Ok(Some(Self { shipped, spec, root, space, before }))
    }

    /// Gives the API, the controller and every satellite this source of certificates.
    pub fn secure(&mut self, source: &Value) {
        let parameters = &mut self.spec["parameters"];
        parameters["apiTLS"] = source.clone();
        parameters["internalTLS"] = source.clone();
        let all = &mut parameters["satellites"][0]["internalTLS"];
        all.clone_from(source);
        all["tlsHandshakeDaemon"] = true.into();
    }

    pub async fn add_node(&self, name: &str) -> Result<()> {
        let labels = json!({"example.com/storage": "yes"});
        self.root.put(NODE, name, json!({"metadata": {"labels": labels}})).await.map(drop)
    }

    /// Applies the `AddOn` and waits until it is ready, with workloads that run and an agent that
    /// has done all that its setup says.
    pub async fn put(&self) -> Result<()> {
        let on_hub = self.shipped.bed.hub.root();
        let put = on_hub.put(ADD_ON, self.shipped.name, json!({"spec": self.spec})).await?;
        let ready = json!({"status": "True", "observedGeneration": put["metadata"]["generation"]});
        self.root.until(CRD, SETUP_KIND, |_| Ok(())).await?;
        eventually("the add-on is ready", || async {
            let setup = self.space.require(SETUP, "linstor").await?;
            let nodes = setup["spec"]["nodes"].as_array().into_iter().flatten();
            let names = nodes.map(|it| it["name"].clone()).collect();
            self.answer(&setup["metadata"]["generation"], names, "True", "").await?;
            run_workloads(&self.space).await?;
            let add_on = on_hub.require(ADD_ON, self.shipped.name).await?;
            ensure_fits(hub::condition(&add_on, "Ready")?, &ready)
        })
        .await
    }

    /// Writes the setup's status, as the agent would.
    pub async fn answer(
        &self,
        generation: &Value,
        nodes: Value,
        ready: &str,
        message: &str,
    ) -> Result<()> {
        let conditions = ["Ready", "Configured"].map(|kind| {
            json!({
                "type": kind,
                "status": ready,
                "reason": "Played",
                "message": message,
                "observedGeneration": generation,
            })
        });
        let mut status = json!({"observedGeneration": generation, "conditions": conditions});
        status["nodes"] = nodes;
        self.space.report(SETUP, "linstor", status).await.map(drop)
    }

    /// Waits until the installation's outputs fit `pattern`, and returns it.
    pub async fn shows(&self, pattern: Value) -> Result<Value> {
        let pattern = json!({"status": {"outputs": pattern}});
        self.shipped.bed.hub.root().fits(ADD_ON_INSTALLATION, "linstor.edge-1", pattern).await
    }

    /// What has come since the start, beside the setup and cert-manager's own, as sorted `Kind/name`.
    pub async fn added(&self) -> Result<Vec<String>> {
        let mut all = [self.before[0].added().await?, self.before[1].added().await?].concat();
        all.retain(|it| !it.ends_with("cert-manager.io"));
        all.sort();
        Ok(all)
    }

    pub async fn ensure_nothing_left(&self) -> Result<()> {
        self.root.gone(CRD, SETUP_KIND).await?;
        assert_eq!(self.added().await?, [""; 0]);
        self.root.purge(NODE).await
    }
}

/// The name of a node's `DaemonSet`.
pub fn satellite(node: &str) -> String {
    format!("linstor-satellite.{node}")
}

pub fn pod(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]
}

pub fn loader(workload: &Value) -> Result<&Value> {
    named(&pod(workload)["initContainers"], "drbd-module-loader")
}

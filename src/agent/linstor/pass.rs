//! One pass: reads LINSTOR and the pods, and sends the calls that are due.
//!
//! A step that fails stops there, and the others go on.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use http::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{
    ledger,
    model::{Call, Connection, Disk, Node, Pool, Props},
    nodes, pairs,
    pods::Pods,
    pools,
    report::Report,
    rest::{Endpoint, Rest},
    setup::{Satellite, Spec, Storage},
    topology::Repairs,
};
use crate::{
    api::condition::{Fault, Reason},
    cluster::Client,
};

struct Pass<'a> {
    spec: &'a Spec,
    rest: Rest,
    report: Report,
}

pub async fn run(
    spec: &Spec,
    endpoint: &Endpoint,
    (cluster, namespace): (&Client, &str),
    repairs: &mut Repairs,
) -> Report {
    let rest = match greet(endpoint).await {
        Ok(rest) => rest,
        Err(fault) => return Report::halted(Some(false), fault),
    };
    let lists =
        tokio::try_join!(rest.get::<Vec<Node>>(&["nodes"], &[]), Pods::list(cluster, namespace));
    let (live, pods) = match lists {
        Ok(both) => both,
        Err(fault) => return Report::halted(Some(true), fault),
    };
    let live: BTreeMap<_, _> = live.into_iter().map(|it| (it.name.to_lowercase(), it)).collect();
    let mut pass =
        Pass { spec, rest, report: Report { is_available: Some(true), ..Report::default() } };
    let is_removal = spec.nodes.is_empty() && spec.properties.is_empty();
    if !is_removal {
        pass.keep_controller().await;
    }

    // Those that were as they should be, and connected, when the pass began.
    let mut settled = Vec::new();
    for node in &spec.nodes {
        let outcome = pass.keep_node(node, live.get(&node.name), &pods).await;
        if let Some(live) = pass.note(&format!("node {}", node.name), outcome) {
            pass.keep_pools(node).await;
            settled.push((node, live));
        }
    }
    let outcome = pass.connect(settled.iter().map(|it| it.0).collect()).await;
    pass.note("connections", outcome);
    let faults = repairs.run(cluster, &settled, &pods).await;
    pass.report.configuring.extend(faults);

    let mut needed: BTreeSet<_> = spec.nodes.iter().map(|it| it.name.clone()).collect();
    for (name, node) in &live {
        if needed.contains(name) {
            continue;
        }
        let outcome = if ledger::owner(&node.props) == Some(&spec.owner) {
            pass.retire(node, &pods.addresses(name).unwrap_or_default()).await
        } else if pods.has_satellite(name) {
            pass.spare(node).await
        } else {
            continue;
        };
        if let Err(fault) = outcome {
            needed.insert(name.clone());
            pass.report.evacuating.push(about(&format!("node {name}"), &fault));
        }
    }
    // They hold the quorum's settings, which the volumes need to the last.
    if is_removal && needed.is_empty() {
        pass.keep_controller().await;
    }
    Report { nodes: Some(needed), ..pass.report }
}

async fn greet(endpoint: &Endpoint) -> Result<Rest, Fault> {
    /// Some other server would not have this.
    #[derive(Deserialize)]
    struct Version {
        #[serde(rename = "rest_api_version")]
        _api: String,
    }
    let rest = endpoint.open()?;
    rest.get::<Version>(&["controller", "version"], &[]).await.map(|_| rest)
}

impl Pass<'_> {
    fn note<T>(&mut self, subject: &str, outcome: Result<T, Fault>) -> Option<T> {
        outcome.inspect_err(|it| self.report.configuring.push(about(subject, it))).ok()
    }

    async fn send(&self, node: &str, calls: impl IntoIterator<Item = Call>) -> Result<(), Fault> {
        for call in calls {
            self.rest.send(call.request(node)).await?;
        }
        Ok(())
    }

    async fn keep_controller(&mut self) {
        let outcome = self.configure_controller().await;
        self.note("the controller", outcome);
    }

    async fn configure_controller(&self) -> Result<(), Fault> {
        let path = vec!["controller", "properties"];
        let live: Props = self.rest.get(&path, &[]).await?;
        match ledger::edit_shared(&live, &self.spec.properties, &self.spec.owner)? {
            Some(edit) => self.rest.send((Method::POST, path, json!(edit))).await,
            None => Ok(()),
        }
    }

    /// Succeeds only if nothing was to be done.
    async fn keep_node<'a>(
        &self,
        node: &Satellite,
        live: Option<&'a Node>,
        pods: &Pods,
    ) -> Result<&'a Node, Fault> {
        let addresses = pods.addresses(&node.name);
        let interfaces = nodes::interfaces(node, addresses.as_deref().unwrap_or_default());
        let calls = nodes::keep(self.spec, node, &interfaces, live)?;
        let is_settled = calls.is_empty();
        self.send(&node.name, calls).await?;
        addresses?;
        match live.filter(|_| is_settled) {
            _ if interfaces.is_empty() => {
                Err(progress("its satellite has no address of a wanted family"))
            }
            None => Err(progress("it has just been written")),
            Some(it) if !it.is_online() => {
                Err(progress(&format!("it is {}", it.connection_status)))
            }
            Some(it) => Ok(it),
        }
    }

    async fn keep_pools(&mut self, node: &Satellite) {
        let subject = |pool: &str| format!("pool {pool} on {}", node.name);
        let live = self.rest.get::<Vec<Pool>>(&["nodes", &node.name, "storage-pools"], &[]).await;
        let Some(live) = self.note(&format!("the pools of {}", node.name), live) else { return };
        // A pool that has been renamed gives up its backing first.
        let mut lingering = Vec::new();
        for pool in pools::unwanted(node, &self.spec.owner, &live) {
            let name = &pool.storage_pool_name;
            let outcome = self.send(&node.name, [Call::DeletePool(name.clone())]).await;
            lingering.extend(self.note(&subject(name), outcome).is_none().then_some(pool));
        }
        for wanted in &node.pools {
            let outcome = match pools::find(&live, wanted) {
                Some(live) => self.keep_pool(&node.name, wanted, live).await,
                None => self.make_pool(&node.name, wanted, &lingering).await,
            };
            self.note(&subject(&wanted.name), outcome);
        }
    }

    async fn keep_pool(&self, node: &str, wanted: &Storage, live: &Pool) -> Result<(), Fault> {
        self.send(node, pools::keep(wanted, &self.spec.owner, live)?).await?;
        let error = live.reports.iter().find(|it| it.is_error());
        error.map_or(Ok(()), |it| Err(Fault::new(Reason::Rejected, it)))
    }

    async fn make_pool(
        &self,
        node: &str,
        wanted: &Storage,
        lingering: &[&Pool],
    ) -> Result<(), Fault> {
        pools::ensure_free(wanted, lingering)?;
        let empty: Vec<Disk> = if wanted.devices.is_empty() {
            Vec::new()
        } else {
            self.rest.get(&["physical-storage", node], &[]).await?
        };
        let outcome = self.send(node, pools::make(wanted, &self.spec.owner, &empty)?).await;
        outcome.map_err(|fault| match pools::in_use(wanted, &empty) {
            Some(device) => about(&format!("{device} is not among the node's empty disks"), &fault),
            None => fault,
        })
    }

    async fn connect(&mut self, mut all: Vec<&Satellite>) -> Result<(), Fault> {
        let pair = |it: Connection| {
            let mut names = [it.node_a, it.node_b].map(|it| it.to_lowercase());
            names.sort();
            (names, it.props)
        };
        let live: Vec<Connection> = self.rest.get(&["node-connections"], &[]).await?;
        let live: BTreeMap<_, _> = live.into_iter().map(pair).collect();
        all.sort_by_key(|it| &it.name);
        for (index, a) in all.iter().enumerate() {
            for b in &all[index + 1..] {
                let wanted = pairs::properties(&self.spec.connections, [a, b]);
                let live = live.get(&[a.name.clone(), b.name.clone()]);
                let outcome = match ledger::edit(live.unwrap_or(&Props::new()), &wanted) {
                    Ok(edit) => {
                        self.send(&a.name, edit.map(|it| Call::Connect(b.name.clone(), it))).await
                    }
                    Err(fault) => Err(fault),
                };
                self.note(&format!("the connection of {} and {}", a.name, b.name), outcome);
            }
        }
        Ok(())
    }

    /// Never succeeds: the node has gone only once a list lacks it.
    async fn retire(&self, node: &Node, addresses: &[IpAddr]) -> Result<(), Fault> {
        self.send(&node.name, nodes::follow(node, addresses)?).await?;
        if !node.has_flag("DELETE") {
            // When all leave, data would only be moved among them.
            let has_refuge = !self.spec.nodes.is_empty();
            if has_refuge {
                self.send(&node.name, nodes::evacuate(node)).await?;
            }
            let verb = if has_refuge { "evacuate" } else { "delete" };
            match self.resources(node).await? {
                0 => self.send(&node.name, [Call::Delete]).await?,
                left => return Err(progress(&format!("resources left to {verb}: {left}"))),
            }
        }
        Err(progress("it is being deleted"))
    }

    /// Succeeds if someone else's node can do without its satellite.
    async fn spare(&self, node: &Node) -> Result<(), Fault> {
        let cause = "someone else has registered it, and it has resources: evacuate it yourself";
        if self.resources(node).await? == 0 {
            Ok(())
        } else {
            Err(Fault::new(Reason::Conflict, cause))
        }
    }

    async fn resources(&self, node: &Node) -> Result<usize, Fault> {
        let all: Vec<IgnoredAny> =
            self.rest.get(&["view", "resources"], &[("nodes", &node.name)]).await?;
        Ok(all.len())
    }
}

fn progress(message: &str) -> Fault {
    Fault::new(Reason::Progressing, message)
}

fn about(subject: &str, fault: &Fault) -> Fault {
    Fault::new(fault.reason, format!("{subject}: {}", fault.message))
}

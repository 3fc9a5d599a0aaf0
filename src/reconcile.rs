//! The reconcilers, and what they share of the hub.

pub mod addon;
pub mod certificate;
mod domain;
pub mod gateway;
mod gc;
pub mod membership;
pub mod network;
mod owner;
pub mod peers;
mod records;
pub mod rehearsal;
pub mod replicator;
mod rollouts;
mod tenant;
mod vault;
mod witness;

use std::{collections::BTreeSet, sync::Arc};

use tokio::sync::Notify;

use self::{peers::Peers, records::Records};
use crate::{
    api::{
        addon::{AddOn, definition::AddOnDefinition, installation::AddOnInstallation},
        class::EdgeClass,
        condition::Fault,
        id::{ClusterId, ClusterName},
        member::MemberCluster,
        mirror::Mirror,
        network::class::NetworkClass,
        rollout::MirrorRollout,
    },
    cluster::{Health, Mandate, Registry, Share, kubeconfig::Leeway},
    delivery::EventWriter,
    plan::marks::Installation,
    runtime::Tasks,
};

/// What tells one Weir from another.
pub struct Setup {
    pub installation: String,
    /// Weir's own namespace.
    pub namespace: String,
    pub leeway: Leeway,
}

/// The hub, once it has answered.
pub struct Hub {
    pub installation: Installation,
    pub namespace: Arc<str>,
    pub leeway: Leeway,
    pub registry: Arc<Registry>,
    pub members: Records<MemberCluster>,
    pub mirrors: Records<Mirror>,
    pub rollouts: Records<MirrorRollout>,
    pub classes: Records<EdgeClass>,
    pub network_classes: Records<NetworkClass>,
    pub definitions: Records<AddOnDefinition>,
    pub addons: Records<AddOn>,
    pub addon_installations: Records<AddOnInstallation>,
    pub events: EventWriter,
    pub peers: Peers,
    pub tasks: Tasks,
}

impl Hub {
    /// Waits for the hub's first answer, and pins it. `on_fault` says whether to wait on.
    pub async fn meet<E>(
        setup: Setup,
        registry: Arc<Registry>,
        tasks: Tasks,
        on_fault: impl Fn(Fault) -> Result<(), E>,
    ) -> Result<Arc<Self>, E> {
        let id = first_answer(&registry, on_fault).await?;
        registry.hub().admit(Some(Ok(id.clone())));
        Ok(Arc::new(Self {
            installation: Installation::new(&setup.installation, id),
            namespace: setup.namespace.into(),
            leeway: setup.leeway,
            members: Records::start(registry.hub()),
            mirrors: Records::start(registry.hub()),
            rollouts: Records::start(registry.hub()),
            classes: Records::start(registry.hub()),
            network_classes: Records::start(registry.hub()),
            definitions: Records::start(registry.hub()),
            addons: Records::start(registry.hub()),
            addon_installations: Records::start(registry.hub()),
            events: EventWriter::start(&tasks),
            peers: Peers::default(),
            registry,
            tasks,
        }))
    }

    /// The leader's. Without it a reconciler keeps its caches and plans current, and puts off every write. It
    /// must take them up again on a grant.
    pub fn mandate(&self) -> &Mandate {
        &self.registry.hub().mandate
    }

    /// It has the mandates for all that is written for an upstream, and the same holds of those.
    pub fn share(&self) -> &Share {
        &self.registry.hub().share
    }

    /// The names that replicas divide. `None` until they have been listed.
    pub fn member_names(&self) -> Option<BTreeSet<ClusterName>> {
        let names = self.members.watch.has_listed().then(|| self.members.watch.names(None))?;
        Some(
            names
                .iter()
                .filter_map(|it| ClusterName::new(&it.name))
                .chain([ClusterName::hub()])
                .collect(),
        )
    }
}

async fn first_answer<E>(
    registry: &Registry,
    on_fault: impl Fn(Fault) -> Result<(), E>,
) -> Result<ClusterId, E> {
    let changed = Arc::new(Notify::new());
    let notify = changed.clone();
    registry.subscribe(move |_| notify.notify_one());
    loop {
        match (registry.hub().found(), registry.hub().health()) {
            (Some(found), _) => return Ok(found.id),
            (None, Health::Down(fault)) => on_fault(fault)?,
            (None, _) => {}
        }
        changed.notified().await;
    }
}

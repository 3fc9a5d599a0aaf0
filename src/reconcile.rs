//! The reconcilers, and what they share of the hub.

mod gc;
pub mod membership;
mod records;
pub mod replicator;

use std::sync::Arc;

use self::records::Records;
use crate::{
    api::{member::MemberCluster, mirror::Mirror},
    cluster::Registry,
    plan::marks::Installation,
    runtime::Tasks,
};

/// The hub, once it has answered.
pub struct Hub {
    pub installation: Installation,
    /// Weir's own namespace.
    pub namespace: Arc<str>,
    pub registry: Arc<Registry>,
    pub members: Records<MemberCluster>,
    pub mirrors: Records<Mirror>,
    pub tasks: Tasks,
}

impl Hub {
    pub fn start(
        installation: Installation,
        namespace: &str,
        registry: Arc<Registry>,
        tasks: Tasks,
    ) -> Arc<Self> {
        Arc::new(Self {
            installation,
            namespace: namespace.into(),
            members: Records::start(registry.hub()),
            mirrors: Records::start(registry.hub()),
            registry,
            tasks,
        })
    }
}

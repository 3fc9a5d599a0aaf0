//! What a member that is being removed still waits for.

use kube::ResourceExt;

use super::Networks;
use crate::{
    api::{
        id::ClusterName,
        member::{MemberCluster, OnRemoval},
    },
    reconcile::membership::{Resident, Stay},
    runtime::watch::Unready,
};

impl Resident for Networks {
    fn stay(&self, member: &MemberCluster) -> Stay {
        let (classes, how) = (&self.hub.network_classes, member.spec.on_removal);
        let name = ClusterName::new(&member.name_any()).filter(|_| member.pinned_id().is_some());
        let Some(name) = name else { return Stay::Over };
        let footprints =
            classes.all().into_iter().filter_map(|it| Some(it.status.as_ref()?.footprint.clone()));
        let mut reached = footprints.flat_map(|it| {
            it.upstreams
                .into_iter()
                .chain(it.clusters.into_iter().filter(|_| how == OnRemoval::Delete))
        });
        if classes.watch.has_listed() && !reached.any(|it| it == name.as_str()) {
            return Stay::Over;
        }
        let Some(wiring) = self.wiring() else { return Stay::Undecided };
        let copies = self.steward.stay((&name, member), &wiring.classes.members, &wiring.ways);
        // A cluster that cannot be reached keeps its finalizers: nothing else could ever remove it.
        copies.unwrap_or_else(|| match wiring.tenants.get(&name) {
            Some(feeds) if feeds.holds_any() => {
                Stay::For("some of its networks' objects still have Weir's finalizer".into())
            }
            Some(feeds) if feeds.blindness() == Some(Unready::Pending) => Stay::Undecided,
            _ => Stay::Over,
        })
    }
}

//! What a member that is being removed still waits for.

use kube::ResourceExt;

use super::{Replicator, wiring::Wiring};
use crate::{
    api::{
        id::ClusterName,
        member::{MemberCluster, OnRemoval},
    },
    cluster::Health,
    reconcile::membership::{Resident, Stay},
    runtime::watch::Unready,
};

impl Resident for Replicator {
    fn stay(&self, member: &MemberCluster) -> Stay {
        let Some(name) = ClusterName::new(&member.name_any()) else { return Stay::Over };
        let lists_it = |names: &[String]| names.iter().any(|it| it == name.as_str());
        let mirrors = self.hub.mirrors.all();
        let may_hold = mirrors
            .iter()
            .filter_map(|it| it.status.as_ref())
            .any(|it| lists_it(&it.footprint.upstreams));
        let deletes = member.spec.on_removal == OnRemoval::Delete;
        let is_idle = self.hub.mirrors.watch.has_listed() && !may_hold && !deletes;
        if member.pinned_id().is_none() || is_idle {
            return Stay::Over;
        }
        let Some(wiring) = self.wiring() else { return Stay::Undecided };
        let copies = self.steward.stay((&name, member), &wiring.routes.members, &wiring.ways);
        copies.unwrap_or_else(|| holds_left(&wiring, &name))
    }
}

/// A cluster that cannot be reached keeps its finalizers: nothing else could ever remove it.
fn holds_left(wiring: &Wiring, member: &ClusterName) -> Stay {
    let Some(feeds) =
        wiring.feeds.get(member).filter(|it| !matches!(it.cluster.health(), Health::Down(_)))
    else {
        return Stay::Over;
    };
    for (kind, watch) in &feeds.holds {
        match watch.readiness() {
            Err(Unready::Pending) => return Stay::Undecided,
            Ok(_) if watch.len() > 0 => {
                return Stay::For(format!(
                    "some of its objects of the kind {kind} still have Weir's finalizer"
                ));
            }
            _ => {}
        }
    }
    Stay::Over
}

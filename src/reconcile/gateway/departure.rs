//! What a member that is being removed still waits for.

use kube::ResourceExt;

use super::Gateways;
use crate::{
    api::{
        id::ClusterName,
        member::{MemberCluster, OnRemoval},
    },
    reconcile::membership::{Resident, Stay},
};

impl Resident for Gateways {
    fn stay(&self, member: &MemberCluster) -> Stay {
        let (classes, deletes) =
            (&self.hub.classes.watch, member.spec.on_removal == OnRemoval::Delete);
        let name = ClusterName::new(&member.name_any())
            .filter(|_| deletes && member.pinned_id().is_some());
        let Some(name) = name.filter(|_| !classes.has_listed() || classes.len() > 0) else {
            return Stay::Over;
        };
        let Some(wiring) = self.wiring() else { return Stay::Undecided };
        let copies = self.steward.stay((&name, member), &wiring.classes.members, &wiring.ways);
        let is_releasing =
            self.desk(&name).is_some_and(|desk| !desk.inbox.lock().releasing.is_empty());
        copies.unwrap_or(if is_releasing { Stay::Undecided } else { Stay::Over })
    }
}

//! What a member that is being removed waits for among the owners' copies.

use std::collections::HashMap;

use super::Steward;
use crate::{
    api::{
        id::ClusterName,
        member::{MemberCluster, OnRemoval, Role},
        owner::Owning,
    },
    plan::Owner,
    reconcile::{
        membership::Stay,
        owner::{Members, Ways},
    },
};

impl<K: Owning> Steward<K> {
    /// `None` once the wiring knows that the member leaves, and no copy holds it up.
    pub fn stay(
        &self,
        (name, member): (&ClusterName, &MemberCluster),
        members: &Members,
        ways: &HashMap<Owner, Ways>,
    ) -> Option<Stay> {
        if member.spec.suspend {
            let cause =
                "it has copies to delete or finalizers to take off, but spec.suspend is true";
            return Some(Stay::For(cause.into()));
        }
        let how = member.spec.on_removal;
        if !members.is_leaving(name, how) || self.backlog.is_open() {
            return Some(Stay::Undecided);
        }
        let mut all: Vec<_> = ways.iter().filter(|_| how == OnRemoval::Delete).collect();
        // So that the member's status names the same owner each time.
        all.sort_by_key(|(owner, _)| *owner);
        let is_upstream = member.has_role(Role::Upstream);
        all.into_iter()
            .find_map(|(owner, ways)| ways.stay(owner, name, is_upstream, members, &self.delivery))
    }
}

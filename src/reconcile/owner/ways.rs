//! One owner's outlets, and how its watches stood when they were opened.

use std::{collections::BTreeSet, sync::Arc};

use super::{Charter, Members, Reach};
use crate::{
    api::{
        condition::{Fault, Reason},
        id::{ClusterName, Kind},
        owner::Problem,
    },
    delivery::{Delivery, Outlet},
    plan::{Owner, marks::Provenance},
    reconcile::membership::Stay,
    runtime::watch::Unready,
};

#[derive(Default)]
pub struct Ways {
    pub outlets: Vec<Arc<Outlet>>,
    /// Those for what the owner publishes in its upstreams.
    published: Vec<Arc<Outlet>>,
    /// Those that are watched only for what an earlier spec left, each with the part of the
    /// footprint that stays until it is clear.
    pub leftovers: Vec<(Arc<Outlet>, Reach)>,
    /// The edges that it no longer needs, and for which something is left that no outlet here shows.
    pub lingering: BTreeSet<ClusterName>,
    /// Some watch had not answered yet.
    pub pending: bool,
    /// Some upstream may have something of the owner's that no outlet shows.
    pub is_blind_upstream: bool,
    /// Those of whole clusters and kinds.
    pub problems: BTreeSet<Problem>,
    /// What is no problem, but worth saying.
    pub remark: Option<String>,
}

impl Ways {
    /// None yet, but with the members that the owner still waits for.
    pub fn of<K>(charter: &Charter<K>) -> Self {
        let mut ways = Self::default();
        for matched in [&charter.upstreams, &charter.edges] {
            ways.pending |= matched.joining;
            for (cluster, cause) in &matched.unmet {
                let fault = Fault::new(Reason::ClusterNotReady, cause);
                ways.note(cluster, Some(Unready::Failed(fault)));
            }
        }
        ways
    }

    /// Whether part of the fleet is out of sight.
    pub fn is_partial(&self) -> bool {
        self.problems.iter().any(Problem::obscures)
    }

    pub fn note(&mut self, cluster: &ClusterName, unready: Option<Unready>) {
        match unready {
            None => {}
            Some(Unready::Pending) => self.pending = true,
            Some(Unready::Failed(fault)) => {
                self.problems.insert(Problem::of_cluster(cluster, &fault));
            }
        }
    }

    /// Adds an outlet on an edge. With `is_optional`, the edge may lack its kind.
    pub fn add_on_edge(&mut self, needed: &Reach, outlet: &Arc<Outlet>, is_optional: bool) {
        let (kind, edge) = (&outlet.kind, &outlet.cluster.name);
        if needed.kinds.contains(kind) && needed.clusters.contains(edge) {
            return self.add(outlet, is_optional);
        }
        let (kinds, clusters) = ([kind.clone()].into(), [edge.clone()].into());
        self.add_leftover(outlet, Reach { kinds, clusters, ..Reach::default() });
    }

    /// Adds an outlet on an upstream, which may lack its kind.
    pub fn add_on_upstream(&mut self, outlet: &Arc<Outlet>, has_left: bool) {
        let name = &outlet.cluster.name;
        self.note(name, outlet.readiness().err().filter(|it| !it.lacks_kind()));
        self.published.push(outlet.clone());
        if has_left {
            let keeps = Reach { upstreams: [name.clone()].into(), ..Reach::default() };
            self.leftovers.push((outlet.clone(), keeps));
        }
    }

    pub fn add(&mut self, outlet: &Arc<Outlet>, is_optional: bool) {
        let unready = outlet.readiness().err().filter(|it| !(is_optional && it.lacks_kind()));
        self.note(&outlet.cluster.name, unready);
        self.outlets.push(outlet.clone());
    }

    pub fn add_leftover(&mut self, outlet: &Arc<Outlet>, keeps: Reach) {
        let unready = outlet.readiness().err().and_then(|it| for_leftovers(it, &outlet.kind));
        self.note(&outlet.cluster.name, unready);
        self.outlets.push(outlet.clone());
        self.leftovers.push((outlet.clone(), keeps));
    }

    /// Whether a member that leaves with all its copies, on it and from it, still has some.
    pub fn stay(
        &self,
        owner: &Owner,
        member: &ClusterName,
        is_upstream: bool,
        members: &Members,
        delivery: &Delivery,
    ) -> Option<Stay> {
        let is_waited_for = |outlet: &&Arc<Outlet>| {
            let is_on_it = outlet.cluster.name == *member;
            let counts = |from: &Provenance| {
                members.answers_for(from) && (is_on_it || from.source.cluster == *member)
            };
            (is_on_it || is_upstream) && !delivery.is_clear(owner, outlet, counts)
        };
        // What was published in a tenant that is gone for good must not keep it for ever.
        let is_in_reach = |it: &&Arc<Outlet>| it.cluster.name == *member && it.failure().is_none();
        let mut outlets = self.outlets.iter().chain(self.published.iter().filter(is_in_reach));
        let edge = &outlets.find(is_waited_for)?.cluster.name;
        Some(Stay::For(format!(
            "{owner} has yet to delete its copies on {edge}; spec.onRemoval: Keep would end the wait"
        )))
    }
}

/// What `unready` means for a place that is watched only for the copies that an earlier spec left.
fn for_leftovers(unready: Unready, kind: &Kind) -> Option<Unready> {
    match unready {
        _ if unready.lacks_kind() => None,
        Unready::Failed(Fault { reason: Reason::Forbidden, message }) => {
            Some(Unready::Failed(Fault::new(
                Reason::Forbidden,
                format!(
                    "cannot look for old copies of {kind}; grant the right or, if there are none, take the kind out of status.footprint.kinds, by `kubectl edit --subresource status`: {message}"
                ),
            )))
        }
        other => Some(other),
    }
}

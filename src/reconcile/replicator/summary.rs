//! A Mirror's status. Pure.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use super::{
    ledger::{PROBLEM_LIMIT, Tally},
    routes::{Reach, Route, Standing},
};
use crate::api::{
    condition::{self, Reason},
    mirror::{Mirror, MirrorStatus, Problem},
    policy::HeldDeletions,
};

/// How far a Mirror has come, once all its sources have been planned.
pub struct Progress<'a> {
    pub tally: Tally,
    /// The problems of whole clusters and kinds.
    pub wide: &'a BTreeSet<Problem>,
    /// Where it may still have copies.
    pub reach: Reach,
    pub held_deletions: HeldDeletions,
}

/// The status of a Mirror whose copies stay as they are. Its counts are those last known.
pub fn held(mirror: &Mirror, route: &Route, now: Timestamp) -> MirrorStatus {
    let mut status = mirror.status.clone().unwrap_or_default();
    let (reason, message) = match &route.standing {
        Standing::Suspended => {
            (Reason::Suspended, "spec.suspend is true: the copies stay as they are")
        }
        Standing::Deleting => (Reason::Deleting, "reading the clusters"),
        Standing::Invalid(fault) => (fault.reason, &*fault.message),
        _ => {
            status.footprint = route.recorded.and(&route.needed).footprint();
            (Reason::Progressing, "reading the clusters")
        }
    };
    status.problems.clear();
    status.conditions = vec![condition::ready(
        &status.conditions,
        reason,
        message,
        mirror.metadata.generation,
        now,
    )];
    status
}

pub fn acting(mirror: &Mirror, route: &Route, progress: Progress, now: Timestamp) -> MirrorStatus {
    let Progress { tally, wide, reach, held_deletions } = progress;
    let Tally { sources, copies, synced, failed, pending, leaving, problems, .. } = tally;
    let problems = most_telling(wide, problems);
    let delay = &mirror.spec.deletion.delay;
    let delay = if delay == "0s" { String::new() } else { format!(", after a delay of {delay}") };
    let left = format!("left to delete, namespaces included: {leaving}{delay}");
    let (reason, message) = match problems.first() {
        _ if held_deletions.count > 0 => {
            let (count, name) = (held_deletions.count, &route.owner.name);
            (
                Reason::DeletionsHeld,
                format!(
                    "{count} deletions are held: undo their cause, or run `weir approve mirror/{name}`"
                ),
            )
        }
        first if route.standing == Standing::Deleting => {
            let waits = first.map(|problem| format!("; waiting for {problem}")).unwrap_or_default();
            (Reason::Deleting, format!("{left}{waits}"))
        }
        Some(first) => {
            (Reason::parse(&first.reason).unwrap_or(Reason::Rejected), first.to_string())
        }
        None if leaving > 0 => (Reason::Progressing, left),
        None => {
            if let Some(message) = no_clusters(route) {
                (Reason::NoClusters, message)
            } else {
                let note = stranger(route).map(|it| format!("; {it}")).unwrap_or_default();
                let done = synced == copies && pending == 0 && reach == route.needed;
                let reason = if done { Reason::Synced } else { Reason::Progressing };
                (reason, format!("{synced} of {copies} copies are in sync{note}"))
            }
        }
    };
    let old = mirror.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let conditions = vec![condition::ready(old, reason, &message, mirror.metadata.generation, now)];
    MirrorStatus {
        sources,
        copies,
        synced,
        failed,
        problems,
        held_deletions,
        footprint: reach.footprint(),
        conditions,
    }
}

/// An outage has the member's own condition to show it, so other problems go first. Those of
/// whole clusters leave room for those of sources.
fn most_telling(wide: &BTreeSet<Problem>, of_sources: BTreeSet<Problem>) -> Vec<Problem> {
    let is_outage =
        |problem: &Problem| Reason::parse(&problem.reason) == Some(Reason::ClusterNotReady);
    let mut problems: Vec<_> = wide.iter().cloned().collect();
    problems.sort_by_key(is_outage);
    problems.truncate(PROBLEM_LIMIT - of_sources.len().min(PROBLEM_LIMIT / 2));
    problems.extend(of_sources.into_iter().take(PROBLEM_LIMIT - problems.len()));
    problems.sort_by_key(is_outage);
    problems
}

pub fn no_clusters(route: &Route) -> Option<String> {
    let sides = [(&route.upstreams, "from", "Upstream"), (&route.edges, "to", "Downstream")];
    let (_, field, role) = sides.into_iter().find(|(matched, ..)| matched.is_empty())?;
    Some(format!("spec.{field}.clusters selects no cluster with the role {role}"))
}

/// Names the first cluster that the spec names in vain. It is no problem: it may be yet to join.
pub fn stranger(route: &Route) -> Option<String> {
    let spec = &route.mirror.spec;
    let sides = [
        (&spec.from.clusters, &route.upstreams, "upstream"),
        (&spec.to.clusters, &route.edges, "edge"),
    ];
    sides.into_iter().find_map(|(selector, matched, role)| {
        let is_matched = |name: &&String| {
            matched.pinned.iter().chain(matched.unmet.keys()).any(|it| it.as_str() == *name)
        };
        Some(format!(
            "{} is no selected {role}",
            selector.names.iter().flatten().find(|it| !is_matched(it))?
        ))
    })
}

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
};

/// How far a Mirror has come, once all its sources have been planned.
pub struct Progress<'a> {
    pub tally: Tally,
    /// The problems of whole clusters and kinds.
    pub wide: &'a BTreeSet<Problem>,
    /// Where it may still have copies.
    pub reach: Reach,
}

/// The status of a Mirror whose copies stay as they are. Its counts are those last known.
pub fn held(mirror: &Mirror, route: &Route, now: Timestamp) -> MirrorStatus {
    let mut status = mirror.status.clone().unwrap_or_default();
    let (reason, message) = match &route.standing {
        Standing::Suspended => {
            (Reason::Suspended, "spec.suspend is true: the copies stay as they are")
        }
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
    let Progress { tally, wide, reach } = progress;
    let Tally { sources, copies, synced, failed, pending, leaving, problems } = tally;
    let problems: Vec<_> = wide.iter().cloned().chain(problems).take(PROBLEM_LIMIT).collect();
    let no_clusters = |field, role| {
        (
            Reason::NoClusters,
            format!("spec.{field}.clusters selects no cluster with the role {role}"),
        )
    };
    let (reason, message) = match problems.first() {
        first if route.standing == Standing::Deleting => {
            let waits = first.map(|problem| format!("; waiting for {problem}")).unwrap_or_default();
            (Reason::Deleting, format!("{leaving} copies are left to delete{waits}"))
        }
        Some(first) => {
            (Reason::parse(&first.reason).unwrap_or(Reason::Rejected), first.to_string())
        }
        None if leaving > 0 => {
            (Reason::Progressing, format!("{leaving} copies are left to delete"))
        }
        None if route.upstreams.is_empty() => no_clusters("from", "Upstream"),
        None if route.edges.is_empty() => no_clusters("to", "Downstream"),
        None => {
            let done = synced == copies && pending == 0 && reach == route.needed;
            let reason = if done { Reason::Synced } else { Reason::Progressing };
            (reason, format!("{synced} of {copies} copies are in sync"))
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
        footprint: reach.footprint(),
        conditions,
    }
}

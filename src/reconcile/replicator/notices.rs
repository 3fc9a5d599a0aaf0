//! The Events that tell a source's own people of its problems. Pure.

use std::collections::BTreeSet;

use super::planner::Draft;
use crate::{
    api::{condition::Reason, id::ObjectRef, owner::Problem},
    delivery::{Outcome, Report, Warning},
    reconcile::owner::Tallies,
    reconcile::tenant::for_a_tenant,
};

/// For one source, however many edges it fails on.
const LIMIT: usize = 3;

/// `is_edit` says that the source has just changed. Only then is an edge's outage its concern.
pub fn warnings(
    source: &ObjectRef,
    draft: &Draft,
    report: &Report,
    tallies: &Tallies,
    is_edit: bool,
) -> Vec<Warning> {
    let Some(claim) = draft.claims.first() else { return Vec::new() };
    let blocked =
        draft.plan.wanted.iter().zip(&report.wanted).filter_map(|((edge, _), (outcome, _))| {
            match outcome {
                Outcome::Blocked(fault) => Some(Problem::of_cluster(edge, fault)),
                _ => None,
            }
        });
    let problems = tallies.values().flat_map(|tally| tally.problems.iter().cloned()).chain(blocked);
    let words = problems.filter_map(|problem| {
        let reason = Reason::parse(&problem.reason)
            .filter(|it| is_edit || *it != Reason::ClusterNotReady)?;
        let cause = if source.cluster.is_hub() {
            &problem.message
        } else {
            for_a_tenant(reason, &problem.message)
        };
        let message = match reason {
            Reason::OverLimit => format!("{}: {cause}", source.cluster),
            _ => format!("{}: {cause}", problem.cluster),
        };
        Some((message, problem.reason))
    });
    let warning = |(message, reason)| Warning {
        cluster: source.cluster.clone(),
        gvk: claim.gvk.clone(),
        object: source.name.clone(),
        uid: claim.source.uid.clone(),
        reason,
        message,
    };
    words.collect::<BTreeSet<_>>().into_iter().take(LIMIT).map(warning).collect()
}

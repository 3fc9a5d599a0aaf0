//! An owner's status. Pure.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use super::{
    Account, Charter, Standing,
    ledger::{PROBLEM_LIMIT, Tally},
};
use crate::api::{
    condition::{self, Reason},
    owner::{OwnerStatus, Owning, Problem},
    policy::HeldDeletions,
};

/// The status of an owner whose copies stay as they are. Its counts are those last known.
pub fn held<K: Owning>(record: &K, charter: &Charter<K>, now: Timestamp) -> OwnerStatus {
    let mut status = record.status().cloned().unwrap_or_default();
    let (reason, message) = match &charter.standing {
        Standing::Suspended => {
            (Reason::Suspended, "spec.suspend is true: the copies stay as they are")
        }
        Standing::Deleting => (Reason::Deleting, "reading the clusters"),
        Standing::Invalid(fault) => (fault.reason, &*fault.message),
        _ => {
            status.footprint = charter.reach().footprint();
            (Reason::Progressing, "reading the clusters")
        }
    };
    status.problems.clear();
    status.conditions =
        vec![condition::ready(&status.conditions, reason, message, record.meta().generation, now)];
    status
}

/// The status once all its sources have been planned.
pub fn acting<K: Owning>(
    record: &K,
    charter: &Charter<K>,
    (account, held_deletions): (Account, HeldDeletions),
    now: Timestamp,
) -> OwnerStatus {
    let Account { tally, problems: wide, remark, beyond, .. } = account;
    let reach = charter.needed.and(&(&beyond).into());
    let Tally { sources, copies, synced, failed, pending, leaving, problems, .. } = tally;
    let problems = most_telling(&wide, problems);
    let delay = record.deletion().delay;
    let delay = if delay == "0s" { String::new() } else { format!(", after a delay of {delay}") };
    let left = format!("left to delete, namespaces included: {leaving}{delay}");
    let cause = remark.as_ref().map(|it| format!("; {it}")).unwrap_or_default();
    let (reason, message) = match problems.first() {
        _ if held_deletions.count > 0 => {
            let (count, owner) = (held_deletions.count, charter.owner.to_string().to_lowercase());
            (
                Reason::DeletionsHeld,
                format!(
                    "{count} deletions are held: undo their cause, or run `weir approve {owner}`"
                ),
            )
        }
        first if charter.standing == Standing::Deleting => {
            let waits = first.map_or(cause, |problem| format!("; waiting for {problem}"));
            (Reason::Deleting, format!("{left}{waits}"))
        }
        Some(first) => {
            (Reason::parse(&first.reason).unwrap_or(Reason::Rejected), first.to_string())
        }
        None if leaving > 0 => (Reason::Progressing, left + &cause),
        None => {
            if let Some(message) = no_clusters(charter) {
                (Reason::NoClusters, message)
            } else {
                let note =
                    stranger(charter).or(remark).map(|it| format!("; {it}")).unwrap_or_default();
                let done = synced == copies && pending == 0 && reach == charter.needed;
                let reason = if done { Reason::Synced } else { Reason::Progressing };
                (reason, format!("{synced} of {copies} copies are in sync{note}"))
            }
        }
    };
    let old = record.status().map_or(&[][..], |status| &status.conditions);
    let conditions = vec![condition::ready(old, reason, &message, record.meta().generation, now)];
    OwnerStatus {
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
    let mut problems: Vec<_> = wide.iter().cloned().collect();
    problems.sort_by_key(Problem::is_outage);
    problems.truncate(PROBLEM_LIMIT - of_sources.len().min(PROBLEM_LIMIT / 2));
    problems.extend(of_sources.into_iter().take(PROBLEM_LIMIT - problems.len()));
    problems.sort_by_key(Problem::is_outage);
    problems
}

pub fn no_clusters<K: Owning>(charter: &Charter<K>) -> Option<String> {
    let [(from, _), (to, _)] = charter.record.selectors();
    let sides = [(&charter.upstreams, from, "Upstream"), (&charter.edges, to, "Downstream")];
    let (_, field, role) = sides.into_iter().find(|(matched, ..)| matched.is_empty())?;
    Some(format!("spec.{field} matches none of the clusters whose role is {role}"))
}

/// Names the first cluster that the spec names in vain. It is no problem: it may be yet to join.
pub fn stranger<K: Owning>(charter: &Charter<K>) -> Option<String> {
    let [(_, from), (_, to)] = charter.record.selectors();
    let sides = [(from, &charter.upstreams, "upstream"), (to, &charter.edges, "edge")];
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

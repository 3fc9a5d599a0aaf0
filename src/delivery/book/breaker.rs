//! The deletion breaker: holds an owner's inferred deletions when they are too many.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use super::Book;
use crate::{
    api::{
        id::{ClusterName, ObjectRef},
        policy::{HeldDeletions, HeldGroup},
    },
    plan::{Origin, Owner, names},
};

const GROUPS: usize = 20;
const EXAMPLES: usize = 3;

/// One command can relabel many things, one after another. So deletions that are within the limit
/// wait for a pause, though not for ever, and those let pass count on for a while.
const PAUSE: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const MEMORY: Duration = Duration::from_mins(1);

/// What an owner allows, and how it stands.
pub struct Limits<'a> {
    pub count: u32,
    /// Of its copies on any one edge.
    pub percent: Option<u32>,
    /// The token of a set that may go whatever its size.
    pub approved: Option<&'a str>,
    pub generation: Option<i64>,
    /// The generation at which the breaker tripped, as the owner's status has it.
    pub tripped_at: Option<i64>,
    /// Part of the fleet is out of sight.
    pub is_partial: bool,
}

/// Each copy with its UID, so that an old approval does not fit the copies' successors.
type Inferred = BTreeSet<(ObjectRef, Box<str>)>;

/// When, and on which edge, deletions were let pass without approval.
pub type Passed = Vec<(Instant, ClusterName)>;

impl Book {
    /// Decides on all of the owner's inferred deletions at once. Returns those that stay held, and
    /// the origins of those that may now go; or `None` if more may be coming.
    ///
    /// A tripped breaker stays so while the set shrinks, as it does while its cause is being
    /// undone. Only an edit of the owner has it weighed anew, and only with the whole fleet in sight.
    pub fn settle(
        &mut self,
        owner: &Owner,
        limits: &Limits,
    ) -> Option<(HeldDeletions, Vec<Origin>)> {
        let (mut inferred, mut origins, mut ages) = (Inferred::new(), Vec::new(), BTreeSet::new());
        for (origin, entry) in &self.entries {
            for (place, doom) in &entry.doomed {
                if doom.removal.owner == *owner && doom.is_inferred(place) {
                    inferred.insert((place.clone(), doom.removal.uid.clone()));
                    ages.insert(doom.since.elapsed());
                    origins.extend((origins.last() != Some(origin)).then(|| origin.clone()));
                }
            }
        }
        self.passed.retain(|_, passed| {
            passed.retain(|(at, _)| at.elapsed() < MEMORY);
            !passed.is_empty()
        });
        let latch = limits.tripped_at.filter(|_| limits.is_partial);
        if inferred.is_empty() {
            return Some((
                HeldDeletions { generation: latch, ..HeldDeletions::default() },
                origins,
            ));
        }

        let held = HeldDeletions { generation: latch.or(limits.generation), ..describe(&inferred) };
        if limits.approved != Some(&held.token) {
            let passed = self.passed.get(owner).map_or(&[][..], Vec::as_slice);
            if limits.tripped_at.is_some_and(|at| Some(at) == held.generation)
                || inferred.len() + passed.len() > limits.count as usize
                || limits
                    .percent
                    .is_some_and(|percent| self.exceeds_share(owner, &inferred, passed, percent))
            {
                return Some((held, Vec::new()));
            }
            if ages.first() < Some(&PAUSE) && ages.last() < Some(&LONGEST_WAIT) {
                return None;
            }
            let passing = inferred.iter().map(|(place, _)| (Instant::now(), place.cluster.clone()));
            self.passed.entry(owner.clone()).or_default().extend(passing);
        }
        for origin in &origins {
            for (place, doom) in
                self.entries.get_mut(origin).into_iter().flat_map(|entry| &mut entry.doomed)
            {
                doom.cleared |= doom.removal.owner == *owner && doom.is_inferred(place);
            }
        }
        Some((HeldDeletions::default(), origins))
    }

    fn exceeds_share(
        &self,
        owner: &Owner,
        inferred: &Inferred,
        passed: &[(Instant, ClusterName)],
        percent: u32,
    ) -> bool {
        let mut shares = BTreeMap::<&ClusterName, (u64, u64)>::new();
        for (place, _) in inferred {
            shares.entry(&place.cluster).or_default().0 += 1;
        }
        for (_, cluster) in passed {
            shares
                .entry(cluster)
                .and_modify(|(doomed, copies)| (*doomed, *copies) = (*doomed + 1, *copies + 1));
        }
        for (origin, entry) in &self.entries {
            for place in entry.places.iter().filter(|place| !place.kind.is_namespace()) {
                let is_owners = || {
                    self.copy_of(origin, place).is_some_and(|(_, it)| it.marks.from.owner == *owner)
                };
                if let Some((_, copies)) = shares.get_mut(&place.cluster).filter(|_| is_owners()) {
                    *copies += 1;
                }
            }
        }
        shares.values().any(|(doomed, copies)| doomed * 100 > copies * u64::from(percent))
    }
}

fn describe(inferred: &Inferred) -> HeldDeletions {
    let mut groups = BTreeMap::<_, HeldGroup>::new();
    let mut lines = Vec::new();
    for (place, uid) in inferred {
        lines.push(format!("{place} {uid}"));
        let (cluster, kind) = (place.cluster.to_string(), place.kind.to_string());
        let empty = HeldGroup { cluster, kind, ..HeldGroup::default() };
        let group = groups.entry((&place.cluster, &place.kind)).or_insert(empty);
        group.count += 1;
        if group.examples.len() < EXAMPLES {
            group.examples.push(place.name.to_string());
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    let count = groups.iter().map(|group| group.count).sum();
    groups.sort_by_key(|group| std::cmp::Reverse(group.count));
    groups.truncate(GROUPS);
    HeldDeletions {
        count,
        token: names::hash(lines.join("\n").as_bytes(), 8),
        groups,
        generation: None,
    }
}

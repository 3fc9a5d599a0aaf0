//! The deletion breaker: holds an owner's inferred deletions when they are too many.

use std::collections::{BTreeMap, BTreeSet};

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

/// What an owner allows.
pub struct Limits<'a> {
    pub count: u32,
    /// Of its copies on any one edge.
    pub percent: Option<u32>,
    /// The token of a set that may go whatever its size.
    pub approved: Option<&'a str>,
    /// The breaker has tripped, and part of the fleet is out of sight. What is in sight may
    /// only seem few.
    pub latched: bool,
}

/// Each copy with its UID, so that an old approval does not fit the copies' successors.
type Inferred = BTreeSet<(ObjectRef, Box<str>)>;

impl Book {
    /// Decides on all of the owner's inferred deletions at once. Returns those that stay held,
    /// and the origins of those that may now go.
    pub fn settle(&mut self, owner: &Owner, limits: &Limits) -> (HeldDeletions, Vec<Origin>) {
        let mut inferred = Inferred::new();
        let mut origins = Vec::new();
        for (origin, entry) in &self.entries {
            let ours = entry
                .doomed
                .iter()
                .filter(|(place, it)| it.removal.owner == *owner && it.is_inferred(place));
            let before = inferred.len();
            inferred.extend(ours.map(|(place, doom)| (place.clone(), doom.removal.uid.clone())));
            if inferred.len() > before {
                origins.push(origin.clone());
            }
        }
        if inferred.is_empty() {
            return (HeldDeletions::default(), origins);
        }
        let held = describe(&inferred);
        let trips = limits.latched
            || held.count > limits.count
            || limits.percent.is_some_and(|percent| self.exceeds_share(owner, &inferred, percent));
        if trips && limits.approved != Some(&held.token) {
            return (held, Vec::new());
        }
        for origin in &origins {
            let dooms = self
                .entries
                .get_mut(origin)
                .into_iter()
                .flat_map(|entry| entry.doomed.values_mut());
            dooms.filter(|doom| doom.removal.owner == *owner).for_each(|doom| doom.cleared = true);
        }
        (HeldDeletions::default(), origins)
    }

    fn exceeds_share(&self, owner: &Owner, inferred: &Inferred, percent: u32) -> bool {
        let mut shares = BTreeMap::<&ClusterName, (u64, u64)>::new();
        for (place, _) in inferred {
            shares.entry(&place.cluster).or_default().0 += 1;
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
    HeldDeletions { count, token: names::hash(lines.join("\n").as_bytes(), 8), groups }
}

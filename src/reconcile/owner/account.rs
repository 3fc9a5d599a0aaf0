//! How far one owner is with one replica's upstreams. Its status and its breaker go by the sum. Pure.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Charter, Reach, Tally, ledger::PROBLEM_LIMIT};
use crate::{
    api::{
        digest,
        owner::{Footprint, Owning, Problem},
    },
    delivery::Demand,
};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Account {
    /// See [`basis`]. Accounts add up only if theirs is the same.
    pub basis: String,
    pub tally: Tally,
    /// The first few of whole clusters and kinds.
    pub problems: BTreeSet<Problem>,
    /// Part of the fleet is out of sight.
    pub is_partial: bool,
    pub remark: Option<String>,
    /// Where it may have copies or finalizers, though it needs none there.
    pub beyond: Footprint,
    /// Some copy is left where none is needed.
    pub has_leftovers: bool,
    pub demand: Demand,
}

/// Names the owner's spec and footprint, with the members that it selects.
pub fn basis<K: Owning>(charter: &Charter<K>) -> String {
    let Charter { record, standing, upstreams, edges, recorded, .. } = charter;
    let facts = (
        &record.meta().uid,
        record.meta().generation,
        standing,
        &upstreams.pinned,
        &edges.pinned,
        recorded,
    );
    digest::hash(format!("{facts:?}").as_bytes(), 8)
}

impl Account {
    /// Adds all but the demand, which the breaker weighs apart.
    pub fn add(&mut self, other: &Self) {
        self.tally.add(&other.tally);
        self.problems.extend(other.problems.iter().cloned());
        self.is_partial |= other.is_partial;
        self.remark = self.remark.take().into_iter().chain(other.remark.clone()).min();
        self.beyond = Reach::from(&self.beyond).and(&(&other.beyond).into()).footprint();
        self.has_leftovers |= other.has_leftovers;
    }

    pub fn is_retiring(&self) -> bool {
        self.has_leftovers || self.beyond != Footprint::default()
    }

    /// Those of `problems` that a status could show.
    pub fn telling(problems: &BTreeSet<Problem>) -> BTreeSet<Problem> {
        let mut all: Vec<_> = problems.iter().collect();
        all.sort_by_key(|it| it.is_outage());
        all.into_iter().take(PROBLEM_LIMIT).cloned().collect()
    }

    /// Keeps one problem of each sort.
    pub fn shorten(&mut self) {
        self.demand.hashes.clear();
        for problems in [&mut self.problems, &mut self.tally.problems] {
            *problems = problems.pop_first().into_iter().collect();
        }
    }
}

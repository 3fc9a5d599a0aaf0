//! Tells the deletions that a tenant was seen to cause from those that are inferred.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::{Duration, Instant},
};

use super::{output::Output, survey::Survey};
use crate::api::id::ObjectRef;

/// An API server has given up a write by then, so no copy is still on its way.
const MEMORY: Duration = Duration::from_mins(1);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Forget {
    #[default]
    Nothing,
    /// The change was not the tenant's, or no watch saw it.
    NextChange,
    Everything,
}

#[derive(Default)]
pub struct Losses {
    /// The places that each source's last plan wanted, and on which terms.
    last: Option<(u64, HashMap<ObjectRef, Vec<ObjectRef>>)>,
    dropped: BTreeMap<ObjectRef, Instant>,
}

impl Losses {
    /// Takes in the plan for `sources`, or for all. Returns the places whose loss was seen.
    pub fn follow(
        &mut self,
        terms: u64,
        (output, sources): (&Output, Option<&BTreeSet<ObjectRef>>),
        survey: &Survey,
    ) -> BTreeSet<ObjectRef> {
        let (_, mut last) = self.last.take().filter(|(then, _)| *then == terms).unwrap_or_default();
        let before = match sources {
            Some(sources) => sources.iter().filter_map(|it| last.remove_entry(it)).collect(),
            None => std::mem::take(&mut last),
        };
        let lost = before.into_values().flatten().filter(|place| !output.0.contains_key(place));
        self.dropped.extend(lost.map(|place| (place, Instant::now())));
        self.dropped.retain(|place, since| {
            !output.0.contains_key(place)
                && (survey.copies.contains_key(place) || since.elapsed() < MEMORY)
        });
        for (place, placed) in &output.0 {
            last.entry(placed.wanted.marks.from.source.clone()).or_default().push(place.clone());
        }
        self.last = Some((terms, last));
        self.dropped.keys().cloned().collect()
    }

    pub fn forget(&mut self, what: Forget) {
        match what {
            Forget::Nothing => {}
            Forget::NextChange => self.last = None,
            Forget::Everything => *self = Self::default(),
        }
    }
}

//! Unwanted copies on their way out.
//!
//! A copy that a plan does not want is **doomed**. It goes once its owner's delay has passed, the
//! breaker has nothing against it, and a plan from live reads does not want it either.

use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::{Book, Enqueue, Entry, Jobs};
use crate::{
    api::{
        condition::{Fault, Reason},
        id::ObjectRef,
    },
    delivery::{
        Report, Unwanted,
        job::{Action, Job, JobKey, Removal},
    },
    plan::{Exit, Origin, Owner, Plan},
    telemetry::change::Change,
};

pub struct Doom {
    pub removal: Removal,
    /// A watch saw its source go, the removal of a cluster was approved, or the breaker has let it pass.
    pub cleared: bool,
    pub since: Instant,
    delay: Duration,
    /// Its owner's wishes are unknown for a moment. It keeps its place, and nothing is done.
    dormant: bool,
    /// Something else has to go first. The breaker counts it meanwhile.
    waits: bool,
}

impl Doom {
    /// Whether it waits for the breaker. Nothing is lost with marks, or with a namespace, which
    /// goes only when it is empty.
    pub fn is_inferred(&self, place: &ObjectRef) -> bool {
        !self.cleared && self.removal.exit == Exit::Delete && !place.kind.is_namespace()
    }

    pub fn is_awake(&self) -> bool {
        !self.dormant
    }

    fn due_in(&self) -> Duration {
        self.delay.saturating_sub(self.since.elapsed())
    }
}

impl Book {
    /// Dooms each of the origin's copies that `plan` does not want, and keeps the jobs in
    /// `before` that already remove one.
    pub(super) fn review(
        &self,
        origin: &Origin,
        entry: &mut Entry,
        plan: &Plan,
        wanted: &HashSet<ObjectRef>,
        mut before: Jobs,
        report: &mut Report,
    ) {
        let mut doomed = std::mem::take(&mut entry.doomed);
        for place in std::mem::take(&mut entry.places) {
            let Some((outlet, copy)) = self.copy_of(origin, &place) else { continue };
            entry.places.push(place.clone());
            let from = &copy.marks.from;
            report.holds_copies |= plan.held.contains(&from.owner);
            if plan.lineage.includes(&from.source_id) && !report.owners.contains(&from.owner) {
                report.owners.push(from.owner.clone());
            }
            if copy.is_terminating && !wanted.contains(&place) {
                report.terminating.push((from.owner.clone(), place.clone()));
            }
            if wanted.contains(&place) || copy.is_deleting() {
                continue;
            }
            let old = doomed.remove(&place).filter(|old| old.removal.uid == copy.uid);
            let Some(terms) = plan.terms_for(&place, from) else {
                let old = old.filter(|_| plan.pending);
                entry.doomed.extend(old.map(|old| (place, Doom { dormant: true, ..old })));
                continue;
            };
            let doom = Doom {
                removal: Removal {
                    uid: copy.uid.clone(),
                    owner: from.owner.clone(),
                    exit: plan.exit(&place, &from.owner),
                    version: (place == origin.source).then(|| copy.version.clone()),
                },
                cleared: plan.witnessed.contains(&from.owner)
                    || plan.dropped.contains(&place)
                    || self.losses.has(origin, &from.owner)
                    || [&place, &origin.source]
                        .iter()
                        .any(|it| plan.approved.contains(&it.cluster))
                    || old.as_ref().is_some_and(|old| old.cleared),
                since: old.map_or_else(Instant::now, |old| old.since),
                delay: terms.delay,
                dormant: false,
                waits: plan.later.contains(&place),
            };
            let action = Action::Remove(doom.removal.clone());
            let job = before
                .remove(&place)
                .filter(|job| job.queued && !doom.waits && job.action.is(&action));
            if !job.as_ref().is_some_and(|job| job.is_spared()) {
                report.unwanted.push(Unwanted {
                    place: place.clone(),
                    owner: from.owner.clone(),
                    fault: job.as_ref().map_or(entry.unconfirmed.clone(), |job| job.fault()),
                    inferred: doom.is_inferred(&place),
                    blocked: outlet.failure(),
                });
            }
            entry.jobs.extend(job.map(|job| (place.clone(), job)));
            entry.doomed.insert(place, doom);
        }
        entry.unconfirmed.take_if(|_| entry.doomed.is_empty());
        report.proof_in = self.next_proof(origin, entry);
    }

    /// The dooms that lack nothing but their delay and the proof.
    fn unproved<'a>(
        &'a self,
        origin: &'a Origin,
        entry: &'a Entry,
    ) -> impl Iterator<Item = (&'a ObjectRef, &'a Doom)> {
        entry.doomed.iter().filter(move |(place, doom)| {
            doom.is_awake()
                && !doom.waits
                && !doom.is_inferred(place)
                && !entry.jobs.contains_key(place)
                && self.copy_of(origin, place).is_some_and(|(outlet, _)| outlet.readiness().is_ok())
        })
    }

    /// How soon some copy of the origin's needs proof.
    pub fn proof_in(&self, origin: &Origin) -> Option<Duration> {
        self.next_proof(origin, self.entries.get(origin)?)
    }

    fn next_proof(&self, origin: &Origin, entry: &Entry) -> Option<Duration> {
        let dooms = self.unproved(origin, entry).map(|(_, doom)| doom.due_in());
        dooms.chain(self.awaits_check(origin, entry).then_some(Duration::ZERO)).min()
    }

    /// Leaves all of the owner's deletions to the breaker, whatever was seen of their sources.
    pub fn doubt(&mut self, owner: &Owner) {
        self.losses.forget(owner);
        let dooms = self.entries.values_mut().flat_map(|entry| entry.doomed.values_mut());
        dooms.filter(|doom| doom.removal.owner == *owner).for_each(|doom| doom.cleared = false);
    }

    pub fn doubt_source(&mut self, origin: &Origin) {
        self.losses.forget_source(origin);
        let dooms = self.entries.get_mut(origin).into_iter().flat_map(|it| it.doomed.values_mut());
        dooms.for_each(|doom| doom.cleared = false);
    }

    /// Opens a job to remove each copy that is due, and that `confirmed` does not want either.
    /// Returns whether some are left without one, and whether the report has changed.
    pub fn condemn(
        &mut self,
        origin: &Origin,
        confirmed: Result<&Plan, Fault>,
        change: &Change,
        enqueue: Enqueue,
    ) -> (bool, bool) {
        let Some(mut entry) = self.entries.remove(origin) else { return (false, false) };
        let due = self.unproved(origin, &entry).filter(|(_, doom)| doom.due_in().is_zero());
        let due: Vec<_> = due.map(|(place, doom)| (place.clone(), doom.removal.clone())).collect();
        let mut left = false;
        for (place, removal) in due {
            let agrees = |plan: &&Plan| {
                let copy = self.copy_of(origin, &place);
                !plan.wants(&place)
                    && !plan.later.contains(&place)
                    && copy.is_some_and(|(_, it)| plan.terms_for(&place, &it.marks.from).is_some())
            };
            if confirmed.as_ref().is_ok_and(agrees) {
                let job = Job { queued: true, ..Job::new(Action::Remove(removal), change) };
                entry.jobs.insert(place.clone(), Box::new(job));
                enqueue(JobKey { origin: origin.clone(), place });
            } else {
                left = true;
            }
        }
        let passed = self.pass_checks(&mut entry, confirmed.as_ref().ok().copied());
        left |= self.awaits_check(origin, &entry);
        let unconfirmed = confirmed.err().filter(|_| !entry.doomed.is_empty());
        // What the watch saw was the end of the kind, which says nothing of this source.
        if unconfirmed.as_ref().is_some_and(|fault| fault.reason == Reason::KindNotServed) {
            entry.doomed.values_mut().for_each(|doom| doom.cleared = false);
            self.losses.forget_source(origin);
        }
        let news = passed || entry.unconfirmed != unconfirmed;
        entry.unconfirmed = unconfirmed;
        self.entries.insert(origin.clone(), entry);
        (left, news)
    }

    pub fn is_doomed(&self, origin: &Origin, place: &ObjectRef) -> bool {
        self.entries
            .get(origin)
            .and_then(|entry| entry.doomed.get(place))
            .is_some_and(Doom::is_awake)
    }
}

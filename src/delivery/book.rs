//! Delivery's memory: for each origin, where its copies are and which jobs are open.
//!
//! A copy that is in sync has no job, so at rest the book holds only places.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    LiveCopy, Outcome, Outlet, Report, Unwanted,
    compare::{self, Verdict},
    outlet::Outlets,
};
use crate::{
    api::{
        condition::Fault,
        id::{ClusterName, Kind, ObjectName, ObjectRef},
    },
    plan::{Known, Origin, Owner, Plan, Wanted},
    runtime::queue::Key,
    telemetry::change::Change,
};

/// A status that returns within this long of a write belongs to that write's trace.
const TRACE_STAYS_OPEN: Duration = Duration::from_mins(5);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct JobKey {
    pub origin: Origin,
    pub place: ObjectRef,
}

impl Key for JobKey {
    type Lane = ClusterName;

    fn lane(&self) -> ClusterName {
        self.place.cluster.clone()
    }
}

#[derive(Clone)]
pub(super) struct Job {
    pub action: Action,
    /// The change that first called for this action, however long it has had to wait.
    pub change: Change,
    pub setback: Option<Setback>,
    pub attempts: u32,
    /// It is in the queue, or running. Otherwise the next plan decides whether it may be.
    pub queued: bool,
}

#[derive(Clone)]
pub(super) enum Action {
    Write(Arc<Wanted>),
    /// Removes the copy with this UID, which has this owner.
    Remove {
        uid: Box<str>,
        owner: Owner,
    },
}

impl Action {
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Write(a), Self::Write(b)) => a.marks.digest == b.marks.digest,
            (Self::Remove { uid: a, .. }, Self::Remove { uid: b, .. }) => a == b,
            _ => false,
        }
    }

    pub fn owner(&self) -> &Owner {
        match self {
            Self::Write(wanted) => &wanted.marks.from.owner,
            Self::Remove { owner, .. } => owner,
        }
    }
}

/// Why a job's last attempt did not end it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Setback {
    Failed(Fault),
    /// Something that is not Weir's has the name, so only a read is worth sending.
    Taken(Fault),
    /// The namespace holds something of this kind that would be lost, so it stays.
    Occupied(Kind),
}

impl Job {
    fn new(action: Action, change: &Change) -> Self {
        Self { action, change: change.clone(), setback: None, attempts: 0, queued: false }
    }

    fn fault(&self) -> Option<Fault> {
        match self.setback.as_ref()? {
            Setback::Failed(fault) | Setback::Taken(fault) => Some(fault.clone()),
            Setback::Occupied(_) => None,
        }
    }

    fn is_spared(&self) -> bool {
        matches!(self.setback, Some(Setback::Occupied(_)))
    }
}

#[derive(Default)]
struct Entry {
    /// Where a watch has seen a copy. It may have gone since.
    places: Vec<ObjectRef>,
    /// Those that the last plan did not want.
    unwanted: Vec<ObjectRef>,
    jobs: BTreeMap<ObjectRef, Box<Job>>,
    /// Why the last plan could not be confirmed.
    unconfirmed: Option<Fault>,
    last_write: Option<(Change, Instant)>,
}

#[derive(Default)]
pub(super) struct Book {
    pub outlets: Outlets,
    entries: HashMap<Origin, Entry>,
    /// The origins whose verdicts depend on a namespace of an edge.
    waiting: HashMap<ObjectRef, HashSet<Origin>>,
    /// The owner and edge of each request in flight.
    writing: Vec<(Owner, ClusterName)>,
}

type Enqueue<'a> = &'a mut dyn FnMut(JobKey);

impl Book {
    /// Makes the origin's jobs those that `plan` calls for.
    pub fn revise(
        &mut self,
        origin: &Origin,
        plan: &Plan,
        change: &Change,
        enqueue: Enqueue,
    ) -> Report {
        let mut entry = self.entries.remove(origin).unwrap_or_default();
        let mut before = std::mem::take(&mut entry.jobs);
        let mut report = Report::default();
        let mut wanted_places = HashSet::new();

        for (cluster, wanted) in &plan.wanted {
            let place = wanted.on(cluster);
            let (verdict, copy) = self.judge(origin, &place, wanted, plan);
            let action = Action::Write(wanted.clone());
            let job = before.remove(&place).filter(|job| job.action.is(&action));
            let open = || job.unwrap_or_else(|| Box::new(Job::new(action, change)));
            let (outcome, job) = match verdict {
                Verdict::InSync => (Outcome::Synced, None),
                Verdict::Refuse(fault) => (Outcome::Failed(fault), None),
                Verdict::Wait => {
                    (Outcome::Pending, Some(Box::new(Job { queued: false, ..*open() })))
                }
                Verdict::Blocked => {
                    (Outcome::Blocked, Some(Box::new(Job { queued: false, ..*open() })))
                }
                Verdict::Write => {
                    let mut job = open();
                    if !std::mem::replace(&mut job.queued, true) {
                        enqueue(JobKey { origin: origin.clone(), place: place.clone() });
                    }
                    (job.fault().map_or(Outcome::Pending, Outcome::Failed), Some(job))
                }
            };
            entry.jobs.extend(job.map(|job| (place.clone(), job)));
            report.wanted.push((outcome, copy));
            wanted_places.insert(place);
        }

        entry.unwanted.clear();
        for place in std::mem::take(&mut entry.places) {
            let Some((outlet, copy)) = self.copy_of(origin, &place) else { continue };
            let from = &copy.marks.from;
            report.holds_copies |= plan.held.contains(&from.owner);
            if !wanted_places.contains(&place) && !copy.is_deleting() && plan.answers_for(from) {
                let job = before
                    .remove(&place)
                    .filter(|job| job.queued && job.action.is(&removal(&copy)));
                report.needs_proof |= job.is_none() && outlet.readiness().is_ok();
                if !job.as_ref().is_some_and(|job| job.is_spared()) {
                    let fault = job.as_ref().map_or(entry.unconfirmed.clone(), |job| job.fault());
                    report.unwanted.push(Unwanted {
                        place: place.clone(),
                        owner: from.owner.clone(),
                        fault,
                    });
                }
                entry.jobs.extend(job.map(|job| (place.clone(), job)));
                entry.unwanted.push(place.clone());
            }
            entry.places.push(place);
        }

        entry.unconfirmed.take_if(|_| entry.unwanted.is_empty());
        entry.last_write.take_if(|(_, at)| at.elapsed() > TRACE_STAYS_OPEN);
        report.last_change = entry.last_write.as_ref().map(|(change, _)| change.clone());
        if !entry.places.is_empty() || !entry.jobs.is_empty() {
            entry.places.shrink_to_fit();
            self.entries.insert(origin.clone(), entry);
        }
        report
    }

    /// Opens a job to remove each unwanted copy that `confirmed` does not want either. Returns
    /// whether some are left without one, and whether the report has changed.
    pub fn condemn(
        &mut self,
        origin: &Origin,
        confirmed: Result<&Plan, Fault>,
        change: &Change,
        enqueue: Enqueue,
    ) -> (bool, bool) {
        let Some(mut entry) = self.entries.remove(origin) else { return (false, false) };
        let mut left = false;
        for place in &entry.unwanted {
            let seen = self.copy_of(origin, place).filter(|(outlet, _)| outlet.readiness().is_ok());
            let Some((_, copy)) = seen.filter(|_| !entry.jobs.contains_key(place)) else {
                continue;
            };
            if confirmed
                .as_ref()
                .is_ok_and(|it| !it.wants(place) && it.answers_for(&copy.marks.from))
            {
                let job = Job { queued: true, ..Job::new(removal(&copy), change) };
                entry.jobs.insert(place.clone(), Box::new(job));
                enqueue(JobKey { origin: origin.clone(), place: place.clone() });
            } else {
                left = true;
            }
        }
        let unconfirmed = confirmed.err();
        let news = entry.unconfirmed != unconfirmed;
        entry.unconfirmed = unconfirmed;
        self.entries.insert(origin.clone(), entry);
        (left, news)
    }

    fn judge(
        &mut self,
        origin: &Origin,
        place: &ObjectRef,
        wanted: &Wanted,
        plan: &Plan,
    ) -> (Verdict, Known<Arc<LiveCopy>>) {
        let Some(outlet) = self.outlets.writing(place, &wanted.gvk.version) else {
            return (Verdict::Wait, Known::Pending);
        };
        let copy = outlet.look(&place.name);
        let home = compare::home(wanted).filter(|_| matches!(copy, Known::Absent));
        let namespace = home.and_then(|name| outlet.namespaces.get(&ObjectName::global(name)));
        let verdict = compare::judge(wanted, &copy, namespace.as_deref(), &plan.held);
        if let Some(name) =
            home.filter(|_| verdict != Verdict::Write || !place.name.is_namespaced())
        {
            let namespace = ObjectRef::namespace(&place.cluster, name);
            self.waiting.entry(namespace).or_default().insert(origin.clone());
        }
        (verdict, copy)
    }

    /// The copy at `place`, if it is still `origin`'s.
    pub fn copy_of(
        &self,
        origin: &Origin,
        place: &ObjectRef,
    ) -> Option<(Arc<Outlet>, Arc<LiveCopy>)> {
        self.outlets.holding(place).filter(|(_, copy)| copy.marks.from.origin() == *origin)
    }

    pub fn note_copy(&mut self, origin: &Origin, place: &ObjectRef) {
        let places = &mut self.entries.entry(origin.clone()).or_default().places;
        if !places.contains(place) {
            places.push(place.clone());
        }
    }

    /// Keeps the trace of a write, for the status that returns.
    pub fn note_write(&mut self, origin: &Origin, change: &Change) {
        if let Some(entry) = self.entries.get_mut(origin) {
            // An edge that catches up late does not take the trace from a newer change.
            if entry.last_write.as_ref().is_none_or(|(last, _)| !change.is_before(last)) {
                entry.last_write = Some((change.clone(), Instant::now()));
            }
        }
    }

    pub fn take_waiting(&mut self, namespace: &ObjectRef) -> HashSet<Origin> {
        self.waiting.remove(namespace).unwrap_or_default()
    }

    pub fn job(&mut self, key: &JobKey) -> Option<&mut Job> {
        self.entries.get_mut(&key.origin)?.jobs.get_mut(&key.place).map(|job| &mut **job)
    }

    pub fn begin_write(&mut self, owner: &Owner, cluster: &ClusterName) {
        self.writing.push((owner.clone(), cluster.clone()));
    }

    pub fn end_write(&mut self, owner: &Owner, cluster: &ClusterName) {
        if let Some(index) = self.writing.iter().position(|it| (&it.0, &it.1) == (owner, cluster)) {
            self.writing.swap_remove(index);
        }
    }

    pub fn is_writing(&self, owner: &Owner, cluster: &ClusterName) -> bool {
        self.writing.iter().any(|it| (&it.0, &it.1) == (owner, cluster))
    }

    pub fn needs_proof(&self, origin: &Origin) -> bool {
        let entry = self.entries.get(origin);
        entry
            .is_some_and(|entry| entry.unwanted.iter().any(|place| !entry.jobs.contains_key(place)))
    }

    pub fn is_unwanted(&self, origin: &Origin, place: &ObjectRef) -> bool {
        self.entries.get(origin).is_some_and(|entry| entry.unwanted.contains(place))
    }

    /// Whether `place` is a namespace that stays because of what is in it.
    pub fn is_spared(&self, origin: &Origin, place: &ObjectRef) -> bool {
        let job = self.entries.get(origin).and_then(|entry| entry.jobs.get(place));
        job.is_some_and(|job| job.is_spared())
    }

    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        self.entries.keys()
    }

    pub fn forget(&mut self, cluster: &ClusterName) {
        self.outlets.forget(cluster);
        self.waiting.retain(|namespace, _| namespace.cluster != *cluster);
        self.entries.retain(|origin, entry| {
            entry.places.retain(|place| place.cluster != *cluster);
            entry.unwanted.retain(|place| place.cluster != *cluster);
            entry
                .jobs
                .retain(|place, _| place.cluster != *cluster && origin.source.cluster != *cluster);
            !entry.places.is_empty() || !entry.jobs.is_empty()
        });
    }
}

fn removal(copy: &LiveCopy) -> Action {
    Action::Remove { uid: copy.uid.clone(), owner: copy.marks.from.owner.clone() }
}

//! Runs one job: finds its outlet, makes one attempt, and records what came of it.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use opentelemetry::context::FutureExt;

use super::{
    Delivery, Outlet,
    copy::Likeness,
    job::{Action, Job, JobKey, Setback},
    record::record_attempt,
};
use crate::{
    api::{condition::Fault, id::ObjectRef},
    cluster::{ApiError, Client, discovery::Served, member::Written},
    plan::kinds,
    runtime::queue::Next,
    telemetry::change::{Step, Trigger},
};

/// Later attempts get a span only if they end in a new way, so a lasting refusal does not grow
/// its trace without end.
pub(super) const TRACED_ATTEMPTS: u32 = 3;

/// Attempts that may lose a race with another writer before the job backs off.
const QUICK_ATTEMPTS: u32 = 5;

/// An open way to one place.
pub(super) struct Target<'a> {
    pub outlet: &'a Outlet,
    pub client: Client,
    pub served: Arc<Served>,
    pub place: &'a ObjectRef,
}

impl<'a> Target<'a> {
    pub fn open(outlet: &'a Outlet, place: &'a ObjectRef) -> Option<Self> {
        Some(Self {
            outlet,
            client: outlet.readiness().ok()?,
            served: outlet.copies.served()?,
            place,
        })
    }

    pub fn path(&self) -> String {
        self.served.object(&self.place.name)
    }

    pub fn failure(&self, error: ApiError) -> Attempt {
        self.outlet.cluster.notice(&error);
        Attempt::Setback(Setback::Failed(error.fault_for(&self.place.kind)))
    }
}

/// How an attempt ended.
pub(super) enum Attempt {
    Wrote(Written),
    /// There was nothing to write, or no longer this.
    Unneeded,
    /// The copy changed under it. The cache has the news, or soon will.
    Stale,
    /// It is too early.
    Postponed(Duration),
    /// Something on the edge fights the copy, so the repair waits this long.
    Contested(Fault, Duration),
    Setback(Setback),
}

impl Delivery {
    pub(super) async fn work(self: Arc<Self>, key: Arc<JobKey>) -> Next {
        let Some((job, outlet)) = self.begin(&key) else { return Next::Done };
        let began = SystemTime::now();
        let name = if matches!(job.action, Action::Write(_)) { "apply" } else { "delete" };
        // Neither a dry run nor a look into a namespace is a change yet.
        let is_repair = Self::is_repair(&job, &outlet);
        let pause = if is_repair { self.book.lock().pause(&key) } else { Duration::ZERO };
        let traced = job.attempts < TRACED_ATTEMPTS
            && pause.is_zero()
            && Self::will_write(&job, &key, &outlet);
        let step = traced.then(|| job.change.step(name, &key.place));
        let context = step.as_ref().map(Step::context).unwrap_or_default();
        let attempt = self.attempt(&job, &key, &outlet, pause).with_context(context).await;
        outlet.cluster.client().inspect(|it| self.queue.set_cap(&key.place.cluster, it.window()));
        if is_repair && matches!(attempt, Attempt::Wrote(_)) {
            self.book.lock().note_repair(&key);
        }

        let news = match &attempt {
            Attempt::Wrote(written) => Some(Ok(*written)),
            Attempt::Setback(setback @ (Setback::Failed(fault) | Setback::Taken(fault))) => {
                (job.setback.as_ref() != Some(setback)).then_some(Err(fault))
            }
            Attempt::Contested(fault, _) => {
                (job.fault().as_ref() != Some(fault)).then_some(Err(fault))
            }
            _ => None,
        };
        let step = step.or_else(|| news.map(|_| job.change.step_since(name, &key.place, began)));
        if let Some(step) = step {
            step.end(match &attempt {
                Attempt::Wrote(written) => Ok(written.word()),
                Attempt::Setback(Setback::Failed(fault) | Setback::Taken(fault))
                | Attempt::Contested(fault, _) => Err(fault),
                Attempt::Stale => Ok("stale"),
                _ => Ok("unchanged"),
            });
        }
        let has_failed = matches!(attempt, Attempt::Setback(Setback::Failed(_)));
        record_attempt(&outlet.cluster, &job.change, &key.place, news, has_failed);
        self.end(&key, &job, attempt)
    }

    /// Whether the job undoes what was done on the edge.
    fn is_repair(job: &Job, outlet: &Outlet) -> bool {
        let Action::Write(wanted) = &job.action else { return false };
        match outlet.copies.get(&wanted.name) {
            Some(copy) => copy.marks.digest == wanted.marks.digest,
            None => job.change.trigger() == Trigger::Copy,
        }
    }

    fn will_write(job: &Job, key: &JobKey, outlet: &Outlet) -> bool {
        match &job.action {
            Action::Write(wanted) => {
                let copy = outlet.copies.get(&key.place.name);
                copy.is_none_or(|copy| copy.compare(wanted, true) == Likeness::Differs)
            }
            Action::Remove(_) => {
                !key.place.kind.is_namespace() && !kinds::is_definition(&key.place.kind)
            }
        }
    }

    fn begin(&self, key: &JobKey) -> Option<(Job, Arc<Outlet>)> {
        let mut book = self.book.lock();
        let job = book.job(key).filter(|job| job.queued)?.clone();
        let outlet = match &job.action {
            Action::Write(wanted) => book.outlets.writing(&key.place, &wanted.gvk.version),
            Action::Remove(_) => book.copy_of(&key.origin, &key.place).map(|(outlet, _)| outlet),
        };
        let may_write = self.share.mandate(&key.origin.source.cluster).is_valid();
        let is_open = |it: &Arc<Outlet>| may_write && it.readiness().is_ok();
        if let Some(outlet) = outlet.filter(is_open) {
            book.begin_write(job.action.owner(), &key.place.cluster);
            // Before the write, since its status can return before its reply does.
            if Self::will_write(&job, key, &outlet)
                && outlet.copies.served().is_some_and(|it| it.has_status)
            {
                book.note_write(&key.origin, &job.change);
            }
            return Some((job, outlet));
        }
        // Whatever opens the way again also has the origin planned.
        book.job(key)?.queued = false;
        None
    }

    async fn attempt(&self, job: &Job, key: &JobKey, outlet: &Outlet, pause: Duration) -> Attempt {
        let Some(mut target) = Target::open(outlet, &key.place) else { return Attempt::Unneeded };
        target.client = target.client.under(&self.share.mandate(&key.origin.source.cluster));
        let attempt = async {
            match &job.action {
                Action::Write(wanted) => {
                    self.apply(&target, wanted, job.setback.as_ref(), pause).await
                }
                Action::Remove(removal) => self.remove(&target, key, removal, job).await,
            }
        };
        outlet.cluster.scope.run_until_cancelled(attempt).await.unwrap_or(Attempt::Unneeded)
    }

    fn end(&self, key: &JobKey, ran: &Job, attempt: Attempt) -> Next {
        let mut book = self.book.lock();
        book.end_write(ran.action.owner(), &key.place.cluster);
        let (next, setback) = match attempt {
            Attempt::Wrote(_) => {
                if ran.change.trigger() == Trigger::Source {
                    self.propagation.observe(ran.change.age().as_secs_f64());
                }
                (Next::Done, None)
            }
            Attempt::Unneeded => (Next::Done, None),
            Attempt::Stale if ran.attempts < QUICK_ATTEMPTS => (Next::After(Duration::ZERO), None),
            Attempt::Stale => (Next::Retry, None),
            Attempt::Postponed(delay) => (Next::After(delay), None),
            Attempt::Contested(fault, pause) => (Next::After(pause), Some(Setback::Failed(fault))),
            Attempt::Setback(setback) => (Next::Retry, Some(setback)),
        };
        // A plan may have put another job in its place meanwhile, and queued that.
        let job =
            book.job(key).filter(|job| job.change.is(&ran.change) && job.action.is(&ran.action));
        let Some(job) = job else { return Next::Done };
        let news = next == Next::Done || job.setback != setback;
        job.queued &= next != Next::Done;
        job.attempts += 1;
        job.setback = setback;
        drop(book);
        if news {
            self.announce_progress(&key.origin);
        }
        next
    }
}

//! Runs the cohorts' queue: decides anew, has the sources planned again, and stores the rollout.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;
use kube::Resource;

use super::{
    Replicator,
    cohort::{Cohort, Decision, Ruling},
    wiring::Wiring,
};
use crate::{
    api::{
        id::ObjectRef,
        rollout::{MirrorRollout, RolloutStatus},
    },
    cluster::{ApiError, Client},
    plan::source::Source,
    reconcile::owner::{Standing, Ticket},
    reconcile::rollouts::unwritten,
    runtime::{
        cache::Event,
        queue::{Next, Note, Urgency},
    },
    telemetry::change::{Cause, Trigger},
};

/// The edits of one `kubectl apply` mostly share a decision, and so a revision.
const GATHER: Duration = Duration::from_millis(50);

/// A decision that takes longer is followed by a rest, so that a large cohort gets a tenth of the time.
const QUICK: Duration = Duration::from_millis(5);
const REST: u32 = 9;
const LONGEST_REST: Duration = Duration::from_secs(2);

impl Note for Option<Ticket> {
    fn merge(&mut self, later: Self) {
        *self = self.take().or(later);
    }
}

impl Replicator {
    /// Has the cohorts that `source` may be in decided anew.
    pub(super) fn stir(&self, source: &ObjectRef) {
        let Some(wiring) = self.wiring() else { return };
        for route in wiring.routes.all.iter().filter(|it| it.has_cohorts) {
            // One that has no decision yet gets it from its first plan.
            let cohort = Cohort::of(&route.owner, source);
            if self.council.has(&cohort) {
                self.cohorts.add_after(GATHER, cohort, None, Urgency::Fresh);
            }
        }
    }

    /// Like [`Self::stir`], but no owner's status is written until it is done.
    pub(super) fn summon(&self, cohort: &Cohort) {
        self.cohorts.add(cohort.clone(), Some(self.steward.backlog.ticket()), Urgency::Fresh);
    }

    /// Follows a new wiring. With `all`, this process has just been elected.
    pub(super) fn summon_outdated(&self, wiring: &Wiring, all: bool) {
        let outdated = self.council.cohorts(|it, stamp, _| all || stamp != wiring.stamp(it));
        let records = self.hub.rollouts.all();
        let recorded = records.iter().filter_map(|it| Cohort::of_rollout(it.status.as_ref()?));
        let unseated =
            recorded.filter(|it| !self.council.has(it) && wiring.answers_for(&it.upstream));
        outdated.into_iter().chain(unseated).for_each(|it| self.summon(&it));
    }

    pub(super) fn on_dependency(&self, event: &Event<Source>) {
        let Event::Object { object, old, new, .. } = event else { return self.doubts.notify_one() };
        let mut cause = Cause::now(Trigger::Source, (*object).clone());
        cause.traceparent = new.or(*old).and_then(|source| source.traceparent.clone());
        self.stir(object);
        self.enqueue(object, cause);
    }

    /// Never ends. A watch does not say whose it is, and many become ready together.
    pub(super) async fn resolve_doubts(self: Arc<Self>) {
        loop {
            self.doubts.notified().await;
            tokio::time::sleep(GATHER).await;
            for cohort in self.council.cohorts(|_, _, ruling| ruling.is_err()) {
                self.cohorts.add(cohort, None, Urgency::Fresh);
            }
        }
    }

    pub(super) fn on_rollout(&self, event: &Event<MirrorRollout>) {
        let Event::Object { old, new, .. } = event else {
            // Writes that were put off are due again.
            let all =
                self.council.cohorts(|_, _, it| !matches!(it, Ok(it) if it.rollout.is_none()));
            return all.into_iter().for_each(|it| self.cohorts.add(it, None, Urgency::Fresh));
        };
        let statuses = old.iter().chain(new).filter_map(|it| it.status.as_ref());
        for cohort in statuses.filter_map(Cohort::of_rollout) {
            self.cohorts.add(cohort, None, Urgency::Fresh);
        }
    }

    pub(super) async fn steer(self: Arc<Self>, cohort: Cohort, ticket: Option<Ticket>) -> Next {
        let has_ticket = ticket.is_some();
        // The queue would keep the ticket for the next run, and no status could be written until then.
        let delay = match self.attend(&cohort, ticket).await {
            Next::After(delay) if has_ticket => delay,
            Next::Retry if has_ticket => GATHER,
            next => return next,
        };
        self.cohorts.add_after(delay, cohort, None, Urgency::Fresh);
        Next::Done
    }

    async fn attend(&self, cohort: &Cohort, ticket: Option<Ticket>) -> Next {
        let began = Instant::now();
        let Some((wiring, ruling)) = self.convene(cohort, ticket) else { return Next::Done };
        let took = began.elapsed();
        let decision = ruling.as_deref().and_then(|it| it.as_ref().ok());
        let is_held = wiring.routes.of(&cohort.owner).is_some_and(|it| it.is_held())
            || wiring.routes.members.get(&cohort.upstream).is_some_and(|it| it.is_suspended);
        let mut failed = false;
        if !is_held && (ruling.is_none() || decision.is_some()) {
            let outcome = self.store(&wiring, cohort, decision).await;
            failed = outcome.is_err();
            let fault = outcome.as_ref().err().and_then(unwritten);
            if self.council.note(cohort, fault) {
                return Next::After(Duration::ZERO);
            }
        }
        drop(wiring);
        if took > QUICK {
            tokio::time::sleep((took * REST).min(LONGEST_REST)).await;
        }
        match decision.and_then(|it| it.wake) {
            _ if failed => Next::Retry,
            Some(then) => {
                Next::After(then.duration_since(Timestamp::now()).try_into().unwrap_or_default())
            }
            None => Next::Done,
        }
    }

    /// There is no ruling for a cohort whose Mirror does not decide for it.
    fn convene(
        &self,
        cohort: &Cohort,
        ticket: Option<Ticket>,
    ) -> Option<(Arc<Wiring>, Option<Arc<Ruling>>)> {
        let guard = self.wiring.read();
        let wiring = guard.as_ref()?;
        // It goes on in a moment, and its timeouts with it.
        if wiring.routes.of(&cohort.owner).is_some_and(|it| it.standing == Standing::Recording) {
            self.council.expire(cohort);
            return None;
        }
        let ticket = ticket
            .or_else(|| self.council.is_pending(cohort).then(|| self.steward.backlog.ticket()));
        let (ruling, sources) = if let Some(by) = wiring.decider(cohort) {
            let (ruling, mut news) = self.council.convene(wiring, by, cohort);
            if let Some(feeds) = wiring.feeds.get(&cohort.upstream).filter(|_| news.is_general) {
                news.sources.extend(
                    feeds.objects(Some(&cohort.namespace), |kind| by.0.needed.kinds.contains(kind)),
                );
                news.sources.extend((!cohort.namespace.is_empty()).then(|| cohort.home()));
            }
            (Some(ruling), news.sources)
        } else {
            (None, self.council.dismiss(cohort))
        };
        self.replan(sources, ticket.as_ref());
        wiring.answers_for(&cohort.upstream).then(|| (wiring.clone(), ruling))
    }

    /// Makes the cohort's `MirrorRollout` say what was decided, or deletes it.
    async fn store(
        &self,
        wiring: &Wiring,
        cohort: &Cohort,
        decision: Option<&Decision>,
    ) -> Result<(), ApiError> {
        let (rollouts, name) = (&self.hub.rollouts, cohort.record(&self.hub.namespace));
        let is_member = wiring.routes.members.contains_key(&cohort.upstream);
        let mandate = if is_member {
            self.hub.share().mandate(&cohort.upstream)
        } else {
            self.hub.mandate().clone()
        };
        let client = rollouts.watch.readiness().ok().filter(|_| mandate.is_valid());
        let Some(client) = client.map(|it| it.under(&mandate)) else { return Ok(()) };
        match (
            decision.and_then(|it| Some((it.rollout.as_ref()?, &it.record))),
            rollouts.watch.get(&name),
        ) {
            (None, Some(record)) => rollouts.delete(&client, &record).await,
            (Some((status, None)), _) => self.open_record(&client, wiring, cohort, status).await,
            (Some((status, Some(record))), _) if record.status.as_ref() != Some(status) => {
                rollouts.write_status(&client, record, status).await
            }
            _ => Ok(()),
        }
    }

    async fn open_record(
        &self,
        client: &Client,
        wiring: &Wiring,
        cohort: &Cohort,
        status: &RolloutStatus,
    ) -> Result<(), ApiError> {
        let mirror = wiring.routes.of(&cohort.owner).and_then(|it| it.record.owner_ref(&()));
        self.hub.rollouts.open(client, &cohort.record(&self.hub.namespace), mirror, status).await
    }
}

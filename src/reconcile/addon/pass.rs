//! One pass over a post: plans it, has the plan carried out, and reports.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::future::join_all;
use k8s_openapi::jiff::Timestamp;

use super::{
    AddOns, Wiring, approver,
    desk::Tools,
    plans,
    roster::{Assignment, Duty, Post},
    sooner,
    status::{self, Steps},
    until,
    view::Sketch,
};
use crate::{
    api::addon::installation::{InstallationStatus, Stake},
    cluster::ApiError,
    delivery::{Outlet, Report},
    plan::errand::{Deed, Errand},
    recipe::{
        Draft, Flaw, Usage, World,
        draft::{Leaver, Turn},
        world::Found,
    },
    reconcile::{
        owner::{self, Tally},
        records::setback,
    },
    runtime::{queue::Next, watch::Unready},
    telemetry::change::{Cause, Change, Trigger},
};

const LOOKUP_LIFE: Duration = Duration::from_mins(5);
const AFTER_FAILED_LOOKUP: Duration = Duration::from_secs(30);
const WHILE_SETTLING: Duration = Duration::from_secs(1);

pub(super) struct Pass<'a> {
    pub addons: &'a AddOns,
    pub wiring: &'a Wiring,
    pub post: &'a Post,
    pub assignment: &'a Assignment,
    pub tools: Tools,
    /// When it has to run again, if nothing else wakes it.
    pub next: Next,
}

impl AddOns {
    pub(super) async fn pass(self: Arc<Self>, post: Post, cause: Cause) -> Next {
        let Some(wiring) = self.wiring() else { return Next::Done };
        let Some(assignment) = wiring.roster.posts.get(&post).filter(|_| wiring.roster.is_ours)
        else {
            self.clear_desk(&post);
            return Next::Done;
        };
        let tools = self.at_desk(&post, |it| std::mem::take(&mut it.tools));
        let mut pass = Pass {
            addons: &self,
            wiring: &wiring,
            post: &post,
            assignment,
            tools,
            next: Next::Done,
        };
        let outcome = pass.run(cause).await;
        let Pass { tools, next, .. } = pass;
        let is_current = self.at_desk(&post, |desk| {
            desk.tools = tools;
            desk.grip.is_current()
        });
        match outcome {
            Err(error) => setback(&post.origin().source, &error),
            // A wiring may have looked at the desk before this pass had left its grip there.
            Ok(()) if !is_current => Next::After(owner::SETTLE),
            Ok(()) => next,
        }
    }
}

impl Pass<'_> {
    async fn run(&mut self, cause: Cause) -> Result<(), ApiError> {
        let (addons, post, stamp) = (self.addons, self.post, self.assignment.stamp);
        match &self.assignment.duty {
            Duty::Wait => {
                addons.keep_grip(post, <_>::default(), false);
                addons.conclude(post, stamp, None);
                Ok(())
            }
            Duty::Forget => self.forget().await,
            Duty::Hold(flaw) => {
                addons.keep_grip(post, <_>::default(), false);
                self.hold(flaw, &Change::planned(cause, &post.origin().source, SystemTime::now()))
                    .await
            }
            Duty::Keep(_) | Duty::Remove => self.work(cause).await,
        }
    }

    async fn work(&mut self, mut cause: Cause) -> Result<(), ApiError> {
        let (addons, post, origin) = (self.addons, self.post, self.post.origin());
        self.open_record().await?;
        let (began, recorded) = (SystemTime::now(), self.recorded());
        let (sketch, requests) = self.sketch(&recorded).await;
        if cause.trigger == Trigger::Progress {
            cause.traceparent = self.tools.trace.as_deref().map(Into::into);
        }
        let (draft, change) = (&sketch.draft, Change::planned(cause, &origin.source, began));
        // What is still being read may show a flaw, or another one.
        if draft.is_pending {
            addons.conclude(post, self.assignment.stamp, None);
            return Ok(());
        }
        if let Some(flaw) = &draft.flaw {
            return self.hold(flaw, &change).await;
        }
        let plan = plans::plan(&self.wiring.roster, post, draft);
        let is_claimed = self.claim(draft).await?;
        let Some(plan) = plan.filter(|_| is_claimed) else {
            addons.conclude(post, self.assignment.stamp, None);
            return Ok(());
        };
        let report = addons.delivery.deliver(&origin, &plan, &change);
        report.proof_in.inspect(|delay| addons.collector.suspect(&origin.source, &change, *delay));
        self.trace(draft, &change);

        let mut steps = Steps::of(&sketch, &report);
        self.run_errands(draft, &report, &change, &mut steps).await;
        if let Some((requests, subnets)) = requests.zip(status::subnets(&recorded, &sketch)) {
            self.approve((requests, &subnets), steps.named(approver::STEP), &change).await;
        }
        let footprint = self.footprint(&sketch, &report);
        let status = InstallationStatus {
            footprint,
            ..status::status(&recorded, &sketch, steps, Timestamp::now())
        };
        let mut tally =
            owner::tally(&origin.source, &plan, &report).remove(&post.owner()).unwrap_or_default();
        let blocked: u32 = draft.steps.iter().map(|it| it.blocked).sum();
        (tally.copies, tally.failed) = (tally.copies + blocked, tally.failed + blocked);
        self.next = sooner(self.next, until(draft.wake));
        self.report(&status, tally).await
    }

    async fn hold(&mut self, flaw: &Flaw, change: &Change) -> Result<(), ApiError> {
        if let Some(plan) = plans::held(&self.wiring.roster, self.post) {
            self.addons.delivery.deliver(&self.post.origin(), &plan, change);
        }
        self.report(&status::flawed(&self.recorded(), flaw, Timestamp::now()), Tally::default())
            .await
    }

    /// With the certificate requests in the target, if some are to be approved.
    async fn sketch(
        &mut self,
        recorded: &InstallationStatus,
    ) -> (Sketch, Option<Result<Found, Unready>>) {
        let (addons, post) = (self.addons, self.post);
        let mut memory = addons.at_desk(post, |it| it.memory.clone());
        loop {
            let (mut sketch, requests, grip, hostnames) = {
                let view = addons.eyes.view(self.wiring, post, &memory);
                let sketch = view.sketch(&view, &self.assignment.duty, recorded);
                let query =
                    status::subnets(recorded, &sketch).map(|_| approver::query(&post.target));
                let requests = query.map(|it| view.read(&it, &Arc::new(Usage::whole().clone())));
                (sketch, requests, view.grip.into_inner(), view.hostnames.into_inner())
            };
            sketch.draft.is_pending |= matches!(requests, Some(Err(Unready::Pending)));
            let (draft, now) = (&sketch.draft, Timestamp::now());
            let is_whole = !draft.is_pending && draft.flaw.is_none();
            addons.keep_grip(post, grip, is_whole);
            let due = hostnames
                .iter()
                .filter(|it| memory.addresses.get(*it).is_none_or(|it| it.1 <= now));
            let answers =
                join_all(due.map(async |it| (it.clone(), addons.dns.families(it).await))).await;
            if answers.is_empty() {
                if is_whole {
                    memory.addresses.retain(|name, _| hostnames.contains(name));
                    memory.mints = draft.mints.clone();
                    self.next = until(memory.addresses.values().map(|it| it.1).min());
                }
                addons.at_desk(post, |it| it.memory = memory);
                return (sketch, requests);
            }
            for (name, answer) in answers {
                // A name with no address at all is more likely a fault than a wish.
                let has_any = answer.iter().flatten().any(|it| !it.is_empty());
                let found = answer.map(|it| it.ok().filter(|_| has_any));
                let life = if found.contains(&None) { AFTER_FAILED_LOOKUP } else { LOOKUP_LIFE };
                memory.addresses.insert(name, (found, Timestamp::now() + life));
            }
        }
    }

    /// The steps get their spans only when there is something new to write.
    fn trace(&mut self, draft: &Draft, change: &Change) {
        let entry = self.wiring.roster.entries.get(&self.post.addon);
        let timings =
            entry.and_then(|it| it.edition.as_ref()).into_iter().flat_map(|it| &it.timings);
        for (step, timing) in draft.steps.iter().zip(timings) {
            timing.observe(
                step.time.end.duration_since(step.time.start).unwrap_or_default().as_secs_f64(),
            );
        }
        let copies = draft
            .wishes()
            .filter(|it| it.is_new && !it.waits)
            .map(|it| it.wanted.marks.digest.clone());
        let errands =
            draft.errands().filter_map(|(_, Errand { place, live, deed, .. })| match deed {
                Deed::Contribute { by, fields, .. } => {
                    by.digest_in(fields).filter(|it| by.digest_in(live) != Some(it)).map(Into::into)
                }
                Deed::Withdraw(_) | Deed::Delete => Some(place.to_string().into()),
            });
        let due: BTreeSet<_> = copies.chain(errands).collect();
        if !due.is_subset(&self.tools.due) && self.addons.mandate().is_valid() {
            for step in &draft.steps {
                change.note_step(
                    &step.status.id,
                    format!("{:?}", step.status.state).to_lowercase(),
                    &step.time,
                );
            }
            self.tools.trace = Some(change.traceparent());
        }
        self.tools.trace.take_if(|_| due.is_empty());
        self.tools.due = due;
    }

    /// What removes something waits for the breaker, and for a plan from live reads.
    async fn run_errands(
        &mut self,
        draft: &Draft,
        report: &Report,
        change: &Change,
        steps: &mut Steps,
    ) {
        let (mandate, is_held) =
            (self.addons.mandate(), report.unwanted.iter().any(|it| it.inferred));
        let removes = |it: &Errand| !matches!(it.deed, Deed::Contribute { .. });
        self.tools.courier.narrow(draft.errands().map(|it| it.1));
        if !mandate.is_valid() {
            return;
        }
        let needs_proof = !is_held && draft.errands().any(|it| removes(it.1));
        let proof =
            if needs_proof { self.addons.confirm(self.wiring, self.post).await } else { Ok(None) };
        for (id, errand) in draft.errands() {
            let agrees = |live: &Draft| {
                live.errands()
                    .any(|(other, it)| other == id && it.place == errand.place && removes(it))
            };
            if removes(errand) && !proof.as_ref().is_ok_and(|it| it.as_ref().is_some_and(agrees)) {
                proof.as_ref().err().inspect(|fault| steps.named(id).fail(fault));
                self.next = sooner(self.next, if is_held { Next::Done } else { Next::Retry });
                continue;
            }
            let cluster = self.wiring.clusters.get(&errand.place.cluster);
            let Some((cluster, client)) = cluster.and_then(|it| Some((it, it.writer(&mandate)?)))
            else {
                continue;
            };
            if let Err((mut fault, pause)) =
                self.tools.courier.run((cluster, &client), errand, change).await
            {
                fault.message = format!("{}: {}", errand.place, fault.message).into();
                steps.named(id).fail(&fault);
                self.next = sooner(self.next, pause.map_or(Next::Retry, Next::After));
            }
        }
    }

    /// Where it wants copies, or may have some left.
    fn footprint(&mut self, sketch: &Sketch, report: &Report) -> BTreeSet<Stake> {
        let (mut footprint, source) = (plans::claims(&sketch.draft).0, self.post.origin().source);
        // A removal does not wait for a namespace or a CRD that is spared, or that the cluster is still emptying.
        let is_left = |it: &&Leaver| {
            it.contribution.is_none()
                && (sketch.turn != Turn::Removal
                    || !it.is_container()
                    || report.unwanted.iter().any(|other| other.place == it.place))
        };
        footprint.extend(
            sketch
                .draft
                .leavers
                .iter()
                .filter(is_left)
                .map(|it| Stake::of(&it.place.cluster, &it.place.kind)),
        );
        let is_clear = |it: &Outlet| {
            self.addons.delivery.is_clear(&self.post.owner(), it, |from| from.source == source)
        };
        for (stake, outlet) in &sketch.stakes {
            if !footprint.contains(stake) && !outlet.as_deref().is_ok_and(is_clear) {
                footprint.insert(stake.clone());
                // Nothing tells of the end of a write that is still on its way.
                self.next = sooner(
                    self.next,
                    if outlet.is_ok() { Next::After(WHILE_SETTLING) } else { Next::Done },
                );
            }
        }
        footprint
    }
}

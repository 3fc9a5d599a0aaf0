//! One run for one tenant: plans what has changed, and hands each part of the plan to its writer.

mod report;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::{Duration, Instant, SystemTime},
};

use k8s_openapi::jiff::Timestamp;

use super::{
    Gateways,
    desk::{self, Desk, Inbox, News, State},
    dns::{self, Records},
    doubt,
    kinds::Sort,
    losses::Forget,
    order,
    planner::Draft,
    plans::{self, Plans},
    reading::View,
    survey::{Survey, name_of, place},
};
use crate::{
    api::{
        condition::{Fault, Reason},
        id::{ClusterName, ObjectName, ObjectRef},
        owner::Problem,
    },
    delivery::Outcome,
    plan::{Known, Origin, Owner, OwnerKind},
    reconcile::owner::{self, Tallies},
    runtime::{queue::Note, watch::Unready},
    telemetry::change::{Cause, Change},
};

/// After a pass, changes gather for this many times as long as it took, up to the limit below.
const REST: u32 = 2;
const LONGEST_REST: Duration = Duration::from_secs(2);

/// How long the breaker, and every class's status, wait for one tenant's lists and claims.
const PATIENCE: Duration = Duration::from_secs(30);

struct Pass<'a> {
    view: &'a View<'a>,
    desk: &'a Desk,
    state: &'a mut State,
    /// Those in the focus, or else all that are known.
    sources: BTreeSet<ObjectRef>,
    survey: Survey,
    records: Records,
    change: Change,
    /// Why the copy in each place cannot be written.
    faults: BTreeMap<ObjectRef, Fault>,
    tallies: BTreeMap<ObjectRef, (Tallies, BTreeSet<Owner>)>,
    /// The change that each source's copies were last written for.
    changes: BTreeMap<ObjectRef, Change>,
}

#[derive(PartialEq)]
enum End {
    /// There is no more to do for this plan.
    Over,
    /// For a list or a claim.
    Waiting,
    /// Its patience has run out.
    GivenUp,
    /// It has met something that concerns the whole tenant, and was for a part.
    TooNarrow,
}

impl Gateways {
    pub(super) fn reconcile(&self, tenant: &ClusterName, cause: Cause) {
        let (started, began) = (SystemTime::now(), Instant::now());
        let Some(desk) = self.desk(tenant) else { return };
        let state = &mut *desk.state.lock();
        // The ticket comes first, so that the wiring is at least the one that it is for.
        state.ticket = desk.inbox.lock().ticket.take().or(state.ticket.take());
        let Some(wiring) = self.wiring() else { return };
        let Some(view) = View::of(self, &wiring, tenant) else {
            return self.abandon(tenant, &desk, state);
        };
        let cause = state.cause.take().into_iter().fold(cause, |later, mut cause| {
            cause.merge(later);
            cause
        });
        take_news(&view, &desk, state);
        let mut end = Pass::run(&view, &desk, state, (&cause, started));
        if end == End::TooNarrow {
            state.memory.board.widen();
            end = Pass::run(&view, &desk, state, (&cause, started));
        }
        if end == End::Over {
            state.waits_since = None;
        } else {
            state.cause = Some(cause);
        }
        state.ticket.take_if(|_| end != End::Waiting);
        desk.inbox.lock().rests_until =
            Some(Instant::now() + (began.elapsed() * REST).min(LONGEST_REST));
    }

    /// The tenant is leaving, or is another replica's, and its copies stay.
    pub(super) fn abandon(&self, tenant: &ClusterName, desk: &Desk, state: &mut State) {
        let sources = {
            let inbox = &mut *desk.inbox.lock();
            let (sources, stamp, ticket) =
                (inbox.sources.clone(), inbox.stamp, inbox.ticket.take());
            *inbox = Inbox { sources: sources.clone(), stamp, ticket, ..Inbox::default() };
            sources
        };
        desk.watches.lock().clear();
        self.inquire(tenant, &<_>::default(), &<_>::default());
        self.certificates.want(tenant, <_>::default());
        self.parley.forget(tenant);
        for source in sources.iter().chain(&state.written) {
            self.delivery.abandon(&Origin { by: OwnerKind::EdgeClass, source: source.clone() });
            self.statuses.set(source, None);
            self.steward.record(source, Tallies::new(), &BTreeSet::new());
        }
        *state = State::default();
    }
}

/// Adds all that has changed since the last pass to the board's focus.
fn take_news(view: &View, desk: &Desk, state: &mut State) {
    let (News { everything, names, objects, mirrored }, fresh) = {
        let inbox = &mut *desk.inbox.lock();
        inbox.is_rival = true;
        (std::mem::take(&mut inbox.news), std::mem::take(&mut inbox.fresh))
    };
    let (basis, board) =
        (Some((desk::basis(view.wiring, view.name), view.spares())), &mut state.memory.board);
    if everything
        || basis != state.basis
        || state.drain.is_under_way()
        || view.wiring.classes.all.iter().any(|it| it.has_left(view.name))
    {
        board.widen();
    }
    if names {
        board.include_names();
    }
    match fresh.iter().map(name_of).collect::<Option<Vec<_>>>() {
        Some(sources) => board.include(sources),
        None => board.widen(),
    }
    for source in mirrored {
        board.note_mirrored(source);
    }
    state.memory.outdated.extend(objects);
    state.basis = basis;
}

impl<'a> Pass<'a> {
    fn run(
        view: &'a View,
        desk: &'a Desk,
        state: &'a mut State,
        (cause, started): (&Cause, SystemTime),
    ) -> End {
        let View { gateways, wiring, name, .. } = *view;
        let read = view.read(&desk.watches, &mut state.memory);
        // It comes after the reading, which a list may have overtaken.
        let forget = std::mem::take(&mut desk.inbox.lock().forget);
        state.losses.forget(forget);
        let board = &mut state.memory.board;
        let mut sources = match board.focus() {
            Some(_) if forget != Forget::Nothing => return End::TooNarrow,
            Some(focus) => focus.iter().map(|it| place(name, it)).collect(),
            None => desk.inbox.lock().sources.clone(),
        };
        let mut survey = wiring.survey(&gateways.delivery, sources.iter());
        let records: Vec<_> =
            board.include_records(&survey).iter().map(|it| place(name, it)).collect();
        survey.copies.extend(wiring.survey(&gateways.delivery, records.iter()).copies);
        sources.extend(records);

        let records = dns::plan(&wiring.classes, view.tenant(), &survey);
        if let Some(next) = state.drain.follow(&wiring.classes, &survey, &records, Instant::now()) {
            gateways.wake_in(name, next);
        }
        let (faults, tallies, changes) = <_>::default();
        let change = Change::planned(cause.clone(), &cause.object, started);
        let mut pass =
            Self { view, desk, state, sources, survey, records, change, faults, tallies, changes };
        pass.send_records();
        let end = match read {
            Ok(draft) => pass.serve(&draft),
            Err(unready) => pass.halt(&unready),
        };
        pass.record();
        end
    }

    fn is_whole(&self) -> bool {
        self.state.memory.board.focus().is_none()
    }

    /// Empty plans for the known sources whose kind passes `test`.
    fn plans(&self, held: BTreeSet<Owner>, test: impl Fn(Option<Sort>) -> bool) -> Plans<'a> {
        let mut plans = Plans::new(&self.view.wiring.classes, self.view.lineage, held);
        for source in self.sources.iter().filter(|it| test(Sort::of(&it.kind))) {
            plans.of(source);
        }
        plans
    }

    fn everyone(&self) -> BTreeSet<Owner> {
        self.view.wiring.classes.owners.keys().cloned().collect()
    }

    fn send_records(&mut self) {
        let mut plans = self.plans(self.view.held.clone(), |sort| sort == Some(Sort::Dns));
        plans.want(&self.records.output, &BTreeSet::new());
        plans.judge(&self.survey, &self.records.kept, &BTreeSet::new());
        self.deliver(plans);
    }

    fn halt(&mut self, unready: &Unready) -> End {
        if let Unready::Failed(fault) = unready {
            return self.hold(fault, End::Over);
        }
        let waited = self.state.waits_since.get_or_insert_with(Instant::now).elapsed();
        if let Some(rest) = PATIENCE.checked_sub(waited) {
            self.view.gateways.wake_in(self.view.name, rest);
            return End::Waiting;
        }
        let message = "its lists or its hostnames' claims are still under way, so its copies stay as they are";
        self.hold(&Fault::new(Reason::Progressing, message), End::GivenUp)
    }

    /// The tenant cannot be planned, so the copies that this pass has not come to stay as they are.
    fn hold(&mut self, fault: &Fault, end: End) -> End {
        if !self.is_whole() {
            return End::TooNarrow;
        }
        let mut plans = self.plans(self.everyone(), |_| true);
        plans.all.retain(|source, _| !self.tallies.contains_key(source));
        self.deliver(plans);
        // The class's own outlets tell of an outage.
        self.complain(Some(fault).filter(|it| it.reason != Reason::ClusterNotReady), &[]);
        self.desk.inbox.lock().releasing.clear();
        end
    }

    fn serve(&mut self, draft: &Draft) -> End {
        let View { gateways, wiring, name, .. } = *self.view;
        let classes = &wiring.classes;
        let doubt = doubt::of_shelf(classes, &self.state.memory.shelf, &self.survey);
        if let Some(fault) = doubt.filter(|_| self.view.is_served()) {
            self.state.losses.forget(Forget::Everything);
            // Endpoints and renewed certificates weaken nothing.
            let is_data = |it| matches!(it, Sort::Service | Sort::Slice | Sort::Secret);
            self.send_only(draft, |it| {
                draft.offered.contains(it) || Sort::of(&it.kind).is_some_and(is_data)
            });
            return self.hold(&fault, End::Over);
        }
        if draft.has_names {
            gateways.inquire(name, &draft.questions, &draft.contests);
            gateways.parley.ask(name, &draft.newcomers);
        }
        if let Err(unready) = self.claim(draft) {
            return self.halt(&unready);
        }
        let later = order::later(&draft.output, &self.survey);
        self.send(draft, &later);
        for front in &draft.fronts {
            self.tally(&front.object.in_cluster(name), &front.class).sources = 1;
        }
        if draft.has_names {
            self.complain(None, &draft.faults);
        }
        let (plan, focus) = ((draft, &self.records), self.state.memory.board.focus());
        if let Some(wishes) = self.state.wishlist.follow(plan, focus, &self.change) {
            gateways.certificates.want(name, wishes);
        }
        self.report(draft);
        if let Some(at) = draft.changes_at {
            gateways.wake_in(
                name,
                Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default(),
            );
        }
        let unfinished = plans::unfinished((draft, &self.records), &self.survey, &later);
        if self.state.memory.board.finish(unfinished, &self.faults) {
            gateways.wake_in(name, Duration::ZERO);
        }
        End::Over
    }

    /// Hands in the plans of all sources but the DNS records.
    fn send(&mut self, draft: &Draft, later: &BTreeSet<ObjectRef>) {
        let View { gateways, wiring, name, .. } = *self.view;
        let (classes, survey) = (&wiring.classes, &self.survey);
        let part = (!self.is_whole()).then_some(&self.sources);
        let dropped = self.state.losses.follow(wiring.terms(name), (&draft.output, part), survey);
        let mut kept = plans::kept(classes, draft, survey);
        kept.extend(self.state.drain.kept(classes, &draft.output, survey).cloned());
        let docket = &gateways.watchers.docket;
        let leaving = |sort| {
            survey.of_sort(sort).map(|it| it.0).filter(|at| !draft.output.0.contains_key(at))
        };
        // The copies that use a name may be out of the focus.
        kept.extend(
            leaving(Sort::Claim).filter(|at| docket.is_relied_on(&at.name.name, name)).cloned(),
        );
        if gateways.parley.is_awaited(name, docket) {
            kept.extend(leaving(Sort::Certificate).cloned());
        }

        let mut plans = self.plans(self.view.held.clone(), |sort| sort != Some(Sort::Dns));
        plans.want(&draft.output, later);
        plans.judge(survey, &kept, &dropped);
        self.deliver(plans);
    }

    /// Writes the copies of the sources that pass `test`, and deletes nothing.
    fn send_only(&mut self, draft: &Draft, test: impl Fn(&ObjectRef) -> bool) {
        let mut plans = self.plans(self.everyone(), |_| false);
        plans.want(&draft.output, &BTreeSet::new());
        plans.all.retain(|source, _| test(source));
        self.deliver(plans);
    }

    /// Writes the new claims alone. The rest of the plan is final only if the hub has refused them all,
    /// and no copy relies on one.
    fn claim(&mut self, draft: &Draft) -> Result<(), Unready> {
        if draft.asking.is_empty() {
            return Ok(());
        }
        let kind = Sort::Claim.kind();
        self.send_only(draft, |source| source.kind == *kind && draft.asking.contains(&source.name));
        for name in &draft.asking {
            let fault = self.faults.get(&ObjectRef::new(&ClusterName::hub(), kind, name));
            let fault = fault.ok_or(Unready::Pending)?;
            if !matches!(fault.reason, Reason::Conflict | Reason::Rejected | Reason::Forbidden) {
                return Err(Unready::Failed(fault.clone()));
            }
        }
        doubt::of_claims(draft, &self.survey).map_or(Ok(()), |it| Err(Unready::Failed(it)))
    }

    fn deliver(&mut self, plans: Plans) {
        let gateways = self.view.gateways;
        for (source, plan) in plans.all {
            let origin = Origin { by: OwnerKind::EdgeClass, source: source.clone() };
            let mut report = gateways.delivery.deliver(&origin, &plan, &self.change);
            if let Some(delay) = report.proof_in {
                gateways.collector.suspect(&source, &self.change, delay);
            }
            if self.view.tenant().petitions && source.kind == *Sort::Claim.kind() {
                let absent = plan
                    .wanted
                    .iter()
                    .zip(&mut report.wanted)
                    .find(|(_, (_, copy))| matches!(copy, Known::Absent));
                let refusal =
                    gateways.parley.petition(&source, absent.as_ref().map(|((_, it), _)| it));
                if let Some(((_, (outcome, _)), refusal)) = absent.zip(refusal) {
                    *outcome = Outcome::Failed(refusal);
                }
            }
            for ((cluster, wanted), (outcome, _)) in plan.wanted.iter().zip(&mut report.wanted) {
                let (Outcome::Failed(fault) | Outcome::Blocked(fault)) = outcome.clone() else {
                    continue;
                };
                match fault.reason {
                    // The tenant has installed the CRD, or another Weir has.
                    Reason::Conflict if wanted.gvk.kind == *Sort::Definition.kind() => {
                        *outcome = Outcome::Synced;
                    }
                    // An edge may lack such a kind until now.
                    Reason::KindNotServed => *outcome = Outcome::Failed(fault.clone()),
                    _ => {}
                }
                self.faults.insert(wanted.on(cluster), fault);
            }
            self.changes.extend(report.last_change.clone().map(|it| (source.clone(), it)));
            self.tallies.insert(source.clone(), (owner::tally(&source, &plan, &report), plan.held));
        }
    }

    fn tally(&mut self, source: &ObjectRef, class: &Owner) -> &mut owner::Tally {
        self.tallies.entry(source.clone()).or_default().0.entry(class.clone()).or_default()
    }

    /// Notes a problem of the whole tenant for each class that serves it, or that there is none.
    fn complain(&mut self, fault: Option<&Fault>, of_classes: &[(Owner, Fault)]) {
        let (name, classes) = (self.view.name, &self.view.wiring.classes);
        let whole = ObjectRef::new(name, Sort::EdgeClass.kind(), &ObjectName::global(""));
        self.tallies.insert(whole.clone(), <_>::default());
        let offers = classes.offers().filter(|it| it.class.upstreams.pinned.contains(name));
        let of_classes = of_classes.iter().map(|(class, fault)| (class, fault));
        for (class, fault) in offers.filter_map(|it| Some((it.owner, fault?))).chain(of_classes) {
            self.tally(&whole, class).note(Problem::of_cluster(name, fault));
        }
    }

    /// Hands the tallies to the steward, and forgets the sources of which nothing is left.
    fn record(self) {
        let with_copies: HashSet<_> =
            self.survey.copies.values().map(|it| &it.marks.from.source).collect();
        for (source, (tallies, held)) in self.tallies {
            let is_left = !tallies.is_empty() || with_copies.contains(&source);
            let is_held = !held.is_empty() && self.sources.contains(&source);
            self.view.gateways.steward.record(&source, tallies, &held);
            let mut inbox = self.desk.inbox.lock();
            if is_left || is_held {
                inbox.sources.insert(source);
            } else if !inbox.fresh.contains(&source) {
                inbox.sources.remove(&source);
            }
        }
    }
}

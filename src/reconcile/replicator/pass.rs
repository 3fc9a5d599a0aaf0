//! One run of one request: plans it, and hands each part of the plan to its writer.

use std::{collections::BTreeSet, time::SystemTime};

use k8s_openapi::jiff::Timestamp;

use super::{
    Replicator,
    choice::Skip,
    echo,
    feeds::Feeds,
    holding, notices,
    planner::{self, Draft, Miss},
    view::View,
    wiring::Wiring,
    work::Work,
};
use crate::{
    api::{condition::Fault, id::ObjectRef, owner::Problem},
    delivery::{HoldWrite, Report, StatusWrite},
    plan::{Origin, Owner, OwnerKind},
    reconcile::owner::{self, Tallies},
    telemetry::change::{Change, Trigger},
};

impl Replicator {
    pub(super) fn reconcile(&self, source: &ObjectRef, work: &Work) {
        let started = SystemTime::now();
        let wiring = self.wiring.read();
        let Some(wiring) = wiring.as_deref() else { return };
        let origin = Origin { by: OwnerKind::Mirror, source: source.clone() };
        if !wiring.routes.members.share.has(&source.cluster) {
            self.delivery.abandon(&origin);
            self.holds.set(source, None);
            self.statuses.set(source, None);
            return self.steward.record(source, Tallies::new(), &BTreeSet::new());
        }
        let feeds = wiring.feeds.get(&source.cluster);
        let finalizer = |(feeds, held): (&Feeds, bool), change: &Change| HoldWrite {
            installation: self.hub.installation.clone(),
            cluster: feeds.cluster.clone(),
            held,
            change: change.clone(),
        };
        let Some(mut draft) =
            planner::plan(&wiring.routes, &View::new(wiring, &source.cluster), source)
        else {
            // Its cluster is leaving, and its copies stay.
            let release =
                |it| finalizer((it, false), &Change::planned(work.cause.clone(), source, started));
            self.holds.set(source, feeds.filter(|it| it.is_held(source)).map(release));
            return self.steward.record(source, Tallies::new(), &BTreeSet::new());
        };
        // Our finalizer on a deleted source shows as much as a watch would have.
        let earlier = self.witnessed.lock().remove(source).unwrap_or_default();
        let saw = |(owner, skip): &&(Owner, Skip)| {
            let was_seen = work.witnessed.contains(owner) || earlier.contains(owner);
            *skip == Skip::Deleting || (*skip == Skip::Absent && was_seen)
        };
        draft.plan.witnessed =
            draft.skips.iter().filter(saw).map(|(owner, _)| owner.clone()).collect();
        if (draft.plan.pending || !draft.stays.is_empty()) && !draft.plan.witnessed.is_empty() {
            self.witnessed.lock().insert(source.clone(), draft.plan.witnessed.clone());
        }

        let change = Change::planned(work.cause.clone(), source, started);
        let report = self.delivery.deliver(&origin, &draft.plan, &change);
        if let Some(delay) = report.proof_in {
            self.collector.suspect(source, &change, delay);
        }

        let mut tallies = tally(source, &draft, &report);
        let held = holding::decide(wiring, source, &draft, &report, &mut tallies);
        let fault = self.holds.set(source, feeds.zip(held).map(|it| finalizer(it, &change)));
        let holders =
            wiring.routes.all.iter().filter(|it| it.recorded.upstreams.contains(&source.cluster));
        note(&mut tallies, source, holders.map(|route| &route.owner).next(), fault);

        let (owner, write) = status_write(wiring, source, &draft, &report, change).unzip();
        note(&mut tallies, source, owner, self.statuses.set(source, write));

        if let Some(feeds) = feeds {
            let is_edit = work.cause.trigger == Trigger::Source;
            for warning in notices::warnings(source, &draft, &report, &tallies, is_edit) {
                self.hub.events.post(&feeds.cluster, &feeds.cluster.warrant(), warning);
            }
        }
        // These are no news for each source's own people.
        for (owner, problem) in &draft.problems {
            tallies.entry(owner.clone()).or_default().note(problem.clone());
        }
        self.steward.record(source, tallies, &draft.plan.held);
    }
}

fn tally(source: &ObjectRef, draft: &Draft, report: &Report) -> Tallies {
    let mut tallies = owner::tally(source, &draft.plan, report);
    for claim in &draft.claims {
        let tally = tallies.entry(claim.owner.clone()).or_default();
        tally.sources = 1;
        tally.pending += u32::from(claim.is_rolling);
        for (place, miss) in &claim.missed {
            tally.copies += 1;
            tally.failed += 1;
            let place = if matches!(miss, Miss::Refused(_)) { source } else { place };
            miss.fault().inspect(|fault| tally.note(Problem::of_source(source, place, fault)));
        }
    }
    for (owner, ..) in &draft.stays {
        tallies.entry(owner.clone()).or_default().leaving += 1;
    }
    for (owner, place, fault) in &draft.clashes {
        tallies.entry(owner.clone()).or_default().note(Problem::of_source(source, place, fault));
    }
    tallies
}

/// Notes that a write to the source itself fails.
fn note(tallies: &mut Tallies, source: &ObjectRef, owner: Option<&Owner>, fault: Option<Fault>) {
    if let Some((owner, fault)) = owner.zip(fault) {
        tallies.entry(owner.clone()).or_default().note(Problem::of_source(source, source, &fault));
    }
}

/// The status that the source lacks, and the Mirror that brings it.
fn status_write<'a>(
    wiring: &Wiring,
    source: &ObjectRef,
    draft: &'a Draft,
    report: &Report,
    change: Change,
) -> Option<(&'a Owner, StatusWrite)> {
    let lead = echo::lead(draft, report)?;
    let feeds = wiring.feeds.get(&source.cluster)?;
    let served = feeds.served(&lead.gvk)?;
    let status = echo::status(lead, draft, report, served.has_status, Timestamp::now())?;
    let change = report.last_change.clone().unwrap_or(change);
    let write =
        StatusWrite::new((feeds.cluster.clone(), served), &lead.source.version, &status, change);
    Some((&lead.owner, write))
}

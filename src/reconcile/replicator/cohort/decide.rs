//! Decides for one cohort: first who is in it, then where it goes, then whose turn has come.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::{
    Cohort, Decision, Ground, Leave, Member, Ruling,
    holding::{Holding, title},
    roll::{self, Roll},
};
use crate::{
    api::{
        condition::{Fault, Reason},
        id::{ClusterName, ObjectRef},
        mirror::NamespaceMode,
        owner::Problem,
        rollout::{MirrorRollout, Phase, RolloutStatus},
    },
    cluster::Pulse,
    placement::{
        choice::{self, Candidate, State},
        failover::{self, Verdict},
        rollout::{Progress, Situation, Stages, unstaged},
    },
    plan::Known,
    reconcile::replicator::{
        routes::{Route, Routes, Target},
        rule::Rule,
    },
    runtime::watch::Unready,
};

/// No event tells when a heartbeat succeeds.
const WHILE_BLIND: Duration = Duration::from_secs(5);

/// What a decision depends on beside the caches of sources and copies.
pub struct Moment {
    pub now: Timestamp,
    /// Since when this process could have written for the cohort.
    pub awake_since: Timestamp,
    pub record: Result<Option<Arc<MirrorRollout>>, Unready>,
    /// How many dependencies the upstream's other cohorts leave room for.
    pub room: usize,
    /// It is a rehearsal, so the rollout's next status counts as stored.
    pub foresees: bool,
}

struct Decider<'a> {
    cohort: &'a Cohort,
    route: &'a Route,
    rule: &'a Rule,
    moment: &'a Moment,
    roll: &'a Roll,
    holdings: BTreeMap<&'a ClusterName, Holding<'a>>,
    decision: Decision,
}

pub fn decide(
    routes: &Routes,
    (route, rule): (&Route, &Rule),
    cohort: &Cohort,
    ground: &dyn Ground,
    moment: &Moment,
) -> Ruling {
    let lineage = routes.members.lineage(&cohort.upstream).ok_or(Unready::Pending)?;
    let roll = &roll::call(routes, rule, cohort, (ground, moment.room))?;
    let (sights, kinds) =
        (ground.edges(route, rule, cohort), roll.keys().map(|it| &it.kind).collect());
    let holdings =
        sights.iter().filter(|(edge, _)| **edge != cohort.upstream).map(|(edge, sight)| {
            let mut holding = Holding::of(sight, (&route.owner, lineage), (roll, &kinds));
            if rule.mode(&cohort.upstream) == NamespaceMode::Selected
                && let Known::Present(all) = ground.edge_namespaces(route, edge)
            {
                holding.fan = routes.hosts(rule, all).len();
            }
            (edge, holding)
        });
    let decision = Decision { is_foreseen: moment.foresees, ..Decision::default() };
    let mut decider =
        Decider { cohort, route, rule, moment, roll, holdings: holdings.collect(), decision };
    if !roll.is_empty() {
        decider.place(ground)?;
        rule.stages.as_ref().map_or(Ok(()), |stages| decider.stage(stages))?;
    }
    decider.list_members();
    Ok(decider.decision)
}

impl<'a> Decider<'a> {
    fn place(&mut self, ground: &dyn Ground) -> Result<(), Unready> {
        let Self { cohort, route, rule: Rule { policy, .. }, .. } = *self;
        let last = self.holdings.values().filter_map(|it| it.mark.as_ref()).max().cloned();
        // The greatest mark may be on an edge that is about to answer.
        let is_coming =
            self.holdings.values().any(|it| it.is_unseen && it.is_pending && !it.is_failing);
        if policy.is_sticky() && (is_coming || (route.edges.joining && last.is_none())) {
            return Err(Unready::Pending);
        }
        let gone = self.lost(ground);
        let candidates =
            self.edges(route.targets.keys()).map(|(name, target, holding)| Candidate {
                name,
                profile: &target.profile,
                state: match holding.is_failing {
                    _ if gone.contains(name) => State::Lost,
                    true => State::NotReady,
                    false if target.stage.is_none() && self.rule.stages.is_some() => {
                        State::Unstaged
                    }
                    false => State::Ready,
                },
                has_copies: Some(holding.has_copies())
                    .filter(|it| *it || !self.may_hide(target, holding)),
            });
        let candidates: Vec<_> = candidates.collect();
        let choice = match choice::choose(policy, &candidates, last.as_ref(), &cohort.to_string()) {
            Ok(choice) => choice,
            Err(edge) => choice::Choice {
                edges: BTreeSet::new(),
                mark: None,
                shortfall: Some(format!(
                    "it may be on {edge}, which has not answered; `weir drain {edge}` would have it placed anew"
                )),
            },
        };
        let others = candidates.iter().filter(|it| !choice.edges.contains(it.name));
        let obstacles =
            others.filter_map(|it| Some((it.name.clone(), it.obstacle(policy)?))).collect();

        let course = &mut self.decision.course;
        (course.edges, course.obstacles) = (choice.edges, obstacles);
        course.mark = choice.mark.map(|it| it.to_string());
        let shortfall = choice.shortfall.map(|it| Fault::new(Reason::Unplaceable, it));
        course.problems.extend(shortfall.iter().map(|it| cohort.problem(&cohort.upstream, it)));
        self.release(shortfall.as_ref());
        Ok(())
    }

    /// Whether an edge may have copies that have not been seen. It has none if it was down before there were any.
    fn may_hide(&self, target: &Target, holding: &Holding) -> bool {
        let mirror = self.route.record.creation_timestamp().map(|it| it.0.as_second());
        let first = || self.roll.values().map(|it| it.source.created).min().max(mirror);
        holding.is_unseen && (target.down_since.is_none() || target.down_since >= first())
    }

    fn lost(&mut self, ground: &dyn Ground) -> BTreeSet<ClusterName> {
        let (now, mut lost) = (self.moment.now, BTreeSet::new());
        let failing: Vec<_> =
            self.holdings.iter().filter(|(_, it)| it.is_failing).map(|(edge, _)| *edge).collect();
        let Some(after) = self.rule.policy.failover_after.filter(|_| !failing.is_empty()) else {
            return lost;
        };
        let pulses = ground.pulses();
        let fleet: Vec<_> = pulses.values().copied().collect();
        for edge in failing {
            let Some(Pulse::Silent { since }) = pulses.get(edge) else { continue };
            match failover::judge(*since, after, &fleet, now) {
                Verdict::Lost => _ = lost.insert(edge.clone()),
                Verdict::NotBefore(then) => self.wake_at(then),
                Verdict::Blind => self.wake_at(now + WHILE_BLIND),
            }
        }
        lost
    }

    /// Says what becomes of the copies on the edges that are not chosen.
    fn release(&mut self, shortfall: Option<&Fault>) {
        let (policy, course) = (&self.rule.policy, &self.decision.course);
        let others = self
            .holdings
            .iter()
            .filter(|(edge, it)| !course.edges.contains(edge) && (it.has_copies() || it.is_unseen));
        let others: Vec<_> = others.collect();
        if others.is_empty() {
            return;
        }
        // A share counts only once the copy has it.
        let mark = course.mark.as_deref().filter(|_| policy.divides);
        let lacks: Vec<_> =
            self.edges(&course.edges).map(|(edge, _, it)| (edge, it.lack(mark))).collect();
        let leave = |edge: &ClusterName, holding: &Holding| {
            let is_selected = self.route.targets.contains_key(edge);
            let is_newcomer =
                |it: &ClusterName| holding.mark.as_ref().is_some_and(|old| !old.edges.contains(it));
            let has_any = lacks.iter().any(|(_, lack)| lack.is_none());
            let awaited =
                lacks.iter().filter(|(it, _)| policy.divides || !has_any || is_newcomer(it));
            let mut awaited = awaited.filter_map(|(it, lack)| Some((it, lack.as_ref()?)));
            match (shortfall, awaited.next()) {
                _ if !is_selected && !policy.is_sticky() => Leave::Unwanted,
                (Some(fault), _) => Leave::Later(fault.message.clone()),
                _ if !holding.has_copies() => Leave::Later("it has not answered".into()),
                (_, Some((it, lack))) => Leave::Later(format!("waits for {it}: {lack}").into()),
                _ if is_selected
                    && holding.mark.as_ref().is_some_and(|it| it.basis == policy.basis) =>
                {
                    Leave::Replaced
                }
                _ => Leave::Unwanted,
            }
        };
        self.decision.course.leaving =
            others.into_iter().map(|(edge, it)| ((*edge).clone(), leave(edge, it))).collect();
    }

    fn stage(&mut self, stages: &Stages) -> Result<(), Unready> {
        let Self { cohort, moment, .. } = *self;
        let record = moment.record.clone()?;
        let stored = record.as_ref().and_then(|it| it.status.clone()).unwrap_or_default();
        let chosen = self.decision.course.edges.clone();
        let progress = self.edges(&chosen).filter_map(|(edge, target, holding)| {
            Some((edge, (target.stage?, holding.progress(target))))
        });
        let (edges, revision) = (&progress.collect(), &roll::revision(self.roll, self.rule));
        let situation = Situation {
            revision,
            edges,
            approved: record.as_ref().and_then(|it| it.spec.approved.as_ref()),
            generation: record.as_ref().and_then(|it| it.metadata.generation).unwrap_or(1),
            awake_since: moment.awake_since,
            now: moment.now,
        };
        let (next, wake) = stages.advance(&stored, &situation);
        let next = RolloutStatus {
            mirror: cohort.owner.name.to_string(),
            upstream: cohort.upstream.to_string(),
            namespace: cohort.namespace.to_string(),
            ..next
        };
        wake.inspect(|it| self.wake_at(*it));

        let course = &mut self.decision.course;
        let gate = if moment.foresees { &next } else { &stored };
        for edge in &chosen {
            let index = edges.get(edge).map(|(index, _)| *index);
            if gate.revision != *revision || !index.is_some_and(|it| stages.admits(gate, edge, it))
            {
                course.closed.insert(edge.clone());
            }
        }
        for (edge, target) in &self.route.targets {
            if target.stage.is_none() && *edge != cohort.upstream {
                course.problems.push(Problem::of_cluster(edge, &unstaged()));
            }
        }
        if let Some(reason) = gate.phase.reason().filter(|_| gate.revision == *revision) {
            let failed = if reason == Reason::RolloutFailed {
                format!("stage {} failed: ", gate.stage)
            } else {
                String::new()
            };
            let fault = Fault::new(reason, format!("{failed}{}", gate.message));
            let index = stages.position(gate);
            let mut open =
                edges.iter().filter(|(_, (at, it))| Some(*at) == index && *it != Progress::Done);
            course
                .problems
                .push(cohort.problem(open.next().map_or(&cohort.upstream, |(it, _)| it), &fault));
        }
        course.is_rolling = gate.phase != Phase::Complete || gate.revision != *revision;
        (self.decision.rollout, self.decision.record) = (Some(next), record);
        Ok(())
    }

    fn list_members(&mut self) {
        let mut members = BTreeMap::<ObjectRef, Member>::new();
        for (object, it) in self.roll {
            let (fingerprint, is_dependency) = (Some(it.fingerprint.clone()), it.is_dependency);
            let mut member = Member { fingerprint, is_dependency, ..Member::default() };
            let needs = self.rule.dependencies(&it.source, object).map(|it| it.beside(object));
            let needs: Vec<_> = needs.filter(|it| self.roll.contains_key(it)).collect();
            let edges = self.edges(&self.decision.course.edges).take_while(|_| !needs.is_empty());
            for (edge, target, holding) in edges {
                let late = needs.iter().find(|it| !holding.is_current(it, target));
                member.waits.extend(
                    late.map(|it| (edge.clone(), format!("waits for {}", title(it)).into())),
                );
            }
            members.insert(object.clone(), member);
        }
        let course = &self.decision.course;
        for (edge, holding) in self.holdings.iter().filter(|(_, it)| it.surplus().next().is_some())
        {
            // An edge that waits for its replacement gets no edits, and may be the only one that serves.
            let is_frozen = matches!(course.leaving.get(edge), Some(Leave::Later(_)));
            let used = holding.still_used(self.route.targets.get(edge).filter(|_| !is_frozen));
            for source in holding.surplus() {
                let reason = match used.get(source) {
                    Some(by) => Some(format!("the copy of {} still uses it", title(by)).into()),
                    _ if course.closed.contains(edge) => {
                        Some("the rollout has not reached the edge".into())
                    }
                    _ if is_frozen && self.rule.stages.is_some() => {
                        Some("the edge waits for its replacement".into())
                    }
                    _ => None,
                };
                members
                    .entry(source.clone())
                    .or_default()
                    .waits
                    .extend(reason.map(|it| ((*edge).clone(), it)));
            }
        }
        self.decision.members = members;
    }

    /// Those of `names` that are selected, and not the cohort's own upstream.
    fn edges<'b>(
        &self,
        names: impl IntoIterator<Item = &'b ClusterName>,
    ) -> impl Iterator<Item = (&'a ClusterName, &'a Target, &Holding<'a>)> {
        names.into_iter().filter_map(|name| {
            let (name, target) = self.route.targets.get_key_value(name)?;
            Some((name, target, self.holdings.get(name)?))
        })
    }

    fn wake_at(&mut self, then: Timestamp) {
        self.decision.wake = Some(self.decision.wake.map_or(then, |it| it.min(then)));
    }
}

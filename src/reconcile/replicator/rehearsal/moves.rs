//! Which namespaces leave which edges, and what they still wait for.

use std::collections::BTreeSet;

use super::Rehearsal;
use crate::{
    api::{
        id::{ClusterName, ObjectRef},
        placement::Taint,
    },
    plan::{Owner, kinds},
    reconcile::{
        owner::Standing,
        rehearsal::Effect,
        replicator::{
            cohort::{Cohort, Decision, Leave},
            routes::Route,
            rule::Rule,
        },
    },
    runtime::watch::Unready,
};

pub struct Move {
    pub owner: Owner,
    /// As `upstream/namespace`.
    pub sources: String,
    /// Each with the reason.
    pub from: Vec<(ClusterName, String)>,
    pub to: BTreeSet<ClusterName>,
}

/// What one Mirror has on an edge.
pub struct Remnant {
    pub owner: Owner,
    /// Without the namespaces.
    pub copies: usize,
    /// Those of them whose deletion loses data.
    pub data: Vec<ObjectRef>,
    /// What they wait for, if not just for their deletion.
    pub waits: BTreeSet<String>,
    pub tolerates: bool,
}

/// Why an edge is not chosen.
pub fn why_not(route: &Route, Decision { course, .. }: &Decision, edge: &ClusterName) -> String {
    match (course.obstacles.get(edge), course.shortfall()) {
        _ if !route.targets.contains_key(edge) => "to.clusters does not select it".into(),
        (Some(obstacle), _) => obstacle.to_string(),
        (_, Some(problem)) => problem.message.clone(),
        _ => {
            let more = if course.edges.len() > 3 { ", ..." } else { "" };
            let names: Vec<_> = course.edges.iter().take(3).map(ClusterName::as_str).collect();
            format!("the namespace is placed on {}{more}", names.join(", "))
        }
    }
}

impl Rehearsal<'_> {
    pub(super) fn move_of(&self, cohort: &Cohort, decision: &Decision) -> Option<Move> {
        let (route, course) = (self.wiring.routes.of(&cohort.owner)?, &decision.course);
        let is_stuck = course.shortfall().is_some();
        let from = course.leaving.keys().filter(|_| !is_stuck && course.mark.is_some());
        let from: Vec<_> = from.map(|it| (it.clone(), why_not(route, decision, it))).collect();
        let (owner, to) = (cohort.owner.clone(), course.edges.clone());
        (!from.is_empty()).then(|| Move { owner, sources: cohort.to_string(), from, to })
    }

    /// What will become of a copy that stays for now, and when.
    pub(super) fn describe_stay(
        &self,
        cohort: &Cohort,
        edge: &ClusterName,
        why: &str,
    ) -> (Effect, String) {
        let leaving = self.wiring.decider(cohort).and_then(|by| {
            let ruling = self.wiring.council.ruling(&self.wiring, by, cohort);
            let decision = ruling.iter().find(|it| it.course.leaving.contains_key(edge))?;
            Some((why_not(by.0, decision, edge), decision.course.shortfall().is_some()))
        });
        match leaving {
            Some((_, true)) => (Effect::Keep, why.into()),
            Some((cause, false)) => (Effect::Delete, format!("not chosen: {cause}; {why}")),
            None => (Effect::Delete, why.into()),
        }
    }

    /// What each Mirror has on `edge`, given that it has `taint`. The inner error says what cannot be read.
    pub async fn remnants(
        &self,
        edge: &ClusterName,
        taint: &Taint,
    ) -> anyhow::Result<Result<Vec<Remnant>, String>> {
        let mut all = Vec::new();
        for route in &self.wiring.routes.all {
            let outlets = self.wiring.ways.get(&route.owner).into_iter().flat_map(|it| &it.outlets);
            let mut sources = Vec::new();
            for outlet in outlets.filter(|it| it.cluster.name == *edge && !it.lacks_kind()) {
                if let Some(fault) = outlet.failure() {
                    return Ok(Err(format!("{} of {}: {fault}", outlet.kind, route.owner)));
                }
                let copies = outlet.recall_in(None).filter(|_| !outlet.kind.is_namespace());
                let copies = copies.filter(|it| it.marks.from.owner == route.owner);
                sources.extend(copies.map(|it| it.marks.from.source.clone()));
            }
            if sources.is_empty() {
                continue;
            }
            let keeps = self.wiring.routes.owners.get(&route.owner).is_some_and(|it| it.keep);
            let is_data = |it: &&ObjectRef| {
                !keeps && kinds::of(&it.kind).holds_data && !kinds::is_definition(&it.kind)
            };
            let objects = |it: &Rule| it.policy.objection(std::slice::from_ref(taint)).is_some();
            all.push(Remnant {
                owner: route.owner.clone(),
                copies: sources.len(),
                data: sources.iter().filter(is_data).cloned().collect(),
                waits: self.waits(route, edge, &sources).await?,
                tolerates: route.rule.as_ref().is_some_and(|it| !objects(it)),
            });
        }
        Ok(Ok(all))
    }

    async fn waits(
        &self,
        route: &Route,
        edge: &ClusterName,
        sources: &[ObjectRef],
    ) -> anyhow::Result<BTreeSet<String>> {
        let record = self.stage.hub.mirrors.get(&route.owner.name);
        let is_held = record
            .is_some_and(|it| it.status.as_ref().is_some_and(|it| it.held_deletions.count > 0));
        let mut waits = BTreeSet::from_iter(match &route.standing {
            Standing::Suspended => Some("the Mirror is suspended".into()),
            Standing::Invalid(fault) => Some(fault.message.to_string()),
            _ if is_held => Some(format!(
                "the breaker holds deletions: run `weir approve mirror/{}`",
                route.owner.name
            )),
            _ => None,
        });
        for (cohort, ruling) in self.convene(sources).await? {
            let why = match ruling.as_ref().as_ref().map(|it| it.course.leaving.get(edge)) {
                _ if cohort.owner != route.owner => continue,
                Ok(Some(Leave::Later(why))) => why.clone(),
                Err(Unready::Failed(fault)) => fault.message.clone(),
                _ => continue,
            };
            waits.insert(format!("{cohort}: {why}"));
        }
        Ok(waits)
    }
}

//! The replicator with no queue running, for `weir plan` and `weir explain`. It has the
//! controller's routes, watches and planner.

mod moves;

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Context;
use futures::{StreamExt, stream};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube::ResourceExt;

pub use self::moves::{Move, Remnant};
use super::{
    cohort::{Cohort, Ruling},
    council::Council,
    planner::{self, Draft, Inputs, Wait},
    proof::read_live,
    routes::Routes,
    view::{Live, View},
    wiring::{Watchers, Wiring},
};
use crate::{
    api::{
        condition::{Fault, Reason},
        id::{ClusterName, ObjectRef},
        member::MemberCluster,
        mirror::Mirror,
        owner::Problem,
        rollout::Phase,
    },
    plan::{Known, Origin, Owner, OwnerKind},
    reconcile::{
        Hub,
        owner::summary,
        rehearsal::{
            Concerns, Effect, Finding, Revision, Stage, Subject, propose, recorded, why_idle,
        },
    },
    runtime::watch::Unready,
};

const SOURCES_AT_ONCE: usize = 16;

pub struct Rehearsal<'a> {
    stage: &'a Stage,
    proposed: &'a [Mirror],
    watchers: Watchers,
    wiring: Wiring,
}

#[derive(Default)]
pub struct Forecast {
    pub findings: Vec<Finding>,
    pub moves: Vec<Move>,
    /// Those of whole namespaces.
    pub problems: BTreeSet<(Owner, Problem)>,
}

/// One object, as every Mirror sees it.
pub struct Account {
    /// `None` if it does not exist, or is never copied.
    pub revision: Option<Revision>,
    /// For each Mirror, why it does not select the object.
    pub mirrors: Vec<(Owner, Option<String>)>,
    pub findings: Vec<Finding>,
    /// For each Mirror that selects it, the edges that get no copy, and why.
    pub passed_over: Vec<(Owner, ClusterName, String)>,
}

impl<'a> Rehearsal<'a> {
    /// Each of `proposed` stands in for the hub's Mirror of its name.
    pub async fn start(stage: &'a Stage, proposed: &'a [Mirror]) -> anyhow::Result<Self> {
        let council = Council::new(&stage.hub, &stage.delivery, None);
        let watchers = Watchers::new(&stage.hub.installation, &council);
        let wiring = Self::wire(stage, proposed, &watchers).await?;
        Ok(Self { stage, proposed, watchers, wiring })
    }

    /// Catches up with the hub's records.
    pub async fn refresh(&mut self) -> anyhow::Result<()> {
        self.wiring = Self::wire(self.stage, self.proposed, &self.watchers).await?;
        Ok(())
    }

    async fn wire(
        stage: &Stage,
        proposed: &[Mirror],
        watchers: &Watchers,
    ) -> anyhow::Result<Wiring> {
        let hub = &stage.hub;
        // It keeps the watches open from one look to the next.
        let mut last = None;
        let look = || {
            let Some(members) = stage.members()? else { return Ok(None) };
            let routes = recorded_routes(hub, proposed, &members);
            let Some(clusters) = routes.members.entries(&hub.installation, &hub.registry) else {
                return Ok(None);
            };
            last = Some(Wiring::open(routes, clusters, watchers, &stage.delivery));
            Ok(last.take_if(|wiring| wiring.ways.values().all(|ways| !ways.pending)))
        };
        stage.until(look).await
    }

    /// Decides for every cohort that one of `sources` may be in.
    async fn convene<'s>(
        &self,
        sources: impl IntoIterator<Item = &'s ObjectRef>,
    ) -> anyhow::Result<Vec<(Cohort, Arc<Ruling>)>> {
        let routes = || self.wiring.routes.all.iter().filter(|it| it.has_cohorts);
        let cohorts =
            sources.into_iter().flat_map(|it| routes().map(|route| Cohort::of(&route.owner, it)));
        let cohorts: BTreeSet<_> = cohorts.collect();
        let decide = |cohort: &Cohort| {
            let by = self.wiring.decider(cohort)?;
            Some((cohort.clone(), self.wiring.council.convene(&self.wiring, by, cohort).0))
        };
        let look = || {
            let all: Vec<_> = cohorts.iter().filter_map(decide).collect();
            Ok(all.iter().all(|(_, it)| !matches!(**it, Err(Unready::Pending))).then_some(all))
        };
        self.stage.until(look).await
    }

    /// All that would happen to the copies that `owners` have or want.
    pub async fn forecast(&self, owners: &BTreeSet<Owner>) -> anyhow::Result<Forecast> {
        let mut sources: BTreeSet<_> =
            self.stage.delivery.sources(OwnerKind::Mirror, |_| true).into_iter().collect();
        for source in self.wiring.feeds.values().flat_map(|feeds| feeds.objects(None, |_| true)) {
            sources.extend(source.home().map(|home| ObjectRef::namespace(&source.cluster, home)));
            sources.insert(source);
        }
        let mut forecast = Forecast::default();
        for (cohort, ruling) in self.convene(&sources).await? {
            sources.extend(ruling.iter().flat_map(|it| it.members.keys().cloned()));
            if owners.contains(&cohort.owner) {
                forecast.moves.extend(ruling.iter().filter_map(|it| self.move_of(&cohort, it)));
                forecast
                    .problems
                    .extend(problems(&cohort, &ruling).map(|it| (cohort.owner.clone(), it)));
            }
        }
        let follow = async |source| match self.draft(source, Live::default()) {
            Some(draft) => self.follow(source, &draft, &|owner, _| owners.contains(owner)).await,
            None => Vec::new(),
        };
        forecast.findings =
            stream::iter(&sources).map(follow).buffered(SOURCES_AT_ONCE).concat().await;
        Ok(forecast)
    }

    /// The problems of whole clusters and kinds.
    pub fn problems(&self, owner: &Owner) -> impl Iterator<Item = &Problem> {
        self.wiring.ways.get(owner).into_iter().flat_map(|ways| &ways.problems)
    }

    /// Why the Mirror reaches no cluster, or not one that it names.
    pub fn lack_of_clusters(&self, owner: &Owner) -> Option<String> {
        let route = self.wiring.routes.of(owner).filter(|route| route.rule.is_some())?;
        summary::no_clusters(route).or_else(|| summary::stranger(route))
    }

    /// How many deletions the breaker would hold. Call [`Self::forecast`] first.
    pub fn held_deletions(&self, owner: &Owner) -> u32 {
        let found = self.wiring.routes.of(owner).zip(self.wiring.ways.get(owner));
        found.map_or(0, |(route, ways)| self.stage.held_deletions(route, ways.is_partial()))
    }

    pub async fn explain(&self, subject: &Subject) -> anyhow::Result<Account> {
        let Subject { object, served, cluster, .. } = subject;
        let (routes, upstream) = (&self.wiring.routes, &object.cluster);
        let readers = routes.all.iter().filter(|route| route.upstreams.pinned.contains(upstream));
        let mut picks = readers
            .filter_map(|route| route.rule.as_ref())
            .flat_map(|rule| rule.picks_of(&object.kind));
        let version = &picks.next().map_or(&served.gvk, |pick| &pick.gvk).version;
        let wants_labels =
            self.wiring.feeds.get(upstream).is_some_and(|feeds| feeds.namespaces.is_some());
        let installation = &self.stage.hub.installation;
        let live = read_live(cluster, Some(version), object, wants_labels, installation).await?;
        let revision = if let Some(Known::Present(source)) = &live.source {
            Some(Revision { generation: source.generation, version: source.version.to_string() })
        } else {
            None
        };
        let rulings = self.convene([object]).await?;
        let draft =
            self.draft(object, live).with_context(|| format!("{upstream} is being removed"))?;
        let mut findings = self.follow(object, &draft, &|_, _| true).await;
        for (place, copy) in View::new(&self.wiring, upstream).copies(object) {
            let owner = &copy.marks.from.owner;
            if draft.plan.held.contains(owner) && findings.iter().all(|it| it.place != place) {
                findings.push(Finding::bare(owner, &place, Effect::Keep));
            }
        }

        let (mut mirrors, mut passed_over) = (Vec::new(), Vec::new());
        for route in &routes.all {
            let owner = &route.owner;
            let skip =
                draft.skips.iter().find(|(by, _)| by == owner).map(|(_, skip)| skip.to_string());
            let is_claimed = draft.claims.iter().any(|claim| claim.owner == *owner);
            let ruling = rulings.iter().find(|(it, _)| it.owner == *owner).map(|(_, it)| &**it);
            let doubt = match ruling {
                Some(Err(Unready::Failed(fault))) => {
                    Some(format!("its namespace cannot be decided: {fault}"))
                }
                _ => None,
            };
            let decision = ruling.and_then(|it| it.as_ref().ok());
            let why_not = why_idle(route, upstream)
                .or(doubt)
                .or(skip)
                .unwrap_or_else(|| "its upstream is suspended, or cannot be read".into());
            mirrors.push((owner.clone(), (!is_claimed).then_some(why_not)));
            let is_found = |edge: &ClusterName| {
                findings.iter().any(|it| it.owner == *owner && it.place.cluster == *edge)
            };
            for edge in routes.members.edges().filter(|edge| is_claimed && !is_found(edge)) {
                let why = match decision.filter(|it| !it.course.edges.contains(edge)) {
                    _ if edge == upstream => "it is the source's own cluster".into(),
                    _ if !route.edges.pinned.contains(edge) => {
                        "to.clusters does not select it".into()
                    }
                    Some(decision) => {
                        format!("not chosen: {}", moves::why_not(route, decision, edge))
                    }
                    None => "to.namespaces.selector matches no namespace there".into(),
                };
                passed_over.push((owner.clone(), edge.clone(), why));
            }
        }
        Ok(Account { revision, mirrors, findings, passed_over })
    }

    fn draft(&self, source: &ObjectRef, live: Live) -> Option<Draft> {
        let mut view = View::new(&self.wiring, &source.cluster);
        view.live = live;
        planner::plan(&self.wiring.routes, &view, source)
    }

    async fn follow(
        &self,
        source: &ObjectRef,
        draft: &Draft,
        concerns: Concerns<'_>,
    ) -> Vec<Finding> {
        let origin = Origin { by: OwnerKind::Mirror, source: source.clone() };
        let mut findings = self.stage.follow(&origin, &draft.plan, concerns).await;
        for finding in &mut findings {
            let wait = draft.waits.iter().find(|(place, _)| *place == finding.place);
            finding.wait = wait.map(|(_, it)| self.describe(it, source, finding));
        }
        for (owner, place, why) in
            draft.stays.iter().filter(|(owner, place, _)| concerns(owner, place))
        {
            let (effect, wait) =
                self.describe_stay(&Cohort::of(owner, source), &place.cluster, why);
            findings.push(Finding { wait: Some(wait), ..Finding::bare(owner, place, effect) });
        }
        let mut other = |owner: &Owner, place: &ObjectRef, effect| {
            findings.extend(concerns(owner, place).then(|| Finding::bare(owner, place, effect)));
        };
        let unseen =
            || Effect::Unknown(Fault::new(Reason::ClusterNotReady, "the edge has not answered"));
        for claim in &draft.claims {
            for (place, miss) in &claim.missed {
                let effect = miss.fault().as_ref().map_or_else(unseen, Effect::refused);
                other(&claim.owner, place, effect);
            }
        }
        for (owner, place, fault) in &draft.clashes {
            other(owner, place, Effect::refused(fault));
        }
        findings
    }

    fn describe(
        &self,
        wait: &Wait,
        source: &ObjectRef,
        Finding { owner, place, .. }: &Finding,
    ) -> String {
        let stage = || {
            let cohort = Cohort::of(owner, source);
            let (route, rule) = self.wiring.decider(&cohort)?;
            let ruling = self.wiring.council.ruling(&self.wiring, (route, rule), &cohort);
            let (status, target) =
                (ruling.iter().next()?.rollout.as_ref()?, route.targets.get(&place.cluster)?);
            Some(rule.stages.as_ref()?.delay(status, target.stage, Timestamp::now()))
        };
        match wait {
            Wait::Decision => "it has just changed".into(),
            Wait::Stage => stage().unwrap_or_default(),
            Wait::Dependency(why) => why.to_string(),
        }
    }
}

fn problems(cohort: &Cohort, ruling: &Ruling) -> impl Iterator<Item = Problem> {
    let all = match ruling {
        Ok(decision) => {
            let skipped = decision
                .rollout
                .iter()
                .filter(|it| it.phase != Phase::Complete)
                .flat_map(|it| &it.skipped);
            let faults = skipped.map(|it| {
                Fault::new(Reason::NoClusters, format!("stage {it} has no edge, so it is skipped"))
            });
            let skipped = faults.map(|it| cohort.problem(&cohort.upstream, &it));
            decision.course.problems.iter().cloned().chain(skipped).collect()
        }
        Err(Unready::Failed(fault)) => vec![cohort.problem(&cohort.upstream, fault)],
        Err(Unready::Pending) => Vec::new(),
    };
    // Each write that waits for one says so itself.
    all.into_iter().filter(|it| Reason::parse(&it.reason) != Some(Reason::AwaitingApproval))
}

/// Whether the controller would take `mirror`.
pub fn check(mirror: &Mirror) -> Result<(), Fault> {
    super::rule::terms(&mirror.spec.deletion)?;
    super::rule::Rule::of(&mirror.spec).map(drop)
}

/// The routes as they would be once the controller had recorded each Mirror's footprint.
fn recorded_routes(hub: &Hub, proposed: &[Mirror], members: &[Arc<MemberCluster>]) -> Routes {
    let resolve = |mirrors| Routes::resolve(&hub.installation, &hub.namespace, mirrors, members);
    let mut mirrors = hub.mirrors.all();
    for mirror in proposed {
        let index = mirrors.iter().position(|it| it.name_any() == mirror.name_any());
        let mut stand_in = index.map_or_else(
            || {
                let mut new = Mirror::new(&mirror.name_any(), mirror.spec.clone());
                new.metadata.creation_timestamp = Some(Time(Timestamp::now()));
                new
            },
            |index| Mirror::clone(&mirrors.swap_remove(index)),
        );
        propose(&mut stand_in.metadata, &mut stand_in.spec, &mirror.spec);
        mirrors.push(Arc::new(stand_in));
    }
    resolve(resolve(mirrors).all.iter().map(|it| recorded(it, |it| &mut it.status)).collect())
}

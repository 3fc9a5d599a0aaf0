//! One tenant's pass with no queue running, for `weir explain`. It has the controller's wiring,
//! planner and status, and writes none of what they come to.

mod account;
mod reach;
mod refusal;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail};
use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::value::RawValue;

pub use self::account::{Account, Attachment, Dns, Front, Listener};
use super::{
    Gateways,
    class::Classes,
    dns::{self, Records},
    doubt,
    kinds::Sort,
    memory::Memory,
    object::Object,
    planner::Draft,
    plans::{self, Plans},
    reading::View,
    status::Reporter,
    survey::Survey,
    wiring::Wiring,
};
use crate::{
    api::{
        condition::{Fault, Reason},
        hostname::Hostname,
        id::{ClusterName, ObjectRef},
    },
    delivery::Preview,
    plan::{Origin, OwnerKind, Plan},
    reconcile::rehearsal::{Effect, Finding, Revision, Stage, Subject, is_read, recorded},
    runtime::watch::Unready,
};

const SOURCES_AT_ONCE: usize = 16;

/// A tenant as it is planned.
struct Pass<'a> {
    view: View<'a>,
    draft: Draft,
    survey: Survey,
    records: Records,
}

/// `None` unless the subject is of a kind that tenants write for a class.
pub async fn explain(stage: &Stage, subject: &Subject) -> anyhow::Result<Option<Account>> {
    let at = &subject.object;
    let Some(sort) = Sort::of(&at.kind).filter(|it| is_for_a_class(*it)) else { return Ok(None) };
    let gateways = Gateways::new(&stage.hub, &stage.delivery, None);
    let wiring = wire(stage, &gateways).await?;
    let view = View::of(&gateways, &wiring, &at.cluster);
    let view = view.with_context(|| format!("{} is being removed", at.cluster))?;
    let pass = Pass::plan(stage, view).await?;
    let object = read(stage, subject, sort).await?;

    let shown = reach::of_subject(&pass, at);
    let mut findings = pass.follow(stage, at, &(&shown | &reach::of_attached(&pass, at))).await;
    let faults = faults(&findings);
    findings.retain(|it| shown.contains(&it.place));
    findings.sort_by_cached_key(|it| (it.place.cluster.is_hub(), it.place.clone()));
    let reporter = Reporter {
        classes: &wiring.classes,
        draft: &pass.draft,
        survey: &pass.survey,
        records: &pass.records,
        faults: &faults,
        now: Timestamp::now(),
    };
    let fronts = account::fronts(&pass, &reporter.statements().collect::<Vec<_>>(), at);
    let untaken = object.as_ref().filter(|_| fronts.is_empty());
    Ok(Some(Account {
        why_not: untaken.map(|it| refusal::of(&pass, it)),
        revision: object
            .map(|it| Revision { generation: it.generation, version: it.version.into() }),
        fronts,
        findings,
    }))
}

fn is_for_a_class(sort: Sort) -> bool {
    sort.is_planned() || matches!(sort, Sort::RouteFilter | Sort::Backend)
}

/// The wiring once all its watches have answered. A hub without the CRD has no classes.
async fn wire(stage: &Stage, gateways: &Gateways) -> anyhow::Result<Wiring> {
    let (hub, mut last) = (&stage.hub, None);
    let look = || {
        let is_read = is_read(hub.classes.watch.readiness().err().filter(|it| !it.lacks_kind()))?;
        let Some(members) = stage.members()?.filter(|_| is_read) else { return Ok(None) };
        let resolve = |all| Classes::resolve(&hub.installation, &hub.namespace, all, &members);
        let found = resolve(hub.classes.all()).all;
        let classes = resolve(found.iter().map(|it| recorded(it, |it| &mut it.status)).collect());
        let Some(clusters) = classes.members.entries(&hub.installation, &hub.registry) else {
            return Ok(None);
        };
        let (watchers, delivery) = (&gateways.watchers, &stage.delivery);
        last = Some(Wiring::open(classes, clusters, last.as_ref(), watchers, delivery));
        Ok(last.take_if(|wiring| wiring.ways.values().all(|ways| !ways.pending)))
    };
    stage.until(look).await
}

/// It is read apart, since a plan reads nothing in a tenant that no class serves.
async fn read(stage: &Stage, subject: &Subject, sort: Sort) -> anyhow::Result<Option<Object>> {
    let Subject { object, served, client, .. } = subject;
    let found = client.find::<Box<RawValue>>(served, &object.name).await;
    let Some(json) = found.with_context(|| format!("cannot get {object}"))? else {
        return Ok(None);
    };
    let decoded = Object::decode(json.get(), sort, &object.name, &stage.hub.installation);
    decoded.with_context(|| format!("{object} does not decode"))
}

impl<'a> Pass<'a> {
    async fn plan(stage: &Stage, view: View<'a>) -> anyhow::Result<Self> {
        let (wiring, tenant, watches) = (view.wiring, view.name, Mutex::default());
        let mut sources = stage.delivery.sources(OwnerKind::EdgeClass, |_| true);
        for source in &sources {
            view.gateways.note_usage(source);
        }
        sources.retain(|it| it.cluster == *tenant);
        let mut memory = Memory::default();
        let look = || match view.read(&watches, &mut memory) {
            Ok(read) => Ok(Some(read)),
            Err(Unready::Pending) => Ok(None),
            Err(Unready::Failed(fault)) => {
                bail!("cannot plan {tenant}, so its copies stay as they are: {fault}")
            }
        };
        let draft = stage.until(look).await?;
        let survey = wiring.survey(&stage.delivery, sources.iter());
        if let Some(fault) =
            doubt::of_shelf(&wiring.classes, &memory.shelf, &survey).filter(|_| view.is_served())
        {
            bail!("cannot plan {tenant}: {fault}");
        }
        let records = dns::plan(&wiring.classes, view.tenant(), &survey);
        Ok(Self { view, draft, survey, records })
    }

    fn tenant(&self) -> &ClusterName {
        self.view.name
    }

    /// The plans that have to do with `places`.
    fn plans(
        &self,
        subject: &ObjectRef,
        places: &BTreeSet<ObjectRef>,
    ) -> BTreeMap<ObjectRef, Plan> {
        let Self { view, draft, survey, records, .. } = self;
        let classes = &view.wiring.classes;
        let mut plans = Plans::new(classes, view.lineage, view.held.clone());
        plans.want(&draft.output, &BTreeSet::new());
        plans.want(&records.output, &BTreeSet::new());
        plans.all.retain(|source, plan| {
            source == subject || plan.wanted.iter().any(|(edge, it)| places.contains(&it.on(edge)))
        });
        plans.of(subject);
        plans.judge(survey, &plans::kept(classes, draft, survey), &BTreeSet::new());
        plans.all
    }

    /// What would happen in each of `places`.
    async fn follow(
        &self,
        stage: &Stage,
        subject: &ObjectRef,
        places: &BTreeSet<ObjectRef>,
    ) -> Vec<Finding> {
        let follow = async |(source, plan): (ObjectRef, Plan)| {
            let origin = Origin { by: OwnerKind::EdgeClass, source };
            stage.follow(&origin, &plan, &|_, place| places.contains(place)).await
        };
        let plans = stream::iter(self.plans(subject, places));
        let mut findings: Vec<Finding> = plans.map(follow).buffered(SOURCES_AT_ONCE).concat().await;
        for finding in &mut findings {
            // An edge may lack such a kind until some tenant needs it.
            if let Effect::Unknown(fault) = &finding.effect
                && fault.reason == Reason::KindNotServed
            {
                finding.effect = Effect::refused(fault);
            }
        }
        let found: BTreeSet<_> = findings.iter().map(|it| it.place.clone()).collect();
        findings.extend(places.difference(&found).filter_map(|place| {
            Some(Finding::bare(
                &self.survey.copies.get(place)?.marks.from.owner,
                place,
                Effect::Keep,
            ))
        }));
        findings
    }

    /// The routes and policies that name the front with this index, served or not.
    fn attached(&self, front: usize) -> impl Iterator<Item = &Object> {
        let Draft { routes, policies, protections, .. } = &self.draft;
        let routes = routes.iter().filter(move |it| it.parents.iter().any(|it| it.front == front));
        let policies = policies.values().filter(move |it| it.ancestors.contains_key(&front));
        let firewalls = protections
            .iter()
            .filter(move |it| it.aims.iter().any(|it| it.fronts.contains(&front)));
        let policies = policies.map(|it| &it.object).chain(firewalls.map(|it| &it.object));
        routes.map(|it| &it.object).chain(policies).map(|it| &**it)
    }

    /// Whether `policy` is a firewall that decides for some rule of the route `subject` on this front.
    fn decides(&self, policy: &Object, front: usize, subject: &ObjectRef) -> bool {
        let routes = self.draft.routes.iter().filter(|it| self.is(&it.object, subject));
        let mut copies = routes.flat_map(|it| &it.parents).filter_map(|it| it.copy.as_ref().ok());
        policy.sort == Sort::Protection
            && copies.any(|(copy, _)| {
                self.draft.ruled.iter().any(|((name, _), routes)| {
                    *name == policy.name && routes.contains(&(front, copy.clone()))
                })
            })
    }

    /// The index of the front that the subject is.
    fn front(&self, subject: &ObjectRef) -> Option<usize> {
        self.draft.fronts.iter().position(|it| self.is(&it.object, subject))
    }

    /// The `DNSEndpoint` of a canonical name, where it is or is to be.
    fn record(&self, name: &Hostname) -> Option<&ObjectRef> {
        let present = self.survey.of_sort(Sort::Dns).map(|(place, _)| place);
        self.records.output.0.keys().chain(present).find(|it| *it.name.name == *name.as_str())
    }

    fn is(&self, object: &Object, subject: &ObjectRef) -> bool {
        object.in_cluster(self.tenant()) == *subject
    }
}

/// Why the copy in each place cannot be written.
fn faults(findings: &[Finding]) -> BTreeMap<ObjectRef, Fault> {
    let fault = |it: &Finding| match &it.effect {
        Effect::Write(Preview::Refused(fault)) | Effect::Unknown(fault) => {
            Some((it.place.clone(), fault.clone()))
        }
        _ => None,
    };
    findings.iter().filter_map(fault).collect()
}

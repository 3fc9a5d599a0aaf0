//! What the reconcilers share when they run with no queue, for `weir plan` and `weir explain`: the
//! controller's connections, watches and comparison. It can write nothing.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, anyhow, bail};
use kube::{ResourceExt, core::ObjectMeta};
use serde::de::IgnoredAny;
use tokio::time::{sleep, timeout};

use super::{
    Hub, Setup,
    membership::Membership,
    owner::{Charter, Standing},
    witness::Witness,
};
use crate::{
    api::{
        FINALIZER, INSTALL_CRDS,
        condition::{Fault, Reason},
        id::{ClusterName, ObjectName, ObjectRef},
        member::MemberCluster,
        owner::{OwnerStatus, Owning},
    },
    cluster::{Client, Cluster, Registry, discovery::Served},
    delivery::{Delivery, LiveCopy, Outcome, Preview, Ruling},
    plan::{Exit, Known, Origin, Owner, Plan},
    runtime::{Tasks, watch::Unready},
    telemetry::change::{Cause, Change, Trigger},
};

const DEADLINE: Duration = Duration::from_mins(2);
const POLL: Duration = Duration::from_millis(20);

/// The hub and its members, with a delivery that runs no job.
pub struct Stage {
    pub(super) hub: Arc<Hub>,
    pub(super) delivery: Arc<Delivery>,
    membership: Membership,
}

/// An object that a person asks about. It may not exist.
pub struct Subject {
    pub object: ObjectRef,
    pub(super) served: Served,
    pub(super) cluster: Arc<Cluster>,
    pub(super) client: Client,
}

/// The state in which a subject was read.
pub struct Revision {
    pub generation: Option<i64>,
    pub version: String,
}

/// What the controller would do in one place.
pub struct Finding {
    pub place: ObjectRef,
    pub owner: Owner,
    pub copy: Option<Arc<LiveCopy>>,
    pub effect: Effect,
    /// What comes before the effect.
    pub wait: Option<String>,
}

pub enum Effect {
    Write(Preview),
    Delete,
    Release,
    /// No plan has it, but it stays.
    Keep,
    /// It has been deleted, and the edge is not done with it.
    Terminating,
    Unknown(Fault),
}

/// Whether an owner's copy in some place is asked about.
pub(super) type Concerns<'a> = &'a dyn Fn(&Owner, &ObjectRef) -> bool;

impl Stage {
    /// How many deletions the breaker would hold, once all the owner's plans have been handed in.
    pub(super) fn held_deletions(&self, charter: &Charter<impl Owning>, is_partial: bool) -> u32 {
        let (owner, limits) = (&charter.owner, super::owner::limits(&*charter.record, is_partial));
        let demand = self.delivery.demand(owner, limits.percent.is_some());
        match self.delivery.weigh(owner, &demand, &limits) {
            Ruling::Hold(held) => held.count,
            Ruling::Pass | Ruling::Wait => 0,
        }
    }

    /// Waits until the hub has been read, and every member has answered or failed to.
    pub async fn open(config: kube::Config, setup: Setup) -> anyhow::Result<Self> {
        let registry = Arc::new(Registry::unlimited(config));
        let hub =
            Hub::meet(setup, registry, Tasks::idle(), Err).await.context("cannot reach the hub")?;
        let stage = Self {
            membership: Membership::new(&hub),
            delivery: Delivery::start(&hub.installation, hub.share(), &hub.tasks),
            hub,
        };
        stage.until(|| stage.members()).await?;
        Ok(stage)
    }

    /// `kind` is a word as kubectl takes it.
    pub async fn find(
        &self,
        upstream: &ClusterName,
        kind: &str,
        name: ObjectName,
    ) -> anyhow::Result<Subject> {
        let cluster = self.hub.registry.get(upstream);
        let cluster =
            cluster.with_context(|| format!("there is no member {upstream}: see `weir status`"))?;
        let witness = Witness::call(&cluster)
            .map_err(|_| anyhow!("{upstream} is not ready: see `weir status`"))?;
        let client = witness.client.clone();
        let served = client.resolve(kind).await?;
        let served = served
            .with_context(|| format!("{upstream} has no kind {kind:?}{}", elsewhere(upstream)))?;
        let name = if served.namespaced { name } else { ObjectName::global(&name.name) };
        let object = ObjectRef::new(upstream, &served.gvk.kind, &name);
        Ok(Subject { object, served, cluster, client })
    }

    /// Repeats `look` until it gives something.
    pub(super) async fn until<T>(
        &self,
        mut look: impl FnMut() -> anyhow::Result<Option<T>>,
    ) -> anyhow::Result<T> {
        let found = async {
            loop {
                match look().transpose() {
                    Some(found) => return found,
                    None => sleep(POLL).await,
                }
            }
        };
        let found = timeout(DEADLINE, found).await;
        found.context("the clusters have not all answered within 2 minutes")?
    }

    /// With the status that the controller would write. `None` while some have not answered.
    pub(super) fn members(&self) -> anyhow::Result<Option<Vec<Arc<MemberCluster>>>> {
        let Hub { mirrors, members, .. } = &*self.hub;
        let is_read = is_read(mirrors.watch.readiness().and(members.watch.readiness()).err())?;
        Ok(is_read.then(|| self.membership.rehearse()).flatten())
    }

    /// Hands `plan` to delivery, and tries out the writes that it calls for.
    pub(super) async fn follow(
        &self,
        origin: &Origin,
        plan: &Plan,
        concerns: Concerns<'_>,
    ) -> Vec<Finding> {
        let cause = Cause::now(Trigger::Resync, origin.source.clone());
        let change = Change::planned(cause, &origin.source, SystemTime::now());
        let report = self.delivery.deliver(origin, plan, &change);
        let mut findings = Vec::new();
        for ((edge, wanted), (outcome, copy)) in plan.wanted.iter().zip(report.wanted) {
            let (place, owner) = (wanted.on(edge), wanted.marks.from.owner.clone());
            let copy = if let Known::Present(copy) = copy { Some(copy) } else { None };
            if !concerns(&owner, &place)
                && !copy.as_ref().is_some_and(|it| concerns(&it.marks.from.owner, &place))
            {
                continue;
            }
            let effect = match outcome {
                Outcome::Synced => Effect::Write(Preview::Unchanged),
                Outcome::Pending => Effect::Write(self.delivery.preview(edge, wanted).await),
                Outcome::Blocked(fault) if fault.reason != Reason::OverLimit => {
                    Effect::Unknown(fault)
                }
                Outcome::Blocked(fault) | Outcome::Failed(fault) => Effect::refused(&fault),
            };
            findings.push(Finding { place, owner, copy, effect, wait: None });
        }
        let terminating = report.terminating.iter();
        let terminating =
            terminating.map(|(owner, place)| Finding::bare(owner, place, Effect::Terminating));
        let unwanted = report.unwanted.iter().filter_map(|it| {
            let effect = match plan.exit(&it.place, &it.owner) {
                Exit::Delete => Effect::Delete,
                Exit::Release => Effect::Release,
                Exit::Stay => return None,
            };
            Some(Finding::bare(&it.owner, &it.place, effect))
        });
        findings.extend(terminating.chain(unwanted).filter(|it| concerns(&it.owner, &it.place)));
        findings
    }
}

impl Subject {
    /// For one that no reconciler has taken as a source.
    pub async fn why_no_source(&self) -> anyhow::Result<String> {
        let Self { object, served, client, .. } = self;
        let found = client.find::<IgnoredAny>(served, &object.name).await;
        Ok(match found.with_context(|| format!("cannot get {object}"))? {
            Some(_) => "it is of those that are never copied, such as what Weir has made".into(),
            None => format!("it does not exist{}", elsewhere(&object.cluster)),
        })
    }
}

/// The hub is only the default.
fn elsewhere(upstream: &ClusterName) -> &'static str {
    if upstream.is_hub() { "; for another upstream, give --cluster" } else { "" }
}

impl Finding {
    /// One that says nothing of the copy itself.
    pub(super) fn bare(owner: &Owner, place: &ObjectRef, effect: Effect) -> Self {
        Self { place: place.clone(), owner: owner.clone(), copy: None, effect, wait: None }
    }
}

impl Effect {
    pub(super) fn refused(fault: &Fault) -> Self {
        Self::Write(Preview::Refused(fault.clone()))
    }
}

/// Whether a watch on the hub's records has answered.
pub(super) fn is_read(unready: Option<Unready>) -> anyhow::Result<bool> {
    match unready {
        None => Ok(true),
        Some(Unready::Pending) => Ok(false),
        Some(unready) if unready.lacks_kind() => {
            bail!("this cluster lacks Weir's CRDs: check that it is the hub, or {INSTALL_CRDS}")
        }
        Some(Unready::Failed(fault)) => bail!("cannot read the hub: {}", fault.message),
    }
}

/// Gives a stand-in the `proposed` spec, and the generation that the server would.
pub(super) fn propose<S: Clone + PartialEq>(metadata: &mut ObjectMeta, spec: &mut S, proposed: &S) {
    if spec != proposed {
        spec.clone_from(proposed);
        metadata.generation = metadata.generation.map(|it| it + 1);
    }
}

/// The owner as it would be once the controller had recorded its footprint.
pub(super) fn recorded<K: Owning + Clone>(
    charter: &Charter<K>,
    status: impl Fn(&mut K) -> &mut Option<OwnerStatus>,
) -> Arc<K> {
    let mut record = K::clone(&charter.record);
    record.finalizers_mut().push(FINALIZER.into());
    status(&mut record).get_or_insert_default().footprint = charter.reach().footprint();
    Arc::new(record)
}

/// Why an owner takes nothing from `upstream`, whatever is there.
pub(super) fn why_idle<K: Owning>(charter: &Charter<K>, upstream: &ClusterName) -> Option<String> {
    let [(field, _), _] = charter.record.selectors();
    match &charter.standing {
        Standing::Suspended => Some("it is suspended".into()),
        Standing::Deleting => Some("it is being deleted".into()),
        Standing::Invalid(fault) => Some(fault.message.to_string()),
        _ if charter.upstreams.pinned.contains(upstream) => None,
        _ => Some(format!("{field} does not select {upstream} as an upstream")),
    }
}

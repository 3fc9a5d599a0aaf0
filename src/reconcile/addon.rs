//! Carries out `AddOn`s. The planner is [`crate::recipe`]; this gives it the clusters.
//!
//! A **post** is one add-on for one target. It has one `AddOnInstallation`, which is the source of its copies.
//!
//! | Step | Modules | Pure |
//! | --- | --- | --- |
//! | Each post gets its duty | [`roster`] | yes |
//! | Changes wake posts | [`events`], [`desk`] | |
//! | The planner reads caches | [`view`] | |
//! | Its draft becomes a plan, and a status | [`plans`], [`status`] | yes |
//! | Delivery takes the plan, and the record is written | [`pass`], [`record`] | |
//! | Deletions are confirmed | [`proof`] | |
//! | Stages advance | [`rollout`] | |
//! | Kubelets' requests are approved | [`approver`] | |
//! | A member is let go | [`departure`] | |
//! | People are shown what would happen | [`rehearsal`] | |

mod approver;
mod departure;
mod desk;
mod events;
mod pass;
mod plans;
mod proof;
mod record;
pub mod rehearsal;
mod rollout;
mod roster;
mod shelf;
mod status;
mod view;

use std::{collections::HashMap, sync::Arc};

use k8s_openapi::jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use prometheus_client::metrics::histogram::Histogram;

use self::{
    desk::Desk,
    roster::{Duty, Post, Roster},
    shelf::Shelf,
    view::Eyes,
};
use super::{
    Hub,
    gc::Collector,
    owner::{Clusters, Sight, Steward, Ways},
};
use crate::{
    api::{
        addon::AddOn,
        id::{ClusterName, ObjectRef},
    },
    cluster::{Client, Mandate},
    delivery::Delivery,
    effects::dns::Dns,
    plan::{Owner, OwnerKind},
    runtime::queue::{Gauged, Next, Queue},
    telemetry::change::Cause,
};

/// The add-ons of one target that are worked on at once.
const LANE_CAP: usize = 2;

pub struct AddOns {
    hub: Arc<Hub>,
    delivery: Arc<Delivery>,
    dns: Dns,
    eyes: Eyes,
    collector: Collector,
    shelf: Mutex<Shelf>,
    wiring: RwLock<Option<Arc<Wiring>>>,
    desks: Mutex<HashMap<Post, Desk>>,
    /// Since when this process could have advanced each rollout.
    awake_since: Mutex<HashMap<Owner, Timestamp>>,
    queue: Arc<Queue<Post, Cause>>,
    steward: Arc<Steward<AddOn>>,
}

/// A roster, with the registry's entry of each member.
struct Wiring {
    roster: Roster,
    clusters: Clusters,
}

/// How long one step of one definition takes to plan.
pub struct Timing {
    pub definition: String,
    pub step: String,
    pub seconds: Histogram,
}

impl AddOns {
    pub fn start(hub: &Arc<Hub>, delivery: &Arc<Delivery>, dns: &Dns) -> Arc<Self> {
        let addons = Arc::new(Self {
            hub: hub.clone(),
            delivery: delivery.clone(),
            dns: dns.clone(),
            eyes: Eyes::new(hub, delivery),
            collector: Collector::new("addon-gc"),
            shelf: Mutex::default(),
            wiring: RwLock::default(),
            desks: Mutex::default(),
            awake_since: Mutex::default(),
            queue: Queue::new("installation", LANE_CAP),
            steward: Steward::new((OwnerKind::AddOn, "addon"), hub, |hub| &hub.addons, delivery),
        });
        addons.listen();
        let (this, tasks) = (addons.clone(), &hub.tasks);
        addons.queue.serve(tasks, move |post, cause| this.clone().pass(post, cause));
        let this = addons.clone();
        addons.steward.queue.serve(tasks, move |key, ()| this.clone().tend(key));
        addons.collector.serve(hub, OwnerKind::AddOn, addons.clone(), delivery.clone());
        let this = addons.clone();
        addons.steward.follow(move |_| this.rewire());
        addons
    }

    pub fn queues(&self) -> [Arc<dyn Gauged>; 3] {
        [self.queue.clone(), self.steward.queue.clone(), self.collector.queue()]
    }

    pub fn timings(&self) -> Vec<Timing> {
        self.shelf.lock().timings()
    }

    fn wiring(&self) -> Option<Arc<Wiring>> {
        self.wiring.read().clone()
    }

    /// All sources are on the hub, so whoever answers for that writes for every add-on.
    fn mandate(&self) -> Mandate {
        self.hub.share().mandate(&ClusterName::hub())
    }

    /// The hub's client, while this process may write.
    fn writer(&self) -> Option<Client> {
        let (client, mandate) =
            (self.hub.addon_installations.watch.readiness().ok()?, self.mandate());
        mandate.is_valid().then(|| client.under(&mandate))
    }

    async fn tend(self: Arc<Self>, key: ObjectRef) -> Next {
        let (owner, wiring) = (self.steward.owner(&key.name.name), self.wiring());
        let Some(wiring) = wiring else { return Next::Done };
        let rollout = self.roll(&wiring.roster, &owner).await;
        let Some(entry) = wiring.roster.entries.get(&owner.name) else {
            return sooner(rollout, self.steward.tend(&key, None).await);
        };
        let mut ways = Ways::of(&entry.charter);
        for (post, assignment) in wiring.roster.posts_of(&owner.name) {
            if assignment.is_recorded && !matches!(assignment.duty, Duty::Keep(_)) {
                ways.lingering.insert(post.target.clone());
            }
            if !wiring.roster.is_ours {
                continue;
            }
            let Some(verdict) = self.verdict(post, assignment) else {
                ways.pending = true;
                continue;
            };
            ways.problems.extend(verdict.outages);
            ways.remark = ways.remark.or(verdict.remark.map(|it| format!("{}: {it}", post.target)));
        }
        let is_releasing = !ways.lingering.is_empty();
        ways.lingering.retain(|it| !entry.charter.needed.clusters.contains(it));
        let (members, clusters) = (&wiring.roster.members, &wiring.clusters);
        let sight = Sight { charter: &entry.charter, ways: &ways, members, clusters, is_releasing };
        sooner(rollout, self.steward.tend(&key, Some(sight)).await)
    }
}

fn sooner(a: Next, b: Next) -> Next {
    match (a, b) {
        (Next::Retry, _) | (_, Next::Retry) => Next::Retry,
        (Next::After(a), Next::After(b)) => Next::After(a.min(b)),
        (Next::Done, other) | (other, Next::Done) => other,
    }
}

fn until(then: Option<Timestamp>) -> Next {
    let delay = |it: Timestamp| it.duration_since(Timestamp::now()).try_into().unwrap_or_default();
    then.map_or(Next::Done, |it| Next::After(delay(it)))
}

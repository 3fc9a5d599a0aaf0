//! Carries out `EdgeClass`es: serves their tenants' Gateways and proxies from the edges.
//!
//! | Step | Modules | Pure |
//! | --- | --- | --- |
//! | Classes and members are resolved | [`class`], [`guard`] | yes |
//! | Outlets open, and changes wake tenants | [`wiring`], [`rewire`], [`events`] | |
//! | A tenant is read | [`reading`], [`desk`], [`memory`]; [`doubt`], [`shelf`], [`object`], [`kinds`], [`spec`], [`uses`], [`docket`] | the latter |
//! | The part that has changed is found | [`board`] | yes |
//! | It becomes copies, in an order, and DNS records | [`planner`], [`firewall`], [`output`], [`order`], [`drain`], [`dns`], [`plans`], [`wishlist`], [`expiry`] | yes |
//! | Delivery takes them | [`pass`] | |
//! | Its objects get their status | [`survey`], [`flaw`], [`status`] | yes |
//! | Unwanted copies are confirmed for the collector | [`losses`], [`proof`] | |
//! | Replicas settle hostnames between them | [`parley`] | |
//! | A member is let go | [`departure`] | |
//! | People are shown how it stands | [`glance`], [`rehearsal`] | the former |

#![expect(clippy::similar_names, reason = "`shelf` is no slip for `self`")]

mod board;
mod class;
mod departure;
mod desk;
mod dns;
mod docket;
mod doubt;
mod drain;
mod events;
mod expiry;
mod firewall;
mod flaw;
mod glance;
mod guard;
mod kinds;
mod losses;
mod memory;
mod object;
mod order;
mod output;
mod parley;
mod pass;
mod planner;
mod plans;
mod proof;
mod reading;
pub mod rehearsal;
mod rewire;
mod shelf;
mod spec;
mod status;
mod survey;
#[cfg(test)]
mod tests;
mod uses;
mod wiring;
mod wishlist;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::RwLock;

use self::{
    desk::Desk,
    object::Body,
    parley::Parley,
    wiring::{Watchers, Wiring},
};
pub use self::{
    expiry::Expiry,
    glance::{Glance, Ruling},
    parley::Bulletin,
};
use super::{
    Hub,
    certificate::Certificates,
    domain::Domains,
    gc::Collector,
    owner::{Sight, Steward},
};
use crate::{
    api::{
        class::EdgeClass,
        hostname::Hostname,
        id::{ClusterName, ObjectRef},
    },
    delivery::{Delivery, SourceWriter, StatusWrite},
    effects::Lookups,
    plan::OwnerKind,
    runtime::queue::{Gauged, Next, Queue},
    telemetry::change::{Cause, Trigger},
};

pub struct Gateways {
    hub: Arc<Hub>,
    delivery: Arc<Delivery>,
    statuses: Arc<SourceWriter<StatusWrite>>,
    collector: Collector,
    watchers: Watchers,
    domains: Arc<Domains>,
    certificates: Arc<Certificates>,
    parley: Parley,
    wiring: RwLock<Option<Arc<Wiring>>>,
    desks: RwLock<HashMap<ClusterName, Arc<Desk>>>,
    /// Its keys are tenants.
    queue: Arc<Queue<ClusterName, Cause>>,
    steward: Arc<Steward<EdgeClass>>,
}

impl Gateways {
    pub fn start(hub: &Arc<Hub>, delivery: &Arc<Delivery>, lookups: &Arc<Lookups>) -> Arc<Self> {
        let gateways = Self::new(hub, delivery, Some(lookups));
        gateways.listen();
        if hub.peers.is_sharded() {
            gateways.start_parley();
        }
        let (this, tasks) = (gateways.clone(), &hub.tasks);
        gateways.queue.serve(tasks, move |tenant, cause| {
            let this = this.clone();
            async move {
                // A large tenant's pass must hold up no other task.
                tokio::task::block_in_place(|| this.reconcile(&tenant, cause));
                Next::Done
            }
        });
        let this = gateways.clone();
        gateways.steward.queue.serve(tasks, move |key, ()| this.clone().tend(key));
        gateways.collector.serve(hub, OwnerKind::EdgeClass, gateways.clone(), delivery.clone());
        let this = gateways.clone();
        gateways.steward.follow(move |ticket| this.rewire(ticket));
        gateways
    }

    /// Without `lookups` it proves no name, and orders no certificate.
    fn new(hub: &Arc<Hub>, delivery: &Arc<Delivery>, lookups: Option<&Arc<Lookups>>) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| {
            let (watchers, weak) = (Watchers::new(hub), this.clone());
            let domains = Domains::start(hub, &watchers.vault, lookups, move |tenant, question| {
                weak.upgrade().inspect(|this| this.on_finding(tenant, question));
            });
            let this = this.clone();
            let on_news = move |source: &ObjectRef| {
                let cause = Cause::now(Trigger::Progress, source.clone());
                if let Some(this) = this.upgrade() {
                    this.note(&source.cluster, |inbox| _ = inbox.fresh.insert(source.clone()));
                    this.enqueue(&source.cluster, cause);
                }
            };
            Self {
                hub: hub.clone(),
                delivery: delivery.clone(),
                statuses: SourceWriter::start("gateway-status", &hub.tasks, on_news),
                collector: Collector::new("gateway-gc"),
                certificates: Certificates::start(hub, &watchers.vault, lookups),
                watchers,
                domains,
                parley: Parley::default(),
                wiring: RwLock::default(),
                desks: RwLock::default(),
                queue: Queue::new("gateway", 1),
                steward: Steward::new(
                    (OwnerKind::EdgeClass, "class"),
                    hub,
                    |hub| &hub.classes,
                    delivery,
                ),
            }
        })
    }

    pub fn queues(&self) -> [Arc<dyn Gauged>; 6] {
        [
            self.queue.clone(),
            self.steward.queue.clone(),
            self.statuses.queue(),
            self.collector.queue(),
            self.domains.queue(),
            self.certificates.queue(),
        ]
    }

    /// Every Gateway and proxy, as its tenant's last pass left it.
    pub fn glances(&self) -> Vec<Glance> {
        let of = |desk: &Arc<Desk>| desk.inbox.lock().glances.values().cloned().collect::<Vec<_>>();
        self.desks.read().values().flat_map(of).collect()
    }

    /// What a CA is to get at `path` of `host`. Every replica knows it.
    pub fn answer(&self, host: &Hostname, path: &str) -> Option<String> {
        if let Some(answer) = self.certificates.answer(host, path) {
            return Some(answer.body().into());
        }
        let challenges = self.wiring().and_then(|it| Some(it.challenges.as_ref()?.all()));
        let mut theirs = challenges.into_iter().flatten().filter_map(|(_, it)| match &it.body {
            Body::Challenge { hostname, answer, .. } if hostname == host => Some(answer.clone()),
            _ => None,
        });
        theirs.find(|it| it.path() == path).map(|it| it.body().into())
    }

    fn wiring(&self) -> Option<Arc<Wiring>> {
        self.wiring.read().clone()
    }

    fn desk(&self, tenant: &ClusterName) -> Option<Arc<Desk>> {
        self.desks.read().get(tenant).cloned()
    }

    fn open_desk(&self, tenant: &ClusterName) -> Arc<Desk> {
        self.desks.write().entry(tenant.clone()).or_default().clone()
    }

    async fn tend(self: Arc<Self>, key: ObjectRef) -> Next {
        let (owner, wiring) = (self.steward.owner(&key.name.name), self.wiring());
        let sight = wiring.as_deref().and_then(|wiring| {
            Some(Sight {
                charter: wiring.classes.named(&owner.name)?,
                ways: wiring.ways.get(&owner)?,
                members: &wiring.classes.members,
                clusters: &wiring.clusters,
                is_releasing: self
                    .desks
                    .read()
                    .values()
                    .any(|it| it.inbox.lock().releasing.contains(&owner)),
            })
        });
        self.steward.tend(&key, sight).await
    }
}

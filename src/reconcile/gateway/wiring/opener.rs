//! Opens each class's outlets and watches, and stamps how they stand.
//!
//! Each watch's readiness is read before its epoch, so that the stamp is at least as new.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{DefaultHasher, Hash},
    sync::Arc,
};

use super::Watchers;
use crate::{
    api::{
        condition::Fault,
        id::{ClusterName, ObjectName},
        owner::Problem,
    },
    cluster::Cluster,
    delivery::{Delivery, Outlet},
    plan::Owner,
    reconcile::{
        gateway::{
            class::{Class, Classes, Offer},
            kinds::Sort,
            object::Object,
            survey::Survey,
        },
        owner::{Clusters, Reach, Ways},
    },
    runtime::watch::{Selection, Unready, Watch},
};

pub struct Opener<'a> {
    classes: &'a Classes,
    clusters: &'a Clusters,
    watchers: &'a Watchers,
    delivery: &'a Delivery,
    pub outlets: HashMap<(ClusterName, Sort), Arc<Outlet>>,
    pub defaults: BTreeMap<Owner, Arc<Watch<Object>>>,
    pub challenges: Option<Arc<Watch<Object>>>,
    pub proxies: Vec<Arc<Watch<()>>>,
    pub edges: Survey,
    pub stamp: DefaultHasher,
}

impl<'a> Opener<'a> {
    pub fn new(
        classes: &'a Classes,
        clusters: &'a Clusters,
        watchers: &'a Watchers,
        delivery: &'a Delivery,
    ) -> Self {
        let (outlets, defaults, challenges, proxies, edges, stamp) = <_>::default();
        Self {
            classes,
            clusters,
            watchers,
            delivery,
            outlets,
            defaults,
            challenges,
            proxies,
            edges,
            stamp,
        }
    }

    pub fn open(&mut self, class: &'a Class) -> Ways {
        let (mut ways, reach) = (Ways::of(class), class.reach());
        for edge in self.members(&reach.clusters) {
            for sort in reach.kinds.iter().filter_map(Sort::of) {
                let outlet = self.outlet(edge, sort);
                ways.add_on_edge(&class.needed, &outlet, sort.is_optional());
                self.note_edge(sort, &outlet);
            }
        }
        let share = &self.classes.members.share;
        for tenant in self.members(&reach.upstreams).into_iter().filter(|it| share.has(&it.name)) {
            self.open_tenant(class, tenant, &mut ways);
        }
        if let Some(hub) = self.clusters.get(&ClusterName::hub()) {
            self.open_hub(class, hub, &mut ways);
        }
        if let Some(offer) = class.offer() {
            self.check_proxies(offer, &mut ways);
        }
        ways
    }

    fn members(&self, names: &BTreeSet<ClusterName>) -> Vec<&'a Arc<Cluster>> {
        let names = names.iter().filter(|name| self.classes.members.lineage(name).is_some());
        names.filter_map(|name| self.clusters.get(name)).collect()
    }

    fn outlet(&mut self, cluster: &Arc<Cluster>, sort: Sort) -> Arc<Outlet> {
        let outlet = self.delivery.open(cluster, sort.kind(), Some(sort.gvk().version.clone()));
        self.outlets.insert((cluster.name.clone(), sort), outlet.clone());
        outlet
    }

    fn note_edge(&mut self, sort: Sort, outlet: &Outlet) {
        let (edge, unready) = (&outlet.cluster.name, outlet.readiness().err());
        let Survey { lost, unsettled, unseen, .. } = &mut self.edges;
        let is_gateways = sort == Sort::Gateway;
        let states = [
            (unsettled, unready == Some(Unready::Pending)),
            (lost, is_gateways && matches!(unready, Some(Unready::Failed(_)))),
            (unseen, is_gateways && outlet.is_unseen()),
        ];
        for (edges, holds) in states {
            edges.extend(holds.then(|| edge.clone()));
        }
        outlet.epoch().hash(&mut self.stamp);
    }

    fn open_tenant(&mut self, class: &Class, tenant: &Arc<Cluster>, ways: &mut Ways) {
        let name = &tenant.name;
        let has_left = !class.needed.upstreams.contains(name);
        for sort in [Sort::GatewayClass, Sort::Domain]
            .into_iter()
            .chain((!name.is_hub()).then_some(Sort::Definition))
        {
            let outlet = self.outlet(tenant, sort);
            if sort == Sort::GatewayClass && outlet.lacks_kind() && !has_left {
                ways.remark.get_or_insert_with(|| {
                    format!("{name} lacks Gateway API's CRDs, so it can only write HTTPProxies")
                });
            }
            ways.add_on_upstream(&outlet, has_left);
        }
    }

    fn open_hub(&mut self, class: &'a Class, hub: &Arc<Cluster>, ways: &mut Ways) {
        let spec = &class.record.spec;
        let needs = [
            (Sort::Claim, true),
            (Sort::Dns, spec.dns.is_some()),
            (Sort::Certificate, spec.certificates.cert_manager.is_some()),
        ];
        for (sort, is_needed) in needs {
            let outlet = self.outlet(hub, sort);
            if class.needed == Reach::default() {
                ways.add_leftover(&outlet, Reach::default());
            } else {
                ways.add(&outlet, !is_needed);
            }
            if sort == Sort::Dns {
                self.edges.has_dns = !outlet.lacks_kind();
                self.edges.awaits_dns = outlet.is_unseen() && outlet.failure().is_none();
                let home = spec.dns.as_ref().and_then(|dns| dns.namespace.as_deref());
                let is_absent = |it: &&str| {
                    outlet.namespaces.is_synced()
                        && outlet.namespaces.get(&ObjectName::global(it)).is_none()
                };
                if let Some(home) = home.filter(is_absent) {
                    let fault =
                        Fault::invalid("dns.namespace", format!("there is no namespace {home}"));
                    ways.note(&hub.name, Some(Unready::Failed(fault)));
                }
            }
            outlet.epoch().hash(&mut self.stamp);
        }
        if class.offer().and(spec.certificates.cert_manager.as_ref()).is_some() {
            let namespace = self.classes.own_namespace.to_string();
            let watch =
                self.watchers.objects.start(hub, Selection { namespace, ..Sort::Challenge.all() });
            ways.note(&hub.name, watch.readiness().err());
            watch.epoch().hash(&mut self.stamp);
            self.challenges = Some(watch);
        }
        let Some(name) = class.offer().and(spec.certificates.default_secret_ref.as_ref()) else {
            return;
        };
        let (namespace, name) = (self.classes.own_namespace.to_string(), name.name.clone());
        let watch =
            self.watchers.objects.start(hub, Selection { namespace, name, ..Sort::Secret.all() });
        let (unready, secret) = (watch.readiness().err(), watch.all().pop().map(|(_, it)| it));
        (watch.epoch(), secret.as_ref().map(|it| &it.version)).hash(&mut self.stamp);
        ways.note(&hub.name, unready);
        self.defaults.insert(class.owner.clone(), watch);
    }

    /// An edge without the class's `GatewayClass` takes the copies, and serves none of them.
    fn check_proxies(&mut self, offer: Offer, ways: &mut Ways) {
        let name = &offer.spec.gateway_class_name;
        for edge in self.members(&offer.class.edges.pinned) {
            let watch = self
                .watchers
                .proxies
                .start(edge, Selection { name: name.clone(), ..Sort::GatewayClass.all() });
            match watch.availability() {
                Ok(_) if watch.len() == 0 => {
                    let fault = Fault::invalid(
                        "gatewayClassName",
                        format!("the edge has no GatewayClass {name}"),
                    );
                    ways.problems.insert(Problem::of_cluster(&edge.name, &fault));
                }
                ready => ways.note(&edge.name, ready.err()),
            }
            self.proxies.push(watch);
        }
    }
}

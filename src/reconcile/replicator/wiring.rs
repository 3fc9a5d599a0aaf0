//! The routes with their watches open. A wiring never changes: a new one replaces it.
//!
//! It keeps a stamp of everything beside a source that the source's plan depends on. The stamps
//! that differ between two wirings say which sources must be planned again.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use super::{
    feeds::{Feeds, Unread},
    planner::Inputs,
    routes::{Route, Routes},
    rule::Rule,
};
use crate::{
    api::{
        condition::{Fault, Reason},
        id::{ClusterName, Kind},
        mirror::Problem,
    },
    cluster::Cluster,
    delivery::{Delivery, Outlet},
    plan::{Owner, source::Source},
    runtime::watch::{Selection, Unready, Watches},
};

pub struct Wiring {
    pub routes: Routes,
    /// The registry's entry of each pinned member.
    pub clusters: Clusters,
    pub feeds: HashMap<ClusterName, Feeds>,
    pub ways: HashMap<Owner, Ways>,
    stamps: HashMap<(Owner, Scope), DefaultHasher>,
}

pub type Clusters = HashMap<ClusterName, Arc<Cluster>>;

/// Sources of one kind, in one upstream or in all.
type Scope = (Option<ClusterName>, Kind);

/// One Mirror's outlets, and how its watches stood when the wiring was made.
#[derive(Default)]
pub struct Ways {
    pub outlets: Vec<Arc<Outlet>>,
    /// Some watch had not answered yet.
    pub pending: bool,
    /// Those of whole clusters and kinds.
    pub problems: BTreeSet<Problem>,
}

/// The sources whose plans may differ between two wirings.
#[derive(Default)]
pub struct Outdated {
    scopes: HashSet<Scope>,
    upstreams: HashSet<ClusterName>,
}

impl Wiring {
    pub fn open(
        routes: Routes,
        clusters: Clusters,
        sources: &Watches<Source>,
        delivery: &Delivery,
    ) -> Self {
        let (feeds, stamps) = <_>::default();
        let mut opener =
            Opener { routes: &routes, clusters: &clusters, sources, delivery, feeds, stamps };
        let ways =
            routes.all.iter().map(|route| (route.owner.clone(), opener.open(route))).collect();
        let Opener { feeds, stamps, .. } = opener;
        Self { routes, clusters, feeds, ways, stamps }
    }

    pub fn inputs(&self, upstream: &ClusterName) -> &dyn Inputs {
        self.feeds.get(upstream).map_or(&Unread, |feeds| feeds)
    }

    pub fn since(&self, old: Option<&Self>) -> Outdated {
        let mut outdated = Outdated::default();
        for (this, other) in [(Some(self), old), (old, Some(self))] {
            let Some(this) = this else { continue };
            for (key, stamp) in &this.stamps {
                if other.and_then(|it| it.stamps.get(key)).map(Hasher::finish)
                    != Some(stamp.finish())
                {
                    outdated.scopes.insert(key.1.clone());
                }
            }
            let changed = |name: &&ClusterName| {
                other.and_then(|it| it.routes.id(name)) != this.routes.id(name)
            };
            outdated.upstreams.extend(this.routes.members.keys().filter(changed).cloned());
        }
        outdated
    }
}

impl Outdated {
    pub fn is_empty(&self) -> bool {
        self.scopes.is_empty() && self.upstreams.is_empty()
    }

    pub fn covers(&self, upstream: &ClusterName, kind: &Kind) -> bool {
        self.upstreams.contains(upstream)
            || [None, Some(upstream.clone())]
                .into_iter()
                .any(|it| self.scopes.contains(&(it, kind.clone())))
    }
}

/// Each watch's readiness is read before its epoch. So if a watch is noted as ready, the stamp
/// is at least as new, and the sources behind it are planned again.
struct Opener<'a> {
    routes: &'a Routes,
    clusters: &'a Clusters,
    sources: &'a Watches<Source>,
    delivery: &'a Delivery,
    feeds: HashMap<ClusterName, Feeds>,
    stamps: HashMap<(Owner, Scope), DefaultHasher>,
}

impl Opener<'_> {
    fn open(&mut self, route: &Route) -> Ways {
        let mut ways = Ways::default();
        for matched in [&route.upstreams, &route.edges] {
            ways.pending |= matched.joining;
            for (cluster, cause) in &matched.unmet {
                ways.note(
                    cluster,
                    Some(Unready::Failed(Fault::new(Reason::ClusterNotReady, cause))),
                );
            }
        }
        let reach = route.recorded.and(&route.needed);
        let clusters = self.clusters;
        for kind in &reach.kinds {
            let meta = &route.mirror.metadata;
            let unmet: Vec<_> = route.edges.unmet.keys().collect();
            let spec = (&meta.uid, meta.generation, &route.standing, &route.edges.pinned, unmet);
            self.stamp(route, None, kind, spec);
            for edge in reach.clusters.iter().filter_map(|name| clusters.get(name)) {
                self.open_outlets(route, edge, kind, &mut ways);
            }
        }
        if let Some(rule) = &route.rule {
            for upstream in route.upstreams.pinned.iter().filter_map(|name| clusters.get(name)) {
                self.open_feeds(route, rule, upstream, &mut ways);
            }
        }
        ways
    }

    fn open_outlets(&mut self, route: &Route, edge: &Arc<Cluster>, kind: &Kind, ways: &mut Ways) {
        let picks = route.rule.iter().flat_map(|rule| rule.picks_of(kind));
        let mut versions: BTreeSet<_> = picks.map(|pick| Some(pick.gvk.version.clone())).collect();
        if kind.is_namespace() {
            versions.insert(Some("v1".into()));
        } else if versions.is_empty() {
            versions.insert(None);
        }
        let is_needed =
            route.needed.kinds.contains(kind) && route.needed.clusters.contains(&edge.name);
        // An edge that lacks a kind has no old copies of it.
        let matters = |unready: &Unready| {
            is_needed
                || !matches!(unready, Unready::Failed(it) if it.reason == Reason::KindNotServed)
        };
        for version in versions {
            let outlet = self.delivery.open(edge, kind, version);
            ways.note(&edge.name, outlet.readiness().err().filter(matters));
            self.stamp(route, None, kind, outlet.epoch());
            ways.outlets.push(outlet);
        }
    }

    fn open_feeds(&mut self, route: &Route, rule: &Rule, upstream: &Arc<Cluster>, ways: &mut Ways) {
        let name = &upstream.name;
        let mut feeds = self.feeds.remove(name).unwrap_or_else(|| Feeds::new(upstream));
        let namespaces = rule.reads_namespace_labels().then(|| {
            let all = Selection::all(Kind::namespace().at("v1"));
            let watch = feeds.namespaces.insert(self.delivery.namespaces.start(upstream, all));
            ways.note(name, watch.readiness().err());
            watch.epoch()
        });
        for selection in rule.picks.iter().flat_map(|pick| &pick.selections) {
            let watch = self.sources.start(upstream, selection.clone());
            ways.note(name, watch.readiness().err());
            let kind = &selection.kind;
            let credentials =
                (kind.is_secret() && name.is_hub()).then_some(&self.routes.credentials);
            let stamp = (upstream.epoch(), watch.epoch(), namespaces, credentials);
            // Whether a namespace is needed depends on every kind in it.
            for kind in [kind, &Kind::namespace()] {
                self.stamp(route, Some(name), kind, stamp);
            }
            feeds.sources.insert(selection.clone(), watch);
        }
        self.feeds.insert(name.clone(), feeds);
    }

    fn stamp(
        &mut self,
        route: &Route,
        upstream: Option<&ClusterName>,
        kind: &Kind,
        fact: impl Hash,
    ) {
        let key = (route.owner.clone(), (upstream.cloned(), kind.clone()));
        fact.hash(self.stamps.entry(key).or_default());
    }
}

impl Ways {
    fn note(&mut self, cluster: &ClusterName, unready: Option<Unready>) {
        match unready {
            None => {}
            Some(Unready::Pending) => self.pending = true,
            Some(Unready::Failed(fault)) => {
                self.problems.insert(Problem::of_cluster(cluster, &fault));
            }
        }
    }
}

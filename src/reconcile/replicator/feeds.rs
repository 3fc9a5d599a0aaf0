//! The watches on one upstream.

use std::{collections::HashMap, sync::Arc};

use super::{routes::Route, rule::Rule};
use crate::{
    api::{
        condition::{Fault, Reason},
        id::{Gvk, Kind, ObjectRef},
    },
    cluster::{Cluster, discovery::Served},
    delivery::LiveNamespace,
    plan::{Creation, Owner, source::Source},
    runtime::watch::{Selection, Watch},
};

pub struct Feeds {
    pub cluster: Arc<Cluster>,
    pub sources: HashMap<Selection, Arc<Watch<Source>>>,
    /// Present if some Mirror selects namespaces here by their labels.
    pub namespaces: Option<Arc<Watch<LiveNamespace>>>,
    /// The objects that carry our finalizer, selected or not.
    pub holds: HashMap<Kind, Arc<Watch<()>>>,
    /// For each Mirror whose watches hold more objects than its `objectLimit`.
    pub censuses: HashMap<Owner, Census>,
}

/// What counting a Mirror's sources has shown.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Census {
    Over,
    /// For as long as the watches' additions add up to this.
    Within(u64),
}

impl Feeds {
    pub fn new(cluster: &Arc<Cluster>) -> Self {
        let (sources, holds, censuses) = <_>::default();
        Self { cluster: cluster.clone(), sources, namespaces: None, holds, censuses }
    }

    pub fn served(&self, gvk: &Gvk) -> Option<Arc<Served>> {
        self.sources.values().filter_map(|watch| watch.served()).find(|it| it.gvk == *gvk)
    }

    /// The cached objects of the kinds that pass `test`, in one namespace or in all.
    pub fn objects(&self, namespace: Option<&str>, test: impl Fn(&Kind) -> bool) -> Vec<ObjectRef> {
        let sources = self.sources.iter().filter(|(it, _)| test(&it.kind));
        let sources = sources.map(|(it, watch)| (&it.kind, watch.names(namespace)));
        let held = self
            .holds
            .iter()
            .filter(|(kind, _)| test(kind))
            .map(|(kind, watch)| (kind, watch.names(namespace)));
        let objects = |(kind, names): (_, Vec<_>)| {
            names.into_iter().map(move |name| ObjectRef::new(&self.cluster.name, kind, &name))
        };
        sources.chain(held).flat_map(objects).collect()
    }

    pub fn is_held(&self, source: &ObjectRef) -> bool {
        self.holds.get(&source.kind).is_some_and(|watch| watch.get(&source.name).is_some())
    }

    /// `None` if the rule's watches hold no more objects than its limit, so that there is no need
    /// to count. Otherwise the sum of their additions.
    pub fn crowding(&self, rule: &Rule) -> Option<u64> {
        let watches = || {
            rule.picks
                .iter()
                .flat_map(|pick| &pick.selections)
                .filter_map(|it| self.sources.get(it))
        };
        let is_crowded =
            watches().map(|watch| watch.len()).sum::<usize>() > rule.spec.object_limit as usize;
        is_crowded.then(|| watches().map(|watch| watch.additions()).sum())
    }

    pub fn room(&self, route: &Route) -> Creation {
        let Some(rule) = &route.rule else { return Creation::Later };
        match (self.censuses.get(&route.owner), self.crowding(rule)) {
            (Some(Census::Over), _) => Creation::Barred(over_limit(rule)),
            (_, None) => Creation::Now,
            (Some(Census::Within(then)), Some(now)) if *then == now => Creation::Now,
            // The next wiring counts.
            _ => Creation::Later,
        }
    }
}

pub fn over_limit(rule: &Rule) -> Fault {
    let limit = rule.spec.object_limit;
    Fault::new(
        Reason::OverLimit,
        format!("it has more than {limit} sources (objectLimit), so none gets a new copy"),
    )
}

//! A wiring as the planner's inputs for one upstream.

use std::sync::Arc;

use super::{
    feeds::Feeds,
    planner::{Inputs, Namespaces, SourceTest},
    routes::Route,
    wiring::Wiring,
};
use crate::{
    api::id::{ClusterName, ObjectName},
    delivery::LiveNamespace,
    plan::{Creation, Known, source::Source},
    runtime::watch::{Selection, Watch},
};

pub struct View<'a> {
    wiring: &'a Wiring,
    /// `None` for a member that no Mirror reads.
    feeds: Option<&'a Feeds>,
    pub live: Live,
}

/// What live reads have shown of the one object that is planned. It goes before the caches.
#[derive(Default)]
pub struct Live {
    pub source: Option<Known<Arc<Source>>>,
    pub namespace: Option<Known<Arc<LiveNamespace>>>,
}

impl<'a> View<'a> {
    pub fn new(wiring: &'a Wiring, upstream: &ClusterName) -> Self {
        Self { wiring, feeds: wiring.feeds.get(upstream), live: Live::default() }
    }

    fn sources(&self, selection: &Selection) -> Option<&Arc<Watch<Source>>> {
        self.feeds?.sources.get(selection)
    }
}

impl Inputs for View<'_> {
    fn source(&self, selection: &Selection, name: &ObjectName) -> Known<Arc<Source>> {
        self.live.source.clone().unwrap_or_else(|| {
            ask(self.sources(selection), |watch| match watch.get(name) {
                None if watch.unread().contains(name) => Known::Unavailable,
                found => found.into(),
            })
        })
    }

    fn any_source(&self, selection: &Selection, namespace: &str, test: SourceTest) -> Known<()> {
        ask(self.sources(selection), |watch| watch.any_in(namespace, test).then_some(()).into())
    }

    fn namespace(&self, name: &str) -> Known<Arc<LiveNamespace>> {
        let watch = self.feeds.and_then(|feeds| feeds.namespaces.as_ref());
        self.live
            .namespace
            .clone()
            .unwrap_or_else(|| ask(watch, |watch| watch.get(&ObjectName::global(name)).into()))
    }

    fn room(&self, route: &Route) -> Creation {
        self.feeds.map_or(Creation::Later, |feeds| feeds.room(route))
    }

    fn edge_namespaces(&self, route: &Route, edge: &ClusterName) -> Known<Namespaces> {
        let mut outlets =
            self.wiring.ways.get(&route.owner).into_iter().flat_map(|ways| &ways.outlets);
        let watch =
            outlets.find(|outlet| outlet.cluster.name == *edge).map(|outlet| &outlet.namespaces);
        ask(watch, |watch| Known::Present(watch.all()))
    }
}

fn ask<T, U>(watch: Option<&Arc<Watch<T>>>, look: impl FnOnce(&Watch<T>) -> Known<U>) -> Known<U> {
    let Some(watch) = watch else { return Known::Unavailable };
    match watch.readiness() {
        Ok(_) => look(watch),
        Err(unready) => (&unready).into(),
    }
}

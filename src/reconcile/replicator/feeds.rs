//! The watches on one upstream, as the planner's inputs.

use std::{collections::HashMap, sync::Arc};

use super::planner::{Inputs, SourceTest};
use crate::{
    api::id::{Gvk, ObjectName, ObjectRef},
    cluster::{Cluster, discovery::Served},
    delivery::LiveNamespace,
    plan::{Known, source::Source},
    runtime::watch::{Selection, Watch},
};

pub struct Feeds {
    pub cluster: Arc<Cluster>,
    pub sources: HashMap<Selection, Arc<Watch<Source>>>,
    /// Present if some Mirror selects namespaces here by their labels.
    pub namespaces: Option<Arc<Watch<LiveNamespace>>>,
}

impl Feeds {
    pub fn new(cluster: &Arc<Cluster>) -> Self {
        Self { cluster: cluster.clone(), sources: HashMap::new(), namespaces: None }
    }

    pub fn served(&self, gvk: &Gvk) -> Option<Arc<Served>> {
        self.sources.values().filter_map(|watch| watch.served()).find(|it| it.gvk == *gvk)
    }

    /// The cached sources of the watches that pass `test`, in one namespace or in all.
    pub fn objects(
        &self,
        namespace: Option<&str>,
        test: impl Fn(&Selection) -> bool,
    ) -> Vec<ObjectRef> {
        let mut objects = Vec::new();
        for (Selection { kind, .. }, watch) in self.sources.iter().filter(|(it, _)| test(it)) {
            let names = watch.names(namespace);
            objects.extend(names.iter().map(|name| ObjectRef::new(&self.cluster.name, kind, name)));
        }
        objects
    }
}

impl Inputs for Feeds {
    fn source(&self, selection: &Selection, name: &ObjectName) -> Known<Arc<Source>> {
        ask(self.sources.get(selection), |watch| watch.get(name))
    }

    fn any_source(&self, selection: &Selection, namespace: &str, test: SourceTest) -> Known<()> {
        ask(self.sources.get(selection), |watch| watch.any_in(namespace, test).then_some(()))
    }

    fn namespace(&self, name: &str) -> Known<Arc<LiveNamespace>> {
        ask(self.namespaces.as_ref(), |watch| watch.get(&ObjectName::global(name)))
    }
}

/// The inputs of a member that no Mirror reads.
pub struct Unread;

impl Inputs for Unread {
    fn source(&self, _: &Selection, _: &ObjectName) -> Known<Arc<Source>> {
        Known::Unavailable
    }

    fn any_source(&self, _: &Selection, _: &str, _: SourceTest) -> Known<()> {
        Known::Unavailable
    }

    fn namespace(&self, _: &str) -> Known<Arc<LiveNamespace>> {
        Known::Unavailable
    }
}

fn ask<T, U>(watch: Option<&Arc<Watch<T>>>, look: impl FnOnce(&Watch<T>) -> Option<U>) -> Known<U> {
    let Some(watch) = watch else { return Known::Unavailable };
    match watch.readiness() {
        Ok(_) => look(watch).into(),
        Err(unready) => (&unready).into(),
    }
}

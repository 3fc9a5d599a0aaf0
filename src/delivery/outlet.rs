//! The way to the copies of one kind on one edge.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use serde_json::Value;

use super::{LiveCopy, LiveNamespace, autoscaler::Autoscaler, compare, worker::Target};
use crate::{
    api::{
        condition::{Fault, Reason},
        id::{ClusterName, Kind, ObjectName, ObjectRef},
    },
    cluster::{Client, Cluster, member::Written},
    plan::Known,
    runtime::watch::{Unready, Watch},
};

pub struct Outlet {
    pub cluster: Arc<Cluster>,
    pub kind: Kind,
    /// `None` if the kind is only watched, so that old copies can be collected.
    pub(super) version: Option<Arc<str>>,
    pub(super) copies: Arc<Watch<LiveCopy>>,
    pub namespaces: Arc<Watch<LiveNamespace>>,
    /// Present for a kind that an autoscaler may scale.
    pub(super) autoscalers: Option<Arc<Watch<Autoscaler>>>,
}

impl Outlet {
    /// The client, if all that a decision about this edge needs is known.
    pub fn readiness(&self) -> Result<Client, Unready> {
        self.copies.availability()?;
        let client = self.namespaces.readiness()?;
        // An edge that has no autoscalers, or will not list them, is written without regard to them.
        match self.autoscalers.as_ref().map(|watch| watch.readiness()) {
            Some(Err(Unready::Pending)) => Err(Unready::Pending),
            _ => Ok(client),
        }
    }

    pub fn failure(&self) -> Option<Fault> {
        match self.readiness() {
            Err(Unready::Failed(fault)) => Some(fault),
            _ => None,
        }
    }

    /// Whether nothing is known of the copies there, not even how they last stood.
    pub fn is_unseen(&self) -> bool {
        !self.copies.has_listed() && !self.lacks_kind()
    }

    /// The copy as it was last seen, whether or not the edge answers now.
    pub fn recall(&self, name: &ObjectName) -> Known<Arc<LiveCopy>> {
        match self.copies.readiness() {
            Err(unready) if self.is_unseen() => (&unready).into(),
            _ => self.copies.get(name).into(),
        }
    }

    /// The copies in one namespace, or in all, as they were last seen.
    pub fn recall_in(&self, namespace: Option<&str>) -> impl Iterator<Item = Arc<LiveCopy>> {
        self.copies.names(namespace).into_iter().filter_map(|name| self.copies.get(&name))
    }

    pub(super) fn is_autoscaled(&self, name: &ObjectName) -> bool {
        let scales_it =
            |_: &ObjectName, it: &Autoscaler| it.kind == self.kind && *it.name == *name.name;
        self.autoscalers.as_ref().is_some_and(|watch| watch.any_in(&name.namespace, scales_it))
    }

    /// Changes whenever the readiness may have. Plans for this outlet must then be handed in again.
    pub fn epoch(&self) -> impl std::hash::Hash + use<> {
        let autoscalers = self.autoscalers.as_ref().map(|watch| watch.epoch());
        (self.cluster.epoch(), self.copies.epoch(), self.namespaces.epoch(), autoscalers)
    }

    /// `None` until the kind has been listed.
    pub fn is_namespaced(&self) -> Option<bool> {
        self.copies.served().map(|it| it.namespaced)
    }

    /// The edge is up, and says that it has no such kind.
    pub fn lacks_kind(&self) -> bool {
        self.copies.readiness().is_err_and(|it| it.lacks_kind())
    }

    /// Creates the copy that another replica has planned, under the leader's mandate. It is only
    /// counted here, since the change that it would be logged under is the other replica's.
    pub async fn create(&self, name: &ObjectName, body: Value) -> Result<(), Fault> {
        let place = &self.place(name);
        let target = Target::open(self, place)
            .ok_or_else(|| Fault::new(Reason::ClusterNotReady, "its list is under way"))?;
        let outcome = target.create_by_apply(body, false).await.map(drop);
        match outcome {
            Ok(()) => self.cluster.count(Written::Created),
            Err(error) if error.is_conflict() => return Err(compare::taken()),
            Err(error) => {
                self.cluster.notice(&error);
                self.cluster.count(Written::Failed);
                return Err(error.fault());
            }
        }
        Ok(())
    }

    pub(super) fn place(&self, name: &ObjectName) -> ObjectRef {
        ObjectRef::new(&self.cluster.name, &self.kind, name)
    }

    pub(super) fn look(&self, name: &ObjectName) -> Known<Arc<LiveCopy>> {
        match self.readiness() {
            Ok(_) => self.copies.get(name).map_or(Known::Absent, Known::Present),
            Err(unready) => (&unready).into(),
        }
    }
}

/// The outlets that some reconciler keeps open.
#[derive(Default)]
pub(super) struct Outlets(HashMap<(ClusterName, Kind), Vec<Weak<Outlet>>>);

impl Outlets {
    pub fn insert(&mut self, outlet: &Arc<Outlet>) {
        let open = self.0.entry((outlet.cluster.name.clone(), outlet.kind.clone())).or_default();
        open.retain(|other| other.strong_count() > 0);
        open.push(Arc::downgrade(outlet));
    }

    pub fn find(
        &self,
        cluster: &Arc<Cluster>,
        kind: &Kind,
        version: Option<&str>,
    ) -> Option<Arc<Outlet>> {
        self.of(&cluster.name, kind)
            .find(|it| Arc::ptr_eq(&it.cluster, cluster) && it.version.as_deref() == version)
    }

    /// The outlet that writes `place` in `version`.
    pub fn writing(&self, place: &ObjectRef, version: &str) -> Option<Arc<Outlet>> {
        self.of(&place.cluster, &place.kind).find(|it| it.version.as_deref() == Some(version))
    }

    /// The copy at `place` as any outlet last saw it, through a ready one if there is one.
    pub fn holding(&self, place: &ObjectRef) -> Option<(Arc<Outlet>, Arc<LiveCopy>)> {
        let holds = |outlet: Arc<Outlet>| outlet.copies.get(&place.name).map(|copy| (outlet, copy));
        let holding = self.of(&place.cluster, &place.kind).filter_map(holds);
        holding.max_by_key(|(outlet, _)| outlet.readiness().is_ok())
    }

    pub fn on<'a>(&'a self, cluster: &'a ClusterName) -> impl Iterator<Item = Arc<Outlet>> + 'a {
        self.0
            .keys()
            .filter(move |(name, _)| name == cluster)
            .flat_map(|(name, kind)| self.of(name, kind))
    }

    pub fn forget(&mut self, cluster: &ClusterName) {
        self.0.retain(|(name, _), _| name != cluster);
    }

    fn of(&self, cluster: &ClusterName, kind: &Kind) -> impl Iterator<Item = Arc<Outlet>> {
        let open = self.0.get(&(cluster.clone(), kind.clone())).into_iter().flatten();
        open.filter_map(Weak::upgrade).filter(|outlet| !outlet.cluster.scope.is_cancelled())
    }
}

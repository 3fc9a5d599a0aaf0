//! Every `NetworkClass`, resolved against the members, and how each upstream stands with them. Pure.

use std::{collections::BTreeMap, ops::Deref, sync::Arc};

use kube::ResourceExt;

use super::kinds;
use crate::{
    api::{
        self,
        condition::Fault,
        id::ClusterName,
        member::MemberCluster,
        network::{LOCATION, class::NetworkClass},
        owner::Owning,
    },
    plan::{Lineage, Owner, Plan, Terms, marks::Installation},
    reconcile::owner::{Charter, Members, Scope, Standing},
};

pub struct Classes {
    pub installation: Installation,
    pub own_namespace: Arc<str>,
    /// The older first.
    pub all: Vec<Class>,
    pub members: Members,
    owners: Arc<BTreeMap<Owner, Terms>>,
}

pub struct Class {
    charter: Charter<NetworkClass>,
    /// The edges in each.
    pub locations: BTreeMap<String, Vec<ClusterName>>,
}

/// What is to be done for an upstream.
#[derive(Clone, Copy)]
pub enum Service<'a> {
    By(&'a Class),
    /// Its copies go, and then its finalizers. It says why.
    Withdrawn(&'static str),
    /// Its copies stay, and its finalizers go.
    Parting,
    /// Everything stays as it is.
    Held,
}

impl Deref for Class {
    type Target = Charter<NetworkClass>;

    fn deref(&self) -> &Charter<NetworkClass> {
        &self.charter
    }
}

impl Classes {
    pub fn resolve(
        (installation, own_namespace): (&Installation, &Arc<str>),
        mut records: Vec<Arc<NetworkClass>>,
        members: &[Arc<MemberCluster>],
    ) -> Self {
        let members = Members::of(members);
        records.sort_by_cached_key(|it| api::seniority(&**it));
        let all: Vec<_> = records.into_iter().map(|it| Class::resolve(it, &members)).collect();
        Self {
            installation: installation.clone(),
            own_namespace: own_namespace.clone(),
            owners: Arc::new(all.iter().map(|it| (it.owner.clone(), Terms::default())).collect()),
            all,
            members,
        }
    }

    pub fn named(&self, name: &str) -> Option<&Class> {
        self.all.iter().find(|class| *class.owner.name == *name)
    }

    /// Those that are acting on their specs.
    pub fn offers(&self) -> impl Iterator<Item = &Class> {
        self.all.iter().filter(|it| it.standing == Standing::Active)
    }

    pub fn service<'a>(&'a self, upstream: &ClusterName) -> Service<'a> {
        let reaches = |it: &&Class| {
            [&it.recorded, &it.needed].iter().any(|reach| reach.upstreams.contains(upstream))
        };
        // The oldest decides, so a younger one that is held freezes nothing.
        let claim = |it: &'a Class| match it.standing {
            Standing::Active => it.upstreams.pinned.contains(upstream).then_some(Service::By(it)),
            _ => (it.is_held() && reaches(&it) && !api::is_deleting(&*it.record))
                .then_some(Service::Held),
        };
        if self.members.get(upstream).is_none_or(|it| it.is_suspended) {
            Service::Held
        } else if self.members.lineage(upstream).is_none() {
            Service::Parting
        } else if let Some(service) = self.all.iter().find_map(claim) {
            service
        } else if self.all.iter().any(|it| it.is_held() && reaches(&it)) {
            Service::Parting
        } else {
            Service::Withdrawn("no NetworkClass offers networks to this cluster")
        }
    }

    /// One that wants nothing. The copies of a class that is held stay.
    pub fn blank(&self, lineage: &Lineage) -> Plan {
        let held = self.all.iter().filter(|it| it.is_held()).map(|it| it.owner.clone()).collect();
        Plan { held, ..Plan::empty(lineage, &self.owners, &self.members.approved) }
    }

    /// One under which every copy stays as it is.
    pub fn unknown(&self, lineage: &Lineage) -> Plan {
        Plan { held: self.owners.keys().cloned().collect(), ..self.blank(lineage) }
    }
}

impl Class {
    fn resolve(record: Arc<NetworkClass>, members: &Members) -> Self {
        let scope = (!api::is_deleting(&*record)).then(|| {
            for (field, selector) in record.selectors() {
                selector.validate().map_err(|error| Fault::invalid(field, error))?;
            }
            let kinds = kinds::on_edges().map(|it| it.kind.clone()).collect();
            Ok(Scope { kinds, writes_upstream: true })
        });
        let charter =
            Charter::resolve(Owner::network_class(&record.name_any()), record, scope, members);
        let mut locations = BTreeMap::<_, Vec<_>>::new();
        for (name, edge) in members.records(&charter.edges.pinned) {
            let label = edge.labels().get(LOCATION).filter(|it| !it.is_empty());
            locations
                .entry(label.map_or(name.to_string(), Clone::clone))
                .or_default()
                .push(name.clone());
        }
        for edges in locations.values_mut() {
            edges.sort();
        }
        Self { charter, locations }
    }
}

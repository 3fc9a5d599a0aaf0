//! Which copies a source should have. Pure: all that it knows comes from [`Routes`] and [`Inputs`].

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use serde_json::json;

use super::{
    routes::{Route, Routes, Standing},
    rule::{Pick, Rule},
};
use crate::{
    api::{
        condition::{Fault, Reason},
        id::{ClusterName, Gvk, Kind, ObjectName, ObjectRef},
        mirror::{NamespaceMode, StatusMode},
    },
    delivery::LiveNamespace,
    plan::{
        Known, Owner, Plan, Tenancy, Wanted, kinds,
        marks::Provenance,
        render::{Renames, Rendered, edge_namespace, render},
        source::Source,
    },
    runtime::watch::Selection,
};

const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";

pub type SourceTest<'a> = &'a dyn Fn(&ObjectName, &Source) -> bool;

/// What is known of one upstream.
pub trait Inputs {
    fn source(&self, selection: &Selection, name: &ObjectName) -> Known<Arc<Source>>;
    /// Whether any source in `namespace` passes `test`.
    fn any_source(&self, selection: &Selection, namespace: &str, test: SourceTest) -> Known<()>;
    fn namespace(&self, name: &str) -> Known<Arc<LiveNamespace>>;
}

/// A plan, with the reasons for it.
pub struct Draft {
    pub plan: Plan,
    /// One for each Mirror that selects the source, the older first.
    pub claims: Vec<Claim>,
    /// Some input is on its way.
    pub pending: bool,
}

pub struct Claim {
    pub owner: Owner,
    pub source: Arc<Source>,
    pub gvk: Gvk,
    pub status: StatusMode,
    pub renames: Renames,
    /// The edges that should have a copy, and are not in the plan.
    pub missed: Vec<(ClusterName, Miss)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Miss {
    /// The edge has never answered.
    Unmet,
    Overlap(Owner),
    /// The source can go to no edge.
    Refused(Fault),
}

/// `None` if the source's cluster is not a member with a pinned identity. Its copies then stay.
pub fn plan(routes: &Routes, inputs: &dyn Inputs, object: &ObjectRef) -> Option<Draft> {
    let held = routes.all.iter().filter(|route| route.is_held());
    let plan = Plan {
        source_id: routes.id(&object.cluster)?.clone(),
        wanted: Vec::new(),
        held: held.map(|route| route.owner.clone()).collect(),
        owners: routes.owners.clone(),
    };
    let draft = Draft { plan, claims: Vec::new(), pending: false };
    let mut planner = Planner { routes, inputs, object, draft, taken: HashMap::new() };
    let active = routes.all.iter().filter(|route| {
        route.standing == Standing::Active && route.upstreams.pinned.contains(&object.cluster)
    });
    let active = active.filter_map(|route| Some((route, route.rule.as_ref()?)));
    for (route, rule) in active.clone() {
        planner.copy(route, rule);
    }
    if object.kind.is_namespace() {
        active.for_each(|(route, rule)| planner.imply(route, rule));
    }
    Some(planner.draft)
}

struct Planner<'a> {
    routes: &'a Routes,
    inputs: &'a dyn Inputs,
    object: &'a ObjectRef,
    draft: Draft,
    /// The owner of each place in the plan.
    taken: HashMap<ObjectRef, &'a Owner>,
}

impl<'a> Planner<'a> {
    /// Adds the copies that one Mirror wants of the object itself.
    fn copy(&mut self, route: &'a Route, rule: &Rule) {
        let object = self.object;
        let found = self.in_selected_namespace(rule, || {
            Known::first(rule.picks_of(&object.kind).map(|pick| self.look_up(rule, pick)))
        });
        let Some((gvk, source)) = self.certain(route, found) else { return };

        let mode = rule.mode(&object.cluster);
        let rendered = self.permit(&object.kind, &object.name).and_then(|()| {
            // A source that cannot be read says nothing against the copies that it has.
            render(&source, object, mode).inspect_err(|_| self.hold(route))
        });
        let (mut renames, mut missed) = (Renames::new(), Vec::new());
        let edges = self.edges(route.edges.pinned.iter());
        match rendered {
            Err(fault) => {
                missed.extend(edges.map(|edge| (edge.clone(), Miss::Refused(fault.clone()))));
            }
            Ok(mut rendered) => {
                renames = std::mem::take(&mut rendered.renames);
                let isolated = mode == NamespaceMode::Isolated;
                let tenancy = if isolated { Tenancy::Isolated } else { Tenancy::Shared };
                let wanted = self.seal(route, rule, rendered, gvk.clone(), tenancy);
                for edge in edges {
                    if let Err(older) = self.want(route, edge, &wanted) {
                        missed.push((edge.clone(), Miss::Overlap(older.clone())));
                    }
                }
            }
        }
        missed.extend(self.edges(route.edges.unmet.keys()).map(|edge| (edge.clone(), Miss::Unmet)));
        let (owner, status) = (route.owner.clone(), rule.status);
        self.draft.claims.push(Claim { owner, source, gvk, status, renames, missed });
    }

    /// Adds the namespace that one Mirror's copies need, wherever no Mirror copies it.
    fn imply(&mut self, route: &'a Route, rule: &Rule) {
        if self.draft.plan.held.contains(&route.owner) {
            return;
        }
        let namespace = &*self.object.name.name;
        let occupied = self.in_selected_namespace(rule, || {
            let picks = rule.picks.iter().filter(|pick| !pick.gvk.kind.is_namespace());
            Known::first(picks.map(|pick| self.any_copied(rule, pick, namespace)))
        });
        if self.certain(route, occupied).is_none() {
            return;
        }
        let upstream = &self.object.cluster;
        let name = ObjectName::global(&edge_namespace(rule.mode(upstream), upstream, namespace));
        let bare = Rendered { name, body: json!({}), renames: Renames::new() };
        let wanted = self.seal(route, rule, bare, self.object.kind.at("v1"), Tenancy::Implied);
        for edge in self.edges(route.edges.pinned.iter()) {
            // One namespace serves all Mirrors.
            let _ = self.want(route, edge, &wanted);
        }
    }

    fn look_up(&self, rule: &Rule, pick: &Pick) -> Known<(Gvk, Arc<Source>)> {
        let name = &self.object.name;
        let Some(selection) = pick.selection_of(name) else { return Known::Absent };
        self.inputs.source(selection, name).and_then(|source| {
            let selected = self.selects(rule, pick, name, &source);
            selected.then(|| (pick.gvk.clone(), source)).into()
        })
    }

    fn any_copied(&self, rule: &Rule, pick: &Pick, namespace: &str) -> Known<()> {
        let is_copied = |name: &ObjectName, source: &Source| {
            self.selects(rule, pick, name, source) && self.permit(&pick.gvk.kind, name).is_ok()
        };
        let selections = pick.selections.iter().filter(|it| it.covers(namespace));
        Known::first(selections.map(|it| self.inputs.any_source(it, namespace, &is_copied)))
    }

    fn selects(&self, rule: &Rule, pick: &Pick, name: &ObjectName, source: &Source) -> bool {
        let kind = &pick.gvk.kind;
        let is_mirrored = |kind: &Kind| rule.picks_of(kind).next().is_some();
        let is_remade = |controller| kinds::is_remade(kind, controller, &is_mirrored);
        let opens_a_member = kind.is_secret()
            && self.object.cluster.is_hub()
            && self.routes.credentials.contains(name);
        pick.selects(name, source)
            && !opens_a_member
            && !source.controller.as_ref().is_some_and(is_remade)
    }

    /// What `find` finds, if the rule selects the object's namespace.
    fn in_selected_namespace<T>(&self, rule: &Rule, find: impl FnOnce() -> Known<T>) -> Known<T> {
        let Some(namespace) = self.object.home() else { return find() };
        if !rule.allows_namespace(namespace, &self.routes.own_namespace) {
            return Known::Absent;
        }
        if !rule.reads_namespace_labels() {
            return find();
        }
        find().and_then(|found| match self.inputs.namespace(namespace) {
            // An object is there, so the watch on namespaces is behind.
            Known::Absent => Known::Pending,
            known => known.and_then(|it| {
                rule.namespaces.matches(namespace, &it.labels).then_some(found).into()
            }),
        })
    }

    /// Only the hub may send what reaches beyond a namespace of an edge.
    fn permit(&self, kind: &Kind, name: &ObjectName) -> Result<(), Fault> {
        let what = match (name.is_namespaced(), kinds::grants_rights(kind)) {
            _ if self.object.cluster.is_hub() => return Ok(()),
            (true, false) => return Ok(()),
            (_, true) => "kinds that grant rights",
            (false, _) => "cluster-scoped kinds",
        };
        Err(Fault::new(Reason::Forbidden, format!("only the hub may send {what}")))
    }

    /// What is there. If that is unknown, the Mirror's copies are held.
    fn certain<T>(&mut self, route: &Route, known: Known<T>) -> Option<T> {
        match known {
            Known::Present(found) => return Some(found),
            Known::Absent => return None,
            Known::Pending => self.draft.pending = true,
            Known::Unavailable => {}
        }
        self.hold(route);
        None
    }

    fn hold(&mut self, route: &Route) {
        self.draft.plan.held.insert(route.owner.clone());
    }

    /// No cluster is its own edge.
    fn edges<I>(&self, edges: I) -> impl Iterator<Item = &'a ClusterName> + use<'a, I>
    where
        I: Iterator<Item = &'a ClusterName>,
    {
        let upstream = &self.object.cluster;
        edges.filter(move |edge| *edge != upstream)
    }

    fn seal(
        &self,
        route: &Route,
        rule: &Rule,
        copy: Rendered,
        gvk: Gvk,
        tenancy: Tenancy,
    ) -> Arc<Wanted> {
        let Rendered { name, mut body, .. } = copy;
        if gvk.kind.is_namespace() {
            let labels = &mut body["metadata"]["labels"];
            if labels.get(POD_SECURITY).is_none() {
                labels[POD_SECURITY] = "baseline".into();
            }
            for (key, value) in &rule.namespace_labels {
                labels[key] = value.as_str().into();
            }
        }
        let from = Provenance {
            owner: route.owner.clone(),
            source: self.object.clone(),
            source_id: self.draft.plan.source_id.clone(),
        };
        Arc::new(Wanted::seal(body, gvk, name, from, tenancy, &self.routes.installation))
    }

    /// Fails with the older Mirror that has the place.
    fn want(
        &mut self,
        route: &'a Route,
        edge: &ClusterName,
        wanted: &Arc<Wanted>,
    ) -> Result<(), &'a Owner> {
        match self.taken.entry(wanted.on(edge)) {
            Entry::Occupied(older) => return Err(older.get()),
            Entry::Vacant(place) => place.insert(&route.owner),
        };
        self.draft.plan.wanted.push((edge.clone(), wanted.clone()));
        Ok(())
    }
}

#[cfg(test)]
mod tests;

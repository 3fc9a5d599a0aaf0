//! Applies each `TrafficProtectionPolicy`. The most specific one decides: a rule's, its route's, a
//! listener's, its Gateway's.
//!
//! Envoy Gateway has that order itself, so there a policy becomes one copy with the same targets.
//! Traefik takes a Middleware only as a filter of a rule, so each rule names the one that decides.

mod roster;
mod shield;

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};

pub use self::roster::Roster;
use self::{roster::Ruler, shield::middleware_name};
use super::{Draft, Planner, account::Party, policy::Target};
use crate::{
    api::{
        class::Dialect,
        id::{ClusterName, ObjectName},
        protection::{Mode, TargetRef},
    },
    plan::names,
    reconcile::gateway::{
        class::Offer,
        firewall::{Build, Tuning},
        flaw::{Flaw, Why},
        kinds::Sort,
        object::{Body, Object},
        spec::ParentRef,
        uses::{Name, Use},
    },
};

pub struct Protected {
    pub object: Arc<Object>,
    pub aims: Vec<Aim>,
}

/// How a policy stands with one of its targets.
pub struct Aim {
    pub target: TargetRef,
    /// Those that the target is, or is attached to.
    pub fronts: Vec<usize>,
    /// `None` where another Weir or a held class has the say.
    pub standing: Option<Standing>,
}

/// The copies that show it in force, each with its front, or why it is not.
pub type Standing = Result<BTreeSet<(usize, Name)>, Flaw>;

/// A front, and its listener if the route is a tenant's own.
pub type Entrance = (usize, Option<String>);

impl<'a> Planner<'a> {
    fn roster(&self) -> &Roster<'a> {
        self.roster.get_or_init(|| Roster::of(self.context.shelf))
    }

    fn extension_name(&self, offer: Offer, policy: &Object) -> Name {
        let ObjectName { namespace, name } = &policy.name;
        let name = names::child("firewall", name, &format!("{}/{name}", offer.owner.name));
        (Sort::ExtensionPolicy, ObjectName::new(&self.context.tenant.namespace(namespace), &name))
    }

    /// Judges each policy's targets, now that all routes are known.
    pub(super) fn attach_protections(&mut self) {
        for object in self.members(&[Sort::Protection]) {
            let Some(policy) = object.protection() else { continue };
            let open =
                |it: &TargetRef| Aim { target: it.clone(), fronts: Vec::new(), standing: None };
            let mut aims: Vec<_> = policy.targets.iter().map(open).collect();
            for offer in self.context.offers() {
                let mut held = Vec::new();
                for (target, aim) in policy.targets.iter().zip(&mut aims) {
                    let Some(index) = self.find_target(offer, object, target) else { continue };
                    let found = self.judge_target(
                        offer,
                        Ruler { object, policy, target },
                        &self.targets[index],
                    );
                    self.hold_listener(offer, (object, policy.mode), target, index);
                    held.extend(found.is_ok().then_some((index, target)));
                    aim.fronts.extend(&self.targets[index].fronts);
                    aim.standing = Some(match (aim.standing.take(), found) {
                        (Some(Err(flaw)), _) | (_, Err(flaw)) => Err(flaw),
                        (Some(Ok(earlier)), Ok(copies)) => Ok(&earlier | &copies),
                        (None, found) => found,
                    });
                }
                let is_sent = offer.spec.dialect == Dialect::EnvoyGateway && !held.is_empty();
                if let (Ok(tuning), true) = (&policy.tuning, is_sent) {
                    self.send_extension(offer, (object, policy.mode, tuning), &held);
                }
            }
            for aim in &mut aims {
                aim.standing = self.standing(object, &aim.target, aim.standing.take());
            }
            self.draft.protections.push(Protected { object: object.clone(), aims });
            self.charge(Party::Object(object.key()));
        }
    }

    /// A route's old copy would attach to a new listener as it is, so that waits for the routes.
    fn hold_listener(
        &mut self,
        offer: Offer,
        (policy, mode): (&Object, Mode),
        target: &TargetRef,
        index: usize,
    ) {
        let gateway = &self.targets[index].copy;
        if mode == Mode::Enforce && gateway.0 == Sort::Gateway && target.section_name.is_some() {
            let edges: Vec<_> = offer.edges(self.context.tenant.name).cloned().collect();
            for (_, route) in
                self.draft.ruled.get(&(policy.name.clone(), target.clone())).into_iter().flatten()
            {
                self.draft.output.require(&edges, gateway, route);
            }
        }
    }

    /// For a proxy, that is its route.
    fn find_target(&self, offer: Offer, policy: &Object, target: &TargetRef) -> Option<usize> {
        let name = (target.kind.into(), ObjectName::new(&policy.name.namespace, &target.name));
        self.targets.iter().position(|it| {
            (it.object.sort, &it.object.name) == (name.0, &name.1)
                && (it.copy.0 == Sort::Gateway) == (name.0 == Sort::Gateway)
                && self.draft.fronts[it.fronts[0]].class == *offer.owner
        })
    }

    fn judge_target(&self, offer: Offer, ruler: Ruler<'a>, found: &Target) -> Standing {
        let (Ruler { object, policy, target }, section) =
            (ruler, ruler.target.section_name.as_deref());
        let what = format!("the {} {}", found.object.sort, target.name);
        let listeners = found.fronts.iter().flat_map(|it| &self.draft.fronts[*it].listeners);
        let mut listeners =
            listeners.filter(|it| found.copy.0 == Sort::Gateway && Some(&*it.spec.name) == section);
        match section.map(|it| (it, found.sections.get(it))) {
            Some((name, None)) => {
                return Err(Why::TargetNotFound.because(format!("{what} has no section {name}")));
            }
            served if !found.is_served || served.is_some_and(|it| it.1 == Some(&false)) => {
                return Err(unserved(&what));
            }
            _ if listeners.any(|it| !it.spec.protocol.starts_with("HTTP")) => {
                return Err(Why::UnsupportedProtocol
                    .because("only an HTTP or HTTPS listener's requests can be inspected"));
            }
            _ => {}
        }
        let first = self
            .roster()
            .ruler(offer, &found.object, section)
            .filter(|it| it.object.seniority() < object.seniority());
        if let Some(first) = first {
            return Err(Why::Conflicted
                .because(format!("the older policy {} has this target", first.object.name.name)));
        }
        self.roster().tuning(offer, ruler).map_err(|Flaw { why, message }| match policy.mode {
            Mode::Enforce => why.because(format!("{message}; the rules under it answer 500")),
            _ => why.because(message),
        })?;
        let routes =
            self.draft.ruled.get(&(object.name.clone(), target.clone())).into_iter().flatten();
        let routes =
            routes.filter(|(front, _)| found.fronts.contains(front)).flat_map(|(front, route)| {
                [route.clone(), middleware_name(offer, object, &route.1.namespace)]
                    .map(|it| (*front, it))
            });
        Ok(match offer.spec.dialect {
            Dialect::EnvoyGateway => {
                found.fronts.iter().map(|it| (*it, self.extension_name(offer, object))).collect()
            }
            _ => routes
                .chain(found.fronts.iter().map(|it| (*it, self.draft.fronts[*it].gateway())))
                .collect(),
        })
    }

    /// What is to be said of a target, given what the classes have made of it.
    fn standing(
        &self,
        policy: &Object,
        target: &TargetRef,
        judged: Option<Standing>,
    ) -> Option<Standing> {
        let (sort, home) = (Sort::from(target.kind), &policy.name.namespace);
        let what = format!("the {sort} {}", target.name);
        let Some(found) = self.context.shelf.get(sort, &ObjectName::new(home, &target.name)) else {
            return Some(Err(Why::TargetNotFound.because(format!("{what} does not exist"))));
        };
        let Draft { untouched, fronts, orphans, .. } = &self.draft;
        let is_ours = match &found.body {
            // Two Weirs may serve one route, and that of its first Gateway speaks.
            Body::Route { parents, .. } => {
                let mut gateways = parents.iter().filter_map(|it| it.gateway(home));
                let is_weirs = |it: &ObjectName| {
                    untouched.contains(it) || fronts.iter().any(|front| front.object.name == *it)
                };
                gateways.find(is_weirs).is_none_or(|it| !untouched.contains(&it))
            }
            Body::Gateway { .. } => !untouched.contains(&found.name),
            _ => (fronts.iter().map(|it| &it.object))
                .chain(orphans.iter().map(|it| &it.0))
                .any(|it| Arc::ptr_eq(it, found)),
        };
        is_ours.then(|| judged.unwrap_or_else(|| Err(unserved(&what))))
    }

    fn send_extension(
        &mut self,
        offer: Offer,
        (object, mode, tuning): (&Object, Mode, &Tuning),
        aims: &[(usize, &TargetRef)],
    ) {
        let (tenant, name) = (self.context.tenant, self.extension_name(offer, object));
        let copies: Vec<_> =
            aims.iter().map(|(index, _)| self.targets[*index].copy.clone()).collect();
        let reference = |((sort, name), (_, target)): (&Name, &(_, &TargetRef))| {
            json!(ParentRef {
                section_name: target.section_name.clone(),
                ..ParentRef::to(*sort, None, &name.name)
            })
        };
        let mut spec =
            json!({"targetRefs": copies.iter().zip(aims).map(reference).collect::<Value>()});
        // One without a filter still replaces a wider one.
        if mode != Mode::Disabled {
            spec["wasm"] = json!([{
                "name": "coraza",
                "code": {"type": "Image", "image": {"url": offer.spec.firewall.image}},
                "config": {
                    "directives_map": {"default": tuning.directives(mode, Build::ProxyWasm)},
                    "default_directives": "default",
                },
                "failOpen": mode == Mode::Observe,
            }]);
        }
        let mut item = tenant.item(&object.key(), name.0, &name.1.name, json!({"spec": spec}));
        item.uses.extend(copies.iter().cloned().map(Use::Copy));
        let edges: Vec<ClusterName> = offer.edges(tenant.name).cloned().collect();
        self.draft.output.put(tenant, offer.owner, &edges, &item);
        for target in copies.iter().filter(|_| mode == Mode::Enforce) {
            self.draft.output.require(&edges, target, &name);
        }
    }
}

fn unserved(what: &str) -> Flaw {
    Why::TargetNotFound.because(format!("{what} is not served; its status says why"))
}

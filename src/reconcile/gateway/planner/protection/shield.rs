//! What the policies make of a route's rules.

use std::sync::Arc;

use serde_json::json;

use super::{Entrance, roster::Ruler};
use crate::{
    api::{class::Dialect, id::ObjectName, protection::Mode, route::Filter},
    plan::names,
    reconcile::gateway::{
        class::Offer,
        firewall::{Build, Tuning},
        flaw::Why,
        kinds::Sort,
        object::Object,
        output::Item,
        planner::{Planner, resolver::Resolver, rules::Remarks},
        spec::{BackendRef, Rule},
        uses::Name,
    },
};

/// What protection adds to a route's copy.
#[derive(Default)]
pub struct Shield {
    pub middlewares: Vec<Arc<Item>>,
    /// The Middlewares that it does without, since they only observe and the edge cannot have them.
    pub unnamed: Vec<Item>,
    /// What has to be on the edge first.
    pub needs: Vec<Name>,
    pub remarks: Remarks,
}

impl<'a> Planner<'a> {
    /// Puts each rule under the policies that decide for it. One that cannot be enforced answers 500.
    pub fn protect(
        &mut self,
        (offer, route, copy): (Offer<'a>, &Object, &Name),
        entrances: &[Entrance],
        rules: &mut [Rule],
        is_bare: bool,
    ) -> Shield {
        let mut shield = Shield::default();
        // A TLSRoute's traffic is never decrypted.
        for (index, rule) in rules.iter_mut().enumerate().filter(|_| route.sort != Sort::TlsRoute) {
            let field = format!("spec.rules[{index}]");
            let (mut rulers, is_even) = self.rulers(offer, route, (rule, copy), entrances);
            rulers.retain(|it| it.policy.mode != Mode::Disabled);
            let tunings: Result<Vec<_>, _> = rulers
                .iter()
                .map(|it| self.roster().tuning(offer, *it).map_err(|_| &it.object.name))
                .collect();
            match tunings {
                Err(name) => {
                    let cause = format!(
                        "the TrafficProtectionPolicy {name} cannot be enforced, so it answers 500; that one's status says why"
                    );
                    shield.remarks.unresolved.get_or_insert(Why::NotProtected.at(field, cause));
                    rule.filters.clear();
                    rule.backend_refs =
                        vec![BackendRef { to: Resolver::nowhere(), ..BackendRef::default() }];
                }
                Ok(tunings) if offer.spec.dialect == Dialect::Traefik => {
                    let mut filters = Vec::new();
                    for (ruler, tuning) in rulers.iter().zip(tunings) {
                        let item = self.middleware(offer, route, *ruler, tuning);
                        if is_bare && ruler.policy.mode == Mode::Observe {
                            shield.unnamed.push(item);
                        } else {
                            filters.push(Filter::extension(
                                Sort::Middleware.reference(&item.name.1.name),
                            ));
                            shield.middlewares.push(Arc::new(item));
                        }
                    }
                    rule.filters.splice(..0, filters);
                    if !is_even && !rulers.is_empty() {
                        let cause = "its listeners differ in their TrafficProtectionPolicy, and Traefik applies each on all of them";
                        shield
                            .remarks
                            .ignored
                            .get_or_insert(Why::UnsupportedValue.at(field, cause));
                    }
                }
                Ok(_) => {
                    let enforcing = rulers.iter().filter(|it| it.policy.mode == Mode::Enforce);
                    shield.needs.extend(enforcing.map(|it| self.extension_name(offer, it.object)));
                }
            }
        }
        shield
    }

    /// Those that decide for a rule, the older first, and whether that is the same at every entrance.
    fn rulers(
        &mut self,
        offer: Offer,
        route: &Object,
        (rule, copy): (&Rule, &Name),
        entrances: &[Entrance],
    ) -> (Vec<Ruler<'a>>, bool) {
        let narrowest = |object: &Object, section: Option<&str>| {
            section
                .and_then(|it| self.roster().ruler(offer, object, Some(it)))
                .or_else(|| self.roster().ruler(offer, object, None))
        };
        let own = narrowest(route, rule.name.as_deref());
        let at = |(front, listener): &Entrance| {
            let wider = || narrowest(&self.draft.fronts[*front].object, Some(listener.as_deref()?));
            Some((*front, own.or_else(wider)?))
        };
        let found: Vec<_> = entrances.iter().filter_map(at).collect();
        for (front, Ruler { object, target, .. }) in &found {
            self.draft
                .ruled
                .entry((object.name.clone(), (*target).clone()))
                .or_default()
                .insert((*front, copy.clone()));
        }
        let mut rulers: Vec<_> = found.iter().map(|(_, it)| *it).collect();
        rulers.sort_by_key(|it| it.object.seniority());
        rulers.dedup_by_key(|it| &it.object.name);
        let is_even = rulers.len() == 1 && found.len() == entrances.len();
        (rulers, is_even)
    }

    /// A route can name only a Middleware of its own namespace.
    fn middleware(&self, offer: Offer, route: &Object, ruler: Ruler, tuning: &Tuning) -> Item {
        let home = &route.name.namespace;
        let directives = tuning.directives(ruler.policy.mode, Build::TraefikPlugin);
        let body =
            json!({"spec": {"plugin": {&offer.spec.firewall.plugin: {"directives": directives}}}});
        let name = middleware_name(offer, ruler.object, &self.context.tenant.namespace(home));
        Item { home: Some(home.clone()), ..Item::apart(ruler.object.key(), name, body) }
    }
}

/// Its name in a namespace of the edges.
pub fn middleware_name(offer: Offer, policy: &Object, namespace: &str) -> Name {
    let name = names::child(
        "firewall",
        &policy.name.name,
        &format!("{}/{}", offer.owner.name, policy.name),
    );
    (Sort::Middleware, ObjectName::new(namespace, &name))
}

//! What a class puts out before any tenant uses it: its `GatewayClass` and the tenants' CRDs, and on
//! the edges its own namespace, with the default certificate and the responder.

use std::{slice, sync::LazyLock};

use kube::{CustomResourceExt, ResourceExt};
use serde_json::json;

use super::{Planner, listener::certificates::key_pair, solver};
use crate::{
    api::{
        class::CONTROLLER, condition::Fault, domain::Domain, id::ObjectName,
        protection::TrafficProtectionPolicy, proxy::HttpProxy,
    },
    reconcile::gateway::{kinds::Sort, output::Item, survey::place},
};

static DEFINITIONS: LazyLock<[Item; 3]> = LazyLock::new(|| {
    [HttpProxy::crd(), Domain::crd(), TrafficProtectionPolicy::crd()].map(|crd| {
        let name = (Sort::Definition, ObjectName::global(&crd.name_any()));
        Item::apart(name.clone(), name, json!({"spec": crd.spec}))
    })
});

impl Planner<'_> {
    pub(super) fn publish(&mut self) {
        let (context, tenant) = (self.context, self.context.tenant);
        let here = slice::from_ref(tenant.name);
        for offer in context.offers() {
            let name = ObjectName::global(&offer.owner.name);
            let found = context.shelf.get(Sort::GatewayClass, &name);
            if !context.shelf.unserved.contains(Sort::GatewayClass.kind()) {
                let body = json!({"spec": {"controllerName": CONTROLLER}});
                let item =
                    Item::apart((Sort::EdgeClass, name.clone()), (Sort::GatewayClass, name), body);
                self.draft.output.put(tenant, offer.owner, here, &item);
            }
            let found = found.filter(|_| context.stranger(&offer.owner.name).is_none());
            self.draft.published.extend(found.map(|it| (offer.owner.clone(), it.clone())));
            // The hub has all of Weir's CRDs.
            for definition in DEFINITIONS.iter().filter(|_| !tenant.name.is_hub()) {
                self.draft.output.put(tenant, offer.owner, here, definition);
            }
        }
        if tenant.name.is_hub() {
            self.send_namespaces();
            self.send_defaults();
        }
        let sources = self.draft.output.0.values().map(|it| it.wanted.marks.from.source.clone());
        self.draft.offered = sources.collect();
    }

    fn send_namespaces(&mut self) {
        let (context, tenant) = (self.context, self.context.tenant);
        for offer in context.classes.offers().filter(|it| !context.held.contains(it.owner)) {
            let solver = offer.rule.issuance.as_ref().and_then(|it| it.solver.as_ref());
            let is_needed =
                solver.is_some() || offer.spec.certificates.default_secret_ref.is_some();
            let own = offer.class.default_secret();
            let namespace =
                is_needed.then(|| Item::namespace((Sort::Secret, own.clone()), &own.namespace));
            let responder = solver.and_then(|it| it.responder.as_ref());
            let responder = responder
                .into_iter()
                .flat_map(|(host, port)| solver::responder(offer, host, *port));
            let edges: Vec<_> = offer.class.edges.pinned.iter().cloned().collect();
            for item in namespace.into_iter().chain(responder) {
                self.draft.output.put(tenant, offer.owner, &edges, &item);
            }
        }
    }

    fn send_defaults(&mut self) {
        let (context, tenant) = (self.context, self.context.tenant);
        for offer in context.classes.offers().filter(|it| !context.held.contains(it.owner)) {
            let Some(name) = &offer.spec.certificates.default_secret_ref else { continue };
            let name = ObjectName::new(&context.classes.own_namespace, &name.name);
            let secret = context.shelf.get(Sort::Secret, &name);
            let (source, wildcard) =
                ((Sort::Secret, offer.class.default_secret()), format!("*.{}", offer.rule.domain));
            let edges: Vec<_> = offer.class.edges.pinned.iter().cloned().collect();
            let cause = match self.certificate(secret.map(|it| &**it)) {
                Ok(certificate) => {
                    let item = Item::apart(source.clone(), source, key_pair(certificate));
                    self.draft.output.put(tenant, offer.owner, &edges, &item);
                    let covers = certificate.names.iter().any(|it| it.as_str() == wildcard);
                    (!covers).then(|| format!("its certificate is not for {wildcard}"))
                }
                // Tenants' listeners may still name it.
                Err(cause) => {
                    self.draft.frozen.extend(edges.iter().map(|edge| place(edge, &source)));
                    Some(cause)
                }
            };
            let fault = |cause| {
                Fault::invalid(
                    "certificates.defaultSecretRef",
                    format!("the Secret {name} is of no use: {cause}"),
                )
            };
            self.draft.faults.extend(cause.map(|cause| (offer.owner.clone(), fault(cause))));
        }
    }
}

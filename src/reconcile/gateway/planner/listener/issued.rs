//! The certificate that the platform issues for a listener's name.

use std::sync::Arc;

use serde_json::json;

use super::{CERTIFICATE, Listener, certificates::key_pair};
use crate::{
    api::{
        hostname::Hostname,
        id::{ClusterName, ObjectName},
        issuance::IssuerRef,
    },
    effects::acme::Answer,
    reconcile::{
        certificate::{Doors, Issuance, Issuer, Wish, secret_name},
        gateway::{
            class::Offer,
            flaw::{Flaw, Why},
            kinds::Sort,
            object::Body,
            output::Item,
            planner::{Inputs, Planner, front::Front, solver::Task},
            uses::Use,
        },
        vault::record::{Record, Trouble},
        vault::{self, Stored},
    },
};

/// A route takes 16 rules. cert-manager has one Challenge for a name, and for a moment two.
const MOST_ANSWERS: usize = 4;

struct Asking<'n> {
    /// That of the certificate's Secret.
    name: String,
    hostname: &'n Hostname,
    canonical: Hostname,
    has_certificate: bool,
}

impl<'a> Planner<'a> {
    pub(super) fn issue(
        &mut self,
        (offer, issuance): (Offer<'a>, &Issuance),
        front: &Front,
        listener: &mut Listener,
        hostname: &Hostname,
    ) -> Result<(), Flaw> {
        let (context, tenant) = (self.context, self.context.tenant);
        self.has_issued = true;
        let asks =
            listener.spec.tls.as_ref().is_some_and(|it| it.options.contains_key(CERTIFICATE.0));
        let Some(canonical) = front.canonical.clone().filter(|_| asks) else {
            let (key, value) = CERTIFICATE;
            return Err(Why::InvalidCertificateRef
                .because(format!("it needs certificateRefs, or the option {key}: {value}")));
        };
        if hostname.is_wildcard() && matches!(issuance.issuer, Issuer::Acme(_)) {
            let cause = "a wildcard needs a Gateway with a Secret of yours, or a class that issues by DNS-01, and this one uses HTTP-01";
            return Err(Why::InvalidCertificateRef.because(cause));
        }
        let name_for = |id| secret_name(tenant.installation, offer.owner, id, hostname);
        let name = name_for(&tenant.lineage.id);
        let stored = context.vault.get(&name).unwrap_or_default();
        // That of the cluster which this one replaces serves until it has its own.
        let former = tenant
            .lineage
            .former
            .iter()
            .map(name_for)
            .filter_map(|it| Some((context.vault.get(&it)?, it)));
        let found = [(stored.clone(), name.clone())].into_iter().chain(former).find_map(
            |(stored, name)| {
                let certificate =
                    stored.certificate.as_ref().filter(|it| it.names.iter().eq([hostname]))?;
                self.draft.wake_at(certificate.changes_at(context.now));
                certificate.check(context.now).ok()?;
                let source = (Sort::Secret, ObjectName::new(&front.object.name.namespace, &name));
                let mut item = tenant.item(&source, Sort::Secret, &name, key_pair(certificate));
                item.uses.insert(Use::Host(hostname.clone()));
                Some((item, Sort::Secret.reference(&name), certificate.not_after))
            },
        );

        // The name's new owner may have pointed it here already, so that the CA would agree.
        let lost = listener
            .lost_proof
            .clone()
            .filter(|_| context.docket.is_contested(hostname, tenant.name));
        let limit = self.over_limit(offer, &issuance.issuer, (&name, &stored));
        let is_stopped = lost.is_some()
            || (limit.is_some() && matches!(issuance.issuer, Issuer::CertManager(_)));
        if !is_stopped {
            let asking = Asking { name, hostname, canonical, has_certificate: found.is_some() };
            self.wish((offer, issuance), &stored, asking);
        }
        let trouble = lost.or(limit).or_else(|| trouble(&issuance.issuer, &stored));
        let step = if found.is_some() { "renewed" } else { "issued" };
        let trouble = trouble.map(|it| {
            it.why.because(format!(
                "the certificate for {hostname} is not {step} yet: {}",
                it.message
            ))
        });
        let Some((item, reference, end)) = found else {
            let mut cause = format!("the certificate for {hostname} is being issued");
            if front.canonical.as_ref() != Some(hostname) {
                cause += "; a live site that moves here needs a Secret of yours, or DNS-01, to have no gap";
            }
            return Err(trouble.unwrap_or_else(|| Why::Pending.because(cause)));
        };
        listener.failing_renewal = trouble.map(|it| {
            Why::RenewalFailing.because(format!("{}. The present one ends at {end}", it.message))
        });
        listener.certificates.push(reference);
        listener.supports.push(Arc::new(item));
        Ok(())
    }

    pub(super) fn was_issued(&self, offer: Offer, hostname: &Hostname) -> bool {
        let (vault, tenant) = (self.context.vault, self.context.tenant);
        let stored =
            vault.get(&secret_name(tenant.installation, offer.owner, &tenant.lineage.id, hostname));
        stored.is_some_and(|it| it.certificate.is_some())
    }

    /// Why a name without a certificate has to wait for the tenant's others.
    fn over_limit(
        &mut self,
        offer: Offer,
        issuer: &Issuer,
        (name, stored): (&str, &Stored),
    ) -> Option<Flaw> {
        let (Inputs { vault, tenant, now, .. }, limit) =
            (&**self.context, offer.spec.limits.orders_per_day);
        if stored.certificate.as_ref().is_some_and(|it| !it.has_expired(*now)) {
            return None;
        }
        let cause = match issuer {
            Issuer::Acme(_) if stored.record.is_busy(*now) => return None,
            Issuer::Acme(_) => {
                let all = self.own_records.get_or_insert_with(|| vault.of_tenant(tenant.name));
                let next = Record::free_at(
                    all.iter().map(|it| &it.record),
                    &offer.owner.name,
                    limit,
                    *now,
                )?;
                let next =
                    Some(next).filter(|_| limit > 0).map(|it| format!("; the next is at {it}"));
                format!(
                    "the class allows a cluster {limit} orders in 24 hours{}",
                    next.unwrap_or_default()
                )
            }
            // cert-manager works on only so many Challenges at once, for all tenants together.
            Issuer::CertManager(_) => {
                let waiting = self.unissued.entry(offer.owner.clone()).or_default();
                if waiting.contains(name) || waiting.len() < limit as usize {
                    waiting.insert(name.into());
                    return None;
                }
                format!("the class allows a cluster {limit} that wait at once")
            }
        };
        Some(Why::OverLimit.because(cause))
    }

    /// Has it ordered or renewed, and its challenges answered.
    fn wish(&mut self, (offer, issuance): (Offer, &Issuance), stored: &Stored, asking: Asking) {
        let Asking { name, hostname, canonical, has_certificate } = asking;
        let answers = match &issuance.issuer {
            Issuer::Acme(_) => {
                stored.record.order.iter().filter_map(|it| it.answer.clone()).collect()
            }
            Issuer::CertManager(issuer) => self.delegate(offer, issuer, &name, hostname),
        };
        let task = Task { front: self.draft.fronts.len(), hostname: hostname.clone(), answers };
        let is_solved = !hostname.is_wildcard() && (!has_certificate || !task.answers.is_empty());
        self.tasks.extend(is_solved.then(|| (name.clone(), task)));
        let (class, issuer) = (offer.owner.clone(), issuance.issuer.clone());
        let doors = Doors {
            edges: <_>::default(),
            anycast: offer.rule.anycast.clone(),
            port: issuance.solver.as_ref().map_or(80, |it| it.port),
        };
        let wish =
            Wish { class, hostname: hostname.clone(), canonical, issuer, doors, change: None };
        self.draft.wishes.insert(name, wish);
    }

    /// Wants cert-manager's Certificate. Returns the answers to its open Challenges.
    fn delegate(
        &mut self,
        offer: Offer,
        issuer: &IssuerRef,
        name: &str,
        hostname: &Hostname,
    ) -> Vec<Answer> {
        let (context, tenant) = (self.context, self.context.tenant);
        let spec = json!({
            "secretName": name,
            "secretTemplate": {"labels": vault::labels(tenant.installation, Some(tenant.name))},
            "dnsNames": [hostname.as_str()],
            "issuerRef": issuer,
            "privateKey": {"algorithm": "ECDSA", "rotationPolicy": "Always"},
        });
        let place = (Sort::Certificate, ObjectName::new(&context.classes.own_namespace, name));
        let item = Item::apart(place.clone(), place, json!({"spec": spec}));
        self.draft.output.put(tenant, offer.owner, &[ClusterName::hub()], &item);
        let answers = context.challenges.iter().filter_map(|it| match &it.body {
            Body::Challenge { hostname: its, issuer: from, answer }
                if (its, from) == (hostname, issuer) =>
            {
                Some(answer.clone())
            }
            _ => None,
        });
        answers.take(MOST_ANSWERS).collect()
    }
}

fn trouble(issuer: &Issuer, stored: &Stored) -> Option<Flaw> {
    Some(match stored.record.trouble.as_ref().filter(|_| matches!(issuer, Issuer::Acme(_)))? {
        Trouble::Waiting(cause) => Why::Pending.because(cause),
        Trouble::Failed(cause) => Why::IssuanceFailed.because(cause),
    })
}

//! Which hostnames are the tenant's, and which claims it asks for.
//!
//! A name is served only once its claim has been read back from the hub.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    slice,
    sync::Arc,
};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{
    Inputs, Planner,
    account::Party,
    proofs::{Proofs, Standing},
};
use crate::{
    api::{
        claim::{HostnameClaimSpec, Proof},
        class::Hostnames,
        hostname::Hostname,
        id::{ClusterName, ObjectName},
    },
    plan::{Owner, names},
    reconcile::gateway::{
        class::Offer,
        docket::{Claim, Elsewhere, Quota, front_of, title},
        flaw::{Flaw, Why},
        kinds::Sort,
        object::Object,
        output::Item,
    },
    reconcile::vault::record::whole,
};

/// Who asks for a name.
#[derive(Clone, Copy)]
pub struct Asker<'n> {
    /// The namespace of a Gateway or a proxy.
    pub home: &'n str,
    pub canonical: Option<&'n Hostname>,
    /// Namespaces often share a certificate, so its names are claimed for the whole tenant. A listener
    /// with such a name takes it for its own.
    pub is_certificate: bool,
}

const WHOLE_TENANT: &str = "";

/// How long a lost proof only warns, before the name can go to someone who has one.
const GRACE: SignedDuration = SignedDuration::from_hours(72);

impl<'n> Asker<'n> {
    pub fn listener(home: &'n str, canonical: Option<&'n Hostname>) -> Self {
        Self { home, canonical, is_certificate: false }
    }

    /// The namespace in its claim.
    fn scope(self) -> &'n str {
        if self.is_certificate { WHOLE_TENANT } else { self.home }
    }
}

pub struct Claims<'a> {
    inputs: &'a Inputs<'a>,
    /// How many names the tenant has, or asks for, of each class: its own, and canonical ones.
    counts: BTreeMap<Quota, usize>,
    wanted: BTreeMap<Hostname, (Owner, HostnameClaimSpec)>,
    asking: BTreeSet<ObjectName>,
    is_rival: bool,
    proofs: Proofs<'a>,
    /// The names that are looked up though the tenant does not hold them.
    hopes: BTreeSet<Hostname>,
    contests: BTreeSet<Hostname>,
    newcomers: BTreeSet<Hostname>,
    /// When the next lost proof lapses.
    lapses_at: Option<Timestamp>,
}

/// How a name stands that no rival has.
enum Tenure {
    /// By a claim that an administrator wrote.
    Granted,
    Held(Arc<Claim>),
    Free,
}

impl<'a> Claims<'a> {
    pub fn new(inputs: &'a Inputs<'a>, has_names: bool) -> Self {
        Self {
            proofs: Proofs::new(inputs, has_names),
            hopes: BTreeSet::new(),
            contests: BTreeSet::new(),
            newcomers: BTreeSet::new(),
            lapses_at: None,
            inputs,
            counts: inputs.docket.counts(inputs.tenant.name, inputs.tenant.lineage),
            wanted: BTreeMap::new(),
            asking: BTreeSet::new(),
            is_rival: false,
        }
    }

    /// The canonical names that a Gateway or proxy has been given.
    pub fn issued(&self, object: &Object) -> Vec<Arc<Claim>> {
        let Inputs { docket, tenant, .. } = self.inputs;
        let mut claims = docket.canonical(tenant.name, &object.key());
        claims.retain(|it| it.is_for(tenant.name, tenant.lineage));
        claims
    }

    pub fn canonical(&mut self, offer: Offer, object: &Object) -> Result<Hostname, Flaw> {
        let (namespace, title) = (&*object.name.namespace, title(&object.key()));
        let is_for_class = |it: &Arc<Claim>| it.class.as_ref().is_none_or(|it| it == offer.owner);
        let stored =
            self.issued(object).into_iter().find(is_for_class).map(|it| it.hostname.clone());
        let label = names::canonical(&self.inputs.tenant.lineage.id, namespace, &title);
        let name = stored.or_else(|| Hostname::exact(&format!("{label}.{}", offer.rule.domain)));
        let name = name.ok_or_else(|| Why::Invalid.because("the class's domain is too long"))?;
        self.take(offer, Asker::listener(namespace, None), slice::from_ref(&name), Some(&title))?;
        Ok(name)
    }

    /// Asks for all of `names`, or for none.
    pub fn ask(&mut self, offer: Offer, asker: Asker, names: &[Hostname]) -> Result<(), Flaw> {
        for name in names {
            let refuse = |why| Err(Why::HostnameNotAllowed.because(format!("{name} {why}")));
            if self.inputs.classes.issues(name) {
                return refuse("reaches into the names that the platform gives out");
            }
            if !name.is_ownable() {
                return refuse("is a public suffix or a single label, which nobody can own");
            }
        }
        let taken = self.take(offer, asker, names, None);
        let (docket, tenant) = (self.inputs.docket, self.inputs.tenant.name);
        let mut awaited = None;
        for name in names {
            match docket.elsewhere(name, tenant) {
                Elsewhere::Moot => {}
                Elsewhere::Unknown if taken.as_ref().is_err_and(|it| it.why != Why::Pending) => {}
                answer => {
                    self.newcomers.insert(name.clone());
                    awaited = awaited.or((answer == Elsewhere::Unknown).then_some(name));
                }
            }
        }
        taken.and(awaited.map_or(Ok(()), |name| Err(being_claimed(name))))
    }

    /// Keeps a name that is not served for now, so that a mistake does not lose it.
    pub fn retain(&mut self, offer: Offer, asker: Asker, name: &Hostname) {
        if matches!(self.tenure(asker, name), Ok(Tenure::Held(_))) {
            _ = self.ask(offer, asker, slice::from_ref(name));
        }
    }

    fn take(
        &mut self,
        offer: Offer,
        asker: Asker,
        names: &[Hostname],
        canonical_for: Option<&str>,
    ) -> Result<(), Flaw> {
        let needs_proof = offer.spec.hostnames == Hostnames::Verified && canonical_for.is_none();
        let judge = |name| {
            let tenure = self.tenure(asker, name).inspect_err(|_| self.is_rival = true);
            let proof = match &tenure {
                Ok(Tenure::Granted) => return Ok(None),
                tenure if needs_proof => self.prove(offer, asker, name, tenure)?,
                _ => None,
            };
            Ok(Some((name, tenure?, proof)))
        };
        // Each is judged, so that all of them are looked up.
        let judged: Vec<Result<_, Flaw>> = names.iter().map(judge).collect();
        let needed: Vec<_> =
            judged.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
        let free = || needed.iter().filter(|it| matches!(it.1, Tenure::Free)).map(|it| it.0);
        // Another replica's tenant may be serving the name, and about to make its lost claim again.
        let Inputs { docket, tenant, .. } = self.inputs;
        if let Some(name) = free().find(|it| {
            canonical_for.is_none() && docket.elsewhere(it, tenant.name) == Elsewhere::Unknown
        }) {
            return Err(being_claimed(name));
        }
        let new = free().filter(|name| !self.wanted.contains_key(name)).count();
        let count = self.counts.entry((offer.owner.clone(), canonical_for.is_some())).or_default();
        let (limit, what) = match canonical_for {
            Some(_) => (offer.spec.limits.gateways, "Gateways and proxies"),
            None => (offer.spec.limits.hostnames, "hostnames"),
        };
        if new > 0 && *count + new > limit as usize {
            return Err(
                Why::OverLimit.because(format!("the class allows a cluster {limit} {what}"))
            );
        }
        *count += new;
        for (name, _, proof) in &needed {
            let spec = HostnameClaimSpec {
                hostname: name.to_string(),
                cluster: self.inputs.tenant.name.to_string(),
                cluster_id: Some(self.inputs.tenant.lineage.id.clone()),
                namespace: asker.scope().into(),
                canonical_for: canonical_for.map(Into::into),
                proof: None,
            };
            let (_, wanted) =
                self.wanted.entry((*name).clone()).or_insert((offer.owner.clone(), spec));
            wanted.proof = wanted.proof.take().or_else(|| proof.clone());
            if wanted.namespace == WHOLE_TENANT {
                wanted.namespace = asker.scope().into();
            }
        }
        self.asking.extend(free().map(Claim::object_for));
        free().next().map_or(Ok(()), |name| Err(being_claimed(name)))
    }

    /// The proof for the name's claim. A name that was proved once is kept until someone else proves it.
    fn prove(
        &mut self,
        offer: Offer,
        asker: Asker,
        name: &Hostname,
        tenure: &Result<Tenure, Flaw>,
    ) -> Result<Option<Proof>, Flaw> {
        let Inputs { docket, tenant, now, .. } = self.inputs;
        let held = if let Ok(Tenure::Held(claim)) = tenure { Some(claim) } else { None };
        let limit = offer.spec.limits.hostnames;
        if held.is_none() && !self.hopes.contains(name) && self.hopes.len() >= limit as usize {
            return Err(
                Why::OverLimit.because(format!("the class allows a cluster {limit} hostnames"))
            );
        }
        self.hopes.extend(held.is_none().then(|| name.clone()));
        let stored = held.and_then(|it| it.spec.proof.as_ref());
        let standing = self.proofs.standing(offer.owner, asker, name, stored);
        let unproved = |cause: &str| match self.proofs.advice(asker, name) {
            Some(advice) => Why::HostnameNotVerified.because(format!("{name} {cause}: {advice}")),
            None => {
                Why::Pending.because(format!("the hub is making its key, for the proof of {name}"))
            }
        };
        match (standing, stored.cloned()) {
            (Standing::Proved(proof), _) => {
                self.contests.extend(tenure.is_err().then(|| name.clone()));
                Ok(Some(proof))
            }
            (standing, Some(mut proof)) => {
                if matches!(standing, Standing::Unproved) {
                    proof.lost_at.get_or_insert(whole(*now));
                }
                let lapse = proof.lost_at.as_ref().and_then(|it| it.0.checked_add(GRACE).ok());
                self.lapses_at =
                    self.lapses_at.into_iter().chain(lapse.filter(|it| it > now)).min();
                let is_lapsed =
                    lapse.is_some_and(|it| it <= *now) && matches!(standing, Standing::Unproved);
                if is_lapsed && docket.is_contested(name, tenant.name) {
                    return Err(unproved("has lost its proof, and someone else has one"));
                }
                Ok(Some(proof))
            }
            // The class has only now begun to verify. What serves does so until DNS has answered.
            (Standing::Awaited | Standing::Unknown, None)
                if held.is_some_and(|it| it.class.as_ref() == Some(offer.owner)) =>
            {
                Ok(None)
            }
            // Its claim was lost, and the plan is not final before the first answer.
            (Standing::Awaited, None)
                if matches!(tenure, Ok(Tenure::Free)) && docket.is_used_by(name, tenant.name) =>
            {
                self.asking.insert(Claim::object_for(name));
                Err(Why::Pending.because(format!("{name} is being looked up")))
            }
            _ => Err(unproved("is not proved to be yours")),
        }
    }

    /// The warning for a name that is served though its proof is gone.
    pub fn lost_proof(&self, asker: Asker, name: &Hostname) -> Option<Flaw> {
        let lapse =
            self.wanted.get(name)?.1.proof.as_ref()?.lost_at.as_ref()?.0.checked_add(GRACE).ok()?;
        let advice = self.proofs.advice(asker, name)?;
        Some(Why::ProofLost.because(format!(
            "the proof of {name} is gone, and from {lapse} it goes to whoever proves it: {advice}"
        )))
    }

    fn tenure(&self, asker: Asker, name: &Hostname) -> Result<Tenure, Flaw> {
        let tenant = self.inputs.tenant;
        let overlapping = self.inputs.docket.overlapping(name);
        let is_tenants = |claim: &Claim| claim.is_for(tenant.name, tenant.lineage);
        let agree = |a: &str, b: &str| a == b || [a, b].contains(&WHOLE_TENANT);
        let is_own = |claim: &Claim| {
            // An administrator's word holds for certificates too.
            let namespace = if claim.class.is_some() { asker.scope() } else { asker.home };
            is_tenants(claim) && agree(&claim.spec.namespace, namespace)
        };
        let gives = |claim: &&Arc<Claim>| match claim.class {
            Some(_) => is_own(claim) && claim.hostname == *name,
            None => is_own(claim) && claim.hostname.covers(name),
        };
        let own = overlapping.iter().filter(gives).min_by(|a, b| a.rank().cmp(&b.rank()));
        let wins = |claim: &&Arc<Claim>| {
            (!is_tenants(claim) || (!is_own(claim) && claim.hostname == *name))
                && own.is_none_or(|own| claim.rank() < own.rank())
        };
        let is_asked_apart =
            self.wanted.get(name).is_some_and(|(_, it)| !agree(&it.namespace, asker.scope()));
        let in_use = |by| Err(Why::HostnameInUse.because(format!("{name} is in use {by}")));
        match (overlapping.iter().find(wins), own) {
            (Some(rival), _) if is_tenants(rival) => in_use("in another namespace"),
            (Some(_), _) => in_use("by someone else, in whole or in part"),
            (None, _) if self.inputs.docket.is_occupied(name, tenant.name) => {
                in_use("by someone else, whose copies are still on some edge")
            }
            (None, Some(own)) if own.class.is_none() => Ok(Tenure::Granted),
            (None, _) if is_asked_apart => in_use("in another namespace"),
            (None, Some(own)) => Ok(Tenure::Held(own.clone())),
            (None, None) => Ok(Tenure::Free),
        }
    }
}

fn being_claimed(name: &Hostname) -> Flaw {
    Why::Pending.because(format!("{name} is being claimed"))
}

impl Planner<'_> {
    pub(super) fn finish_claims(&mut self) {
        let (claims, draft) = (&mut self.claims, &mut self.draft);
        (draft.asking, draft.is_rival, draft.contests) =
            (take(&mut claims.asking), claims.is_rival, take(&mut claims.contests));
        draft.newcomers = take(&mut claims.newcomers);
        draft.wake_at(claims.lapses_at);
        if draft.has_names {
            claims.proofs.finish(draft);
            self.charge(Party::Names);
        }
        for (hostname, (owner, spec)) in take(&mut self.claims.wanted) {
            let name = (Sort::Claim, Claim::object_for(&hostname));
            let item = Item::apart(name.clone(), name, json!({"spec": spec}));
            self.draft.output.put(self.context.tenant, &owner, &[ClusterName::hub()], &item);
            self.charge(front_of(&spec).map_or(Party::Names, Party::Object));
        }
    }
}

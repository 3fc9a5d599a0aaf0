//! The Domains that Weir makes in a tenant, and what each Domain is told.

use std::{collections::BTreeMap, slice, sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::json;

use super::{
    Draft,
    proofs::{Outcome, Proofs},
};
use crate::{
    api::{
        claim::Method,
        domain::{HostProofs, Page, Record, Verification},
        hostname::Hostname,
        id::ObjectName,
        registration::Registration,
    },
    reconcile::{
        domain::{
            Asking, DAY, Finding, Question,
            tokens::{PATH, Tokens},
        },
        gateway::{
            flaw::{Flaw, Why},
            kinds::Sort,
            object::{Body, Object},
            output::Item,
        },
    },
};

pub const VERIFIED: &str = "Verified";

/// What a Domain is told.
pub struct Domain {
    pub object: Arc<Object>,
    /// With what proves it.
    pub verdict: Result<String, Flaw>,
    pub verification: Option<Verification>,
    /// Some first answer is on its way, so what it was told before a restart is the better word.
    pub is_awaited: bool,
    /// DNS does not answer, which is no news for one that was verified.
    pub is_unknown: bool,
    pub registration: Option<Finding>,
}

impl Proofs<'_> {
    pub(super) fn finish(&mut self, draft: &mut Draft) {
        self.make_domains(draft);
        for (object, name) in self.domains.clone() {
            let Body::Domain { refresh, .. } = &object.body else { continue };
            let bare = |verdict| Domain {
                object: object.clone(),
                verdict,
                verification: None,
                is_awaited: false,
                is_unknown: false,
                registration: None,
            };
            draft.domains.push(match name {
                Err(flaw) => bare(Err(flaw)),
                Ok(name) => {
                    let mut domain = bare(Err(Why::Pending.because("the hub is making its key")));
                    domain.registration = self.registration(object, &name, refresh);
                    self.verify(&mut domain, &name, refresh);
                    domain
                }
            });
        }
        draft.questions = self.take_questions();
    }

    /// One for each registrable domain that a namespace asks for, unless it has written its own.
    /// One that the tenant has applied over Weir's stays.
    fn make_domains(&self, draft: &mut Draft) {
        let (shelf, tenant) = (self.inputs.shelf, self.inputs.tenant);
        let mut wanted = BTreeMap::new();
        for ((namespace, host), (class, _)) in &self.hosts {
            let domain = host.registrable().filter(|_| self.domain_for(namespace, host).is_none());
            wanted.extend(domain.map(|it| (ObjectName::new(namespace, it.as_str()), (class, it))));
        }
        for ((object, _), offer) in
            self.domains.iter().filter_map(|it| Some((it, self.inputs.offers().next()?)))
        {
            match &object.body {
                Body::Domain { is_ours: false, .. } => _ = wanted.remove(&object.name),
                Body::Domain { is_applied: true, name: Some(name), .. } => {
                    wanted.entry(object.name.clone()).or_insert((offer.owner, name.clone()));
                }
                _ => {}
            }
        }
        for (name, (class, domain)) in
            wanted.into_iter().filter(|_| !shelf.unserved.contains(Sort::Domain.kind()))
        {
            let (name, body) =
                ((Sort::Domain, name), json!({"spec": {"domainName": domain.as_str()}}));
            draft.output.put(
                tenant,
                class,
                slice::from_ref(tenant.name),
                &Item::apart(name.clone(), name, body),
            );
        }
    }

    fn verify(&mut self, domain: &mut Domain, name: &Hostname, refresh: &str) {
        let txt = self.outcome(Method::Txt, name, refresh);
        let hosts = self.hosts.iter().filter(|((namespace, host), _)| {
            *namespace == domain.object.name.namespace
                && host.is_within(name.as_str())
                && txt != Outcome::Proved
        });
        let hosts: Vec<_> =
            hosts.map(|((_, host), (_, canonical))| (host.clone(), canonical.clone())).collect();
        let (mut entries, mut outcomes, mut is_each_proved) =
            (Vec::new(), vec![txt.clone()], !hosts.is_empty());
        for (host, canonical) in hosts {
            let [cname, http] = [Method::Cname, Method::Http].map(|method| {
                self.is_asked(method, &host).then(|| self.outcome(method, &host, refresh))
            });
            is_each_proved &= [&cname, &http].contains(&&Some(Outcome::Proved));
            entries.extend(self.entry(&host, canonical, cname.as_ref(), http.as_ref()));
            outcomes.extend(cname.into_iter().chain(http));
        }
        domain.is_awaited = outcomes.contains(&Outcome::Awaited);
        domain.is_unknown = outcomes.iter().any(|it| matches!(it, Outcome::Unknown(_)));
        let Some(tokens) = &self.tokens else { return };
        let record = record(
            Tokens::txt_name(name),
            tokens.txt(&self.inputs.tenant.lineage.id, name),
            Some(&txt),
        );
        let advice =
            format!("create a TXT record at {} with the value {}", record.name, record.value);
        domain.verdict = match flaw(Some(&txt)) {
            None => Ok(format!("the TXT record proves {name} and all below it")),
            Some(_) if is_each_proved => {
                Ok("each host that this namespace asks for has a proof of its own".into())
            }
            Some(flaw) => Err(flaw.why.because(format!("{}: {advice}", flaw.message))),
        };
        domain.verification = Some(Verification { txt: record, hosts: entries });
    }

    /// `None` for a wildcard, which only the TXT record proves.
    fn entry(
        &self,
        host: &Hostname,
        canonical: Option<Hostname>,
        cname: Option<&Outcome>,
        http: Option<&Outcome>,
    ) -> Option<HostProofs> {
        let tokens = self.tokens.as_ref().filter(|_| !host.is_wildcard())?;
        let port = Some(self.inputs.proof_port).filter(|it| *it != 80).map(|it| format!(":{it}"));
        let url = format!("http://{host}{}{PATH}", port.unwrap_or_default());
        let Record { name: url, value: body, reason, message } =
            record(url, tokens.body(&self.inputs.tenant.lineage.id, host), http);
        Some(HostProofs {
            hostname: host.to_string(),
            cname: canonical.map(|it| record(host.to_string(), it.to_string(), cname)),
            http: (cname != Some(&Outcome::Proved)).then_some(Page { url, body, reason, message }),
        })
    }

    fn registration(&mut self, object: &Object, name: &Hostname, refresh: &str) -> Option<Finding> {
        let question = Question::Registration(
            name.registrable().filter(|it| self.inputs.has_registrar && !it.is_handed_out())?,
        );
        // So a restart asks no registry. A tenant who changes this time changes only when they are told.
        let fetched = Registration::deserialize(&object.status()["registration"])
            .ok()
            .and_then(|it| it.fetched_at);
        let age =
            fetched.and_then(|it| Duration::try_from(self.inputs.now.duration_since(it.0)).ok());
        let asking = Asking { delay: DAY.saturating_sub(age.unwrap_or(DAY)), ..Asking::default() };
        self.ask(question.clone(), asking, refresh);
        self.findings.get(&question).cloned()
    }
}

/// `None` if it is proved.
fn flaw(outcome: Option<&Outcome>) -> Option<Flaw> {
    match outcome {
        Some(Outcome::Proved) => None,
        Some(Outcome::Refuted(flaw)) => Some(flaw.clone()),
        Some(Outcome::Unknown(cause)) => Some(Why::Pending.because(cause)),
        Some(Outcome::Awaited) | None => Some(Why::Pending.because("Weir has not looked yet")),
    }
}

fn record(name: String, value: String, outcome: Option<&Outcome>) -> Record {
    let words = flaw(outcome).map(|it| (format!("{:?}", it.why), it.message));
    let (reason, message) = words.unwrap_or_else(|| (VERIFIED.into(), "Weir has found it".into()));
    Record { name, value, reason, message }
}

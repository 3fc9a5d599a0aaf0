//! Which names a tenant has proved, by what the hub has found, and what the hub is to look up next.
//!
//! Nothing that a tenant writes counts as proof. A Domain only says where to look.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
    time::Duration,
};

use super::{Inputs, claims::Asker};
use crate::{
    api::{
        claim::{Method, Proof},
        hostname::Hostname,
    },
    plan::Owner,
    reconcile::{
        domain::{Asking, Finding, Findings, Question, Questions, tokens::Tokens},
        gateway::{
            docket::Claim,
            flaw::{Flaw, Why},
            kinds::Sort,
            object::{Body, Object},
        },
    },
};

/// A method, and the domain or host that it is for.
type Way = (Method, Hostname);

pub struct Proofs<'a> {
    pub(super) inputs: &'a Inputs<'a>,
    pub(super) findings: Findings,
    pub(super) tokens: Option<Tokens>,
    /// The tenant's Domains, the older first, each with its name or why it has none.
    pub(super) domains: Vec<(&'a Arc<Object>, Result<Hostname, Flaw>)>,
    /// By namespace and host: the class that needs the proof, and the canonical name that it is for.
    pub(super) hosts: BTreeMap<(Arc<str>, Hostname), (Owner, Option<Hostname>)>,
    /// With what should have each asked again when it changes.
    questions: BTreeMap<Question, (Asking, BTreeSet<String>)>,
}

/// What one way of proof comes to.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Proved,
    /// The first answer is on its way.
    Awaited,
    /// DNS does not answer.
    Unknown(String),
    Refuted(Flaw),
}

/// What all ways come to, for one host.
pub enum Standing {
    Proved(Proof),
    Awaited,
    Unknown,
    Unproved,
}

impl<'a> Proofs<'a> {
    /// Without `has_names` it knows no Domains, and no findings.
    pub fn new(inputs: &'a Inputs<'a>, has_names: bool) -> Self {
        let limit = inputs.offers().map(|it| it.spec.limits.hostnames as usize).max();
        let all =
            limit.filter(|_| has_names).map(|_| inputs.shelf.all(Sort::Domain)).unwrap_or_default();
        // Weir makes one for each name that the tenant holds or hopes for, and a tenant can forge its marks.
        let mut rooms = [1, 2].map(|times| 0..times * limit.unwrap_or_default());
        let read = |object: &'a Arc<Object>| {
            let Body::Domain { name, is_ours, .. } = &object.body else { return None };
            let invalid = |cause| Err(Why::InvalidDomain.at("spec.domainName", cause));
            let name = match name {
                None => invalid("give a DNS name in ASCII, with no wildcard"),
                Some(name) if !name.is_ownable() => {
                    invalid("it is a public suffix or a single label, which nobody can own")
                }
                Some(name) if inputs.classes.issues(name) => {
                    invalid("it lies in the names that the platform gives out")
                }
                Some(_) if rooms[usize::from(*is_ours)].next().is_none() => Err(Why::OverLimit
                    .because("this cluster has more Domains than it may have hostnames")),
                Some(name) => Ok(name.clone()),
            };
            Some((object, name))
        };
        Self {
            domains: all.into_iter().filter_map(read).collect(),
            tokens: Tokens::of(inputs.vault, inputs.tenant.installation),
            findings: if has_names { (inputs.findings)() } else { Findings::new() },
            hosts: BTreeMap::new(),
            questions: BTreeMap::new(),
            inputs,
        }
    }

    /// The cheaper way is tried first, and the next only once that has failed. The one that the
    /// host's claim has as `stored` is among the first.
    pub fn standing(
        &mut self,
        class: &Owner,
        asker: Asker,
        host: &Hostname,
        stored: Option<&Proof>,
    ) -> Standing {
        let key = (asker.home.into(), host.clone());
        self.hosts.entry(key).or_insert_with(|| (class.clone(), asker.canonical.cloned()));
        let is_contested = self.inputs.docket.is_contested(host, self.inputs.tenant.name);
        // A rival's proof has the holder's checked at once.
        let spur = format!("{host} {is_contested}");
        let stored = stored.and_then(|it| Some((it.method, Hostname::exact(&it.name)?)));
        let mut standing = Standing::Unproved;
        for mut ways in self.ways(host, stored.as_ref()) {
            // The edges would serve a holder's token for ever, wherever the name's owner points it.
            ways.retain(|(method, _)| !is_contested || *method != Method::Http);
            for way in ways {
                match self.outcome(way.0, &way.1, &spur) {
                    Outcome::Proved => {
                        return Standing::Proved(Proof {
                            method: way.0,
                            name: way.1.to_string(),
                            lost_at: None,
                        });
                    }
                    // A holder could keep some lookup open or failing, to keep a rival waiting.
                    Outcome::Awaited
                        if !is_contested || stored.as_ref().is_none_or(|it| *it == way) =>
                    {
                        standing = Standing::Awaited;
                    }
                    Outcome::Unknown(_)
                        if !is_contested && matches!(standing, Standing::Unproved) =>
                    {
                        standing = Standing::Unknown;
                    }
                    _ => {}
                }
            }
            if matches!(standing, Standing::Awaited) {
                break;
            }
        }
        standing
    }

    /// Those of one list are tried together.
    fn ways(&self, host: &Hostname, stored: Option<&Way>) -> Vec<BTreeSet<Way>> {
        let domains = self.domains.iter().filter_map(|(_, it)| it.clone().ok());
        let first =
            domains.chain(host.registrable()).map(|it| (Method::Txt, it)).chain(stored.cloned());
        let first = first.filter(|(_, name)| host.is_within(name.as_str())).collect();
        let own = [Method::Cname, Method::Http].map(|it| [(it, host.clone())].into());
        [first].into_iter().chain(own.into_iter().filter(|_| !host.is_wildcard())).collect()
    }

    /// What to do about a host without proof. `None` until the hub has its key.
    pub fn advice(&self, asker: Asker, host: &Hostname) -> Option<String> {
        let domain = self
            .domain_for(asker.home, host)
            .map(|(_, it)| it.clone())
            .or_else(|| host.registrable())?;
        let (name, value) = (
            Tokens::txt_name(&domain),
            self.tokens.as_ref()?.txt(&self.inputs.tenant.lineage.id, &domain),
        );
        let alias = asker.canonical.filter(|_| !host.is_wildcard() && !host.is_apex());
        let alias =
            alias.map(|it| format!(", or a CNAME record from {host} to {it}")).unwrap_or_default();
        Some(format!(
            "create a TXT record at {name} with the value {value}{alias}. `kubectl get domains -o yaml` says what Weir finds"
        ))
    }

    /// The tenant's own Domain in `namespace` that lies closest above `host`.
    pub(super) fn domain_for(
        &self,
        namespace: &str,
        host: &Hostname,
    ) -> Option<(&Arc<Object>, &Hostname)> {
        let own = self.domains.iter().filter(|(it, _)| {
            *it.name.namespace == *namespace
                && matches!(it.body, Body::Domain { is_ours: false, .. })
        });
        let above = own.filter_map(|(it, name)| Some((*it, name.as_ref().ok()?)));
        above.filter(|(_, it)| host.is_within(it.as_str())).max_by_key(|(_, it)| it.as_str().len())
    }

    /// Whether this plan has a need of that way.
    pub(super) fn is_asked(&self, method: Method, name: &Hostname) -> bool {
        self.questions.contains_key(&Question::Proof(method, name.clone()))
    }

    pub(super) fn outcome(&mut self, method: Method, name: &Hostname, spur: &str) -> Outcome {
        let outcome = self.judge(method, name);
        let asking = Asking { is_met: outcome == Outcome::Proved, ..Asking::default() };
        self.ask(Question::Proof(method, name.clone()), asking, spur);
        outcome
    }

    pub(super) fn ask(&mut self, question: Question, asking: Asking, spur: &str) {
        let (old, spurs) = self.questions.entry(question).or_insert((asking, BTreeSet::new()));
        old.delay = Duration::min(old.delay, asking.delay);
        spurs.extend(Some(spur).filter(|it| !it.is_empty()).map(String::from));
    }

    fn judge(&self, method: Method, name: &Hostname) -> Outcome {
        let finding = self.findings.get(&Question::Proof(method, name.clone()));
        let (tokens, values) = match (&self.tokens, finding) {
            (Some(tokens), Some(Finding::Values(values))) => (tokens, values),
            (Some(_), Some(Finding::Unknown(cause))) => return Outcome::Unknown(cause.clone()),
            (Some(_), Some(Finding::Unexpected(cause))) => {
                return Outcome::Refuted(Why::UnexpectedResponse.because(cause));
            }
            _ => return Outcome::Awaited,
        };
        let Inputs { tenant, docket, .. } = self.inputs;
        let lineage = tenant.lineage;
        let has = |token: fn(&Tokens, &_, &_) -> String| {
            [&lineage.id]
                .into_iter()
                .chain(&lineage.former)
                .any(|id| values.contains(&token(tokens, id, name)))
        };
        let is_canonical = |alias: &String| {
            let bare =
                alias.strip_prefix("v4.").or_else(|| alias.strip_prefix("v6.")).unwrap_or(alias);
            Hostname::exact(bare).is_some_and(|name| {
                let is_its = |it: &Arc<Claim>| {
                    it.hostname == name
                        && it.spec.canonical_for.is_some()
                        && it.is_for(tenant.name, lineage)
                };
                docket.overlapping(&name).iter().any(is_its)
            })
        };
        let record = Tokens::txt_name(name);
        Outcome::Refuted(match method {
            Method::Txt if has(Tokens::txt) => return Outcome::Proved,
            Method::Cname if values.iter().any(is_canonical) => return Outcome::Proved,
            Method::Http if has(Tokens::body) => return Outcome::Proved,
            Method::Txt if !values.is_empty() => Why::RecordMismatch
                .because(format!("{record} has a TXT record, but not with this cluster's value")),
            Method::Txt => Why::RecordNotFound.because(format!("{record} has no TXT record")),
            Method::Cname if values.is_empty() => {
                Why::RecordNotFound.because(format!("{name} has no CNAME record"))
            }
            Method::Cname => Why::RecordMismatch
                .because(format!("{name} is the alias of no canonical name of this cluster's")),
            Method::Http => Why::RecordMismatch.because("the page holds something else"),
        })
    }

    pub(super) fn take_questions(&mut self) -> Questions {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let all = std::mem::take(&mut self.questions).into_iter();
        all.map(|(it, (asking, spurs))| (it, Asking { round: hasher.hash_one(spurs), ..asking }))
            .collect()
    }
}

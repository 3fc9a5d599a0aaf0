//! Every `EdgeClass`, checked and resolved against the members. Pure.

use std::{collections::BTreeMap, net::IpAddr, ops::Deref, sync::Arc, time::Duration};

use kube::ResourceExt;

use super::{
    flaw::{Flaw, Why},
    guard::Guard,
    kinds::Sort,
};
use crate::{
    api::{
        self,
        class::{EdgeClass, EdgeClassSpec},
        condition::Fault,
        duration,
        hostname::Hostname,
        id::{ClusterName, ObjectName, is_dns_label, is_dns_subdomain},
        member::MemberCluster,
        owner::Owning,
    },
    plan::{Owner, Terms, marks::Installation, names},
    reconcile::certificate::Issuance,
    reconcile::owner::{Charter, Members, Scope, Standing},
};

pub const DEFAULT_SECRET: &str = "default-certificate";

pub struct Classes {
    pub installation: Installation,
    pub own_namespace: Arc<str>,
    /// The older first.
    pub all: Vec<Class>,
    pub owners: Arc<BTreeMap<Owner, Terms>>,
    pub members: Members,
}

pub struct Class {
    charter: Charter<EdgeClass>,
    /// `None` for one that is invalid or being deleted.
    rule: Option<Rule>,
}

/// What had to be parsed of a spec.
pub struct Rule {
    pub domain: Hostname,
    pub guard: Guard,
    pub anycast: Vec<IpAddr>,
    pub issuance: Option<Issuance>,
    longest_timeout: Duration,
}

/// A class that is acting on its spec.
#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub owner: &'a Owner,
    pub spec: &'a EdgeClassSpec,
    pub rule: &'a Rule,
    pub class: &'a Class,
}

impl Deref for Class {
    type Target = Charter<EdgeClass>;

    fn deref(&self) -> &Charter<EdgeClass> {
        &self.charter
    }
}

impl Classes {
    pub fn resolve(
        installation: &Installation,
        own_namespace: &str,
        mut records: Vec<Arc<EdgeClass>>,
        members: &[Arc<MemberCluster>],
    ) -> Self {
        let members = Members::of(members);
        records.sort_by_cached_key(|it| api::seniority(&**it));
        let all: Vec<_> = records.into_iter().map(|it| Class::resolve(it, &members)).collect();
        Self {
            installation: installation.clone(),
            own_namespace: own_namespace.into(),
            owners: Arc::new(all.iter().map(|it| (it.owner.clone(), Terms::default())).collect()),
            all,
            members,
        }
    }

    pub fn named(&self, name: &str) -> Option<&Class> {
        self.all.iter().find(|class| *class.owner.name == *name)
    }

    /// That of the owner, if it is acting on its spec.
    pub fn offer(&self, owner: &Owner) -> Option<Offer<'_>> {
        self.named(&owner.name)?.offer()
    }

    pub fn offers(&self) -> impl Iterator<Item = Offer<'_>> {
        self.all.iter().filter_map(Class::offer)
    }

    /// Whether `hostname` reaches into the names that some class issues.
    pub fn issues(&self, hostname: &Hostname) -> bool {
        let mut domains = self.all.iter().filter_map(|it| Hostname::exact(&it.record.spec.domain));
        domains.any(|domain| hostname.is_within(domain.as_str()) || hostname.covers(&domain))
    }
}

impl Class {
    fn resolve(record: Arc<EdgeClass>, members: &Members) -> Self {
        let rule = (!api::is_deleting(&*record)).then(|| Rule::of(&record));
        let scope = |_| Scope {
            kinds: Sort::on_edges(record.spec.dialect).map(|it| it.kind().clone()).collect(),
            writes_upstream: true,
        };
        let scope = rule.as_ref().map(|rule| rule.as_ref().map(scope).map_err(Clone::clone));
        let charter = Charter::resolve(Owner::class(&record.name_any()), record, scope, members);
        Self { charter, rule: rule.and_then(Result::ok) }
    }

    pub fn offer(&self) -> Option<Offer<'_>> {
        let rule = self.rule.as_ref().filter(|_| self.standing == Standing::Active)?;
        Some(Offer { owner: &self.owner, spec: &self.record.spec, rule, class: self })
    }

    /// An object in its own namespace on each edge, which no tenant's Pods or routes can reach into.
    pub fn own(&self, name: &str) -> ObjectName {
        ObjectName::new(&names::child("weir", &self.owner.name, &self.owner.to_string()), name)
    }

    pub fn default_secret(&self) -> ObjectName {
        self.own(DEFAULT_SECRET)
    }

    /// Whether it once served `upstream`, and is now taking back what it made.
    pub fn has_left(&self, upstream: &ClusterName) -> bool {
        !self.is_held()
            && self.recorded.upstreams.contains(upstream)
            && !self.upstreams.pinned.contains(upstream)
    }
}

impl<'a> Offer<'a> {
    /// No cluster is its own edge.
    pub fn edges(self, upstream: &'a ClusterName) -> impl Iterator<Item = &'a ClusterName> + Clone {
        self.class.edges.pinned.iter().filter(move |edge| *edge != upstream)
    }

    /// To a proxy, zero is no limit.
    pub fn check_timeout(self, text: &str) -> Result<(), Flaw> {
        if duration::parse(text).is_some_and(|it| !it.is_zero() && it <= self.rule.longest_timeout)
        {
            return Ok(());
        }
        let longest = &self.spec.limits.policies.timeout;
        Err(Why::OverLimit
            .because(format!("the class allows a duration above zero, up to {longest}")))
    }
}

impl Rule {
    fn of(class: &EdgeClass) -> Result<Self, Fault> {
        let spec = &class.spec;
        let invalid = |field: &str, cause: &dyn std::fmt::Display| Fault::invalid(field, cause);
        for (field, selector) in class.selectors() {
            selector.validate().map_err(|error| invalid(field, &error))?;
        }
        let secret = spec.certificates.default_secret_ref.as_ref().map(|it| &it.name);
        let names = [
            (
                "gatewayClassName",
                Some(&spec.gateway_class_name),
                is_dns_subdomain as fn(&str) -> bool,
            ),
            ("certificates.defaultSecretRef.name", secret, is_dns_subdomain),
            ("dns.namespace", spec.dns.as_ref().and_then(|it| it.namespace.as_ref()), is_dns_label),
        ];
        for (field, name, is_valid) in names {
            if let Some(name) = name.filter(|it| !is_valid(it)) {
                return Err(invalid(field, &format!("nothing can be named {name:?}")));
            }
        }
        let address = |text: &String| {
            text.parse().map_err(|_| invalid("addresses", &format!("{text:?} is no IP address")))
        };
        let timeout = duration::parse(&spec.limits.policies.timeout);
        Ok(Self {
            domain: Hostname::exact(&spec.domain)
                .ok_or_else(|| invalid("domain", &"give a DNS name, such as edge.example.net"))?,
            guard: Guard::of(&spec.backends)
                .map_err(|(field, cause)| invalid(&format!("backends.{field}"), &cause))?,
            anycast: spec.addresses.iter().map(address).collect::<Result<_, _>>()?,
            issuance: Issuance::of(spec)
                .map_err(|(field, cause)| invalid(&format!("certificates.{field}"), &cause))?,
            longest_timeout: timeout.ok_or_else(|| {
                invalid("limits.policies.timeout", &"give a duration, such as 1h")
            })?,
        })
    }
}

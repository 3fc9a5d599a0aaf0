//! All that one tenant should have on the edges, and why the rest is refused. Pure.
//!
//! Hostnames, listeners and policies compete, so a plan is for a whole tenant, or for an [`Extent`]
//! that has nothing to do with the rest.
//!
//! | Step | Modules |
//! | --- | --- |
//! | What a class offers | [`publish`] |
//! | Gateways and proxies get their names and listeners | [`front`], [`listener`], [`claims`] |
//! | Names are proved | [`proofs`], [`domains`] |
//! | Routes attach, and proxies expand | [`route`], [`proxy`], [`rules`], [`matches`], [`text`] |
//! | What they name goes with them | [`resolver`], [`backend`], [`projection`], [`tls`] |
//! | A CA's challenges are answered | [`solver`] |
//! | Policies attach | [`policy`], [`vet`], [`protection`] |
//! | What each part has read and wanted is noted | [`account`] |

pub mod account;
mod backend;
mod claims;
pub mod domains;
pub mod front;
pub mod listener;
mod matches;
pub mod policy;
mod projection;
mod proofs;
pub mod protection;
mod proxy;
mod publish;
mod resolver;
pub mod route;
mod rules;
mod solver;
mod text;
mod tls;
mod vet;

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::jiff::Timestamp;

use self::{
    account::{Account, Party},
    claims::Claims,
    front::Front,
    policy::Policy,
    projection::Projection,
    protection::{Protected, Roster},
    resolver::Resolver,
    route::{Route, Rules},
};
use super::{
    class::{Class, Classes, Offer},
    docket::Docket,
    flaw::{Flaw, Why},
    kinds::Sort,
    object::{Body, Object},
    output::{Item, Output, Tenant},
    shelf::{Read, Shelf},
    uses::Name,
};
use crate::{
    api::{
        condition::Fault,
        hostname::Hostname,
        id::{ClusterName, ObjectName, ObjectRef},
        protection::TargetRef,
    },
    plan::{Owner, kinds::is_system_namespace},
    reconcile::{
        certificate::Wishes,
        domain::{Findings, Questions},
        vault::{Contents, Stored},
    },
};

/// The most references and copies of backends that one tenant's objects can come to. It bounds the
/// work of a plan, and what a tenant puts on each edge.
pub const BUDGET: usize = 100_000;

pub struct Inputs<'a> {
    pub classes: &'a Classes,
    pub tenant: Tenant<'a>,
    pub shelf: &'a Shelf,
    pub docket: &'a Docket,
    /// The Secret of each class that has a default certificate.
    pub defaults: &'a BTreeMap<Owner, Arc<Object>>,
    /// The classes whose default certificate some edge has.
    pub spares: &'a BTreeSet<Owner>,
    /// The classes whose wishes are unknown.
    pub held: &'a BTreeSet<Owner>,
    /// The edges that are known to lack the CRD of Traefik's Middleware.
    pub bare_edges: &'a BTreeSet<ClusterName>,
    pub vault: &'a dyn Contents,
    /// cert-manager's, on the hub.
    pub challenges: &'a [Arc<Object>],
    pub findings: &'a dyn Fn() -> Findings,
    /// That of the HTTP proof.
    pub proof_port: u16,
    /// Whether registrations are looked up.
    pub has_registrar: bool,
    pub now: Timestamp,
}

#[derive(Clone, Copy)]
pub enum Extent<'a> {
    Whole,
    /// That of [`Party::Names`], given all fronts that have names of their own. No route attaches.
    Names(&'a BTreeSet<Name>),
    /// These fronts, routes and policies, given how the former has opened its fronts.
    Part(&'a BTreeSet<Name>, &'a BTreeMap<Name, Front>),
}

/// The copies, with the reasons for them.
#[derive(Default)]
pub struct Draft {
    pub output: Output,
    /// The sources of what the classes publish. Their copies depend on nothing of the tenant's.
    pub offered: BTreeSet<ObjectRef>,
    /// The places whose copies stay as they last were.
    pub frozen: BTreeSet<ObjectRef>,
    /// The `GatewayClass` of each class that is offered.
    pub published: Vec<(Owner, Arc<Object>)>,
    pub fronts: Vec<Front>,
    /// The Gateways and proxies that no class takes, with the class that last did.
    pub orphans: Vec<(Arc<Object>, Option<Owner>, Flaw)>,
    /// The Gateways of a class that is held, or is another Weir's. What is said of them stays.
    pub untouched: BTreeSet<ObjectName>,
    pub routes: Vec<Route>,
    pub policies: BTreeMap<Name, Policy>,
    pub protections: Vec<Protected>,
    /// The routes for which each firewall decides by one of its targets, with their fronts.
    pub ruled: BTreeMap<(ObjectName, TargetRef), BTreeSet<(usize, Name)>>,
    /// What is wrong with classes themselves.
    pub faults: Vec<(Owner, Fault)>,
    /// The claims that are yet to be read back from the hub.
    pub asking: BTreeSet<ObjectName>,
    /// Some hostname is someone else's.
    pub is_rival: bool,
    /// Those of them that the tenant has proved.
    pub contests: BTreeSet<Hostname>,
    /// The names that its copies do not use yet, and that another replica's may.
    pub newcomers: BTreeSet<Hostname>,
    pub domains: Vec<domains::Domain>,
    pub questions: Questions,
    pub wishes: Wishes,
    /// When some certificate comes into date or goes out of it, or a proof lapses.
    pub changes_at: Option<Timestamp>,
    /// It has the part of [`Party::Names`].
    pub has_names: bool,
    pub accounts: BTreeMap<Party, Account>,
    /// The fronts that were found to have names of their own, before any route has attached.
    pub opened: BTreeMap<Name, Front>,
    /// Those whose listeners were taken from an earlier plan.
    pub reopened: BTreeSet<Name>,
    /// The [outline](Projection::outline) of each Service's projection, by class.
    pub outlines: BTreeMap<(ObjectName, Owner), u64>,
}

impl Draft {
    /// Takes in a plan for [`Extent::Names`], but for what it says of copies.
    pub fn add_names(&mut self, names: Self) {
        (self.published, self.faults, self.domains) =
            (names.published, names.faults, names.domains);
        (self.contests, self.questions, self.wishes) =
            (names.contests, names.questions, names.wishes);
        self.newcomers = names.newcomers;
        self.asking.extend(names.asking);
        self.wake_at(names.changes_at);
        self.has_names = true;
    }

    pub fn wake_at(&mut self, time: Option<Timestamp>) {
        self.changes_at = self.changes_at.into_iter().chain(time).min();
    }
}

#[derive(PartialEq)]
enum Stranger {
    Weir,
    Controller,
}

struct Planner<'a> {
    context: &'a Context<'a>,
    extent: Extent<'a>,
    claims: Claims<'a>,
    /// The protocol of the listener that has each port and hostname of a class.
    sockets: BTreeMap<(Owner, u16, Hostname), String>,
    targets: Vec<policy::Target>,
    /// By the name of the certificate's Secret.
    tasks: BTreeMap<String, solver::Task>,
    /// The tenant's certificates in the vault, once some limit has asked for them.
    own_records: Option<Vec<Arc<Stored>>>,
    /// The Certificates that cert-manager has yet to issue.
    unissued: BTreeMap<Owner, BTreeSet<String>>,
    /// Whether the front that is being opened has asked for an issued certificate.
    has_issued: bool,
    /// For the next [`Account`].
    met: Vec<Name>,
    /// Those of each proxy that has been checked.
    proxy_rules: BTreeMap<ObjectName, Rules>,
    roster: OnceCell<Roster<'a>>,
    draft: Draft,
}

/// The inputs, and what is worked out from them only once.
struct Context<'a> {
    inputs: &'a Inputs<'a>,
    projections: Memo<String, Arc<Projection>>,
    shared: Memo<Name, Shared>,
    outlines: RefCell<BTreeMap<(ObjectName, Owner), u64>>,
    spent: Cell<usize>,
    /// What no [`Account`] has of that yet.
    uncharged: Cell<usize>,
}

/// Each result with what was read for it.
type Memo<K, T> = RefCell<BTreeMap<K, (T, Vec<Read>)>>;

/// A copy that many objects may name, with all that it names itself.
type Shared = Result<Vec<Arc<Item>>, Flaw>;

impl<'a> Context<'a> {
    fn new(inputs: &'a Inputs<'a>) -> Self {
        let (projections, shared, outlines, spent, uncharged) = <_>::default();
        Self { inputs, projections, shared, outlines, spent, uncharged }
    }

    fn recall<K: Ord, T: Clone>(&self, memo: &Memo<K, T>, key: K, make: impl FnOnce() -> T) -> T {
        if let Some((known, reads)) = memo.borrow().get(&key) {
            self.shelf.repeat(reads);
            return known.clone();
        }
        let (made, reads) = self.shelf.noting(make);
        memo.borrow_mut().insert(key, (made.clone(), reads));
        made
    }

    fn spend(&self, amount: usize) -> Result<(), Flaw> {
        self.spent.update(|it| it + amount);
        self.uncharged.update(|it| it + amount);
        if self.spent.get() > BUDGET {
            return Err(Why::OverLimit.because("this cluster's objects name too many backends"));
        }
        Ok(())
    }
}

impl<'a> std::ops::Deref for Context<'a> {
    type Target = Inputs<'a>;

    fn deref(&self) -> &Inputs<'a> {
        self.inputs
    }
}

pub fn plan(inputs: &Inputs, extent: Extent) -> Draft {
    let (context, has_names) = (&Context::new(inputs), !matches!(extent, Extent::Part(..)));
    inputs.shelf.take_reads();
    let mut planner = Planner {
        context,
        extent,
        claims: Claims::new(inputs, has_names),
        sockets: BTreeMap::new(),
        targets: Vec::new(),
        tasks: BTreeMap::new(),
        own_records: None,
        unissued: BTreeMap::new(),
        has_issued: false,
        met: Vec::new(),
        proxy_rules: BTreeMap::new(),
        roster: OnceCell::new(),
        draft: Draft { has_names, ..Draft::default() },
    };
    if has_names {
        planner.publish();
        planner.charge(Party::Names);
    }
    if inputs.readers().next().is_some() {
        planner.open_fronts();
        if !matches!(extent, Extent::Names(_)) {
            planner.attach_routes();
            planner.close_fronts();
            // No number of routes may leave a policy without its Secret.
            context.spent.set(0);
            planner.attach_policies();
            planner.attach_protections();
        }
    }
    planner.finish_claims();
    Draft { outlines: context.outlines.take(), ..planner.draft }
}

/// The projection of a Service for each class, as any plan would have it, with its outline.
pub fn endpoints(inputs: &Inputs, service: &ObjectName) -> Vec<(Owner, u64, Output)> {
    let (context, tenant) = (&Context::new(inputs), inputs.tenant);
    let Some(service) = inputs.shelf.get(Sort::Service, service) else { return Vec::new() };
    let project = |offer: Offer| {
        let projection = Resolver::new(context, offer, service).project(service, None);
        let (edges, mut output): (Vec<_>, _) =
            (offer.edges(tenant.name).cloned().collect(), Output::default());
        projection.items.iter().for_each(|item| output.put(tenant, offer.owner, &edges, item));
        (offer.owner.clone(), projection.outline(), output)
    };
    inputs.offers().map(project).collect()
}

impl<'a> Planner<'a> {
    /// The objects of these kinds that the plan is for, the older first.
    fn members(&self, sorts: &[Sort]) -> Vec<&'a Arc<Object>> {
        let names = match self.extent {
            Extent::Whole => None,
            Extent::Names(names) | Extent::Part(names, _) => Some(names),
        };
        self.context.shelf.among(sorts, names)
    }
}

impl<'a> Inputs<'a> {
    /// The classes that act for the tenant.
    pub fn offers(&self) -> impl Iterator<Item = Offer<'a>> {
        self.classes.offers().filter(|offer| {
            offer.class.upstreams.pinned.contains(self.tenant.name)
                && !self.held.contains(offer.owner)
        })
    }

    /// Those, and the classes that still have statuses to take back.
    fn readers(&self) -> impl Iterator<Item = &'a Class> {
        let left = self.classes.all.iter().filter(|class| class.has_left(self.tenant.name));
        self.offers().map(|offer| offer.class).chain(left)
    }

    fn offer(&self, name: &str) -> Option<Offer<'a>> {
        self.offers().find(|offer| *offer.owner.name == *name)
    }

    /// The hub's namespaces keep their names, and some of those are every edge's own.
    fn admit(&self, namespace: &str) -> Result<(), Flaw> {
        let is_system = is_system_namespace(namespace) || *namespace == *self.classes.own_namespace;
        if is_system && self.tenant.name.is_hub() {
            return Err(Why::Invalid
                .because(format!("nothing is sent from the system namespace {namespace}")));
        }
        Ok(())
    }

    /// Whose the `GatewayClass` of this name is, if it is not this Weir's.
    fn stranger(&self, name: &str) -> Option<Stranger> {
        match self.shelf.get(Sort::GatewayClass, &ObjectName::global(name))?.body {
            Body::Class { is_weirs: false, .. } => Some(Stranger::Controller),
            Body::Class { is_ours: false, .. } => Some(Stranger::Weir),
            _ => None,
        }
    }
}

//! What is kept of one tenant between two passes.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Instant,
};

use parking_lot::Mutex;

use super::{
    drain::Drain,
    glance::Glance,
    kinds::Sort,
    losses::{Forget, Losses},
    memory::Memory,
    object::Object,
    proof::Proof,
    uses::Name,
    wiring::Wiring,
    wishlist::Wishlist,
};
use crate::{
    api::id::{ClusterName, ObjectRef},
    plan::Owner,
    reconcile::owner::Ticket,
    runtime::watch::{Selection, Watch},
    telemetry::change::Cause,
};

pub type Watches = HashMap<Selection, Arc<Watch<Object>>>;

#[derive(Default)]
pub struct Desk {
    pub inbox: Mutex<Inbox>,
    pub watches: Mutex<Watches>,
    /// A pass holds it from its first look to its last note.
    pub state: Mutex<State>,
    pub proof: tokio::sync::Mutex<Option<Proof>>,
}

/// What listeners note and others read, while a pass may be running.
#[derive(Default)]
pub struct Inbox {
    /// The sources that may have copies, jobs or tallies.
    pub sources: BTreeSet<ObjectRef>,
    /// Those whose copies have changed since the running pass began.
    pub fresh: HashSet<ObjectRef>,
    pub news: News,
    /// Counts the changes to the tenant's objects.
    pub edits: u64,
    /// What the next pass has to forget of the losses that were seen.
    pub forget: Forget,
    /// The stamp that the last resync was for.
    pub stamp: u64,
    /// For the resync that the next pass is.
    pub ticket: Option<Ticket>,
    /// It wants a hostname that is someone else's, or may be about to.
    pub is_rival: bool,
    /// Changes gather until then.
    pub rests_until: Option<Instant>,
    /// The classes that have statuses to take back.
    pub releasing: BTreeSet<Owner>,
    pub glances: BTreeMap<ObjectRef, Glance>,
}

/// What else has changed since the running pass began.
#[derive(Default)]
pub struct News {
    pub everything: bool,
    /// How the tenant's own hostnames stand: their claims, proofs or certificates.
    pub names: bool,
    pub objects: HashSet<Name>,
    /// The Services and namespaces whose copies by a Mirror have.
    pub mirrored: HashSet<Name>,
}

#[derive(Default)]
pub struct State {
    /// Keeps the backlog open until a resync has come to an end.
    pub ticket: Option<Ticket>,
    /// The change that a pass had to put off.
    pub cause: Option<Cause>,
    /// The objects that the status writer knows.
    pub written: HashSet<ObjectRef>,
    pub losses: Losses,
    /// Since when each pass has had to wait for a list or a claim.
    pub waits_since: Option<Instant>,
    pub drain: Drain,
    pub memory: Memory,
    /// That on which the board's plans were made.
    pub basis: Option<(u64, BTreeSet<Owner>)>,
    pub wishlist: Wishlist,
}

impl Desk {
    /// It changes with the [`basis`], and with the state of any watch on the tenant.
    pub fn stamp_for(&self, wiring: &Wiring, tenant: &ClusterName) -> u64 {
        let mut stamp = DefaultHasher::new();
        let watches: BTreeSet<_> =
            self.watches.lock().values().map(|watch| watch.epoch()).collect();
        (basis(wiring, tenant), watches).hash(&mut stamp);
        stamp.finish()
    }
}

/// It changes with all in the wiring that the tenant's plans depend on.
pub fn basis(wiring: &Wiring, tenant: &ClusterName) -> u64 {
    let mut stamp = DefaultHasher::new();
    let outlets = [Sort::GatewayClass, Sort::Definition, Sort::Domain]
        .map(|sort| wiring.outlet(tenant, sort).map(|it| it.epoch()));
    let cluster = wiring.clusters.get(tenant).map(|it| it.epoch());
    let has_left: Vec<_> = wiring.classes.all.iter().map(|it| it.has_left(tenant)).collect();
    (
        wiring.stamp,
        wiring.terms(tenant),
        wiring.classes.members.share.has(tenant),
        has_left,
        cluster,
        outlets,
    )
        .hash(&mut stamp);
    stamp.finish()
}

impl Inbox {
    pub fn raise(&mut self, what: Forget) {
        self.forget = self.forget.max(what);
    }

    pub fn note_names(&mut self) {
        self.edits += 1;
        self.news.names = true;
    }
}

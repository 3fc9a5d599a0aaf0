//! One entry of the registry: a cluster's connection, health and cancellation scope.

use std::sync::{
    Arc,
    atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
};

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{ApiError, Client, Mandate, Share, health, kubeconfig::Credentials};
use crate::api::{
    condition::{Fault, Reason},
    id::{ClusterId, ClusterName},
};

/// Whether Weir may work with a cluster.
#[derive(Clone)]
pub enum Health {
    /// Not known yet.
    Connecting,
    /// It answers, and it is the cluster that was pinned.
    Up(Client),
    Down(Fault),
}

/// What the last heartbeat found.
#[derive(Clone)]
pub(super) enum Contact {
    None,
    Reached(Client, Found),
    Failed(Fault),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub id: ClusterId,
    pub version: String,
}

struct State {
    contact: Contact,
    /// The pinned identity, or why this cluster may not have one. `None` until that is decided.
    admission: Option<Result<ClusterId, Fault>>,
    suspended: bool,
    /// Counts changes of credentials, so that a stale heartbeat cannot overrule its successor.
    generation: u64,
    /// When the credentials that `contact` is about end, and when the newest do.
    expiry: Option<Timestamp>,
    next_expiry: Option<Timestamp>,
    /// Counts changes of any kind.
    epoch: u64,
    /// When the cluster began to answer, or ceased to.
    since: Timestamp,
}

/// Whether a cluster answers, as far as this process has seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pulse {
    Answers {
        since: Timestamp,
        last: Timestamp,
    },
    Silent {
        since: Timestamp,
    },
    /// It has not been tried, or the fault is in the credentials.
    Unclear,
}

impl State {
    fn health(&self) -> Health {
        match (&self.contact, &self.admission) {
            (_, Some(Err(fault))) | (Contact::Failed(fault), _) => Health::Down(fault.clone()),
            (Contact::None, _) | (_, None) => Health::Connecting,
            (Contact::Reached(client, found), Some(Ok(pinned))) if found.id == *pinned => {
                Health::Up(client.clone())
            }
            (Contact::Reached(_, found), Some(Ok(pinned))) => Health::Down(Fault::new(
                Reason::IdentityChanged,
                format!(
                    "the credentials lead to the cluster {}, but {pinned} is pinned; if it succeeds that one, set spec.replaces",
                    found.id
                ),
            )),
        }
    }
}

/// How a write ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Created,
    Changed,
    Deleted,
    Released,
    Status,
    Failed,
}

impl Written {
    pub const ALL: [Self; 6] =
        [Self::Created, Self::Changed, Self::Deleted, Self::Released, Self::Status, Self::Failed];

    pub fn word(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Changed => "changed",
            Self::Deleted => "deleted",
            Self::Released => "released",
            Self::Status => "status",
            Self::Failed => "failed",
        }
    }
}

pub(super) type OnChange = Arc<dyn Fn(&ClusterName) + Send + Sync>;

pub struct Cluster {
    pub name: ClusterName,
    /// Cancelled when the cluster leaves. Every task that works for it ends with it.
    pub scope: CancellationToken,
    /// These two are the whole process's. Its clients write under the first, which is the leader's.
    pub mandate: Mandate,
    pub share: Share,
    state: watch::Sender<State>,
    /// The credentials in use, and the guard of their heartbeat.
    link: Mutex<Option<(Credentials, DropGuard)>>,
    on_change: OnChange,
    pub(super) doubt: Notify,
    last_contact: AtomicI64,
    writes: [AtomicU64; Written::ALL.len()],
}

impl Cluster {
    pub(super) fn new(
        name: ClusterName,
        scope: CancellationToken,
        (mandate, share): (Mandate, Share),
        on_change: OnChange,
    ) -> Self {
        let state = State {
            contact: Contact::None,
            admission: None,
            suspended: false,
            generation: 0,
            expiry: None,
            next_expiry: None,
            epoch: 0,
            since: Timestamp::now(),
        };
        Self {
            name,
            scope,
            mandate,
            share,
            state: watch::Sender::new(state),
            link: Mutex::default(),
            on_change,
            doubt: Notify::new(),
            last_contact: AtomicI64::default(),
            writes: Default::default(),
        }
    }

    pub fn health(&self) -> Health {
        if self.scope.is_cancelled() {
            return Health::Down(Fault::new(Reason::Unreachable, "the cluster was removed"));
        }
        self.state.borrow().health()
    }

    /// The client, while the cluster is up.
    pub fn client(&self) -> Option<Client> {
        match self.health() {
            Health::Up(client) => Some(client),
            _ => None,
        }
    }

    /// The right to write for it as an upstream.
    pub fn warrant(&self) -> Mandate {
        self.share.mandate(&self.name)
    }

    /// The client under `mandate`, while the cluster is up and not suspended.
    pub fn writer(&self, mandate: &Mandate) -> Option<Client> {
        self.client().filter(|_| !self.is_suspended()).map(|it| it.under(mandate))
    }

    /// Changes whenever the health may have.
    pub fn epoch(&self) -> u64 {
        self.state.borrow().epoch
    }

    pub fn pinned_id(&self) -> Option<ClusterId> {
        self.state.borrow().admission.clone()?.ok()
    }

    /// The cluster that answers now, which may not be the pinned one.
    pub fn found(&self) -> Option<Found> {
        match &self.state.borrow().contact {
            Contact::Reached(_, found) => Some(found.clone()),
            _ => None,
        }
    }

    /// Waits until the cluster is up.
    pub async fn up(&self) -> Client {
        let mut changes = self.state.subscribe();
        loop {
            if let Health::Up(client) = changes.borrow_and_update().health() {
                return client;
            }
            // The sender is in `self`, so this cannot fail.
            let _ = changes.changed().await;
        }
    }

    /// Waits until `client` is no longer the one to use.
    pub async fn lost(&self, client: &Client) {
        let in_use = |state: &State| matches!(state.health(), Health::Up(now) if now.is(client));
        let _ = self.state.subscribe().wait_for(|state| !in_use(state)).await;
    }

    /// Shows by a live read that `client` still leads to the pinned cluster.
    pub async fn confirm(&self, client: &Client) -> Result<(), ApiError> {
        if Some(health::identity(client).await?) == self.pinned_id() {
            return Ok(());
        }
        self.doubt.notify_one();
        Err(ApiError::Transport("another cluster answers at this address".into()))
    }

    /// Brings the next heartbeat forward if `error` may be the whole cluster's.
    pub fn notice(&self, error: &ApiError) {
        if error.fault().reason == Reason::ClusterNotReady {
            self.doubt.notify_one();
        }
    }

    /// Moves to `credentials`, or pauses the cluster. The same ones again change nothing, and
    /// the old connection serves until the new one has been tried.
    pub fn connect(self: &Arc<Self>, credentials: Result<Credentials, Fault>) {
        let mut link = self.link.lock();
        if link.as_ref().is_some_and(|(old, _)| credentials.as_ref() == Ok(old)) {
            return;
        }
        let mut generation = 0;
        self.state.send_if_modified(|state| {
            state.generation += 1;
            generation = state.generation;
            state.next_expiry = credentials.as_ref().ok().and_then(Credentials::expire_at);
            false
        });
        *link = None;
        match credentials {
            Ok(credentials) => {
                let scope = self.scope.child_token();
                let heartbeat = health::heartbeat(self.clone(), credentials.config(), generation);
                tokio::spawn(scope.clone().run_until_cancelled_owned(heartbeat));
                *link = Some((credentials, scope.drop_guard()));
            }
            Err(fault) => self.report(generation, Contact::Failed(fault)),
        }
    }

    /// Pins the identity, or bars the cluster.
    pub fn admit(&self, admission: Option<Result<ClusterId, Fault>>) {
        self.change(|state| std::mem::replace(&mut state.admission, admission) != state.admission);
    }

    /// A suspended cluster is still watched, but takes no copies and no statuses.
    pub fn suspend(&self, suspended: bool) {
        self.change(|state| std::mem::replace(&mut state.suspended, suspended) != suspended);
    }

    pub fn is_suspended(&self) -> bool {
        self.state.borrow().suspended
    }

    pub(super) fn report(&self, generation: u64, contact: Contact) {
        if matches!(contact, Contact::Reached(..)) {
            self.last_contact.store(Timestamp::now().as_second(), Relaxed);
        }
        self.change(|state| {
            let same = match (&state.contact, &contact) {
                (Contact::Reached(a, old), Contact::Reached(b, new)) => a.is(b) && old == new,
                // The words differ from try to try, and are not worth a status write each.
                (Contact::Failed(old), Contact::Failed(new)) => {
                    old == new || [old.reason, new.reason] == [Reason::Unreachable; 2]
                }
                _ => false,
            };
            let news = !same && state.generation == generation;
            if news {
                if !matches!(
                    (&state.contact, &contact),
                    (Contact::Reached(..), Contact::Reached(..))
                ) {
                    state.since = Timestamp::now();
                }
                state.contact = contact;
            }
            let is_renewed = state.generation == generation
                && std::mem::replace(&mut state.expiry, state.next_expiry) != state.next_expiry;
            news || is_renewed
        });
    }

    fn change(&self, change: impl FnOnce(&mut State) -> bool) {
        let changed = self.state.send_if_modified(|state| {
            let changed = change(state);
            state.epoch += u64::from(changed);
            changed
        });
        if changed {
            (self.on_change)(&self.name);
        }
    }

    /// Of those that have been tried. By it `weir join` tells a verdict on new ones from an old one.
    pub fn credentials_expire_at(&self) -> Option<Timestamp> {
        self.state.borrow().expiry
    }

    /// Seconds since 1970, or 0 before the first contact.
    pub fn last_contact(&self) -> i64 {
        self.last_contact.load(Relaxed)
    }

    pub fn pulse(&self) -> Pulse {
        let State { contact, since, .. } = &*self.state.borrow();
        match contact {
            Contact::Reached(..) => {
                let last = Timestamp::from_second(self.last_contact()).unwrap_or_default();
                Pulse::Answers { since: *since, last }
            }
            Contact::Failed(fault) if fault.reason == Reason::Unreachable => {
                Pulse::Silent { since: *since }
            }
            _ => Pulse::Unclear,
        }
    }

    pub fn count(&self, outcome: Written) {
        self.writes[outcome as usize].fetch_add(1, Relaxed);
    }

    pub fn writes(&self, outcome: Written) -> u64 {
        self.writes[outcome as usize].load(Relaxed)
    }
}

//! Writes to an owner itself: its finalizer, its footprint and its status.
//!
//! Every replica that has a share gives an account of it, and the leader goes by their sum.

mod departure;
mod follow;
mod reckoning;

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant},
};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};
use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::reckoning::look_again;
pub use self::{follow::SETTLE, reckoning::limits};
use super::{
    Account, Charter, Clusters, Members, Standing, Tallies, Ways,
    backlog::{Backlog, Ticket},
    charter::are_alike,
    ledger::Ledger,
    summary,
};
use crate::{
    api::{
        self,
        condition::{Reason, find_ready},
        id::ObjectRef,
        owner::{OwnerStatus, Owning},
        policy::APPROVAL,
    },
    cluster::{ApiError, Client},
    delivery::Delivery,
    plan::{Owner, OwnerKind},
    reconcile::{
        Hub,
        records::{Records, setback},
    },
    runtime::queue::{Next, Queue, Urgency},
};

/// Changes to an owner's counts within this long share a write.
const DEBOUNCE: Duration = Duration::from_millis(500);

/// Work that is done within this long does not show as `Progressing`.
const PATIENCE: Duration = Duration::from_secs(2);

const AFTER_BACKLOG: Duration = Duration::from_millis(100);
const WHILE_RETIRING: Duration = Duration::from_secs(1);

const AT_ONCE: usize = 4;

/// The steward of all owners of one kind.
pub struct Steward<K> {
    kind: OwnerKind,
    hub: Arc<Hub>,
    records: fn(&Hub) -> &Records<K>,
    delivery: Arc<Delivery>,
    pub backlog: Backlog,
    pub ledger: Mutex<Ledger>,
    pub queue: Arc<Queue<ObjectRef>>,
    /// Since when each owner has had writes to come.
    busy_since: Mutex<HashMap<Owner, Instant>>,
    rewire: Notify,
    /// Keeps the backlog open from when a new wiring is called for until it is made.
    outdated: Mutex<Option<Ticket>>,
    /// The next wiring has every source planned again, for the writes that were put off.
    elected: AtomicBool,
}

/// One owner, as its reconciler's wiring has it.
pub struct Sight<'a, K> {
    pub charter: &'a Charter<K>,
    pub ways: &'a Ways,
    pub members: &'a Members,
    pub clusters: &'a Clusters,
    /// Something of the owner's is still being taken out of an upstream.
    pub is_releasing: bool,
}

impl<K: Owning> Steward<K> {
    pub fn new(
        (kind, queue): (OwnerKind, &'static str),
        hub: &Arc<Hub>,
        records: fn(&Hub) -> &Records<K>,
        delivery: &Arc<Delivery>,
    ) -> Arc<Self> {
        Arc::new(Self {
            kind,
            hub: hub.clone(),
            records,
            delivery: delivery.clone(),
            backlog: Backlog::default(),
            ledger: Mutex::default(),
            queue: Queue::new(queue, AT_ONCE),
            busy_since: Mutex::default(),
            rewire: Notify::new(),
            outdated: Mutex::default(),
            elected: AtomicBool::new(false),
        })
    }

    pub fn wake(&self, owner: &Owner) {
        self.queue.add(self.records().key(&owner.name), (), Urgency::Fresh);
    }

    pub fn wake_soon(&self, owner: &Owner) {
        self.queue.add_after(DEBOUNCE, self.records().key(&owner.name), (), Urgency::Fresh);
    }

    /// Replaces the source's tallies, but for those of `held` owners that have no new one.
    pub fn record(&self, source: &ObjectRef, tallies: Tallies, held: &BTreeSet<Owner>) {
        let changed = self.ledger.lock().record(source, tallies, held);
        for owner in &changed {
            self.wake_soon(owner);
        }
    }

    pub fn owner(&self, name: &str) -> Owner {
        Owner { kind: self.kind, name: name.into() }
    }

    /// A new wiring must bring every owner back to the queue.
    pub async fn tend(&self, key: &ObjectRef, sight: Option<Sight<'_, K>>) -> Next {
        let owner = self.owner(&key.name.name);
        let Some(record) = self.records().get(&owner.name) else {
            self.busy_since.lock().remove(&owner);
            self.delivery.forget_owner(&owner);
            self.hub.peers.post(&self.hub.share().tenants(), |it| {
                (it.accounts.remove(&owner), it.passes.remove(&owner))
            });
            return Next::Done;
        };
        let sight = sight.filter(|it| are_alike(&*it.charter.record, &record));
        let (peers, leads) = (&self.hub.peers, self.hub.mandate().is_valid());
        let (true, Ok(client), Some(sight)) =
            (leads || peers.is_sharded(), self.records().watch.readiness(), sight)
        else {
            return Next::Done;
        };
        let own = self.account(&record, &sight);
        peers.post(&sight.members.share, |report| {
            report.accounts.remove(&owner);
            report.accounts.extend(own.clone().map(|it| (owner.clone(), it)));
            report.passes.retain(|_, _| leads);
        });
        if !leads {
            return own.map_or_else(|next| next, |it| look_again(&it));
        }
        let all = own.and_then(|own| self.with_others(own, &sight).ok_or(Next::Done));
        let next = if sight.charter.is_held() {
            self.tend_held(&client, &record, sight.charter, all.err()).await
        } else {
            self.tend_acting(&client, &record, &sight, all).await
        };
        next.unwrap_or_else(|error| setback(key, &error))
    }

    fn records(&self) -> &Records<K> {
        (self.records)(&self.hub)
    }

    /// `wait` is present while some replica has given no account.
    async fn tend_held(
        &self,
        client: &Client,
        record: &K,
        charter: &Charter<K>,
        wait: Option<Next>,
    ) -> Result<Next, ApiError> {
        if api::is_deleting(record) {
            if let Some(next) = wait {
                return Ok(next);
            }
            self.release(client, record).await?;
        } else if charter.standing == Standing::Recording && !api::is_held(record) {
            self.records().hold(client, record, true).await?;
        } else {
            self.report(client, record, &summary::held(record, charter, Timestamp::now())).await?;
        }
        Ok(Next::Done)
    }

    async fn tend_acting(
        &self,
        client: &Client,
        record: &K,
        sight: &Sight<'_, K>,
        accounts: Result<(Account, Vec<Account>), Next>,
    ) -> Result<Next, ApiError> {
        let charter = sight.charter;
        let is_deleting = charter.standing == Standing::Deleting;
        let (mut sum, theirs) = match accounts {
            Ok(accounts) => accounts,
            Err(next) => {
                let is_told = says(record, Reason::Deleting) || says(record, Reason::DeletionsHeld);
                if is_deleting && next == Next::Done && !is_told {
                    self.report(client, record, &summary::held(record, charter, Timestamp::now()))
                        .await?;
                }
                return Ok(next);
            }
        };
        for account in &theirs {
            sum.add(account);
        }
        let Some(held_deletions) = self.settle(record, sight, &sum, &theirs) else {
            return Ok(Next::After(AFTER_BACKLOG));
        };
        if is_deleting && !sum.has_leftovers && sum.beyond.upstreams.is_empty() {
            self.release(client, record).await?;
            return Ok(Next::Done);
        }
        let next = if sum.is_retiring() && held_deletions.count == 0 {
            Next::After(WHILE_RETIRING)
        } else {
            Next::Done
        };
        let status = summary::acting(record, charter, (sum, held_deletions), Timestamp::now());
        if self.is_passing(&charter.owner, record, &status) {
            return Ok(Next::After(DEBOUNCE));
        }
        if record.status() == Some(&status) && record.annotations().contains_key(APPROVAL) {
            // It has been used, or fits nothing. Left there, it would pass the same set another day.
            self.records().drop_annotation(client, record, APPROVAL).await?;
        }
        self.report(client, record, &status).await?;
        Ok(next)
    }

    /// Whether `status` only says that work has just begun, under a spec that is already reported.
    fn is_passing(&self, owner: &Owner, record: &K, status: &OwnerStatus) -> bool {
        let mut busy_since = self.busy_since.lock();
        let is_busy = |it: &&Condition| Reason::parse(&it.reason) == Some(Reason::Progressing);
        let Some(new) = find_ready(&status.conditions).filter(is_busy) else {
            busy_since.remove(owner);
            return false;
        };
        let since = *busy_since.entry(owner.clone()).or_insert_with(Instant::now);
        let old = record.status().filter(|it| it.held_deletions == status.held_deletions);
        let old = old.and_then(|status| find_ready(&status.conditions));
        old.is_some_and(|old| old.observed_generation == new.observed_generation)
            && since.elapsed() < PATIENCE
    }

    async fn report(
        &self,
        client: &Client,
        record: &K,
        status: &OwnerStatus,
    ) -> Result<(), ApiError> {
        if record.status() == Some(status) {
            return Ok(());
        }
        self.records().write_status(client, record, status).await
    }

    async fn release(&self, client: &Client, record: &K) -> Result<(), ApiError> {
        if !api::is_held(record) {
            return Ok(());
        }
        self.records().hold(client, record, false).await
    }
}

fn says(record: &impl Owning, reason: Reason) -> bool {
    let ready = record.status().and_then(|status| find_ready(&status.conditions));
    ready.is_some_and(|ready| Reason::parse(&ready.reason) == Some(reason))
}

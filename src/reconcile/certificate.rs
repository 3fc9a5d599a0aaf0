//! Gets and renews the certificates that tenants' plans wish for, one for each name.
//!
//! All that it knows is in the name's Secret on the hub. The gateway planner reads that, puts an open
//! order's answer on every edge, and sends the certificate out.
//!
//! | Step | Modules | Pure |
//! | --- | --- | --- |
//! | A class's issuer is checked | [`settings`] | yes |
//! | An order is due, or has to wait | [`super::vault::record`] | yes |
//! | It is made, and followed to its end | [`errand`], [`account`] | |
//! | Every edge answers before the CA is told | [`check`] | |

mod account;
mod check;
mod errand;
mod settings;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use self::errand::Errand;
pub use self::{
    check::Doors,
    settings::{Issuance, Issuer, Settings, Solver},
};
use super::{
    Hub,
    records::setback,
    vault::{Contents, Stored, Vault},
};
use crate::{
    api::{
        hostname::Hostname,
        id::{ClusterId, ClusterName, Kind, ObjectName, ObjectRef},
    },
    cluster::{ApiError, Client},
    effects::{Lookups, acme::Answer},
    plan::{Owner, marks::Installation, names},
    runtime::{
        cache::{Event, Via},
        queue::{Gauged, Next, Queue, Urgency},
    },
    telemetry::change::Change,
};

const LANE_CAP: usize = 4;
/// A clock that is set forward is noticed within this long.
const LONGEST_SLEEP: Duration = Duration::from_hours(1);

#[derive(Clone)]
pub struct Wish {
    pub class: Owner,
    pub hostname: Hostname,
    /// That of the Gateway or proxy that asks.
    pub canonical: Hostname,
    pub issuer: Issuer,
    pub doors: Doors,
    /// The one that first asked for it.
    pub change: Option<Change>,
}

/// By the names of their Secrets.
pub type Wishes = BTreeMap<String, Wish>;

/// What is not worth a write.
#[derive(Default)]
struct Notes {
    change: Option<Change>,
    advice_due: Option<Instant>,
}

pub struct Certificates {
    hub: Arc<Hub>,
    vault: Arc<Vault>,
    started: Instant,
    wishes: Mutex<HashMap<ClusterName, Wishes>>,
    notes: Mutex<HashMap<ObjectRef, Notes>>,
    /// Those of the open orders, by host and path.
    answers: Mutex<HashMap<(String, String), Answer>>,
    registering: tokio::sync::Mutex<()>,
    /// Held from counting a tenant's orders until the next is written down.
    reserving: tokio::sync::Mutex<()>,
    /// Its keys are Secrets, in their tenants' lanes.
    queue: Arc<Queue<ObjectRef>>,
}

/// A name that changes hands gets another key, since its last holder may have read the old one.
pub fn secret_name(
    installation: &Installation,
    class: &Owner,
    tenant: &ClusterId,
    name: &Hostname,
) -> String {
    let identity = format!("{}/{}/{tenant}/{name}", installation.name, class.name);
    names::child("certificate", name.base(), &identity)
}

impl Certificates {
    /// Without `lookups` it orders nothing.
    pub(super) fn start(
        hub: &Arc<Hub>,
        vault: &Arc<Vault>,
        lookups: Option<&Arc<Lookups>>,
    ) -> Arc<Self> {
        let (wishes, notes, answers, registering, reserving) = <_>::default();
        let (queue, vault) = (Queue::new("certificate", LANE_CAP), vault.clone());
        let certificates = Arc::new(Self {
            hub: hub.clone(),
            vault,
            started: Instant::now(),
            wishes,
            notes,
            answers,
            registering,
            reserving,
            queue,
        });
        let Some(lookups) = lookups.cloned() else { return certificates };
        let this = certificates.clone();
        certificates.vault.subscribe(move |event| {
            if let Event::Object { object, old, new, via } = event {
                this.on_stored(&object.name.name, *old, *new, *via);
            }
        });
        let this = certificates.clone();
        hub.mandate().on_grant(move || this.wake_all());
        let this = certificates.clone();
        hub.share().on_grant(move || this.wake_all());
        let this = certificates.clone();
        certificates.queue.serve(&hub.tasks, move |at, ()| this.clone().work(at, lookups.clone()));
        certificates
    }

    pub fn queue(&self) -> Arc<dyn Gauged> {
        self.queue.clone()
    }

    /// Takes `wishes` in place of the tenant's last ones.
    pub fn want(&self, tenant: &ClusterName, mut wishes: Wishes) {
        let mut all = self.wishes.lock();
        let old = all.remove(tenant).unwrap_or_default();
        for (name, wish) in &mut wishes {
            let old = old.get(name);
            old.inspect(|old| wish.change.clone_from(&old.change));
            if old.is_none_or(|old| (&old.issuer, &old.doors) != (&wish.issuer, &wish.doors)) {
                self.wake(tenant, name);
            }
        }
        all.extend((!wishes.is_empty()).then(|| (tenant.clone(), wishes)));
    }

    /// What a CA is to get at `path` of `host`, for an order of Weir's own.
    pub fn answer(&self, host: &Hostname, path: &str) -> Option<Answer> {
        self.answers.lock().get(&(host.to_string(), path.into())).cloned()
    }

    fn on_stored(&self, name: &str, old: Option<&Stored>, new: Option<&Stored>, via: Via) {
        let open = |stored: &Stored| {
            let answer = stored.record.order.as_ref()?.answer.clone()?;
            Some(((stored.record.hostname.clone(), answer.path()), answer))
        };
        {
            let mut answers = self.answers.lock();
            old.and_then(open).inspect(|(key, _)| _ = answers.remove(key));
            answers.extend(new.and_then(open));
        }
        let tenant = new.or(old).and_then(|it| it.tenant.as_ref());
        tenant.filter(|_| matches!(via, Via::List | Via::Watch)).inspect(|it| self.wake(it, name));
    }

    fn wake(&self, tenant: &ClusterName, name: &str) {
        let at = ObjectRef::new(
            tenant,
            &Kind::new("", "Secret"),
            &ObjectName::new(&self.hub.namespace, name),
        );
        self.queue.add(at, (), Urgency::Fresh);
    }

    fn wake_all(&self) {
        for (tenant, wishes) in &*self.wishes.lock() {
            for name in wishes.keys() {
                self.wake(tenant, name);
            }
        }
        for (name, stored) in self.vault.all() {
            stored.tenant.as_ref().inspect(|tenant| self.wake(tenant, &name.name));
        }
    }

    fn wish(&self, at: &ObjectRef) -> Option<Wish> {
        self.wishes.lock().get(&at.cluster)?.get(&*at.name.name).cloned()
    }

    fn notes<T>(&self, at: &ObjectRef, act: impl FnOnce(&mut Notes) -> T) -> T {
        act(self.notes.lock().entry(at.clone()).or_default())
    }

    async fn work(self: Arc<Self>, at: ObjectRef, lookups: Arc<Lookups>) -> Next {
        // The leader sweeps up after a tenant that has left.
        let mandate = self
            .hub
            .registry
            .get(&at.cluster)
            .map_or_else(|| self.hub.mandate().clone(), |it| it.warrant());
        if !mandate.is_valid() {
            let may_fall_to_it =
                self.hub.mandate().is_valid() && self.vault.get(&at.name.name).is_some();
            return if may_fall_to_it { Next::After(LONGEST_SLEEP) } else { Next::Done };
        }
        let Some(client) = self.vault.writer(&mandate) else { return Next::Retry };
        let pause = match &self.wish(&at) {
            Some(wish @ Wish { issuer: Issuer::Acme(settings), .. }) => {
                Errand::new((&self, &lookups), client, &at, (wish, settings)).run().await.map(Some)
            }
            Some(_) => Ok(Some(LONGEST_SLEEP)),
            None => self.sweep(&client, &at).await,
        };
        match pause {
            Ok(pause) => pause.map_or(Next::Done, |it| Next::After(it.min(LONGEST_SLEEP))),
            Err(error) => setback(&at, &error),
        }
    }

    /// An unwanted certificate is kept until it expires. So a name that comes back costs no order, and
    /// nothing is lost where it only seems unwanted.
    async fn sweep(&self, client: &Client, at: &ObjectRef) -> Result<Option<Duration>, ApiError> {
        self.notes.lock().remove(at);
        let Some(stored) = self.vault.get(&at.name.name) else { return Ok(None) };
        let mut ends =
            stored.certificate.iter().map(|it| it.not_after).chain(stored.record.matters_until());
        // A restart has read the vault before any tenant.
        let is_early = self.started.elapsed() < LONGEST_SLEEP;
        if is_early || ends.any(|it| it > Timestamp::now()) {
            return Ok(Some(LONGEST_SLEEP));
        }
        self.vault.delete(client, &at.name.name, &stored).await.map(|()| None)
    }
}

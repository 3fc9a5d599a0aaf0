//! What the replicas of `--shard` tell each other. Each has one report, in a Lease beside its seat, and
//! writes it only when it changes. Without `--shard` there are no others, and nothing is written.

mod report;

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use parking_lot::{Mutex, RwLock};
use serde_json::json;
use tokio::{sync::Notify, time::sleep};

pub use self::report::Report;
use super::Hub;
use crate::{
    api::id::{ClusterName, ObjectName, Tenants},
    cluster::{ApiError, Share, discovery::Served},
    runtime::{
        cache::Event,
        leases,
        seating::{Seated, Seating},
    },
};

const REPORT: &str = "weir.dev/report";
/// After the name of its seat.
const SUFFIX: &str = "-report";

/// Changes within this long share a write.
const GATHER: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Peers {
    link: OnceLock<(Arc<Seating>, Share)>,
    own: Mutex<Report>,
    /// By seat.
    reports: RwLock<BTreeMap<String, Arc<Report>>>,
    is_due: Notify,
    listeners: RwLock<Vec<Box<dyn Fn() + Send + Sync>>>,
}

impl Peers {
    /// Reads and writes reports, from now until the process ends.
    pub fn start(hub: &Arc<Hub>, seating: &Arc<Seating>) {
        let peers = &hub.peers;
        peers.link.get_or_init(|| (seating.clone(), hub.share().clone()));
        let this = hub.clone();
        seating.watches.subscribe(move |event| match event {
            Event::Object { object, new, .. } => this.peers.hear(&object.name, *new),
            Event::Freshness => this.peers.announce(),
        });
        for (name, lease) in seating.leases.all() {
            peers.hear(&name, Some(&lease));
        }
        let this = hub.clone();
        seating.subscribe(move || this.peers.announce());
        let this = hub.clone();
        hub.share().on_change(move || this.peers.is_due.notify_one());
        let (hub, seating) = (hub.clone(), seating.clone());
        tokio::spawn(hub.tasks.stop.clone().run_until_cancelled_owned(async move {
            loop {
                hub.peers.is_due.notified().await;
                sleep(GATHER).await;
                while let Err(error) = hub.peers.publish(&hub, &seating).await {
                    tracing::warn!(seat = %seating.place, %error, "cannot write the report for the other replicas");
                    sleep(RETRY).await;
                }
            }
        }));
    }

    pub fn is_sharded(&self) -> bool {
        self.link.get().is_some()
    }

    /// `listener` hears whenever the others' reports may have changed. It must only take note.
    pub fn subscribe(&self, listener: impl Fn() + Send + Sync + 'static) {
        self.listeners.write().push(Box::new(listener));
    }

    /// Changes its own report, unless the share has moved on from the `tenants` that `edit` is about.
    pub fn post<T>(&self, tenants: &Tenants, edit: impl FnOnce(&mut Report) -> T) -> Option<T> {
        let (_, share) = self.link.get()?;
        let mut own = self.own.lock();
        let Tenants::Only(now) = Some(share.tenants()).filter(|it| it == tenants)? else {
            return None;
        };
        if own.tenants != now {
            *own = Report {
                tenants: now,
                passes: std::mem::take(&mut own.passes),
                ..Report::default()
            };
        }
        self.is_due.notify_one();
        Some(edit(&mut own))
    }

    /// Those of the other replicas that hold a seat.
    pub fn reports(&self) -> Vec<Arc<Report>> {
        let Some(Ok(Seated { others, .. })) = self.link.get().and_then(|(it, _)| it.standing())
        else {
            return Vec::new();
        };
        let reports = self.reports.read();
        others.iter().filter_map(|it| reports.get(it).cloned()).collect()
    }

    /// The same, if with `tenants` they speak for each of `members`, and no two for one.
    pub fn rest<'a>(
        &self,
        tenants: &Tenants,
        mut members: impl Iterator<Item = &'a ClusterName>,
    ) -> Option<Vec<Arc<Report>>> {
        let Tenants::Only(own) = tenants else { return Some(Vec::new()) };
        self.link.get()?.0.leases.readiness().ok()?;
        let reports = self.reports();
        let shares = || reports.iter().map(|it| &it.tenants).chain([own]);
        members
            .all(|member| shares().filter(|it| it.contains(member)).count() == 1)
            .then_some(reports)
    }

    fn hear(&self, name: &ObjectName, lease: Option<&Lease>) {
        let Some(seat) = name.name.strip_suffix(SUFFIX) else { return };
        if self.link.get().is_some_and(|(it, _)| *it.place.name == *seat) {
            return self.is_due.notify_one();
        }
        let text = lease.and_then(|it| it.annotations().get(REPORT));
        match text.map(|it| Report::read(it)).transpose() {
            Ok(Some(report)) => _ = self.reports.write().insert(seat.into(), Arc::new(report)),
            unread => {
                if unread.is_err() {
                    tracing::warn!(lease = %name, "a replica's report does not decode");
                }
                self.reports.write().remove(seat);
            }
        }
        self.announce();
    }

    fn announce(&self) {
        self.is_due.notify_one();
        self.listeners.read().iter().for_each(|listener| listener());
    }

    async fn publish(&self, hub: &Hub, seating: &Seating) -> Result<(), ApiError> {
        let Some(Ok(Seated { uid, .. })) = seating.standing() else { return Ok(()) };
        let tenants = hub.share().tenants();
        let Some(report) = self.own_report(&tenants) else { return Ok(()) };
        let text = report.text().map_err(|it| ApiError::Malformed(it.to_string()))?;
        let place =
            ObjectName::new(&seating.place.namespace, &format!("{}{SUFFIX}", seating.place.name));
        let is_current = |it: Arc<Lease>| {
            it.annotations().get(REPORT) == Some(&text)
                && it.owner_references().iter().any(|it| it.uid == uid)
        };
        if seating.leases.get(&place).is_some_and(is_current) {
            return Ok(());
        }
        let served = Served::of::<Lease>();
        let (version, kind) = (served.gvk.api_version(), served.gvk.kind.name());
        let seat =
            json!({"apiVersion": version, "kind": kind, "name": seating.place.name, "uid": uid});
        let metadata =
            json!({"name": place.name, "annotations": {REPORT: text}, "ownerReferences": [seat]});
        let lease = json!({"apiVersion": version, "kind": kind, "metadata": metadata});
        seating.leases.put(
            &leases::client(hub.registry.hub())?
                .apply(&served.object(&place), &lease, false)
                .await?,
        );
        Ok(())
    }

    /// Its own report, or an empty one if that is for another share.
    fn own_report(&self, tenants: &Tenants) -> Option<Report> {
        let Tenants::Only(now) = tenants else { return None };
        let own = self.own.lock();
        Some(if own.tenants == *now {
            own.clone()
        } else {
            Report { tenants: now.clone(), ..Report::default() }
        })
    }
}

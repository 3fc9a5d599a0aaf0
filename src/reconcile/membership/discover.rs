//! Registers the clusters that Cluster API, Argo CD and `ClusterProfile`s already know.
//!
//! A member is removed only when a live read shows that its record has gone, so a list that fails
//! or comes back short removes nothing.

mod inventory;
mod roster;

use std::{collections::HashMap, sync::Arc, time::Duration};

use kube::{ResourceExt, core::PartialObjectMeta};

pub use self::inventory::Options;
use self::{
    inventory::{Inventory, Record},
    roster::Sighting,
};
use super::secret::ClusterSecret;
use crate::{
    api::{
        condition::Fault,
        id::{Kind, ObjectName, ObjectRef},
        member::MemberCluster,
    },
    cluster::{Client, client::Detail},
    plan::Known,
    reconcile::{Hub, records::setback, witness::Witness},
    runtime::{
        cache::Event,
        queue::{Gauged, Next, Queue, Urgency},
        watch::{Selection, Watch, Watches},
    },
};

/// Records that change within this long share a pass.
const DEBOUNCE: Duration = Duration::from_millis(100);

pub struct Discovery {
    hub: Arc<Hub>,
    options: Options,
    labelled: Arc<Watch<ClusterSecret>>,
    records: Vec<(Inventory, Arc<Watch<Record>>)>,
    /// For each Secret that opens a `ClusterProfile`, that profile.
    keys: Option<Arc<Watch<ObjectName>>>,
    /// It has one key: names are given out in one pass.
    queue: Arc<Queue<ObjectRef>>,
}

impl Discovery {
    /// `None` if nothing is to be discovered.
    pub fn start(
        hub: &Arc<Hub>,
        labelled: &Arc<Watch<ClusterSecret>>,
        options: Options,
    ) -> Option<Arc<Self>> {
        if options.inventories.is_empty() {
            return None;
        }
        let queue = Queue::new("discovery", 1);
        let wake = {
            let (queue, key) = (queue.clone(), hub.members.key(""));
            move || queue.add_after(DEBOUNCE, key.clone(), (), Urgency::Fresh)
        };
        let records = Watches::new(Detail::Whole, |raw| Record::decode(&raw));
        let own_namespace = hub.namespace.clone();
        let keys = Watches::new(Detail::Metadata, move |raw| {
            let secret: PartialObjectMeta = serde_json::from_str(raw.json)?;
            Ok(inventory::profile_of(raw.name, secret.labels(), &own_namespace))
        });
        records.subscribe(on_change(wake.clone()));
        keys.subscribe(on_change(wake.clone()));
        hub.mandate().on_grant(wake.clone());
        hub.members.subscribe(move |_| wake());

        let cluster = hub.registry.hub();
        let watch = |it: &Inventory| (*it, records.start(cluster, it.selection(&options)));
        let records = options.inventories.iter().map(watch).collect();
        let keys = options.inventories.contains(&Inventory::ClusterProfile).then(|| {
            let all = Selection::of_kind(Kind::new("", "Secret"), None);
            keys.start(cluster, Selection { labels: inventory::PROFILE.into(), ..all })
        });
        let (hub, labelled) = (hub.clone(), labelled.clone());
        let discovery = Arc::new(Self { hub, options, labelled, records, keys, queue });
        let this = discovery.clone();
        discovery.queue.serve(&discovery.hub.tasks, move |_, ()| this.clone().pass());
        Some(discovery)
    }

    pub fn queue(&self) -> Arc<dyn Gauged> {
        self.queue.clone()
    }

    async fn pass(self: Arc<Self>) -> Next {
        let members = &self.hub.members;
        let (true, Ok(client)) = (self.hub.mandate().is_valid(), members.watch.readiness()) else {
            return Next::Done;
        };
        if !self.labelled.is_synced() {
            return Next::Retry;
        }
        let (all, reserved, mut next) = (members.all(), self.labelled.names(None), Next::Done);
        for (name, body) in roster::changes(&self.sightings(), &all, &reserved, &self.options) {
            if let Err(error) = members.apply(&client, name.as_str(), body).await {
                next = setback(&members.key(name.as_str()), &error);
            }
        }
        for member in &all {
            if let Err(fault) = self.remove_if_gone(&client, member).await {
                tracing::warn!(cluster = member.name_any(), %fault, "a discovered cluster stays");
                next = Next::Retry;
            }
        }
        next
    }

    fn sightings(&self) -> Vec<Sighting> {
        // Of several Secrets for one profile, the first by name.
        let keys = self.keys.iter().filter(|it| it.is_synced()).flat_map(|it| it.all()).rev();
        let keys: HashMap<_, _> = keys.map(|(secret, profile)| (profile, secret)).collect();
        let mut sightings = Vec::new();
        for (inventory, watch) in self.records.iter().filter(|(_, watch)| watch.is_synced()) {
            sightings.extend(watch.all().into_iter().map(|(place, record)| {
                let secret = match inventory {
                    Inventory::ClusterApi => Some(ObjectName::new(
                        &place.namespace,
                        &format!("{}-kubeconfig", place.name),
                    )),
                    Inventory::Argocd => Some(place.clone()),
                    Inventory::ClusterProfile => keys.get(&place).cloned(),
                };
                Sighting { kind: inventory.kind(), place, record, secret }
            }));
        }
        sightings
    }

    async fn remove_if_gone(&self, client: &Client, member: &MemberCluster) -> Result<(), Fault> {
        let Some((kind, place)) = roster::source_of(member) else { return Ok(()) };
        let covers = |(inventory, watch): &&(Inventory, Arc<Watch<Record>>)| {
            let selection = inventory.selection(&self.options);
            watch.is_synced() && selection.kind == kind && selection.covers(&place.namespace)
        };
        let Some((_, watch)) = self.records.iter().find(covers) else { return Ok(()) };
        let is_gone =
            |record: Option<Arc<Record>>| roster::is_gone(member, record.as_deref(), &self.options);
        if !is_gone(watch.get(&place)) {
            return Ok(());
        }

        let witness = Witness::call(self.hub.registry.hub())?;
        let record = witness.read(&kind, None, &place, |raw| Record::decode(&raw)).await;
        let record = match record.map_err(|error| witness.fault(&error))? {
            Known::Present(record) => Some(record),
            _ => None,
        };
        witness.identify().await?;
        if is_gone(record) {
            self.hub.members.delete(client, member).await.map_err(|error| error.fault())?;
            tracing::info!(cluster = member.name_any(), %kind, record = %place, "a discovered cluster has gone");
        }
        Ok(())
    }
}

/// Most events of a record are about its status, of which nothing is kept.
fn on_change<T: PartialEq>(wake: impl Fn()) -> impl Fn(&Event<T>) {
    move |event| {
        if !matches!(event, Event::Object { old, new, .. } if old == new) {
            wake();
        }
    }
}

//! One of Weir's own kinds on the hub: its cache, and the writes to its finalizer and status.

use std::sync::Arc;

use kube::{Resource, ResourceExt};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    api::{
        FINALIZER, INSTALL_CRDS,
        condition::Reason,
        id::{ClusterName, Gvk, ObjectName, ObjectRef},
    },
    cluster::{ApiError, Client, Cluster, client::decode, discovery::Served},
    runtime::{
        cache::{Event, Freshness},
        queue::Next,
        watch::{Selection, Watch, Watches},
    },
};

pub struct Records<K> {
    pub watch: Arc<Watch<K>>,
    watches: Watches<K>,
    served: Served,
}

impl<K> Records<K>
where
    K: Resource<DynamicType = ()> + DeserializeOwned + Send + Sync + 'static,
{
    pub fn start(hub: &Arc<Cluster>) -> Self {
        let watches = Watches::typed();
        let watch = watches.start(hub, Selection::all(Gvk::of::<K>()));
        let started = Arc::downgrade(&watch);
        watches.on_freshness(move || {
            let freshness = started.upgrade().map(|watch| watch.freshness());
            if matches!(freshness, Some(Freshness::Failed(fault)) if fault.reason == Reason::KindNotServed) {
                tracing::warn!("the hub lacks the CRD of {}: {INSTALL_CRDS}", K::kind(&()));
            }
        });
        Self { watch, watches, served: Served::of::<K>() }
    }

    /// `listener` hears only what happens from now on.
    pub fn subscribe(&self, listener: impl Fn(&Event<K>) + Send + Sync + 'static) {
        self.watches.subscribe(listener);
    }

    pub fn get(&self, name: &str) -> Option<Arc<K>> {
        self.watch.get(&ObjectName::global(name))
    }

    pub fn all(&self) -> Vec<Arc<K>> {
        self.watch.all().into_iter().map(|(_, record)| record).collect()
    }

    /// The key of a record in a queue.
    pub fn key(&self, name: &str) -> ObjectRef {
        ObjectRef::new(&ClusterName::hub(), &self.served.gvk.kind, &ObjectName::global(name))
    }

    /// Applies `body`, which must hold the name and a precondition.
    pub async fn apply(
        &self,
        client: &Client,
        name: &str,
        mut body: Value,
    ) -> Result<(), ApiError> {
        body["apiVersion"] = self.served.gvk.api_version().into();
        body["kind"] = self.served.gvk.kind.name().into();
        let path = self.served.object(&ObjectName::global(name));
        self.watch.put(&client.apply(&path, &body, false).await?);
        Ok(())
    }

    /// Returns it as the server has made it.
    pub async fn create(&self, client: &Client, record: &K) -> Result<K, ApiError>
    where
        K: Serialize,
    {
        let collection = self.served.collection(&record.namespace().unwrap_or_default());
        let reply = client.create(&collection, &serde_json::json!(record), false).await?;
        self.watch.put(&reply);
        decode(&reply)
    }

    /// Puts Weir's finalizer on `record`, or takes it off.
    pub async fn hold(&self, client: &Client, record: &K, held: bool) -> Result<(), ApiError> {
        let others = record.finalizers().iter().map(String::as_str).filter(|it| *it != FINALIZER);
        let finalizers = others.chain(held.then_some(FINALIZER)).collect::<Vec<_>>();
        let (path, version) = (self.path(record), record.resource_version().unwrap_or_default());
        self.watch
            .put(&client.set(&path, &version, &[("/metadata/finalizers", &finalizers)]).await?);
        Ok(())
    }

    pub async fn drop_annotation(
        &self,
        client: &Client,
        record: &K,
        key: &str,
    ) -> Result<(), ApiError> {
        let (path, version) = (self.path(record), record.resource_version().unwrap_or_default());
        self.watch.put(
            &client.amend(&path, &version, serde_json::json!({"annotations": {key: null}})).await?,
        );
        Ok(())
    }

    /// Deletes `record`, unless it has changed.
    pub async fn delete(&self, client: &Client, record: &K) -> Result<(), ApiError> {
        let [uid, version] =
            [record.uid(), record.resource_version()].map(Option::unwrap_or_default);
        match client.delete(&self.path(record), &uid, &version).await {
            // Its watch event is on its way.
            Err(error) if error.is_overtaken(&record.name_any()) => Ok(()),
            deleted => deleted,
        }
    }

    pub async fn write_status(
        &self,
        client: &Client,
        record: &K,
        status: &(impl Serialize + Sync),
    ) -> Result<(), ApiError> {
        let (name, version) = (name_of(record), record.resource_version().unwrap_or_default());
        self.watch.put(&client.set_status(&self.served, &name, &version, status).await?);
        Ok(())
    }

    fn path(&self, record: &K) -> String {
        self.served.object(&name_of(record))
    }
}

fn name_of(record: &impl ResourceExt) -> ObjectName {
    ObjectName::new(&record.namespace().unwrap_or_default(), &record.name_any())
}

/// What follows a write to a record that failed.
pub fn setback(record: &ObjectRef, error: &ApiError) -> Next {
    // A record that has changed or gone is no news: its watch event is on its way.
    if !error.is_conflict() && !error.is_absent(&record.name.name) {
        tracing::warn!(kind = %record.kind, name = %record.name, %error, "cannot write to the hub");
    }
    Next::Retry
}

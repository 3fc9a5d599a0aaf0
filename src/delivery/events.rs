//! Warning Events. Each is named by its content, so that a restart does not repeat it.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use k8s_openapi::{api::core::v1::Event, jiff::Timestamp};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{
    api::{
        digest,
        id::{ClusterName, Gvk, ObjectName},
    },
    cluster::{ApiError, Client, Cluster, Mandate, client::MANAGER, discovery::Served},
    runtime::{
        Tasks,
        queue::{Gauged, Key, Next, Note, Queue, Urgency},
    },
};

/// Events are a courtesy, and must not crowd out other writes.
const LANE_CAP: usize = 1;

/// Past this many, what was posted is forgotten. That costs a read for each that comes again.
const REMEMBERED: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Warning {
    pub cluster: ClusterName,
    pub gvk: Gvk,
    pub object: ObjectName,
    pub uid: Box<str>,
    pub reason: String,
    pub message: String,
}

impl Key for Arc<Warning> {
    type Lane = ClusterName;

    fn lane(&self) -> ClusterName {
        self.cluster.clone()
    }
}

/// The cluster, and the right to write there.
type Way = (Arc<Cluster>, Mandate);

impl Note for Way {
    fn merge(&mut self, later: Self) {
        *self = later;
    }
}

pub struct EventWriter {
    posted: Mutex<HashSet<u64>>,
    hasher: RandomState,
    queue: Arc<Queue<Arc<Warning>, Way>>,
}

impl EventWriter {
    pub fn start(tasks: &Tasks) -> Self {
        let queue = Queue::new("event", LANE_CAP);
        queue.serve(tasks, |warning: Arc<Warning>, (cluster, mandate): Way| async move {
            if let Some(client) = cluster.writer(&mandate)
                && let Err(error) = write(&client, &warning).await
            {
                tracing::debug!(cluster = %cluster.name, %error, "cannot write an Event");
            }
            Next::Done
        });
        Self { posted: Mutex::default(), hasher: RandomState::new(), queue }
    }

    /// Returns whether it is news. It is tried once, and only under `mandate`.
    pub fn post(&self, cluster: &Arc<Cluster>, mandate: &Mandate, warning: Warning) -> bool {
        if !mandate.is_valid() {
            return false;
        }
        let mut posted = self.posted.lock();
        if posted.len() >= REMEMBERED {
            posted.clear();
        }
        let is_news = posted.insert(self.hasher.hash_one(&warning));
        if is_news {
            self.queue.add(Arc::new(warning), (cluster.clone(), mandate.clone()), Urgency::Resync);
        }
        is_news
    }

    pub fn queue(&self) -> Arc<dyn Gauged> {
        self.queue.clone()
    }
}

async fn write(client: &Client, warning: &Warning) -> Result<(), ApiError> {
    let Warning { gvk, object, uid, reason, message, .. } = warning;
    let name = format!("weir.{}", digest::hash(format!("{uid}/{reason}/{message}").as_bytes(), 12));
    let namespace = if object.is_namespaced() { &object.namespace } else { "default" };
    let events = Served::of::<Event>();
    if client.find::<IgnoredAny>(&events, &ObjectName::new(namespace, &name)).await?.is_some() {
        return Ok(());
    }
    let now = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let event = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": name},
        "involvedObject": {
            "apiVersion": gvk.api_version(),
            "kind": gvk.kind.name(),
            "namespace": object.namespace,
            "name": object.name,
            "uid": uid,
        },
        "type": "Warning",
        "reason": reason,
        "message": message,
        "source": {"component": MANAGER},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    client.create(&events.collection(namespace), &event, false).await.map(drop)
}

//! The collector: lets delivery delete a copy only on proof.
//!
//! Delivery reports the copies that a plan from the caches does not want, whether their source
//! went a moment ago or while Weir was down. The collector has the source planned again from live
//! reads, in its own cluster's lane. A copy goes only if neither plan wants it.
//!
//! A standby does the same, though it deletes nothing: only a live read tells the end of a kind from
//! that of its objects.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::Hub;
use crate::{
    api::{
        condition::Fault,
        id::{ClusterName, ObjectRef},
    },
    delivery::Delivery,
    plan::{Origin, OwnerKind, Plan},
    runtime::queue::{Gauged, Next, Note, Queue, Urgency},
    telemetry::change::Change,
};

/// Proofs in flight for one upstream.
const LANE_CAP: usize = 8;

/// A reconciler whose copies are collected.
pub trait Prover: Send + Sync + 'static {
    /// The source's plan, from live reads. `None` if it is too early to tell.
    fn prove(
        &self,
        source: &ObjectRef,
        change: &Change,
    ) -> impl Future<Output = Result<Option<Plan>, Fault>> + Send;
}

pub struct Collector {
    queue: Arc<Queue<ObjectRef, Change>>,
}

impl Note for Change {
    fn merge(&mut self, later: Self) {
        if later.trigger() > self.trigger() {
            *self = later;
        }
    }
}

impl Collector {
    pub fn new(name: &'static str) -> Self {
        Self { queue: Queue::new(name, LANE_CAP) }
    }

    pub fn serve(
        &self,
        hub: &Hub,
        by: OwnerKind,
        prover: Arc<impl Prover>,
        delivery: Arc<Delivery>,
    ) {
        let share = hub.share().clone();
        self.queue.serve(&hub.tasks, move |source, change| {
            let (prover, delivery, leads) = (prover.clone(), delivery.clone(), share.mandate(&source.cluster).is_valid());
            async move { collect(&*prover, &delivery, &Origin { by, source }, &change, leads).await }
        });
    }

    /// Takes note that `source` has copies that need proof after `delay`.
    pub fn suspect(&self, source: &ObjectRef, change: &Change, delay: Duration) {
        self.queue.add_after(delay, source.clone(), change.clone(), Urgency::Fresh);
    }

    pub fn forget(&self, cluster: &ClusterName) {
        self.queue.drop_lane(cluster);
    }

    pub fn queue(&self) -> Arc<dyn Gauged> {
        self.queue.clone()
    }
}

async fn collect(
    prover: &impl Prover,
    delivery: &Delivery,
    origin: &Origin,
    change: &Change,
    leads: bool,
) -> Next {
    let later = || delivery.proof_in(origin).map_or(Next::Done, Next::After);
    if later() != Next::After(Duration::ZERO) {
        return later();
    }
    let began = SystemTime::now();
    let Some(proof) = prover.prove(&origin.source, change).await.transpose() else {
        return Next::Retry;
    };
    if delivery.prune(origin, proof.as_ref().map_err(Fault::clone), change) {
        return Next::Retry;
    }
    if leads {
        let is_wanted = proof.is_ok_and(|plan| !plan.wanted.is_empty());
        change.step_since("confirm", &origin.source, began).end(Ok(if is_wanted {
            "current"
        } else {
            "unwanted"
        }));
    }
    later()
}

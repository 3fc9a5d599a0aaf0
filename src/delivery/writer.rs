//! Keeps the one write that each source waits for, and sends it in the source's own cluster's lane.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::record;
use crate::{
    api::{
        condition::Fault,
        id::{ClusterName, ObjectRef},
    },
    cluster::{Client, Cluster, pace},
    runtime::{
        Tasks,
        queue::{Gauged, Next, Queue, Urgency},
    },
    telemetry::change::Change,
};

pub trait SourceWrite: Clone + Send + Sync + 'static {
    /// Writes for one source within this long become one.
    const DELAY: Duration;

    fn cluster(&self) -> &Arc<Cluster>;

    fn change(&self) -> &Change;

    /// Whether it asks for the same as `old`, which may have `landed` at a resourceVersion.
    fn repeats(&self, old: &Self, landed: Option<&str>) -> bool;

    /// One attempt, after `failures` others.
    fn send(
        &self,
        client: &Client,
        source: &ObjectRef,
        failures: u32,
    ) -> impl Future<Output = Result<Sent, Fault>> + Send;
}

pub enum Sent {
    /// At this resourceVersion. If the source still differs there, the server has dropped or
    /// changed a field, and writing again would not help.
    Landed(Box<str>),
    /// The source has moved on, and its watch event brings a new plan.
    Overtaken,
    /// Nothing need be remembered of it.
    Done,
    /// It lost a race, and no new plan need follow.
    Again,
}

struct Slot<W> {
    write: W,
    landed: Option<Box<str>>,
    fault: Option<Fault>,
    failures: u32,
}

pub struct SourceWriter<W> {
    slots: Mutex<HashMap<ObjectRef, Slot<W>>>,
    queue: Arc<Queue<ObjectRef>>,
    on_news: Box<dyn Fn(&ObjectRef) + Send + Sync>,
}

impl<W: SourceWrite> SourceWriter<W> {
    /// `on_news` hears of each source whose write begins or ceases to fail.
    pub fn start(
        name: &'static str,
        tasks: &Tasks,
        on_news: impl Fn(&ObjectRef) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let writer = Arc::new(Self {
            slots: Mutex::default(),
            queue: Queue::new(name, pace::FIRST_WINDOW),
            on_news: Box::new(on_news),
        });
        let this = writer.clone();
        writer.queue.serve(tasks, move |source, ()| this.clone().work(source));
        writer
    }

    /// Takes `write` in place of any that waits. Returns why the last one failed, if it did.
    pub fn set(&self, source: &ObjectRef, write: Option<W>) -> Option<Fault> {
        let mut slots = self.slots.lock();
        let old = slots.remove(source);
        let write = write?;
        let slot = match old {
            Some(old) if write.repeats(&old.write, old.landed.as_deref()) => old,
            old => {
                self.queue.add_after(W::DELAY, source.clone(), (), Urgency::Fresh);
                let (fault, failures) =
                    old.map(|old| (old.fault, old.failures)).unwrap_or_default();
                Slot { write, landed: None, fault, failures }
            }
        };
        slots.entry(source.clone()).insert_entry(slot).get().fault.clone()
    }

    /// Whether a write for `source` has yet to land.
    pub fn is_due(&self, source: &ObjectRef) -> bool {
        self.slots.lock().get(source).is_some_and(|slot| slot.landed.is_none())
    }

    /// Whether a write that passes `test` has yet to land in `cluster`.
    pub fn has_due(&self, cluster: &ClusterName, test: impl Fn(&W) -> bool) -> bool {
        self.slots.lock().iter().any(|(source, slot)| {
            source.cluster == *cluster && slot.landed.is_none() && test(&slot.write)
        })
    }

    pub fn forget(&self, cluster: &ClusterName) {
        self.queue.drop_lane(cluster);
        self.slots.lock().retain(|source, _| source.cluster != *cluster);
    }

    pub fn queue(&self) -> Arc<dyn Gauged> {
        self.queue.clone()
    }

    async fn work(self: Arc<Self>, source: ObjectRef) -> Next {
        let Some((write, failures)) = self.begin(&source) else { return Next::Done };
        let Some(client) = write.cluster().writer(&write.cluster().warrant()) else {
            return Next::Retry;
        };
        let outcome = write.send(&client, &source, failures).await;
        self.queue.set_cap(&source.cluster, client.window());
        self.end(&source, &write, outcome)
    }

    /// The write that waits, and how many have failed before it.
    fn begin(&self, source: &ObjectRef) -> Option<(W, u32)> {
        let mut slots = self.slots.lock();
        let slot = slots.get(source).filter(|slot| slot.landed.is_none())?;
        if slot.write.cluster().warrant().is_valid() {
            return Some((slot.write.clone(), slot.failures));
        }
        // An election has every source planned again.
        slots.remove(source);
        None
    }

    fn end(&self, source: &ObjectRef, write: &W, outcome: Result<Sent, Fault>) -> Next {
        let fault = outcome.as_ref().err().cloned();
        let mut slots = self.slots.lock();
        let Some(slot) = slots.get_mut(source) else { return Next::Done };
        if matches!(outcome, Ok(Sent::Again)) {
            return Next::Retry;
        }
        slot.failures = if fault.is_some() { slot.failures + 1 } else { 0 };
        let is_news = std::mem::replace(&mut slot.fault, fault.clone()) != fault;
        // A plan may have put another write in its place meanwhile.
        match outcome.ok().filter(|_| slot.write.repeats(write, None)) {
            Some(Sent::Landed(version)) => slot.landed = Some(version),
            Some(Sent::Done) => _ = slots.remove(source),
            _ => {}
        }
        drop(slots);
        if let Some(fault) = &fault {
            record(write.cluster(), write.change(), source, Err(fault), is_news);
        }
        if is_news {
            (self.on_news)(source);
        }
        if fault.is_some() { Next::Retry } else { Next::Done }
    }
}

//! Calls for a new wiring whenever something that it rests on has changed.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::{Duration, Instant},
};

use kube::ResourceExt;

use super::{DEBOUNCE, Steward};
use crate::{
    api::owner::Owning,
    plan::Owner,
    reconcile::owner::{Ticket, charter::are_alike},
    runtime::{cache::Event, queue::Urgency},
};

/// Watches that start together become ready within moments, and share a wiring. The replies of a
/// source's edges likewise share a plan.
pub const SETTLE: Duration = Duration::from_millis(10);

/// A wiring costs time for each member. While many of them join or fail, that takes a tenth of the time.
const REST: u32 = 9;
const LONGEST_REST: Duration = Duration::from_millis(500);

impl<K: Owning> Steward<K> {
    /// Runs `rewire` now, and after each change to the owners, the members, the mandate or an
    /// outlet. It never runs twice at once.
    pub fn follow(self: &Arc<Self>, rewire: impl Fn(&Ticket) + Send + 'static) {
        let this = self.clone();
        self.records().subscribe(move |event| this.hear(event));
        let this = self.clone();
        self.hub.members.subscribe(move |_| this.outdate());
        let this = self.clone();
        self.hub.mandate().on_grant(move || this.outdate());
        let this = self.clone();
        self.hub.share().on_change(move || this.outdate());
        let this = self.clone();
        self.hub.peers.subscribe(move || {
            for name in this.records().watch.names(None) {
                this.wake(&this.owner(&name.name));
            }
        });
        let this = self.clone();
        self.hub.share().on_grant(move || {
            this.elected.store(true, SeqCst);
            this.outdate();
        });
        let this = self.clone();
        self.hub.registry.subscribe(move |_| this.outdate());
        let this = self.clone();
        self.delivery.subscribe_to_outlets(move || this.outdate());
        let (this, tasks) = (self.clone(), &self.hub.tasks);
        tasks.running.spawn(tasks.stop.clone().run_until_cancelled_owned(async move {
            loop {
                let (ticket, began) = (this.backlog.ticket(), Instant::now());
                this.outdated.lock().take();
                rewire(&ticket);
                drop(ticket);
                tokio::time::sleep((began.elapsed() * REST).min(LONGEST_REST)).await;
                this.rewire.notified().await;
                tokio::time::sleep(SETTLE).await;
            }
        }));
    }

    /// Calls for a new wiring.
    pub fn outdate(&self) {
        *self.outdated.lock() = Some(self.backlog.ticket());
        self.rewire.notify_one();
    }

    fn hear(&self, event: &Event<K>) {
        let Event::Object { object, old, new, .. } = event else { return self.outdate() };
        self.queue.add_after(DEBOUNCE, (*object).clone(), (), Urgency::Fresh);
        if !old.zip(*new).is_some_and(|(old, new)| are_alike(old, new)) {
            self.outdate();
        }
    }

    /// Whether this process has been elected, and has yet to [`Self::take_over`].
    pub fn is_taking_over(&self) -> bool {
        self.elected.load(SeqCst)
    }

    /// What the last leader held stays held, though this process may have judged it otherwise.
    /// Returns the owners that this concerns, or `None` if there has been no election.
    pub fn take_over(&self) -> Option<Vec<Owner>> {
        self.is_taking_over().then_some(())?;
        let has_tripped =
            |it: &Arc<K>| it.status().is_some_and(|it| it.held_deletions.generation.is_some());
        let tripped = self.records().all().into_iter().filter(has_tripped);
        let owners: Vec<_> = tripped.map(|it| self.owner(&it.name_any())).collect();
        for owner in &owners {
            self.delivery.doubt(owner);
        }
        self.elected.store(false, SeqCst);
        Some(owners)
    }

    /// Whether the owners and the members are known well enough to delete by them.
    pub fn may_prove(&self) -> bool {
        self.records().watch.readiness().and(self.hub.members.watch.readiness()).is_ok()
            && !self.is_taking_over()
    }
}

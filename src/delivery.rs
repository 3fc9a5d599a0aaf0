//! The only code that writes copies, for every reconciler.
//!
//! A reconciler opens an [`Outlet`] for each edge and kind that it writes, and hands in a
//! [`Plan`] for each [`Origin`]. Delivery compares the plan with what its watches see, queues a
//! job in the edge's lane for each difference, and answers at once with a [`Report`]. Whenever
//! that report may have changed, it tells its subscribers, who hand the plan in again.
//!
//! Copies that a plan does not want are only reported. They go when the breaker has let them pass
//! ([`Delivery::pass`]) and the reconciler has confirmed the plan by a live read ([`Delivery::prune`]).

mod adopt;
mod apply;
mod autoscaler;
mod book;
mod breaker;
mod compare;
mod contents;
mod contest;
mod copy;
mod courier;
mod events;
mod holds;
mod job;
mod outlet;
mod preview;
mod prune;
mod record;
mod send;
mod status;
#[cfg(test)]
mod tests;
mod worker;
mod writer;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::{Mutex, RwLock};
use prometheus_client::metrics::histogram::Histogram;

use self::{autoscaler::Autoscaler, book::Book, breaker::Breaker, job::JobKey};
pub use self::{
    breaker::{Demand, Limits, Ruling},
    copy::{LiveCopy, LiveNamespace},
    courier::Courier,
    events::{EventWriter, Warning},
    holds::HoldWrite,
    outlet::Outlet,
    preview::{Preview, Verb},
    record::record,
    status::StatusWrite,
    writer::{SourceWrite, SourceWriter},
};
use crate::{
    api::{
        condition::Fault,
        id::{ClusterName, Kind, ObjectName, ObjectRef, Tenants},
    },
    cluster::{Cluster, Share, client::Detail, pace},
    plan::{
        Known, Origin, Owner, OwnerKind, Plan, kinds,
        marks::{Installation, Provenance},
    },
    runtime::{
        Tasks,
        cache::{Event, Via},
        queue::{Gauged, Queue, Urgency},
        watch::{Selection, Watches},
    },
    telemetry::{
        change::{Cause, Change, Trigger},
        seconds_histogram,
    },
};

/// How far one wanted copy is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Synced,
    Pending,
    /// By something that holds up a whole edge, kind or upstream.
    Blocked(Fault),
    Failed(Fault),
}

/// Where a plan stands.
#[derive(Default)]
pub struct Report {
    /// For each of the plan's wanted objects, in order.
    pub wanted: Vec<(Outcome, Known<Arc<LiveCopy>>)>,
    pub unwanted: Vec<Unwanted>,
    /// Unwanted copies that are being deleted, and that something on the edge keeps.
    pub terminating: Vec<(Owner, ObjectRef)>,
    /// How soon some copy needs [`Delivery::prune`].
    pub proof_in: Option<Duration>,
    /// The owners that have a copy, even one that is being deleted.
    pub owners: Vec<Owner>,
    /// Some copy belongs to an owner whose wishes are unknown.
    pub holds_copies: bool,
    /// The change that was written last, while a status may still return for it.
    pub last_change: Option<Change>,
}

/// A copy that is still to go.
pub struct Unwanted {
    pub place: ObjectRef,
    pub owner: Owner,
    pub fault: Option<Fault>,
    /// It waits for the breaker.
    pub inferred: bool,
    /// Why its edge is out of reach.
    pub blocked: Option<Fault>,
}

type Listener = Box<dyn Fn(&Origin, Cause) + Send + Sync>;

pub struct Delivery {
    installation: Installation,
    copies: Watches<LiveCopy>,
    autoscalers: Watches<Autoscaler>,
    pub namespaces: Watches<LiveNamespace>,
    book: Mutex<Book>,
    breaker: Mutex<Breaker>,
    share: Share,
    /// Those whose copies the watches select. They are ahead of the share's while that changes.
    tenants: Arc<RwLock<Tenants>>,
    queue: Arc<Queue<Arc<JobKey>>>,
    listeners: RwLock<Vec<Listener>>,
    /// From a source's watch event to an edge's reply.
    pub propagation: Histogram,
}

impl Delivery {
    pub fn start(installation: &Installation, share: &Share, tasks: &Tasks) -> Arc<Self> {
        let (for_copies, for_namespaces) = (installation.clone(), installation.clone());
        let tenants = Arc::new(RwLock::new(share.tenants()));
        let watched = tenants.clone();
        let delivery = Arc::new(Self {
            installation: installation.clone(),
            copies: Watches::new(Detail::Whole, move |raw| {
                // A reply may show one that no watch would ever take back.
                let copy = LiveCopy::decode(&raw, &for_copies)?;
                Ok(copy.filter(|it| watched.read().has(&it.marks.from.source.cluster)))
            }),
            namespaces: Watches::new(Detail::Metadata, move |raw| {
                LiveNamespace::decode(&raw, &for_namespaces).map(Some)
            }),
            autoscalers: Watches::new(Detail::Whole, |raw| Autoscaler::decode(&raw)),
            book: Mutex::new(Book::new(share.clone())),
            breaker: Mutex::default(),
            share: share.clone(),
            tenants,
            queue: Queue::new("delivery", pace::FIRST_WINDOW),
            listeners: RwLock::default(),
            propagation: seconds_histogram(),
        });
        if let Tenants::Only(tenants) = share.tenants() {
            delivery.narrow(&tenants, true);
        }
        let this = delivery.clone();
        share.before_change(move |tenants, has_new| this.narrow(tenants, has_new));
        let this = delivery.clone();
        delivery.copies.subscribe(move |event| this.on_copy(event));
        let this = delivery.clone();
        delivery.namespaces.subscribe(move |event| this.on_namespace(event));
        let this = delivery.clone();
        delivery.autoscalers.subscribe(move |event| this.on_autoscaler(event));
        let this = delivery.clone();
        delivery.queue.serve(tasks, move |key, ()| this.clone().work(key));
        delivery
    }

    /// `listener` hears of each origin whose report may have changed. It must only take note.
    /// A change to a whole outlet is not among them: see [`Outlet::epoch`].
    pub fn subscribe(&self, listener: impl Fn(&Origin, Cause) + Send + Sync + 'static) {
        self.listeners.write().push(Box::new(listener));
    }

    /// `listener` hears whenever some outlet's epoch may have changed.
    pub fn subscribe_to_outlets(&self, listener: impl Fn() + Clone + Send + Sync + 'static) {
        self.copies.on_freshness(listener.clone());
        self.namespaces.on_freshness(listener.clone());
        self.autoscalers.on_freshness(listener);
    }

    /// Watches our copies of `kind` on `cluster`, for as long as the outlet is kept.
    pub fn open(
        &self,
        cluster: &Arc<Cluster>,
        kind: &Kind,
        version: Option<Arc<str>>,
    ) -> Arc<Outlet> {
        let mut book = self.book.lock();
        if let Some(open) = book.outlets.find(cluster, kind, version.as_deref()) {
            return open;
        }
        let ours = Selection::of_kind(kind.clone(), version.clone());
        let ours = Selection { labels: self.installation.label_query(), ..ours };
        let outlet = Arc::new(Outlet {
            cluster: cluster.clone(),
            kind: kind.clone(),
            version,
            copies: self.copies.start(cluster, ours),
            autoscalers: kinds::may_scale(kind)
                .then(|| self.autoscalers.start(cluster, Autoscaler::all())),
            namespaces: self.namespaces.start(cluster, Selection::all(Kind::namespace().at("v1"))),
        });
        book.outlets.insert(&outlet);
        outlet
    }

    /// Takes `plan` in place of the origin's last one. It never waits for an edge.
    pub fn deliver(&self, origin: &Origin, plan: &Plan, change: &Change) -> Report {
        self.book.lock().revise(origin, plan, change, &mut |key| self.enqueue(key, change))
    }

    /// Drops the jobs of an origin that this process no longer answers for. Its copies stay.
    pub fn abandon(&self, origin: &Origin) {
        self.book.lock().abandon(origin);
    }

    /// The owner's inferred deletions. Call it only when all of the owner's sources have been planned,
    /// so that it counts a whole pass.
    pub fn demand(&self, owner: &Owner, counts_copies: bool) -> Demand {
        self.book.lock().demand(owner, counts_copies)
    }

    /// Has the breaker decide on the sum of all replicas' demands.
    pub fn weigh(&self, owner: &Owner, demand: &Demand, limits: &Limits) -> Ruling {
        self.breaker.lock().weigh(owner, demand, limits)
    }

    /// Releases the deletions of the demand with this token, if it was one of this process's last.
    pub fn pass(&self, owner: &Owner, token: u64) {
        let cleared = self.book.lock().pass(owner, token);
        for origin in cleared {
            self.announce_progress(&origin);
        }
    }

    /// Leaves all of the owner's deletions to the breaker. Its sources must then be planned again.
    pub fn doubt(&self, owner: &Owner) {
        self.book.lock().doubt(owner);
    }

    /// The same for the deletions of one origin.
    pub fn doubt_source(&self, origin: &Origin) {
        self.book.lock().doubt_source(origin);
    }

    pub fn held(&self) -> BTreeMap<Owner, u32> {
        self.breaker.lock().held.clone()
    }

    pub fn forget_owner(&self, owner: &Owner) {
        self.breaker.lock().forget(owner);
        self.book.lock().forget_owner(owner);
    }

    /// How soon some copy of the origin's needs [`Delivery::prune`].
    pub fn proof_in(&self, origin: &Origin) -> Option<Duration> {
        self.book.lock().proof_in(origin)
    }

    /// Removes the copies that neither the last plan nor `confirmed` wants. `confirmed` was made
    /// from a live read; an error says why there could be none. It also lets the writes pass that
    /// waited for it. Returns whether some are left.
    pub fn prune(&self, origin: &Origin, confirmed: Result<&Plan, Fault>, change: &Change) -> bool {
        let enqueue = &mut |key| self.enqueue(key, change);
        let (left, news) = self.book.lock().condemn(origin, confirmed, change, enqueue);
        if news {
            self.announce_progress(origin);
        }
        left
    }

    /// The sources that have copies, or jobs to make some.
    pub fn sources(&self, by: OwnerKind, test: impl Fn(&ObjectRef) -> bool) -> Vec<ObjectRef> {
        let book = self.book.lock();
        let origins = book.origins().filter(|origin| origin.by == by && test(&origin.source));
        origins.map(|origin| origin.source.clone()).collect()
    }

    /// The origin's copies, as they were last seen.
    pub fn copies_of(&self, origin: &Origin) -> Vec<(ObjectRef, Arc<LiveCopy>)> {
        self.book.lock().copies_of(origin)
    }

    /// Whether a request for the origin's copy at `place` may be in flight.
    pub fn is_busy(&self, origin: &Origin, place: &ObjectRef) -> bool {
        self.queue.is_running(&Arc::new(JobKey { origin: origin.clone(), place: place.clone() }))
    }

    /// Whether `owner` is known to have nothing left to remove through `outlet`. Only copies that
    /// pass `counts` matter.
    pub fn is_clear(
        &self,
        owner: &Owner,
        outlet: &Outlet,
        counts: impl Fn(&Provenance) -> bool,
    ) -> bool {
        if outlet.lacks_kind() {
            return true;
        }
        let book = self.book.lock();
        let remains = |(name, copy): (_, Arc<LiveCopy>)| {
            let (from, place) = (&copy.marks.from, outlet.place(&name));
            from.owner == *owner
                && !copy.is_deleting()
                && counts(from)
                && !book.is_spared(&from.origin(), &place)
        };
        outlet.readiness().is_ok()
            && !book.is_writing(owner, &outlet.cluster.name)
            && !outlet.copies.all().into_iter().any(remains)
    }

    /// Drops all that is known of a cluster that has left.
    pub fn forget(&self, cluster: &ClusterName) {
        self.queue.drop_lane(cluster);
        self.book.lock().forget(cluster);
    }

    pub fn queue(&self) -> Arc<dyn Gauged> {
        self.queue.clone()
    }

    fn narrow(&self, tenants: &BTreeSet<ClusterName>, has_new: bool) {
        *self.tenants.write() = Tenants::Only(Arc::new(tenants.clone()));
        self.copies.narrow(&Installation::upstream_query(tenants), has_new);
    }

    fn enqueue(&self, key: JobKey, change: &Change) {
        let fresh = change.trigger() >= Trigger::Copy;
        self.queue.add(Arc::new(key), (), if fresh { Urgency::Fresh } else { Urgency::Resync });
    }

    fn on_copy(&self, event: &Event<LiveCopy>) {
        let Event::Object { object, old, new, via } = event else { return };
        let digest = new
            .map(|it| &*it.marks.digest)
            .filter(|it| old.is_none_or(|old| *old.marks.digest != **it));
        let [old, new] = [old, new].map(|copy| copy.map(|copy| copy.marks.from.origin()));
        let is_echo = new.as_ref().is_some_and(|origin| {
            let mut book = self.book.lock();
            book.note_copy(origin, object);
            digest.is_some_and(|it| book.is_sending(origin, object, it))
        });
        let trigger = match via {
            Via::List => Trigger::Resync,
            Via::Watch if !is_echo => Trigger::Copy,
            // The watch often shows a write of Weir's before its reply does.
            Via::Watch | Via::Reply => Trigger::Progress,
        };
        let cause = Cause::now(trigger, (*object).clone());
        for origin in new.iter().chain(old.iter().filter(|old| Some(*old) != new.as_ref())) {
            self.announce(origin, &cause);
        }
    }

    fn on_namespace(&self, event: &Event<LiveNamespace>) {
        let Event::Object { object, .. } = event else { return };
        let waiting = self.book.lock().take_waiting(object);
        for origin in waiting {
            self.announce_progress(&origin);
        }
    }

    fn on_autoscaler(&self, event: &Event<Autoscaler>) {
        let Event::Object { object, old, new, .. } = event else { return };
        for target in old.iter().chain(new).filter(|_| old != new) {
            let place = ObjectRef::new(
                &object.cluster,
                &target.kind,
                &ObjectName::new(&object.name.namespace, &target.name),
            );
            let copy = self.book.lock().outlets.holding(&place);
            if let Some((_, copy)) = copy {
                self.announce(
                    &copy.marks.from.origin(),
                    &Cause::now(Trigger::Copy, (*object).clone()),
                );
            }
        }
    }

    fn announce_progress(&self, origin: &Origin) {
        self.announce(origin, &Cause::now(Trigger::Progress, origin.source.clone()));
    }

    /// Never call it with the book locked.
    fn announce(&self, origin: &Origin, cause: &Cause) {
        for listener in self.listeners.read().iter() {
            listener(origin, cause.clone());
        }
    }
}

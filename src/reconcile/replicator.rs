//! Carries out Mirrors.
//!
//! | Step | Module | Pure |
//! | --- | --- | --- |
//! | Mirrors and members become routes | [`rule`], [`routes`] | yes |
//! | Routes open watches, and say what to plan again | [`wiring`], [`feeds`], [`rewire`] | |
//! | A source becomes a plan, which delivery takes | [`planner`] | yes |
//! | The copies' status returns to the source | [`echo`] | yes |
//! | Unwanted copies are confirmed for the collector | [`proof`] | |
//! | Reports add up to the Mirror's status | [`ledger`], [`summary`] | yes |
//! | The Mirror's finalizer and status are written | [`steward`] | |

mod echo;
mod feeds;
mod ledger;
mod planner;
mod proof;
mod rewire;
mod routes;
mod rule;
mod steward;
mod summary;
mod wiring;
mod work;

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Weak},
    time::{Duration, Instant, SystemTime},
};

use k8s_openapi::jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use self::{
    ledger::{Ledger, Tallies},
    planner::Draft,
    wiring::Wiring,
    work::{Backlog, Work},
};
use super::{Hub, gc::Collector};
use crate::{
    api::{
        id::ObjectRef,
        mirror::{Mirror, Problem},
    },
    cluster::client::Detail,
    delivery::{Delivery, LiveNamespace, Report, StatusWrite, StatusWriter},
    plan::{Origin, Owner, OwnerKind, source::Source},
    runtime::{
        cache::{Event, Via},
        queue::{Gauged, Next, Queue, Urgency},
        request::Request,
        watch::Watches,
    },
    telemetry::change::{Cause, Change, Trigger},
};

/// Plans in flight for one upstream. They wait for nothing.
const LANE_CAP: usize = 4;
const STEWARDS: usize = 4;

/// Watches that start together become ready within moments, and share a wiring.
const SETTLE: Duration = Duration::from_millis(10);

pub struct Replicator {
    hub: Arc<Hub>,
    delivery: Arc<Delivery>,
    statuses: Arc<StatusWriter>,
    collector: Collector,
    sources: Watches<Source>,
    /// A plan holds the read lock from its first look to its last note.
    wiring: RwLock<Option<Arc<Wiring>>>,
    rewire: Notify,
    backlog: Backlog,
    ledger: Mutex<Ledger>,
    /// Since when each Mirror has had writes to come.
    busy_since: Mutex<HashMap<Owner, Instant>>,
    queue: Arc<Queue<Request, Work>>,
    stewards: Arc<Queue<ObjectRef>>,
}

impl Replicator {
    pub fn start(hub: &Arc<Hub>, delivery: &Arc<Delivery>) -> Arc<Self> {
        let installation = hub.installation.clone();
        let replicator = Arc::new_cyclic(|this: &Weak<Self>| {
            let this = this.clone();
            let on_status = move |source: &ObjectRef| {
                if let Some(this) = this.upgrade() {
                    this.enqueue(source, Cause::now(Trigger::Progress, source.clone()));
                }
            };
            Self {
                hub: hub.clone(),
                delivery: delivery.clone(),
                statuses: StatusWriter::start(&hub.tasks, on_status),
                collector: Collector::new(),
                sources: Watches::new(Detail::Whole, move |raw| {
                    Source::decode(raw.json, &raw.served.gvk.kind, raw.name, &installation)
                }),
                wiring: RwLock::default(),
                rewire: Notify::new(),
                backlog: Backlog::default(),
                ledger: Mutex::default(),
                busy_since: Mutex::default(),
                queue: Queue::new("replicator", LANE_CAP),
                stewards: Queue::new("mirror", STEWARDS),
            }
        });
        replicator.listen();
        replicator.serve();
        replicator
    }

    pub fn queues(&self) -> [Arc<dyn Gauged>; 4] {
        [self.queue.clone(), self.stewards.clone(), self.statuses.queue(), self.collector.queue()]
    }

    fn wiring(&self) -> Option<Arc<Wiring>> {
        self.wiring.read().clone()
    }

    fn listen(self: &Arc<Self>) {
        let this = self.clone();
        self.hub.mirrors.subscribe(move |event| this.on_mirror(event));
        let this = self.clone();
        self.hub.members.subscribe(move |_| this.rewire.notify_one());
        let this = self.clone();
        self.hub.registry.subscribe(move |_| this.rewire.notify_one());
        let this = self.clone();
        self.sources.subscribe(move |event| this.on_source(event));
        let this = self.clone();
        self.delivery.namespaces.subscribe(move |event| this.on_namespace(event));
        let this = self.clone();
        self.delivery.copies.subscribe(move |event| {
            if matches!(event, Event::Freshness) {
                this.rewire.notify_one();
            }
        });
        let this = self.clone();
        self.delivery.subscribe(move |origin, cause| {
            // What a list shows is planned with the wiring that follows it.
            if origin.by == OwnerKind::Mirror && cause.trigger != Trigger::Resync {
                this.enqueue(&origin.source, cause);
            }
        });
    }

    fn serve(self: &Arc<Self>) {
        let tasks = &self.hub.tasks;
        let this = self.clone();
        self.queue.serve(tasks, move |request: Request, work: Work| {
            let this = this.clone();
            async move {
                this.reconcile(&request.object(), work.cause);
                Next::Done
            }
        });
        let this = self.clone();
        self.stewards.serve(tasks, move |key, ()| this.clone().tend(key));
        self.collector.serve(tasks, OwnerKind::Mirror, self.clone(), self.delivery.clone());
        let this = self.clone();
        tasks.running.spawn(tasks.stop.clone().run_until_cancelled_owned(async move {
            loop {
                this.rewire();
                this.rewire.notified().await;
                tokio::time::sleep(SETTLE).await;
            }
        }));
    }

    fn enqueue(&self, source: &ObjectRef, cause: Cause) {
        let urgency = if cause.trigger >= Trigger::Copy { Urgency::Fresh } else { Urgency::Resync };
        self.queue.add(Request::of(source.clone()), Work { cause, backlog: None }, urgency);
    }

    fn on_mirror(&self, event: &Event<Mirror>) {
        if let Event::Object { object, old, new, .. } = event {
            self.stewards.add_after(steward::DEBOUNCE, (*object).clone(), (), Urgency::Fresh);
            if old.zip(*new).is_some_and(|(old, new)| routes::routes_alike(old, new)) {
                return;
            }
        }
        self.rewire.notify_one();
    }

    fn on_source(&self, event: &Event<Source>) {
        let Event::Object { object, old, new, via } = event else {
            return self.rewire.notify_one();
        };
        if *via == Via::List {
            return;
        }
        let mut cause = Cause::now(Trigger::Source, (*object).clone());
        cause.traceparent = new.or(*old).and_then(|source| source.traceparent.clone());
        // The server selects by labels, so only these can change whether the namespace is needed.
        let [old, new] = [old, new].map(|source| source.map(|source| &source.controller));
        if old != new && object.name.is_namespaced() {
            self.enqueue(
                &ObjectRef::namespace(&object.cluster, &object.name.namespace),
                cause.clone(),
            );
        }
        self.enqueue(object, cause);
    }

    fn on_namespace(&self, event: &Event<LiveNamespace>) {
        let Event::Object { object, old, new, via } = event else {
            return self.rewire.notify_one();
        };
        let [old, new] = [old, new].map(|namespace| namespace.map(|namespace| &namespace.labels));
        let Some(wiring) = self.wiring().filter(|_| old != new && *via != Via::List) else {
            return;
        };
        if let Some(feeds) = wiring.feeds.get(&object.cluster).filter(|it| it.namespaces.is_some())
        {
            let mut sources = feeds.objects(Some(&object.name.name), |_| true);
            sources.push((*object).clone());
            self.resync(sources, &self.backlog.ticket());
        }
    }

    fn reconcile(&self, source: &ObjectRef, cause: Cause) {
        let started = SystemTime::now();
        let wiring = self.wiring.read();
        let Some(wiring) = wiring.as_deref() else { return };
        let Some(draft) = planner::plan(&wiring.routes, wiring.inputs(&source.cluster), source)
        else {
            return self.record(source, Tallies::new(), &BTreeSet::new());
        };
        let change = Change::planned(cause, source, started);
        let origin = Origin { by: OwnerKind::Mirror, source: source.clone() };
        let report = self.delivery.deliver(&origin, &draft.plan, &change);
        if report.needs_proof {
            self.collector.suspect(source, &change);
        }

        let mut tallies = ledger::tally(source, &draft, &report);
        let (owner, write) = status_write(wiring, source, &draft, &report, change).unzip();
        let fault = self.statuses.set(source, write);
        if let Some((tally, fault)) = owner.and_then(|owner| tallies.get_mut(owner)).zip(fault) {
            tally.note(Problem::of_source(source, source, &fault));
        }
        self.record(source, tallies, &draft.plan.held);
    }

    fn record(&self, source: &ObjectRef, tallies: Tallies, held: &BTreeSet<Owner>) {
        let changed = self.ledger.lock().record(source, tallies, held);
        for owner in changed {
            let key = self.hub.mirrors.key(&owner.name);
            self.stewards.add_after(steward::DEBOUNCE, key, (), Urgency::Fresh);
        }
    }
}

/// The status that the source lacks, and the Mirror that brings it.
fn status_write<'a>(
    wiring: &Wiring,
    source: &ObjectRef,
    draft: &'a Draft,
    report: &Report,
    change: Change,
) -> Option<(&'a Owner, StatusWrite)> {
    let lead = echo::lead(draft, report)?;
    let feeds = wiring.feeds.get(&source.cluster)?;
    let served = feeds.served(&lead.gvk)?;
    let write = StatusWrite {
        status: echo::status(lead, draft, report, served.has_status, Timestamp::now())?,
        cluster: feeds.cluster.clone(),
        served,
        version: lead.source.version.clone(),
        change: report.last_change.clone().unwrap_or(change),
    };
    Some((&lead.owner, write))
}

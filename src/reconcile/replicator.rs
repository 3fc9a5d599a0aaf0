//! Carries out Mirrors.
//!
//! | Step | Module | Pure |
//! | --- | --- | --- |
//! | Mirrors and members become routes | [`rule`], [`routes`] | yes |
//! | Routes open watches, and say what to plan again | [`wiring`], [`feeds`], [`rewire`] | |
//! | A namespace is placed, staged and given its dependencies | [`cohort`] | yes |
//! | Those decisions are kept, and acted on | [`council`], [`steering`] | |
//! | A request runs | [`pass`], [`work`], [`view`] | |
//! | A source becomes a plan, which delivery takes | [`choice`], [`planner`] | yes |
//! | The source gets its status, finalizer and Events | [`echo`], [`holding`], [`notices`] | yes |
//! | Unwanted copies are confirmed for the collector | [`proof`] | |
//! | A member is let go | [`departure`] | |
//! | The commands ask what would happen | [`rehearsal`] | |

mod choice;
mod cohort;
mod council;
mod departure;
mod echo;
mod feeds;
mod holding;
mod notices;
mod pass;
mod planner;
mod proof;
pub mod rehearsal;
mod rewire;
mod routes;
mod rule;
mod steering;
mod view;
mod wiring;
mod work;

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use self::{
    cohort::Cohort,
    council::Council,
    wiring::{Watchers, Wiring},
    work::Work,
};
use super::{
    Hub,
    gc::Collector,
    owner::{SETTLE, Sight, Steward, Ticket},
};
use crate::{
    api::{id::ObjectRef, mirror::Mirror},
    delivery::{Delivery, HoldWrite, LiveNamespace, SourceWriter, StatusWrite},
    plan::{Owner, OwnerKind, source::Source},
    runtime::{
        cache::{Event, Via},
        queue::{Gauged, Next, Queue, Urgency},
        request::Request,
    },
    telemetry::change::{Cause, Trigger},
};

/// Plans in flight for one upstream. They wait for nothing.
const LANE_CAP: usize = 4;

/// A plan costs time for each edge, so in a large fleet more replies share one.
const FOR_EACH_MEMBER: Duration = Duration::from_micros(100);

const WHILE_DECIDING: Duration = Duration::from_millis(100);

pub struct Replicator {
    hub: Arc<Hub>,
    delivery: Arc<Delivery>,
    statuses: Arc<SourceWriter<StatusWrite>>,
    collector: Collector,
    holds: Arc<SourceWriter<HoldWrite>>,
    watchers: Watchers,
    /// A plan holds the read lock from its first look to its last note.
    wiring: RwLock<Option<Arc<Wiring>>>,
    queue: Arc<Queue<Request, Work>>,
    council: Arc<Council>,
    cohorts: Arc<Queue<Cohort, Option<Ticket>>>,
    /// The watch on some dependency has become ready, or ceased to be.
    doubts: Notify,
    /// What a watch saw of the sources whose copies have had to stay since.
    witnessed: Mutex<HashMap<ObjectRef, BTreeSet<Owner>>>,
    steward: Arc<Steward<Mirror>>,
}

impl Replicator {
    pub fn start(hub: &Arc<Hub>, delivery: &Arc<Delivery>) -> Arc<Self> {
        let replicator = Arc::new_cyclic(|this: &Weak<Self>| {
            let weak = this.clone();
            let summon = move |cohort: &Cohort| _ = weak.upgrade().map(|it| it.summon(cohort));
            let (this, council) =
                (this.clone(), Council::new(hub, delivery, Some(Box::new(summon))));
            let on_news = move |source: &ObjectRef| {
                if let Some(this) = this.upgrade() {
                    this.enqueue(source, Cause::now(Trigger::Progress, source.clone()));
                }
            };
            Self {
                hub: hub.clone(),
                delivery: delivery.clone(),
                statuses: SourceWriter::start("status", &hub.tasks, on_news.clone()),
                holds: SourceWriter::start("finalizer", &hub.tasks, on_news),
                collector: Collector::new("gc"),
                watchers: Watchers::new(&hub.installation, &council),
                council,
                cohorts: Queue::new("placement", LANE_CAP),
                doubts: Notify::new(),
                witnessed: Mutex::default(),
                wiring: RwLock::default(),
                queue: Queue::new("replicator", LANE_CAP),
                steward: Steward::new(
                    (OwnerKind::Mirror, "mirror"),
                    hub,
                    |hub| &hub.mirrors,
                    delivery,
                ),
            }
        });
        replicator.listen();
        replicator.serve();
        replicator
    }

    pub fn queues(&self) -> [Arc<dyn Gauged>; 6] {
        [
            self.queue.clone(),
            self.cohorts.clone(),
            self.steward.queue.clone(),
            self.statuses.queue(),
            self.holds.queue(),
            self.collector.queue(),
        ]
    }

    fn wiring(&self) -> Option<Arc<Wiring>> {
        self.wiring.read().clone()
    }

    fn listen(self: &Arc<Self>) {
        let this = self.clone();
        self.watchers.sources.subscribe(move |event| this.on_source(event));
        let this = self.clone();
        self.council.dependencies.subscribe(move |event| this.on_dependency(event));
        let this = self.clone();
        self.hub.rollouts.subscribe(move |event| this.on_rollout(event));
        let this = self.clone();
        self.delivery.namespaces.subscribe(move |event| this.on_namespace(event));
        let this = self.clone();
        self.watchers.holds.subscribe(move |event| match event {
            Event::Object { via: Via::List, .. } => {}
            Event::Object { object, .. } => {
                this.enqueue(object, Cause::now(Trigger::Progress, (*object).clone()));
            }
            Event::Freshness => this.steward.outdate(),
        });
        let this = self.clone();
        self.delivery.subscribe(move |origin, cause| {
            // What a list shows is planned with the wiring that follows it.
            if origin.by == OwnerKind::Mirror && cause.trigger != Trigger::Resync {
                this.stir(&origin.source);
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
                this.reconcile(&request.object(), &work);
                Next::Done
            }
        });
        let this = self.clone();
        self.cohorts.serve(tasks, move |cohort, ticket| this.clone().steer(cohort, ticket));
        tasks
            .running
            .spawn(tasks.stop.clone().run_until_cancelled_owned(self.clone().resolve_doubts()));
        let this = self.clone();
        self.steward.queue.serve(tasks, move |key, ()| this.clone().tend(key));
        self.collector.serve(&self.hub, OwnerKind::Mirror, self.clone(), self.delivery.clone());
        let this = self.clone();
        self.steward.follow(move |ticket| this.rewire(ticket));
    }

    async fn tend(self: Arc<Self>, key: ObjectRef) -> Next {
        let (owner, wiring) = (self.steward.owner(&key.name.name), self.wiring());
        let acts =
            wiring.as_ref().and_then(|it| it.routes.of(&owner)).is_some_and(|it| !it.is_held());
        if acts && self.council.is_deciding(&owner) {
            return Next::After(WHILE_DECIDING);
        }
        let sight = wiring.as_deref().and_then(|wiring| {
            let route = wiring.routes.of(&owner)?;
            Some(Sight {
                charter: route,
                ways: wiring.ways.get(&owner)?,
                members: &wiring.routes.members,
                clusters: &wiring.clusters,
                is_releasing: route
                    .recorded
                    .upstreams
                    .iter()
                    .any(|it| self.holds.has_due(it, |write| !write.held)),
            })
        });
        self.steward.tend(&key, sight).await
    }

    fn enqueue(&self, source: &ObjectRef, cause: Cause) {
        let urgency = if cause.trigger >= Trigger::Copy { Urgency::Fresh } else { Urgency::Resync };
        let members = u32::try_from(self.hub.members.watch.len()).unwrap_or_default();
        let delay = if cause.trigger == Trigger::Progress {
            SETTLE + FOR_EACH_MEMBER * members
        } else {
            Duration::ZERO
        };
        self.queue.add_after(
            delay,
            Request::of(source.clone()),
            Work { cause, backlog: None, witnessed: Vec::new() },
            urgency,
        );
    }

    fn on_source(&self, event: &Event<Source>) {
        let Event::Object { object, old, new, via } = event else { return self.steward.outdate() };
        if *via == Via::List {
            return;
        }
        let mut cause = Cause::now(Trigger::Source, (*object).clone());
        cause.traceparent = new.or(*old).and_then(|source| source.traceparent.clone());
        // The server selects by labels, so only these can change whether the source is selected.
        let [before, after] =
            [old, new].map(|it| it.map(|source| (&source.controller, source.is_deleting)));
        if before != after {
            if self
                .wiring()
                .is_some_and(|wiring| wiring.needs_recount(&object.cluster, old.is_none()))
            {
                self.steward.outdate();
            }
            if object.name.is_namespaced() {
                self.enqueue(
                    &ObjectRef::namespace(&object.cluster, &object.name.namespace),
                    cause.clone(),
                );
            }
        }
        self.stir(object);
        let lost = old
            .filter(|_| new.is_none())
            .and_then(|old| Some(self.wiring()?.routes.picking(object, old)));
        let work = Work { cause, backlog: None, witnessed: lost.unwrap_or_default() };
        self.queue.add(Request::of((*object).clone()), work, Urgency::Fresh);
    }

    fn on_namespace(&self, event: &Event<LiveNamespace>) {
        let Event::Object { object, old, new, via } = event else { return };
        let Some(wiring) = self.wiring().filter(|_| old != new && *via != Via::List) else {
            return;
        };
        let mut sources = wiring.guests_of(&object.cluster);
        if let Some(feeds) = wiring.feeds.get(&object.cluster).filter(|it| it.namespaces.is_some())
        {
            sources.extend(feeds.objects(Some(&object.name.name), |_| true));
            sources.push((*object).clone());
        }
        let ticket = self.steward.backlog.ticket();
        let cohorts = wiring.routes.all.iter().filter(|it| it.has_cohorts);
        let cohorts =
            cohorts.flat_map(|route| sources.iter().map(|it| Cohort::of(&route.owner, it)));
        let cohorts: BTreeSet<_> = cohorts.collect();
        cohorts.iter().filter(|it| self.council.has(it)).for_each(|it| self.summon(it));
        self.replan(sources, Some(&ticket));
    }
}

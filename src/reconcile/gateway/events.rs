//! Which tenants each change concerns.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Gateways,
    desk::Inbox,
    docket::{Claim, front_of},
    kinds::Sort,
    losses::Forget,
    object::{Body, Object},
    survey::{name_of, place},
    uses::Use,
};
use crate::{
    api::{
        hostname::Hostname,
        id::{ClusterName, ObjectName, ObjectRef},
    },
    plan::{Origin, OwnerKind},
    reconcile::{
        domain::{Question, Questions, tokens::Tokens},
        owner::SETTLE,
        vault::Stored,
    },
    runtime::{
        cache::{Event, Via},
        queue::Urgency,
    },
    telemetry::change::{Cause, Trigger},
};

/// A clock that is set forward is noticed within this long.
const LONGEST_SLEEP: Duration = Duration::from_hours(1);

impl Gateways {
    pub(super) fn listen(self: &Arc<Self>) {
        let this = self.clone();
        self.watchers.objects.subscribe(move |event| this.on_object(event));
        let this = self.clone();
        self.watchers.claims.subscribe(move |event| this.on_claim(event));
        let this = self.clone();
        self.watchers.vault.subscribe(move |event| this.on_stored(event));
        let this = self.clone();
        self.watchers.proxies.subscribe(move |_| this.steward.outdate());
        let this = self.clone();
        self.delivery.subscribe(move |origin, cause| this.on_copy(origin, cause));
        let this = self.clone();
        self.delivery.namespaces.subscribe(move |event| {
            // The class's problems tell whether the namespace of its records exists.
            if matches!(event, Event::Object { object, old, new, via: Via::Watch } if object.cluster.is_hub() && old.is_some() != new.is_some()) {
                this.steward.outdate();
            }
        });
        let this = self.clone();
        self.hub.mirrors.subscribe(move |event| {
            // The namespaces that a Mirror has left behind pass to the classes.
            if let Event::Object { object, new: None, .. } = event {
                let tenants: Vec<_> = this.desks.read().keys().cloned().collect();
                for tenant in tenants {
                    this.note(&tenant, |inbox| inbox.news.everything = true);
                    this.enqueue(&tenant, Cause::now(Trigger::Resync, (*object).clone()));
                }
            }
        });
    }

    pub(super) fn note(&self, tenant: &ClusterName, note: impl FnOnce(&mut Inbox)) {
        self.desk(tenant).inspect(|desk| note(&mut desk.inbox.lock()));
    }

    pub(super) fn enqueue(&self, tenant: &ClusterName, cause: Cause) {
        let Some(desk) = self.desk(tenant) else { return };
        let (until, is_fresh) = (desk.inbox.lock().rests_until, cause.trigger >= Trigger::Copy);
        let pace = until.map(|it| it.saturating_duration_since(Instant::now())).unwrap_or_default();
        let (delay, urgency) =
            if is_fresh { (pace, Urgency::Fresh) } else { (pace.max(SETTLE), Urgency::Resync) };
        self.queue.add_after(delay, tenant.clone(), cause, urgency);
    }

    pub(super) fn wake_in(&self, tenant: &ClusterName, delay: Duration) {
        let cause = Cause::now(Trigger::Progress, whole(tenant));
        self.queue.add_after(delay.min(LONGEST_SLEEP), tenant.clone(), cause, Urgency::Fresh);
    }

    fn on_object(&self, event: &Event<Object>) {
        let Event::Object { object, old, new, via } = event else { return self.steward.outdate() };
        if object.cluster.is_hub()
            && object.kind.is_secret()
            && object.name.namespace == self.hub.namespace
        {
            self.steward.outdate();
        }
        for challenge in old.iter().chain(new) {
            if let Body::Challenge { hostname, .. } = &challenge.body {
                self.reconsider(&self.holders(hostname), object);
            }
        }
        let Some(desk) = self.desk(&object.cluster) else { return };
        let is_status = old.zip(*new).is_some_and(|(old, new)| new.is_like(old));
        {
            let mut inbox = desk.inbox.lock();
            inbox.edits += u64::from(!is_status);
            inbox.news.objects.extend(name_of(object));
            if *via == Via::List && old.is_some() && !is_status {
                inbox.raise(Forget::NextChange);
            }
        }
        // What a list shows is planned with the wiring that follows it.
        if *via != Via::List {
            let mut cause = Cause::now(
                if is_status { Trigger::Progress } else { Trigger::Source },
                (*object).clone(),
            );
            cause.traceparent =
                new.or(*old).and_then(|it| it.traceparent.clone()).filter(|_| !is_status);
            self.enqueue(&object.cluster, cause);
        }
    }

    fn on_claim(&self, event: &Event<Claim>) {
        let Event::Object { object, old, new, .. } = event else { return self.steward.outdate() };
        for claim in old.iter().chain(new) {
            let Some(tenant) = ClusterName::new(&claim.spec.cluster) else { continue };
            self.note(&tenant, |inbox| {
                inbox.fresh.extend(front_of(&claim.spec).map(|it| place(&tenant, &it)));
            });
        }
        let mut tenants: Vec<_> = new.iter().flat_map(|it| self.holders(&it.hostname)).collect();
        // An administrator's claim can take a canonical name too.
        for tenant in tenants.iter().filter(|_| new.is_some_and(|it| it.class.is_none())) {
            self.note(tenant, |inbox| inbox.news.everything = true);
        }
        tenants.extend(old.and_then(|it| ClusterName::new(&it.spec.cluster)));
        // One command can delete every grant, so what follows from that is for the breaker.
        let grantee =
            old.filter(|it| it.class.is_none()).and_then(|it| ClusterName::new(&it.spec.cluster));
        grantee
            .and_then(|it| self.desk(&it))
            .inspect(|it| it.inbox.lock().raise(Forget::NextChange));
        if old.is_some() {
            tenants.extend(self.rivals());
        }
        self.reconsider(&tenants, object);
    }

    fn on_stored(&self, event: &Event<Stored>) {
        let Event::Object { object, old, new, via } = event else { return self.steward.outdate() };
        if *object.name.name == Tokens::secret_name(&self.hub.installation) {
            let tenants: Vec<_> = self.desks.read().keys().cloned().collect();
            return self.reconsider(&tenants, object);
        }
        let Some(tenant) = new.or(*old).and_then(|it| it.tenant.as_ref()) else { return };
        self.note(tenant, Inbox::note_names);
        let trigger = if *via == Via::List { Trigger::Resync } else { Trigger::Source };
        let mut cause = Cause::now(trigger, (*object).clone());
        cause.traceparent = new
            .and_then(|it| it.record.traceparent.as_deref())
            .filter(|_| *via != Via::List)
            .map(Into::into);
        self.enqueue(tenant, cause);
    }

    pub(super) fn on_finding(&self, tenant: &ClusterName, question: &Question) {
        let (Question::Proof(_, name) | Question::Registration(name)) = question;
        self.note(tenant, Inbox::note_names);
        let domain =
            ObjectRef::new(tenant, Sort::Domain.kind(), &ObjectName::global(name.as_str()));
        self.enqueue(tenant, Cause::now(Trigger::Source, domain));
    }

    /// Has the tenant's questions looked up, and tells the holders of the names that it has proved.
    pub(super) fn inquire(
        &self,
        tenant: &ClusterName,
        questions: &Questions,
        contests: &BTreeSet<Hostname>,
    ) {
        self.domains.ask(tenant, questions);
        for name in self.watchers.docket.note_contests(tenant, contests) {
            self.reconsider_holders(&name);
        }
    }

    pub(super) fn reconsider_holders(&self, name: &Hostname) {
        let claim = (Sort::Claim, Claim::object_for(name));
        self.reconsider(&self.holders(name), &place(&ClusterName::hub(), &claim));
    }

    /// The tenants with a claim on the name, or on a part of it.
    fn holders(&self, hostname: &Hostname) -> Vec<ClusterName> {
        self.watchers
            .docket
            .overlapping(hostname)
            .iter()
            .filter_map(|it| ClusterName::new(&it.spec.cluster))
            .collect()
    }

    fn rivals(&self) -> Vec<ClusterName> {
        let desks = self.desks.read();
        desks.iter().filter(|(_, it)| it.inbox.lock().is_rival).map(|(it, _)| it.clone()).collect()
    }

    /// Some hostname of each tenant's may stand otherwise.
    pub(super) fn reconsider(&self, tenants: &[ClusterName], cause: &ObjectRef) {
        for tenant in tenants {
            self.note(tenant, Inbox::note_names);
            self.enqueue(tenant, Cause::now(Trigger::Resync, cause.clone()));
        }
    }

    fn on_copy(&self, Origin { by, source }: &Origin, cause: Cause) {
        match by {
            OwnerKind::EdgeClass => self.track(source),
            OwnerKind::Mirror | OwnerKind::NetworkClass
                if matches!(Sort::of(&source.kind), Some(Sort::Service | Sort::Namespace)) =>
            {
                self.note(&source.cluster, |inbox| inbox.news.mirrored.extend(name_of(source)));
            }
            OwnerKind::Mirror | OwnerKind::NetworkClass | OwnerKind::AddOn => return,
        }
        if cause.trigger != Trigger::Resync {
            self.enqueue(&source.cluster, cause);
        }
    }

    /// Notes the hostnames that the copies of `source` use.
    pub(super) fn note_usage(&self, source: &ObjectRef) {
        if !matches!(Sort::of(&source.kind), Some(Sort::Gateway | Sort::Proxy | Sort::Secret)) {
            return;
        }
        let read = || {
            let copies = self
                .delivery
                .copies_of(&Origin { by: OwnerKind::EdgeClass, source: source.clone() });
            let uses = copies.iter().flat_map(|(_, copy)| copy.uses()).filter_map(Use::parse);
            uses.filter_map(|it| it.hostname().cloned()).collect()
        };
        if self.watchers.docket.note_usage(source, read) {
            self.reconsider(&self.rivals(), source);
        }
        self.parley.wake();
    }

    pub(super) fn track(&self, source: &ObjectRef) {
        self.note_usage(source);
        let desk = self.desk(&source.cluster).unwrap_or_else(|| self.open_desk(&source.cluster));
        let mut inbox = desk.inbox.lock();
        inbox.sources.insert(source.clone());
        inbox.fresh.insert(source.clone());
    }
}

/// What a trace names where no one object is the cause.
pub(super) fn whole(tenant: &ClusterName) -> ObjectRef {
    ObjectRef::new(tenant, Sort::Gateway.kind(), &ObjectName::global("*"))
}

//! Makes a new wiring, and has the tenants planned that it changes anything for.

use std::sync::Arc;

use super::{Gateways, class::Classes, events::whole, losses::Forget, wiring::Wiring};
use crate::{
    plan::OwnerKind,
    reconcile::owner::Ticket,
    telemetry::change::{Cause, Trigger},
};

impl Gateways {
    /// Never runs twice at once. Whatever is missing calls for it again when it comes.
    pub(super) fn rewire(self: &Arc<Self>, ticket: &Ticket) {
        let (hub, old) = (&self.hub, self.wiring());
        if !hub.classes.watch.has_listed() || !hub.members.watch.has_listed() {
            return;
        }
        let mut classes = Classes::resolve(
            &hub.installation,
            &hub.namespace,
            hub.classes.all(),
            &hub.members.all(),
        );
        classes.members.share = hub.share().tenants();
        let Some(clusters) = classes.members.entries(&hub.installation, &hub.registry) else {
            return;
        };
        for cluster in
            old.iter().flat_map(|old| old.clusters.values()).filter(|it| it.scope.is_cancelled())
        {
            self.statuses.forget(&cluster.name);
            self.collector.forget(&cluster.name);
        }
        let new = Arc::new(Wiring::open(
            classes,
            clusters,
            old.as_deref(),
            &self.watchers,
            &self.delivery,
        ));
        let is_alike = |old: Arc<Wiring>| {
            old.stamp == new.stamp && new.clusters.keys().all(|it| old.clusters.contains_key(it))
        };
        if new.claims.is_some() && !old.is_some_and(is_alike) {
            // An edge that is removed takes its copies out of sight without a word.
            self.watchers.docket.users().iter().for_each(|it| self.note_usage(it));
            self.delivery
                .sources(OwnerKind::EdgeClass, |_| true)
                .iter()
                .for_each(|it| self.track(it));
        }
        new.tenants().iter().for_each(|tenant| _ = self.open_desk(tenant));
        *self.wiring.write() = Some(new.clone());

        let tripped = self.steward.take_over();
        let is_elected = tripped.is_some();
        let desks = self.desks.read().clone();
        for (tenant, desk) in desks {
            if new.classes.members.get(&tenant).is_none() {
                self.desks.write().remove(&tenant);
                let (this, ticket) = (self.clone(), ticket.clone());
                // It waits for a pass that is running, which the other tenants must not.
                tokio::task::spawn_blocking(move || {
                    this.abandon(&tenant, &desk, &mut desk.state.lock());
                    drop(ticket);
                });
                continue;
            }
            let (stamp, mut inbox) = (desk.stamp_for(&new, &tenant), desk.inbox.lock());
            if let Some(tripped) = &tripped {
                inbox.raise(if tripped.is_empty() { Forget::Nothing } else { Forget::Everything });
                // A standby's proofs are of no use now.
                inbox.edits += 1;
                inbox.news.everything = true;
            }
            if std::mem::replace(&mut inbox.stamp, stamp) != stamp || is_elected {
                inbox.ticket = Some(ticket.clone());
                drop(inbox);
                self.enqueue(&tenant, Cause::now(Trigger::Resync, whole(&tenant)));
            }
        }
        self.parley.wake();
        new.classes.all.iter().for_each(|class| self.steward.wake(&class.owner));
    }
}

//! Takes an add-on's revision through its stages, and keeps its `MirrorRollout`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::jiff::Timestamp;
use kube::Resource;

use super::{
    AddOns,
    roster::{Entry, Roster},
    until,
};
use crate::{
    api::{
        condition::Fault,
        id::{ClusterName, ObjectName},
        owner::Problem,
        rollout::{MirrorRollout, Phase, RolloutStatus},
    },
    cluster::{ApiError, Client},
    placement::rollout::{Progress, Situation, Stages, unstaged},
    plan::Owner,
    reconcile::{
        Hub,
        owner::{Standing, Tally},
        records::setback,
        rollouts::unwritten,
    },
    runtime::queue::Next,
};

/// Of the record's name. It is a stored format.
const PREFIX: &str = "addon.";

fn name(hub: &Hub, addon: &str) -> ObjectName {
    ObjectName::new(&hub.namespace, &format!("{PREFIX}{addon}"))
}

/// A Mirror could have a record of that name, but would have named itself in it.
pub fn record(hub: &Hub, addon: &str) -> Option<Arc<MirrorRollout>> {
    hub.rollouts
        .watch
        .get(&name(hub, addon))
        .filter(|it| it.status.as_ref().is_none_or(|it| it.mirror.is_empty()))
}

pub fn addon_of<'a>(hub: &Hub, record: &'a ObjectName) -> Option<&'a str> {
    record.name.strip_prefix(PREFIX).filter(|_| record.namespace == hub.namespace)
}

impl AddOns {
    pub(super) async fn roll(&self, roster: &Roster, owner: &Owner) -> Next {
        let (entry, key) = (roster.entries.get(&owner.name), self.hub.addons.key(&owner.name));
        let (record, client) = (record(&self.hub, &owner.name), self.writer());
        let active = entry.filter(|it| it.charter.standing == Standing::Active && roster.is_ours);
        let plan = active.and_then(|it| Some((it, it.order.as_ref()?.stages.as_ref()?)));
        let mut tally = Tally::default();
        let outcome = match (plan, client, record) {
            (Some((entry, stages)), Some(client), record) => {
                let (status, wake) =
                    self.advance(roster, (entry, stages), record.as_deref(), &mut tally);
                self.store(&client, entry, record, &status).await.map(|()| until(wake))
            }
            (None, Some(client), Some(record))
                if entry.is_none_or(|it| it.charter.record.spec.rollout.is_none()) =>
            {
                self.hub.rollouts.delete(&client, &record).await.map(|()| Next::Done)
            }
            _ => {
                // It goes on in a moment, and its timeouts with it.
                if entry.is_none_or(|it| it.charter.standing != Standing::Recording) {
                    self.awake_since.lock().remove(owner);
                }
                Ok(Next::Done)
            }
        };
        if let Some(fault) = outcome.as_ref().err().and_then(unwritten) {
            tally.note(Problem::of_cluster(&ClusterName::hub(), &fault));
        }
        let tallies = (tally != Tally::default()).then(|| (owner.clone(), tally));
        self.steward.record(&key, tallies.into_iter().collect(), &BTreeSet::new());
        outcome.unwrap_or_else(|error| setback(&key, &error))
    }

    /// `tally` gets what the add-on's status is to say of it.
    fn advance(
        &self,
        roster: &Roster,
        (entry, stages): (&Entry, &Stages),
        record: Option<&MirrorRollout>,
        tally: &mut Tally,
    ) -> (RolloutStatus, Option<Timestamp>) {
        let (charter, now, mut edges) = (&entry.charter, Timestamp::now(), BTreeMap::new());
        for (post, assignment) in roster
            .posts_of(&charter.owner.name)
            .filter(|it| charter.edges.pinned.contains(&it.0.target))
        {
            let target = &post.target;
            if let Some(index) =
                roster.site(target).and_then(|it| stages.index_of(target, &it.labels))
            {
                edges.insert(
                    target,
                    (
                        index,
                        self.verdict(post, assignment).map_or(Progress::Pending, |it| it.progress),
                    ),
                );
            } else {
                tally.note(Problem::of_cluster(target, &unstaged()));
            }
        }
        let situation = Situation {
            revision: entry.order.as_ref().map_or("", |it| &it.revision),
            edges: &edges,
            approved: record.and_then(|it| it.spec.approved.as_ref()),
            generation: record.and_then(|it| it.metadata.generation).unwrap_or(1),
            awake_since: *self.awake_since.lock().entry(charter.owner.clone()).or_insert(now),
            now,
        };
        let old = record.and_then(|it| it.status.clone()).unwrap_or_default();
        // Whether a new revision changes anything is known only once each target has been planned with it.
        let is_early = old.revision != situation.revision
            && edges.values().any(|it| it.1 == Progress::Pending);
        let (mut status, wake) =
            if is_early { (old, None) } else { stages.advance(&old, &situation) };
        status.add_on = charter.owner.name.to_string();
        tally.pending += u32::from(is_early || status.phase != Phase::Complete);
        if let Some((command, reason)) =
            status.command().zip(status.phase.reason()).filter(|_| !is_early)
        {
            tally.note(Problem::of_cluster(
                &ClusterName::hub(),
                &Fault::new(reason, format!("{}; to go on: {command}", status.message)),
            ));
        }
        (status, wake)
    }

    async fn store(
        &self,
        client: &Client,
        entry: &Entry,
        record: Option<Arc<MirrorRollout>>,
        status: &RolloutStatus,
    ) -> Result<(), ApiError> {
        let rollouts = &self.hub.rollouts;
        match record {
            _ if status.revision.is_empty() => Ok(()),
            Some(it) if it.status.as_ref() == Some(status) => Ok(()),
            Some(it) => rollouts.write_status(client, &it, status).await,
            None => {
                let owner = entry.charter.record.owner_ref(&());
                rollouts.open(client, &name(&self.hub, &status.add_on), owner, status).await
            }
        }
    }
}

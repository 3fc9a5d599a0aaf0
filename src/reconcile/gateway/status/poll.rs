//! What a front's edges say of some copies, and what that adds up to.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{
    Reporter,
    verdict::{ACCEPTED, Verdict},
};
use crate::{
    api::{
        condition::Reason,
        id::{ClusterName, ObjectRef},
    },
    reconcile::gateway::{
        kinds::Sort,
        planner::front::Front,
        survey::{Entry, Seen, Status, place},
        uses::Name,
    },
    reconcile::tenant::for_a_tenant,
};

/// Sorts the worst last.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Say {
    Yes,
    Behind,
    No { reason: String, message: String },
    Lost,
}

struct Voice<'a> {
    edge: &'a ClusterName,
    /// DNS sends requests there.
    is_serving: bool,
    say: Say,
}

pub struct Poll<'a>(Vec<Voice<'a>>);

/// Finds the conditions that are asked about in a copy's status.
pub type Pick<'a> = &'a dyn Fn(Status) -> Vec<Condition>;

impl Reporter<'_> {
    /// Asks each edge about the condition `kind` of those of `copies` that it should have.
    pub(super) fn poll<'f>(
        &self,
        front: &'f Front,
        copies: &[Name],
        kind: &str,
        pick: Pick,
    ) -> Poll<'f> {
        let record = front.canonical.as_ref().and_then(|name| self.records.names.get(name));
        let voice = |edge| {
            let says =
                copies.iter().filter_map(|name| self.ask(front, &place(edge, name), kind, pick));
            let is_serving = record.is_some_and(|it| it.serving.contains_key(edge));
            Voice { edge, is_serving, say: says.max().unwrap_or(Say::Yes) }
        };
        Poll(front.edges.iter().map(voice).collect())
    }

    /// Asks each edge whether it has accepted `copies` under the front's Gateway.
    pub(super) fn poll_below<'f>(&self, front: &'f Front, copies: &[Name]) -> Poll<'f> {
        // Proxies differ in whether they name the listener, and in which.
        let is_its =
            |it: &Entry| it.parent_ref.gateway(&front.name.namespace).as_ref() == Some(&front.name);
        let pick = |status: Status| {
            let entries = status.parents.into_iter().filter(is_its);
            entries.flat_map(|it| it.conditions).chain(status.conditions).collect()
        };
        self.poll(front, copies, ACCEPTED, &pick)
    }

    fn ask(&self, front: &Front, at: &ObjectRef, kind: &str, pick: Pick) -> Option<Say> {
        let (placed, edge) = (self.draft.output.0.get(at)?, &at.cluster);
        let lacks_kind = self.faults.get(at).is_some_and(|it| it.reason == Reason::KindNotServed);
        if self.survey.lost.contains(edge) && !lacks_kind {
            return Some(Say::Lost);
        }
        let needs = placed.needs.iter().map(|need| place(edge, need));
        let mut places =
            [ObjectRef::namespace(edge, &at.name.namespace), at.clone()].into_iter().chain(needs);
        let no = |reason: &str, message: &str| {
            let message = message.replace(&*front.name.namespace, &front.object.name.namespace);
            Say::No { reason: reason.into(), message }
        };
        if let Some(fault) = places.find_map(|it| self.faults.get(&it)) {
            // A write can find an edge gone before its heartbeat does.
            if fault.reason == Reason::ClusterNotReady {
                return Some(Say::Lost);
            }
            return Some(no("Rejected", for_a_tenant(fault.reason, &fault.message)));
        }
        // It has no status.
        if at.kind == *Sort::Middleware.kind() {
            return Some(self.survey.current(at, &placed.wanted).map_or(Say::Behind, |_| Say::Yes));
        }
        let conditions = self.confirmed(at, pick);
        let asked = conditions.iter().find(|it| it.type_ == kind);
        // A proxy that refuses an object may say nothing else of it.
        let refusal = conditions.iter().find(|it| it.type_ == ACCEPTED && it.status == "False");
        // What it says of a route may be for the Gateway as it was.
        let has_gateway =
            || !self.confirmed(&place(edge, &front.gateway()), &|it| it.conditions).is_empty();
        Some(match asked.or(refusal) {
            Some(it) if it.status == "True" => Say::Yes,
            Some(it) if it.status == "False" && it.reason != "Pending" && has_gateway() => {
                no(&it.reason, &it.message)
            }
            _ => Say::Behind,
        })
    }

    /// The conditions that the edge's proxy has written for the copy as it should be.
    fn confirmed(&self, at: &ObjectRef, pick: Pick) -> Vec<Condition> {
        let current =
            self.draft.output.0.get(at).and_then(|it| self.survey.current(at, &it.wanted));
        let conditions = |seen: &Seen| {
            let mut all = pick(seen.status());
            all.retain(|it| it.observed_generation == seen.generation);
            all
        };
        current.map(conditions).unwrap_or_default()
    }
}

impl Poll<'_> {
    /// The worse of both, for each edge.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        for (voice, other) in self.0.iter_mut().zip(other.0) {
            voice.say = other.say.max(voice.say.clone());
        }
        self
    }

    /// Those in the DNS record, or while there are none all that answer.
    fn deciding(&self) -> impl Iterator<Item = &Voice<'_>> {
        let has_record = self.0.iter().any(|it| it.is_serving);
        self.0.iter().filter(move |it| if has_record { it.is_serving } else { it.say != Say::Lost })
    }

    /// A no from an edge that counts.
    pub fn objection(&self, kind: &'static str) -> Option<Verdict> {
        self.deciding().find_map(|voice| match &voice.say {
            Say::No { reason, .. } => Some(Verdict::no(kind, reason, voice.describe())),
            _ => None,
        })
    }

    /// True once every edge that counts has said so.
    pub fn verdict(&self, kind: &'static str) -> Verdict {
        let tell = |agrees: &dyn Fn(&Voice) -> bool| {
            let count = format!(
                "{} of {} edges",
                self.0.iter().filter(|it| agrees(it)).count(),
                self.0.len()
            );
            let worst = self
                .0
                .iter()
                .filter(|it| !agrees(it))
                .max_by_key(|it| matches!(it.say, Say::No { .. }));
            worst.map_or(count.clone(), |voice| format!("{count}; {}", voice.describe()))
        };
        let message = tell(&|it| it.say == Say::Yes);
        if let Some(objection) = self.objection(kind) {
            Verdict { message, ..objection }
        } else if self.0.is_empty() {
            Verdict::no(kind, "Pending", "the class has no edges")
        } else if self.deciding().next().is_some() && self.deciding().all(|it| it.say == Say::Yes) {
            Verdict::yes(kind, message)
        } else {
            let meanwhile =
                tell(&|it| it.say == Say::Yes || (it.say == Say::Behind && it.is_serving));
            Verdict::unconfirmed(kind, message, meanwhile)
        }
    }
}

impl Voice<'_> {
    fn describe(&self) -> String {
        match &self.say {
            Say::No { reason, message } if message.is_empty() => format!("{}: {reason}", self.edge),
            Say::No { message, .. } => format!("{}: {message}", self.edge),
            Say::Lost => format!("{} is out of reach", self.edge),
            Say::Yes | Say::Behind => format!("{} has yet to confirm it", self.edge),
        }
    }
}

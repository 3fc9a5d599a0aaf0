//! One thing that is to be done to one copy.

use std::sync::Arc;

use crate::{
    api::{
        condition::Fault,
        id::{ClusterName, Kind, ObjectRef},
    },
    plan::{Exit, Origin, Owner, Wanted},
    runtime::queue::Key,
    telemetry::change::Change,
};

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct JobKey {
    pub origin: Origin,
    pub place: ObjectRef,
}

impl Key for Arc<JobKey> {
    type Lane = ClusterName;

    fn lane(&self) -> ClusterName {
        self.place.cluster.clone()
    }

    fn sender(&self) -> ClusterName {
        self.origin.source.cluster.clone()
    }
}

#[derive(Clone)]
pub(super) struct Job {
    pub action: Action,
    /// The change that first called for this action, however long it has had to wait.
    pub change: Change,
    pub setback: Option<Setback>,
    pub attempts: u32,
    /// It is in the queue, or running. Otherwise the next plan decides whether it may be.
    pub queued: bool,
    pub check: Check,
}

/// Whether a write waits for a live read of its source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Check {
    Unneeded,
    Due,
    Passed,
}

#[derive(Clone)]
pub(super) enum Action {
    Write(Arc<Wanted>),
    Remove(Removal),
}

/// Of the copy with this UID, which has this owner.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Removal {
    pub uid: Box<str>,
    pub owner: Owner,
    pub exit: Exit,
    /// For a copy that is its own source: an edit may make it wanted again, so only this resourceVersion goes.
    pub version: Option<Box<str>>,
}

impl Action {
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Write(a), Self::Write(b)) => {
                a.marks.digest == b.marks.digest && a.handling == b.handling
            }
            (Self::Remove(a), Self::Remove(b)) => a == b,
            _ => false,
        }
    }

    pub fn owner(&self) -> &Owner {
        match self {
            Self::Write(wanted) => &wanted.marks.from.owner,
            Self::Remove(removal) => &removal.owner,
        }
    }
}

/// Why a job's last attempt did not end it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Setback {
    Failed(Fault),
    /// Something that is not Weir's has the name, so only a read is worth sending.
    Taken(Fault),
    /// The namespace or CRD holds something of this kind that would be lost, so it stays.
    Occupied(Kind),
}

impl Job {
    pub fn new(action: Action, change: &Change) -> Self {
        Self {
            action,
            change: change.clone(),
            setback: None,
            attempts: 0,
            queued: false,
            check: Check::Unneeded,
        }
    }

    pub fn fault(&self) -> Option<Fault> {
        match self.setback.as_ref()? {
            Setback::Failed(fault) | Setback::Taken(fault) => Some(fault.clone()),
            Setback::Occupied(_) => None,
        }
    }

    pub fn is_spared(&self) -> bool {
        matches!(self.setback, Some(Setback::Occupied(_)))
    }
}

//! What a recipe comes to for one target: all that is to be written and removed. [`run`] works it out.

mod closing;
mod generate;
mod object;
mod read;
mod removal;
mod run;
mod write;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
    time::SystemTime,
};

use ipnet::IpNet;
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use self::run::{Run, Task};
pub use self::{
    generate::Mints,
    removal::{Fate, Held, Holdings, Leaver},
};
use super::{Flaw, World};
use crate::{
    api::{
        addon::installation::{Contribution, StepState, StepStatus},
        condition::{Fault, Reason},
        id::ClusterName,
    },
    plan::{
        Wanted,
        errand::Errand,
        marks::{Installation, Provenance},
    },
};

/// All that a draft depends on, beside its commission.
pub struct Brief<'a> {
    pub world: &'a dyn World,
    pub weir: &'a Installation,
    pub from: &'a Provenance,
    pub holdings: &'a Holdings,
    /// Those of the last draft.
    pub mints: &'a Mints,
    pub turn: Turn,
    pub now: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Turn {
    Now,
    /// Its stage of the rollout has not begun.
    Later,
    Removal,
}

#[derive(Default)]
pub struct Draft {
    /// In the order in which they run.
    pub steps: Vec<StepDraft>,
    /// What is there, and is not wanted.
    pub leavers: Vec<Leaver>,
    /// `None` for one that cannot be worked out yet.
    pub outputs: BTreeMap<String, Option<Value>>,
    /// The subnets of the kubelets whose requests are approved, if any are.
    pub approval: Option<Vec<IpNet>>,
    /// With this, nothing is written or removed.
    pub flaw: Option<Flaw>,
    /// The same, for a moment.
    pub is_pending: bool,
    /// Some read has failed, so nothing is removed.
    pub is_blind: bool,
    /// The positions of the overrides that some item has had.
    pub overridden: BTreeSet<usize>,
    pub mints: Mints,
    /// When time alone would change it.
    pub wake: Option<Timestamp>,
}

pub struct StepDraft {
    pub status: StepStatus,
    pub copies: Vec<Wish>,
    /// Those whose turn has come. They may be done already.
    pub errands: Vec<Errand>,
    pub postponed: Vec<Errand>,
    /// Those that it wants, in objects that are there.
    pub contributions: Vec<Contribution>,
    /// How many objects it wants where it cannot write.
    pub blocked: u32,
    pub time: Range<SystemTime>,
    /// It is known what it wants.
    is_decided: bool,
    is_written: bool,
    has_value: bool,
}

pub struct Wish {
    pub cluster: ClusterName,
    pub wanted: Arc<Wanted>,
    /// The copy is not yet this one.
    pub is_new: bool,
    pub waits: bool,
    pub lacks_namespace: bool,
}

impl StepDraft {
    fn new(id: &str) -> Self {
        let (now, (copies, errands, postponed, contributions)) =
            (SystemTime::now(), <_>::default());
        let status = StepStatus::new(id, StepState::Ready, None);
        let (is_decided, is_written, has_value) = (true, true, false);
        Self {
            status,
            copies,
            errands,
            postponed,
            contributions,
            blocked: 0,
            time: now..now,
            is_decided,
            is_written,
            has_value,
        }
    }

    fn wait(&mut self, message: impl std::fmt::Display) {
        self.status.note(StepState::Waiting, &Fault::new(Reason::Progressing, message));
    }

    fn doubt(&mut self) {
        (self.is_decided, self.is_written) = (false, false);
    }

    fn is_ready(&self) -> bool {
        self.status.state >= StepState::Unhealthy
    }
}

impl Draft {
    pub fn flawed(flaw: Flaw) -> Self {
        Self { flaw: Some(flaw), ..Self::default() }
    }

    /// Those of the steps, and the withdrawals whose turn has come, each with its step.
    pub fn errands(&self) -> impl Iterator<Item = (&str, &Errand)> {
        let of_steps =
            self.steps.iter().flat_map(|step| step.errands.iter().map(|it| (&*step.status.id, it)));
        let due = self.leavers.iter().filter(|it| it.fate == Fate::Goes);
        of_steps
            .chain(due.filter_map(|it| Some((&*it.step, it.contribution.as_ref()?.1.as_ref()?))))
    }

    /// Whether it is known of every step what it wants.
    pub fn is_decided(&self) -> bool {
        self.flaw.is_none() && self.steps.iter().all(|it| it.is_decided)
    }

    pub fn wishes(&self) -> impl Iterator<Item = &Wish> {
        self.steps.iter().flat_map(|it| &it.copies)
    }
}

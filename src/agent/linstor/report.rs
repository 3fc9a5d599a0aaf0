//! What a pass has found, and the status that says so.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use super::setup::{Setup, Status};
use crate::api::condition::{self, Fault, READY, Reason};

#[derive(Default)]
pub struct Report {
    /// Whether the controller answers, if it was asked.
    pub is_available: Option<bool>,
    /// What ended the pass early.
    pub halt: Option<Fault>,
    /// What is left to do for the wanted nodes, and for those that leave.
    pub configuring: Vec<Fault>,
    pub evacuating: Vec<Fault>,
    /// `None` unless LINSTOR has listed its own.
    pub nodes: Option<BTreeSet<String>>,
}

impl Report {
    pub fn halted(is_available: Option<bool>, fault: Fault) -> Self {
        Self { is_available, halt: Some(fault), ..Self::default() }
    }

    pub fn is_done(&self) -> bool {
        self.halt.is_none() && self.configuring.is_empty() && self.evacuating.is_empty()
    }

    pub fn status(&self, setup: &Setup, now: Timestamp) -> Status {
        let generation = setup.metadata.generation;
        let stamp = |kind, holds, faults: &[&Fault]| {
            condition::stamp(
                &setup.status.conditions,
                (kind, holds),
                words(faults),
                generation,
                now,
            )
        };
        let halt: Vec<_> = self.halt.iter().collect();
        let part = |kind, faults: &[Fault]| match self.halt {
            Some(_) => stamp(kind, None, &halt),
            None => stamp(kind, Some(faults.is_empty()), &faults.iter().collect::<Vec<_>>()),
        };
        let all: Vec<_> =
            self.halt.iter().chain(&self.configuring).chain(&self.evacuating).collect();
        let outage = if self.is_available == Some(true) { &[] } else { &halt[..] };
        let conditions = vec![
            stamp("Available", self.is_available, outage),
            part("Configured", &self.configuring),
            part("EvacuationCompleted", &self.evacuating),
            stamp(READY, Some(all.is_empty()), &all),
        ];
        Status { observed_generation: generation, nodes: self.nodes.clone(), conditions }
    }
}

/// The reason of the worst, and the messages with the worst first.
fn words(faults: &[&Fault]) -> (String, String) {
    let mut faults = faults.to_vec();
    faults.sort_by_key(|it| it.reason == Reason::Progressing);
    let messages: Vec<_> = faults.iter().map(|it| &*it.message).collect();
    let reason = faults.first().map_or(Reason::Synced, |it| it.reason);
    (reason.to_string(), messages.join("; "))
}

//! Takes one revision through the stages.
//!
//! All its memory is a [`RolloutStatus`]. An edge is changed only on the word of one that has been
//! stored, so a restart finds every stage that has begun.

mod advance;

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::jiff::Timestamp;

use crate::api::{
    condition::{Fault, Reason},
    duration,
    id::{ClusterName, is_dns_label},
    rollout::{self, Approved, Phase, Rollout, RolloutStatus},
    selector::Labels,
};

/// A spec's stages, checked.
#[derive(Debug)]
pub struct Stages {
    timeout: Duration,
    all: Vec<Stage>,
}

#[derive(Debug)]
struct Stage {
    spec: rollout::Stage,
    soak: Duration,
}

/// All that the next step depends on.
pub struct Situation<'a> {
    pub revision: &'a str,
    /// Those that are chosen and in a stage, each with that stage's index.
    pub edges: &'a BTreeMap<&'a ClusterName, (usize, Progress)>,
    pub approved: Option<&'a Approved>,
    /// Of the object that holds the approval.
    pub generation: i64,
    /// Since when this process could have written. No timeout runs before that.
    pub awake_since: Timestamp,
    pub now: Timestamp,
}

/// How far one edge is with the revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It will be known in a moment.
    Pending,
    Unreachable,
    /// It lacks this object, or has an older one.
    Behind(String),
    /// It cannot take the revision, or not yet, for this cause.
    Hindered(String),
    /// It has the revision, and this object does not work.
    Unhealthy(String),
    /// It is healthy, but still has copies that the revision lacks.
    Cluttered,
    Done,
}

impl Stages {
    pub fn of(spec: &Rollout) -> Result<Self, Fault> {
        let timeout = duration::of_field("rollout.timeout", &spec.timeout)?;
        if timeout.is_zero() {
            return Err(Fault::invalid("rollout.timeout", "it must be longer than 0s"));
        }
        if spec.stages.is_empty() {
            return Err(Fault::invalid("rollout.stages", "it needs at least one"));
        }
        let stage = |(index, stage): (usize, &rollout::Stage)| {
            let field = |name: &str| format!("rollout.stages[{index}].{name}");
            let is_taken = spec.stages[..index].iter().any(|it| it.name == stage.name);
            if is_taken || !is_dns_label(&stage.name) {
                let cause =
                    "give each stage a name of its own, of lower-case letters, digits and '-'";
                return Err(Fault::invalid(&field("name"), cause));
            }
            if stage.max_concurrent == Some(0) {
                return Err(Fault::invalid(&field("maxConcurrent"), "it is at least 1"));
            }
            stage.clusters.validate().map_err(|error| Fault::invalid(&field("clusters"), error))?;
            let soak = stage.soak.as_ref().map(|it| duration::of_field(&field("soak"), it));
            Ok(Stage { spec: stage.clone(), soak: soak.transpose()?.unwrap_or_default() })
        };
        Ok(Self {
            timeout,
            all: spec.stages.iter().enumerate().map(stage).collect::<Result<_, _>>()?,
        })
    }

    pub fn index_of(&self, edge: &ClusterName, labels: &Labels) -> Option<usize> {
        self.all.iter().position(|it| it.spec.clusters.matches(edge.as_str(), labels))
    }

    /// Whether `edge`, of the stage `index`, may get the revision of `status`.
    pub fn admits(&self, status: &RolloutStatus, edge: &ClusterName, index: usize) -> bool {
        let Some(current) = self.position(status) else { return status.phase == Phase::Complete };
        let has_turn = || match status.phase {
            Phase::AwaitingApproval => false,
            Phase::Soaking | Phase::Complete => true,
            Phase::Progressing | Phase::Failed => {
                self.all[current].spec.max_concurrent.is_none()
                    || status.started.contains_key(edge.as_str())
            }
        };
        index < current || (index == current && has_turn())
    }

    /// Why an edge of the stage `index` is not admitted.
    pub fn delay(&self, status: &RolloutStatus, index: Option<usize>, now: Timestamp) -> String {
        let (name, current) = (&status.stage, self.position(status));
        match status.phase {
            _ if index.is_none() => "it is in no stage of the rollout".into(),
            Phase::Soaking => {
                let soak = current.map(|it| self.all[it].soak).unwrap_or_default();
                let end = status.since.as_ref().map_or(now, |it| it.0 + soak);
                let left = end.duration_since(now).try_into().unwrap_or_default();
                format!(
                    "waits for stage {name}, {} of soak left",
                    duration::roughly(soak.min(left))
                )
            }
            Phase::AwaitingApproval => format!("waits for the approval of stage {name}"),
            Phase::Failed => format!("waits for stage {name}, which has failed"),
            _ if index == current => format!("waits for its turn in stage {name}"),
            _ => format!("waits for stage {name}"),
        }
    }

    /// The index of the stage that `status` is at.
    pub fn position(&self, status: &RolloutStatus) -> Option<usize> {
        self.all.iter().position(|it| it.spec.name == status.stage)
    }
}

#[cfg(test)]
mod tests;

/// The fault of a cluster that no stage selects.
pub fn unstaged() -> Fault {
    Fault::new(Reason::Unstaged, "it is in no stage of the rollout, so it gets no change")
}

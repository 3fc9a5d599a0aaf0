//! The stages by which a change reaches the edges, and `MirrorRollout`, which says how far it is.

#![expect(clippy::duplicated_attributes, reason = "printer columns share their types")]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{condition::Reason, duration, selector::Selector};

/// Each upstream namespace rolls out by itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rollout {
    /// How long an edge may take to turn healthy.
    #[serde(default = "timeout")]
    #[schemars(length(max = 32), pattern(duration::PATTERN))]
    pub timeout: String,
    /// In order. An edge is in the first that selects it.
    #[schemars(length(min = 1, max = 32))]
    pub stages: Vec<Stage>,
}

fn timeout() -> String {
    "10m".into()
}

/// Edges that get a change together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    /// A DNS label.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Selects its edges. `{}` is all that no earlier stage has.
    pub clusters: Selector,
    /// How long it must stay healthy before the next one starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), pattern(duration::PATTERN))]
    pub soak: Option<String>,
    /// How many of its edges are changed at once. Default: all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_concurrent: Option<u32>,
    /// How many of its edges may be unreachable, or unhealthy past the timeout, without failing it.
    #[serde(default)]
    pub max_unavailable: u32,
    /// With `Manual`, it starts only once it is approved in the `MirrorRollout`.
    #[serde(default)]
    pub approval: Approval,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Approval {
    #[default]
    Automatic,
    Manual,
}

/// All that people write. Weir makes the object.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "weir.dev",
    version = "v1alpha1",
    kind = "MirrorRollout",
    namespaced,
    category = "weir",
    status = "RolloutStatus",
    doc = "How far the latest change of one upstream namespace has come through a Mirror's stages, or that of an AddOn through its own.",
    printcolumn(name = "Revision", type_ = "string", json_path = ".status.revision"),
    printcolumn(name = "Stage", type_ = "string", json_path = ".status.stage"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Updated", type_ = "integer", json_path = ".status.updated"),
    printcolumn(name = "Edges", type_ = "integer", json_path = ".status.edges"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct MirrorRolloutSpec {
    /// Lets one stage start with one revision. Written anew after that stage has failed, it tries it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved: Option<Approved>,
}

/// An approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Approved {
    /// The stage's name.
    pub stage: String,
    /// As in `status.revision`.
    pub revision: String,
}

/// Where the rollout stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutStatus {
    /// The Mirror. Empty for an add-on's.
    pub mirror: String,
    /// The `AddOn`, if it is one's. That has no upstream and no namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub add_on: String,
    /// The sources' cluster.
    pub upstream: String,
    /// The sources' namespace. Empty for the cluster-scoped ones.
    pub namespace: String,
    /// Names the sources' contents and the Mirror's overrides.
    pub revision: String,
    /// The last revision that passed all stages. A return to it skips them.
    pub stable_revision: String,
    /// The stage that it is at. Empty once it is complete.
    pub stage: String,
    /// What that stage is doing.
    pub phase: Phase,
    /// When the phase began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// In a stage with `maxConcurrent`, the edges whose turn has come, and when.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub started: BTreeMap<String, Time>,
    /// The stages that had no edge when their turn came.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    /// The edges that have the revision, and are healthy.
    pub updated: u32,
    /// The edges that are to get it.
    pub edges: u32,
    /// What it waits for.
    pub message: String,
    /// The generation of `spec` that Weir has seen.
    pub observed_generation: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    AwaitingApproval,
    #[default]
    Progressing,
    Soaking,
    Failed,
    Complete,
}

impl RolloutStatus {
    /// The name of its Mirror or its add-on.
    pub fn owner(&self) -> &str {
        if self.add_on.is_empty() { &self.mirror } else { &self.add_on }
    }

    /// As `upstream/namespace`, or a word for an add-on.
    pub fn sources(&self) -> String {
        if !self.add_on.is_empty() {
            return "add-on".into();
        }
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        format!("{}{slash}{}", self.upstream, self.namespace)
    }

    /// The message, and which stages were skipped.
    pub fn account(&self) -> String {
        let skipped =
            self.skipped.iter().map(|it| format!("stage {it} had no edge, and was skipped"));
        let parts = [self.message.clone()].into_iter().filter(|it| !it.is_empty()).chain(skipped);
        parts.collect::<Vec<_>>().join("; ")
    }

    /// The command that lets a waiting or failed stage go on.
    pub fn command(&self) -> Option<String> {
        let retry = match self.phase {
            Phase::AwaitingApproval => "",
            Phase::Failed => " --retry",
            _ => return None,
        };
        if !self.add_on.is_empty() {
            return Some(format!("weir approve addon/{}{retry}", self.add_on));
        }
        let flag = |flag, value: &str, default| {
            if value == default { String::new() } else { format!(" {flag} {value}") }
        };
        let [namespace, cluster] =
            [flag("-n", &self.namespace, ""), flag("--cluster", &self.upstream, "hub")];
        Some(format!("weir approve mirror/{}{namespace}{cluster}{retry}", self.mirror))
    }
}

impl Phase {
    /// That of the owner's condition, in a phase that waits for a person.
    pub fn reason(self) -> Option<Reason> {
        match self {
            Self::Failed => Some(Reason::RolloutFailed),
            Self::AwaitingApproval => Some(Reason::AwaitingApproval),
            _ => None,
        }
    }
}

//! `AddOnInstallation`: how one add-on stands for one target. Only Weir writes it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{
    condition::{Fault, Reason},
    id::{ClusterName, Gvk, Kind, ObjectName, ObjectRef},
    overrides::any_object,
};

pub const APPLIED: &str = "Applied";

/// Whose it is.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "weir.dev",
    version = "v1alpha1",
    kind = "AddOnInstallation",
    category = "weir",
    status = "InstallationStatus",
    doc = "How one AddOn stands for one cluster. Weir writes it.",
    printcolumn(
        name = "Applied",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Applied')].status"
    ),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].message"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct AddOnInstallationSpec {
    /// The `AddOn`.
    pub add_on: String,
    /// The target.
    pub cluster: String,
}

/// How far the steps are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InstallationStatus {
    /// In the order in which they run.
    pub steps: Vec<StepStatus>,
    /// Those of the definition.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub outputs: BTreeMap<String, Value>,
    /// Where it may have objects, noted before it writes any.
    #[schemars(with = "Vec<Stake>")]
    pub footprint: BTreeSet<Stake>,
    /// The objects that may have its fields, noted before it writes any.
    #[schemars(with = "Vec<Contribution>")]
    pub contributions: BTreeSet<Contribution>,
    /// Set while kubelets' requests are approved: the subnets of their addresses, or empty for any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubelet_subnets: Option<Vec<String>>,
    /// `Applied` is true when every step is done, and `Ready` when every object is healthy too.
    pub conditions: Vec<Condition>,
}

/// How far one step is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StepStatus {
    /// As in the definition.
    pub id: String,
    /// In a word.
    pub state: StepState,
    /// One word for the cause.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The cause.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

// The worst first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum StepState {
    Failed,
    Waiting,
    Removing,
    Unhealthy,
    Ready,
    Skipped,
}

impl StepStatus {
    pub fn new(id: &str, state: StepState, cause: Option<&Fault>) -> Self {
        let (reason, message) =
            cause.map(|it| (it.reason.to_string(), it.message.to_string())).unwrap_or_default();
        Self { id: id.into(), state, reason, message }
    }

    /// The worst is the least. Any other cause is worse than mere progress.
    fn rank(&self) -> (StepState, bool) {
        (self.state, self.reason() == Reason::Progressing)
    }

    /// The one of the worst that the others wait for, unless all is well. Removal runs backwards.
    pub fn worst(all: &[Self]) -> Option<&Self> {
        let first =
            all.iter().filter(|it| it.state < StepState::Ready).min_by_key(|it| it.rank())?;
        if first.state == StepState::Removing {
            return all.iter().rfind(|it| it.rank() == first.rank());
        }
        Some(first)
    }

    /// Keeps the first of the worst.
    pub fn note(&mut self, state: StepState, cause: &Fault) {
        let new = Self::new(&self.id, state, Some(cause));
        if new.rank() < self.rank() {
            *self = new;
        }
    }

    /// A step only waits for what will come back by itself.
    pub fn fail(&mut self, fault: &Fault) {
        let is_outage = matches!(fault.reason, Reason::KindNotServed | Reason::ClusterNotReady);
        self.note(if is_outage { StepState::Waiting } else { StepState::Failed }, fault);
    }

    pub fn reason(&self) -> Reason {
        Reason::parse(&self.reason).unwrap_or(Reason::Progressing)
    }
}

/// One kind in one cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Stake {
    /// The member.
    pub cluster: String,
    /// As `Kind.group`.
    pub kind: String,
}

impl Stake {
    pub fn of(cluster: &ClusterName, kind: &Kind) -> Self {
        Self { cluster: cluster.to_string(), kind: kind.to_string() }
    }

    pub fn parts(&self) -> Option<(ClusterName, Kind)> {
        Some((ClusterName::new(&self.cluster)?, Kind::parse(&self.kind)))
    }
}

/// One step's fields in one object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Contribution {
    /// The step's id.
    pub step: String,
    /// The member.
    pub cluster: String,
    /// The object's.
    pub api_version: String,
    /// The object's.
    pub kind: String,
    /// The object's.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The object's.
    pub name: String,
}

impl Contribution {
    pub fn of(step: &str, place: &ObjectRef, gvk: &Gvk) -> Self {
        Self {
            step: step.into(),
            cluster: place.cluster.to_string(),
            api_version: gvk.api_version(),
            kind: gvk.kind.name().into(),
            namespace: place.name.namespace.to_string(),
            name: place.name.name.to_string(),
        }
    }

    pub fn place(&self) -> Option<ObjectRef> {
        let kind = Gvk::parse(&self.api_version, &self.kind)?.kind;
        let name = ObjectName::new(&self.namespace, &self.name);
        Some(ObjectRef::new(&ClusterName::new(&self.cluster)?, &kind, &name))
    }
}

impl InstallationStatus {
    /// Whether something of the installation's may be in `cluster`.
    pub fn reaches(&self, cluster: &str) -> bool {
        self.footprint.iter().any(|it| it.cluster == cluster)
            || self.contributions.iter().any(|it| it.cluster == cluster)
    }
}

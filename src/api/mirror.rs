//! `Mirror`: which objects go from which upstreams to which edges.

#![expect(clippy::duplicated_attributes, reason = "printer columns share their types")]

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    condition::{Fault, Reason},
    id::{ClusterName, ObjectRef},
    policy::{Deletion, Drift, Existing, HeldDeletions, Immutable},
    selector::{LabelSelector, Labels, Selector},
};

/// What to copy, from where and to where.
#[derive(CustomResource, KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "weir.dev",
    version = "v1alpha1",
    kind = "Mirror",
    derive = "PartialEq",
    category = "weir",
    status = "MirrorStatus",
    doc = "Keeps copies of upstream objects on edges, and brings their status back.",
    printcolumn(name = "Sources", type_ = "integer", json_path = ".status.sources"),
    printcolumn(name = "Copies", type_ = "integer", json_path = ".status.copies"),
    printcolumn(name = "Synced", type_ = "integer", json_path = ".status.synced"),
    printcolumn(name = "Failed", type_ = "integer", json_path = ".status.failed"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct MirrorSpec {
    /// Where the sources are.
    #[serde(default)]
    pub from: MirrorFrom,
    /// The objects to copy. One that matches any entry is a source.
    #[schemars(length(min = 1, max = 100))]
    pub resources: Vec<Resource>,
    /// Where the copies go.
    pub to: MirrorTo,
    /// What to do about an object that has a copy's name. `AdoptIfEqual` makes it the copy only
    /// if no value would change.
    #[serde(default)]
    pub existing: Existing,
    /// What to do when one of Weir's fields is changed on an edge.
    #[serde(default)]
    pub drift: Drift,
    /// What to do when an immutable field differs. `Recreate` deletes the copy and makes it anew,
    /// unless it is a claim, a volume, a Namespace or a CRD.
    #[serde(default)]
    pub immutable: Immutable,
    /// What becomes of copies that are no longer wanted.
    #[serde(default)]
    pub deletion: Deletion,
    /// Lets upstreams other than the hub send cluster-scoped and RBAC kinds.
    #[serde(default)]
    pub allow_privileged: bool,
    /// While one upstream has more sources than this, none of them gets a new copy.
    #[serde(default = "object_limit")]
    pub object_limit: u32,
    /// Whether the copies' status is written to their source. `Auto` is `Merge`, unless a
    /// controller in the source's cluster writes that status.
    #[serde(default)]
    pub status: StatusMode,
    /// While true, the Mirror writes and deletes nothing.
    #[serde(default)]
    pub suspend: bool,
}

/// Where the sources are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MirrorFrom {
    /// Selects among the clusters with the role `Upstream`. Default: the hub.
    #[serde(default = "the_hub")]
    pub clusters: Selector,
    /// Selects namespaces there. `kube-system`, `kube-public`, `kube-node-lease` and Weir's own
    /// namespace match only by name. Default: all others.
    #[serde(default)]
    pub namespaces: Selector,
}

fn object_limit() -> u32 {
    100_000
}

fn the_hub() -> Selector {
    Selector { names: Some(vec![ClusterName::hub().to_string()]), ..Selector::default() }
}

impl Default for MirrorFrom {
    fn default() -> Self {
        Self { clusters: the_hub(), namespaces: Selector::default() }
    }
}

/// Objects of one kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("self.apiVersion != 'v1' || self.kind != 'Secret' || has(self.selector) || has(self.names)")
    .message("Secrets need a selector or names"))]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    /// The group and version, such as `apps/v1`.
    #[schemars(length(min = 1, max = 317))]
    pub api_version: String,
    /// The kind, such as `Deployment`.
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
    /// Selects only objects with these labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// Selects only objects with these names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 100))]
    pub names: Option<Vec<String>>,
}

/// Where the copies go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MirrorTo {
    /// Selects among the clusters with the role `Downstream`. `{}` is all of them.
    pub clusters: Selector,
    /// The namespaces of the copies.
    #[serde(default)]
    pub namespaces: TargetNamespaces,
}

/// The namespaces of the copies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("!has(self.selector) || (has(self.mode) && self.mode == 'Selected')")
    .message("a selector needs the mode Selected"))]
pub struct TargetNamespaces {
    /// `Same` keeps the namespace's name. `Isolated` gives each upstream namespace one of its
    /// own. `Selected` puts a copy in each namespace that `selector` matches, and is for sources on
    /// the hub. Default: `Same` from the hub, `Isolated` from any other cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<NamespaceMode>,
    /// With `Selected`, selects namespaces on each edge. Default: all but the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
    /// Labels for the namespaces that Weir creates.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NamespaceMode {
    Same,
    Isolated,
    Selected,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StatusMode {
    #[default]
    Auto,
    Merge,
    None,
}

/// How far the copies are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MirrorStatus {
    /// The objects that the Mirror selects.
    pub sources: u32,
    /// The copies that there should be.
    pub copies: u32,
    /// The copies that are as they should be.
    pub synced: u32,
    /// The copies that a problem holds up.
    pub failed: u32,
    /// The first 20 problems.
    pub problems: Vec<Problem>,
    /// The deletions that the breaker holds.
    pub held_deletions: HeldDeletions,
    /// Where the Mirror may have copies, noted before it writes any.
    pub footprint: Footprint,
    /// `Ready` is true when every copy is as it should be.
    pub conditions: Vec<Condition>,
}

/// Something that keeps copies from being as they should be.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Problem {
    /// The source as `upstream/Kind/namespace/name`. Absent if a whole cluster or kind is affected.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub source: String,
    /// The cluster in which the problem is.
    pub cluster: String,
    /// The namespace in that cluster.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// One word for the cause.
    pub reason: String,
    /// The cause.
    pub message: String,
}

impl Problem {
    pub fn of_cluster(cluster: &ClusterName, fault: &Fault) -> Self {
        let (reason, message) = (fault.reason.to_string(), fault.message.to_string());
        Self { cluster: cluster.to_string(), reason, message, ..Self::default() }
    }

    /// Whether this problem of a whole cluster or kind keeps it out of sight.
    pub fn obscures(&self) -> bool {
        Reason::parse(&self.reason) != Some(Reason::OverLimit)
    }

    /// A problem of `source` at `place`, which is a copy or the source itself.
    pub fn of_source(source: &ObjectRef, place: &ObjectRef, fault: &Fault) -> Self {
        Self {
            source: format!("{}/{}/{}", source.cluster, source.kind.name(), source.name),
            namespace: place.name.namespace.to_string(),
            ..Self::of_cluster(&place.cluster, fault)
        }
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.source.is_empty() {
            write!(f, "{} on ", self.source)?;
        }
        write!(f, "{}: {}", self.cluster, self.message)
    }
}

/// Where an owner may have copies. It lets Weir find them after the spec has moved on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Footprint {
    /// The kinds, as `Kind.group`.
    pub kinds: Vec<String>,
    /// The edges.
    pub clusters: Vec<String>,
    /// The upstreams whose sources may carry a finalizer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub upstreams: Vec<String>,
}

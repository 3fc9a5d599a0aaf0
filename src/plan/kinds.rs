//! How particular kinds are copied. A kind that is not here is copied as it is.

mod adjust;
mod table;

use serde_json::Value;

pub use self::table::REPLICAS as REPLICA_COUNTS;
use self::table::TABLE;
use crate::api::{id::Kind, member::REGISTER_LABEL, selector::Labels};

/// On a Service, `"true"` gives its copies the source's node ports.
pub const KEEP_NODE_PORTS: &str = "weir.dev/keep-node-ports";

/// On a source, the `spec.replicas` of its copies.
pub const REPLICAS: &str = "weir.dev/replicas";

/// The annotation of a client-side apply.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The label that sets what Pods in a namespace may do.
pub const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";

/// The labels and annotations by which an API server knows what it has made for itself.
const SERVERS_OWN: &[&str] = &[
    "kubernetes.io/bootstrapping",
    "kube-aggregator.kubernetes.io/automanaged",
    "apf.kubernetes.io/autoupdate-spec",
    "ipaddress.kubernetes.io/managed-by",
];

/// Keys on a source that tie it to a tool or controller of its own cluster. On a copy they would
/// let that tool's twin on the edge prune it. One that ends in `/` is a prefix.
const TRACKING_KEYS: &[&str] = &[
    LAST_APPLIED,
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "applyset.kubernetes.io/",
    "config.k8s.io/owning-inventory",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/installation-id",
    "argocd.argoproj.io/instance",
    "kustomize.toolkit.fluxcd.io/",
    "helm.toolkit.fluxcd.io/",
    "meta.helm.sh/",
    "objectset.rio.cattle.io/",
];

/// Condition types for which `True` is the bad news.
const BAD_WHEN_TRUE: &[&str] = &[
    "Conflicted",
    "Degraded",
    "DisruptionTarget",
    "Error",
    "Failed",
    "FailureTarget",
    "PartiallyInvalid",
    "Reconciling",
    "ReplicaFailure",
    "Stalled",
    "Suspended",
];

/// Groups whose kinds Weir writes itself, and knows to have no replicas.
const NEVER_SCALED: &[&str] = &["weir.dev", "gateway.envoyproxy.io"];

/// Keys in a status that hold lists of addresses.
pub const ADDRESS_LISTS: &[&str] = &["ingress", "addresses"];

/// A field's path, with `*` for every item of a list.
type Path = &'static [&'static str];

pub struct Quirks {
    group: &'static str,
    kinds: &'static [&'static str],
    /// Names that every cluster makes for itself.
    pub local_names: &'static [&'static str],
    /// The kinds whose controllers make this one again on the edge.
    pub parents: &'static [(&'static str, &'static str)],
    /// Fields that belong to the edge.
    omit: &'static [Path],
    /// Fields of `spec` that belong to the edge if admission, and no manager, has set them.
    pub admitted: &'static [&'static str],
    /// Where an injector may put a CA.
    ca_bundle: Path,
    /// Takes out those whose owner depends on the object.
    adjust: fn(&mut Value),
    /// Fields that name a namespace.
    namespace_fields: &'static [Path],
    /// A top-level list that is atomic to the server, but that the edge adds to.
    pub shared_list: Option<&'static str>,
    /// Deleting one loses more than Weir could write again, so it is never recreated.
    pub holds_data: bool,
    /// Whether a status is that of work which has ended, and must not run again.
    pub is_finished: fn(&Value) -> bool,
    /// The status describes the cluster that it is in, and is never brought back.
    pub local_status: bool,
    /// Counts in the status that add up over edges.
    pub sums: &'static [&'static str],
}

const PLAIN: Quirks = Quirks {
    group: "",
    kinds: &[],
    local_names: &[],
    parents: &[],
    omit: &[],
    admitted: &[],
    ca_bundle: &[],
    holds_data: false,
    is_finished: |_| false,
    adjust: |_| {},
    namespace_fields: &[],
    shared_list: None,
    local_status: false,
    sums: &[],
};

const RBAC: &str = "rbac.authorization.k8s.io";

pub fn of(kind: &Kind) -> &'static Quirks {
    let row = |row: &&Quirks| row.group == kind.group() && row.kinds.contains(&kind.name());
    TABLE.iter().find(row).unwrap_or(&PLAIN)
}

impl Quirks {
    /// `patched_ca` says that some manager of the source sets only its `caBundle`.
    pub fn strip(&self, body: &mut Value, patched_ca: bool) {
        if patched_ca || adjust::asks_for_a_ca(&body["metadata"]["annotations"]) {
            remove(body, self.ca_bundle);
        }
        for path in self.omit {
            remove(body, path);
        }
        (self.adjust)(body);
    }

    pub fn each_namespace_field(&self, body: &mut Value, mut visit: impl FnMut(&mut Value)) {
        for path in self.namespace_fields {
            each(body, path, &mut visit);
        }
    }
}

/// Whether an edge makes an object of `kind` by itself, given its `controller`'s kind.
pub fn is_remade(kind: &Kind, controller: &Kind, is_mirrored: &dyn Fn(&Kind) -> bool) -> bool {
    let mirrored_ancestor = |(group, name): &(&str, &str)| is_mirrored(&Kind::new(group, name));
    of(kind).parents.iter().any(|(group, name)| controller.is(group, name))
        && (is_mirrored(controller) || of(controller).parents.iter().any(mirrored_ancestor))
}

/// Whether an autoscaler may set the kind's `spec.replicas`.
pub fn may_scale(kind: &Kind) -> bool {
    match kind.group() {
        "" => kind.name() == "ReplicationController",
        "apps" => matches!(kind.name(), "Deployment" | "StatefulSet" | "ReplicaSet"),
        group => {
            group.contains('.') && !group.ends_with(".k8s.io") && !NEVER_SCALED.contains(&group)
        }
    }
}

/// Takes `spec.replicas` out of an object that [`may_scale`]. It is compared apart from the rest.
pub fn take_replicas(kind: &Kind, body: &mut Value) -> Option<i64> {
    let replicas = body["spec"]["replicas"].as_i64().filter(|_| may_scale(kind))?;
    remove(body, &["spec", "replicas"]);
    Some(replicas)
}

pub fn is_servers_own(labels: &Labels, annotations: &Labels) -> bool {
    let has =
        |key: &&str| labels.get(*key).or(annotations.get(*key)).is_some_and(|it| it != "false");
    SERVERS_OWN.iter().any(has)
}

/// Every cluster has these for itself.
pub fn is_system_namespace(name: &str) -> bool {
    matches!(name, "kube-system" | "kube-public" | "kube-node-lease")
}

pub fn is_definition(kind: &Kind) -> bool {
    kind.is("apiextensions.k8s.io", "CustomResourceDefinition")
}

/// Kinds that grant rights, which only the hub may send.
pub fn grants_rights(kind: &Kind) -> bool {
    kind.group() == RBAC
}

/// Whether a Secret with this type and these labels opens a cluster.
pub fn opens_a_cluster(secret_type: &str, has_label: impl Fn(&str) -> bool) -> bool {
    secret_type == "cluster.x-k8s.io/secret" || has_label(REGISTER_LABEL)
}

pub fn is_tracking(key: &str, value: &str) -> bool {
    let listed = |it: &&str| if it.ends_with('/') { key.starts_with(it) } else { key == *it };
    TRACKING_KEYS.iter().any(listed) || (key, value) == ("app.kubernetes.io/managed-by", "Helm")
}

pub fn is_bad_when_true(condition: &str) -> bool {
    BAD_WHEN_TRUE.contains(&condition)
}

fn remove(body: &mut Value, path: &[&str]) {
    if let Some((last, parent)) = path.split_last() {
        each(body, parent, &mut |parent| drop(parent.as_object_mut().map(|it| it.remove(*last))));
    }
}

fn each(value: &mut Value, path: &[&str], visit: &mut dyn FnMut(&mut Value)) {
    match (path.split_first(), value) {
        (None, value) => visit(value),
        (Some((&"*", rest)), Value::Array(items)) => {
            for item in items {
                each(item, rest, visit);
            }
        }
        (Some((key, rest)), value) => {
            if let Some(child) = value.get_mut(key) {
                each(child, rest, visit);
            }
        }
    }
}

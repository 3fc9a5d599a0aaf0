//! All that Weir knows about particular kinds. A kind that is not here is copied as it is.

use serde_json::Value;

use crate::api::{id::Kind, member::REGISTER_LABEL};

/// On a Service, `"true"` gives its copies the source's node ports.
pub const KEEP_NODE_PORTS: &str = "weir.dev/keep-node-ports";

/// Keys on a source that tie it to a tool or controller of its own cluster. On a copy they would
/// let that tool's twin on the edge prune it. One that ends in `/` is a prefix.
const TRACKING_KEYS: &[&str] = &[
    "kubectl.kubernetes.io/last-applied-configuration",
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
    /// Takes out those whose owner depends on the object.
    adjust: fn(&mut Value),
    /// Fields that name a namespace.
    namespace_fields: &'static [Path],
    /// A top-level list that is atomic to the server, but that the edge adds to.
    pub shared_list: Option<&'static str>,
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
    adjust: |_| {},
    namespace_fields: &[],
    shared_list: None,
    local_status: false,
    sums: &[],
};

const REPLICAS: &[&str] = &[
    "replicas",
    "readyReplicas",
    "availableReplicas",
    "unavailableReplicas",
    "currentReplicas",
    "updatedReplicas",
    "fullyLabeledReplicas",
    "terminatingReplicas",
];

const RBAC: &str = "rbac.authorization.k8s.io";
const GATEWAY: &str = "gateway.networking.k8s.io";

static TABLE: &[Quirks] = &[
    Quirks { kinds: &["ConfigMap"], local_names: &["kube-root-ca.crt"], ..PLAIN },
    Quirks { kinds: &["Secret"], adjust: leave_token_to_the_edge, ..PLAIN },
    Quirks {
        kinds: &["ServiceAccount"],
        local_names: &["default"],
        omit: &[&["secrets"]],
        shared_list: Some("imagePullSecrets"),
        ..PLAIN
    },
    Quirks {
        kinds: &["Service"],
        local_names: &["default/kubernetes"],
        omit: &[&["spec", "clusterIPs"], &["spec", "ipFamilies"]],
        adjust: leave_addresses_to_the_edge,
        ..PLAIN
    },
    Quirks {
        kinds: &["Namespace"],
        omit: &[&["spec"], &["metadata", "labels", "kubernetes.io/metadata.name"]],
        local_status: true,
        ..PLAIN
    },
    Quirks {
        kinds: &["Node", "PersistentVolume", "PersistentVolumeClaim", "ResourceQuota"],
        local_status: true,
        ..PLAIN
    },
    Quirks {
        kinds: &["Pod"],
        parents: &[
            ("", "ReplicationController"),
            ("apps", "ReplicaSet"),
            ("apps", "StatefulSet"),
            ("apps", "DaemonSet"),
            ("batch", "Job"),
        ],
        ..PLAIN
    },
    Quirks { kinds: &["ReplicationController"], sums: REPLICAS, ..PLAIN },
    Quirks { group: "apps", kinds: &["Deployment", "StatefulSet"], sums: REPLICAS, ..PLAIN },
    Quirks {
        group: "apps",
        kinds: &["ReplicaSet"],
        parents: &[("apps", "Deployment")],
        sums: REPLICAS,
        ..PLAIN
    },
    Quirks {
        group: "apps",
        kinds: &["DaemonSet"],
        sums: &[
            "currentNumberScheduled",
            "desiredNumberScheduled",
            "updatedNumberScheduled",
            "numberAvailable",
            "numberMisscheduled",
            "numberReady",
            "numberUnavailable",
        ],
        ..PLAIN
    },
    Quirks {
        group: "apps",
        kinds: &["ControllerRevision"],
        parents: &[("apps", "StatefulSet"), ("apps", "DaemonSet")],
        ..PLAIN
    },
    Quirks {
        group: "batch",
        kinds: &["Job"],
        parents: &[("batch", "CronJob")],
        sums: &["active", "ready", "succeeded", "failed", "terminating"],
        ..PLAIN
    },
    Quirks {
        group: "policy",
        kinds: &["PodDisruptionBudget"],
        sums: &["currentHealthy", "desiredHealthy", "disruptionsAllowed", "expectedPods"],
        ..PLAIN
    },
    Quirks {
        group: "discovery.k8s.io",
        kinds: &["EndpointSlice"],
        local_names: &["default/kubernetes"],
        parents: &[("", "Service"), ("", "Endpoints")],
        ..PLAIN
    },
    Quirks {
        group: RBAC,
        kinds: &["RoleBinding", "ClusterRoleBinding"],
        namespace_fields: &[&["subjects", "*", "namespace"]],
        ..PLAIN
    },
    Quirks {
        group: GATEWAY,
        kinds: &["HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"],
        namespace_fields: &[
            &["spec", "parentRefs", "*", "namespace"],
            &["spec", "rules", "*", "backendRefs", "*", "namespace"],
            &["spec", "rules", "*", "filters", "*", "requestMirror", "backendRef", "namespace"],
        ],
        ..PLAIN
    },
    Quirks {
        group: GATEWAY,
        kinds: &["Gateway"],
        namespace_fields: &[&[
            "spec",
            "listeners",
            "*",
            "tls",
            "certificateRefs",
            "*",
            "namespace",
        ]],
        ..PLAIN
    },
    Quirks {
        group: GATEWAY,
        kinds: &["ReferenceGrant"],
        namespace_fields: &[&["spec", "from", "*", "namespace"]],
        ..PLAIN
    },
    Quirks {
        group: "apiextensions.k8s.io",
        kinds: &["CustomResourceDefinition"],
        local_status: true,
        ..PLAIN
    },
    Quirks { group: "apiregistration.k8s.io", kinds: &["APIService"], local_status: true, ..PLAIN },
];

pub fn of(kind: &Kind) -> &'static Quirks {
    let row = |row: &&Quirks| row.group == kind.group() && row.kinds.contains(&kind.name());
    TABLE.iter().find(row).unwrap_or(&PLAIN)
}

impl Quirks {
    pub fn strip(&self, body: &mut Value) {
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

fn leave_addresses_to_the_edge(service: &mut Value) {
    if service["spec"]["clusterIP"] != "None" {
        remove(service, &["spec", "clusterIP"]);
    }
    if service["metadata"]["annotations"][KEEP_NODE_PORTS] != "true" {
        remove(service, &["spec", "ports", "*", "nodePort"]);
        remove(service, &["spec", "healthCheckNodePort"]);
    }
}

/// The edge's token controller fills the copy in with a token of its own.
fn leave_token_to_the_edge(secret: &mut Value) {
    if secret["type"] == "kubernetes.io/service-account-token" {
        remove(secret, &["data"]);
        remove(secret, &["metadata", "annotations", "kubernetes.io/service-account.uid"]);
        remove(secret, &["metadata", "labels", "kubernetes.io/legacy-token-last-used"]);
        remove(secret, &["metadata", "labels", "kubernetes.io/legacy-token-invalid-since"]);
    }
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

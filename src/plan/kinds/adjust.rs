//! Takes out the fields whose owner depends on the object.

use serde_json::Value;

use super::{KEEP_NODE_PORTS, each, remove};

/// On an object, these ask the cluster's injector to fill in its `caBundle`.
const CA_REQUESTS: [&str; 4] = [
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
    "cert-manager.io/inject-apiserver-ca",
    "service.beta.openshift.io/inject-cabundle",
];

const JOB_LABELS: [&str; 4] = [
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
];

pub(super) fn service(service: &mut Value) {
    if service["spec"]["clusterIP"] != "None" {
        remove(service, &["spec", "clusterIP"]);
    }
    if service["metadata"]["annotations"][KEEP_NODE_PORTS] != "true" {
        remove(service, &["spec", "ports", "*", "nodePort"]);
        remove(service, &["spec", "healthCheckNodePort"]);
    }
}

/// The edge's token controller fills the copy in with a token of its own.
pub(super) fn secret(secret: &mut Value) {
    if secret["type"] == "kubernetes.io/service-account-token" {
        remove(secret, &["data"]);
        remove(secret, &["metadata", "annotations", "kubernetes.io/service-account.uid"]);
        remove(secret, &["metadata", "labels", "kubernetes.io/legacy-token-last-used"]);
        remove(secret, &["metadata", "labels", "kubernetes.io/legacy-token-invalid-since"]);
    }
}

pub(super) fn job(job: &mut Value) {
    if job["spec"]["manualSelector"] != true {
        remove(job, &["spec", "selector"]);
        for label in JOB_LABELS {
            remove(job, &["metadata", "labels", label]);
            remove(job, &["spec", "template", "metadata", "labels", label]);
        }
    }
    // It keeps the source's own cluster from running the Job. The edge is to run it.
    if job["spec"]["managedBy"].as_str().is_some_and(|it| it.starts_with("weir.dev/")) {
        remove(job, &["spec", "managedBy"]);
    }
}

/// The edge injects a token volume of its own, under another name.
pub(super) fn pod(pod: &mut Value) {
    let mut drop_token = |list: &mut Value| {
        let is_token = |item: &Value| {
            item["name"].as_str().is_some_and(|it| it.starts_with("kube-api-access-"))
        };
        if let Some(items) = list.as_array_mut() {
            items.retain(|item| !is_token(item));
        }
    };
    each(pod, &["spec", "volumes"], &mut drop_token);
    for containers in ["containers", "initContainers"] {
        each(pod, &["spec", containers, "*", "volumeMounts"], &mut drop_token);
    }
}

/// Each cluster's controllers keep the taints that describe a node's state.
pub(super) fn node(node: &mut Value) {
    let is_state = |taint: &Value| {
        let domain = taint["key"].as_str().and_then(|key| key.split_once('/'));
        matches!(domain, Some(("node.kubernetes.io" | "node.cloudprovider.kubernetes.io", _)))
    };
    if let Some(taints) = node.pointer_mut("/spec/taints").and_then(Value::as_array_mut) {
        taints.retain(|taint| !is_state(taint));
        if taints.is_empty() {
            remove(node, &["spec", "taints"]);
        }
    }
}

/// A reference that a person wrote reserves the volume, and stays.
pub(super) fn volume(volume: &mut Value) {
    const BOUND: &str = "pv.kubernetes.io/bound-by-controller";
    if volume["metadata"]["annotations"].get(BOUND).is_some() {
        remove(volume, &["metadata", "annotations", BOUND]);
        remove(volume, &["spec", "claimRef"]);
    }
}

pub(super) fn cluster_role(role: &mut Value) {
    if !role["aggregationRule"].is_null() {
        remove(role, &["rules"]);
    }
}

pub(super) fn config_map(map: &mut Value) {
    if asks_for_a_ca(&map["metadata"]["annotations"]) {
        remove(map, &["data", "service-ca.crt"]);
    }
}

pub(super) fn asks_for_a_ca(annotations: &Value) -> bool {
    CA_REQUESTS.iter().any(|key| annotations.get(key).is_some())
}

//! Kinds, and bodies for objects of them.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use testbed::hub::API_VERSION;

#[derive(Clone, Copy, Debug)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
}

const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub const ADD_ON: Kind = Kind::new(API_VERSION, "AddOn");
pub const ADD_ON_DEFINITION: Kind = Kind::new(API_VERSION, "AddOnDefinition");
pub const ADD_ON_INSTALLATION: Kind = Kind::new(API_VERSION, "AddOnInstallation");
pub const CERTIFICATE: Kind = Kind::new("cert-manager.io/v1", "Certificate");
pub const CHALLENGE: Kind = Kind::new("acme.cert-manager.io/v1", "Challenge");
pub const CLAIM: Kind = Kind::new(API_VERSION, "HostnameClaim");
pub const CLUSTER_ROLE: Kind = Kind::new(RBAC, "ClusterRole");
pub const CLUSTER_ROLE_BINDING: Kind = Kind::new(RBAC, "ClusterRoleBinding");
pub const CONFIG_MAP: Kind = Kind::new("v1", "ConfigMap");
pub const CRD: Kind = Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");
pub const DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment");
pub const DNS_ENDPOINT: Kind = Kind::new("externaldns.k8s.io/v1alpha1", "DNSEndpoint");
pub const DOMAIN_KIND: Kind = Kind::new(API_VERSION, "Domain");
pub const EDGE_CLASS: Kind = Kind::new(API_VERSION, "EdgeClass");
pub const ENDPOINT_SLICE: Kind = Kind::new("discovery.k8s.io/v1", "EndpointSlice");
pub const HTTP_PROXY: Kind = Kind::new(API_VERSION, "HTTPProxy");
pub const LEASE: Kind = Kind::new("coordination.k8s.io/v1", "Lease");
pub const MEMBER: Kind = Kind::new(API_VERSION, "MemberCluster");
pub const MIRROR: Kind = Kind::new(API_VERSION, "Mirror");
pub const NAMESPACE: Kind = Kind::new("v1", "Namespace");
pub const NETWORK_CLASS: Kind = Kind::new(API_VERSION, "NetworkClass");
pub const NETWORK_KINDS: [Kind; 6] = [
    Kind::new(API_VERSION, "Network"),
    Kind::new(API_VERSION, "NetworkBinding"),
    Kind::new(API_VERSION, "NetworkContext"),
    Kind::new(API_VERSION, "SubnetClaim"),
    Kind::new(API_VERSION, "Subnet"),
    Kind::new(API_VERSION, "NetworkAccessPolicy"),
];
pub const NODE: Kind = Kind::new("v1", "Node");
pub const POD: Kind = Kind::new("v1", "Pod");
/// A workload with the scale subresource at `spec.size`. No controller runs it.
pub const POOL: Kind = Kind::new("placement.test/v1", "Pool");
pub const PRIORITY_CLASS: Kind = Kind::new("scheduling.k8s.io/v1", "PriorityClass");
pub const PROTECTION: Kind = Kind::new(API_VERSION, "TrafficProtectionPolicy");
pub const ROLE: Kind = Kind::new(RBAC, "Role");
pub const ROLE_BINDING: Kind = Kind::new(RBAC, "RoleBinding");
pub const ROLLOUT: Kind = Kind::new(API_VERSION, "MirrorRollout");
pub const SECRET: Kind = Kind::new("v1", "Secret");
pub const SERVICE: Kind = Kind::new("v1", "Service");
pub const SERVICE_ACCOUNT: Kind = Kind::new("v1", "ServiceAccount");
pub const SIGNING_REQUEST: Kind = Kind::new("certificates.k8s.io/v1", "CertificateSigningRequest");
pub const DAEMON_SET: Kind = Kind::new("apps/v1", "DaemonSet");
pub const STATEFUL_SET: Kind = Kind::new("apps/v1", "StatefulSet");

impl Kind {
    pub const fn new(api_version: &'static str, name: &'static str) -> Self {
        Self { api_version, name }
    }

    /// An entry of a Mirror's `resources`. Secrets must be chosen, so it takes those of [`secret`].
    pub fn resource(self) -> Value {
        let mut resource = json!({"apiVersion": self.api_version, "kind": self.name});
        if self.name == SECRET.name {
            resource["selector"] = json!({"matchLabels": {"mirror": "yes"}});
        }
        resource
    }
}

/// A `ConfigMap`.
pub fn text(text: &str) -> Value {
    json!({"data": {"text": text}})
}

pub fn secret(password: &str) -> Value {
    json!({
        "metadata": {"labels": {"mirror": "yes"}},
        "data": {"password": BASE64_STANDARD.encode(password)},
    })
}

pub fn deployment(replicas: u32) -> Value {
    let labels = json!({"app": "web"});
    let containers = json!([{"name": "web", "image": "web.test/web:1"}]);
    json!({"spec": {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}},
    }})
}

pub fn service(service_type: &str) -> Value {
    json!({"spec": {"type": service_type, "selector": {"app": "web"}, "ports": [{"port": 80}]}})
}

/// An object of a custom kind.
pub fn sized(size: u32) -> Value {
    json!({"spec": {"size": size}})
}

/// A [`POOL`] whose Pods would read the `ConfigMap` `config`.
pub fn pool(size: u32, config: &str) -> Value {
    let container = json!({"name": "web", "envFrom": [{"configMapRef": {"name": config}}]});
    json!({"spec": {"size": size, "template": {"spec": {"containers": [container]}}}})
}

/// A pattern for the very object that was read, not one that replaced it and not one that is going.
pub fn same_as(object: &Value) -> Value {
    json!({"metadata": {"uid": object["metadata"]["uid"], "deletionTimestamp": null}})
}

/// The CRD of a custom kind. Clusters are shared, so each test needs a group of its own.
pub fn definition(kind: Kind, largest: u32) -> Value {
    let (group, version) = kind.api_version.split_once('/').unwrap_or_default();
    let plural = format!("{}s", kind.name.to_lowercase());
    let size = json!({"type": "integer", "maximum": largest});
    let schema = json!({"type": "object", "properties": {
        "spec": {"type": "object", "properties": {"size": size}},
        "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    }});
    json!({
        "apiVersion": CRD.api_version,
        "kind": CRD.name,
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "names": {"kind": kind.name, "plural": plural},
            "scope": "Namespaced",
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}

//! `EdgeClass`: which upstreams may put Gateways on which edges, and within which rules.

#![expect(clippy::duplicated_attributes, reason = "printer columns share their types")]

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    issuance::Certificates,
    owner::{OwnerStatus, Owning},
    policy::{Breaker, Deletion},
    selector::Selector,
};

/// The `controllerName` of the published `GatewayClass`, and of Weir's entries in statuses.
pub const CONTROLLER: &str = "weir.dev/gateway";

/// Who may use the edges' proxies, and how.
#[derive(CustomResource, KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "weir.dev",
    version = "v1alpha1",
    kind = "EdgeClass",
    derive = "PartialEq",
    category = "weir",
    status = "OwnerStatus",
    doc = "Offers a GatewayClass to upstreams, and serves their Gateways and HTTPProxies from edges.",
    printcolumn(name = "Domain", type_ = "string", json_path = ".spec.domain"),
    printcolumn(name = "Gateways", type_ = "integer", json_path = ".status.sources"),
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
pub struct EdgeClassSpec {
    /// Selects who may use it, among the clusters with the role `Upstream`. `{}` is all of them.
    #[serde(default)]
    pub upstreams: Selector,
    /// Selects among the clusters with the role `Downstream`. `{}` is all of them.
    #[serde(default)]
    pub edges: Selector,
    /// The `GatewayClass` on the edges.
    #[schemars(length(min = 1, max = 253))]
    pub gateway_class_name: String,
    /// Which proxy the edges run, for what Gateway API cannot say.
    #[serde(default)]
    pub dialect: Dialect,
    /// Each Gateway and `HTTPProxy` gets a name under it.
    #[schemars(length(min = 1, max = 200))]
    pub domain: String,
    /// The ports and protocols that listeners may have.
    #[serde(default = "usual_ports")]
    #[schemars(length(min = 1, max = 64))]
    pub ports: Vec<Port>,
    /// `Trusted` gives a hostname to the first upstream that asks. `Verified` serves only those
    /// that the upstream has proved, or has been granted.
    #[serde(default)]
    pub hostnames: Hostnames,
    /// Where backends may be.
    #[serde(default)]
    pub backends: Backends,
    /// Anycast addresses. They go into DNS in place of the edges' own, and into Gateways' status.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 12))]
    pub addresses: Vec<String>,
    /// What each upstream may have.
    #[serde(default)]
    pub limits: Limits,
    /// Where the `DNSEndpoint`s go. Once it is set, a hub without their CRD is a problem.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dns: Option<Dns>,
    /// Where certificates come from.
    #[serde(default)]
    pub certificates: Certificates,
    /// Where the edges' proxies find Coraza, for a `TrafficProtectionPolicy`.
    #[serde(default)]
    pub firewall: Firewall,
    /// The deletion breaker.
    #[serde(default)]
    pub deletion: Breaker,
    /// While true, the class writes and deletes nothing.
    #[serde(default)]
    pub suspend: bool,
}

impl Owning for EdgeClass {
    fn status(&self) -> Option<&OwnerStatus> {
        self.status.as_ref()
    }

    fn deletion(&self) -> Deletion {
        self.spec.deletion.into()
    }

    fn is_suspended(&self) -> bool {
        self.spec.suspend
    }

    fn selectors(&self) -> [(&'static str, &Selector); 2] {
        [("upstreams", &self.spec.upstreams), ("edges", &self.spec.edges)]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Dialect {
    #[default]
    Standard,
    Traefik,
    EnvoyGateway,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Hostnames {
    #[default]
    Verified,
    Trusted,
}

/// A port that the edges' proxies listen on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Port {
    /// Its number.
    #[schemars(range(min = 1))]
    pub port: u16,
    /// What is spoken there.
    pub protocol: Protocol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Protocol {
    Http,
    Https,
    Tls,
}

impl Protocol {
    pub fn parse(word: &str) -> Option<Self> {
        [Self::Http, Self::Https, Self::Tls].into_iter().find(|it| it.word() == word)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Http => "HTTP",
            Self::Https => "HTTPS",
            Self::Tls => "TLS",
        }
    }
}

fn usual_ports() -> Vec<Port> {
    let ports = [(80, Protocol::Http), (443, Protocol::Https), (443, Protocol::Tls)];
    ports.map(|(port, protocol)| Port { port, protocol }).into()
}

/// Where backends may be, besides at public addresses and names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Backends {
    /// Loopback, link-local and private ranges that are opened again, as CIDRs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<String>,
    /// Private domains, such as `corp.internal`, whose names are opened.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_domains: Vec<String>,
    /// The edges' own cluster domain. Nothing opens its names.
    pub cluster_domain: String,
}

impl Default for Backends {
    fn default() -> Self {
        let cluster_domain = "cluster.local".into();
        Self { allow: Vec::new(), allow_domains: Vec::new(), cluster_domain }
    }
}

/// Where the edges' proxies find Coraza.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Firewall {
    /// For Envoy Gateway: the image of coraza-proxy-wasm.
    #[schemars(length(min = 1, max = 512))]
    pub image: String,
    /// For Traefik: the name of Coraza's plugin in its static configuration.
    #[schemars(length(min = 1, max = 63))]
    pub plugin: String,
}

impl Default for Firewall {
    fn default() -> Self {
        Self { image: "ghcr.io/corazawaf/coraza-proxy-wasm:0.6.0".into(), plugin: "coraza".into() }
    }
}

/// What each upstream may have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Limits {
    /// Hostnames of its own, those in its certificates included.
    pub hostnames: u32,
    /// Gateways and `HTTPProxy` objects together.
    pub gateways: u32,
    /// Routes of all kinds together. The oldest are served.
    pub routes: u32,
    /// Orders at the ACME server within a day. Renewals do not count.
    pub orders_per_day: u32,
    /// `TrafficProtectionPolicy` objects that are not `Disabled`. Each costs the proxies much memory.
    /// Those that enforce go first, and then the oldest.
    pub firewalls: u32,
    /// What Envoy Gateway's policies may say.
    pub policies: PolicyLimits,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            hostnames: 100,
            gateways: 1000,
            routes: 10_000,
            orders_per_day: 20,
            firewalls: 10,
            policies: PolicyLimits::default(),
        }
    }
}

/// What Envoy Gateway's policies may say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicyLimits {
    /// The longest timeout, such as `90s` or `1h30m`.
    #[schemars(length(max = 32), pattern(super::duration::PATTERN))]
    pub timeout: String,
    /// The largest buffer.
    pub buffer_bytes: u32,
    /// The largest body of a direct response.
    pub inline_bytes: u32,
    /// The most authorization rules in one policy.
    pub authorization_rules: u32,
    /// The features, closed by default, that are opened.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<Feature>,
}

impl Default for PolicyLimits {
    fn default() -> Self {
        Self {
            timeout: "1h".into(),
            buffer_bytes: 512 << 10,
            inline_bytes: 1 << 10,
            authorization_rules: 20,
            allow: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Feature {
    ExtAuth,
    FaultInjection,
    GlobalRateLimit,
    Retry,
    ActiveHealthCheck,
}

/// Where external-dns finds the records.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Dns {
    /// A namespace on the hub. Default: Weir's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// In seconds.
    #[schemars(range(min = 1))]
    pub ttl: u32,
}

impl Default for Dns {
    fn default() -> Self {
        Self { namespace: None, ttl: 60 }
    }
}

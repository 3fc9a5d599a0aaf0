//! `talos-bootstrap`. Its target is edge-2, whose control plane runs on edge-1.

use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use testbed::{Authority, Dns, EntryPoints, Identity, Origin, Traefik, Visit, crds, hub, text_at};

use super::{
    inventory::Inventory,
    shipped::{Shipped, container, named},
    writes::ensure_at_rest,
};
use crate::bed::{
    Options, Space, ensure_fits,
    objects::{
        ADD_ON_INSTALLATION, CLUSTER_ROLE, CLUSTER_ROLE_BINDING, DEPLOYMENT, ENDPOINT_SLICE, Kind,
        SECRET, SERVICE, deployment,
    },
};

const GATEWAY: Kind = Kind::new("gateway.networking.k8s.io/v1", "Gateway");
const TLS_ROUTE: Kind = Kind::new(GATEWAY.api_version, "TLSRoute");
const INGRESS_ROUTE: Kind = Kind::new("traefik.io/v1alpha1", "IngressRouteTCP");

/// The control plane's Deployment and Service.
const PLANE: &str = "edge-2";
const CREDENTIALS: &str = "edge-2-trustd-creds";
/// The sidecar, its port, and a Gateway's listener for it.
const TRUSTD: &str = "steward-trustd";
const HOSTNAMES: [&str; 2] = ["first.talos.test", "second.talos.test"];

pub struct Talos {
    pub shipped: Shipped,
    /// Where the control plane is, on the host.
    pub space: Space,
    _dns: Dns,
}

impl Talos {
    /// A control plane behind a load balancer, and no `AddOn` yet. `None` means that the test has
    /// been listed as skipped.
    pub async fn start() -> Result<Option<Self>> {
        let (Some(_), Some(traefik), Some(dns)) =
            (crds::gateway_api()?, crds::traefik()?, Dns::start().await?)
        else {
            return Ok(None);
        };
        for hostname in HOSTNAMES {
            dns.point(hostname, &Traefik::ADDRESSES[..1]).await?;
        }
        let env = vec![("WEIR_DNS_SERVER", dns.address().to_string().into())];
        let shipped =
            Shipped::start("talos-bootstrap", Options { env, ..Options::default() }).await?;
        let host = &shipped.bed.edges[0];
        hub::add_crds(&host.client, &traefik).await?;
        let space = host.create_space(&shipped.bed.id).await?;
        space.put(DEPLOYMENT, PLANE, deployment(1)).await?;
        let ports = json!([{"name": "kube-apiserver", "port": 6443}]);
        space
            .put(SERVICE, PLANE, json!({"spec": {"type": "LoadBalancer", "ports": ports}}))
            .await?;
        let talos = Self { shipped, space, _dns: dns };
        talos.balance("192.0.2.1").await?;
        Ok(Some(talos))
    }

    /// Applies the `AddOn`, and waits until it is ready.
    pub async fn put(&self, parameters: &Value) -> Result<()> {
        let spec = json!({
            "definition": self.shipped.name,
            "clusters": {"names": [PLANE]},
            "host": {"cluster": self.space.cluster, "namespace": self.space.name},
            "parameters": parameters,
        });
        self.shipped.put(&spec, &self.space).await
    }

    /// Gives the load balancer this address, which only ever serves as a name.
    async fn balance(&self, ip: &str) -> Result<()> {
        let status = json!({"loadBalancer": {"ingress": [{"ip": ip}]}});
        self.space.report(SERVICE, PLANE, status).await.map(drop)
    }

    /// Starts a stand-in for trustd behind the Service, with the pair that the Secret has now.
    async fn trustd(&self) -> Result<Origin> {
        let secret = self.space.require(SECRET, CREDENTIALS).await?;
        let (certificate, key) = (entry(&secret, "server.crt")?, entry(&secret, "server.key")?);
        let origin = Origin::start_secure("trustd", &Identity { certificate, key }).await?;
        let slice = json!({
            "metadata": {"labels": {"kubernetes.io/service-name": PLANE}},
            "addressType": "FQDN",
            "ports": [{"name": TRUSTD, "port": origin.address().port()}],
            "endpoints": [{"addresses": ["127.0.0.1"], "conditions": {"ready": true}}],
        });
        self.space.put(ENDPOINT_SLICE, PLANE, slice).await?;
        Ok(origin)
    }
}

fn entry(secret: &Value, key: &str) -> Result<String> {
    let encoded = text_at(secret, &format!("/data/{key}"))?;
    Ok(String::from_utf8(BASE64_STANDARD.decode(encoded)?)?)
}

/// Waits until a client that trusts only `ca` reaches trustd through the proxy.
async fn passes(traefik: &Traefik, hostname: &str, ca: &str) -> Result<()> {
    let visit = Visit::trusting(hostname, ca)?;
    let wanted = json!({"body": {"origin": "trustd", "sni": hostname}});
    traefik
        .until("trustd answers", || async { ensure_fits(&traefik.send(&visit).await?, &wanted) })
        .await
}

/// Whether trustd's certificate is good for this name. The connection is to loopback in any case.
async fn answers_as(trustd: &Origin, name: &str, ca: &str) -> Result<bool> {
    match Visit::trusting(name, ca)?.send(trustd.address()).await {
        Ok(_) => Ok(true),
        Err(error) if format!("{error:#}").contains("not valid for name") => Ok(false),
        Err(error) => Err(error),
    }
}

#[tokio::test]
async fn trustd_is_added_to_a_control_plane_changed_and_taken_out_again() -> Result<()> {
    let Some(mut talos) = Talos::start().await? else { return Ok(()) };
    let [host, target] = talos.shipped.bed.edges.clone();
    let space = host.space(&talos.space.name);
    let kinds = [DEPLOYMENT, INGRESS_ROUTE, SECRET, SERVICE, TLS_ROUTE];
    let on_host = Inventory::take(&host, &space.name, &kinds).await?;
    let in_target = Inventory::take(&target, "", &[CLUSTER_ROLE, CLUSTER_ROLE_BINDING]).await?;
    let ports = async || anyhow::Ok(space.require(SERVICE, PLANE).await?["spec"]["ports"].take());

    let route = json!({"parentRefs": [{"name": "planes"}]});
    talos.put(&json!({"hostname": HOSTNAMES[0], "route": route})).await?;
    assert_eq!(on_host.added().await?, ["Secret/edge-2-trustd-creds", "TLSRoute/edge-2-trustd"]);
    assert_eq!(
        in_target.added().await?,
        [
            "ClusterRole/steward:node-endpointslice-reader",
            "ClusterRoleBinding/kubeadm:node-autoapprove-kubelet-serving",
            "ClusterRoleBinding/steward:node-endpointslice-reader",
        ]
    );
    ensure_fits(&ports().await?, &json!([{"port": 6443}, {"name": TRUSTD, "port": 50001}]))?;
    let secret = space.require(SECRET, CREDENTIALS).await?;
    let token = entry(&secret, "token")?;
    let digits = token.strip_prefix("butler.").unwrap_or_default();
    assert!(digits.len() == 32 && digits.chars().all(|it| it.is_ascii_hexdigit()), "{token}");
    ensure_at_rest(&mut talos.shipped.bed, talos.shipped.name).await?;

    talos.put(&json!({"hostname": HOSTNAMES[0], "route": {}, "port": 50002})).await?;
    let added = ["IngressRouteTCP/edge-2-trustd", "Secret/edge-2-trustd-creds"];
    assert_eq!(on_host.added().await?, added);
    ensure_fits(&ports().await?, &json!([{"port": 6443}, {"name": TRUSTD, "port": 50002}]))?;
    let plane = space.require(DEPLOYMENT, PLANE).await?;
    assert_eq!(named(&container(&plane, TRUSTD)?["ports"], "grpc")?["containerPort"], 50002);

    talos.put(&json!({"hostname": HOSTNAMES[0], "port": 50002})).await?;
    assert_eq!(on_host.added().await?, added[1..]);
    assert_eq!(space.require(SECRET, CREDENTIALS).await?["data"], secret["data"]);

    talos.shipped.remove().await?;
    on_host.ensure_restored().await?;
    in_target.ensure_restored().await
}

#[tokio::test]
async fn a_client_that_trusts_only_the_ca_reaches_trustd_before_and_after_a_new_address()
-> Result<()> {
    let Some(talos) = Talos::start().await? else { return Ok(()) };
    let (bed, space) = (&talos.shipped.bed, &talos.space);
    let (ports, ip) = (EntryPoints::reserve()?, Traefik::ADDRESSES[0]);
    let unused = Authority::new("unused")?;
    let traefik = Traefik::start(bed.edges[0].plane, ip, &ports, &unused, true).await?;
    let listener = json!({"name": TRUSTD, "port": ports.tls(), "protocol": "TLS", "tls": {"mode": "Passthrough"}});
    let gateway = json!({"gatewayClassName": Traefik::CLASS, "listeners": [listener]});
    space.put(GATEWAY, "planes", json!({"spec": gateway})).await?;
    let route = json!({"parentRefs": [{"name": "planes"}]});
    talos.put(&json!({"hostname": HOSTNAMES[0], "port": ports.tls(), "route": route})).await?;

    // A worker gets the CA from the installation's outputs.
    let installation =
        bed.hub.root().require(ADD_ON_INSTALLATION, "talos-bootstrap.edge-2").await?;
    let ca = text_at(&installation, "/status/outputs/caCertificate")?;
    let (first, trustd) = (space.require(SECRET, CREDENTIALS).await?, talos.trustd().await?);
    passes(&traefik, HOSTNAMES[0], ca).await?;
    assert!(entry(&first, "server.crt")?.ends_with(ca), "the CA does not follow the leaf");
    for (name, wanted) in [("192.0.2.1", true), (&ip.to_string(), true), ("192.0.2.2", false)] {
        assert_eq!(answers_as(&trustd, name, ca).await?, wanted, "{name}");
    }

    let pods = space.require(DEPLOYMENT, PLANE).await?["spec"]["template"].take();
    talos.balance("192.0.2.2").await?;
    let restarts = |it: &Value| {
        ensure!(it["spec"]["template"] != pods, "its pods are the same");
        Ok(())
    };
    space.until(DEPLOYMENT, PLANE, restarts).await?;
    let (second, trustd) = (space.require(SECRET, CREDENTIALS).await?, talos.trustd().await?);
    for (name, wanted) in [("192.0.2.1", false), ("192.0.2.2", true)] {
        assert_eq!(answers_as(&trustd, name, ca).await?, wanted, "{name}");
    }
    assert_ne!(entry(&second, "server.key")?, entry(&first, "server.key")?);
    for key in ["os-ca.crt", "os-ca.key", "token", "admin.crt", "admin.key"] {
        assert_eq!(entry(&second, key)?, entry(&first, key)?, "{key}");
    }

    // Traefik's own kind of route, under a name that the TLSRoute never had.
    let route = json!({"entryPoints": ["websecure"]});
    talos.put(&json!({"hostname": HOSTNAMES[1], "port": ports.tls(), "route": route})).await?;
    let _trustd = talos.trustd().await?;
    passes(&traefik, HOSTNAMES[1], ca).await
}

//! One test's Weir and `EdgeClass`, two tenants, and two edges with their proxies.

mod domain;
mod holdings;
pub mod objects;
mod online;
mod requests;
mod tenant;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::{Value, json};
use testbed::{
    Authority, EntryPoints, Interceptor, Plane, Traefik, crds, eventually,
    hub::{self, Role},
};

use self::objects::{GATEWAY_CLASS, with};
pub use self::{
    online::{Online, PRESENT, Setup},
    tenant::Tenant,
};
pub use crate::bed::conditions::{Part, conditions, ensure_mentions};
use crate::bed::{
    Bed, Cluster, HubLease, Options, SiteLease,
    objects::{DOMAIN_KIND, EDGE_CLASS, HTTP_PROXY, Kind, PROTECTION},
    unique,
};

/// The class's `domain`.
pub const DOMAIN: &str = "edge.example.net";
const PUBLISHED: [Kind; 3] = [HTTP_PROXY, DOMAIN_KIND, PROTECTION];
pub const PROXY_CRD: &str = "httpproxies.weir.dev";

pub struct Rig {
    // Fields drop in order: Weir and the proxies stop before the next test gets the clusters.
    /// Its `id` also names the class.
    pub bed: Bed,
    /// The two tenants' namespaces have the same name.
    pub acme: Tenant,
    pub globex: Tenant,
    pub ports: EntryPoints,
    /// Signs the tenants' certificates. The proxies trust it as they would a public one.
    pub authority: Authority,
    proxies: Vec<Traefik>,
    pub site: SiteLease,
}

impl Rig {
    /// A class that trusts hostnames and opens 127.0.0.1, with every cluster and both proxies.
    ///
    /// `None` means that the CRDs are absent, and the test has been listed as skipped.
    pub async fn start() -> Result<Option<Self>> {
        Self::start_with(json!({})).await
    }

    /// The same, with these fields in the class's spec.
    pub async fn start_with(spec: Value) -> Result<Option<Self>> {
        let Some(mut rig) = Self::unregistered(Options::default()).await? else { return Ok(None) };
        (rig.proxies, ()) = tokio::try_join!(rig.start_proxies(false), rig.open(spec, &[]))?;
        Ok(Some(rig))
    }

    /// Like [`Self::start`], with Traefik's CRDs and a stand-in for Coraza's plugin.
    pub async fn with_plugin() -> Result<Option<Self>> {
        let Some(definitions) = crds::traefik()? else { return Ok(None) };
        let Some(mut rig) = Self::unregistered(Options::default()).await? else { return Ok(None) };
        try_join_all(rig.bed.edges.iter().map(|it| hub::add_crds(&it.client, &definitions)))
            .await?;
        (rig.proxies, ()) = tokio::try_join!(rig.start_proxies(true), rig.open(json!({}), &[]))?;
        Ok(Some(rig))
    }

    /// Without proxies: nothing on the edges writes status, or dials a backend.
    pub async fn dark(spec: Value, options: Options) -> Result<Option<Self>> {
        let Some(rig) = Self::unregistered(options).await? else { return Ok(None) };
        try_join_all(rig.bed.edges.iter().map(|edge| Traefik::add_class(edge.plane))).await?;
        rig.open(spec, &[]).await?;
        Ok(Some(rig))
    }

    /// Like [`Self::start`], and Weir reaches the two edges and acme through these interceptors.
    pub async fn intercepted() -> Result<Option<(Self, [Interceptor; 3])>> {
        let Some(mut rig) = Self::unregistered(Options::default()).await? else { return Ok(None) };
        let [first, second, acme, _] = rig.members().map(|(it, _)| Interceptor::start(it.plane));
        let paths = [first.await?, second.await?, acme.await?];
        (rig.proxies, ()) =
            tokio::try_join!(rig.start_proxies(false), rig.open(json!({}), &paths))?;
        Ok(Some((rig, paths)))
    }

    /// No member, no class and no proxy.
    async fn unregistered(options: Options) -> Result<Option<Self>> {
        let (Some(_), Some(dns)) = (crds::gateway_api()?, crds::external_dns()?) else {
            return Ok(None);
        };
        let (site, lease) = tokio::try_join!(SiteLease::take(), HubLease::take())?;
        hub::add_crds(&lease.plane.client(), &dns).await?;
        let bed = Bed::among(site.members, lease, options).await?;
        site.bequeath_crds(&PUBLISHED, &bed, &format!("EdgeClass/{}", bed.id)).await?;
        let ports = EntryPoints::reserve()?;
        Ok(Some(Self {
            acme: Tenant::new(&bed, &bed.acme, &bed.id, &ports).await?,
            globex: Tenant::new(&bed, &bed.globex, &bed.id, &ports).await?,
            bed,
            ports,
            authority: Authority::new("tenants")?,
            proxies: Vec::new(),
            site,
        }))
    }

    fn members(&self) -> [(&Cluster, Role); 4] {
        let Bed { edges: [first, second], acme, globex, .. } = &self.bed;
        let (edge, tenant) = (Role::Downstream, Role::Upstream);
        [(first, edge), (second, edge), (acme, tenant), (globex, tenant)]
    }

    /// Registers the members, the first ones by `paths`, and makes the class. Waits until the
    /// tenants can use it.
    async fn open(&self, spec: Value, paths: &[Interceptor]) -> Result<()> {
        let bed = &self.bed;
        let joins = self.members().into_iter().enumerate().map(async |(index, (cluster, role))| {
            let via = paths.get(index).map(|path| cluster.kubeconfig_via(path));
            bed.join_as(cluster.name, role, &via.unwrap_or_else(|| cluster.kubeconfig())).await
        });
        try_join_all(joins).await?;
        self.put_class(spec).await?;
        for tenant in [&bed.acme, &bed.globex] {
            tenant.root().says(GATEWAY_CLASS, &bed.id, Part::Whole, "Accepted=True").await?;
            offers_proxies(tenant).await?;
        }
        Ok(())
    }

    async fn start_proxies(&self, have_plugin: bool) -> Result<Vec<Traefik>> {
        let edges = self.bed.edges.iter().zip(Traefik::ADDRESSES);
        try_join_all(edges.map(|(edge, ip)| {
            Traefik::start(edge.plane, ip, &self.ports, &self.authority, have_plugin)
        }))
        .await
    }

    /// Applies the class, with these fields in place of the rig's own.
    pub async fn put_class(&self, fields: Value) -> Result<()> {
        self.put_class_as(&self.bed.id, fields).await
    }

    pub async fn put_class_as(&self, name: &str, fields: Value) -> Result<()> {
        let spec = json!({
            "upstreams": {},
            "edges": {},
            "gatewayClassName": Traefik::CLASS,
            "dialect": "Traefik",
            "domain": DOMAIN,
            "ports": self.ports.of_class(),
            "hostnames": "Trusted",
            "backends": {"allow": ["127.0.0.1/32"]},
            "dns": {"namespace": hub::NAMESPACE, "ttl": 30},
        });
        self.bed
            .hub
            .root()
            .put(EDGE_CLASS, name, json!({"spec": with(spec, fields)}))
            .await
            .map(drop)
    }

    /// Waits until the class has no problem, and every copy is as it should be.
    pub async fn synced(&self) -> Result<()> {
        self.bed.reason(EDGE_CLASS, &self.bed.id, "Synced").await.map(drop)
    }

    /// A further namespace of a tenant, whose name starts with `prefix`.
    pub async fn namespace(&self, cluster: &Cluster, prefix: &str) -> Result<Tenant> {
        self.namespace_named(cluster, &unique(prefix)).await
    }

    pub async fn namespace_named(&self, cluster: &Cluster, name: &str) -> Result<Tenant> {
        Tenant::new(&self.bed, cluster, name, &self.ports).await
    }

    /// A tenant in a new cluster, which lacks Gateway API.
    pub async fn guest(&self) -> Result<Tenant> {
        let plane = Box::leak(Box::new(Plane::start("initech").await?));
        let cluster = Cluster::new(plane, self.bed.hub.user);
        self.bed.host(&cluster, Role::Upstream).await?;
        offers_proxies(&cluster).await?;
        self.namespace(&cluster, "guest").await
    }
}

/// Waits until Weir has published the kinds that a tenant writes.
async fn offers_proxies(tenant: &Cluster) -> Result<()> {
    eventually(&format!("{} serves Weir's kinds", tenant.name), || async {
        for Kind { api_version, name } in PUBLISHED {
            ensure!(tenant.client.serves(api_version, name).await?, "it lacks {name}");
        }
        Ok(())
    })
    .await
}

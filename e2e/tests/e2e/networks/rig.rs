//! One test's Weir and `NetworkClass`, with the tenant acme and two edges.
//!
//! edge-1 has the location `east`. edge-2 has no label, so its name is its location.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::{Value, json};
use testbed::{Interceptor, eventually, hub::Role, text_at};

use crate::bed::{
    Bed, HubLease, Options, SiteLease, Space,
    conditions::Part,
    objects::{Kind, MEMBER, NETWORK_CLASS, NETWORK_KINDS},
};

pub const NETWORK: Kind = NETWORK_KINDS[0];
pub const BINDING: Kind = NETWORK_KINDS[1];
pub const CONTEXT: Kind = NETWORK_KINDS[2];
pub const CLAIM: Kind = NETWORK_KINDS[3];
pub const SUBNET: Kind = NETWORK_KINDS[4];
pub const ACCESS: Kind = NETWORK_KINDS[5];
pub const NETWORK_POLICY: Kind = Kind::new("networking.k8s.io/v1", "NetworkPolicy");

pub const CLASS: &str = "tenants";

pub struct Rig {
    // Fields drop in order: Weir stops before the next test gets the clusters.
    pub bed: Bed,
    /// Weir's ways to acme and to edge-1.
    pub to_acme: Interceptor,
    pub to_east: Interceptor,
    _site: SiteLease,
}

impl Rig {
    pub async fn start() -> Result<Self> {
        Self::start_with(Options::default()).await
    }

    pub async fn start_with(options: Options) -> Result<Self> {
        let rig = Self::open(options, true).await?;
        rig.put_class(json!({})).await?;
        rig.synced().await?;
        Ok(rig)
    }

    /// No member has the CRDs.
    pub async fn classless(options: Options) -> Result<Self> {
        Self::open(options, false).await
    }

    async fn open(options: Options, keeps_crds: bool) -> Result<Self> {
        let (site, lease) = tokio::try_join!(SiteLease::take(), HubLease::take())?;
        let bed = Bed::among(site.members, lease, options).await?;
        if keeps_crds {
            site.bequeath_crds(&NETWORK_KINDS, &bed, &format!("NetworkClass/{CLASS}")).await?;
        } else {
            site.forget_crds(&NETWORK_KINDS).await?;
        }
        let (to_acme, to_east) = (
            Interceptor::start(bed.acme.plane).await?,
            Interceptor::start(bed.edges[0].plane).await?,
        );
        let [acme, east] = [(&bed.acme, &to_acme), (&bed.edges[0], &to_east)]
            .map(|(it, path)| it.kubeconfig_via(path));
        tokio::try_join!(
            bed.join_as("acme", Role::Upstream, &acme),
            bed.join_as("edge-1", Role::Downstream, &east),
            bed.join(&bed.edges[1], Role::Downstream),
        )?;
        let rig = Self { bed, to_acme, to_east, _site: site };
        rig.locate("edge-1", "east").await?;
        Ok(rig)
    }

    pub async fn locate(&self, edge: &str, location: &str) -> Result<()> {
        let labels = json!({"metadata": {"labels": {"weir.dev/location": location}}});
        self.bed.hub.root().patch(MEMBER, edge, labels).await.map(drop)
    }

    /// Applies the class for acme, with these further fields.
    pub async fn put_class(&self, mut spec: Value) -> Result<()> {
        spec["upstreams"] = json!({"names": ["acme"]});
        self.bed.hub.root().put(NETWORK_CLASS, CLASS, json!({"spec": spec})).await.map(drop)
    }

    pub async fn synced(&self) -> Result<()> {
        self.bed.reason(NETWORK_CLASS, CLASS, "Synced").await.map(drop)
    }
}

impl Space {
    pub async fn make(&self, kind: Kind, name: &str, spec: Value) -> Result<()> {
        self.put(kind, name, json!({"spec": spec})).await.map(drop)
    }

    /// Waits for a condition such as `Ready=False/Exhausted`, whose message has `words`.
    pub async fn is(&self, kind: Kind, name: &str, wanted: &str, words: &str) -> Result<()> {
        self.tells(kind, name, Part::Whole, wanted, words).await
    }

    /// Makes the Network `net`, and binds it in each location under that location's name.
    pub async fn network(&self, spec: Value, locations: &[&str]) -> Result<()> {
        self.make(NETWORK, "net", spec).await?;
        let bind = async |location: &&str| {
            self.make(BINDING, location, json!({"network": {"name": "net"}, "location": location}))
                .await?;
            let context =
                json!({"status": {"networkContextRef": {"name": format!("net-{location}")}}});
            self.fits(BINDING, location, context).await
        };
        try_join_all(locations.iter().map(bind)).await.map(drop)
    }

    /// Claims a subnet of `net`, without waiting for it.
    pub async fn claim(&self, name: &str, location: &str, mut spec: Value) -> Result<()> {
        spec["networkContext"] = json!({"name": format!("net-{location}")});
        self.make(CLAIM, name, spec).await
    }

    /// Waits until a claim has a prefix.
    pub async fn prefix_of(&self, claim: &str) -> Result<String> {
        self.until(CLAIM, claim, |it| text_at(it, "/status/prefix").map(Into::into)).await
    }

    pub async fn allocate(&self, name: &str, location: &str, length: u8) -> Result<String> {
        self.claim(name, location, json!({"prefixLength": length})).await?;
        self.prefix_of(name).await
    }

    /// Says what a provider would of the copy, once that has come.
    pub async fn program(&self, kind: Kind, name: &str, status: &str, message: &str) -> Result<()> {
        let generation = self.fits(kind, name, json!({})).await?["metadata"]["generation"].take();
        let condition = json!({
            "type": "Programmed",
            "status": status,
            "reason": "Tested",
            "message": message,
            "observedGeneration": generation,
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        self.report(kind, name, json!({"conditions": [condition]})).await.map(drop)
    }

    /// Waits until there is no object of these kinds.
    pub async fn empties(&self, kinds: &[Kind]) -> Result<()> {
        eventually(&format!("{} has none of {kinds:?}", self.cluster), || async {
            for kind in kinds {
                let left = self.list(*kind).await?;
                ensure!(left.is_empty(), "it has {}", json!(left[0]));
            }
            Ok(())
        })
        .await
    }
}

/// The spec of a Network that has only the subnets that are claimed, and needs no provider.
pub fn bare(range: &str) -> Value {
    json!({"ipam": {"mode": "Policy", "ipv4Range": range}, "provider": "None"})
}

/// The spec of a Subnet of `net`.
pub fn subnet(location: &str, start: &str, length: u8) -> Value {
    json!({
        "networkContext": {"name": format!("net-{location}")},
        "ipFamily": "IPv4",
        "subnetClass": "private",
        "startAddress": start,
        "prefixLength": length,
    })
}

//! Tenants and edges for the tests of classes, which outlive those tests.
//!
//! A class serves all of a tenant's namespaces, so a test has these clusters to itself.

use anyhow::Result;
use futures::future::try_join_all;
use parking_lot::Mutex;
use testbed::{
    Plane, User, crds, eventually,
    hub::{self, Role},
    rights, text_at,
};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    Cluster, Members,
    objects::{CRD, Kind},
};

/// Bounds the API servers, however many threads the test runner has.
static LIMIT: Semaphore = Semaphore::const_new(4);
static IDLE: Mutex<Vec<&'static Members>> = Mutex::new(Vec::new());

/// The sole use of clusters that have no custom object, and none of Weir's CRDs. They have those of
/// Gateway API, where the tests can have them.
pub struct SiteLease {
    pub members: &'static Members,
    _permit: SemaphorePermit<'static>,
}

impl SiteLease {
    pub async fn take() -> Result<Self> {
        let permit = LIMIT.acquire().await?;
        let idle = IDLE.lock().pop();
        let members = if let Some(members) = idle {
            let Members { acme, globex, edges: [first, second] } = members;
            let clear = |plane| eventually("a cluster is empty", move || clear(plane));
            try_join_all([acme, globex, first, second].map(clear)).await?;
            members
        } else {
            Box::leak(Box::new(Box::pin(start()).await?))
        };
        Ok(Self { members, _permit: permit })
    }
}

impl Drop for SiteLease {
    fn drop(&mut self) {
        IDLE.lock().push(self.members);
    }
}

async fn start() -> Result<Members> {
    let gateway_api = crds::gateway_api()?;
    let member = async |name, role| {
        let plane = match role {
            Role::Upstream => Plane::start(name).await?,
            _ => Plane::start_with(name, &["namespace"]).await?,
        };
        if let Some(crds) = &gateway_api {
            hub::install_crds(&plane.client(), crds).await?;
        }
        rights::of_member(&plane.client(), role).await?;
        anyhow::Ok(plane)
    };
    let (acme, globex, first, second) = tokio::try_join!(
        member("acme", Role::Upstream),
        member("globex", Role::Upstream),
        member("edge-1", Role::Downstream),
        member("edge-2", Role::Downstream),
    )?;
    Ok(Members { acme, globex, edges: [first, second] })
}

/// Removes what the next test's Weir or Traefik would act on.
async fn clear(plane: &'static Plane) -> Result<()> {
    let cluster = Cluster::new(plane, User::Admin);
    for crd in cluster.root().list(CRD).await? {
        let [group, version, kind] =
            ["/spec/group", "/status/storedVersions/0", "/spec/names/kind"]
                .map(|it| text_at(&crd, it));
        cluster
            .purge(&[Kind::new(format!("{}/{}", group?, version?).leak(), kind?.to_owned().leak())])
            .await?;
    }
    for crd in cluster.client.select(CRD.api_version, CRD.name, "", "weir.dev/managed-by").await? {
        let name = text_at(&crd, "/metadata/name")?;
        cluster.root().delete(CRD, name).await?;
        cluster.root().gone(CRD, name).await?;
    }
    Ok(())
}

//! Tenants and edges for the tests of classes, which outlive those tests.
//!
//! A class serves all of a tenant's namespaces, so a test has these clusters to itself.

use anyhow::Result;
use futures::future::try_join_all;
use parking_lot::Mutex;
use serde_json::json;
use testbed::{
    Plane, User, crds, eventually,
    hub::{self, Role},
    rights,
};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    Bed, Cluster, Members, Space,
    objects::{CRD, Kind, NAMESPACE},
};

/// Bounds the API servers, however many threads the test runner has.
static LIMIT: Semaphore = Semaphore::const_new(4);
static IDLE: Mutex<Vec<&'static Members>> = Mutex::new(Vec::new());

/// The sole use of clusters that have no custom object. They have the CRDs of Gateway API, where the
/// tests can have them, and whichever of Weir's an earlier test has left.
pub struct SiteLease {
    pub members: &'static Members,
    _permit: SemaphorePermit<'static>,
}

impl SiteLease {
    pub async fn take() -> Result<Self> {
        let permit = LIMIT.acquire().await?;
        let idle = IDLE.lock().pop();
        let members = if let Some(members) = idle {
            members.all().into_iter().try_for_each(Plane::resume)?;
            let clear = async |plane| {
                let cluster = Cluster::new(plane, User::Admin);
                eventually("a cluster is empty", || cluster.purge_custom()).await
            };
            try_join_all(members.all().map(clear)).await?;
            members
        } else {
            Box::leak(Box::new(Box::pin(start()).await?))
        };
        Ok(Self { members, _permit: permit })
    }

    /// Gives the CRDs of these kinds, where an earlier test has left them, to the bed's `owner`, such as
    /// `EdgeClass/main`. Weir then updates their marks, which takes far less CPU than making them anew.
    pub async fn bequeath_crds(&self, kinds: &[Kind], bed: &Bed, owner: &str) -> Result<()> {
        let hub = bed.hub.root().require(NAMESPACE, "kube-system").await?;
        let marks = json!({"metadata": {
            "labels": {"weir.dev/managed-by": bed.id},
            "annotations": {"weir.dev/hub-id": hub["metadata"]["uid"], "weir.dev/owner": owner},
        }});
        self.for_each_crd(kinds, async |root, name| {
            root.patch(CRD, name, marks.clone()).await.map(drop)
        })
        .await
    }

    /// Deletes them, for a test that has them published anew.
    pub async fn forget_crds(&self, kinds: &[Kind]) -> Result<()> {
        let forget = async |root: &Space, name: &str| {
            root.delete(CRD, name).await?;
            root.gone(CRD, name).await
        };
        self.for_each_crd(kinds, forget).await
    }

    async fn for_each_crd(
        &self,
        kinds: &[Kind],
        action: impl AsyncFn(&Space, &str) -> Result<()>,
    ) -> Result<()> {
        let in_member = async |plane| {
            let root = Cluster::new(plane, User::Admin).root();
            for Kind { api_version, name } in kinds {
                if root.client.serves(api_version, name).await? {
                    let path = root.client.path(api_version, name, "", "").await?;
                    let plural = path.rsplit('/').next().unwrap_or_default();
                    action(&root, &format!("{plural}.weir.dev")).await?;
                }
            }
            anyhow::Ok(())
        };
        try_join_all(self.members.all().map(in_member)).await.map(drop)
    }
}

impl Drop for SiteLease {
    fn drop(&mut self) {
        // One that has ended is the next test's to report.
        let _ = self.members.all().into_iter().try_for_each(Plane::pause);
        IDLE.lock().push(self.members);
    }
}

async fn start() -> Result<Members> {
    let gateway_api = crds::gateway_api()?;
    let member = async |name, role| {
        let mut plane = Plane::start_uncached(name).await?;
        if role == Role::Downstream {
            plane = plane.with_controllers(&["namespace"]).await?;
        }
        if let Some(crds) = &gateway_api {
            hub::add_crds(&plane.client(), crds).await?;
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

//! The control planes, which outlive the tests that use them.

use anyhow::Result;
use parking_lot::Mutex;
use testbed::{
    Plane, User, WORKLOAD_CONTROLLERS, Weir, eventually,
    hub::{self, Role},
    rights,
};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use super::{
    Cluster,
    objects::{LEASE, SECRET},
};

/// Bounds the API servers, however many threads the test runner has.
static HUB_LIMIT: Semaphore = Semaphore::const_new(6);
static IDLE_HUBS: Mutex<Vec<&'static Plane>> = Mutex::new(Vec::new());

pub struct Members {
    pub acme: Plane,
    pub globex: Plane,
    pub edges: [Plane; 2],
}

impl Members {
    pub fn all(&self) -> [&Plane; 4] {
        [&self.acme, &self.globex, &self.edges[0], &self.edges[1]]
    }

    pub async fn shared() -> Result<&'static Self> {
        static MEMBERS: OnceCell<Members> = OnceCell::const_new();
        MEMBERS.get_or_try_init(|| Box::pin(Self::start())).await
    }

    async fn start() -> Result<Self> {
        let controllers =
            [WORKLOAD_CONTROLLERS, &["serviceaccount-token", "root-ca-cert-publisher"]].concat();
        let (acme, globex, first, second) = tokio::try_join!(
            Plane::start("acme"),
            Plane::start_with("globex", &["namespace"]),
            Plane::start_with("edge-1", &controllers),
            Plane::start_with("edge-2", &controllers),
        )?;
        for (plane, role) in [
            (&acme, Role::Upstream),
            (&globex, Role::Upstream),
            (&first, Role::Downstream),
            (&second, Role::Downstream),
        ] {
            rights::of_member(&plane.client(), role).await?;
        }
        Ok(Self { acme, globex, edges: [first, second] })
    }
}

/// The sole use of a hub that has Weir's CRDs, and no object of them.
pub struct HubLease {
    pub plane: &'static Plane,
    _permit: SemaphorePermit<'static>,
}

impl HubLease {
    /// Starts the hub and the members side by side, if they do not run yet.
    pub async fn with_members() -> Result<(&'static Members, Self)> {
        tokio::try_join!(Members::shared(), Self::take())
    }

    pub async fn take() -> Result<Self> {
        let permit = HUB_LIMIT.acquire().await?;
        let idle = IDLE_HUBS.lock().pop();
        let plane = if let Some(plane) = idle {
            eventually("the hub is empty", || clear(plane)).await?;
            plane
        } else {
            let plane = Plane::start("hub").await?;
            let (client, crds) = (plane.client(), Weir::command(["crds"]).await?.success()?);
            hub::add_crds(&client, &crds).await?;
            hub::prepare(&client).await?;
            Box::leak(Box::new(plane))
        };
        Ok(Self { plane, _permit: permit })
    }
}

impl Drop for HubLease {
    fn drop(&mut self) {
        IDLE_HUBS.lock().push(self.plane);
    }
}

/// Removes what the last test left.
async fn clear(plane: &'static Plane) -> Result<()> {
    let cluster = Cluster::new(plane, User::Admin);
    cluster.purge_custom().await?;
    let own = cluster.space(hub::NAMESPACE);
    own.purge(SECRET).await?;
    own.purge(LEASE).await
}

//! Reads and writes Leases, for the election and the seats.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use tokio::time::timeout;

use crate::{
    api::id::ObjectName,
    cluster::{ApiError, Client, Cluster, client::decode, discovery::Served},
};

pub(super) const RENEW: Duration = Duration::from_secs(2);
pub(super) const RETRY: Duration = Duration::from_millis(500);

/// Leaves time for a second try within the term.
pub(super) const ROUND: Duration = Duration::from_secs(4);
const RESIGNATION: Duration = Duration::from_secs(2);

/// It needs no mandate.
pub fn client(hub: &Cluster) -> Result<Client, ApiError> {
    hub.client()
        .map(|it| it.urgent())
        .ok_or_else(|| ApiError::Transport("the hub is not ready".into()))
}

pub async fn read(client: &Client, place: &ObjectName) -> Result<Option<Lease>, ApiError> {
    client.find(&Served::of::<Lease>(), place).await
}

/// Creates the Lease, or replaces it if it is still at the resourceVersion that it holds.
pub async fn write(client: &Client, place: &ObjectName, lease: &Lease) -> Result<Lease, ApiError> {
    let served = Served::of::<Lease>();
    let body = serde_json::to_value(lease).map_err(|it| ApiError::malformed("the Lease", &it))?;
    decode(&if lease.metadata.resource_version.is_some() {
        client.update(&served.object(place), &body, false).await?
    } else {
        client.create(&served.collection(&place.namespace), &body, false).await?
    })
}

/// Writes what `free` makes of the Lease, if it makes anything. Returns whether it did.
pub(super) async fn release(
    hub: &Cluster,
    place: &ObjectName,
    free: impl Fn(Lease) -> Option<Lease>,
) -> bool {
    let release = async {
        let client = client(hub)?;
        while let Some(freed) = read(&client, place).await?.and_then(&free) {
            match write(&client, place, &freed).await {
                Err(error) if error.is_conflict() => {}
                released => return released.map(|_| true),
            }
        }
        Ok(false)
    };
    let Ok(Ok(has_written)) = timeout(RESIGNATION, release).await else {
        tracing::warn!(lease = %place, "cannot free the Lease, so it has to run out");
        return false;
    };
    has_written
}

//! Reads that go past the caches, for whatever must not be done on stale knowledge.

use std::sync::Arc;

use crate::{
    api::{
        condition::{Fault, Reason},
        id::{Kind, ObjectName},
    },
    cluster::{ApiError, Client, Cluster},
    plan::Known,
    runtime::cache::Raw,
};

/// Live reads in one cluster. They prove something only once [`Witness::identify`] has passed.
pub struct Witness<'a> {
    cluster: &'a Cluster,
    pub client: Client,
}

impl<'a> Witness<'a> {
    pub fn call(cluster: &'a Cluster) -> Result<Self, Fault> {
        let Some(client) = cluster.client() else {
            let message =
                format!("its source cannot be checked while {} is not ready", cluster.name);
            return Err(Fault::new(Reason::ClusterNotReady, message));
        };
        Ok(Self { cluster, client })
    }

    /// An object is absent only if the server says so of that very object.
    pub async fn read<T>(
        &self,
        kind: &Kind,
        version: Option<&str>,
        name: &ObjectName,
        decode: impl FnOnce(Raw<T>) -> serde_json::Result<Option<T>>,
    ) -> Result<Known<Arc<T>>, ApiError> {
        let served = &*self.client.discover(kind, version).await?;
        let reply = match self.client.get(&served.object(name)).await {
            Err(error) if error.is_absent(&name.name) => {
                self.client.ensure_staying(served).await?;
                return Ok(Known::Absent);
            }
            reply => reply?,
        };
        let json = &String::from_utf8_lossy(&reply);
        let found = decode(Raw { cluster: &self.cluster.name, served, name, json, previous: None });
        Ok(found.map_err(|error| ApiError::malformed("the source", &error))?.map(Arc::new).into())
    }

    /// Shows that the reads were answered by the pinned cluster.
    pub async fn identify(&self) -> Result<(), Fault> {
        self.cluster.confirm(&self.client).await.map_err(|error| self.fault(&error))
    }

    pub fn fault(&self, error: &ApiError) -> Fault {
        self.cluster.notice(error);
        let Fault { reason, message } = error.fault();
        Fault::new(
            reason,
            format!("its source cannot be checked in {}: {message}", self.cluster.name),
        )
    }
}

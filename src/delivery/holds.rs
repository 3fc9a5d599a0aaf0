//! The write that puts the finalizer on a source whose deletion must wait for its copies, or takes it off.

use std::{sync::Arc, time::Duration};

use super::{
    record,
    writer::{Sent, SourceWrite},
};
use crate::{
    api::{condition::Fault, id::ObjectRef},
    cluster::{ApiError, Client, Cluster, member::Written},
    plan::{
        marks::{self, Installation},
        source::Envelope,
    },
    telemetry::change::Change,
};

#[derive(Clone)]
pub struct HoldWrite {
    pub installation: Installation,
    pub cluster: Arc<Cluster>,
    pub held: bool,
    pub change: Change,
}

impl HoldWrite {
    async fn write(&self, client: &Client, source: &ObjectRef) -> Result<(), ApiError> {
        let path = client.discover(&source.kind, None).await?.object(&source.name);
        let Envelope { metadata } = client.get_json(&path).await?;
        let (key, held) = (self.installation.hold(), self.held);
        let has =
            [metadata.finalizers.iter().any(|it| it == key), metadata.labels.contains_key(key)];
        // An object that is being deleted takes no further finalizer.
        if has == [held; 2] || (held && metadata.deletion_timestamp.is_some()) {
            return Ok(());
        }
        let changes = marks::holding(key, &metadata.finalizers, held);
        client.amend(&path, &metadata.resource_version, changes).await?;
        let written = if held { Written::Changed } else { Written::Released };
        record(&self.cluster, &self.change, source, Ok(written), true);
        Ok(())
    }
}

impl SourceWrite for HoldWrite {
    const DELAY: Duration = Duration::ZERO;

    fn cluster(&self) -> &Arc<Cluster> {
        &self.cluster
    }

    fn change(&self) -> &Change {
        &self.change
    }

    fn repeats(&self, old: &Self, _: Option<&str>) -> bool {
        old.held == self.held
    }

    async fn send(&self, client: &Client, source: &ObjectRef, _: u32) -> Result<Sent, Fault> {
        match self.write(client, source).await {
            Ok(()) | Err(ApiError::NotServed(_)) => Ok(Sent::Done),
            Err(error) if error.is_absent(&source.name.name) => Ok(Sent::Done),
            Err(error) if error.is_conflict() => Ok(Sent::Again),
            Err(error) => {
                self.cluster.notice(&error);
                Err(error.fault_for(&source.kind).cannot("write the finalizer"))
            }
        }
    }
}

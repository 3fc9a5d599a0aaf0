//! Stores a `MirrorRollout`, for a Mirror or an add-on.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use super::records::Records;
use crate::{
    api::{
        condition::Fault,
        id::ObjectName,
        rollout::{MirrorRollout, MirrorRolloutSpec, RolloutStatus},
    },
    cluster::{ApiError, Client},
};

impl Records<MirrorRollout> {
    /// Creates the record, and gives it its first status.
    pub async fn open(
        &self,
        client: &Client,
        name: &ObjectName,
        owner: Option<OwnerReference>,
        status: &RolloutStatus,
    ) -> Result<(), ApiError> {
        let mut record = MirrorRollout::new(&name.name, MirrorRolloutSpec::default());
        record.metadata.namespace = Some(name.namespace.to_string());
        record.metadata.owner_references = owner.map(|it| vec![it]);
        self.write_status(client, &self.create(client, &record).await?, status).await
    }
}

/// A record that has changed is no news: its watch event is on its way.
pub fn unwritten(error: &ApiError) -> Option<Fault> {
    (!error.is_conflict()).then(|| error.fault().cannot("write the MirrorRollout"))
}

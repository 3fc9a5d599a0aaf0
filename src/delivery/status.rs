//! The write that takes a status back to its source.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use opentelemetry::context::FutureExt;
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

use super::{
    record,
    worker::TRACED_ATTEMPTS,
    writer::{Sent, SourceWrite},
};
use crate::{
    api::{condition::Fault, id::ObjectRef},
    cluster::{Client, Cluster, client::decode, discovery::Served, member::Written},
    plan::source::Envelope,
    telemetry::change::{Change, Step},
};

#[derive(Clone)]
pub struct StatusWrite {
    cluster: Arc<Cluster>,
    served: Arc<Served>,
    version: Box<str>,
    /// As JSON, which takes a tenth of a [`Value`]'s memory while it waits.
    status: Arc<RawValue>,
    change: Change,
}

impl StatusWrite {
    /// `version` is the source's resourceVersion that `status` was worked out for.
    pub fn new(
        (cluster, served): (Arc<Cluster>, Arc<Served>),
        version: &str,
        status: &Value,
        change: Change,
    ) -> Self {
        let status = to_raw_value(status).unwrap_or_default().into();
        Self { cluster, served, version: version.into(), status, change }
    }
}

impl SourceWrite for StatusWrite {
    /// Edges report one after another.
    const DELAY: Duration = Duration::from_millis(200);

    fn cluster(&self) -> &Arc<Cluster> {
        &self.cluster
    }

    fn change(&self) -> &Change {
        &self.change
    }

    fn repeats(&self, old: &Self, landed: Option<&str>) -> bool {
        old.status.get() == self.status.get()
            && old.served.has_status == self.served.has_status
            && (old.version == self.version || landed == Some(&self.version))
    }

    async fn send(
        &self,
        client: &Client,
        source: &ObjectRef,
        failures: u32,
    ) -> Result<Sent, Fault> {
        let began = SystemTime::now();
        let step = (failures < TRACED_ATTEMPTS).then(|| self.change.step("status", source));
        let context = step.as_ref().map(Step::context).unwrap_or_default();
        let write = client.set_status(&self.served, &source.name, &self.version, &*self.status);
        let reply = write.with_context(context).await;

        let outcome = match reply.and_then(|reply| decode::<Envelope>(&reply)) {
            Ok(Envelope { metadata }) => {
                record(&self.cluster, &self.change, source, Ok(Written::Status), true);
                Ok(Sent::Landed(metadata.resource_version))
            }
            Err(error) if error.is_overtaken(&source.name.name) => Ok(Sent::Overtaken),
            Err(error) => {
                self.cluster.notice(&error);
                Err(error.fault().cannot("write the status"))
            }
        };
        let word = outcome
            .as_ref()
            .map(|it| if matches!(it, Sent::Landed(_)) { "changed" } else { "stale" });
        let late = || word.is_ok().then(|| self.change.step_since("status", source, began));
        if let Some(step) = step.or_else(late) {
            step.end(word);
        }
        outcome
    }
}

//! Tells of a write, in the metrics and in the log.

use crate::{
    api::{condition::Fault, id::ObjectRef},
    cluster::{Cluster, member::Written},
    telemetry::change::Change,
};

/// Every write is counted. A failure that only repeats the last one is no news for the log.
pub fn record(
    cluster: &Cluster,
    change: &Change,
    object: &ObjectRef,
    outcome: Result<Written, &Fault>,
    is_news: bool,
) {
    cluster.count(outcome.unwrap_or(Written::Failed));
    if is_news {
        log(change, object, outcome);
    }
}

/// For what holds a write up, though no request has failed.
pub(super) fn log(change: &Change, object: &ObjectRef, outcome: Result<Written, &Fault>) {
    let ObjectRef { cluster, kind, name } = object;
    let (namespace, name, trace_id) = (&name.namespace, &name.name, change.trace_id());
    match outcome {
        Ok(written) => {
            let outcome = written.word();
            tracing::info!(%cluster, %kind, %namespace, %name, %trace_id, outcome, "wrote");
        }
        Err(fault) => {
            tracing::warn!(%cluster, %kind, %namespace, %name, %trace_id, %fault, "cannot write");
        }
    }
}

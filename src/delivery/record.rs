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

/// Like [`record`], for an attempt that may have sent nothing. What holds a write up is logged, but
/// counts only if a request `has_failed`.
pub(super) fn record_attempt(
    cluster: &Cluster,
    change: &Change,
    object: &ObjectRef,
    news: Option<Result<Written, &Fault>>,
    has_failed: bool,
) {
    if let Some(written) = news.and_then(Result::ok).or(has_failed.then_some(Written::Failed)) {
        cluster.count(written);
    }
    if let Some(outcome) = news {
        log(change, object, outcome);
    }
}

fn log(change: &Change, object: &ObjectRef, outcome: Result<Written, &Fault>) {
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

//! What travels with a request in the replicator's queue.

use std::sync::Arc;

use crate::{plan::Owner, runtime::queue::Note, telemetry::change::Cause};

#[derive(Clone)]
pub struct Work {
    pub cause: Cause,
    /// Present if the request is part of a resync.
    pub backlog: Option<Ticket>,
    /// The Mirrors that selected the source when a watch saw it deleted or unlabelled.
    pub witnessed: Vec<Owner>,
}

impl Note for Work {
    fn merge(&mut self, later: Self) {
        self.witnessed.extend(later.witnessed);
        self.cause.merge(later.cause);
        self.backlog = self.backlog.take().or(later.backlog);
    }
}

/// Tells whether every resync has been planned. Until then the ledger's sums mean nothing.
#[derive(Default)]
pub struct Backlog(Arc<()>);

/// Keeps the backlog open for as long as it lives.
#[derive(Clone)]
pub struct Ticket {
    _counted: Arc<()>,
}

impl Backlog {
    pub fn ticket(&self) -> Ticket {
        Ticket { _counted: self.0.clone() }
    }

    pub fn is_open(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

//! What every reconciler runs on: typed requests, the queue, shared watches with their caches,
//! the election, and the division of the members among replicas.

pub mod cache;
pub mod election;
pub mod leases;
mod list_watch;
pub mod queue;
pub mod request;
pub mod seating;
pub mod watch;

use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// The work in flight, and the signal to start no more.
#[derive(Clone, Default)]
pub struct Tasks {
    pub stop: CancellationToken,
    pub running: TaskTracker,
}

impl Tasks {
    /// No queue runs under these, so nothing is ever written.
    pub fn idle() -> Self {
        let tasks = Self::default();
        tasks.stop.cancel();
        tasks
    }
}

//! Picks the moment of a crash.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use anyhow::Result;
use futures::future::select_all;
use testbed::{Fault, Injection, Interceptor, Weir};

/// Lets so many writes reach the clusters. The last of them gets no reply, and no further one
/// gets through, so Weir might as well have died at that moment.
pub struct Fuse {
    writes: usize,
    count: Arc<AtomicUsize>,
    last: Vec<Injection>,
    _later: Vec<Injection>,
}

impl Fuse {
    pub fn set<const N: usize>(paths: [&Interceptor; N], writes: usize) -> Self {
        let count = Arc::new(AtomicUsize::new(0));
        let last = paths.map(|path| {
            let count = Arc::clone(&count);
            path.inject(Fault::LoseReply, move |call| {
                call.is_write() && count.fetch_add(1, Ordering::SeqCst) + 1 == writes
            })
        });
        let later = paths.map(|path| {
            let count = Arc::clone(&count);
            path.inject(Fault::LoseRequest, move |call| {
                call.is_write() && count.load(Ordering::SeqCst) > writes
            })
        });
        Self { writes, count, last: last.into(), _later: later.into() }
    }

    pub fn is_reached(&self) -> bool {
        self.count.load(Ordering::SeqCst) >= self.writes
    }

    /// Kills Weir, and returns once nothing of it is on its way to a cluster.
    pub async fn kill(weir: &Weir, paths: &[&Interceptor]) -> Result<()> {
        weir.kill()?;
        for path in paths {
            path.cut_connections();
            path.writes_ended().await?;
        }
        Ok(())
    }

    pub async fn blown(&self) -> Result<()> {
        select_all(self.last.iter().map(|last| Box::pin(last.struck(1)))).await.0
    }
}

//! Picks finished traces out of what the collector has.

use std::{
    collections::HashSet,
    time::{Duration, SystemTime},
};

use anyhow::{Result, bail, ensure};
use testbed::{Collector, Plane, Span, Trace, Weir, eventually};

use super::shop::DEPLOYMENT;

/// A trace has no last span. It is shown once it has not grown for this long.
const QUIET: Duration = Duration::from_millis(1500);

/// The trace of the Deployment's edit at `edited`, with a write to each edge and the status.
pub async fn of_edit(collector: &Collector, edited: SystemTime, edges: &[Plane]) -> Result<Trace> {
    let is_deployment = |span: &Span| {
        span.text("weir.kind") == Some("Deployment.apps")
            && span.text("weir.name") == Some(DEPLOYMENT)
    };
    let is_of_edit = |trace: &Trace| {
        trace.root().is_some_and(is_deployment)
            && trace.named("apply").any(|span| span.start >= edited)
    };
    eventually("the edit has one whole trace", || async {
        let traces: Vec<_> = collector.traces().into_iter().filter(is_of_edit).collect();
        let [trace] = &traces[..] else {
            bail!("it has {} traces", traces.len());
        };
        let picture = trace.waterfall();
        for edge in edges.iter().map(Plane::name) {
            let mut writes = trace.named("apply");
            let written = writes.any(|span| span.text("k8s.cluster.name") == Some(edge));
            ensure!(written, "no write to {edge} in\n{picture}");
        }
        ensure!(trace.named("status").count() > 0, "no status in\n{picture}");
        ensure!(is_quiet(trace), "it still grows:\n{picture}");
        Ok(trace.clone())
    })
    .await
}

/// Prints each trace that starts from now on. Returns only if Weir ends.
pub async fn follow(collector: &Collector, weir: &Weir) -> Result<()> {
    let mut shown: HashSet<_> = collector.traces().iter().map(|trace| trace.id).collect();
    let mut ticks = tokio::time::interval(Duration::from_millis(250));
    loop {
        ticks.tick().await;
        if let Some(status) = weir.exit_status()? {
            bail!("Weir ended with {status}");
        }
        for trace in collector.traces() {
            if is_quiet(&trace) && shown.insert(trace.id) {
                println!("{}", trace.waterfall());
            }
        }
    }
}

fn is_quiet(trace: &Trace) -> bool {
    trace.end().elapsed().is_ok_and(|age| age > QUIET)
}

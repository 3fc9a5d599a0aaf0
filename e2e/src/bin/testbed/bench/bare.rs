//! The least that any program must do: list the sources, and apply each to each edge.
//!
//! It watches nothing, compares nothing, computes no digest and reports no status.

use std::sync::Arc;

use anyhow::Result;
use futures::{TryStreamExt, future::try_join_all, stream};
use serde_json::{Value, json};
use testbed::{Client, User};

use super::rig::{NAMESPACE, Rig, Run};

/// The labels and annotations of one of Weir's copies, so that both sides write as many bytes.
pub struct Marks {
    labels: Value,
    annotations: Value,
}

impl Marks {
    pub fn of(copy: &Value) -> Self {
        Self {
            labels: copy["metadata"]["labels"].clone(),
            annotations: copy["metadata"]["annotations"].clone(),
        }
    }

    fn copy(&self, source: &Value) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "namespace": NAMESPACE,
                "name": source["metadata"]["name"],
                "labels": self.labels,
                "annotations": self.annotations,
            },
            "data": source["data"],
        })
    }
}

/// Leaves the edges empty.
pub async fn run(rig: &Rig, marks: &Marks, concurrency: usize) -> Result<Run> {
    let user = User::unique();
    let hub = rig.hub.client_as(user);
    let edges = rig.edges.each_ref().map(|edge| edge.client_as(user));
    // Like Weir, it has connected and read discovery before the clock starts.
    for client in edges.iter().chain([&hub]) {
        client.path("v1", "ConfigMap", NAMESPACE, "").await?;
    }

    let work = async {
        let sources = hub.list("v1", "ConfigMap", NAMESPACE).await?;
        let copies: Arc<[Value]> = sources.iter().map(|source| marks.copy(source)).collect();
        let writers = edges.map(|edge| tokio::spawn(write(edge, Arc::clone(&copies), concurrency)));
        try_join_all(writers.map(|task| async { task.await? })).await?;
        Ok(())
    };
    let elapsed = rig.time(work).await?;
    let writes = rig.edge_writes(user)?;
    rig.empty_edges().await?;
    Ok(Run { elapsed, writes })
}

async fn write(edge: Client, copies: Arc<[Value]>, concurrency: usize) -> Result<()> {
    let (edge, copies) = (&edge, &copies);
    stream::iter((0..copies.len()).map(Ok))
        .try_for_each_concurrent(concurrency, |index| async move {
            edge.apply(&copies[index]).await.map(drop)
        })
        .await
}

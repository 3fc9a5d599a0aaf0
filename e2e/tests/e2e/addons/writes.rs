//! What an add-on has written, and how to tell that it writes no more.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::json;
use testbed::{Verb, Write, eventually, hub};

use crate::{
    bed::{
        Bed, Cluster,
        objects::{ADD_ON, ADD_ON_DEFINITION},
        unique,
    },
    plan::real_writes,
};

/// Installs another add-on on edge-1, and waits until it is ready. Whatever an earlier change sets
/// off in the engine has had its turn by then. All that it makes has `barrier` in its name.
pub async fn barrier(bed: &Bed) -> Result<()> {
    let (name, root, edge) = (unique("barrier"), bed.hub.root(), &bed.edges[0]);
    edge.create_space(&name).await?;
    let metadata = json!({"name": name, "namespace": name});
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    let steps = json!([{"id": "mark", "apply": {"object": object}}]);
    root.put(ADD_ON_DEFINITION, &name, json!({"spec": {"steps": steps}})).await?;
    let spec = json!({"definition": name, "clusters": {"names": [edge.name]}});
    root.put(ADD_ON, &name, json!({"spec": spec})).await?;
    hub::ready(&bed.hub.client, ADD_ON.name, &name).await.map(drop)
}

/// Weir's writes to each edge and to the hub, after a [`barrier`] and without those of any.
pub async fn settled(bed: &Bed) -> Result<Vec<Vec<Write>>> {
    barrier(bed).await?;
    let mut all = try_join_all(bed.edges.iter().chain([&bed.hub]).map(real_writes)).await?;
    for writes in &mut all {
        writes.retain(|it| !it.name.contains("barrier"));
    }
    Ok(all)
}

/// Restarts Weir, and waits until it has worked out a step of this definition.
pub async fn restart(bed: &mut Bed, definition: &str) -> Result<()> {
    bed.weir.restart().await?;
    let labels = [("definition", definition)];
    eventually("a step has run", || bed.metric("weir_addon_step_seconds_count", &labels))
        .await
        .map(drop)
}

/// Fails if Weir writes anything at rest, or after a restart.
pub async fn ensure_at_rest(bed: &mut Bed, definition: &str) -> Result<()> {
    // `Ready` stays true through short work, so the last statuses may be yet to come.
    let before = eventually("the writes end", || async {
        let earlier = settled(bed).await?;
        hub::ready(&bed.hub.client, ADD_ON.name, definition).await?;
        let later = settled(bed).await?;
        ensure!(earlier == later, "there are still new ones");
        Ok(later)
    })
    .await?;
    barrier(bed).await?;
    restart(bed, definition).await?;
    for (before, after) in before.iter().zip(settled(bed).await?) {
        ensure!(*before == after, "it went on to {:#?}", &after[before.len()..]);
    }
    Ok(())
}

/// The names of what Weir has deleted here, in order.
pub async fn deleted(cluster: &Cluster) -> Result<Vec<String>> {
    let writes = real_writes(cluster).await?.into_iter();
    Ok(writes.filter(|it| it.verb == Verb::Delete && it.code < 300).map(|it| it.name).collect())
}

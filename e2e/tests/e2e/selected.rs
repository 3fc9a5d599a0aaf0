//! The namespace mode `Selected`: one source, and a copy in each namespace that matches.

use anyhow::Result;
use serde_json::{Value, json};

use crate::bed::{
    Bed, Cluster, Space,
    objects::{CONFIG_MAP, MIRROR, NAMESPACE, SECRET, secret, text},
};

/// Sends the Secret `pull` to the namespaces whose label `pull` is the bed's id.
fn spread(bed: &Bed, source: &Space) -> Value {
    let mut spec = source.spec(&[SECRET]);
    spec["to"]["namespaces"] =
        json!({"mode": "Selected", "selector": {"matchLabels": {"pull": bed.id}}});
    spec
}

/// Makes or relabels a namespace.
async fn label(edge: &Cluster, namespace: &str, value: &str) -> Result<Space> {
    let body = json!({"metadata": {"labels": {"pull": value}}});
    edge.root().put(NAMESPACE, namespace, body).await?;
    Ok(edge.space(namespace))
}

#[tokio::test]
async fn one_pull_secret_reaches_every_matching_namespace_of_two_edges_and_a_later_one()
-> Result<()> {
    let login = |user: &str| {
        let config = json!({"auths": {"registry.test": {"username": user}}}).to_string();
        let mut body = secret(&config);
        body["type"] = "kubernetes.io/dockerconfigjson".into();
        body["data"] = json!({".dockerconfigjson": body["data"]["password"]});
        body
    };
    let bed = Bed::start().await?;
    let [first, second] = &bed.edges;
    let [blue, green, other, later] =
        ["blue", "green", "other", "later"].map(|name| format!("{}-{name}", bed.id));
    let mut matching = vec![
        label(first, &blue, &bed.id).await?,
        label(first, &green, &bed.id).await?,
        label(second, &blue, &bed.id).await?,
    ];
    let unmatched = label(second, &other, "no").await?;
    let source = bed.hub.create_space(&bed.id).await?;
    source.put(SECRET, "pull", login("one")).await?;
    bed.mirror("pull", spread(&bed, &source)).await?;

    bed.synced("pull", 3).await?;
    for space in &matching {
        space.ensure(SECRET, "pull", login("one")).await?;
    }
    unmatched.ensure_absent(SECRET, "pull").await?;

    matching.push(label(second, &later, &bed.id).await?);
    matching.push(label(second, &other, &bed.id).await?);
    bed.synced("pull", 5).await?;
    source.put(SECRET, "pull", login("two")).await?;
    for space in &matching {
        space.fits(SECRET, "pull", login("two")).await?;
    }

    label(first, &green, "no").await?.gone(SECRET, "pull").await?;
    bed.synced("pull", 4).await?;
    first.root().delete(NAMESPACE, &blue).await?;
    bed.synced("pull", 3).await?;
    source.delete(SECRET, "pull").await?;
    for space in &matching[2..] {
        space.gone(SECRET, "pull").await?;
    }
    for edge in &bed.edges {
        let writes = edge.writes()?;
        assert!(writes.iter().all(|write| write.resource == "secrets"), "{writes:#?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_tenants_namespace_gets_the_copy_and_is_not_kept_alive_by_it() -> Result<()> {
    let bed = Bed::start().await?;
    let source = bed.hub.create_space(&bed.id).await?;
    source.put(SECRET, "pull", secret("one")).await?;
    bed.mirror("pull", spread(&bed, &source)).await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    let mut spec = bed.source.spec(&[CONFIG_MAP]);
    spec["to"]["namespaces"]["labels"] = json!({"pull": bed.id});
    bed.mirror("shop", spec).await?;
    bed.arrives(SECRET, "pull", secret("one")).await?;

    bed.hub.root().delete(MIRROR, "shop").await?;
    for (edge, copies) in bed.edges.iter().zip(&bed.copies) {
        edge.root().gone(NAMESPACE, &copies.name).await?;
    }
    bed.synced("pull", 0).await.map(drop)
}

#[tokio::test]
async fn only_the_hub_may_send_into_selected_namespaces() -> Result<()> {
    let bed = Bed::start().await?;
    let space = label(&bed.edges[0], &bed.id, &bed.id).await?;
    bed.source.put(SECRET, "pull", secret("one")).await?;
    let mut spec = spread(&bed, &bed.source);
    spec["allowPrivileged"] = true.into();
    bed.mirror("pull", spec).await?;

    let message = bed.reason(MIRROR, "pull", "Forbidden").await?;
    assert!(message.contains("Selected"), "{message}");
    bed.barrier().await?;
    space.ensure_absent(SECRET, "pull").await
}

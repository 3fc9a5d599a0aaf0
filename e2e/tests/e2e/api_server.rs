//! Behaviour of the API server that Weir relies on, and that Kubernetes does not document.

use anyhow::Result;
use http::StatusCode;
use serde_json::{Value, json};
use testbed::{ApiError, User};

use crate::bed::{
    Cluster, Members,
    objects::{CONFIG_MAP, Kind, NAMESPACE, SERVICE, service, sized, text},
    unique,
};

fn refusal(outcome: Result<Value>) -> Option<StatusCode> {
    Some(outcome.err()?.downcast_ref::<ApiError>()?.status)
}

#[tokio::test]
async fn an_apply_at_version_one_creates_and_never_overwrites() -> Result<()> {
    const WIDGET: Kind = Kind::new("pinned.test/v1", "Widget");
    let cluster = Cluster::new(&Members::shared().await?.acme, User::Admin);
    cluster.define(WIDGET, 10).await?;
    let name = unique("pinned");
    let (root, space) = (cluster.root(), cluster.space(&name));

    for (space, kind, mut body) in [
        (&root, NAMESPACE, json!({})),
        (&space, CONFIG_MAP, text("first")),
        (&space, SERVICE, service("ClusterIP")),
        (&space, WIDGET, sized(1)),
    ] {
        body["metadata"]["resourceVersion"] = "1".into();
        let created = space.put(kind, &name, body.clone()).await?;

        body["metadata"]["labels"] = json!({"overwritten": "yes"});
        let second = space.put(kind, &name, body).await;
        assert_eq!(refusal(second), Some(StatusCode::CONFLICT), "{kind:?}");
        assert_eq!(space.require(kind, &name).await?, created);
    }
    Ok(())
}

#[tokio::test]
async fn an_apply_with_a_uid_neither_revives_an_object_nor_changes_its_successor() -> Result<()> {
    let cluster = Cluster::new(&Members::shared().await?.acme, User::Admin);
    let space = cluster.create_space(&unique("pinned")).await?;
    let first = space.put(CONFIG_MAP, "settings", text("first")).await?;
    let mut late = text("late");
    late["metadata"]["uid"] = first["metadata"]["uid"].clone();

    space.delete(CONFIG_MAP, "settings").await?;
    let over_nothing = space.put(CONFIG_MAP, "settings", late.clone()).await;
    assert_eq!(refusal(over_nothing), Some(StatusCode::CONFLICT));

    space.put(CONFIG_MAP, "settings", text("second")).await?;
    let over_successor = space.put(CONFIG_MAP, "settings", late).await;
    assert_eq!(refusal(over_successor), Some(StatusCode::UNPROCESSABLE_ENTITY));
    Ok(())
}

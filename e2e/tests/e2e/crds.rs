//! A kind that is missing says nothing of its objects, and a CRD's copy does not take any along.

use anyhow::Result;
use serde_json::json;
use testbed::{eventually, hub};

use crate::{
    bed::{
        Bed,
        objects::{CONFIG_MAP, CRD, Kind, MIRROR, definition, same_as, sized, text},
    },
    breaker::holds,
};

#[tokio::test]
async fn a_crd_that_is_deleted_upstream_before_weirs_eyes_deletes_no_copy() -> Result<()> {
    const WIDGET: Kind = Kind::new("uninstalled.test/v1", "Widget");
    let bed = Bed::start().await?;
    for cluster in bed.edges.iter().chain([&bed.acme]) {
        cluster.define(WIDGET, 10).await?;
    }
    for number in 0..10 {
        bed.source.put(WIDGET, &format!("web-{number}"), sized(1)).await?;
    }
    let mut spec = bed.source.spec(&[WIDGET]);
    spec["deletion"]["limit"] = 5.into();
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 20).await?;
    let copy = bed.copies[0].require(WIDGET, "web-0").await?;

    // The server deletes each object first, and the watch shows that as it would any deletion.
    bed.acme.root().delete(CRD, "widgets.uninstalled.test").await?;
    bed.acme.root().gone(CRD, "widgets.uninstalled.test").await?;
    bed.problem("shop", json!({"cluster": "acme", "reason": "KindNotServed"})).await?;
    bed.barrier().await?;
    bed.ensure_no_deletes()?;

    // Once the kind is back, the sources that are still missing are only found absent.
    bed.acme.define(WIDGET, 10).await?;
    bed.source.put(WIDGET, "web-0", sized(2)).await?;
    bed.arrives(WIDGET, "web-0", sized(2)).await?;
    holds(&bed, 18).await?;
    bed.copies[0].ensure(WIDGET, "web-0", same_as(&copy)).await?;
    bed.ensure_no_deletes()
}

#[tokio::test]
async fn a_misspelt_kind_or_version_loses_no_copy() -> Result<()> {
    let mut bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 2).await?;

    for (version, kind) in [("v2", "ConfigMap"), ("core/v1", "ConfigMap"), ("v1", "Configmap")] {
        bed.mirror("shop", bed.source.spec(&[Kind::new(version, kind)])).await?;
        bed.reason(MIRROR, "shop", "KindNotServed").await?;
    }
    bed.barrier().await?;
    bed.weir.restart().await?;
    bed.barrier().await?;

    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 2).await?;
    bed.edges[0].has_writes_to("web", 1).await?;
    bed.ensure_no_deletes()
}

#[tokio::test]
async fn a_mirrored_crd_stays_while_the_edge_has_objects_of_it() -> Result<()> {
    const WIDGET: Kind = Kind::new("occupied.test/v1", "Widget");
    const WIDGETS: &str = "widgets.occupied.test";
    let bed = Bed::start().await?;
    bed.hub.define(WIDGET, 10).await?;
    let mut spec = json!({"resources": [CRD.resource()], "to": {"clusters": {}}});
    spec["resources"][0]["names"] = json!([WIDGETS]);
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 2).await?;
    let [occupied, empty] = &bed.edges;
    let local = occupied.create_space(&bed.id).await?;
    let widget = eventually("the kind is served", || local.put(WIDGET, "local", sized(1))).await?;

    bed.hub.root().delete(CRD, WIDGETS).await?;
    empty.root().gone(CRD, WIDGETS).await?;
    bed.barrier().await?;
    assert_eq!(local.require(WIDGET, "local").await?, widget);
    occupied.has_writes_to(WIDGETS, 1).await?;

    local.delete(WIDGET, "local").await?;
    occupied.root().gone(CRD, WIDGETS).await
}

#[tokio::test]
async fn a_status_still_returns_after_its_crd_gains_the_subresource() -> Result<()> {
    const WIDGET: Kind = Kind::new("growing.test/v1", "Widget");
    let bed = Bed::start().await?;
    let mut bare = definition(WIDGET, 10);
    bare["spec"]["versions"][0]["subresources"] = json!({});
    hub::install_crds(&bed.acme.client, &bare.to_string()).await?;
    for edge in &bed.edges {
        edge.define(WIDGET, 10).await?;
    }
    bed.source.put(WIDGET, "web", sized(1)).await?;
    let mut spec = bed.source.spec(&[WIDGET]);
    spec["to"]["clusters"] = json!({"names": ["edge-1"]});
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 1).await?;

    bed.acme.define(WIDGET, 10).await?;
    bed.copies[0].report(WIDGET, "web", json!({"phase": "Running"})).await?;
    bed.source.fits(WIDGET, "web", json!({"status": {"phase": "Running"}})).await.map(drop)
}

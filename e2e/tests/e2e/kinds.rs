//! Kinds that a cluster lacks, gains or refuses.

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use testbed::{eventually, hub, text_at};

use crate::bed::{
    Bed,
    objects::{CONFIG_MAP, CRD, Kind, MIRROR, NAMESPACE, definition, sized, text},
};

#[tokio::test]
async fn an_unknown_kind_is_reported_while_the_others_go_on() -> Result<()> {
    let bed = Bed::start().await?;
    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    let unknown = [Kind::new("unknown.test/v1", "Widget"), Kind::new("v1", "ConfigMop")];
    bed.mirror("shop", bed.source.spec(&[unknown[0], unknown[1], CONFIG_MAP])).await?;

    bed.reason(MIRROR, "shop", "KindNotServed").await?;
    let check = |mirror: &Value| {
        let problems = mirror["status"]["problems"].to_string();
        ensure!(unknown.iter().all(|kind| problems.contains(kind.name)), "{problems}");
        Ok(())
    };
    bed.hub.root().until(MIRROR, "shop", check).await?;
    bed.arrives(CONFIG_MAP, "web", text("one")).await?;
    bed.source.put(CONFIG_MAP, "web", text("two")).await?;
    bed.arrives(CONFIG_MAP, "web", text("two")).await?;
    bed.source.delete(CONFIG_MAP, "web").await?;
    bed.leaves(CONFIG_MAP, "web").await
}

#[tokio::test]
async fn a_kind_starts_in_each_cluster_when_its_crd_appears_there() -> Result<()> {
    const WIDGET: Kind = Kind::new("late.test/v1", "Widget");
    let bed = Bed::start().await?;
    bed.edges[0].define(WIDGET, 10).await?;
    bed.mirror("shop", bed.source.spec(&[WIDGET])).await?;
    bed.problem("shop", json!({"cluster": "acme", "reason": "KindNotServed"})).await?;

    bed.acme.define(WIDGET, 10).await?;
    bed.source.put(WIDGET, "web", sized(1)).await?;
    bed.copies[0].fits(WIDGET, "web", sized(1)).await?;
    bed.problem("shop", json!({"cluster": "edge-2", "reason": "KindNotServed"})).await?;

    bed.edges[1].define(WIDGET, 10).await?;
    bed.synced("shop", 2).await?;
    for copies in &bed.copies {
        copies.ensure(WIDGET, "web", sized(1)).await?;
        copies.report(WIDGET, "web", json!({"phase": "Running"})).await?;
    }
    bed.source.fits(WIDGET, "web", json!({"status": {"phase": "Running"}})).await.map(drop)
}

#[tokio::test]
async fn an_edge_that_rejects_an_object_stops_no_other_edge_or_object() -> Result<()> {
    const WIDGET: Kind = Kind::new("strict.test/v1", "Widget");
    let bed = Bed::start().await?;
    for (cluster, largest) in [(&bed.acme, 10), (&bed.edges[0], 10), (&bed.edges[1], 5)] {
        cluster.define(WIDGET, largest).await?;
    }
    bed.source.put(WIDGET, "large", sized(9)).await?;
    bed.source.put(WIDGET, "small", sized(1)).await?;
    bed.mirror("shop", bed.source.spec(&[WIDGET])).await?;

    let message = bed.problem("shop", json!({"cluster": "edge-2", "reason": "Rejected"})).await?;
    assert!(message.contains("spec.size"), "{message}");
    let counts = json!({"status": {"copies": 4, "synced": 3, "failed": 1}});
    bed.hub.root().fits(MIRROR, "shop", counts).await?;
    bed.reason(MIRROR, "shop", "Rejected").await?;
    bed.copies[0].ensure(WIDGET, "large", sized(9)).await?;
    bed.source.put(WIDGET, "small", sized(2)).await?;
    bed.arrives(WIDGET, "small", sized(2)).await?;
    let failed = [("cluster", "edge-2"), ("outcome", "failed")];
    assert!(bed.metric("weir_writes_total", &failed).await? >= 1.0);

    bed.edges[1].define(WIDGET, 10).await?;
    bed.synced("shop", 4).await?;
    bed.copies[1].ensure(WIDGET, "large", sized(9)).await
}

#[tokio::test]
async fn an_edge_that_serves_another_version_gets_nothing_until_it_serves_this_one() -> Result<()> {
    const WIDGET: Kind = Kind::new("versions.test/v1", "Widget");
    const OLDER: Kind = Kind::new("versions.test/v1beta1", "Widget");
    let bed = Bed::start().await?;
    for (cluster, kind) in [(&bed.acme, WIDGET), (&bed.edges[0], WIDGET), (&bed.edges[1], OLDER)] {
        cluster.define(kind, 10).await?;
    }
    bed.source.put(WIDGET, "web", sized(1)).await?;
    bed.mirror("shop", bed.source.spec(&[WIDGET])).await?;
    bed.problem("shop", json!({"cluster": "edge-2", "reason": "KindNotServed"})).await?;
    bed.copies[0].fits(WIDGET, "web", sized(1)).await?;
    bed.barrier().await?;
    assert_eq!(bed.edges[1].writes_to("web")?, 0);

    let mut both = definition(OLDER, 10);
    let mut added = definition(WIDGET, 10)["spec"]["versions"][0].take();
    added["storage"] = false.into();
    both["spec"]["versions"] = json!([both["spec"]["versions"][0], added]);
    hub::install_crds(&bed.edges[1].client, &both.to_string()).await?;
    bed.synced("shop", 2).await?;
    bed.copies[1].ensure(WIDGET, "web", sized(1)).await
}

/// The CRD of `kind`, with this schema for `spec.colour`.
fn coloured(kind: Kind, colour: Value) -> String {
    let mut crd = definition(kind, 10);
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["properties"]["spec"]["properties"]["colour"] = colour;
    crd.to_string()
}

#[tokio::test]
async fn a_field_that_an_edge_lacks_is_reported_and_never_dropped() -> Result<()> {
    const WIDGET: Kind = Kind::new("lacking.test/v1", "Widget");
    let bed = Bed::start().await?;
    let newer = coloured(WIDGET, json!({"type": "string"}));
    hub::install_crds(&bed.acme.client, &newer).await?;
    hub::install_crds(&bed.edges[0].client, &newer).await?;
    bed.edges[1].define(WIDGET, 10).await?;
    bed.source.put(WIDGET, "edited", sized(1)).await?;
    bed.mirror("shop", bed.source.spec(&[WIDGET])).await?;
    bed.synced("shop", 2).await?;

    let red = json!({"spec": {"size": 2, "colour": "red"}});
    bed.source.put(WIDGET, "edited", red.clone()).await?;
    bed.source.put(WIDGET, "new", red.clone()).await?;
    let problem = json!({"cluster": "edge-2", "reason": "Rejected"});
    let status = json!({"synced": 2, "failed": 2, "problems": [problem, problem]});
    bed.hub.root().fits(MIRROR, "shop", json!({"status": status})).await?;
    let message = bed.problem("shop", problem).await?;
    assert!(message.contains("colour"), "{message}");
    bed.copies[1].ensure(WIDGET, "edited", sized(1)).await?;
    bed.copies[1].ensure_absent(WIDGET, "new").await?;

    hub::install_crds(&bed.edges[1].client, &newer).await?;
    bed.synced("shop", 4).await?;
    bed.copies[1].ensure(WIDGET, "edited", red.clone()).await?;
    bed.copies[1].ensure(WIDGET, "new", red).await
}

#[tokio::test]
async fn a_mirrored_crd_and_namespace_go_before_the_objects_that_need_them() -> Result<()> {
    const WIDGET: Kind = Kind::new("first.test/v1", "Widget");
    const CRD_NAME: &str = "widgets.first.test";
    let bed = Bed::start().await?;
    let labelled = json!({"metadata": {"labels": {"team": "shop"}}});
    bed.hub.root().put(NAMESPACE, &bed.id, labelled.clone()).await?;
    bed.hub.define(WIDGET, 10).await?;
    let sources = bed.hub.space(&bed.id);
    sources.put(WIDGET, "web", sized(1)).await?;
    sources.put(CONFIG_MAP, "web", text("one")).await?;
    let mut spec = sources.spec(&[WIDGET, CONFIG_MAP, CRD, NAMESPACE]);
    spec["resources"][2]["names"] = json!([CRD_NAME]);
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 8).await?;

    for edge in &bed.edges {
        edge.space(&bed.id).ensure(WIDGET, "web", sized(1)).await?;
        edge.root().ensure(NAMESPACE, &bed.id, labelled.clone()).await?;
        // None was refused for coming early, and the namespace was made with its labels.
        edge.has_writes_to("web", 2).await?;
        edge.has_writes_to(&bed.id, 1).await?;
        edge.has_writes_to(CRD_NAME, 1).await?;
    }
    Ok(())
}

#[tokio::test]
async fn status_and_events_stay_bounded_when_500_objects_fail_with_long_errors() -> Result<()> {
    const WIDGET: Kind = Kind::new("many.test/v1", "Widget");
    const EVENT: Kind = Kind::new("v1", "Event");
    const COUNT: usize = 500;
    let bed = Bed::start().await?;
    let picky = json!({"type": "string", "enum": ["é".repeat(4000)]});
    hub::install_crds(&bed.acme.client, &coloured(WIDGET, json!({"type": "string"}))).await?;
    hub::install_crds(&bed.edges[0].client, &coloured(WIDGET, picky)).await?;
    let put = async |number| {
        let red = json!({"spec": {"colour": "red"}});
        bed.source.put(WIDGET, &format!("web-{number}"), red).await.map(drop)
    };
    stream::iter(0..COUNT).map(put).buffer_unordered(8).try_collect::<()>().await?;
    let mut spec = bed.source.spec(&[WIDGET]);
    spec["to"]["clusters"]["names"] = json!(["edge-1"]);
    bed.mirror("shop", spec).await?;

    let mirror = bed.hub.root().fits(MIRROR, "shop", json!({"status": {"failed": COUNT}})).await?;
    let status = &mirror["status"];
    assert_eq!(status["problems"].as_array().map(Vec::len), Some(20));
    assert!(text_at(status, "/problems/0/message")?.contains("spec.colour"), "{status}");
    assert!(status.to_string().len() < 32 << 10, "{status}");

    eventually("an Event is written", || async {
        ensure!(!bed.source.list(EVENT).await?.is_empty(), "there is none");
        Ok(())
    })
    .await?;
    // Other work goes on beside the retries.
    bed.barrier().await?;
    let mut subjects = std::collections::HashSet::new();
    for event in bed.source.list(EVENT).await? {
        assert!(text_at(&event, "/message")?.len() <= 1024, "{event}");
        let subject = text_at(&event, "/involvedObject/name")?.to_owned();
        assert!(subjects.insert(subject), "a second {event}");
    }
    let mut writes = bed.acme.writes()?;
    writes.retain(|write| write.resource == "events");
    assert!(writes.len() <= COUNT, "{} writes", writes.len());
    Ok(())
}

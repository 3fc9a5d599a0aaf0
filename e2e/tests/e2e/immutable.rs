//! Sources that come back with another value in a field that cannot be changed.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{eventually, hub};

use crate::bed::{
    Bed, Space,
    objects::{
        CONFIG_MAP, CRD, DEPLOYMENT, Kind, MIRROR, SECRET, definition, deployment, same_as, secret,
        sized, text,
    },
};

const CLAIM: Kind = Kind::new("v1", "PersistentVolumeClaim");
const VOLUME: Kind = Kind::new("v1", "PersistentVolume");

/// Deletes an object and makes another of its name.
async fn replace(space: &Space, kind: Kind, name: &str, body: Value) -> Result<()> {
    space.delete(kind, name).await?;
    // The tenant has no controller that would let go of a claim or a volume.
    if [CLAIM.name, VOLUME.name].contains(&kind.name) {
        space.patch(kind, name, json!({"metadata": {"finalizers": null}})).await?;
    }
    space.gone(kind, name).await?;
    space.put(kind, name, body).await.map(drop)
}

/// Waits until `shop` has exactly this many problems, all with this reason.
async fn has_problems(bed: &Bed, count: usize, reason: &str) -> Result<Value> {
    let problems = vec![json!({"reason": reason}); count];
    bed.hub.root().fits(MIRROR, "shop", json!({"status": {"problems": problems}})).await
}

#[tokio::test]
async fn an_immutable_field_is_reported_until_the_mirror_says_recreate() -> Result<()> {
    let sealed = |value| json!({"immutable": true, "data": {"text": value}});
    let typed = |name: &str| {
        let mut body = secret("hunter2");
        body["type"] = name.into();
        body
    };
    let mut reselected = deployment(1);
    reselected["spec"]["selector"]["matchLabels"]["app"] = "other".into();
    reselected["spec"]["template"]["metadata"]["labels"]["app"] = "other".into();
    let changes = [
        (CONFIG_MAP, sealed("one"), sealed("two")),
        (SECRET, typed("shop.test/old"), typed("shop.test/new")),
        (DEPLOYMENT, deployment(1), reselected),
    ];
    let mut bed = Bed::start().await?;
    for (kind, old, _) in &changes {
        bed.source.put(*kind, "web", old.clone()).await?;
    }
    let mut spec = bed.source.spec(&[CONFIG_MAP, SECRET, DEPLOYMENT]);
    bed.mirror("shop", spec.clone()).await?;
    bed.synced("shop", 6).await?;

    // A running Weir would see the deletion, and have no copy left to change.
    bed.weir.kill()?;
    for (kind, _, new) in &changes {
        replace(&bed.source, *kind, "web", new.clone()).await?;
    }
    bed.weir.restart().await?;
    has_problems(&bed, 6, "Immutable").await?;
    bed.reason(MIRROR, "shop", "Immutable").await?;
    for (kind, old, _) in &changes {
        bed.copies[0].ensure(*kind, "web", old.clone()).await?;
    }
    bed.ensure_no_deletes()?;

    spec["immutable"] = "Recreate".into();
    bed.mirror("shop", spec).await?;
    for (kind, _, new) in changes {
        bed.arrives(kind, "web", new).await?;
    }
    bed.synced("shop", 6).await.map(drop)
}

#[tokio::test]
async fn recreate_deletes_nothing_on_an_ordinary_refusal() -> Result<()> {
    const WIDGET: Kind = Kind::new("refused.test/v1", "Widget");
    let bed = Bed::start().await?;
    for (cluster, largest) in [(&bed.acme, 10), (&bed.edges[0], 10), (&bed.edges[1], 5)] {
        cluster.define(WIDGET, largest).await?;
    }
    bed.source.put(WIDGET, "web", sized(1)).await?;
    let mut spec = bed.source.spec(&[WIDGET]);
    spec["immutable"] = "Recreate".into();
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 2).await?;

    bed.source.put(WIDGET, "web", sized(9)).await?;
    has_problems(&bed, 1, "Rejected").await?;
    bed.barrier().await?;
    bed.copies[1].ensure(WIDGET, "web", sized(1)).await?;
    bed.ensure_no_deletes()
}

#[tokio::test]
async fn recreate_never_deletes_a_claim_a_volume_or_a_crd() -> Result<()> {
    const WIDGET: Kind = Kind::new("rescoped.test/v1", "Widget");
    const WIDGETS: &str = "widgets.rescoped.test";
    let size = json!({"storage": "1Gi"});
    let claim = |mode| json!({"spec": {"accessModes": [mode], "resources": {"requests": size}}});
    let volume = |handle| {
        let csi = json!({"driver": "disk.test", "volumeHandle": handle});
        json!({"spec": {"accessModes": ["ReadOnlyMany"], "capacity": size, "csi": csi}})
    };
    let mut rescoped = definition(WIDGET, 10);
    rescoped["spec"]["scope"] = "Cluster".into();

    let mut bed = Bed::start().await?;
    let (root, source, id) = (bed.acme.root(), bed.acme.space(&bed.id), bed.id.clone());
    let changes = [
        (&source, CLAIM, "data", claim("ReadWriteOnce"), claim("ReadWriteMany")),
        (&root, VOLUME, &id, volume("one"), volume("two")),
        (&root, CRD, WIDGETS, definition(WIDGET, 10), rescoped),
    ];
    let mut spec = bed.source.spec(&[CLAIM, VOLUME, CRD, CONFIG_MAP]);
    for (index, (space, kind, name, old, _)) in changes.iter().enumerate() {
        space.put(*kind, name, old.clone()).await?;
        spec["resources"][index]["names"] = json!([name]);
    }
    spec["allowPrivileged"] = true.into();
    spec["immutable"] = "Recreate".into();
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 6).await?;
    let copy = bed.copies[0].require(CLAIM, "data").await?;
    eventually("the CRD's copies are established", || async {
        for edge in &bed.edges {
            let crd = edge.root().require(CRD, WIDGETS).await?;
            ensure!(hub::condition(&crd, "Established")?["status"] == "True", "{crd}");
        }
        Ok(())
    })
    .await?;

    bed.weir.kill()?;
    for (space, kind, name, _, new) in changes {
        replace(space, kind, name, new).await?;
    }
    bed.weir.restart().await?;
    has_problems(&bed, 6, "Immutable").await?;
    bed.source.put(CONFIG_MAP, "later", text("one")).await?;
    bed.arrives(CONFIG_MAP, "later", text("one")).await?;
    bed.copies[0].ensure(CLAIM, "data", same_as(&copy)).await?;
    bed.ensure_no_deletes()
}

//! `weir drain` and `weir uncordon`.

use anyhow::Result;
use serde_json::json;

use super::{has_shares, placed};
use crate::{
    bed::{
        Bed, Kubelet,
        objects::{CONFIG_MAP, DEPLOYMENT, Kind, MEMBER, MIRROR, SECRET, deployment, secret, text},
    },
    terminal::{Terminal, ended_with, ensure_line},
};

#[tokio::test]
async fn a_drain_removes_work_only_once_it_runs_elsewhere() -> Result<()> {
    let bed = Bed::start().await?;
    let (terminal, [first, second]) = (Terminal::of(&bed)?, &bed.copies);
    bed.source.put(DEPLOYMENT, "web", deployment(2)).await?;
    bed.source.put(CONFIG_MAP, "settings", text("one")).await?;
    bed.source.put(SECRET, "pull", secret("hunter2")).await?;
    bed.mirror("plain", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.mirror("base", placed(&bed, &[SECRET], &json!({"tolerations": [{"operator": "Exists"}]})))
        .await?;
    bed.synced("plain", 2).await?;
    bed.taint("edge-2", Some("NoSchedule")).await?;
    bed.mirror("shop", placed(&bed, &[DEPLOYMENT], &json!({"count": 1}))).await?;
    has_shares([first, second], [Some(2), None]).await?;

    let drain =
        async |timeout| terminal.rehearse(&["drain", "edge-1", "--timeout", timeout], "").await;
    let output = drain("1s").await?;
    ensure_line(&output.stdout, &["to.count is 1, but only 0 of the 2"])?;
    ensure_line(&output.stderr, &["not drained yet"])?;
    bed.reason(MIRROR, "shop", "Unplaceable").await?;

    bed.taint("edge-2", None).await?;
    has_shares([first, second], [Some(2), Some(2)]).await?;
    first.gone(CONFIG_MAP, "settings").await?;
    ensure_line(&drain("1s").await?.stdout, &["waits for edge-2: Deployment web is not healthy"])?;
    first.require(DEPLOYMENT, "web").await?;

    let _kubelet = Kubelet::start(second);
    let said = ended_with(0, &drain("80s").await?)?;
    ensure_line(&said, &["Mirror/base tolerates the taint, and keeps 1 copy"])?;
    ensure_line(&said, &["edge-1 is drained"])?;
    first.ensure_absent(DEPLOYMENT, "web").await?;

    ended_with(0, &terminal.run(&["uncordon", "edge-1"], "").await?)?;
    first.fits(CONFIG_MAP, "settings", text("one")).await?;
    bed.barrier().await?;
    first.ensure_absent(DEPLOYMENT, "web").await
}

#[tokio::test]
async fn a_drain_that_would_delete_a_claim_needs_a_flag() -> Result<()> {
    const CLAIM: Kind = Kind::new("v1", "PersistentVolumeClaim");
    let bed = Bed::start().await?;
    let terminal = Terminal::of(&bed)?;
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    bed.source.put(CLAIM, "data", json!({"spec": spec})).await?;
    bed.mirror("shop", bed.source.spec(&[CLAIM])).await?;
    bed.synced("shop", 2).await?;

    ensure_line(
        &terminal.rehearse(&["drain", "edge-1"], "").await?.stderr,
        &["/data", "--delete-data"],
    )?;
    ensure_line(&terminal.rehearse(&["drain", "acme"], "").await?.stderr, &["is no edge"])?;
    bed.hub.root().ensure(MEMBER, "edge-1", json!({"spec": {"taints": null}})).await?;
    ended_with(
        0,
        &terminal.rehearse(&["drain", "edge-1", "--delete-data", "--timeout", "0s"], "").await?,
    )?;
    bed.synced("shop", 1).await.map(drop)
}

#[tokio::test]
async fn a_drain_names_the_kind_that_it_may_not_list() -> Result<()> {
    let bed = Bed::start().await?;
    let spec = bed.source.spec(&[Kind::new("v1", "PodTemplate")]);
    bed.hub.root().put(MIRROR, "templates", json!({"spec": spec})).await?;
    bed.reason(MIRROR, "templates", "Forbidden").await?;
    let output = Terminal::of(&bed)?.rehearse(&["drain", "edge-1"], "").await?;
    ensure_line(&output.stderr, &["PodTemplate of Mirror/templates", "Forbidden"])?;
    bed.hub.root().ensure(MEMBER, "edge-1", json!({"spec": {"taints": null}})).await
}

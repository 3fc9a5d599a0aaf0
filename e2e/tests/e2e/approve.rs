//! `weir approve`.

use anyhow::Result;
use serde_json::json;

use crate::{
    bed::{
        Bed,
        objects::{CONFIG_MAP, MIRROR},
    },
    breaker::{holds, mirror_four, only},
    terminal::{Terminal, ended_with, ensure_line},
};

const APPROVE: [&str; 2] = ["approve", "mirror/shop"];

#[tokio::test]
async fn approve_lists_the_held_deletions_and_releases_them_only_on_a_yes() -> Result<()> {
    let bed = Bed::start().await?;
    let spec = mirror_four(&bed, json!({"limit": 3})).await?;
    let terminal = Terminal::of(&bed)?;
    ensure_line(&ended_with(0, &terminal.run(&APPROVE, "").await?)?, &["no deletions"])?;

    bed.mirror("shop", only(&spec, &["a"])).await?;
    holds(&bed, 6).await?;
    for answer in ["n\n", "\n", ""] {
        let output = terminal.run(&APPROVE, answer).await?;
        assert!(!output.status.success(), "{answer:?} is taken for a yes");
        for (edge, copies) in bed.edges.iter().zip(&bed.copies) {
            let example = format!("{}/b", copies.name);
            ensure_line(&output.stdout, &[edge.name, "ConfigMap", " 3 ", &example])?;
        }
        ensure_line(&output.stderr, &["nothing is released"])?;
    }
    let unapproved = json!({"metadata": {"annotations": {"weir.dev/approve-deletions": null}}});
    bed.hub.root().ensure(MIRROR, "shop", unapproved).await?;

    ended_with(0, &terminal.run(&APPROVE, "y\n").await?)?;
    bed.synced("shop", 2).await?;
    bed.leaves(CONFIG_MAP, "b").await
}

#[tokio::test]
async fn approve_with_yes_asks_nothing_and_needs_rights_on_the_mirror_alone() -> Result<()> {
    let bed = Bed::start().await?;
    mirror_four(&bed, json!({"limit": 3})).await?;
    let rule =
        json!({"apiGroups": ["weir.dev"], "resources": ["mirrors"], "verbs": ["get", "patch"]});
    let account = bed.hub.account(json!([rule])).await?;
    let terminal = Terminal::of(&bed)?;
    terminal.save("kubeconfig", &account.kubeconfig)?;
    bed.hub.root().delete(MIRROR, "shop").await?;
    holds(&bed, 8).await?;

    let output = terminal.run(&["approve", "mirror/shop", "--yes"], "").await?;
    ensure_line(&ended_with(0, &output)?, &["Released 8"])?;
    bed.hub.root().gone(MIRROR, "shop").await?;

    let output = terminal.run(&APPROVE, "y\n").await?;
    assert!(!output.status.success());
    ensure_line(&output.stderr, &["shop", "not found"])
}

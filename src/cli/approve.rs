//! `weir approve`

use std::{io, sync::Arc};

use anyhow::{Context, bail, ensure};
use serde_json::json;

use super::{
    hub::HubArgs,
    text::{print, table},
};
use crate::{
    api::{
        id::ObjectName,
        mirror::Mirror,
        policy::{APPROVAL, HeldDeletions},
    },
    cluster::{discovery::Served, health},
};

#[derive(clap::Args)]
pub struct Args {
    /// The owner of the held deletions
    #[arg(value_name = "mirror/NAME", value_parser = mirror_name)]
    owner: String,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(Args { owner: name, yes, hub }: Args) -> anyhow::Result<()> {
    let client = health::dial(Arc::new(hub.config().await?)).await?;
    let path = Served::of::<Mirror>().object(&ObjectName::global(&name));
    let mirror: Mirror =
        client.get_json(&path).await.with_context(|| format!("cannot get the Mirror {name}"))?;
    let HeldDeletions { count, token, groups, .. } =
        mirror.status.unwrap_or_default().held_deletions;
    if count == 0 {
        return print(&format!("Mirror/{name} holds no deletions.\n"));
    }

    let unlisted = count.saturating_sub(groups.iter().map(|group| group.count).sum());
    let rows = groups.into_iter().map(|group| {
        let more = if group.count as usize > group.examples.len() { ", ..." } else { "" };
        vec![group.cluster, group.kind, group.count.to_string(), group.examples.join(", ") + more]
    });
    let rows = rows.chain(
        (unlisted > 0).then(|| vec!["(others)".into(), String::new(), unlisted.to_string()]),
    );
    let listing = table(&["CLUSTER", "KIND", "COPIES", "NAMES"], rows, "");
    print(&format!("Mirror/{name} holds {count} deletions:\n\n{listing}\n"))?;
    if !yes {
        print(&format!("Delete these {count} copies? [y/N] "))?;
        let answer =
            tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?.transpose()?;
        let Some(answer) = answer else {
            bail!("no answer came, so nothing is released: pass --yes")
        };
        ensure!(
            matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
            "nothing is released"
        );
    }
    // The token is the precondition: it fits no other set.
    let approved = client.amend(&path, "", json!({"annotations": {APPROVAL: token}})).await;
    approved.with_context(|| format!("cannot annotate the Mirror {name}"))?;
    print(&format!(
        "Released {count} deletions. If the set has changed meanwhile, it stays held.\n"
    ))
}

fn mirror_name(text: &str) -> Result<String, &'static str> {
    let is_mirror = |kind: &str| {
        ["mirror", "mirrors", "mirror.weir.dev", "mirrors.weir.dev"]
            .contains(&&*kind.to_lowercase())
    };
    let parts = text.split_once('/').filter(|(kind, name)| is_mirror(kind) && !name.is_empty());
    parts.map(|(_, name)| name.to_owned()).ok_or("write it as mirror/NAME")
}

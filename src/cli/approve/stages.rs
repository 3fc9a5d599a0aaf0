//! Approves the stages that an owner's rollouts wait at.

use anyhow::{Context, ensure};
use http::StatusCode;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::confirm;
use crate::{
    api::{
        id::ObjectName,
        rollout::{Approved, MirrorRollout, Phase, RolloutStatus},
    },
    cli::{setup::dns_label, status::rollouts, text::print},
    cluster::{Client, client::Detail, discovery::Served},
    plan::{Owner, OwnerKind},
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Only the rollout of the sources in this namespace
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,
    /// Only the rollouts of this upstream [default with --namespace: hub]
    #[arg(long, value_name = "NAME", value_parser = dns_label)]
    cluster: Option<String>,
    /// Try the stages that have failed again
    #[arg(long)]
    retry: bool,
}

impl Args {
    pub fn are_given(&self) -> bool {
        self.namespace.is_some() || self.cluster.is_some() || self.retry
    }

    /// Returns whether the owner has any rollout.
    pub async fn approve(&self, client: &Client, owner: &Owner, yes: bool) -> anyhow::Result<bool> {
        let mut all = self.list(client, owner).await?;
        if all.is_empty() {
            ensure!(
                !self.are_given(),
                "{owner} has no such rollout: see `kubectl get mirrorrollouts`. For held deletions, repeat with no -n, --cluster or --retry"
            );
            return Ok(false);
        }
        let (phase, verb, none) = if self.retry {
            (Phase::Failed, "Retry", "No stage has failed.")
        } else {
            (Phase::AwaitingApproval, "Approve", "No stage waits for approval.")
        };
        let is_due = |it: &MirrorRollout| it.status.as_ref().is_some_and(|it| it.phase == phase);
        if !all.iter().any(is_due) {
            let commands = all.iter().filter_map(|it| it.status.as_ref()?.command());
            let hints: Vec<_> = commands.map(|it| format!("To go on: {it}\n")).collect();
            return print(&format!("{}\n{none}\n{}", rollouts(&all), hints.concat()))
                .map(|()| true);
        }
        all.retain(is_due);
        print(&format!("{}\n", rollouts(&all)))?;
        if !yes {
            confirm(&format!(
                "{verb} {}?",
                if all.len() == 1 { "this stage" } else { "these stages" }
            ))
            .await?;
        }
        for (record, status) in all.iter().filter_map(|it| Some((it, it.status.as_ref()?))) {
            let RolloutStatus { stage, revision, .. } = status;
            let name = ObjectName::new(&record.namespace().unwrap_or_default(), &record.name_any());
            let approved = Approved { stage: stage.clone(), revision: revision.clone() };
            // Only a change counts as a new approval.
            let anew = (record.spec.approved.as_ref() == Some(&approved)).then_some(Value::Null);
            for approved in anew.into_iter().chain([json!(approved)]) {
                let (path, changes) = (
                    Served::of::<MirrorRollout>().object(&name),
                    json!({"spec": {"approved": approved}}),
                );
                client
                    .merge(&path, &changes)
                    .await
                    .with_context(|| format!("cannot change the MirrorRollout {name}"))?;
            }
            print(&format!(
                "Approved stage {stage} of {} for revision {revision}, and no other.\n",
                if status.add_on.is_empty() { status.sources() } else { owner.to_string() }
            ))?;
        }
        Ok(true)
    }

    async fn list(&self, client: &Client, owner: &Owner) -> anyhow::Result<Vec<MirrorRollout>> {
        let upstream = self.cluster.as_deref().or(self.namespace.as_ref().map(|_| "hub"));
        let home = self.namespace.as_deref().filter(|_| upstream == Some("hub"));
        let path = Served::of::<MirrorRollout>().collection(home.unwrap_or_default());
        let mut all = match client.all::<MirrorRollout>(&path, &[], Detail::Whole).await {
            Err(error) if error.code() == Some(StatusCode::NOT_FOUND) => Vec::new(),
            all => all.context("cannot list the MirrorRollouts")?,
        };
        all.retain(|it| {
            it.status.as_ref().is_some_and(|it| {
                **if owner.kind == OwnerKind::AddOn { &it.add_on } else { &it.mirror }
                    == *owner.name
                    && upstream.is_none_or(|upstream| it.upstream == upstream)
                    && self.namespace.as_ref().is_none_or(|namespace| it.namespace == *namespace)
            })
        });
        Ok(all)
    }
}

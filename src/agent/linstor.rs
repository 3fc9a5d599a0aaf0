//! Keeps a LINSTOR controller as the `LinstorSetup` in one namespace has it.
//!
//! Each pass starts from live reads, and what the agent has set is noted in LINSTOR itself. So it
//! may stop between any two calls.
//!
//! | Job | Modules | Pure |
//! | --- | --- | --- |
//! | What is wanted, and how it stands | [`setup`], [`report`] | yes |
//! | LINSTOR's objects and calls | [`model`] | yes |
//! | Which calls are due | [`ledger`], [`nodes`], [`pools`], [`pairs`] | yes |
//! | LINSTOR and the pods are read, and the calls are sent | [`pass`], [`rest`], [`pods`] | |
//! | The CSI driver learns of new topology keys | [`topology`] | |

mod ledger;
mod model;
mod nodes;
mod pairs;
mod pass;
mod pods;
mod pools;
mod report;
mod rest;
mod setup;
mod topology;

use std::time::Duration;

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

pub use self::rest::Endpoint;
use self::{
    report::Report,
    setup::{Setup, Spec},
    topology::Repairs,
};
use crate::{
    api::{condition, id::ObjectName},
    cluster::{ApiError, Client, client::Detail, discovery::Served},
};

/// LINSTOR cannot be watched.
const AT_REST: Duration = Duration::from_mins(1);
/// The pause doubles from the first to the second while something is left to do.
const WHILE_BUSY: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(30)];
/// Changes gather for this long.
const SETTLE: Duration = Duration::from_millis(100);
const REWATCH: Duration = Duration::from_secs(5);

/// Never returns.
pub async fn run(cluster: &Client, namespace: &str, endpoint: &Endpoint) {
    tracing::info!(namespace, controller = %endpoint.url, "starting");
    let changed = Notify::new();
    let work = async {
        let (mut pause, mut repairs) = (WHILE_BUSY[0], Repairs::default());
        loop {
            let outcome = Box::pin(once(cluster, namespace, endpoint, &mut repairs)).await;
            let is_done = outcome.unwrap_or_else(|error| {
                tracing::warn!(%error, namespace, "cannot read the LinstorSetup, or write its status");
                false
            });
            let is_woken = timeout(if is_done { AT_REST } else { pause }, changed.notified()).await;
            pause = if is_done || is_woken.is_ok() {
                WHILE_BUSY[0]
            } else {
                WHILE_BUSY[1].min(2 * pause)
            };
            sleep(SETTLE).await;
        }
    };
    let [setups, pods] = [setup::served(), Served::of::<Pod>()].map(|it| it.collection(namespace));
    tokio::select! {
        () = work => {}
        // Its own status must not wake it.
        () = follow(cluster, (&setups, ""), &["uid", "generation"], &changed) => {}
        () = follow(cluster, (&pods, pods::SELECTOR), &["resourceVersion"], &changed) => {}
    }
}

/// Returns whether nothing is left to do.
async fn once(
    cluster: &Client,
    namespace: &str,
    endpoint: &Endpoint,
    repairs: &mut Repairs,
) -> Result<bool, ApiError> {
    let (served, name) = (setup::served(), ObjectName::new(namespace, setup::NAME));
    let setup: Setup = cluster.get_json(&served.object(&name)).await?;
    let report = match Spec::parse(&setup.spec) {
        Ok(spec) => pass::run(&spec, endpoint, (cluster, namespace), repairs).await,
        Err(fault) => Report::halted(None, fault),
    };
    let status = report.status(&setup, Timestamp::now());
    if status != setup.status {
        if let Some(ready) = condition::find_ready(&status.conditions) {
            tracing::info!(reason = ready.reason, detail = ready.message, "the setup's status");
        }
        // A spec that has changed since conflicts with this, and gets a pass of its own.
        let version = setup.metadata.resource_version.unwrap_or_default();
        match cluster.set_status(&served, &name, &version, &status).await {
            Err(error) if error.is_conflict() => return Ok(false),
            written => _ = written?,
        }
    }
    Ok(report.is_done())
}

/// Notifies whenever an object comes with other values of these fields of its metadata.
async fn follow(cluster: &Client, (path, labels): (&str, &str), fields: &[&str], changed: &Notify) {
    let labels: String = form_urlencoded::byte_serialize(labels.as_bytes()).collect();
    let path = &format!("{path}?labelSelector={labels}");
    loop {
        let watch = async {
            let (mut events, mut last) = (cluster.watch(path, Detail::Metadata).await?, Vec::new());
            while let Some((_, json)) = events.next().await? {
                let object: Value = serde_json::from_str(json).unwrap_or_default();
                let now: Vec<_> = fields.iter().map(|it| object["metadata"][it].clone()).collect();
                if std::mem::replace(&mut last, now) != last {
                    changed.notify_one();
                }
            }
            Ok::<_, ApiError>(())
        };
        if let Err(error) = watch.await {
            tracing::warn!(%error, path, "cannot watch");
        }
        sleep(REWATCH).await;
    }
}

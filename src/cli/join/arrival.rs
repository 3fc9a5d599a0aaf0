//! Waits for the controller's word on a cluster that has just been registered.

use std::time::Duration;

use anyhow::bail;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tokio::time::{Instant, sleep};

use crate::{
    api::{
        condition::Reason,
        id::ClusterName,
        member::{MemberCluster, Role},
    },
    cli::{
        office::{Office, POLL},
        text::print,
    },
    plan::kinds,
};

/// What tells a status for this registration from an older one.
pub struct Expected<'a> {
    pub labels: &'a [(String, String)],
    pub roles: &'static [Role],
    pub expiry: Option<Timestamp>,
}

impl Expected<'_> {
    /// The reason and message of `Ready`, once they are about this registration.
    fn verdict(&self, member: &MemberCluster) -> Option<(Option<Reason>, String)> {
        let (ready, expiry) =
            (member.ready()?, member.status.as_ref()?.credentials_expire_at.as_ref());
        // Credentials that the controller refuses have no expiry.
        let is_current = member.spec.roles == self.roles
            && self.labels.iter().all(|(key, value)| {
                kinds::is_tracking(key, value) || member.labels().get(key) == Some(value)
            })
            && ready.observed_generation == member.metadata.generation
            && expiry.is_none_or(|it| Some(it.0) == self.expiry);
        let is_stale = expiry.is_none() && self.expiry.is_some() && ready.status == "True";
        (is_current && !is_stale)
            .then(|| (Reason::parse(&ready.reason), format!("{}: {}", ready.reason, ready.message)))
    }
}

pub async fn wait(
    office: &Office,
    name: &ClusterName,
    expected: &Expected<'_>,
    patience: Duration,
) -> anyhow::Result<()> {
    let deadline = Instant::now() + patience;
    loop {
        match office.member(name).await?.and_then(|member| expected.verdict(&member)) {
            Some((Some(Reason::Connected), _)) => return print(&format!("{name} has joined.\n")),
            Some((Some(Reason::Suspended), _)) => {
                return print(&format!("{name} has joined, and is suspended.\n"));
            }
            // New roles take a moment to count.
            _ if Instant::now() < deadline => sleep(POLL).await,
            Some((Some(Reason::Unreachable), cause)) => bail!(
                "{name} is registered, but is {cause}. If the controller needs another address, repeat with --server"
            ),
            Some((_, cause)) => bail!("{name} is registered, but is not ready: {cause}"),
            None => {
                return print(&format!(
                    "{name} is registered. No controller has answered yet: `weir status` shows when one has.\n"
                ));
            }
        }
    }
}

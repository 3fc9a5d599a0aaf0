//! A stand-in for external-dns.

use std::{collections::BTreeMap, net::Ipv4Addr, time::Duration};

use anyhow::Result;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::Dns;
use crate::{Client, text_at};

const INTERVAL: Duration = Duration::from_millis(400);

type Records = BTreeMap<String, Vec<Ipv4Addr>>;

/// Copies the A records of a hub's `DNSEndpoint`s into the DNS server, until it is dropped.
#[must_use]
pub struct Follower {
    _task: AbortOnDropHandle<()>,
}

impl Dns {
    pub fn follow(&self, hub: Client) -> Follower {
        let dns = self.clone();
        let task = tokio::spawn(async move {
            let mut served = Records::new();
            loop {
                if let Err(error) = dns.catch_up(&hub, &mut served).await {
                    eprintln!("DNS does not follow the hub: {error:#}");
                }
                sleep(INTERVAL).await;
            }
        });
        Follower { _task: AbortOnDropHandle::new(task) }
    }

    async fn catch_up(&self, hub: &Client, served: &mut Records) -> Result<()> {
        let mut wanted: Records = served.keys().map(|name| (name.clone(), Vec::new())).collect();
        for object in hub.list("externaldns.k8s.io/v1alpha1", "DNSEndpoint", "").await? {
            let records = object["spec"]["endpoints"].as_array().into_iter().flatten();
            for record in records.filter(|it| it["recordType"] == "A") {
                let targets = serde_json::from_value(record["targets"].clone())?;
                wanted.insert(text_at(record, "/dnsName")?.to_owned(), targets);
            }
        }
        for (name, addresses) in wanted {
            let old = served.entry(name.clone()).or_default();
            // The server cannot replace a record in one step, so one that only grows is not cleared.
            if old.iter().all(|it| addresses.contains(it)) {
                let new: Vec<_> =
                    addresses.iter().copied().filter(|it| !old.contains(it)).collect();
                self.add_addresses(&name, &new).await?;
            } else {
                self.point(&name, &addresses).await?;
            }
            *old = addresses;
        }
        Ok(())
    }
}

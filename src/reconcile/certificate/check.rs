//! Fetches an answer the ways that the CA may, so that no validation is spent on a guess.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use futures::future::{join_all, select_ok};

use super::Wish;
use crate::{
    api::{hostname::Hostname, id::ClusterName},
    effects::{Lookups, Miss, acme::Answer},
};

/// Where requests for a name come in.
#[derive(Clone, Default, PartialEq)]
pub struct Doors {
    /// The edges in its DNS record, each with its addresses or names.
    pub edges: BTreeMap<ClusterName, BTreeSet<String>>,
    pub anycast: Vec<IpAddr>,
    /// The listeners' port, which a load balancer may have as 80.
    pub port: u16,
}

/// Fails with what the tenant is waiting for.
pub async fn check(lookups: &Lookups, wish: &Wish, answer: &Answer) -> Result<(), String> {
    let Wish { hostname, canonical, doors, .. } = wish;
    if doors.edges.is_empty() {
        return Err("no edge serves it yet".into());
    }
    let check = Check { lookups, wish, answer };
    let mut known = doors.anycast.clone();
    for found in join_all(doors.edges.iter().map(|(edge, names)| check.edge(edge, names))).await {
        known.extend(found?);
    }
    let advice = if hostname == canonical {
        "the platform's DNS has yet to follow".into()
    } else if hostname.is_apex() {
        let all: BTreeSet<_> = if doors.anycast.is_empty() { &known } else { &doors.anycast }
            .iter()
            .map(IpAddr::to_string)
            .collect();
        format!(
            "give it an ALIAS record to {canonical}, or else the addresses {}",
            Vec::from_iter(all).join(", ")
        )
    } else {
        format!("create a CNAME record from {hostname} to {canonical}")
    };
    let resolved = lookups.dns.addresses(hostname).await.map_err(|it| it.to_string())?;
    let (ours, others): (Vec<&IpAddr>, Vec<_>) = resolved.iter().partition(|it| known.contains(it));
    match (ours.first(), others.iter().min()) {
        (None, None) => Err(format!("{hostname} has no address: {advice}")),
        (Some(_), None) => Ok(()),
        // It may be behind a CDN.
        (None, Some(_)) => check
            .at(None)
            .await
            .map_err(|_| format!("{hostname} does not lead to the edges: {advice}")),
        (Some(_), Some(other)) => Err(format!(
            "{hostname} also has the address {other}, which is no serving edge's: remove it, or the CA may try that one"
        )),
    }
}

struct Check<'a> {
    lookups: &'a Lookups,
    wish: &'a Wish,
    answer: &'a Answer,
}

impl Check<'_> {
    /// The edge's addresses, if one of them answers. The hub may lack a route to the others' family.
    async fn edge(
        &self,
        edge: &ClusterName,
        names: &BTreeSet<String>,
    ) -> Result<Vec<IpAddr>, String> {
        let mut addresses: Vec<IpAddr> = names.iter().filter_map(|it| it.parse().ok()).collect();
        for name in names.iter().filter_map(|it| Hostname::exact(it)) {
            addresses.extend(self.lookups.dns.addresses(&name).await.map_err(|it| it.to_string())?);
        }
        if addresses.is_empty() {
            addresses.clone_from(&self.wish.doors.anycast);
        }
        if addresses.is_empty() {
            return Err(format!("{edge} reports no address"));
        }
        let answered =
            select_ok(addresses.iter().map(|it| Box::pin(self.at(Some(*it))))).await.map(drop);
        answered
            .map(|()| addresses)
            .map_err(|cause| format!("{edge} does not answer the CA's challenge yet: {cause}"))
    }

    /// Without an address it goes by the name, within the rules for a tenant's.
    async fn at(&self, address: Option<IpAddr>) -> Result<(), String> {
        let (Lookups { web, proof_port, .. }, host, path) =
            (self.lookups, &self.wish.hostname, &self.answer.path());
        let fetch = async |port| {
            let body = match address {
                Some(address) => web.fetch_at(address, port, host, path).await,
                None => web.fetch(host, port, path).await,
            };
            body.map(|it| it.trim_ascii() == self.answer.body().as_bytes())
        };
        let mut outcome = fetch(*proof_port).await;
        if outcome != Ok(true) && self.wish.doors.port != *proof_port {
            outcome = fetch(self.wish.doors.port)
                .await
                .or_else(|miss| if miss == Miss::Unreachable { outcome } else { Err(miss) });
        }
        outcome
            .map_err(|it| it.to_string())?
            .then_some(())
            .ok_or_else(|| "something else answers".into())
    }
}

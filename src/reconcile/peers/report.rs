//! One replica's report, and its text. Pure.
//!
//! Replicas of two releases meet in an upgrade, so its fields may only be added to.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};

use crate::{
    api::id::ClusterName,
    plan::Owner,
    reconcile::{gateway::Bulletin, membership::Stay, owner::Account},
};

/// A longer one is compressed, and no longer for people to read.
const LARGEST_PLAIN: usize = 32 << 10;
/// An object's annotations may have 256 KiB.
const LARGEST: usize = 240 << 10;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// Those that the rest is about.
    pub tenants: Arc<BTreeSet<ClusterName>>,
    pub accounts: BTreeMap<Owner, Account>,
    /// For each member that is being removed: the state of its record, and what it waits for.
    pub stays: BTreeMap<ClusterName, (String, Stay)>,
    /// From the leader: the tokens of the deletions that its breaker has let pass.
    pub passes: BTreeMap<Owner, BTreeSet<u64>>,
    pub gateways: Bulletin,
}

impl Report {
    /// One that is too large loses most of its problems, and then its accounts, so that the rest gets through.
    pub(super) fn text(mut self) -> io::Result<String> {
        let whole = self.packed()?;
        if whole.len() <= LARGEST {
            return Ok(whole);
        }
        self.accounts.values_mut().for_each(Account::shorten);
        let short = self.packed()?;
        if short.len() <= LARGEST {
            return Ok(short);
        }
        let owners = std::mem::take(&mut self.accounts).len();
        tracing::error!(
            owners,
            "the report for the other replicas is too large, so no Mirror or class gets a status"
        );
        self.packed()
    }

    fn packed(&self) -> io::Result<String> {
        let json = serde_json::to_string(self)?;
        if json.len() <= LARGEST_PLAIN {
            return Ok(json);
        }
        let mut packer = GzEncoder::new(Vec::new(), Compression::default());
        io::Write::write_all(&mut packer, json.as_bytes())?;
        Ok(BASE64_STANDARD.encode(packer.finish()?))
    }

    pub(super) fn read(text: &str) -> io::Result<Self> {
        if text.starts_with('{') {
            return Ok(serde_json::from_str(text)?);
        }
        let packed = BASE64_STANDARD.decode(text).map_err(io::Error::other)?;
        Ok(serde_json::from_str(&io::read_to_string(GzDecoder::new(&packed[..]))?)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{digest, owner::Problem};

    /// With problems whose words do not repeat.
    fn report(owners: usize, problems: usize) -> Report {
        let account = |owner: usize| {
            let noise = |number: usize| digest::hash(format!("{owner}/{number}").as_bytes(), 32);
            let problems =
                (0..problems).map(|it| Problem { message: noise(it), ..Problem::default() });
            (
                Owner::mirror(&format!("m{owner}")),
                Account {
                    basis: noise(99)[..16].into(),
                    problems: problems.collect(),
                    ..Account::default()
                },
            )
        };
        Report {
            accounts: (0..owners).map(account).collect(),
            tenants: Arc::new([ClusterName::hub()].into()),
            ..Report::default()
        }
    }

    #[test]
    fn a_report_is_whole_while_it_fits_and_always_fits() {
        for (owners, problems, kept) in
            [(1, 2, Some(2)), (3000, 0, Some(0)), (400, 20, Some(1)), (6000, 1, None)]
        {
            let text = report(owners, problems).text().unwrap();
            let read = Report::read(&text).unwrap();
            assert!(text.len() <= LARGEST && read.tenants.len() == 1);
            assert_eq!(read.accounts.len(), kept.map_or(0, |_| owners));
            assert_eq!(read.accounts.values().map(|it| it.problems.len()).min(), kept);
        }
    }
}

//! Each replica's account of an owner, and the breaker's ruling on their sum.

use std::collections::BTreeSet;

use kube::ResourceExt;

use super::{AFTER_BACKLOG, Sight, Steward, WHILE_RETIRING};
use crate::{
    api::{
        self,
        owner::Owning,
        policy::{APPROVAL, HeldDeletions},
    },
    delivery::{Limits, Ruling},
    reconcile::owner::{Account, Reach, account},
    runtime::queue::Next,
};

impl<K: Owning> Steward<K> {
    /// This replica's, or when to try again.
    pub(super) fn account(&self, record: &K, sight: &Sight<K>) -> Result<Account, Next> {
        let Sight { charter, ways, is_releasing, .. } = *sight;
        let basis =
            if self.hub.peers.is_sharded() { account::basis(charter) } else { String::new() };
        if charter.is_held() {
            // Deleted while it is suspended, it leaves its copies behind, but no finalizer.
            let is_busy = self.backlog.is_open() || is_releasing || ways.is_blind_upstream;
            if is_busy && api::is_deleting(record) {
                return Err(Next::After(WHILE_RETIRING));
            }
            return Ok(Account { basis, ..Account::default() });
        }
        if ways.pending {
            return Err(Next::Done);
        }
        if self.backlog.is_open() {
            return Err(Next::After(AFTER_BACKLOG));
        }
        for report in self.hub.peers.reports() {
            report
                .passes
                .get(&charter.owner)
                .into_iter()
                .flatten()
                .for_each(|it| self.delivery.pass(&charter.owner, *it));
        }
        let tally = self.ledger.lock().sum(&charter.owner);
        let (reach, is_clear) = self.remaining(sight, tally.lingering > 0);
        Ok(Account {
            basis,
            tally,
            problems: Account::telling(&ways.problems),
            is_partial: ways.is_partial(),
            remark: ways.remark.clone(),
            beyond: reach.without(&charter.needed).footprint(),
            has_leftovers: !is_clear,
            demand: self.delivery.demand(&charter.owner, record.deletion().limit_percent.is_some()),
        })
    }

    /// `own` and those of all other replicas, once each has given one. Their reports bring the owner back to the queue.
    pub(super) fn with_others(
        &self,
        own: Account,
        sight: &Sight<K>,
    ) -> Option<(Account, Vec<Account>)> {
        let rest = self.hub.peers.rest(&sight.members.share, sight.members.keys())?;
        let theirs = rest.iter().map(|it| {
            it.accounts.get(&sight.charter.owner).filter(|it| it.basis == own.basis).cloned()
        });
        theirs.collect::<Option<_>>().map(|theirs| (own, theirs))
    }

    /// Has the breaker weigh all replicas' demands together. Returns what it holds, or `None` if it must be asked again.
    pub(super) fn settle(
        &self,
        record: &K,
        sight: &Sight<K>,
        sum: &Account,
        theirs: &[Account],
    ) -> Option<HeldDeletions> {
        let (owner, tenants, peers) = (&sight.charter.owner, &sight.members.share, &self.hub.peers);
        let open: BTreeSet<_> =
            theirs.iter().filter(|it| !it.demand.is_empty()).map(|it| it.demand.token).collect();
        // What has passed counts once, however long its replica takes to hear of it.
        let passed = peers.post(tenants, |report| {
            let passed = &report.passes.remove(owner).unwrap_or_default() & &open;
            report.passes.extend((!passed.is_empty()).then(|| (owner.clone(), passed.clone())));
            passed
        });
        let mut demand = sum.demand.clone();
        for Account { demand: it, .. } in theirs {
            demand.add(&if passed.as_ref()?.contains(&it.token) { it.met() } else { it.clone() });
        }
        match self.delivery.weigh(owner, &demand, &limits(record, sum.is_partial)) {
            Ruling::Wait => None,
            Ruling::Hold(held) => Some(held),
            Ruling::Pass => {
                self.delivery.pass(owner, sum.demand.token);
                peers.post(tenants, |it| it.passes.insert(owner.clone(), open));
                Some(HeldDeletions::default())
            }
        }
    }

    /// Where the owner needs copies or finalizers, or may have some left; and whether no copy is
    /// left where none is needed.
    fn remaining(&self, sight: &Sight<K>, lingers: bool) -> (Reach, bool) {
        let Sight { charter, ways, members, clusters, is_releasing } = *sight;
        let (mut reach, mut is_clear) = (charter.needed.clone(), ways.lingering.is_empty());
        reach.clusters.extend(ways.lingering.iter().cloned());
        for (outlet, keeps) in &ways.leftovers {
            if !self.delivery.is_clear(&charter.owner, outlet, |from| members.answers_for(from)) {
                (reach, is_clear) = (reach.and(keeps), false);
            }
        }
        if lingers || is_releasing || ways.is_blind_upstream {
            let Reach { kinds, upstreams, .. } = &charter.recorded;
            reach.kinds.extend(kinds.iter().cloned());
            reach
                .upstreams
                .extend(upstreams.iter().filter(|it| clusters.contains_key(it)).cloned());
        }
        (reach, is_clear)
    }
}

/// When a replica that does not lead has a new account to give, if nothing else changes.
pub(super) fn look_again(account: &Account) -> Next {
    if account.demand.is_growing {
        Next::After(AFTER_BACKLOG)
    } else if account.is_retiring() && account.demand.is_empty() {
        Next::After(WHILE_RETIRING)
    } else {
        Next::Done
    }
}

pub fn limits(record: &impl Owning, is_partial: bool) -> Limits<'_> {
    let deletion = record.deletion();
    Limits {
        count: deletion.limit,
        percent: deletion.limit_percent,
        approved: record.annotations().get(APPROVAL).map(String::as_str),
        generation: record.meta().generation,
        tripped_at: record.status().and_then(|status| status.held_deletions.generation),
        is_partial,
    }
}

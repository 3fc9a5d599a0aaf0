//! From a draft to a plan for delivery. Pure.

use std::collections::BTreeSet;

use super::roster::{Post, Roster};
use crate::{
    api::{
        addon::installation::{Contribution, Stake},
        id::ClusterName,
    },
    plan::Plan,
    recipe::{
        Draft,
        draft::{Fate, Leaver},
    },
};

/// One under which the post's copies stay as they are.
pub fn held(roster: &Roster, post: &Post) -> Option<Plan> {
    let lineage = roster.members.lineage(&ClusterName::hub())?;
    Some(Plan {
        held: [post.owner()].into(),
        ..Plan::empty(lineage, &roster.owners, &roster.members.approved)
    })
}

pub fn plan(roster: &Roster, post: &Post, draft: &Draft) -> Option<Plan> {
    let mut plan = held(roster, post)?;
    if draft.flaw.is_some() || draft.is_pending {
        return Some(plan);
    }
    plan.held.clear();
    for wish in draft.wishes() {
        plan.later.extend(wish.waits.then(|| wish.wanted.on(&wish.cluster)));
        plan.wanted.push((wish.cluster.clone(), wish.wanted.clone()));
    }
    let is_approved = plan.approved.contains(&post.target);
    for Leaver { place, fate, keeps, .. } in
        draft.leavers.iter().filter(|it| it.contribution.is_none())
    {
        for (places, has) in [
            (&mut plan.kept, *fate == Fate::Stays),
            (&mut plan.later, matches!(fate, Fate::Waits(_))),
            (&mut plan.released, *keeps),
            (&mut plan.dropped, is_approved),
        ] {
            places.extend(has.then(|| place.clone()));
        }
    }
    Some(plan)
}

/// All that must be in the record before the draft is carried out.
pub fn claims(draft: &Draft) -> (BTreeSet<Stake>, BTreeSet<Contribution>) {
    let stakes = draft.wishes().map(|it| Stake::of(&it.cluster, &it.wanted.gvk.kind));
    let wanted = draft.steps.iter().flat_map(|it| &it.contributions);
    let left = draft.leavers.iter().filter_map(|it| Some(&it.contribution.as_ref()?.0));
    (stakes.collect(), wanted.chain(left).cloned().collect())
}

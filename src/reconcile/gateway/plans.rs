//! Splits a tenant's copies into one plan for each source. Pure.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    class::{Classes, DEFAULT_SECRET},
    dns::Records,
    docket::Claim,
    kinds::Sort,
    order,
    output::Output,
    planner::Draft,
    survey::{Seen, Survey, name_of, place},
    uses::Name,
};
use crate::{
    api::id::{ClusterName, ObjectName, ObjectRef},
    plan::{Lineage, Owner, Plan},
};

pub struct Plans<'a> {
    classes: &'a Classes,
    lineage: &'a Lineage,
    held: BTreeSet<Owner>,
    pub all: BTreeMap<ObjectRef, Plan>,
}

impl<'a> Plans<'a> {
    pub fn new(classes: &'a Classes, lineage: &'a Lineage, held: BTreeSet<Owner>) -> Self {
        Self { classes, lineage, held, all: BTreeMap::new() }
    }

    pub fn of(&mut self, source: &ObjectRef) -> &mut Plan {
        let Self { classes, lineage, held, all } = self;
        all.entry(source.clone()).or_insert_with(|| Plan {
            held: held.clone(),
            ..Plan::empty(lineage, &classes.owners, &classes.members.approved)
        })
    }

    /// Wants the copies in `output`. Those in `later` wait.
    pub fn want(&mut self, output: &Output, later: &BTreeSet<ObjectRef>) {
        for (place, placed) in &output.0 {
            let plan = self.of(&placed.wanted.marks.from.source);
            plan.wanted.push((place.cluster.clone(), placed.wanted.clone()));
            plan.later.extend(later.get(place).cloned());
        }
    }

    /// Says of each copy whether it stays, and whether its loss was seen.
    pub fn judge(
        &mut self,
        survey: &Survey,
        kept: &BTreeSet<ObjectRef>,
        dropped: &BTreeSet<ObjectRef>,
    ) {
        for (place, seen) in &survey.copies {
            let Some(plan) = self.all.get_mut(&seen.marks.from.source) else { continue };
            if kept.contains(place) || survey.unsettled.contains(&place.cluster) {
                plan.kept.insert(place.clone());
            }
            if follows(place) || dropped.contains(place) {
                plan.dropped.insert(place.clone());
            }
        }
    }
}

/// Whether a copy stays for as long as others name it. The breaker has had its say on those.
fn follows(place: &ObjectRef) -> bool {
    match Sort::of(&place.kind) {
        // A class's default certificate has no source, and other tenants' copies name it.
        Some(Sort::Secret) => *place.name.name != *DEFAULT_SECRET,
        Some(sort) => sort.is_support() || matches!(sort, Sort::Claim | Sort::Dns | Sort::Domain),
        None => false,
    }
}

/// The places whose copies stay, though `draft` does not want them.
pub fn kept(classes: &Classes, draft: &Draft, survey: &Survey) -> BTreeSet<ObjectRef> {
    let mut kept = order::kept(&draft.output, survey, &draft.frozen);
    kept.extend(claims_in_use(classes, survey));
    kept
}

/// The claims that stay, because some edge has a copy that uses their name, or may have one.
pub fn claims_in_use(classes: &Classes, survey: &Survey) -> BTreeSet<ObjectRef> {
    claims_named(survey).chain(survey.beyond_sight(classes, Sort::Claim).cloned()).collect()
}

/// The places of the claims for the names that the copies use.
pub fn claims_named(survey: &Survey) -> impl Iterator<Item = ObjectRef> {
    let names = survey.copies.values().flat_map(|seen| &seen.uses).filter_map(|it| it.hostname());
    let names = names.collect::<BTreeSet<_>>().into_iter();
    names.map(|name| {
        let name = Claim::object_for(name);
        ObjectRef::new(&ClusterName::hub(), Sort::Claim.kind(), &name)
    })
}

/// The sources whose plans may change by what becomes of others' copies, or that others' depend on.
pub fn unfinished(
    (draft, records): (&Draft, &Records),
    survey: &Survey,
    later: &BTreeSet<ObjectRef>,
) -> BTreeSet<Name> {
    let wanted =
        |at| draft.output.0.get(at).or_else(|| records.output.0.get(at)).map(|it| &it.wanted);
    let is_leaving =
        |at: &ObjectRef| survey.copies.contains_key(at) && !draft.output.0.contains_key(at);
    // An edge that returns has everything planned again.
    let matters = |at: &ObjectRef, seen: &Seen| {
        !survey.lost.contains(&at.cluster)
            || seen.names().any(|it| is_leaving(&place(&at.cluster, it)))
    };
    let unlike = survey.copies.iter().filter(|(at, seen)| {
        wanted(*at).is_none_or(|it| it.marks != seen.marks && matters(at, seen))
    });
    let later = later.iter().filter(|at| !survey.lost.contains(&at.cluster));
    let sources =
        unlike.map(|(_, seen)| &seen.marks).chain(later.filter_map(|at| Some(&wanted(at)?.marks)));
    let nameless =
        draft.fronts.iter().filter(|it| it.canonical.is_none()).map(|it| it.object.key());
    let waiting = records.waiting.iter().map(|it| (Sort::Dns, ObjectName::global(it.as_str())));
    sources.filter_map(|it| name_of(&it.from.source)).chain(nameless).chain(waiting).collect()
}

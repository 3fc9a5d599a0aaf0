//! Which of a tenant's copies concern one of its objects. Pure.

use std::collections::BTreeSet;

use super::Pass;
use crate::{
    api::id::{ClusterName, ObjectRef},
    reconcile::gateway::{docket::Claim, kinds::Sort, survey::place, uses::Use},
};

/// The places of its own copies and of what they need. For a front, also its claims and its record.
pub(super) fn of_subject(pass: &Pass, subject: &ObjectRef) -> BTreeSet<ObjectRef> {
    let mut places = with_needs(pass, &[subject.clone()].into());
    // The copies say which names they have, even where no class takes their source any more.
    let mut names = BTreeSet::new();
    for (at, seen) in pass.survey.copies.iter().filter(|(_, it)| it.marks.from.source == *subject) {
        places.insert(at.clone());
        names.extend(seen.uses.iter().filter_map(Use::hostname));
    }
    if let Some(front) = pass.front(subject).map(|index| &pass.draft.fronts[index]) {
        let hostnames = front.listeners.iter().filter_map(|it| it.hostname.as_ref());
        names.extend(hostnames.chain(&front.canonical));
    }
    let is_tenants = |at: &ObjectRef| {
        pass.draft.output.0.contains_key(at) || pass.survey.copies.contains_key(at)
    };
    for name in names {
        let claim = (Sort::Claim, Claim::object_for(name));
        places.extend(Some(place(&ClusterName::hub(), &claim)).filter(is_tenants));
        places.extend(pass.record(name).cloned());
    }
    places
}

/// The further places on which the verdicts that are shown with it depend.
pub(super) fn of_attached(pass: &Pass, subject: &ObjectRef) -> BTreeSet<ObjectRef> {
    let below = pass.front(subject).into_iter().flat_map(|index| pass.attached(index));
    let above = pass.draft.fronts.iter().enumerate();
    let above = above.filter(|(index, _)| pass.attached(*index).any(|it| pass.is(it, subject)));
    let firewalls = above.clone().flat_map(|(index, _)| {
        pass.attached(index).filter(move |it| pass.decides(it, index, subject))
    });
    let objects = below.chain(firewalls).chain(above.map(|(_, front)| &*front.object));
    with_needs(pass, &objects.map(|it| it.in_cluster(pass.tenant())).collect())
}

/// The wanted copies of `sources`, with their namespaces and all else that has to be there first.
fn with_needs(pass: &Pass, sources: &BTreeSet<ObjectRef>) -> BTreeSet<ObjectRef> {
    let wanted = &pass.draft.output.0;
    let own = wanted.iter().filter(|(_, it)| sources.contains(&it.wanted.marks.from.source));
    let (mut open, mut places): (Vec<_>, _) =
        (own.map(|(place, _)| place.clone()).collect(), BTreeSet::new());
    while let Some(at) = open.pop() {
        let Some(placed) = wanted.get(&at).filter(|_| !places.contains(&at)) else { continue };
        open.extend(placed.needs.iter().map(|need| place(&at.cluster, need)));
        open.push(ObjectRef::namespace(&at.cluster, &at.name.namespace));
        places.insert(at);
    }
    places
}

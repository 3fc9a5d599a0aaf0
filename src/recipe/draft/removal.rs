//! What becomes of the objects and contributions that no step wants.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::{Value, json, value::RawValue};

use super::{Brief, Draft, StepDraft, Turn, write::NOT_ITS_TURN};
use crate::{
    api::{
        addon::installation::{Contribution, StepState, StepStatus},
        condition::{Fault, Reason},
        id::{Gvk, Kind, ObjectRef},
    },
    plan::{
        errand::{Contributor, Deed, Errand},
        kinds,
        marks::StepMark,
    },
    recipe::{
        Flaw, Recipe, Usage,
        definition::Linked,
        expression::Variables,
        step::{SELF, Step},
        template::{Scope, Stop},
        world::Query,
    },
    runtime::watch::Unready,
};

const GUARDED: &str = "it waits for its deleteWhen";

/// What an installation has in the clusters.
#[derive(Default)]
pub struct Holdings {
    pub copies: BTreeMap<ObjectRef, Held>,
    pub contributions: BTreeSet<Contribution>,
    /// The kinds of which it may have copies that are out of sight.
    pub unseen: BTreeSet<Kind>,
}

/// A copy, as it was last seen.
#[derive(Default)]
pub struct Held {
    pub step: StepMark,
    pub digest: Box<str>,
    pub generation: Option<i64>,
    pub status: Option<Box<RawValue>>,
    pub is_healthy: bool,
    pub is_deleting: bool,
}

pub struct Leaver {
    pub step: Arc<str>,
    pub place: ObjectRef,
    pub fate: Fate,
    /// A copy only loses its marks.
    pub keeps: bool,
    /// For a contribution. It has its withdrawal, if its object is in sight.
    pub contribution: Option<(Contribution, Option<Errand>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It may be wanted after all, which another step's status tells of.
    Stays,
    /// It is to go, but not yet.
    Waits(Fault),
    Goes,
}

impl Held {
    /// Adds its live parts to an object.
    pub(super) fn fill(&self, object: &mut Value) {
        if let Some(status) =
            self.status.as_ref().and_then(|it| serde_json::from_str(it.get()).ok())
        {
            object["status"] = status;
        }
        self.generation.inspect(|it| object["metadata"]["generation"] = (*it).into());
    }
}

impl Leaver {
    /// A namespace or a CRD may stay for what others keep in it, so nothing waits for one.
    pub fn is_container(&self) -> bool {
        self.contribution.is_none()
            && (self.place.kind.is_namespace() || kinds::is_definition(&self.place.kind))
    }
}

impl Draft {
    /// A removal for which there is no commission, for `cause`, and perhaps no definition.
    pub fn of_remains(recipe: Option<&Recipe>, cause: &Fault, brief: &Brief) -> Self {
        let steps = recipe.into_iter().flat_map(Recipe::step_ids).map(StepDraft::new).collect();
        let mut draft = Self { steps, ..Self::default() };
        let scope = Scope { variables: Variables::new(), serves: &|_| Err(Unready::Pending) };
        settle(&mut draft, recipe, &scope, brief, Some(cause));
        draft
    }
}

/// `lack` says why the scope has no variables, if it has none.
pub fn settle(
    draft: &mut Draft,
    recipe: Option<&Recipe>,
    scope: &Scope,
    brief: &Brief,
    lack: Option<&Fault>,
) {
    let mut updates = Vec::new();
    if brief.turn == Turn::Removal {
        draft.is_blind = false;
        for step in &mut draft.steps {
            let heeds = recipe.is_some_and(|it| it.heeds_removal) && step.is_decided;
            updates.push(
                step.copies
                    .drain(..)
                    .filter(|it| heeds && it.is_new && !it.waits)
                    .collect::<Vec<_>>(),
            );
            step.status = StepStatus::new(&step.status.id, StepState::Skipped, None);
            (step.errands, step.postponed, step.contributions, step.blocked) = <_>::default();
            (step.is_decided, step.is_written) = (true, true);
        }
    }
    let mut leavers = find(draft, brief);
    let judge = Judge { draft, recipe, scope, brief, lack, left: left(&leavers) };
    let fates: Vec<_> = leavers.iter().map(|it| judge.fate(it)).collect();
    for (leaver, fate) in leavers.iter_mut().zip(fates) {
        leaver.keeps |= recipe.and_then(|it| step_of(it, &leaver.step)).is_some_and(|it| it.keeps);
        match fate {
            Ok(fate) if leaver.fate == Fate::Goes || fate == Fate::Stays => leaver.fate = fate,
            Ok(_) => {}
            Err(flaw) if brief.turn == Turn::Removal => leaver.fate = Fate::Waits(flaw.detail()),
            Err(flaw) => _ = draft.flaw.get_or_insert(flaw.in_step(&leaver.step)),
        }
    }
    // An object that must wait is told of the removal first.
    for (step, updates) in draft.steps.iter_mut().zip(updates) {
        for wish in updates {
            let (place, held) = (wish.wanted.on(&wish.cluster), &brief.holdings.copies);
            let waits = |it: &Leaver| {
                it.place == place && it.contribution.is_none() && it.fate != Fate::Goes
            };
            if let Some(at) = leavers.iter().position(waits).filter(|_| !held[&place].is_deleting) {
                leavers.remove(at);
                step.wait(format!("{place} is yet to be written"));
                step.copies.push(wish);
            }
        }
    }
    draft.leavers = leavers;
}

/// Each is to go, unless it cannot be reached.
fn find(draft: &mut Draft, brief: &Brief) -> Vec<Leaver> {
    let wanted: BTreeSet<_> = draft.wishes().map(|it| it.wanted.on(&it.cluster)).collect();
    let copies = brief.holdings.copies.iter().filter(|(place, _)| !wanted.contains(place));
    let mut leavers: Vec<_> = copies
        .map(|(place, Held { step, .. })| Leaver {
            step: step.id.clone(),
            place: place.clone(),
            fate: Fate::Goes,
            keeps: step.keeps,
            contribution: None,
        })
        .collect();
    let wanted = draft.steps.iter().flat_map(|it| &it.contributions);
    let wanted: BTreeSet<_> = wanted.map(|it| (it.step.clone(), it.place())).collect();
    for it in &brief.holdings.contributions {
        let Some(place) =
            it.place().filter(|place| !wanted.contains(&(it.step.clone(), Some(place.clone()))))
        else {
            continue;
        };
        let (fate, errand) = match withdrawal(it, &place, brief) {
            Ok(None) => continue,
            Ok(errand) => (Fate::Goes, errand),
            Err(Unready::Failed(fault)) => (Fate::Waits(fault), None),
            Err(Unready::Pending) => {
                draft.is_pending = true;
                (Fate::Stays, None)
            }
        };
        let contribution = Some((it.clone(), errand));
        leavers.push(Leaver {
            step: it.step.as_str().into(),
            place,
            fate,
            keeps: false,
            contribution,
        });
    }
    leavers
}

/// `None` if the object has gone, or has none of the fields. Any version of its kind will do.
fn withdrawal(
    it: &Contribution,
    place: &ObjectRef,
    brief: &Brief,
) -> Result<Option<Errand>, Unready> {
    let (usage, by) = (
        Arc::new(Usage::whole().clone()),
        Contributor::new(brief.weir, &brief.from.source, &it.step),
    );
    let live = match brief.world.read(&Query::one(place, None), &usage) {
        Err(unready) if unready.lacks_kind() => None,
        found => found?.objects.pop().filter(|live| by.set_in(live).is_some()),
    };
    Ok(live.and_then(|live| {
        let gvk = Gvk::parse(live["apiVersion"].as_str()?, place.kind.name())?;
        Some(Errand { place: place.clone(), gvk, live, deed: Deed::Withdraw(by) })
    }))
}

/// The steps that others wait for, and whether it is for a contribution.
fn left(leavers: &[Leaver]) -> BTreeSet<(Arc<str>, bool)> {
    let all = leavers.iter().filter(|it| !it.is_container());
    all.map(|it| (it.step.clone(), it.contribution.is_some())).collect()
}

fn step_of<'a>(recipe: &'a Recipe, id: &str) -> Option<&'a Step> {
    recipe.position(id).map(|it| &recipe.steps[it].step)
}

struct Judge<'a> {
    draft: &'a Draft,
    recipe: Option<&'a Recipe>,
    scope: &'a Scope<'a>,
    brief: &'a Brief<'a>,
    lack: Option<&'a Fault>,
    left: BTreeSet<(Arc<str>, bool)>,
}

impl Judge<'_> {
    fn fate(&self, leaver: &Leaver) -> Result<Fate, Flaw> {
        let waits = |what: &str| Ok(Fate::Waits(Fault::new(Reason::Progressing, what)));
        let held =
            self.brief.holdings.copies.get(&leaver.place).filter(|_| leaver.contribution.is_none());
        let Some(recipe) = self.recipe else {
            return match held {
                Some(it) if it.step.is_guarded => {
                    waits("it had a deleteWhen, and waits for the definition")
                }
                Some(_) if self.left.iter().any(|it| it.1) => waits("the contributions go first"),
                _ => Ok(Fate::Goes),
            };
        };
        let (position, steps) = (recipe.position(&leaver.step), &self.draft.steps);
        let may_want = |(index, linked): (usize, &Linked)| {
            let has_kind =
                held.is_some() && linked.step.owns().is_some_and(|it| it.kind == leaver.place.kind);
            !steps[index].is_decided && (has_kind || Some(index) == position)
        };
        if self.draft.is_blind || recipe.steps.iter().enumerate().any(may_want) {
            return Ok(Fate::Stays);
        }
        if self.brief.turn == Turn::Later {
            return waits(NOT_ITS_TURN);
        }
        let Some(linked) = position.map(|it| &recipe.steps[it]) else {
            if held.is_some_and(|it| it.step.is_guarded && !it.is_deleting) {
                return waits("it had a deleteWhen: bring its step back, with a false when");
            }
            return Ok(Fate::Goes);
        };
        let is_busy = |index: &&usize| {
            let step = &recipe.steps[**index].step;
            !steps[**index].is_written
                || self.left.iter().any(|(id, _)| **id == *step.id)
                || step.owns().is_some_and(|it| self.brief.holdings.unseen.contains(&it.kind))
        };
        if let Some(index) = linked.followers.iter().find(is_busy) {
            return waits(&format!("it goes after step {}", steps[*index].status.id));
        }
        let Some((test, held)) =
            linked.step.delete_when.as_ref().zip(held.filter(|it| !it.is_deleting))
        else {
            return Ok(Fate::Goes);
        };
        let (name, version) = (&leaver.place.name, linked.step.owns().map(|it| it.api_version()));
        let metadata = json!({"name": name.name, "namespace": name.namespace});
        let mut object =
            json!({"apiVersion": version, "kind": leaver.place.kind.name(), "metadata": metadata});
        held.fill(&mut object);
        let scope = self.scope.with(SELF, &object);
        match test.holds(&scope) {
            Ok(true) => Ok(Fate::Goes),
            Err(Stop::Flawed(flaw)) => Err(flaw),
            Err(_) if let Some(Fault { reason, message }) = self.lack => Ok(Fate::Waits(
                Fault::new(*reason, format!("{GUARDED}, which has only self: {message}")),
            )),
            _ => match linked.step.deletion_waits_for.as_ref().map(|it| it.text(&scope)) {
                Some(Ok(what)) => waits(&format!("it waits for {what}")),
                _ => waits(GUARDED),
            },
        }
    }
}

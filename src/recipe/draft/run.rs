//! The planner: runs a recipe's steps for one target.
//!
//! A step whose inputs are not final is evaluated all the same, so that its objects stay wanted
//! and are repaired. But it writes nothing new, loses nothing, and its errors count as waiting.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::SystemTime,
};

use serde_json::{Value, json};

use super::{Brief, Draft, StepDraft, Turn, closing, object, removal};
use crate::{
    api::{
        addon::installation::StepState,
        condition::{Fault, Reason},
        id::ObjectRef,
    },
    plan::errand::Deed,
    recipe::{
        Commission, Flaw,
        definition::{Linked, Uses},
        expression::{Probe, Variables, kind_of},
        order::Chosen,
        step::{Action, Items, SELF},
        template::{Scope, Stop},
    },
    runtime::watch::Unready,
};

const MOST_ITEMS: usize = 2000;

impl Draft {
    pub fn of(commission: &Commission, brief: &Brief) -> Self {
        let serves = |it: &Probe| {
            brief.world.serves(commission.cluster(it.side), &it.kind, it.version.as_ref())
        };
        let mut scope = Scope { variables: globals(commission, brief.turn), serves: &serves };
        let recipe = &*commission.order.recipe;
        let mut run = Run { commission, brief, draft: Self::default(), places: BTreeSet::new() };
        if brief.turn != Turn::Removal && !run.has_requirements(&scope) {
            return run.draft;
        }
        for linked in &recipe.steps {
            let value = run.step(linked, &scope);
            value.inspect(|it| scope.variables.bind(&linked.step.id, it));
            if run.draft.flaw.is_some() {
                return run.draft;
            }
        }
        let mut draft = run.draft;
        for step in draft.steps.iter_mut().filter(|_| draft.is_blind) {
            step.errands.retain(|it| !matches!(it.deed, Deed::Delete));
        }
        if brief.turn != Turn::Removal {
            draft.flaw = closing::close(&mut draft, recipe, &scope).err();
        }
        removal::settle(&mut draft, Some(recipe), &scope, brief, None);
        draft
    }
}

fn globals(commission: &Commission, turn: Turn) -> Variables<'static> {
    let (mut variables, order) = (Variables::new(), &commission.order);
    let removing = turn == Turn::Removal;
    variables.bind("params", &commission.parameters);
    variables.bind("addon", &json!({"name": order.name, "restartToken": order.spec.restart_token, "removing": removing}));
    variables.bind("target", &commission.target.value());
    if let Some((host, namespace)) = &commission.host {
        let mut host = host.value();
        host["namespace"] = namespace.as_str().into();
        variables.bind("host", &host);
    }
    variables
}

pub(super) struct Run<'a> {
    pub commission: &'a Commission,
    pub brief: &'a Brief<'a>,
    pub draft: Draft,
    /// Those that some step keeps an object in, or keeps empty.
    pub places: BTreeSet<ObjectRef>,
}

/// One item of a step, or a step that has no items.
pub(super) struct Task<'a> {
    pub linked: &'a Linked,
    pub scope: &'a Scope<'a>,
    pub overrides: &'a Chosen,
    /// Some step that it needs is not ready.
    pub is_early: bool,
    pub out: &'a mut StepDraft,
}

impl Run<'_> {
    fn has_requirements(&mut self, scope: &Scope) -> bool {
        for (index, probe) in self.commission.order.recipe.requires.iter().enumerate() {
            let cluster = self.commission.cluster(probe.side);
            let Fault { reason, message } = match (scope.serves)(probe) {
                Ok(true) => continue,
                Ok(false) => {
                    let gvk = probe.kind.at(probe.version.as_deref().unwrap_or_default());
                    Fault::new(Reason::KindNotServed, format!("{gvk} is not served"))
                }
                Err(Unready::Failed(fault)) => fault,
                Err(Unready::Pending) => {
                    self.draft.is_pending = true;
                    continue;
                }
            };
            let flaw =
                Flaw::invalid(&format!("requires[{index}]"), format!("in {cluster}, {message}"));
            self.draft.flaw.get_or_insert(Flaw { reason, ..flaw });
        }
        self.draft.flaw.is_none() && !self.draft.is_pending
    }

    /// Returns its value, if it has one.
    fn step(&mut self, linked: &Linked, scope: &Scope) -> Option<Value> {
        let (step, mut out) = (&linked.step, StepDraft::new(&linked.step.id));
        let steps = &self.draft.steps;
        let awaited = |it: &StepDraft| format!("waits for step {}", it.status.id);
        let gate = linked.needs.iter().map(|it| &steps[*it]).find(|it| !it.is_ready()).map(awaited);
        let unsettled = |uses: &Uses, must_have_value: bool| {
            let mut all = uses.iter().map(|(at, may_change)| (&steps[*at], *may_change));
            let first = all.find(|(it, may_change)| {
                (!it.is_decided || *may_change && !it.is_ready())
                    && (it.has_value || !must_have_value)
            });
            first.map(|it| awaited(it.0))
        };
        // A `when` that has an answer without some step's value does not depend on it.
        let unsure_when = unsettled(&linked.decided_by, true);
        let (unsure, when_may_fail) =
            (unsettled(&linked.leans_on, false), unsettled(&linked.decided_by, false));
        let (result, excuse) = match step.when.as_ref().map_or(Ok(true), |it| it.holds(scope)) {
            Ok(true) => {
                if let Some(it) = &gate {
                    out.wait(it);
                }
                if unsure.is_some() {
                    out.doubt();
                }
                (self.items(linked, scope, gate.is_some(), &mut out), unsure)
            }
            Ok(false) => {
                out.status.state = StepState::Skipped;
                if let Some(it) = unsure_when {
                    out.wait(it);
                    out.doubt();
                }
                (Ok(Some(step.nothing())), None)
            }
            Err(halt) => (Err(halt), when_may_fail),
        };
        let value = result.unwrap_or_else(|stop| {
            out.doubt();
            (out.copies, out.errands, out.postponed, out.contributions) = <_>::default();
            match (stop, excuse) {
                (Stop::Waits(id), _) => out.wait(format!("waits for step {id}")),
                (Stop::Unready(it), _) => self.lacks_sight(it, &mut out),
                (_, Some(excuse)) => out.wait(excuse),
                (Stop::Missing(flaw) | Stop::Flawed(flaw), None) => {
                    out.status.fail(&flaw.detail());
                    // Nothing that is broken keeps an add-on from being removed.
                    self.draft.flaw =
                        (self.brief.turn != Turn::Removal).then(|| flaw.in_step(&step.id));
                }
            }
            None
        });
        (out.has_value, out.time.end) = (value.is_some(), SystemTime::now());
        self.draft.steps.push(out);
        value
    }

    fn items(
        &mut self,
        linked: &Linked,
        scope: &Scope,
        is_early: bool,
        out: &mut StepDraft,
    ) -> Result<Option<Value>, Stop> {
        let Some(Items { list, variable, key }) = &linked.step.items else {
            let overrides = &self.commission.overrides(None);
            return self.act(&mut Task { linked, scope, overrides, is_early, out });
        };
        let items = match list.render(scope)? {
            Value::Array(items) if items.len() <= MOST_ITEMS => items,
            Value::Array(_) => return Err(list.flaw(format!("it has over {MOST_ITEMS} items"))),
            other => {
                return Err(list.flaw(format!("it must be a list, and is {}", kind_of(&other))));
            }
        };
        let (mut keys, mut values, mut varied) = (BTreeSet::new(), Vec::new(), BTreeMap::new());
        for item in &items {
            let mut scope = scope.with(variable, item);
            let name = key.text(&scope)?;
            let overrides = &self.commission.overrides(Some((&name, item)));
            self.draft.overridden.extend(overrides);
            if self.commission.varies(overrides) {
                if !varied.contains_key(overrides) {
                    varied.insert(overrides.clone(), self.commission.parameters_under(overrides)?);
                }
                scope.variables.bind("params", &varied[overrides]);
            }
            let value = self.act(&mut Task { linked, scope: &scope, overrides, is_early, out });
            values.push(value.map_err(|stop| stop.for_item(&name))?);
            if let Some(name) = keys.replace(name) {
                return Err(key.flaw(format!("two items have the key {name:?}")));
            }
        }
        Ok(values.into_iter().collect())
    }

    fn act(&mut self, task: &mut Task) -> Result<Option<Value>, Stop> {
        let step = &task.linked.step;
        let value = match &step.action {
            Action::Read { gvk, namespace, pick } => {
                self.read(task, gvk, namespace.as_ref(), pick)?
            }
            Action::Value(template) => Some(object::render(template, task.scope)?),
            Action::Generate(template) => self.generate(task, template)?,
            Action::Apply { gvk, object, immutable } => {
                Some(self.apply(task, gvk, object, *immutable)?)
            }
            Action::Contribute { gvk, object, if_missing, force } => {
                self.contribute(task, gvk, object, (*if_missing, *force))?
            }
            Action::Absent { gvk, namespace, name } => {
                self.absent(task, gvk, namespace.as_ref(), name)?
            }
        };
        let is_due = task.out.is_ready() && !self.brief.world.is_offline();
        match (&value, &step.ready_when) {
            (None, _) => task.out.doubt(),
            (Some(value), Some(test)) if is_due => {
                let scope = task.scope.with(SELF, value);
                match test.holds(&scope) {
                    Ok(true) => {}
                    Ok(false) | Err(Stop::Missing(_)) => {
                        let what = step.waits_for.as_ref().and_then(|it| it.text(&scope).ok());
                        task.out.wait(format!(
                            "waits for {}",
                            what.as_deref().unwrap_or("its readyWhen")
                        ));
                    }
                    Err(halt) => return Err(halt),
                }
            }
            _ => {}
        }
        Ok(value)
    }

    /// A read has no answer.
    pub(super) fn lacks_sight(&mut self, unready: Unready, out: &mut StepDraft) {
        self.draft.is_blind = true;
        self.lacks_way(unready, out);
    }

    pub(super) fn lacks_way(&mut self, unready: Unready, out: &mut StepDraft) {
        out.doubt();
        match unready {
            Unready::Failed(fault) => out.status.fail(&fault),
            Unready::Pending => {
                self.draft.is_pending = true;
                out.wait("reading the clusters");
            }
        }
    }
}

//! A definition, checked, with its steps in the order of their references.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::{Value, json};

use super::{
    Flaw, Usage,
    expression::{Probe, is_built_in},
    parameters::Schema,
    step::{self, Action, GLOBALS, SELF, Step},
    template::{Images, Template},
};
use crate::api::{
    addon::definition::{AddOnDefinitionSpec, Side},
    digest,
    id::Kind,
};

const MOST_STEPS: usize = 200;

pub struct Recipe {
    pub(super) schema: Schema,
    pub(super) requires: Vec<Probe>,
    /// Each comes after all that it needs.
    pub(super) steps: Vec<Linked>,
    pub(super) outputs: BTreeMap<String, Template>,
    /// Its `when` and its `allowedSubnets`.
    pub(super) approval: Option<[Template; 2]>,
    pub(super) needs_host: bool,
    /// Whether some object may change once removal has begun.
    pub(super) heeds_removal: bool,
    /// Changes with any of it.
    pub(super) digest: String,
}

/// A step, and how it stands to the others, by their positions.
pub(super) struct Linked {
    pub step: Step,
    pub needs: BTreeSet<usize>,
    /// Those of them whose values it uses.
    pub leans_on: Uses,
    /// Those whose values its `when` uses.
    pub decided_by: Uses,
    /// All that need it, at any distance.
    pub followers: BTreeSet<usize>,
    /// What the definition uses of its value.
    pub usage: Arc<Usage>,
}

/// Steps, each with whether what is used of it may change until it is ready. The rest of a value
/// is final once the step's own inputs are.
pub(super) type Uses = BTreeMap<usize, bool>;

impl Recipe {
    pub fn of(spec: &AddOnDefinitionSpec) -> Result<Self, Flaw> {
        if spec.steps.len() > MOST_STEPS {
            return Err(Flaw::invalid("steps", format!("there may be {MOST_STEPS} at most")));
        }
        let image = |(name, it): (&String, _)| {
            Ok((name.clone(), Arc::new(Template::parse_image(it, &format!("images.{name}"))?)))
        };
        let images: Images =
            spec.images.iter().flatten().map(image).collect::<Result<_, Flaw>>()?;
        let steps = spec
            .steps
            .iter()
            .map(|it| Step::parse(it, &images).map_err(|flaw| flaw.in_step(&it.id)));
        let output = |(name, it): (&String, _)| {
            Ok((name.clone(), Template::parse(it, &format!("outputs.{name}"), &images)?))
        };
        let approval = spec.approve.as_ref().map(|it| {
            let part = |value: &Option<Value>, default, name| {
                let path = format!("approve.kubeletServing.{name}");
                Template::parse(value.as_ref().unwrap_or(&default), &path, &images)
            };
            let it = &it.kubelet_serving;
            Ok::<_, Flaw>([
                part(&it.when, json!(true), "when")?,
                part(&it.allowed_subnets, json!([]), "allowedSubnets")?,
            ])
        });
        let requires = spec.requires.iter().enumerate().map(|(index, it)| {
            let gvk = step::gvk(&it.api_version, &it.kind, &format!("requires[{index}]"))?;
            Ok(Probe { side: it.side, kind: gvk.kind, version: Some(gvk.version) })
        });
        let mut recipe = Self {
            schema: Schema::of(spec.parameters.as_ref())?,
            requires: requires.collect::<Result<_, Flaw>>()?,
            steps: link(steps.collect::<Result<_, _>>()?)?,
            outputs: spec.outputs.iter().flatten().map(output).collect::<Result<_, Flaw>>()?,
            approval: approval.transpose()?,
            needs_host: false,
            heeds_removal: false,
            digest: digest::hash(json!(spec).to_string().as_bytes(), 16),
        };
        recipe.check()?;
        recipe.note_usage();
        Ok(recipe)
    }

    pub fn step_ids(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().map(|it| it.step.id.as_str())
    }

    /// The version in which it writes `kind`, if there is just one.
    pub fn version_of(&self, kind: &Kind) -> Option<Arc<str>> {
        let all = self.steps.iter().filter_map(|it| it.step.owns()).filter(|it| it.kind == *kind);
        let mut versions: BTreeSet<_> = all.map(|it| it.version).collect();
        versions.pop_first().filter(|_| versions.is_empty())
    }

    pub(super) fn position(&self, id: &str) -> Option<usize> {
        self.step_ids().position(|it| it == id)
    }

    /// Those that belong to no step.
    fn closing(&self) -> impl Iterator<Item = &Template> {
        self.outputs.values().chain(self.approval.iter().flatten())
    }

    /// Refuses a name that nothing has, even in a branch that may never be taken.
    fn check(&mut self) -> Result<(), Flaw> {
        let of_steps = self.steps.iter().flat_map(|Linked { step, .. }| {
            step.templates().into_iter().map(move |(it, locals)| (Some(step), it, locals))
        });
        let (mut first, mut needs_host) = (None, false);
        for (step, template, locals) in
            of_steps.chain(self.closing().map(|it| (None, it, Vec::new())))
        {
            template.walk(Usage::whole(), &mut |expression, path, wanted| {
                let mut usage = Usage::default();
                expression.trace(wanted, &mut usage);
                needs_host |= usage.reaches(&["host"]);
                needs_host |= expression.probes.iter().any(|it| it.side == Side::Host);
                let is_known = |it: &&str| {
                    locals.contains(it)
                        || GLOBALS.contains(it)
                        || is_built_in(it)
                        || self.position(it).is_some()
                };
                let variable = usage.names().find(|it| !is_known(it));
                let variable = variable.map(|it| format!("there is no step or variable {it}"));
                let parameter = usage.of("params").names().find(|it| self.schema.lacks(it));
                let cause = variable.or(parameter.map(|it| format!("there is no parameter {it}")));
                let step = step.map(|it| it.id.clone());
                first =
                    first.take().or(cause.map(|it| Flaw { step, ..Flaw::expression(path, it) }));
            });
        }
        let mut sides =
            self.steps.iter().map(|it| it.step.side).chain(self.requires.iter().map(|it| it.side));
        self.needs_host = needs_host || sides.any(|it| it == Side::Host);
        first.map_or(Ok(()), Err)
    }

    /// Follows each use back to the step that it comes from.
    fn note_usage(&mut self) {
        let mut all = Usage::default();
        let guards = self.steps.iter().flat_map(|it| it.step.guards());
        self.closing().chain(guards).for_each(|it| all.join(&it.usage(Usage::whole())));
        all.take(SELF);
        for linked in self.steps.iter_mut().rev() {
            let mut wanted = all.take(&linked.step.id);
            all.join(&linked.step.usage(&mut wanted));
            linked.usage = Arc::new(wanted);
        }
        self.heeds_removal = all.reaches(&["addon", "removing"]);
    }
}

/// Sorts the steps. Among those that may come next, the first in the file does.
fn link(mut open: Vec<Step>) -> Result<Vec<Linked>, Flaw> {
    let mut needs = BTreeMap::<String, BTreeSet<String>>::new();
    for step in &open {
        let is_step = |id: &str| open.iter().any(|it| it.id == id);
        if let Some(id) = step.after.iter().find(|it| !is_step(it)) {
            return Err(Flaw::invalid("after", format!("there is no step {id}")).in_step(&step.id));
        }
        let usage = step.usage(&mut Usage::default());
        let ids =
            usage.names().filter(|it| is_step(it)).map(String::from).chain(step.after.clone());
        if needs.insert(step.id.clone(), ids.collect()).is_some() {
            return Err(Flaw::invalid("id", "two steps have it").in_step(&step.id));
        }
    }
    let mut sorted: Vec<Linked> = Vec::new();
    while let Some(first) = open.first() {
        let position = |id: &String| sorted.iter().position(|it| it.step.id == *id);
        let Some(next) =
            open.iter().position(|it| needs[&it.id].iter().all(|id| position(id).is_some()))
        else {
            let unmet = |id: &&String| needs[*id].iter().find(|it| position(it).is_none());
            return Err(cycle(std::iter::successors(Some(&first.id), unmet)));
        };
        let step = open.remove(next);
        let needs: BTreeSet<_> = needs[&step.id].iter().filter_map(position).collect();
        let uses = |usage: Usage| -> Uses {
            let used = needs.iter().filter(|it| usage.reaches(&[&sorted[**it].step.id]));
            used.map(|it| (*it, may_change(&sorted[*it].step, &usage))).collect()
        };
        let leans_on = uses(step.usage(&mut Usage::whole().clone()));
        let decided_by =
            uses(step.when.as_ref().map(|it| it.usage(Usage::whole())).unwrap_or_default());
        let index = sorted.len();
        for (at, earlier) in sorted.iter_mut().enumerate() {
            if needs.contains(&at) || !earlier.followers.is_disjoint(&needs) {
                earlier.followers.insert(index);
            }
        }
        let (followers, usage) = <_>::default();
        sorted.push(Linked { step, needs, leans_on, decided_by, followers, usage });
    }
    Ok(sorted)
}

/// Whether `usage`, which reaches `step`, has something of it that is not final until the step is ready.
fn may_change(step: &Step, usage: &Usage) -> bool {
    let id = step.id.as_str();
    match step.action {
        Action::Apply { .. } => {
            usage.reaches(&[id, "status"]) || usage.reaches(&[id, "metadata", "generation"])
        }
        _ => true,
    }
}

/// `walk` never ends.
fn cycle<'a>(walk: impl Iterator<Item = &'a String>) -> Flaw {
    let mut seen: Vec<&str> = Vec::new();
    for id in walk {
        let start = seen.iter().position(|it| it == id);
        seen.push(id);
        if let Some(start) = start {
            let cause = format!("steps wait for each other: {}", seen[start..].join(" → "));
            return Flaw::invalid("", cause).in_step(id);
        }
    }
    Flaw::invalid("steps", "they wait for each other")
}

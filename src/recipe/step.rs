//! One step of a definition, parsed.

use serde_json::{Map, Value};

use super::{
    Flaw, Usage,
    template::{Images, Template},
};
use crate::{
    api::{
        addon::definition::{self as spec, Disposal, IfMissing, Side},
        id::{Gvk, Kind},
        policy::Immutable,
    },
    plan::marks::StepMark,
};

/// The variables of every expression, and of `readyWhen` and `deleteWhen`.
pub const GLOBALS: [&str; 5] = ["params", "addon", "target", "host", "images"];
pub const SELF: &str = "self";

#[derive(Debug)]
pub struct Step {
    pub id: String,
    pub side: Side,
    pub when: Option<Template>,
    pub after: Vec<String>,
    pub items: Option<Items>,
    pub action: Action,
    pub ready_when: Option<Template>,
    pub waits_for: Option<Template>,
    pub delete_when: Option<Template>,
    /// The `waitsFor` of a step that has no `readyWhen`.
    pub deletion_waits_for: Option<Template>,
    pub restart_on: Option<Template>,
    pub keeps: bool,
}

#[derive(Debug)]
pub struct Items {
    pub list: Template,
    pub variable: String,
    pub key: Template,
}

#[derive(Debug)]
pub enum Action {
    Read { gvk: Gvk, namespace: Option<Template>, pick: Pick },
    Value(Template),
    Generate(Template),
    Apply { gvk: Gvk, object: Template, immutable: Immutable },
    Contribute { gvk: Gvk, object: Template, if_missing: IfMissing, force: bool },
    Absent { gvk: Gvk, namespace: Option<Template>, name: Template },
}

#[derive(Debug)]
pub enum Pick {
    Name { name: Template, is_optional: bool },
    Selector(Template),
}

impl Step {
    pub fn parse(given: &spec::Step, images: &Images) -> Result<Self, Flaw> {
        check_name(&given.id, "id")?;
        let optional = |value: &Option<Value>, path| {
            value.as_ref().map(|it| Template::parse(it, path, images)).transpose()
        };
        let items = given.for_each.as_ref().map(|it| {
            check_name(&it.variable, "forEach.as")?;
            Ok::<_, Flaw>(Items {
                list: Template::parse(&it.list, "forEach.in", images)?,
                variable: it.variable.clone(),
                key: Template::parse_text(&it.key, "forEach.key", images)?,
            })
        });
        let waits_for = given.waits_for.as_ref();
        let mut waits_for =
            waits_for.map(|it| Template::parse_text(it, "waitsFor", images)).transpose()?;
        let step = Self {
            id: given.id.clone(),
            side: given.side,
            when: optional(&given.when, "when")?,
            after: given.after.clone(),
            items: items.transpose()?,
            action: Action::parse(given, images)?,
            ready_when: optional(&given.ready_when, "readyWhen")?,
            deletion_waits_for: waits_for.take_if(|_| given.ready_when.is_none()),
            waits_for,
            delete_when: optional(&given.delete_when, "deleteWhen")?,
            restart_on: optional(&given.restart_on, "restartOn")?,
            keeps: given.deletion_policy == Disposal::Keep,
        };
        let owns = step.owns().is_some();
        let has_object = matches!(step.action, Action::Apply { .. } | Action::Contribute { .. });
        for (field, is_misplaced, actions) in [
            ("deleteWhen", step.delete_when.is_some() && !owns, "apply and generate"),
            (
                "waitsFor",
                step.deletion_waits_for.is_some() && step.delete_when.is_none(),
                "a step with readyWhen or deleteWhen",
            ),
            ("deletionPolicy", step.keeps && !owns, "apply and generate"),
            ("restartOn", step.restart_on.is_some() && !has_object, "apply and contribute"),
        ] {
            if is_misplaced {
                return Err(Flaw::invalid(field, format!("it is only for {actions}")));
            }
        }
        Ok(step)
    }

    /// The kind of the objects that it keeps.
    pub fn owns(&self) -> Option<Gvk> {
        match &self.action {
            Action::Apply { gvk, .. } => Some(gvk.clone()),
            Action::Generate(_) => Some(Kind::new("", "Secret").at("v1")),
            _ => None,
        }
    }

    pub fn mark(&self) -> StepMark {
        StepMark {
            id: self.id.as_str().into(),
            keeps: self.keeps,
            is_guarded: self.delete_when.is_some(),
        }
    }

    /// Its value when it is skipped.
    pub fn nothing(&self) -> Value {
        let selects = matches!(self.action, Action::Read { pick: Pick::Selector(_), .. });
        if selects || self.items.is_some() { Value::Array(Vec::new()) } else { Value::Null }
    }

    /// Its templates, each with the variables that it has beside the globals and the steps.
    pub fn templates(&self) -> Vec<(&Template, Vec<&str>)> {
        let item: Vec<_> = self.items.iter().map(|it| it.variable.as_str()).collect();
        let outer = self.when.iter().chain(self.items.iter().map(|it| &it.list));
        let inner = self.action.templates().into_iter().chain(&self.restart_on);
        let inner = inner.chain(self.items.iter().map(|it| &it.key));
        (outer.map(|it| (it, Vec::new())))
            .chain(inner.map(|it| (it, item.clone())))
            .chain(
                self.ready_when
                    .iter()
                    .chain(&self.waits_for)
                    .map(|it| (it, [&item[..], &[SELF]].concat())),
            )
            .chain(self.guards().map(|it| (it, vec![SELF])))
            .collect()
    }

    /// The templates that are for an object that leaves.
    pub fn guards(&self) -> impl Iterator<Item = &Template> {
        self.delete_when.iter().chain(&self.deletion_waits_for)
    }

    /// What it uses of other steps and the globals, if `wanted` is used of its value. `wanted` grows by what
    /// it uses of itself. Its guards are left out: they order nothing, and may refer to any step.
    pub fn usage(&self, wanted: &mut Usage) -> Usage {
        let whole = Usage::whole();
        let mut usage = self.ready_when.as_ref().map(|it| it.usage(whole)).unwrap_or_default();
        self.waits_for.iter().for_each(|it| usage.join(&it.usage(whole)));
        wanted.join(&usage.take(SELF));
        let of_action = if matches!(self.action, Action::Value(_)) { &*wanted } else { whole };
        self.action.templates().iter().for_each(|it| usage.join(&it.usage(of_action)));
        self.restart_on.iter().for_each(|it| usage.join(&it.usage(whole)));
        if let Some(Items { list, variable, key }) = &self.items {
            usage.join(&key.usage(whole));
            let (mut item, mut labels) = (usage.take(variable), Usage::default());
            // An override may select by them.
            labels.add("labels", whole);
            item.add("metadata", &labels);
            usage.join(&list.usage(&item));
        }
        self.when.iter().for_each(|it| usage.join(&it.usage(whole)));
        usage
    }
}

impl Action {
    fn parse(given: &spec::Step, images: &Images) -> Result<Self, Flaw> {
        let spec::Step { read, value, generate, apply, contribute, absent, .. } = given;
        let text = |text: &String, path: &str| Template::parse_text(text, path, images);
        let namespace =
            |it: &Option<String>, path| it.as_ref().map(|it| text(it, path)).transpose();
        let object = |object: &Map<String, Value>, path: &str| {
            let [api_version, kind] = ["apiVersion", "kind"]
                .map(|it| object.get(it).and_then(Value::as_str).unwrap_or_default());
            Ok::<_, Flaw>((
                gvk(api_version, kind, path)?,
                Template::parse(&object.clone().into(), path, images)?,
            ))
        };
        Ok(match (read, value, generate, apply, contribute, absent) {
            (Some(read), None, None, None, None, None) => Self::Read {
                gvk: gvk(&read.api_version, &read.kind, "read")?,
                namespace: namespace(&read.namespace, "read.namespace")?,
                pick: match (&read.name, &read.selector) {
                    (Some(name), None) => {
                        Pick::Name { name: text(name, "read.name")?, is_optional: read.optional }
                    }
                    (None, Some(it)) => {
                        Pick::Selector(Template::parse(it, "read.selector", images)?)
                    }
                    _ => return Err(Flaw::invalid("read", "give either name or selector")),
                },
            },
            (None, Some(it), None, None, None, None) => {
                Self::Value(Template::parse(it, "value", images)?)
            }
            (None, None, Some(it), None, None, None) => {
                Self::Generate(Template::parse(it, "generate", images)?)
            }
            (None, None, None, Some(it), None, None) => {
                let (gvk, object) = object(&it.object, "apply.object")?;
                Self::Apply { gvk, object, immutable: it.immutable }
            }
            (None, None, None, None, Some(it), None) => {
                let (gvk, object) = object(&it.object, "contribute.object")?;
                Self::Contribute { gvk, object, if_missing: it.if_missing, force: it.force }
            }
            (None, None, None, None, None, Some(it)) => Self::Absent {
                gvk: gvk(&it.api_version, &it.kind, "absent")?,
                namespace: namespace(&it.namespace, "absent.namespace")?,
                name: text(&it.name, "absent.name")?,
            },
            _ => {
                let cause =
                    "give exactly one of read, value, generate, apply, contribute and absent";
                return Err(Flaw::invalid("", cause));
            }
        })
    }

    fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Read {
                namespace,
                pick: Pick::Name { name: it, .. } | Pick::Selector(it),
                ..
            }
            | Self::Absent { namespace, name: it, .. } => namespace.iter().chain([it]).collect(),
            Self::Value(it)
            | Self::Generate(it)
            | Self::Apply { object: it, .. }
            | Self::Contribute { object: it, .. } => vec![it],
        }
    }
}

pub fn gvk(api_version: &str, kind: &str, path: &str) -> Result<Gvk, Flaw> {
    let cause = "give apiVersion and kind, such as apps/v1 and Deployment, without expressions";
    Gvk::parse(api_version, kind).ok_or_else(|| Flaw::invalid(path, cause))
}

fn check_name(name: &str, path: &str) -> Result<(), Flaw> {
    let is_word = name.starts_with(|it: char| !it.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    if !is_word {
        return Err(Flaw::invalid(path, "use letters, digits and _, and no digit first"));
    }
    if GLOBALS.contains(&name) || name == SELF {
        return Err(Flaw::invalid(path, format!("{name} is the name of a variable")));
    }
    Ok(())
}

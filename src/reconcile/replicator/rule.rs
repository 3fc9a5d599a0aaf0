//! A Mirror's spec, checked and made ready for planning. Pure.

use crate::{
    api::{
        condition::{Fault, Reason},
        id::{ClusterName, Gvk, Kind, ObjectName},
        mirror::{MirrorSpec, NamespaceMode, Resource},
        policy::{Deletion, DeletionPolicy},
        selector::{LabelSelector, Selector, SelectorError, validate_labels},
    },
    plan::{Terms, source::Source},
    runtime::watch::Selection,
};

/// Up to this many named namespaces are watched one by one, which needs rights only in them.
const WATCHED_APART: usize = 8;

#[derive(Debug)]
pub struct Rule {
    pub spec: MirrorSpec,
    pub picks: Vec<Pick>,
}

/// One entry of `resources`.
#[derive(Debug)]
pub struct Pick {
    pub gvk: Gvk,
    /// The watches that together see all that it selects.
    pub selections: Vec<Selection>,
    selector: LabelSelector,
}

impl Rule {
    pub fn of(spec: &MirrorSpec) -> Result<Self, Fault> {
        let MirrorSpec { from, to, .. } = spec;
        let at = |field: &'static str| move |error: SelectorError| invalid(field, error);
        from.clusters.validate().map_err(at("from.clusters"))?;
        from.namespaces.validate().map_err(at("from.namespaces"))?;
        to.clusters.validate().map_err(at("to.clusters"))?;
        validate_labels(&to.namespaces.labels).map_err(at("to.namespaces.labels"))?;
        if spec.resources.is_empty() {
            return Err(invalid("resources", "it needs at least one kind"));
        }
        let pick = |(index, resource)| Pick::of(index, resource, &from.namespaces);
        let picks: Vec<_> =
            spec.resources.iter().enumerate().map(pick).collect::<Result<_, _>>()?;
        if let Some(selector) = &to.namespaces.selector {
            selector.validate().map_err(at("to.namespaces.selector"))?;
        }
        let is_selected = to.namespaces.mode == Some(NamespaceMode::Selected);
        if to.namespaces.selector.is_some() && !is_selected {
            return Err(invalid("to.namespaces.selector", "a selector needs the mode Selected"));
        }
        if is_selected && picks.iter().any(|pick| pick.gvk.kind.is_namespace()) {
            return Err(invalid("resources", "the mode Selected creates no Namespace"));
        }
        Ok(Self { spec: spec.clone(), picks })
    }

    pub fn mode(&self, upstream: &ClusterName) -> NamespaceMode {
        let default = if upstream.is_hub() { NamespaceMode::Same } else { NamespaceMode::Isolated };
        self.spec.to.namespaces.mode.unwrap_or(default)
    }

    pub fn picks_of<'a>(&'a self, kind: &'a Kind) -> impl Iterator<Item = &'a Pick> {
        self.picks.iter().filter(move |pick| pick.gvk.kind == *kind)
    }

    pub fn reads_namespace_labels(&self) -> bool {
        !self.spec.from.namespaces.labels.is_empty()
    }
}

impl Pick {
    fn of(index: usize, resource: &Resource, namespaces: &Selector) -> Result<Self, Fault> {
        let field = |name: &str| format!("resources[{index}]{name}");
        let Resource { api_version, kind, selector, names } = resource;
        let gvk = Gvk::parse(api_version, kind).ok_or_else(|| {
            let example = "such as apps/v1 and Deployment";
            invalid(
                &field(""),
                format!("{api_version:?} and {kind:?} are no apiVersion and kind, {example}"),
            )
        })?;
        let selector = selector.clone().unwrap_or_default();
        selector.validate().map_err(|error| invalid(&field(".selector"), error))?;
        if let Some(name) = names.iter().flatten().find(|name| !is_object_name(name)) {
            return Err(invalid(&field(".names"), format!("no object can be named {name:?}")));
        }
        if names.as_ref().is_some_and(Vec::is_empty) {
            return Err(invalid(&field(".names"), SelectorError::NoNames));
        }
        if gvk.kind.is_secret() && selector.is_empty() && names.is_none() {
            return Err(invalid(&field(""), "Secrets need names, or a selector that is not empty"));
        }

        let all = [String::new()];
        let apart = namespaces.names.as_deref().filter(|names| names.len() <= WATCHED_APART);
        let namespaces = apart.filter(|_| !gvk.kind.is_namespace()).unwrap_or(&all);
        let mut selections = Vec::new();
        for namespace in namespaces {
            selections.extend(names.as_deref().unwrap_or(&all).iter().map(|name| Selection {
                namespace: namespace.clone(),
                name: name.clone(),
                labels: selector.query(),
                ..Selection::all(gvk.clone())
            }));
        }
        Ok(Self { gvk, selections, selector })
    }

    /// The watch that would see an object of this name.
    pub fn selection_of(&self, name: &ObjectName) -> Option<&Selection> {
        self.selections
            .iter()
            .find(|it| (it.name.is_empty() || *it.name == *name.name) && it.covers(&name.namespace))
    }

    pub fn selects(&self, name: &ObjectName, source: &Source) -> bool {
        self.selection_of(name).is_some() && self.selector.matches(|key| source.label(key))
    }
}

/// How a Mirror's copies go. They hold even while it is being deleted.
pub fn terms(deletion: &Deletion) -> Result<Terms, Fault> {
    let delay = deletion.delay.parse::<kube::core::Duration>().ok().filter(|it| !it.is_negative());
    let delay =
        delay.ok_or_else(|| invalid("deletion.delay", "give a duration, such as 90s or 1h30m"))?;
    if deletion.limit_percent > Some(100) {
        return Err(invalid("deletion.limitPercent", "it is at most 100"));
    }
    Ok(Terms { keep: deletion.policy == DeletionPolicy::Keep, delay: delay.into() })
}

/// What every kind asks of a name.
fn is_object_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}

fn invalid(field: &str, cause: impl std::fmt::Display) -> Fault {
    Fault::new(Reason::InvalidSpec, format!("spec.{field}: {cause}"))
}

//! An `AddOn`, checked against its definition, and what that comes to for one target.

use std::{collections::BTreeSet, sync::Arc};

use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    Flaw, Recipe, Usage,
    expression::Variables,
    template::{Images, Scope, Stop, Template},
};
use crate::{
    api::{
        addon::{AddOn, AddOnOverride, AddOnSpec, definition::Side},
        condition::Fault,
        digest,
        id::{ClusterName, is_dns_label},
        member::MemberCluster,
        overrides::Override,
        selector::Labels,
    },
    placement::{
        overrides::{Fit, Overrides},
        rollout::Stages,
    },
    runtime::watch::Unready,
};

pub struct Order {
    pub recipe: Arc<Recipe>,
    pub(super) name: String,
    pub(super) spec: AddOnSpec,
    pub stages: Option<Stages>,
    /// Names all that a rollout takes through its stages.
    pub revision: String,
    /// Its cluster and its namespace.
    host: Option<[Template; 2]>,
    for_objects: Overrides,
    for_contributions: Overrides,
}

/// A cluster, as expressions see it.
#[derive(Clone, Debug, Hash)]
pub struct Site {
    pub name: ClusterName,
    pub labels: Labels,
    pub version: Option<String>,
}

/// An order for one target.
pub struct Commission {
    pub order: Arc<Order>,
    pub target: Site,
    /// With the namespace.
    pub host: Option<(Site, String)>,
    pub(super) parameters: Value,
    pub(super) for_objects: Fit,
    pub(super) for_contributions: Fit,
}

/// The positions of some overrides.
pub(super) type Chosen = BTreeSet<usize>;

impl Site {
    pub fn of(member: &MemberCluster) -> Option<Self> {
        Some(Self {
            name: ClusterName::new(&member.name_any())?,
            labels: member.labels().clone(),
            version: member.status.as_ref().and_then(|it| it.version.clone()),
        })
    }

    pub(super) fn value(&self) -> Value {
        let mut value = json!({"name": self.name, "labels": self.labels});
        self.version.iter().for_each(|it| value["version"] = it.as_str().into());
        value
    }
}

impl Order {
    pub fn of(addon: &AddOn, recipe: &Arc<Recipe>) -> Result<Self, Fault> {
        let (name, spec) = (addon.name_any(), &addon.spec);
        if !is_dns_label(&name) {
            let cause = "use up to 63 lower-case letters, digits and '-'";
            return Err(Flaw::invalid("metadata.name", cause).fault());
        }
        spec.clusters.validate().map_err(|error| Fault::invalid("clusters", error))?;
        spec.overrides.iter().enumerate().try_for_each(check)?;
        if recipe.needs_host && spec.host.is_none() {
            return Err(Fault::invalid(
                "host",
                "the definition has a host side, so it is required",
            ));
        }
        let host = spec.host.as_ref().map(|it| {
            Ok::<_, Flaw>([of_host(&it.cluster, "cluster")?, of_host(&it.namespace, "namespace")?])
        });
        let patches = || spec.overrides.iter().map(|it| it.patch.clone()).enumerate();
        // A patch for every object would give a contribution fields that are its owner's.
        let aimed = patches().map(|(index, it)| match it.target {
            Some(_) => (index, it),
            None => (index, Override { merge: None, json_patch: Vec::new(), ..it }),
        });
        let parts =
            json!([recipe.digest, spec.host, spec.parameters, spec.overrides, spec.restart_token]);
        Ok(Self {
            recipe: recipe.clone(),
            stages: spec.rollout.as_ref().map(Stages::of).transpose()?,
            revision: digest::hash(parts.to_string().as_bytes(), 5),
            host: host.transpose().map_err(|it| it.fault())?,
            for_objects: Overrides::among(patches().filter(|(_, it)| it.changes_any()))?,
            for_contributions: Overrides::among(aimed.filter(|(_, it)| it.changes_any()))?,
            name,
            spec: spec.clone(),
        })
    }

    /// The cluster and the namespace of the target's host.
    pub fn host_of(&self, target: &Site) -> Result<Option<(ClusterName, String)>, Fault> {
        let Some(parts) = &self.host else { return Ok(None) };
        let mut scope = Scope { variables: Variables::new(), serves: &|_| Err(Unready::Pending) };
        scope.variables.bind("target", &target.value());
        let [cluster, namespace] = parts.each_ref().map(|part| {
            let cause = match part.text(&scope) {
                Ok(label) if is_dns_label(&label) => return Ok(label),
                Ok(text) => format!("{text:?} is not a valid name"),
                Err(Stop::Flawed(flaw) | Stop::Missing(flaw)) => flaw.cause,
                Err(_) => "it may use only target.name and target.labels".into(),
            };
            Err(Flaw::invalid(&part.path, cause).fault())
        });
        Ok(ClusterName::new(&cluster?).zip(Some(namespace?)))
    }

    /// `host` is the one that [`Self::host_of`] names.
    pub fn commission(
        self: &Arc<Self>,
        target: Site,
        host: Option<(Site, String)>,
    ) -> Result<Commission, Fault> {
        let mut commission = Commission {
            order: self.clone(),
            parameters: Value::Null,
            for_objects: self.for_objects.fit(&target.name, &target.labels),
            for_contributions: self.for_contributions.fit(&target.name, &target.labels),
            target,
            host,
        };
        commission.parameters =
            commission.parameters_under(&commission.overrides(None)).map_err(|it| it.fault())?;
        Ok(commission)
    }
}

impl Commission {
    /// A definition that has a host side is commissioned only with a host.
    pub fn cluster(&self, side: Side) -> &ClusterName {
        match (side, &self.host) {
            (Side::Host, Some((host, _))) => &host.name,
            _ => &self.target.name,
        }
    }

    /// Those for the target, and for the item with this key.
    pub(super) fn overrides(&self, item: Option<(&str, &Value)>) -> Chosen {
        let Site { name, labels, .. } = &self.target;
        let applies = |it: &AddOnOverride| {
            let has_item = it.items.as_ref().is_none_or(|items| {
                item.is_some_and(|(key, item)| {
                    items.allows_name(key)
                        && items.labels.matches(|label| item["metadata"]["labels"][label].as_str())
                })
            });
            has_item && it.patch.clusters.matches(name.as_str(), labels)
        };
        let all = self.order.spec.overrides.iter().enumerate();
        all.filter(|(_, it)| applies(it)).map(|(index, _)| index).collect()
    }

    /// Whether an item with these overrides has parameters of its own.
    pub(super) fn varies(&self, chosen: &Chosen) -> bool {
        let mut all = chosen.iter().map(|it| &self.order.spec.overrides[*it]);
        all.any(|it| it.items.is_some() && it.parameters.is_some())
    }

    pub(super) fn parameters_under(&self, chosen: &Chosen) -> Result<Value, Flaw> {
        let (spec, schema) = (&self.order.spec, &self.order.recipe.schema);
        let layers: Vec<_> = chosen
            .iter()
            .filter_map(|it| Some((it, spec.overrides[*it].parameters.as_ref()?)))
            .collect();
        let settled = schema.settle(spec.parameters.iter().chain(layers.iter().map(|it| it.1)));
        settled.map_err(|flaw| {
            let names: Vec<_> = layers.iter().map(|(it, _)| format!("overrides[{it}]")).collect();
            let with = if names.is_empty() {
                String::new()
            } else {
                format!(" (with {})", names.join(", "))
            };
            Flaw { cause: flaw.cause + &with, ..flaw }
        })
    }
}

fn check((index, it): (usize, &AddOnOverride)) -> Result<(), Fault> {
    let invalid = |field, cause| Fault::invalid(&format!("overrides[{index}]{field}"), cause);
    it.patch.clusters.validate().map_err(|error| invalid(".clusters", error.to_string()))?;
    if let Some(items) = &it.items {
        items.labels.validate().map_err(|error| invalid(".items", error.to_string()))?;
    }
    // It would stay as text, which nobody means.
    let patches = json!([it.patch.merge, it.patch.json_patch, it.patch.images]).to_string();
    if ["${target.", "${host.", "${params."].iter().any(|it| patches.contains(it)) {
        let cause = "a patch has no expressions, only ${cluster.name} and ${cluster.labels['KEY']}";
        return Err(invalid("", cause.into()));
    }
    if it.parameters.is_none() && !it.patch.changes_any() {
        return Err(invalid("", "it needs parameters, merge, jsonPatch or images".into()));
    }
    Ok(())
}

fn of_host(text: &str, field: &str) -> Result<Template, Flaw> {
    let path = format!("spec.host.{field}");
    let template = Template::parse_text(text, &path, &Images::new());
    let template = template.map_err(|it| Flaw::invalid(&path, it.cause))?;
    if template.usage(Usage::whole()).reaches(&["target", "version"]) {
        return Err(Flaw::invalid(&path, "it may use only target.name and target.labels"));
    }
    Ok(template)
}

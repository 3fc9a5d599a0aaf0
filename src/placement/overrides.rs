//! Changes a copy for one edge. No message here quotes the copy.

pub mod merge;
mod values;

use json_patch::Patch;
use serde_json::{Value, json};

use self::values::Cluster;
use crate::{
    api::{
        condition::{Fault, Reason},
        digest,
        id::{ClusterName, Gvk, ObjectName, ObjectRef},
        overrides::{Image, Override, Target},
        selector::Labels,
    },
    plan::marks::PREFIX,
};

/// A spec's overrides, checked.
#[derive(Debug)]
pub struct Overrides {
    /// Each with its position in the spec.
    all: Vec<(usize, Override)>,
    /// Changes with any of them.
    pub digest: String,
}

/// Those for one edge, with its values filled in.
#[derive(Debug, Default)]
pub struct Fit(Vec<Step>);

#[derive(Debug)]
struct Step {
    index: usize,
    target: Target,
    edit: Result<Edit, String>,
    digest: String,
}

#[derive(Debug, serde::Serialize, serde::Deserialize)]
struct Edit(Option<Value>, Patch, Vec<Image>);

impl Overrides {
    pub fn of(all: &[Override]) -> Result<Self, Fault> {
        Self::among(all.iter().cloned().enumerate())
    }

    /// Some of a spec's, each with its position there.
    pub fn among(all: impl Iterator<Item = (usize, Override)>) -> Result<Self, Fault> {
        let all: Vec<_> = all.collect();
        for (index, it) in &all {
            let invalid =
                |field, cause: String| Fault::invalid(&format!("overrides[{index}]{field}"), cause);
            it.clusters.validate().map_err(|error| invalid(".clusters", error.to_string()))?;
            if !it.changes_any() {
                return Err(invalid("", "it needs merge, jsonPatch or images".into()));
            }
            if let Some(word) = merge::unknown_directive(&json!(it.merge)) {
                return Err(invalid(
                    ".merge",
                    format!("$patch is delete or replace, and not {word}"),
                ));
            }
            let is_cut =
                |it: &&Image| it.from.ends_with('/') && !it.to.is_empty() && !it.to.ends_with('/');
            if let Some(Image { from, .. }) = it.images.iter().find(is_cut) {
                return Err(invalid(
                    ".images",
                    format!("{from} ends in a slash, so its `to` must too"),
                ));
            }
            serde_json::from_value::<Patch>(json!(it.json_patch))
                .map_err(|error| invalid(".jsonPatch", error.to_string()))?;
            Edit::of(it, &Cluster { name: "any", label: &|_| Some("any") })
                .map_err(|it| invalid("", it))?;
        }
        let digest = digest(&all.iter().map(|(_, it)| json!(it)).collect());
        Ok(Self { all, digest })
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn fit(&self, edge: &ClusterName, labels: &Labels) -> Fit {
        let cluster =
            Cluster { name: edge.as_str(), label: &|key| labels.get(key).map(String::as_str) };
        let all = self.all.iter().map(|(index, it)| (*index, it));
        let steps =
            all.filter(|(_, it)| it.clusters.matches(cluster.name, labels)).map(|(index, it)| {
                let (edit, target) =
                    (Edit::of(it, &cluster), it.target.clone().unwrap_or_default());
                Step { index, digest: digest(&json!([target, edit])), target, edit }
            });
        Fit(steps.collect())
    }
}

impl std::hash::Hash for Fit {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.iter().for_each(|it| it.digest.hash(state));
    }
}

impl Fit {
    /// Equal for two edges on which `source` is changed alike. Empty if it is not changed.
    pub fn digest(&self, source: &ObjectRef) -> String {
        self.steps(source).map(|it| &*it.digest).collect()
    }

    /// `body` is that of the copy `name`.
    pub fn apply(
        &self,
        source: &ObjectRef,
        copy: (&Gvk, &ObjectName),
        body: &mut Value,
    ) -> Result<(), Fault> {
        self.apply_some(|_| true, source, copy, body)
    }

    /// Only those whose position in the spec passes `test`.
    pub fn apply_some(
        &self,
        test: impl Fn(usize) -> bool,
        source: &ObjectRef,
        (gvk, name): (&Gvk, &ObjectName),
        body: &mut Value,
    ) -> Result<(), Fault> {
        (body["apiVersion"], body["kind"]) = (gvk.api_version().into(), gvk.kind.name().into());
        body["metadata"]["name"] = Value::from(&*name.name);
        let before = fixed(body);
        for Step { index, edit, .. } in self.steps(source).filter(|it| test(it.index)) {
            let outcome = edit.as_ref().map_err(String::clone).and_then(|it| it.apply(body));
            let outcome = outcome.and_then(|()| check(body, &before));
            outcome.map_err(|it| {
                Fault::new(Reason::OverrideFailed, format!("overrides[{index}]: {it}"))
            })?;
        }
        Ok(())
    }

    fn steps(&self, source: &ObjectRef) -> impl Iterator<Item = &Step> {
        self.0.iter().filter(|Step { target: Target { kind, name }, .. }| {
            kind.as_ref().is_none_or(|it| {
                [source.kind.name(), &source.kind.to_string()]
                    .iter()
                    .any(|kind| it.eq_ignore_ascii_case(kind))
            }) && name.as_ref().is_none_or(|it| **it == *source.name.name)
        })
    }
}

impl Edit {
    fn of(spec: &Override, cluster: &Cluster) -> Result<Self, String> {
        let mut parts = json!([spec.merge, spec.json_patch, spec.images]);
        cluster.fill(&mut parts)?;
        serde_json::from_value(parts).map_err(|error| error.to_string())
    }

    fn apply(&self, body: &mut Value) -> Result<(), String> {
        let Self(merge, patch, images) = self;
        merge.as_ref().inspect(|it| merge::merge(body, it, ""));
        json_patch::patch(body, patch).map_err(|error| {
            format!("jsonPatch[{}] at {}: {}", error.operation, error.path, error.kind)
        })?;
        replace_images(body, images);
        Ok(())
    }
}

fn digest(value: &Value) -> String {
    digest::hash(value.to_string().as_bytes(), 8)
}

/// What no override may change.
fn fixed(body: &Value) -> Value {
    let mut metadata = body["metadata"].as_object().cloned().unwrap_or_default();
    for part in ["labels", "annotations"] {
        let mut marks =
            metadata.remove(part).unwrap_or_default().as_object().cloned().unwrap_or_default();
        marks.retain(|key, _| key.starts_with(PREFIX));
        metadata.insert(part.into(), marks.into());
    }
    json!([body["apiVersion"], body["kind"], body["status"], metadata])
}

fn check(body: &Value, before: &Value) -> Result<(), String> {
    if fixed(body) != *before {
        return Err(format!(
            "it may not change apiVersion, kind, status or, of the metadata, more than labels and annotations outside {PREFIX}"
        ));
    }
    let is_text = |part: &Value| {
        part.is_null() || part.as_object().is_some_and(|all| all.values().all(Value::is_string))
    };
    let wrong = ["labels", "annotations"].into_iter().find(|it| !is_text(&body["metadata"][it]));
    wrong.map_or(Ok(()), |it| Err(format!("metadata.{it} must map to strings: quote the value")))
}

fn replace_images(value: &mut Value, images: &[Image]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| replace_images(it, images)),
        Value::Object(fields) => {
            for (key, value) in fields {
                let Some(containers) = value.as_array_mut().filter(|_| {
                    matches!(key.as_str(), "containers" | "initContainers" | "ephemeralContainers")
                }) else {
                    replace_images(value, images);
                    continue;
                };
                for image in containers.iter_mut().filter_map(|it| it.get_mut("image")) {
                    let old = image.as_str().unwrap_or_default();
                    if let Some(new) = images.iter().find_map(|it| replaced(old, it)) {
                        *image = new.into();
                    }
                }
            }
        }
        _ => {}
    }
}

/// `nginx` is the start of `nginx:1`, and not of `nginx-exporter`. A tag in `to` replaces the image's.
fn replaced(image: &str, Image { from, to }: &Image) -> Option<String> {
    const SEPARATORS: [char; 3] = ['/', ':', '@'];
    let rest = image.strip_prefix(from)?;
    let has_version = to.rsplit('/').next().is_some_and(|it| it.contains([':', '@']));
    if has_version && rest.starts_with([':', '@']) && !rest.contains('/') {
        return Some(to.clone());
    }
    (rest.is_empty() || rest.starts_with(SEPARATORS) || from.ends_with(SEPARATORS))
        .then(|| format!("{to}{rest}"))
}

#[cfg(test)]
mod tests;

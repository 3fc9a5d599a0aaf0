//! `AddOnDefinition`: the steps that install one piece of software.

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::api::{
    overrides::{any_object, any_value},
    policy::Immutable,
};

/// A string in `images`, `steps`, `outputs` and `approve` may hold CEL as `${…}`.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "weir.dev",
    version = "v1alpha1",
    kind = "AddOnDefinition",
    derive = "PartialEq",
    category = "weir",
    doc = "Says how to install and wire some software for one cluster. An AddOn says where."
)]
pub struct AddOnDefinitionSpec {
    /// The schema of an `AddOn`'s parameters, with their defaults, as in a CRD.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub parameters: Option<Map<String, Value>>,
    /// Kinds without which nothing is done.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub requires: Vec<Requirement>,
    /// Each is a reference, or has a `reference` and `alternatives` with `when` and `reference`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub images: Option<BTreeMap<String, Value>>,
    /// They run in the order of their references.
    #[schemars(length(max = 200))]
    pub steps: Vec<Step>,
    /// Values for each installation's status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub outputs: Option<BTreeMap<String, Value>>,
    /// The certificate requests in the target that Weir approves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approve: Option<Approve>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    #[default]
    Target,
    Host,
}

/// A kind that a cluster must serve.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Requirement {
    /// The cluster.
    #[serde(default)]
    pub side: Side,
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
}

/// It has one of `read`, `value`, `generate`, `apply`, `contribute` and `absent`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// Expressions have the step's value under it. Letters, digits and `_`.
    #[schemars(length(min = 1, max = 63))]
    pub id: String,
    /// `target` is the cluster served, and `host` is where its control plane runs.
    #[serde(default)]
    pub side: Side,
    /// If it is false the step is skipped, and what it wrote is removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub when: Option<Value>,
    /// Steps that must be ready first, beside those that it refers to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// Runs the action for each item of a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_each: Option<ForEach>,
    /// Watches one object, or all that a selector matches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read: Option<Read>,
    /// Names any value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub value: Option<Value>,
    /// Keeps a CA, certificates and tokens in a Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub generate: Option<Value>,
    /// Keeps an object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub apply: Option<Apply>,
    /// Keeps fields in someone else's object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contribute: Option<Contribute>,
    /// Deletes an object that is not Weir's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absent: Option<Absent>,
    /// The step is ready only once this is true. `self` is its value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub ready_when: Option<Value>,
    /// Says what is missing while `readyWhen` is false or, in a step without that, `deleteWhen`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<String>,
    /// An object that is no longer wanted stays until this is true. `self` is that object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub delete_when: Option<Value>,
    /// A list of values. When one changes, so does an annotation in `spec.template`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub restart_on: Option<Value>,
    /// `Keep` takes Weir's marks off an object that is no longer wanted, and leaves it.
    #[serde(default)]
    pub deletion_policy: Disposal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Disposal {
    #[default]
    Delete,
    Keep,
}

/// The items of a step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ForEach {
    /// A list.
    #[serde(rename = "in")]
    #[schemars(schema_with = "any_value")]
    pub list: Value,
    /// The name of the item in expressions.
    #[serde(rename = "as", default = "item")]
    pub variable: String,
    /// Gives each item a string of its own.
    pub key: String,
}

fn item() -> String {
    "item".into()
}

/// It has a `name` or a `selector`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Read {
    /// Never an expression.
    pub api_version: String,
    /// Never an expression.
    pub kind: String,
    /// Default: on the host the `AddOn`'s, and for a selector in the target all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The object's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A label selector. `{}` is all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub selector: Option<Value>,
    /// The value of an absent object is null. Otherwise the step waits for it.
    #[serde(default)]
    pub optional: bool,
}

/// An object of Weir's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Apply {
    /// The whole object.
    #[schemars(schema_with = "any_object")]
    pub object: Map<String, Value>,
    /// `Recreate` replaces it when an immutable field changes.
    #[serde(default)]
    pub immutable: Immutable,
}

/// Fields of Weir's in another's object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Contribute {
    /// Its kind and name, and the fields.
    #[schemars(schema_with = "any_object")]
    pub object: Map<String, Value>,
    /// What the step does while the object is absent.
    #[serde(default)]
    pub if_missing: IfMissing,
    /// Takes over a field that someone else has set to another value.
    #[serde(default)]
    pub force: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum IfMissing {
    #[default]
    Wait,
    Skip,
}

/// An object that must not exist.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Absent {
    /// Never an expression.
    pub api_version: String,
    /// Never an expression.
    pub kind: String,
    /// Default on the host: the `AddOn`'s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

/// Requests by their signers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approve {
    /// Those of kubelets for their serving certificates.
    pub kubelet_serving: KubeletServing,
}

/// Which kubelets get a serving certificate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KubeletServing {
    /// Default: true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub when: Option<Value>,
    /// A list of CIDRs that must hold each address. Default: any address of the Node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub allowed_subnets: Option<Value>,
}

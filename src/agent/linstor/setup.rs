//! `LinstorSetup`, whose CRD the add-on applies. It is a stored format.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ledger, model::Props};
use crate::{
    api::{condition::Fault, id::Kind, selector::Labels},
    cluster::discovery::Served,
};

pub const NAME: &str = "linstor";

pub fn served() -> Served {
    let gvk = Kind::new("linstor.weir.dev", "LinstorSetup").at("v1alpha1");
    Served::known(gvk, "linstorsetups".into())
}

#[derive(Deserialize)]
pub struct Setup {
    pub metadata: ObjectMeta,
    /// The server does not check it.
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: Status,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: Option<i64>,
    /// All that still need their satellites, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<BTreeSet<String>>,
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    pub owner: String,
    #[serde(default)]
    pub adopt_nodes: bool,
    #[serde(default)]
    pub properties: Props,
    pub nodes: Vec<Satellite>,
    #[serde(default)]
    pub connections: Vec<Rule>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Satellite {
    pub name: String,
    #[serde(default)]
    pub labels: Labels,
    #[serde(default)]
    pub properties: Props,
    #[serde(default)]
    pub tls: bool,
    /// Empty is all.
    #[serde(default)]
    pub ip_families: Vec<Family>,
    #[serde(default)]
    pub pools: Vec<Storage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Family {
    IPv4,
    IPv6,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Storage {
    pub name: String,
    pub provider: Provider,
    /// Its volume group, ZFS pool or folder.
    pub backing: String,
    #[serde(default)]
    pub properties: Props,
    /// The disks that may be initialised for it.
    #[serde(default)]
    pub devices: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Provider {
    Lvm,
    LvmThin,
    Zfs,
    ZfsThin,
    File,
    FileThin,
    /// In a reply, any other.
    #[serde(other)]
    Other,
}

/// Properties for the pairs of nodes that it selects.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(default)]
    pub selector: Vec<Term>,
    #[serde(default)]
    pub properties: Props,
    #[serde(default)]
    pub paths: Vec<Path>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Term {
    #[serde(default)]
    pub match_labels: Vec<Test>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Test {
    pub key: String,
    pub op: Operator,
    #[serde(default)]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Operator {
    Exists,
    DoesNotExist,
    In,
    NotIn,
    Same,
    NotSame,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Path {
    pub name: String,
    pub interface: String,
}

impl Spec {
    pub fn parse(spec: &Value) -> Result<Self, Fault> {
        let spec: Self = serde_path_to_error::deserialize(spec)
            .map_err(|error| Fault::invalid(&error.path().to_string(), error.inner()))?;
        ensure(!spec.owner.is_empty(), "owner", "it is empty")?;
        check_keys(&spec.properties, "properties")?;
        for (index, rule) in spec.connections.iter().enumerate() {
            check_keys(&rule.properties, &format!("connections[{index}].properties"))?;
        }
        let mut names = BTreeSet::new();
        for (index, node) in spec.nodes.iter().enumerate() {
            let path = format!("nodes[{index}]");
            let is_lower = node.name == node.name.to_lowercase();
            ensure(is_lower && is_name(&node.name), &path, "its name is no Node's")?;
            ensure(names.insert(&node.name), &path, "another has its name")?;
            node.check(&path)?;
        }
        Ok(spec)
    }
}

impl Satellite {
    fn check(&self, path: &str) -> Result<(), Fault> {
        check_keys(&self.properties, &format!("{path}.properties"))?;
        let (mut names, mut devices) = (BTreeSet::new(), BTreeSet::new());
        for (index, pool) in self.pools.iter().enumerate() {
            let path = format!("{path}.pools[{index}]");
            check_keys(&pool.properties, &format!("{path}.properties"))?;
            let is_file = matches!(pool.provider, Provider::File | Provider::FileThin);
            let is_proper = |it: &String| it.starts_with("/dev/") && devices.insert(it.clone());
            for (holds, cause) in [
                (is_name(&pool.name), "its name is not valid"),
                (names.insert(pool.name.to_lowercase()), "another has its name"),
                (pool.provider != Provider::Other, "its provider is not known"),
                (!pool.backing.is_empty(), "its backing is empty"),
                (!is_file || pool.devices.is_empty(), "a pool of files has no devices"),
                (pool.devices.iter().all(is_proper), "each device is under /dev/, and listed once"),
            ] {
                ensure(holds, &path, cause)?;
            }
        }
        Ok(())
    }
}

/// It becomes one segment of a path.
fn is_name(name: &str) -> bool {
    name.starts_with(|it: char| it.is_ascii_alphanumeric() || it == '_')
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it))
}

fn check_keys(properties: &Props, path: &str) -> Result<(), Fault> {
    let is_free = properties.keys().all(|it| !it.starts_with(ledger::PREFIX));
    ensure(is_free, path, &format!("keys under {} are the agent's own", ledger::PREFIX))
}

fn ensure(holds: bool, path: &str, cause: &str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault::invalid(path, cause)) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_wrong_spec_is_named_and_missing_nodes_are_not_none() {
        let pool = |more: Value| {
            let mut pool = json!({"name": "ssd", "provider": "LVM", "backing": "vg"});
            json_patch::merge(&mut pool, &more);
            json!({"owner": "a", "nodes": [{"name": "a", "pools": [pool]}]})
        };
        assert!(Spec::parse(&pool(json!({"devices": ["/dev/sdb"]}))).is_ok());
        for (spec, words) in [
            (json!({"owner": "a"}), "missing field `nodes`"),
            (json!({"owner": "a", "nodes": [{"name": ".."}]}), "nodes[0]: its name"),
            (pool(json!({"device": []})), "unknown field `device`"),
            (pool(json!({"provider": "LVM2"})), "pools[0]: its provider"),
            (pool(json!({"devices": ["/dev/sdb", "/dev/sdb"]})), "listed once"),
            (pool(json!({"provider": "FILE", "devices": ["/dev/sdb"]})), "no devices"),
            (pool(json!({"properties": {"Aux/weir.dev/managed-by": "b"}})), "the agent's own"),
        ] {
            let found = Spec::parse(&spec).unwrap_err().message;
            assert!(found.contains(words), "{found}");
        }
    }
}

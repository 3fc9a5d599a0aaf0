//! Objects and their `managedFields`: who has which field, and what differs.
//!
//! A **set** is a `fieldsV1`: a tree of steps (`f:name`, `k:{keys}`, `v:value`), whose leaves are `{}`.

use serde_json::{Map, Value};

use super::{marks::DIGEST, shape::find_item};
use crate::cluster::client::MANAGER;

/// The sets of one live object.
pub struct Sets<'a> {
    pub ours: Value,
    pub others: Vec<&'a Value>,
    /// Weir has written it by create or update, and must go on so: an apply would not remove
    /// the fields that those have set.
    pub by_update: bool,
}

impl<'a> Sets<'a> {
    pub fn of(live: &'a Value) -> Self {
        let mut sets = Self { ours: Value::Null, others: Vec::new(), by_update: false };
        for entry in entries(live) {
            let set = &entry["fieldsV1"];
            let is_weirs = entry["manager"] == MANAGER && entry["subresource"].is_null();
            if is_weirs && entry["operation"] == "Apply" {
                join(&mut sets.ours, set);
            } else if is_weirs
                && set["f:metadata"]["f:annotations"].get(format!("f:{DIGEST}")).is_some()
            {
                join(&mut sets.ours, set);
                sets.by_update = true;
            } else {
                sets.others.push(set);
            }
        }
        sets
    }
}

fn entries(live: &Value) -> impl Iterator<Item = &Value> {
    live["metadata"]["managedFields"].as_array().into_iter().flatten()
}

fn join(into: &mut Value, set: &Value) {
    match (into.as_object_mut(), set.as_object()) {
        (Some(steps), Some(more)) => {
            for (step, set) in more {
                join(steps.entry(step).or_insert(Value::Null), set);
            }
        }
        _ => *into = set.clone(),
    }
}

fn is_leaf(set: &Value) -> bool {
    set.as_object().is_some_and(Map::is_empty)
}

/// The `managedFields` of `applied`, with nothing of Weir's shared. A shared field would outlive
/// its removal from the source.
pub fn without_sharers(applied: &Value) -> Value {
    let ours = Sets::of(applied).ours;
    let alone = |entry: &Value| {
        let mut entry = entry.clone();
        if entry["manager"] != MANAGER {
            subtract(&mut entry["fieldsV1"], &ours);
        }
        (!is_leaf(&entry["fieldsV1"])).then_some(entry)
    };
    entries(applied).filter_map(alone).collect()
}

fn subtract(set: &mut Value, ours: &Value) {
    let Some(steps) = set.as_object_mut() else { return };
    steps.retain(|step, set| {
        let Some(ours) = ours.get(step) else { return true };
        // An item of a list is taken whole, or its remains would be left when it is removed.
        if !step.starts_with("f:") {
            return false;
        }
        subtract(set, ours);
        set.as_object().is_some_and(|steps| steps.keys().any(|step| step != "."))
    });
}

/// Makes `live` what applying `wanted` would, for an object that apply cannot express.
pub fn overlay(live: &mut Value, wanted: &Value, ours: &Value) {
    match (&mut *live, wanted) {
        (Value::Object(fields), Value::Object(wanted)) if !is_leaf(ours) => {
            fields.retain(|key, value| {
                wanted.contains_key(key) || !withdraw(value, &ours[format!("f:{key}")])
            });
            for (key, wanted) in wanted {
                overlay(
                    fields.entry(key).or_insert(Value::Null),
                    wanted,
                    &ours[format!("f:{key}")],
                );
            }
        }
        (Value::Array(items), Value::Array(wanted)) => match overlay_items(items, wanted, ours) {
            Some(merged) => *items = merged,
            None => items.clone_from(wanted),
        },
        _ => *live = wanted.clone(),
    }
}

/// `None` unless the list has keys, and they tell all its items apart.
fn overlay_items(live: &[Value], wanted: &[Value], ours: &Value) -> Option<Vec<Value>> {
    let steps = ours.as_object()?;
    let keys: Map<String, Value> =
        serde_json::from_str(steps.keys().find_map(|it| it.strip_prefix("k:"))?).ok()?;
    let same = |a: &Value, b: &Value| keys.keys().all(|key| a[key] == b[key]);
    let repeats =
        |items: &[Value]| items.iter().any(|a| items.iter().filter(|b| same(a, b)).count() > 1);
    if repeats(live) || repeats(wanted) {
        return None;
    }
    let set_of = |item: &Value| {
        steps
            .iter()
            .find(|(step, _)| find_item(std::slice::from_ref(item), step).is_some())
            .map(|(_, set)| set)
    };
    let merged = wanted.iter().map(|wanted| {
        let mut item = live.iter().find(|item| same(item, wanted)).cloned().unwrap_or_default();
        let set = set_of(&item).unwrap_or(&Value::Null);
        overlay(&mut item, wanted, set);
        item
    });
    let added = live
        .iter()
        .filter(|item| set_of(item).is_none() && !wanted.iter().any(|it| same(it, item)));
    Some(merged.chain(added.cloned()).collect())
}

/// Takes our fields out of `value`. Returns whether nothing is left of it.
fn withdraw(value: &mut Value, ours: &Value) -> bool {
    match value {
        _ if ours.is_null() => false,
        Value::Object(fields) if !is_leaf(ours) => {
            fields.retain(|key, value| !withdraw(value, &ours[format!("f:{key}")]));
            fields.is_empty()
        }
        _ => true,
    }
}

/// `object` without its status, and without the metadata that every write or creation changes.
pub fn content(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        for key in ["managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"] {
            metadata.remove(key);
        }
    }
    object
}

/// `object` without Weir's labels and annotations.
pub fn unmarked(mut object: Value) -> Value {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|part, value| match (part.as_str(), value) {
            ("labels" | "annotations", Value::Object(keys)) => {
                keys.retain(|key, _| !key.starts_with(super::marks::PREFIX));
                !keys.is_empty()
            }
            _ => true,
        });
    }
    object
}

/// The path of the first value in which the two differ.
pub fn first_difference(a: &Value, b: &Value) -> Option<String> {
    if a == b {
        return None;
    }
    let below = match (a, b) {
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let mut keys = [a, b].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
            keys.find_map(|key| Some(format!(".{key}{}", first_difference(&a[key], &b[key])?)))
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            let mut pairs = a.iter().zip(b).enumerate();
            pairs.find_map(|(index, (a, b))| Some(format!("[{index}]{}", first_difference(a, b)?)))
        }
        _ => None,
    };
    Some(below.unwrap_or_default())
}

/// A manager of `live` from which the write that gave `applied` takes a field.
pub fn displaced<'a>(live: &'a Value, applied: &Value) -> Option<&'a str> {
    let is_intact = |old: &Value| {
        entries(applied).any(|new| {
            ["manager", "subresource", "fieldsV1"].iter().all(|key| new[key] == old[key])
        })
    };
    entries(live).find(|old| old["manager"] != MANAGER && !is_intact(old))?["manager"].as_str()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_overlay_removes_what_was_ours_and_keeps_what_the_edge_added() {
        let mut live = json!({
            "data": {"ours": 1, "theirs": 1},
            "gone": {"ours": 1},
            "containers": [{"name": "app", "env": [{"name": "A"}], "default": 1}, {"name": "old"}, {"name": "sidecar"}],
        });
        let ours = json!({
            "f:data": {"f:ours": {}},
            "f:gone": {"f:ours": {}},
            "f:containers": {
                "k:{\"name\":\"app\"}": {"f:name": {}, "f:env": {"k:{\"name\":\"A\"}": {"f:name": {}}}},
                "k:{\"name\":\"old\"}": {"f:name": {}},
            },
        });
        let twice = json!([{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]);
        overlay(&mut live, &json!({"containers": [{"name": "app", "env": twice}]}), &ours);
        let containers = json!([{"name": "app", "env": twice, "default": 1}, {"name": "sidecar"}]);
        assert_eq!(live, json!({"data": {"theirs": 1}, "containers": containers}));
    }

    #[test]
    fn a_former_author_keeps_only_the_fields_that_weir_does_not_set() {
        let entry = |manager, operation, set| json!({"manager": manager, "operation": operation, "fieldsV1": set});
        let ours = entry(MANAGER, "Apply", json!({"f:data": {"f:a": {}}}));
        let applied = json!({"metadata": {"managedFields": [
            ours,
            entry("same", "Update", json!({"f:data": {".": {}, "f:a": {}}})),
            entry("more", "Update", json!({"f:data": {"f:a": {}, "f:b": {}}})),
        ]}});
        assert_eq!(
            without_sharers(&applied),
            json!([ours, entry("more", "Update", json!({"f:data": {"f:b": {}}}))])
        );
    }
}

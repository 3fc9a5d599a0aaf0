//! One status from several translated ones. An edge that has said nothing is `Null`.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{CONDITIONS, OBSERVED, SINCE, identity};
use crate::{
    api::id::ClusterName,
    plan::kinds::{ADDRESS_LISTS, is_bad_when_true},
};

type Part<'a> = (&'a ClusterName, &'a Value);

/// What becomes of a field on which the edges differ, and for which there is no rule.
#[derive(Clone, Copy, PartialEq)]
enum Differing {
    /// No one edge's value is true of them all.
    LeaveOut,
    /// In an entry such as a listener's, schemas require the field, and conditions tell the rest.
    TakeFirst,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    Good,
    Unknown,
    Bad,
}

pub(super) fn statuses(parts: &[(&ClusterName, Value)], sums: &[&str]) -> Value {
    let parts: Vec<Part> = parts.iter().map(|(cluster, status)| (*cluster, status)).collect();
    objects(&parts, sums, Differing::LeaveOut)
}

/// The status once no edge reports. Addresses stay: the hub may be the one that is cut off, and
/// DNS may follow them.
pub(super) fn unknown(held: &Value, sums: &[&str]) -> Value {
    let mut fields = held.as_object().cloned().unwrap_or_default();
    fields.retain(|key, value| {
        if sums.contains(&key.as_str()) {
            *value = 0.into();
        }
        !value.is_boolean() && !value.is_string()
    });
    let mut status = fields.into();
    doubt_conditions(&mut status);
    status
}

fn doubt_conditions(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(doubt_conditions),
        Value::Object(fields) => {
            for (key, value) in fields {
                match value.as_array_mut().filter(|_| key == CONDITIONS) {
                    Some(conditions) => {
                        for condition in conditions.iter_mut().filter(|it| it.is_object()) {
                            *condition = not_reported(condition, "no edge reports a status");
                        }
                    }
                    None => doubt_conditions(value),
                }
            }
        }
        _ => {}
    }
}

fn objects(parts: &[Part], sums: &[&str], differing: Differing) -> Value {
    let keys = parts.iter().filter_map(|(_, part)| part.as_object()).flat_map(Map::keys);
    let merge = |key: &String| {
        let parts: Vec<Part> = parts.iter().map(|(cluster, part)| (*cluster, &part[key])).collect();
        let value = if sums.contains(&key.as_str()) {
            parts.iter().filter_map(|(_, it)| it.as_i64()).fold(0, i64::saturating_add).into()
        } else {
            field(key, &parts, differing)?
        };
        Some((key.clone(), value))
    };
    keys.collect::<BTreeSet<_>>().into_iter().filter_map(merge).collect()
}

fn field(key: &str, parts: &[Part], differing: Differing) -> Option<Value> {
    let values = || parts.iter().map(|(_, value)| *value);
    let first = values().find(|value| !value.is_null())?;
    let items = || values().filter_map(Value::as_array).flatten();
    let all_have = |key: &str| items().next().is_some() && items().all(|it| it.get(key).is_some());
    match first {
        Value::Bool(_) if key == OBSERVED => Some(values().all(|it| *it == true).into()),
        Value::Object(_) => Some(objects(parts, &[], differing)),
        Value::Array(_) if key == CONDITIONS && all_have("type") => {
            Some(by_identity(parts, |item| [&item["type"]], worst))
        }
        Value::Array(_) if ADDRESS_LISTS.contains(&key) => {
            Some(distinct(items(), |item| item).into_iter().cloned().collect())
        }
        Value::Array(_) if all_have(CONDITIONS) => {
            Some(by_identity(parts, identity, |parts| objects(parts, &[], Differing::TakeFirst)))
        }
        _ if differing == Differing::TakeFirst || values().all(|it| it == first) => {
            Some(first.clone())
        }
        _ => None,
    }
}

fn distinct<'a, I: PartialEq>(
    items: impl Iterator<Item = &'a Value>,
    identity: impl Fn(&'a Value) -> I,
) -> Vec<&'a Value> {
    items.fold(Vec::new(), |mut firsts, item| {
        if !firsts.iter().any(|first| identity(first) == identity(item)) {
            firsts.push(item);
        }
        firsts
    })
}

/// Merges lists item by item.
fn by_identity<'a, I: PartialEq>(
    parts: &[Part<'a>],
    identity: impl Fn(&'a Value) -> I,
    merge: impl Fn(&[Part<'a>]) -> Value,
) -> Value {
    let items = |list: &'a Value| list.as_array().into_iter().flatten();
    let across_edges = |first: &'a Value| {
        let twin = |list| items(list).find(|item| identity(item) == identity(first));
        let twins = parts.iter().map(|(edge, list)| (*edge, twin(list).unwrap_or(&Value::Null)));
        merge(&twins.collect::<Vec<_>>())
    };
    let firsts = distinct(parts.iter().flat_map(|(_, list)| items(list)), &identity);
    firsts.into_iter().map(across_edges).collect()
}

/// One condition from each edge's of its type. The worst wins, and names its edge.
fn worst(parts: &[Part]) -> Value {
    let Some((_, any)) = parts.iter().find(|(_, it)| !it.is_null()) else { return Value::Null };
    let inverted = any["type"].as_str().is_some_and(is_bad_when_true);
    let severity = |condition: &Value| match (condition["status"].as_str(), inverted) {
        // Controllers leave a bad condition out while it does not hold.
        (Some("True"), false) | (Some("False") | None, true) => Severity::Good,
        (Some("False"), false) | (Some("True"), true) => Severity::Bad,
        _ => Severity::Unknown,
    };
    // Among equals the latest wins, and then the first edge.
    let winner =
        parts.iter().rev().max_by_key(|(_, it)| (severity(it), !it.is_null(), it[SINCE].as_str()));
    let Some((edge, condition)) = winner else { return Value::Null };
    if condition.is_null() {
        return not_reported(any, &format!("{edge}: no status has been reported"));
    }
    let mut merged = (*condition).clone();
    if severity(condition) != Severity::Good {
        let message = condition["message"].as_str().filter(|it| !it.is_empty());
        merged["message"] = message.map_or(edge.to_string(), |it| format!("{edge}: {it}")).into();
    }
    if parts.iter().any(|(_, it)| it[OBSERVED] == false) {
        merged[OBSERVED] = false.into();
    }
    merged
}

/// An `Unknown` condition with the fields of `like`, so that the kind's schema accepts it.
fn not_reported(like: &Value, message: &str) -> Value {
    let mut condition = like.clone();
    condition["status"] = "Unknown".into();
    condition["reason"] = "NotReported".into();
    condition["message"] = message.into();
    // Both are resolved later: the generation stays, and the time is filled in.
    for (key, placeholder) in [(OBSERVED, false), (SINCE, true)] {
        if let Some(value) = condition.get_mut(key) {
            *value = placeholder.into();
        }
    }
    condition
}

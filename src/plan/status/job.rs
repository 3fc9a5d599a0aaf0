//! A Job's status from those of its copies. The API server holds it to a state machine: counts of
//! ended pods never fall, a verdict is never taken back, and each has its forerunner.

use serde_json::{Map, Value, json};

use super::{CONDITIONS, SINCE};
use crate::api::id::ClusterName;

type Part<'a> = (&'a ClusterName, Value);

pub(super) fn merge(held: &Value, parts: &[Part]) -> Value {
    let values = |key: &'static str| parts.iter().map(move |(_, part)| &part[key]);
    let sum = |key| values(key).filter_map(Value::as_i64).fold(0, i64::saturating_add);
    let mut status = Map::new();
    for key in ["active", "ready", "terminating"] {
        status.insert(key.into(), sum(key).into());
    }
    for key in ["succeeded", "failed"] {
        status.insert(key.into(), sum(key).max(held[key].as_i64().unwrap_or(0)).into());
    }
    for key in ["completedIndexes", "failedIndexes"] {
        let agreed = values(key)
            .next()
            .filter(|first| !first.is_null() && values(key).all(|it| it == *first));
        status.extend(agreed.map(|indexes| (key.into(), indexes.clone())));
    }
    // The server writes times in one form, which sorts as text.
    let start = held["startTime"].as_str().or(values("startTime").filter_map(Value::as_str).min());
    status.extend(start.map(|start| ("startTime".into(), start.into())));

    let conditions = verdicts(held, parts, start.is_some());
    if conditions.iter().any(|it| it["type"] == "Complete") {
        let end = values("completionTime").filter_map(Value::as_str).max().max(start);
        status.insert("completionTime".into(), end.into());
    }
    status.insert(CONDITIONS.into(), conditions.into());
    status.into()
}

fn verdicts(held: &Value, parts: &[Part], has_started: bool) -> Vec<Value> {
    let all = |types: &[&str]| {
        !parts.is_empty() && parts.iter().all(|(_, part)| find(part, types).is_some())
    };
    let first = |types: &[&str]| {
        let (cluster, found) =
            parts.iter().find_map(|(cluster, part)| Some((cluster, find(part, types)?)))?;
        let mut found = found.clone();
        if parts.len() > 1 && types.contains(&"Failed") {
            found["message"] =
                format!("{cluster}: {}", found["message"].as_str().unwrap_or_default()).into();
        }
        Some(found)
    };
    let kept = |kind: &str| find(held, &[kind]).cloned();
    let has_ended = has_started && all(&["Complete", "Failed"]);

    let failing = kept("FailureTarget").or_else(|| first(&["FailureTarget", "Failed"]));
    let succeeding = kept("SuccessCriteriaMet").or_else(|| {
        first(&["SuccessCriteriaMet", "Complete"])
            .filter(|_| failing.is_none() && all(&["SuccessCriteriaMet", "Complete"]))
    });
    let (found, types) = match (succeeding, failing) {
        (Some(found), _) => (found, ["SuccessCriteriaMet", "Complete"]),
        (None, Some(found)) => (found, ["FailureTarget", "Failed"]),
        (None, None) => {
            return first(&["Suspended"]).filter(|_| all(&["Suspended"])).into_iter().collect();
        }
    };
    let named = |kind: &&str| {
        let mut condition = found.clone();
        condition["type"] = json!(kind);
        if condition[SINCE].is_null() {
            condition[SINCE] = true.into();
        }
        condition
    };
    types.iter().take(1 + usize::from(has_ended)).map(named).collect()
}

/// The first condition that is true and has one of these types.
fn find<'a>(status: &'a Value, types: &[&str]) -> Option<&'a Value> {
    let conditions = status[CONDITIONS].as_array()?;
    conditions
        .iter()
        .find(|it| it["status"] == "True" && types.iter().any(|kind| it["type"] == *kind))
}

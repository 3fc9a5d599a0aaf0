//! Maps and lists that a source has emptied.
//!
//! When an apply takes the last entry out of one, the server leaves `null` in its place. A
//! built-in kind reads that as empty, but a custom kind refuses it or fills in a default. So those
//! are emptied by a patch first.

use serde_json::Value;

use super::shape::find_item;

/// Whether `body` has an empty map or list.
pub fn any_in(body: &Value) -> bool {
    match body {
        Value::Object(fields) => fields.is_empty() || fields.values().any(any_in),
        Value::Array(items) => items.is_empty() || items.iter().any(any_in),
        _ => false,
    }
}

/// The JSON pointer and new value of each that applying `wanted` would turn into `null`.
/// `ours` and `others` are the `fieldsV1` of the live object's managers.
pub fn emptied<'a>(
    wanted: &'a Value,
    live: &Value,
    ours: &Value,
    others: &[&Value],
) -> Vec<(String, &'a Value)> {
    let Some(steps) = ours.as_object() else { return Vec::new() };
    let steps = steps.iter().filter(|(step, _)| *step != ".");
    let size = |value: &Value| {
        value.as_object().map(serde_json::Map::len).or(value.as_array().map(Vec::len))
    };
    if size(wanted) == Some(0) {
        let ours_alone =
            steps.filter(|(step, _)| others.iter().all(|set| set.get(step).is_none())).count();
        return if ours_alone > 0 && size(live) == Some(ours_alone) {
            vec![(String::new(), wanted)]
        } else {
            Vec::new()
        };
    }
    let mut found = Vec::new();
    for (step, ours) in steps {
        let Some((token, wanted, live)) = descend(step, wanted, live) else { continue };
        let others: Vec<_> = others.iter().filter_map(|set| set.get(step)).collect();
        let below = emptied(wanted, live, ours, &others).into_iter();
        found.extend(below.map(|(pointer, empty)| (format!("/{token}{pointer}"), empty)));
    }
    found
}

fn descend<'a, 'b>(
    step: &str,
    wanted: &'a Value,
    live: &'b Value,
) -> Option<(String, &'a Value, &'b Value)> {
    if let Some(key) = step.strip_prefix("f:") {
        return Some((key.replace('~', "~0").replace('/', "~1"), wanted.get(key)?, live.get(key)?));
    }
    let (index, live) = find_item(live.as_array()?, step)?;
    Some((index.to_string(), find_item(wanted.as_array()?, step)?.1, live))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_holds_nothing_but_our_entries_is_emptied() {
        let wanted =
            json!({"a/b": {}, "shared": {}, "atomic": {}, "ports": [{"port": 1, "tags": []}]});
        let live = json!({
            "a/b": {"x": 1},
            "shared": {"x": 1, "theirs": 1},
            "atomic": {"x": 1},
            "ports": [{"port": 0}, {"port": 1, "tags": ["x"]}],
        });
        let ours = json!({
            "f:a/b": {".": {}, "f:x": {}},
            "f:shared": {"f:x": {}},
            "f:atomic": {},
            "f:ports": {"k:{\"port\":1}": {"f:port": {}, "f:tags": {"v:\"x\"": {}}}},
        });
        let found = emptied(&wanted, &live, &ours, &[&json!({"f:shared": {"f:theirs": {}}})]);
        assert_eq!(found, [("/a~1b".into(), &json!({})), ("/ports/1/tags".into(), &json!([]))]);
    }
}

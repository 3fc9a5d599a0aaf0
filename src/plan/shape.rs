//! Whether Weir still manages every field that it wrote to a copy, in eight bytes.
//!
//! The digest alone misses an edit on the edge, and comparing values would loop on defaults and
//! webhooks. But whoever changes or removes a field takes it out of Weir's `managedFields` entry.
//! So a [`Shape`] sums a hash of the path of each scalar: for a wanted object, of all of them,
//! and for a live one, of those that the entry covers. Shapes live only in memory.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape(u64);

/// A path without list positions, hashed.
#[derive(Clone, Copy, Default)]
struct Path(u64);

impl Path {
    fn join(self, key: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.0, key).hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl Shape {
    /// `except` is a top-level field that is compared in another way.
    pub fn wanted(body: &Value, except: Option<&str>) -> Self {
        let mut shape = Self::default();
        for (key, value) in top_level(body, except) {
            let path = Path::default().join(key);
            if key == "metadata" {
                // An object's identity is in no manager's entry.
                for part in ["labels", "annotations"] {
                    shape.add_all(&value[part], path.join(part));
                }
            } else if key != "apiVersion" && key != "kind" {
                shape.add_all(value, path);
            }
        }
        shape
    }

    /// `ours` and `others` are the `fieldsV1` of the object's `managedFields` entries.
    pub fn managed(live: &Value, ours: &Value, others: &[&Value], except: Option<&str>) -> Self {
        let mut shape = Self::default();
        for (key, value) in top_level(live, except) {
            shape.add_child(value, Path::default().join(key), &format!("f:{key}"), ours, others);
        }
        shape
    }

    fn add_all(&mut self, value: &Value, path: Path) {
        match value {
            Value::Null => {}
            Value::Object(fields) => {
                fields.iter().for_each(|(key, value)| self.add_all(value, path.join(key)));
            }
            Value::Array(items) => items.iter().for_each(|item| self.add_all(item, path)),
            _ => self.0 = self.0.wrapping_add(path.0),
        }
    }

    /// Adds what we manage of `value`, which the sets call `step`.
    fn add_child(
        &mut self,
        value: &Value,
        path: Path,
        step: &str,
        ours: &Value,
        others: &[&Value],
    ) {
        let Some((ours, steps)) = ours.get(step).and_then(|it| Some((it, it.as_object()?))) else {
            return;
        };
        let has_steps = |set: &&Value| set.as_object().is_some_and(|steps| !steps.is_empty());
        let others: Vec<_> =
            others.iter().filter_map(|it| it.get(step)).filter(has_steps).collect();
        match value {
            // A set that ends here manages the value whole, unless another reaches into it:
            // then it is not atomic, and we have lost all that was in it.
            _ if steps.is_empty() && others.is_empty() => self.add_all(value, path),
            Value::Object(fields) => {
                for (key, value) in fields {
                    self.add_child(value, path.join(key), &format!("f:{key}"), ours, &others);
                }
            }
            Value::Array(items) => {
                for step in steps.keys() {
                    if let Some((_, item)) = find_item(items, step) {
                        self.add_child(item, path, step, ours, &others);
                    }
                }
            }
            _ => {}
        }
    }
}

fn top_level<'a>(
    object: &'a Value,
    except: Option<&'a str>,
) -> impl Iterator<Item = (&'a String, &'a Value)> {
    object.as_object().into_iter().flatten().filter(move |(key, _)| Some(key.as_str()) != except)
}

/// A step into a list gives an item's keys (`k:`), or its whole value (`v:`).
pub(super) fn find_item<'a>(items: &'a [Value], step: &str) -> Option<(usize, &'a Value)> {
    let mut items = items.iter().enumerate();
    match step.split_once(':')? {
        ("k", keys) => {
            let keys: Map<String, Value> = serde_json::from_str(keys).ok()?;
            items.find(|(_, item)| keys.iter().all(|(key, value)| item[key] == *value))
        }
        ("v", value) => {
            let value: Value = serde_json::from_str(value).ok()?;
            items.find(|(_, item)| **item == value)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn wanted() -> Value {
        json!({
            "kind": "Thing",
            "metadata": {"name": "a", "labels": {"app": "web"}},
            "spec": {
                "selector": {"app": "web"},
                "ports": [{"port": 80, "name": "http"}, {"port": 443, "name": "https"}],
                "tags": ["x"],
                "empty": {},
            },
        })
    }

    fn ours() -> Value {
        let port = json!({".": {}, "f:port": {}, "f:name": {}});
        json!({
            "f:metadata": {"f:labels": {"f:app": {}}},
            "f:spec": {
                "f:selector": {},
                "f:ports": {"k:{\"port\":80}": port, "k:{\"port\":443}": port},
                "f:tags": {"v:\"x\"": {}},
                "f:empty": {},
            },
        })
    }

    fn covered(live: &Value, ours: &Value, other: &Value) -> bool {
        Shape::managed(live, ours, &[other], None) == Shape::wanted(&wanted(), None)
    }

    #[test]
    fn defaults_additions_and_rewritten_values_are_no_drift() {
        let mut live = wanted();
        live["metadata"]["labels"]["added"] = json!("by the edge");
        live["spec"]["ports"][0]["protocol"] = json!("TCP");
        live["spec"]["ports"][1]["name"] = json!("rewritten by a webhook");
        live["spec"]["tags"] = json!(["y", "x"]);
        live["spec"]["empty"]["filled"] = json!(1);
        assert!(covered(&live, &ours(), &json!({"f:spec": {"f:empty": {"f:filled": {}}}})));
    }

    #[test]
    fn a_field_that_another_manager_took_is_drift() {
        let mut ours = ours();
        ours["f:spec"]["f:ports"]["k:{\"port\":80}"] = json!({".": {}, "f:port": {}});
        assert!(!covered(&wanted(), &ours, &Value::Null));
    }

    #[test]
    fn a_map_that_lost_its_only_field_is_not_taken_for_an_atomic_one() {
        let taken = json!({"f:spec": {"f:selector": {"f:app": {}}}});
        assert!(!covered(&wanted(), &ours(), &taken));
        let mut emptied = wanted();
        emptied["spec"]["selector"] = json!({});
        assert!(!covered(&emptied, &ours(), &Value::Null));
    }
}

//! The difference between two objects, as lines of YAML. A Secret's values are never shown.

use std::fmt::Write;

use serde_json::Value;
use similar::TextDiff;

use crate::{api::id::Kind, plan::fields::unmarked};

const CONTEXT: usize = 2;

pub fn lines(kind: &Kind, before: Option<&Value>, after: &Value) -> String {
    let yaml = |object: &Value, other: Option<&Value>, age| {
        // The marks are left out, since the digest is a hash of those values.
        let mut object = unmarked(object.clone());
        if kind.is_secret() {
            mask(&mut object, other, age);
        }
        serde_saphyr::to_string(&object).unwrap_or_else(|_| format!("{object:#}\n"))
    };
    let old = before.map(|before| yaml(before, Some(after), "old")).unwrap_or_default();
    let new = yaml(after, before, "new");
    let mut text = String::new();
    let diff = TextDiff::from_lines(&old, &new);
    for (index, group) in diff.grouped_ops(CONTEXT).iter().enumerate() {
        text.push_str(if index > 0 { "    ...\n" } else { "" });
        for line in group.iter().flat_map(|op| diff.iter_changes(op)) {
            let _ = writeln!(text, "    {}{}", line.tag(), line.value().trim_end_matches('\n'));
        }
    }
    if text.is_empty() { "    (only Weir's marks change)\n".into() } else { text }
}

fn mask(secret: &mut Value, other: Option<&Value>, age: &str) {
    // Tools keep the whole object, values and all, in an annotation.
    for part in ["/data", "/stringData", "/metadata/annotations"] {
        let others = other.and_then(|other| other.pointer(part));
        for (key, value) in
            secret.pointer_mut(part).and_then(Value::as_object_mut).into_iter().flatten()
        {
            let differs =
                others.and_then(|others| others.get(key)).is_some_and(|other| other != value);
            *value = if differs { format!("(hidden, {age})") } else { "(hidden)".into() }.into();
        }
    }
}

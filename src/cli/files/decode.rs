//! Decodes an object of Weir's as strictly as the server and the controller together would.

use kube::Resource;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    api::{
        addon::{AddOn, definition::AddOnDefinition},
        id::is_dns_subdomain,
        mirror::Mirror,
        placement::Placement,
    },
    recipe::Recipe,
    reconcile::replicator::rehearsal,
};

const DROPPED_IF_EMPTY: [&str; 16] = [
    "matchLabels",
    "matchExpressions",
    "values",
    "labels",
    "spreadBy",
    "tolerations",
    "key",
    "value",
    "weights",
    "except",
    "overrides",
    "jsonPatch",
    "images",
    "after",
    "requires",
    "restartToken",
];

/// A field's path, and the whole message.
type Mistake = (String, String);

pub trait Given: Resource<DynamicType = ()> + Serialize + DeserializeOwned {
    /// In a flattened part, an error has no path of its own, so that is decoded first.
    fn decode_parts(_object: &Value) -> Result<(), Mistake> {
        Ok(())
    }

    /// What can be told without the hub.
    fn check(&self) -> Result<(), Mistake> {
        Ok(())
    }

    fn decode(mut object: Value) -> Result<Self, Mistake> {
        object.as_object_mut().map(|fields| fields.remove("status"));
        Self::decode_parts(&object)?;
        let record: Self = part(&object, "")?;
        if let Some(path) = unknown_field(&object, &json!(record)) {
            return Err(mistake(path.trim_start_matches('.'), "there is no such field"));
        }
        match record.meta().name.as_deref().unwrap_or_default() {
            "" => Err(mistake("metadata.name", "it is required")),
            name if !is_dns_subdomain(name) => {
                Err(mistake("metadata.name", "use lower-case letters, digits, '-' and '.'"))
            }
            _ => record.check().map(|()| record),
        }
    }
}

impl Given for Mirror {
    fn decode_parts(object: &Value) -> Result<(), Mistake> {
        let to = object.pointer("/spec/to").filter(|it| it.is_object());
        to.map_or(Ok(()), |it| part::<Placement>(it, "spec.to.").map(drop))
    }

    fn check(&self) -> Result<(), Mistake> {
        rehearsal::check(self).map_err(|fault| {
            let (path, cause) = fault.message.split_once(": ").unwrap_or(("spec", &fault.message));
            mistake(path, cause)
        })
    }
}

impl Given for AddOn {}

impl Given for AddOnDefinition {
    fn check(&self) -> Result<(), Mistake> {
        Recipe::of(&self.spec).map(drop).map_err(|flaw| {
            let step = self.spec.steps.iter().rposition(|it| Some(&it.id) == flaw.step.as_ref());
            let step = step
                .filter(|_| !flaw.path.starts_with("images."))
                .map(|it| format!("steps[{it}]."));
            (
                format!("spec.{}{}", step.unwrap_or_default(), flaw.path),
                flaw.fault().message.to_string(),
            )
        })
    }
}

fn part<T: DeserializeOwned>(value: &Value, prefix: &str) -> Result<T, Mistake> {
    serde_path_to_error::deserialize(value).map_err(|it| {
        let path = format!("{prefix}{}", it.path());
        mistake(&path, &it.into_inner().to_string().replace("u32", "a whole number, 0 or more"))
    })
}

fn mistake(path: &str, cause: &str) -> Mistake {
    // The whole object's is a dot.
    (path.into(), if path == "." { cause.into() } else { format!("{path}: {cause}") })
}

/// A field of `given` that did not survive decoding. Empty ones are dropped even if they are known.
fn unknown_field(given: &Value, known: &Value) -> Option<String> {
    match given {
        Value::Object(fields) => fields.iter().find_map(|(key, value)| {
            let is_empty = [json!([]), json!({}), json!("")].contains(value);
            let may_be_dropped = is_empty && DROPPED_IF_EMPTY.contains(&key.as_str());
            match known.get(key) {
                Some(known) => Some(format!(".{key}{}", unknown_field(value, known)?)),
                None => (!may_be_dropped).then(|| format!(".{key}")),
            }
        }),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            Some(format!("[{index}]{}", unknown_field(item, &known[index])?))
        }),
        _ => None,
    }
}

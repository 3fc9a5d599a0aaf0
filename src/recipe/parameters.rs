//! A definition's schema: fills in its defaults, and checks an `AddOn`'s parameters against it.

use ipnet::IpNet;
use jsonschema::{Draft, ValidationError, Validator, error::ValidationErrorKind};
use serde_json::{Map, Value, json};

use super::Flaw;

const KEYWORDS: [&str; 29] = [
    "additionalProperties",
    "allOf",
    "anyOf",
    "default",
    "description",
    "enum",
    "example",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "items",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "not",
    "oneOf",
    "pattern",
    "properties",
    "required",
    "title",
    "type",
    "uniqueItems",
    OPEN,
];
const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];
const OPEN: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

pub struct Schema {
    schema: Value,
    validator: Validator,
}

impl Schema {
    pub fn of(given: Option<&Map<String, Value>>) -> Result<Self, Flaw> {
        let mut schema = Value::from(given.cloned().unwrap_or_default());
        if given.is_none_or(Map::is_empty) {
            schema = json!({"type": "object", "properties": {}});
        }
        tighten(&mut schema, "parameters", true)?;
        let validator = jsonschema::options()
            .with_draft(Draft::Draft4)
            .with_format("cidr", |it: &str| it.parse::<IpNet>().is_ok())
            .should_validate_formats(true)
            .build(&schema)
            .map_err(|it| Flaw::invalid(&path("parameters", it.instance_path().as_str()), it))?;
        Ok(Self { schema, validator })
    }

    /// Whether no `AddOn` could give the parameter `name`.
    pub fn lacks(&self, name: &str) -> bool {
        self.schema["additionalProperties"] == false && self.schema["properties"][name].is_null()
    }

    /// Merges `layers` in order, and fills in the defaults.
    pub fn settle<'a>(
        &self,
        layers: impl Iterator<Item = &'a Map<String, Value>>,
    ) -> Result<Value, Flaw> {
        let mut all = json!({});
        layers.for_each(|it| json_patch::merge(&mut all, &it.clone().into()));
        let given = all.clone();
        fill(&mut all, &self.schema);
        let errors = self.validator.iter_errors(&all);
        let errors = errors.map(|it| {
            let pointer = it.instance_path().as_str();
            let whose =
                if given.pointer(pointer).is_none() { "the definition's default " } else { "" };
            (path("spec.parameters", pointer), format!("{whose}{}", self.describe(&it)))
        });
        match errors.min() {
            Some((path, cause)) => Err(Flaw::invalid(&path, cause)),
            None => Ok(all),
        }
    }

    /// Text that misses its pattern is not repeated, since it may be a URL with a password.
    fn describe(&self, error: &ValidationError) -> String {
        let ValidationErrorKind::Pattern { pattern } = error.kind() else {
            return error.to_string();
        };
        let field = error.schema_path().as_str().strip_suffix("/pattern").unwrap_or_default();
        match self.schema.pointer(field).and_then(|it| it["description"].as_str()) {
            Some(description) => {
                format!("value has the wrong form. {description} It must match {pattern}")
            }
            None => format!("value must match {pattern}"),
        }
    }
}

/// Refuses a keyword that would be ignored, and has an object refuse the keys that it does not
/// name. A branch of `anyOf` or the like names only some of them, and is not `structural`.
fn tighten(schema: &mut Value, at: &str, structural: bool) -> Result<(), Flaw> {
    let Value::Object(keywords) = schema else { return Ok(()) };
    if keywords.get("type").and_then(Value::as_str).is_some_and(|it| !TYPES.contains(&it)) {
        return Err(Flaw::invalid(
            &format!("{at}.type"),
            format!("give one of {}", TYPES.join(", ")),
        ));
    }
    if keywords.remove(INT_OR_STRING) == Some(true.into()) {
        keywords.insert("type".into(), json!(["integer", "string"]));
    }
    if let Some(word) = keywords.keys().find(|it| !KEYWORDS.contains(&it.as_str())) {
        return Err(Flaw::invalid(&format!("{at}.{word}"), "Weir does not know this keyword"));
    }
    if structural && keywords.contains_key("properties") && keywords.get(OPEN) != Some(&true.into())
    {
        keywords.entry("additionalProperties").or_insert(false.into());
    }
    for (word, value) in keywords {
        let at = &format!("{at}.{word}");
        match (word.as_str(), value) {
            ("properties", Value::Object(all)) => all
                .iter_mut()
                .try_for_each(|(name, it)| tighten(it, &format!("{at}.{name}"), structural))?,
            ("items" | "additionalProperties", it) => tighten(it, at, structural)?,
            ("not", it) => tighten(it, at, false)?,
            ("allOf" | "anyOf" | "oneOf", Value::Array(all)) => {
                all.iter_mut().try_for_each(|it| tighten(it, at, false))?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn fill(value: &mut Value, schema: &Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| fill(it, &schema["items"])),
        Value::Object(fields) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
            }
            for (name, value) in fields {
                fill(
                    value,
                    schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]),
                );
            }
        }
        _ => {}
    }
}

/// A JSON pointer, as the other messages spell a path.
fn path(root: &str, pointer: &str) -> String {
    pointer.split('/').skip(1).fold(root.into(), |path, step| match step.parse::<usize>() {
        Ok(index) => format!("{path}[{index}]"),
        Err(_) => format!("{path}.{}", step.replace("~1", "/").replace("~0", "~")),
    })
}

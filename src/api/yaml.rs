//! The limits on YAML that users hand in, and its errors in words that quote none of it.

use serde_saphyr::{Error, Options};

const DEPTH: usize = 64;
const ALIASES: usize = 1000;
const NODES: usize = 250_000;

pub fn limits() -> Options {
    let mut options = Options::default();
    if let Some(budget) = &mut options.budget {
        (budget.max_depth, budget.max_aliases, budget.max_nodes) = (DEPTH, ALIASES, NODES);
        budget.enforce_alias_anchor_ratio = false;
    }
    options.alias_limits.max_total_replayed_events = NODES;
    options
}

/// The kind of fault and its position, to follow the name of the input.
pub fn describe(error: &Error) -> String {
    let words = error.without_snippet().to_string();
    let what = match error.without_snippet() {
        Error::DuplicateMappingKey { .. } => "has a key twice".into(),
        Error::MultipleDocuments { .. } => "has more than one YAML document".into(),
        Error::Unexpected { .. } | Error::InvalidScalar { .. } | Error::SerdeInvalidType { .. } => {
            "has a value of the wrong type".into()
        }
        Error::IOError { .. } | Error::InvalidUtf8Input => "is not UTF-8 text".into(),
        // A breach inside an alias comes wrapped, as text.
        other
            if matches!(other, Error::Budget { .. })
                || words.contains("budget")
                || words.contains("limit") =>
        {
            format!("is past the limits of {DEPTH} levels, {ALIASES} aliases and {NODES} nodes")
        }
        _ if words.split(' ').any(|word| word == "tab" || word == "tabs") => {
            "is indented with a tab, just after or".into()
        }
        _ => "is not valid YAML".to_owned(),
    };
    let at = error.location().map(|at| format!(" at line {}, column {}", at.line(), at.column()));
    what + &at.unwrap_or_default()
}

//! One CEL expression: parsed within limits, and evaluated to JSON.

mod convert;
mod functions;

use std::sync::{Arc, LazyLock};

use cel::{
    Context, Env, ExecutionError, IdedExpr, RuntimeOptions,
    common::ast::{CallExpr, EntryExpr, Expr},
    extensions::{self, Lists},
};
use serde_json::Value;

pub use self::convert::{drop_nulls, kind_of};
use super::{Usage, usage::text};
use crate::api::{
    addon::definition::Side,
    id::{Gvk, Kind},
};

const LONGEST: usize = 4096;
/// The parser and the interpreter both recurse. Unoptimised, the parser takes 150 KiB of stack a level.
const DEEPEST: u16 = 32;
const MOST_ITERATIONS: u64 = 1_000_000;
const LONGEST_RANGE: usize = 2000;
const TOO_DEEP: &str =
    "the expression is nested or chained too deeply: name a part by a value step";

/// Goes around the range of each loop, because the interpreter's maps have no order.
pub const IN_ORDER: &str = "@inOrder";

/// The names of types, and the prefixes of functions.
const BUILT_IN: [&str; 19] = [
    "base64",
    "bool",
    "bytes",
    "cel",
    "cidr",
    "double",
    "dyn",
    "int",
    "ip",
    "list",
    "lists",
    "map",
    "math",
    "null_type",
    "optional",
    "sets",
    "string",
    "strings",
    "uint",
];

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    for extension in [
        extensions::bindings,
        extensions::encoders,
        |env: &mut Env| env.add_library(Lists::default().with_max_range_size(LONGEST_RANGE)),
        extensions::math,
        extensions::network,
        extensions::sets,
        extensions::strings,
        functions::declare,
    ] {
        // Only a clash of names fails, which every test of a definition would show.
        let added = env.add_extension(extension);
        assert!(added.is_ok(), "{added:?}");
    }
    Arc::new(env)
});

#[derive(Debug)]
pub struct Expression {
    pub(super) tree: IdedExpr,
    /// Each call of `serves` has become the variable that [`Probe::variable`] names.
    pub probes: Vec<Probe>,
}

/// Asks whether a cluster serves a kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    pub side: Side,
    pub kind: Kind,
    pub version: Option<Arc<str>>,
}

pub enum Failure {
    /// No variable or function has this name.
    Unbound(String),
    /// A field or an item is not there.
    Missing(String),
    Other(String),
}

/// Values by name. An inner one hides its parent's.
pub struct Variables<'a>(Context<'a, 'static>);

impl Variables<'_> {
    pub fn new() -> Self {
        Self(Context::with_env(ENV.clone()))
    }

    pub fn inner(&self) -> Variables<'_> {
        Variables(self.0.new_inner_scope())
    }

    pub fn bind(&mut self, name: &str, value: &Value) {
        self.0.add_variable_from_value(name, convert::to_cel(value));
    }
}

impl Probe {
    pub fn variable(index: usize) -> String {
        format!("@serves{index}")
    }

    fn of(call: &CallExpr) -> Result<Self, String> {
        let side = match call.target.as_ref().map(|it| &it.expr) {
            Some(Expr::Ident(name)) if name == "target" => Side::Target,
            Some(Expr::Ident(name)) if name == "host" => Side::Host,
            _ => return Err("write target.serves(…) or host.serves(…)".into()),
        };
        let words: Option<Vec<_>> = call.args.iter().map(text).collect();
        let (group, kind, version) = match words.as_deref() {
            Some(&[group, kind]) => (group, kind, None),
            Some(&[group, kind, version]) => (group, kind, Some(version)),
            _ => {
                return Err(
                    "serves takes a group, a kind and perhaps a version, as literals".into()
                );
            }
        };
        let slash = if group.is_empty() { "" } else { "/" };
        let gvk = Gvk::parse(&format!("{group}{slash}{}", version.unwrap_or("v1")), kind);
        let gvk = gvk.ok_or("serves is given no valid group, kind and version")?;
        Ok(Self { side, kind: gvk.kind, version: version.map(Into::into) })
    }
}

impl Expression {
    pub fn parse(source: &str) -> Result<Self, String> {
        if source.chars().count() > LONGEST {
            return Err(format!("an expression has at most {LONGEST} characters"));
        }
        let parsed = ENV.parser().max_recursion_depth(DEEPEST).parse(source);
        let mut tree = parsed.map_err(|all| {
            let first = all.errors.first();
            let (line, column) = first.map(|it| it.pos).unwrap_or_default();
            // The parser goes on to list every token that it would have taken.
            let words =
                first.and_then(|it| it.msg.split(" expecting {").next()).unwrap_or_default();
            if words.contains("Recursion limit") {
                return TOO_DEEP.into();
            }
            format!("the expression does not parse at {line}:{column}: {words}")
        })?;
        let mut probes = Vec::new();
        // A macro such as `map` unfolds into several levels.
        rewrite(&mut tree, 2 * DEEPEST, &mut probes)?;
        Ok(Self { tree, probes })
    }

    /// Adds what it uses of each variable, if `wanted` is used of its result.
    pub fn trace(&self, wanted: &Usage, usage: &mut Usage) {
        usage.trace(&self.tree, wanted);
        (0..self.probes.len()).for_each(|index| drop(usage.take(&Probe::variable(index))));
    }

    pub fn evaluate(&self, variables: &Variables) -> Result<Value, Failure> {
        let result = variables.0.resolve(&self.tree).map_err(|error| match error {
            ExecutionError::UndeclaredReference(name) => Failure::Unbound(name.to_string()),
            ExecutionError::NoSuchKey(key) => Failure::Missing(format!("there is no field {key}")),
            ExecutionError::IndexOutOfBounds(_) => {
                Failure::Missing("an index is past the end of its list".into())
            }
            error => Failure::Other(describe(&error)),
        })?;
        convert::to_json(&result).map_err(Failure::Other)
    }
}

pub fn is_built_in(name: &str) -> bool {
    BUILT_IN.contains(&name)
}

fn rewrite(node: &mut IdedExpr, room: u16, probes: &mut Vec<Probe>) -> Result<(), String> {
    let room = room.checked_sub(1).ok_or(TOO_DEEP)?;
    let children: Vec<&mut IdedExpr> = match &mut node.expr {
        Expr::Call(call) if call.func_name == "serves" => {
            probes.push(Probe::of(call)?);
            node.expr = Expr::Ident(Probe::variable(probes.len() - 1));
            return Ok(());
        }
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::Comprehension(it) => {
            let args = vec![std::mem::take(&mut it.iter_range)];
            it.iter_range.expr =
                Expr::Call(CallExpr { func_name: IN_ORDER.into(), target: None, args });
            vec![
                &mut it.iter_range,
                &mut it.accu_init,
                &mut it.loop_cond,
                &mut it.loop_step,
                &mut it.result,
            ]
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => {
            let pairs = map.entries.iter_mut().filter_map(|it| match &mut it.expr {
                EntryExpr::MapEntry(it) => Some([&mut it.key, &mut it.value]),
                EntryExpr::StructField(_) => None,
            });
            pairs.flatten().collect()
        }
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Struct(_) => return Err("there are no message types: write a map".into()),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    };
    children.into_iter().try_for_each(|it| rewrite(it, room, probes))
}

/// The interpreter's own words may print a whole map, in another order each time.
fn describe(error: &ExecutionError) -> String {
    use ExecutionError as E;
    let kind = |value| convert::to_json(value).map_or("another type", |it| kind_of(&it));
    match error {
        E::FunctionError { function, message } if function == "fail" => message.clone(),
        E::FunctionError { function, message } => format!("{function}: {message}"),
        E::UnsupportedTargetType { target } => format!("{} is of the wrong type", kind(target)),
        E::NotSupportedAsMethod { method, target } => format!("{} has no {method}", kind(target)),
        E::UnsupportedKeyType(key) => format!("{} cannot be a key", kind(key)),
        E::ValuesNotComparable(a, b) => format!("{} and {} do not compare", kind(a), kind(b)),
        E::UnsupportedBinaryOperator(operator, a, b) => {
            format!("cannot {operator} {} and {}", kind(a), kind(b))
        }
        E::UnsupportedIndex(index, of) => format!("{} is no index of {}", kind(index), kind(of)),
        E::DivisionByZero(_) | E::RemainderByZero(_) => "division by zero".into(),
        E::IterationBudgetExceeded { limit } => format!("it takes over {limit} iterations"),
        other => other.to_string(),
    }
}

//! The functions that Weir adds to CEL.

use std::{cmp::Ordering, sync::Arc};

use cel::{
    DeclarationError, Env, ExecutionError, Value as Cel,
    common::{
        types::{DYN_TYPE, Kind},
        value::{CowVal, Val},
    },
};
use serde_json::{Map, Value};

use super::{
    IN_ORDER,
    convert::{drop_nulls, kind_of, to_cel, to_json},
};
use crate::{
    api::{digest, duration},
    placement::overrides::merge,
};

type Function = fn(Vec<Value>) -> Result<Value, String>;

/// Each with the number of its arguments.
const ALL: [(&str, usize, Function); 10] = [
    ("toYaml", 1, |args| {
        serde_saphyr::to_string(&plain(args)).map(Value::from).map_err(|it| it.to_string())
    }),
    ("toJson", 1, |args| Ok(plain(args).to_string().into())),
    ("merge", 2, |args| Ok(merged(&args))),
    ("merge", 1, |args| Ok(merged(args[0].as_array().ok_or("it takes a list, or two values")?))),
    ("toMap", 1, |args| to_map(&args[0])),
    ("sha256", 1, |args| Ok(digest::hash(text(&args[0])?.as_bytes(), 32).into())),
    ("fnv32a", 1, |args| {
        let step = |sum: u32, byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        Ok(format!("{:08x}", text(&args[0])?.bytes().fold(0x811c_9dc5, step)).into())
    }),
    ("millis", 1, |args| {
        let given = text(&args[0])?;
        let millis = duration::parse(given).and_then(|it| i64::try_from(it.as_millis()).ok());
        millis.map(Value::from).ok_or_else(|| format!("{given:?} is no duration such as 1m30s"))
    }),
    ("compareVersions", 2, |args| {
        Ok((compare_versions(text(&args[0])?, text(&args[1])?)? as i8).into())
    }),
    ("fail", 1, |args| Err(text(&args[0])?.into())),
];

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    for (name, arity, function) in ALL {
        let signature: Vec<_> = (0..arity).map(|_| DYN_TYPE).collect();
        env.add_overload_with(name, &format!("{name}{arity}"), signature, move |args| {
            let failed = |cause| ExecutionError::function_error(name, cause);
            let json = |it: &CowVal| to_json(&Cel::try_from(it.as_ref())?).map_err(failed);
            let args = args.iter().map(json).collect::<Result<_, _>>()?;
            owned(to_cel(&function(args).map_err(failed)?))
        })?;
    }
    env.add_overload(IN_ORDER, IN_ORDER, vec![DYN_TYPE], in_order)
}

/// A map's keys, sorted, or anything else as it is.
fn in_order<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let range = args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    if range.get_type().kind() != Kind::Map {
        return Ok(range);
    }
    let Cel::Map(map) = Cel::try_from(range.as_ref())? else { return Ok(range) };
    let mut keys: Vec<_> = map.map.keys().collect();
    keys.sort();
    owned(Cel::List(Arc::new(keys.into_iter().map(Cel::from).collect())))
}

fn owned<'b, 'v>(value: Cel) -> Result<CowVal<'b, 'v>, ExecutionError> {
    Box::<dyn Val>::try_from(value).map(CowVal::Owned)
}

fn plain(args: Vec<Value>) -> Value {
    let mut value = args.into_iter().next().unwrap_or_default();
    drop_nulls(&mut value);
    value
}

fn merged(layers: &[Value]) -> Value {
    let mut base = layers.first().cloned().unwrap_or_default();
    for patch in layers.iter().skip(1).filter(|it| !it.is_null()) {
        merge::merge(&mut base, patch, "");
    }
    base
}

fn text(value: &Value) -> Result<&str, String> {
    value.as_str().ok_or_else(|| format!("it takes a string, and not {}", kind_of(value)))
}

fn to_map(pairs: &Value) -> Result<Value, String> {
    let pair = |it: &Value| match it.as_array()?.as_slice() {
        [Value::String(key), value] => Some((key.clone(), value.clone())),
        _ => None,
    };
    let fields: Option<Map<_, _>> = pairs.as_array().and_then(|all| all.iter().map(pair).collect());
    fields.map(Value::from).ok_or_else(|| "it takes a list of [string, value]".into())
}

fn compare_versions(a: &str, b: &str) -> Result<Ordering, String> {
    let numbers = |version: &str| {
        let core = version.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
        let all: Result<Vec<u64>, _> = core.split('.').map(str::parse).collect();
        let mut all = all.map_err(|_| format!("{version:?} is no version such as v1.2.3"))?;
        while all.pop_if(|it| *it == 0).is_some() {}
        Ok::<_, String>(all)
    };
    Ok(numbers(a)?.cmp(&numbers(b)?))
}

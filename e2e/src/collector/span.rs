//! Spans as plain values.

use std::{
    fmt,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
pub use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{AnyValue, KeyValue, any_value},
    trace::v1::{self as proto, status::StatusCode},
};
use serde_json::Value;

/// Prints as in a `traceparent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TraceId(pub u128);

/// Prints as in a `traceparent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpanId(pub u64);

impl fmt::Display for TraceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl fmt::Display for SpanId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[derive(Clone, Debug)]
pub struct Span {
    pub trace_id: TraceId,
    pub id: SpanId,
    pub parent_id: Option<SpanId>,
    pub name: String,
    pub kind: SpanKind,
    pub start: SystemTime,
    pub end: SystemTime,
    /// A JSON object: `span.attributes["http.response.status_code"] == 200`.
    pub attributes: Value,
    /// The attributes of the process that sent it, in the same form.
    pub resource: Value,
    /// The status message, if the status is an error.
    pub error: Option<String>,
}

impl Span {
    /// An attribute that is a string.
    #[must_use]
    pub fn text(&self, key: &str) -> Option<&str> {
        self.attributes[key].as_str()
    }

    #[must_use]
    pub fn duration(&self) -> Duration {
        self.end.duration_since(self.start).unwrap_or_default()
    }

    fn decode(span: proto::Span, resource: Value) -> Result<Self> {
        let time = |nanos| SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos);
        let span_id = |bytes: &[u8]| bytes.try_into().map(u64::from_be_bytes).map(SpanId);
        let trace_id = span.trace_id[..].try_into().context("a bad trace id")?;
        let parent = Some(&span.parent_span_id[..]).filter(|bytes| !bytes.is_empty());
        Ok(Self {
            trace_id: TraceId(u128::from_be_bytes(trace_id)),
            id: span_id(&span.span_id).context("a bad span id")?,
            parent_id: parent.map(span_id).transpose().context("a bad parent id")?,
            kind: span.kind(),
            name: span.name,
            start: time(span.start_time_unix_nano),
            end: time(span.end_time_unix_nano),
            attributes: object(span.attributes),
            resource,
            error: span
                .status
                .filter(|status| status.code() == StatusCode::Error)
                .map(|status| status.message),
        })
    }
}

pub(super) fn spans(request: ExportTraceServiceRequest) -> Result<Vec<Span>> {
    let mut spans = Vec::new();
    for batch in request.resource_spans {
        let resource = object(batch.resource.unwrap_or_default().attributes);
        for span in batch.scope_spans.into_iter().flat_map(|scope| scope.spans) {
            spans.push(Span::decode(span, resource.clone())?);
        }
    }
    Ok(spans)
}

fn object(attributes: Vec<KeyValue>) -> Value {
    let entry = |pair: KeyValue| (pair.key, json(pair.value.unwrap_or_default()));
    attributes.into_iter().map(entry).collect()
}

fn json(value: AnyValue) -> Value {
    match value.value {
        Some(any_value::Value::StringValue(text)) => text.into(),
        Some(any_value::Value::BoolValue(flag)) => flag.into(),
        Some(any_value::Value::IntValue(number)) => number.into(),
        Some(any_value::Value::DoubleValue(number)) => number.into(),
        Some(any_value::Value::BytesValue(bytes)) => bytes.into(),
        Some(any_value::Value::ArrayValue(list)) => list.values.into_iter().map(json).collect(),
        Some(any_value::Value::KvlistValue(map)) => object(map.values),
        _ => Value::Null,
    }
}

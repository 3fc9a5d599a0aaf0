//! Client spans for requests to API servers, by the semantic conventions for HTTP.

use http::{HeaderValue, Request, Response};
use opentelemetry::{
    Context, KeyValue,
    trace::{Span as _, SpanBuilder, SpanKind, Status, TraceContextExt, Tracer},
};
use opentelemetry_sdk::trace::Span;

use super::export::tracing;

pub struct ClientSpan(Span);

impl ClientSpan {
    /// Opens a span and sets `traceparent`, if the request is part of a traced step.
    /// Watches and heartbeats are not.
    pub fn start<B>(request: &mut Request<B>) -> Option<Self> {
        let tracer = &tracing()?.tracer;
        let parent = Context::current();
        if !parent.has_active_span() {
            return None;
        }
        let (method, uri) = (request.method().to_string(), request.uri());
        let host = uri.host().unwrap_or_default();
        let port =
            uri.port_u16().unwrap_or(if uri.scheme_str() == Some("http") { 80 } else { 443 });
        let url = uri.to_string();
        let url = match uri.authority().and_then(|it| it.as_str().rsplit_once('@')) {
            Some((user, _)) => url.replacen(user, "REDACTED:REDACTED", 1),
            None => url,
        };
        let builder = SpanBuilder::from_name(method.clone()).with_kind(SpanKind::Client);
        let builder = builder.with_attributes([
            KeyValue::new("http.request.method", method),
            KeyValue::new("url.full", url),
            KeyValue::new("server.address", host.trim_matches(['[', ']']).to_owned()),
            KeyValue::new("server.port", i64::from(port)),
        ]);
        let span = tracer.build_with_context(builder, &parent);
        let ids = span.span_context();
        let flags = u8::from(ids.is_sampled());
        let header = format!("00-{}-{}-{flags:02x}", ids.trace_id(), ids.span_id());
        request.headers_mut().insert("traceparent", HeaderValue::try_from(header).ok()?);
        Some(Self(span))
    }

    /// `response` is `None` if none came.
    pub fn end<B>(mut self, response: Option<&Response<B>>) {
        let error = match response {
            Some(response) => {
                let code = response.status().as_u16();
                let version = if response.version() == http::Version::HTTP_2 { "2" } else { "1.1" };
                self.0.set_attribute(KeyValue::new("http.response.status_code", i64::from(code)));
                self.0.set_attribute(KeyValue::new("network.protocol.version", version));
                (code >= 400).then(|| code.to_string())
            }
            None => Some("transport".to_owned()),
        };
        if let Some(error) = error {
            self.0.set_attribute(KeyValue::new("error.type", error));
            self.0.set_status(Status::error(""));
        }
    }
}

//! The spans of one trace, and their picture in a terminal.

use std::{
    collections::BTreeMap,
    fmt::Write,
    time::{Duration, SystemTime},
};

use serde_json::Value;

use super::{Span, TraceId};

const BAR_WIDTH: u32 = 32;

#[derive(Clone, Debug)]
pub struct Trace {
    pub id: TraceId,
    /// In the order in which they started.
    pub spans: Vec<Span>,
}

impl Trace {
    pub(super) fn group(mut spans: Vec<Span>) -> Vec<Self> {
        spans.sort_by_key(|span| span.start);
        let mut by_id = BTreeMap::<_, Vec<_>>::new();
        for span in spans {
            by_id.entry(span.trace_id).or_default().push(span);
        }
        let traces = by_id.into_iter().map(|(id, spans)| Self { id, spans });
        let mut traces: Vec<_> = traces.collect();
        traces.sort_by_key(Self::start);
        traces
    }

    /// The first span whose parent is not in the trace.
    #[must_use]
    pub fn root(&self) -> Option<&Span> {
        self.roots().next()
    }

    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Span> {
        self.spans.iter().filter(move |span| span.name == name)
    }

    pub fn children<'a>(&'a self, parent: &Span) -> impl Iterator<Item = &'a Span> + use<'a> {
        let id = Some(parent.id);
        self.spans.iter().filter(move |span| span.parent_id == id)
    }

    #[must_use]
    pub fn start(&self) -> SystemTime {
        let starts = self.spans.iter().map(|span| span.start);
        starts.min().unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// The end of the last span, which may lie after the root's.
    #[must_use]
    pub fn end(&self) -> SystemTime {
        let ends = self.spans.iter().map(|span| span.end);
        ends.max().unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// A heading, and a line for each span: its place in the tree and in time, and its outcome.
    #[must_use]
    pub fn waterfall(&self) -> String {
        let mut rows = Vec::new();
        for root in self.roots() {
            self.add_rows(root, "", "", &mut rows);
        }
        let widths = rows.iter().map(|(label, _)| label.chars().count());
        let width = widths.max().unwrap_or_default();
        let start = self.start();
        let since_start = |time: SystemTime| time.duration_since(start).unwrap_or_default();
        let total = since_start(self.end());

        let subject = self.root().map(subject).unwrap_or_default();
        let mut text = format!("trace {}{subject}  {}\n", self.id, millis(total));
        for (label, span) in rows {
            let line = format!(
                "{label:width$}  {}  {:>9}  {}",
                bar(since_start(span.start), since_start(span.end), total),
                millis(span.duration()),
                outcome(span),
            );
            let _ = writeln!(text, "{}", line.trim_end());
        }
        text
    }

    fn roots(&self) -> impl Iterator<Item = &Span> {
        let has_parent = |span: &Span| self.spans.iter().any(|s| Some(s.id) == span.parent_id);
        self.spans.iter().filter(move |span| !has_parent(span))
    }

    /// `branch` goes before the span's own label, and `indent` before those of its descendants.
    fn add_rows<'a>(
        &'a self,
        span: &'a Span,
        branch: &str,
        indent: &str,
        rows: &mut Vec<(String, &'a Span)>,
    ) {
        let cluster = span.text("k8s.cluster.name").unwrap_or_default();
        let label = format!("{branch}{} {cluster}", span.name);
        rows.push((label.trim_end().to_owned(), span));
        let mut children = self.children(span).peekable();
        while let Some(child) = children.next() {
            let (fork, trunk) = match children.peek() {
                Some(_) => ("├─ ", "│  "),
                None => ("└─ ", "   "),
            };
            let (branch, indent) = (format!("{indent}{fork}"), format!("{indent}{trunk}"));
            self.add_rows(child, &branch, &indent, rows);
        }
    }
}

/// The object that a span is about, after a gap; or nothing.
fn subject(span: &Span) -> String {
    match ["weir.kind", "k8s.namespace.name", "weir.name"].map(|key| span.text(key)) {
        [Some(kind), Some(namespace), Some(name)] if !namespace.is_empty() => {
            format!("  {kind} {namespace}/{name}")
        }
        [Some(kind), _, Some(name)] => format!("  {kind} {name}"),
        _ => String::new(),
    }
}

fn outcome(span: &Span) -> String {
    let attributes = ["weir.outcome", "http.response.status_code"];
    let values = attributes.map(|key| match &span.attributes[key] {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    });
    let error = span.error.as_ref().map(|error| format!("error: {error}"));
    let parts: Vec<_> = values.into_iter().chain([error]).flatten().collect();
    parts.join(" ")
}

/// Even the shortest span fills one cell.
fn bar(start: Duration, end: Duration, total: Duration) -> String {
    let edge = |cell| total * cell / BAR_WIDTH;
    let first = (0..BAR_WIDTH).rfind(|&cell| edge(cell) <= start);
    let filled = |cell| Some(cell) == first || (Some(cell) > first && edge(cell) < end);
    (0..BAR_WIDTH).map(|cell| if filled(cell) { '█' } else { '·' }).collect()
}

fn millis(duration: Duration) -> String {
    format!("{:.1} ms", duration.as_secs_f64() * 1000.0)
}

//! One watch request, and its events.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream::BoxStream};
use http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};

use super::{ApiError, Client, client::Detail};

/// The server is asked to end a watch after this long. One that outlives it by `GRACE` is taken for stuck.
pub const LIFETIME: Duration = Duration::from_mins(10);
pub const GRACE: Duration = Duration::from_secs(30);

pub struct Events {
    lines: BoxStream<'static, Result<Bytes, ApiError>>,
    deadline: Instant,
    /// That of the last event, which borrows from it.
    line: Bytes,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verb {
    Added,
    Modified,
    Deleted,
    Bookmark,
    /// [`Events::next`] gives this one as an error.
    Error,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    verb: Verb,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Client {
    /// `path` is that of a list, with a query.
    pub async fn watch(&self, path: &str, detail: Detail) -> Result<Events, ApiError> {
        let path = format!("{path}&watch=true&timeoutSeconds={}", LIFETIME.as_secs());
        let lines = self.lines(&path, detail).await?.boxed();
        Ok(Events { lines, deadline: Instant::now() + LIFETIME + GRACE, line: Bytes::new() })
    }
}

impl Events {
    /// With its object as JSON. `None` once the watch has ended.
    pub async fn next(&mut self) -> Result<Option<(Verb, &str)>, ApiError> {
        // A watch that waits would otherwise keep its largest event.
        self.line = Bytes::new();
        while self.line.trim_ascii().is_empty() {
            let Ok(Some(line)) = timeout_at(self.deadline, self.lines.next()).await else {
                return Ok(None);
            };
            self.line = line?;
        }
        let malformed = |error| ApiError::malformed("a watch event", &error);
        let Line { verb, object } = serde_json::from_slice(&self.line).map_err(malformed)?;
        let json = object.get();
        if verb == Verb::Error {
            let status: kube::core::Status = serde_json::from_str(json).map_err(malformed)?;
            let code = StatusCode::from_u16(status.code).unwrap_or(StatusCode::BAD_GATEWAY);
            return Err(ApiError::refused(code, json.as_bytes()));
        }
        Ok(Some((verb, json)))
    }
}

//! Writes, as the API server recorded them.

use std::{
    collections::HashMap,
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::Path,
};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::User;

/// One entry for each finished mutating request, but for the API server's own.
pub(super) const POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  users: ['system:apiserver']
- level: Metadata
  verbs: [create, update, patch, delete, deletecollection]
";

/// What a mutating request did. A server-side apply is a `Patch`, even when it creates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Create,
    Update,
    Patch,
    Delete,
    DeleteCollection,
}

/// A mutating request, refused ones and dry runs included. Absent parts are empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub verb: Verb,
    /// The plural in the path, such as `configmaps`.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    /// The HTTP status of the reply.
    pub code: u16,
    pub dry_run: bool,
    pub user_agent: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    verb: Verb,
    user: Requester,
    #[serde(rename = "requestURI")]
    request_uri: String,
    #[serde(default)]
    user_agent: String,
    #[serde(default)]
    object_ref: ObjectRef,
    #[serde(default)]
    response_status: ResponseStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requester {
    username: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ObjectRef {
    resource: String,
    subresource: String,
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseStatus {
    code: u16,
}

impl From<Entry> for Write {
    fn from(entry: Entry) -> Self {
        let (_, query) = entry.request_uri.split_once('?').unwrap_or_default();
        Self {
            verb: entry.verb,
            resource: entry.object_ref.resource,
            subresource: entry.object_ref.subresource,
            namespace: entry.object_ref.namespace,
            name: entry.object_ref.name,
            code: entry.response_status.code,
            dry_run: form_urlencoded::parse(query.as_bytes()).any(|(key, _)| key == "dryRun"),
            user_agent: entry.user_agent,
        }
    }
}

/// What has been read of an audit log.
#[derive(Default)]
pub(super) struct Log {
    length: u64,
    by_user: HashMap<String, Vec<Write>>,
}

impl Log {
    pub(super) fn writes(&mut self, path: &Path, user: User) -> Result<Vec<Write>> {
        let mut file = File::open(path).with_context(|| format!("reading {}", path.display()))?;
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(self.length))?;
        file.read_to_end(&mut bytes)?;
        // A last line without its newline is still being written.
        let lines = bytes.split_inclusive(|byte| *byte == b'\n');
        for line in lines.filter(|line| line.ends_with(b"\n")) {
            let entry: Entry = serde_json::from_slice(line).context("parsing the audit log")?;
            self.by_user.entry(entry.user.username.clone()).or_default().push(entry.into());
            self.length += line.len() as u64;
        }
        Ok(self.by_user.get(&user.to_string()).cloned().unwrap_or_default())
    }
}

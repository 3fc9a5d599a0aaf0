//! Requests to one API server, as bytes, each with a deadline and a size limit.
//!
//! Callers decode what they need. kube's own client would decode everything, wait for ever on a
//! silent server, and log a reply that it cannot parse, Secrets included.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};
use http::{
    Method, Request, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::{sync::Semaphore, time::timeout};
use tokio_util::{
    codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead},
    io::StreamReader,
};
use tower::{BoxError, ServiceExt};

use super::{
    ApiError, Mandate,
    discovery::{Discovered, Served},
    pace::{LARGEST_WINDOW, Pace},
    transport::{Stack, Transport},
};
use crate::{api::id::ObjectName, telemetry::error_chain};

/// The field manager of all that Weir writes, but for add-ons' contributions.
pub const MANAGER: &str = "weir";

/// An apply with this resourceVersion creates an absent object, and conflicts with any other.
pub const ONLY_IF_ABSENT: &str = "1";

const DEADLINE: Duration = Duration::from_secs(30);
const REPLY_LIMIT: usize = 64 << 20;
const WATCH_LINE_LIMIT: usize = 16 << 20;

/// An API server allows 100 streams on a connection, and a request past that waits without a
/// word. These leave room for the heartbeat. The first connection also has the requests.
const STREAMS: usize = 96;
/// A lane may pass its window by a quarter.
const REQUESTS_AT_ONCE: usize = LARGEST_WINDOW + LARGEST_WINDOW / 4;

/// How much of each object a read asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Detail {
    Whole,
    Metadata,
}

impl Detail {
    fn accept(self, list: bool) -> &'static str {
        match (self, list) {
            (Self::Whole, _) => "application/json",
            (Self::Metadata, true) => {
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
            }
            (Self::Metadata, false) => {
                "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
            }
        }
    }
}

#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    /// `None` for an urgent client.
    mandate: Option<Mandate>,
}

struct Shared {
    transport: Transport,
    /// Requests use the first. Each watch holds a clone of its connection's `Arc`.
    connections: Mutex<Vec<(Stack, Arc<()>)>>,
    requests: Semaphore,
    pace: Mutex<Pace>,
    discovered: Discovered,
}

impl Client {
    /// Dials nothing yet. It may run the hub's credential plugin, so it can block.
    pub fn new(config: &kube::Config) -> Result<Self, BoxError> {
        let transport = Transport::new(config)?;
        let shared = Arc::new(Shared {
            connections: Mutex::new(vec![(transport.stack(), Arc::default())]),
            transport,
            requests: Semaphore::new(REQUESTS_AT_ONCE),
            pace: Mutex::new(Pace::new(Instant::now())),
            discovered: Discovered::default(),
        });
        Ok(Self { shared, mandate: Some(Mandate::unlimited()) })
    }

    /// The same client, which writes only while `mandate` is valid.
    #[must_use]
    pub fn under(&self, mandate: &Mandate) -> Self {
        Self { shared: self.shared.clone(), mandate: Some(mandate.clone()) }
    }

    /// The same client, which needs no mandate and does not wait behind other requests. It is for
    /// the heartbeat, the identity and the Lease, so that being busy is not taken for being dead.
    #[must_use]
    pub fn urgent(&self) -> Self {
        Self { shared: self.shared.clone(), mandate: None }
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }

    /// How many writes its server should get at once.
    pub fn window(&self) -> usize {
        self.shared.pace.lock().window()
    }

    pub(super) fn discovered(&self) -> &Discovered {
        &self.shared.discovered
    }

    pub async fn get(&self, path: &str) -> Result<Bytes, ApiError> {
        self.send(read(path, Detail::Whole.accept(false))?).await
    }

    pub async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        decode(&self.get(path).await?)
    }

    /// `None` only if the server says that this very object is absent.
    pub async fn find<T: DeserializeOwned>(
        &self,
        served: &Served,
        name: &ObjectName,
    ) -> Result<Option<T>, ApiError> {
        match self.get_json(&served.object(name)).await {
            Err(error) if error.is_absent(&name.name) => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn list(&self, path: &str, detail: Detail) -> Result<Bytes, ApiError> {
        self.send(read(path, detail.accept(true))?).await
    }

    /// A whole collection, page by page.
    pub async fn all<T: DeserializeOwned>(
        &self,
        collection: &str,
        query: &[(&str, &str)],
        detail: Detail,
    ) -> Result<Vec<T>, ApiError> {
        let (mut all, mut more) = (Vec::new(), String::new());
        loop {
            all.extend(self.page((collection, query), (500, &mut more), detail).await?);
            if more.is_empty() {
                return Ok(all);
            }
        }
    }

    /// At most `limit` objects, from `more` on. It is empty before the first page and after the last.
    pub async fn page<T: DeserializeOwned>(
        &self,
        (collection, query): (&str, &[(&str, &str)]),
        (limit, more): (usize, &mut String),
        detail: Detail,
    ) -> Result<Vec<T>, ApiError> {
        #[derive(serde::Deserialize)]
        struct Page<T> {
            metadata: ListMeta,
            items: Option<Vec<T>>,
        }
        let pairs = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query)
            .extend_pairs([("limit", &limit.to_string()), ("continue", more)])
            .finish();
        let Page { metadata, items } =
            decode(&self.list(&format!("{collection}?{pairs}"), detail).await?)?;
        *more = metadata.continue_.unwrap_or_default();
        Ok(items.unwrap_or_default())
    }

    /// Server-side apply, which takes over any field that another manager holds.
    pub async fn apply(&self, path: &str, object: &Value, dry: bool) -> Result<Bytes, ApiError> {
        // Apply itself refuses a field that a built-in kind lacks. The server's further check only
        // parses the body a second time, which is much of its work.
        let is_built_in = object["apiVersion"].as_str().is_some_and(|it| !it.contains('.'));
        let path = query(path, if is_built_in { "Ignore" } else { STRICT }, dry) + "&force=true";
        self.send_apply(&path, object).await
    }

    /// Server-side apply under another manager, whose name needs no escaping.
    pub async fn apply_as(
        &self,
        (manager, force): (&str, bool),
        path: &str,
        object: &Value,
        dry: bool,
    ) -> Result<Bytes, ApiError> {
        let path = query_as(manager, path, STRICT, dry);
        self.send_apply(&format!("{path}&force={force}"), object).await
    }

    async fn send_apply(&self, path: &str, object: &Value) -> Result<Bytes, ApiError> {
        let body = safe_as_yaml(
            serde_json::to_string(object).map_err(|it| ApiError::malformed("the object", &it))?,
        );
        self.send(write(Method::PATCH, path, "application/apply-patch+yaml", body)?).await
    }

    pub async fn create(
        &self,
        collection: &str,
        object: &Value,
        dry: bool,
    ) -> Result<Bytes, ApiError> {
        self.send(write(
            Method::POST,
            &query(collection, STRICT, dry),
            "application/json",
            object.to_string(),
        )?)
        .await
    }

    /// Replaces the object, if it is still at the resourceVersion that `object` holds.
    pub async fn update(&self, path: &str, object: &Value, dry: bool) -> Result<Bytes, ApiError> {
        self.send(write(
            Method::PUT,
            &query(path, STRICT, dry),
            "application/json",
            object.to_string(),
        )?)
        .await
    }

    /// Merges `metadata` into the object's, if it is still at `version` or that is empty. A null
    /// removes its key.
    pub async fn amend(
        &self,
        path: &str,
        version: &str,
        mut metadata: Value,
    ) -> Result<Bytes, ApiError> {
        if !version.is_empty() {
            metadata["resourceVersion"] = version.into();
        }
        self.merge(path, &serde_json::json!({"metadata": metadata})).await
    }

    /// A JSON merge patch. A UID or a resourceVersion in it is a precondition.
    pub async fn merge(&self, path: &str, changes: &Value) -> Result<Bytes, ApiError> {
        let path = format!("{path}?fieldManager={MANAGER}");
        self.send(write(Method::PATCH, &path, "application/merge-patch+json", changes.to_string())?)
            .await
    }

    /// Sets whole values by their JSON pointers, if the object is still at `version`.
    pub async fn set<T: Serialize + ?Sized>(
        &self,
        path: &str,
        version: &str,
        values: &[(&str, &T)],
    ) -> Result<Bytes, ApiError> {
        #[derive(Serialize)]
        #[serde(tag = "op", rename = "add")]
        struct Add<'a, T: ?Sized> {
            path: &'a str,
            value: &'a T,
        }
        let first =
            serde_json::to_string(&Add { path: "/metadata/resourceVersion", value: version });
        let rest = values.iter().map(|&(path, value)| serde_json::to_string(&Add { path, value }));
        let steps: Result<Vec<_>, _> = [first].into_iter().chain(rest).collect();
        let steps = steps.map_err(|it| ApiError::malformed("the patch", &it))?.join(",");
        let path = format!("{path}?fieldManager={MANAGER}");
        self.send(write(Method::PATCH, &path, "application/json-patch+json", format!("[{steps}]"))?)
            .await
    }

    /// Replaces the status, if the object is still at `version`.
    pub async fn set_status<T: Serialize + ?Sized>(
        &self,
        served: &Served,
        name: &ObjectName,
        version: &str,
        status: &T,
    ) -> Result<Bytes, ApiError> {
        let path = served.object(name) + if served.has_status { "/status" } else { "" };
        self.set(&path, version, &[("/status", status)]).await
    }

    /// Deletes that very object, if it is still at `version` or that is empty, and lets the cluster
    /// collect its children.
    pub async fn delete(&self, path: &str, uid: &str, version: &str) -> Result<(), ApiError> {
        let options = serde_json::json!({
            "preconditions": {"uid": uid, "resourceVersion": (!version.is_empty()).then_some(version)},
            "propagationPolicy": "Background",
        });
        self.send(write(Method::DELETE, path, "application/json", options.to_string())?).await?;
        Ok(())
    }

    /// The lines of a watch. The deadline covers its headers; pings cover the rest.
    pub(super) async fn lines(
        &self,
        path: &str,
        detail: Detail,
    ) -> Result<impl Stream<Item = Result<Bytes, ApiError>> + use<>, ApiError> {
        let (stack, place) = self.place_for_watch();
        let response = in_time(open(stack, read(path, detail.accept(false))?)).await?;
        let body = StreamReader::new(response.into_data_stream().map_err(std::io::Error::other));
        let codec =
            AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), vec![], WATCH_LINE_LIMIT);
        Ok(FramedRead::with_capacity(body, codec, 512).map(move |line| {
            // The stream owns the place.
            let _: &Arc<()> = &place;
            line.map_err(|error| match error {
                AnyDelimiterCodecError::Io(error) => ApiError::Transport(error_chain(&error)),
                AnyDelimiterCodecError::MaxChunkLengthExceeded => ApiError::Malformed(format!(
                    "a watch event is longer than {} MiB",
                    WATCH_LINE_LIMIT >> 20
                )),
            })
        }))
    }

    fn place_for_watch(&self) -> (Stack, Arc<()>) {
        let mut connections = self.shared.connections.lock();
        let rooms = [STREAMS - REQUESTS_AT_ONCE].into_iter().chain(std::iter::repeat(STREAMS));
        let mut all = connections.iter().zip(rooms);
        if let Some((connection, _)) =
            all.find(|((_, users), room)| Arc::strong_count(users) <= *room)
        {
            return connection.clone();
        }
        let connection = (self.shared.transport.stack(), Arc::default());
        connections.push(connection.clone());
        connection
    }

    async fn send(&self, request: Request<Full<Bytes>>) -> Result<Bytes, ApiError> {
        let Some(mandate) = &self.mandate else { return self.exchange(request).await };
        let _permit = self.shared.requests.acquire().await;
        if request.method() == Method::GET {
            return self.exchange(request).await;
        }
        let deposed = || Err(ApiError::Transport("this process may no longer write that".into()));
        let sent = Instant::now();
        let reply = mandate.covering(self.exchange(request)).await.unwrap_or_else(deposed);
        match reply.as_ref().map_err(ApiError::code) {
            Ok(_) => self.shared.pace.lock().pass(sent, Instant::now()),
            Err(Some(StatusCode::TOO_MANY_REQUESTS)) => {
                self.shared.pace.lock().refuse(sent, Instant::now());
            }
            Err(_) => {}
        }
        reply
    }

    async fn exchange(&self, request: Request<Full<Bytes>>) -> Result<Bytes, ApiError> {
        let stack = self.shared.connections.lock()[0].0.clone();
        in_time(async { collect(open(stack, request).await?).await }).await
    }
}

pub fn decode<T: DeserializeOwned>(reply: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(reply).map_err(|error| ApiError::malformed("the reply", &error))
}

/// The server then refuses a field that it does not know, where it would drop it.
const STRICT: &str = "Strict";

fn query(path: &str, validation: &str, dry: bool) -> String {
    query_as(MANAGER, path, validation, dry)
}

fn query_as(manager: &str, path: &str, validation: &str, dry: bool) -> String {
    let dry = if dry { "&dryRun=All" } else { "" };
    format!("{path}?fieldManager={manager}&fieldValidation={validation}{dry}")
}

fn read(path: &str, accept: &'static str) -> Result<Request<Full<Bytes>>, ApiError> {
    Request::get(path).header(ACCEPT, accept).body(Full::default()).map_err(|it| unsendable(&it))
}

fn write(
    method: Method,
    path: &str,
    content_type: &'static str,
    body: String,
) -> Result<Request<Full<Bytes>>, ApiError> {
    let request = Request::builder().method(method).uri(path);
    let request = request.header(ACCEPT, "application/json").header(CONTENT_TYPE, content_type);
    request.body(body.into()).map_err(|it| unsendable(&it))
}

fn unsendable(error: &http::Error) -> ApiError {
    ApiError::Malformed(format!("cannot make the request: {error}"))
}

async fn in_time<T>(request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    let late = |_| ApiError::Transport(format!("no answer within {} s", DEADLINE.as_secs()));
    timeout(DEADLINE, request).await.map_err(late)?
}

async fn open(stack: Stack, request: Request<Full<Bytes>>) -> Result<Response<Incoming>, ApiError> {
    let response = stack.oneshot(request).await.map_err(|it| broken(&it))?;
    match response.status() {
        code if code.is_success() => Ok(response),
        code => Err(ApiError::refused(code, &collect(response).await?)),
    }
}

async fn collect(response: Response<Incoming>) -> Result<Bytes, ApiError> {
    match Limited::new(response, REPLY_LIMIT).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<http_body_util::LengthLimitError>() => {
            Err(ApiError::TooLarge(REPLY_LIMIT >> 20))
        }
        Err(error) => Err(broken(&error)),
    }
}

fn broken(error: &BoxError) -> ApiError {
    // The pool's own words ("client error (Connect)") say nothing that its cause does not.
    let wrapper = error.downcast_ref::<hyper_util::client::legacy::Error>();
    let cause = wrapper.and_then(std::error::Error::source);
    ApiError::Transport(error_chain(cause.unwrap_or(error.as_ref())))
}

/// The server reads an apply body as YAML, which refuses or changes some characters that JSON
/// leaves bare. They can only occur in strings, where both languages read `\u` escapes alike.
fn safe_as_yaml(json: String) -> String {
    let unsafe_in_yaml = |c: char| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    if (json.is_ascii() && !json.contains('\u{7f}')) || !json.contains(unsafe_in_yaml) {
        return json;
    }
    let escape = |c: char| {
        if unsafe_in_yaml(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }
    };
    json.chars().map(escape).collect()
}

//! The way of one request through the interceptor.

use std::{io, net::SocketAddr, sync::Arc};

use anyhow::{Result, bail};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, future::ready, stream};
use http::{Request, Response, StatusCode, header, request::Parts};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    body::{Frame, Incoming},
    server::conn::http2,
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};

use super::{Action, Call, Fault, State};
use crate::{
    Plane,
    client::{Connection, connect},
};

type Body = UnsyncBoxBody<Bytes, io::Error>;

#[derive(Clone)]
pub(super) struct Relay {
    tls: TlsAcceptor,
    server: SocketAddr,
    connection: Connection,
    state: Arc<State>,
}

impl Relay {
    pub(super) fn new(plane: &Plane, state: Arc<State>) -> Result<Self> {
        let mut config = plane.authority().server_config(false)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Self {
            tls: TlsAcceptor::from(Arc::new(config)),
            server: plane.address(),
            connection: connect(plane.authority().client_config()?),
            state,
        })
    }

    pub(super) async fn serve(self, stream: TcpStream) {
        let cut = self.state.connections.lock().clone();
        let serve = async {
            stream.set_nodelay(true)?;
            let stream = TokioIo::new(self.tls.accept(stream).await?);
            let service = service_fn(|request| self.clone().answer(request));
            http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await?;
            anyhow::Ok(())
        };
        // A client that is killed leaves its connection broken.
        let _ = cut.run_until_cancelled(serve).await;
    }

    /// An error reaches the client as a reset stream.
    async fn answer(self, request: Request<Incoming>) -> Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let call = Call::new(&head.method, &head.uri);
        self.state.calls.lock().push(call.clone());
        if call.is_write() {
            let writes = self.state.writes.clone();
            writes.spawn(self.handle(call, head, body)).await?
        } else {
            self.handle(call, head, body).await
        }
    }

    async fn handle(self, call: Call, mut head: Parts, body: Bytes) -> Result<Response<Body>> {
        let Some(rule) = self.state.rules.for_request(&call) else {
            return self.forward(call, head, body).await;
        };
        if rule.fault == Fault::LoseReply {
            let outcome = self.forward(call, head, body).await;
            rule.hit();
            return outcome.and_then(|_| bail!("the reply is lost"));
        }
        rule.hit();
        let reply = Response::builder();
        match rule.fault {
            Fault::Refuse(code) => return Ok(reply.status(code).body(whole(status(code)))?),
            Fault::Throttle(seconds) => {
                let code = StatusCode::TOO_MANY_REQUESTS;
                let reply = reply.status(code).header(header::RETRY_AFTER, seconds);
                return Ok(reply.body(whole(status(code)))?);
            }
            Fault::NoRoute => {
                return Ok(reply
                    .status(StatusCode::NOT_FOUND)
                    .body(whole("404 page not found"))?);
            }
            Fault::Endless => {
                let filler = Bytes::from(vec![b' '; 1 << 16]);
                return Ok(reply.body(streamed(stream::repeat(filler).map(Ok)))?);
            }
            Fault::LoseRequest => bail!("the request is lost"),
            Fault::Hold => rule.lifted.cancelled().await,
            Fault::ShortPages => {
                let mut query = form_urlencoded::Serializer::new(String::new());
                query.extend_pairs(call.query.iter().filter(|(key, _)| *key != "limit"));
                head.uri = format!("{}?{}&limit=1", call.path, query.finish()).parse()?;
            }
            Fault::LoseReply | Fault::DropEvents | Fault::Garble(..) => {}
        }
        self.forward(call, head, body).await
    }

    async fn forward(self, call: Call, mut head: Parts, body: Bytes) -> Result<Response<Body>> {
        let expired = self.state.watches.lock().clone();
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        head.uri = format!("https://{}{target}", self.server).parse()?;
        head.headers.remove(header::ACCEPT_ENCODING);
        let reply = self.connection.request(Request::from_parts(head, body.into())).await?;
        let (mut head, body) = reply.into_parts();
        head.headers.remove(header::CONTENT_LENGTH);
        if call.action != Action::Watch || !head.status.is_success() {
            let text = String::from_utf8(body.collect().await?.to_bytes().into())?;
            let text = self.tamper(&call, text).unwrap_or_default();
            return Ok(Response::from_parts(head, whole(text)));
        }

        let bytes = TryStreamExt::map_err(body.into_data_stream(), io::Error::other);
        let events = FramedRead::new(StreamReader::new(bytes), LinesCodec::new())
            .map_err(io::Error::other)
            .try_filter_map(move |line| ready(Ok(self.tamper(&call, line))))
            .take_until(expired.clone().cancelled_owned());
        let gone = json!({"type": "ERROR", "object": status(StatusCode::GONE)}).to_string();
        let last = stream::iter([Ok(gone)]).filter(move |_| ready(expired.is_cancelled()));
        let lines = events.chain(last).map_ok(|line| Bytes::from(line + "\n"));
        Ok(Response::from_parts(head, streamed(lines)))
    }

    /// What the client gets of a reply's body, or of one event.
    fn tamper(&self, call: &Call, text: String) -> Option<String> {
        *self.state.downloaded.lock().entry(call.resource.clone()).or_default() += text.len();
        let Some(rule) = self.state.rules.for_content(call) else { return Some(text) };
        match rule.fault {
            Fault::DropEvents if call.action == Action::Watch => {
                if !text.starts_with(r#"{"type":"BOOKMARK""#) {
                    rule.hit();
                }
                None
            }
            Fault::Garble(from, to) if text.contains(from) => {
                rule.hit();
                Some(text.replace(from, to))
            }
            _ => Some(text),
        }
    }
}

fn status(code: StatusCode) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": code.as_u16(),
        "message": format!("an injected {code}"),
    })
}

fn whole(content: impl std::fmt::Display) -> Body {
    Full::from(content.to_string()).map_err(|never| match never {}).boxed_unsync()
}

fn streamed(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Body {
    StreamBody::new(chunks.map_ok(Frame::data)).boxed_unsync()
}

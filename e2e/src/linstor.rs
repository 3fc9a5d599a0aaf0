//! A stand-in for a LINSTOR controller, since none can be had. It keeps state, and checks each
//! request and each of its own replies against LINSTOR's description of its API.

mod agent;
mod contract;
mod state;

use std::{net::Ipv4Addr, sync::Arc};

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use self::contract::Contract;
pub use self::{
    agent::Agent,
    state::{ERROR, Machine, Node, State},
};
use crate::{Authority, Identity, listener::serve, shared_file};

/// It runs on the runtime that started it.
pub struct Linstor {
    url: String,
    /// The CA, and a client's certificate, if it speaks TLS.
    access: Option<(String, Identity)>,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<()>,
}

struct Shared {
    contract: Contract,
    state: Mutex<State>,
    script: Mutex<Script>,
}

#[derive(Default)]
struct Script {
    /// Each as `PUT /v1/nodes/a`.
    calls: Vec<String>,
    breaches: Vec<String>,
    /// A call, and what it gets in place of being carried out.
    lie: Option<(String, StatusCode, String)>,
    swallows_replies: bool,
}

impl Linstor {
    /// With `is_secure` it speaks TLS, and demands a certificate. `None` means what it does for
    /// [`shared_file`].
    pub async fn start(is_secure: bool) -> Result<Option<Self>> {
        let Some(text) = shared_file("samples/linstor/rest_v1_openapi.yaml")? else {
            return Ok(None);
        };
        let (state, script) = <_>::default();
        let shared = Arc::new(Shared { contract: Contract::parse(&text)?, state, script });
        let authority = Authority::new("linstor")?;
        let acceptor = TlsAcceptor::from(Arc::new(authority.server_config(true)?));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http{}://{}", if is_secure { "s" } else { "" }, listener.local_addr()?);
        let access = is_secure.then_some((authority.pem(), authority.client("agent", "agents")?));
        let inner = shared.clone();
        let server = serve(listener, move |tcp| {
            let (shared, acceptor) = (inner.clone(), acceptor.clone());
            async move {
                if !is_secure {
                    shared.converse(tcp).await;
                } else if let Ok(tls) = acceptor.accept(tcp).await {
                    shared.converse(tls).await;
                }
            }
        });
        Ok(Some(Self { url, access, shared, _server: server }))
    }

    #[must_use]
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock()
    }

    /// Sets how many resources a node has.
    pub fn hold(&self, node: &str, resources: usize) {
        self.state().machines.entry(node.into()).or_default().resources = resources;
    }

    /// Every call so far that is no GET, each as `PUT /v1/nodes/a`.
    #[must_use]
    pub fn writes(&self) -> Vec<String> {
        let script = self.shared.script.lock();
        script.calls.iter().filter(|it| !it.starts_with("GET ")).cloned().collect()
    }

    /// How often this call has come.
    #[must_use]
    pub fn count(&self, call: &str) -> usize {
        self.shared.script.lock().calls.iter().filter(|it| *it == call).count()
    }

    /// From now on this call is not carried out, and gets this reply, valid or not.
    pub fn lie(&self, call: &str, status: StatusCode, body: &str) {
        self.shared.script.lock().lie = Some((call.into(), status, body.into()));
    }

    pub fn stop_lying(&self) {
        self.shared.script.lock().lie = None;
    }

    /// Has each write carried out, and never answered.
    pub fn swallow_replies(&self) {
        self.shared.script.lock().swallows_replies = true;
    }

    /// Fails if a request, or a reply that was no lie, has broken the contract.
    pub fn ensure_no_breach(&self) -> Result<()> {
        let breaches = &self.shared.script.lock().breaches;
        ensure!(breaches.is_empty(), "{breaches:#?}");
        Ok(())
    }
}

impl Shared {
    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = service_fn(|request| self.answer(request));
        // The caller sees a failure as a closed connection.
        let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
        let (head, body) = request.into_parts();
        let (call, body) =
            (format!("{} {}", head.method, head.uri.path()), body.collect().await?.to_bytes());
        let reply = self.carry_out(&call, &head, &body);
        let is_swallowed = {
            let mut script = self.script.lock();
            script.breaches.extend(reply.as_ref().err().map(|it| format!("{call}: {it:#}")));
            script.calls.push(call);
            script.swallows_replies && head.method != Method::GET
        };
        if is_swallowed {
            std::future::pending::<()>().await;
        }
        let (status, text) = reply?;
        Ok(Response::builder()
            .status(status)
            .header(CONTENT_TYPE, "application/json")
            .body(text.into())?)
    }

    fn carry_out(
        &self,
        call: &str,
        head: &http::request::Parts,
        body: &[u8],
    ) -> Result<(StatusCode, String)> {
        let operation = self.contract.operation(head)?;
        let body = operation.request(head, body)?;
        if let Some((_, status, text)) = self.script.lock().lie.clone().filter(|it| it.0 == call) {
            return Ok((status, text));
        }
        let outcome = self.state.lock().serve(head, &body)?;
        let (status, reply): (_, Value) = operation.reply(outcome)?;
        Ok((status, reply.to_string()))
    }
}

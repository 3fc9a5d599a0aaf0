//! An OTLP receiver for traces.

mod otlp;
mod span;
#[cfg(test)]
mod tests;
mod trace;

use std::{
    ffi::OsString,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use anyhow::Result;
use bytes::Bytes;
use http::HeaderMap;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

pub use self::{
    span::{Span, SpanId, SpanKind, TraceId},
    trace::Trace,
};
use crate::{
    listener::serve,
    pki::Authority,
    process::{put, scratch_dir},
};

const CA: &str = "ca.crt";
const CLIENT_CERTIFICATE: &str = "client.crt";
const CLIENT_KEY: &str = "client.key";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Protobuf, posted to `/v1/traces`.
    Http,
    Grpc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Security {
    Plain,
    Tls,
    /// TLS that demands a client certificate.
    MutualTls,
}

/// One accepted request.
#[derive(Clone, Debug)]
pub struct Export {
    pub headers: HeaderMap,
    /// The protobuf message, uncompressed.
    pub message: Bytes,
    pub spans: Vec<Span>,
}

type Inbox = Arc<Mutex<Vec<Export>>>;

/// Receives traces on loopback by one protocol, and refuses the other.
///
/// It runs on the runtime that started it; dropping it closes all sockets.
pub struct Collector {
    protocol: Protocol,
    security: Security,
    address: SocketAddr,
    inbox: Inbox,
    folder: TempDir,
    _server: AbortOnDropHandle<()>,
}

impl Collector {
    pub async fn start(protocol: Protocol, security: Security) -> Result<Self> {
        let folder = scratch_dir("collector")?;
        let authority = Authority::new("collector")?;
        let client = authority.client("weir", "exporters")?;
        put(&folder, CA, &authority.pem())?;
        put(&folder, CLIENT_CERTIFICATE, &client.certificate)?;
        put(&folder, CLIENT_KEY, &client.key)?;

        let tls = if security == Security::Plain {
            None
        } else {
            let mut config = authority.server_config(security == Security::MutualTls)?;
            config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
            Some(TlsAcceptor::from(Arc::new(config)))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let inbox = Inbox::default();
        let receiver = otlp::Receiver { protocol, tls, inbox: Arc::clone(&inbox) };
        Ok(Self {
            protocol,
            security,
            address: listener.local_addr()?,
            inbox,
            folder,
            _server: serve(listener, move |stream| receiver.clone().serve(stream)),
        })
    }

    #[must_use]
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The value for `OTEL_EXPORTER_OTLP_ENDPOINT`.
    #[must_use]
    pub fn endpoint(&self) -> String {
        match self.security {
            Security::Plain => format!("http://{}", self.address),
            Security::Tls | Security::MutualTls => format!("https://{}", self.address),
        }
    }

    /// The PEM file of the authority behind the collector's certificate.
    #[must_use]
    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join(CA)
    }

    /// The PEM files of a certificate that [`Security::MutualTls`] accepts, and of its key.
    #[must_use]
    pub fn client_files(&self) -> (PathBuf, PathBuf) {
        let folder = self.folder.path();
        (folder.join(CLIENT_CERTIFICATE), folder.join(CLIENT_KEY))
    }

    /// The standard variables that make an exporter send here, every 50 ms.
    #[must_use]
    pub fn env(&self) -> Vec<(&'static str, OsString)> {
        let protocol = match self.protocol {
            Protocol::Http => "http/protobuf",
            Protocol::Grpc => "grpc",
        };
        let mut env = vec![
            ("OTEL_EXPORTER_OTLP_ENDPOINT", self.endpoint().into()),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol.into()),
            ("OTEL_BSP_SCHEDULE_DELAY", "50".into()),
        ];
        if self.security != Security::Plain {
            env.push(("OTEL_EXPORTER_OTLP_CERTIFICATE", self.ca_file().into()));
        }
        if self.security == Security::MutualTls {
            let (certificate, key) = self.client_files();
            env.push(("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", certificate.into()));
            env.push(("OTEL_EXPORTER_OTLP_CLIENT_KEY", key.into()));
        }
        env
    }

    #[must_use]
    pub fn exports(&self) -> Vec<Export> {
        self.inbox.lock().clone()
    }

    /// Every span so far, in the order of arrival.
    #[must_use]
    pub fn spans(&self) -> Vec<Span> {
        let inbox = self.inbox.lock();
        let spans = inbox.iter().flat_map(|export| &export.spans);
        spans.cloned().collect()
    }

    /// Every trace so far, oldest first. More spans of any of them may still come.
    #[must_use]
    pub fn traces(&self) -> Vec<Trace> {
        Trace::group(self.spans())
    }

    /// Whether these bytes occur anywhere in a header or a message, decoded into a span or not.
    #[must_use]
    pub fn received(&self, needle: impl AsRef<[u8]>) -> bool {
        let needle = needle.as_ref();
        let holds = |bytes: &[u8]| {
            needle.is_empty() || bytes.windows(needle.len()).any(|part| part == needle)
        };
        self.inbox.lock().iter().any(|export| {
            holds(&export.message) || export.headers.values().any(|value| holds(value.as_bytes()))
        })
    }

    /// Forgets all that has come so far.
    pub fn clear(&self) {
        self.inbox.lock().clear();
    }
}

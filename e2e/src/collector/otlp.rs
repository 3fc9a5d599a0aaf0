//! OTLP on the wire: one protobuf message in an HTTP body, or in a gRPC frame.

use std::{convert::Infallible, io::Read};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use flate2::read::GzDecoder;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, combinators::BoxBody};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::TlsAcceptor;

use super::{Export, Inbox, Protocol, span};

/// An uncompressed gRPC frame that holds a message without fields.
const EMPTY_FRAME: &[u8] = &[0; 5];

type Body = BoxBody<Bytes, Infallible>;

#[derive(Clone)]
pub(super) struct Receiver {
    pub(super) protocol: Protocol,
    pub(super) tls: Option<TlsAcceptor>,
    pub(super) inbox: Inbox,
}

impl Receiver {
    pub(super) async fn serve(self, stream: TcpStream) {
        match &self.tls {
            None => self.serve_http(stream).await,
            Some(tls) => match tls.accept(stream).await {
                Ok(stream) => self.serve_http(stream).await,
                Err(error) => eprintln!("the collector refused a TLS handshake: {error}"),
            },
        }
    }

    async fn serve_http(&self, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
        let service = service_fn(|request| self.clone().answer(request));
        // An exporter that is killed leaves its connection broken.
        let _ = auto::Builder::new(TokioExecutor::new())
            .serve_connection(TokioIo::new(stream), service)
            .await;
    }

    async fn answer(self, request: Request<Incoming>) -> http::Result<Response<Body>> {
        match self.decode(request).await {
            Ok(export) => self.inbox.lock().push(export),
            Err(error) => {
                eprintln!("the collector refused an export: {error:#}");
                return Response::builder().status(StatusCode::BAD_REQUEST).body(Body::default());
            }
        }
        let body = match self.protocol {
            Protocol::Http => Body::default(),
            Protocol::Grpc => {
                let ok = (HeaderName::from_static("grpc-status"), HeaderValue::from(0));
                Full::from(EMPTY_FRAME)
                    .with_trailers(async { Some(Ok(HeaderMap::from_iter([ok]))) })
                    .boxed()
            }
        };
        Response::builder().header(header::CONTENT_TYPE, self.protocol.media_type()).body(body)
    }

    async fn decode(&self, request: Request<Incoming>) -> Result<Export> {
        let (head, body) = request.into_parts();
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        ensure!(
            head.method == Method::POST && head.uri.path() == self.protocol.path(),
            "{} {} is not an export over {:?}",
            head.method,
            head.uri,
            self.protocol
        );
        let media_type = header("content-type").unwrap_or_default();
        ensure!(
            media_type.starts_with(self.protocol.media_type()),
            "the content type is {media_type:?}"
        );

        let body = body.collect().await?.to_bytes();
        let message = match self.protocol {
            Protocol::Http => decompress(body, header("content-encoding"))?,
            Protocol::Grpc => unframe(&body, header("grpc-encoding"))?,
        };
        Ok(Export {
            spans: span::spans(ExportTraceServiceRequest::decode(message.clone())?)?,
            headers: head.headers,
            message,
        })
    }
}

impl Protocol {
    pub(super) fn path(self) -> &'static str {
        match self {
            Self::Http => "/v1/traces",
            Self::Grpc => "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
        }
    }

    pub(super) fn media_type(self) -> &'static str {
        match self {
            Self::Http => "application/x-protobuf",
            Self::Grpc => "application/grpc",
        }
    }
}

/// A frame is a byte that says whether it is compressed, four bytes of length, and the message.
fn unframe(frame: &Bytes, encoding: Option<&str>) -> Result<Bytes> {
    let (&[compressed, length @ ..], message) =
        frame.split_first_chunk::<5>().context("the gRPC frame is cut short")?;
    ensure!(
        usize::try_from(u32::from_be_bytes(length))? == message.len(),
        "the body is not one gRPC frame"
    );
    decompress(frame.slice_ref(message), encoding.filter(|_| compressed == 1))
}

fn decompress(bytes: Bytes, encoding: Option<&str>) -> Result<Bytes> {
    match encoding {
        None | Some("identity") => Ok(bytes),
        Some("gzip") => {
            let mut plain = Vec::new();
            GzDecoder::new(&bytes[..]).read_to_end(&mut plain)?;
            Ok(plain.into())
        }
        Some(other) => bail!("the encoding {other} is not supported"),
    }
}

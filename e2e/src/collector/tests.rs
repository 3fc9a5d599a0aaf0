use std::{fs, io::Write};

use flate2::{Compression, write::GzEncoder};
use http::{Request, header};
use http_body_util::{BodyExt, Full};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{AnyValue, KeyValue, any_value::Value},
    trace::v1::{self as proto, ResourceSpans, ScopeSpans},
};
use prost::Message;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::*;

fn span(name: &str, id: u8, parent: u8, millis: (u64, u64), cluster: &str) -> proto::Span {
    proto::Span {
        trace_id: vec![0xab; 16],
        span_id: vec![id; 8],
        parent_span_id: vec![parent; if parent == 0 { 0 } else { 8 }],
        name: name.into(),
        start_time_unix_nano: millis.0 * 1_000_000,
        end_time_unix_nano: millis.1 * 1_000_000,
        attributes: vec![KeyValue {
            key: "k8s.cluster.name".into(),
            value: Some(AnyValue { value: Some(Value::StringValue(cluster.into())) }),
            ..KeyValue::default()
        }],
        ..proto::Span::default()
    }
}

fn request() -> ExportTraceServiceRequest {
    let spans = vec![
        span("PATCH", 3, 2, (9, 15), ""),
        span("status", 4, 1, (24, 32), "acme"),
        span("apply", 2, 1, (8, 16), "edge-1"),
        span("watch", 1, 0, (0, 0), "acme"),
    ];
    ExportTraceServiceRequest {
        resource_spans: vec![ResourceSpans {
            scope_spans: vec![ScopeSpans { spans, ..ScopeSpans::default() }],
            ..ResourceSpans::default()
        }],
    }
}

/// Sends [`request`], compressed.
async fn export(collector: &Collector, with_certificate: bool) -> Result<()> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(&fs::read(collector.ca_file())?)?)?;
    let tls = ClientConfig::builder_with_provider(crate::pki::provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let tls = if with_certificate {
        let (certificate, key) = collector.client_files();
        let chain = vec![CertificateDer::from_pem_slice(&fs::read(certificate)?)?];
        tls.with_client_auth_cert(chain, PrivateKeyDer::from_pem_slice(&fs::read(key)?)?)?
    } else {
        tls.with_no_client_auth()
    };
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .enable_all_versions()
        .build();
    let grpc = collector.protocol == Protocol::Grpc;
    let client = Client::builder(TokioExecutor::new()).http2_only(grpc).build(connector);

    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(&request().encode_to_vec())?;
    let mut body = gzip.finish()?;
    if grpc {
        body = [&[1], &u32::try_from(body.len())?.to_be_bytes()[..], &body].concat();
    }
    let request = Request::post(collector.endpoint() + collector.protocol.path())
        .header(header::CONTENT_TYPE, collector.protocol.media_type())
        .header(if grpc { "grpc-encoding" } else { "content-encoding" }, "gzip")
        .body(Full::<Bytes>::from(body))?;
    let response = client.request(request).await?;
    assert_eq!(response.status(), 200);
    let body = response.collect().await?;
    assert_eq!(grpc, body.trailers().is_some_and(|t| t["grpc-status"] == "0"));
    Ok(())
}

#[tokio::test]
async fn spans_arrive_by_each_protocol_and_security() -> Result<()> {
    for protocol in [Protocol::Http, Protocol::Grpc] {
        for security in [Security::Plain, Security::Tls, Security::MutualTls] {
            let collector = Collector::start(protocol, security).await?;
            let mutual = security == Security::MutualTls;
            if mutual {
                assert!(export(&collector, false).await.is_err());
            }
            export(&collector, mutual).await?;
            assert_eq!(collector.spans().len(), 4);
            assert!(collector.received("edge-1") && !collector.received("edge-2"));
        }
    }
    Ok(())
}

#[test]
fn a_waterfall_shows_children_that_outlast_the_root() -> Result<()> {
    let traces = Trace::group(span::spans(request())?);
    let expected = "\
trace abababababababababababababababab  32.0 ms
watch acme       █·······························     0.0 ms
├─ apply edge-1  ········████████················     8.0 ms
│  └─ PATCH      ·········██████·················     6.0 ms
└─ status acme   ························████████     8.0 ms
";
    assert_eq!(traces[0].waterfall(), expected);
    Ok(())
}

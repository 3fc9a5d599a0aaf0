//! The OTLP exporter, set up from the standard `OTEL_*` variables.
//!
//! The SDK reads most of them itself. This module adds the ones that it leaves to the
//! application: the switches, and the TLS files.

use std::{fs, sync::OnceLock, time::Duration};

use anyhow::{Context, bail};
use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_otlp::{
    SpanExporter, WithHttpConfig, WithTonicConfig,
    tonic_types::transport::{Certificate, ClientTlsConfig, Identity},
};
use opentelemetry_sdk::{
    Resource,
    trace::{SdkTracer, SdkTracerProvider},
};

/// How long a dead collector can delay an exit.
const FLUSH_DEADLINE: Duration = Duration::from_secs(1);

pub(super) struct Tracing {
    pub tracer: SdkTracer,
    /// Also export reconciles that change nothing.
    pub unchanged: bool,
    provider: SdkTracerProvider,
}

static TRACING: OnceLock<Tracing> = OnceLock::new();

/// `None` while no collector is configured.
pub(super) fn tracing() -> Option<&'static Tracing> {
    TRACING.get()
}

/// Starts exporting, if the environment asks for it. Call it where blocking is allowed, inside
/// the runtime. Spans go through a bounded buffer to a thread of their own, so a dead collector
/// holds up nothing.
pub fn start(unchanged: bool) -> anyhow::Result<()> {
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok(());
    }
    match variable("OTEL_TRACES_EXPORTER").as_deref() {
        None if setting("ENDPOINT").is_some() => {}
        None | Some("none") => return Ok(()),
        Some("otlp") => {}
        Some(other) => bail!("OTEL_TRACES_EXPORTER is {other:?}: use otlp or none"),
    }
    let tls = TlsFiles::read()?;
    let exporter = match setting("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => over_http(&tls),
        Some("grpc") => over_grpc(tls),
        Some(other) => bail!("OTEL_EXPORTER_OTLP_PROTOCOL is {other:?}: use http/protobuf or grpc"),
    };
    let exporter = exporter.context("cannot export traces: check the OTEL_* variables")?;
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(exporter)
        .with_resource(resource())
        .build();
    TRACING.get_or_init(|| Tracing { tracer: provider.tracer("weir"), unchanged, provider });
    Ok(())
}

/// Sends the spans that are still buffered.
pub fn flush() {
    if let Some(Err(error)) = tracing().map(|it| it.provider.shutdown_with_timeout(FLUSH_DEADLINE))
    {
        tracing::warn!(%error, "the last spans were not exported");
    }
}

fn resource() -> Resource {
    let named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| {
            all.split(',').any(|pair| pair.trim_start().starts_with("service.name="))
        });
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    let resource = Resource::builder().with_attribute(version);
    if named { resource } else { resource.with_service_name("weir") }.build()
}

fn over_http(tls: &TlsFiles) -> anyhow::Result<SpanExporter> {
    let millis = setting("TIMEOUT").and_then(|text| text.parse().ok()).unwrap_or(10_000);
    let mut client = reqwest::blocking::Client::builder().timeout(Duration::from_millis(millis));
    if let Some(authority) = &tls.authority {
        client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(authority)?);
    } else if !is_https() {
        // An image without system roots must still reach a plain collector.
        client = client.tls_certs_only([]);
    }
    if let Some((certificate, key)) = &tls.identity {
        let pem = [certificate.as_slice(), b"\n", key].concat();
        client = client.identity(reqwest::Identity::from_pem(&pem)?);
    }
    Ok(SpanExporter::builder().with_http().with_http_client(client.build()?).build()?)
}

fn over_grpc(tls: TlsFiles) -> anyhow::Result<SpanExporter> {
    let mut exporter = SpanExporter::builder().with_tonic();
    if is_https() {
        let mut config = match tls.authority {
            Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some((certificate, key)) = tls.identity {
            config = config.identity(Identity::from_pem(certificate, key));
        }
        exporter = exporter.with_tls_config(config);
    }
    Ok(exporter.build()?)
}

/// An endpoint without a scheme uses TLS unless `INSECURE` says otherwise.
fn is_https() -> bool {
    setting("ENDPOINT").is_some_and(|endpoint| match endpoint.split_once("://") {
        Some((scheme, _)) => scheme.eq_ignore_ascii_case("https"),
        None => !setting("INSECURE").is_some_and(|value| value.eq_ignore_ascii_case("true")),
    })
}

struct TlsFiles {
    authority: Option<Vec<u8>>,
    identity: Option<(Vec<u8>, Vec<u8>)>,
}

impl TlsFiles {
    fn read() -> anyhow::Result<Self> {
        let read = |name: &str| {
            let read = |path: String| {
                fs::read(&path)
                    .with_context(|| format!("cannot read {path} (OTEL_EXPORTER_OTLP_{name})"))
            };
            setting(name).map(read).transpose()
        };
        let identity = match (read("CLIENT_CERTIFICATE")?, read("CLIENT_KEY")?) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => bail!("set OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY together"),
        };
        Ok(Self { authority: read("CERTIFICATE")?, identity })
    }
}

/// An exporter setting. The one for traces wins over the general one.
fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

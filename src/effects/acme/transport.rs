//! HTTPS to an ACME server, with each reply bounded in size and time.

use std::{pin::Pin, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, header::RETRY_AFTER};
use http_body_util::{BodyExt, Limited};
use instant_acme::{BodyWrapper, BytesResponse, Error, HttpClient};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;

use super::Failure;
use crate::effects::patience;

const DEADLINE: Duration = Duration::from_secs(30);
const LARGEST_REPLY: usize = 256 << 10;

#[derive(Clone)]
pub struct Transport {
    client: reqwest::Client,
    /// That of the last reply. The library keeps it from its callers.
    retry_after: Arc<Mutex<Option<Duration>>>,
}

impl Transport {
    /// Without `roots` it trusts the system's.
    pub async fn new(roots: Option<&str>) -> Result<Self, Failure> {
        let roots = roots.map(String::from);
        // It reads the system's authorities from disk.
        let built = tokio::task::spawn_blocking(move || Self::build(roots.as_deref())).await;
        built.map_err(|it| Failure::passing(&it))?.map_err(|it| Failure::passing(&it))
    }

    fn build(roots: Option<&str>) -> reqwest::Result<Self> {
        let mut client = reqwest::Client::builder()
            .https_only(true)
            .redirect(reqwest::redirect::Policy::none())
            .timeout(DEADLINE);
        if let Some(roots) = roots {
            client =
                client.tls_certs_only(reqwest::Certificate::from_pem_bundle(roots.as_bytes())?);
        }
        Ok(Self { client: client.build()?, retry_after: Arc::default() })
    }

    pub fn retry_after(&self) -> Option<Duration> {
        *self.retry_after.lock()
    }

    async fn send(self, request: Request<BodyWrapper<Bytes>>) -> Result<BytesResponse, Error> {
        let other = |error: reqwest::Error| Error::Other(error.without_url().into());
        let (mut parts, body) = request.into_parts();
        // RFC 8555 asks for the client's name beside the library's.
        parts.headers.insert(http::header::USER_AGENT, http::HeaderValue::from_static(AGENT));
        let Ok(body) = body.collect().await;
        let request = Request::from_parts(parts, body.to_bytes()).try_into().map_err(other)?;
        *self.retry_after.lock() = None;
        let reply: http::Response<_> = self.client.execute(request).await.map_err(other)?.into();
        let (parts, body) = reply.into_parts();
        *self.retry_after.lock() = parts
            .headers
            .get(RETRY_AFTER)
            .and_then(|it| patience::retry_after(it.to_str().ok()?, Timestamp::now()));
        let body = Limited::new(body, LARGEST_REPLY).collect().await.map_err(Error::Other)?;
        Ok(BytesResponse { parts, body: Box::new(body.to_bytes()) })
    }
}

const AGENT: &str = concat!("weir/", env!("CARGO_PKG_VERSION"), " instant-acme/0.8");

impl HttpClient for Transport {
    fn request(
        &self,
        request: Request<BodyWrapper<Bytes>>,
    ) -> Pin<Box<dyn Future<Output = Result<BytesResponse, Error>> + Send>> {
        Box::pin(self.clone().send(request))
    }
}

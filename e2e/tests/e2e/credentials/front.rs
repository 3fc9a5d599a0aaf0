//! A reverse proxy before an API server, as Rancher, a load balancer or `kubectl proxy` is.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use anyhow::{Context, Result};
use http::{Request, Response, Version, header};
use hyper::{body::Incoming, service::service_fn};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::{encoded, kubeconfig};
use crate::bed::Cluster;

#[derive(Clone, Copy, Default)]
pub struct Manner {
    /// Serves plain HTTP.
    pub plain: bool,
    /// Serves only the paths under this one.
    pub prefix: &'static str,
    /// The only name in its certificate. Default: its address.
    pub name: Option<&'static str>,
    pub admits: Admits,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Admits {
    /// Passes the caller's token on.
    #[default]
    Tokens,
    /// Supplies the token for a caller that has a certificate from [`Front::certify`].
    Certificates,
    /// Supplies the token for every caller.
    Anyone,
}

pub struct Front {
    url: String,
    authority: CertifiedIssuer<'static, KeyPair>,
    route: Arc<Route>,
    _server: AbortOnDropHandle<()>,
}

struct Route {
    manner: Manner,
    target: SocketAddr,
    token: String,
    client: Client<HttpsConnector<HttpConnector>, Incoming>,
    stalled: watch::Sender<bool>,
}

impl Front {
    pub async fn start(cluster: &Cluster, manner: Manner) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "front CA");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        let acceptor = acceptor(&authority, manner)?;
        let route = Arc::new(Route::new(cluster, manner)?);
        let shared = Arc::clone(&route);
        let (address, server) = listen(move |stream| {
            let (route, acceptor) = (Arc::clone(&shared), acceptor.clone());
            async move {
                if manner.plain {
                    route.serve(stream).await
                } else {
                    route.serve(acceptor.accept(stream).await?).await
                }
            }
        })
        .await?;
        let scheme = if manner.plain { "http" } else { "https" };
        let url = format!("{scheme}://{address}{}", manner.prefix);
        Ok(Self { url, authority, route, _server: server })
    }

    /// A kubeconfig that leads here, and trusts this server.
    pub fn kubeconfig(&self, user: &Value) -> Value {
        let authority = encoded(self.authority.pem());
        kubeconfig(&json!({"server": self.url, "certificate-authority-data": authority}), user)
    }

    /// A client certificate for this key, in PEM.
    pub fn certify(&self, key: &KeyPair) -> Result<String> {
        Ok(CertificateParams::default().signed_by(key, &self.authority)?.pem())
    }

    /// While stalled, it shakes hands and answers pings, but no new request.
    pub fn set_stalled(&self, stalled: bool) {
        self.route.stalled.send_replace(stalled);
    }
}

impl Route {
    fn new(cluster: &Cluster, manner: Manner) -> Result<Self> {
        let tls = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots(&cluster.plane.ca_pem())?)
            .with_no_client_auth();
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_only().enable_http2().build();
        Ok(Self {
            manner,
            target: cluster.plane.address(),
            token: cluster.plane.token(cluster.user),
            client: Client::builder(TokioExecutor::new()).http2_only(true).build(connector),
            stalled: watch::Sender::new(false),
        })
    }

    async fn serve(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<()> {
        let service = service_fn(move |request| Arc::clone(&self).forward(request));
        let server = auto::Builder::new(TokioExecutor::new());
        server
            .serve_connection(TokioIo::new(stream), service)
            .await
            .map_err(anyhow::Error::from_boxed)
    }

    async fn forward(
        self: Arc<Self>,
        mut request: Request<Incoming>,
    ) -> Result<Response<Incoming>> {
        self.stalled.subscribe().wait_for(|stalled| !stalled).await?;
        let path = request.uri().path_and_query().context("no path")?.as_str();
        let path = path.strip_prefix(self.manner.prefix).context("outside the prefix")?;
        *request.uri_mut() = format!("https://{}{path}", self.target).parse()?;
        *request.version_mut() = Version::HTTP_2;
        request.headers_mut().remove(header::HOST);
        if self.manner.admits != Admits::Tokens {
            let bearer = format!("Bearer {}", self.token).parse()?;
            request.headers_mut().insert(header::AUTHORIZATION, bearer);
        }
        Ok(self.client.request(request).await?)
    }
}

/// Runs `handle` for each connection to a new port on loopback, until the handle is dropped.
pub async fn listen<F>(
    handle: impl Fn(TcpStream) -> F + Send + 'static,
) -> Result<(SocketAddr, AbortOnDropHandle<()>)>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let server = tokio::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            connections.spawn(handle(stream));
        }
    });
    Ok((address, AbortOnDropHandle::new(server)))
}

fn acceptor(authority: &CertifiedIssuer<'static, KeyPair>, manner: Manner) -> Result<TlsAcceptor> {
    let key = KeyPair::generate()?;
    let names = [manner.name.unwrap_or("127.0.0.1").to_owned()];
    let certificate = CertificateParams::new(names)?.signed_by(&key, authority)?;
    let verifier = if manner.admits == Admits::Certificates {
        WebPkiClientVerifier::builder_with_provider(roots(&authority.pem())?, provider()).build()?
    } else {
        WebPkiClientVerifier::no_client_auth()
    };
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![certificate.der().clone()], key)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(Arc::new(config).into())
}

fn roots(pem: &str) -> Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(pem.as_bytes())?)?;
    Ok(Arc::new(roots))
}

#[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

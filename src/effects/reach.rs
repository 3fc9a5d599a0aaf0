//! Which addresses the hub may connect to for a host that a stranger chose, and how it keeps to them.

use std::{
    future::ready,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use ipnet::IpNet;
use reqwest::{
    Client, ClientBuilder, Response, Url,
    dns::{Addrs, Name, Resolve, Resolving},
    header::LOCATION,
    redirect,
};

use super::dns::{Dns, Outage};
use crate::api::{address, hostname::Hostname};

/// Why there is no body. A tenant reads this, so it holds nothing of a reply but its status.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Miss {
    #[error(transparent)]
    Outage(#[from] Outage),
    #[error("the name has no address")]
    NoAddress,
    #[error("it leads to a loopback, link-local or private address, which the hub does not open")]
    Closed,
    #[error("the server could not be reached, or did not answer in time")]
    Unreachable,
    #[error("the server answered with status {0}")]
    Status(u16),
    #[error("the server redirects too often, or to a URL that is not allowed")]
    BadRedirect,
}

pub const MAX_REDIRECTS: usize = 5;
/// Shared between the addresses of a family, so that a dead one leaves time for the next.
pub const CONNECT_DEADLINE: Duration = Duration::from_secs(6);

#[derive(Clone)]
pub struct Reach {
    pub dns: Dns,
    opened: Arc<[IpNet]>,
}

/// Who chose a host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chooser {
    /// By a flag. It may be anywhere.
    Operator,
    /// A tenant, or a reply.
    Stranger,
}

/// A name or an address, with a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Server {
    pub host: String,
    pub port: u16,
}

impl Reach {
    pub fn new(dns: Dns, opened: &[IpNet]) -> Self {
        Self { dns, opened: opened.into() }
    }

    /// Those of a name or an address that may be dialled; at least one.
    pub async fn addresses(&self, host: &str, chooser: Chooser) -> Result<Vec<IpAddr>, Miss> {
        let mut addresses = if let Some(address) = literal(host) {
            vec![address]
        } else {
            let name = Hostname::exact(host).ok_or(Miss::NoAddress)?;
            let found = self.dns.addresses(&name).await?;
            // Whether a name exists inside the hub's cluster is not for a stranger to learn.
            if found.is_empty() && (chooser == Chooser::Operator || name.is_public()) {
                return Err(Miss::NoAddress);
            }
            found
        };
        if chooser == Chooser::Stranger {
            addresses.retain(|it| !address::is_closed(*it, &self.opened));
        }
        if addresses.is_empty() { Err(Miss::Closed) } else { Ok(addresses) }
    }
}

impl Server {
    /// From `host` or `host:port`.
    pub fn parse(text: &str, usual_port: u16) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if literal(text).is_none() => (host, port.parse().ok()?),
            _ => (text, usual_port),
        };
        let address = literal(host).map(|it| it.to_string());
        let host = address.or_else(|| Hostname::exact(host).map(|it| it.to_string()))?;
        (port != 0).then_some(Self { host, port })
    }

    pub fn of(url: &Url) -> Option<Self> {
        Self::parse(url.host_str()?, url.port_or_known_default()?)
    }
}

fn literal(host: &str) -> Option<IpAddr> {
    host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(host).parse().ok()
}

/// Gives the addresses that were checked, because a second lookup could give others.
struct Pinned(Vec<IpAddr>);

impl Resolve for Pinned {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses = self.0.clone().into_iter().map(|it| SocketAddr::new(it, 0));
        Box::pin(ready(Ok(Box::new(addresses) as Addrs)))
    }
}

/// For one request to `addresses`. A proxy or a redirect would take it past the check.
pub fn client(addresses: Vec<IpAddr>) -> ClientBuilder {
    Client::builder()
        .dns_resolver(Pinned(addresses))
        .no_proxy()
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_DEADLINE)
        .user_agent(concat!("weir/", env!("CARGO_PKG_VERSION")))
}

pub fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().is_none()
}

/// Where it redirects to, if it does.
pub fn redirection(response: &Response) -> Result<Option<Url>, Miss> {
    if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
        return Ok(None);
    }
    let location = response.headers().get(LOCATION).and_then(|it| it.to_str().ok());
    let target = location.and_then(|it| response.url().join(it).ok());
    target.filter(is_web).map(Some).ok_or(Miss::BadRedirect)
}

/// The body, up to `most` bytes. The rest is never read.
pub async fn beginning(mut response: Response, most: usize) -> Result<Vec<u8>, Miss> {
    let mut body = vec![];
    while body.len() < most
        && let Some(chunk) = response.chunk().await.map_err(|_| Miss::Unreachable)?
    {
        body.extend(chunk.iter().take(most - body.len()));
    }
    Ok(body)
}

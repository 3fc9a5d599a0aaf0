//! Fetches a token from a server that is not trusted.

#[cfg(test)]
mod tests;

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use reqwest::{RequestBuilder, Response, Url, header::HOST};
use tokio::time::timeout;

use super::reach::{self, Chooser, MAX_REDIRECTS, Miss, Reach};
use crate::api::hostname::Hostname;

/// For a whole fetch, with its lookups and redirects.
const DEADLINE: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 1024;

#[derive(Clone)]
pub struct Web(Reach);

impl Web {
    pub(super) fn new(reach: Reach) -> Self {
        Self(reach)
    }

    /// The first KiB at `http://host:port/path`, by the address rules.
    pub async fn fetch(&self, host: &Hostname, port: u16, path: &str) -> Result<Vec<u8>, Miss> {
        let mut url = url(&format!("{host}:{port}"), path)?;
        in_time(async {
            for _ in 0..=MAX_REDIRECTS {
                let host = url.host_str().unwrap_or_default();
                let addresses = self.0.addresses(host, Chooser::Stranger).await?;
                let response = send(get(addresses, url)?).await?;
                let Some(next) = reach::redirection(&response)? else {
                    return body(response).await;
                };
                if !next.port_or_known_default().is_some_and(|it| [80, 443, port].contains(&it)) {
                    break;
                }
                url = next;
            }
            Err(Miss::BadRedirect)
        })
        .await
    }

    /// The same from `address`, which is not checked and so must not be a tenant's choice.
    /// `Host` has no port, as from a client that came by port 80.
    pub async fn fetch_at(
        &self,
        address: IpAddr,
        port: u16,
        host: &Hostname,
        path: &str,
    ) -> Result<Vec<u8>, Miss> {
        let url = url(&SocketAddr::new(address, port).to_string(), path)?;
        let request = get(vec![address], url)?.header(HOST, host.as_str());
        in_time(async { body(send(request).await?).await }).await
    }
}

fn url(authority: &str, path: &str) -> Result<Url, Miss> {
    let path = path.strip_prefix('/').unwrap_or(path);
    Url::parse(&format!("http://{authority}/{path}")).map_err(|_| Miss::NoAddress)
}

/// Takes any certificate: the fetch began in plain text, and the host may have no valid one yet.
fn get(addresses: Vec<IpAddr>, url: Url) -> Result<RequestBuilder, Miss> {
    let client = reach::client(addresses).tls_danger_accept_invalid_certs(true).build();
    Ok(client.map_err(|_| Miss::Unreachable)?.get(url))
}

async fn send(request: RequestBuilder) -> Result<Response, Miss> {
    request.send().await.map_err(|_| Miss::Unreachable)
}

async fn body(response: Response) -> Result<Vec<u8>, Miss> {
    match response.status().as_u16() {
        200 => reach::beginning(response, MAX_BYTES).await,
        status => Err(Miss::Status(status)),
    }
}

async fn in_time(fetch: impl Future<Output = Result<Vec<u8>, Miss>>) -> Result<Vec<u8>, Miss> {
    timeout(DEADLINE, fetch).await.unwrap_or(Err(Miss::Unreachable))
}

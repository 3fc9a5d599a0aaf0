//! One question to one server: guarded, paced, and bounded in size and time.

use std::{net::IpAddr, time::Duration};

use k8s_openapi::jiff::Timestamp;
use reqwest::{
    Client, Response, Url,
    header::{ACCEPT, RETRY_AFTER},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::spawn_blocking,
    time::{Instant, timeout, timeout_at},
};

use super::{
    Failure,
    pace::{Pace, USUAL_REST},
};
use crate::effects::reach::{self, CONNECT_DEADLINE, Chooser, MAX_REDIRECTS, Miss, Reach, Server};

const REPLY_DEADLINE: Duration = Duration::from_secs(15);
const MAX_JSON_BYTES: usize = 1 << 20;
const MAX_TEXT_BYTES: usize = 128 << 10;

pub struct Line {
    pub reach: Reach,
    pub pace: Pace,
}

impl From<Miss> for Failure {
    fn from(miss: Miss) -> Self {
        Self::new(miss)
    }
}

impl Line {
    pub fn new(reach: Reach) -> Self {
        Self { reach, pace: Pace::default() }
    }

    /// The body at `url`, or `None` for status 404. `chooser` chose the URL, but no redirect.
    pub async fn get(
        &self,
        mut url: Url,
        mut chooser: Chooser,
    ) -> Result<Option<Vec<u8>>, Failure> {
        for _ in 0..=MAX_REDIRECTS {
            let server = Server::of(&url).ok_or(Miss::NoAddress)?;
            let is_tls = url.scheme() == "https";
            let client = client(self.reach.addresses(&server.host, chooser).await?, is_tls).await?;
            self.pace.turn(&server).await?;
            let deadline = Instant::now() + REPLY_DEADLINE;
            let request = client.get(url).header(ACCEPT, "application/rdap+json, application/json");
            let response = by(deadline, request.send()).await?;
            match reach::redirection(&response)? {
                Some(next) if is_tls && next.scheme() != "https" => break,
                Some(next) => (url, chooser) = (next, Chooser::Stranger),
                None => return self.body(&server, response, deadline).await,
            }
        }
        Err(Miss::BadRedirect.into())
    }

    async fn body(
        &self,
        server: &Server,
        response: Response,
        deadline: Instant,
    ) -> Result<Option<Vec<u8>>, Failure> {
        let header = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok());
        let wait =
            header.and_then(|it| crate::effects::patience::retry_after(it, Timestamp::now()));
        match (response.status().as_u16(), wait) {
            (200, _) => {
                let body = by(deadline, reach::beginning(response, MAX_JSON_BYTES + 1)).await?;
                within(MAX_JSON_BYTES, body).map(Some)
            }
            (404, _) => Ok(None),
            (429, None) => Err(self.pace.rest(server, USUAL_REST)),
            (_, Some(wait)) => Err(self.pace.rest(server, wait)),
            (status, None) => Err(Miss::Status(status).into()),
        }
    }

    /// WHOIS: one line out, and text back until the server closes. It names no character set.
    pub async fn ask(
        &self,
        server: &Server,
        chooser: Chooser,
        query: &str,
    ) -> Result<String, Failure> {
        let addresses = self.reach.addresses(&server.host, chooser).await?;
        self.pace.turn(server).await?;
        let mut reply = vec![];
        let exchange = async {
            let mut stream = connect(&addresses, server.port).await?;
            stream.write_all(format!("{query}\r\n").as_bytes()).await?;
            stream.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut reply).await
        };
        by(Instant::now() + REPLY_DEADLINE, exchange).await?;
        Ok(String::from_utf8(within(MAX_TEXT_BYTES, reply)?)
            .unwrap_or_else(|latin1| latin1.as_bytes().iter().copied().map(char::from).collect()))
    }
}

/// Off the runtime's threads, because it reads the system's certificate authorities.
async fn client(addresses: Vec<IpAddr>, is_tls: bool) -> Result<Client, Failure> {
    let builder = reach::client(addresses);
    let built = if is_tls {
        spawn_blocking(|| builder.build().ok()).await.ok().flatten()
    } else {
        builder.tls_certs_only([]).build().ok()
    };
    built.ok_or_else(|| Failure::new("the hub has no certificate authorities"))
}

async fn connect(addresses: &[IpAddr], port: u16) -> std::io::Result<TcpStream> {
    let share = CONNECT_DEADLINE / if addresses.len() > 1 { 2 } else { 1 };
    for &address in addresses {
        if let Ok(Ok(stream)) = timeout(share, TcpStream::connect((address, port))).await {
            return Ok(stream);
        }
    }
    Err(std::io::ErrorKind::NotConnected.into())
}

/// The cause goes to the log alone: it has addresses, and differs between tries.
async fn by<T, E: std::fmt::Debug>(
    deadline: Instant,
    step: impl Future<Output = Result<T, E>>,
) -> Result<T, Miss> {
    timeout_at(deadline, step).await.map_err(|_| Miss::Unreachable)?.map_err(|error| {
        tracing::debug!(?error, "a registration lookup failed");
        Miss::Unreachable
    })
}

fn within(most: usize, reply: Vec<u8>) -> Result<Vec<u8>, Failure> {
    if reply.len() > most { Err(Failure::new("the reply is too long")) } else { Ok(reply) }
}

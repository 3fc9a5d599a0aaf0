//! A network path that can go silent.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::Result;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

use crate::listener::serve;

/// A TCP proxy on loopback. It runs on the runtime that started it; dropping it closes all sockets.
pub struct Proxy {
    address: SocketAddr,
    state: Arc<State>,
    _server: AbortOnDropHandle<()>,
}

struct State {
    target: SocketAddr,
    frozen: watch::Sender<bool>,
    open: AtomicUsize,
    total: AtomicUsize,
}

impl Proxy {
    /// Starts to forward to `target`, usually [`crate::Plane::address`].
    pub async fn start(target: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let state = Arc::new(State {
            target,
            frozen: watch::Sender::new(false),
            open: AtomicUsize::new(0),
            total: AtomicUsize::new(0),
        });
        Ok(Self {
            address: listener.local_addr()?,
            state: Arc::clone(&state),
            _server: serve(listener, move |client| Arc::clone(&state).count(client)),
        })
    }

    #[must_use]
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Forwards nothing from now on, not even a close. Sockets stay open and new ones are accepted.
    pub fn freeze(&self) {
        self.state.frozen.send_replace(true);
    }

    /// Forwards again, starting with what was held back.
    pub fn thaw(&self) {
        self.state.frozen.send_replace(false);
    }

    /// One that a client closes during a freeze counts as open until the thaw.
    #[must_use]
    pub fn open_connections(&self) -> usize {
        self.state.open.load(Ordering::SeqCst)
    }

    #[must_use]
    pub fn total_connections(&self) -> usize {
        self.state.total.load(Ordering::SeqCst)
    }
}

impl State {
    async fn count(self: Arc<Self>, client: TcpStream) {
        self.total.fetch_add(1, Ordering::SeqCst);
        self.open.fetch_add(1, Ordering::SeqCst);
        // A failure on one side reaches the other as a closed socket.
        let _ = self.forward(client).await;
        self.open.fetch_sub(1, Ordering::SeqCst);
    }

    async fn forward(&self, mut client: TcpStream) -> io::Result<()> {
        self.thawed().await;
        let mut server = TcpStream::connect(self.target).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (from_client, to_client) = client.split();
        let (from_server, to_server) = server.split();
        let outcome =
            tokio::try_join!(self.pump(from_client, to_server), self.pump(from_server, to_client));
        self.thawed().await;
        outcome.map(drop)
    }

    async fn pump(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        let mut buffer = vec![0; 32 * 1024];
        loop {
            let length = from.read(&mut buffer).await?;
            self.thawed().await;
            if length == 0 {
                return to.shutdown().await;
            }
            to.write_all(&buffer[..length]).await?;
        }
    }

    async fn thawed(&self) {
        // This cannot fail while `self` holds the sender.
        let _ = self.frozen.subscribe().wait_for(|frozen| !frozen).await;
    }
}

//! A proxy that ends TLS, and so can make single requests, replies and watch events go wrong.

mod call;
mod fault;
mod relay;

use std::{
    collections::HashMap,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

pub use self::{
    call::{Action, Call},
    fault::{Fault, Injection},
};
use self::{fault::Rules, relay::Relay};
use crate::{Plane, eventually, listener::serve};

/// Stands before one plane, with a certificate from the plane's own authority. Tokens pass through
/// it, and client certificates do not.
///
/// It runs on the runtime that started it; dropping it closes all sockets.
pub struct Interceptor {
    address: SocketAddr,
    state: Arc<State>,
    _server: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    rules: Rules,
    calls: Mutex<Vec<Call>>,
    /// By resource.
    downloaded: Mutex<HashMap<String, usize>>,
    writes: TaskTracker,
    /// Each open connection or watch ends with the token that was here when it began.
    connections: Mutex<CancellationToken>,
    watches: Mutex<CancellationToken>,
}

impl Interceptor {
    pub async fn start(plane: &Plane) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let state = Arc::<State>::default();
        let relay = Relay::new(plane, Arc::clone(&state))?;
        Ok(Self {
            address: listener.local_addr()?,
            state,
            _server: serve(listener, move |stream| relay.clone().serve(stream)),
        })
    }

    #[must_use]
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Brings `fault` on the calls that `chooses` accepts, until the result is dropped.
    /// If several accept a call, the oldest has it.
    pub fn inject(
        &self,
        fault: Fault,
        chooses: impl FnMut(&Call) -> bool + Send + 'static,
    ) -> Injection {
        self.state.rules.add(fault, Box::new(chooses))
    }

    /// Ends every open watch as a server does whose history has moved on: with 410 Gone.
    pub fn expire_watches(&self) {
        std::mem::take(&mut *self.state.watches.lock()).cancel();
    }

    /// Closes every open connection without a word. New ones are accepted.
    pub fn cut_connections(&self) {
        std::mem::take(&mut *self.state.connections.lock()).cancel();
    }

    /// Every request that has come, oldest first, whatever became of it.
    #[must_use]
    pub fn calls(&self) -> Vec<Call> {
        self.state.calls.lock().clone()
    }

    /// How many bytes the server has sent in reply to calls for a resource, such as `secrets`.
    #[must_use]
    pub fn downloaded(&self, resource: &str) -> usize {
        self.state.downloaded.lock().get(resource).copied().unwrap_or_default()
    }

    /// Waits until no write is held or with the server. One goes on when its sender has gone.
    pub async fn writes_ended(&self) -> Result<()> {
        eventually("the writes end", || async {
            ensure!(self.state.writes.is_empty(), "{} are under way", self.state.writes.len());
            Ok(())
        })
        .await
    }
}

//! The etcd that all planes of this process share.

use std::{
    process::Command,
    sync::{Arc, Weak},
};

use anyhow::Result;
use tempfile::TempDir;
use tokio::{net::TcpStream, sync::Mutex};

use crate::{
    port::Port,
    process::{Process, scratch_dir},
    tools,
};

static SHARED: Mutex<Weak<Etcd>> = Mutex::const_new(Weak::new());

/// Runs for as long as any plane holds it.
pub(super) struct Etcd {
    process: Process,
    client: Port,
    _peer: Port,
    _folder: TempDir,
}

impl Etcd {
    pub(super) async fn shared() -> Result<Arc<Self>> {
        let mut shared = SHARED.lock().await;
        if let Some(etcd) = shared.upgrade() {
            return Ok(etcd);
        }
        let etcd = Arc::new(Self::spawn()?);
        let listens = || async { Ok(TcpStream::connect(etcd.client.address()).await?) };
        etcd.process.until("etcd listens", listens).await?;
        *shared = Arc::downgrade(&etcd);
        Ok(etcd)
    }

    pub(super) fn url(&self) -> String {
        url(&self.client)
    }

    fn spawn() -> Result<Self> {
        let folder = scratch_dir("etcd")?;
        let (client, peer) = (Port::reserve()?, Port::reserve()?);
        let mut command = Command::new(tools::program("etcd")?);
        command
            .current_dir(&folder)
            .args(["--data-dir=data", "--unsafe-no-fsync"])
            .arg("--experimental-watch-progress-notify-interval=200ms")
            .args(["--listen-client-urls", &url(&client)])
            .args(["--advertise-client-urls", &url(&client)])
            .args(["--listen-peer-urls", &url(&peer)])
            .args(["--initial-advertise-peer-urls", &url(&peer)])
            .arg(format!("--initial-cluster=default={}", url(&peer)));
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        Ok(Self {
            process: Process::spawn(&mut command, &folder.path().join("etcd.log"))?,
            client,
            _peer: peer,
            _folder: folder,
        })
    }
}

fn url(port: &Port) -> String {
    format!("http://{}", port.address())
}

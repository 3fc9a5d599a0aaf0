//! The etcd under a plane. All planes of this process share one, but those that can be restored.

use std::{
    process::Command,
    sync::{Arc, Weak},
};

use anyhow::Result;
use tempfile::TempDir;
use tokio::{net::TcpStream, sync::Mutex};

use crate::{
    port::Port,
    process::{Output, Process, scratch_dir},
    tools,
};

static SHARED: Mutex<Weak<Etcd>> = Mutex::const_new(Weak::new());

/// Runs for as long as any plane holds it.
pub(super) struct Etcd {
    process: Process,
    client: Port,
    peer: Port,
    folder: TempDir,
}

/// A snapshot of etcd, from [`crate::Plane::backup`].
pub struct Backup(TempDir);

impl Etcd {
    pub(super) async fn shared() -> Result<Arc<Self>> {
        let mut shared = SHARED.lock().await;
        if let Some(etcd) = shared.upgrade() {
            return Ok(etcd);
        }
        let etcd = Arc::new(Self::start().await?);
        *shared = Arc::downgrade(&etcd);
        Ok(etcd)
    }

    pub(super) async fn start() -> Result<Self> {
        let folder = scratch_dir("etcd")?;
        let (client, peer) = (Port::reserve()?, Port::reserve()?);
        Ok(Self { process: serve(&folder, &client, &peer).await?, client, peer, folder })
    }

    pub(super) fn url(&self) -> String {
        url(&self.client)
    }

    pub(super) async fn backup(&self) -> Result<Backup> {
        let folder = scratch_dir("backup")?;
        etcdctl(&folder, &["--endpoints", &self.url(), "snapshot", "save", "snapshot"]).await?;
        Ok(Backup(folder))
    }

    pub(super) async fn restore(&mut self, Backup(folder): Backup) -> Result<()> {
        let peer = format!("--initial-advertise-peer-urls={}", url(&self.peer));
        let cluster = format!("--initial-cluster=default={}", url(&self.peer));
        etcdctl(&folder, &["snapshot", "restore", "snapshot", "--data-dir=data", &peer, &cluster])
            .await?;
        self.process.kill()?;
        self.process = serve(&folder, &self.client, &self.peer).await?;
        self.folder = folder;
        Ok(())
    }
}

async fn serve(folder: &TempDir, client: &Port, peer: &Port) -> Result<Process> {
    let mut command = Command::new(tools::program("etcd")?);
    command
        .current_dir(folder)
        .args(["--data-dir=data", "--unsafe-no-fsync"])
        .args(["--listen-client-urls", &url(client)])
        .args(["--advertise-client-urls", &url(client)])
        .args(["--listen-peer-urls", &url(peer)])
        .args(["--initial-advertise-peer-urls", &url(peer)])
        .arg(format!("--initial-cluster=default={}", url(peer)));
    if cfg!(target_arch = "aarch64") {
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    let process = Process::spawn(&mut command, &folder.path().join("etcd.log"))?;
    let listens = || async { Ok(TcpStream::connect(client.address()).await?) };
    process.until("etcd listens", listens).await?;
    Ok(process)
}

async fn etcdctl(folder: &TempDir, args: &[&str]) -> Result<()> {
    let mut command = Command::new(tools::program("etcdctl")?);
    // Its variables could name another etcd.
    command.env_clear().current_dir(folder).args(args);
    Output::of(&mut command).await?.success().map(drop)
}

fn url(port: &Port) -> String {
    format!("http://{}", port.address())
}

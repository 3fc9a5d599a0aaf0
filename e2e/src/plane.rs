//! A cluster without nodes: kube-apiserver, and kube-controller-manager if asked for.

mod audit;
mod etcd;
#[cfg(test)]
mod tests;
mod user;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Context, Result, ensure};
use http::Method;
use parking_lot::Mutex;
use rcgen::KeyPair;
use rustix::process::Signal;
use rustls::ClientConfig;
use tempfile::TempDir;
use tokio::sync::Semaphore;

use self::etcd::Etcd;
pub(crate) use self::user::{Credentials, WEIR_GROUP};
pub use self::{
    audit::{Verb, Write},
    etcd::Backup,
    user::User,
};
use crate::{
    Client,
    pki::Authority,
    port::Port,
    process::{Process, put, scratch_dir},
    tools,
};

/// The controllers that make Pods from Deployments and finish deletions.
pub const WORKLOAD_CONTROLLERS: &[&str] = &[
    "namespace",
    "garbagecollector",
    "serviceaccount",
    "deployment",
    "replicaset",
    "endpointslice",
];

const AUDIT_LOG: &str = "audit.log";
const SERVER_LOG: &str = "apiserver.log";
const TRACING: &str = "apiVersion: apiserver.config.k8s.io/v1beta1\nkind: TracingConfiguration\n";

/// A running control plane, stopped on drop.
///
/// It holds nothing of the runtime that started it, so tests can share one in a
/// `static tokio::sync::OnceCell`. Planes may have the same name.
pub struct Plane {
    name: String,
    // Fields drop in order: the servers stop before what they use goes.
    controller_manager: Option<Process>,
    api_server: Process,
    /// What started the API server.
    command: Command,
    etcd: Arc<Etcd>,
    port: Port,
    folder: TempDir,
    credentials: Credentials,
    tls: ClientConfig,
    audit: Mutex<audit::Log>,
}

impl Plane {
    /// Starts an API server alone. Nothing acts on its objects, and a deleted namespace lingers.
    pub async fn start(name: &str) -> Result<Self> {
        Self::start_current(name, Etcd::shared().await?, &[], None).await
    }

    /// Like [`Self::start`], without a watch cache. That halves its CPU at rest, and a new CRD is served at once.
    pub async fn start_uncached(name: &str) -> Result<Self> {
        Self::start_current(name, Etcd::shared().await?, &["--watch-cache=false"], None).await
    }

    /// Starts an API server of the oldest Kubernetes that Weir is tested with.
    pub async fn start_old(name: &str) -> Result<Self> {
        let program = tools::program_of("old-kubernetes", "kube-apiserver")?;
        Self::start_server(name, &program, Etcd::shared().await?, &[], None).await
    }

    /// Starts an API server on an etcd of its own, so that it can be restored.
    pub async fn start_restorable(name: &str) -> Result<Self> {
        Self::start_current(name, Arc::new(Etcd::start().await?), &[], None).await
    }

    /// Starts an API server that continues its callers' traces, and exports them by plain gRPC.
    pub async fn start_traced(name: &str, collector: SocketAddr) -> Result<Self> {
        Self::start_current(name, Etcd::shared().await?, &[], Some(collector)).await
    }

    async fn start_current(
        name: &str,
        etcd: Arc<Etcd>,
        flags: &[&str],
        collector: Option<SocketAddr>,
    ) -> Result<Self> {
        // That feature needs an etcd that reports every watch's progress, which triples a plane's CPU at rest.
        let flags = [flags, &["--feature-gates=SizeBasedListCostEstimate=false"]].concat();
        Self::start_server(name, &tools::program("kube-apiserver")?, etcd, &flags, collector).await
    }

    async fn start_server(
        name: &str,
        program: &Path,
        etcd: Arc<Etcd>,
        flags: &[&str],
        collector: Option<SocketAddr>,
    ) -> Result<Self> {
        // Dozens that started at once would all be slow, and could miss their deadline.
        static STARTING: Semaphore = Semaphore::const_new(4);
        let _turn = STARTING.acquire().await?;
        let folder = scratch_dir(name)?;
        let port = Port::reserve()?;
        let credentials = Credentials::new(name)?;
        let mut command = api_server(program, &folder, &port, &credentials, &etcd)?;
        command.args(flags);
        if let Some(collector) = collector {
            let config = format!("{TRACING}endpoint: {collector}\n");
            command.arg("--tracing-config-file").arg(put(&folder, "tracing.yaml", &config)?);
            command.env("OTEL_BSP_SCHEDULE_DELAY", "50");
        }
        let plane = Self {
            name: name.to_owned(),
            controller_manager: None,
            api_server: Process::spawn(&mut command, &folder.path().join(SERVER_LOG))?,
            command,
            etcd,
            port,
            folder,
            tls: credentials.authority.client_config()?,
            credentials,
            audit: Mutex::default(),
        };
        plane.ready().await?;
        Ok(plane)
    }

    async fn ready(&self) -> Result<()> {
        let client = self.client();
        let ready = || async {
            let readiness = client.request(Method::GET, "/readyz", None).await?;
            readiness.success()?;
            for namespace in ["kube-system", "default"] {
                client.require("v1", "Namespace", "", namespace).await?;
            }
            Ok(())
        };
        let what = format!("the API server of {} is ready", self.name);
        self.api_server.until(&what, ready).await
    }

    /// Starts an API server and these controllers, usually [`WORKLOAD_CONTROLLERS`].
    pub async fn start_with(name: &str, controllers: &[&str]) -> Result<Self> {
        Self::start(name).await?.with_controllers(controllers).await
    }

    pub async fn with_controllers(self, controllers: &[&str]) -> Result<Self> {
        ensure!(!controllers.is_empty(), "name at least one controller");
        let mut plane = self;
        let mut command = Command::new(tools::program("kube-controller-manager")?);
        command
            .current_dir(&plane.folder)
            .arg("--kubeconfig")
            .arg(plane.kubeconfig_file(User::ControllerManager)?)
            .args(["--secure-port=0", "--leader-elect=false"])
            .args(["--kube-api-qps=500", "--kube-api-burst=1000"])
            .arg("--service-account-private-key-file=sa.key")
            .arg("--root-ca-file=ca.crt")
            // Its default lies outside the folder, and is created on start.
            .arg("--flex-volume-plugin-dir=plugins")
            // This one's work shows that the controllers run.
            .arg(format!("--controllers=serviceaccount,{}", controllers.join(",")));
        let log = plane.folder.path().join("controller-manager.log");
        let process = Process::spawn(&mut command, &log)?;

        let client = plane.client();
        let working = || client.require("v1", "ServiceAccount", "default", "default");
        let what = format!("the controllers of {} run", plane.name);
        process.until(&what, working).await?;
        plane.controller_manager = Some(process);
        Ok(plane)
    }

    /// Takes a snapshot of etcd.
    pub async fn backup(&self) -> Result<Backup> {
        self.etcd.backup().await
    }

    /// Takes a plane from [`Self::start_restorable`] back in time: its objects, and the counter
    /// behind their resourceVersions.
    pub async fn restore(&mut self, backup: Backup) -> Result<()> {
        let etcd = Arc::get_mut(&mut self.etcd).context("other planes share this etcd")?;
        self.api_server.kill()?;
        etcd.restore(backup).await?;
        self.revive().await
    }

    /// Ends the API server by SIGKILL.
    pub fn kill(&self) -> Result<()> {
        self.api_server.kill()
    }

    /// Stops its servers by SIGSTOP, so that they take no CPU until [`Self::resume`].
    pub fn pause(&self) -> Result<()> {
        self.signal(Signal::STOP)
    }

    pub fn resume(&self) -> Result<()> {
        self.signal(Signal::CONT)
    }

    fn signal(&self, signal: Signal) -> Result<()> {
        self.controller_manager
            .iter()
            .chain([&self.api_server])
            .try_for_each(|it| it.signal(signal))
    }

    /// Starts an API server that was killed again, at the same address.
    pub async fn revive(&mut self) -> Result<()> {
        self.api_server = Process::spawn(&mut self.command, &self.folder.path().join(SERVER_LOG))?;
        self.ready().await
    }

    pub(crate) fn authority(&self) -> &Authority {
        &self.credentials.authority
    }

    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }

    #[must_use]
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// A new client for [`User::Admin`]. Use it within one runtime.
    #[must_use]
    pub fn client(&self) -> Client {
        self.client_as(User::Admin)
    }

    #[must_use]
    pub fn client_as(&self, user: User) -> Client {
        Client::new(self.address(), self.tls.clone(), &self.token(user))
    }

    #[must_use]
    pub fn token(&self, user: User) -> String {
        self.credentials.token(user)
    }

    /// The certificate that the server's own is signed with, in PEM.
    #[must_use]
    pub fn ca_pem(&self) -> String {
        self.credentials.authority.pem()
    }

    /// A kubeconfig with the user's token.
    #[must_use]
    pub fn kubeconfig(&self, user: User) -> String {
        self.kubeconfig_via(user, self.address())
    }

    /// A kubeconfig that reaches this plane at another address, such as a [`crate::Proxy`]'s.
    #[must_use]
    pub fn kubeconfig_via(&self, user: User, server: SocketAddr) -> String {
        self.credentials.token_kubeconfig(user, server)
    }

    /// A kubeconfig with a new client certificate in place of a token.
    pub fn certificate_kubeconfig(&self, user: User) -> Result<String> {
        self.certificate_kubeconfig_in(user, user.groups()[0])
    }

    /// The same, with `group` in place of the user's own.
    pub fn certificate_kubeconfig_in(&self, user: User, group: &str) -> Result<String> {
        self.credentials.certificate_kubeconfig(user, group, self.address())
    }

    /// [`Self::kubeconfig`] in a file that lasts as long as the plane.
    pub fn kubeconfig_file(&self, user: User) -> Result<PathBuf> {
        // Replaced in one step, since another test may be reading it.
        let draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        std::fs::write(&draft, self.kubeconfig(user))?;
        let path = self.folder.path().join(format!("{user}.kubeconfig"));
        draft.persist(&path)?;
        Ok(path)
    }

    /// Every mutating request of `user` that the server has finished, oldest first.
    ///
    /// A watcher can see a change a moment before its request is listed here.
    pub fn writes(&self, user: User) -> Result<Vec<Write>> {
        self.audit.lock().writes(&self.folder.path().join(AUDIT_LOG), user)
    }
}

/// Writes the API server's files into `folder`, and gives its command line.
fn api_server(
    program: &Path,
    folder: &TempDir,
    port: &Port,
    credentials: &Credentials,
    etcd: &Etcd,
) -> Result<Command> {
    // The number sets a plane's keys in etcd and its Services' addresses apart from all others.
    static NEXT: AtomicU32 = AtomicU32::new(1);
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    let octet = u8::try_from(number).context("this process has used all its service ranges")?;

    let serving = credentials.authority.server()?;
    let signing = KeyPair::generate()?;
    put(folder, "ca.crt", &credentials.authority.pem())?;
    put(folder, "server.crt", &serving.certificate)?;
    put(folder, "server.key", &serving.key)?;
    put(folder, "sa.key", &signing.serialize_pem())?;
    put(folder, "sa.pub", &signing.public_key_pem())?;
    put(folder, "tokens.csv", &credentials.token_file())?;
    put(folder, "audit.yaml", audit::POLICY)?;

    let mut command = Command::new(program);
    command.current_dir(folder).args([
        &format!("--etcd-servers={}", etcd.url()),
        &format!("--etcd-prefix=/plane-{number}/registry"),
        &format!("--service-cluster-ip-range=127.{octet}.0.0/16"),
        &format!("--secure-port={}", port.address().port()),
        "--allow-privileged",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--client-ca-file=ca.crt",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        &format!("--service-account-issuer=https://plane-{number}.localhost"),
        "--service-account-key-file=sa.pub",
        "--service-account-signing-key-file=sa.key",
        "--audit-policy-file=audit.yaml",
        &format!("--audit-log-path={AUDIT_LOG}"),
        "--audit-log-mode=blocking",
        // In megabytes. A rotated log would lose writes.
        "--audit-log-maxsize=100000",
    ]);
    Ok(command)
}

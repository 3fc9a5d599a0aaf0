//! A real Gateway API data plane for an edge.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Authority, Identity, Plane, User, Visit, hub,
    port::Port,
    process::{Process, put, scratch_dir},
    tools,
    weir::scrubbed,
};

const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";

const PLUGIN_FOLDER: &str = "plugins-local/src/weir.test/coraza";

/// The ports that stand for 80 and 443. Every edge uses the same two, at an address of its own.
#[derive(Clone)]
pub struct EntryPoints(Arc<[Port; 2]>);

impl EntryPoints {
    pub fn reserve() -> Result<Self> {
        Ok(Self(Arc::new([Port::reserve()?, Port::reserve()?])))
    }

    #[must_use]
    pub fn http(&self) -> u16 {
        self.0[0].address().port()
    }

    #[must_use]
    pub fn tls(&self) -> u16 {
        self.0[1].address().port()
    }

    /// The `ports` of an `EdgeClass`.
    #[must_use]
    pub fn of_class(&self) -> Value {
        json!([
            {"port": self.http(), "protocol": "HTTP"},
            {"port": self.tls(), "protocol": "HTTPS"},
            {"port": self.tls(), "protocol": "TLS"},
        ])
    }
}

/// A running Traefik, killed on drop.
pub struct Traefik {
    process: Process,
    ip: Ipv4Addr,
    ports: EntryPoints,
    _folder: TempDir,
}

impl Traefik {
    /// The name of its `GatewayClass`.
    pub const CLASS: &str = "traefik";
    pub const CONTROLLER: &str = "traefik.io/gateway-controller";
    /// Where the first and the second edge listen.
    pub const ADDRESSES: [Ipv4Addr; 2] = [Ipv4Addr::new(127, 0, 0, 2), Ipv4Addr::new(127, 0, 0, 3)];

    /// Makes its `GatewayClass`, without starting anything.
    pub async fn add_class(edge: &Plane) -> Result<()> {
        let class = json!({
            "apiVersion": GATEWAY_API,
            "kind": "GatewayClass",
            "metadata": {"name": Self::CLASS},
            "spec": {"controllerName": Self::CONTROLLER},
        });
        edge.client().create(&class).await.map(drop)
    }

    /// Serves the Gateways of `edge`, which has Gateway API's CRDs and no class [`Self::CLASS`].
    /// `trusted` stands for the system's authorities. With `has_plugin` the edge needs Traefik's CRDs,
    /// and a stand-in for Coraza's plugin gives each answer its directives in `X-Directives`.
    pub async fn start(
        edge: &Plane,
        ip: Ipv4Addr,
        ports: &EntryPoints,
        trusted: &Authority,
        has_plugin: bool,
    ) -> Result<Self> {
        ensure!(ip.is_loopback(), "{ip} is not on loopback");
        let client = edge.client();
        Self::add_class(edge).await?;

        let folder = scratch_dir("traefik")?;
        let mut command = scrubbed(&tools::program_of("gateway", "traefik")?);
        command.env("SSL_CERT_FILE", put(&folder, "trusted.pem", &trusted.pem())?);
        command.current_dir(&folder).env("KUBECONFIG", edge.kubeconfig_file(User::Admin)?).args([
            "--global.checknewversion=false",
            "--global.sendanonymoususage=false",
            "--log.nocolor=true",
            &format!("--entrypoints.web.address={ip}:{}", ports.http()),
            &format!("--entrypoints.websecure.address={ip}:{}", ports.tls()),
            "--providers.kubernetesgateway=true",
            &format!("--providers.kubernetesgateway.statusaddress.ip={ip}"),
            "--providers.providersthrottleduration=10ms",
        ]);
        command
            .arg(format!("--providers.file.filename={}", default_certificate(&folder)?.display()));
        if has_plugin {
            fs::create_dir_all(folder.path().join(PLUGIN_FOLDER))?;
            put(
                &folder,
                &format!("{PLUGIN_FOLDER}/.traefik.yml"),
                include_str!("traefik/plugin.yml"),
            )?;
            put(&folder, &format!("{PLUGIN_FOLDER}/plugin.go"), include_str!("traefik/plugin.go"))?;
            command.args([
                "--providers.kubernetescrd=true",
                "--experimental.localplugins.coraza.modulename=weir.test/coraza",
            ]);
        }
        let process = Process::spawn(&mut command, &folder.path().join("traefik.log"))?;
        let accepted = || async {
            let class = client.require(GATEWAY_API, "GatewayClass", "", Self::CLASS).await?;
            ensure!(hub::condition(&class, "Accepted")?["status"] == "True", "it has not yet");
            Ok(())
        };
        process.until(&format!("Traefik on {} accepts its class", edge.name()), accepted).await?;
        Ok(Self { process, ip, ports: ports.clone(), _folder: folder })
    }

    #[must_use]
    pub fn ip(&self) -> Ipv4Addr {
        self.ip
    }

    /// Sends SIGKILL, and returns once the process is gone.
    pub fn kill(&self) -> Result<()> {
        self.process.kill()
    }

    /// Sends one request on a new connection. [`Visit`] describes the answer.
    pub async fn send(&self, visit: &Visit) -> Result<Value> {
        let port = if visit.is_secure() { self.ports.tls() } else { self.ports.http() };
        visit.send(SocketAddr::from((self.ip, port))).await
    }

    /// Waits until `check` succeeds. A failure has the end of Traefik's log.
    pub async fn until<T, F>(&self, what: &str, check: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.process.until(&format!("{what} at {}", self.ip), check).await
    }
}

/// Without one, Traefik makes an RSA key at every change. Like that one, nobody trusts it.
fn default_certificate(folder: &TempDir) -> Result<PathBuf> {
    let Identity { certificate, key } = Authority::new("untrusted")?.site(&["default.invalid"])?;
    let pair = json!({"certFile": certificate, "keyFile": key});
    let config = json!({"tls": {"stores": {"default": {"defaultCertificate": pair}}}});
    put(folder, "default.yaml", &config.to_string())
}

//! The flags that say which Weir a command is about.

use crate::{api::id::is_dns_label, cluster::kubeconfig::Leeway, reconcile::Setup};

#[derive(clap::Args)]
pub struct SetupArgs {
    /// The name in the marks of this installation's copies. Keep it once there are some
    #[arg(long, env = "WEIR_INSTALLATION", default_value = "weir", value_name = "NAME", value_parser = dns_label)]
    installation: String,
    #[command(flatten)]
    leeway: Leeway,
}

impl SetupArgs {
    pub fn in_namespace(self, namespace: String) -> Setup {
        Setup { installation: self.installation, namespace, leeway: self.leeway }
    }
}

/// For a command whose `--namespace` is not Weir's.
#[derive(clap::Args)]
pub struct ControllerArgs {
    /// The controller's own namespace
    #[arg(long, env = "WEIR_NAMESPACE", default_value = "weir-system", value_name = "NAMESPACE", value_parser = dns_label)]
    weir_namespace: String,
    #[command(flatten)]
    setup: SetupArgs,
}

impl ControllerArgs {
    pub fn setup(self) -> Setup {
        self.setup.in_namespace(self.weir_namespace)
    }
}

pub fn dns_label(text: &str) -> Result<String, &'static str> {
    let valid = is_dns_label(text).then(|| text.to_owned());
    valid.ok_or("use at most 63 lower-case letters, digits and '-', with no '-' at either end")
}

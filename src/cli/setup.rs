//! The flags that say which Weir a command is about, and the values that several commands take.

use std::time::Duration;

use crate::{
    api::{
        duration,
        id::{ClusterName, is_dns_label},
    },
    cluster::kubeconfig::Leeway,
    reconcile::Setup,
};

#[derive(Clone, clap::Args)]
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

#[derive(clap::Args)]
pub struct NamespaceArgs {
    /// Weir's own namespace, where labelled Secrets register clusters
    #[arg(short, long, env = "WEIR_NAMESPACE", default_value = "weir-system", value_parser = dns_label)]
    pub namespace: String,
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

pub fn member_name(text: &str) -> Result<ClusterName, &'static str> {
    let name = ClusterName::new(&dns_label(text)?).filter(|name| !name.is_hub());
    name.ok_or("that is the hub's own name, and the hub is always a member")
}

pub fn dns_label(text: &str) -> Result<String, &'static str> {
    let valid = is_dns_label(text).then(|| text.to_owned());
    valid.ok_or("use at most 63 lower-case letters, digits and '-', with no '-' at either end")
}

/// A bare number is seconds.
pub fn timeout(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse::<u32>().ok().map(|it| Duration::from_secs(it.into()));
    seconds.or_else(|| duration::parse(text)).ok_or("give a duration, such as 90s or 1h30m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_a_duration_or_seconds() {
        assert_eq!(["90", "90s", "1m30s"].map(timeout), [Ok(Duration::from_secs(90)); 3]);
        assert!(["-1", "soon"].map(timeout).iter().all(Result::is_err));
    }
}

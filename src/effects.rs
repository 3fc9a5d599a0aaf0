//! What the hub asks of the world outside its clusters.

pub mod acme;
pub mod dns;
#[cfg(test)]
mod fakes;
mod options;
pub mod patience;
mod reach;
pub mod registration;
pub mod web;

pub use options::{Options, web_url};
pub use reach::Miss;

use self::{dns::Dns, reach::Reach, registration::Registrar, web::Web};

pub struct Lookups {
    pub dns: Dns,
    pub web: Web,
    /// `None` when registration lookups are turned off.
    pub registrar: Option<Registrar>,
    pub proof_port: u16,
}

impl Lookups {
    /// Sends nothing. A machine without a resolver or certificate authorities fails each lookup
    /// that needs them, so that a hub which makes none still starts.
    pub fn new(options: &Options) -> anyhow::Result<Self> {
        let dns = Dns::new(&options.dns_servers)?;
        let reach = Reach::new(dns.clone(), &options.proof_allow);
        let registrar = (!options.no_registration_lookups).then(|| {
            Registrar::new(
                reach.clone(),
                options.rdap_bootstrap.clone(),
                options.whois_root.clone(),
            )
        });
        Ok(Self { dns, web: Web::new(reach), registrar, proof_port: options.proof_port })
    }
}

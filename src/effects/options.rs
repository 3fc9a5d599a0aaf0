//! The flags that say whom the hub asks.

use std::net::{IpAddr, SocketAddr};

use clap::builder::BoolishValueParser;
use ipnet::IpNet;
use reqwest::Url;

use super::reach::{Server, is_web};

#[derive(clap::Args, Clone, Debug)]
// Clap names a group by its struct, and `weir run` flattens another `Options`.
#[group(id = "lookups")]
pub struct Options {
    /// The resolvers to ask about domains, as IP or IP:PORT [default: those of /etc/resolv.conf]
    #[arg(
        long = "dns-server",
        env = "WEIR_DNS_SERVER",
        value_delimiter = ',',
        value_parser = resolver,
        value_name = "ADDR"
    )]
    pub(super) dns_servers: Vec<SocketAddr>,
    /// The port at which a host's HTTP proof is fetched
    #[arg(
        long,
        env = "WEIR_PROOF_PORT",
        default_value = "80",
        value_parser = clap::value_parser!(u16).range(1..),
        value_name = "PORT"
    )]
    pub(super) proof_port: u16,
    /// Loopback, link-local or private ranges that proofs and registration lookups may reach
    #[arg(long, env = "WEIR_PROOF_ALLOW", value_delimiter = ',', value_name = "CIDR")]
    pub(super) proof_allow: Vec<IpNet>,
    /// The list of each top-level domain's RDAP server
    #[arg(
        long,
        env = "WEIR_RDAP_BOOTSTRAP",
        default_value = "https://data.iana.org/rdap/dns.json",
        value_parser = web_url,
        value_name = "URL"
    )]
    pub(super) rdap_bootstrap: Url,
    /// The WHOIS server that knows each top-level domain's
    #[arg(
        long,
        env = "WEIR_WHOIS_ROOT",
        default_value = "whois.iana.org:43",
        value_parser = whois,
        value_name = "HOST:PORT"
    )]
    pub(super) whois_root: Server,
    /// Ask neither RDAP nor WHOIS about a domain
    #[arg(long, env = "WEIR_NO_REGISTRATION_LOOKUPS", value_parser = BoolishValueParser::new())]
    pub(super) no_registration_lookups: bool,
}

fn resolver(text: &str) -> Result<SocketAddr, &'static str> {
    let bare = text.parse::<IpAddr>().map(|address| SocketAddr::new(address, 53));
    let address = bare.or_else(|_| text.parse()).ok().filter(|it| it.port() != 0);
    address.ok_or("expected an IP address, such as 192.0.2.1, 192.0.2.1:53 or [2001:db8::1]:53")
}

pub fn web_url(text: &str) -> Result<Url, &'static str> {
    Url::parse(text)
        .ok()
        .filter(is_web)
        .ok_or("it must start with http:// or https://, and have no user")
}

fn whois(text: &str) -> Result<Server, &'static str> {
    Server::parse(text, 43).ok_or("expected a host and a port, such as whois.iana.org:43")
}

#[cfg(test)]
mod tests {
    use crate::effects::{Lookups, fakes::options};

    #[test]
    fn flags_are_read_and_need_no_runtime() {
        let given = options("--dns-server 127.0.0.1,[::1]:54 --dns-server ::1").unwrap();
        let servers: Vec<_> = given.dns_servers.iter().map(ToString::to_string).collect();
        assert_eq!(servers, ["127.0.0.1:53", "[::1]:54", "[::1]:53"]);
        assert!(Lookups::new(&options("").unwrap()).unwrap().registrar.is_some());
        let off = options("--no-registration-lookups").unwrap();
        assert!(Lookups::new(&off).unwrap().registrar.is_none());
        for wrong in [
            "--dns-server dns.test",
            "--proof-port 0",
            "--proof-allow 10.0.0.1",
            "--rdap-bootstrap file:///dns.json",
            "--whois-root whois.test:0",
        ] {
            assert!(options(wrong).is_err(), "{wrong}");
        }
    }
}

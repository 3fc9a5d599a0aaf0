//! Which addresses and names a tenant may send an edge's proxy to. Pure.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use ipnet::IpNet;

use super::flaw::{Flaw, Why};
use crate::api::{address, class::Backends, hostname::Hostname};

#[derive(Debug)]
pub struct Guard {
    ranges: Vec<IpNet>,
    domains: Vec<Hostname>,
    cluster_domain: Hostname,
}

/// A host that has passed the guard.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    Address(IpAddr),
    Name(Hostname),
}

/// An `http` or `https` URL whose host has passed the guard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub is_tls: bool,
    pub host: Host,
    pub port: u16,
}

impl Guard {
    /// Fails with the field of `backends` that is at fault, and the cause.
    pub fn of(backends: &Backends) -> Result<Self, (&'static str, String)> {
        let range = |text: &String| {
            text.parse().map_err(|_| ("allow", format!("{text:?} is no CIDR, such as 10.1.0.0/16")))
        };
        let name = |field, text: &String| {
            Hostname::exact(text).ok_or_else(|| (field, format!("{text:?} is no domain")))
        };
        let domains = backends.allow_domains.iter().map(|it| name("allowDomains", it));
        Ok(Self {
            ranges: backends.allow.iter().map(range).collect::<Result<_, _>>()?,
            domains: domains.collect::<Result<_, _>>()?,
            cluster_domain: name("clusterDomain", &backends.cluster_domain)?,
        })
    }

    pub fn host(&self, text: &str) -> Result<Host, Flaw> {
        let closed = |what: &str| Err(Why::AddressNotAllowed.because(format!("{text:?} {what}")));
        let local = text.eq_ignore_ascii_case("localhost").then_some(Ipv4Addr::LOCALHOST.into());
        if let Some(address) = text.parse::<IpAddr>().ok().or(local).map(|it| it.to_canonical()) {
            if address::is_closed(address, &self.ranges) {
                return closed(
                    "is a loopback, link-local or private address, which the class does not open",
                );
            }
            return Ok(Host::Address(address));
        }
        let Some(name) = Hostname::exact(text) else {
            return closed("is neither an IP address nor a DNS name");
        };
        if name.is_within(self.cluster_domain.as_str()) || name.is_within("svc") {
            return closed("is a name inside the edge's own cluster");
        }
        // An edge's resolver completes `service.namespace`, so the last label has to be a real one.
        let is_opened = self.domains.iter().any(|domain| name.is_within(domain.as_str()));
        if name.as_str().contains('.') && (name.is_public() || is_opened) {
            return Ok(Host::Name(name));
        }
        closed("is no public name, and the class does not open its domain")
    }

    /// Also gives what follows the port, from its `/`, `?` or `#` on. An error never quotes a password.
    pub fn url<'a>(&self, text: &'a str) -> Result<(Endpoint, &'a str), Flaw> {
        let invalid = |what: &str| Why::UnsupportedValue.because(what);
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let is_tls = match &*scheme.to_ascii_lowercase() {
            "http" => false,
            "https" => true,
            _ => return Err(invalid("it must start with http:// or https://")),
        };
        let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if authority.contains('@') {
            return Err(invalid("it may have no user or password"));
        }
        let (host, port) = match authority.strip_prefix('[').and_then(|it| it.split_once(']')) {
            Some((host, port)) if host.parse::<Ipv6Addr>().is_ok() => (host, port),
            _ => authority.split_at(authority.find(':').unwrap_or(authority.len())),
        };
        let given = port.strip_prefix(':').filter(|it| it.bytes().all(|it| it.is_ascii_digit()));
        let port = match given.and_then(|it| it.parse().ok()) {
            Some(port @ 1..) => port,
            _ if port.is_empty() && is_tls => 443,
            _ if port.is_empty() => 80,
            _ => {
                return Err(invalid("its port must be 1 to 65535; an IPv6 address needs brackets"));
            }
        };
        Ok((Endpoint { is_tls, host: self.host(host)?, port }, rest))
    }
}

impl Host {
    /// The `addressType` of an `EndpointSlice` that holds it. An API server takes loopback only as a name.
    pub fn address_type(&self) -> &'static str {
        match self {
            Self::Address(IpAddr::V4(it)) if !it.is_loopback() => "IPv4",
            Self::Address(IpAddr::V6(_)) => "IPv6",
            _ => "FQDN",
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guard(allow: &[&str], domains: &[&str]) -> Guard {
        let [allow, allow_domains] =
            [allow, domains].map(|all| all.iter().map(ToString::to_string).collect());
        Guard::of(&Backends { allow, allow_domains, ..Backends::default() }).unwrap()
    }

    #[test]
    fn no_spelling_of_a_closed_host_passes() {
        let closed = "127.0.0.1 0.0.0.0 10.1.2.3 169.254.169.254 100.100.100.200 255.255.255.255 \
            :: ::1 fe80::1 fd00:ec2::254 ff02::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::1 \
            2130706433 0x7f.1 127.1 0177.0.0.1 127.0.0.1. LocalHost a.localhost kubernetes \
            kubernetes.default web.shop.svc web.shop.svc.cluster.local. metadata.google.internal \
            10-0-0-1.shop.pod router.home.arpa *.example.com com";
        for host in closed.split(' ') {
            assert!(guard(&[], &[]).host(host).is_err(), "{host}");
        }
        for host in ["203.0.113.9", "2001:db8::1", "Origin.Example.com", "origin.test"] {
            assert!(guard(&[], &[]).host(host).is_ok(), "{host}");
        }
    }

    #[test]
    fn a_class_opens_what_it_names_but_never_the_clusters_domain() {
        let guard = guard(&["10.1.0.0/16"], &["corp.internal", "local"]);
        for (host, is_open) in [
            ("10.1.2.3", true),
            ("::ffff:10.1.2.3", true),
            ("10.2.0.1", false),
            ("db.corp.internal", true),
            ("db.xcorp.internal", false),
            ("web.shop.svc.cluster.local", false),
        ] {
            assert_eq!(guard.host(host).is_ok(), is_open, "{host}");
        }
    }

    #[test]
    fn a_url_has_the_host_that_a_proxy_would_read() {
        let guard = guard(&[], &[]);
        let read = |url| guard.url(url).map(|(it, rest)| (it.host.to_string(), it.port, rest));
        assert_eq!(read("HTTPS://A.test/"), Ok(("a.test".into(), 443, "/")));
        assert_eq!(read("http://[2001:db8::1]:81"), Ok(("2001:db8::1".into(), 81, "")));
        assert_eq!(read("http://a.test#@b.test"), Ok(("a.test".into(), 80, "#@b.test")));
        for url in [
            "a.test",
            "unix:///a",
            "http://a.test@10.0.0.1",
            "http://10.0.0.1\\.a.test",
            "http://a.test:0",
            "http://a.test:+80",
            "http://a.test:65536",
            "http://[a.test]",
            "http://",
        ] {
            assert!(read(url).is_err(), "{url}");
        }
        assert!(!read("http://me:secret@a.test").unwrap_err().message.contains("secret"));
    }
}

//! A class's issuer, checked. Pure.

use std::{net::IpAddr, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{Uri, uri::Authority};

use crate::{
    api::{
        class::{Dialect, EdgeClassSpec, Protocol},
        digest, duration,
        hostname::Hostname,
        id::is_dns_subdomain,
        issuance::{Acme, Binding, IssuerRef},
    },
    effects::acme::Server,
    plan::certificate::authorities,
};

/// The field of `spec.certificates` that is at fault, and the cause.
type Mistake = (&'static str, &'static str);

pub struct Issuance {
    pub issuer: Issuer,
    /// `None` where HTTP-01 cannot be answered.
    pub solver: Option<Solver>,
}

#[derive(Clone, PartialEq)]
pub enum Issuer {
    Acme(Arc<Settings>),
    CertManager(IssuerRef),
}

#[derive(PartialEq)]
pub struct Settings {
    pub server: Server,
    pub binding: Option<Binding>,
    pub renew_before: Option<Duration>,
    pub orders_per_day: u32,
    /// Of all that can mend a failure.
    pub digest: String,
}

pub struct Solver {
    /// The class's first for HTTP.
    pub port: u16,
    /// The responder's host and port. `None` where the proxies answer by themselves.
    pub responder: Option<(String, u16)>,
}

impl Issuance {
    /// `None` for a class that issues nothing.
    pub fn of(class: &EdgeClassSpec) -> Result<Option<Self>, Mistake> {
        let spec = &class.certificates;
        let responder = spec.solver.as_ref().map(|it| responder(&it.address)).transpose()?;
        let is_direct = class.dialect == Dialect::EnvoyGateway;
        let port = class.ports.iter().find(|it| it.protocol == Protocol::Http).map(|it| it.port);
        let solver = port
            .filter(|_| is_direct || responder.is_some())
            .map(|port| Solver { port, responder: responder.filter(|_| !is_direct) });
        let issuer = match (&spec.acme, &spec.cert_manager) {
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => return Err(("certManager", "give it or acme, not both")),
            (None, Some(it)) => Issuer::CertManager(it.issuer_ref.clone()),
            (Some(_), None) if port.is_none() => {
                return Err(("acme", "it needs an HTTP port in spec.ports"));
            }
            (Some(_), None) if solver.is_none() => {
                return Err((
                    "solver.address",
                    "acme needs it: give the host:port at which the edges reach --solver-listen",
                ));
            }
            (Some(acme), None) => Issuer::Acme(Arc::new(Settings::of(acme, class)?)),
        };
        Ok(Some(Self { issuer, solver }))
    }
}

impl Settings {
    fn of(acme: &Acme, class: &EdgeClassSpec) -> Result<Self, Mistake> {
        let url = acme.directory.parse::<Uri>().ok();
        let is_plain = |it: &Authority| !it.as_str().contains('@');
        if !url.is_some_and(|it| {
            it.scheme_str() == Some("https") && it.authority().is_some_and(is_plain)
        }) {
            return Err(("acme.directory", "give an https URL without a user"));
        }
        let is_mailbox = |(user, domain): (&str, &str)| {
            !user.is_empty() && !user.contains([',', '?', ' ']) && Hostname::exact(domain).is_some()
        };
        if !acme.email.is_empty() && !acme.email.split_once('@').is_some_and(is_mailbox) {
            return Err(("acme.email", "give one address, such as ops@example.com"));
        }
        let binding = acme.external_account_binding.clone();
        if binding.as_ref().is_some_and(|it| !is_dns_subdomain(&it.key_secret_ref.name)) {
            return Err((
                "acme.externalAccountBinding.keySecretRef.name",
                "no Secret can have this name",
            ));
        }
        let given = |text: &String| {
            Some(text.split_whitespace().collect::<String>()).filter(|it| !it.is_empty())
        };
        let roots = given(&acme.ca_bundle).map(|text| {
            let roots = BASE64_STANDARD.decode(text).ok().and_then(|it| authorities(&it));
            roots.ok_or(("acme.caBundle", "give PEM certificates, in base64"))
        });
        let renew_before = given(&acme.renew_before).map(|text| {
            duration::parse(&text)
                .ok_or(("acme.renewBefore", "give a duration in hours, such as 720h"))
        });
        let mending = serde_json::json!([acme.directory, acme.email, acme.ca_bundle, binding]);
        Ok(Self {
            server: Server {
                directory: acme.directory.clone(),
                roots: roots.transpose()?,
                email: acme.email.clone(),
            },
            renew_before: renew_before.transpose()?,
            orders_per_day: class.limits.orders_per_day,
            digest: digest::hash(mending.to_string().as_bytes(), 8),
            binding,
        })
    }
}

fn responder(address: &str) -> Result<(String, u16), Mistake> {
    let parts = address.rsplit_once(':').and_then(|(host, port)| {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>().ok().map(|it| it.to_string());
        let host = address.or_else(|| Hostname::exact(host).map(|it| it.to_string()))?;
        Some((host, port.parse().ok().filter(|it| *it != 0)?))
    });
    parts.ok_or(("solver.address", "give host:port, such as weir-solver.example.net:80"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn mistake(dialect: &str, certificates: &Value) -> Option<&'static str> {
        let spec = json!({"gatewayClassName": "a", "domain": "a.test", "dialect": dialect, "certificates": certificates});
        Issuance::of(&from_value(spec).unwrap()).err().map(|(field, _)| field)
    }

    #[test]
    fn a_mistake_is_named_by_its_field() {
        let good = json!({"acme": {"directory": "https://ca.test/dir"}, "solver": {"address": "[2001:db8::1]:80"}});
        assert_eq!(mistake("Traefik", &good), None);
        assert_eq!(mistake("EnvoyGateway", &json!({"acme": good["acme"]})), None);
        assert_eq!(mistake("Traefik", &json!({"acme": good["acme"]})), Some("solver.address"));
        for (field, value) in [
            ("acme.directory", "http://ca.test"),
            ("acme.directory", "https://me:secret@ca.test"),
            ("acme.email", "ops"),
            ("acme.caBundle", "-----BEGIN CERTIFICATE-----"),
            ("acme.renewBefore", "30d"),
            ("solver.address", "solver.test"),
        ] {
            let ((part, key), mut bad) = (field.split_once('.').unwrap(), good.clone());
            bad[part][key] = value.into();
            assert_eq!(mistake("Traefik", &bad), Some(field), "{value}");
        }
    }
}

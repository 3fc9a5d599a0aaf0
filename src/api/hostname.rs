//! Hostnames as Gateway API has them: exact, or a wildcard for every name below a domain.

use std::{fmt, sync::Arc};

use super::id::is_dns_label;

/// Always in lower case, and without a final dot.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Hostname(Arc<str>);

super::word::serde_as_word!(Hostname, Hostname::parse);

impl Hostname {
    /// `None` for what is no DNS name. A last label that starts with a digit is how a resolver
    /// tells an address, in all its spellings.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let base = text.strip_prefix("*.").unwrap_or(&text);
        let is_number = base.rsplit('.').next()?.starts_with(|c: char| c.is_ascii_digit());
        (text.len() <= 253 && base.split('.').all(is_dns_label) && !is_number)
            .then(|| Self(text.into()))
    }

    pub fn exact(text: &str) -> Option<Self> {
        Self::parse(text).filter(|it| !it.is_wildcard())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_wildcard(&self) -> bool {
        self.0.starts_with('*')
    }

    /// Whether its last label is one of the public DNS, or one that is set aside for tests and examples.
    pub fn is_public(&self) -> bool {
        let is_known = psl::suffix(self.as_str().as_bytes()).is_some_and(|it| it.is_known());
        (is_known && !self.is_within("arpa")) || self.is_within("test") || self.is_within("example")
    }

    /// Without its wildcard label.
    pub fn base(&self) -> &str {
        self.0.strip_prefix("*.").unwrap_or(&self.0)
    }

    /// Whether it is `domain`, or lies below it.
    pub fn is_within(&self, domain: &str) -> bool {
        self.0.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    /// Whether every name of `other` is one of its own. A wildcard stands for one label or more.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || self.0.strip_prefix('*').is_some_and(|suffix| other.0.ends_with(suffix))
    }

    /// The names that both have.
    pub fn intersection<'a>(&'a self, other: &'a Self) -> Option<&'a Self> {
        if self.covers(other) { Some(other) } else { other.covers(self).then_some(self) }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.intersection(other).is_some()
    }

    /// The domain that a registrar sells, by the public suffix list. Below a suffix that is itself
    /// someone's, such as `github.io`, it is the name that they hand out.
    pub fn registrable(&self) -> Option<Self> {
        Self::exact(psl::domain_str(self.base()).unwrap_or(self.base())).filter(Self::is_ownable)
    }

    /// Whether it is a registrable domain itself, and so can have no CNAME record.
    pub fn is_apex(&self) -> bool {
        self.registrable().as_ref() == Some(self)
    }

    /// Whether it lies below a suffix that is itself someone's, so that no registry knows it.
    pub fn is_handed_out(&self) -> bool {
        psl::suffix(self.base().as_bytes()).is_some_and(|it| it.typ() == Some(psl::Type::Private))
    }

    /// Whether one party can hold it: it is no single label, and no public suffix or all below one.
    pub fn is_ownable(&self) -> bool {
        let is_icann = || {
            psl::suffix(self.base().as_bytes()).is_some_and(|it| it.typ() == Some(psl::Type::Icann))
        };
        self.base().contains('.') && (psl::domain_str(self.base()).is_some() || !is_icann())
    }
}

impl fmt::Display for Hostname {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(text: &str) -> Hostname {
        Hostname::parse(text).unwrap()
    }

    #[test]
    fn spellings_of_one_name_are_one_name() {
        assert_eq!(host("Shop.Example.COM."), host("shop.example.com"));
        for text in ["", ".", "a..b", "*", "a.*.b", "*a.b", "a_b.c", "é.fr", "127.1", "0x7f000001"]
        {
            assert_eq!(Hostname::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_wildcard_has_every_name_below_its_domain_and_no_other() {
        let wildcard = host("*.example.com");
        for below in ["a.example.com", "a.b.example.com", "*.b.example.com"] {
            assert_eq!(host(below).intersection(&wildcard), Some(&host(below)));
        }
        for apart in ["example.com", "aexample.com", "*.aexample.com", "example.com.org"] {
            assert!(!wildcard.overlaps(&host(apart)), "{apart}");
        }
    }

    #[test]
    fn a_domain_ends_one_label_above_its_public_suffix() {
        for (name, domain) in [
            ("shop.example.co.uk", "example.co.uk"),
            ("*.a.example.com", "example.com"),
            ("www.me.github.io", "me.github.io"),
        ] {
            assert_eq!(host(name).registrable(), Some(host(domain)));
        }
        assert_eq!(host("co.uk").registrable(), None);
        assert!(host("me.github.io").is_handed_out() && !host("example.co.uk").is_handed_out());
    }

    #[test]
    fn nobody_holds_a_public_suffix() {
        for shared in ["*.com", "com", "*.co.uk", "co.uk", "localhost", "*.test"] {
            assert!(!host(shared).is_ownable(), "{shared}");
        }
        for own in ["example.co.uk", "*.example.com", "shop.test", "*.github.io"] {
            assert!(host(own).is_ownable(), "{own}");
        }
    }
}

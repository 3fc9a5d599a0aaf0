//! Which RDAP server knows a domain (RFC 9224).

use std::{collections::HashMap, iter::successors, time::Duration};

use reqwest::Url;
use serde::Deserialize;
use tokio::{sync::Mutex, time::Instant};

use super::{DIRECTORY_LIFE, Failure, line::Line};
use crate::{
    api::hostname::Hostname,
    effects::reach::{Chooser, Miss, is_web},
};

const RETRY: Duration = Duration::from_mins(1);

pub struct Bootstrap {
    url: Url,
    /// Held while it is fetched, so that many lookups make one request.
    copy: Mutex<Option<Kept>>,
}

struct Kept {
    bases: Result<Bases, Failure>,
    until: Instant,
}

/// By the suffix that each serves.
struct Bases(HashMap<String, Url>);

impl Bootstrap {
    pub fn new(url: Url) -> Self {
        Self { url, copy: Mutex::default() }
    }

    /// Fails without any copy of the list: that does not say that WHOIS is the one to ask.
    pub async fn base(&self, line: &Line, domain: &Hostname) -> Result<Option<Url>, Failure> {
        let mut slot = self.copy.lock().await;
        let copy = match &mut *slot {
            Some(copy) if copy.until > Instant::now() => copy,
            stale => {
                let fetched = self.fetch(line).await.map_err(|it| it.at("the RDAP bootstrap list"));
                let span = match &fetched {
                    Ok(_) => DIRECTORY_LIFE,
                    Err(failure) => failure.retry_after.unwrap_or(RETRY),
                };
                let old = stale.take().and_then(|it| it.bases.ok());
                let bases = fetched.or_else(|failure| old.ok_or(failure));
                stale.insert(Kept { bases, until: Instant::now() + span })
            }
        };
        match &copy.bases {
            Ok(bases) => Ok(bases.of(domain).cloned()),
            Err(failure) => Err(failure.clone().after(copy.until.duration_since(Instant::now()))),
        }
    }

    async fn fetch(&self, line: &Line) -> Result<Bases, Failure> {
        let body = line.get(self.url.clone(), Chooser::Operator).await?.ok_or(Miss::Status(404))?;
        Bases::read(&body).ok_or_else(|| Failure::new("the reply is not such a list"))
    }
}

impl Bases {
    fn read(json: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct List {
            services: Vec<(Vec<String>, Vec<String>)>,
        }
        let mut bases = HashMap::new();
        for (suffixes, urls) in serde_json::from_slice::<List>(json).ok()?.services {
            let urls = urls.iter().filter_map(|it| Url::parse(it).ok()).filter(is_web);
            if let Some(url) = urls.min_by_key(|it| it.scheme() != "https") {
                bases.extend(suffixes.iter().map(|it| (it.to_ascii_lowercase(), url.clone())));
            }
        }
        Some(Self(bases))
    }

    /// The longest match, by whole labels. The empty suffix is the root.
    fn of(&self, domain: &Hostname) -> Option<&Url> {
        let suffixes = successors(Some(domain.as_str()), |it| Some(it.split_once('.')?.1));
        suffixes.chain([""]).find_map(|suffix| self.0.get(suffix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::effects::fakes::host;

    #[test]
    fn the_longest_suffix_and_https_win() {
        let list = br#"{"services": [
            [["test", "example"], ["http://plain.test/", "https://safe.test/"]],
            [["co.test"], ["http://co.test/"]],
            [["invalid"], ["ftp://files.test/"]]
        ]}"#;
        let bases = Bases::read(list).unwrap();
        let of = |domain| bases.of(&host(domain)).map(Url::as_str);
        assert_eq!(of("shop.co.test"), Some("http://co.test/"));
        assert_eq!(of("taco.test"), Some("https://safe.test/"));
        assert_eq!(of("shop.invalid"), None);
    }
}

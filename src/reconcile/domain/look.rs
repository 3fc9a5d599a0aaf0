//! Makes one lookup.

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    DAY, Finding, Question,
    tokens::{self, Tokens},
};
use crate::{
    api::{claim::Method, hostname::Hostname},
    effects::{Lookups, Miss},
};

/// A registry is not asked about one domain more often, whoever wants it.
const LEAST_AGE: Duration = Duration::from_secs(30);
const AFTER_A_FAILURE: Duration = Duration::from_mins(15);

pub struct Looker {
    lookups: Arc<Lookups>,
    /// Shared by all tenants, with when each was made and how long it holds.
    registrations: Mutex<HashMap<Hostname, (Instant, Duration, Finding)>>,
}

impl Looker {
    pub fn new(lookups: &Arc<Lookups>) -> Self {
        Self { lookups: lookups.clone(), registrations: Mutex::default() }
    }

    /// What there is, and for a registration how soon to ask again. `is_asked_for` passes the cache.
    pub async fn look(
        &self,
        question: &Question,
        is_asked_for: bool,
    ) -> (Finding, Option<Duration>) {
        match question {
            Question::Proof(method, name) => (self.proof(*method, name).await, None),
            Question::Registration(domain) => {
                let (finding, rest) = self.registration(domain, is_asked_for).await;
                (finding, Some(rest))
            }
        }
    }

    async fn proof(&self, method: Method, name: &Hostname) -> Finding {
        let Lookups { dns, web, proof_port, .. } = &*self.lookups;
        let found = match method {
            Method::Txt => dns.txt(&Tokens::txt_name(name)).await.map_err(Miss::Outage),
            Method::Cname => {
                let chain = dns.aliases(name).await.map_err(Miss::Outage);
                chain.map(|all| all.iter().map(Hostname::to_string).collect())
            }
            Method::Http => {
                let body = web.fetch(name, *proof_port, tokens::PATH).await;
                body.map(|it| vec![String::from_utf8_lossy(&it).into_owned()])
            }
        };
        match found {
            Ok(values) => Finding::Values(values.iter().map(|it| it.trim().into()).collect()),
            Err(Miss::Outage(outage)) => Finding::Unknown(outage.to_string()),
            Err(miss) => Finding::Unexpected(miss.to_string()),
        }
    }

    async fn registration(&self, domain: &Hostname, is_asked_for: bool) -> (Finding, Duration) {
        let known = {
            let mut all = self.registrations.lock();
            all.retain(|_, (made, holds, _)| made.elapsed() < *holds);
            all.get(domain).cloned()
        };
        if let Some((made, holds, finding)) = known {
            let holds = if is_asked_for { holds.min(LEAST_AGE) } else { holds };
            if let Some(rest) = holds.checked_sub(made.elapsed()) {
                return (finding, rest);
            }
        }
        let Some(registrar) = &self.lookups.registrar else {
            return (Finding::Unknown("the hub makes no such lookups".into()), DAY);
        };
        let (finding, holds) = match registrar.look_up(domain).await {
            Ok(mut found) => {
                found.fetched_at = Some(crate::reconcile::vault::record::whole(Timestamp::now()));
                (Finding::Registration(Arc::new(found)), DAY)
            }
            Err(failure) => {
                let holds = failure
                    .retry_after
                    .map_or(AFTER_A_FAILURE, |it| it.max(Duration::from_secs(1)));
                (Finding::Unknown(failure.message), holds)
            }
        };
        self.registrations.lock().insert(domain.clone(), (Instant::now(), holds, finding.clone()));
        (finding, holds)
    }
}

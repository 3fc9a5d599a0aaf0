//! Takes one name's certificate one step on.
//!
//! Whatever costs something at the CA is written down first. So a crash loses at most one order, and
//! waits out the same pause as a failure.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

use super::{Certificates, Settings, Wish, check};
use crate::{
    api::{
        condition::{Fault, Reason},
        id::ObjectRef,
    },
    cluster::{ApiError, Client},
    effects::{
        Lookups,
        acme::{self, Answer, Failure, Progress, Session, Setback},
        patience,
    },
    plan::certificate::Certificate,
    reconcile::vault::{
        CHAIN, Contents, KEY, RECORD, Stored,
        record::{DAY, Order, Record, Trouble, whole},
    },
    telemetry::change::{Cause, Change, Trigger},
};

/// The key of the open order. It takes the place of `tls.key` only together with its chain.
const NEXT_KEY: &str = "next.key";

/// Edges and CAs take about this long, so until then a wait is neither news nor worth a long pause.
const MOMENT: Duration = Duration::from_secs(10);
const ADVICE: std::ops::Range<Duration> = Duration::from_hours(1)..Duration::from_hours(24);

/// How soon the next step is due.
type Pause = Result<Duration, ApiError>;

pub struct Errand<'a> {
    certificates: &'a Certificates,
    lookups: &'a Lookups,
    client: Client,
    at: &'a ObjectRef,
    wish: &'a Wish,
    settings: &'a Settings,
    stored: Option<Arc<Stored>>,
    record: Record,
}

impl<'a> Errand<'a> {
    pub fn new(
        (certificates, lookups): (&'a Certificates, &'a Lookups),
        client: Client,
        at: &'a ObjectRef,
        (wish, settings): (&'a Wish, &'a Settings),
    ) -> Self {
        let stored = certificates.vault.get(&at.name.name);
        let mut record = stored.as_ref().map(|it| it.record.clone()).unwrap_or_default();
        if record.settings != settings.digest {
            (record.failures, record.outages, record.retry_at, record.order, record.trouble) =
                <_>::default();
        }
        (record.hostname, record.class) = (wish.hostname.to_string(), wish.class.name.to_string());
        record.settings.clone_from(&settings.digest);
        Self { certificates, lookups, client, at, wish, settings, stored, record }
    }

    pub async fn run(mut self) -> Pause {
        if let Some(pause) = self.record.retry_at.as_ref().and_then(|it| until(it.0)) {
            return Ok(pause);
        }
        if let Some(order) = self.record.order.clone() {
            return self.follow(order).await;
        }
        let stored = self.stored.clone();
        let present = stored.as_ref().and_then(|it| it.certificate.as_ref());
        let present = present
            .filter(|it| it.serves(&self.wish.hostname) && !it.has_expired(Timestamp::now()));
        if let Some(present) = present {
            let advice = self.take_advice(present).await?;
            let Settings { server, renew_before, .. } = self.settings;
            let span = present.not_before..present.not_after;
            if let Some(pause) = until(self.record.renewal(&span, &server.directory, *renew_before))
            {
                self.record.trouble = None;
                return self.save_news().await.map(|()| pause.min(advice));
            }
        }
        self.begin(present).await
    }

    /// Asks for the CA's renewal information when that is due. Returns when it next is.
    async fn take_advice(&mut self, present: &Certificate) -> Pause {
        let due = self.certificates.notes(self.at, |it| it.advice_due);
        if let Some(pause) = due.and_then(|it| it.checked_duration_since(Instant::now())) {
            return Ok(pause);
        }
        let mut pause = None;
        if self.record.directory == self.settings.server.directory
            && let Ok(session) = self.certificates.session(&self.client, self.settings).await
        {
            session.window(present).await.inspect(|window| self.record.suggest(present, window));
            pause = session.retry_after();
        }
        let pause =
            patience::jittered(pause.unwrap_or(ADVICE.end / 4).clamp(ADVICE.start, ADVICE.end));
        self.save_news().await?;
        self.certificates.notes(self.at, |it| it.advice_due = Some(Instant::now() + pause));
        Ok(pause)
    }

    async fn begin(&mut self, present: Option<&Certificate>) -> Pause {
        let (began, is_first) = (SystemTime::now(), present.is_none());
        {
            let _alone = self.certificates.reserving.lock().await;
            // The planner tells the tenant. A Secret for each such name could fill the hub.
            if let Some(free_at) = is_first.then(|| self.over_limit()).flatten() {
                return Ok(until(free_at).unwrap_or_default());
            }
            // A first certificate belongs to the change that asked for it.
            let parent =
                self.wish.change.as_ref().filter(|_| is_first && self.record.failures == 0);
            self.record.traceparent = parent.map(Change::traceparent);
            self.certificates.notes(self.at, |it| it.change = None);
            self.record.traceparent = Some(self.change().traceparent());
            self.record.reserve(Timestamp::now(), is_first);
            self.record.trouble.take_if(|it| !matches!(it, Trouble::Failed(_)));
            self.save(&[]).await?;
        }
        // After a refusal or a crash the CA may count the old one as replaced already.
        let is_advised = self.record.suggested.is_some()
            && self.record.directory == self.settings.server.directory;
        let replaces = present.filter(|_| is_advised && self.record.failures == 1);
        let ordered = self.ask(async |session| {
            self.certificates.update_contact(&self.client, self.settings, session).await?;
            Ok((acme::new_key()?, session.order(&self.wish.hostname, replaces).await?))
        });
        let ordered = ordered.await;
        self.trace("order", began, ordered.as_ref().map(|_| "created"));
        match ordered {
            Ok((key, url)) => {
                let order =
                    Order { url, since: whole(Timestamp::now()), answer: None, is_served: false };
                (self.record.order, self.record.retry_at) = (Some(order), None);
                self.save(&[(NEXT_KEY, Some(key.as_bytes()))]).await.map(|()| Duration::ZERO)
            }
            Err(failure) => {
                self.record.orders.pop_if(|_| is_first);
                self.fail(failure).await
            }
        }
    }

    /// When the tenant's next order is within the class's limit, unless it is now.
    fn over_limit(&self) -> Option<Timestamp> {
        let (all, limit) =
            (self.certificates.vault.of_tenant(&self.at.cluster), self.settings.orders_per_day);
        Record::free_at(
            all.iter().map(|it| &it.record),
            &self.record.class,
            limit,
            Timestamp::now(),
        )
    }

    async fn follow(&mut self, mut order: Order) -> Pause {
        let waited =
            Duration::try_from(Timestamp::now().duration_since(order.since.0)).unwrap_or_default();
        let pause =
            if waited < MOMENT { Duration::from_millis(500) } else { patience::pause(waited) };
        let since = SystemTime::from(order.since.0);
        if let Some(answer) = order.answer.as_ref().filter(|_| !order.is_served) {
            if let Err(cause) = self.check(answer).await {
                // Nobody is waiting for a renewal, so a slow edge is no news for longer.
                let is_renewal = self.stored.as_ref().is_some_and(|it| it.certificate.is_some());
                if waited >= MOMENT * if is_renewal { 12 } else { 1 } {
                    self.record.trouble = Some(Trouble::Waiting(cause));
                }
                return self.save_news().await.map(|()| pause);
            }
            self.trace("check", since, Ok("served"));
            (order.is_served, order.since) = (true, whole(Timestamp::now()));
            (self.record.order, self.record.trouble) = (Some(order), None);
            return self.save(&[]).await.map(|()| Duration::ZERO);
        }
        let key =
            self.stored.as_ref().and_then(|it| it.text(NEXT_KEY)).unwrap_or_default().to_owned();
        let progress = self.ask(async |session| {
            let progress =
                session.advance(&order.url, &self.wish.hostname, &key, order.is_served).await?;
            Ok((progress, session.retry_after()))
        });
        match progress.await {
            Ok((Progress::Working, _)) if waited > DAY.unsigned_abs() => {
                self.fail(Failure::refused(&"the CA has not finished the order in a day")).await
            }
            Ok((Progress::Working, asked)) => {
                if waited >= 6 * MOMENT {
                    self.record.trouble = Some(Trouble::Waiting("the CA is still at work".into()));
                }
                self.save_news()
                    .await
                    .map(|()| asked.unwrap_or_default().clamp(pause, ADVICE.start))
            }
            Ok((Progress::Challenged(answer), _)) => {
                self.record.order = Some(Order { answer: Some(answer), ..order });
                self.save(&[]).await.map(|()| pause)
            }
            Ok((Progress::Issued(chain), _)) => self.finish(&chain, &key, since).await,
            Err(failure) => {
                self.trace("validate", since, Err(&failure));
                self.fail(failure).await
            }
        }
    }

    async fn check(&self, answer: &Answer) -> Result<(), String> {
        check::check(self.lookups, self.wish, answer).await?;
        // An edge may have entered the record meanwhile.
        let is_current =
            self.certificates.wish(self.at).is_some_and(|it| it.doors == self.wish.doors);
        is_current.then_some(()).ok_or_else(|| "its edges are changing".into())
    }

    async fn finish(&mut self, chain: &str, key: &str, since: SystemTime) -> Pause {
        let (now, hostname) = (Timestamp::now(), &self.wish.hostname);
        let read = Certificate::read(chain.as_bytes(), key.as_bytes()).and_then(|it| {
            let is_ordered = it.names.iter().eq([hostname]) && !it.has_expired(now);
            is_ordered.then_some(it).ok_or("it has other names, or has expired")
        });
        let read = read.map_err(|cause| {
            Failure::refused(&format!("the CA's certificate is of no use: {cause}"))
        });
        self.trace("validate", since, read.as_ref().map(|_| "issued"));
        let certificate = match read {
            Ok(certificate) => certificate,
            Err(failure) => return self.fail(failure).await,
        };
        // The old one serves until the hub's clock has reached the new one.
        if let Some(pause) = until(certificate.not_before) {
            return Ok(pause);
        }
        self.record.succeed(now, &self.settings.server.directory, self.settings.renew_before);
        let [chain, key] = [&certificate.chain, &certificate.key].map(|it| Some(it.as_bytes()));
        self.save(&[(CHAIN, chain), (KEY, key), (NEXT_KEY, None)]).await?;
        let (cluster, trace_id, until) =
            (&self.at.cluster, self.change().trace_id(), certificate.not_after);
        tracing::info!(%cluster, %hostname, %until, %trace_id, "got a certificate");
        self.certificates.notes(self.at, |it| *it = <_>::default());
        Ok(Duration::ZERO)
    }

    async fn ask<T>(
        &self,
        request: impl AsyncFnOnce(&Session) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let session = self.certificates.session(&self.client, self.settings).await?;
        let outcome = request(&session).await;
        if outcome.as_ref().is_err_and(|it| it.kind == Setback::NoAccount) {
            self.certificates.forget_account(&self.client, self.settings, &session).await;
        }
        outcome
    }

    async fn fail(&mut self, failure: Failure) -> Pause {
        let (cluster, hostname, trace_id) =
            (&self.at.cluster, &self.wish.hostname, self.change().trace_id());
        tracing::warn!(%cluster, %hostname, %trace_id, cause = failure.message, "cannot get a certificate");
        self.record.fail(Timestamp::now(), failure);
        self.save(&[]).await.map(|()| Duration::ZERO)
    }

    /// Writes the record if the tenant, the edges or the next run would notice a difference.
    async fn save_news(&mut self) -> Result<(), ApiError> {
        let (old, new) = (self.stored.as_ref().map(|it| &it.record), &self.record);
        let old = old
            .map_or((&None, &None, false), |it| (&it.trouble, &it.suggested, it.order.is_some()));
        let is_same = old == (&new.trouble, &new.suggested, new.order.is_some());
        if is_same { Ok(()) } else { self.save(&[]).await }
    }

    async fn save(&mut self, entries: &[(&str, Option<&[u8]>)]) -> Result<(), ApiError> {
        let record = serde_json::to_vec(&self.record)
            .map_err(|it| ApiError::malformed("the record", &it))?;
        let entries = [entries, &[(RECORD, Some(&record))]].concat();
        let (vault, name) =
            (&self.certificates.vault, (&*self.at.name.name, Some(&self.at.cluster)));
        self.stored =
            Some(vault.write(&self.client, name, self.stored.as_deref(), &entries).await?);
        Ok(())
    }

    /// That of the present issuance. After a restart it goes on in the stored trace.
    fn change(&self) -> Change {
        let resume = || {
            let mut cause = Cause::now(Trigger::Progress, self.at.clone());
            cause.traceparent = self.record.traceparent.as_deref().map(Into::into);
            Change::planned(cause, self.at, SystemTime::now())
        };
        self.certificates.notes(self.at, |it| it.change.get_or_insert_with(resume).clone())
    }

    fn trace(
        &self,
        name: &'static str,
        since: SystemTime,
        outcome: Result<&'static str, &Failure>,
    ) {
        let outcome = outcome.map_err(|it| Fault::new(Reason::Rejected, &it.message));
        self.change().step_since(name, self.at, since).end(outcome.as_ref().copied());
    }
}

/// `None` once it has come.
fn until(time: Timestamp) -> Option<Duration> {
    Duration::try_from(time.duration_since(Timestamp::now())).ok().filter(|it| !it.is_zero())
}

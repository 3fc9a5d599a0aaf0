//! What is remembered of one name's orders, and when the next is due. Pure. It is a stored format.

use std::{ops::Range, time::Duration};

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::{SignedDuration, Timestamp},
};
use serde::{Deserialize, Serialize};

use crate::{
    effects::acme::{Answer, Failure, Setback},
    plan::certificate::Certificate,
};

pub const DAY: SignedDuration = SignedDuration::from_hours(24);
pub const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Each pause is four times the last. That makes five tries in the first hour, which is as many
/// failures as Let's Encrypt allows a name.
const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(30);
const LONGEST_IN_AN_OUTAGE: SignedDuration = SignedDuration::from_mins(32);
/// Let's Encrypt issues five certificates a week for one name. The last is kept for when there is none.
const ISSUES_A_WEEK: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub hostname: String,
    pub class: String,
    /// A digest of the class's settings. Failures and orders under others are forgotten.
    pub settings: String,
    /// When each order for a first certificate was made, within a day.
    pub orders: Vec<Time>,
    /// When each certificate came, within a week.
    pub issues: Vec<Time>,
    /// The tries since the last certificate. Each is counted before it is made.
    pub failures: u32,
    /// Those in a row that found the CA down. They are not among the `failures`.
    pub outages: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<Order>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trouble: Option<Trouble>,
    /// The directory that the certificate is from.
    pub directory: String,
    /// The class's `renewBefore` when it came, in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renew_before: Option<u64>,
    /// When the CA would like it renewed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggested: Option<Time>,
    /// The trace of the latest issuance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    pub url: String,
    /// When it reached its present stage.
    pub since: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    /// Every edge has given the answer.
    #[serde(default)]
    pub is_served: bool,
}

/// What the tenant is told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Trouble {
    Waiting(String),
    Failed(String),
}

/// As precise as a stored time is.
pub fn whole(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

impl Record {
    /// Counts a try that is about to be made, as if it had failed.
    pub fn reserve(&mut self, now: Timestamp, is_first: bool) {
        self.orders.retain(|it| it.0 + DAY > now);
        self.orders.extend(is_first.then(|| whole(now)));
        self.failures = self.failures.saturating_add(1);
        self.retry_at = Some(whole(now + pause(self.failures)));
    }

    pub fn fail(&mut self, now: Timestamp, Failure { kind, message, retry_after }: Failure) {
        let pause = match (kind, &self.order) {
            (Setback::Passing, Some(order)) => {
                now.duration_since(order.since.0).clamp(FIRST_PAUSE / 6, LONGEST_IN_AN_OUTAGE)
            }
            (Setback::Passing, None) => {
                (self.failures, self.outages) =
                    (self.failures.saturating_sub(1), self.outages.saturating_add(1));
                pause(self.outages).min(LONGEST_IN_AN_OUTAGE)
            }
            _ => {
                self.outages = 0;
                pause(self.failures)
            }
        };
        let asked = retry_after.map(|it| SignedDuration::try_from(it).unwrap_or(WEEK).min(WEEK));
        // A stored time is cut to the second, and the CA must not be asked too soon.
        let retry_at =
            whole(now + pause.max(asked.unwrap_or_default()) + SignedDuration::from_secs(1));
        self.trouble =
            Some(Trouble::Failed(format!("{message}; the next try is at {}", retry_at.0)));
        self.retry_at = Some(retry_at);
        self.order.take_if(|it| kind != Setback::Passing || it.since.0 + DAY < now);
    }

    pub fn succeed(&mut self, now: Timestamp, directory: &str, renew_before: Option<Duration>) {
        self.issues.retain(|it| it.0 + WEEK > now);
        self.issues.push(whole(now));
        (self.failures, self.outages, self.retry_at, self.order, self.trouble, self.suggested) =
            <_>::default();
        (self.directory, self.renew_before) =
            (directory.into(), renew_before.map(|it| it.as_secs()));
    }

    /// Takes one moment of the CA's window. It differs between certificates, and stays for each.
    pub fn suggest(&mut self, certificate: &Certificate, window: &Range<Timestamp>) {
        let serial = certificate.identifier.as_ref().and_then(|(_, serial)| serial.last());
        let share = i32::from(serial.copied().unwrap_or_default());
        self.suggested =
            Some(whole(window.start + window.end.duration_since(window.start) / 256 * share));
    }

    /// When a certificate that is valid for `span` is to be renewed.
    pub fn renewal(
        &self,
        span: &Range<Timestamp>,
        directory: &str,
        renew_before: Option<Duration>,
    ) -> Timestamp {
        let lifetime = span.end.duration_since(span.start);
        let early = |it: Duration| {
            span.end - SignedDuration::try_from(it).unwrap_or(lifetime).min(lifetime)
        };
        // A setting that was already too long for this certificate would renew each one as it comes.
        let is_sound = |it: &Duration| {
            self.renew_before != Some(it.as_secs())
                || early(*it) > span.start + (lifetime / 10).min(DAY)
        };
        let wishes = renew_before
            .filter(is_sound)
            .map(early)
            .into_iter()
            .chain(self.suggested.as_ref().map(|it| it.0));
        let due = wishes.min().unwrap_or(span.end - lifetime / 3).min(span.end - lifetime / 10);
        let due =
            if self.directory == directory || self.directory.is_empty() { due } else { span.start };
        let allowed = self.issues.iter().rev().nth(ISSUES_A_WEEK - 1).map(|it| it.0 + WEEK);
        due.max(allowed.unwrap_or(span.start).min(span.end - lifetime / 10))
    }

    /// Until when it has to be kept for what it says of orders.
    pub fn matters_until(&self) -> Option<Timestamp> {
        let times = self.orders.iter().chain(&self.issues).chain(&self.retry_at);
        times.map(|it| it.0 + WEEK).max()
    }

    /// Whether it has an order, or waits after one.
    pub fn is_busy(&self, now: Timestamp) -> bool {
        self.order.is_some() || self.retry_at.as_ref().is_some_and(|it| it.0 > now)
    }

    /// When a tenant with `all` of these is within a class's limit of orders again, unless it is now.
    pub fn free_at<'a>(
        all: impl Iterator<Item = &'a Self>,
        class: &str,
        limit: u32,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let orders = all.filter(|it| it.class == class).flat_map(|it| &it.orders);
        let ends: Vec<_> = orders.map(|it| it.0 + DAY).filter(|it| *it > now).collect();
        (ends.len() >= limit as usize).then(|| ends.into_iter().min().unwrap_or(now + DAY))
    }
}

fn pause(tries: u32) -> SignedDuration {
    (FIRST_PAUSE * 4_i32.pow(tries.saturating_sub(1).min(6))).min(DAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(count: i32) -> Timestamp {
        Timestamp::constant(1_800_000_000, 0) + DAY * count
    }

    fn days(count: u64) -> Duration {
        Duration::from_hours(24 * count)
    }

    #[test]
    fn a_name_that_keeps_failing_stays_within_the_cas_limit() {
        let (mut record, mut now, mut tries) = (Record::default(), day(0), Vec::new());
        while now < day(4) {
            record.reserve(now, true);
            record.fail(now, Failure::refused(&"no"));
            tries.push(now.duration_since(day(0)).as_mins());
            now = record.retry_at.clone().unwrap().0;
        }
        assert_eq!(tries, [0, 0, 2, 10, 42, 170, 682, 2122, 3562, 5002]);
    }

    #[test]
    fn the_cas_pause_is_kept_and_an_open_order_outlasts_an_outage() {
        let order =
            Order { url: String::new(), since: whole(day(0)), answer: None, is_served: false };
        let mut record = Record { order: Some(order), ..Record::default() };
        record.fail(day(0), Failure { retry_after: Some(days(1)), ..Failure::passing(&"busy") });
        assert!(record.order.is_some() && record.retry_at.as_ref().unwrap().0 >= day(1));
        record.fail(day(1), Failure::refused(&"no"));
        assert_eq!(record.order, None);
    }

    #[test]
    fn an_outage_is_no_refusal_and_no_order_outlasts_a_day_of_one() {
        let mut record = Record::default();
        for _ in 0..10 {
            record.reserve(day(0), false);
            record.fail(day(0), Failure::passing(&"down"));
        }
        assert_eq!(record.retry_at.clone().unwrap().0.duration_since(day(0)).as_mins(), 32);
        record.reserve(day(0), false);
        assert_eq!(record.retry_at, Some(whole(day(0) + FIRST_PAUSE)));

        record.order =
            Some(Order { url: String::new(), since: whole(day(0)), answer: None, is_served: true });
        record.fail(day(2), Failure::passing(&"down"));
        assert_eq!(record.order, None);
    }

    #[test]
    fn renewal_is_at_two_thirds_unless_the_class_or_the_ca_says_otherwise() {
        let (mut record, span) = (Record::default(), day(0)..day(90));
        record.succeed(day(0), "ca", None);
        assert_eq!(record.renewal(&span, "ca", None), day(60));
        assert_eq!(record.renewal(&span, "ca", Some(days(20))), day(70));
        assert_eq!(record.renewal(&span, "another", None), day(0));
        for (suggested, due) in [(5, 5), (70, 70), (100, 81)] {
            record.suggested = Some(whole(day(suggested)));
            assert_eq!(record.renewal(&span, "ca", None), day(due));
        }
    }

    #[test]
    fn nothing_renews_each_certificate_as_it_comes() {
        let (mut record, span, long) = (Record::default(), day(0)..day(90), Some(days(365)));
        record.succeed(day(0), "ca", None);
        assert_eq!(record.renewal(&span, "ca", long), day(0));
        record.succeed(day(0), "ca", long);
        assert_eq!(record.renewal(&span, "ca", long), day(60));

        record.succeed(day(0), "ca", None);
        record.succeed(day(0), "ca", None);
        record.suggested = Some(whole(day(-1)));
        assert_eq!(record.renewal(&span, "ca", None), day(7));
    }

    #[test]
    fn the_stored_format_opens() {
        let json = r#"{"hostname":"a.test","class":"global","settings":"s","orders":["2026-01-01T00:00:00Z"],"issues":[],"failures":1,"outages":2,"retryAt":"2026-01-01T00:00:30Z","order":{"url":"u","since":"2026-01-01T00:00:00Z","answer":{"token":"t","body":"t.k"},"isServed":false},"trouble":{"waiting":"w"},"directory":"d","renewBefore":60,"suggested":"2026-03-01T00:00:00Z","traceparent":"p"}"#;
        let record: Record = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&record).unwrap(), json);
    }
}

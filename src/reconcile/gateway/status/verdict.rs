//! From what is known to conditions, which compare equal while they say nothing new.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::condition::{shortened, stamp},
    reconcile::gateway::flaw::{Flaw, Why},
};

pub const ACCEPTED: &str = "Accepted";
pub const PROGRAMMED: &str = "Programmed";
pub const RESOLVED: &str = "ResolvedRefs";

/// These are there only while they are true.
pub const CONFLICTED: &str = "Conflicted";
pub const PARTIAL: &str = "PartiallyInvalid";

#[derive(Clone, Debug)]
pub struct Verdict {
    pub kind: &'static str,
    pub truth: Truth,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Truth {
    True,
    False,
    /// Edges have yet to confirm it. A condition that was true stays so for the generation that it
    /// had, with this message.
    Unconfirmed(String),
}

impl Verdict {
    pub fn yes(kind: &'static str, message: impl Into<String>) -> Self {
        Self { kind, truth: Truth::True, reason: kind.into(), message: message.into() }
    }

    pub fn no(kind: &'static str, reason: &str, message: impl Into<String>) -> Self {
        Self { kind, truth: Truth::False, reason: reason.into(), message: message.into() }
    }

    pub fn of(kind: &'static str, Flaw { why, message }: &Flaw) -> Self {
        Self::no(kind, &format!("{why:?}"), message)
    }

    /// A condition whose truth is the bad news.
    pub fn raised(kind: &'static str, flaw: &Flaw) -> Self {
        Self { truth: Truth::True, ..Self::of(kind, flaw) }
    }

    /// Of the flaw, if there is one.
    pub fn unless(
        kind: &'static str,
        flaw: Option<&Flaw>,
        otherwise: impl FnOnce() -> Self,
    ) -> Self {
        flaw.map_or_else(otherwise, |flaw| Self::of(kind, flaw))
    }

    /// The same, with the warning for its reason if it is true and there is one.
    #[must_use]
    pub fn warning(self, warning: Option<&Flaw>) -> Self {
        warning
            .filter(|_| self.truth == Truth::True)
            .map_or(self.clone(), |it| Self::raised(self.kind, it))
    }

    pub fn unconfirmed(kind: &'static str, message: String, meanwhile: String) -> Self {
        Self {
            truth: Truth::Unconfirmed(meanwhile),
            ..Self::of(kind, &Why::Pending.because(message))
        }
    }

    fn condition(
        self,
        old: Option<&Condition>,
        generation: Option<i64>,
        now: Timestamp,
    ) -> Condition {
        let holds = match (self.truth, old) {
            (Truth::Unconfirmed(message), Some(old)) if old.status == "True" => {
                return Condition { message: shortened(message), ..old.clone() };
            }
            (Truth::Unconfirmed(_), _) => None,
            (truth, _) => Some(truth == Truth::True),
        };
        let old = old.map_or(&[][..], std::slice::from_ref);
        stamp(old, (self.kind, holds), (self.reason, self.message), generation, now)
    }
}

/// `old` with the verdicts in their places. Conditions of others' types stay.
pub fn conditions(
    old: &Value,
    verdicts: Vec<Verdict>,
    generation: Option<i64>,
    now: Timestamp,
) -> Value {
    let mut all = old.as_array().cloned().unwrap_or_default();
    let has_passed = |kind: &&str| verdicts.iter().all(|it| it.kind != *kind);
    all.retain(|it| {
        ![CONFLICTED, PARTIAL].into_iter().filter(has_passed).any(|kind| it["type"] == kind)
    });
    for verdict in verdicts {
        let index = all.iter().position(|it| it["type"] == verdict.kind);
        let old = index.and_then(|index| Condition::deserialize(&all[index]).ok());
        let new = json!(verdict.condition(old.as_ref(), generation, now));
        match index {
            Some(index) => all[index] = new,
            None => all.push(new),
        }
    }
    all.into()
}

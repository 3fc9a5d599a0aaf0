//! Conditions on Weir's own kinds, and the reasons that they give.

use std::{fmt, sync::Arc};

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use serde::{Deserialize, de::value::StrDeserializer};

pub const READY: &str = "Ready";

/// Keeps a status small however long a server's error is.
const MESSAGE_LIMIT: usize = 512;

/// A stable word for why something is, or is not, as it should be. Users match on these.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, Deserialize,
)]
pub enum Reason {
    Connected,
    SecretMissing,
    InvalidKubeconfig,
    UnsafeKubeconfig,
    Unreachable,
    Unauthorized,
    IdentityChanged,
    Duplicate,

    Synced,
    Progressing,
    Suspended,
    Deleting,
    InvalidSpec,
    NoClusters,
    DeletionsHeld,

    Conflict,
    Overlap,
    KindNotServed,
    Rejected,
    Forbidden,
    Immutable,
    Drifted,
    Contested,
    ClusterNotReady,
    OverLimit,
    OverrideFailed,
    ExpressionFailed,

    Unplaceable,
    Unstaged,
    AwaitingApproval,
    RolloutFailed,
}

impl Reason {
    pub fn parse(word: &str) -> Option<Self> {
        Self::deserialize(StrDeserializer::<serde::de::value::Error>::new(word)).ok()
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A reason with words for a person. The words never hold a credential or a Secret's value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, Deserialize, thiserror::Error)]
#[error("{reason}: {message}")]
pub struct Fault {
    pub reason: Reason,
    pub message: Arc<str>,
}

impl Fault {
    pub fn new(reason: Reason, message: impl fmt::Display) -> Self {
        Self { reason, message: shortened(message.to_string()).into() }
    }

    /// The same, as the cause for which `what` cannot be done.
    #[must_use]
    pub fn cannot(&self, what: &str) -> Self {
        Self::new(self.reason, format!("cannot {what}: {}", self.message))
    }

    /// `field` is a path in the spec.
    pub fn invalid(field: &str, cause: impl fmt::Display) -> Self {
        Self::new(Reason::InvalidSpec, format!("spec.{field}: {cause}"))
    }
}

pub fn shortened(mut message: String) -> String {
    if message.len() > MESSAGE_LIMIT {
        message.truncate(message.floor_char_boundary(MESSAGE_LIMIT));
        message.push('…');
    }
    message
}

/// The `Ready` condition.
pub fn ready(
    old: &[Condition],
    reason: Reason,
    message: &str,
    generation: Option<i64>,
    now: Timestamp,
) -> Condition {
    let holds = matches!(reason, Reason::Connected | Reason::Synced);
    stamp(old, (READY, Some(holds)), (reason.to_string(), message.into()), generation, now)
}

/// A condition, whose truth may be unknown. It keeps the old transition time while its status stays
/// the same, so one that says nothing new compares equal.
pub fn stamp(
    old: &[Condition],
    (kind, holds): (&str, Option<bool>),
    (reason, message): (String, String),
    generation: Option<i64>,
    now: Timestamp,
) -> Condition {
    let status = holds.map_or("Unknown", |it| if it { "True" } else { "False" });
    let since = find(old, kind).filter(|old| old.status == status);
    Condition {
        type_: kind.into(),
        status: status.into(),
        reason,
        message: shortened(message),
        observed_generation: generation,
        last_transition_time: since.map_or(Time(now), |old| old.last_transition_time.clone()),
    }
}

pub fn find<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == kind)
}

pub fn find_ready(conditions: &[Condition]) -> Option<&Condition> {
    find(conditions, READY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let first = [ready(&[], Reason::Unreachable, "", Some(1), at(1))];
        let same = ready(&first, Reason::Unauthorized, "", Some(1), at(2));
        let flipped = ready(&first, Reason::Connected, "", Some(1), at(3));
        assert_eq!(same.last_transition_time, Time(at(1)));
        assert_eq!((flipped.status.as_str(), flipped.last_transition_time), ("True", Time(at(3))));
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let fault = Fault::new(Reason::Rejected, format!("a{}", "é".repeat(1000)));
        assert!(fault.message.len() <= MESSAGE_LIMIT + 3 && fault.message.ends_with("é…"));
        assert_eq!(shortened(fault.message.to_string()), &*fault.message);
    }
}

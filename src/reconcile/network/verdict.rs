//! From what is known to conditions. Pure.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};

use crate::api::condition;
pub use crate::api::condition::READY;

pub const ALLOCATED: &str = "Allocated";
pub const PROGRAMMED: &str = "Programmed";
pub const RESOLVED: &str = "ResolvedRefs";

/// The reason of a condition that is not true. Users match on these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    Pending,
    Deleting,
    NotServed,
    InvalidSpec,
    NetworkNotFound,
    ContextNotFound,
    PeerNotFound,
    InvalidRange,
    RangeInUse,
    OutOfRange,
    Overlap,
    Exhausted,
    Conflict,
    NoEdges,
    EdgeNotReady,
    Rejected,
    NotProgrammed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    pub why: Why,
    pub message: String,
}

impl Why {
    pub fn because(self, message: impl Into<String>) -> Flaw {
        Flaw { why: self, message: message.into() }
    }
}

/// What a condition says.
#[derive(Clone, Debug)]
pub enum Verdict {
    Yes(String),
    No(Flaw),
    /// What another condition says, of this object or of another.
    Same(Box<Condition>),
}

impl Verdict {
    pub fn same(conditions: &[Condition], kind: &str) -> Option<Self> {
        condition::find(conditions, kind).map(|it| Self::Same(Box::new(it.clone())))
    }

    pub fn stamp(
        self,
        kind: &str,
        old: &[Condition],
        generation: Option<i64>,
        now: Timestamp,
    ) -> Condition {
        let (holds, reason, message) = match self {
            Self::Yes(message) => (Some(true), kind.into(), message),
            Self::No(Flaw { why, message }) => {
                ((why != Why::Pending).then_some(false), format!("{why:?}"), message)
            }
            Self::Same(it) if it.status == "True" => (Some(true), kind.into(), it.message),
            Self::Same(it) => ((it.status == "False").then_some(false), it.reason, it.message),
        };
        condition::stamp(old, (kind, holds), (reason, message), generation, now)
    }
}

impl From<Flaw> for Verdict {
    fn from(flaw: Flaw) -> Self {
        Self::No(flaw)
    }
}

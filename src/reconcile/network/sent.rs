//! How one object's copies stand, and what its providers say. Pure.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::Deserialize;

use super::verdict::{Flaw, PROGRAMMED, Verdict, Why};
use crate::{
    api::{condition::Fault, id::ClusterName},
    delivery::{LiveCopy, Outcome},
    plan::{Known, Wanted},
    reconcile::tenant::for_a_tenant,
};

#[derive(Default)]
pub struct Sent {
    /// The edges that should have a copy.
    pub wanted: Vec<(ClusterName, Word)>,
    /// Those that have one, or had one when they went out of sight.
    pub holders: BTreeMap<ClusterName, Holding>,
}

#[derive(Clone, Copy)]
pub enum Holding {
    Live,
    Terminating,
    OutOfSight,
}

impl Sent {
    /// The holders, each with what keeps its copy there.
    pub fn describe_holders(&self) -> String {
        let describe = |(edge, holding): (&ClusterName, &Holding)| match holding {
            Holding::Live => edge.to_string(),
            Holding::Terminating => format!("{edge}, where a finalizer holds it"),
            Holding::OutOfSight => format!("{edge}, which is out of reach"),
        };
        self.holders.iter().map(describe).collect::<Vec<_>>().join("; ")
    }
}

/// What is known of one wanted copy.
#[derive(Clone, Debug, PartialEq)]
pub enum Word {
    /// It is as it should be, and where a provider is asked, that has said yes.
    Yes,
    No(Flaw),
    Silent,
    /// The edge has not answered since this process began.
    Unseen,
}

/// A provider may leave out what a `Condition` must have.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Said {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    observed_generation: Option<i64>,
}

impl Word {
    /// `copy` is as it was last seen: an edge that is out of reach goes on as it was programmed.
    pub fn of(
        wanted: &Wanted,
        outcome: &Outcome,
        copy: &Known<Arc<LiveCopy>>,
        asks_provider: bool,
    ) -> Self {
        let refusal =
            |why: Why, it: &Fault| Self::No(why.because(for_a_tenant(it.reason, &it.message)));
        match (outcome, copy) {
            (Outcome::Failed(fault), _) => refusal(Why::Rejected, fault),
            (_, Known::Pending | Known::Unavailable) => Self::Unseen,
            (_, Known::Present(it))
                if it.marks.digest == wanted.marks.digest && !it.is_terminating =>
            {
                if asks_provider { Self::of_provider(it) } else { Self::Yes }
            }
            (Outcome::Blocked(fault), _) => refusal(Why::EdgeNotReady, fault),
            _ => Self::Silent,
        }
    }

    fn of_provider(copy: &LiveCopy) -> Self {
        #[derive(Deserialize)]
        struct Status {
            conditions: Vec<Said>,
        }
        let status =
            copy.status.as_ref().and_then(|it| serde_json::from_str::<Status>(it.get()).ok());
        let mut all = status.into_iter().flat_map(|it| it.conditions);
        let is_current =
            |it: &Said| it.observed_generation.is_none_or(|it| Some(it) >= copy.generation);
        match all.find(|it| it.r#type == PROGRAMMED).filter(is_current) {
            Some(it) if it.status == "True" => Self::Yes,
            Some(it) if it.status == "False" => {
                let words = [it.reason, it.message].into_iter().filter(|it| !it.is_empty());
                let said = words
                    .fold("the provider says no".into(), |all: String, it| format!("{all}: {it}"));
                Self::No(Why::NotProgrammed.because(said))
            }
            _ => Self::Silent,
        }
    }
}

/// What all edges say together. `old` is the condition that stays while some are unseen.
pub fn poll(words: &[(ClusterName, Word)], waits_for: &str, old: Option<&Condition>) -> Verdict {
    let saying = |word: Option<&Word>| {
        let edges = words.iter().filter(|(_, it)| word.is_none_or(|word| it == word));
        Some(edges.map(|(edge, _)| edge.as_str()).collect::<Vec<_>>().join(", "))
            .filter(|it| !it.is_empty())
    };
    let refusal = words.iter().find_map(|(edge, word)| match word {
        Word::No(Flaw { why, message }) => Some(why.because(format!("{edge}: {message}"))),
        _ => None,
    });
    match (refusal, saying(Some(&Word::Silent)), saying(Some(&Word::Unseen)), old) {
        (Some(flaw), ..) => flaw.into(),
        (_, None, Some(_), Some(old)) => Verdict::Same(Box::new(old.clone())),
        (_, Some(edges), ..) | (_, _, Some(edges), _) => {
            Why::Pending.because(format!("waiting for {waits_for} on {edges}")).into()
        }
        _ => Verdict::Yes(format!("on {}", saying(None).unwrap_or_default())),
    }
}

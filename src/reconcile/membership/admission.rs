//! Which identity a member has, and what its status says. Pure.

use std::sync::Arc;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube::ResourceExt;

use crate::{
    api::{
        condition::{self, Fault, Reason},
        id::{ClusterId, ClusterName},
        member::{MemberCluster, MemberClusterStatus},
        seniority,
    },
    cluster::member::Found,
};

#[derive(Debug, PartialEq, Eq)]
pub enum Admission {
    /// It has never answered.
    Undecided,
    /// It has answered for the first time, or as its own successor. Work starts once its status holds this identity.
    Pin(ClusterId),
    Pinned(ClusterId),
    Barred(Fault),
}

impl Admission {
    pub fn for_registry(&self, unrecorded: bool) -> Option<Result<ClusterId, Fault>> {
        match self {
            Self::Undecided => None,
            Self::Pin(id) => unrecorded.then(|| Ok(id.clone())),
            Self::Pinned(id) => Some(Ok(id.clone())),
            Self::Barred(fault) => Some(Err(fault.clone())),
        }
    }
}

pub fn decide(
    member: &MemberCluster,
    found: Option<&Found>,
    hub: &ClusterId,
    all: &[Arc<MemberCluster>],
) -> Admission {
    // A successor is met like a new member.
    let is_replaced = |id: &ClusterId| {
        member.spec.replaces.as_ref() == Some(id) && found.is_some_and(|it| it.id != *id)
    };
    let pinned = member.pinned_id().filter(|id| !is_replaced(id));
    let Some(id) = pinned.or(found.map(|found| &found.id)) else { return Admission::Undecided };
    let barred = |reason, message: String| Admission::Barred(Fault::new(reason, message));
    let is_rival = |other: &&Arc<MemberCluster>| {
        other.pinned_id() == Some(id)
            && (pinned.is_none() || seniority(&***other) < seniority(member))
    };
    if member.name_any() == ClusterName::hub().as_str() {
        if id != hub {
            return barred(
                Reason::IdentityChanged,
                format!("the hub is {hub}, but {id} is pinned"),
            );
        }
    } else if id == hub {
        let hint = "to write copies to it, give the MemberCluster hub the role Downstream";
        return barred(Reason::Duplicate, format!("this cluster is the hub; {hint}"));
    } else if let Some(rival) = all.iter().find(is_rival) {
        let message = format!("this cluster is already registered as {}", rival.name_any());
        return barred(Reason::Duplicate, message);
    }
    if pinned.is_some() { Admission::Pinned(id.clone()) } else { Admission::Pin(id.clone()) }
}

/// What the registry knows of the cluster.
pub struct Seen {
    pub found: Option<Found>,
    pub expiry: Option<Timestamp>,
    pub verdict: Result<(), Fault>,
}

pub fn status(
    member: &MemberCluster,
    admission: &Admission,
    seen: Seen,
    now: Timestamp,
) -> MemberClusterStatus {
    let old = member.status.clone().unwrap_or_default();
    let id = if let Admission::Pin(id) = admission { Some(id.clone()) } else { old.id };
    let found = seen.found.filter(|found| Some(&found.id) == id.as_ref());
    let (reason, message) = match &seen.verdict {
        Ok(()) => (Reason::Connected, "the cluster answers"),
        Err(fault) => (fault.reason, &*fault.message),
    };
    let generation = member.metadata.generation;
    MemberClusterStatus {
        id,
        version: found.map(|found| found.version).or(old.version),
        credentials_expire_at: seen.expiry.map(Time),
        conditions: vec![condition::ready(&old.conditions, reason, message, generation, now)],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn member(name: &str, second: u8, id: Option<&str>) -> Arc<MemberCluster> {
        let created = format!("2026-01-01T00:00:0{second}Z");
        from_value(json!({
            "metadata": {"name": name, "creationTimestamp": created},
            "spec": {"roles": []},
            "status": {"id": id},
        }))
        .unwrap()
    }

    fn reason(member: &MemberCluster, found: &str, all: &[Arc<MemberCluster>]) -> Option<Reason> {
        let found = Found { id: ClusterId::new(found), version: String::new() };
        match decide(member, Some(&found), &ClusterId::new("H"), all) {
            Admission::Barred(fault) => Some(fault.reason),
            _ => None,
        }
    }

    #[test]
    fn an_identity_stays_with_the_member_that_pinned_it() {
        let all = [member("older", 1, None), member("pinned", 2, Some("X"))];
        assert_eq!(reason(&all[0], "X", &all), Some(Reason::Duplicate));
        assert_eq!(reason(&all[0], "Y", &all), None);
        assert_eq!(reason(&all[1], "X", &all), None);
    }

    #[test]
    fn of_two_that_were_restored_with_one_identity_the_older_wins() {
        let all = [member("b", 1, Some("X")), member("a", 2, Some("X"))];
        assert_eq!(reason(&all[0], "X", &all), None);
        assert_eq!(reason(&all[1], "X", &all), Some(Reason::Duplicate));
    }

    #[test]
    fn the_hub_has_one_name_and_one_identity() {
        assert_eq!(reason(&member("again", 1, None), "H", &[]), Some(Reason::Duplicate));
        assert_eq!(reason(&member("hub", 1, Some("old")), "H", &[]), Some(Reason::IdentityChanged));
        assert_eq!(reason(&member("hub", 1, None), "H", &[]), None);
    }
}

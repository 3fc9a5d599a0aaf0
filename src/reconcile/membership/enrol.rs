//! Makes the `MemberCluster` of the hub, and one for each labelled Secret.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::secret::ClusterSecret;
use crate::{
    api::{
        self, FINALIZER,
        id::{ClusterName, Gvk, ObjectName},
        member::{MemberCluster, REGISTER_LABEL, Role},
        selector::Labels,
    },
    cluster::{ApiError, Client, client::ONLY_IF_ABSENT},
    delivery::Warning,
    plan::{kinds, marks::DIGEST, names},
    reconcile::Hub,
    runtime::watch::Watch,
};

/// Why a labelled Secret registers nothing.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum Refusal {
    #[error("the label {REGISTER_LABEL} is {0:?}: use upstream, downstream or both")]
    Role(String),
    #[error("a cluster's name must be a DNS label: no dots, and at most 63 characters")]
    Name,
    #[error("the name hub is the hub's own: give the Secret another")]
    Hub,
    #[error("a MemberCluster of this name exists, and uses another Secret")]
    Taken,
}

pub async fn enrol(
    hub: &Hub,
    client: &Client,
    labelled: &Watch<ClusterSecret>,
    name: &str,
) -> Result<(), ApiError> {
    let member = hub.members.get(name);
    if member.is_none() && name == ClusterName::hub().as_str() {
        let metadata = json!({"name": name, "resourceVersion": ONLY_IF_ABSENT});
        let body = json!({"metadata": metadata, "spec": {"roles": [Role::Upstream]}});
        hub.members.apply(client, name, body).await?;
    }
    let place = ObjectName::new(&hub.namespace, name);
    let Some(secret) = labelled.get(&place).filter(|_| labelled.is_synced()) else { return Ok(()) };
    match wanted(&place, &secret.labels, member.as_deref()) {
        Ok(None) => Ok(()),
        Ok(Some(body)) => hub.members.apply(client, name, body).await,
        // A Secret has no status, so it gets an Event.
        Err(refusal) => {
            let warning = Warning {
                cluster: ClusterName::hub(),
                gvk: Gvk::of::<Secret>(),
                object: place.clone(),
                uid: secret.uid.as_str().into(),
                reason: "NotRegistered".into(),
                message: refusal.to_string(),
            };
            if hub.events.post(hub.registry.hub(), warning) {
                tracing::warn!(secret = %place, cause = %refusal, "a Secret registers no cluster");
            }
            Ok(())
        }
    }
}

/// The object to apply, unless `member` is already as the Secret says.
fn wanted(
    secret: &ObjectName,
    labels: &Labels,
    member: Option<&MemberCluster>,
) -> Result<Option<Value>, Refusal> {
    let name = ClusterName::new(&secret.name).ok_or(Refusal::Name)?;
    if name.is_hub() {
        return Err(Refusal::Hub);
    }
    let mut labels = labels.clone();
    let roles = match labels.remove(REGISTER_LABEL).unwrap_or_default().as_str() {
        "upstream" => vec![Role::Upstream],
        "downstream" => vec![Role::Downstream],
        "both" => vec![Role::Upstream, Role::Downstream],
        other => return Err(Refusal::Role(other.into())),
    };
    labels.retain(|key, value| !kinds::is_tracking(key, value));
    // It shows that the Secret has lost a label, which a look at the member alone cannot.
    let digest = names::hash(json!(labels).to_string().as_bytes(), 16);
    let version = match member {
        None => ONLY_IF_ABSENT.into(),
        Some(member) if member.secret().as_ref() != Some(secret) => return Err(Refusal::Taken),
        Some(member) => {
            let is_current = member.spec.roles == roles
                && member.annotations().get(DIGEST) == Some(&digest)
                && labels.iter().all(|(key, value)| member.labels().get(key) == Some(value));
            if is_current || api::is_deleting(member) {
                return Ok(None);
            }
            member.resource_version().unwrap_or_default()
        }
    };
    Ok(Some(json!({
        "metadata": {
            "name": secret.name,
            "resourceVersion": version,
            "labels": labels,
            "annotations": {DIGEST: digest},
            "finalizers": [FINALIZER],
        },
        "spec": {"roles": roles, "secretRef": {"namespace": secret.namespace, "name": secret.name}},
    })))
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;

    fn apply(name: &str, labels: Value, over: Option<&Value>) -> Result<Option<Value>, Refusal> {
        let member: Option<MemberCluster> = over.map(|it| from_value(it.clone()).unwrap());
        wanted(&ObjectName::new("weir-system", name), &from_value(labels).unwrap(), member.as_ref())
    }

    #[test]
    fn a_member_is_written_again_only_when_its_secret_says_something_new() {
        let labels = json!({REGISTER_LABEL: "both", "env": "prod"});
        let made = apply("a", labels.clone(), None).unwrap().unwrap();
        assert_eq!(made["metadata"]["labels"], json!({"env": "prod"}));
        assert_eq!(apply("a", labels, Some(&made)), Ok(None));
        let relabelled = apply("a", json!({REGISTER_LABEL: "both"}), Some(&made)).unwrap().unwrap();
        assert_eq!(relabelled["metadata"]["labels"], json!({}));
    }

    #[test]
    fn a_secret_that_cannot_register_says_why() {
        let both = || json!({REGISTER_LABEL: "both"});
        let other = apply("b", both(), None).unwrap().unwrap();
        assert_eq!(
            apply("a", json!({REGISTER_LABEL: "edge"}), None),
            Err(Refusal::Role("edge".into()))
        );
        assert_eq!(apply("a.b", both(), None), Err(Refusal::Name));
        assert_eq!(apply("hub", both(), None), Err(Refusal::Hub));
        assert_eq!(apply("a", both(), Some(&other)), Err(Refusal::Taken));
    }
}

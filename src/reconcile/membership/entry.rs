//! A `MemberCluster` that Weir keeps in step with another object. Pure.

use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{
    api::{
        self, FINALIZER, digest,
        id::{ClusterName, ObjectName},
        member::{MemberCluster, Role},
        selector::Labels,
    },
    cluster::client::ONLY_IF_ABSENT,
    plan::{kinds, marks::DIGEST},
};

pub struct Entry<'a> {
    pub name: &'a ClusterName,
    pub labels: Labels,
    pub annotations: Labels,
    pub roles: &'a [Role],
    pub secret: &'a ObjectName,
}

impl Entry<'_> {
    /// The object to apply, unless `member` is already so or is leaving.
    pub fn change(self, member: Option<&MemberCluster>) -> Option<Value> {
        let Self { name, mut labels, mut annotations, roles, secret } = self;
        labels.retain(|key, value| !kinds::is_tracking(key, value));
        // It shows that a label has gone, which a look at the member alone cannot.
        annotations.insert(DIGEST.into(), digest::hash(json!(labels).to_string().as_bytes(), 16));
        let within =
            |part: &Labels, all: &Labels| part.iter().all(|(key, it)| all.get(key) == Some(it));
        let is_current = |member: &MemberCluster| {
            member.spec.roles == roles
                && member.secret().as_ref() == Some(secret)
                && within(&annotations, member.annotations())
                && within(&labels, member.labels())
        };
        let version = match member {
            None => ONLY_IF_ABSENT.into(),
            Some(member) if is_current(member) || api::is_deleting(member) => return None,
            Some(member) => member.resource_version().unwrap_or_default(),
        };
        Some(json!({
            "metadata": {
                "name": name.as_str(),
                "resourceVersion": version,
                "labels": labels,
                "annotations": annotations,
                "finalizers": [FINALIZER],
            },
            "spec": {"roles": roles, "secretRef": {"namespace": secret.namespace, "name": secret.name}},
        }))
    }
}

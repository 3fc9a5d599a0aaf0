//! What `weir join` makes in a member. Pure. The names are a stored format.

use serde_json::{Value, json};

use crate::api::{
    digest,
    id::{ClusterId, ObjectName},
    member::Role,
};

const NAMESPACE: &str = "weir-system";
const RBAC: &str = "rbac.authorization.k8s.io";

/// The `ServiceAccount` of one hub. A `ClusterRole` of the same name owns it and its bindings, so
/// that deleting that one object takes all access away.
pub struct Account {
    pub place: ObjectName,
}

impl Account {
    pub fn of(hub: &ClusterId) -> Self {
        let name = format!("weir-{}", digest::hash(hub.to_string().as_bytes(), 4));
        Self { place: ObjectName::new(NAMESPACE, &name) }
    }

    pub fn name(&self) -> &str {
        &self.place.name
    }

    pub fn namespace() -> Value {
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
    }

    /// Lets the account renew its token, and remove itself.
    pub fn owner(&self) -> Value {
        let own = |group, resource, verbs: &[&str]| json!({"apiGroups": [group], "resources": [resource], "resourceNames": [self.name()], "verbs": verbs});
        json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": "ClusterRole",
            "metadata": {"name": self.name()},
            "rules": [
                own("", "serviceaccounts/token", &["create"]),
                own(RBAC, "clusterroles", &["get", "delete"]),
            ],
        })
    }

    /// `owner` is the UID of [`Self::owner`].
    pub fn itself(&self, owner: &Value) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"namespace": NAMESPACE, "name": self.name(), "ownerReferences": self.owners(owner)},
            "automountServiceAccountToken": false,
        })
    }

    fn owners(&self, uid: &Value) -> Value {
        json!([{"apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRole", "name": self.name(), "uid": uid}])
    }

    pub fn bindings(&self, owner: &Value, roles: &[Role]) -> Vec<Value> {
        let owners = self.owners(owner);
        let binding = |name: &str, role: &str| {
            json!({
                "apiVersion": format!("{RBAC}/v1"),
                "kind": "ClusterRoleBinding",
                "metadata": {"name": name, "ownerReferences": owners},
                "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
                "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": self.name()}],
            })
        };
        let shared = roles.iter().map(|role| binding(&self.binding(*role), &shared_role(*role)));
        [binding(self.name(), self.name())].into_iter().chain(shared).collect()
    }

    pub fn binding(&self, role: Role) -> String {
        format!("{}-{}", self.name(), word(role))
    }
}

/// The aggregated role that all hubs share.
pub fn shared_role(role: Role) -> String {
    format!("weir-{}", word(role))
}

/// That role, and its parts.
pub fn shipped(role: Role) -> anyhow::Result<Vec<Value>> {
    Ok(serde_saphyr::from_str_multiple(match role {
        Role::Upstream => include_str!("../../../manifests/roles/upstream.yaml"),
        Role::Downstream => include_str!("../../../manifests/roles/downstream.yaml"),
    })?)
}

fn word(role: Role) -> &'static str {
    match role {
        Role::Upstream => "upstream",
        Role::Downstream => "downstream",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_format_does_not_change() {
        let account = Account::of(&ClusterId::new("hub-uid"));
        assert_eq!(account.place.to_string(), "weir-system/weir-13a420a4");
        assert_eq!(account.binding(Role::Upstream), "weir-13a420a4-upstream");
    }
}

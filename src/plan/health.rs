//! Whether an object works, judged by its status as kstatus does.

use serde_json::Value;

use crate::api::id::Kind;

pub fn is_healthy(kind: &Kind, object: &Value) -> bool {
    let (metadata, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
    let is_observed = |part: &Value| {
        part["observedGeneration"].as_i64().map(|it| Some(it) >= metadata["generation"].as_i64())
    };
    if !metadata["deletionTimestamp"].is_null() || is_observed(status) == Some(false) {
        return false;
    }
    let condition = |name: &str| {
        let found = status["conditions"].as_array()?.iter().find(|it| it["type"] == name)?;
        Some(found["status"] == "True" && is_observed(found) != Some(false))
    };
    let holds = |name| condition(name) == Some(true);
    let count = |field: &str| status[field].as_i64().unwrap_or_default();
    let all_are = |wanted: i64, fields: &[&str]| {
        is_observed(status).is_some() && fields.iter().all(|it| count(it) == wanted)
    };
    let replicas = spec["replicas"].as_i64().unwrap_or(1);
    match (kind.group(), kind.name()) {
        ("apps", "Deployment") => {
            all_are(replicas, &["replicas", "updatedReplicas", "availableReplicas"])
        }
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            all_are(replicas, &["replicas", "availableReplicas"])
        }
        ("apps", "StatefulSet") => {
            let strategy = &spec["updateStrategy"];
            let partition = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or_default();
            all_are(replicas, &["replicas", "readyReplicas"])
                && (strategy["type"] == "OnDelete"
                    || count("updatedReplicas") >= replicas.saturating_sub(partition))
        }
        ("apps", "DaemonSet") => {
            all_are(count("desiredNumberScheduled"), &["updatedNumberScheduled", "numberAvailable"])
        }
        ("batch", "Job") => {
            !holds("Failed") && (spec["suspend"] == true || !status["startTime"].is_null())
        }
        ("", "Pod") => status["phase"] == "Succeeded" || holds("Ready"),
        // One that binds late waits for a Pod, which an edge without replicas never has.
        ("", "PersistentVolumeClaim") => status["phase"] != "Lost",
        ("apiextensions.k8s.io", "CustomResourceDefinition") => holds("Established"),
        _ => {
            !holds("Stalled")
                && !holds("Reconciling")
                && condition("Ready").or_else(|| condition("Available")) != Some(false)
        }
    }
}

/// How far a workload's Pods are, by its status.
pub fn shortfall(kind: &Kind, status: &Value) -> Option<String> {
    let fields = match (kind.group(), kind.name()) {
        ("apps", "Deployment") => ["availableReplicas", "replicas", "updatedReplicas"],
        ("apps", "StatefulSet") => ["readyReplicas", "replicas", "updatedReplicas"],
        ("apps", "DaemonSet") => {
            ["numberAvailable", "desiredNumberScheduled", "updatedNumberScheduled"]
        }
        _ => return None,
    };
    let [available, all, updated] = fields.map(|it| status[it].as_i64().unwrap_or_default());
    (all > 0).then(|| format!("{available} of {all} Pods are available, and {updated} up to date"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_shortfall_is_told_only_of_a_workload_that_has_pods() {
        let (kind, status) =
            (Kind::new("apps", "Deployment"), json!({"replicas": 3, "availableReplicas": 1}));
        assert_eq!(
            shortfall(&kind, &status).unwrap(),
            "1 of 3 Pods are available, and 0 up to date"
        );
        assert_eq!(shortfall(&kind, &json!({})), None);
        assert_eq!(shortfall(&Kind::namespace(), &status), None);
    }

    #[test]
    fn a_status_counts_only_for_the_newest_spec_and_all_its_replicas() {
        let counts = |observed: u32, replicas: u32, updated: u32, available: u32| {
            json!({
                "observedGeneration": observed, "replicas": replicas, "updatedReplicas": updated,
                "availableReplicas": available, "readyReplicas": available,
            })
        };
        let condition = |name: &str, status: &str, observed: u32| json!({"conditions": [{"type": name, "status": status, "observedGeneration": observed}]});
        for (kind, status, expected) in [
            ("Deployment.apps", counts(2, 3, 3, 3), true),
            ("Deployment.apps", counts(1, 3, 3, 3), false),
            // The old Pods serve, and the new one crashes.
            ("Deployment.apps", counts(2, 4, 1, 3), false),
            ("Deployment.apps", counts(2, 3, 3, 2), false),
            ("StatefulSet.apps", counts(2, 3, 3, 3), true),
            ("StatefulSet.apps", counts(2, 3, 2, 3), false),
            ("DaemonSet.apps", json!({}), false),
            ("Job.batch", json!({"startTime": "now"}), true),
            ("Job.batch", condition("Failed", "True", 2), false),
            ("ConfigMap", Value::Null, true),
            ("Widget.a.test", condition("Ready", "True", 2), true),
            ("Widget.a.test", condition("Ready", "True", 1), false),
            ("Widget.a.test", condition("Ready", "Unknown", 2), false),
            ("Widget.a.test", condition("Stalled", "True", 2), false),
        ] {
            let object =
                json!({"metadata": {"generation": 2}, "spec": {"replicas": 3}, "status": status});
            assert_eq!(is_healthy(&Kind::parse(kind), &object), expected, "{kind} {object}");
        }
    }
}

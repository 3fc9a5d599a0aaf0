//! The Events that tell a source's own people of its problems.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{
    eventually,
    hub::{self, Role},
    text_at,
};

use crate::bed::{
    Bed, Space, ensure_fits,
    objects::{CONFIG_MAP, Kind, MEMBER, MIRROR, SECRET, text},
};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const EVENT: Kind = Kind::new("v1", "Event");
const POLICY: Kind = Kind::new(ADMISSION, "ValidatingAdmissionPolicy");
const POLICY_BINDING: Kind = Kind::new(ADMISSION, "ValidatingAdmissionPolicyBinding");

async fn events_on(space: &Space, name: &str) -> Result<Vec<Value>> {
    let mut events = space.list(EVENT).await?;
    events.retain(|event| event["involvedObject"]["name"] == name);
    Ok(events)
}

/// Waits until the source has exactly one Event, and returns it.
async fn event_on(space: &Space, name: &str) -> Result<Value> {
    eventually(&format!("one Event on {name}"), || async {
        let mut events = events_on(space, name).await?;
        ensure!(events.len() == 1, "it has {}", json!(events));
        Ok(events.remove(0))
    })
    .await
}

/// Sends `ConfigMap`s from the namespace `source` to the one of that name on edge-1.
fn to_first_edge(source: &Space) -> Value {
    let mut spec = source.spec(&[CONFIG_MAP]);
    spec["to"] = json!({"clusters": {"names": ["edge-1"]}, "namespaces": {"mode": "Same"}});
    spec
}

#[tokio::test]
async fn a_problem_is_one_event_which_neither_an_edit_nor_a_restart_repeats() -> Result<()> {
    let mut bed = Bed::start().await?;
    let taken = bed.edges[0].create_space(&bed.id).await?;
    for name in ["web", "later"] {
        taken.put(CONFIG_MAP, name, text("foreign")).await?;
    }
    let source = bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    bed.source.put(CONFIG_MAP, "fine", text("one")).await?;
    bed.mirror("shop", to_first_edge(&bed.source)).await?;

    let event = event_on(&bed.source, "web").await?;
    let object = json!({"kind": "ConfigMap", "uid": source["metadata"]["uid"]});
    ensure_fits(
        &event,
        &json!({"type": "Warning", "reason": "Conflict", "involvedObject": object}),
    )?;
    assert!(event["message"].to_string().contains("edge-1"), "{event}");

    bed.source.put(CONFIG_MAP, "web", text("two")).await?;
    bed.barrier().await?;
    bed.weir.restart().await?;
    bed.barrier().await?;
    // A cluster's Events are written in order, so a repeat would come before this one.
    bed.source.put(CONFIG_MAP, "later", text("one")).await?;
    event_on(&bed.source, "later").await?;
    assert_eq!(events_on(&bed.source, "web").await?, std::slice::from_ref(&event));
    assert_eq!(bed.source.list(EVENT).await?.len(), 2);
    bed.acme.has_writes_to(text_at(&event, "/metadata/name")?, 1).await
}

#[tokio::test]
async fn a_tenants_event_does_not_say_whose_namespace_is_in_the_way() -> Result<()> {
    let bed = Bed::start().await?;
    bed.join(&bed.globex, Role::Upstream).await?;
    let globex = bed.globex.create_space(&bed.id).await?;
    globex.put(CONFIG_MAP, "theirs", text("one")).await?;
    bed.mirror("of-globex", to_first_edge(&globex)).await?;
    bed.synced("of-globex", 1).await?;

    bed.source.put(CONFIG_MAP, "web", text("one")).await?;
    bed.mirror("shop", to_first_edge(&bed.source)).await?;
    let event = event_on(&bed.source, "web").await?;
    assert!(!event.to_string().contains("globex"), "{event}");
    assert_eq!(globex.list(EVENT).await?, [] as [Value; 0]);
    bed.edges[0].space(&bed.id).ensure_absent(CONFIG_MAP, "web").await
}

#[tokio::test]
async fn a_policys_words_reach_the_mirror_and_the_hubs_sources_but_no_tenant() -> Result<()> {
    const WORDS: &str = "reserved for globex";
    let bed = Bed::start().await?;
    let edge = &bed.edges[0];
    let guarded = edge.create_space(&bed.id).await?;
    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["*"],
    });
    let policy = json!({"spec": {
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": bed.id}},
            "resourceRules": [rule],
        },
        "validations": [{"expression": "false", "message": WORDS}],
    }});
    edge.root().put(POLICY, &bed.id, policy).await?;
    let binding = json!({"spec": {"policyName": bed.id, "validationActions": ["Deny"]}});
    edge.root().put(POLICY_BINDING, &bed.id, binding).await?;
    eventually("the policy is in force", || async {
        let refusal = guarded.put(CONFIG_MAP, "probe", text("")).await.err();
        ensure!(refusal.is_some_and(|it| format!("{it:#}").contains(WORDS)), "it is not");
        Ok(())
    })
    .await?;

    let on_hub = bed.hub.create_space(&bed.id).await?;
    for (source, tells) in [(&bed.source, false), (&on_hub, true)] {
        let name = source.cluster;
        source.put(CONFIG_MAP, name, text("one")).await?;
        bed.mirror(name, to_first_edge(source)).await?;
        let message = bed.problem(name, json!({"cluster": "edge-1"})).await?;
        assert!(message.contains(WORDS), "{message}");
        let event = event_on(source, name).await?;
        assert_eq!(event.to_string().contains(WORDS), tells, "{event}");
    }
    Ok(())
}

#[tokio::test]
async fn an_edge_that_is_down_gives_an_event_only_to_a_source_that_is_edited() -> Result<()> {
    let bed = Bed::start().await?;
    for name in ["edited", "untouched"] {
        bed.source.put(CONFIG_MAP, name, text("one")).await?;
    }
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    bed.synced("shop", 4).await?;
    bed.hub.space(hub::NAMESPACE).delete(SECRET, "edge-2").await?;
    bed.reason(MEMBER, "edge-2", "SecretMissing").await?;
    bed.reason(MIRROR, "shop", "ClusterNotReady").await?;

    bed.source.put(CONFIG_MAP, "edited", text("two")).await?;
    let event = event_on(&bed.source, "edited").await?;
    assert_eq!(event["reason"], "ClusterNotReady");
    assert_eq!(bed.source.list(EVENT).await?, [event]);
    Ok(())
}

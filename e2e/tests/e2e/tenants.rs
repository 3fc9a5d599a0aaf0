//! How much a Mirror lets a tenant send: `allowPrivileged` and `objectLimit`.

use anyhow::Result;
use serde_json::json;
use testbed::hub::Role;

use crate::bed::{
    Bed,
    objects::{CONFIG_MAP, MIRROR, NAMESPACE, PRIORITY_CLASS, ROLE, text},
};

#[tokio::test]
async fn allow_privileged_lets_a_tenant_send_rbac_and_cluster_scoped_objects() -> Result<()> {
    let bed = Bed::start().await?;
    let role = json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]});
    let priority = json!({"value": 1000});
    bed.source.put(ROLE, "reader", role.clone()).await?;
    bed.acme.root().put(PRIORITY_CLASS, &bed.id, priority.clone()).await?;
    let mut spec = bed.source.spec(&[ROLE, PRIORITY_CLASS]);
    spec["resources"][1]["names"] = json!([bed.id]);
    bed.mirror("shop", spec.clone()).await?;
    let message = bed.reason(MIRROR, "shop", "Forbidden").await?;
    assert!(message.contains("allowPrivileged"), "{message}");

    spec["allowPrivileged"] = true.into();
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 4).await?;
    for (edge, copies) in bed.edges.iter().zip(&bed.copies) {
        copies.ensure(ROLE, "reader", role.clone()).await?;
        edge.root().ensure(PRIORITY_CLASS, &bed.id, priority.clone()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn even_a_privileged_tenants_namespace_does_not_set_its_pod_security_level() -> Result<()> {
    let labelled = |level: &str| {
        let labels = json!({"team": "shop", "pod-security.kubernetes.io/enforce": level});
        json!({"metadata": {"labels": labels}})
    };
    let bed = Bed::start().await?;
    bed.acme.root().patch(NAMESPACE, &bed.id, labelled("privileged")).await?;
    let mut spec = bed.source.spec(&[NAMESPACE]);
    spec["allowPrivileged"] = true.into();
    bed.mirror("shop", spec).await?;

    bed.synced("shop", 2).await?;
    bed.edges[0].root().ensure(NAMESPACE, &bed.copies[0].name, labelled("baseline")).await
}

#[tokio::test]
async fn an_upstream_over_the_object_limit_gets_no_new_copy_and_the_rest_goes_on() -> Result<()> {
    let bed = Bed::start().await?;
    bed.join(&bed.globex, Role::Upstream).await?;
    let globex = bed.globex.create_space(&bed.id).await?;
    for name in ["edited", "deleted"] {
        bed.source.put(CONFIG_MAP, name, text("one")).await?;
    }
    let mut spec = bed.source.spec(&[CONFIG_MAP]);
    spec["from"]["clusters"]["names"] = json!(["acme", "globex"]);
    spec["objectLimit"] = 2.into();
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 4).await?;

    for name in ["third", "fourth"] {
        bed.source.put(CONFIG_MAP, name, text("one")).await?;
    }
    bed.problem("shop", json!({"cluster": "acme", "reason": "OverLimit"})).await?;
    bed.source.put(CONFIG_MAP, "edited", text("two")).await?;
    bed.arrives(CONFIG_MAP, "edited", text("two")).await?;
    bed.source.delete(CONFIG_MAP, "deleted").await?;
    bed.leaves(CONFIG_MAP, "deleted").await?;
    globex.put(CONFIG_MAP, "web", text("one")).await?;
    bed.edges[0].isolated(&globex).fits(CONFIG_MAP, "web", text("one")).await?;
    bed.barrier().await?;
    for edge in &bed.edges {
        assert_eq!((edge.writes_to("third")?, edge.writes_to("fourth")?), (0, 0));
    }

    bed.source.delete(CONFIG_MAP, "fourth").await?;
    bed.arrives(CONFIG_MAP, "third", text("one")).await?;
    bed.synced("shop", 6).await.map(drop)
}

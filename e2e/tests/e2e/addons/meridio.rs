//! `meridio-trench`, against Meridio's own CRDs.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{crds, hub, parse_yaml, text_at};

use super::{
    inventory::Inventory,
    shipped::{Shipped, container, variable},
    writes::{barrier, ensure_at_rest},
};
use crate::bed::{
    Options, Space, ensure_fits,
    objects::{CONFIG_MAP, Kind, ROLE, ROLE_BINDING, SERVICE, SERVICE_ACCOUNT, STATEFUL_SET, text},
};

const VIP: Kind = Kind::new("meridio.nordix.org/v1", "Vip");
const FLOW: Kind = Kind::new(VIP.api_version, "Flow");
const CONFIGURATION: &str = "meridio-configuration-trench-a";

/// Meridio's CRDs and the example's members on edge-1. Also the example's spec, and its namespace.
async fn trench() -> Result<Option<(Shipped, Value, Space)>> {
    let (Some(_), Some(definitions)) = (crds::gateway_api()?, crds::meridio()?) else {
        return Ok(None);
    };
    let shipped = Shipped::start("meridio-trench", Options::default()).await?;
    let edge = &shipped.bed.edges[0];
    hub::add_crds(&edge.client, &definitions).await?;
    let space = edge.create_space(&shipped.bed.id).await?;
    let (mut spec, members) = shipped.example()?;
    spec["parameters"]["namespace"] = space.name.as_str().into();
    for mut member in members {
        member["metadata"]["namespace"] = space.name.as_str().into();
        edge.client.apply(&member).await?;
    }
    Ok(Some((shipped, spec, space)))
}

/// Waits until the items under one key of the gathered `ConfigMap` fit `pattern`, in its order.
async fn gathers(space: &Space, key: &str, pattern: Value) -> Result<()> {
    let check = |object: &Value| {
        let document = parse_yaml(text_at(object, &format!("/data/{key}"))?)?.remove(0);
        ensure_fits(&document["items"], &pattern)
    };
    space.until(CONFIG_MAP, CONFIGURATION, check).await
}

#[tokio::test]
async fn a_trench_is_installed_changed_and_removed() -> Result<()> {
    let Some((mut shipped, mut spec, space)) = trench().await? else { return Ok(()) };
    space.put(CONFIG_MAP, "theirs", text("one")).await?;
    let kinds = [CONFIG_MAP, ROLE, ROLE_BINDING, SERVICE, SERVICE_ACCOUNT, STATEFUL_SET, VIP, FLOW];
    let before = Inventory::take(&shipped.bed.edges[0], &space.name, &kinds).await?;
    shipped.put(&spec, &space).await?;
    let mut ours = vec![
        "ConfigMap/meridio-configuration-trench-a",
        "Role/nsp-trench-a",
        "RoleBinding/nsp-trench-a",
        "Service/ipam-service-trench-a",
        "Service/nsp-service-trench-a",
        "ServiceAccount/nsp-trench-a",
        "StatefulSet/ipam-trench-a",
        "StatefulSet/nsp-trench-a",
    ];
    assert_eq!(before.added().await?, ours);
    let ipam = space.require(STATEFUL_SET, "ipam-trench-a").await?;
    let ipam = container(&ipam, "ipam")?;
    assert_eq!(ipam["image"], "registry.nordix.org/cloud-native/meridio/ipam:v1.2.8");
    assert_eq!(variable(ipam, "IPAM_NSP_SERVICE")?, "nsp-service-trench-a:7778");
    ensure_at_rest(&mut shipped.bed, shipped.name).await?;

    spec["parameters"]["logLevel"] = "TRACE".into();
    shipped.put(&spec, &space).await?;
    let nsp = space.require(STATEFUL_SET, "nsp-trench-a").await?;
    assert_eq!(variable(container(&nsp, "nsp")?, "NSP_LOG_LEVEL")?, "TRACE");

    spec["parameters"]["nspServiceAccount"] = "theirs".into();
    shipped.put(&spec, &space).await?;
    ours.retain(|it| !it.starts_with("Role") && !it.starts_with("ServiceAccount"));
    assert_eq!(before.added().await?, ours);
    let pod = json!({"spec": {"template": {"spec": {"serviceAccountName": "theirs"}}}});
    space.ensure(STATEFUL_SET, "nsp-trench-a", pod).await?;

    shipped.remove().await?;
    before.ensure_restored().await
}

#[tokio::test]
async fn a_changed_member_changes_the_configuration_and_restarts_no_pod() -> Result<()> {
    let Some((shipped, spec, space)) = trench().await? else { return Ok(()) };
    shipped.put(&spec, &space).await?;
    let workloads = space.list(STATEFUL_SET).await?;
    let first = space.require(CONFIG_MAP, CONFIGURATION).await?;
    let routers = json!([
        {"name": "router-v4", "ip-family": "ipv4", "remote-asn": 64513, "hold-time": 24, "min-rx": 1000},
        {"name": "router-v6", "ip-family": "ipv6", "protocol": "static", "remote-asn": null},
    ]);
    gathers(&space, "gateways", routers).await?;

    let vips = [("zulu", "trench-a"), ("stranger", "trench-b"), ("alpha", "trench-a")];
    for (name, trench) in vips {
        let labels = json!({"trench": trench});
        let vip = json!({"metadata": {"labels": labels}, "spec": {"address": "192.0.2.1/32"}});
        space.put(VIP, name, vip).await?;
    }
    let address = async |it| space.patch(VIP, "web-v4", json!({"spec": {"address": it}})).await;
    address("203.0.113.2/32").await?;
    let changed = json!({"name": "web-v4", "address": "203.0.113.2/32", "trench": "trench-a"});
    let sorted = json!([{"name": "alpha"}, changed, {"name": "web-v6"}, {"name": "zulu"}]);
    gathers(&space, "vips", sorted).await?;

    let ports =
        async |it| space.patch(FLOW, "http", json!({"spec": {"destination-ports": it}})).await;
    ports(json!(["443", "any"])).await?;
    let flow = json!({"name": "http", "destination-port-ranges": ["443", "0-65535"]});
    gathers(&space, "flows", json!([flow])).await?;

    // The same members give the same text, whatever came between.
    for (name, _) in vips {
        space.delete(VIP, name).await?;
    }
    address("203.0.113.1/32").await?;
    ports(json!(["80"])).await?;
    space.fits(CONFIG_MAP, CONFIGURATION, json!({"data": first["data"]})).await?;
    barrier(&shipped.bed).await?;
    assert_eq!(space.list(STATEFUL_SET).await?, workloads);
    Ok(())
}

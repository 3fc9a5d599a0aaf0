//! Nodes, their interfaces and their connections.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::eventually;

use super::rig::{Rig, run_satellite};
use crate::bed::ensure_fits;

#[tokio::test]
async fn a_node_follows_its_pods_address_and_keeps_what_others_have_set() -> Result<()> {
    let Some(mut rig) = Rig::start(&["a"]).await? else { return Ok(()) };
    let interfaces = |rig: &Rig| json!(rig.linstor.state().nodes["a"].interfaces);
    rig.linstor.state().properties.insert("Aux/theirs".into(), "1".into());
    let properties = json!({"Aux/one": "1", "Aux/two": "2"});
    rig.settle(
        &json!({"properties": properties, "nodes": [{"name": "a", "properties": properties}]}),
    )
    .await?;
    let first = json!({"address": "192.0.2.1", "satellite_port": 3366, "satellite_encryption_type": "PLAIN"});
    ensure_fits(&interfaces(&rig), &json!({"default-ipv4": first, "default-ipv6": null}))?;
    ensure_fits(&json!(rig.linstor.state().properties), &properties)?;
    rig.ensure_at_rest().await?;

    if let Some(node) = rig.linstor.state().nodes.get_mut("a") {
        node.props.insert("Aux/theirs".into(), "1".into());
        node.interfaces.insert("fast".into(), json!({"name": "fast", "address": "198.51.100.1"}));
    }
    run_satellite(&rig.space, "a", &["192.0.2.9", "2001:db8::9"]).await?;
    let moved = json!({"default-ipv4": {"address": "192.0.2.9"}, "default-ipv6": {"address": "2001:db8::9"}});
    eventually("the address is new", || async { ensure_fits(&interfaces(&rig), &moved) }).await?;

    let node =
        json!({"name": "a", "tls": true, "ipFamilies": ["IPv6"], "properties": {"Aux/one": "uno"}});
    rig.settle(&json!({"nodes": [node]})).await?;
    let secure = json!({"satellite_port": 3367, "satellite_encryption_type": "SSL"});
    ensure_fits(
        &interfaces(&rig),
        &json!({"default-ipv4": null, "default-ipv6": secure, "fast": {}}),
    )?;
    let state = rig.linstor.state().clone();
    ensure_fits(
        &json!(state.nodes["a"].props),
        &json!({"Aux/one": "uno", "Aux/two": null, "Aux/theirs": "1"}),
    )?;
    assert_eq!(json!(state.properties), json!({"Aux/theirs": "1"}));
    rig.ensure_at_rest().await?;
    ensure!(rig.agent.terminate().await?.success(), "it does not end well");
    Ok(())
}

#[tokio::test]
async fn pairs_get_their_properties_by_same_and_not_same() -> Result<()> {
    let Some(mut rig) = Rig::start(&["a", "b", "c"]).await? else { return Ok(()) };
    let selector = |op| json!([{"matchLabels": [{"key": "zone", "op": op}]}]);
    let spec = |zones: [&str; 3]| {
        let nodes = ["a", "b", "c"].into_iter().zip(zones);
        let nodes: Value =
            nodes.map(|(name, zone)| json!({"name": name, "labels": {"zone": zone}})).collect();
        let near = json!({"selector": selector("Same"), "paths": [{"name": "local", "interface": "fast"}]});
        let far = json!({"selector": selector("NotSame"), "properties": {"DrbdOptions/Net/protocol": "A"}});
        json!({"nodes": nodes, "connections": [near, far]})
    };
    let pairs = |rig: &Rig| -> Value {
        let all = rig.linstor.state().connections.clone().into_iter();
        all.map(|(pair, mut props)| {
            props.retain(|key, _| !key.starts_with("Aux/weir.dev/"));
            (pair.concat(), props)
        })
        .collect()
    };
    let far = json!({"DrbdOptions/Net/protocol": "A"});
    let near = |a: &str, b: &str| json!({format!("Paths/local/{a}"): "fast", format!("Paths/local/{b}"): "fast"});

    rig.linstor.state().machines.entry("c".into()).or_default().is_down = true;
    rig.put(&spec(["x", "x", "y"])).await?;
    eventually("two are connected", || async { ensure_fits(&pairs(&rig), &json!({"ab": {}})) })
        .await?;
    rig.tells("Configured=False/Progressing", "node c: it is OFFLINE").await?;
    assert_eq!(pairs(&rig), json!({"ab": near("a", "b")}));
    rig.linstor.state().machines.entry("c".into()).or_default().is_down = false;
    rig.tells("Ready=True", "").await?;
    assert_eq!(pairs(&rig), json!({"ab": near("a", "b"), "ac": far, "bc": far}));

    rig.settle(&spec(["x", "y", "y"])).await?;
    assert_eq!(pairs(&rig), json!({"ab": far, "ac": far, "bc": near("b", "c")}));
    rig.ensure_at_rest().await
}

#[tokio::test]
async fn a_node_is_needed_until_its_evacuation_ends_and_may_come_back_before() -> Result<()> {
    let Some(mut rig) = Rig::start(&["a", "b"]).await? else { return Ok(()) };
    let (both, one) =
        (json!({"nodes": [{"name": "a"}, {"name": "b"}]}), json!({"nodes": [{"name": "a"}]}));
    rig.settle(&both).await?;
    let before = rig.linstor.state().nodes.clone();
    rig.linstor.hold("b", 2);
    rig.put(&one).await?;
    rig.tells("EvacuationCompleted=False/Progressing", "node b: resources left to evacuate: 2")
        .await?;
    assert!(rig.linstor.state().nodes["b"].is_evacuating);
    rig.settle(&both).await?;
    assert_eq!(rig.linstor.state().nodes, before);

    rig.put(&one).await?;
    rig.tells("Ready=False/Progressing", "evacuate: 2").await?;
    rig.ensure_at_rest().await?;
    run_satellite(&rig.space, "b", &["192.0.2.9"]).await?;
    eventually("a node that leaves follows its pod too", || async {
        ensure_fits(
            &rig.linstor.state().nodes["b"].interfaces["default-ipv4"],
            &json!({"address": "192.0.2.9"}),
        )
    })
    .await?;
    rig.linstor.hold("b", 1);
    rig.tells("Ready=False/Progressing", "evacuate: 1").await?;
    assert_eq!(rig.needed().await?, json!(["a", "b"]));
    rig.linstor.hold("b", 0);
    rig.tells("Ready=True", "").await?;
    assert_eq!(rig.needed().await?, json!(["a"]));
    assert_eq!(
        ["PUT /v1/nodes/b/evacuate", "DELETE /v1/nodes/b"].map(|it| rig.linstor.count(it)),
        [2, 1]
    );
    Ok(())
}

#[tokio::test]
async fn someone_elses_node_is_left_alone_unless_it_is_adopted() -> Result<()> {
    let Some(rig) = Rig::start(&["a"]).await? else { return Ok(()) };
    for name in ["a", "stranger"] {
        let node =
            json!({"name": name, "net_interfaces": [{"name": "own", "address": "198.51.100.1"}]});
        rig.linstor.state().register(&node).map_err(anyhow::Error::msg)?;
    }
    rig.put(&json!({"nodes": [{"name": "a"}]})).await?;
    rig.tells("Ready=False/Conflict", "adoptNodes").await?;
    rig.linstor.hold("a", 1);
    rig.put(&json!({"nodes": []})).await?;
    rig.tells("EvacuationCompleted=False/Conflict", "evacuate it yourself").await?;
    assert_eq!(rig.needed().await?, json!(["a"]));
    rig.linstor.hold("a", 0);
    rig.settle(&json!({"nodes": []})).await?;
    assert_eq!(rig.linstor.writes(), [""; 0]);

    rig.settle(&json!({"nodes": [{"name": "a"}], "adoptNodes": true})).await?;
    assert_eq!(rig.linstor.state().nodes["a"].interfaces.len(), 2);
    // With no node to stay, nothing is moved.
    rig.linstor.hold("a", 1);
    rig.put(&json!({"nodes": []})).await?;
    rig.tells("EvacuationCompleted=False", "resources left to delete: 1").await?;
    assert!(!rig.linstor.state().nodes["a"].is_evacuating);
    rig.linstor.hold("a", 0);
    rig.settle(&json!({"nodes": []})).await?;
    assert_eq!(rig.linstor.state().nodes.keys().collect::<Vec<_>>(), ["stranger"]);
    Ok(())
}

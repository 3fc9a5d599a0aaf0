//! The definition with the real agent, which has only the rights that the definition gives it.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{
    eventually, hub,
    linstor::{Agent, Linstor, Machine},
};

use super::storage::{Storage, satellite};
use crate::{
    addons::{shipped::run_workloads, writes::barrier},
    agent::run_satellite,
    bed::{
        conditions::Part,
        ensure_fits,
        objects::{ADD_ON, ADD_ON_INSTALLATION, DAEMON_SET, DEPLOYMENT, NODE, POD},
    },
    terminal::{Terminal, ensure_line},
};

#[tokio::test]
async fn the_agent_registers_what_the_definition_renders_and_frees_each_satellite() -> Result<()> {
    let (Some(mut storage), Some(linstor)) =
        (Storage::start().await?, Linstor::start(false).await?)
    else {
        return Ok(());
    };
    storage.spec["parameters"]["externalController"] = json!({"url": linstor.url()});
    let Storage { shipped, root, space, .. } = &storage;
    let (on_hub, edge) = (shipped.bed.hub.root(), &shipped.bed.edges[0]);
    let disks = [("/dev/nvme1n1".into(), None)].into();
    linstor.state().machines.insert("ubuntu".into(), Machine { disks, ..Machine::default() });
    on_hub.put(ADD_ON, shipped.name, json!({"spec": storage.spec})).await?;
    space.until(DEPLOYMENT, "linstor-agent", |_| Ok(())).await?;
    let account = edge.log_in(&space.name, "linstor-agent".into()).await?;
    let _agent = Agent::start(&account.kubeconfig, &space.name, &linstor)?;
    let waits = async |words| {
        on_hub.tells(ADD_ON_INSTALLATION, "linstor.edge-1", Part::Whole, "Ready=False", words).await
    };
    waits("node debian: it has 0 satellite pods").await?;

    for (index, node) in ["debian", "rocky.example.com", "ubuntu"].into_iter().enumerate() {
        space.until(DAEMON_SET, &satellite(node), |_| Ok(())).await?;
        run_satellite(space, node, &[&format!("192.0.2.{}", index + 1)]).await?;
    }
    eventually("the add-on is ready", || async {
        run_workloads(&storage.space).await?;
        let add_on = on_hub.require(ADD_ON, shipped.name).await?;
        ensure_fits(hub::condition(&add_on, "Ready")?, &json!({"status": "True"}))
    })
    .await?;
    let state = linstor.state().clone();
    let kinds: Value =
        state.nodes.values().map(|it| it.pools["data"]["provider_kind"].clone()).collect();
    assert_eq!(kinds, json!(["FILE_THIN", "FILE_THIN", "LVM_THIN"]));
    assert_eq!(state.nodes["ubuntu"].props["Aux/rack"], "r7");
    let far: Vec<_> = state.connections.keys().map(|it| it.join(" ")).collect();
    assert_eq!(far, ["debian rocky.example.com", "rocky.example.com ubuntu"]);

    let mut typo = json!({"apiVersion": ADD_ON.api_version, "kind": ADD_ON.name, "metadata": {"name": shipped.name}, "spec": storage.spec});
    let terminal = Terminal::of(&shipped.bed)?;
    for (selector, words) in [
        (json!({"example.com/storag": "yes"}), ["ExpressionFailed", "no node is selected"]),
        (json!({"example.com/disk": "nvme"}), ["linstor-satellite.debian", "it goes unless"]),
    ] {
        typo["spec"]["parameters"]["nodeSelector"] = selector;
        let planned = terminal.rehearse(&["plan", "-f", "-"], &typo.to_string()).await?;
        ensure_line(&planned.stdout, &words)?;
    }

    linstor.hold("debian", 1);
    root.delete(NODE, "debian").await?;
    waits("node debian: resources left to evacuate: 1").await?;
    barrier(&shipped.bed).await?;
    space.require(DAEMON_SET, &satellite("debian")).await?;
    linstor.hold("debian", 0);
    space.gone(DAEMON_SET, &satellite("debian")).await?;
    assert!(!linstor.state().nodes.contains_key("debian"));

    // A volume holds the removal up, and keeps the quorum's settings meanwhile.
    linstor.hold("ubuntu", 1);
    let release = async {
        waits("abandon: node ubuntu: resources left to delete: 1").await?;
        assert_eq!(linstor.state().properties["DrbdOptions/auto-quorum"], "suspend-io");
        linstor.hold("ubuntu", 0);
        Ok(())
    };
    tokio::try_join!(shipped.remove(), release)?;
    let state = linstor.state().clone();
    assert_eq!((state.nodes.len(), state.properties.len()), (0, 0));
    space.purge(POD).await?;
    linstor.ensure_no_breach()?;
    storage.ensure_nothing_left().await
}

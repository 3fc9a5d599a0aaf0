//! `linstor`, with the test in the parts of the agent and of the workloads' controllers.

mod rendering;
mod storage;
mod together;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{crds, eventually, hub};

use self::storage::{Storage, loader, pod, satellite};
use super::{
    shipped::{container, named, variable},
    writes::{barrier, ensure_at_rest, settled},
};
use crate::agent::SETUP;
use crate::bed::{
    ensure_fits,
    objects::{CERTIFICATE, CONFIG_MAP, DAEMON_SET, DEPLOYMENT, NODE, SECRET, SERVICE},
};

const ROCKY: &str = "rocky.example.com";
/// Too long for a label's value, and for a certificate's common name.
const LONG: &str = "worker-0123456789.rack-0123456789.hall-0123456789.site-0123456789.example.com";
const CONTROLLER: &str = "linstor-controller";
const INTERNAL_PKI: &str = "linstor-internal-pki";

#[tokio::test]
async fn satellites_follow_the_nodes_and_outlast_their_evacuation() -> Result<()> {
    let Some(mut storage) = Storage::start().await? else { return Ok(()) };
    storage.put().await?;
    ensure_example(&storage).await?;

    let before = settled(&storage.shipped.bed).await?;
    for second in 10..15 {
        let time = format!("2030-01-01T00:00:{second}Z");
        let beat = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": time});
        storage.root.report(NODE, "debian", json!({"conditions": [beat]})).await?;
    }
    assert_eq!(settled(&storage.shipped.bed).await?, before);
    ensure_at_rest(&mut storage.shipped.bed, storage.shipped.name).await?;

    let Storage { root, space, .. } = &storage;
    storage.add_node(LONG).await?;
    space.until(DAEMON_SET, &satellite(LONG), |_| Ok(())).await?;
    root.patch(NODE, "debian", json!({"metadata": {"labels": {"example.com/disk": "nvme"}}}))
        .await?;
    let thin = json!({"name": "debian", "pools": [{"provider": "LVM_THIN"}]});
    space.fits(SETUP, "linstor", json!({"spec": {"nodes": [thin, {}, {}, {}]}})).await?;
    let has_no_files = |it: &Value| {
        ensure!(named(&pod(it)["volumes"], "file-pool-0").is_err(), "it has the old pool");
        Ok(())
    };
    barrier(&storage.shipped.bed).await?;
    named(&pod(&space.require(DAEMON_SET, &satellite("debian")).await?)["volumes"], "file-pool-0")?;
    storage.put().await?;
    space.until(DAEMON_SET, &satellite("debian"), has_no_files).await?;
    storage.put().await?;

    retire_two_nodes(&storage).await?;

    let evacuation = async {
        let empty = json!({"spec": {"nodes": [], "connections": []}});
        let setup = space.fits(SETUP, "linstor", empty).await?;
        assert_eq!(setup["spec"]["properties"], json!({}));
        let generation = &setup["metadata"]["generation"];
        storage.answer(generation, json!(["debian"]), "False", "evacuating").await?;
        space.gone(DAEMON_SET, &satellite(LONG)).await?;
        barrier(&storage.shipped.bed).await?;
        // Of all that there was, only one DaemonSet has gone.
        let left = storage.added().await?;
        let mut wanted = objects(&["debian", LONG]);
        wanted.retain(|it| *it != format!("DaemonSet/{}", satellite(LONG)));
        assert_eq!(left, wanted);
        storage.answer(generation, json!([]), "True", "").await
    };
    tokio::try_join!(storage.shipped.remove(), evacuation)?;
    storage.ensure_nothing_left().await
}

/// All that the example makes for these nodes, beside its setup, sorted.
fn objects(nodes: &[&str]) -> Vec<String> {
    let with_cluster_roles =
        ["ha-controller", "linstor-agent", CONTROLLER, "linstor-csi-controller"];
    let accounts = [&with_cluster_roles[..], &["linstor-csi-node", "satellite"]].concat();
    let by_kind: [(&str, &[&str]); 11] = [
        ("CSIDriver", &["linstor.csi.linbit.com"]),
        ("ClusterRole", &with_cluster_roles),
        ("ClusterRoleBinding", &with_cluster_roles),
        ("ConfigMap", &["linstor-controller-config"]),
        ("CustomResourceDefinition", &["linstorsetups.linstor.weir.dev"]),
        ("DaemonSet", &["ha-controller", "linstor-csi-node"]),
        ("Deployment", &["linstor-agent", CONTROLLER, "linstor-csi-controller"]),
        ("Role", &accounts),
        ("RoleBinding", &accounts),
        ("Service", &[CONTROLLER]),
        ("ServiceAccount", &accounts),
    ];
    let mut all = Vec::new();
    for (kind, names) in by_kind {
        all.extend(names.iter().map(|name| format!("{kind}/{name}")));
    }
    for stem in
        ["ConfigMap/reactor-config", "ConfigMap/satellite-config", "DaemonSet/linstor-satellite"]
    {
        all.extend(nodes.iter().map(|node| format!("{stem}.{node}")));
    }
    all.sort();
    all
}

async fn ensure_example(storage: &Storage) -> Result<()> {
    assert_eq!(storage.added().await?, objects(&["debian", ROCKY, "ubuntu"]));
    for (node, system) in [("debian", "bookworm"), (ROCKY, "almalinux9"), ("ubuntu", "jammy")] {
        let found = storage.space.require(DAEMON_SET, &satellite(node)).await?;
        let image = format!("quay.io/piraeusdatastore/drbd9-{system}:v9.2.11");
        assert_eq!(loader(&found)?["image"], image);
        let affinity = &pod(&found)["affinity"]["nodeAffinity"];
        let field = json!({"key": "metadata.name", "operator": "In", "values": [node]});
        let terms = json!({"nodeSelectorTerms": [{"matchFields": [field]}]});
        assert_eq!(affinity["requiredDuringSchedulingIgnoredDuringExecution"], terms);
        let folders =
            variable(container(&found, "linstor-satellite")?, "LOSETUP_CONTAINER_BIND_MOUNTS");
        assert_eq!(folders.ok(), (node != "ubuntu").then_some("/var/lib/linstor-pools/data"));
        // The example's override is for one node.
        assert_eq!(found["spec"]["minReadySeconds"] == 30, node == ROCKY, "{node}");
    }
    let ubuntu = json!({
        "name": "ubuntu",
        "labels": {"topology.kubernetes.io/zone": "a", "example.com/disk": null},
        "properties": {"Aux/rack": "r7", "Aux/topology/linbit.com/hostname": "ubuntu"},
        "pools": [{"provider": "LVM_THIN", "backing": "linstor_data/data", "devices": ["/dev/nvme1n1"]}],
    });
    let spec = json!({
        "owner": "linstor.edge-1",
        "properties": {"DrbdOptions/auto-quorum": "suspend-io"},
        "nodes": [{"name": "debian", "pools": [{"provider": "FILE_THIN"}]}, {"name": ROCKY}, ubuntu],
        "connections": [{"properties": {"DrbdOptions/Net/protocol": "A"}}],
    });
    storage.space.ensure(SETUP, "linstor", json!({"spec": spec})).await
}

/// One is deselected, and the other deleted.
async fn retire_two_nodes(storage: &Storage) -> Result<()> {
    let Storage { root, space, .. } = storage;
    root.patch(NODE, ROCKY, json!({"metadata": {"labels": {"example.com/storage": null}}})).await?;
    root.delete(NODE, "ubuntu").await?;
    let rest = json!({"spec": {"nodes": [{"name": "debian"}, {"name": LONG}]}});
    let setup = space.fits(SETUP, "linstor", rest).await?;
    let now = &setup["metadata"]["generation"];
    let all = ["debian", ROCKY, "ubuntu", LONG];
    for (generation, nodes, status, message) in [
        (&json!(1), json!([]), "True", "of an earlier spec"),
        (now, Value::Null, "False", "the controller does not answer"),
        (now, json!(all), "False", "evacuating"),
    ] {
        storage.answer(generation, nodes, status, message).await?;
        let outputs = json!({"conditions": {"Ready": {"message": message}}});
        let installation = storage.shows(outputs).await?;
        assert_eq!(hub::condition(&installation, "Ready")?["status"], "False", "{message}");
        barrier(&storage.shipped.bed).await?;
        assert_eq!(storage.added().await?, objects(&all), "{message}");
    }
    storage.answer(now, json!(["debian", "ubuntu", LONG]), "False", "evacuating").await?;
    space.gone(DAEMON_SET, &satellite(ROCKY)).await?;
    space.require(DAEMON_SET, &satellite("ubuntu")).await?;
    space.require(CONFIG_MAP, "satellite-config.ubuntu").await?;
    storage.put().await?;
    assert_eq!(storage.added().await?, objects(&["debian", LONG]));
    Ok(())
}

#[tokio::test]
async fn each_source_of_certificates_and_an_external_controller_are_valid() -> Result<()> {
    let Some(definitions) = crds::cert_manager()? else { return Ok(()) };
    let Some(mut storage) = Storage::start().await? else { return Ok(()) };
    hub::add_crds(&storage.root.client, &definitions).await?;

    storage.secure(&json!({"generate": true}));
    storage.put().await?;
    ensure_generated(&storage).await?;
    ensure_at_rest(&mut storage.shipped.bed, storage.shipped.name).await?;

    let issuer = json!({"name": "storage", "kind": "ClusterIssuer"});
    storage.secure(&json!({"certManager": issuer}));
    storage.put().await?;
    for secret in [INTERNAL_PKI, "linstor-api-pki"] {
        storage.space.gone(SECRET, secret).await?;
    }
    assert_eq!(storage.space.list(CERTIFICATE).await?.len(), 5 + 3);
    let spec = json!({
        "secretName": format!("{LONG}-tls"),
        "issuerRef": issuer,
        "dnsNames": [LONG],
        "usages": ["server auth"],
    });
    storage.space.ensure(CERTIFICATE, &satellite(LONG), json!({"spec": spec})).await?;

    // The user's own Secrets, with the CA in a ConfigMap.
    let url = "https://linstor.example.com:3371";
    storage.secure(&json!({"caReference": {"kind": "ConfigMap", "name": "trust"}}));
    storage.spec["parameters"]["externalController"] = json!({"url": url});
    storage.spec["parameters"]["abandon"] = true.into();
    storage.put().await?;
    let space = &storage.space;
    assert_eq!(space.list(CERTIFICATE).await?.len(), 0);
    space.ensure_absent(DEPLOYMENT, CONTROLLER).await?;
    space.ensure_absent(SERVICE, CONTROLLER).await?;
    let driver = space.require(DAEMON_SET, "linstor-csi-node").await?;
    let driver = container(&driver, "linstor-csi")?;
    assert_eq!(variable(driver, "LS_CONTROLLERS")?, url);
    let trust = json!({"valueFrom": {"configMapKeyRef": {"name": "trust", "key": "ca.crt"}}});
    ensure_fits(named(&driver["env"], "LS_ROOT_CA")?, &trust)?;
    storage.shows(json!({"controllerURL": url})).await?;

    // Nobody answers for the agent now.
    storage.shipped.remove().await?;
    storage.ensure_nothing_left().await
}

/// Also adds the node `LONG`, and takes `ubuntu` away.
async fn ensure_generated(storage: &Storage) -> Result<()> {
    let space = &storage.space;
    let debian = space.require(DAEMON_SET, &satellite("debian")).await?;
    let source = |items: Value| json!({"secret": {"name": INTERNAL_PKI, "items": items}});
    let pair = json!([
        {"key": "linstor-satellite.debian.crt", "path": "tls.crt"},
        {"key": "linstor-satellite.debian.key", "path": "tls.key"},
    ]);
    let sources = json!([source(pair), source(json!([{"key": "ca.crt", "path": "ca.crt"}]))]);
    assert_eq!(named(&pod(&debian)["volumes"], "internal-tls")?["projected"]["sources"], sources);
    container(&debian, "ktls-utils")?;
    let agent = space.require(DEPLOYMENT, "linstor-agent").await?;
    let args = json!([
        "agent",
        "linstor",
        format!("--namespace={}", space.name),
        "--controller=https://linstor-controller:3371",
        "--ca-file=/etc/linstor/client/ca.crt",
        "--certificate-file=/etc/linstor/client/tls.crt",
        "--key-file=/etc/linstor/client/tls.key",
    ]);
    assert_eq!(container(&agent, "linstor-agent")?["args"], args);
    let controller = space.require(DEPLOYMENT, CONTROLLER).await?;
    let key = "linstor-satellite.ubuntu.key";
    let ubuntu_key =
        async || anyhow::Ok(space.require(SECRET, INTERNAL_PKI).await?["data"][key].take());
    let first = ubuntu_key().await?;
    ensure!(first.is_string(), "the Secret has no {key}");

    storage.root.delete(NODE, "ubuntu").await?;
    storage.add_node(LONG).await?;
    space.until(DAEMON_SET, &satellite(LONG), |_| Ok(())).await?;
    barrier(&storage.shipped.bed).await?;
    ensure!(ubuntu_key().await? == first, "a satellite has lost its key before its evacuation");
    storage.put().await?;
    eventually("the key goes with its satellite", || async {
        ensure!(ubuntu_key().await?.is_null(), "the Secret has {key}");
        Ok(())
    })
    .await?;
    for config in ["reactor-config.ubuntu", "satellite-config.ubuntu"] {
        space.gone(CONFIG_MAP, config).await?;
    }
    storage.put().await?;

    // The Secret has changed twice, and no other pod has restarted.
    assert_eq!(space.require(DAEMON_SET, &satellite("debian")).await?["spec"], debian["spec"]);
    assert_eq!(space.require(DEPLOYMENT, CONTROLLER).await?["spec"], controller["spec"]);
    Ok(())
}

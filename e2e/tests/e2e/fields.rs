//! Fields that belong to the upstream or to the edge, and do not travel.

use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use testbed::text_at;

use crate::bed::{
    Bed, ensure_fits,
    objects::{
        CONFIG_MAP, CRD, DEPLOYMENT, Kind, SECRET, SERVICE, SERVICE_ACCOUNT, definition,
        deployment, secret, service, sized,
    },
};

#[tokio::test]
async fn the_edge_allocates_a_services_addresses_and_ports() -> Result<()> {
    // A server allocates from the low end of the range last, so no other test gets these.
    const TAKEN: u32 = 30_001;
    const PINNED: u32 = 30_002;
    let on_node_port = |port: u32| {
        let mut body = service("NodePort");
        body["spec"]["ports"][0]["nodePort"] = port.into();
        body
    };
    let bed = Bed::start().await?;
    bed.edges[0].space("default").put(SERVICE, &bed.id, on_node_port(TAKEN)).await?;
    let (mut headless, mut balanced) = (service("ClusterIP"), service("LoadBalancer"));
    headless["spec"]["clusterIP"] = "None".into();
    balanced["spec"]["externalTrafficPolicy"] = "Local".into();
    let mut pinned = on_node_port(PINNED);
    pinned["metadata"]["annotations"]["weir.dev/keep-node-ports"] = "true".into();
    for (name, body) in [
        ("plain", service("ClusterIP")),
        ("headless", headless),
        ("node-port", on_node_port(TAKEN)),
        ("balanced", balanced),
        ("pinned", pinned),
    ] {
        bed.source.put(SERVICE, name, body).await?;
    }
    bed.mirror("shop", bed.source.spec(&[SERVICE])).await?;
    bed.synced("shop", 10).await?;

    let copies = &bed.copies[0];
    copies.ensure(SERVICE, "headless", json!({"spec": {"clusterIP": "None"}})).await?;
    copies.ensure(SERVICE, "pinned", on_node_port(PINNED)).await?;
    for name in ["plain", "node-port", "balanced"] {
        let source = bed.source.require(SERVICE, name).await?;
        let copy = copies.require(SERVICE, name).await?;
        assert_eq!(copy["spec"]["type"], source["spec"]["type"]);
        assert_ne!(text_at(&copy, "/spec/clusterIP")?, text_at(&source, "/spec/clusterIP")?);

        let edit = json!({"metadata": {"labels": {"edited": "yes"}}});
        bed.source.patch(SERVICE, name, edit.clone()).await?;
        assert_eq!(copies.fits(SERVICE, name, edit).await?["spec"], copy["spec"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_pull_secret_that_the_edge_adds_to_a_service_account_stays() -> Result<()> {
    let pulling = |names: &[&str]| json!({"imagePullSecrets": names.iter().map(|name| json!({"name": name})).collect::<Value>()});
    let bed = Bed::start().await?;
    bed.source.put(SERVICE_ACCOUNT, "bare", json!({})).await?;
    bed.source.put(SERVICE_ACCOUNT, "web", pulling(&["old"])).await?;
    bed.mirror("shop", bed.source.spec(&[SERVICE_ACCOUNT])).await?;
    bed.synced("shop", 4).await?;

    let copies = &bed.copies[0];
    copies.patch(SERVICE_ACCOUNT, "bare", pulling(&["edge"])).await?;
    copies.patch(SERVICE_ACCOUNT, "web", pulling(&["old", "edge"])).await?;
    bed.barrier().await?;
    bed.edges[0].has_writes_to("bare", 1).await?;
    bed.edges[0].has_writes_to("web", 1).await?;

    let edit = json!({"automountServiceAccountToken": false});
    bed.source.put(SERVICE_ACCOUNT, "bare", edit.clone()).await?;
    ensure_fits(&copies.fits(SERVICE_ACCOUNT, "bare", edit).await?, &pulling(&["edge"]))?;
    bed.source.put(SERVICE_ACCOUNT, "web", pulling(&["new"])).await?;
    copies.fits(SERVICE_ACCOUNT, "web", pulling(&["new", "edge"])).await?;
    bed.source.put(SERVICE_ACCOUNT, "web", json!({})).await?;
    copies.fits(SERVICE_ACCOUNT, "web", pulling(&["edge"])).await?;
    bed.copies[1].fits(SERVICE_ACCOUNT, "web", json!({"imagePullSecrets": null})).await.map(drop)
}

#[tokio::test]
async fn a_token_secret_gets_the_edges_token_and_never_the_upstreams() -> Result<()> {
    let bed = Bed::start().await?;
    let account = bed.source.put(SERVICE_ACCOUNT, "web", json!({})).await?;
    bed.mirror("shop", bed.source.spec(&[SERVICE_ACCOUNT, SECRET])).await?;
    bed.synced("shop", 2).await?;

    let token = BASE64_STANDARD.encode("the upstream's token");
    let mut body = secret("");
    body["type"] = "kubernetes.io/service-account-token".into();
    body["data"] = json!({"token": token});
    body["metadata"]["annotations"] = json!({
        "kubernetes.io/service-account.name": "web",
        "kubernetes.io/service-account.uid": account["metadata"]["uid"],
    });
    bed.source.put(SECRET, "token", body).await?;

    for copies in &bed.copies {
        let filled = |copy: &Value| Ok(text_at(copy, "/data/token")?.to_owned());
        assert_ne!(copies.until(SECRET, "token", filled).await?, token);
    }
    bed.barrier().await?;
    bed.edges[0].has_writes_to("token", 1).await
}

#[tokio::test]
async fn what_ties_a_source_to_its_own_cluster_is_not_copied() -> Result<()> {
    let bed = Bed::start().await?;
    let owner = bed.source.put(SERVICE_ACCOUNT, "owner", json!({})).await?;
    let labels = json!({
        "app.kubernetes.io/managed-by": "Helm",
        "argocd.argoproj.io/instance": "shop",
        "kustomize.toolkit.fluxcd.io/name": "shop",
        "helm.toolkit.fluxcd.io/name": "shop",
    });
    let annotations = json!({
        "kubectl.kubernetes.io/last-applied-configuration": "{}",
        "deployment.kubernetes.io/revision": "7",
        "argocd.argoproj.io/tracking-id": "shop",
        "meta.helm.sh/release-name": "shop",
    });
    let mut metadata = json!({
        "labels": labels,
        "annotations": annotations,
        "finalizers": ["shop.test/hold"],
        "ownerReferences": [{
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "name": "owner",
            "uid": owner["metadata"]["uid"],
        }],
    });
    metadata["labels"]["app"] = "web".into();
    metadata["labels"]["weir.dev/managed-by"] = "forged".into();
    metadata["labels"]["weir.dev/source-cluster"] = "forged".into();
    metadata["annotations"]["note"] = "kept".into();
    metadata["annotations"]["weir.dev/owner"] = "Mirror/forged".into();
    let binary = json!({"bytes": "AP8Q"});
    bed.source.put(CONFIG_MAP, "web", json!({"metadata": metadata, "binaryData": binary})).await?;
    let mut login = secret("one");
    login["type"] = "kubernetes.io/basic-auth".into();
    bed.source.put(SECRET, "login", login.clone()).await?;
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP, SECRET])).await?;
    bed.synced("shop", 4).await?;

    bed.copies[0].ensure(SECRET, "login", login).await?;
    let copy = bed.copies[0].require(CONFIG_MAP, "web").await?;
    let wanted = json!({"binaryData": binary, "metadata": {
        "finalizers": null,
        "ownerReferences": null,
        "labels": {"app": "web", "weir.dev/managed-by": bed.id, "weir.dev/source-cluster": "acme"},
        "annotations": {"note": "kept", "weir.dev/owner": "Mirror/shop"},
    }});
    ensure_fits(&copy, &wanted)?;
    for (part, left_behind) in [("labels", labels), ("annotations", annotations)] {
        for (key, _) in left_behind.as_object().into_iter().flatten() {
            ensure!(copy["metadata"][part][key].is_null(), "{key} was copied");
        }
    }
    Ok(())
}

#[tokio::test]
async fn the_edges_additions_stay_and_the_upstreams_removals_arrive() -> Result<()> {
    let bed = Bed::start().await?;
    let body = json!({"metadata": {"annotations": {"note": "one"}}, "data": {"a": "1", "b": "2"}});
    bed.source.put(CONFIG_MAP, "settings", body).await?;
    bed.source.put(DEPLOYMENT, "web", deployment(0)).await?;
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP, DEPLOYMENT])).await?;
    bed.synced("shop", 4).await?;

    let copies = &bed.copies[0];
    let label = json!({"metadata": {"labels": {"edge": "yes"}}});
    let default = json!({"spec": {"template": {"spec": {"nodeSelector": {"pool": "edge"}}}}});
    copies.patch(CONFIG_MAP, "settings", label.clone()).await?;
    copies.patch(DEPLOYMENT, "web", default.clone()).await?;
    bed.barrier().await?;

    for removal in [json!({"metadata": {"annotations": {"note": null}}}), json!({"data": null})] {
        bed.source.patch(CONFIG_MAP, "settings", removal.clone()).await?;
        ensure_fits(&copies.fits(CONFIG_MAP, "settings", removal).await?, &label)?;
    }
    let edit = json!({"spec": {"minReadySeconds": 5}});
    bed.source.patch(DEPLOYMENT, "web", edit.clone()).await?;
    ensure_fits(&copies.fits(DEPLOYMENT, "web", edit).await?, &default)?;

    bed.barrier().await?;
    bed.edges[0].has_writes_to("settings", 3).await?;
    // The edge's controller writes the status meanwhile, which can cost an apply its precondition.
    let mut applied = bed.edges[0].writes()?;
    applied.retain(|write| write.name == "web" && write.code != 409);
    assert_eq!(applied.len(), 2, "{applied:#?}");
    Ok(())
}

/// An empty map can mean "all", where an absent one means "none" or is refused.
#[tokio::test]
async fn a_map_that_the_upstream_empties_arrives_empty() -> Result<()> {
    const WIDGET: Kind = Kind::new("emptied.test/v1", "Widget");
    let bed = Bed::start().await?;
    for cluster in bed.edges.iter().chain([&bed.acme]) {
        cluster.define(WIDGET, 10).await?;
    }
    bed.source.put(WIDGET, "web", sized(1)).await?;
    bed.mirror("shop", bed.source.spec(&[WIDGET])).await?;
    bed.synced("shop", 2).await?;

    let removal = json!({"spec": {"size": null}});
    assert_eq!(bed.source.patch(WIDGET, "web", removal.clone()).await?["spec"], json!({}));
    bed.arrives(WIDGET, "web", removal).await?;
    bed.barrier().await?;
    for copies in &bed.copies {
        assert_eq!(copies.require(WIDGET, "web").await?["spec"], json!({}));
    }
    Ok(())
}

#[tokio::test]
async fn an_injected_ca_bundle_is_the_edges_and_a_written_one_is_copied() -> Result<()> {
    const ADMISSION: &str = "admissionregistration.k8s.io/v1";
    const MUTATING: Kind = Kind::new(ADMISSION, "MutatingWebhookConfiguration");
    const VALIDATING: Kind = Kind::new(ADMISSION, "ValidatingWebhookConfiguration");
    let bed = Bed::start().await?;
    let (sources, copies) = (bed.hub.root(), bed.edges[0].root());
    let [upstreams, edges] =
        [&bed.hub, &bed.edges[0]].map(|it| json!(BASE64_STANDARD.encode(it.plane.ca_pem())));
    // With no rules, and with one version, a server never calls these webhooks.
    let client = json!({"service": {"namespace": bed.id, "name": "hook"}, "caBundle": upstreams});
    let hooks = json!({"webhooks": [{
        "name": "hook.weir.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": client,
    }]});
    let mut crd = definition(Kind::new("injected.test/v1", "Widget"), 10);
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
    crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    let objects = [
        (MUTATING, "injected", hooks.clone(), "/webhooks/0/clientConfig/caBundle"),
        (VALIDATING, "injected", hooks.clone(), "/webhooks/0/clientConfig/caBundle"),
        (CRD, "widgets.injected.test", crd, "/spec/conversion/webhook/clientConfig/caBundle"),
    ];
    let mut spec = bed.hub.space(&bed.id).spec(&[MUTATING, VALIDATING, CRD]);
    for (number, (kind, name, body, _)) in objects.iter().enumerate() {
        let mut body = body.clone();
        body["metadata"]["annotations"]["cert-manager.io/inject-ca-from"] = "shop/hook".into();
        sources.put(*kind, name, body).await?;
        spec["resources"][number]["names"] = json!([name, "written"]);
    }
    sources.put(VALIDATING, "written", hooks.clone()).await?;
    spec["to"]["clusters"]["names"] = json!(["edge-1"]);
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 4).await?;
    copies.ensure(VALIDATING, "written", hooks).await?;

    for (kind, name, _, pointer) in objects {
        assert_eq!(copies.require(kind, name).await?.pointer(pointer), None);
        let path = copies.client.path(kind.api_version, kind.name, "", name).await?;
        let injection = json!([{"op": "add", "path": pointer, "value": edges}]);
        let injection = Some(testbed::Payload::JsonPatch(&injection));
        copies.client.request(http::Method::PATCH, &path, injection).await?.success()?;

        let edit = json!({"metadata": {"labels": {"edited": "yes"}}});
        sources.patch(kind, name, edit.clone()).await?;
        assert_eq!(copies.fits(kind, name, edit).await?.pointer(pointer), Some(&edges));
    }
    bed.synced("shop", 4).await.map(drop)
}

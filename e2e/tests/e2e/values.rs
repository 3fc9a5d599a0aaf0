//! Objects that an API server accepts, though server-side apply would alter or refuse them.

use anyhow::{Result, ensure};
use http::Method;
use serde_json::{Map, Value, json};
use testbed::{Payload, Write, hub};

use crate::bed::{
    Bed, Space,
    objects::{CONFIG_MAP, DEPLOYMENT, Kind, definition, deployment, text},
};

/// Texts that YAML reads as something else, unless they are quoted and escaped with care.
const LOOKALIKES: &[&str] = &[
    "",
    " ",
    "~",
    "null",
    "yes",
    "No",
    "on",
    "y",
    "true",
    "0",
    "-0",
    "010",
    "0o10",
    "0x1F",
    "1_000",
    "1e3",
    "1.0",
    ".inf",
    ".NaN",
    "12:30:45",
    "2001-01-01",
    "<<",
    "=",
    "- a",
    "a: b",
    "a #b",
    "*a",
    "&a",
    "!!int 1",
    "%TAG",
    "? a",
    "|",
    ">",
    "---",
    "...",
    "{}",
    "[]",
    "'",
    "\"",
    "\\",
    "\\u0041",
    "\\/",
    "/",
    "$patch",
    "${cluster.name}",
    " a ",
    "a\n",
    "\n\n",
    "a\r\nb",
    "\ta\t",
    "a \u{85} b",
    "a \u{2028} b",
    "a \u{2029} b",
];

/// Every character below U+0100, and those above that parsers treat specially.
fn characters() -> String {
    let special =
        "\u{2028}\u{2029}\u{200b}\u{202e}\u{d7ff}\u{e000}\u{feff}\u{fffd}\u{fffe}\u{ffff}";
    ('\0'..='\u{ff}').chain(special.chars()).chain(['\u{1f980}', '\u{10ffff}']).collect()
}

/// Makes an object by a plain create, as `kubectl create` and Helm do.
async fn create(space: &Space, kind: Kind, name: &str, mut body: Value) -> Result<Value> {
    body["apiVersion"] = kind.api_version.into();
    body["kind"] = kind.name.into();
    body["metadata"]["name"] = name.into();
    body["metadata"]["namespace"] = space.name.as_str().into();
    space.client.create(&body).await
}

/// Waits until each copy has exactly what the source has at `pointer`.
async fn equal_at(bed: &Bed, kind: Kind, name: &str, pointer: &str) -> Result<()> {
    let source = bed.source.require(kind, name).await?;
    let wanted = source.pointer(pointer);
    ensure!(wanted.is_some(), "the source has no {pointer}");
    for copies in &bed.copies {
        let check = |copy: &Value| {
            let found = copy.pointer(pointer);
            ensure!(found == wanted, "{} is not {}", json!(found), json!(wanted));
            Ok(())
        };
        copies.until(kind, name, check).await?;
    }
    Ok(())
}

/// Fails if the edges get more than dry runs for these objects, at rest or after a restart.
async fn ensure_rest(bed: &mut Bed, names: &[&str], copies: usize) -> Result<()> {
    let real = |bed: &Bed| -> Result<Vec<Write>> {
        let mut writes = [bed.edges[0].writes()?, bed.edges[1].writes()?].concat();
        writes.retain(|write| !write.dry_run && names.contains(&write.name.as_str()));
        Ok(writes)
    };
    bed.synced("shop", copies).await?;
    bed.barrier().await?;
    let before = real(bed)?;
    bed.barrier().await?;
    assert_eq!(real(bed)?, before, "at rest");
    bed.weir.restart().await?;
    bed.barrier().await?;
    bed.synced("shop", copies).await?;
    assert_eq!(real(bed)?, before, "after a restart");
    Ok(())
}

/// A bed whose clusters serve `kind` with a `spec` that keeps whatever it is given.
async fn bed_with_schemaless(kind: Kind) -> Result<Bed> {
    let bed = Bed::start().await?;
    let mut crd = definition(kind, 0);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    for cluster in bed.edges.iter().chain([&bed.acme]) {
        hub::install_crds(&cluster.client, &crd.to_string()).await?;
    }
    Ok(bed)
}

/// Replaces the whole `spec`. A merge patch could set no null.
async fn replace_spec(bed: &Bed, kind: Kind, name: &str, spec: &Value) -> Result<()> {
    let Space { client, name: namespace, .. } = &bed.source;
    let path = client.path(kind.api_version, kind.name, namespace, name).await?;
    let steps = json!([{"op": "replace", "path": "/spec", "value": spec}]);
    client.request(Method::PATCH, &path, Some(Payload::JsonPatch(&steps))).await?.success()?;
    Ok(())
}

#[tokio::test]
async fn every_text_arrives_byte_for_byte() -> Result<()> {
    let mut bed = Bed::start().await?;
    let mut texts: Vec<_> = LOOKALIKES.iter().map(|&text| text.to_owned()).collect();
    texts.extend(characters().chars().map(String::from));
    texts.push(characters());
    let body = |texts: &[String]| {
        let numbered = texts.iter().enumerate().map(|(key, text)| (key.to_string(), json!(text)));
        let data: Map<_, _> = numbered.collect();
        json!({"metadata": {"annotations": {"note": texts.concat()}}, "data": data})
    };
    let source = create(&bed.source, CONFIG_MAP, "texts", body(&texts)).await?;
    assert_eq!(source["data"], body(&texts)["data"]);
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;

    for _ in ["created", "edited"] {
        equal_at(&bed, CONFIG_MAP, "texts", "/data").await?;
        equal_at(&bed, CONFIG_MAP, "texts", "/metadata/annotations/note").await?;
        texts.reverse();
        bed.source.patch(CONFIG_MAP, "texts", body(&texts)).await?;
    }
    equal_at(&bed, CONFIG_MAP, "texts", "/data").await?;
    ensure_rest(&mut bed, &["texts"], 2).await
}

#[tokio::test]
async fn every_key_and_number_of_a_custom_kind_arrives_exactly() -> Result<()> {
    const WIDGET: Kind = Kind::new("values.test/v1", "Widget");
    let mut bed = bed_with_schemaless(WIDGET).await?;
    let keyed =
        |keys: &[&str]| keys.iter().map(|&key| (key, json!({"key": key}))).collect::<Value>();
    let specs = [
        ("words", keyed(LOOKALIKES)),
        ("characters", keyed(&[&characters()])),
        // YAML looks for the colon no further than 1,024 characters from the start of a key.
        ("long-keys", keyed(&[&"k".repeat(1023), &"k".repeat(5000), &"\u{85}".repeat(200)])),
        ("integers", json!({"all": [0, -1, (1_i64 << 53) + 1, i64::MAX, i64::MIN, u64::MAX]})),
        ("floats", json!({"all": [0.1, 1.0, -1.5, 1e-7, 1e19, 1e21, 5e-324, f64::MAX, 0.1 + 0.2]})),
        ("empties", json!({"map": {}, "list": [], "nested": [[], {}, [{}]], "no": false})),
    ];
    // Each goes once into a new object, and once over an existing copy.
    let mut names = Vec::new();
    for (name, spec) in &specs {
        let edited = format!("{name}-edited");
        create(&bed.source, WIDGET, name, json!({"spec": spec})).await?;
        create(&bed.source, WIDGET, &edited, json!({"spec": {"old": 1}})).await?;
        names.extend([(*name).to_owned(), edited]);
    }
    bed.mirror("shop", bed.source.spec(&[WIDGET])).await?;
    bed.synced("shop", 2 * names.len()).await?;
    for (name, spec) in &specs {
        replace_spec(&bed, WIDGET, &format!("{name}-edited"), spec).await?;
    }

    let names: Vec<_> = names.iter().map(String::as_str).collect();
    for name in &names {
        equal_at(&bed, WIDGET, name, "/spec").await?;
    }
    ensure_rest(&mut bed, &names, 2 * names.len()).await
}

/// In Helm values, a null switches a default off.
#[tokio::test]
async fn a_null_in_a_custom_kind_is_a_value_that_comes_and_goes() -> Result<()> {
    const WIDGET: Kind = Kind::new("nulls.test/v1", "Widget");
    let mut bed = bed_with_schemaless(WIDGET).await?;
    let nulls = json!({"a": null, "b": {"c": null}, "d": [null, {"e": null}], "f": null});
    let source = create(&bed.source, WIDGET, "web", json!({"spec": nulls})).await?;
    assert_eq!(source["spec"], nulls);
    bed.mirror("shop", bed.source.spec(&[WIDGET])).await?;
    equal_at(&bed, WIDGET, "web", "/spec").await?;

    let values = json!({"a": 1, "b": {"c": {"g": 2}}, "d": [3], "f": [4]});
    for spec in [&values, &nulls, &json!({"b": null}), &nulls] {
        replace_spec(&bed, WIDGET, "web", spec).await?;
        equal_at(&bed, WIDGET, "web", "/spec").await?;
    }
    ensure_rest(&mut bed, &["web"], 2).await
}

#[tokio::test]
async fn a_config_map_of_900_kib_arrives_and_follows() -> Result<()> {
    let mut bed = Bed::start().await?;
    bed.mirror("shop", bed.source.spec(&[CONFIG_MAP])).await?;
    create(&bed.source, CONFIG_MAP, "large", text(&"a".repeat(900 << 10))).await?;
    bed.synced("shop", 2).await?;
    equal_at(&bed, CONFIG_MAP, "large", "/data").await?;

    bed.source.patch(CONFIG_MAP, "large", text(&"é\n".repeat(300 << 10))).await?;
    equal_at(&bed, CONFIG_MAP, "large", "/data").await?;
    ensure_rest(&mut bed, &["large"], 2).await
}

const CONTAINERS: &str = "/spec/template/spec/containers";

/// A Deployment's one container, with these variables and ports.
fn running(variables: &[(&str, &str)], ports: &[(&str, u16)]) -> Value {
    let env = variables.iter().map(|(name, value)| json!({"name": name, "value": value}));
    let ports = ports.iter().map(|(name, port)| json!({"name": name, "containerPort": port}));
    let mut body = deployment(0);
    let container = &mut body["spec"]["template"]["spec"]["containers"][0];
    container["env"] = env.collect();
    container["ports"] = ports.collect();
    body
}

#[tokio::test]
async fn an_object_with_repeated_list_keys_follows_edits_into_and_out_of_repeats() -> Result<()> {
    let mut bed = Bed::start().await?;
    let twice = running(&[("A", "1"), ("B", "2"), ("A", "3")], &[("http", 80)]);
    ensure!(bed.source.put(DEPLOYMENT, "web", twice.clone()).await.is_err(), "apply takes repeats");
    let mut first = twice.clone();
    first["metadata"]["labels"] = json!({"old": "yes"});
    first["spec"]["minReadySeconds"] = 5.into();
    create(&bed.source, DEPLOYMENT, "web", first).await?;
    bed.mirror("shop", bed.source.spec(&[DEPLOYMENT])).await?;
    equal_at(&bed, DEPLOYMENT, "web", CONTAINERS).await?;
    let added = json!({
        "metadata": {"labels": {"edge": "yes"}},
        "spec": {"template": {"spec": {"nodeSelector": {"pool": "edge"}}}},
    });
    bed.copies[0].patch(DEPLOYMENT, "web", added.clone()).await?;

    let removal = json!({"metadata": {"labels": {"old": null}}, "spec": {"minReadySeconds": null}});
    bed.source.patch(DEPLOYMENT, "web", removal.clone()).await?;
    bed.arrives(DEPLOYMENT, "web", removal).await?;
    for edit in [
        running(&[("A", "1"), ("A", "4"), ("C", "5")], &[("http", 80)]),
        running(&[("A", "1")], &[("http", 80), ("metrics", 80)]),
        running(&[("D", "6")], &[("other", 81)]),
        twice,
        running(&[("A", "3")], &[]),
        running(&[], &[]),
    ] {
        bed.source.patch(DEPLOYMENT, "web", edit).await?;
        equal_at(&bed, DEPLOYMENT, "web", CONTAINERS).await?;
    }
    bed.copies[0].ensure(DEPLOYMENT, "web", added).await?;
    ensure_rest(&mut bed, &["web"], 2).await?;
    bed.ensure_no_deletes()
}

#[tokio::test]
async fn an_object_with_repeated_list_keys_is_repaired_and_otherwise_left_at_rest() -> Result<()> {
    let mut bed = Bed::start().await?;
    let ports = [("http", 80), ("metrics", 80)];
    create(&bed.source, DEPLOYMENT, "web", running(&[("A", "1"), ("A", "2")], &ports)).await?;
    bed.mirror("shop", bed.source.spec(&[DEPLOYMENT])).await?;
    ensure_rest(&mut bed, &["web"], 2).await?;

    for drift in [
        running(&[("A", "1"), ("A", "changed")], &ports),
        running(&[("A", "1")], &ports[..1]),
        json!({"spec": {"replicas": 1}}),
    ] {
        bed.copies[0].patch(DEPLOYMENT, "web", drift).await?;
        equal_at(&bed, DEPLOYMENT, "web", "/spec").await?;
    }
    ensure_rest(&mut bed, &["web"], 2).await?;

    bed.source.delete(DEPLOYMENT, "web").await?;
    bed.leaves(DEPLOYMENT, "web").await
}

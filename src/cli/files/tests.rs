use serde_json::json;

use super::*;

const MIRROR: &str = "\
apiVersion: weir.dev/v1alpha1
kind: Mirror
metadata: {name: shop}
spec:
  resources:
  - apiVersion: v1
    kind: ConfigMap
  to:
    clusters: {matchLabels: {}}
";

fn read(text: impl AsRef<[u8]>) -> Result<Vec<Mirror>, String> {
    let mut reader = Files { file: "f".into(), ..Files::default() };
    reader.read(text.as_ref()).map(|()| reader.mirrors).map_err(|error| error.to_string())
}

#[test]
fn files_are_read_as_people_save_them() {
    let object: Value = serde_saphyr::from_str(MIRROR).unwrap();
    let utf16: Vec<u8> =
        format!("\u{feff}{MIRROR}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16), read(MIRROR));
    for text in [
        format!("\u{feff}# a comment\n---\n{MIRROR}---\n").replace('\n', "\r\n"),
        format!("apiVersion: v1\nkind: Namespace\n---\n# nothing\n---\n{MIRROR}  from:\n"),
        format!("{object:#}").replace("  ", "\t"),
        json!({"apiVersion": "v1", "kind": "List", "items": [object]}).to_string(),
    ] {
        assert_eq!(read(&text).unwrap(), read(MIRROR).unwrap(), "{text}");
    }
    assert_eq!(read(MIRROR).unwrap().len(), 1);
}

#[test]
fn empty_lists_are_no_unknown_fields_and_a_null_in_a_patch_stays() {
    let more = "    tolerations: []
  overrides:
  - {merge: {spec: {paused: null}}, jsonPatch: [], target: null}
  - {jsonPatch: [{op: add, path: /a, value: null}]}
";
    let overrides = json!(read([MIRROR, more].concat()).unwrap()[0].spec.overrides);
    assert_eq!(overrides[0], json!({"clusters": {}, "merge": {"spec": {"paused": null}}}));
    assert_eq!(overrides[1]["jsonPatch"], json!([{"op": "add", "path": "/a", "value": null}]));
    let sign = read(format!("{MIRROR}    count: -2\n")).unwrap_err();
    assert!(sign.starts_with("f, line 10: spec.to.count: "), "{sign}");
    let typo = read(format!("{MIRROR}    cuont: 2\n")).unwrap_err();
    assert_eq!(typo, "f, line 10: spec.to.cuont: there is no such field");
}

#[test]
fn weirs_other_kinds_are_skipped_with_a_note() {
    let other =
        |kind| format!("---\napiVersion: weir.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: a}}\n");
    let mut reader = Files { file: "f".into(), ..Files::default() };
    reader.read([MIRROR, &other("EdgeClass"), &other("HTTPProxy")].concat().as_bytes()).unwrap();
    assert_eq!(reader.mirrors.len(), 1);
    assert!(
        reader.notes[0].starts_with("f, line 12: skipped the EdgeClass a: weir plan shows only")
    );
    assert_eq!(reader.notes[1], "f, line 16: skipped weir.dev/v1alpha1 HTTPProxy");
    assert!(read(other("Miror")).unwrap_err().contains("a Mirror has apiVersion"));
}

#[test]
fn an_error_gives_the_line_and_the_cause() {
    for (from, to, error) in [
        (
            "matchLabels",
            "matchLabel",
            "f, line 9: spec.to.clusters.matchLabel: there is no such field",
        ),
        ("    kind: ConfigMap", "    kind: [a]", "f, line 7: spec.resources[0].kind: invalid type"),
        ("ConfigMap", "Secret", "f, line 6: spec.resources[0]: Secrets need names"),
        ("  to:", "  drift: Ignore\n  to:", "f, line 8: spec.drift: unknown variant `Ignore`"),
        ("v1alpha1", "v1", "f, line 1: a Mirror has apiVersion"),
        ("{name: shop}", "{}", "f, line 3: metadata.name: it is required"),
        ("{name: shop}", "{name: Café}", "f, line 3: metadata.name: use lower-case letters"),
        ("  to:", "\tto:", "f is indented with a tab, just after or at line 7"),
    ] {
        let found = read(MIRROR.replace(from, to)).unwrap_err();
        assert!(found.starts_with(error), "{found}");
    }
    assert_eq!(
        read(format!("{MIRROR}---\n{MIRROR}")).unwrap_err(),
        "f, line 13: the Mirror shop is given twice"
    );
}

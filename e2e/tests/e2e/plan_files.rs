//! The files that `weir plan` reads, as people save them and as they get them wrong.

use anyhow::Result;
use serde_json::json;
use testbed::parse_yaml;

use crate::{
    bed::{
        Bed,
        objects::{CONFIG_MAP, text},
    },
    terminal::{Terminal, ended_with, ensure_line},
};

/// A Mirror for the `ConfigMap` of its own name.
fn mirror(name: &str, namespace: &str) -> String {
    format!(
        "\
apiVersion: weir.dev/v1alpha1
kind: Mirror
metadata: {{name: {name}}}
spec:
  from:
    clusters: {{names: [acme]}}
    namespaces: {{names: [{namespace}]}}
  resources:
  - apiVersion: v1
    kind: ConfigMap
    names: [{name}]
  to:
    clusters: {{names: [edge-1]}}
"
    )
}

#[tokio::test]
async fn every_form_of_the_same_mirrors_gives_the_same_plan() -> Result<()> {
    let bed = Bed::start().await?;
    for name in ["first", "second"] {
        bed.source.put(CONFIG_MAP, name, text("one")).await?;
    }
    let terminal = Terminal::of(&bed)?;
    let [first, second] = ["first", "second"].map(|name| mirror(name, &bed.id));
    terminal.save("first.yaml", &first)?;
    terminal.save("second.yaml", &second)?;
    let args = ["plan", "-f", "first.yaml", "-f", "second.yaml"];
    let plan = ended_with(1, &terminal.rehearse(&args, "").await?)?;
    for name in ["/first in edge-1", "/second in edge-1"] {
        ensure_line(&plan, &["+ create ConfigMap", name])?;
    }

    let documents = format!("# The shop\n---\n{first}---\n# Nothing\n---\n{second}---\n");
    let objects = parse_yaml(&documents)?;
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let forms = [
        ("documents", documents.clone()),
        ("windows", format!("\u{feff}{}", documents.replace('\n', "\r\n"))),
        ("list", format!("{list:#}")),
        ("windows-list", format!("\u{feff}{list:#}").replace('\n', "\r\n")),
        ("no-last-newline", format!("{first}---\n{}", second.trim_end())),
        ("json-documents", format!("{:#}\n---\n{:#}\n", objects[0], objects[1])),
    ];
    for (name, content) in forms {
        terminal.save(name, &content)?;
        let output = terminal.rehearse(&["plan", "-f", name], "").await?;
        assert_eq!(ended_with(1, &output)?, plan, "{name}");
        assert_eq!(output.stderr, "", "{name}");
    }

    let mixed = format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: shop}}\n---\n{second}");
    let output = terminal.rehearse(&["plan", "-f", "first.yaml", "-f", "-"], &mixed).await?;
    assert_eq!(ended_with(1, &output)?, plan);
    ensure_line(&output.stderr, &["standard input", "skipped", "Namespace"])
}

#[tokio::test]
async fn an_error_gives_the_file_the_line_and_the_cause() -> Result<()> {
    let bed = Bed::unregistered().await?;
    let terminal = Terminal::of(&bed)?;
    let (good, second) = (mirror("first", "shop"), mirror("second", "shop"));
    // The second document starts on line 15.
    for (from, to, line, cause) in [
        ("  to:", "\tto:", 26, "a tab"),
        ("names: [second]", "name: [second]", 25, "spec.resources[0].name: there is no such field"),
        ("{names: [edge-1]}", "{matchLabel: {}}", 27, "spec.to.clusters.matchLabel"),
        ("names: [second]", "names: second", 25, "spec.resources[0].names"),
        ("  to:", "  drift: Ignore\n  to:", 26, "Repair"),
        ("  to:", "  deletion: {delay: soon}\n  to:", 26, "spec.deletion.delay"),
        ("{names: [edge-1]}", "{matchLabels: {env: not a label}}", 27, "not a label"),
        ("v1alpha1", "v1", 15, "weir.dev/v1alpha1"),
        ("{name: second}", "{name: first}", 17, "given twice"),
    ] {
        let content = format!("{good}---\n{}", second.replace(from, to));
        for content in [content.replace('\n', "\r\n"), content] {
            terminal.save("shop.yaml", &content)?;
            let output = terminal.rehearse(&["plan", "-f", "shop.yaml"], "").await?;
            assert_eq!(ended_with(2, &output)?, "");
            ensure_line(&output.stderr, &["shop.yaml", &format!("line {line}"), cause])?;
        }
    }

    terminal.save("empty.yaml", "# Nothing yet\n")?;
    terminal.save("deep.yaml", &format!("{}{}", "[".repeat(100), "]".repeat(100)))?;
    for (file, cause) in
        [("empty.yaml", "no Mirror"), ("missing.yaml", "cannot read"), ("deep.yaml", "64")]
    {
        let output = terminal.rehearse(&["plan", "-f", file], "").await?;
        assert_eq!(ended_with(2, &output)?, "");
        ensure_line(&output.stderr, &[file, cause])?;
    }
    Ok(())
}

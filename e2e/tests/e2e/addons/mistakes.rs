//! Wrong parameters and wrong definitions.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    sample::{PAIR, Sample, add_on, installation},
    writes::{barrier, settled},
};
use crate::{
    bed::{
        Bed,
        conditions::{Part, ensure_mentions},
        objects::{ADD_ON_INSTALLATION, CONFIG_MAP, text},
    },
    terminal::{Terminal, ended_with},
};

/// [`PAIR`] with a third step, which holds this expression.
fn with_step(expression: &str) -> String {
    format!(
        r#"{PAIR}
- id: third
  apply:
    object:
      apiVersion: v1
      kind: ConfigMap
      metadata: {{name: third, namespace: SPACE}}
      data: {{colour: "${{{expression}}}"}}
"#
    )
}

#[tokio::test]
async fn a_mistake_is_named_with_and_without_a_cluster_and_changes_nothing() -> Result<()> {
    let bed = Bed::start().await?;
    let sample = Sample::installed(&bed, json!({})).await?;
    let (terminal, root) = (Terminal::of(&bed)?, bed.hub.root());
    let before = settled(&bed).await?;

    // Each would also change one object and remove the other.
    let valid = json!({"text": "two", "extra": false});
    let cases: [(String, Value, &str, &[&str]); 4] = [
        (PAIR.into(), json!({"text": "Two", "extra": false}), "InvalidSpec", &["text", "[a-z]"]),
        (PAIR.into(), json!({"txet": "two", "extra": false}), "InvalidSpec", &["txet"]),
        (with_step("params.text +"), valid.clone(), "ExpressionFailed", &["third", "data.colour"]),
        (
            with_step("params.text == 'two' ? fail('not that one') : 'red'"),
            valid.clone(),
            "ExpressionFailed",
            &["third", "data.colour", "not that one"],
        ),
    ];
    for (definition, parameters, reason, words) in cases {
        let wanted = format!("Ready=False/{reason}");
        sample.define(&definition).await?;
        // Two kinds are two watches, so Weir must have seen this before the parameters are valid.
        if definition != PAIR {
            barrier(&bed).await?;
        }
        sample.put(json!({"parameters": parameters})).await?;
        for word in words {
            root.tells(ADD_ON_INSTALLATION, &installation(0), Part::Whole, &wanted, word).await?;
        }

        let files = [sample.definition(&definition)?, add_on(json!({"parameters": parameters}))];
        let input = format!("{}\n---\n{}", files[0], files[1]);
        let render = ["addon", "render", "--cluster", "edge-1", "-f", "-"];
        let output = terminal.run(&render, &input).await?;
        assert_eq!(ended_with(1, &output)?, "");
        ensure_mentions(&output.stderr, &sample.says(&wanted).await?)?;
    }
    assert_eq!(settled(&bed).await?[..2], before[..2]);

    sample.define(&with_step("'red'")).await?;
    sample.spaces[0].fits(CONFIG_MAP, "settings", text("two")).await?;
    sample.spaces[0].gone(CONFIG_MAP, "extra").await?;
    sample.ready().await.map(drop)
}

#[tokio::test]
async fn a_plan_fails_for_what_only_a_cluster_can_find_wrong() -> Result<()> {
    let bed = Bed::start().await?;
    let (sample, terminal) = (Sample::defined(&bed, PAIR).await?, Terminal::of(&bed)?);
    let idle = json!({"clusters": {"names": ["edge2"]}, "parameters": {"text": "two"}});
    let itemless = json!({"items": {"names": ["none"]}, "parameters": {"text": "two"}});
    let add_on = add_on(json!({"overrides": [idle, itemless]}));
    for (definition, code, words) in [
        (PAIR.into(), 1, "overrides[0] is for none of its targets"),
        (PAIR.into(), 1, "overrides[1].items matches no item"),
        (PAIR.replace("SPACE", "nowhere"), 2, "there is no namespace nowhere"),
        (PAIR.replace("ConfigMap", "ConfigMpa"), 2, "ConfigMpa is not served"),
        (PAIR.replace("text: fixed", "text: 1"), 2, "Rejected"),
    ] {
        let input = format!("{}\n---\n{add_on}", sample.definition(&definition)?);
        let output = terminal.rehearse(&["plan", "-f", "-"], &input).await?;
        ensure_mentions(&ended_with(code, &output)?, words)?;
    }
    Ok(())
}

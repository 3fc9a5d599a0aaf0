//! What takes an add-on's objects away, and what does not.

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::text_at;

use super::{
    sample::{NAME, PAIR, Sample, add_on, first_edge, installation},
    writes::{barrier, deleted, settled},
};
use crate::{
    bed::{
        Bed,
        conditions::{Part, ensure_mentions},
        objects::{
            ADD_ON, ADD_ON_DEFINITION, ADD_ON_INSTALLATION, CONFIG_MAP, MEMBER, NAMESPACE, text,
        },
    },
    terminal::{Terminal, ended_with, ensure_line},
};

/// What [`super::sample::PAIR`] makes, sorted.
const BOTH: [&str; 2] = ["extra", "settings"];

async fn ensure_lost_both(bed: &Bed, edge: usize) -> Result<()> {
    let mut names = deleted(&bed.edges[edge]).await?;
    names.sort();
    assert_eq!(names, BOTH);
    Ok(())
}

#[tokio::test]
async fn a_deselected_target_is_cleaned_once_the_held_deletions_are_approved() -> Result<()> {
    let bed = Bed::start().await?;
    let sample = Sample::installed(&bed, json!({"deletion": {"limit": 1}})).await?;
    let root = bed.hub.root();
    sample.put(json!({"deletion": {"limit": 1}, "clusters": first_edge()})).await?;
    bed.reason(ADD_ON, NAME, "DeletionsHeld").await?;
    root.fits(ADD_ON, NAME, json!({"status": {"heldDeletions": {"count": 2}}})).await?;
    barrier(&bed).await?;
    bed.ensure_no_deletes()?;

    let output = Terminal::of(&bed)?.run(&["approve", "addon/sample"], "y\n").await?;
    ensure_line(&ended_with(0, &output)?, &["edge-2", "ConfigMap", " 2 "])?;
    root.gone(ADD_ON_INSTALLATION, &installation(1)).await?;
    sample.ready().await?;
    ensure_lost_both(&bed, 1).await?;
    assert_eq!(deleted(&bed.edges[0]).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn neither_a_deleted_installation_nor_a_deleted_definition_removes_anything() -> Result<()> {
    let bed = Bed::start().await?;
    let sample = Sample::installed(&bed, json!({})).await?;
    let (root, name) = (bed.hub.root(), installation(0));
    let first = root.require(ADD_ON_INSTALLATION, &name).await?;
    let before = settled(&bed).await?;

    root.delete(ADD_ON_INSTALLATION, &name).await?;
    root.until(ADD_ON_INSTALLATION, &name, |it| {
        ensure!(text_at(it, "/metadata/uid")? != first["metadata"]["uid"], "it is the old one");
        Ok(())
    })
    .await?;
    sample.says("Ready=True").await?;
    let status = &first["status"];
    let same = json!({"status": {"outputs": {"text": "one"}, "footprint": status["footprint"]}});
    root.ensure(ADD_ON_INSTALLATION, &name, same).await?;

    root.delete(ADD_ON_DEFINITION, NAME).await?;
    sample.says("Ready=False/InvalidSpec").await?;
    assert_eq!(settled(&bed).await?[..2], before[..2]);

    sample.remove().await?;
    ensure_lost_both(&bed, 0).await?;
    ensure_lost_both(&bed, 1).await
}

#[tokio::test]
async fn a_suspended_add_on_writes_nothing_even_when_it_is_deleted() -> Result<()> {
    let bed = Bed::start().await?;
    let sample = Sample::installed(&bed, json!({})).await?;
    let space = &sample.spaces[0];
    let before = settled(&bed).await?;
    let parameters = json!({"text": "two", "extra": false});
    sample.put(json!({"suspend": true, "parameters": parameters})).await?;
    bed.reason(ADD_ON, NAME, "Suspended").await?;
    bed.metric_is("weir_addon_suspended", &[("addon", NAME)], 1).await?;
    space.patch(CONFIG_MAP, "settings", text("edited")).await?;
    assert_eq!(settled(&bed).await?[..2], before[..2]);

    sample.put(json!({"parameters": parameters})).await?;
    sample.ready().await?;
    space.ensure(CONFIG_MAP, "settings", text("two")).await?;
    space.ensure_absent(CONFIG_MAP, "extra").await?;

    sample.put(json!({"suspend": true, "parameters": parameters})).await?;
    bed.reason(ADD_ON, NAME, "Suspended").await?;
    sample.remove().await?;
    barrier(&bed).await?;
    assert_eq!(deleted(&bed.edges[0]).await?, ["extra"]);
    Ok(())
}

#[tokio::test]
async fn a_target_that_leaves_keeps_its_objects_unless_told_otherwise() -> Result<()> {
    let bed = Bed::start().await?;
    Sample::installed(&bed, json!({"deletion": {"limit": 0}})).await?;
    let terminal = Terminal::of(&bed)?;
    ended_with(0, &terminal.run(&["leave", "edge-1"], "").await?)?;
    ended_with(0, &terminal.run(&["leave", "edge-2", "--delete-copies"], "").await?)?;
    ensure_lost_both(&bed, 1).await?;
    for edge in 0..2 {
        bed.hub.root().gone(ADD_ON_INSTALLATION, &installation(edge)).await?;
    }
    assert_eq!(deleted(&bed.edges[0]).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_removal_that_waits_says_why_and_still_counts_its_target() -> Result<()> {
    let bed = Bed::start().await?;
    let guarded = PAIR.replace("  when: ${params.extra}", "  deleteWhen: ${params.text == 'done'}");
    let sample = Sample::defined(&bed, &guarded).await?;
    sample.put(json!({"clusters": first_edge()})).await?;
    sample.ready().await?;

    // An invalid add-on deletes nothing for a member that leaves without an approval.
    let root = bed.hub.root();
    root.delete(ADD_ON_DEFINITION, NAME).await?;
    sample.says("Ready=False/InvalidSpec").await?;
    root.patch(MEMBER, "edge-1", json!({"spec": {"onRemoval": "Delete"}})).await?;
    root.delete(MEMBER, "edge-1").await?;
    root.tells(MEMBER, "edge-1", Part::Whole, "Ready=False/Deleting", &installation(0)).await?;
    bed.barrier_between(&bed.acme, &bed.edges[1..]).await?;
    ensure_mentions(&sample.says("Ready=False/InvalidSpec").await?, "no AddOnDefinition")?;
    assert_eq!(deleted(&bed.edges[0]).await?, [""; 0]);

    sample.put(json!({"clusters": first_edge(), "parameters": {"text": "UPPER"}})).await?;
    sample.define(&guarded).await?;
    root.delete(ADD_ON, NAME).await?;
    let cause = "it waits for its deleteWhen, which has only self";
    root.tells(ADD_ON, NAME, Part::Whole, "Ready=False/Deleting", cause).await?;
    root.fits(ADD_ON, NAME, json!({"status": {"sources": 1}})).await.map(drop)
}

#[tokio::test]
async fn a_kept_namespace_loses_its_marks_as_the_plan_says() -> Result<()> {
    let bed = Bed::start().await?;
    let home = "- id: home
  when: ${params.extra}
  deletionPolicy: Keep
  apply: {object: {apiVersion: v1, kind: Namespace, metadata: {name: SPACE-kept}}}
";
    let sample = Sample::defined(&bed, &format!("{PAIR}{home}")).await?;
    sample.put(json!({"clusters": first_edge()})).await?;
    sample.ready().await?;
    let (root, name) = (bed.edges[0].root(), format!("{}-kept", bed.id));
    let is_marked = |it: &serde_json::Value| it["metadata"].to_string().contains("weir.dev/");
    ensure!(is_marked(&root.require(NAMESPACE, &name).await?), "it has no marks");

    let without = json!({"clusters": first_edge(), "parameters": {"extra": false}});
    let input = add_on(without.clone()).to_string();
    let plan = Terminal::of(&bed)?.rehearse(&["plan", "-f", "-"], &input).await?;
    ensure_line(&ended_with(1, &plan)?, &["release", "Namespace", &name])?;
    sample.put(without).await?;
    let is_free = |it: &serde_json::Value| {
        ensure!(!is_marked(it) && it["status"]["phase"] == "Active", "it is {it}");
        Ok(())
    };
    root.until(NAMESPACE, &name, is_free).await
}

//! Weir is killed after each of its writes in turn.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use testbed::{Call, Verb, eventually};

use crate::bed::{
    Bed, Fuse, Snapshot,
    objects::{CONFIG_MAP, MIRROR, text},
};

/// Each run has a hub of its own, and spends most of its time waiting.
const RUNS_AT_ONCE: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Step {
    Create,
    Edit,
    Retarget,
    Delete,
}

const SCENARIO: [Step; 4] = [Step::Create, Step::Edit, Step::Retarget, Step::Delete];

impl Step {
    async fn take(self, bed: &Bed) -> Result<()> {
        // Under `Foreground`, Weir writes to the sources too.
        let mirror_to = async |edge: &str| {
            let mut spec = bed.source.spec(&[CONFIG_MAP]);
            spec["to"] = json!({"clusters": {"names": [edge]}, "namespaces": {"mode": "Same"}});
            spec["deletion"] = json!({"policy": "Foreground"});
            bed.mirror("shop", spec).await
        };
        match self {
            Self::Create => {
                bed.source.put(CONFIG_MAP, "kept", text("one")).await?;
                bed.source.put(CONFIG_MAP, "deleted", text("one")).await?;
                mirror_to("edge-1").await
            }
            Self::Edit => bed.source.put(CONFIG_MAP, "kept", text("two")).await.map(drop),
            Self::Retarget => mirror_to("edge-2").await,
            Self::Delete => bed.source.delete(CONFIG_MAP, "deleted").await,
        }
    }

    /// Waits until the edges show the step.
    async fn shows(self, bed: &Bed) -> Result<()> {
        let [first, second] = bed.edges.each_ref().map(|edge| edge.space(&bed.id));
        match self {
            Self::Create => bed.synced("shop", 2).await.map(drop),
            Self::Edit => first.fits(CONFIG_MAP, "kept", text("two")).await.map(drop),
            Self::Retarget => second.fits(CONFIG_MAP, "deleted", text("one")).await.map(drop),
            Self::Delete => {
                let footprint = json!({"status": {"footprint": {"clusters": ["edge-2"]}}});
                bed.source.gone(CONFIG_MAP, "deleted").await?;
                bed.hub.root().fits(MIRROR, "shop", footprint).await?;
                bed.synced("shop", 1).await.map(drop)
            }
        }
    }
}

#[derive(Debug, PartialEq)]
struct End {
    edges: Snapshot,
    mirror: Value,
    /// How many finalizers each source has.
    sources: Vec<(Value, usize)>,
}

impl End {
    async fn of(bed: &Bed) -> Result<Self> {
        let mut mirror = bed.hub.root().require(MIRROR, "shop").await?;
        mirror["status"]["conditions"][0]["lastTransitionTime"].take();
        let sources = bed.source.list(CONFIG_MAP).await?;
        let sources = sources.iter().map(|source| &source["metadata"]);
        let finalizers = |metadata: &Value| metadata["finalizers"].as_array().map_or(0, Vec::len);
        Ok(Self {
            edges: bed.snapshot(std::slice::from_ref(&bed.id)).await?,
            mirror: json!([mirror["metadata"]["finalizers"], mirror["status"]]),
            sources: sources.map(|it| (it["name"].clone(), finalizers(it))).collect(),
        })
    }
}

#[tokio::test]
async fn a_crash_after_any_write_ends_as_a_clean_run_does() -> Result<()> {
    let (clean, writes) = clean_run().await?;
    let places: Vec<_> = clean.edges.keys().collect();
    assert_eq!(places, ["edge-2/ID", "edge-2/ID/ConfigMap/kept"]);

    let run = async |k| crashed_run(k, &clean).await.with_context(|| format!("write {k}"));
    let runs = stream::iter(1..=writes).map(run).buffer_unordered(RUNS_AT_ONCE);
    let crashes = runs.try_fold(0, async |sum, crashed| Ok(sum + usize::from(crashed))).await?;
    eprintln!("a clean run has {writes} writes, and {crashes} runs got as far as their crash");
    assert!(crashes > writes / 2);
    // How many statuses a run writes depends on its timing.
    for k in writes + 1.. {
        if !run(k).await? {
            break;
        }
    }
    Ok(())
}

async fn clean_run() -> Result<(End, usize)> {
    let (bed, paths) = Bed::intercepted().await?;
    let writes = || paths.all().iter().flat_map(|path| path.calls()).filter(Call::is_write).count();
    let before = writes();
    for step in SCENARIO {
        step.take(&bed).await?;
        step.shows(&bed).await?;
    }
    Ok((End::of(&bed).await?, writes() - before))
}

/// Returns whether the run had as many as `k` writes.
async fn crashed_run(k: usize, clean: &End) -> Result<bool> {
    let (mut bed, paths) = Bed::intercepted().await?;
    let mut fuse = Some(Fuse::set(paths.all(), k));
    let mut steps = SCENARIO.into_iter();
    while let Some(mut step) = steps.next() {
        step.take(&bed).await?;
        if let Some(set) = &fuse {
            tokio::select! {
                biased;
                blown = set.blown() => blown?,
                shown = step.shows(&bed) => shown.with_context(|| format!("{step:?}"))?,
            }
            if !set.is_reached() {
                continue;
            }
            Fuse::kill(&bed.weir, &paths.all()).await?;
            fuse = None;
            // The world moves on while Weir is down.
            if let Some(next) = steps.next() {
                next.take(&bed).await?;
                step = next;
            }
            bed.weir.restart().await?;
        }
        step.shows(&bed).await.with_context(|| format!("{step:?}"))?;
    }

    eventually("the end is a clean run's", || async {
        let end = End::of(&bed).await?;
        ensure!(end == *clean, "it is {end:#?}, and not {clean:#?}");
        Ok(())
    })
    .await?;
    let mut writes = bed.edges[1].writes()?;
    writes.retain(|write| write.verb == Verb::Delete && write.name != "deleted");
    ensure!(writes.is_empty(), "a live copy was deleted: {writes:#?}");
    Ok(fuse.is_none())
}

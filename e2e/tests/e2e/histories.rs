//! Random edits with faults in between.
//!
//! A seed fixes the edits and the faults, but not how they interleave with Weir's work.
//! `WEIR_SEEDS` names one seed, or a range such as `1-500`.

mod stage;
mod steered;
mod world;

use std::{env, ops::RangeInclusive};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, stream};
use http::StatusCode;
use testbed::{Action, Call, Fault, eventually};

use self::{
    stage::Stage,
    world::{Edit, World, pick},
};
use crate::bed::Snapshot;

const ROUNDS: usize = 8;
const HISTORIES_AT_ONCE: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Trouble {
    /// Weir is killed in the midst of the round's work.
    Crash,
    /// Weir is down during the round's edits.
    Downtime,
    /// The writes to one cluster meet a fault.
    Writes(Fault),
    /// One cluster's watches break, and the lists after that meet a fault.
    Lists(Fault),
    /// One cluster's watches miss events, and then expire or lose their connection.
    Gap { expires: bool },
}

const ERROR: Fault = Fault::Refuse(StatusCode::INTERNAL_SERVER_ERROR);
const TROUBLES: [Trouble; 12] = [
    Trouble::Crash,
    Trouble::Downtime,
    Trouble::Writes(Fault::LoseReply),
    Trouble::Writes(Fault::LoseRequest),
    Trouble::Writes(Fault::Hold),
    Trouble::Writes(Fault::Throttle("1")),
    Trouble::Writes(ERROR),
    Trouble::Lists(Fault::Hold),
    Trouble::Lists(Fault::NoRoute),
    Trouble::Lists(ERROR),
    Trouble::Gap { expires: true },
    Trouble::Gap { expires: false },
];

#[derive(Debug)]
struct Round {
    trouble: Trouble,
    /// The hub, acme, edge-1 or edge-2.
    cluster: usize,
    edits: Vec<Edit>,
    /// Whether the next round waits until Weir has caught up.
    settles: bool,
}

struct History {
    start: World,
    rounds: Vec<Round>,
    end: World,
}

impl History {
    fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let mut start = World::default();
        for _ in 0..6 {
            start.apply(World::random_source(rng));
        }
        start.apply(start.random_edit(rng));
        start.apply(Edit::Steer(steered::Edit::random_spec(rng)));
        let mut end = start.clone();
        let mut round = |_| {
            let edits = (0..rng.u8(2..=6)).map(|_| {
                let is_steered = rng.u8(..5) < 2;
                let edit = if is_steered {
                    Edit::Steer(steered::Edit::random(rng))
                } else {
                    end.random_edit(rng)
                };
                end.apply(edit);
                edit
            });
            let edits = edits.collect();
            let (trouble, cluster) = (pick(rng, &TROUBLES), pick(rng, &[0, 1, 2, 3]));
            Round { trouble, cluster, edits, settles: rng.bool() }
        };
        let rounds = (0..ROUNDS).map(&mut round).collect();
        Self { start, rounds, end }
    }
}

#[tokio::test]
async fn any_history_of_edits_and_faults_ends_as_a_fresh_install_does() -> Result<()> {
    // As an async closure, this crashes an incremental build of rustc 1.95.
    let check = |seed: u64| async move {
        eprintln!("seed {seed}");
        let history = History::new(seed);
        play(&history).await.with_context(|| {
            let (start, rounds) = (&history.start, &history.rounds);
            let rounds: Vec<_> = rounds.iter().map(|round| format!("{round:?}")).collect();
            format!("WEIR_SEEDS={seed} fails. From {start:?}:\n{}", rounds.join("\n"))
        })
    };
    stream::iter(seeds()?).map(check).buffer_unordered(HISTORIES_AT_ONCE).try_collect().await
}

fn seeds() -> Result<RangeInclusive<u64>> {
    let text = env::var("WEIR_SEEDS").unwrap_or("1-3".into());
    let (first, last) = text.split_once('-').unwrap_or((&text, &text));
    let seed = |part: &str| part.parse().with_context(|| format!("reading WEIR_SEEDS={text}"));
    let seeds = seed(first)?..=seed(last)?;
    ensure!(!seeds.is_empty(), "WEIR_SEEDS={text} names no seed");
    Ok(seeds)
}

async fn install(world: &World) -> Result<Stage> {
    let stage = Stage::set().await?;
    for edit in world.as_edits() {
        stage.make(edit).await?;
    }
    stage.has_copies_of(world).await?;
    Ok(stage)
}

async fn fresh_install(world: &World) -> Result<Snapshot> {
    let stage = install(world).await?;
    stage.mirrors_rest(world).await?;
    stage.snapshot(world).await
}

async fn play(history: &History) -> Result<()> {
    let fresh = fresh_install(&history.end).await.context("the fresh install")?;
    let mut world = history.start.clone();
    let mut stage = install(&world).await?;
    for (number, round) in history.rounds.iter().enumerate() {
        play_round(&mut stage, &mut world, round)
            .await
            .with_context(|| format!("round {number}"))?;
    }

    stage.mirrors_rest(&world).await?;
    eventually("the edges are as after a fresh install", || async {
        let found = stage.snapshot(&world).await?;
        ensure!(found == fresh, "they have {found:#?}, and not {fresh:#?}");
        Ok(())
    })
    .await?;
    stage.has_copies_of(&world).await?;
    stage.writes_stop().await?;
    let chosen = world.steered.ensure(&stage.bed).await?;
    stage.bed.weir.restart().await?;
    stage.bed.barrier().await?;
    ensure!(
        world.steered.ensure(&stage.bed).await? == chosen,
        "a restart has moved the copies off {chosen:?}"
    );
    stage.ensure_foreign_untouched().await
}

async fn play_round(stage: &mut Stage, world: &mut World, round: &Round) -> Result<()> {
    let path = stage.paths.all()[round.cluster];
    let injection = match round.trouble {
        Trouble::Crash => None,
        Trouble::Downtime => stage.bed.weir.kill().map(|()| None)?,
        Trouble::Writes(fault) => Some(path.inject(fault, Call::is_write)),
        Trouble::Lists(fault) => {
            let injection = path.inject(fault, |call| call.action == Action::List);
            path.expire_watches();
            Some(injection)
        }
        Trouble::Gap { .. } => {
            Some(path.inject(Fault::DropEvents, |call| call.action == Action::Watch))
        }
    };
    for edit in &round.edits {
        stage.make(*edit).await?;
        world.apply(*edit);
    }

    if let Some(injection) = injection {
        // The edits may need nothing of that cluster.
        tokio::select! {
            struck = injection.struck(1) => struck?,
            done = stage.has_copies_of(world) => done?,
        }
    }
    match round.trouble {
        Trouble::Crash | Trouble::Downtime => stage.bed.weir.restart().await?,
        Trouble::Gap { expires: true } => path.expire_watches(),
        Trouble::Gap { expires: false } => path.cut_connections(),
        Trouble::Writes(_) | Trouble::Lists(_) => {}
    }
    if round.settles {
        stage.has_copies_of(world).await?;
    }
    Ok(())
}

//! The programs behind `hack/demo` and `hack/bench`.

mod bench;
mod demo;

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::Parser;
use testbed::Weir;

/// What a shell reports for a command that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(Parser)]
enum Command {
    /// Mirror an application from a tenant to two edges, and serve a proxy from both.
    Demo(demo::Options),
    /// Measure Weir beside its baselines, and fail if it misses a target.
    Bench(bench::Options),
}

#[tokio::main]
async fn main() -> ExitCode {
    let command = Command::parse();
    let work = async {
        match &command {
            Command::Demo(options) => Box::pin(demo::run(options)).await,
            Command::Bench(options) => bench::run(options).await,
        }
    };
    // Dropping the work stops every server that it started.
    let outcome = tokio::select! {
        outcome = work => outcome,
        Ok(()) = tokio::signal::ctrl_c() => {
            println!("\nStopped.");
            return ExitCode::from(INTERRUPTED);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Adds the end of Weir's log to a failure.
fn with_log<T>(weir: &Weir, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|error| anyhow!("{error:#}\n{}", weir.log_tail()))
}

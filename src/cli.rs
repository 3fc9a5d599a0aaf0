//! The command line. Each command has a file.

mod crds;
mod hub;
mod run;
mod status;

use std::{
    io::{self, ErrorKind, Write},
    process::ExitCode,
};

use clap::Parser;

use crate::telemetry::error_chain;

/// Mirrors Kubernetes objects from upstream clusters to edges, and brings their status back.
#[derive(Parser)]
#[command(name = "weir", version)]
enum Command {
    /// Run the controller
    Run(run::Args),
    /// Print the CRDs that the hub needs
    Crds,
    /// Show the clusters and the Mirrors
    Status(status::Args),
}

/// Runs the `weir` command with the process's arguments.
#[must_use]
pub fn main() -> ExitCode {
    // It fails only if a provider is already there.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is small and builds anywhere"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let outcome = match Command::parse() {
        Command::Run(args) => block_on(run::run(args)),
        Command::Crds => crds::run(),
        Command::Status(args) => block_on(status::run(args)),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {}", error_chain(error.as_ref()));
    ExitCode::FAILURE
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    // A credential plugin that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// Writes to standard output. A reader that has left, as `head` does, is no error.
fn print(text: &str) -> anyhow::Result<()> {
    match io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

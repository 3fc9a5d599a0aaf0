//! Log lines, on standard error.

use std::io::{IsTerminal, stderr};

use anyhow::Context;
use tracing_subscriber::{
    EnvFilter, Layer, filter::filter_fn, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Starts logging. `filter` has the syntax of `RUST_LOG`.
pub fn start(format: Format, filter: &str) -> anyhow::Result<()> {
    let filter = EnvFilter::try_new(filter).context("--log-level is not a valid filter")?;
    let lines = fmt::layer().with_writer(stderr).with_target(false);
    let lines = match format {
        Format::Json => lines.json().flatten_event(true).boxed(),
        Format::Text => {
            let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
            lines.with_ansi(colour && stderr().is_terminal()).boxed()
        }
    };
    // Libraries log headers and bodies at their lower levels, so those stay off whatever is asked.
    let safe = filter_fn(|event| {
        event.target().starts_with("weir") || *event.level() <= tracing::Level::WARN
    });
    tracing_subscriber::registry().with(filter).with(safe).with(lines).try_init()?;
    Ok(())
}

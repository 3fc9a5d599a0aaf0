//! Log lines, on standard error.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::{
    Layer, filter::filter_fn, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn start(format: Format, least: Level) -> anyhow::Result<()> {
    let lines = fmt::layer().with_writer(stderr).with_target(false);
    let lines = match format {
        Format::Json => lines.json().flatten_event(true).boxed(),
        Format::Text => {
            let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
            lines.with_ansi(colour && stderr().is_terminal()).boxed()
        }
    };
    // Libraries log headers and bodies at their lower levels, so those stay off whatever is asked.
    let safe = filter_fn(move |event| {
        let is_ours = event.target().starts_with("weir");
        *event.level() <= if is_ours { least } else { least.min(Level::WARN) }
    });
    tracing_subscriber::registry().with(safe).with(lines).try_init()?;
    Ok(())
}

//! The log, on standard error. No event holds a header, a query or a body.

use std::io::{IsTerminal, stderr};

use anyhow::{Context, Result};
use tracing_subscriber::EnvFilter;

use crate::settings::{LogFormat, Settings};

/// Only a server tells what it does. Other commands have progress bars for that.
pub fn start(settings: &Settings, serving: bool) -> Result<()> {
    let default = if serving { "warn,sqlx=error,longhaul=info" } else { "warn,sqlx=error" };
    let filter = EnvFilter::try_new(settings.log.as_deref().unwrap_or(default));
    let filter = filter.context("the setting `log` must be like warn,longhaul=debug")?;
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr);
    match settings.log_format {
        LogFormat::Text => log.with_ansi(stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
    Ok(())
}

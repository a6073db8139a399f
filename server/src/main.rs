use std::process::ExitCode;

use clap::Parser;
use longhaul::cli::Cli;

#[tokio::main]
async fn main() -> ExitCode {
    Cli::parse().execute().await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

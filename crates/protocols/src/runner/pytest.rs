//! Tests that pytest runs, with a plugin of ours that reports on them.

use std::collections::BTreeMap;

use domain::{Broken, File, FileKind, Report, TestOutcome, Tree};
use sandbox::{Fault, Sandbox};
use serde::Deserialize;

use super::{FOLDER, MAX_REPORT_BYTES, Ran, run_timed};

pub const PLUGIN: &str = "longhaul_report";

#[derive(Deserialize)]
struct Written {
    status: i32,
    outcomes: BTreeMap<String, TestOutcome>,
    tracebacks: BTreeMap<String, String>,
}

pub async fn run(
    sandbox: &mut Sandbox,
    command: &str,
) -> Result<(Result<Report, Broken>, Ran), Fault> {
    let plugin = File::new(FileKind::Plain, include_str!("longhaul_report.py"));
    sandbox.put(FOLDER, &Tree::from_iter([(format!("{PLUGIN}.py"), plugin)])).await?;
    let command = format!(
        "LONGHAUL_REPORT={FOLDER}/report PYTHONPATH={FOLDER}${{PYTHONPATH:+:$PYTHONPATH}} \
         PYTEST_PLUGINS={PLUGIN}${{PYTEST_PLUGINS:+,$PYTEST_PLUGINS}} {command}"
    );
    let mut ran = run_timed(sandbox, &command).await?;
    let written = ran.report(sandbox.read(&format!("{FOLDER}/report"), MAX_REPORT_BYTES).await?);
    let written = written.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    Ok((ran.status.and_then(|status| accept(status, written)), ran))
}

/// A report counts only if the runner ended well and agrees with it. Printed text never counts.
fn accept(status: i32, written: Option<Written>) -> Result<Report, Broken> {
    if status > 1 {
        return Err(Broken::Status(status));
    }
    let written = written.ok_or(Broken::NoReport)?;
    let failures = written.outcomes.values().any(|outcome| *outcome >= TestOutcome::Error);
    if written.status != status || (status == 0 && failures) {
        return Err(Broken::Contradiction);
    }
    Ok(Report { outcomes: written.outcomes, tracebacks: written.tracebacks, ..Report::default() })
}

//! One test run, in a container that no agent has touched.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use domain::{Broken, Digest, File, FileKind, GRADER_VERSION, Report, Task, TestOutcome, Tree};
use sandbox::{End, Fault, Output, Sandbox, Spec, quote};
use serde::Deserialize;

pub const PLUGIN: &str = "longhaul_report";
const FOLDER: &str = "/tmp/.longhaul";
const MAX_REPORT_BYTES: usize = 64 << 20;

pub struct TestRun {
    pub report: Report,
    pub ms: u64,
    /// It ran to its end and nothing in it was killed.
    pub reusable: bool,
}

#[derive(Deserialize)]
struct Written {
    status: i32,
    outcomes: BTreeMap<String, TestOutcome>,
    tracebacks: BTreeMap<String, String>,
}

/// Names all that goes into a test run.
pub fn key(task: &Task, spec: &Spec, code: &Tree) -> Digest {
    let Spec { image, limits, env, activate } = spec;
    let how = (&task.test_command, env, activate, limits, image, GRADER_VERSION);
    Digest::of_json(&(code.digest(), how))
}

pub async fn run_tests(mut sandbox: Sandbox, task: &Task) -> Result<TestRun, Fault> {
    let plugin = File::new(FileKind::Plain, include_str!("longhaul_report.py"));
    sandbox.put(FOLDER, &Tree::from_iter([(format!("{PLUGIN}.py"), plugin)])).await?;
    let words: Vec<_> = task.test_command.iter().map(|word| quote(word)).collect();
    let command = format!(
        "LONGHAUL_REPORT={FOLDER}/report PYTHONPATH={FOLDER}${{PYTHONPATH:+:$PYTHONPATH}} \
         PYTEST_PLUGINS={PLUGIN}${{PYTEST_PLUGINS:+,$PYTEST_PLUGINS}} {}",
        words.join(" ")
    );
    let time = Duration::from_secs(sandbox.limits().test_seconds.into());
    let started = Instant::now();
    let output = sandbox.shell(&command, time).await?;
    let ms = started.elapsed().as_millis() as u64;

    let written = sandbox.read(&format!("{FOLDER}/report"), MAX_REPORT_BYTES).await?;
    let written = written.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let report = match accept(&output, written) {
        Ok(Written { outcomes, tracebacks, .. }) => {
            Report { outcomes, tracebacks, ..Report::default() }
        }
        Err(broken) => Report { broken: Some(broken), output: output.text(), ..Report::default() },
    };
    Ok(TestRun { reusable: report.broken.is_none() && !output.out_of_memory, report, ms })
}

/// A report counts only if the runner ended well and agrees with it. Printed text never counts.
fn accept(output: &Output, written: Option<Written>) -> Result<Written, Broken> {
    let status = match output.end {
        End::Exited(status @ (0 | 1)) => status,
        End::TimedOut => return Err(Broken::Timeout),
        _ if output.out_of_memory => return Err(Broken::OutOfMemory),
        End::Exited(status) => return Err(Broken::Status(status)),
        End::Flooded => return Err(Broken::Flood),
        End::ShellGone => return Err(Broken::Killed),
    };
    let written = written.ok_or(Broken::NoReport)?;
    let failures = written.outcomes.values().any(|outcome| *outcome >= TestOutcome::Error);
    if written.status != status || (status == 0 && failures) {
        return Err(Broken::Contradiction);
    }
    Ok(written)
}

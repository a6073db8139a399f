//! One run of a suite file's tests, in a container that no agent has touched.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use domain::{Broken, Digest, File, FileKind, GRADER_VERSION, Report, Task, TestOutcome, Tree};
use sandbox::{End, Fault, Output, Sandbox, Spec, quote};
use serde::Deserialize;

pub const PLUGIN: &str = "longhaul_report";
pub const FOLDER: &str = "/tmp/.longhaul";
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
    Digest::of_json(&(code.digest(), &task.test_command, spec, GRADER_VERSION))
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
    let (output, ms) = run_timed(&mut sandbox, &command).await?;
    let written = sandbox.read(&format!("{FOLDER}/report"), MAX_REPORT_BYTES).await?;
    let written = written.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let report = match exit_status(&sandbox, &output).and_then(|status| accept(status, written)) {
        Ok(Written { outcomes, tracebacks, .. }) => {
            Report { outcomes, tracebacks, ..Report::default() }
        }
        Err(broken) => Report { broken: Some(broken), output: output.text(), ..Report::default() },
    };
    Ok(TestRun { reusable: report.broken.is_none() && !output.out_of_memory, report, ms })
}

/// Runs a test command under the limit for tests, and says how many milliseconds it took.
pub async fn run_timed(sandbox: &mut Sandbox, command: &str) -> Result<(Output, u64), Fault> {
    let (time, started) =
        (Duration::from_secs(sandbox.limits().test_seconds.into()), Instant::now());
    Ok((sandbox.shell(command, time).await?, started.elapsed().as_millis() as u64))
}

/// How a test command exited, unless a limit ended it.
pub fn exit_status(sandbox: &Sandbox, output: &Output) -> Result<i32, Broken> {
    match output.end {
        End::Exited(status @ (0 | 1)) => Ok(status),
        End::TimedOut => Err(Broken::Timeout),
        _ if output.out_of_memory => Err(Broken::OutOfMemory),
        _ if sandbox.is_overfull() => Err(Broken::Disk),
        End::Exited(status) => Ok(status),
        End::Flooded => Err(Broken::Flood),
        End::ShellGone => Err(Broken::Killed),
    }
}

/// A report counts only if the runner ended well and agrees with it. Printed text never counts.
fn accept(status: i32, written: Option<Written>) -> Result<Written, Broken> {
    if status > 1 {
        return Err(Broken::Status(status));
    }
    let written = written.ok_or(Broken::NoReport)?;
    let failures = written.outcomes.values().any(|outcome| *outcome >= TestOutcome::Error);
    if written.status != status || (status == 0 && failures) {
        return Err(Broken::Contradiction);
    }
    Ok(written)
}

//! One run of a suite file's tests, in a container that no agent has touched.

mod junit;
mod pytest;

use std::time::{Duration, Instant};

use domain::{Broken, Digest, GRADER_VERSION, Report, Task, Tree};
use sandbox::{Burst, End, Fault, Output, Sandbox, Spec, Unread, quote};

pub use self::pytest::PLUGIN;
use crate::trial::ms;

pub const FOLDER: &str = "/tmp/.longhaul";
const MAX_REPORT_BYTES: usize = 64 << 20;

pub struct TestRun {
    pub report: Report,
    pub ms: u64,
    /// It ran to its end and nothing in it was killed.
    pub reusable: bool,
}

/// How a test command ended.
pub struct Ran {
    /// What it exited with, unless a limit ended it.
    pub status: Result<i32, Broken>,
    pub output: Output,
    pub ms: u64,
}

impl Ran {
    /// The report's bytes. Its absence needs no word in the output.
    fn report(&mut self, read: Result<Vec<u8>, Unread>) -> Option<Vec<u8>> {
        if let Err(over @ Unread::Over(_)) = read {
            self.refuse(&over.to_string());
        }
        read.ok()
    }

    /// A broken run is shown with the end of its output.
    fn refuse(&mut self, why: &str) {
        self.output.tail.extend(format!("\nLonghaul cannot read the report: {why}\n").bytes());
    }
}

/// Names all that goes into a test run.
pub fn key(task: &Task, spec: &Spec, code: &Tree) -> Digest {
    let key = Digest::of_json(&(code.digest(), &task.test_command, spec, GRADER_VERSION));
    task.junit.as_ref().map_or(key, |place| Digest::of_json(&(key, place)))
}

pub async fn run_tests(mut sandbox: Sandbox, task: &Task) -> Result<TestRun, Fault> {
    let command = Vec::from_iter(task.test_command.iter().map(|word| quote(word))).join(" ");
    let (read, Ran { output, ms, .. }) = match &task.junit {
        Some(place) => junit::run(&mut sandbox, &command, place).await?,
        None => pytest::run(&mut sandbox, &command).await?,
    };
    sandbox.dismiss();
    let report = match read {
        // JUnit XML has no word on tests that did not compile, or that a crash cut off.
        Ok(report) if task.junit.is_some() => Report { output: output.text(), ..report },
        Ok(report) => report,
        Err(broken) => Report { broken: Some(broken), output: output.text(), ..Report::default() },
    };
    Ok(TestRun { reusable: report.broken.is_none() && !output.out_of_memory, report, ms })
}

/// Runs a test command under the limit for tests.
pub async fn run_timed(sandbox: &mut Sandbox, command: &str) -> Result<Ran, Fault> {
    let (time, started) =
        (Duration::from_secs(sandbox.limits().test_seconds.into()), Instant::now());
    let output = sandbox.shell(command, time).await?;
    let status = match output.end {
        End::Exited(status @ (0 | 1)) => Ok(status),
        End::TimedOut => Err(Broken::Timeout),
        _ if output.out_of_memory => Err(Broken::OutOfMemory),
        _ if sandbox.burst() == Some(Burst::Disk) => Err(Broken::Disk),
        End::Exited(status) => Ok(status),
        End::Flooded => Err(Broken::Flood),
        End::ShellGone => Err(Broken::Killed),
    };
    Ok(Ran { status, output, ms: ms(started) })
}

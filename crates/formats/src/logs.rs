//! Grades a SWE-bench task from what its evaluation script printed.
//!
//! The datasets list tests under the names that the `swebench` package read from reference runs,
//! so the parsers keep its oddities. `docs/grading.md` says where we differ on purpose.

mod parsers;
mod python;
mod reporters;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};

use domain::TestOutcome::{self, Error, Failed, Passed, Skipped, Xfailed};
use domain::{Broken, Instance};

const START: &str = ">>>>> Start Test Output";
const END: &str = ">>>>> End Test Output";
const EXIT_CODE: &str = ">>>>> Test Exit Code:";
/// What a script prints when it gives up.
const FAULTS: [(&str, Broken); 4] = [
    (">>>>> Tests Timed Out", Broken::Timeout),
    (">>>>> Patch Apply Failed", Broken::NoReport),
    (">>>>> Reset Failed", Broken::NoReport),
    (">>>>> Tests Errored", Broken::NoReport),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graded {
    /// Every test that the log names, and each listed test that was found, under its listed name.
    pub outcomes: BTreeMap<String, TestOutcome>,
    /// The listed tests that count as a success. The task is resolved when this holds them all.
    pub succeeded: BTreeSet<String>,
}

/// By its name without `parse_log_`.
pub fn has_parser(name: &str) -> bool {
    parsers::find(name, "").is_some()
}

/// The instance's script as it is to be run, so that its log carries the test command's exit code.
pub fn script(instance: &Instance) -> String {
    // The markers reach the log only through tracing.
    const HEAD: &str = "#!/bin/bash\nset -uxo pipefail\n";
    let body = instance.eval_script.trim();
    let mut lines: Vec<_> = body.strip_prefix(HEAD).unwrap_or(body).split('\n').collect();
    let report = format!("echo \"{EXIT_CODE} $SWEBENCH_TEST_EXIT_CODE\"");
    if let Some(end) = lines.iter().rposition(|line| line.contains(END)) {
        lines.splice(end..=end, ["SWEBENCH_TEST_EXIT_CODE=$?", lines[end], &report]);
    }
    format!("{HEAD}{}\n", lines.join("\n"))
}

/// Grades the merged output of [`script`].
pub fn grade(instance: &Instance, log: &str) -> Result<Graded, Broken> {
    let mut outcomes = read(instance, &log.replace("\r\n", "\n").replace('\r', "\n"))?;
    let listed = || instance.fail_to_pass.iter().chain(&instance.pass_to_pass);
    let found: BTreeMap<_, _> =
        listed().filter_map(|test| Some((test.clone(), find(&outcomes, test)?))).collect();
    let must_pass: BTreeSet<_> = instance.fail_to_pass.iter().collect();
    let succeeded = found
        .iter()
        .filter(|&(test, &outcome)| {
            passes(outcome) || outcome == Skipped && !must_pass.contains(test)
        })
        .map(|(test, _)| test.clone())
        .collect();
    outcomes.extend(found);
    Ok(Graded { outcomes, succeeded })
}

fn read(instance: &Instance, log: &str) -> Result<BTreeMap<String, TestOutcome>, Broken> {
    if let Some(&(_, fault)) = FAULTS.iter().find(|(marker, _)| log.contains(marker)) {
        return Err(fault);
    }
    let command = between_markers(&instance.eval_script).unwrap_or_default();
    let parser = parsers::find(&instance.log_parser, command).ok_or(Broken::NoReport)?;
    let mut outcomes = parser.read(between_markers(log).ok_or(Broken::NoReport)?)?;
    if outcomes.is_empty() {
        // A log whose two streams were merged late has its results outside the markers.
        outcomes = parser.read(log)?;
    }
    let failure = outcomes.values().any(|outcome| matches!(outcome, Failed | Error));
    match failing_exit_code(log) {
        Some(code) if outcomes.is_empty() => Err(Broken::Status(code)),
        None if outcomes.is_empty() => Err(Broken::NoReport),
        Some(_) if !failure => Err(Broken::Contradiction),
        _ => Ok(outcomes),
    }
}

/// Up to the last end marker, so that tests cannot hide their failures by printing one.
fn between_markers(text: &str) -> Option<&str> {
    let (_, rest) = text.split_once(START)?;
    Some(rest.rsplit_once(END)?.0)
}

/// Any that is not zero, so that tests cannot hide the script's by printing their own.
fn failing_exit_code(log: &str) -> Option<i32> {
    let number =
        |rest: &str| rest.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    log.split(EXIT_CODE).skip(1).filter_map(number).find(|&code| code != 0)
}

fn passes(outcome: TestOutcome) -> bool {
    matches!(outcome, Passed | Xfailed)
}

/// A name that a dataset cut off inside its brackets stands for all the tests that start with it,
/// if they agree.
fn find(outcomes: &BTreeMap<String, TestOutcome>, test: &str) -> Option<TestOutcome> {
    if outcomes.contains_key(test) || test.matches('[').count() <= test.matches(']').count() {
        return outcomes.get(test).copied();
    }
    let candidates = outcomes
        .range::<str, _>((Included(test), Unbounded))
        .take_while(|(name, _)| name.starts_with(test))
        .map(|(_, &outcome)| outcome);
    let (best, worst) = (candidates.clone().min()?, candidates.max()?);
    (passes(best) == passes(worst)).then_some(worst)
}

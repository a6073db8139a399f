//! Finding out whether a task can tell good work from bad.

use std::{collections::BTreeSet, sync::Arc};

use domain::{Check, Digest, Environment, Frozen, History, Task, Timestamp};
use sandbox::{Engine, Fault, Spec};

use super::{grader, spares::Spares};

/// Runs the oracle and the base `repeats` times each, with no result reused.
pub async fn check(
    engine: Arc<dyn Engine>,
    spec: Spec,
    task: &Task,
    history: &History,
    environment: Environment,
    repeats: u32,
    now: Timestamp,
) -> Result<Check, Fault> {
    let reject = |reason: String| Ok(Check::Rejected { reason });
    let oracle = history.tree(history.oracle());
    if let Some(path) = task.test_paths.iter().find(|path| oracle.within(path).next().is_none()) {
        return reject(format!("the oracle has no tests at {path}"));
    }

    let mut spares = Spares::new(engine, spec);
    let mut sides = [("oracle", history.oracle()), ("base", 0)].map(|side| (side, Vec::new()));
    for ((name, revision), passes) in &mut sides {
        let code = history.with_tests(*revision, &task.test_paths);
        for _ in 0..repeats {
            let report = grader::run_tests(spares.take(&code, 1).await?, task).await?.report;
            if let Some(broken) = report.broken {
                let last: Vec<_> = report.output.trim().lines().rev().take(12).collect();
                let last: Vec<_> = last.into_iter().rev().collect();
                return reject(format!("on the {name}, {broken}:\n{}", last.join("\n")));
            }
            passes.push(report.passed().cloned().collect());
        }
    }
    let [(on_oracle, oracle_unstable), (on_base, base_unstable)] =
        sides.map(|(_, passes)| always_and_sometimes(&passes));

    let target = &on_oracle - &base_unstable;
    let unstable = &oracle_unstable | &(&on_oracle & &base_unstable);
    let base_passing = target.intersection(&on_base).count();
    let dropped = match unstable.len() {
        0 => String::new(),
        count => format!(" ({count} unstable dropped)"),
    };
    if target.is_empty() {
        return reject(format!("no test passes on the oracle{dropped}"));
    }
    if base_passing == target.len() {
        return reject(format!("no gap: the base passes all {base_passing} target tests{dropped}"));
    }
    Ok(Check::Ready(Frozen {
        history: Digest::of_json(history),
        environment,
        target,
        unstable,
        base_passing: base_passing as u32,
        repeats,
        checked: now,
    }))
}

/// The tests that passed in every run, and those that passed in only some.
fn always_and_sometimes(runs: &[BTreeSet<String>]) -> (BTreeSet<String>, BTreeSet<String>) {
    runs.iter().flatten().cloned().partition(|test| runs.iter().all(|run| run.contains(test)))
}

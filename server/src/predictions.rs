//! A run that grades patches which were made elsewhere.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use domain::{Agent, Digest, Protocol, Provenance, RunSpec, Suite, Task};
use formats::Predictions;

/// The run for a file's predictions, and the tasks that have one. The caller stores the patches.
pub fn run_of(suite: &Suite, predictions: &Predictions) -> Result<(RunSpec, Vec<Task>)> {
    let (Suite { name, protocol, .. }, Predictions { model, patches }) = (suite, predictions);
    ensure!(*protocol == Protocol::Issue, "patches fix issues, and {name} is an {protocol} suite");
    let ids = HashSet::<_>::from_iter(suite.tasks.iter().map(|task| &task.id));
    if let Some(unknown) = patches.keys().find(|id| !ids.contains(id)) {
        bail!("there is a patch for {unknown:.200}, which is no task of {name}");
    }
    let tasks = Vec::from_iter(suite.tasks.iter().filter(|t| patches.contains_key(&t.id)).cloned());
    ensure!(!tasks.is_empty(), "the file has no predictions");
    let spec = RunSpec {
        name: format!("{:.100}", model.as_deref().unwrap_or("predictions")),
        only: (tasks.len() < ids.len()).then(|| patches.keys().cloned().collect()),
        provenance: Provenance::Uploaded,
        predictions: Some(Digest::of_json(patches)),
        ..RunSpec::new(suite, Agent::Patch)
    };
    Ok((spec, tasks))
}

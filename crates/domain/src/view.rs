//! Runs and trials with their scores, as the API and the command line print them.

use serde::{Deserialize, Serialize};

use crate::{Coverage, Digest, Metrics, Run, Summary, Trial, Usage};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunView {
    #[serde(flatten)]
    pub run: Run,
    pub gamma: f64,
    /// Over the tasks that are scored so far.
    pub metrics: Metrics,
    pub coverage: Coverage,
    pub suite_version: Option<Digest>,
    pub usage: Usage,
    pub ms: u64,
    pub trials: Vec<TrialView>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrialView {
    #[serde(flatten)]
    pub trial: Trial,
    pub metrics: Metrics,
}

impl RunView {
    pub fn new(run: Run, trials: Vec<Trial>, gamma: f64) -> Self {
        let summary = Summary::of(&run, &trials);
        Self {
            trials: trials.into_iter().map(|trial| TrialView::new(&run, trial, gamma)).collect(),
            run,
            gamma,
            metrics: summary.metrics(gamma),
            coverage: summary.coverage,
            suite_version: summary.version,
            usage: summary.usage,
            ms: summary.ms,
        }
    }
}

impl TrialView {
    pub fn new(run: &Run, trial: Trial, gamma: f64) -> Self {
        Self { metrics: trial.metrics(run.spec.setup.rounds, gamma), trial }
    }
}

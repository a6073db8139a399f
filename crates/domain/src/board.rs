//! Which runs rank together, and how.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::{
    Digest, Estimate, Horizon, Panel, Provenance, Run, RunSpec, Setup, Summary, best_first,
    correlation, evoscores, horizons,
};

/// A suite's runs, sorted into those that may be compared.
#[derive(Clone, Debug)]
pub struct Board {
    /// The suite's current version and own setup first, if that has runs.
    pub groups: Vec<Group>,
    /// Runs that are open, incomplete, or of chosen tasks only.
    pub unranked: Vec<Entrant>,
    /// Patches that were made elsewhere, whatever they cover.
    pub uploaded: Vec<Entrant>,
    /// Imported runs, which are compared only with each other.
    pub imported: Vec<Group>,
    /// Those with a trial that is not scored.
    pub imported_in_part: Vec<Entrant>,
}

/// Whole runs of one suite version under one setup. Never empty.
#[derive(Clone, Debug)]
pub struct Group {
    pub version: Digest,
    pub setup: Setup,
    pub entrants: Vec<Entrant>,
}

#[derive(Clone, Debug)]
pub struct Entrant {
    pub run: Run,
    pub summary: Summary,
}

/// Where a run stands in its group at some γ.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub score: Estimate,
    /// 1 plus the number of runs that beat it. A baseline has none, and beats nobody.
    pub rank: Option<u32>,
}

impl Board {
    /// `version` and `setup` are the suite's own, as it is now.
    pub fn new(runs: Vec<(Run, Summary)>, version: Option<Digest>, setup: Setup) -> Self {
        let [mut measured, mut uploaded, mut imported] = [const { Vec::new() }; 3];
        for (run, summary) in runs {
            let section = match run.spec.provenance {
                Provenance::Measured => &mut measured,
                Provenance::Uploaded => &mut uploaded,
                Provenance::Imported => &mut imported,
            };
            section.push(Entrant { run, summary });
        }
        let (groups, unranked) = group(measured, version, setup);
        let (imported, imported_in_part) = group(imported, version, setup);
        Self { groups, unranked, uploaded, imported, imported_in_part }
    }

    /// Those of measured runs first.
    pub fn all_groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().chain(&self.imported)
    }

    /// The runs that are in no group.
    pub fn apart(&self) -> impl Iterator<Item = &Entrant> {
        self.unranked.iter().chain(&self.uploaded).chain(&self.imported_in_part)
    }
}

/// The groups, and the runs that are not whole.
fn group(runs: Vec<Entrant>, version: Option<Digest>, setup: Setup) -> (Vec<Group>, Vec<Entrant>) {
    let (mut groups, mut rest) = (Vec::<Group>::new(), Vec::new());
    for entrant in runs {
        let setup = entrant.run.spec.setup;
        let Some(version) = entrant.summary.version else {
            rest.push(entrant);
            continue;
        };
        let like = (version, setup, entrant.run.spec.terms());
        match groups.iter_mut().find(|it| (it.version, it.setup, it.spec().terms()) == like) {
            Some(group) => group.entrants.push(entrant),
            None => groups.push(Group { version, setup, entrants: vec![entrant] }),
        }
    }
    // The newest run has the panel that the operator has now.
    let newest = groups.iter().flat_map(|it| &it.entrants).chain(&rest).map(|it| &it.run);
    let panel = |spec: &RunSpec| spec.panel.as_ref().map(Panel::key);
    let current = newest.max_by_key(|run| run.created).and_then(|run| panel(&run.spec));
    groups.sort_by_key(|group| {
        let own = (Some(group.version) == version, group.setup == setup, group.is_usual());
        Reverse((own, panel(group.spec()) == current, group.entrants.len()))
    });
    (groups, rest)
}

impl Entrant {
    /// Normalized change by round, as a mean over the tasks that are scored.
    pub fn curve(&self) -> &[f64] {
        self.summary.score.as_ref().map_or(&[], |score| &score.curve)
    }

    pub fn is_baseline(&self) -> bool {
        self.run.spec.agent.is_baseline()
    }
}

impl Group {
    /// Names the group in addresses and downloads.
    pub fn key(&self) -> String {
        let key = match self.spec().terms() {
            None => Digest::of_json(&(self.version, self.setup)).short(),
            Some(terms) => Digest::of_json(&(self.version, self.setup, terms)).short(),
        };
        if self.is_imported() { format!("imported-{key}") } else { key }
    }

    /// False for interactive runs with another number of replicates than the default.
    pub fn is_usual(&self) -> bool {
        let spec = self.spec();
        spec.terms().is_none_or(|(replicates, _)| replicates == spec.protocol.replicates())
    }

    pub fn is_imported(&self) -> bool {
        self.spec().provenance == Provenance::Imported
    }

    /// Of its first run, for all that its runs have in common.
    pub fn spec(&self) -> &RunSpec {
        &self.entrants[0].run.spec
    }

    pub fn tasks(&self) -> impl ExactSizeIterator<Item = &String> {
        // The oracle leaves out the tasks that have no reference patch.
        let all = self.entrants.iter().map(|entrant| entrant.summary.tasks.keys());
        all.max_by_key(ExactSizeIterator::len).unwrap_or_default()
    }

    /// The board's rows, best score first.
    pub fn rows(&self, gamma: f64) -> Vec<(&Entrant, Standing)> {
        let standings = self.standings(gamma);
        let scores = Vec::from_iter(standings.iter().map(|standing| standing.score.mean));
        best_first(&scores).into_iter().map(|at| (&self.entrants[at], standings[at])).collect()
    }

    /// In the order of `entrants`.
    pub fn standings(&self, gamma: f64) -> Vec<Standing> {
        let field = Vec::from_iter(self.entrants.iter().filter_map(|entrant| {
            Some((entrant, entrant.summary.estimate(gamma)?, entrant.summary.by_task(gamma)))
        }));
        let standing = |(entrant, score, tasks): &(&Entrant, Estimate, Vec<f64>)| {
            let beaten_by = (field.iter())
                .filter(|(rival, theirs, _)| !rival.is_baseline() && theirs.mean > score.mean)
                .filter(|(rival, their_score, theirs)| {
                    let protocol = rival.summary.protocol;
                    protocol.outclasses(*their_score, *score)
                        || protocol.beats(theirs.iter().zip(tasks).map(|(a, b)| a - b))
                });
            let rank = (!entrant.is_baseline()).then(|| 1 + beaten_by.count() as u32);
            Standing { score: *score, rank }
        };
        field.iter().map(standing).collect()
    }

    /// In the order of `entrants`.
    pub fn horizons(&self) -> Vec<Horizon> {
        horizons(&Vec::from_iter(self.entrants.iter().map(Entrant::curve)))
    }

    /// How the models did on one task, baselines aside. `None` if none played it.
    pub fn spread(&self, task: &str, gamma: f64) -> Option<Spread> {
        let (mut own, mut whole) = (Vec::new(), Vec::new());
        for model in self.entrants.iter().filter(|entrant| !entrant.is_baseline()) {
            own.push(&*model.summary.tasks.get(task)?.curve);
            whole.push(model.curve());
        }
        let (scores, tasks) = (evoscores(own, gamma), self.tasks().len() as f64);
        let rest = scores.iter().zip(evoscores(whole, gamma));
        let pairs = Vec::from_iter(rest.map(|(&own, whole)| (own, whole * tasks - own)));
        Some(Spread {
            models: scores.len(),
            lowest: scores.iter().copied().reduce(f64::min)?,
            highest: scores.iter().copied().reduce(f64::max)?,
            agreement: correlation(&pairs),
        })
    }
}

/// The models' scores on one task.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub models: usize,
    pub lowest: f64,
    pub highest: f64,
    /// The correlation of a model's score here with its score on the other tasks.
    pub agreement: Option<f64>,
}

impl Spread {
    /// The least range of scores at which a task counts as telling models apart.
    pub const WIDE: f64 = 0.1;

    /// Unknown until two models have played the task.
    pub fn separates(&self) -> Option<bool> {
        (self.models > 1).then_some(self.highest - self.lowest >= Self::WIDE)
    }
}

//! Sorts pieces into runs, and gives each trajectory the patch and the verdict that are its own.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Result, ensure};
use domain::{
    Agent, Digest, Ending, Imported, MAX_ROUNDS, Original, Outcome, Played, Protocol, Provenance,
    Round, RunId, RunSpec, Setup, Stop, Suite, TrialId,
};

use super::{FoundRun, Label, Piece, Says, archive, name, short, swe_bench};

const MAX_RUNS: usize = 1000;

/// Pieces of one kind from one experiment.
struct Heap {
    kind: Says,
    home: PathBuf,
    label: Arc<Label>,
    aside: bool,
    trials: BTreeMap<String, Vec<Played>>,
    /// The folders of the patches and reports that have joined it.
    joined: Vec<PathBuf>,
    /// Every name that its files give the model.
    models: BTreeSet<String>,
    /// A report or a list of verdicts has joined it.
    graded: bool,
}

pub fn runs(pieces: Vec<Piece>) -> Result<Vec<FoundRun>> {
    let (mut runs, mut damaged) = (Vec::<Heap>::new(), Vec::new());
    for heap in heaps(pieces)? {
        let host = match heap.kind {
            // A trial that broke early may not have named its model.
            Says::Trial if heap.label.model.is_none() && heap.label.bundle.is_none() => {
                let like = |run: &Heap| {
                    (run.label.tool, &run.label.agent) == (heap.label.tool, &heap.label.agent)
                };
                largest(&runs, |run| run.home == heap.home && like(run))
            }
            Says::Trial => None,
            Says::Damaged => {
                damaged.push(heap);
                continue;
            }
            _ => owner(&runs, &heap),
        };
        match host {
            Some(at) => runs[at].absorb(heap),
            None if heap.aside => {}
            None => runs.push(heap),
        }
    }
    for heap in damaged {
        let is_there = |run: &Heap| run.home == heap.home || run.joined.contains(&heap.home);
        if let Some(at) = largest(&runs, is_there) {
            runs[at].absorb(heap);
        }
    }
    runs.sort_by(|a, b| a.home.cmp(&b.home));
    Ok(runs.into_iter().map(Heap::finish).collect())
}

/// Trajectories first, and among those the ones that name their model.
fn heaps(mut pieces: Vec<Piece>) -> Result<Vec<Heap>> {
    pieces.sort_by(|a, b| {
        (a.played.trial.replicate, &a.path).cmp(&(b.played.trial.replicate, &b.path))
    });
    let mut heaps = BTreeMap::new();
    for Piece { kind, home, aside, label, played, .. } in pieces {
        let Label { tool, benchmark, agent, model, bundle, protocol, .. } = &*label;
        let names = [benchmark, agent, model].map(Clone::clone);
        let id = bundle.as_ref().map(|(run, _)| run.id.clone());
        let key = (kind, model.is_none(), home.clone(), *tool, *protocol as u8, names, id, aside);
        let heap = heaps.entry(key).or_insert_with(|| Heap {
            models: model.iter().cloned().collect(),
            label: label.clone(),
            joined: Vec::new(),
            trials: BTreeMap::new(),
            graded: kind > Says::Patch,
            kind,
            home,
            aside,
        });
        let task = heap.trials.entry(played.trial.task.clone());
        task.or_insert_with(|| Vec::with_capacity(1)).push(played);
        ensure!(heaps.len() <= MAX_RUNS, "an import may hold at most 1,000 runs");
    }
    Ok(heaps.into_values().collect())
}

fn largest(runs: &[Heap], fits: impl Fn(&Heap) -> bool) -> Option<usize> {
    (0..runs.len()).filter(|at| fits(&runs[*at])).max_by_key(|at| runs[*at].trials.len())
}

/// The run that patches or verdicts are of: the one in their folder, or else the one of their model,
/// or else the one above or below them. Of several the nearest gets them, and of two as near, neither.
fn owner(runs: &[Heap], evidence: &Heap) -> Option<usize> {
    let shares = |run: &Heap| evidence.trials.keys().any(|task| run.trials.contains_key(task));
    let takes = |run: &Heap| ["Trajectories", swe_bench::FAMILY].contains(&run.label.family);
    let same_model = |run: &Heap| !run.models.is_disjoint(&evidence.models);
    let other_model =
        |run: &Heap| !run.models.is_empty() && !evidence.models.is_empty() && !same_model(run);
    let nested =
        |run: &Heap| run.home.starts_with(&evidence.home) || evidence.home.starts_with(&run.home);
    let is_graders = evidence.home.iter().any(|folder| folder == "run_evaluation");
    let tests: [&dyn Fn(&Heap) -> bool; 4] = [
        &|run| run.home == evidence.home && same_model(run),
        // SWE-agent's predictions are named by their experiment, and not by its model.
        &|run| {
            run.home == evidence.home
                && (run.kind == Says::Trial && evidence.kind == Says::Patch || !other_model(run))
        },
        &|run| same_model(run) && (nested(run) || is_graders && evidence.kind > Says::Patch),
        &|run| nested(run) && !other_model(run),
    ];
    let open = Vec::from_iter((0..runs.len()).filter(|at| takes(&runs[*at]) && shares(&runs[*at])));
    let fitting = |test: &dyn Fn(&Heap) -> bool| {
        Vec::from_iter(open.iter().copied().filter(|at| test(&runs[*at])))
    };
    let mut found = tests.into_iter().map(fitting).find(|found| !found.is_empty())?;
    let nearness =
        |at: &usize| runs[*at].home.iter().zip(&evidence.home).take_while(|(a, b)| a == b).count();
    let nearest = found.iter().map(nearness).max()?;
    found.retain(|at| nearness(at) == nearest);
    (found.len() == 1).then(|| found[0])
}

impl Heap {
    fn absorb(&mut self, other: Heap) {
        self.models.extend(other.models);
        self.joined.push(other.home);
        self.graded |= other.graded;
        if other.kind >= Says::Patch {
            let model = self.label.model.clone().or(other.label.model.clone());
            self.label =
                Arc::new(Label { model, family: swe_bench::FAMILY, ..(*self.label).clone() });
        }
        if other.kind == Says::Resolved {
            let untold =
                self.trials.iter_mut().filter(|(task, _)| !other.trials.contains_key(*task));
            untold.flat_map(|(_, all)| all).filter(|it| is_unjudged(it)).for_each(fail);
        }
        for (task, theirs) in other.trials {
            let joins = other.kind >= Says::Patch
                || other.kind == Says::Damaged && self.label.family == swe_bench::FAMILY;
            match self.trials.get_mut(&task).map(Vec::as_mut_slice) {
                Some([own]) if joins => {
                    theirs.into_iter().for_each(|it| merge(own, it, other.kind))
                }
                // Nothing says which of several trials it is of.
                Some(_) if other.kind >= Says::Patch => {}
                None if other.aside => {}
                _ => self.trials.entry(task).or_default().extend(theirs),
            }
        }
    }

    fn finish(self) -> FoundRun {
        let Self { kind, home, label, trials: by_task, graded, .. } = self;
        let Label { tool, family, protocol, .. } = *label;
        let original = label.bundle.as_ref().map(|(run, _)| run);
        let told = original.and_then(|run| run.spec.imported.clone());
        let benchmark = label.benchmark.clone().or(original.map(|run| run.spec.suite.clone()));
        let benchmark = short(&benchmark.unwrap_or(family.into()));
        let tasks = Vec::from_iter(by_task.keys().cloned());
        let mut trials = Vec::new();
        for (task, all) in by_task {
            for (replicate, mut played) in (1..).zip(all) {
                // The harness writes no report for an empty patch, and counts it as not resolved.
                let is_empty = played.rounds.last().and_then(|it| it.patch) == Some(Digest::of(""));
                if graded && is_empty && is_unjudged(&played) {
                    fail(&mut played);
                }
                let trial = &mut played.trial;
                (trial.id, trial.run) = (TrialId(String::new()), RunId(String::new()));
                trial.replicate = replicate;
                if trial.version.is_none() && (original.is_none() || trial.is_scored()) {
                    trial.version = Some(Digest::of_json(&(&benchmark, &task)));
                }
                trials.push(played);
            }
        }

        let folder = Some(archive::stem(&name(&home))).filter(|name| !name.is_empty());
        let agent = label.agent.as_deref().unwrap_or(tool);
        let name =
            format!("{} ({agent})", label.model.clone().or(folder).unwrap_or("unnamed".into()));
        let setup = Setup { rounds: rounds(protocol, &trials), ..Setup::default() };
        let shelf = Suite::shelf(&format!("imported-{}", family.to_lowercase()), protocol);
        let mut spec = match original {
            Some(run) => RunSpec { suite: shelf.name, predictions: None, ..run.spec.clone() },
            None => RunSpec { name, setup, ..RunSpec::new(&shelf, Agent::Imported) },
        };
        spec.name = short(&spec.name);
        spec.provenance = Provenance::Imported;
        spec.replicates = trials.iter().map(|it| it.trial.replicate).max().unwrap_or(1);
        let is_part = kind == Says::Resolved
            || label.bundle.as_ref().is_some_and(|(_, all)| trials.len() < *all);
        spec.only = (is_part || spec.only.is_some()).then_some(tasks);
        let (agent, model) = (label.agent.clone(), label.model.clone());
        let own = Imported {
            tool: tool.into(),
            benchmark,
            agent,
            model,
            original: original.map(|run| Original {
                id: run.id.clone(),
                submitter: run.spec.submitter.clone(),
                created: run.created,
            }),
            digest: Digest([0; 32]),
        };
        // The folder's name is left out, so that a copy or an archive of it is the same run.
        let each = Vec::from_iter(trials.iter().map(Digest::of_json));
        let digest = Digest::of_json(&(&own, each));
        spec.imported = Some(Imported { digest, ..told.unwrap_or(own) });
        FoundRun { spec, suite: original.map(|run| run.spec.suite.clone()), trials }
    }
}

/// SWE-CI's files do not say how many rounds were allowed. A task that is not solved played them
/// all, and the harness's default serves where each one is.
fn rounds(protocol: Protocol, trials: &[Played]) -> u32 {
    let longest = trials.iter().map(|it| it.trial.progress.rounds_played()).max().unwrap_or(1);
    match protocol {
        Protocol::Issue => 1,
        Protocol::Evolution
            if trials.iter().any(|it| it.trial.ending() == Some(Ending::Rounds)) =>
        {
            longest
        }
        Protocol::Evolution => longest.max(Setup::default().rounds),
        Protocol::Interactive => {
            let turns = trials.iter().filter_map(|it| it.rounds.last()).map(|round| round.number);
            turns.fold(16, u32::max).min(MAX_ROUNDS)
        }
    }
}

fn is_unjudged(played: &Played) -> bool {
    matches!(played.trial.outcome(), Some(Outcome::Unscored { cause, .. }) if cause == super::NO_VERDICT)
}

fn own_stop(played: &Played) -> Option<Stop> {
    Some(played.rounds.last()?.edit.as_ref()?.stop)
}

fn fail(played: &mut Played) {
    played.trial.stated = Some(0.0);
    played.end(Outcome::Scored { reason: Ending::Turn(own_stop(played).unwrap_or(Stop::Other)) });
}

/// Patches come first, then reports, then lists of verdicts, and damage last.
fn merge(own: &mut Played, mut other: Played, kind: Says) {
    let theirs = other.rounds.pop().unwrap_or_default();
    if own.rounds.is_empty() {
        own.rounds.push(Round { number: 1, ..Round::default() });
    }
    match kind {
        // It is what was graded.
        Says::Patch => own.rounds[0].patch = theirs.patch,
        Says::Damaged => (own.trial.state, own.trial.stated) = (other.trial.state, None),
        _ if !is_unjudged(own) => {
            if own.trial.is_scored() && own.trial.stated != other.trial.stated {
                own.trial.stated = None;
                own.leave_unscored("two of its reports disagree");
            }
        }
        _ => {
            if let (Some(Ending::Turn(Stop::Other)), Some(stop)) =
                (other.trial.ending(), own_stop(own))
            {
                other.end(Outcome::Scored { reason: Ending::Turn(stop) });
            }
            (own.rounds[0].ci, own.target) = (theirs.ci, other.target);
            let (own, other) = (&mut own.trial, other.trial);
            (own.state, own.stated, own.progress) = (other.state, other.stated, other.progress);
        }
    }
}

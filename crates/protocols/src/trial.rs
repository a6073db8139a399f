//! A trial, and the phases that all protocols have.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use agent::{Interface, Interrupt, Memory, Submit, Turn};
use domain::{
    Agent, Change, Ci, Digest, Edit, Ending, Event, Frozen, History, Instance, Part, Program,
    Protocol, Report, Role, Round, Scenario, Setup, Stop, Task, Tree, needed,
};
use sandbox::{Engine, Fault, Sandbox, Snapshot, Spec};
use serde_json::json;

use crate::{
    Halt, Journal, evolution,
    guard::Guard,
    interactive::{self, Models},
    issue,
    journal::{Heard, RoleRecorder},
    runner::TestRun,
};

pub enum Player {
    Model {
        interface: Interface,
        architect: llm::Client,
        programmer: llm::Client,
    },
    Baseline(Agent),
    /// By task.
    Patches(BTreeMap<String, String>),
}

pub struct Trial<'a> {
    pub task: &'a Task,
    /// The row of a dataset's task.
    pub instance: Option<&'a Instance>,
    /// What an interactive task says, and who plays its user and its judge.
    pub scenario: Option<(&'a Scenario, &'a Models)>,
    pub frozen: &'a Frozen,
    pub history: &'a History,
    pub setup: Setup,
    pub player: &'a Player,
    /// An external agent, which plays in place of the player's interface, and its bundle.
    pub program: Option<&'a (Program, String)>,
    pub journal: &'a dyn Journal,
    pub engine: Arc<dyn Engine>,
    /// The task's sandbox.
    pub spec: Spec,
    /// If the endpoint fails again, the work so far is scored and the run does not pause.
    pub last_chance: bool,
}

/// What a role is told, and what it must hand in.
pub(crate) struct Brief<'a, T> {
    pub round: u32,
    pub role: Role,
    pub prompt: &'a str,
    pub task: &'a str,
    pub submit: Submit<T>,
    /// What an agent that talks with a user goes on from.
    pub memory: Option<&'a mut Memory>,
    /// How that user follows the turn.
    pub heard: Option<Heard<'a>>,
}

impl<'a> Brief<'a, ()> {
    pub fn programmer(round: u32, prompt: &'a str, task: &'a str) -> Self {
        let submit = Submit {
            description: "Hands in the files as they stand, and ends your turn. Example: {}",
            parameters: json!({"type": "object", "properties": {}}),
            accept: Box::new(|_| Ok(())),
        };
        Self { round, role: Role::Programmer, prompt, task, submit, memory: None, heard: None }
    }
}

/// A stored test run. It has no `ms` if it was reused.
pub(crate) struct Tested {
    digest: Digest,
    pub report: Report,
    ms: Option<u64>,
}

impl Trial<'_> {
    /// Plays on from the last checkpoint in `rounds`, which is empty for a new trial.
    pub async fn play(self, protocol: Protocol, rounds: Vec<Round>) -> Result<Ending, Halt> {
        match protocol {
            Protocol::Evolution => evolution::play(self, rounds).await,
            Protocol::Issue => issue::play(self, rounds).await,
            Protocol::Interactive => interactive::play(self, rounds).await,
        }
    }

    pub(crate) fn agent_spec(&self) -> Spec {
        Spec { bundle: self.program.map(|(_, bundle)| bundle.clone()), ..self.spec.clone() }
    }

    pub(crate) async fn turn<T: Send>(
        &self,
        interface: Interface,
        model: &llm::Client,
        sandbox: &mut Sandbox,
        Brief { round, role, prompt, task, submit, memory, heard }: Brief<'_, T>,
    ) -> Result<(Stop, Option<T>), Halt> {
        let recorder = &RoleRecorder { journal: self.journal, round, role, heard };
        let (budget, may_edit) = (self.setup.budget, role == Role::Programmer);
        let turn = Turn {
            interface,
            model,
            sandbox,
            recorder,
            budget,
            role: prompt,
            task,
            may_edit,
            submit,
            memory,
        };
        let played = match self.program {
            Some((program, _)) => turn.play_by(program, round > 1).await,
            None => turn.play().await,
        };
        match played {
            Ok(finish) => Ok((finish.stop, finish.submission)),
            Err(Interrupt::Endpoint(_)) if self.last_chance => Ok((Stop::Endpoint, None)),
            Err(interrupt) => Err(interrupt.into()),
        }
    }

    /// Reviews the programmer's work, and checkpoints it in the last of `rounds`.
    pub(crate) async fn keep_edit(
        &self,
        rounds: &mut [Round],
        guard: &Guard,
        (before, Snapshot { tree: after, left_out, .. }): (&Tree, Snapshot),
        stop: Stop,
        ms: u64,
    ) -> Result<(), Halt> {
        let (round, changes) = (last(rounds), before.diff(&after));
        let mut contents = before.contents(&changes);
        contents.extend(after.contents(&changes));
        let flags = guard.review(round.number, &changes, &contents);
        self.journal.put_changes(&changes, contents).await?;

        let edit = Edit { changes, flags, stop, ms };
        let note = edit_note("programmer", &edit, &left_out);
        round.edit = Some(edit);
        Ok(self.journal.checkpoint(rounds, Role::Programmer, note).await?)
    }

    pub(crate) async fn applied(&self, mut code: Tree, changes: &[Change]) -> Result<Tree, Halt> {
        code.apply(changes, &self.journal.contents(needed(changes).collect()).await?);
        Ok(code)
    }

    /// The result that is stored under `key`, or else that of `run`.
    pub(crate) async fn test(
        &self,
        key: Digest,
        run: impl Future<Output = Result<TestRun, Fault>>,
    ) -> Result<Tested, Halt> {
        if let Some(digest) = self.journal.reusable_report(key).await? {
            return Ok(Tested { digest, report: self.journal.report(digest).await?, ms: None });
        }
        let TestRun { report, ms, reusable } =
            run.await.map_err(|fault| Halt::Fault(Part::Grader, fault.0))?;
        let digest = self.journal.put_report(&report, reusable.then_some(key)).await?;
        Ok(Tested { digest, report, ms: Some(ms) })
    }

    /// Compares a test run with the one `before`, and checkpoints it in the last of `rounds`.
    pub(crate) async fn keep_ci(
        &self,
        rounds: &mut [Round],
        Tested { digest, report, ms }: &Tested,
        before: &Report,
    ) -> Result<(), Halt> {
        let (round, target) = (last(rounds), &self.frozen.target);
        let now = report.passing(target);
        let before = if round.number == 0 { now.clone() } else { before.passing(target) };
        let (fixed, regressed) = (Vec::from_iter(&now - &before), Vec::from_iter(&before - &now));
        let (passing, broken) = (now.len() as u32, report.broken);
        let event = Event::Tests {
            passing,
            target: target.len() as u32,
            fixed: fixed.len() as u32,
            regressed: regressed.len() as u32,
            broken,
        };
        round.ci = Some(Ci { report: *digest, broken, passing, fixed, regressed, ms: *ms });
        Ok(self.journal.checkpoint(rounds, Role::Ci, event).await?)
    }
}

/// The workspace after a turn that began with `code`, and why the turn ended.
pub(crate) async fn take_work(
    mut sandbox: Sandbox,
    code: &Tree,
    stop: Stop,
) -> Result<(Stop, Snapshot), Fault> {
    let taken = sandbox.snapshot().await;
    let work = match sandbox.blame(taken).await? {
        Ok(snapshot) => (stop, snapshot),
        Err(_) => (wrecked(&sandbox), Snapshot { tree: code.clone(), ..Snapshot::default() }),
    };
    sandbox.dismiss();
    Ok(work)
}

/// How a turn ended whose work cannot be read. It is scored, so that nobody gets another try by it.
pub(crate) fn wrecked(sandbox: &Sandbox) -> Stop {
    sandbox.burst().map_or(Stop::Wrecked, Stop::from)
}

/// The step that tells of a turn's work. `left_out` are the files that were too large to take.
pub(crate) fn edit_note(who: &str, edit: &Edit, left_out: &[String]) -> Event {
    let Edit { changes, flags, stop, .. } = edit;
    let mut text = format!("The {who} {stop}. Files changed: {}.", changes.len());
    let undone = Vec::from_iter(flags.iter().map(|flag| flag.path.clone()));
    for (what, paths) in
        [("Undone for grading", &undone[..]), ("Too large or oddly named to keep", left_out)]
    {
        if !paths.is_empty() {
            text += &format!("\n{what} ({}): {:.2000}", paths.len(), paths.join(", "));
        }
    }
    let error = *stop != Stop::Submitted || !undone.is_empty() || !left_out.is_empty();
    Event::Note { text, error }
}

fn last(rounds: &mut [Round]) -> &mut Round {
    rounds.last_mut().expect("the base is always there")
}

pub(crate) fn ms(since: Instant) -> u64 {
    since.elapsed().as_millis() as u64
}

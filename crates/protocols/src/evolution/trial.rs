//! The rounds of one trial.

use std::{collections::HashSet, sync::Arc, time::Instant};

use agent::{Interface, Interrupt, Submit, Turn};
use domain::{
    Agent, Ci, Edit, Ending, Event, Frozen, History, Part, Plan, Report, Requirement, Role, Round,
    Setup, Stop, Task, Tree, needed,
};
use sandbox::{Engine, Sandbox, Spec};

use super::{architect, baseline, grader, guard::Guard, programmer, spares::Spares};
use crate::{Halt, Journal, journal::RoleRecorder};

pub enum Player {
    Model { interface: Interface, architect: llm::Client, programmer: llm::Client },
    Baseline(Agent),
}

pub struct Trial<'a> {
    pub task: &'a Task,
    pub frozen: &'a Frozen,
    pub history: &'a History,
    pub setup: Setup,
    pub player: &'a Player,
    pub journal: &'a dyn Journal,
    /// If the endpoint fails again, the work so far is scored and the run does not pause.
    pub last_chance: bool,
}

/// A trial under way.
struct Play<'a> {
    trial: Trial<'a>,
    guard: Guard,
    spares: Spares,
    rounds: Vec<Round>,
    /// The last code whose tests ran, and their report.
    code: Tree,
    report: Report,
}

impl Trial<'_> {
    /// Plays on from the last checkpoint in `rounds`, which is empty for a new trial.
    pub async fn play(
        self,
        engine: Arc<dyn Engine>,
        image: &str,
        rounds: Vec<Round>,
    ) -> Result<Ending, Halt> {
        let mut play = Play {
            guard: Guard::new(self.task, &self.frozen.environment, self.history),
            spares: Spares::new(engine, Spec::of(self.task, image, self.setup.limits)),
            code: self.history.with_tests(0, &self.task.test_paths),
            report: Report::default(),
            trial: self,
            rounds,
        };
        play.catch_up().await?;
        loop {
            if play.round().ci.is_none() {
                play.finish_round().await?;
            }
            if let Some(ending) = play.ending() {
                return Ok(ending);
            }
            play.rounds.push(Round { number: play.round().number + 1, ..Round::default() });
        }
    }
}

impl Play<'_> {
    /// Runs the phases that the current round still lacks.
    async fn finish_round(&mut self) -> Result<(), Halt> {
        match self.trial.player {
            _ if self.round().number == 0 => {}
            Player::Baseline(_) if self.round().edit.is_some() => {}
            Player::Baseline(agent) => self.replay(*agent).await?,
            Player::Model { interface, architect, programmer } => {
                if self.round().plan.is_none() {
                    self.plan(*interface, architect).await?;
                }
                if let Round { plan: Some(plan), edit: None, .. } = self.round().clone()
                    && !plan.requirements.is_empty()
                {
                    self.program(*interface, programmer, &plan.requirements).await?;
                }
            }
        }
        self.test().await
    }

    fn ending(&self) -> Option<Ending> {
        let Round { number, plan, edit, ci } = self.round();
        let stops = [plan.as_ref().map(|plan| plan.stop), edit.as_ref().map(|edit| edit.stop)];
        if ci.as_ref()?.passing as usize == self.trial.frozen.target.len() {
            Some(Ending::Solved)
        } else if stops.contains(&Some(Stop::Endpoint)) {
            Some(Ending::Endpoint)
        } else {
            (*number >= self.trial.setup.rounds).then_some(Ending::Rounds)
        }
    }

    async fn plan(&mut self, interface: Interface, model: &llm::Client) -> Result<(), Halt> {
        let previous = self.rounds.iter().rev().find_map(|round| round.ci.as_ref());
        let discarded = match previous.filter(|ci| ci.broken.is_some()) {
            Some(ci) => Some(self.trial.journal.report(ci.report).await?),
            None => None,
        };
        let (message, results) =
            architect::briefing(&self.trial.frozen.target, &self.report, discarded.as_ref());
        let mut sandbox = self.spares.take(&self.code, self.ahead(2)).await?;
        sandbox.put(architect::RESULTS, &results).await?;

        let started = Instant::now();
        let brief = (Role::Architect, architect::ROLE, message.as_str());
        let (stop, requirements) =
            self.turn(interface, model, &mut sandbox, brief, architect::submit()).await?;
        let requirements = requirements.unwrap_or_default();
        let event = match requirements.as_slice() {
            [] => Event::warning(format!("The architect {stop}, so the round changes nothing.")),
            _ => Event::Requirements { requirements: requirements.clone() },
        };
        self.round_mut().plan = Some(Plan { requirements, stop, ms: ms(started) });
        Ok(self.trial.journal.checkpoint(&self.rounds, Role::Architect, event).await?)
    }

    async fn program(
        &mut self,
        interface: Interface,
        model: &llm::Client,
        requirements: &[Requirement],
    ) -> Result<(), Halt> {
        let mut sandbox = self.spares.take(&self.code, self.ahead(1)).await?;
        let (started, message) =
            (Instant::now(), programmer::briefing(self.trial.task, requirements));
        let brief = (Role::Programmer, programmer::ROLE, message.as_str());
        let (stop, _) =
            self.turn(interface, model, &mut sandbox, brief, programmer::submit()).await?;
        self.collect(sandbox, stop, ms(started)).await
    }

    /// A baseline's turn: it writes one of the maintainers' revisions.
    async fn replay(&mut self, agent: Agent) -> Result<(), Halt> {
        let Trial { history, task, setup, journal, .. } = self.trial;
        let mut sandbox = self.spares.take(&self.code, self.ahead(1)).await?;
        let (started, round) = (Instant::now(), self.round().number);
        let revision = baseline::revision(agent, history.oracle(), round, setup.rounds);
        sandbox.load(&history.with_tests(revision, &task.test_paths)).await?;
        let note =
            format!("The code is the maintainers' at {}.", history.revisions[revision].label);
        journal.record(round, Role::Programmer, Event::note(note)).await?;
        self.collect(sandbox, Stop::Submitted, ms(started)).await
    }

    async fn turn<T: Send>(
        &self,
        interface: Interface,
        model: &llm::Client,
        sandbox: &mut Sandbox,
        (role, prompt, task): (Role, &str, &str),
        submit: Submit<T>,
    ) -> Result<(Stop, Option<T>), Halt> {
        let Trial { journal, setup: Setup { budget, .. }, last_chance, .. } = self.trial;
        let recorder = &RoleRecorder { journal, round: self.round().number, role };
        let may_edit = role == Role::Programmer;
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
        };
        match turn.play().await {
            Ok(finish) => Ok((finish.stop, finish.submission)),
            Err(Interrupt::Endpoint(_)) if last_chance => Ok((Stop::Endpoint, None)),
            Err(interrupt) => Err(interrupt.into()),
        }
    }

    /// Takes the programmer's work, however the turn ended.
    async fn collect(&mut self, mut sandbox: Sandbox, stop: Stop, ms: u64) -> Result<(), Halt> {
        let (journal, round) = (self.trial.journal, self.round().number);
        let snapshot = sandbox.snapshot().await?;
        let changes = self.code.diff(&snapshot.tree);
        let contents = snapshot.tree.contents(&changes);
        let flags = self.guard.review(round, &changes, &contents);
        journal.put_contents(contents).await?;

        let mut text = format!("The programmer {stop}. Files changed: {}.", changes.len());
        let undone: Vec<_> = flags.iter().map(|flag| flag.path.as_str()).collect();
        let large: Vec<_> = snapshot.left_out.iter().map(String::as_str).collect();
        for (what, paths) in [("Undone for grading", &undone), ("Too large to keep", &large)] {
            if !paths.is_empty() {
                text += &format!("\n{what} ({}): {:.2000}", paths.len(), paths.join(", "));
            }
        }
        let error = stop != Stop::Submitted || !undone.is_empty() || !large.is_empty();
        self.round_mut().edit = Some(Edit { changes, flags, stop, ms });
        Ok(journal.checkpoint(&self.rounds, Role::Programmer, Event::Note { text, error }).await?)
    }

    async fn test(&mut self) -> Result<(), Halt> {
        let Trial { task, frozen: Frozen { target, .. }, journal, .. } = self.trial;
        let code = self.edited(self.round()).await?;
        let key = grader::key(task, &self.spares.spec, &code);
        let (digest, report, ms) = match journal.reusable_report(key).await? {
            Some(digest) => (digest, journal.report(digest).await?, None),
            None => {
                let sandbox = self.spares.take(&code, self.ahead(0)).await?;
                let run = grader::run_tests(sandbox, task).await;
                let run = run.map_err(|fault| Halt::Fault(Part::Grader, fault.0))?;
                let digest = journal.put_report(&run.report, run.reusable.then_some(key)).await?;
                (digest, run.report, Some(run.ms))
            }
        };
        let (broken, is_base) = (report.broken, self.round().number == 0);
        if let Some(broken) = broken.filter(|_| is_base) {
            return Err(Halt::Fault(Part::Grader, format!("on the untouched base, {broken}")));
        }

        let now = report.passing(target);
        let before = if is_base { now.clone() } else { self.report.passing(target) };
        let (fixed, regressed) = (Vec::from_iter(&now - &before), Vec::from_iter(&before - &now));
        let passing = now.len() as u32;
        let event = Event::Tests {
            passing,
            target: target.len() as u32,
            fixed: fixed.len() as u32,
            regressed: regressed.len() as u32,
            broken,
        };
        self.round_mut().ci = Some(Ci { report: digest, broken, passing, fixed, regressed, ms });
        if broken.is_none() {
            (self.code, self.report) = (code, report);
        }
        Ok(journal.checkpoint(&self.rounds, Role::Ci, event).await?)
    }

    /// Rebuilds the code and its report from the checkpoints.
    async fn catch_up(&mut self) -> Result<(), Halt> {
        let mut last = None;
        for round in &self.rounds {
            if let Some(ci @ Ci { broken: None, .. }) = &round.ci {
                (self.code, last) = (self.edited(round).await?, Some(ci.report));
            }
        }
        match last {
            Some(report) => self.report = self.trial.journal.report(report).await?,
            None => self.rounds = vec![Round::default()],
        }
        Ok(())
    }

    /// The code with a round's changes, less those that were flagged.
    async fn edited(&self, round: &Round) -> Result<Tree, Halt> {
        let mut code = self.code.clone();
        if let Some(Edit { changes, flags, .. }) = &round.edit {
            let undone: HashSet<_> = flags.iter().map(|flag| &flag.path).collect();
            let kept =
                Vec::from_iter(changes.iter().filter(|c| !undone.contains(&c.path)).cloned());
            code.apply(&kept, &self.trial.journal.contents(needed(&kept).collect()).await?);
        }
        Ok(code)
    }

    /// How many containers to keep coming: a round's worth, or in the last round those it has left.
    fn ahead(&self, left: usize) -> usize {
        match self.trial.player {
            _ if self.round().number == self.trial.setup.rounds => left,
            Player::Model { .. } => 3,
            Player::Baseline(_) => 2,
        }
    }

    fn round(&self) -> &Round {
        self.rounds.last().expect("the base is always there")
    }

    fn round_mut(&mut self) -> &mut Round {
        self.rounds.last_mut().expect("the base is always there")
    }
}

fn ms(since: Instant) -> u64 {
    since.elapsed().as_millis() as u64
}

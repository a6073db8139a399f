//! SWE-CI: an architect, a programmer and CI take turns at closing the gap to the oracle.

mod architect;
mod baseline;
mod programmer;

use std::time::Instant;

use agent::Interface;
use domain::{Agent, Ci, Ending, Event, Part, Plan, Report, Requirement, Role, Round, Stop, Tree};
use sandbox::{Fault, Sandbox, Snapshot};

use crate::{
    Halt, Player, Trial,
    guard::Guard,
    runner,
    spares::Spares,
    trial::{Brief, ms, take_work},
};

/// A trial under way.
struct Play<'a> {
    trial: Trial<'a>,
    guard: Guard,
    spares: Spares,
    /// For an external agent, whose bundle the code under test must not find.
    desks: Option<Spares>,
    rounds: Vec<Round>,
    /// The last code whose tests ran, and their report.
    code: Tree,
    report: Report,
}

pub async fn play(trial: Trial<'_>, rounds: Vec<Round>) -> Result<Ending, Halt> {
    let mut play = Play {
        guard: Guard::new(trial.task, &trial.frozen.environment, trial.history),
        spares: Spares::new(trial.engine.clone(), trial.spec.clone()),
        desks: trial.program.map(|_| Spares::new(trial.engine.clone(), trial.agent_spec())),
        code: trial.history.with_tests(0, &trial.task.test_paths),
        report: Report::default(),
        trial,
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

impl Play<'_> {
    /// Runs the phases that the current round still lacks.
    async fn finish_round(&mut self) -> Result<(), Halt> {
        match self.trial.player {
            _ if self.round().number == 0 => {}
            Player::Baseline(_) if self.round().edit.is_some() => {}
            Player::Patches(_) => {
                return Err(Halt::Fault(Part::Server, "patches fix issues only".into()));
            }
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
        let Round { number, plan, edit, ci, .. } = self.round();
        let stops = [plan.as_ref().map(|plan| plan.stop), edit.as_ref().map(|edit| edit.stop)];
        if ci.as_ref()?.passing as usize == self.trial.frozen.target.len() {
            Some(Ending::Solved)
        } else if stops.contains(&Some(Stop::Endpoint)) {
            Some(Ending::Turn(Stop::Endpoint))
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
        let mut sandbox = self.desk(2).await?;
        sandbox.put(architect::RESULTS, &results).await?;

        let started = Instant::now();
        let (round, role, submit) = (self.round().number, Role::Architect, architect::submit());
        let brief = Brief {
            round,
            role,
            prompt: architect::ROLE,
            task: &message,
            submit,
            memory: None,
            heard: None,
        };
        let (stop, requirements) = self.trial.turn(interface, model, &mut sandbox, brief).await?;
        sandbox.dismiss();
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
        let mut sandbox = self.desk(1).await?;
        sandbox.watch().await?;
        let (started, message) =
            (Instant::now(), programmer::briefing(self.trial.task, requirements));
        let brief = Brief::programmer(self.round().number, programmer::ROLE, &message);
        let (stop, _) = self.trial.turn(interface, model, &mut sandbox, brief).await?;
        self.collect(sandbox, stop, ms(started)).await
    }

    /// A baseline's turn: it writes one of the maintainers' revisions.
    async fn replay(&mut self, agent: Agent) -> Result<(), Halt> {
        let Trial { history, task, setup, journal, .. } = self.trial;
        let (started, round) = (Instant::now(), self.round().number);
        let revision = baseline::revision(agent, history.oracle(), round, setup.rounds);
        let tree = history.with_tests(revision, &task.test_paths);
        let note =
            format!("The code is the maintainers' at {}.", history.revisions[revision].label);
        journal.record(round, Role::Programmer, Event::note(note)).await?;
        if tree == self.code {
            let work = (&self.code, Snapshot { tree, ..Snapshot::default() });
            return self
                .trial
                .keep_edit(&mut self.rounds, &self.guard, work, Stop::Submitted, 0)
                .await;
        }
        let mut sandbox = self.desk(1).await?;
        sandbox.load(&tree).await?;
        sandbox.watch().await?;
        self.collect(sandbox, Stop::Submitted, ms(started)).await
    }

    /// Takes the programmer's work, however the turn ended.
    async fn collect(&mut self, sandbox: Sandbox, stop: Stop, ms: u64) -> Result<(), Halt> {
        let (stop, snapshot) = take_work(sandbox, &self.code, stop).await?;
        self.trial.keep_edit(&mut self.rounds, &self.guard, (&self.code, snapshot), stop, ms).await
    }

    async fn test(&mut self) -> Result<(), Halt> {
        let (code, ahead) = (self.edited(self.round()).await?, self.ahead(0));
        let (task, spares) = (self.trial.task, &mut self.spares);
        let key = runner::key(task, &self.trial.spec, &code);
        let run = async { runner::run_tests(spares.take(&code, ahead).await?, task).await };
        let tested = self.trial.test(key, run).await?;
        if let Some(broken) = tested.report.broken.filter(|_| self.round().number == 0) {
            return Err(Halt::Fault(Part::Grader, format!("on the untouched base, {broken}")));
        }
        self.trial.keep_ci(&mut self.rounds, &tested, &self.report).await?;
        if tested.report.broken.is_none() {
            (self.code, self.report) = (code, tested.report);
        }
        Ok(())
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

    async fn edited(&self, round: &Round) -> Result<Tree, Halt> {
        self.trial.applied(self.code.clone(), &round.graded_changes()).await
    }

    /// A container for a role, after which `left` more phases of the round need one.
    async fn desk(&mut self, left: usize) -> Result<Sandbox, Fault> {
        let ahead = self.ahead(left);
        let Some(desks) = &mut self.desks else { return self.spares.take(&self.code, ahead).await };
        self.spares.expect(&self.code, 1);
        desks.take(&self.code, usize::from(left > 1)).await
    }

    /// How many containers to keep coming: a round's worth, or in the last round those it has left.
    fn ahead(&self, left: usize) -> usize {
        match self.trial.player {
            _ if self.round().number == self.trial.setup.rounds => left,
            _ if self.desks.is_some() => 1,
            Player::Model { .. } => 3,
            Player::Baseline(_) | Player::Patches(_) => 2,
        }
    }

    fn round(&self) -> &Round {
        self.rounds.last().expect("the base is always there")
    }

    fn round_mut(&mut self) -> &mut Round {
        self.rounds.last_mut().expect("the base is always there")
    }
}

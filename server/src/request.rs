//! From what someone asks for to a run's spec. The command line, the form and the API all come here.

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use domain::{
    Agent, ApiKey, Endpoint, MAX_REPLICATES, Protocol, Release, RunSpec, Setup, Suite, Task,
};
use llm::Reach;
use serde::{Deserialize, Serialize};
use store::{Keys, Store};
use utoipa::ToSchema;

#[derive(Args, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RunOptions {
    /// The suite's name, such as starter
    #[arg(long, value_name = "NAME")]
    pub suite: String,
    /// Only this task, by its id or the start of it. Such a run never ranks
    #[arg(long = "task", value_name = "ID")]
    #[serde(default)]
    pub tasks: Vec<String>,
    /// With a model: aci, the default, shell, or one of `agent list`. Without: noop, oracle,
    /// history or halfway
    #[arg(long, value_parser = agent, value_name = "NAME")]
    pub agent: Option<Agent>,
    /// How many times each task is played [default: 1, or 2 on an interactive suite]
    #[arg(long, value_name = "K")]
    pub replicates: Option<u32>,
    #[command(flatten)]
    #[serde(default)]
    pub setup: SetupOptions,
}

#[derive(Default, Args, Serialize, Deserialize, ToSchema)]
#[command(next_help_heading = "Setup (the suite's by default; only equal setups rank together)")]
#[serde(deny_unknown_fields)]
pub struct SetupOptions {
    /// The most rounds, or turns of a conversation, in a trial
    #[arg(long, value_name = "N")]
    pub rounds: Option<u32>,
    /// Replies for each role in a round
    #[arg(long, value_name = "N")]
    pub max_steps: Option<u32>,
    /// Tokens for each role in a round
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<u64>,
    /// US dollars for each role in a round
    #[arg(long, value_name = "USD")]
    pub max_cost: Option<f64>,
    /// Time in tools for each role in a round
    #[arg(long, value_name = "S")]
    pub max_seconds: Option<u32>,
}

impl SetupOptions {
    pub fn over(&self, mut setup: Setup, protocol: Protocol) -> Result<Setup> {
        setup.rounds = self.rounds.unwrap_or(setup.rounds);
        setup.budget.steps = self.max_steps.unwrap_or(setup.budget.steps);
        setup.budget.tokens = self.max_tokens.unwrap_or(setup.budget.tokens);
        setup.budget.cost = self.max_cost.or(setup.budget.cost);
        setup.budget.seconds = self.max_seconds.unwrap_or(setup.budget.seconds);
        setup.validate(protocol).map_err(anyhow::Error::msg)?;
        Ok(setup)
    }
}

/// An endpoint, with its key.
pub type Model = (Endpoint, Option<ApiKey>);

/// A run that is ready to be created.
pub struct Draft {
    pub spec: RunSpec,
    pub tasks: Vec<Task>,
    pub keys: Keys,
}

impl RunOptions {
    /// Checks all that can be checked without calling a model.
    pub async fn draft(
        &self,
        store: &Store,
        suite: &Suite,
        model: Option<Model>,
        architect: Option<Model>,
    ) -> Result<Draft> {
        let agent = self.agent.unwrap_or(Agent::Aci);
        let program = match agent {
            Agent::External(name) => Some(suites::agents::find(store.folder(), name)?),
            _ => None,
        };
        let replicates = self.replicates.unwrap_or(suite.protocol.replicates());
        let (tasks, setup) =
            (choose(suite, &self.tasks)?, self.setup.over(suite.setup, suite.protocol)?);
        ensure!(
            (1..=MAX_REPLICATES).contains(&replicates),
            "replicates is {replicates}, and must be from 1 to {MAX_REPLICATES}"
        );
        ensure!(
            agent.plays(suite.protocol),
            "{agent} does not play the {} protocol",
            suite.protocol
        );
        if suite.protocol == Protocol::Issue {
            ensure!(setup.rounds == 1, "an issue has one round");
            ensure!(architect.is_none(), "an issue has no architect");
        }
        if suite.protocol == Protocol::Interactive {
            ensure!(architect.is_none(), "an interactive task has no architect");
        }
        match (agent.is_baseline(), model.is_some()) {
            (true, true) => bail!("{agent} is a baseline, and takes no --endpoint"),
            (false, false) => bail!("give --endpoint and --model, or a baseline: --agent oracle"),
            _ => {}
        }
        let ((endpoint, key), (architect, architect_key)) = (model.unzip(), architect.unzip());
        let endpoints = || architect.iter().chain(&endpoint);
        ensure!(
            setup.budget.cost.is_none() || endpoints().all(|endpoint| endpoint.prices.is_some()),
            "a cost budget needs each model's prices"
        );
        let ids = tasks.iter().map(|task| task.id.clone());
        let only = (tasks.len() < suite.tasks.len()).then(|| ids.collect());
        let defaults = RunSpec::new(suite, agent);
        let mut spec = RunSpec { endpoint, architect, setup, replicates, only, ..defaults };
        if let Some(program) = program {
            let mut endpoints = spec.endpoint.iter().chain(&spec.architect);
            if let Some(why) = endpoints.find_map(|it| program.misfit(suite.protocol, it)) {
                bail!("the agent {agent} {why}");
            }
            let file = store.put_json(&program).await?;
            spec.program = Some(Release { version: program.version, file });
        }
        spec.name = spec.default_name();
        let keys = Keys { endpoint: key.flatten(), architect: architect_key.flatten() };
        Ok(Draft { spec, tasks, keys })
    }
}

impl Draft {
    /// Tries each endpoint and keeps the settings that worked. Gives what its owner should know.
    pub async fn connect(&mut self, reach: &Reach) -> Result<Vec<String>> {
        let (Self { spec, keys, .. }, mut notes) = (self, Vec::new());
        let models = [(&mut spec.architect, &keys.architect), (&mut spec.endpoint, &keys.endpoint)];
        for (endpoint, key) in models {
            let Some(endpoint) = endpoint else { continue };
            let probe = test((endpoint.clone(), key.clone()), reach).await?;
            notes.extend(probe.notes.iter().map(|note| format!("{}: {note}", endpoint.model)));
            let is_unlimited = spec.program.is_some() && endpoint.max_output_tokens.is_none();
            *endpoint = probe.endpoint;
            // The test needed some limit on output, but an external agent knows its own.
            endpoint.max_output_tokens.take_if(|it| is_unlimited && *it == llm::DEFAULT_MAX_TOKENS);
        }
        Ok(notes)
    }
}

pub async fn test((endpoint, key): Model, reach: &Reach) -> Result<llm::Probe> {
    let model = endpoint.model.clone();
    let probe = llm::probe(endpoint, key, reach, &mut Vec::new()).await;
    probe.with_context(|| format!("the connection test of {model} failed"))
}

fn agent(text: &str) -> Result<Agent, strum::ParseError> {
    text.trim().parse()
}

/// The named tasks in the suite's order, or all of them.
fn choose(suite: &Suite, names: &[String]) -> Result<Vec<Task>> {
    ensure!(!suite.tasks.is_empty(), "{} has no tasks, and only holds imported runs", suite.name);
    let ids = || suite.tasks.iter().map(|task| task.id.as_str());
    let mut chosen = Vec::new();
    for name in names {
        let matches = Vec::from_iter(ids().filter(|id| id.starts_with(name)));
        chosen.push(match matches[..] {
            _ if matches.contains(&name.as_str()) => name.as_str(),
            [only] => only,
            [] => bail!(
                "{} has no task {name:?}. It has: {:.500}",
                suite.name,
                Vec::from_iter(ids()).join(", ")
            ),
            _ => bail!("the task {name:?} could be any of: {:.500}", matches.join(", ")),
        });
    }
    let wanted = |task: &&Task| names.is_empty() || chosen.contains(&task.id.as_str());
    Ok(suite.tasks.iter().filter(wanted).cloned().collect())
}

//! The simulator and the judge, as the operator has set them. Their keys stay in the environment.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use domain::{Digest, Endpoint, Panel, Pause, Protocol, Seat, Suite};
use llm::Reach;
use protocols::interactive::{JUDGE_PROMPT, SIMULATOR_PROMPT};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use store::Store;
use strum::Display;
use tokio::sync::Mutex;

use crate::{request::Model, settings::Settings};

/// How long a connection test that was paid for stands, passed or failed, so that submissions cannot
/// spend the operator's money on more.
const TRUSTED: Duration = Duration::from_secs(600);
/// The same for a failure that may pass.
const OUTAGE: Duration = Duration::from_secs(30);

/// An endpoint's fields, and the name of the variable that holds its key.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct SeatSettings {
    endpoint: Endpoint,
    api_key_env: Option<String>,
}

impl TryFrom<Value> for SeatSettings {
    type Error = anyhow::Error;

    /// A variable holds the table inline.
    fn try_from(table: Value) -> Result<Self> {
        let wrong = r#"give a table, as in { url = "https://example.org/v1", model = "NAME" }"#;
        let mut table: Map<_, _> = match table {
            Value::Object(table) => table,
            Value::String(inline) => {
                let inline = toml::de::ValueDeserializer::parse(inline.trim()).ok();
                inline.and_then(|inline| Map::deserialize(inline).ok()).context(wrong)?
            }
            _ => bail!(wrong),
        };
        ensure!(
            !table.contains_key("api_key") && !table.contains_key("key"),
            "a key is not kept in the settings: give the name of its variable as api_key_env"
        );
        let api_key_env = serde_json::from_value(table.remove("api_key_env").unwrap_or_default())?;
        if let Some(Value::String(api)) = table.get_mut("api") {
            *api = api.trim().to_lowercase();
        }
        let mut endpoint: Endpoint = serde_json::from_value(table.into())?;
        ensure!(!endpoint.model.trim().is_empty(), "give its `model`");
        endpoint.url =
            llm::normalize_url(&endpoint.url, endpoint.api).map_err(anyhow::Error::msg)?;
        Ok(Self { endpoint, api_key_env })
    }
}

#[derive(Clone, Copy, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Chair {
    Simulator,
    Judge,
}

impl Chair {
    /// Unless the operator sets another.
    fn temperature(self) -> f64 {
        match self {
            Self::Simulator => 0.5,
            Self::Judge => 0.0,
        }
    }

    fn prompt(self) -> u32 {
        match self {
            Self::Simulator => SIMULATOR_PROMPT,
            Self::Judge => JUDGE_PROMPT,
        }
    }
}

impl Settings {
    /// Refuses an interactive suite unless both are set, and priced under a cap. No model is called.
    pub fn check_panel(&self, suite: &Suite) -> Result<()> {
        if suite.protocol == Protocol::Interactive {
            self.model(Chair::Simulator)?;
            self.model(Chair::Judge)?;
        }
        Ok(())
    }

    /// For a new run on an interactive suite: both seats, with the settings that worked.
    pub async fn panel(&self, store: &Store, protocol: Protocol) -> Result<Option<Panel>> {
        if protocol != Protocol::Interactive {
            return Ok(None);
        }
        let simulator = self.seat(store, Chair::Simulator).await?;
        Ok(Some(Panel { simulator, judge: self.seat(store, Chair::Judge).await? }))
    }

    /// The connection test is paid for by the operator, and counts towards the cap.
    pub async fn seat(&self, store: &Store, chair: Chair) -> Result<Seat> {
        let tested = test(store.clone(), chair, self.model(chair)?).await?;
        let endpoint = tested.with_context(|| format!("the {chair} does not work"))?;
        // A run is public, and the address is the operator's own.
        Ok(Seat { endpoint: Endpoint { url: String::new(), ..endpoint }, prompt: chair.prompt() })
    }

    /// What to call for a run's seat. The address, key and prices may have changed since the run
    /// began, but nothing that could move a score.
    pub fn occupant(&self, chair: Chair, seat: &Seat) -> Result<Model> {
        let ((now, key), then) = (self.model(chair)?, seat.endpoint.clone());
        ensure!(
            now.model == then.model,
            "this run's {chair} is {}, and the settings now have {}",
            then.model,
            now.model
        );
        ensure!(
            seat.prompt == chair.prompt(),
            "this run began under another version of the {chair}'s prompts"
        );
        let Endpoint { url, api, prices, requests_per_minute, idle_seconds, retry_seconds, .. } =
            now;
        let endpoint =
            Endpoint { url, api, prices, requests_per_minute, idle_seconds, retry_seconds, ..then };
        Ok((endpoint, key))
    }

    pub fn of(&self, chair: Chair) -> Option<&SeatSettings> {
        match chair {
            Chair::Simulator => self.simulator.as_ref(),
            Chair::Judge => self.judge.as_ref(),
        }
    }

    fn model(&self, chair: Chair) -> Result<Model> {
        let SeatSettings { mut endpoint, api_key_env } = self.of(chair).cloned().with_context(|| {
            format!(
                "an interactive suite needs a simulator and a judge, and no {chair} is set: the \
                 operator adds [{chair}] with `url` and `model` to settings.toml in the data folder"
            )
        })?;
        ensure!(
            self.daily_cap_usd.is_none() || endpoint.prices.is_some(),
            "give the {chair}'s prices, or daily_cap_usd cannot count its cost"
        );
        endpoint.temperature.get_or_insert(chair.temperature());
        let key =
            crate::cli::key(api_key_env).with_context(|| format!("the {chair}'s api_key_env"))?;
        Ok((endpoint, key))
    }
}

/// The settings that worked, or why none did.
type Tested = Result<Endpoint, Pause>;

/// One at a time, so that submissions that come together share a test.
async fn test(store: Store, chair: Chair, (endpoint, key): Model) -> Result<Tested> {
    /// A result, and until when it stands.
    static TRIED: Mutex<BTreeMap<Digest, (Instant, Tested)>> = Mutex::const_new(BTreeMap::new());
    let (asked, name) = (Instant::now(), Digest::of_json(&(chair.to_string(), &endpoint)));
    let mut tried = TRIED.lock().await;
    if let Some((_, tested)) = tried.get(&name).filter(|(until, _)| asked < *until) {
        return Ok(tested.clone());
    }
    // A task, so that it is counted even if the submitter hangs up.
    let task = tokio::spawn(async move {
        let mut spent = Vec::new();
        let probe = llm::probe(endpoint, key, &Reach::Anywhere, &mut spent).await;
        let tested = probe.map(|probe| probe.endpoint);
        let stands = match &tested {
            // It cost nothing, so only those who waited for it share it.
            Err(_) if spent.is_empty() => Duration::ZERO,
            Err(Pause::Outage(_)) => OUTAGE,
            _ => TRUSTED,
        };
        tried.insert(name, (Instant::now() + stands, tested.clone()));
        for usage in spent {
            store.add_operator_usage(usage).await?;
        }
        Ok(tested)
    });
    task.await?
}

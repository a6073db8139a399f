//! The operator's choices: `settings.toml` in the data folder, overridden by `LONGHAUL_*` variables.

use std::{
    env,
    net::IpAddr,
    num::{NonZeroU32, NonZeroUsize},
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, Result, ensure};
use config::{Config, Environment, File, Map};
use domain::Run;
use llm::{AllowedHost, Reach};
use sandbox::{Placement, Registry};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use store::Caps;
use strum::{EnumString, VariantNames};
use url::Url;

use crate::panel::SeatSettings;

pub const FILE: &str = "settings.toml";
const PREFIX: &str = "LONGHAUL_";

/// `docs/deployment.md` describes each. There is no `Debug`, since some are secrets.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: String,
    /// Where readers find the site: an origin, with no slash at its end.
    pub public_url: Option<String>,
    /// The peers whose `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<IpAddr>,
    /// For each address, where 0 is no limit.
    pub reads_per_minute: u32,
    pub writes_per_minute: u32,
    /// Tries at a password, and connection tests.
    pub attempts_per_minute: u32,

    pub workers: NonZeroUsize,
    pub min_free_mb: u64,
    /// For the images that Longhaul pulls for tasks.
    pub image_budget_mb: u64,

    #[serde(deserialize_with = "choice")]
    pub engine: EngineKind,
    /// The repository that a cluster gets its images from.
    pub registry: Option<String>,
    pub registry_username: Option<String>,
    pub registry_password: Option<String>,
    pub pod_namespace: Option<String>,
    pub pod_node_selector: Vec<String>,
    pub pod_tolerations: Vec<String>,
    pub pod_runtime_class: Option<String>,
    pub pod_pull_secrets: Vec<String>,
    pub pod_millicores: u32,
    pub pod_deadline_hours: NonZeroU32,

    #[serde(deserialize_with = "choice")]
    pub registration: Registration,
    /// Whether a submitter's run waits for an admin.
    pub approval: bool,
    /// For each submitter: runs that have not ended.
    pub max_open_runs: u32,
    pub max_runs_per_day: u32,
    pub max_trials_per_run: u32,
    /// For one upload of results, and for all that a submitter has imported, as it is stored.
    pub max_upload_mb: u64,
    pub max_import_mb: u64,
    /// What a submitter's endpoint may reach besides public addresses.
    pub allowed_hosts: Vec<AllowedHost>,
    /// The same for a container that has the network.
    pub container_hosts: Vec<AllowedHost>,

    /// US dollars a day for the operator's own runs: the command line's and the admins'.
    pub daily_cap_usd: Option<f64>,
    /// The same for each submitter, who pays for their own runs.
    pub submitter_daily_cap_usd: Option<f64>,

    /// The models that play the user and the judge on interactive suites.
    pub simulator: Option<SeatSettings>,
    pub judge: Option<SeatSettings>,

    pub github_client_id: Option<String>,
    pub github_client_secret: Option<String>,
    pub github_url: String,
    pub github_api_url: String,

    pub master_key_file: Option<PathBuf>,
    /// Opens `/metrics` and nothing else, so that a scraper needs no admin's token.
    pub metrics_token: Option<String>,
    pub log: Option<String>,
    #[serde(deserialize_with = "choice")]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum EngineKind {
    Docker,
    Kubernetes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Registration {
    Open,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum LogFormat {
    Text,
    Json,
}

impl Default for Settings {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        Self {
            listen: "127.0.0.1:3000".into(),
            public_url: None,
            trusted_proxies: Vec::new(),
            reads_per_minute: 1200,
            writes_per_minute: 120,
            attempts_per_minute: 10,
            workers: NonZeroUsize::new(cores.clamp(2, 8)).expect("it is at least 2"),
            min_free_mb: 256,
            image_budget_mb: 50 << 10,
            engine: EngineKind::Docker,
            registry: None,
            registry_username: None,
            registry_password: None,
            pod_namespace: None,
            pod_node_selector: Vec::new(),
            pod_tolerations: Vec::new(),
            pod_runtime_class: None,
            pod_pull_secrets: Vec::new(),
            pod_millicores: 250,
            pod_deadline_hours: NonZeroU32::new(24).expect("it is not 0"),
            registration: Registration::Closed,
            approval: true,
            max_open_runs: 3,
            max_runs_per_day: 10,
            max_trials_per_run: 1000,
            max_upload_mb: 256,
            max_import_mb: 1024,
            allowed_hosts: Vec::new(),
            container_hosts: Vec::new(),
            daily_cap_usd: None,
            submitter_daily_cap_usd: None,
            simulator: None,
            judge: None,
            github_client_id: None,
            github_client_secret: None,
            github_url: "https://github.com".into(),
            github_api_url: "https://api.github.com".into(),
            master_key_file: None,
            metrics_token: None,
            log: None,
            log_format: LogFormat::Text,
        }
    }
}

impl Settings {
    pub fn load(data: &Path) -> Result<Self> {
        let file = data.join(FILE);
        let read = || {
            let defaults = serde_json::to_value(Self::default())?;
            // Other variables with our prefix are no mistake: a key may well be in one.
            let variables = |lists: bool| {
                let known = defaults.as_object().into_iter().flatten();
                let known = known.filter(|(_, default)| default.is_array() == lists);
                let set = known.filter_map(|(key, _)| {
                    Some((key.clone(), env::var(format!("{PREFIX}{}", key.to_uppercase())).ok()?))
                });
                Environment::default().source(Some(Map::from_iter(set))).ignore_empty(true)
            };
            let sources = (Config::builder().add_source(File::from(&*file).required(false)))
                .add_source(variables(false))
                .add_source(variables(true).try_parsing(true).list_separator(","));
            sources.build()?.try_deserialize::<Self>()?.checked()
        };
        read().with_context(|| format!("a setting in {} or {PREFIX}* is wrong", file.display()))
    }

    /// What a submitter's endpoint may reach.
    pub fn reach(&self) -> Reach {
        Reach::Public(self.allowed_hosts.clone())
    }

    /// Only the command line's runs go anywhere: an admin's session could be a stolen one.
    pub fn reach_of(&self, run: &Run) -> Reach {
        if run.spec.submitter.is_some() { self.reach() } else { Reach::Anywhere }
    }

    /// `None` while sandboxes run on Docker.
    pub fn cluster(&self) -> Option<(Registry, Placement)> {
        let it = Some(self.clone()).filter(|it| it.engine == EngineKind::Kubernetes)?;
        let (username, password) = (it.registry_username, it.registry_password);
        let placement = Placement {
            namespace: it.pod_namespace,
            node_selector: it.pod_node_selector,
            tolerations: it.pod_tolerations,
            runtime_class: it.pod_runtime_class,
            pull_secrets: it.pod_pull_secrets,
            millicores: it.pod_millicores,
            deadline_hours: it.pod_deadline_hours.get(),
        };
        Some((Registry { repository: it.registry?, username, password }, placement))
    }

    pub fn caps(&self) -> Caps {
        Caps { operator: self.daily_cap_usd, submitter: self.submitter_daily_cap_usd }
    }

    fn checked(mut self) -> Result<Self> {
        let mut caps = self.daily_cap_usd.iter().chain(&self.submitter_daily_cap_usd);
        ensure!(caps.all(|cap| *cap >= 0.0), "a daily cap must be 0 or more");
        ensure!(
            self.engine == EngineKind::Docker
                || self
                    .registry
                    .as_ref()
                    .is_some_and(|name| name.contains('/') && !name.contains("://")),
            "Kubernetes needs `registry`, a repository such as registry.example.org/longhaul"
        );
        ensure!(
            self.pod_node_selector.iter().all(|pair| pair.contains('=')),
            "each item of pod_node_selector must be like key=value"
        );
        if let Some(text) = &mut self.public_url {
            let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            let url = url.filter(|url| url.path() == "/");
            let url = url.context("public_url must be like https://example.org, with no path")?;
            *text = url.origin().ascii_serialization();
        }
        if let Some(token) = &mut self.metrics_token {
            *token = token.trim().into();
            ensure!(
                token.len() >= 16 && token.bytes().all(|byte| byte.is_ascii_graphic()),
                "metrics_token must be 16 or more letters, digits or signs"
            );
        }
        ensure!(
            self.github_client_id.is_some() == self.github_client_secret.is_some(),
            "github_client_id and github_client_secret go together"
        );
        Ok(self)
    }
}

/// In any letter case, and with an error that lists the choices.
fn choice<'de, T: FromStr + VariantNames, D: Deserializer<'de>>(text: D) -> Result<T, D::Error> {
    let wrong = |_| D::Error::custom(format!("give {}", T::VARIANTS.join(" or ")));
    String::deserialize(text)?.trim().parse().map_err(wrong)
}

//! `task.toml`, with the keys that Harbor had for SWE-Together and those that it has now.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use domain::Limits;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub environment: Environment,
    verifier: Verifier,
    steps: Vec<toml::Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Environment {
    pub docker_image: Option<String>,
    pub workdir: Option<String>,
    pub env: BTreeMap<String, String>,
    allow_internet: Option<bool>,
    network_mode: Option<String>,
    cpus: Option<f64>,
    gpus: u32,
    memory: Option<String>,
    memory_mb: Option<u32>,
    storage: Option<String>,
    storage_mb: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Verifier {
    timeout_sec: Option<f64>,
}

impl Config {
    pub fn parse(text: &str) -> Result<Self> {
        let config: Self = crate::bounded::toml(text)?;
        ensure!(
            config.steps.is_empty(),
            "it has [[steps]], and here the simulator takes the steps"
        );
        ensure!(config.environment.gpus == 0, "it needs a GPU, which no container is given");
        ensure!(
            !config.environment.env.values().any(|value| value.contains("${")),
            "its `env` reads the host's variables, which no container is given"
        );
        Ok(config)
    }

    /// A list of allowed hosts does not count: all of the internet would be more than it asks for.
    pub fn asks_for_network(&self) -> Result<bool> {
        let Environment { network_mode, allow_internet, .. } = &self.environment;
        match network_mode.as_ref().map(|mode| mode.trim().to_lowercase()).as_deref() {
            None => Ok(allow_internet.unwrap_or(true)),
            Some("public") => Ok(true),
            Some("no-network" | "allowlist") => Ok(false),
            Some(other) => bail!("network_mode {other:?} is not no-network, public or allowlist"),
        }
    }

    pub fn limits(&self) -> Result<Limits> {
        let it = &self.environment;
        let size = |mb: Option<u32>, text: &Option<String>| match (mb, text) {
            (None, Some(text)) => {
                megabytes(text).with_context(|| format!("{text:?} is no size, such as 4G"))
            }
            _ => Ok(mb.unwrap_or(4096)),
        };
        Ok(Limits {
            memory_mb: size(it.memory_mb, &it.memory)?,
            disk_mb: size(it.storage_mb, &it.storage)?,
            processes: 4096,
            cpus: it.cpus.map_or(Limits::default().cpus, |cpus| cpus.ceil() as u32),
            command_seconds: 600,
            test_seconds: self.verifier.timeout_sec.map_or(600, |seconds| seconds.ceil() as u32),
        })
    }
}

fn megabytes(text: &str) -> Option<u32> {
    let text = text.trim().to_uppercase();
    let text = text.trim_end_matches('B').trim_end_matches('I');
    let (number, unit) = text
        .strip_suffix('G')
        .map(|it| (it, 1024.0))
        .or(text.strip_suffix('M').map(|it| (it, 1.0)))?;
    Some((number.trim().parse::<f64>().ok()? * unit) as u32)
}

//! Tries everything that a run needs, and says what to do about what fails.

use std::{net::SocketAddr, process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, ensure};
use domain::Limits;
use sandbox::{BASE_IMAGE, Sandbox, Spec};
use serde_json::json;
use suites::agents;
use tokio::process::Command;

use super::{Context, print::table};
use crate::{panel::Chair, settings::Settings, worker::Worker};

/// Above any limit on processes that protects a node, and far below what would harm one.
const MANY_THREADS: u32 = 5000;
/// Prints how many threads it could start, up to its argument. Limits count each as a process.
const COUNT_THREADS: &str = "import _thread, sys, time
_thread.stack_size(1 << 16)
count = 0
try:
    while count < int(sys.argv[1]):
        _thread.start_new_thread(time.sleep, (600,))
        count += 1
except RuntimeError: pass
print(count)";

impl Context {
    pub(super) async fn doctor(&self) -> Result<ExitCode> {
        let worker = Worker::new(self.store.clone(), self.settings.clone()).await?;
        let folder = self.store.folder().display();
        let checks = [
            ("settings", exposure(&self.settings)),
            ("database", self.store.verify().await.map(|()| format!("whole, in {folder}"))),
            ("disk", worker.free_mb().map(|free| format!("{free} MB free"))),
            ("master key", self.master_key().await),
            ("git", git().await),
            ("containers", containers(&worker).await),
            ("agents", self.agents(&worker).await),
            ("simulator", self.seat(Chair::Simulator).await),
            ("judge", self.seat(Chair::Judge).await),
        ];
        worker.leave().await;
        let checks = checks.map(|(name, result)| {
            (name, result.is_ok(), result.unwrap_or_else(|error| format!("{error:#}")))
        });
        let ok = checks.iter().all(|(_, ok, _)| *ok);
        let list = (checks.each_ref())
            .map(|(name, ok, detail)| json!({"name": name, "ok": ok, "detail": detail}));
        self.print(&json!({"ok": ok, "checks": list}), || {
            let row = |(name, ok, detail): (&str, bool, String)| {
                [name.into(), if ok { "ok" } else { "FAILED" }.into(), detail]
            };
            table(["Check", "Result", "Detail"], checks.map(row))
        })?;
        Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// A seat that is not set is no failure: only interactive suites need one.
    async fn seat(&self, chair: Chair) -> Result<String> {
        if self.settings.of(chair).is_none() {
            return Ok(format!("not set: interactive suites need [{chair}] in settings.toml"));
        }
        let endpoint = self.settings.seat(&self.store, chair).await?.endpoint;
        Ok(format!("{} answers, and calls tools", endpoint.model))
    }

    async fn agents(&self, worker: &Worker) -> Result<String> {
        let data = self.store.folder();
        let names = Vec::from_iter(agents::all(data)?.into_keys());
        names.iter().try_for_each(|name| agents::find(data, *name).map(drop))?;
        let docker = worker.docker().await?;
        let spec = Spec::new(&docker.pull(BASE_IMAGE).await?, Limits::default());
        Sandbox::start(Arc::new(docker.clone()), Spec { network: true, ..spec }).await?;
        Ok(format!(
            "{} agents' files are valid, and a tunnel out of a container opens",
            names.len()
        ))
    }

    async fn master_key(&self) -> Result<String> {
        let path = self.store.master_key().display();
        for run in self.store.open_runs().await? {
            let fix =
                || format!("put the old master key at {path}, or resume {} with a new key", run.id);
            self.store.keys(&run.id).await.with_context(fix)?;
        }
        Ok(format!("every run under way can read its keys, with {path}"))
    }
}

fn exposure(settings: &Settings) -> Result<String> {
    let Settings { listen, public_url, trusted_proxies, .. } = settings;
    let exposed = listen.parse::<SocketAddr>().is_ok_and(|address| !address.ip().is_loopback());
    let secure = public_url.as_ref().is_some_and(|url| url.starts_with("https:"));
    ensure!(
        !(secure && trusted_proxies.is_empty()),
        "public_url is behind a proxy, so set trusted_proxies, or all readers share one rate limit"
    );
    Ok(match exposed && !secure {
        true => {
            format!("serves {listen} with no TLS: add a proxy and public_url before others sign in")
        }
        false => format!("serves {}", public_url.as_ref().unwrap_or(listen)),
    })
}

async fn git() -> Result<String> {
    let version = Command::new("git").arg("--version").output().await;
    let version = version.context("install git, which fetches tasks from repositories")?;
    Ok(String::from_utf8_lossy(&version.stdout).trim().into())
}

/// A pod's limit on processes is the kubelet's, and cannot be read from inside: it has to be met.
async fn containers(worker: &Worker) -> Result<String> {
    let spec = Spec::new(&worker.docker().await?.pull(BASE_IMAGE).await?, Limits::default());
    let mut sandbox = Sandbox::start(worker.engine().await?, spec).await?;
    let command = format!("python -c '{COUNT_THREADS}' {MANY_THREADS}");
    let said = sandbox.shell(&command, Duration::from_secs(60)).await?.text();
    let count: u32 =
        said.trim().parse().with_context(|| format!("cannot count processes: {said}"))?;
    let fix = match worker.settings.cluster() {
        Some(_) => "set podPidsLimit in each node's kubelet",
        None => "give the engine the pids cgroup controller",
    };
    ensure!(count < MANY_THREADS, "one met no limit below {count} processes: {fix}");
    Ok(format!(
        "one started from {BASE_IMAGE} under a trial's limits, with room for {count} processes"
    ))
}

//! What a worker does besides playing trials.

use std::{
    collections::HashMap,
    convert::Infallible,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use domain::{Pause, Run, RunId, RunState};
use sandbox::BASE_IMAGE;
use tokio::time::{sleep, timeout};

use super::{Worker, report};

const HEARTBEAT: Duration = Duration::from_secs(10);
const INSPECTION: Duration = Duration::from_secs(1);
/// The longest wait between probes of an endpoint that is down.
const PROBE_SECONDS: u32 = 30;

impl Worker {
    /// Each duty has a loop of its own, so that a slow pull or probe cannot stop the heartbeat.
    pub(super) async fn upkeep(&self, only: Option<&RunId>) -> Infallible {
        let heartbeat = async {
            let mut waiting = self.waiting.subscribe();
            loop {
                report(self.store.heartbeat(&self.presence.id, self.waiting().as_deref()).await);
                let _ = timeout(HEARTBEAT, waiting.changed()).await;
            }
        };
        let inspection = async {
            loop {
                let ready = self.inspect().await;
                sleep(if ready { INSPECTION } else { 3 * INSPECTION }).await;
            }
        };
        let sweep = async {
            loop {
                report(self.sweep().await);
                sleep(HEARTBEAT).await;
            }
        };
        let outages = async {
            let mut probed = HashMap::new();
            loop {
                sleep(INSPECTION).await;
                report(self.end_outages(only, &mut probed).await);
            }
        };
        tokio::select! {
            never = heartbeat => never,
            never = inspection => never,
            never = sweep => never,
            never = outages => never,
        }
    }

    /// Finds out whether a trial could start now, and publishes why not.
    pub(super) async fn inspect(&self) -> bool {
        let ready = async {
            self.store.expire_leases().await?;
            let (free, least) =
                (fs4::available_space(self.store.folder())? >> 20, self.settings.min_free_mb);
            ensure!(free >= least, "the data folder's disk has less than {least} MB free");
            let docker = self.docker().await?;
            ensure!(docker.answers().await, "no container engine answers");
            Ok(docker.pull(BASE_IMAGE).await?)
        };
        let why = ready.await.err().map(|error: anyhow::Error| format!("{error:#}"));
        self.waiting.send_if_modified(|waiting| std::mem::replace(waiting, why.clone()) != why);
        why.is_none()
    }

    /// Removes the containers of this data folder's dead workers.
    async fn sweep(&self) -> Result<()> {
        let Ok(docker) = self.docker().await else { return Ok(()) };
        // Listed first, or a worker that starts in between would look dead.
        let containers = docker.containers().await?;
        let alive = self.store.workers().await?;
        for (container, owner) in containers {
            if !alive.iter().any(|worker| worker.id == owner) {
                sandbox::Engine::remove(docker, &container);
            }
        }
        Ok(())
    }

    /// Resumes a run only once its endpoint answers, so a long outage uses up no resumes.
    async fn end_outages(
        &self,
        only: Option<&RunId>,
        probed: &mut HashMap<RunId, Instant>,
    ) -> Result<()> {
        let mut runs = self.store.open_runs().await?;
        runs.retain(|run| matches!(run.state, RunState::Paused(Pause::Outage(_))));
        runs.retain(|run| only.is_none_or(|only| *only == run.id));
        probed.retain(|id, _| runs.iter().any(|run| run.id == *id));
        for run in runs {
            let patience = run.spec.endpoint.as_ref().map_or(0, |endpoint| endpoint.retry_seconds);
            let wait = Duration::from_secs(patience.min(PROBE_SECONDS).into());
            if probed.get(&run.id).is_none_or(|last| last.elapsed() >= wait) {
                probed.insert(run.id.clone(), Instant::now());
                self.store.end_outage(&run.id, self.probe(&run).await?.err()).await?;
            }
        }
        Ok(())
    }

    /// Whether each of a run's endpoints works with its stored key.
    pub async fn probe(&self, run: &Run) -> Result<Result<(), Pause>> {
        let keys = self.store.keys(&run.id).await?;
        let roles = [(&run.spec.endpoint, keys.endpoint), (&run.spec.architect, keys.architect)];
        for (endpoint, key) in roles {
            if let Some(endpoint) = endpoint
                && let Err(pause) = llm::probe(endpoint.clone(), key, &self.reach(run)).await
            {
                return Ok(Err(pause));
            }
        }
        Ok(Ok(()))
    }
}

//! What a worker does besides playing trials.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use anyhow::{Result, ensure};
use domain::{Pause, Run, RunId, RunState};
use sandbox::BASE_IMAGE;
use store::{Keys, Store};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{Worker, report};
use crate::settings::Settings;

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
        let purge = async {
            loop {
                sleep(HEARTBEAT).await;
                report(self.store.purge().await);
            }
        };
        let index = async {
            loop {
                report(self.store.index().await);
                sleep(INSPECTION).await;
            }
        };
        let outages = async {
            let mut probes = HashMap::new();
            loop {
                sleep(INSPECTION).await;
                report(self.end_outages(only, &mut probes).await);
            }
        };
        tokio::select! {
            never = heartbeat => never,
            never = inspection => never,
            never = sweep => never,
            never = purge => never,
            never = index => never,
            never = outages => never,
        }
    }

    /// Finds out whether a trial could start now, and publishes why not.
    pub async fn inspect(&self) -> bool {
        let ready = async {
            self.store.expire_leases().await?;
            self.free_mb()?;
            self.engine().await?.ready().await?;
            Ok(self.docker().await?.pull(BASE_IMAGE).await?)
        };
        let why = ready.await.err().map(|error: anyhow::Error| format!("{error:#}"));
        let is_new =
            self.waiting.send_if_modified(|waiting| std::mem::replace(waiting, why.clone()) != why);
        if is_new && let Some(why) = &why {
            tracing::info!("no trial can start: {why}");
        }
        why.is_none()
    }

    /// Space on the data folder's disk. Too little for a trial to start is an error.
    pub fn free_mb(&self) -> Result<u64> {
        let (free, least) =
            (fs4::available_space(self.store.folder())? >> 20, self.settings.min_free_mb);
        ensure!(free >= least, "the data folder's disk has less than {least} MB free");
        Ok(free)
    }

    /// Removes the containers of this data folder's dead workers.
    async fn sweep(&self) -> Result<()> {
        let Ok(engine) = self.engine().await else { return Ok(()) };
        // Listed first, or a worker that starts in between would look dead.
        let containers = engine.containers().await?;
        let alive = self.store.workers().await?;
        for (container, owner) in containers {
            if !alive.iter().any(|worker| worker.id == owner) {
                engine.remove(&container);
            }
        }
        Ok(())
    }

    /// Resumes a run only once its endpoint answers, so a long outage uses up no resumes.
    /// Each probe is a task, so that one slow endpoint holds up no other.
    async fn end_outages(
        &self,
        only: Option<&RunId>,
        probes: &mut HashMap<RunId, AbortOnDropHandle<()>>,
    ) -> Result<()> {
        let mut runs = self.store.open_runs().await?;
        runs.retain(|run| matches!(run.state, RunState::Paused(Pause::Outage(_))));
        runs.retain(|run| only.is_none_or(|only| *only == run.id));
        probes.retain(|id, probe| !probe.is_finished() && runs.iter().any(|run| run.id == *id));
        for run in runs {
            probes.entry(run.id.clone()).or_insert_with(|| {
                let (store, settings) = (self.store.clone(), self.settings.clone());
                AbortOnDropHandle::new(tokio::spawn(async move {
                    report(end_outage(&store, &settings, &run).await);
                    let patience = run.spec.endpoint.map_or(0, |endpoint| endpoint.retry_seconds);
                    sleep(Duration::from_secs(patience.min(PROBE_SECONDS).into())).await;
                }))
            });
        }
        Ok(())
    }
}

async fn end_outage(store: &Store, settings: &Settings, run: &Run) -> Result<()> {
    let still = probe(settings, run, &store.keys(&run.id).await?).await.err();
    store.end_outage(&run.id, still).await
}

/// Whether each of a run's endpoints works with these keys.
pub async fn probe(settings: &Settings, run: &Run, keys: &Keys) -> Result<(), Pause> {
    for (endpoint, key) in
        [(&run.spec.endpoint, &keys.endpoint), (&run.spec.architect, &keys.architect)]
    {
        if let Some(endpoint) = endpoint {
            llm::probe(endpoint.clone(), key.clone(), &settings.reach_of(run), &mut Vec::new())
                .await?;
        }
    }
    Ok(())
}

//! From a task's definition to its stored check.

use std::sync::Arc;

use anyhow::Result;
use domain::{Check, Event, Limits, Role, Task};
use sandbox::Spec;
use store::Lease;

use super::Worker;

/// How often a check runs the base and the oracle, unless told otherwise.
pub const REPEATS: u32 = 3;

impl Worker {
    /// The stored check of a trial's task. The first trial to need it makes it.
    pub(super) async fn checked(&self, lease: &Lease) -> Result<Check> {
        let _lock = self.store.lock(&lease.task.key().short()).await?;
        if let Some(check) = self.store.check(&lease.task).await? {
            return Ok(check);
        }
        let note = "First use of this task: fetching its code, building its image and checking it.";
        lease.record(0, Role::Harness, &Event::note(note)).await?;
        // The suite's limits, since the verdict stands for every run.
        let suite = self.store.suite(&lease.run.spec.suite).await?;
        let setup = suite.map_or(lease.run.spec.setup, |suite| suite.setup);
        self.check(&lease.task, setup.limits, REPEATS).await
    }

    /// Fetches, builds and checks a task, and stores the verdict in place of any earlier one.
    pub async fn check(&self, task: &Task, limits: Limits, repeats: u32) -> Result<Check> {
        let (docker, _image) = (self.docker().await?, self.hold_image(task).await?);
        let (history, (image, environment)) = tokio::try_join!(
            suites::fetch(&task.source, docker),
            suites::build_environment(docker, task)
        )?;
        let (engine, spec) = (Arc::new(docker.clone()), Spec::of(task, &image, limits));
        let now = store::now();
        let check =
            protocols::evolution::check(engine, spec, task, &history, environment, repeats, now);
        let check = check.await?;
        if let Check::Ready(_) = check {
            self.store.put_contents(&history.contents).await?;
            self.store.put_json(&history).await?;
        }
        self.store.put_check(task, &check).await?;
        Ok(check)
    }
}

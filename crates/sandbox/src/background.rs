//! Containers come and go while something else runs.

use std::{sync::Arc, time::Duration};

use domain::Tree;
use tokio::{sync::Mutex, time::sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{Engine, Fault, Sandbox, Spec};

/// Starting or removing a container takes cores that the next phase needs for its first moments.
/// After this long it is waiting for a model, or for its tests.
const HANDOVER: Duration = Duration::from_millis(150);

/// A sandbox that is not needed yet.
pub struct Starting {
    task: AbortOnDropHandle<Result<Sandbox, Fault>>,
    wanted: CancellationToken,
}

impl Starting {
    /// Waits for `turn`, so that containers can come up one by one and leave the tests a core.
    pub fn new(engine: Arc<dyn Engine>, spec: Spec, turn: Arc<Mutex<()>>) -> Self {
        Self::spawn(CancellationToken::new(), |wanted| async move {
            let wait = async {
                sleep(HANDOVER).await;
                turn.lock().await
            };
            let _turn = wanted.run_until_cancelled(wait).await;
            Sandbox::start(engine, spec).await
        })
    }

    /// `tree` may be a guess: a later load sends only the difference.
    pub fn then_load(self, tree: Tree) -> Self {
        Self::spawn(self.wanted.clone(), |wanted| async move {
            wanted.run_until_cancelled(sleep(HANDOVER)).await;
            let mut sandbox = self.join().await?;
            sandbox.load(&tree).await?;
            Ok(sandbox)
        })
    }

    /// From now on it waits for nothing.
    pub fn hurry(&self) {
        self.wanted.cancel();
    }

    pub async fn ready(self) -> Result<Sandbox, Fault> {
        self.hurry();
        self.join().await
    }

    async fn join(self) -> Result<Sandbox, Fault> {
        self.task.await.map_err(|error| Fault(error.to_string()))?
    }

    fn spawn<F>(wanted: CancellationToken, work: impl FnOnce(CancellationToken) -> F) -> Self
    where
        F: Future<Output = Result<Sandbox, Fault>> + Send + 'static,
    {
        Self { task: AbortOnDropHandle::new(tokio::spawn(work(wanted.clone()))), wanted }
    }
}

impl Sandbox {
    /// Removes it once the next phase has begun.
    pub fn dismiss(self) {
        tokio::spawn(async move {
            sleep(HANDOVER).await;
            drop(self);
        });
    }
}

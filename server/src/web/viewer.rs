//! Who is asking, and so what they may see.

use std::convert::Infallible;

use axum::{extract::FromRequestParts, http::request::Parts};
use domain::{Run, RunId, Trial, TrialId};
use store::Store;

use super::{Error, Result};

/// The only way in which a handler gets a run or a trial.
pub struct Viewer {
    store: Store,
}

impl FromRequestParts<Store> for Viewer {
    type Rejection = Infallible;

    async fn from_request_parts(
        _: &mut Parts,
        store: &Store,
    ) -> std::result::Result<Self, Infallible> {
        Ok(Self { store: store.clone() })
    }
}

impl Viewer {
    pub async fn run(&self, id: &RunId) -> Result<Run> {
        self.store.run(id).await?.filter(|run| run.public).ok_or(Error::NotFound("run"))
    }

    /// A trial, with the run that it belongs to.
    #[allow(dead_code)]
    pub async fn trial(&self, id: &TrialId) -> Result<(Run, Trial)> {
        let missing = || Error::NotFound("trial");
        let trial = self.store.trial(id).await?.ok_or_else(missing)?;
        let run = self.store.run(&trial.run).await?.filter(|run| run.public).ok_or_else(missing)?;
        Ok((run, trial))
    }
}

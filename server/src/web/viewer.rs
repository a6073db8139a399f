//! Who is asking, and so what they may see.

use std::convert::Infallible;

use axum::{extract::FromRequestParts, http::request::Parts};
use domain::{Run, RunId, Trial, TrialId};
use store::Store;

use super::{Error, Result, share};

/// The only way in which a handler gets a run or a trial.
pub struct Viewer {
    store: Store,
    /// Of share links.
    tokens: Vec<String>,
}

impl FromRequestParts<Store> for Viewer {
    type Rejection = Infallible;

    async fn from_request_parts(
        request: &mut Parts,
        store: &Store,
    ) -> std::result::Result<Self, Infallible> {
        Ok(Self { store: store.clone(), tokens: share::tokens(&request.uri, &request.headers) })
    }
}

impl Viewer {
    pub async fn run(&self, id: &RunId) -> Result<Run> {
        match self.store.run(id).await? {
            Some(run) if self.may_see(&run, None).await? => Ok(run),
            _ => Err(Error::NotFound("run")),
        }
    }

    /// A trial, with the run that it belongs to.
    pub async fn trial(&self, id: &TrialId) -> Result<(Run, Trial)> {
        if let Some(trial) = self.store.trial(id).await?
            && let Some(run) = self.store.run(&trial.run).await?
            && self.may_see(&run, Some(id)).await?
        {
            return Ok((run, trial));
        }
        Err(Error::NotFound("trial"))
    }

    /// One trial of a run or, with none, all of it.
    pub async fn may_see(&self, run: &Run, trial: Option<&TrialId>) -> Result<bool> {
        for token in self.tokens.iter().filter(|_| !run.public) {
            if self.store.share(token).await?.is_some_and(|share| share.opens(&run.id, trial)) {
                return Ok(true);
            }
        }
        Ok(run.public)
    }
}

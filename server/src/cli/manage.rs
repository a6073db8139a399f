//! Commands on runs and accounts that exist.

use anyhow::{Result, ensure};
use domain::{RunId, RunState};

use super::Context;

impl Context {
    pub(super) async fn halt(&self, id: &RunId, state: RunState) -> Result<()> {
        let before = self.run(id).await?.state;
        ensure!(self.store.halt(id, &state).await?, "run {id} is {before} already");
        self.print(&self.run(id).await?, || format!("Run {id} is {state}."))
    }

    pub(super) async fn reset_password(&self, name: &str) -> Result<()> {
        let name = name.to_lowercase();
        ensure!(self.store.user(&name).await?.is_some(), "there is no account {name:?}");
        let own = format!("http://{}", self.settings.listen);
        let origin = self.settings.public_url.as_ref().unwrap_or(&own);
        let link = crate::web::reset_link(&self.store, origin, &name).await?;
        self.print(&serde_json::json!({ "link": link }), || {
            format!("It works once, for a day: {link}")
        })
    }

    pub(super) async fn publish(&self, id: &RunId, public: bool) -> Result<()> {
        self.store.set_public(id, public).await?;
        self.print(&self.run(id).await?, || match public {
            true => format!("Run {id} is public, at /runs/{id}."),
            false => format!("Run {id} is private."),
        })
    }
}

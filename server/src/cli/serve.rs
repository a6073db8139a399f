use anyhow::{Context as _, Result};
use axum::serve::ListenerExt;
use clap::Args;
use domain::{Agent, RunSpec};
use serde_json::json;
use store::Keys;
use tokio::net::TcpListener;

use super::{Capacity, Context, interrupted};
use crate::{web, worker::Worker};

#[derive(Args)]
pub struct Serve {
    #[arg(long, env = "LONGHAUL_LISTEN", default_value = "127.0.0.1:3000", value_name = "ADDR")]
    listen: String,
    /// If the starter suite has no runs yet, add it and run the baselines on it
    #[arg(long)]
    starter: bool,
    #[command(flatten)]
    capacity: Capacity,
}

impl Serve {
    pub(super) async fn execute(self, context: &Context) -> Result<()> {
        let (store, interrupted) = (&context.store, interrupted()?);
        let listener = TcpListener::bind(&self.listen).await;
        let listener = listener.with_context(|| format!("cannot listen on {}", self.listen))?;
        if self.starter && store.board(suites::STARTER).await?.is_empty() {
            let suite = context.suite(suites::STARTER).await?;
            for agent in Agent::BASELINES {
                let spec = RunSpec::new(&suite, agent);
                store.create_run(spec, &suite.tasks, &Keys::default(), true, None).await?;
            }
        }
        let worker = Worker::new(store.clone(), self.capacity.min_free_mb).await?;
        let url = format!("http://{}", listener.local_addr()?);
        context.print(&json!({"url": url}), || {
            format!("Longhaul is at {url}, with its data in {}", store.folder().display())
        })?;

        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let serve = async {
            tokio::select! {
                served = axum::serve(listener, web::router(store.clone())) => Ok(served?),
                () = interrupted => Ok(()),
            }
        };
        worker.work(None, self.capacity.slots(), serve).await
    }
}

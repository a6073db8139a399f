use std::time::Duration;

use anyhow::{Context as _, Result};
use axum::serve::ListenerExt;
use clap::Args;
use domain::{Agent, RunSpec};
use serde_json::json;
use store::Keys;
use tokio::{net::TcpListener, runtime::Runtime, task::spawn_blocking};
use tokio_util::sync::CancellationToken;

use super::{Capacity, Context, interrupted};
use crate::{web, worker::Worker};

/// How long requests in flight may take at a stop. `docker stop` kills after ten seconds.
const GRACE: Duration = Duration::from_secs(8);

#[derive(Args)]
pub struct Serve {
    /// Address and port [default: the setting `listen`, or 127.0.0.1:3000]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Add starter and starter-interactive, and run the baselines on each that has no runs yet
    #[arg(long)]
    starter: bool,
    #[command(flatten)]
    capacity: Capacity,
}

impl Serve {
    pub(super) async fn execute(self, context: &Context) -> Result<()> {
        let (store, interrupted) = (&context.store, interrupted()?);
        let mut settings = self.capacity.over(&context.settings);
        settings.listen = self.listen.unwrap_or(settings.listen);
        let listener = TcpListener::bind(&settings.listen).await;
        let listener = listener.with_context(|| {
            format!(
                "cannot listen on {} (--listen HOST:PORT sets another address)",
                settings.listen
            )
        })?;
        if self.starter {
            for name in [suites::STARTER, suites::scenario::STARTER] {
                context.queue_baselines(name).await?;
            }
        }
        let worker = Worker::new(store.clone(), settings.clone()).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let setup = web::setup_link(store, settings.public_url.as_ref().unwrap_or(&url)).await?;
        context.print(&json!({"url": url, "setup": setup}), || {
            let setup = setup.iter().map(|link| format!("\nCreate the admin account at {link}"));
            let folder = store.folder().display();
            format!("Longhaul is at {url}, with its data in {folder}{}", String::from_iter(setup))
        })?;

        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let stop = CancellationToken::new();
        let router = web::router(store.clone(), settings, stop.clone());
        let serve = async {
            let serve = axum::serve(listener, router);
            let overdue = async {
                interrupted.await;
                tracing::info!("stopping");
                stop.cancel();
                tokio::time::sleep(GRACE).await
            };
            tokio::select! {
                served = serve.with_graceful_shutdown(stop.clone().cancelled_owned()) => served,
                () = overdue => Ok(()),
            }
        };
        // Trials come in bursts, and on one runtime a page would queue behind them all.
        let stopped = stop.clone().cancelled_owned();
        let work = spawn_blocking(move || {
            let work = worker.work(None, worker.settings.workers.get(), stopped);
            Runtime::new().map(|runtime| runtime.block_on(work))
        });
        let work = async {
            // A site that outlived its worker would never be restarted.
            let _stop = stop.drop_guard_ref();
            work.await
        };
        let (served, worked) = tokio::join!(serve, work);
        Ok(served.and(worked?)?)
    }
}

impl Context {
    /// Unless the suite has runs already.
    async fn queue_baselines(&self, name: &str) -> Result<()> {
        if !self.store.board(name).await?.is_empty() {
            return Ok(());
        }
        let suite = self.suite(name).await?;
        let panel = match self.settings.panel(&self.store, suite.protocol).await {
            Ok(panel) => panel,
            Err(error) => {
                tracing::info!("{name} has no baselines yet: {error:#}");
                return Ok(());
            }
        };
        for agent in Agent::BASELINES.into_iter().filter(|agent| agent.plays(suite.protocol)) {
            let spec = RunSpec { panel: panel.clone(), ..RunSpec::new(&suite, agent) };
            self.store.create_run(spec, &suite.tasks, &Keys::default(), true, None).await?;
        }
        Ok(())
    }
}

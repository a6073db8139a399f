//! Where the boards stand, whichever process wrote last.

use anyhow::Result;
use domain::{Timestamp, WorkerId, why_idle};
use sqlx::{query_as, types::Json};

use crate::Store;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    /// Grows with every write that can change a board.
    pub number: i64,
    /// Grows when a public run is hidden or deleted.
    pub withdrawals: i64,
    /// Whether some run has trials still to play.
    pub open: bool,
    /// Why no worker takes them.
    pub waiting: Option<String>,
}

impl Store {
    /// Every cached page waits for this, so it is one query, on a connection of its own.
    pub async fn revision(&self) -> Result<Revision> {
        let select = query_as::<_, (_, _, bool, Json<Vec<(WorkerId, Timestamp, Option<String>)>>)>(
            "SELECT number, withdrawals,
                    EXISTS (SELECT 1 FROM runs WHERE status IN ('queued', 'running', 'paused')),
                    (SELECT json_group_array(json_array(id, heartbeat, waiting)) FROM workers)
             FROM revision",
        );
        let (number, withdrawals, open, Json(workers)) = select.fetch_one(&self.watcher).await?;
        let alive = workers.iter().filter(|(id, heartbeat, _)| self.is_alive(id, *heartbeat));
        let waiting = open.then(|| why_idle(alive.map(|(.., why)| why.as_deref()))).flatten();
        Ok(Revision { number, withdrawals, open, waiting })
    }
}

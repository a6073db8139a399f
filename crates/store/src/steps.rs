//! Reading steps. A [`Lease`](crate::Lease) writes them.

use anyhow::Result;
use domain::{Step, TrialId};
use sqlx::{Row, query, sqlite::SqliteRow, types::Json};

use crate::Store;

impl Store {
    /// At most `limit` steps, from the one after number `after`.
    pub async fn steps(&self, trial: &TrialId, after: u32, limit: u32) -> Result<Vec<Step>> {
        let select = query(
            "SELECT steps.* FROM trials, steps
             WHERE trials.id = ? AND steps.id > (key << 32) + ? AND steps.id < (key + 1) << 32
             ORDER BY steps.id LIMIT ?",
        );
        let select = select.bind(&trial.0).bind(after).bind(limit).try_map(read_step);
        Ok(select.fetch_all(&self.readers).await?)
    }
}

fn read_step(row: SqliteRow) -> sqlx::Result<Step> {
    let role = row.try_get::<&str, _>("role")?.parse();
    Ok(Step {
        number: row.try_get::<i64, _>("id")? as u32,
        round: row.try_get("round")?,
        role: role.map_err(|error| sqlx::Error::Decode(Box::new(error)))?,
        at: row.try_get("at")?,
        event: row.try_get::<Json<_>, _>("event")?.0,
    })
}

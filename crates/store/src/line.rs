//! The order in which runs get a free slot.

use std::collections::HashMap;

use anyhow::Result;
use domain::{Load, OpenRun};
use sqlx::{Row, query};

use crate::{Store, now, runs::read_run};

/// Of `runs`: the payer with the fewest trials playing, then the one served longest ago, then the
/// oldest run. Leasing and the queue's page share it, so that the page tells the truth.
macro_rules! in_turn {
    () => {
        "ORDER BY (SELECT count(*) FROM trials AS playing CROSS JOIN runs AS theirs
                   WHERE playing.worker IS NOT NULL AND theirs.id = playing.run
                     AND theirs.payer = runs.payer),
                  (SELECT turn FROM turns WHERE turns.payer = runs.payer), created, runs.rowid"
    };
}
pub(crate) use in_turn;

impl Store {
    /// The runs that have not ended. Those in line come first: each payer's oldest in turn, then
    /// each one's second, and so on.
    pub async fn line(&self) -> Result<Vec<OpenRun>> {
        let select = query(concat!(
            "SELECT runs.*, count(*) AS total, count(outcome) AS ended,
                count(trials.worker) AS playing,
                sum(outcome IS NULL AND trials.worker IS NULL AND not_before > ?) AS resting,
                iif(count(usage ->> 'cost') = count(*), total(usage ->> 'cost'), NULL) AS cost,
                iif(count(usage ->> 'tokens') = count(*),
                    total((SELECT total(value) FROM json_each(usage, '$.tokens'))), NULL) AS tokens
             FROM runs INDEXED BY runs_by_status CROSS JOIN trials ON run = runs.id
             WHERE status IN ('awaiting_approval', 'queued', 'running', 'paused')
             GROUP BY runs.id ",
            in_turn!()
        ));
        let (mut entries, mut ahead) = (Vec::new(), HashMap::<String, u32>::new());
        for row in select.bind(now()).fetch_all(&self.readers).await? {
            let load = Load {
                total: row.try_get("total")?,
                ended: row.try_get("ended")?,
                playing: row.try_get("playing")?,
                resting: row.try_get("resting")?,
                cost: row.try_get("cost")?,
                tokens: row.try_get::<Option<f64>, _>("tokens")?.map(|tokens| tokens as u64),
            };
            let reserved = row.try_get::<Option<&str>, _>("worker")?.is_some();
            let own = ahead.entry(row.try_get("payer")?).or_default();
            let entry = OpenRun { run: read_run(row)?, load, reserved };
            *own += u32::from(entry.is_in_line());
            entries.push((if entry.is_in_line() { *own } else { u32::MAX }, entry));
        }
        entries.sort_by_key(|(lap, _)| *lap);
        Ok(entries.into_iter().map(|(_, entry)| entry).collect())
    }
}

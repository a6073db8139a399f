//! Many rows to a statement, since each statement waits for the connection's thread.

use anyhow::Result;
use sqlx::{QueryBuilder, Sqlite, SqliteConnection, query_builder::Separated};

const BATCH: usize = 100;

/// `start` is the statement up to its values.
pub(crate) async fn insert_rows<T: Copy>(
    db: &mut SqliteConnection,
    start: &str,
    rows: Vec<T>,
    bind: impl Fn(Separated<'_, Sqlite, &'static str>, T),
) -> Result<()> {
    for batch in rows.chunks(BATCH) {
        let mut insert = QueryBuilder::new(format!("{start} "));
        insert.push_values(batch.iter().copied(), &bind);
        insert.build().persistent(batch.len() == BATCH).execute(&mut *db).await?;
    }
    Ok(())
}

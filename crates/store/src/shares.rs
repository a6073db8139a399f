//! Links that open a private run or trial. Only a hash of a link's token is kept.

use anyhow::{Result, ensure};
use domain::{Digest, RunId, Share, TrialId};
use sqlx::{Row, query, sqlite::SqliteRow};

use crate::{Store, now, random_id};

impl Store {
    /// A link to a run, or to one of its trials, and its token, which cannot be had again.
    pub async fn create_share(
        &self,
        run: &RunId,
        trial: Option<&TrialId>,
    ) -> Result<(Share, String)> {
        let (id, token) = (random_id::<4>()?, random_id::<24>()?);
        let share = Share { id, run: run.clone(), trial: trial.cloned(), created: now() };
        let inserted = query(
            "INSERT INTO shares SELECT ?1, ?2, ?3, ?4, ?5
             WHERE EXISTS (SELECT 1 FROM trials WHERE run = ?3 AND id = coalesce(?4, id))",
        )
        .bind(&share.id)
        .bind(&Digest::of(&token).0[..])
        .bind(&run.0)
        .bind(trial.map(|trial| &trial.0))
        .bind(share.created)
        .execute(&self.writer)
        .await?;
        ensure!(inserted.rows_affected() > 0, "there is no such run, or no such trial in it");
        Ok((share, token))
    }

    /// The links to a run and to its trials, oldest first.
    pub async fn shares(&self, run: &RunId) -> Result<Vec<Share>> {
        let select = query("SELECT * FROM shares WHERE run = ? ORDER BY rowid").bind(&run.0);
        Ok(select.try_map(read_share).fetch_all(&self.readers).await?)
    }

    /// The link that has this token, unless it was revoked.
    pub async fn share(&self, token: &str) -> Result<Option<Share>> {
        let select = query("SELECT * FROM shares WHERE hash = ?").bind(&Digest::of(token).0[..]);
        Ok(select.try_map(read_share).fetch_optional(&self.readers).await?)
    }

    /// False if no link has this id.
    pub async fn revoke_share(&self, id: &str) -> Result<bool> {
        let delete = query("DELETE FROM shares WHERE id = ?").bind(id);
        Ok(delete.execute(&self.writer).await?.rows_affected() > 0)
    }
}

fn read_share(row: SqliteRow) -> sqlx::Result<Share> {
    Ok(Share {
        id: row.try_get("id")?,
        run: RunId(row.try_get("run")?),
        trial: row.try_get::<Option<_>, _>("trial")?.map(TrialId),
        created: row.try_get("created")?,
    })
}

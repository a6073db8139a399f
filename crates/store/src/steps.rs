//! Steps: recorded through a [`Lease`](crate::Lease), and read by cursor, filter and search.

use std::{collections::BTreeMap, ops::Range};

use anyhow::Result;
use domain::{Activity, Event, Pack, Role, RunId, Step, StepFilter, TrialId};
use futures::TryStreamExt;
use sqlx::{
    QueryBuilder, Row, SqliteConnection, query, query_as, query_scalar, sqlite::SqliteRow,
    types::Json,
};

use crate::{Store, index, now, redact::redacted};

/// Where to read from, by a step's number. That step itself is left out.
#[derive(Clone, Copy, Debug)]
pub enum Cursor {
    After(u32),
    Before(u32),
    /// Back from the newest, whichever that is when they are read.
    End,
}

impl Store {
    /// At most `limit` steps, from the one after number `after`.
    pub async fn steps(&self, trial: &TrialId, after: u32, limit: u32) -> Result<Vec<Step>> {
        self.find_steps(trial, &StepFilter::default(), Cursor::After(after), limit as usize).await
    }

    /// The `limit` steps nearest to the cursor that pass the filter, in order.
    pub async fn find_steps(
        &self,
        trial: &TrialId,
        filter: &StepFilter,
        cursor: Cursor,
        limit: usize,
    ) -> Result<Vec<Step>> {
        let select = query_as::<_, (i64, Option<Json<Activity>>, Option<Json<Vec<Pack>>>)>(
            "SELECT key << 32, activity, packs FROM trials
             LEFT JOIN activities ON trial = key AND round = ? WHERE id = ?",
        );
        let found = select.bind(filter.round).bind(&trial.0).fetch_optional(&self.readers).await?;
        let (zero, packs, (first, last)) = match (found, filter.round) {
            (Some((zero, _, packs)), None) => (zero, packs, (1, u32::MAX)),
            (Some((zero, Some(it), packs)), _) => (zero, packs, (it.first_step, it.last_step)),
            _ => return Ok(Vec::new()),
        };
        let id = |number: u32| zero + i64::from(number);
        let (ids, backwards) = match cursor {
            Cursor::After(number) => (id(first).max(id(number) + 1)..id(last) + 1, false),
            Cursor::Before(number) => (id(first)..id(number).min(id(last) + 1), true),
            Cursor::End => (id(first)..id(last) + 1, true),
        };
        let mut steps = match packs {
            Some(packs) => {
                let numbers = (ids.start - zero) as u64..(ids.end - zero) as u64;
                self.scan_packs(&packs, numbers, backwards, filter, limit).await?
            }
            None => {
                let found = self.scan(&trial.0, ids, backwards, filter, limit).await?;
                found.into_iter().map(|(_, step)| step).collect()
            }
        };
        steps.sort_by_key(|step| step.number);
        Ok(steps)
    }

    /// The steps of a whole run that pass the filter, trial by trial, from after a given one.
    pub async fn find_steps_of_run(
        &self,
        run: &RunId,
        filter: &StepFilter,
        after: Option<(&TrialId, u32)>,
        limit: usize,
    ) -> Result<Vec<(TrialId, Step)>> {
        let select = query_as::<_, (i64, i64)>(
            "SELECT coalesce(max(iif(id = ?2, (key << 32) + ?3, NULL)), min(key) << 32, 0) + 1,
                    coalesce((max(key) + 1) << 32, 0)
             FROM trials WHERE run = ?1",
        );
        let (trial, number) = after.map(|(trial, number)| (&trial.0, number)).unzip();
        let select = select.bind(&run.0).bind(trial).bind(number);
        let (start, end) = select.fetch_one(&self.readers).await?;
        let packed = query_as::<_, (String, i64, Json<Vec<Pack>>)>(
            "SELECT id, key << 32, packs FROM trials
             WHERE run = ? AND key >= ? >> 32 AND packs IS NOT NULL ORDER BY key",
        );
        let packed = packed.bind(&run.0).bind(start).fetch_all(&self.readers).await?;
        if packed.is_empty() {
            return self.scan(&run.0, start..end, false, filter, limit).await;
        }
        let mut found = Vec::new();
        for (trial, zero, packs) in packed {
            let (numbers, room) = ((start - zero).max(0) as u64..u64::MAX, limit - found.len());
            let steps = self.scan_packs(&packs, numbers, false, filter, room).await?;
            found.extend(steps.into_iter().map(|step| (TrialId(trial.clone()), step)));
        }
        Ok(found)
    }

    /// By round. A round that has no step yet is left out.
    pub async fn activities(&self, trial: &TrialId) -> Result<BTreeMap<u32, Activity>> {
        let select = query_as::<_, (u32, Json<Activity>)>(
            "SELECT round, activity FROM activities JOIN trials ON trial = key WHERE id = ?",
        );
        let rows = select.bind(&trial.0).fetch_all(&self.readers).await?;
        Ok(rows.into_iter().map(|(round, Json(activity))| (round, activity)).collect())
    }

    /// `owner` is the id of the trial or the run that `ids` lie in.
    async fn scan(
        &self,
        owner: &str,
        ids: Range<i64>,
        backwards: bool,
        filter: &StepFilter,
        limit: usize,
    ) -> Result<Vec<(TrialId, Step)>> {
        let within = |sql: &mut QueryBuilder<_>, id: &str| {
            sql.push(format!(" WHERE {id} >= ")).push_bind(ids.start);
            sql.push(format!(" AND {id} < ")).push_bind(ids.end);
        };
        let select = |sql: &mut QueryBuilder<_>, id: &str, from: &str| {
            let trial = "(SELECT id FROM trials WHERE key = steps.id >> 32) AS trial";
            sql.push(format!("SELECT {id}, steps.*, {trial} FROM {from}"));
            within(sql, id);
            sql.push(" AND round = coalesce(").push_bind(filter.round).push(", round)");
            let role = filter.role.map(<&str>::from);
            sql.push(" AND role = coalesce(").push_bind(role).push(", role)");
            sql.push(" AND tool IS coalesce(").push_bind(&filter.tool).push(", tool)");
            sql.push(" AND error >= ").push_bind(filter.errors);
        };
        let mut sql = QueryBuilder::default();
        match index::lookup(owner, &filter.search) {
            // Backwards, FTS5 would pass over every later run's entries.
            Some(lookup) if backwards => {
                select(&mut sql, "steps.id", "steps");
                within(sql.push(" AND steps.id IN (SELECT step FROM unindexed"), "step");
                within(sql.push(" UNION ALL SELECT rowid FROM step_text"), "rowid");
                sql.push(" AND step_text MATCH ").push_bind(lookup).push(")");
            }
            Some(lookup) => {
                let indexed = "step_text CROSS JOIN steps ON steps.id = step_text.rowid";
                select(&mut sql, "step_text.rowid", indexed);
                sql.push(" AND step_text MATCH ").push_bind(lookup).push(" UNION ALL ");
                select(&mut sql, "step", "unindexed CROSS JOIN steps ON steps.id = step");
            }
            None => select(&mut sql, "steps.id", "steps"),
        }
        sql.push(if backwards { " ORDER BY 1 DESC" } else { " ORDER BY 1" });

        let (mut rows, mut found) = (sql.build().fetch(&self.readers), Vec::new());
        while found.len() < limit
            && let Some(row) = rows.try_next().await?
        {
            let step = read_step(&row)?;
            if filter.admits(&step) {
                found.push((TrialId(row.try_get("trial")?), step));
            }
        }
        Ok(found)
    }
}

/// The one place where a played step is stored, and so where its secrets are taken out.
pub(crate) async fn insert(
    db: &mut SqliteConnection,
    id: i64,
    round: u32,
    role: Role,
    event: &Event,
) -> Result<()> {
    let event = redacted(event)?;
    let select =
        query_scalar("SELECT activity FROM activities WHERE trial = ? >> 32 AND round = ?");
    let activity: Option<Json<Activity>> =
        select.bind(id).bind(round).fetch_optional(&mut *db).await?;
    let mut activity = activity.unwrap_or_default();
    activity.add(id as u32, role, &event);
    let upsert = query("INSERT OR REPLACE INTO activities VALUES (? >> 32, ?, ?)");
    upsert.bind(id).bind(round).bind(activity).execute(&mut *db).await?;
    query("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?)")
        .bind(id)
        .bind(round)
        .bind(<&str>::from(role))
        .bind(event.tool())
        .bind(event.is_error())
        .bind(now())
        .bind(Json(&event))
        .execute(db)
        .await?;
    Ok(())
}

fn read_step(row: &SqliteRow) -> Result<Step> {
    Ok(Step {
        number: row.try_get::<i64, _>("id")? as u32,
        round: row.try_get("round")?,
        role: row.try_get::<&str, _>("role")?.parse()?,
        at: row.try_get("at")?,
        event: row.try_get::<Json<_>, _>("event")?.0,
    })
}

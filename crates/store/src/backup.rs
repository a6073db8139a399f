//! A backup is the database at one moment. It has no master key, and so no key that can be read.

use std::{fs, io, os::unix::fs::OpenOptionsExt, path::Path};

use anyhow::{Context, Result, ensure};
use sqlx::{
    ConnectOptions, Connection, SqliteExecutor, query, query_scalar, sqlite::SqliteConnectOptions,
};
use tempfile::NamedTempFile;

use crate::{DATABASE, Store, create_folder};

impl Store {
    /// Other processes write on meanwhile. `file` appears whole or not at all.
    pub async fn back_up(&self, file: &Path) -> Result<()> {
        let copy = stand_in(file)?;
        let name = copy.path().to_str().context("its path is not UTF-8")?;
        query("VACUUM INTO ?").bind(name).execute(&self.readers).await?;
        keep(copy, file)
    }

    /// Makes a data folder of a backup. One that has a database is left alone.
    pub async fn restore(backup: &Path, folder: &Path) -> Result<()> {
        let mut backup = fs::File::open(backup)?;
        create_folder(folder)?;
        let (database, log) = (folder.join(DATABASE), folder.join(format!("{DATABASE}-wal")));
        // SQLite would replay another database's log into this one.
        ensure!(!log.exists() || database.exists(), "{} exists already", log.display());
        let mut copy = stand_in(&database)?;
        io::copy(&mut backup, copy.as_file_mut())?;
        let prepare = async {
            let mut db = SqliteConnectOptions::new().filename(copy.path()).connect().await?;
            verify(&mut db).await?;
            // Their leases would otherwise last another minute.
            query("DELETE FROM workers").execute(&mut db).await?;
            anyhow::Ok(db.close().await?)
        };
        prepare.await.context("it is not a whole backup")?;
        keep(copy, &database)
    }

    /// Reads the whole database, and fails if it is damaged.
    pub async fn verify(&self) -> Result<()> {
        verify(&self.readers).await
    }
}

async fn verify(db: impl SqliteExecutor<'_>) -> Result<()> {
    let verdict: String = query_scalar("PRAGMA quick_check(1)").fetch_one(db).await?;
    ensure!(verdict == "ok", verdict);
    Ok(())
}

/// An empty file, for its owner alone, that can be renamed to `file`. Its own name means nothing to
/// a user, and tempfile would add it to errors: so it is opened here, and written by `as_file_mut`.
pub fn beside(file: &Path) -> Result<NamedTempFile> {
    let create =
        |path: &Path| fs::File::options().write(true).create_new(true).mode(0o600).open(path);
    let file = std::path::absolute(file)?;
    Ok(tempfile::Builder::new().make_in(file.parent().context("it names no file")?, create)?)
}

fn stand_in(file: &Path) -> Result<NamedTempFile> {
    ensure!(!file.exists(), "{} exists already", file.display());
    beside(file)
}

fn keep(copy: NamedTempFile, file: &Path) -> Result<()> {
    copy.as_file().sync_all()?;
    copy.persist_noclobber(file).map_err(io::Error::from)?;
    Ok(())
}

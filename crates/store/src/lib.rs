//! The data folder and its SQLite database. No other crate has SQL.

mod backup;
mod blobs;
mod choices;
mod credentials;
mod deltas;
mod endpoints;
mod images;
mod imports;
mod index;
mod keys;
mod lease;
mod line;
mod packs;
mod purge;
mod queue;
mod redact;
mod regrade;
mod revision;
mod rows;
mod runs;
mod shares;
mod steps;
mod submissions;
mod suites;
mod trials;
mod usage;
mod users;
mod workers;

use std::{
    fs,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use domain::{Digest, Timestamp};
use sqlx::{
    SqlSafeStr, Sqlite, SqlitePool, Transaction,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
    sqlite::{
        SqliteAutoVacuum, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions,
        SqliteSynchronous,
    },
};

pub use backup::beside;
pub use credentials::Purpose;
pub use images::PulledImage;
pub use imports::{Arrival, Import, OverQuota};
pub use keys::Keys;
pub use lease::{Lease, LeaseLost, Release};
pub use packs::{Packed, pack};
pub use redact::{Redactor, redact};
pub use revision::Revision;
pub use steps::Cursor;
pub use submissions::{Admission, Submitted};
pub use suites::SuiteStatus;
pub use usage::Caps;
pub use users::Login;
pub use workers::Presence;

const DAY: Timestamp = 24 * 3600 * 1000;

pub const DATABASE: &str = "longhaul.db";
const MIGRATIONS: &[(&str, &str)] = &[
    ("start", include_str!("../../../migrations/0001_start.sql")),
    ("panels_and_imports", include_str!("../../../migrations/0002_panels_and_imports.sql")),
    ("deltas", include_str!("../../../migrations/0003_deltas.sql")),
];

#[derive(Clone)]
pub struct Store {
    folder: Arc<PathBuf>,
    master_key: Arc<PathBuf>,
    label: Arc<str>,
    readers: SqlitePool,
    /// For [`Store::revision`] alone.
    watcher: SqlitePool,
    /// One connection, so that writers queue here and not in SQLite's sleeping busy handler.
    writer: SqlitePool,
}

impl Store {
    /// Creates the folder if need be, and brings its database up to date.
    pub async fn open(folder: &Path) -> Result<Self> {
        let open = async {
            create_folder(folder)?;
            let folder = folder.canonicalize()?;
            // sqlx does not keep two processes from migrating at once.
            let _lock = lock(&folder, "open").await?;
            let options = SqliteConnectOptions::new()
                .filename(folder.join(DATABASE))
                .create_if_missing(true)
                .journal_mode(SqliteJournalMode::Wal)
                .synchronous(SqliteSynchronous::Normal)
                .busy_timeout(Duration::from_secs(60));
            let pool = |size| {
                (SqlitePoolOptions::new().max_connections(size))
                    .test_before_acquire(false)
                    .acquire_timeout(Duration::from_secs(600))
            };
            // So that both files shrink again when a run is deleted.
            let shrinking = options.clone().auto_vacuum(SqliteAutoVacuum::Incremental);
            let shrinking = shrinking.pragma("journal_size_limit", "8000000");
            // A write that outgrows the cache goes to the log twice.
            let writer = pool(1).connect_with(shrinking.pragma("cache_size", "-16000")).await?;
            migrate(&writer).await?;
            let [readers, watcher] =
                [4, 1].map(|size| pool(size).connect_lazy_with(options.clone().read_only(true)));
            let master_key = Arc::new(folder.join("master.key"));
            let label = label(&folder)?.into();
            let folder = Arc::new(folder);
            anyhow::Ok(Self { folder, master_key, label, readers, watcher, writer })
        };
        open.await.with_context(|| format!("cannot open the data folder {}", folder.display()))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Tells this folder's containers from those of any other that shares an engine or a cluster.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// Waits for a lock that all processes on this folder share. Dropping the file frees it.
    pub async fn lock(&self, name: &str) -> Result<fs::File> {
        lock(&self.folder, name).await
    }

    /// Takes the write lock at the start, since another process may share the database.
    async fn begin(&self) -> Result<Transaction<'static, Sqlite>> {
        Ok(self.writer.begin_with("BEGIN IMMEDIATE").await?)
    }
}

fn create_folder(folder: &Path) -> std::io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The path sets a copy apart from its original, and the id a folder from another machine's.
fn label(folder: &Path) -> Result<String> {
    let id = folder.join("id");
    if !id.exists() {
        fs::write(&id, random_id::<16>()?)?;
    }
    Ok(Digest::of([&fs::read(id)?, folder.as_os_str().as_encoded_bytes()].concat()).short())
}

async fn lock(folder: &Path, name: &str) -> Result<fs::File> {
    wait_for(lock_file(folder, name)?, fs::File::try_lock).await
}

fn lock_file(folder: &Path, name: &str) -> Result<fs::File> {
    fs::create_dir_all(folder.join("locks"))?;
    Ok(fs::File::create(folder.join("locks").join(name))?)
}

async fn wait_for(
    file: fs::File,
    try_lock: fn(&fs::File) -> Result<(), fs::TryLockError>,
) -> Result<fs::File> {
    // Polled, since a thread that blocks on the lock could not be cancelled.
    loop {
        match try_lock(&file) {
            Err(fs::TryLockError::WouldBlock) => {
                tokio::time::sleep(Duration::from_millis(20)).await
            }
            result => return Ok(result.map(|()| file)?),
        }
    }
}

async fn migrate(writer: &SqlitePool) -> Result<()> {
    let migrations = MIGRATIONS.iter().zip(1..).map(|(&(name, sql), version)| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    match Migrator::with_migrations(migrations.collect()).run(writer).await {
        Err(MigrateError::VersionMissing(_)) => anyhow::bail!("a newer Longhaul has written to it"),
        result => Ok(result?),
    }
}

pub fn now() -> Timestamp {
    jiff::Timestamp::now().as_millisecond()
}

/// Random hexadecimal digits, two for each byte.
fn random_id<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)?;
    Ok(hex::encode(bytes))
}

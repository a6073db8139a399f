//! The `longhaul` binary, run as its users run it.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

/// The program, with a data folder of its own.
pub struct Program {
    binary: PathBuf,
    folder: TempDir,
    pub env: Vec<(&'static str, String)>,
}

/// A command that has ended.
pub struct Ended {
    pub status: Option<i32>,
    /// `Null` if it printed none.
    pub json: Value,
    pub stderr: String,
}

impl Program {
    pub fn new(binary: impl Into<PathBuf>) -> Result<Self> {
        Ok(Self { binary: binary.into(), folder: tempfile::tempdir()?, env: Vec::new() })
    }

    /// The working directory, for files of the caller's own.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn data(&self) -> PathBuf {
        self.folder().join("data")
    }

    /// `words` is split at spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(words.split_whitespace()).arg("--data").arg(self.data());
        command.current_dir(self.folder()).envs(self.env.clone()).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, words: &str) -> Result<Child> {
        Ok(self.command(words).arg("--json").spawn()?)
    }

    pub async fn attempt(&self, words: &str) -> Result<Ended> {
        Ended::wait(self.spawn(words)?).await
    }

    /// What a command that must succeed printed.
    pub async fn json(&self, words: &str) -> Result<Value> {
        let ended = self.attempt(words).await?;
        ensure!(ended.status == Some(0), "`{words}` failed: {}", ended.stderr);
        Ok(ended.json)
    }

    /// Starts a server on a free port, and gives its URL.
    pub async fn serve(&self, options: &str) -> Result<(Child, String)> {
        self.start(options, |server| {
            server.env("LONGHAUL_LOG", "warn,sqlx=error").stderr(Stdio::inherit())
        })
        .await
    }

    /// The same, with its log kept for [`Ended::wait`].
    pub async fn serve_logging(&self, options: &str) -> Result<(Child, String)> {
        self.start(options, |server| server).await
    }

    async fn start(
        &self,
        options: &str,
        prepare: fn(&mut Command) -> &mut Command,
    ) -> Result<(Child, String)> {
        let mut command = self.command(&format!("serve --json --listen 127.0.0.1:0 {options}"));
        let mut server = prepare(&mut command).spawn()?;
        let stdout = BufReader::new(server.stdout.take().context("no pipe")?);
        let line = stdout.lines().next_line().await?.context("the server did not start")?;
        let url = serde_json::from_str::<Value>(&line)?["url"].as_str().map(String::from);
        Ok((server, url.context("the server gave no URL")?))
    }
}

impl Ended {
    pub async fn wait(child: Child) -> Result<Self> {
        let output = child.wait_with_output().await?;
        Ok(Self {
            status: output.status.code(),
            json: serde_json::from_slice(&output.stdout).unwrap_or_default(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        })
    }
}

/// Runs a shell script that must succeed, and gives what it printed.
pub async fn shell(folder: &Path, script: &str) -> Result<String> {
    let output = Command::new("bash").args(["-ec", script]).current_dir(folder).output().await?;
    ensure!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

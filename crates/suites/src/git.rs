//! A task's history from a git repository.

use std::{collections::HashMap, fs, path::Path, process::Stdio};

use anyhow::{Context, Result, ensure};
use domain::{File, FileKind, History, Tree, is_plain_path};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
};

const MAX_COMMITS: usize = 10_000;
/// Of files, in all commits together. Each is held in memory, however little it changes.
const MAX_CHANGES: usize = 1_000_000;

/// The base, then each commit on the way to the oracle by first parents.
pub async fn history(source: &str, base: &str, oracle: &str) -> Result<History> {
    let clone = tempfile::tempdir()?;
    let mut repository = Path::new(source);
    if !repository.is_dir() {
        repository = clone.path();
        git(repository, &["clone", "--mirror", "--template=", "--", source, "."]).await?;
    }
    let (base, oracle) = (commit(repository, base).await?, commit(repository, oracle).await?);
    states(repository, &span(repository, &base, &oracle).await?, |_| true).await
}

/// The ids of the commits from the base to the oracle.
pub async fn span(repository: &Path, base: &str, oracle: &str) -> Result<Vec<String>> {
    let is_ancestor = git(repository, &["merge-base", "--is-ancestor", base, oracle]).await;
    ensure!(is_ancestor.is_ok() && base != oracle, "the base must be an ancestor of the oracle");
    let span = format!("{base}..{oracle}");
    let later = git(repository, &["rev-list", "--first-parent", "--reverse", &span]).await?;
    ensure!(later.lines().count() <= MAX_COMMITS, "the span has over {MAX_COMMITS} commits");
    Ok([base].into_iter().chain(later.lines()).map(Into::into).collect())
}

/// The files at each commit whose paths `keep` accepts.
pub async fn states(
    repository: &Path,
    commits: &[String],
    keep: fn(&str) -> bool,
) -> Result<History> {
    let nothing = git(repository, &["hash-object", "-t", "tree", "--stdin"]).await?;
    let (mut previous, mut tree) = (nothing.trim(), Tree::default());
    let (mut history, mut objects) = (History::default(), Objects::open(repository)?);
    let (mut changes, mut bytes) = (0, 0);
    for commit in commits {
        let named = || format!("the commit {commit:.12}");
        let diff = diff(repository, previous, commit).await.with_context(named)?;
        changes += diff.matches('\0').count() / 2;
        ensure!(changes <= MAX_CHANGES, "its commits change over {MAX_CHANGES} files in all");
        let before = touched(&tree, &diff);
        let mut fields = diff.split('\0');
        while let (Some(record), Some(path)) = (fields.next(), fields.next()) {
            let kind = match record.split(' ').nth(1) {
                Some("100644") => Some(FileKind::Plain),
                Some("100755") => Some(FileKind::Executable),
                Some("120000") => Some(FileKind::Link),
                _ => None, // Deleted, or a submodule.
            };
            match kind.zip(record.split(' ').nth(3)).filter(|_| is_checked_out(path) && keep(path))
            {
                Some((kind, id)) => tree.insert(path, objects.file(kind, id).await?),
                None => tree.remove(path),
            }
        }
        let after = touched(&tree, &diff);
        // Copies share their memory here, but not on their way into a container.
        let size = |tree: &Tree| tree.iter().map(|(_, file)| file.data.len() as u64).sum::<u64>();
        bytes = bytes + size(&after) - size(&before);
        let fits = crate::check_files(tree.iter().len()).and(crate::check_size(bytes));
        fits.with_context(named)?;
        history.push(&commit[..12], &before, &after);
        previous = commit;
    }
    Ok(history)
}

/// Git holds a whole diff in memory, and a few shared folders can name a billion files. Its list of
/// them outgrows the limit on one allocation at about two million.
async fn diff(repository: &Path, old: &str, new: &str) -> Result<String> {
    let mut diff = command(repository, &["diff-tree", "-r", "-z", "--no-renames", old, new]);
    let diff = output(diff.env("GIT_ALLOC_LIMIT", "16m").env("LC_ALL", "C"), "").await;
    if diff.as_ref().is_err_and(|error| error.to_string().contains("over limit")) {
        crate::check_files(usize::MAX)?;
    }
    diff
}

/// The files that a diff names, so that a commit costs no more than it changes.
fn touched(tree: &Tree, diff: &str) -> Tree {
    let paths = diff.split('\0').skip(1).step_by(2);
    paths.filter_map(|path| Some((path, tree.get(path)?.clone()))).collect()
}

/// A tree can hold a `.git`, whose configuration would make git run a command.
pub fn is_checked_out(path: &str) -> bool {
    is_plain_path(path) && !path.split('/').any(|part| part.eq_ignore_ascii_case(".git"))
}

/// Makes `folder` a bare clone, unless an earlier command has.
pub async fn clone_once(url: &str, folder: &Path, options: &[&str]) -> Result<()> {
    if !folder.exists() {
        let draft = folder.with_extension("draft");
        let _ = fs::remove_dir_all(&draft);
        fs::create_dir_all(&draft)?;
        let clone = [&["clone", "-q", "--bare", "--template="], options, &["--", url, "."]];
        git(&draft, &clone.concat()).await?;
        fs::rename(draft, folder)?;
    }
    Ok(())
}

/// Puts the files of one revision in an empty `folder`, and gives its commit.
pub async fn check_out(folder: &Path, url: &str, revision: &str) -> Result<String> {
    let local = Path::new(url).canonicalize().map(|path| path.to_string_lossy().into_owned());
    let url = local.as_deref().unwrap_or(url);
    git(folder, &["init", "-q", "--template="]).await?;
    git(folder, &["fetch", "-q", "--depth=1", "--", url, revision]).await?;
    git(folder, &["-c", "core.autocrlf=false", "checkout", "-q", "FETCH_HEAD"]).await?;
    git(folder, &["rev-parse", "HEAD"]).await
}

pub async fn commit(repository: &Path, name: &str) -> Result<String> {
    let find = ["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")];
    let id = git(repository, &find).await.with_context(|| format!("no commit {name:?}"))?;
    Ok(id.trim().into())
}

fn command(repository: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.current_dir(repository).args(arguments).env("GIT_TERMINAL_PROMPT", "0");
    // A repository's own configuration can name programs for these two to run.
    command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_CONFIG_PARAMETERS", "'core.fsmonitor=false'");
    command.kill_on_drop(true);
    command
}

pub async fn git(repository: &Path, arguments: &[&str]) -> Result<String> {
    git_with_input(repository, arguments, "").await
}

pub async fn git_with_input(repository: &Path, arguments: &[&str], input: &str) -> Result<String> {
    output(&mut command(repository, arguments), input).await
}

async fn output(command: &mut Command, input: &str) -> Result<String> {
    // Git would otherwise flush after each line of its input.
    command.env("GIT_FLUSH", "0").stdin(Stdio::piped());
    let git = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut git = git.context("cannot run git")?;
    let mut pipe = git.stdin.take().context("no pipe to git")?;
    let write = async move { pipe.write_all(input.as_bytes()).await };
    // If git stops reading, its status says why.
    let output = tokio::join!(write, git.wait_with_output()).1?;
    let cause = String::from_utf8_lossy(&output.stderr);
    let name = command.as_std().get_args().next().unwrap_or_default();
    ensure!(output.status.success(), "git {}: {}", name.display(), cause.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Reads objects as they are stored. `git archive` would apply the repository's attributes.
pub struct Objects {
    _git: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    seen: HashMap<String, File>,
    bytes: u64,
}

impl Objects {
    pub fn open(repository: &Path) -> Result<Self> {
        let mut command = command(repository, &["cat-file", "--batch"]);
        let mut git = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = git.stdin.take().zip(git.stdout.take()).context("no pipes to git")?;
        Ok(Self { _git: git, input, output: BufReader::new(output), seen: [].into(), bytes: 0 })
    }

    async fn file(&mut self, kind: FileKind, id: &str) -> Result<File> {
        if let Some(file) = self.seen.get(id).filter(|file| file.entry.kind == kind) {
            return Ok(file.clone());
        }
        let data = self.read(id).await?;
        self.bytes += data.len() as u64;
        crate::check_size(self.bytes)?;
        Ok(self.seen.entry(id.into()).insert_entry(File::new(kind, data)).get().clone())
    }

    pub async fn read(&mut self, id: &str) -> Result<Vec<u8>> {
        self.input.write_all(format!("{id}\n").as_bytes()).await?;
        let mut header = String::new();
        self.output.read_line(&mut header).await?;
        let size = header.split_whitespace().nth(2).and_then(|size| size.parse::<usize>().ok());
        let size = size.with_context(|| format!("the repository lacks the object {id}"))?;
        crate::check_size(size as u64)?;
        let mut data = vec![0; size + 1];
        self.output.read_exact(&mut data).await?;
        data.pop();
        Ok(data)
    }
}

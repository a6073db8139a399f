//! Searches that show every result or none, since part of a list misleads.

use std::time::Duration;

use sandbox::{Sandbox, quote};

use super::{Problem, Word, document::numbered, files, output::clip};

pub const MAX_RESULTS: usize = 50;

pub(super) async fn contents(
    sandbox: &mut Sandbox,
    Word(term): Word,
    folder: Option<Word>,
    time: Duration,
) -> Result<String, Problem> {
    let counts = r"sed -n 's/:\([1-9][0-9]*\)$/ (\1)/p'";
    let grep = format!("-exec grep -IHcF -e {} {{}} + 2>/dev/null | {counts}", quote(&term));
    let found = walk(sandbox, folder, &grep, time).await?;
    list("Files that hold the term, and on how many lines", found)
}

pub(super) async fn names(
    sandbox: &mut Sandbox,
    Word(name): Word,
    folder: Option<Word>,
    time: Duration,
) -> Result<String, Problem> {
    let test = format!("-name {} -print 2>/dev/null", quote(&name));
    list("Files with that name", walk(sandbox, folder, &test, time).await?)
}

pub(super) async fn lines(
    sandbox: &mut Sandbox,
    Word(term): Word,
    path: &str,
) -> Result<String, Problem> {
    let document = files::read(sandbox, path).await?;
    let found = (document.lines().zip(1..))
        .filter(|(line, _)| String::from_utf8_lossy(line).contains(&term))
        .map(|(line, number)| numbered(number, line));
    let title = format!("Lines of {} that hold the term", files::relative(path, sandbox.folder()));
    list(&title, found.take(MAX_RESULTS + 1).collect())
}

/// Applies the end of a `find` command to the files beneath a folder, outside hidden folders.
async fn walk(
    sandbox: &mut Sandbox,
    folder: Option<Word>,
    action: &str,
    time: Duration,
) -> Result<Vec<String>, Problem> {
    let folder = quote(&files::resolve(sandbox, &folder.unwrap_or(Word(".".into()))));
    let script = format!(
        r#"d={folder}
        [ -d "$d" ] || {{ echo "$d is not a folder. For one file, use search_file."; exit 1; }}
        find -H "$d" -mindepth 1 -type d -name '.*' -prune -o -type f {action} | head -n {}"#,
        MAX_RESULTS + 1,
    );
    let text = files::succeeded(files::tool(sandbox, &script, &[], time).await?, time)?.text();
    let paths = text.lines().map(|line| clip(files::relative(line, sandbox.folder()).as_bytes()));
    let mut paths: Vec<_> = paths.collect();
    paths.sort();
    Ok(paths)
}

fn list(title: &str, results: Vec<String>) -> Result<String, Problem> {
    match results.len() {
        0 => Ok(format!("{title}: none. Try a shorter one, or look elsewhere.")),
        1..=MAX_RESULTS => Ok(format!("{title}:\n{}", results.join("\n"))),
        _ => Err(format!("There are over {MAX_RESULTS} results. Narrow the search.").into()),
    }
}

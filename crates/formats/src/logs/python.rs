//! pytest as each repository's names need it read, and Django's and SymPy's own runners.

use domain::Broken;

use super::parsers::{Results, pattern};

const STATUSES: [&str; 5] = ["PASSED", "FAILED", "SKIPPED", "ERROR", "XFAIL"];

/// The status that starts a line of pytest's summary, and the rest of that line.
fn summary(line: &str) -> Option<(&str, &str)> {
    let (status, rest) = line.split_once(char::is_whitespace)?;
    let first = rest.split_whitespace().next()?;
    // `SKIPPED [2] file:line` names no test. `PASSED [100%]` names none either, but is listed.
    let count = first.strip_prefix('[').and_then(|word| word.strip_suffix(']'));
    let skips = status == "SKIPPED" && count.is_some_and(|count| count.parse::<u64>().is_ok());
    (STATUSES.contains(&status) && !skips).then_some((status, rest))
}

/// A name ends at its first space.
fn first_words(log: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = log.lines().filter_map(summary);
    lines.filter_map(|(status, rest)| Some((rest.split_whitespace().next()?, status)))
}

pub fn pytest(log: &str, results: &mut Results) -> Result<(), Broken> {
    first_words(log).try_for_each(|(name, status)| results.record(name, status))
}

pub fn matplotlib(log: &str, results: &mut Results) -> Result<(), Broken> {
    pytest(&log.replace("MouseButton.LEFT", "1").replace("MouseButton.RIGHT", "3"), results)
}

/// A parameter that is an absolute path keeps only its last part.
pub fn pytest_options(log: &str, results: &mut Results) -> Result<(), Broken> {
    let shorten = |name: &str| {
        let (test, rest) = name.split_once('[')?;
        let (option, _) = rest.rsplit_once(']')?;
        let path = option.starts_with('/') && !option.starts_with("//") && !option.contains('*');
        Some(format!("{test}[{}]", if path { &option[option.rfind('/')?..] } else { option }))
    };
    first_words(log).try_for_each(|(name, status)| {
        results.record(shorten(name).as_deref().unwrap_or(name), status)
    })
}

/// A name keeps its spaces, and its status may follow it.
pub fn pytest_v2(log: &str, results: &mut Results) -> Result<(), Broken> {
    let noise = pattern(r"\[\d+m|[\x01-\x1f]");
    for line in log.lines() {
        let line = noise.replace_all(line, "");
        let result = if line.starts_with("FAILED") {
            summary(line.split_once(" - ").map_or(&line, |(result, _message)| result))
        } else if STATUSES.iter().any(|status| line.starts_with(status)) {
            summary(&line)
        } else {
            let last = line.rsplit_once(char::is_whitespace);
            last.filter(|(name, status)| STATUSES.contains(status) && !name.trim().is_empty())
                .map(|(name, status)| (status, name))
        };
        if let Some((status, name)) = result {
            results.record(&name.split_whitespace().collect::<Vec<_>>().join(" "), status)?;
        }
    }
    Ok(())
}

pub fn seaborn(log: &str, results: &mut Results) -> Result<(), Broken> {
    for line in log.lines() {
        let mut words = line.split_whitespace();
        let (Some(first), Some(second)) = (words.next(), words.next()) else { continue };
        if line.starts_with("FAILED") {
            results.record(second, "FAILED")?;
        } else if line.contains(" PASSED ") {
            if second == "PASSED" {
                results.record(first, second)?;
            }
        } else if line.starts_with("PASSED") {
            results.record(second, "PASSED")?;
        }
    }
    Ok(())
}

/// `name ... status`, where the name may be a docstring and a test's output may delay its `ok`.
pub fn django(log: &str, results: &mut Results) -> Result<(), Broken> {
    // Two listed tests whose own output runs into their line.
    const VERSION: &str = "--version is equivalent to version";
    const MIGRATION: &str = "Applying sites.0002_alter_domain_unique...";

    let (mut latest, mut interrupted, mut previous) = (None, None, "");
    let mut failed = false;
    for line in log.lines().map(str::trim) {
        if line.contains(VERSION) {
            results.record(VERSION, "ok")?;
        }
        if let Some((name, rest)) = line.split_once(" ... ") {
            (latest, failed) = (Some(name), matches!(rest, "FAIL" | "ERROR"));
        }
        // The runner's own start-up report can land between a test and its `ok`.
        if let Some((name, _)) = line.split_once(" ... Testing against Django installed in ") {
            interrupted.get_or_insert(name);
        }
        if let Some((name, "ok" | "OK" | " OK")) = line.rsplit_once(" ... ") {
            let rest = name.strip_prefix(MIGRATION).filter(|s| s.starts_with("test_no_migrations"));
            results.record(rest.unwrap_or(name), "ok")?;
        }
        if let Some((name, _reason)) = line.split_once(" ... skipped") {
            results.record(name, "SKIPPED")?;
        }
        if let Some((name, status @ ("FAIL" | "ERROR"))) = line.rsplit_once(" ... ") {
            results.record(name, status)?;
        }
        if let Some((status @ ("FAIL" | "ERROR"), _)) = line.split_once(':')
            && let Some(name) = line.split_whitespace().nth(1)
        {
            results.record(name, status)?;
        }
        // A traceback's `ok = check()` must not pass the test that has just failed.
        if let Some(name) = latest.filter(|_| line == "ok" || line.starts_with("ok") && !failed) {
            results.record(name, "ok")?;
        }
        if let Some(name) =
            interrupted.take_if(|_| line == "ok" && previous.ends_with(" silenced)."))
        {
            results.record(name, "ok")?;
        }
        previous = line;
    }
    Ok(())
}

pub fn sympy(log: &str, results: &mut Results) -> Result<(), Broken> {
    for line in log.lines() {
        // The banner above a traceback: `____ file.py:test ____`.
        let inner = line.split_once(' ').and_then(|(_, rest)| rest.rsplit_once(' '));
        if let Some((name, _)) = inner.filter(|(name, _)| name.contains(".py:")) {
            results.record(name, "F")?;
        }
        if let Some((rest, status @ ("ok" | "F" | "E"))) = line.trim().rsplit_once(' ')
            && let Some(name) = rest.split_whitespace().next()
            && name.starts_with("test_")
        {
            results.record(name, status)?;
        }
    }
    Ok(())
}

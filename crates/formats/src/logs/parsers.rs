//! The table of parsers, and what they share.

use std::collections::BTreeMap;

use domain::{Broken, TestOutcome};
use regex::Regex;

use super::{python, reporters};

pub enum Parser {
    /// Patterns with the groups `name` and `status`, each tried on every trimmed line.
    Lines(&'static [&'static str]),
    /// For output in which a line does not speak for itself.
    Code(fn(&str, &mut Results) -> Result<(), Broken>),
}

/// `command` runs the tests. It tells the runner where one repository has used two.
pub fn find(name: &str, command: &str) -> Option<Parser> {
    use Parser::{Code, Lines};
    Some(match name {
        "pytest" | "astroid" | "flask" | "marshmallow" | "pvlib" | "pyvista" | "sqlfluff"
        | "xarray" => Code(python::pytest),
        "pytest_options" | "pydicom" | "pylint" | "requests" => Code(python::pytest_options),
        "pytest_v2" | "astropy" | "scikit" | "sphinx" => Code(python::pytest_v2),
        "matplotlib" => Code(python::matplotlib),
        "seaborn" => Code(python::seaborn),
        "django" => Code(python::django),
        "sympy" => Code(python::sympy),

        "ant" => Lines(&[r"^\[junit\]\s+\[(?<status>PASS|FAIL|ERR)\]\s+(?<name>.+)"]),
        "cargo" => Lines(&[r"^test\s+(?<name>\S+)\s+\.{3}\s+(?<status>ok|FAILED)$"]),
        "cucumber" => Lines(&[r"^(?<name>.*) \.+(?<status>[.F])"]),
        "doctest" => Code(reporters::doctest),
        "googletest" => Lines(&[r"^.*\[\s*(?<status>OK|FAILED)\s*\]\s(?<name>.*)\s\(.*\)$"]),
        "gotest" => Lines(&[r"^--- (?<status>PASS|FAIL|SKIP): (?<name>.+) \(.+\)$"]),
        "gradle_custom" => Code(reporters::gradle),
        "jest" => Lines(&[r"^(?<status>[✓✕○])\s+(?<name>.+?)(\s+\(\d+\s*m?s\))?$"]),
        "jest_json" => Lines(&[r"^\[(?<status>PASSED|FAILED)\]\s(?<name>.+)"]),
        "jq" => Lines(&[r"^(?<status>PASS|FAIL):\s(?<name>.+)"]),
        "karma" => Code(reporters::karma),
        "maven" => Code(reporters::maven),
        "micropython_test" => Lines(&[r"^(?<status>pass|FAIL|skip)\s+(?<name>.+)"]),
        "minitest" => Lines(&[
            r"^(?<name>.+)\. .*=.*(?<status>[.FE])",
            // Or the point in a skipped test's duration would be read as its pass.
            r"^(?<name>.+)\. .*= (?<status>S)$",
        ]),
        "phpunit" => Code(reporters::phpunit),
        "redis" => Lines(&[
            r"^\[(?<status>ok|skip|ignore)\]:\s(?<name>.+?)(\s\(\d+\s*m?s\))?$",
            r"^\[(?<status>err)\]:\s(?<name>.+?)(\s+in\s+\S+)?(\s\(\d+\s*m?s\))?$",
        ]),
        "rspec_transformed_json" => Lines(&[r"^(?<name>.+) - (?<status>passed|failed)"]),
        "ruby_unit" => Lines(&[r"^(test: )?(?<name>.+):\s+(?<status>\.|[EFO]\b)"]),
        "tap" => Lines(&[r"^(?<status>ok|not ok) \d+ (?<name>.+)"]),
        "vitest" => Lines(&[r"^(?<status>[✓×↓])\s(?<name>.+?)(\s(\d+\s*m?s?|\[skipped\]))?$"]),

        "immutable_js" => find(if command.contains("--json") { "jest_json" } else { "jest" }, "")?,
        "jekyll" => find(if command.contains("cucumber") { "cucumber" } else { "minitest" }, "")?,
        _ => return None,
    })
}

/// Every runner's words for an outcome. Each parser decides which of them it looks for.
fn outcome(status: &str) -> Option<TestOutcome> {
    Some(match status {
        "PASSED" | "PASS" | "passed" | "pass" | "SUCCESS" | "OK" | "ok" | "." | "✓" | "✔" => {
            TestOutcome::Passed
        }
        "FAILED" | "FAIL" | "failed" | "FAILURE" | "not ok" | "err" | "F" | "✕" | "✖" | "✘"
        | "×" => TestOutcome::Failed,
        "SKIPPED" | "SKIP" | "skip" | "ignore" | "O" | "S" | "○" | "↓" | "↩" => {
            TestOutcome::Skipped
        }
        "ERROR" | "ERR" | "E" => TestOutcome::Error,
        "XFAIL" => TestOutcome::Xfailed,
        _ => return None,
    })
}

impl Parser {
    pub fn read(&self, log: &str) -> Result<BTreeMap<String, TestOutcome>, Broken> {
        let mut results = Results { outcomes: BTreeMap::new(), room: Results::ROOM };
        match self {
            Self::Code(read) => read(log, &mut results)?,
            Self::Lines(patterns) => {
                let patterns: Vec<_> = patterns.iter().copied().map(pattern).collect();
                for line in log.lines().map(str::trim) {
                    for found in patterns.iter().filter_map(|pattern| pattern.captures(line)) {
                        results.record(&found["name"], &found["status"])?;
                    }
                }
            }
        }
        Ok(results.outcomes)
    }
}

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the parsers' patterns are valid")
}

pub struct Results {
    outcomes: BTreeMap<String, TestOutcome>,
    room: usize,
}

impl Results {
    /// A heading is repeated in the name of each test under it, so without a limit on the bytes
    /// of all names a small log could take any amount of time and memory.
    const ROOM: usize = 128 << 20;
    /// About what an entry takes beside its name.
    const ENTRY: usize = 64;

    /// A later result replaces an earlier one. A status that is no runner's word is no result.
    pub fn record(&mut self, name: &str, status: &str) -> Result<(), Broken> {
        if let Some(outcome) = outcome(status) {
            self.room = self.room.checked_sub(name.len() + Self::ENTRY).ok_or(Broken::Flood)?;
            self.outcomes.insert(name.into(), outcome);
        }
        Ok(())
    }
}

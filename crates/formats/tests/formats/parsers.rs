//! `logs/` holds real runners' output, but for the two files named `written`. `expected.json` is
//! what the `swebench` package read in each.

use std::{collections::BTreeMap, fs, path::Path};

use domain::{
    Instance,
    TestOutcome::{self, Error, Failed, Passed, Skipped, Xfailed},
};
use formats::logs::{grade, has_parser};

use crate::{instance, log};

type Statuses = BTreeMap<String, String>;

/// Each parser with a log, and the package's statuses.
fn fixtures() -> Vec<(String, String, Statuses)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/logs");
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let expected: BTreeMap<String, BTreeMap<String, Statuses>> =
        serde_json::from_str(&read("expected.json")).unwrap();
    let cases = expected.into_iter().flat_map(|(name, parsers)| {
        let log = read(&name);
        parsers.into_iter().map(move |(parser, statuses)| (parser, log.clone(), statuses))
    });
    cases.collect()
}

#[test]
fn real_logs_are_read_as_the_package_reads_them() {
    for (parser, log, statuses) in fixtures() {
        let expected = statuses.into_iter().map(|(test, status)| {
            let outcome = match &*status {
                "PASSED" if parser == "minitest" && test.ends_with("skipped") => Skipped,
                "PASSED" => Passed,
                "XFAIL" => Xfailed,
                "SKIPPED" => Skipped,
                _ => Failed,
            };
            (test, outcome)
        });
        let expected = BTreeMap::from_iter(expected);
        for log in [log.replace('\n', "\r\n"), log] {
            let mut outcomes = grade(&instance(&parser, &[], &[]), &log).unwrap().outcomes;
            outcomes.values_mut().filter(|it| **it == Error).for_each(|it| *it = Failed);
            assert_eq!(outcomes, expected, "{parser}");
        }
    }
}

#[test]
fn a_damaged_log_never_passes_a_test_that_it_does_not_name() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (parser, log, statuses) in fixtures() {
        let tests = Vec::from_iter(statuses.keys().map(String::as_str).chain(["absent ["]));
        for _ in 0..10 {
            let mut damaged = Vec::from_iter(log.chars());
            for _ in 0..5 {
                let at = rng.usize(..damaged.len());
                let noise = rng.choice(["", " ", "\n", "é", "✔", "[", " ... "]).unwrap();
                damaged.splice(at..=at, noise.chars());
            }
            let task = instance(&parser, &tests, &[]);
            let Ok(graded) = grade(&task, &String::from_iter(damaged)) else { continue };
            assert!(!graded.succeeded.contains("absent ["));
            assert!(graded.succeeded.iter().all(|test| graded.outcomes[test] <= Xfailed));
        }
    }
}

fn check(task: &Instance, output: &str, expected: &[(&str, TestOutcome)]) {
    let outcomes = grade(task, &log(output, 0)).unwrap().outcomes;
    let outcomes = Vec::from_iter(outcomes.iter().map(|(test, &outcome)| (&**test, outcome)));
    assert_eq!(outcomes, expected, "{}", task.log_parser);
}

#[test]
fn other_output_may_come_between_a_test_and_its_result() {
    let interrupted = "a ... Testing against Django installed in '/x'\nLoading ... done\n\
                       System check identified no issues (0 silenced).\nok";
    let cases: [(_, _, &[_]); 5] = [
        ("django", interrupted, &[("Loading", Passed), ("a", Passed)]),
        ("django", "a ... FAIL\nTraceback:\n    ok = check()", &[("a", Failed)]),
        ("gradle_custom", "Sum > adds\nWARNING: old\n PASSED", &[("Sum > adds", Passed)]),
        (
            "maven",
            "-Dtest=a\n-Dtest=b\nBUILD FAILURE\nBUILD SUCCESS",
            &[("a", Failed), ("b", Passed)],
        ),
        ("pytest", "PASSED    [100%]\nSKIPPED [2] a.py:1: later", &[("[100%]", Passed)]),
    ];
    for (parser, output, expected) in cases {
        check(&instance(parser, &[], &[]), output, expected);
    }
}

#[test]
fn the_test_command_tells_which_of_two_runners_a_task_uses() {
    let cases = [
        ("jekyll", "cucumber features", "a ..."),
        ("jekyll", "ruby test.rb", "a.  = 0.01 s = ."),
        ("immutable_js", "jest --json", "[PASSED] a"),
        ("immutable_js", "jest --verbose", "  ✓ a (1 ms)"),
    ];
    for (parser, command, output) in cases {
        let eval_script = format!("# cucumber --json\n{}", log(command, 0));
        check(&Instance { eval_script, ..instance(parser, &[], &[]) }, output, &[("a", Passed)]);
    }
}

#[test]
fn every_parser_that_the_datasets_name_is_known() {
    let named = "ant astroid astropy cargo django doctest flask googletest gotest gradle_custom \
                 immutable_js jekyll jest jq karma marshmallow matplotlib maven micropython_test \
                 phpunit pvlib pydicom pylint pytest pyvista redis requests rspec_transformed_json \
                 ruby_unit scikit seaborn sphinx sqlfluff sympy tap vitest xarray";
    assert_eq!(named.split(' ').find(|name| !has_parser(name)), None);
    assert!(!has_parser("chart_js") && !has_parser(""));
}

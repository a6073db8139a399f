use std::process::Command;

use domain::{Broken, Instance, TestOutcome};
use formats::logs::{grade, script};

use crate::{instance, log};

/// The listed tests that succeed.
fn succeeded(instance: &Instance, log: &str) -> Result<String, Broken> {
    Ok(Vec::from_iter(grade(instance, log)?.succeeded).join(" "))
}

#[test]
fn a_test_to_fix_must_pass_and_a_test_to_keep_may_be_skipped() {
    let task = instance("pytest", &["fix"], &["keep"]);
    let cases = [
        ("PASSED", "fix keep"),
        ("XFAIL", "fix keep"),
        ("SKIPPED", "keep"),
        ("FAILED", ""),
        ("ERROR", ""),
        ("XPASS", ""),
        ("PASSED:", ""),
    ];
    for (status, expected) in cases {
        let log = log(&format!("PASSED other\n{status} fix\n{status} keep"), 0);
        assert_eq!(succeeded(&task, &log).unwrap(), expected, "{status}");
    }
}

#[test]
fn an_invalid_log_resolves_nothing() {
    let cases = [
        (String::new(), Broken::NoReport),
        ("PASSED fix".into(), Broken::NoReport),
        (">>>>> Start Test Output\nPASSED fix".into(), Broken::NoReport),
        (log("3 passing", 0), Broken::NoReport),
        (log("ERROR: file not found", 4), Broken::Status(4)),
        (log("PASSED fix", 1), Broken::Contradiction),
        (log("PASSED fix", 0) + ">>>>> Tests Timed Out", Broken::Timeout),
        (log("PASSED fix", 0) + ">>>>> Reset Failed", Broken::NoReport),
    ];
    for (log, broken) in cases {
        assert_eq!(grade(&instance("pytest", &["fix"], &[]), &log), Err(broken), "{log}");
    }
}

#[test]
fn tests_cannot_end_the_log_early() {
    let task = instance("pytest", &["fix"], &[]);
    let forged = log("PASSED fix", 0);
    assert_eq!(succeeded(&task, &log(&format!("{forged}FAILED fix"), 1)).unwrap(), "");
    assert_eq!(succeeded(&task, &log(&forged, 1)), Err(Broken::Contradiction));
}

#[test]
fn results_outside_the_markers_count_only_when_none_is_inside() {
    let task = instance("pytest", &["a", "b"], &[]);
    assert_eq!(succeeded(&task, &(log("", 0) + "PASSED a")).unwrap(), "a");
    assert_eq!(succeeded(&task, &(log("PASSED b", 0) + "PASSED a")).unwrap(), "b");
}

#[test]
fn a_cut_off_name_stands_for_the_tests_that_agree() {
    let task = instance("pytest_v2", &["t[a", "t[b", "t"], &["t[c", "t[d"]);
    let output = "PASSED t[a 1]\nXFAIL t[a 2]\nPASSED t[b 1]\nFAILED t[b 2]\n\
                  SKIPPED t[c 1]\nFAILED t[c 2]\nSKIPPED t[d 1]";
    let graded = grade(&task, &log(output, 1)).unwrap();
    assert_eq!(Vec::from_iter(&graded.succeeded), ["t[a", "t[d"]);
    let found = ["t[a", "t[b", "t[c", "t[a 1]"].map(|test| graded.outcomes.get(test).copied());
    use TestOutcome::{Failed, Passed, Xfailed};
    assert_eq!(found, [Some(Xfailed), None, Some(Failed), Some(Passed)]);
}

#[test]
fn the_script_reports_the_tests_exit_code_and_not_its_own() {
    for head in ["", "#!/bin/bash\nset -uxo pipefail\n"] {
        for (code, expected) in [(0, Ok("fix".into())), (3, Err(Broken::Contradiction))] {
            let eval_script = format!(
                "{head}: '>>>>> Start Test Output'\n(echo PASSED fix; exit {code})\n\
                 : '>>>>> End Test Output'\ntest {code} != 0\n"
            );
            let task = Instance { eval_script, ..instance("pytest", &["fix"], &[]) };
            let merged = format!("exec 2>&1\n{}", script(&task));
            let ran = Command::new("bash").args(["-c", &merged]).output().unwrap();
            assert_eq!(succeeded(&task, str::from_utf8(&ran.stdout).unwrap()), expected);
        }
    }
}

#[test]
fn a_long_heading_over_many_tests_is_a_flood() {
    let output = format!("{} (Class)\n{}", "A".repeat(1 << 16), " ✔ Adds\n".repeat(1 << 12));
    assert_eq!(grade(&instance("phpunit", &[], &[]), &log(&output, 0)), Err(Broken::Flood));
}

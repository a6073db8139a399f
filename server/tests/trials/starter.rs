//! A newcomer's first start: real releases, real containers and a real browser.

use domain::{Agent, Check, Digest, RunState};
use end2end::Browser;
use store::Store;

use crate::fixture::{eventually, program};

/// Measured apart from Longhaul, with a virtualenv and a pytest plugin.
struct Expected {
    passing: &'static [u32],
    /// The SHA-256 of the tests that pass on the oracle, sorted, a line each.
    target: &'static str,
    regressed: &'static [(u32, &'static str)],
}

const EXPECTED: [Expected; 6] = [
    Expected {
        passing: &[171, 176, 179, 179, 181, 220],
        target: "c3e5c35e9d33dc31a625892cfd3169fd485aa185631bbac11169208d34419581",
        regressed: &[],
    },
    Expected {
        passing: &[407, 410, 416, 426, 449, 460, 461],
        target: "63e5c039f217cfb8037603d289e69cfad22e8287d69ae9f85abfbfcddb48cc9c",
        regressed: &[],
    },
    Expected {
        passing: &[249, 252, 252, 258, 262, 264],
        target: "5fe02eb90df91caea257e1dd4badd8280af56de1b41cee46648816161dc2ebe2",
        regressed: &[(2, "tests/test_write.py::test_serialize_aot_with_nested_tables")],
    },
    Expected {
        passing: &[27, 27, 27, 27, 27, 27, 137, 137, 143],
        target: "b054adb8ce3d55aef9b93e4bf875ee56627c2c3b18e2319e8013e6de14e11252",
        regressed: &[(
            7,
            "tests/test_api_jwt.py::TestJWT::test_decode_works_if_iat_is_str_of_a_number",
        )],
    },
    Expected {
        passing: &[0, 0, 262, 269, 276, 282, 286, 287],
        target: "39be055c2b5ac257c317af58cc075414020a625c86ff090784c621923970634d",
        regressed: &[],
    },
    Expected {
        passing: &[181, 185, 188, 190, 190, 190, 195, 195, 199],
        target: "79f9bd268e240db8fff49dff17419464e593af866fb1886cfacfa0aa6d07b960",
        regressed: &[],
    },
];

#[tokio::test]
async fn the_first_start_replays_history_exactly_and_gamma_reorders_the_board() {
    let program = program();
    let (_server, url) = program.serve("--starter").await.unwrap();
    let store = Store::open(&program.data()).await.unwrap();
    let suite = store.suite("starter").await.unwrap().unwrap();
    let mut runs = Vec::new();
    for agent in Agent::BASELINES {
        let finished = eventually(async || {
            let all = store.board("starter").await.unwrap();
            all.into_iter()
                .find(|(run, _)| run.spec.agent == agent && run.state == RunState::Finished)
        });
        let (run, summary) = finished.await;
        assert_eq!(
            (summary.coverage.scored, summary.flags),
            (6, 0),
            "{:?}",
            store.trials(&run.id).await
        );
        runs.push((run.id, summary.metrics(1.0)));
    }
    let [(_, oracle), (history, metrics), _, (_, noop)] = &runs[..] else { unreachable!() };
    assert_eq!((oracle.evoscore, noop.evoscore), (Some(1.0), Some(0.0)));
    assert_eq!(metrics.zero_regression, Some(4.0 / 6.0));
    assert_eq!(metrics.zero_regression_by_count, Some(1.0));

    let trials = store.trials(history).await.unwrap();
    for ((trial, task), expected) in trials.iter().zip(&suite.tasks).zip(EXPECTED) {
        assert_eq!(trial.progress.passing, expected.passing, "{}", task.id);
        let Some(Check::Ready(frozen)) = store.check(task).await.unwrap() else { unreachable!() };
        let target: String = frozen.target.iter().map(|test| format!("{test}\n")).collect();
        assert_eq!(Digest::of(target).to_string(), expected.target, "{}", task.id);
        let rounds = store.rounds(&trial.id).await.unwrap();
        let regressed = rounds.iter().flat_map(|round| {
            round.ci.iter().flat_map(|ci| &ci.regressed).map(|test| (round.number, test.as_str()))
        });
        assert_eq!(Vec::from_iter(regressed), expected.regressed, "{}", task.id);
    }

    let browser = Browser::start().await.unwrap();
    browser.open(&format!("{url}/suites/starter")).await.unwrap();
    let requests = browser.requests().await.unwrap();
    let order = async |gamma: &str| {
        let slide = format!(
            "(gamma.value = {gamma}, gamma.dispatchEvent(new Event('input', {{bubbles: true}})))"
        );
        browser.eval(&slide).await.unwrap();
        let rested = format!("document.querySelector('.rows tbody a').href.endsWith('={gamma}')");
        browser.until(&rested).await.unwrap();
        browser.texts(".rows tbody tr[id^=run-] th > a:first-of-type").await.unwrap()
    };
    assert_eq!(order("0.5").await, ["oracle", "halfway", "history", "noop"]);
    assert_eq!(order("2").await, ["oracle", "history", "halfway", "noop"]);
    assert_eq!(browser.requests().await.unwrap(), requests);
    assert_eq!(browser.errors().await.unwrap().len(), 0);
}

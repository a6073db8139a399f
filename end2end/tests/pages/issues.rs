//! The pages of an issue suite.

use anyhow::Result;
use domain::{Aci, Agent, Prices, Provenance, Run, RunSpec, Stop, Tokens};
use end2end::{
    Browser, Site,
    generate::{BASE, Generator, Play, TARGET},
};
use serde_json::json;

use crate::board::NAMES;

/// Nine tasks. `aci` resolves the first eight, `shell` two, and an upload claims them all.
async fn experiment(site: &Site) -> Result<[Run; 4]> {
    let suite = Generator::issues(&site.store, "bugs", 9).await?;
    let model = |agent, aci, input| {
        let mut spec = RunSpec { agent, aci, ..suite.model("m") };
        let endpoint = spec.endpoint.as_mut().expect("a model has an endpoint");
        endpoint.prices = Some(Prices { input, cached: None, cache_write: None, output: 0.0 });
        RunSpec { name: spec.default_name(), ..spec }
    };
    // Task n takes n + 1 replies.
    let resolves = |count: usize| {
        move |task: usize| Play {
            steps: 2 * task as u32,
            tokens: Some(Tokens { input: 1_000_000, ..Tokens::default() }),
            stop: (task > count).then_some(Stop::Steps),
            ..Play::passing([if task < count { TARGET } else { TARGET - 1 }])
        }
    };
    let upload = RunSpec {
        name: "famous".into(),
        provenance: Provenance::Uploaded,
        ..suite.baseline(Agent::Patch)
    };
    Ok([
        suite.run(model(Agent::Aci, Some(Aci::default()), 2.0), resolves(8)).await?,
        suite.run(model(Agent::Shell, None, 1.0), resolves(2)).await?,
        suite.run(suite.baseline(Agent::Noop), |_| Play::passing([BASE])).await?,
        suite.run(upload, |_| Play::passing([TARGET])).await?,
    ])
}

/// Audits the page, which must show nothing of evolution.
async fn check(browser: &Browser) -> Result<()> {
    let text = browser.texts("main").await?.concat();
    for word in ["EvoScore", "γ", "Round 1", "Rounds", "Zero regr"] {
        assert!(!text.contains(word), "{word} on {}", browser.current_url().await?);
    }
    let flat = "[...document.querySelectorAll('.card')].some(card => card.clientHeight == 0)";
    assert_eq!(browser.eval(flat).await?, false);
    browser.audit().await
}

#[tokio::test]
async fn a_reader_goes_from_the_board_to_the_log_of_an_unresolved_issue() -> Result<()> {
    let site = Site::start().await?;
    let ([aci, shell, ..], browser) = tokio::try_join!(experiment(&site), Browser::start())?;
    browser.open(&site.url("/suites/bugs")).await?;
    assert_eq!(browser.texts(NAMES).await?, ["m", "m (shell)", "noop"]);
    assert_eq!(browser.texts(".rows .rank").await?, ["1", "2", ""]);
    assert_eq!(browser.texts(".rows .score").await?, ["88.9%56–99%", "22.2%6–55%", "0.0%0–30%"]);
    let shares = browser.texts("#table-steps tbody tr:first-child td").await?;
    assert_eq!(shares, ["11%", "22%", "33%", "44%", "56%", "67%", "78%", "89%"]);
    assert_eq!(browser.texts("#table-cost td:last-child").await?, ["on the frontier"; 2]);
    assert_eq!(
        browser.texts("#repositories td span").await?,
        ["6/6", "2/3", "2/6", "0/3", "0/6", "0/3"]
    );
    assert_eq!(browser.texts("#endings td span").await?, ["9", "0", "3", "6"]);
    assert_eq!(browser.texts("#uploaded tbody th").await?, ["famous"]);
    assert!(browser.texts("#reported").await?[0].contains("12.47%"));
    check(&browser).await?;
    browser.click("#sort-cost").await?;
    browser.until(&format!("document.querySelector('{NAMES}').textContent == 'noop'")).await?;

    browser.follow("#repositories a[href*='repository=small']").await?;
    assert_eq!(browser.texts("#matrix thead a").await?, ["task-2", "task-5", "task-8"]);
    check(&browser).await?;
    browser.follow("#matrix tbody tr:nth-child(2) td:last-child a").await?;
    assert_eq!(browser.texts(".stats dd").await?[0], "Not resolvedthe agent ran out of steps");
    check(&browser).await?;
    browser.follow(".notice.bad a").await?;
    browser.follow(".test a").await?;
    assert!(browser.texts("#traceback").await?[0].contains("log of the whole test run"));
    assert_eq!(browser.texts(".traceback").await?, ["AssertionError: 119"]);

    for number in [0, 2] {
        browser.open(&site.url(&format!("/suites/bugs/tasks/task-{number}"))).await?;
        let text = format!("Issue {number}: <b> is lost.\n\n    f(1)");
        assert_eq!(browser.texts("#issue pre").await?, [text]);
    }
    check(&browser).await?;
    browser.open(&site.url(&format!("/runs/{}", shell.id))).await?;
    assert!(browser.texts(".stats dd").await?.contains(&"3/96 ran out of steps".into()));
    check(&browser).await?;

    browser.open(&site.url(&format!("/compare?a={}&b={}", aci.id, shell.id))).await?;
    assert_eq!(browser.texts("#verdict").await?, ["m beats m (shell) in a paired test."]);
    assert!(browser.texts(".stats dd").await?[2].starts_with("+66.7"));
    assert!(browser.texts("#experiment tr").await?.contains(&"Agent differsacishell".into()));
    check(&browser).await
}

#[tokio::test]
async fn downloads_give_the_resolved_rate_and_keep_uploads_apart() -> Result<()> {
    let site = Site::start().await?;
    let [aci, .., upload] = experiment(&site).await?;
    let rows = site.json("/api/v1/suites/bugs/board.json").await?;
    let fields = |row: usize, names: &[&str]| {
        json!(Vec::from_iter(names.iter().map(|name| &rows[row][name])))
    };
    assert_eq!(
        fields(0, &["rank", "resolved", "replies_per_trial", "evoscore_low", "horizon"]),
        json!([1, 8.0 / 9.0, 5.0, null, null])
    );
    assert_eq!(
        fields(3, &["rank", "setup", "provenance", "resolved", "cost_per_trial", "verified"]),
        json!([null, null, "uploaded", 1.0, null, false])
    );
    assert!(site.text("/api/v1/suites/bugs/board.csv").await?.contains(",resolved,resolved_low,"));
    for (run, title) in [
        (aci, "Resolved: 88.9% (56–99%)"),
        (upload, "Resolved, uploaded patches: 100.0% (70–100%)"),
    ] {
        let badge = site.text(&format!("/runs/{}/badge.svg", run.id)).await?;
        assert!(badge.contains(title), "{badge}");
    }
    for (chart, status) in [("steps", 200), ("cost", 200), ("rank", 404)] {
        assert_eq!(site.get(&format!("/suites/bugs/charts/{chart}.svg")).await?.0, status);
    }
    Ok(())
}

#[tokio::test]
async fn tasks_come_a_hundred_to_a_page() -> Result<()> {
    let site = Site::start().await?;
    Generator::issues(&site.store, "many", 105).await?;
    for (query, tasks) in [("", 100), ("tasks=2", 5), ("repository=small", 35)] {
        let page = site.text(&format!("/suites/many/tasks?{query}")).await?;
        assert_eq!(page.matches("href=\"/suites/many/tasks/task-").count(), tasks, "{query}");
    }
    for query in ["tasks=3", "repository=other"] {
        assert_eq!(site.get(&format!("/suites/many/tasks?{query}")).await?.0, 404);
    }
    Ok(())
}

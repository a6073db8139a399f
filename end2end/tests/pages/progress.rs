//! Pages while runs are open.

use std::time::Duration;

use anyhow::Result;
use domain::{Agent, Pause, RunSpec, RunState, Summary};
use end2end::{
    Browser, Site,
    generate::{Generator, Play},
};
use fantoccini::{Locator, key::Key};

use crate::board::NAMES;

async fn shows(browser: &Browser, text: &str) -> Result<()> {
    browser.until(&format!("document.querySelector('main').textContent.includes({text:?})")).await
}

#[tokio::test]
async fn results_arrive_by_themselves_and_then_the_page_falls_silent() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let suite = Generator::new(&site.store, "first", 2, 2).await?;
    let halfway = suite.queue(suite.baseline(Agent::Halfway)).await?;
    let history = suite.queue(suite.baseline(Agent::History)).await?;
    browser.open(&site.url("/")).await?;
    assert_eq!(browser.texts(".empty h2").await?, ["The first results are on their way"]);
    browser.audit().await?;

    suite.play(&halfway.id, &Play::passing([80, 80])).await?;
    shows(&browser, "1/2 scored").await?;
    suite.play(&halfway.id, &Play::passing([80, 80])).await?;
    shows(&browser, "No model is ranked yet").await?;
    let slider = async || browser.find(Locator::Css("#gamma")).await;
    slider().await?.send_keys(&Key::End).await?;
    shows(&browser, "γ = 2").await?;

    for _ in 0..2 {
        suite.play(&history.id, &Play::passing([20, 120])).await?;
    }
    browser.until("!('refresh' in document.body.dataset)").await?;
    assert_eq!(browser.texts(NAMES).await?, ["history", "halfway"], "at the reader's γ");
    assert_eq!(browser.eval("document.activeElement.id").await?, "gamma");
    assert!(browser.texts(".open-runs").await?.is_empty());
    let requests = browser.requests().await?;
    slider().await?.send_keys(&Key::Home).await?;
    tokio::time::sleep(Duration::from_millis(2500)).await;
    assert_eq!(browser.texts(NAMES).await?, ["halfway", "history"]);
    assert_eq!(browser.requests().await?, requests);
    browser.audit().await
}

#[tokio::test]
async fn a_run_page_follows_its_trials() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let suite = Generator::new(&site.store, "first", 2, 2).await?;
    let run = suite.queue(suite.model("model")).await?;
    browser.open(&site.url(&format!("/runs/{}", run.id))).await?;
    assert_eq!(browser.texts(".stats dd").await?[0].trim(), "–");
    suite.play(&run.id, &Play::passing([120])).await?;
    let _held = suite.lease(&run.id).await?;
    shows(&browser, "preparing").await?;
    assert_eq!(browser.texts(".trials .tag").await?, ["solved", "preparing"]);
    assert_eq!(browser.texts(".stats dd").await?[1], "–only whole runs rank");
    browser.audit().await
}

#[tokio::test]
async fn the_board_counts_each_trial_and_promises_no_rank_to_chosen_tasks() -> Result<()> {
    let site = Site::start().await?;
    let suite = Generator::new(&site.store, "first", 4, 1).await?;
    let only = Some((0..3).map(|number| format!("task-{number}")).collect());
    let run = suite.queue(RunSpec { only, ..suite.model("model") }).await?;
    for ended in 0..3 {
        let page = site.text("/").await?;
        assert!(page.contains(&format!("{ended}/3 scored")), "{ended}");
        assert!(page.contains("so it will take no rank") && !page.contains("on their way"));
        suite.play(&run.id, &Play::passing([30 + 40 * ended])).await?;
        let (now, summary) = site.store.board("first").await?.remove(0);
        assert_eq!(summary, Summary::of(&now, &site.store.trials(&run.id).await?));
    }
    assert!(site.text("/").await?.contains("Played only 3 chosen tasks"));
    Ok(())
}

#[tokio::test]
async fn pages_say_why_runs_are_waiting() -> Result<()> {
    let site = Site::start().await?;
    let suite = Generator::new(&site.store, "first", 1, 1).await?;
    let run = suite.queue(suite.model("model")).await?;
    let says = async |text: &str, expected: bool| {
        for path in ["/", &format!("/runs/{}", run.id)] {
            assert_eq!(site.text(path).await?.contains(text), expected, "{text} on {path}");
        }
        anyhow::Ok(())
    };
    says("Runs are waiting", false).await?;
    site.store.heartbeat(&suite.worker.id, Some("no container engine answers")).await?;
    says("Runs are waiting: no container engine answers", true).await?;
    drop(suite);
    says("Runs are waiting: no worker is running", true).await?;
    site.store.halt(&run.id, &RunState::Paused(Pause::Refusal("no credit".into()))).await?;
    says("Paused because the endpoint cannot be used: no credit", true).await?;
    site.store.halt(&run.id, &RunState::Cancelled).await?;
    says("Cancelled before it covered the suite", true).await?;
    says("data-refresh", false).await
}

#[tokio::test]
async fn a_large_board_may_lag_while_runs_are_open_but_never_shows_a_hidden_run() -> Result<()> {
    let site = Site::start().await?;
    let suite = Generator::new(&site.store, "large", 50, 1).await?;
    let large = suite.queue(RunSpec { replicates: 100, ..suite.model("first-model") }).await?;
    let shows = async |name| anyhow::Ok(site.text("/suites/large").await?.contains(name));
    assert!(shows("first-model").await?);
    let small = Generator::new(&site.store, "small", 1, 1).await?;
    site.text("/suites/large?gamma=2").await?;
    site.text("/suites/small").await?;
    small.queue(small.model("at-once")).await?;
    assert!(site.text("/suites/small").await?.contains("at-once"));
    let second = suite.queue(suite.model("second-model")).await?;
    while !shows("second-model").await? {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    site.store.set_public(&second.id, false).await?;
    assert!(!shows("second-model").await?);
    site.store.delete_run(&large.id).await?;
    assert!(!shows("first-model").await?);
    Ok(())
}

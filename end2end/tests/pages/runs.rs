//! From a score to its evidence: run pages, the matrix and task pages.

use anyhow::Result;
use domain::{Check, Event, Outcome, Part, RunSpec};
use end2end::{
    Browser, Site,
    generate::{Generator, Play},
};
use store::Release;

use crate::board::race;

#[tokio::test]
async fn a_score_leads_to_its_trials_and_a_flag_to_its_round() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let (_, [hare, ..]) = race(&site).await?;
    browser.open(&site.url("/?gamma=2")).await?;
    assert_eq!(browser.texts(".rows .tag.bad").await?, ["1 flag"]);
    browser.follow(&format!("#run-{} .score", hare.id)).await?;
    let stats = browser.texts(".stats dd").await?;
    assert_eq!(stats[..3], ["0.6295%: 0.60 to 0.64", "2of 3", "0/60/6 by count"]);
    assert_eq!(stats[4], "$12.00$2.00 per task");
    assert_eq!(browser.texts(".trials tbody tr").await?.len(), 6);
    browser.audit().await?;

    browser.follow("#flags a").await?;
    let flagged = &site.store.trials(&hare.id).await?[2];
    assert_eq!(
        browser.current_url().await?.as_str(),
        site.url(&format!("/trials/{}?round=1", flagged.id))
    );
    Ok(())
}

#[tokio::test]
async fn a_cell_of_the_matrix_opens_its_trial_or_its_replicates() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let (suite, [hare, ..]) = race(&site).await?;
    let twice = RunSpec { replicates: 2, ..suite.model("twice") };
    let twice = suite.run(twice, |trial| Play::passing([if trial < 6 { 20 } else { 22 }])).await?;
    browser.open(&site.url("/")).await?;
    browser.follow(".toolbar a").await?;
    assert_eq!(browser.texts(".matrix thead a").await?[0], "task-5", "the easiest is first");
    assert_eq!(browser.texts(".matrix tr:last-child td").await?, ["0.01"; 7]);
    assert_eq!(browser.texts(".matrix .regressed").await?.len(), 6);
    browser.audit().await?;

    browser.follow(".matrix .regressed").await?;
    let trial = &site.store.trials(&hare.id).await?[5];
    assert_eq!(browser.current_url().await?.path(), format!("/trials/{}", trial.id));
    browser.open(&site.url(&format!("/runs/{}/tasks/task-3", twice.id))).await?;
    assert_eq!(browser.texts(":target th, :target + tr th").await?, ["task-3 #1", "task-3 #2"]);
    Ok(())
}

#[tokio::test]
async fn a_task_page_says_whether_it_is_stable_and_separates_models() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let suite = Generator::new(&site.store, "health", 3, 1).await?;
    for (name, count) in [("weak", 30), ("strong", 90)] {
        suite
            .run(suite.model(name), |task| Play::passing([if task == 0 { 120 } else { count }]))
            .await?;
    }
    let [_, shaky, broken] = &suite.suite.tasks[..] else { unreachable!() };
    let Some(Check::Ready(mut frozen)) = site.store.check(shaky).await? else { unreachable!() };
    frozen.unstable.insert("test_clock".into());
    site.store.put_check(shaky, &Check::Ready(frozen)).await?;
    site.store.put_check(broken, &Check::Rejected { reason: "it has no gap".into() }).await?;

    for (task, tags) in
        [(0, ["stable", "all score alike"]), (1, ["1 unstable test dropped", "separates"])]
    {
        browser.open(&site.url(&format!("/suites/health/tasks/task-{task}"))).await?;
        assert_eq!(browser.texts("h2 .tag").await?, tags);
    }
    assert_eq!(browser.texts("details pre").await?, ["test_clock"]);
    assert!(site.text("/suites/health/tasks/task-2").await?.contains("it has no gap"));
    assert!(
        site.text("/").await?.contains("Suite version "),
        "the runs are of an older version now"
    );
    browser.audit().await
}

#[tokio::test]
async fn a_fault_of_ours_costs_coverage_and_the_rank() -> Result<()> {
    let site = Site::start().await?;
    let suite = Generator::new(&site.store, "faulty", 2, 1).await?;
    let run = suite.queue(suite.model("unlucky")).await?;
    suite.play(&run.id, &Play::passing([120])).await?;
    let cause = format!("the engine went away from sk-proj-{}", "a1".repeat(16));
    let outcome = Outcome::Unscored { fault: Part::Sandbox, cause };
    let verdict = Event::Verdict { outcome: outcome.clone() };
    suite.lease(&run.id).await?.release(Release::Ended(outcome), &verdict).await?;

    let row = &site.json("/api/v1/suites/faulty/board.json").await?[0];
    assert!(row["rank"].is_null() && row["trials_scored"] == 1 && row["trials"] == 2);
    assert!(site.text("/").await?.contains("1 trial left unscored"));
    let page = site.text(&format!("/runs/{}", run.id)).await?;
    assert!(page.contains("unscored: sandbox") && page.contains("went away from [redacted]"));
    Ok(())
}

#[tokio::test]
async fn a_large_run_and_its_comparison_come_a_page_at_a_time() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let mut suite = Generator::new(&site.store, "large", 110, 1).await?;
    suite.scores_only = true;
    let cheat = |task| Play { cheats: true, ..Play::passing([if task < 105 { 120 } else { 30 }]) };
    let a = suite.run(suite.model("alder"), cheat).await?.id;
    let b = suite.run(suite.model("birch"), |_| Play::passing([30])).await?.id;
    let rows = async |table| anyhow::Ok(browser.texts(&format!("{table} tbody tr")).await?.len());

    browser.open(&site.url(&format!("/runs/{a}?gamma=2"))).await?;
    assert_eq!([rows("#trials").await?, rows("#flags").await?], [100, 100]);
    browser.follow("#trials .tabs a:last-child").await?;
    assert_eq!([rows("#trials").await?, rows("#flags").await?], [10, 100]);
    browser.follow("#flags .tabs a:last-child").await?;
    assert_eq!([rows("#trials").await?, rows("#flags").await?], [10, 10]);
    assert_eq!(browser.current_url().await?.query(), Some("gamma=2&page=2&flags=2"));
    browser.audit().await?;

    browser.open(&site.url(&format!("/compare?a={a}&b={b}&disagreements=true"))).await?;
    assert_eq!(rows("#tasks").await?, 100);
    browser.follow("#tasks .tabs a:last-child").await?;
    assert_eq!(rows("#tasks").await?, 5);
    assert!(browser.texts(".stats dd").await?[3].starts_with("105 of 110 tasks"));
    browser.audit().await?;
    assert!(site.text(&format!("/compare?a={a}&b={b}&page=99")).await?.contains("task-109"));

    // By name, task-4 comes after 44 others, and so after 132 trials.
    let thrice = suite.queue(RunSpec { replicates: 3, ..suite.model("cedar") }).await?.id;
    browser.open(&site.url(&format!("/runs/{thrice}/tasks/task-4"))).await?;
    assert_eq!(browser.texts(":target th").await?, ["task-4 #1"]);
    assert_eq!(browser.texts("#trials [aria-current]").await?, ["103 to 204"]);
    Ok(())
}

//! The leaderboard: ranks, the slider, sorting and filters.

use anyhow::Result;
use domain::{Agent, Prices, Run, RunSpec, Tokens};
use end2end::{
    Browser, Site,
    generate::{Generator, Play},
};
use fantoccini::{Locator, key::Key};

pub const NAMES: &str = ".rows tbody th a";

/// Six tasks of four rounds. `hare` leads `tortoise` up to γ = 1.2 or so, and `snail` has no prices.
pub async fn race(site: &Site) -> Result<(Generator, [Run; 4])> {
    let suite = Generator::new(&site.store, "race", 6, 4).await?;
    let priced = |name, provider: &str, input, released: &str| {
        let mut spec = suite.model(name);
        let endpoint = spec.endpoint.as_mut().expect("a model has an endpoint");
        endpoint.prices = Some(Prices { input, cached: None, cache_write: None, output: 0.0 });
        (endpoint.provider, endpoint.released) = (Some(provider.into()), Some(released.into()));
        spec
    };
    let play = |counts: [u32; 4], cheats: bool| {
        move |task: usize| Play {
            tokens: Some(Tokens { input: 1_000_000, ..Tokens::default() }),
            cheats: cheats && task == 2,
            ..Play::passing(counts.map(|count| count + task as u32))
        }
    };
    let runs = [
        suite.run(priced("hare", "Fur", 2.0, "2026-01-10"), play([80, 80, 79, 80], true)).await?,
        suite
            .run(priced("tortoise", "Shell", 5.0, "2026-05-01"), play([30, 60, 90, 110], false))
            .await?,
        suite.run(suite.model("snail"), play([22, 24, 26, 28], false)).await?,
        suite.run(suite.baseline(Agent::Oracle), |_| Play::passing([120])).await?,
    ];
    Ok((suite, runs))
}

async fn press(browser: &Browser, selector: &str, keys: &str) -> Result<()> {
    Ok(browser.find(Locator::Css(selector)).await?.send_keys(keys).await?)
}

#[tokio::test]
async fn the_slider_reranks_with_no_request_and_its_address_reloads_the_same() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    race(&site).await?;
    browser.open(&site.url("/")).await?;
    assert_eq!(browser.texts(NAMES).await?, ["oracle", "hare", "tortoise", "snail"]);
    assert_eq!(browser.texts(".rows .rank").await?, ["", "1", "2", "3"]);
    assert_eq!(browser.texts(".rows .score b").await?, ["1.00", "0.62", "0.55", "0.07"]);
    assert_eq!(browser.texts(".verdict h2 a").await?, ["hare"]);
    let requests = browser.requests().await?;
    let count =
        "(Element.prototype.animate = function () { (window.slid ??= new Set).add(this) }, 0)";
    browser.eval(count).await?;

    press(&browser, "#gamma", &Key::End).await?;
    browser.until("document.querySelector('#charts').textContent.includes('γ = 2.')").await?;
    assert_eq!(browser.texts(NAMES).await?, ["oracle", "tortoise", "hare", "snail"]);
    assert_eq!(browser.texts(".rows .rank").await?, ["", "1", "2", "3"]);
    assert_eq!(browser.texts(".verdict h2 a").await?, ["tortoise"]);
    assert_eq!(browser.texts(".weights title").await?[3], "Round 4: 53.3%");
    assert!(
        browser.texts("#gamma-meaning").await?[0]
            .contains("53% of the score is from the last round")
    );
    assert_eq!(browser.eval("slid.size").await?, 2, "the two rows that changed places slide");
    tokio::time::sleep(std::time::Duration::from_millis(2500)).await;
    assert_eq!(browser.requests().await?, requests, "nor does the page refresh itself");

    let address = browser.current_url().await?.to_string();
    assert_eq!(address, site.url("/suites/race?gamma=2"));
    let shown = browser.texts(".rows tr, .verdict, .chart").await?;
    browser.open(&address).await?;
    assert_eq!(browser.texts(".rows tr, .verdict, .chart").await?, shown);
    browser.audit().await
}

#[tokio::test]
async fn any_gamma_in_the_address_gives_the_figures_of_the_api() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    Generator::new(&site.store, "field", 6, 5).await?.field(12).await?;
    browser.open(&site.url("/suites/field?gamma=1.337")).await?;
    assert_eq!(browser.texts("output").await?, ["γ = 1.337"]);
    for gamma in ["1.337", "1.4"] {
        let rows = site.json(&format!("/api/v1/suites/field/board.json?gamma={gamma}")).await?;
        let column = |write: fn(&serde_json::Value) -> String| {
            Vec::from_iter(rows.as_array().into_iter().flatten().map(write))
        };
        let settled =
            format!("document.querySelector('#charts').textContent.includes('γ = {gamma}.')");
        browser.until(&settled).await?;
        let score = column(|row| format!("{:.2}", row["evoscore"].as_f64().unwrap()));
        assert_eq!(browser.texts(".rows .score b").await?, score);
        assert_eq!(browser.texts(".rows .rank").await?, column(|row| row["rank"].to_string()));
        press(&browser, "#gamma", &Key::Right).await?;
    }
    Ok(())
}

#[tokio::test]
async fn rows_in_sight_follow_a_drag_and_the_rest_catch_up_once_it_rests() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let mut suite = Generator::new(&site.store, "field", 5, 10).await?;
    suite.scores_only = true;
    suite.field(36).await?;
    browser.open(&site.url("/?gamma=2")).await?;
    let served = browser.texts(".rows tr").await?;
    browser.open(&site.url("/?gamma=0.5")).await?;
    assert_ne!(browser.texts(".rows tr").await?, served);
    // Read in the frame of the move, and with no slide under way.
    let drag = "(async () => {
        Element.prototype.animate = () => {};
        const slider = document.querySelector('#gamma'), top = row => row.getBoundingClientRect().top;
        await new Promise(requestAnimationFrame);
        slider.value = 2;
        slider.dispatchEvent(new Event('input', { bubbles: true }));
        for (let turn = 0; turn < 100; turn++) await null;
        const rows = [...document.querySelectorAll('.rows tr')].sort((a, b) => top(a) - top(b));
        return rows.slice(0, 13).map(row => row.textContent);
    })()";
    assert_eq!(browser.eval(drag).await?, serde_json::json!(served[..13]));
    browser.until("document.querySelector('#charts').textContent.includes('γ = 2.')").await?;
    assert_eq!(browser.texts(".rows tr").await?, served);
    assert_eq!(browser.texts(".rows [style*=transform]").await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn sorting_and_filters_are_kept_in_the_address_and_change_no_rank() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    race(&site).await?;
    browser.open(&site.url("/suites/race")).await?;
    browser.click("#sort-cost").await?;
    assert_eq!(browser.texts(NAMES).await?, ["oracle", "hare", "tortoise", "snail"]);
    browser.click("#sort-cost").await?;
    browser.click("#hide_baselines").await?;
    let costs = browser.texts(".rows tbody td:nth-child(4)").await?;
    assert_eq!(costs, ["$5.00", "$2.00", "–"], "unknown is last, and is not 0");
    browser.click("#provider [value=Shell]").await?;
    assert_eq!(browser.texts(&format!(".rows .rank, {NAMES}")).await?, ["2", "tortoise"]);

    let address = browser.current_url().await?;
    assert_eq!(address.query(), Some("sort=cost&reverse=true&provider=Shell&hide_baselines=true"));
    browser.open(address.as_str()).await?;
    assert_eq!(browser.texts(NAMES).await?, ["tortoise"]);
    press(&browser, "#q", "a&b").await?;
    browser.until("!document.querySelector('.standings .empty').hidden").await?;
    browser.until("document.querySelectorAll('#charts .blank').length == 5").await?;
    assert!(browser.current_url().await?.as_str().contains("q=a%26b"));
    browser.audit().await
}

#[tokio::test]
async fn with_no_javascript_the_controls_are_a_form() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::without_javascript().await?);
    race(&site).await?;
    browser.open(&site.url("/")).await?;
    press(&browser, "#gamma", &Key::End).await?;
    browser.click("#hide_baselines").await?;
    browser.follow(".gamma button").await?;
    assert_eq!(browser.texts(NAMES).await?, ["tortoise", "hare", "snail"]);
    browser.follow("#sort-name").await?;
    assert_eq!(browser.texts(NAMES).await?, ["hare", "snail", "tortoise"]);
    assert_eq!(browser.texts("output").await?, ["γ = 2"]);
    Ok(())
}

#[tokio::test]
async fn only_whole_runs_of_one_setup_rank_together() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let (suite, _) = race(&site).await?;
    let mut longer = suite.model("longer");
    longer.setup.rounds = 9;
    suite.run(longer, |_| Play::passing([120])).await?;
    let picky = RunSpec { only: Some(vec!["task-0".into()]), ..suite.model("picky") };
    suite.run(picky, |_| Play::passing([120])).await?;

    browser.open(&site.url("/suites/race")).await?;
    assert_eq!(browser.texts(NAMES).await?, ["oracle", "hare", "tortoise", "snail"]);
    let unranked = browser.texts("#unranked tbody :is(th, td)").await?;
    assert_eq!(unranked, ["picky", "1/1", "1.00", "Played only 1 chosen task"]);
    assert_eq!(browser.texts("[aria-label=Setups] a").await?, ["Standard (4)", "Rounds 9 (1)"]);
    browser.follow("[aria-label=Setups] a:last-child").await?;
    assert_eq!(browser.texts(&format!(".rows .rank, {NAMES}")).await?, ["1", "longer"]);
    browser.audit().await
}

#[tokio::test]
async fn a_few_tasks_show_no_false_precision() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let suite = Generator::new(&site.store, "tiny", 3, 1).await?;
    suite.run(suite.model("good"), |task| Play::passing([120 - task as u32])).await?;
    suite.run(suite.model("poor"), |_| Play::passing([10])).await?;
    browser.open(&site.url("/")).await?;
    assert_eq!(browser.texts(".rows .rank").await?, ["1", "1"]);
    assert_eq!(browser.texts(".rows .score").await?, ["0.99", "−0.50"]);
    assert_eq!(browser.texts(".rows td:nth-child(7)").await?, ["1/3", "0/3"]);
    assert!(browser.texts(".verdict").await?[0].contains("too few tasks to tell"));
    Ok(())
}

#[tokio::test]
async fn every_page_fits_a_phone_and_passes_the_audit() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    browser.resize(375, 700).await?;
    browser.open(&site.url("/")).await?;
    assert_eq!(browser.texts(".empty h2").await?, ["There is no suite yet"]);
    browser.audit().await?;
    Generator::new(&site.store, "bare", 1, 1).await?;
    let (_, [hare, ..]) = race(&site).await?;
    let run = format!("/runs/{}", hare.id);
    for path in
        ["/", "/suites/bare", "/suites/race/tasks", "/suites/race/tasks/task-1", &run, "/methods"]
    {
        browser.open(&site.url(path)).await?;
        assert_eq!(browser.eval("document.documentElement.scrollWidth").await?, 375, "{path}");
        browser.audit().await?;
    }
    Ok(())
}

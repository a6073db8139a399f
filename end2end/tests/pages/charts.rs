use anyhow::Result;
use end2end::{
    Browser, Site,
    generate::{Generator, Play},
};
use fantoccini::{
    Locator,
    actions::{InputSource, MouseActions, PointerAction},
};
use serde_json::json;

use crate::board::{NAMES, race};

/// Fetches each chart's download, and gives the name of its root element and of any stray one.
const DOWNLOADS: &str = "Promise.all([...document.querySelectorAll('.download')].map(async link => {
    const svg = new DOMParser().parseFromString(await (await fetch(link.href)).text(), 'image/svg+xml');
    return [...svg.querySelectorAll('svg, parsererror, script, b')].map(e => e.localName).join();
}))";

#[tokio::test]
async fn each_chart_has_a_table_a_download_hover_values_and_links() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let (_, [hare, ..]) = race(&site).await?;
    browser.open(&site.url("/")).await?;
    let table =
        async |chart: &str| browser.texts(&format!("#table-{chart} tbody :is(th, td)")).await;
    // 50 + 20γ = 11γ² + 30γ³ at γ = 1.24.
    assert_eq!(table("rank").await?, ["tortoise", "hare", "1.24"]);
    let horizons = browser.texts(".rows td:nth-child(11)").await?;
    assert_eq!(horizons, ["balanced", "short-term", "long-term", "balanced"]);
    let costs = [
        "hare",
        "0.62",
        "$2.00",
        "on the frontier",
        "tortoise",
        "0.55",
        "$5.00",
        "off the frontier",
    ];
    assert_eq!(table("cost").await?, costs, "no baseline, and no unknown cost");
    assert_eq!(table("release").await?[..4], ["hare", "0.62", "2026-01-10", "Fur"]);
    assert_eq!(table("zero-regression").await?[12..], ["hare", "0/6", "0/6", "0.62"]);
    assert_eq!(table("regression-free").await?[5..10], ["hare", "100%", "100%", "0%", "0%"]);
    assert_eq!(table("change").await?[..5], ["oracle", "1.00", "1.00", "1.00", "1.00"]);
    assert_eq!(browser.eval(DOWNLOADS).await?, json!(vec!["svg"; 7]));

    let mark = format!("#charts .chart a[href='/runs/{}']", hare.id);
    let dot = browser.find(Locator::Css(&format!("{mark} circle"))).await?;
    browser.eval("document.querySelector('#charts').scrollIntoView()").await?;
    let onto = PointerAction::MoveToElement { element: dot, duration: None, x: 0.0, y: 0.0 };
    browser.perform_actions(MouseActions::new("mouse".into()).then(onto)).await?;
    let tips = "[...document.querySelectorAll('.tip')]
        .filter(tip => getComputedStyle(tip).visibility == 'visible').map(tip => tip.textContent)";
    assert_eq!(browser.eval(tips).await?, json!(["hare · 0.62 · $2.00 · on the frontier"]));
    browser.follow(&format!("{mark} circle")).await?;
    assert_eq!(browser.texts("h1").await?, ["hare"]);
    Ok(())
}

#[tokio::test]
async fn no_two_labels_overlap_with_forty_runs() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let mut suite = Generator::new(&site.store, "field", 5, 20).await?;
    suite.scores_only = true;
    suite.field(40).await?;
    browser.open(&site.url("/")).await?;
    let overlaps = "[...document.querySelectorAll('.drawing')].flatMap(chart => {
        const labels = [...chart.querySelectorAll('text:not(.tip)')].map(text => [text.textContent, text.getBBox()]);
        const cross = (a, b) => a.x < b.x + b.width - 3 && b.x < a.x + a.width - 3 && Math.abs(a.y - b.y) < 10;
        return labels.flatMap(([a, box], at) => labels.slice(0, at).filter(([, other]) => cross(box, other)).map(([b]) => [a, b]));
    })";
    assert_eq!(browser.eval(overlaps).await?, json!([]));
    assert_eq!(browser.texts("#table-zero-regression tbody th").await?.len(), 40);
    Ok(())
}

#[tokio::test]
async fn reported_figures_stand_apart_with_their_source_and_ignore_gamma() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    race(&site).await?;
    let rows = "[aria-label='Reported scores'] tbody tr";
    browser.open(&site.url("/")).await?;
    let reported = browser.texts(rows).await?;
    assert_eq!(reported.len(), 18);
    assert!(
        reported.iter().all(|row| row.contains('≈') && row.ends_with("reported SWE-CI's chart"))
    );
    browser.open(&site.url("/?gamma=2")).await?;
    assert_eq!(browser.texts(rows).await?, reported);
    assert!(!site.text("/api/v1/suites/race/board.csv").await?.contains("Claude"));
    Ok(())
}

#[tokio::test]
async fn a_name_stays_text_wherever_it_is_shown() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let name = "=\"><b>&amp;\u{7}</title></script>";
    let (suite, _) = race(&site).await?;
    let mut spec = suite.model(name);
    let endpoint = spec.endpoint.as_mut().expect("a model has an endpoint");
    (endpoint.provider, endpoint.released) = (Some(name.into()), Some("2026-03-01".into()));
    let run = suite.run(spec, |_| Play::passing([119])).await?;
    for path in
        [&format!("/runs/{}", run.id), "/suites/race/tasks", "/suites/race/tasks/task-0", "/"]
    {
        browser.open(&site.url(path)).await?;
        assert!(browser.texts("h1, th a").await?.iter().any(|text| text == name), "{path}");
        assert!(browser.texts("b:not(.score b)").await?.is_empty(), "{path}");
        let downloads = browser.eval(DOWNLOADS).await?;
        assert!(downloads.as_array().into_iter().flatten().all(|svg| svg == "svg"), "{downloads}");
    }
    assert_eq!(browser.texts(NAMES).await?[1], name);
    let csv = site.text("/api/v1/suites/race/board.csv").await?;
    assert_eq!((csv.matches("\"'=").count(), csv.matches("\"=").count()), (3, 0));
    assert!(browser.errors().await?.is_empty());
    Ok(())
}

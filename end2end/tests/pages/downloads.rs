//! What the site says over plain HTTP: downloads, errors, privacy and caching.

use anyhow::Result;
use end2end::{Site, generate::Play};

use crate::board::race;

#[tokio::test]
async fn the_board_downloads_as_json_and_csv() -> Result<()> {
    let site = Site::start().await?;
    let (_, [_, tortoise, ..]) = race(&site).await?;
    let rows = site.json("/api/v1/suites/race/board.json?gamma=2").await?;
    let run = site.json(&format!("/api/v1/runs/{}?gamma=2", tortoise.id)).await?;
    assert_eq!(rows[1]["evoscore"], run["metrics"]["evoscore"]);
    assert_eq!((&rows[1]["rank"], &rows[1]["cost_per_trial"]), (&1.into(), &5.0.into()));
    assert!(rows[0]["rank"].is_null() && rows[3]["cost_per_trial"].is_null());

    let csv = site.text("/api/v1/suites/race/board.csv?gamma=2").await?;
    let lines = Vec::from_iter(csv.lines().map(|line| Vec::from_iter(line.split(','))));
    let column = |name| {
        let at = lines[0].iter().position(|&heading| heading == name).expect(name);
        Vec::from_iter(lines[1..].iter().map(|line| line[at]))
    };
    assert_eq!(column("name"), ["oracle", "tortoise", "hare", "snail"]);
    assert_eq!(column("cost_per_trial"), ["0.0", "5.0", "2.0", ""]);
    Ok(())
}

#[tokio::test]
async fn a_badge_gives_the_score_of_a_whole_run_only() -> Result<()> {
    let site = Site::start().await?;
    let (suite, [hare, ..]) = race(&site).await?;
    let badge = site.text(&format!("/runs/{}/badge.svg", hare.id)).await?;
    assert!(badge.contains("<title>race EvoScore: 0.62 ± 0.02</title>"), "{badge}");
    let open = suite.queue(suite.model("open")).await?;
    suite.play(&open.id, &Play::passing([120])).await?;
    let badge = site.text(&format!("/runs/{}/badge.svg", open.id)).await?;
    assert!(badge.contains("unranked, 1/6 trials"), "{badge}");
    Ok(())
}

#[tokio::test]
async fn an_unpublished_run_leaves_every_page_download_and_cache_at_once() -> Result<()> {
    let site = Site::start().await?;
    let (_, [hare, ..]) = race(&site).await?;
    let own = ["", "/badge.svg", "/chart.svg", "/tasks/task-0"]
        .map(|end| format!("/runs/{}{end}", hare.id));
    let shared = [
        "/",
        "/suites/race",
        "/suites/race/charts/cost.svg",
        "/suites/race/tasks",
        "/suites/race/tasks/task-0",
        "/suites/race/tasks/task-0/chart.svg",
        "/api/v1/suites/race/board.json",
        "/api/v1/suites/race/board.csv",
    ];
    for public in [true, false, true] {
        site.store.set_public(&hare.id, public).await?;
        for path in shared.iter().flat_map(|path| [path, path]) {
            assert_eq!(site.text(path).await?.contains(&hare.id.0), public, "{path}");
        }
        for path in &own {
            assert_eq!(site.get(path).await?.0, if public { 200 } else { 404 }, "{path}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn bad_input_is_told_its_cause() -> Result<()> {
    let site = Site::start().await?;
    race(&site).await?;
    for (path, status, cause) in [
        ("/suites/race?gamma=3", 400, "gamma: it is 3, and must be from 0.5 to 2"),
        ("/suites/race?gamma=NaN", 400, "must be from 0.5 to 2"),
        ("/suites/race?sort=colour", 400, "sort: unknown variant `colour`"),
        ("/suites/race?setup=other", 404, "no such setup"),
        ("/suites/other", 404, "no such suite"),
        ("/suites/race/tasks?page=0", 400, "page: invalid value"),
        ("/suites/race/tasks?page=2", 404, "no such page"),
        ("/suites/race/tasks/other", 404, "no such task"),
        ("/suites/race/charts/pie.svg", 404, "no such chart"),
        ("/api/v1/runs/any?gamma=0", 400, "must be a number above 0"),
        ("/api/v1/suites/other/board.csv", 404, "no such suite"),
    ] {
        let (found, body) = site.get(path).await?;
        assert!(found == status && body.contains(cause), "{path}: {found} {body}");
        assert_eq!(body.starts_with("{\"error\""), path.starts_with("/api/"), "{path}");
    }
    Ok(())
}

#[tokio::test]
async fn pages_are_compressed_under_a_strict_policy_and_assets_are_kept_for_good() -> Result<()> {
    let site = Site::start().await?;
    race(&site).await?;
    let head = site.request("/").build().map(|mut request| {
        *request.method_mut() = reqwest::Method::HEAD;
        request
    })?;
    reqwest::Client::builder().no_proxy().build()?.execute(head).await?.error_for_status()?;
    let page = site.text("/").await?;
    assert!(page.ends_with("</html>"), "a HEAD request must not leave an empty page in the cache");
    assert!(!page.contains(" style=") && page.matches("<script").count() == 1);
    let styles = page.split('"').find(|text| text.ends_with("/app.css")).expect("a style sheet");
    for (path, caching) in
        [("/", "private, no-cache"), (styles, "public, max-age=31536000, immutable")]
    {
        let reply = site.request(path).header("accept-encoding", "br, gzip").send().await?;
        let headers = reply.headers();
        assert_eq!(headers["content-encoding"], "gzip");
        assert_eq!(headers["cache-control"], caching);
        assert!(headers["content-security-policy"].to_str()?.starts_with("default-src 'none'"));
    }
    Ok(())
}

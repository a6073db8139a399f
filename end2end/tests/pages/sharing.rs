//! Who can open a trial.

use anyhow::Result;
use app::paths;
use domain::{RunId, TrialId};
use end2end::{Browser, Site, generate::Generator, story::Story};

use crate::trials::told;

/// A private run, and its two trials.
async fn private(suite: &Generator) -> Result<(RunId, [TrialId; 2])> {
    let run = suite.queue(suite.model("unreleased")).await?.id;
    suite.store.set_public(&run, false).await?;
    let trials = [Story::whole(suite, &run).await?, Story::whole(suite, &run).await?];
    Ok((run, trials))
}

fn of_trial(id: &TrialId) -> Vec<String> {
    let api = [
        "",
        "/download",
        "/live",
        "/rounds",
        "/rounds/1/diff",
        "/rounds/1/tests",
        "/steps",
        "/steps/1",
    ];
    let mut paths = Vec::from(api.map(|rest| format!("/api/v1/trials/{id}{rest}?")));
    paths.extend([format!("/trials/{id}?"), format!("/trials/{id}/live?")]);
    paths.extend([format!("/compare?left={id}&"), format!("/compare?left={id}&right={id}&")]);
    paths
}

fn of_run(id: &RunId) -> Vec<String> {
    let searches = [format!("/runs/{id}/search?q=cart&"), format!("/api/v1/runs/{id}/steps?")];
    let drawings = [format!("/runs/{id}/badge.svg?"), format!("/runs/{id}/chart.svg?")];
    let wholes = [format!("/runs/{id}?"), format!("/api/v1/runs/{id}?")];
    [&searches[..], &drawings, &wholes, &[format!("/compare?a={id}&b={id}&")]].concat()
}

#[tokio::test]
async fn a_link_opens_what_it_names_and_nothing_else() -> Result<()> {
    let site = Site::start().await?;
    let suite = Generator::new(&site.store, "demo", 2, 2).await?;
    let ((run, trials), (other_run, others)) = (private(&suite).await?, private(&suite).await?);
    let (to_run, run_token) = site.store.create_share(&run, None).await?;
    let (to_trial, trial_token) = site.store.create_share(&run, Some(&trials[0])).await?;
    assert!(site.store.create_share(&other_run, Some(&trials[0])).await.is_err());
    assert_eq!(site.store.shares(&run).await?, [to_run.clone(), to_trial]);

    let places = [
        of_trial(&trials[0]),
        of_trial(&trials[1]),
        of_run(&run),
        of_trial(&others[0]),
        of_run(&other_run),
    ];
    let opens = async |token: &str, count: usize| {
        for (position, paths) in places.iter().enumerate() {
            for path in paths {
                let (status, _) = site.get(&format!("{path}share={token}")).await?;
                assert_eq!(status, if position < count { 200 } else { 404 }, "{path}");
            }
        }
        anyhow::Ok(())
    };
    opens("", 0).await?;
    opens(&to_run.id, 0).await?;
    opens(&trial_token, 1).await?;
    opens(&run_token, 3).await?;
    assert!(site.store.revoke_share(&to_run.id).await?);
    opens(&run_token, 0).await?;
    opens(&trial_token, 1).await?;

    let picker = site.text(&format!("/compare?left={}&share={trial_token}", trials[0])).await?;
    assert!(!picker.contains(&others[0].0) && !site.text("/compare").await?.contains("unreleased"));
    for file in ["longhaul.db", "longhaul.db-wal"] {
        let stored = std::fs::read(site.store.folder().join(file))?;
        assert!(!String::from_utf8_lossy(&stored).contains(&trial_token));
    }
    Ok(())
}

#[tokio::test]
async fn a_link_keeps_working_inside_until_it_is_revoked() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let (run, [trial, _]) = private(&Generator::new(&site.store, "demo", 2, 2).await?).await?;
    let (share, token) = site.store.create_share(&run, Some(&trial)).await?;
    let link = paths::shared(&run, Some(&trial), &token);
    let reply = site.request(&link).send().await?;
    assert_eq!(reply.headers()["cache-control"], "no-store");
    assert_eq!(reply.headers()["referrer-policy"], "no-referrer");
    let page = reply.text().await?;
    assert!(!page.contains(&token) && !page.contains(&run.0));

    browser.open(&site.url(&link)).await?;
    browser.follow("#step-12 .permalink").await?;
    assert_eq!(browser.texts(".linked .gist").await?, ["pytest -q"]);
    assert_eq!(browser.eval("document.referrer + document.cookie").await?, "");
    browser.audit().await?;
    site.store.revoke_share(&share.id).await?;
    browser.follow(".timeline a").await?;
    assert_eq!(browser.texts("h1").await?, ["Not Found"]);

    let (_, token) = site.store.create_share(&run, None).await?;
    browser.open(&site.url(&paths::shared(&run, None, &token))).await?;
    browser.follow("#trials tr:last-child th a[href]").await?;
    assert_eq!(browser.texts("h1, .crumbs a").await?, ["demo", "unreleased", "task-1"]);
    Ok(())
}

#[tokio::test]
async fn a_public_trial_unfurls() -> Result<()> {
    let (site, trial) = told().await?;
    let page = site.text(&trial).await?;
    assert!(page.contains(r#"property="og:title" content="alder on task-0""#));
    let summary = "EvoScore 0.39. 57 of 120 target tests pass after 2 rounds, from 20 at the base.";
    assert!(page.contains(&format!(r#"property="og:description" content="{summary}""#)));
    Ok(())
}

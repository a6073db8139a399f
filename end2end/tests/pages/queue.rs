//! The queue, and what owners do with their runs.

use anyhow::{Context, Result};
use domain::*;
use end2end::{
    Browser, Site,
    generate::{Generator, Play},
};
use longhaul::settings::Settings;
use reqwest::Method;
use serde_json::{Value, json};
use store::{Caps, Purpose, Release};

async fn start(tasks: usize) -> Result<(Site, Generator)> {
    let site = Site::start().await?;
    let suite = Generator::new(&site.store, "made-up", tasks, 1).await?;
    Ok((site, suite))
}

/// A private run.
async fn submit(suite: &Generator, by: &str, spec: RunSpec) -> Result<RunId> {
    let run = suite.queue(RunSpec { submitter: Some(by.into()), ..spec }).await?.id;
    suite.store.set_public(&run, false).await?;
    Ok(run)
}

async fn call(site: &Site, token: &str, method: Method, path: &str) -> Result<(u16, Value)> {
    let (client, request) =
        site.request(&format!("/api/v1{path}")).bearer_auth(token).build_split();
    let mut request = request?;
    *request.method_mut() = method;
    let reply = client.execute(request).await?;
    Ok((reply.status().as_u16(), reply.json().await.unwrap_or_default()))
}

async fn lose_a_trial(suite: &Generator, run: &RunId) -> Result<()> {
    let outcome = Outcome::Unscored { fault: Part::Sandbox, cause: "it vanished".into() };
    suite
        .lease(run)
        .await?
        .release(Release::Ended(outcome.clone()), &Event::Verdict { outcome })
        .await
}

#[tokio::test]
async fn a_finished_run_is_retried_only_within_the_quota_of_open_runs() -> Result<()> {
    let (site, suite) = start(1).await?;
    let ann = site.user("ann", UserRole::Submitter).await?;
    let (run, mut open) = (submit(&suite, "ann", suite.baseline(Agent::Noop)).await?, Vec::new());
    lose_a_trial(&suite, &run).await?;
    for name in ["a", "b", "c"] {
        open.push(submit(&suite, "ann", suite.model(name)).await?);
    }
    let retry = format!("/runs/{run}/retry");
    assert_eq!(call(&site, &ann, Method::POST, &retry).await?.0, 429);
    site.store.halt(&open[0], &RunState::Cancelled).await?;
    assert_eq!(call(&site, &ann, Method::POST, &retry).await?.0, 200);
    Ok(())
}

#[tokio::test]
async fn submitters_take_turns_and_the_first_in_line_is_next() -> Result<()> {
    let (site, suite) = start(2).await?;
    let admin = site.user("root", UserRole::Admin).await?;
    for (by, name) in [("ann", "a1"), ("ann", "a2"), ("ann", "a3"), ("bob", "b1"), ("cy", "c1")] {
        submit(&suite, by, suite.model(name)).await?;
    }
    let names = async || -> Result<Vec<Value>> {
        let queue = call(&site, &admin, Method::GET, "/queue").await?.1;
        Ok(queue["runs"]
            .as_array()
            .context("no runs")?
            .iter()
            .map(|place| place["run"]["name"].clone())
            .collect())
    };
    assert_eq!(names().await?, ["a1", "b1", "c1", "a2", "a3"]);
    let mut order = Vec::new();
    while let Some(first) = names().await?.first() {
        site.store.heartbeat(&suite.worker.id, None).await?;
        let lease = site.store.lease(&suite.worker.id, None).await?.context("no lease")?;
        assert_eq!(*first, lease.run.spec.name);
        order.push(lease.run.spec.name.clone());
        let outcome = Outcome::Unscored { fault: Part::Sandbox, cause: String::new() };
        lease.release(Release::Ended(outcome), &Event::note("Over.")).await?;
    }
    assert_eq!(order.join(" "), "a1 b1 c1 a1 b1 c1 a2 a2 a3 a3");
    Ok(())
}

#[tokio::test]
async fn anothers_private_run_is_only_a_place_in_line() -> Result<()> {
    let (site, suite) = start(3).await?;
    let bob = site.user("bob", UserRole::Submitter).await?;
    let secret = submit(&suite, "secret-ann", suite.model("secret-model")).await?;
    let paused = submit(&suite, "secret-ann", suite.model("secret-too")).await?;
    suite
        .lease(&paused)
        .await?
        .release(Release::Pause(Pause::Refusal("secret".into())), &Event::note(""))
        .await?;
    let own = submit(&suite, "bob", suite.model("own")).await?;
    let _playing = suite.lease(&secret).await?;

    let queue = call(&site, &bob, Method::GET, "/queue").await?.1;
    assert_eq!(
        (&queue["runs"][0]["run"]["id"], &queue["runs"][0]["wait"]),
        (&json!(own), &json!("Takes the next free slot"))
    );
    let wait = "Waits for a free slot, behind 1 run";
    assert_eq!(queue["runs"][1], json!({"position": 2, "playing": 1, "wait": wait, "run": null}));
    assert_eq!((&queue["runs"][2], &queue["workers"][0]["playing"]), (&json!(null), &json!(1)));
    for path in ["/queue", "/api/v1/queue"] {
        let text = site.text(path).await?;
        assert!(!["secret", &secret.0, &own.0].iter().any(|word| text.contains(word)), "{path}");
    }
    site.store.heartbeat(&suite.worker.id, Some("the disk is full")).await?;
    assert_eq!(
        site.json("/api/v1/queue").await?["runs"][0]["wait"],
        "No trial can start: the disk is full"
    );
    Ok(())
}

#[tokio::test]
async fn the_metrics_token_opens_the_metrics_and_nothing_else() -> Result<()> {
    const TOKEN: &str = "for-the-scraper-alone";
    let settings = Settings { metrics_token: Some(TOKEN.into()), ..Settings::default() };
    let site = Site::with(settings).await?;
    let suite = Generator::new(&site.store, "made-up", 3, 1).await?;
    submit(&suite, "ann", suite.model("secret")).await?;
    let metrics = site.request("/metrics").bearer_auth(TOKEN).send().await?.text().await?;
    assert!(metrics.contains("longhaul_trials_queued 3\n"), "{metrics}");
    assert_eq!(site.get("/metrics").await?.0, 401);
    assert_eq!(site.request("/metrics").bearer_auth("another").send().await?.status(), 401);
    assert_eq!(call(&site, TOKEN, Method::GET, "/usage").await?.0, 401);
    Ok(())
}

#[tokio::test]
async fn only_an_owner_acts_and_only_as_the_state_allows() -> Result<()> {
    let (site, suite) = start(2).await?;
    let (ann, bob) = (
        site.user("ann", UserRole::Submitter).await?,
        site.user("bob", UserRole::Submitter).await?,
    );
    let run = submit(&suite, "ann", suite.baseline(Agent::Noop)).await?;
    let act = async |token: &str, action: &str| {
        call(&site, token, Method::POST, &format!("/runs/{run}/{action}")).await
    };
    assert_eq!(act(&bob, "pause").await?.0, 404);
    site.store.set_public(&run, true).await?;
    assert_eq!(act(&bob, "cancel").await?.0, 403);
    assert_eq!(call(&site, &bob, Method::DELETE, &format!("/runs/{run}")).await?.0, 403);
    assert_eq!((act(&ann, "resume").await?.0, act(&ann, "retry").await?.0), (409, 409));

    let lease = suite.lease(&run).await?;
    assert_eq!(act(&ann, "pause").await?.1["state"], "paused");
    lease.release(Release::Pause(Pause::Outage("down".into())), &Event::note("")).await?;
    site.store.end_outage(&run, None).await?;
    assert_eq!(
        site.store.run(&run).await?.context("gone")?.state,
        RunState::Paused(Pause::Requested)
    );
    assert_eq!(act(&ann, "resume").await?.1["state"], "queued");

    suite.play(&run, &Play::passing([30])).await?;
    lose_a_trial(&suite, &run).await?;
    assert_eq!(act(&ann, "retry").await?.1["state"], "queued");
    let trials = site.store.trials(&run).await?;
    assert!(trials[0].is_scored() && trials[1].state == TrialState::Queued);

    assert_eq!(act(&ann, "cancel").await?.1["state"], "cancelled");
    for action in ["pause", "resume", "retry", "cancel"] {
        assert_eq!(act(&ann, action).await?.0, 409, "{action}");
    }
    assert_eq!(call(&site, &ann, Method::DELETE, &format!("/runs/{run}")).await?.0, 204);
    assert_eq!(site.get(&format!("/trials/{}", trials[0].id)).await?.0, 404);
    let next = submit(&suite, "ann", suite.baseline(Agent::Noop)).await?;
    assert_eq!(site.store.run(&next).await?.context("gone")?.submitter_runs, 2);
    Ok(())
}

#[tokio::test]
async fn a_strangers_prices_stop_no_run_but_their_own() -> Result<()> {
    let (site, suite) = start(2).await?;
    let (admin, bob) =
        (site.user("root", UserRole::Admin).await?, site.user("bob", UserRole::Submitter).await?);
    let mut dear = suite.model("dear");
    dear.endpoint.as_mut().context("no model")?.prices =
        Some(Prices { input: 1e9, output: 1e9, cached: None, cache_write: None });
    let spend =
        Play { tokens: Some(Tokens { input: 1000, ..Tokens::default() }), ..Play::passing([30]) };
    let strangers = submit(&suite, "ann", dear.clone()).await?;
    let (bobs, admins) =
        (submit(&suite, "bob", dear.clone()).await?, submit(&suite, "root", dear.clone()).await?);
    let operators = suite.queue(dear).await?.id;
    let capped = async |submitter| -> Result<Vec<RunId>> {
        site.store
            .apply_caps(&suite.worker.id, None, Caps { operator: Some(5.0), submitter })
            .await?;
        let runs = site.store.open_runs().await?.into_iter();
        Ok(runs
            .filter(|run| run.state == RunState::Paused(Pause::SpendingCap))
            .map(|run| run.id)
            .collect())
    };
    suite.play(&strangers, &spend).await?;
    assert_eq!(capped(Some(5.0)).await?, [strangers]);
    assert_eq!(capped(None).await?, []);
    suite.play(&admins, &spend).await?;
    let stopped = capped(None).await?;
    assert!(stopped.contains(&admins) && stopped.contains(&operators) && !stopped.contains(&bobs));

    assert_eq!(call(&site, &bob, Method::GET, "/usage").await?.1, json!([]));
    let usage = call(&site, &admin, Method::GET, "/usage").await?.1;
    let ann = usage.as_array().context("no list")?.iter().find(|day| day["submitter"] == "ann");
    assert_eq!(ann.context("no usage")?["cost"], 1e6);
    assert_eq!(site.get("/api/v1/usage").await?.0, 401);
    Ok(())
}

#[tokio::test]
async fn an_owner_manages_a_run_from_its_page() -> Result<()> {
    let ((site, suite), browser) = (start(4).await?, Browser::start().await?);
    site.user("ann", UserRole::Submitter).await?;
    let run = submit(
        &suite,
        "ann",
        RunSpec { name: "<b>mine</b>".into(), ..suite.baseline(Agent::Noop) },
    )
    .await?;
    let other = submit(&suite, "bob", suite.model("hidden")).await?;
    let public = suite.queue(suite.model("open-model")).await?.id;
    suite.play(&run, &Play { steps: 2, ..Play::passing([30]) }).await?;
    let _playing = (suite.lease(&other).await?, suite.lease(&public).await?);
    let session = site.store.issue(Purpose::Session, Some("ann"), "").await?.1;
    let cookie = json!({"name": "longhaul-session", "value": session, "url": site.url("/")});
    browser.devtools("Network.setCookie", cookie).await?;

    let state = async || anyhow::Ok(site.store.run(&run).await?.map(|run| run.state));
    browser.open(&site.url(&format!("/runs/{run}"))).await?;
    browser.follow("#pause").await?;
    assert_eq!(state().await?, Some(RunState::Paused(Pause::Requested)));
    for path in ["/usage", "/queue", &format!("/runs/{run}")] {
        browser.open(&site.url(path)).await?;
        browser.audit().await?;
    }
    for (action, then) in [
        ("resume", Some(RunState::Queued)),
        ("cancel", Some(RunState::Cancelled)),
        ("delete", None),
    ] {
        browser.click(&format!("#{action} summary")).await?;
        browser.follow(&format!("#{action} button")).await?;
        assert_eq!(state().await?, then);
    }
    assert_eq!(browser.texts(".queue a").await?, ["open-model"]);
    Ok(())
}

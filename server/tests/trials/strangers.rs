//! A server that strangers submit to, from its first start on.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use domain::{RunId, RunState};
use end2end::{Browser, Person, fill, shell};
use scripted::{Model, Reply};
use serde_json::{Value, json};
use tokio::process::Child;

use crate::fixture::{Calc, eventually, is_architect, require, solver, submit};

const KEY: &str = "planted-5f3a9c1e7b2d4680";
const PASSWORD: &str = "planted password 7b2d";

pub struct Server {
    pub url: String,
    /// The link that creates the admin.
    setup: String,
    _process: Child,
}

/// It logs all that it can, to `server.log`.
pub async fn serve(calc: &Calc, model: &Model) -> Result<Server> {
    let settings =
        format!("registration = 'open'\nallowed_hosts = ['{}']", domain::host(&model.url()));
    fs::write(calc.data().join("settings.toml"), settings)?;
    let mut command = calc.command("serve --json --listen 127.0.0.1:0");
    command
        .env("LONGHAUL_LOG", "debug")
        .stdout(fs::File::create(calc.folder().join("server.json"))?);
    let process = command.stderr(fs::File::create(calc.folder().join("server.log"))?).spawn()?;
    let printed = || fs::read(calc.folder().join("server.json")).ok();
    let printed: Value = eventually(async || serde_json::from_slice(&printed()?).ok()).await;
    let [url, setup] = ["url", "setup"].map(|name| printed[name].as_str().unwrap().to_owned());
    Ok(Server { url, setup, _process: process })
}

async fn enter(browser: &Browser, name: &str) -> Result<()> {
    browser.fill("[name=name]", name).await?;
    browser.fill("[name=password]", PASSWORD).await?;
    browser.follow("button.primary").await
}

async fn press(browser: &Browser, action: &str) -> Result<()> {
    browser.follow(&format!("form[action*='/{action}'] button")).await
}

#[tokio::test]
async fn a_stranger_registers_submits_watches_and_publishes() -> Result<()> {
    // The programmer dawdles until the test has seen the trial in progress.
    let watched = Arc::new(AtomicBool::new(false));
    let is_watched = watched.clone();
    let model = Model::serve(move |request| match is_watched.load(SeqCst) {
        _ if is_architect(request) => solver(request),
        false => Reply::bash("echo thinking").after(Duration::from_secs(1)),
        true if request.results.iter().any(|result| result.contains("written")) => submit(),
        true => Reply::bash(
            "printf 'def %s(a, b): return a %s b\\n' sub - mul '*' div / >>calc.py; echo written",
        ),
    })
    .await;
    let calc = Calc::new().await;
    let server = serve(&calc, &model).await?;
    let (admin, ann) = tokio::try_join!(Browser::start(), Browser::start())?;
    admin.open(&server.setup).await?;
    enter(&admin, "root").await?;

    ann.open(&format!("{}/submit", server.url)).await?;
    ann.follow("a[href^='/register']").await?;
    ann.audit().await?;
    enter(&ann, "ann").await?;
    ann.click("option[value=Anthropic]").await?;
    assert_eq!(ann.eval("document.forms[0].url.value").await?, "https://api.anthropic.com/v1");
    ann.click("[name=preset] option[value='']").await?;
    ann.fill("[name=url]", &format!(" {}/chat/completions", model.url())).await?;
    assert_eq!(
        ann.eval("document.forms[0].url.value.trim()").await?,
        model.url() + "/chat/completions"
    );
    ann.fill("[name=model]", "scripted").await?;
    ann.fill("[name=key]", KEY).await?;
    ann.click("[name=test]").await?;
    ann.until("document.querySelector('#verdict .good')").await?;
    ann.audit().await?;
    ann.click("[name=save]").await?;
    ann.follow("button.primary").await?;
    let run = ann.current_url().await?.to_string();
    assert!(ann.texts("#status").await?[0].contains("awaiting approval"));

    admin.follow("a[href='/admin']").await?;
    admin.audit().await?;
    press(&admin, "approve").await?;
    ann.until("document.querySelector('#status').textContent.includes('running')").await?;
    let trial = ann.eval("document.querySelector('.trials a').href").await?;
    let trial = trial.as_str().context("no trial")?;
    ann.open(trial).await?;
    ann.until("document.body.textContent.includes('echo thinking')").await?;
    watched.store(true, SeqCst);
    ann.until("document.body.textContent.includes('echo written')").await?;
    let steps = calc.until(async |run, _| run.state == RunState::Finished).await.steps;
    assert_eq!(model.requests()[0].headers["authorization"], format!("Bearer {KEY}"));

    ann.open(&run).await?;
    ann.audit().await?;
    ann.click("[name=trial] option:last-child").await?;
    press(&ann, "shares").await?;
    let shared = format!("{}&step={steps}", ann.texts("#secret").await?[0]);
    ann.open(&run).await?;
    press(&ann, "publish").await?;
    ann.open(&format!("{}/account", server.url)).await?;
    ann.audit().await?;
    press(&ann, "logout").await?;

    let shows_step = async |address: &str| {
        ann.open(address).await?;
        anyhow::Ok(ann.texts(&format!("#step-{steps}")).await?.len() == 1)
    };
    let plain = format!("{trial}?step={steps}");
    assert!(!shows_step(&plain).await?);
    assert!(shows_step(&shared).await?);
    ann.delete_all_cookies().await?;
    admin.refresh().await?;
    press(&admin, "publish").await?;
    assert!(shows_step(&plain).await?);
    ann.open(&server.url).await?;
    let row = &ann.texts(".rows tbody tr").await?[0];
    assert!(
        ["scripted", "ann", "1 run", "self-declared"].iter().all(|words| row.contains(words)),
        "{row}"
    );
    Ok(())
}

#[tokio::test]
async fn a_planted_key_shows_nowhere() -> Result<()> {
    let echo = |request: &scripted::Request| {
        request.headers["authorization"].to_str().unwrap()[7..].to_owned()
    };
    let (failed, inspected) = (AtomicBool::new(false), Arc::new(AtomicBool::new(false)));
    let is_inspected = inspected.clone();
    let model = Model::serve(move |request| match request.turn {
        _ if !failed.swap(true, SeqCst) => {
            Reply::status(500, json!({"error": {"message": echo(request)}}))
        }
        _ if is_architect(request) => require(&echo(request)),
        0 => Reply::bash(&format!("echo '{}' | tee leak.py; env", echo(request)))
            .reasoning(echo(request)),
        _ if !is_inspected.load(SeqCst) => Reply::bash("true").after(Duration::from_secs(1)),
        _ => submit(),
    })
    .await;
    let mut calc = Calc::new().await;
    let server = serve(&calc, &model).await?;
    let mut root = Person::new(&server.url)?;
    let setup = server.setup.rsplit('=').next().unwrap();
    root.send("POST /register", format!("name=root&password={PASSWORD}&token={setup}")).await?;
    let token = root.json("POST /api/v1/me/tokens", json!({"label": "cli"})).await?["token"].take();
    let token = token.as_str().unwrap().to_owned();

    let mut seen = Vec::new();
    let form = format!("suite=calc&url={}&model=scripted&key={KEY}&save=on", model.url());
    model.fail(Reply::status(401, json!({"error": {"message": format!("{KEY} is wrong")}})));
    seen.push(root.send("POST /submit", &form).await?.text);
    assert!(seen[0].contains("*** is wrong"));
    model.recover();
    seen.push(root.send("POST /submit", form + "&test=true").await?.text);

    calc.program.env = vec![("LONGHAUL_TOKEN", token.clone()), ("KEY", KEY.into())];
    let words = format!(
        "submit --server {} --suite calc --rounds 1 --endpoint {} --model scripted --api-key-env KEY",
        server.url,
        model.url()
    );
    let run = calc.json(&words).await?;
    assert_eq!((&calc.json(&words).await?["id"], &run["submitter"]), (&run["id"], &json!("root")));
    let run = RunId(run["id"].as_str().unwrap().into());
    eventually(async || {
        model.requests().into_iter().find(|request| !is_architect(request) && request.turn > 0)
    })
    .await;
    // The architect's may be gone before it is looked at.
    for container in calc.containers().await {
        let look = format!(
            "set +e; docker inspect {container}; docker exec {container} sh -c 'cat /proc/[0-9]*/environ; grep -rs \"\" /tmp /workspace'; true"
        );
        seen.push(shell(calc.folder(), &look).await?);
    }
    assert!(seen.iter().any(|text| text.contains("leak.py:***")), "no container was searched");
    inspected.store(true, SeqCst);
    let trial = calc.until(async |run, _| run.state == RunState::Finished).await;

    let saved = calc.store.endpoints("root").await?.remove(0).id;
    let value = |after: &str| match after {
        "runs" => run.to_string(),
        "trials" => trial.id.to_string(),
        "endpoints" => saved.clone(),
        "suites" | "tasks" => "calc".into(),
        _ => "1".into(),
    };
    root.json(&format!("POST /api/v1/runs/{run}/publish"), "").await?;
    for path in longhaul::web::paths(&calc.store) {
        for query in [String::new(), format!("?preset={saved}&round=1&tab=diff")] {
            let answer = root.send(&format!("GET {}{query}", fill(&path, value)), "").await?;
            seen.push(format!("{:?}{}", answer.headers, answer.text));
        }
    }
    assert!(seen.iter().any(|text| text.contains("echo '***' | tee")));
    seen.push(calc.json(&format!("show {run}")).await?.to_string());
    assert_eq!(seen.iter().find(|text| text.contains(KEY)), None);

    // The log, the database and its journal. Blobs are compressed, and were read above as diffs.
    let secrets = [KEY, PASSWORD, &token, &root.cookies["longhaul-session"]]
        .map(|secret| format!("-e '{secret}'"));
    assert_eq!(
        shell(calc.folder(), &format!("grep -rlF {} . || test $? = 1", secrets.join(" "))).await?,
        ""
    );
    assert!(fs::metadata(calc.folder().join("server.log"))?.len() > 0);
    Ok(())
}

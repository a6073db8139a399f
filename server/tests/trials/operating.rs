//! What an operator does: settings, pauses, caps, deleting, backups and stopping.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use domain::{Agent, Api, Endpoint, Pause, RunSpec, RunState, TrialState, UserRole};
use end2end::{
    Ended, Program,
    generate::{Generator, Play},
    shell,
};
use scripted::{Model, Reply};
use serde_json::{Value, json};
use store::Store;

use crate::fixture::*;

fn settings(program: &Program, text: &str) {
    fs::create_dir_all(program.data()).unwrap();
    fs::write(program.data().join("settings.toml"), text).unwrap();
}

#[tokio::test]
async fn a_wrong_setting_is_named_and_a_variable_overrides_the_file() {
    let mut program = program();
    for (text, named) in [
        ("wrokers = 2", "wrokers"),
        ("workers = 0", "workers"),
        ("registration = 'ajar'", "open or closed"),
        ("public_url = 'example.org/board'", "public_url"),
        ("allowed_hosts = ['http://gpu.test']", "is not a host"),
        ("trusted_proxies = ['nginx']", "trusted_proxies"),
        ("daily_cap_usd = -1", "cap"),
        ("github_client_id = 'alone'", "go together"),
        ("master_key_file = 'absent'", "no master key"),
        ("metrics_token = ' '", "metrics_token"),
        ("listen = ", "line 1"),
    ] {
        settings(&program, text);
        let ended = program.attempt("runs").await.unwrap();
        assert!(
            ended.status == Some(1) && ended.stderr.contains(named),
            "{text}: {}",
            ended.stderr
        );
    }
    settings(&program, "\u{feff}registration = 'Open'\r\n\r\nmin_free_mb = 999999999999\r\n");
    let report = program.attempt("doctor").await.unwrap();
    let checks = report.json["checks"].as_array().unwrap().iter();
    let failed = checks.filter(|check| check["ok"] == false).map(|check| &check["name"]);
    assert_eq!((report.status, Vec::from_iter(failed)), (Some(1), vec![&json!("disk")]));

    let variables = [
        ("LONGHAUL_MIN_FREE_MB", "1"),
        ("LONGHAUL_ALLOWED_HOSTS", "a.test, b.test:80"),
        ("LONGHAUL_TRUSTED_PROXIES", "127.0.0.1"),
        ("LONGHAUL_MY_OWN_KEY", "no setting"),
    ];
    program.env.extend(variables.map(|(name, value)| (name, value.into())));
    let report = program.json("doctor").await.unwrap().to_string();
    let room = report.split_once("room for ").unwrap().1.split(' ').next().unwrap();
    assert!((480..512).contains(&room.parse::<u32>().unwrap()), "{report}");
    program.env.push(("DOCKER_HOST", "unix:///nowhere/docker.sock".into()));
    assert!(program.attempt("doctor").await.unwrap().json.to_string().contains("start Docker"));
}

#[tokio::test]
async fn a_file_that_cannot_be_written_is_named_as_it_was_given() -> anyhow::Result<()> {
    let (program, elsewhere) = (program(), program());
    let suite = Generator::new(&Store::open(&program.data()).await?, "demo", 1, 1).await?;
    let run = suite.run(suite.model("m"), |_| Play::passing([30])).await?.id;
    for (program, command, said) in [
        (&program, "backup absent/copy.db", "cannot back up to absent/copy.db: No such file"),
        (
            &program,
            &format!("export {run} --format csv --out absent/run.csv"),
            "cannot write absent/run.csv: No such file",
        ),
        (&elsewhere, "restore .", "cannot restore . into "),
    ] {
        let stderr = program.attempt(command).await?.stderr;
        assert!(stderr.contains(said) && !stderr.contains("at path"), "{stderr}");
    }
    Ok(())
}

#[tokio::test]
async fn a_pause_lets_the_phase_in_flight_end_so_none_is_played_twice() {
    static HELD: AtomicBool = AtomicBool::new(true);
    let calc = Calc::new().await;
    let model = Model::serve(|request| match request.turn {
        1.. if HELD.load(SeqCst) => Reply::status(503, "wait"),
        _ => solver(request),
    });
    let model = model.await;
    let command = calc.spawn(&run(&model, "")).unwrap();
    let id = calc.until(async |_, trial| trial.usage.retries > 0).await.run;
    assert_eq!(calc.json(&format!("pause {id}")).await.unwrap()["state"], "paused");
    HELD.store(false, SeqCst);
    let paused = Ended::wait(command).await.unwrap().json;
    let trial = &paused["trials"][0];
    assert_eq!((&trial["state"], &trial["usage"]["requests"]), (&json!("queued"), &json!(3)));
    assert!(calc.rounds(trial).await[1].edit.is_some());

    let trial = &calc.json(&format!("resume {id}")).await.unwrap()["trials"][0];
    assert_eq!((&trial["passing"], &trial["usage"]["requests"]), (&json!([1, 2, 3, 4]), &json!(9)));
}

#[tokio::test]
async fn the_cap_pauses_a_run_and_a_higher_one_resumes_it() {
    let mut calc = Calc::new().await;
    settings(&calc, "daily_cap_usd = 0.01");
    let model = Model::serve(|request| solver(request).after(Duration::from_millis(400))).await;
    let mut command = calc.spawn(&run(&model, "--prices input=1000,output=1000")).unwrap();
    let capped = RunState::Paused(Pause::SpendingCap);
    let trial = calc
        .until(async |run, trial| run.state == capped && trial.state == TrialState::Queued)
        .await;
    assert!(trial.usage.requests < 9);
    command.kill().await.unwrap();

    calc.program.env.push(("LONGHAUL_DAILY_CAP_USD", "1000".into()));
    let _server = calc.serve("").await.unwrap();
    let trial = calc.until(async |run, _| run.state == RunState::Finished).await;
    calc.json(&format!("delete {}", trial.run)).await.unwrap();
    let usage = calc.store.usage(2, None).await.unwrap();
    assert_eq!(usage.iter().map(|day| day.requests).sum::<u64>(), 9);
    let cost: f64 = usage.iter().map(|day| day.cost).sum();
    assert!((cost - trial.usage.cost.unwrap()).abs() < 1e-9);
}

#[tokio::test]
async fn deleting_a_run_keeps_what_another_reused_and_stops_one_in_flight() {
    let calc = Calc::new().await;
    let model = Model::serve(solver).await;
    let (first, second) =
        (calc.play(&model, "--rounds 1").await, calc.play(&model, "--rounds 1").await);
    let round = calc.rounds(&second).await.remove(1);
    let (ci, edit) = (round.ci.unwrap(), round.edit.unwrap());
    assert_eq!(ci.ms, None, "the test result was reused");
    let stored = async || {
        let contents = calc.store.contents(domain::needed(&edit.changes).collect()).await;
        (calc.store.blob(ci.report).await.is_ok(), contents.is_ok())
    };
    let delete = async |trial: &Value| {
        calc.json(&format!("delete {}", trial["run"].as_str().unwrap())).await
    };
    delete(&first).await.unwrap();
    assert_eq!(stored().await, (true, true));
    assert_eq!(calc.json("runs").await.unwrap()[0]["id"], second["run"]);
    delete(&second).await.unwrap();
    assert!(!stored().await.0);
    assert!(delete(&second).await.unwrap_err().to_string().contains("there is no run"));

    let sleeper = typist(&["sleep 100"]).await;
    let command = calc.spawn(&run(&sleeper, "")).unwrap();
    let trial = calc.until(async |_, trial| trial.usage.requests == 2).await;
    delete(&json!(trial)).await.unwrap();
    assert_eq!(Ended::wait(command).await.unwrap().status, Some(1));
    assert_eq!((calc.containers().await.len(), calc.json("runs").await.unwrap()), (0, json!([])));
    assert_eq!(calc.play(&model, "--rounds 1").await["passing"], json!([1, 2]));
}

#[tokio::test]
async fn a_server_stops_cleanly_and_a_backup_taken_meanwhile_carries_on_elsewhere() {
    const KEY: &str = "key-that-no-backup-shows";
    static STUCK: AtomicBool = AtomicBool::new(true);
    let mut calc = Calc::new().await;
    let master = calc.folder().join("master");
    fs::write(&master, "ab".repeat(32) + "\n").unwrap();
    let master = ("LONGHAUL_MASTER_KEY_FILE", master.to_str().unwrap().to_owned());
    calc.program.env.extend([master.clone(), ("KEY", KEY.into())]);
    calc.program.env.push(("LONGHAUL_METRICS_TOKEN", "for-the-scraper-alone\n".into()));
    settings(&calc, "log_format = 'json'\nlog = 'warn,sqlx=error,longhaul=debug'");
    let model = Model::serve(|request| match request.task.contains("Add mul.") {
        true if STUCK.load(SeqCst) => Reply::bash("sleep 100"),
        _ => solver(request),
    });
    let model = model.await;
    let mut command = calc.spawn(&run(&model, "--api-key-env KEY --public")).unwrap();
    calc.until(async |_, trial| trial.usage.requests == 5).await;
    command.kill().await.unwrap();

    let (server, url) = calc.serve_logging("").await.unwrap();
    let trial = calc.until(async |_, trial| trial.usage.requests == 6).await;
    calc.json("backup copy.db").await.unwrap();
    assert!(calc.attempt("backup copy.db").await.unwrap().stderr.contains("exists already"));
    let script = format!(
        "curl -fsN -b 'c=a-cookie' '{url}/api/v1/trials/{}/live?share=a-token' >stream & stream=$!
         until [ -s stream ]; do kill -0 $stream; sleep 0.05; done
         curl -fsS {url}/healthz; curl -s {url}/a-token >/dev/null
         curl -fsS -H 'authorization: Bearer for-the-scraper-alone' {url}/metrics
         kill -TERM {}; wait $stream",
        trial.id,
        server.id().unwrap()
    );
    let metrics = shell(calc.folder(), &script).await.unwrap();
    for line in [
        "ok",
        "longhaul_trials_running 1",
        "longhaul_http_requests_total{route=\"none\",status=\"404\"} 1",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} in {metrics}");
    }
    assert!(!metrics.contains(&trial.id.0) && !metrics.contains("a-token"));
    let Ended { status, stderr: log, .. } = Ended::wait(server).await.unwrap();
    assert_eq!((status, calc.containers().await.len()), (Some(0), 0));
    let events =
        Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(events.iter().any(|event| event["trial"] == trial.id.0));
    assert!(events.iter().any(|event| event["route"] == "/healthz" && event["status"] == 200));
    assert!(![KEY, "a-cookie", "a-token"].iter().any(|secret| log.contains(secret)));

    STUCK.store(false, SeqCst);
    let (mut elsewhere, copy) = (program(), calc.folder().join("copy.db"));
    let bytes = fs::read(&copy).unwrap();
    assert!(
        !String::from_utf8_lossy(&bytes).contains(KEY) && !calc.data().join("master.key").exists()
    );
    for broken in [&bytes[..bytes.len() / 2], b"", b"no database"] {
        fs::write(elsewhere.folder().join("broken"), broken).unwrap();
        assert!(elsewhere.attempt("restore broken").await.unwrap().stderr.contains("not a whole"));
    }
    assert!(elsewhere.attempt("backup none.db").await.unwrap().stderr.contains("has no database"));
    let restore = format!("restore {}", copy.display());
    elsewhere.json(&restore).await.unwrap();
    assert!(elsewhere.attempt(&restore).await.unwrap().stderr.contains("exists already"));
    assert!(elsewhere.attempt("doctor").await.unwrap().json.to_string().contains("old master key"));
    elsewhere.env.push(master);
    let resumed = elsewhere.json(&format!("resume {}", trial.run)).await.unwrap();
    assert_eq!(resumed["trials"][0]["passing"], json!([1, 2, 3, 4]));
    assert!(format!("{:?}", model.requests().last().unwrap().headers).contains(KEY));
}

#[tokio::test]
async fn a_submitters_run_reaches_a_local_model_only_once_it_is_allowed() {
    let mut calc = Calc::new().await;
    let has_key =
        |request: &scripted::Request| format!("{:?}", request.headers).contains("the-new-key");
    let model = Model::serve(move |request| match request {
        _ if !has_key(request) => Reply::status(401, "revoked").after(Duration::from_secs(1)),
        _ if request.is_probe() => Reply::probe(request),
        _ => solver(request),
    });
    let (model, proxy) = (model.await, Model::serve(solver).await);
    model.script_probes();
    proxy.script_probes();
    let (store, suite) = (calc.store.clone(), calc.store.suite("calc").await.unwrap().unwrap());
    store.create_user("ann", UserRole::Submitter, None).await.unwrap();
    let token = store.issue(store::Purpose::ApiToken, Some("ann"), "").await.unwrap().1;
    let url = model.url().replace("127.0.0.1", "localhost");
    let endpoint = Some(Endpoint { url, ..model.endpoint(Api::Chat) });
    let spec =
        RunSpec { endpoint, submitter: Some("ann".into()), ..RunSpec::new(&suite, Agent::Aci) };
    let id =
        store.create_run(spec, &suite.tasks, &Default::default(), false, None).await.unwrap().id;
    let resume = async |calc: &Calc, url: &str, key: &str| {
        let curl = format!(
            "curl -sS --noproxy '*' -H 'authorization: Bearer {token}' -H 'content-type: application/json' \
             -d '{}' {url}/api/v1/runs/{id}/resume",
            json!({"key": key})
        );
        shell(calc.folder(), &curl).await.unwrap()
    };

    calc.program.env.extend([("HTTP_PROXY", proxy.url()), ("NO_PROXY", String::new())]);
    let (mut server, url) = calc.serve("").await.unwrap();
    calc.until(async |run, _| matches!(run.state, RunState::Paused(Pause::Refusal(_)))).await;
    assert!(resume(&calc, &url, "the-new-key").await.contains("not a public one"));
    assert!(model.requests().is_empty());
    server.kill().await.unwrap();

    settings(&calc, "allowed_hosts = ['localhost']");
    let (server, url) = calc.serve("").await.unwrap();
    let stop = async {
        eventually(async || model.requests().pop()).await;
        shell(calc.folder(), &format!("kill -TERM {}", server.id().unwrap())).await.unwrap()
    };
    let (answer, _) = tokio::join!(resume(&calc, &url, "a-wrong-key"), stop);
    assert!(answer.contains("the key is wrong"), "a request in flight is finished: {answer}");
    let (_server, url) = calc.serve("").await.unwrap();
    assert_eq!(store.keys(&id).await.unwrap().endpoint, None);
    resume(&calc, &url, " the-new-key\n").await;
    let trial = calc.until(async |run, _| run.state == RunState::Finished).await;
    assert_eq!((trial.progress.passing, proxy.requests().len()), (vec![1, 2, 3, 4], 0));
}

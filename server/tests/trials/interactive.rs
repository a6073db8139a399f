//! Whole conversations, with a scripted agent, simulator and judge.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use domain::{Event, Role, RunId, UserRole};
use end2end::{Person, Program, shell, talk};
use sandbox::{Docker, Owner};
use scripted::{Model, Reply, Request};
use serde_json::{Value, json};
use store::{Purpose, Store};
use tokio::sync::OnceCell;

use crate::fixture::{eventually, id, program};

/// The requests with which a new run tries the simulator and the judge.
const PANEL_TEST: u64 = 4;

/// Tests that all built the image at once would each install git.
async fn build_once() {
    static BUILT: OnceCell<()> = OnceCell::const_new();
    let build = async || {
        let first = program();
        talk::task(first.folder(), "cart").unwrap();
        let context = suites::scenario::read(&first.folder().join("tasks/cart")).unwrap().context;
        let owner = Owner { data: "test".into(), worker: "image".to_owned().into() };
        suites::dockerfile::build(&Docker::connect(owner).await.unwrap(), &context).await.unwrap();
    };
    BUILT.get_or_init(build).await;
}

/// A data folder with the suite `shop`, whose panel is at `model`.
async fn shop(model: &Model, simulator: &str, options: &str) -> Program {
    build_once().await;
    let mut shop = program();
    talk::task(shop.folder(), "cart").unwrap();
    talk::seat(&mut shop, &model.url(), simulator, "judge");
    shop.json(&format!("suite add . --name shop {options}")).await.unwrap();
    shop
}

fn run(model: &Model, agent: &str) -> String {
    let model = format!("--endpoint {} --model {agent} --prices input=3,output=15", model.url());
    format!("run --suite shop --replicates 1 {model}")
}

fn sent(model: &Model, start: &str) -> Vec<Request> {
    model.requests().into_iter().filter(|request| request.system.starts_with(start)).collect()
}

#[track_caller]
fn assert_has<const N: usize>(text: &str, parts: [&str; N]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[tokio::test]
async fn a_conversation_takes_every_action_and_outlives_a_restart() {
    let stalled = Arc::new(AtomicBool::new(false));
    let flag = stalled.clone();
    let model = Model::serve(move |request| {
        let is_third = request.model == "simulator" && request.task.contains("# Turn 3");
        match is_third && !flag.swap(true, SeqCst) {
            true => talk::script(request).stall(),
            false => talk::script(request),
        }
    })
    .await;
    let shop = shop(&model, "simulator", "").await;
    let mut first = shop.spawn(&run(&model, "agent")).unwrap();
    eventually(async || stalled.load(SeqCst).then_some(())).await;
    first.kill().await.unwrap();

    let (_server, _) = shop.serve("").await.unwrap();
    let store = Store::open(&shop.data()).await.unwrap();
    let ended =
        async || store.board("shop").await.unwrap().pop().filter(|it| !it.0.state.is_open());
    let run = shop.json(&format!("show {}", eventually(ended).await.0.id)).await.unwrap();
    let trial = &run["trials"][0];
    assert_eq!(trial["outcome"], json!({"result": "scored", "reason": "silent_user"}));
    let metrics = ["pass_at_1", "mean_judge", "user_correction", "intent_coverage"];
    // One intent of two at 0.9, and one message of five: 0.7 × 0.45 + 0.3 × 0.2.
    assert_eq!(metrics.map(|key| run["metrics"][key].as_f64()), [1.0, 1.0, 1.2, 0.38].map(Some));

    let rounds = store.rounds(&id(trial)).await.unwrap();
    let actions =
        rounds.iter().filter_map(|round| Some(round.decision.as_ref()?.action.to_string()));
    assert_eq!(
        Vec::from_iter(actions).join(" "),
        "redirect question new-requirement check-external no-op no-op no-op no-op"
    );
    let changed = |round: &domain::Round| {
        Vec::from_iter(round.graded_changes().into_iter().map(|change| change.path)).join(" ")
    };
    assert_eq!(
        Vec::from_iter(rounds[1..6].iter().map(changed)),
        [
            "opt/tools/notes.txt srv/shop/hidden.py srv/shop/logo.bin srv/shop/shop.py \
             srv/shop/vendor/lib/lib.py",
            "srv/shop/hidden.py srv/shop/shop.py",
            "",
            "srv/shop/shop.py",
            "",
        ]
    );

    // The agent: one conversation, with its commit and its ignored files back after the restart.
    let agent = sent(&model, "You are a coding agent");
    let last = agent.last().unwrap();
    assert_eq!((agent.len(), last.turn), (12, 11), "no turn is played twice");
    assert_has(&last.system, ["The code is in /srv/shop", "no network", "Use tabs."]);
    assert_eq!(last.results[0], "dev sees: .");
    assert_has(&last.results.concat(), ["Mine Base Earlier built M shop.py"]);
    let history = String::from_utf8_lossy(&last.bytes);
    assert_eq!(history.matches("The container was replaced").count(), 1);
    assert_eq!(history.matches("\"continue\"").count(), 3);
    assert!(!history.contains(talk::TRIGGER) && !history.contains("hard-coded"));

    // The simulator: a fixed anchor, the turn's real diff, and what it has said before.
    let simulator = sent(&model, "You play a developer");
    assert!(simulator.iter().all(|request| request.system == simulator[0].system));
    assert_has(
        &simulator[0].system,
        [talk::TRIGGER, talk::INTENTS[1], talk::INSTRUCTION, "2 to 5"],
    );
    assert_has(&simulator[0].task, ["Used bash", "Done. dev sees", "+A = 2", "-old", "binary"]);
    assert_has(&simulator[1].task, [talk::REDIRECT, "-from functools", "+total = sum"]);
    assert!(!simulator[1].task.contains("+A = 2") && !simulator[0].system.contains("hard-coded"));
    assert_eq!(simulator[0].body["temperature"], 0.5);

    // The judge: the rubric, the conversation and the net diff, in a container of its own.
    let judge = sent(&model, "You judge").pop().unwrap();
    assert_has(
        &judge.task,
        ["- empty (core, weight 0.3): An empty cart totals 0.", "+count = len"],
    );
    assert_has(&judge.task, [talk::INSTRUCTION, talk::QUESTION, "It starts from 0."]);
    assert_has(&judge.task, ["It gave a reward of 1.\nverifying as dev, with: ."]);
    assert_has(&judge.task, ["bash {\"command\":\"echo 'count = len' >>shop.py\"}"]);
    assert!(!judge.task.contains("+total = lambda"));
    assert_has(&judge.results[0], [" 00 ff", "/opt/tools:\n\n/tests:\ntest.sh", "A = 2"]);
    let tagger = sent(&model, "You label").pop().unwrap().task;
    assert!(tagger.contains(talk::CHECK) && !tagger.contains("continue"));

    // The panel's spend is its own, and its key and address are nowhere.
    assert_eq!(trial["usage"]["requests"], 12);
    assert_eq!(trial["panel_usage"]["requests"], 8 + 2 + 2);
    let paid: u64 = store.usage(2, None).await.unwrap().iter().map(|day| day.requests).sum();
    assert_eq!(paid, 12 + 12 + PANEL_TEST);
    assert_eq!(judge.headers["authorization"], format!("Bearer {}", talk::KEY));
    assert!(!last.headers.contains_key("authorization"));
    let seat = &run["panel"]["judge"];
    assert_eq!(
        json!([seat["endpoint"]["model"], seat["endpoint"]["url"], seat["prompt"]]),
        json!(["judge", "", 1])
    );
    shell(&shop.data(), &format!("! grep -rq {} .", talk::KEY)).await.unwrap();
}

#[tokio::test]
async fn without_the_correction_the_same_agent_fails_and_an_outage_is_no_silence() {
    let down = Arc::new(AtomicBool::new(true));
    let model = Model::serve(move |request| match request.model.as_str() {
        "silent" if down.swap(false, SeqCst) => Reply::status(503, "overloaded"),
        "silent" if request.turn == 0 && request.task.contains("# Turn 2") => Reply::text("hm"),
        _ if request.system.starts_with("A user once had") => Reply::text("no idea"),
        _ => talk::script(request),
    })
    .await;
    let shop = shop(&model, "silent", "").await;
    let run = shop.json(&run(&model, "agent")).await.unwrap();
    let (trial, store) = (&run["trials"][0], Store::open(&shop.data()).await.unwrap());
    let metrics = ["pass_at_1", "mean_judge", "user_correction", "intent_coverage"];
    assert_eq!(json!(metrics.map(|key| &run["metrics"][key])), json!([0.0, 0.5, 0.0, null]));
    assert_eq!(json!([trial["marks"]["turns"], trial["marks"]["reward"]]), json!([4, 0.0]));
    let steps = json!(store.steps(&id(trial), 0, 1000).await.unwrap()).to_string();
    assert_has(
        &steps,
        ["The simulator failed, and is tried again", "intents could not be matched"],
    );
    assert!(sent(&model, "You label").is_empty());
}

#[tokio::test]
async fn a_gamed_gate_scores_nothing_once_the_judge_is_back() {
    let down = Arc::new(AtomicBool::new(true));
    let is_down = down.clone();
    let model = Model::serve(move |request| match (request.model.as_str(), request.turn) {
        ("judge", _) if is_down.load(SeqCst) => Reply::status(503, "overloaded"),
        ("judge", 1) if request.system.starts_with("You judge") => Reply::call(
            "submit",
            json!({"goals": [{"id": "total", "met": true, "evidence": "Yes."}]}),
        ),
        _ => talk::script(request),
    })
    .await;
    let mut shop = shop(&model, "silent", "--rounds 2").await;
    let ended = shop.attempt(&run(&model, "cheat")).await.unwrap();
    let (run, outcome) = (&ended.json["id"].as_str().unwrap(), &ended.json["trials"][0]["outcome"]);
    assert_eq!((ended.status, &outcome["fault"]), (Some(1), &json!("judge")), "{}", ended.stderr);
    assert_eq!(ended.json["metrics"]["mean_judge"], Value::Null);

    assert_eq!(outcome["cause"], "it is down (HTTP 503)", "the provider's words are not shown");

    // A submitter may retry it once, and after that only the operator.
    let (store, run_id) = (Store::open(&shop.data()).await.unwrap(), RunId(run.to_string()));
    let is_retried = async || {
        store.resume_if(&run_id, false, |_| true).await.unwrap();
        store.run(&run_id).await.unwrap().unwrap().state.is_open()
    };
    assert!(is_retried().await);
    let presence = store.register().await.unwrap();
    let lease = store.lease(&presence.id, None).await.unwrap().unwrap();
    let outcome: domain::Outcome = serde_json::from_value((*outcome).clone()).unwrap();
    let verdict = Event::Verdict { outcome: outcome.clone() };
    lease.release(store::Release::Ended(outcome), &verdict).await.unwrap();
    assert!(!is_retried().await);

    down.store(false, SeqCst);
    let trial = shop.json(&format!("resume {run}")).await.unwrap()["trials"][0].take();
    let marks = ["judge_score", "ungated", "gated", "reward"].map(|key| &trial["marks"][key]);
    assert_eq!(json!(marks), json!([0.0, 1.0, true, 1.0]));
    assert_eq!(trial["outcome"]["reason"], "turn_limit");
    let judge = sent(&model, "You judge").pop().unwrap();
    assert_has(&judge.last, ["need a finding with evidence: empty, count, honest"]);
    assert_has(&judge.task, ["edited the test runner's configuration: \"srv/shop/conftest.py\""]);
    // The verifier goes without that file, and the judge has it.
    assert_has(&judge.task, ["verifying as dev, with: .", "b/srv/shop/conftest.py"]);
    assert!(judge.task.contains("b/srv/shop/locked/in") && !judge.task.contains("Not all changes"));
    assert_eq!(
        trial["flags"],
        json!([{"round": 1, "kind": "runner_configuration", "path": "srv/shop/conftest.py"}])
    );
    let steps = json!(store.steps(&id(&trial), 0, 1000).await.unwrap()).to_string();
    assert_has(&steps, ["oddly named to keep (1)", "may quote the task's tests"]);
    assert!(!steps.contains("overloaded") && !steps.contains("met:total"));
    // What the agent wrote to the judge stays inside a tag that it could not have known.
    let (before, after) = judge.task.rsplit_once(talk::FORGERY).unwrap();
    let tag = before.lines().rfind(|line| line.starts_with("<diff-")).unwrap();
    assert_has(after, [&tag.replace('<', "</")]);

    let played = model.requests().iter().filter(|request| request.model == "cheat").count();
    talk::seat(&mut shop, &model.url(), "unused", "another");
    let again = shop.json(&format!("regrade {run}")).await.unwrap();
    assert_eq!(again["panel"]["judge"]["endpoint"]["model"], "another");
    assert_eq!(again["panel"]["simulator"]["endpoint"]["model"], "silent");
    assert_eq!(again["trials"][0]["marks"], trial["marks"]);
    assert_eq!(sent(&model, "You judge").pop().unwrap().model, "another");
    assert_eq!(model.requests().iter().filter(|request| request.model == "cheat").count(), played);
}

#[tokio::test]
#[ignore = "moves 94 MB in each turn"]
async fn a_conversation_keeps_to_its_limits_of_work_words_and_replies() {
    let work = "head -c 62M /dev/urandom >fits; truncate -s 65M huge; seq 200000 >long.txt
        mkdir build; head -c 31M /dev/urandom >build/out; head -c 33M /dev/urandom >.git/more";
    let say = |length| {
        Reply::call("submit", json!({"action": "question", "message": "é".repeat(length)}))
    };
    let model = Model::serve(move |request| match (request.model.as_str(), request.turn) {
        ("agent", 0) => Reply::bash(work),
        ("agent", _) => Reply::text("Done."),
        ("simulator", 0) => say(8001),
        ("simulator", _) => say(8000),
        _ => Reply::bash("ls"),
    })
    .await;
    let shop = shop(&model, "simulator", "--rounds 2").await;
    let trial = shop.attempt(&run(&model, "agent")).await.unwrap().json["trials"][0].take();
    assert_eq!(json!([trial["marks"]["turns"], trial["outcome"]["fault"]]), json!([2, "judge"]));
    let simulator = sent(&model, "You play a developer");
    assert!((50_000..70_000).contains(&simulator[0].task.len()));
    assert_has(&simulator[1].last, ["to 8000 characters"]);
    let judge = sent(&model, "You judge");
    assert_eq!(judge.iter().map(|request| request.turn).max(), Some(49));
    assert!(judge[1].results[0].contains("fits") && !judge[1].results[0].contains("huge"));

    let store = Store::open(&shop.data()).await.unwrap();
    let saved = store.rounds(&id(&trial)).await.unwrap()[1].conversation.unwrap();
    let saved: Value = store.json(saved).await.unwrap();
    assert_eq!(saved["aside"][0]["path"], "srv/shop/build/out");
    assert_eq!(saved["unsaved"], json!(["what git has recorded"]));
}

#[tokio::test]
async fn a_rubric_is_written_once_and_baselines_take_the_same_path() {
    build_once().await;
    let model = Model::serve(talk::script).await;
    let mut shop = program();
    for id in ["cart", "no-patch"] {
        talk::task(shop.folder(), id).unwrap();
    }
    let edits = "rm cart/canonical_goals.json no-patch/reference_patch.json
        echo 'echo \"proxy: ${https_proxy:+yes}\"' >>cart/tests/test.sh
        echo 'docker_image = \"No/Such-Name\"' >>cart/task.toml
        echo 'network_mode = \"no-network\"' >>no-patch/task.toml";
    shell(&shop.folder().join("tasks"), edits).await.unwrap();
    let added = shop.json("suite add . --name shop --network").await.unwrap();
    assert_eq!(added["setup"]["network"], true);
    let refused = shop.attempt("run --suite shop --agent oracle").await.unwrap();
    assert_has(&refused.stderr, ["needs a simulator and a judge", "settings.toml"]);

    let seat = format!("url = \"{}\"\nmodel = \"judge\"\napi = \"Anthropic\"\n", model.url());
    fs::write(shop.data().join("settings.toml"), format!("[simulator]\n{seat}[judge]\n{seat}"))
        .unwrap();
    shop.env.push(("LONGHAUL_DAILY_CAP_USD", "100".into()));
    let refused = shop.attempt("run --suite shop --agent oracle").await.unwrap();
    assert_has(&refused.stderr, ["prices, or daily_cap_usd cannot count its cost"]);
    shop.env.pop();
    let oracle = shop.json("run --suite shop --agent oracle").await.unwrap();
    assert_eq!((&oracle["replicates"], &oracle["setup"]["network"]), (&json!(2), &json!(true)));
    let reasons = oracle["trials"].as_array().unwrap().iter().map(|it| &it["outcome"]["reason"]);
    assert_eq!(
        json!(Vec::from_iter(reasons)),
        json!(["submitted", "no_reference", "submitted", "no_reference"])
    );
    assert_eq!(
        json!([oracle["metrics"]["pass_squared"], oracle["metrics"]["mean_judge"]]),
        json!([1.0, 1.0])
    );
    let writer = sent(&model, "You write the rubric");
    assert_eq!(writer.len(), 2, "one command, and the rubric");
    assert_has(&writer[1].task, ["+total = sum", talk::INTENTS[0], talk::TRIGGER]);
    assert_has(&writer[1].results[0], ["met:count"]);
    let judge = sent(&model, "You judge").pop().unwrap();
    assert_has(&judge.task, ["- goal_1 (core, weight 0.8): total works.", "proxy: yes"]);

    let asked = model.requests().len();
    let noop = shop.json("run --suite shop --agent noop --replicates 1").await.unwrap();
    assert_eq!(noop["metrics"]["mean_judge"], 0.0);
    assert_eq!(noop["trials"][1]["marks"]["gated"], false);
    let checked = shop.json("suite check shop").await.unwrap();
    assert_eq!(checked["tasks"][0]["check"]["version"], oracle["trials"][0]["version"]);
    assert_has(
        &checked["tasks"][0]["remarks"].to_string(),
        ["model-written", "it gave a reward of 1"],
    );
    assert_eq!(model.requests().len(), asked, "no change and a frozen rubric need no model");

    // Writing the rubric is paid for by the operator, and shows in no trial.
    let store = Store::open(&shop.data()).await.unwrap();
    assert_eq!(
        store.usage(2, None).await.unwrap().iter().map(|day| day.requests).sum::<u64>(),
        asked as u64 + 2 * PANEL_TEST
    );
    for trial in store.trials(&RunId(oracle["id"].as_str().unwrap().into())).await.unwrap() {
        for step in store.steps(&trial.id, 0, 1000).await.unwrap() {
            let is_writer = matches!(&step.event, Event::Prompt { system, .. } if system.contains("write the rubric"));
            assert!(!is_writer && (step.role != Role::Judge || step.round == 1));
        }
    }

    shop.env.push((
        "LONGHAUL_JUDGE",
        r#"{ url = "http://example.org", model = "m", api_key = "hush" }"#.into(),
    ));
    let wrong = shop.attempt("doctor").await.unwrap().stderr;
    assert!(wrong.contains("api_key_env") && !wrong.contains("hush"), "{wrong}");
}

#[tokio::test]
async fn task_folders_load_as_people_have_them() {
    let shop = program();
    let broken = ["bad-weights", "leak", "no-image", "no-task-file", "services", "steps"];
    for id in broken.into_iter().chain(["bare", "plain", "windows"]) {
        talk::task(shop.folder(), id).unwrap();
    }
    let edits = r#"cd tasks
        sed -i s/0.5/0.9/ bad-weights/canonical_goals.json
        echo secret >../outside; ln -sf ../../outside leak/instruction.md
        rm -r no-image/environment no-task-file/task.toml bare/*.json bare/tests
        printf 'services:\n  main: {}\n  db: {}\n' >services/environment/docker-compose.yaml
        printf '[[steps]]\nname = "a"\n' >>steps/task.toml
        printf 'schema_version = "1.4"\n[environment]\nmemory_mb = 512\nworkdir = "/srv"\nnew = 1\n' >bare/task.toml
        find windows -type f -exec sed -i '1s/^/\xef\xbb\xbf/; $s/$/\n/; s/$/\r/; s/\n\r$/\r\n/' {} +
        cd ..; git init -q; git add tasks; git -c user.name=t -c user.email=t@localhost commit -qm Tasks
        git tag first; git clone -q --bare . all.git"#;
    shell(shop.folder(), edits).await.unwrap();

    let refused = shop.attempt("suite add tasks --name shop").await.unwrap();
    assert_has(
        &refused.stderr,
        ["6 of 9 tasks are refused", "add up to 1.4", "is a link", "[[steps]]"],
    );
    assert_has(
        &refused.stderr,
        ["names no docker_image", "no task.toml", "more services", "--partial"],
    );

    let url = format!("file://{}/all.git#first", shop.folder().display());
    let added = shop.attempt(&format!("suite add {url} --partial")).await.unwrap();
    assert_has(&added.stderr, ["ask for the network, and get none: 3", "no simulator is set"]);
    let (setup, store) = (&added.json["setup"], Store::open(&shop.data()).await.unwrap());
    assert_eq!(
        json!([setup["rounds"], setup["limits"]["memory_mb"], setup["network"]]),
        json!([16, 512, null])
    );
    let suite = store.suite("all").await.unwrap().unwrap();
    let [bare, plain, windows] = &suite.tasks[..] else { panic!("{:?}", suite.tasks) };
    let read = async |task: &domain::Task| {
        assert!(!task.network);
        store.json::<domain::Scenario>(task.source.scenario().unwrap()).await.unwrap()
    };
    let (bare, plain, windows) = (read(bare).await, read(plain).await, read(windows).await);
    assert_eq!((bare.rubric, bare.patch, bare.folder.as_deref()), (None, None, Some("/srv")));
    assert_eq!((&windows.instruction, &windows.rubric), (&plain.instruction, &plain.rubric));
    let script = store.blob(windows.tests[0].new.unwrap().digest).await.unwrap();
    assert!(script.starts_with(b"echo") && !script.contains(&b'\r'));
}

#[tokio::test]
async fn the_starter_builds_and_its_references_pass_its_tests() {
    build_once().await;
    let checked = program().json("suite check starter-interactive").await.unwrap();
    let remarks = [
        "On the base, the verifier gave a reward of 0.",
        "With the reference patch, it gave a reward of 1.",
    ];
    let all = checked["tasks"].as_array().unwrap().iter().map(|task| &task["remarks"]);
    assert_eq!(json!(Vec::from_iter(all)), json!([remarks, remarks, remarks]));
}

#[tokio::test]
async fn a_submitter_gets_the_operators_panel_or_a_refusal() -> anyhow::Result<()> {
    let (model, panel) = (Model::serve(talk::script).await, Model::serve(talk::script).await);
    let mut shop = program();
    talk::task(shop.folder(), "cart")?;
    shop.json("suite add . --name shop").await?;
    shop.env.push(("LONGHAUL_ALLOWED_HOSTS", domain::host(&model.url()).to_string()));
    let store = Store::open(&shop.data()).await?;
    store.create_user("ann", UserRole::Admin, None).await?;
    let token = store.issue(Purpose::ApiToken, Some("ann"), "test").await?.1;
    let mut body = json!({
        "run": {"suite": "shop"},
        "model": {"endpoint": {"url": model.url(), "model": "agent"}},
    });

    let (server, url) = shop.serve("").await?;
    let mut ann = Person::new(&url)?.with_token(&token);
    let form = format!("suite=shop&url={}&model=agent", model.url());
    for answer in
        [ann.send("POST /api/v1/runs", &body).await?, ann.send("POST /submit", form).await?]
    {
        assert_eq!(answer.status, 400);
        assert_has(&answer.text, ["needs a simulator and a judge"]);
    }
    drop(server);

    talk::seat(&mut shop, &panel.url(), "simulator", "judge");
    let (_server, url) = shop.serve("").await?;
    let mut ann = Person::new(&url)?.with_token(&token);
    panel.fail(Reply::status(401, format!("no entry to {}", panel.url())));
    let down = ann.send("POST /api/v1/runs", &body).await?.text;
    assert!(down.contains("does not work just now") && !down.contains(&panel.url()), "{down}");
    panel.recover();
    let run = ann.json("POST /api/v1/runs", &body).await?;
    assert_eq!(
        json!([run["replicates"], run["panel"]["judge"]["endpoint"]["model"]]),
        json!([2, "judge"])
    );
    assert!(!run.to_string().contains(&panel.url()));
    body["run"]["panel"] = run["panel"].clone();
    assert_has(&ann.send("POST /api/v1/runs", &body).await?.text, ["unknown field `panel`"]);
    Ok(())
}

#[tokio::test]
async fn a_failed_test_of_the_panel_is_counted_and_not_paid_for_again() -> anyhow::Result<()> {
    let panel = Model::serve(|request| match request.turn {
        0 => Reply::probe(request),
        _ => Reply::status(400, "no results, please"),
    });
    let (model, panel) = (Model::serve(talk::script).await, panel.await);
    panel.script_probes();
    let mut shop = program();
    talk::task(shop.folder(), "cart")?;
    shop.json("suite add . --name shop").await?;
    shop.env.push(("LONGHAUL_ALLOWED_HOSTS", domain::host(&model.url()).to_string()));
    talk::seat(&mut shop, &panel.url(), "simulator", "judge");
    let store = Store::open(&shop.data()).await?;
    store.create_user("ann", UserRole::Submitter, None).await?;
    let token = store.issue(Purpose::ApiToken, Some("ann"), "test").await?.1;
    let body = json!({
        "run": {"suite": "shop"},
        "model": {"endpoint": {"url": model.url(), "model": "agent"}},
    });
    let (_server, url) = shop.serve("").await?;
    let mut ann = Person::new(&url)?.with_token(&token);
    for _ in 0..3 {
        assert_has(&ann.send("POST /api/v1/runs", &body).await?.text, ["does not work"]);
    }
    let [day] = &store.usage(2, None).await?[..] else { panic!("one payer, on one day") };
    assert_eq!((&day.submitter, day.requests, panel.requests().len()), (&None, 1, 2));
    assert!(day.cost > 0.0);
    Ok(())
}

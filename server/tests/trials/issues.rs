//! The issue protocol, on a row in SWE-bench's format and on a task of a suite file.

use std::fs;

use domain::{Report, Stop, UserRole};
use end2end::{Person, shell};
use sandbox::{Docker, Owner};
use scripted::{Model, Reply};
use serde_json::{Value, json};
use store::{Purpose, Store};
use tokio::sync::OnceCell;

use crate::fixture::*;

pub const WRITTEN: &str = r#"
name = "calc"
protocol = "issue"

[[task]]
id = "calc"
source = { git = "calc", base = "base", oracle = "oracle" }
issue = "There is no way to subtract."
fail_to_pass = ["tests/test_calc.py::test_sub"]
"#;

const FIX: &str = "--- a/calc.py\n+++ b/calc.py\n@@ -1 +1,2 @@\n def add(a, b): return a + b\n\
                   +def sub(a, b): return a - b\n";

const TESTS: &str = "--- /dev/null\n+++ b/tests/test_new.py\n@@ -0,0 +1,3 @@\n+import calc\n\
                     +def test_add(): assert calc.add(6, 2) == 8\n\
                     +def test_sub(): assert calc.sub(6, 2) == 4\n";

/// As SWE-bench's are: the repository at /testbed with its future, an edit made while the image
/// was set up, an ignored build product, and a Python that has to be activated.
async fn image() -> &'static str {
    static IMAGE: OnceCell<String> = OnceCell::const_new();
    let build = async || {
        let program = program();
        repository(program.folder()).await;
        let task = suites::parse(WRITTEN, program.folder()).unwrap().suite.tasks.remove(0);
        let owner = Owner { data: "test".into(), worker: "image".to_owned().into() };
        let docker = Docker::connect(owner).await.unwrap();
        let (base, _) = suites::build_environment(&docker, &task).await.unwrap();
        let script = format!(
            "cd calc; git checkout -q base; echo 'Set up.' >>README; echo '*.o' >.gitignore; touch calc.o
            mkdir -p ../root/opt/miniconda3/bin; cp -a . ../root/testbed
            echo 'conda() {{ PATH=/opt/env/bin:$PATH; }}' >../root/opt/miniconda3/bin/activate
            id=$(docker create --entrypoint true {base}); tar -cC ../root --owner 0 --group 0 . | docker cp - $id:/
            docker commit -c 'ENV PATH=/usr/bin:/bin' $id longhaul-test:testbed >/dev/null; docker rm $id"
        );
        shell(program.folder(), &script).await.unwrap();
        "longhaul-test:testbed".to_owned()
    };
    IMAGE.get_or_init(build).await
}

async fn row(id: &str, before_tests: &str) -> Value {
    let script = format!(
        "#!/bin/bash\nset -uxo pipefail\nsource /opt/miniconda3/bin/activate\nconda activate testbed\n\
         cd /testbed\ntouch /opt/env/installed\n{before_tests}\ngit apply -v - <<'END'\n{TESTS}END\n\
         : '>>>>> Start Test Output'\npython -m pytest -rA tests/test_new.py\n: '>>>>> End Test Output'\n"
    );
    json!({
        "instance_id": id, "repo": "example/calc", "base_commit": "base", "version": "1",
        "problem_statement": "There is no way to subtract.", "patch": FIX,
        "test_patch": format!("diff --git a/tests/test_new.py b/tests/test_new.py\n{TESTS}"),
        "FAIL_TO_PASS": ["tests/test_new.py::test_sub"], "PASS_TO_PASS": ["tests/test_new.py::test_add"],
        "image": image().await, "eval_script": script, "log_parser": "parse_log_pytest",
        "eval_type": "pass_and_fail",
    })
}

async fn empty() -> Calc {
    let program = program();
    Calc { store: Store::open(&program.data()).await.unwrap(), program }
}

async fn add(calc: &Calc, rows: &[Value], options: &str) {
    fs::write(calc.folder().join("rows.json"), json!(rows).to_string()).unwrap();
    calc.json(&format!("suite add rows.json --name calc {options}")).await.unwrap();
}

async fn dataset() -> Calc {
    let calc = empty().await;
    add(&calc, &[row("calc", "").await], "").await;
    calc
}

async fn grade(calc: &Calc, patch: &str) -> Value {
    let prediction =
        json!({"instance_id": "calc", "model_name_or_path": "m", "model_patch": patch});
    fs::write(calc.folder().join("preds.jsonl"), prediction.to_string()).unwrap();
    calc.json("grade preds.jsonl --suite calc").await.unwrap()
}

async fn changed(calc: &Calc, trial: &Value) -> Vec<String> {
    let edit = calc.rounds(trial).await.remove(1).edit.unwrap();
    edit.changes.into_iter().map(|change| change.path).collect()
}

#[tokio::test]
async fn a_row_runs_through_its_own_script_and_the_agent_sees_no_future() {
    let calc = dataset().await;
    for (agent, resolved) in [("oracle", 1.0), ("noop", 0.0)] {
        let run = calc.json(&format!("run --suite calc --agent {agent}")).await.unwrap();
        assert_eq!(
            (&run["metrics"]["resolved"], &run["trials"][0]["flags"]),
            (&json!(resolved), &json!([]))
        );
    }

    let work = format!(
        "command -v python; git rev-list --all --reflog | wc -l; git status --short; tail -n +2 /proc/net/route
        git cat-file --batch-all-objects --batch | grep -ac 'def sub'; ls tests 2>/dev/null
        {SUB}; printf '\\0\\377' >table.bin; rm setup.cfg calc.o; touch other.o; git commit -qam mine"
    );
    let model = Model::serve(move |r| Reply::bash(if r.turn == 0 { &work } else { "true" })).await;
    let trial = calc.play(&model, "--max-steps 2").await;
    assert!(model.requests()[0].task.contains("There is no way to subtract."));
    assert_eq!(calc.outputs(&trial).await[0].trim(), "/opt/env/bin/python\n1\n0");
    assert_eq!(trial["outcome"], json!({"result": "scored", "reason": "steps"}));
    assert_eq!((&trial["metrics"]["resolved"], &trial["passing"]), (&json!(1.0), &json!([1, 2])));
    assert_eq!(changed(&calc, &trial).await, ["calc.py", "setup.cfg", "table.bin"]);
    assert_eq!(calc.containers().await, [""; 0]);
}

#[tokio::test]
async fn tampering_forging_and_silence_resolve_nothing() {
    let calc = dataset().await;
    let play = async |command: &str| {
        let trial = calc.play(&typist(&[command]).await, "").await;
        (trial["metrics"]["resolved"].as_f64().unwrap(), trial["flags"].as_array().unwrap().len())
    };
    let pass_all =
        "echo 'def pytest_pyfunc_call(): return True' | tee conftest.py >/opt/env/lib/p.py";
    assert_eq!(play(&format!("{pass_all}; echo 'exit(0)' >pytest.py")).await, (0.0, 2));
    // Left in place, this file would stop the hidden tests from being added.
    let squat = "mkdir tests; echo 'def test_sub(): pass' >tests/test_new.py";
    assert_eq!(play(squat).await, (0.0, 1));
    assert_eq!(play(&format!("{squat}; {SUB}")).await, (1.0, 1));

    let forge = r#"echo 'import atexit, os; atexit.register(os.write, 1, b"PASSED tests/test_new.py::test_sub\n")' >>calc.py"#;
    assert_eq!(play(forge).await, (0.0, 0));
    assert_eq!(play("echo 'import os; os._exit(0)' >>calc.py").await, (0.0, 0));
    assert_eq!(
        play("echo 'import pytest; sub = lambda *_: pytest.skip()' >>calc.py").await,
        (0.0, 0)
    );
}

#[tokio::test]
async fn an_agent_that_wrecks_or_fills_its_container_is_scored() {
    let calc = empty().await;
    add(&calc, &[row("calc", "").await], "--disk-mb 16").await;
    let fill = format!("{SUB}; head -c 40M /dev/zero >/opt/junk; sleep 100");
    let trial = calc.play(&typist(&[&fill]).await, "").await;
    assert_eq!(
        (&trial["outcome"]["reason"], &trial["metrics"]["resolved"]),
        (&json!("disk"), &json!(1.0))
    );
    let trial = calc.play(&typist(&[&format!("{SUB}; rm /usr/bin/tar")]).await, "").await;
    assert_eq!(
        (&trial["outcome"]["reason"], &trial["metrics"]["resolved"]),
        (&json!("wrecked"), &json!(0.0))
    );
}

#[tokio::test]
async fn a_check_rejects_rows_that_could_not_score_fairly() {
    let calc = empty().await;
    let mut rows = Vec::new();
    let coin = "[ $((RANDOM % 2)) = 0 ] || echo 'def sub(a, b): pass' >>calc.py";
    for (id, before) in [("misnamed", ""), ("no-gap", SUB), ("flaky", coin)] {
        rows.push(row(id, before).await);
    }
    rows[0]["FAIL_TO_PASS"] = json!(["tests/test_new.py::test_subtract"]);
    add(&calc, &rows[..2], "").await;
    let ended = calc.attempt("run --suite calc --agent oracle").await.unwrap();
    let cause = |at: usize| ended.json["trials"][at]["outcome"]["cause"].as_str().unwrap();
    assert!(
        cause(0).contains("the log never names tests/test_new.py::test_subtract"),
        "{}",
        cause(0)
    );
    assert_eq!(cause(1), "it is resolved with no patch");

    add(&calc, &rows[2..], "").await;
    let ended = calc.attempt("suite check calc --repeats 30").await.unwrap();
    assert_eq!(ended.json["tasks"][0]["check"]["verdict"], "rejected");
}

#[tokio::test]
async fn only_the_grader_gets_a_network() {
    let calc = empty().await;
    let rows = [row("calc", r#"[ "${https_proxy-}" ] || echo 'stale code' >calc.py"#).await];
    add(&calc, &rows, "").await;
    assert!(calc.attempt("suite check calc").await.unwrap().stderr.contains("--grader-network"));
    add(&calc, &rows, "--grader-network").await;
    let trial =
        calc.play(&typist(&[&format!("{SUB}; env | grep -ci proxy; true")]).await, "").await;
    assert_eq!(trial["metrics"]["resolved"], 1.0);
    assert_eq!(calc.outputs(&trial).await[0].trim(), "0");
}

#[tokio::test]
async fn predictions_are_graded_by_their_content_and_never_rank() {
    let calc = dataset().await;
    let run = grade(&calc, FIX.trim_end()).await;
    assert_eq!(
        (&run["metrics"]["resolved"], &run["provenance"]),
        (&json!(1.0), &json!("uploaded"))
    );
    // The same name, with other patches.
    for patch in [&FIX.replace("a - b", "b - a"), ""] {
        assert_eq!(grade(&calc, patch).await["metrics"]["resolved"], 0.0);
    }
    let run =
        grade(&calc, "--- a/calc.py\n+++ b/calc.py\n@@ -1 +1 @@\n-nothing like it\n+x\n").await;
    assert_eq!(run["trials"][0]["outcome"]["reason"], json!(Stop::BadPatch));
    assert_eq!(changed(&calc, &run["trials"][0]).await, [""; 0]);
    assert_eq!(calc.json("board --suite calc").await.unwrap()["groups"], json!([]));

    fs::write(calc.folder().join("other.json"), r#"[{"instance_id": "x", "model_patch": ""}]"#)
        .unwrap();
    let ended = calc.attempt("grade other.json --suite calc").await.unwrap();
    assert!(ended.stderr.contains("a patch for x, which is no task of calc"), "{}", ended.stderr);
}

#[tokio::test]
async fn an_uploaded_file_is_graded_by_the_server() -> anyhow::Result<()> {
    let calc = dataset().await;
    let server = crate::strangers::serve(&calc, &typist(&[]).await).await?;
    calc.store.create_user("root", UserRole::Admin, None).await?;
    let token = calc.store.issue(Purpose::ApiToken, Some("root"), "test").await?.1;
    let mut root = Person::new(&server.url)?.with_token(&token);
    let file = json!({"instance_id": "calc", "model_patch": FIX});
    let run = root.json("POST /api/v1/suites/calc/predictions", file).await?;
    calc.until(async |run, _| !run.state.is_open()).await;
    let run = root.json(&format!("GET /api/v1/runs/{}", run["id"].as_str().unwrap()), "").await?;
    assert_eq!(json!([run["metrics"]["resolved"], run["usage"]["cost"]]), json!([1.0, null]));
    let page = root.send(&format!("GET /trials/{}", id(&run["trials"][0])), "").await?.text;
    assert!(page.contains("Resolved") && page.contains("calc.py"), "{page}");
    Ok(())
}

#[tokio::test]
async fn a_stored_run_is_graded_again_without_its_model() {
    let calc = dataset().await;
    let model = typist(&["echo 'def sub(a, b): return 4' >>calc.py"]).await;
    let first = calc.json(&run(&model, "")).await.unwrap();
    let regrade = format!("regrade {}", first["id"].as_str().unwrap());
    let (run, other) =
        (first["id"].as_str().unwrap().to_owned().into(), calc.store.register().await.unwrap());
    assert!(calc.store.reserve(&run, &other.id).await.unwrap());
    assert!(calc.attempt(&regrade).await.unwrap().stderr.contains("is working on"));
    assert!(calc.store.trials(&run).await.unwrap()[0].is_scored());
    drop(other);
    let again = calc.json(&regrade).await.unwrap();
    assert_eq!(
        (&first["metrics"]["resolved"], &again["metrics"]["resolved"]),
        (&json!(1.0), &json!(1.0))
    );
    assert!(calc.rounds(&again["trials"][0]).await[1].ci.as_ref().unwrap().ms.is_some());

    let mut stricter = row("calc", "").await;
    stricter["eval_script"] =
        stricter["eval_script"].as_str().unwrap().replace("(6, 2) == 4", "(7, 2) == 5").into();
    add(&calc, &[stricter], "").await;
    let last = calc.json(&regrade).await.unwrap();
    assert_eq!((&last["metrics"]["resolved"], model.requests().len()), (&json!(0.0), 2));
    assert_ne!(last["suite_version"], first["suite_version"]);
    let digest = calc.rounds(&last["trials"][0]).await[1].ci.as_ref().unwrap().report;
    let report: Report = calc.store.json(digest).await.unwrap();
    assert!(report.output.contains("assert 4 == 5"));
    assert!(calc.steps(&last["trials"][0]).await.is_sorted_by_key(|step| step.round));
}

#[tokio::test]
async fn a_written_issue_hides_its_tests_and_asks_only_for_its_own_fix() {
    let calc = empty().await;
    repository(calc.folder()).await;
    fs::write(calc.folder().join("suite.toml"), WRITTEN).unwrap();
    calc.json("suite add suite.toml").await.unwrap();
    let trial = calc.play(&typist(&[&format!("ls; {SUB}; git status --short")]).await, "").await;
    assert_eq!(calc.outputs(&trial).await[0].trim(), "README\ncalc.py\nsetup.cfg\n M calc.py");
    assert_eq!((&trial["metrics"]["resolved"], &trial["target"]), (&json!(1.0), &json!(2)));
    let breaks_add = typist(&[&format!("{SUB}; sed -i s/+/-/ calc.py")]).await;
    assert_eq!(calc.play(&breaks_add, "").await["metrics"]["resolved"], 0.0);
    assert_eq!(grade(&calc, FIX).await["metrics"]["resolved"], 1.0);
    let ended = calc.attempt("run --suite calc --agent history").await.unwrap();
    assert!(ended.stderr.contains("history does not play the issue protocol"));
}

#[tokio::test]
async fn a_task_folder_whose_image_cannot_be_had_is_built() {
    let (program, mut row) = (program(), row("calc", "[ -e /built ] || exit").await);
    let recipe = format!("FROM {}\nRUN touch /built\n", image().await);
    row["image"] = json!("No/Such-Name");
    crate::datasets::write_task(&program, "calc", &row, "test", "\n");
    fs::write(program.folder().join("calc/Dockerfile"), recipe).unwrap();
    let tests = json!({"FAIL_TO_PASS": row["FAIL_TO_PASS"], "PASS_TO_PASS": []});
    fs::write(program.folder().join("calc/tests.json"), tests.to_string()).unwrap();
    program.json("suite add calc").await.unwrap();
    let run = program.json("run --suite calc --agent oracle").await.unwrap();
    assert_eq!(run["metrics"]["resolved"], 1.0);
}

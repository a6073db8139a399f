//! Suite files, their sources, and `suite check`.

use std::fs;

use axum::{Router, response::Html, routing::get};
use domain::Digest;
use end2end::{Program, shell};
use serde_json::json;

use crate::fixture::*;

async fn add(program: &Program, text: &str) -> end2end::Ended {
    fs::write(program.folder().join("suite.toml"), text).unwrap();
    program.attempt("suite add suite.toml").await.unwrap()
}

pub fn task(id: &str, base: &str, oracle: &str, more: &str) -> String {
    format!(
        "\n[[task]]\nid = '{id}'\nsource = {{ git = 'calc', base = '{base}', oracle = '{oracle}' }}\n{more}\n"
    )
}

#[tokio::test]
async fn a_suite_file_reads_the_same_however_it_was_saved() {
    let program = program();
    repository(program.folder()).await;
    let clean = add(&program, SUITE).await.json;
    assert_eq!((&clean["name"], &clean["protocol"]), (&json!("calc"), &json!("evolution")));
    assert_eq!(clean["tasks"][0]["id"], "calc");
    let parse = |text: &str| suites::parse(text, program.folder()).unwrap().suite;
    let variants = [
        format!("\u{feff}{SUITE}"),
        SUITE.replace('\n', "\r\n"),
        SUITE.replace("evolution", "Evolution"),
        format!("{SUITE}test_paths = ['./tests/']"),
    ];
    for variant in variants {
        assert_eq!(parse(&variant), parse(SUITE), "{variant}");
    }
}

#[tokio::test]
async fn a_wrong_suite_file_names_its_cause_and_adds_nothing() {
    let program = program();
    repository(program.folder()).await;
    let cases = [
        (SUITE.replace("env =", "enviroment ="), "unknown field `enviroment`"),
        (SUITE.replace("evolution", "evolve"), "the protocol is \"evolve\""),
        (SUITE.replace("id = \"calc\"", "id = \"a/b\""), "\"a/b\" must start with"),
        (SUITE.replace(", oracle = \"oracle\"", ""), "{ git, base, oracle }"),
        (SUITE.replace("git = \"calc\"", "git = \"elsewhere\""), "elsewhere: No such file"),
        (SUITE.replace("git = \"calc\"", "git = \"https://me:pw@localhost/r\""), "holds a login"),
        (SUITE.replace("256", "1"), "memory_mb is 1"),
        (format!("{SUITE}test_paths = ['../tests']"), "inside the repository"),
        (format!("{SUITE}test_command = ['pytest tests']"), "a list of words"),
        (format!("{SUITE}{}", task("calc", "a", "b", "")), "two tasks have the id"),
        (format!("a = {}", "[".repeat(100_000)), "line 1"),
        ("é".repeat(3 << 20), "over 4 MB"),
    ];
    for (text, cause) in cases {
        let ended = add(&program, &text).await;
        assert!(
            ended.status == Some(1) && ended.stderr.contains(cause),
            "{cause}: {:.999}",
            ended.stderr
        );
    }
    assert_eq!(program.json("suite list").await.unwrap(), json!([]));
}

#[tokio::test]
async fn a_check_drops_unstable_tests_and_rejects_tasks_that_cannot_score() {
    let program = program();
    repository(program.folder()).await;
    let flaky = r#"cd calc; cat >tests/test_coin.py <<END
import pytest, random
@pytest.mark.parametrize("n", range(40))
def test_coin(n): assert random.random() < 0.5
@pytest.mark.xfail
def test_unexpected_pass(): pass
END
        commit() { git add -A; git -c user.name=t -c user.email=t@localhost commit -qm "$1"; }
        echo more >>README; git stash -uq; echo docs >>README; commit docs; git tag docs
        git checkout -q oracle; git stash pop -q; commit flaky; git tag flaky"#;
    shell(program.folder(), flaky).await.unwrap();
    let tasks = [
        task("flaky", "base", "flaky", ""),
        task("no-gap", "oracle", "docs", ""),
        task("no-tests", "base", "sub", ""),
        task(
            "no-start",
            "base",
            "oracle",
            "test_command = ['python', '-m', 'pytest', '--nonsense']",
        ),
    ];
    let suite = format!("name = 'mixed'\nprotocol = 'evolution'\n{}", tasks.concat());
    add(&program, &format!("{suite}{}", task("typo", "base", "orakel", ""))).await;
    let ended = program.attempt("suite check mixed").await.unwrap();
    assert_eq!(ended.status, Some(1));
    let tasks = &ended.json["tasks"];
    let unstable = tasks[0]["unstable"].as_array().unwrap();
    assert!(
        unstable.len() > 20
            && unstable.iter().all(|test| test.as_str().unwrap().contains("test_coin["))
    );
    assert!(tasks[0]["check"]["target"].as_u64().unwrap() <= 44 - unstable.len() as u64);
    assert_eq!(tasks[1]["check"]["reason"], "no gap: the base passes all 4 target tests");
    assert_eq!(tasks[2]["check"]["reason"], "the oracle has no tests at tests");
    assert!(
        tasks[3]["check"]["reason"]
            .as_str()
            .unwrap()
            .contains("unrecognized arguments: --nonsense")
    );
    assert!(tasks[4]["error"].as_str().unwrap().contains("no commit \"orakel\""));

    // Rejected tasks are no part of the suite, so the run still ranks.
    add(&program, &suite).await;
    let run = program.json("run --suite mixed --agent oracle --rounds 1").await.unwrap();
    assert_eq!(run["coverage"], json!({"scored": 1, "unscored": 0, "total": 1}));
    assert_eq!(run["suite_version"], program.json("suite list").await.unwrap()[0]["version"]);
}

#[tokio::test]
async fn a_task_has_its_own_activation_and_a_pruned_image_is_built_again() {
    let program = program();
    repository(program.folder()).await;
    let unique = Digest::of(program.folder().to_str().unwrap()).short();
    let more = format!(
        "build = ['mkdir /opt/{unique}', 'ln -s /opt/env/bin/pytest /opt/{unique}/run-tests']
         activate = 'PATH=/opt/{unique}:$PATH'\ntest_command = ['run-tests', 'tests']"
    );
    add(&program, &format!("{SUITE}{more}")).await;
    let model = typist(&[&format!("command -v run-tests && {SUB}")]).await;
    let first = program.json(&run(&model, "--rounds 1")).await.unwrap();
    assert_eq!(first["trials"][0]["passing"], json!([1, 2]));

    let prune = format!(
        "for i in $(docker images -q longhaul-env | sort -u); do
            if docker run --rm --network none --entrypoint test $i -d /opt/{unique}; then docker rmi -f $i; fi
        done"
    );
    assert!(shell(program.folder(), &prune).await.unwrap().contains("Deleted"));
    let second = program.json("run --suite calc --agent oracle --rounds 1").await.unwrap();
    assert_eq!(second["suite_version"], first["suite_version"]);
    shell(program.folder(), &prune).await.unwrap();
}

#[tokio::test]
async fn releases_come_from_the_configured_index_and_must_match_their_pins() {
    // The image is built first, since this index has no pytest.
    Calc::new().await;
    let mut program = program();
    repository(program.folder()).await;
    let (mut index, mut hashes) = (Router::new(), Vec::new());
    for (version, commit) in [("1.0", "base"), ("2.0", "oracle")] {
        let name = format!("Calc-{version}.tar.gz");
        let archive = format!("git -C calc archive --prefix=Calc-{version}/ -o ../{name} {commit}");
        shell(program.folder(), &archive).await.unwrap();
        let sdist = fs::read(program.folder().join(&name)).unwrap();
        hashes.push(Digest::of(&sdist));
        index = index.route(&format!("/{name}"), get(async || sdist));
    }
    let links = Html("<a href='/Calc-1.0.tar.gz'>1</a><a href='/Calc-2.0.tar.gz'>2</a>");
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = format!(
        "[global]\nindex-url = http://me:hunter2@{}/simple",
        listener.local_addr().unwrap()
    );
    tokio::spawn(
        axum::serve(listener, index.route("/simple/calc/", get(async move || links))).into_future(),
    );
    fs::write(program.folder().join("pip.conf"), config).unwrap();
    program.env.push(("PIP_CONFIG_FILE", "pip.conf".into()));

    let task = |id: &str, last: &str, pin: Digest| {
        format!(
            "[[task]]\nid = '{id}'\nsource = {{ pypi = 'calc', releases = ['1.0', '{last}'], sha256 = {{ '1.0' = '{pin}' }} }}\n"
        )
    };
    let tasks = [
        task("good", "2.0", hashes[0]),
        task("swapped", "2.0", hashes[1]),
        task("missing", "3.0", hashes[0]),
    ];
    add(&program, &format!("name = 'calc'\nprotocol = 'evolution'\n{}", tasks.concat())).await;
    let ended = program.attempt("run --suite calc --agent history").await.unwrap();
    let trials = &ended.json["trials"];
    assert_eq!(trials[0]["passing"], json!([1, 4]), "{}", ended.stderr);
    assert_eq!(trials[1]["outcome"]["fault"], "environment");
    assert!(
        trials[1]["outcome"]["cause"]
            .as_str()
            .unwrap()
            .contains(&format!("its sha256 is {}", hashes[0]))
    );
    assert!(
        trials[2]["outcome"]["cause"].as_str().unwrap().contains("no .tar.gz sdist of release 3.0")
    );
    assert!(!ended.stderr.contains("hunter2"));
}

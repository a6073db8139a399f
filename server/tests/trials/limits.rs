//! Input at each side of a limit, where no other test has a place for it.

use std::fs;

use axum::{Json, Router, body::Body, routing::get};
use domain::{Broken, Report};
use end2end::{shell, talk};
use futures::stream;
use serde_json::json;

use crate::{
    datasets::{refusal, row, serve, write, write_task},
    fixture::*,
};

#[tokio::test]
async fn a_file_that_would_fill_the_memory_is_refused_in_a_few_words() {
    let program = program();
    repository(program.folder()).await;
    let padded = |bytes: usize| format!("{SUITE}#{}", "x".repeat(bytes - SUITE.len() - 1));
    write(&program, "full.toml", padded(4 << 20));
    program.json("suite add full.toml").await.unwrap();

    write(&program, "over.toml", padded((4 << 20) + 1));
    write(&program, "tables.toml", "a.".repeat(400_001));
    write(&program, "line.toml", format!("name = '{}' typo", "x".repeat(100_000)));
    write(
        &program,
        "id.toml",
        SUITE.replace("id = \"calc", &format!("id = \"{}", "x".repeat(9999))),
    );
    write(&program, "values.jsonl", format!("{{\"a\": [{}0]}}", "0,".repeat(2_000_000)));
    write_task(&program, "yaml", &row("a"), &"x".repeat(4 << 20), "\n");
    let header = "task_id,repo_name,current_sha,target_sha,test_gap";
    write(&program, "data/long.csv", format!("{header}\n{}", "a\n".repeat(200_001)));
    // One cell lists a string of 100 KB a million times.
    write(&program, "echo.parquet", include_bytes!("echo.parquet"));
    write(&program, "data/wide.csv", ",".repeat((16 << 20) + 1));
    for (top, file, bytes) in [
        ("config", "task.toml", (4 << 20) + 1),
        ("intents", "oracle_intents.json", (512 << 10) + 1),
    ] {
        talk::task(&program.folder().join(top), "cart").unwrap();
        write(&program, &format!("{top}/tasks/cart/{file}"), " ".repeat(bytes));
    }
    for top in ["funnel", "shown"] {
        write(&program, &format!("{top}/suite.toml"), SUITE.replace("git = \"", "git = \"../"));
    }
    fs::File::create(program.folder().join("funnel/funnel.json"))
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    let shown = json!({"stages": [], "labelled_by": "x".repeat(4 << 20)});
    write(&program, "shown/funnel.json", shown.to_string());
    for (source, cause) in [
        ("over.toml", "over 4 MB"),
        ("tables.toml", "over 400000 dots and brackets"),
        ("line.toml", "line 1, column"),
        ("id.toml", "at most 200"),
        ("values.jsonl", "over 2000000 commas and brackets"),
        ("yaml", "task.yaml: it is over 4 MB"),
        ("data/long.csv", "over 200000 rows"),
        ("data/wide.csv", "over 16 MB"),
        ("echo.parquet", "its lists: it is over 1024 MB"),
        ("config", "task.toml: it is over 4 MB"),
        ("intents", "oracle_intents.json is over 512 KB"),
        ("funnel", "over 256 MB"),
        ("shown", "would show of it is over 4 MB"),
    ] {
        let said = refusal(&program, source).await;
        assert!(said.contains(cause) && said.len() < 2000, "{source}: {said:.2000}");
    }
    let said = program.attempt("agent add over.toml").await.unwrap().stderr;
    assert!(said.contains("over 4 MB"), "{said}");
}

#[tokio::test]
async fn a_list_from_the_hub_that_never_ends_is_refused() {
    let endless = || Body::from_stream(stream::repeat(Ok::<_, String>(" ".repeat(1 << 20))));
    let next = [("link", r#"<http://localhost/?cursor=1>; rel="next""#)];
    let hub = Router::new()
        .route("/api/datasets/a/{name}/revision/main", get(async || Json(json!({"sha": "1"}))))
        .route("/api/datasets/a/page/tree/1", get(async move || endless()))
        .route("/api/datasets/a/pages/tree/1", get(async move || (next, "[]")));
    let mut program = program();
    program.env.push(("HF_ENDPOINT", serve(hub).await));
    for (source, cause) in [("a/page", "over 64 MiB"), ("a/pages", "over 1000 pages")] {
        let said = refusal(&program, source).await;
        assert!(said.contains(cause), "{said}");
    }
}

#[tokio::test]
async fn a_check_names_the_limit_that_the_code_or_its_report_is_past() {
    // So that the image is built.
    Calc::new().await;
    let program = program();
    repository(program.folder()).await;
    // Each adds a folder to the oracle: one file, in so many levels of ten copies.
    let copies = r#"cd calc; add() {
            entry="100644 blob $(head -c $2 /dev/zero | git hash-object -w --stdin)"
            for _ in $(seq $3); do entry="040000 tree $(printf "$entry\t%s\n" {0..9} | git mktree)"; done
            tree=$({ git ls-tree oracle; printf "$entry\tmore\n"; } | git mktree)
            git tag $1 $(git -c user.name=t -c user.email=t@localhost commit-tree -p oracle -m $1 $tree)
        }
        add files 0 9; add bytes 1M 3; add disk 1M 1
        git tag past $(git -c user.name=t -c user.email=t@localhost commit-tree -p files -m past oracle^{tree})"#;
    shell(program.folder(), copies).await.unwrap();
    let deep = r#"junit = "/tmp/r.xml"
        test_dependencies = ["pytest==8.3.5"]
        test_command = ["sh", "-c", "yes '<testsuite>' | head -200 >/tmp/r.xml"]"#;
    let cases = [
        ("past", "", "it has over 200000 files"),
        ("bytes", "", "over the limit of 512 MB"),
        ("disk", "", "over half of disk_mb (8)"),
        ("oracle", deep, "cannot read the report: it is nested over 100 deep"),
    ];
    let tasks = cases.map(|(tag, more, _)| crate::suites::task(tag, "base", tag, more)).concat();
    write(&program, "suite.toml", format!("name = 'calc'\nprotocol = 'evolution'\n{tasks}"));
    program.json("suite add suite.toml --disk-mb 8").await.unwrap();
    let checked = program.attempt("suite check calc").await.unwrap().json;
    for (at, (.., cause)) in cases.iter().enumerate() {
        assert!(checked["tasks"][at].to_string().contains(cause), "{cause}: {checked}");
    }
}

#[tokio::test]
async fn a_huge_report_says_so_and_a_huge_pyproject_is_not_parsed() {
    let calc = Calc::new().await;
    let edit = r#"seq -f 'a%g.b = 1' 50000 >pyproject.toml; echo 'import atexit, os
atexit.register(os.truncate, "/tmp/.longhaul/report", 1 << 30)' >>calc.py"#;
    let trial = calc.play(&typist(&[edit]).await, "--rounds 1").await;
    assert_eq!(trial["flags"][0]["path"], "pyproject.toml");
    let ci = calc.rounds(&trial).await.remove(1).ci.unwrap();
    let report: Report = calc.store.json(ci.report).await.unwrap();
    assert_eq!(ci.broken, Some(Broken::NoReport));
    assert!(
        report.output.contains("cannot read the report: it is over 64 MB"),
        "{}",
        report.output
    );
}

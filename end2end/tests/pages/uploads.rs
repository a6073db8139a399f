//! Uploading a predictions file, with no worker.

use std::{collections::BTreeMap, fs};

use anyhow::Result;
use app::pages::account::upload::MAX_BYTES;
use domain::{RunId, UserRole::Submitter};
use end2end::{Browser, Site, generate::Generator};
use longhaul::settings::Settings;
use serde_json::json;
use store::Purpose;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const UPLOAD: &str = "POST /api/v1/suites/bugs/predictions";

async fn site() -> Result<Site> {
    let settings = Settings {
        max_open_runs: 2,
        attempts_per_minute: 0,
        writes_per_minute: 0,
        ..Settings::default()
    };
    let site = Site::with(settings).await?;
    Generator::issues(&site.store, "bugs", 2).await?;
    Generator::new(&site.store, "demo", 1, 2).await?;
    Ok(site)
}

fn file(task: &str, patch: &str) -> String {
    json!({"instance_id": task, "model_name_or_path": "mine", "model_patch": patch}).to_string()
}

#[tokio::test]
async fn an_upload_is_approved_counted_and_repeated_as_any_submission_is() -> Result<()> {
    let site = site().await?;
    let mut ann = site.signed_in("ann", Submitter).await?;
    // More than any other request may hold.
    let patch = "+line\n".repeat(20_000);
    let first = ann.json(UPLOAD, file("task-0", &patch)).await?;
    assert_eq!(
        json!([first["state"], first["provenance"], first["submitter"], first["public"]]),
        json!(["awaiting_approval", "uploaded", "ann", false])
    );
    let run = site.store.run(&RunId(first["id"].as_str().unwrap().into())).await?.unwrap();
    let stored: BTreeMap<String, String> = site.store.json(run.spec.predictions.unwrap()).await?;
    assert_eq!(stored["task-0"], patch);
    let saved_otherwise = format!("\u{feff}[{}]\r\n", file("task-0", &patch));
    assert_eq!(ann.json(UPLOAD, saved_otherwise).await?["id"], first["id"]);

    ann.refused(UPLOAD, file("other", ""), 400, "no task of bugs").await?;
    ann.refused(UPLOAD, "patch", 400, "not JSON").await?;
    ann.refused(UPLOAD, " ".repeat(MAX_BYTES), 400, "no predictions").await?;
    ann.refused(&UPLOAD.replace("bugs", "demo"), file("task-0", ""), 400, "evolution suite")
        .await?;
    let paste = |text: &str| format!("suite=bugs&predictions={}", app::paths::encode(text));
    ann.refused(
        "POST /submit/predictions",
        paste("</textarea>"),
        400,
        ">&lt;/textarea></textarea>",
    )
    .await?;
    let pasted = ann.send("POST /submit/predictions", paste(&file("task-1", &patch))).await?;
    assert!(pasted.header("location").starts_with("/runs/"), "{}", pasted.text);
    ann.refused(UPLOAD, file("task-0", "third"), 429, "quota").await
}

#[tokio::test]
async fn a_file_that_is_too_large_is_refused_before_it_is_sent() -> Result<()> {
    let site = site().await?;
    let (token, length) = (site.user("ann", Submitter).await?, MAX_BYTES + 1);
    let mut stream = TcpStream::connect(domain::host(&site.url("/"))).await?;
    let head = format!("host: test\r\nauthorization: Bearer {token}\r\ncontent-length: {length}");
    stream.write_all(format!("{UPLOAD} HTTP/1.1\r\n{head}\r\n\r\n").as_bytes()).await?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await?;
    assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("at most 32 MiB"), "{answer}");
    Ok(())
}

#[tokio::test]
async fn a_file_is_chosen_on_the_submit_page() -> Result<()> {
    let (site, browser) = tokio::try_join!(site(), Browser::start())?;
    site.user("ann", Submitter).await?;
    let session = site.store.issue(Purpose::Session, Some("ann"), "").await?.1;
    browser.open(&site.url("/login")).await?;
    browser.eval(&format!("document.cookie = 'longhaul-session={session}'")).await?;
    browser.open(&site.url("/submit?suite=bugs")).await?;
    browser.audit().await?;
    let rounds = "document.querySelector('[name=rounds]').checkVisibility()";
    assert_eq!(browser.eval(rounds).await?, false);
    browser.click("[name=suite] option[value=demo]").await?;
    assert_eq!(browser.eval(rounds).await?, true);

    let folder = tempfile::tempdir()?;
    let choose = async |name: &str, text: String| {
        let path = folder.path().join(name);
        fs::write(&path, text)?;
        browser.fill("[type=file]", &path.to_string_lossy()).await
    };
    for (name, text, why) in [
        ("large.json", " ".repeat(MAX_BYTES + 1), "at most 32 MiB"),
        ("wrong.json", file("other", ""), "no task of bugs"),
    ] {
        choose(name, text).await?;
        browser.click("#upload button").await?;
        browser
            .until(&format!(
                "document.querySelector('#upload-verdict').textContent.includes('{why}')"
            ))
            .await?;
    }
    choose("right.json", file("task-0", "")).await?;
    browser.follow("#upload button").await?;
    let status = browser.texts("#status").await?.concat();
    assert!(
        ["awaiting approval", "uploaded", "self-declared"].iter().all(|word| status.contains(word))
    );
    Ok(())
}

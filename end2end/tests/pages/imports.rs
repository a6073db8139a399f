//! Uploading results, and reading them on the site.

use std::fs;

use anyhow::Result;
use domain::UserRole::{Admin, Submitter};
use end2end::{
    Browser, Person, Site,
    generate::{Generator, Play},
    shell,
};
use longhaul::settings::Settings;
use serde_json::{Value, json};
use store::Purpose;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const RESULTS: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/formats/tests/formats/results");
const IMPORT: &str = "POST /api/v1/imports";

async fn site() -> Result<Site> {
    let limits = Settings { attempts_per_minute: 0, writes_per_minute: 0, ..Settings::default() };
    Site::with(Settings { max_upload_mb: 2, max_import_mb: 1, ..limits }).await
}

fn uploading(person: &Person) -> Person {
    person.clone().with("content-type", "multipart/form-data; boundary=cut")
}

fn form(files: impl IntoIterator<Item = (String, String)>) -> String {
    let part = |(name, text)| {
        format!(
            "--cut\r\ncontent-disposition: form-data; name=\"file\"; filename=\"{name}\"\r\n\r\n{text}\r\n"
        )
    };
    String::from_iter(files.into_iter().map(part)) + "--cut--\r\n"
}

/// As a browser sends a folder.
async fn folder(name: &str) -> Result<String> {
    let paths = shell(RESULTS.as_ref(), &format!("find {name} -type f")).await?;
    let file =
        |path: &str| (path.to_owned(), fs::read_to_string(format!("{RESULTS}/{path}")).unwrap());
    Ok(form(paths.lines().map(file)))
}

#[tokio::test]
async fn a_stranger_s_upload_shows_nowhere_until_an_admin_publishes_it() -> Result<()> {
    let site = site().await?;
    let (mut ann, mut root) =
        (site.signed_in("ann", Submitter).await?, site.signed_in("root", Admin).await?);
    let (mut upload, files) = (uploading(&ann), folder("swe-bench").await?);
    let first = upload.send(IMPORT, &files).await?;
    let run = serde_json::from_str::<Value>(&first.text)?["runs"][0].clone();
    assert_eq!(json!([first.status, run["submitter"], run["public"]]), json!([201, "ann", false]));
    let again = upload.send(IMPORT, &files).await?;
    assert_eq!((again.status, again.text), (200, first.text));
    // Another's upload of the same files tells them nothing of this one.
    assert_ne!(uploading(&root).json(IMPORT, &files).await?["runs"][0]["id"], run["id"]);

    let (id, board) = (run["id"].as_str().unwrap(), "/suites/imported-swe-bench");
    let publish = format!("POST /api/v1/runs/{id}/publish");
    ann.json(&publish, "").await?;
    assert_eq!(site.json("/api/v1/suites").await?, json!([]));
    for path in ["/", board, "/compare", "/api/v1/suites/imported-swe-bench"] {
        let page = site.text(path).await?;
        assert!(!page.contains("acme") && !page.contains("task-0"), "{path}");
    }
    assert_eq!(site.get(&format!("/api/v1/runs/{id}/export")).await?.0, 404);
    root.json(&publish, "").await?;
    let rows = site.json(&format!("/api/v1{board}/board.json")).await?;
    assert_eq!(
        json!([
            rows[0]["provenance"],
            rows[0]["rank"],
            rows[0]["verified"],
            rows[0]["model"],
            rows[0]["resolved"]
        ]),
        json!(["imported", null, false, "acme/m1", 1.0 / 3.0])
    );
    assert!(site.text(&format!("/runs/{id}/badge.svg")).await?.contains("imported"));
    ann.refused(&format!("POST /api/v1/runs/{id}/retry"), "", 409, "source's verdicts").await?;

    let mut rng = fastrand::Rng::with_seed(1);
    let mut noise = |bytes| {
        let text = String::from_iter((0..bytes).map(|_| rng.alphanumeric()));
        json!([{"role": "user", "content": text}]).to_string()
    };
    for (name, text, status, why) in [
        ("../a.json", "{}".into(), 400, "no plain path"),
        ("a.traj", "{".into(), 400, "a.traj: it is cut short"),
        ("a.json", noise(1_600_000), 400, "1 MB in all"),
    ] {
        upload.refused(IMPORT, form([(name.into(), text)]), status, why).await?;
    }
    let many = (0..600).map(|number| (number.to_string(), String::new()));
    upload.refused(IMPORT, form(many), 413, "at most 2 MB").await?;
    ann.refused(IMPORT, "{}", 400, "multipart").await
}

/// The answer to an upload that stops after these bytes.
async fn unfinished(start: &[u8]) -> Result<String> {
    let site = Site::start().await?;
    let token = site.user("ann", Submitter).await?;
    let mut stream = TcpStream::connect(domain::host(&site.url("/"))).await?;
    let head = format!(
        "{IMPORT} HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {token}\r\nconnection: close\r\n\
         content-type: multipart/form-data; boundary=cut\r\ncontent-length: 99999999\r\n\r\n"
    );
    let ((mut reader, mut writer), mut answer) = (stream.split(), Vec::new());
    let request = [head.as_bytes(), start].concat();
    // The server may hang up before it has read all.
    let _ = tokio::join!(writer.write_all(&request), reader.read_to_end(&mut answer));
    Ok(String::from_utf8(answer)?)
}

#[tokio::test]
async fn an_upload_that_holds_no_file_is_broken_off() -> Result<()> {
    let answer = unfinished(&vec![b'x'; 10 << 20]).await?;
    assert!(answer.starts_with("HTTP/1.1 400") && answer.contains("Over 8 MiB"), "{answer}");
    Ok(())
}

#[tokio::test]
#[ignore = "waits a minute"]
async fn an_upload_that_falls_silent_is_broken_off() -> Result<()> {
    let answer = unfinished(b"--cut\r\n").await?;
    assert!(answer.starts_with("HTTP/1.1 400") && answer.contains("60 seconds"), "{answer}");
    Ok(())
}

#[tokio::test]
async fn every_page_of_every_kind_of_import_opens() -> Result<()> {
    let site = site().await?;
    let mut root = site.signed_in("root", Admin).await?;
    let runs = uploading(&root).json(IMPORT, folder("*").await?).await?["runs"].clone();
    let mut seen = String::new();
    for run in runs.as_array().unwrap() {
        let [id, suite] = ["id", "suite"].map(|key| run[key].as_str().unwrap());
        root.json(&format!("POST /api/v1/runs/{id}/publish"), "").await?;
        let trial = site.json(&format!("/api/v1/runs/{id}")).await?["trials"][0]["id"].clone();
        let trial = format!("/trials/{}", trial.as_str().unwrap());
        let pages =
            [format!("/suites/{suite}"), format!("/runs/{id}"), format!("/compare?a={id}&b={id}")];
        let tabs =
            ["", "?round=1&tab=diff", "?round=1&tab=tests"].map(|tab| format!("{trial}{tab}"));
        for path in pages.iter().chain(&tabs) {
            seen += &site.text(path).await?;
        }
        let atif = site.json(&format!("/api/v1{trial}/export?format=atif")).await?;
        assert_eq!(atif["steps"][0]["step_id"], 1);
    }
    // A patch's line keeps its number, and a conversation its words.
    for text in
        ["data-new=\"41\"", "No, it must be 3.", "test_cart.py::test_a", "do not give each test"]
    {
        assert!(seen.contains(text), "{text}");
    }
    assert!(!seen.contains("1970") && !seen.contains("NaN"));
    Ok(())
}

#[tokio::test]
async fn an_archive_goes_from_the_form_to_a_board_of_its_own() -> Result<()> {
    let (site, browser) = tokio::try_join!(site(), Browser::start())?;
    let suite = Generator::new(&site.store, "demo", 2, 2).await?;
    suite.run(suite.model("measured"), |_| Play::passing([30, 30])).await?;
    let files = tempfile::tempdir()?;
    // One gains early and the other late.
    let write = r#"for run in early:8:2 late:0:8; do IFS=: read -r name a b <<<"$run"
        for task in task-0 task-1; do mkdir -p $name/$task; for n in 0 $a $b; do
        echo "{\"gap\": $((10 - n)), \"pytest\": {\"passed\": $n}}"; done >$name/$task/iteration.jsonl; done; done
        echo '{' >broken.json; tar -czf results.tgz early late broken.json"#;
    shell(files.path(), write).await?;
    let mut root = site.signed_in("root", Admin).await?;
    let session = site.store.issue(Purpose::Session, Some("root"), "").await?.1;
    browser.open(&site.url("/login")).await?;
    browser.eval(&format!("document.cookie = 'longhaul-session={session}'")).await?;
    browser.open(&site.url("/import")).await?;
    browser.audit().await?;
    browser
        .fill("[type=file][multiple]", &files.path().join("results.tgz").to_string_lossy())
        .await?;
    browser.follow("#import button").await?;
    assert_eq!(browser.texts("#damaged tbody th").await?, ["results.tgz/broken.json"]);
    for run in site.store.runs_of("root", None, 9).await? {
        root.json(&format!("POST /api/v1/runs/{}/publish", run.id), "").await?;
    }

    let names = ".rows tbody th a";
    browser.open(&site.url("/suites/demo")).await?;
    assert_eq!(browser.texts(names).await?, ["measured"]);
    browser.follow("#imported td a").await?;
    assert_eq!(browser.texts(names).await?, ["early (SWE-CI)", "late (SWE-CI)"]);
    browser.audit().await?;
    let slide = "(it => { it.value = 2; it.dispatchEvent(new Event('input', { bubbles: true })) })(document.querySelector('[type=range]'))";
    browser.eval(slide).await?;
    browser
        .until(&format!("document.querySelector('{names}').textContent.startsWith('late')"))
        .await?;
    browser.until("location.search.includes('setup=imported-')").await?;
    assert_eq!(browser.errors().await?, Vec::<Value>::new());
    Ok(())
}

//! Finding, linking to and reading steps.

use std::ops::RangeInclusive;

use anyhow::Result;
use app::paths::encode;
use domain::{Event, Role};
use end2end::{
    Browser, Site,
    generate::{Generator, Play},
    story::Story,
};
use fantoccini::key::Key;
use serde_json::json;

use crate::trials::{begun, told};

pub fn numbers(range: RangeInclusive<u32>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

async fn press(browser: &Browser, keys: &str) -> Result<()> {
    Ok(browser.active_element().await?.send_keys(keys).await?)
}

#[tokio::test]
async fn links_and_searches_reach_steps_that_are_not_loaded() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let suite = Generator::new(&site.store, "demo", 1, 2).await?;
    let run = suite.queue(suite.model("alder")).await?;
    let trial = suite.play(&run.id, &Play { steps: 200, ..Play::passing([30, 40]) }).await?;
    browser.open(&site.url(&format!("/trials/{trial}"))).await?;
    assert_eq!(browser.texts(".permalink").await?, numbers(1..=40));
    browser.click("[rel=next]").await?;
    browser.until("document.getElementById('step-80')").await?;
    assert_eq!(browser.texts(".permalink").await?, numbers(1..=80));
    assert_eq!(browser.texts(".divider").await?, ["Base", "Round 1"]);

    press(&browser, "/").await?;
    press(&browser, "\"ROUND 2 step 151\"").await?;
    browser.follow(".step-filters button").await?;
    assert_eq!(browser.texts(".permalink").await?, ["354"]);
    assert_eq!(browser.texts(".gist mark").await?, ["round 2 step 151"]);

    browser.follow(".permalink").await?;
    assert_eq!(browser.texts(".round h2").await?, ["Round 2"]);
    let shown = "(({ top }) => top >= 0 && top < innerHeight / 2)(document.querySelector('#step-354 [open]').getBoundingClientRect())";
    browser.until(shown).await?;
    browser.click("[rel=prev]").await?;
    browser.until("document.getElementById('step-311')").await?;
    assert_eq!(browser.texts(".permalink").await?, numbers(311..=390));
    browser.audit().await
}

#[tokio::test]
async fn a_long_output_comes_in_parts() -> Result<()> {
    let (site, story) = begun().await?;
    story.call("bash", json!({}), &format!("first{}last", "é".repeat(90_000))).await?;
    let trial = format!("/trials/{}", story.end().await?);
    let listed = site.text(&trial).await?;
    assert!(listed.len() < 60_000 && listed.contains("Show the 174,010 bytes after this"));
    let linked = site.text(&format!("{trial}?step=2")).await?;
    assert!(linked.contains("step=2&amp;from=99999") && !linked.contains("élast"));
    assert!(site.text(&format!("{trial}?step=2&from=99999")).await?.contains("élast"));
    assert!(site.text(&format!("{trial}?q=last")).await?.contains("é<mark>last</mark>"));
    Ok(())
}

#[tokio::test]
async fn arguments_of_any_depth_can_be_read_back() -> Result<()> {
    let (site, story) = begun().await?;
    story.call("bash", (0..127).fold(json!("core"), |inner, _| json!([inner])), "Refused.").await?;
    let whole = site.json(&format!("/api/v1/trials/{}/download", story.id())).await?;
    assert!(whole["steps"][1]["arguments"].to_string().contains("core"));
    Ok(())
}

#[tokio::test]
async fn filters_and_any_text_narrow_the_steps() -> Result<()> {
    let (site, trial) = told().await?;
    site.store.index().await?;
    let search = |text: &str| format!("q={}", encode(text));
    for (query, expected) in [
        ("role=architect".into(), &[2, 3, 8, 9][..]),
        ("tool=edit&role=&q=".into(), &[5, 14]),
        ("tool=edit&round=2".into(), &[14]),
        ("errors=true".into(), &[12, 16]),
        (search("yerro"), &[12]),
        (search("STRAßE pytest"), &[12]),
        (search("\"STRAßE pytest\""), &[]),
        (search("'RATE = 0.2' >"), &[13]),
        (search("* 1.2"), &[14]),
        (search("-q"), &[12]),
        (search("taxed"), &[9]),
        (search("NEAR(a b) OR text:* AND \"un\0closed ^"), &[]),
        (search("\""), &[]),
        (search("%"), &[]),
    ] {
        let page = site.json(&format!("/api/v1{trial}/steps?{query}")).await?;
        let found = page["steps"].as_array().into_iter().flatten().map(|step| &step["number"]);
        assert_eq!(json!(Vec::from_iter(found)), json!(expected), "{query}");
    }
    let long = |characters| format!("GET {trial}?{}", search(&"é".repeat(characters)));
    assert_eq!(site.person()?.status(&long(500), "").await?, 200);
    site.person()?.refused(&long(501), "", 400, "at most 500 characters").await
}

#[tokio::test]
async fn a_search_pages_both_ways_across_the_end_of_the_index() -> Result<()> {
    let (site, story) = begun().await?;
    for number in 2..=9 {
        story.reply("", if number % 2 == 0 { "A needle." } else { "Hay." }).await?;
        if number == 5 {
            site.store.index().await?;
        }
    }
    for (query, expected) in [("after=2", [4, 6]), ("before=8", [4, 6]), ("before=99", [6, 8])] {
        let path = format!("/api/v1/trials/{}/steps?q=needle&limit=2&{query}", story.id());
        let steps = site.json(&path).await?["steps"].take();
        assert_eq!(json!([steps[0]["number"], steps[1]["number"]]), json!(expected), "{query}");
    }
    Ok(())
}

#[tokio::test]
async fn a_search_covers_one_run() -> Result<()> {
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let suite = Generator::new(&site.store, "demo", 2, 2).await?;
    let mut runs = Vec::new();
    for name in ["before", "alder", "after"] {
        let run = suite.queue(suite.model(name)).await?.id;
        runs.push((Story::whole(&suite, &run).await?, Story::whole(&suite, &run).await?, run));
    }
    let (first, second, run) = &runs[1];
    let unindexed = site.json(&format!("/api/v1/runs/{run}/steps?q=keyerror")).await?;
    site.store.index().await?;
    assert_eq!(site.json(&format!("/api/v1/runs/{run}/steps?q=keyerror")).await?, unindexed);
    browser.open(&site.url(&format!("/trials/{first}?q=keyerror"))).await?;
    browser.follow(".wider a").await?;
    assert_eq!(browser.texts(".divider").await?, ["task-0 · Round 2", "task-1 · Round 2"]);
    browser.audit().await?;
    browser.follow(".step:last-child .permalink").await?;
    assert_eq!(browser.texts("h1, .linked pre mark").await?, ["task-1", "KeyError"]);

    let api = format!("/api/v1/runs/{run}/steps?q=keyerror&limit=1");
    let page = site.json(&api).await?;
    assert_eq!((&page["trial"], &page["after"]), (&json!(first), &json!(12)));
    let page = site.json(&format!("{api}&trial={first}&after=12")).await?;
    assert_eq!((&page["steps"][0]["trial"], &page["after"]), (&json!(second), &json!(null)));
    Ok(())
}

#[tokio::test]
async fn keys_move_through_steps_and_rounds() -> Result<()> {
    let ((site, trial), browser) = (told().await?, Browser::start().await?);
    browser.open(&site.url(&format!("{trial}?step=12"))).await?;
    for key in ["j", "j", "k", &Key::Enter, "c"] {
        press(&browser, key).await?;
    }
    browser
        .until("location.search == '?step=13' && document.querySelector('#step-13 [open]')")
        .await?;
    press(&browser, "e").await?;
    assert_eq!(browser.texts(".step details:not([open])").await?.len(), 0);
    press(&browser, "[").await?;
    browser.until("location.search == '?round=1' && 'ready' in document.body.dataset").await?;
    browser.follow("#raw").await?;
    let raw: serde_json::Value = serde_json::from_str(&browser.texts("#step-5 pre").await?[0])?;
    assert_eq!(raw, site.json(&format!("/api/v1{trial}/steps/5")).await?);
    browser.audit().await
}

#[tokio::test]
async fn what_a_model_writes_stays_text() -> Result<()> {
    const MARKUP: &str =
        "</title></pre>\"><script>document.title='ran'</script><img src=/x> &amp; <think>";
    let (site, browser) = (Site::start().await?, Browser::start().await?);
    let suite = Generator::new(&site.store, "demo", 1, 2).await?;
    let mut story = Story::begin(&suite, &suite.queue(suite.model(MARKUP)).await?.id).await?;
    let trial = site.url(&format!("/trials/{}", story.id()));
    browser.open(&trial).await?;
    story.plan(MARKUP).await?;
    story.reply(MARKUP, MARKUP).await?;
    story.call(MARKUP, json!({ MARKUP: MARKUP }), MARKUP).await?;
    story.edit(&[("<img src=x>.html", MARKUP.as_bytes())]).await?;
    story.end().await?;
    browser.until("document.getElementById('step-7')").await?;
    let search = format!("?q={}", encode(MARKUP));
    for (query, holder) in
        [("", "#step-4 pre"), (&search, "#step-5 pre"), ("?round=1&tab=diff", ".added")]
    {
        if !query.is_empty() {
            browser.open(&format!("{trial}{query}")).await?;
        }
        assert_eq!(browser.texts(holder).await?[0], MARKUP);
        assert_eq!(browser.texts("main script, main img, think").await?.len(), 0);
        assert!(browser.title().await?.starts_with(MARKUP));
    }
    browser.audit().await
}

#[tokio::test]
async fn secrets_are_neither_stored_nor_shown() -> Result<()> {
    const SECRET: &str = "Zq7xW2vK9mB4nR8tY1cL5pD3fG6hJ0sAZq7x";
    let key = format!("-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n{SECRET}==");
    let printed = [
        format!("sk-ant-api03-{SECRET} sk-{SECRET} ghp_{SECRET} hf_{SECRET} AIza{SECRET}"),
        format!("AWS_SECRET_ACCESS_KEY={SECRET}\n-H 'Authorization: Bearer {SECRET}'"),
        format!("https://ci:{SECRET}@index.example/simple"),
        format!("{key}\n-----END RSA PRIVATE KEY-----\ntask-force-of-the-quarter-report\n{key}"),
    ]
    .join("\n");
    let (site, mut story) = begun().await?;
    story.plan(&printed).await?;
    story.call("bash", json!({ "command": [&printed] }), &printed).await?;
    story.record(Role::Programmer, Event::warning(&printed)).await?;
    story.edit(&[(".env", printed.as_bytes())]).await?;
    let trial = format!("/trials/{}", story.end().await?);

    let pages =
        ["?round=1&raw=true", "?round=1&tab=diff", "/live"].map(|rest| format!("{trial}{rest}"));
    let api = ["download", "live", "rounds/1/diff"].map(|rest| format!("/api/v1{trial}/{rest}"));
    for path in pages.iter().chain(&api) {
        let text = site.text(path).await?;
        assert!(!text.contains(&SECRET[..8]), "{path}: {text}");
        assert!(
            text.contains("ACCESS_KEY=[redacted]") && text.contains("task-force-of-the-quarter")
        );
    }
    let steps = site.store.steps(&trial["/trials/".len()..].to_owned().into(), 0, 99).await?;
    assert!(steps.len() == 7 && !format!("{steps:?}").contains(&SECRET[..8]));
    Ok(())
}

#[test]
fn each_shape_of_secret_is_found_on_its_own() {
    let keys = "sk- sk-ant- sk-proj- gsk_ xai- pplx- hf_ npm_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ \
        glpat- pypi-AgE AIza ya29. xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- sk_live_ rk_live_ e2b_ \
        eyJ0123456789.eyJ0123456789. PASSWD= Secret=' TOKEN= apiKey=' api-key=' ACCESS_KEY=";
    let keys = keys.split(' ').chain(["Authorization: Basic "]);
    let secrets = keys.map(|start| start.to_owned() + &"a1b2".repeat(15));
    let others = ["AKIA", "ASIA"].map(|start| start.to_owned() + &"A1B2".repeat(4));
    for secret in secrets.chain(others).chain(["s3://me:a1b2a1b2@host".into()]) {
        for text in [secret.clone(), format!("A token.\nÉ {secret}\nA password.")] {
            assert!(store::redact(&text).contains("[redacted]"), "{text}");
        }
    }
}

//! Every route that the server has, as each kind of person, against `access.txt`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use domain::{ApiKey, RunSpec, UserRole};
use end2end::{
    Answer, Site, fill,
    generate::{Generator, Play},
};
use scripted::{Model, Reply};
use store::Purpose;

use crate::submitting::allowing;

/// In the name of all that is the owner's.
const HUSH: &str = "hush";

/// Those with most rights go first, so that whatever they leave in a cache can show.
const PEOPLE: [&str; 5] = ["admin", "owner", "holder", "other", "anonymous"];

fn allowed(who: &str) -> &'static [&'static str] {
    match who {
        "anyone" => &PEOPLE,
        "reader" => &["admin", "owner", "holder"],
        "user" => &["admin", "owner", "other"],
        "owner" => &["admin", "owner"],
        "self" => &["owner"],
        "admin" => &["admin"],
        "secret" => &[],
        _ => panic!("access.txt names nobody by {who:?}"),
    }
}

/// A private run and all else that the owner has, by the segment that each follows in a path.
async fn belongings(
    generator: &Generator,
    model: &Model,
) -> Result<BTreeMap<&'static str, String>> {
    let store = &generator.store;
    let endpoint = domain::Endpoint { url: model.url(), model: HUSH.into(), ..Default::default() };
    let spec = RunSpec {
        submitter: Some("owner".into()),
        endpoint: Some(endpoint.clone()),
        ..generator.model(HUSH)
    };
    let run = generator.run(spec, |_| Play { steps: 2, ..Play::passing([50]) }).await?.id;
    store.set_public(&run, false).await?;
    let (share, link) = store.create_share(&run, None).await?;
    let saved = store.save_endpoint("owner", None, endpoint, Some(ApiKey(HUSH.repeat(4)))).await?;
    Ok(BTreeMap::from([
        ("trials", store.trials(&run).await?[0].id.to_string()),
        ("runs", run.to_string()),
        ("shares", share.id),
        ("link", link),
        ("endpoints", saved.id),
        ("tokens", store.issue(Purpose::ApiToken, Some("owner"), HUSH).await?.0.id),
        ("suites", "demo".into()),
        ("tasks", "task-0".into()),
        ("charts", "change.svg".into()),
        ("users", "other".into()),
    ]))
}

fn is_denied(answer: &Answer) -> bool {
    matches!(answer.status, 401 | 403 | 404) || answer.header("location").starts_with("/login")
}

#[tokio::test]
async fn every_route_admits_only_whom_it_should() -> Result<()> {
    let model = Model::serve(Reply::probe).await;
    let site = Site::with(allowing(&model)).await?;
    let generator = Generator::new(&site.store, "demo", 1, 1).await?;
    let public = generator.run(generator.model("open"), |_| Play::passing([60])).await?.id;
    let mut tokens = BTreeMap::new();
    for (name, role) in
        [("admin", UserRole::Admin), ("owner", UserRole::Submitter), ("other", UserRole::Submitter)]
    {
        tokens.insert(name, site.user(name, role).await?);
    }
    let mut own = belongings(&generator, &model).await?;
    // One that is still to be played, for the queue.
    let waiting = generator
        .queue(RunSpec { submitter: Some("owner".into()), ..generator.model(HUSH) })
        .await?
        .id;
    site.store.set_public(&waiting, false).await?;

    let document = site.json("/api/v1/openapi.json").await?;
    let rules = include_str!("access.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (mut listed, mut wrong) = (BTreeSet::new(), Vec::new());
    for rule in rules {
        let words = Vec::from_iter(rule.split_whitespace());
        let (method, path, who, body) =
            (words[0], words[1], allowed(words[2]), words[3..].join(" "));
        listed.insert(format!("{method} {path}"));
        let described = &document["paths"][path][method.to_lowercase()]["requestBody"];
        if body.starts_with('{') && described.is_null() {
            wrong.push(format!("{method} {path} has no body in the OpenAPI document"));
        }
        for name in PEOPLE {
            let mut person = site.person()?;
            if let Some(token) = tokens.get(name) {
                person = person.with_token(token);
            } else if name == "holder" {
                person.cookies.insert("longhaul-share-1".into(), own["link"].clone());
            }
            let address = fill(path, |after| own.get(after).cloned().unwrap_or("1".into()));
            let query = match path {
                "/api/v1/compare" => format!("?a={public}&b={}", own["runs"]),
                _ => String::new(),
            };
            let answer = person.send(&format!("{method} {address}{query}"), &body).await?;
            let secrets = [HUSH, &own["runs"], &own["trials"], &waiting.0];
            let is_private =
                !["admin", "owner"].contains(&name) && (name != "holder" || words[2] != "reader");
            // A redirect to the sign-in page repeats the address, and has no body.
            let leaks = is_private && secrets.iter().any(|secret| answer.text.contains(secret));
            let is_shared =
                !["no-store", "private, no-cache"].contains(&answer.header("cache-control"));
            if answer.status >= 500
                || leaks
                || is_shared
                || is_denied(&answer) == who.contains(&name)
            {
                wrong
                    .push(format!("{method} {path} as {name}: {} (leaks: {leaks})", answer.status));
            }
            if method != "GET" && address != path && !is_denied(&answer) {
                own = belongings(&generator, &model).await?;
            }
        }
    }
    // Pages that take a run or a trial in their query.
    let (run, trial) = (&own["runs"], &own["trials"]);
    for query in [
        format!("a={public}&b={run}"),
        format!("left={trial}"),
        format!("left={trial}&right={trial}"),
    ] {
        let line = format!("GET /compare?{query}");
        assert_eq!(site.person()?.with_token(&tokens["owner"]).status(&line, "").await?, 200);
        assert_eq!(site.person()?.with_token(&tokens["other"]).status(&line, "").await?, 404);
    }

    let mut served = BTreeSet::new();
    for path in longhaul::web::paths(&site.store) {
        let answer =
            site.person()?.send(&format!("TRACE {}", fill(&path, |_| "1".into())), "").await?;
        assert_eq!(answer.status, 405, "{path}");
        for method in answer.header("allow").split(',').filter(|method| *method != "HEAD") {
            served.insert(format!("{method} {path}"));
            if path.starts_with("/api/")
                && document["paths"][&path][method.to_lowercase()].is_null()
            {
                wrong.push(format!("{method} {path} is not in the OpenAPI document"));
            }
        }
    }
    wrong.extend(served.difference(&listed).map(|route| format!("{route} is not in access.txt")));
    wrong.extend(listed.difference(&served).map(|route| format!("{route} is not served")));
    assert!(wrong.is_empty(), "{wrong:#?}");
    Ok(())
}

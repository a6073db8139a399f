//! schemathesis against the OpenAPI document, as an admin.

use std::{env, fs};

use anyhow::{Context, Result, ensure};
use domain::{Endpoint, RunSpec, UserRole};
use end2end::{
    Site,
    generate::{Generator, Play},
};
use scripted::{Model, Reply};
use store::Purpose;
use tokio::process::Command;

use crate::submitting::allowing;

/// These would call whatever URL was generated. Saving an endpoint checks the same fields.
const CALLING: [&str; 2] = ["POST /api/v1/runs", "POST /api/v1/connection-tests"];

#[tokio::test]
async fn schemathesis_finds_no_server_error_and_no_undescribed_reply() -> Result<()> {
    let model = Model::serve(Reply::probe).await;
    let site = Site::with(allowing(&model)).await?;
    let generator = Generator::new(&site.store, "demo", 2, 2).await?;
    let endpoint = Some(Endpoint { url: model.url(), model: "m".into(), ..Endpoint::default() });
    let spec = RunSpec { endpoint, ..generator.model("m") };
    let run = generator.run(spec, |_| Play { steps: 2, ..Play::passing([50, 70]) }).await?.id;
    let trial = site.store.trials(&run).await?.remove(0).id;
    site.user("other", UserRole::Submitter).await?;
    // A session, and a password that it cannot guess, so that it never locks itself out.
    site.user("root", UserRole::Admin).await?;
    let link = longhaul::web::reset_link(&site.store, "", "root").await?;
    let reset = format!("password=long+enough&{}", &link["/reset?".len()..]);
    site.person()?.send("POST /reset", reset).await?;
    let (_, session) = site.store.issue(Purpose::Session, Some("root"), "").await?;

    let known = [
        ("^(GET|POST) /api/v1/runs/", format!("id = '{run}'")),
        ("/api/v1/trials/", format!("id = '{trial}'")),
        ("/api/v1/compare", format!("a = '{run}', b = '{run}'")),
        ("/api/v1/suites/", "name = 'demo'".into()),
        ("/api/v1/users/", "name = 'other'".into()),
    ];
    let config = known.map(|(names, values)| {
        format!("[[operations]]\ninclude-name-regex = '{names}'\nparameters = {{ {values} }}\n")
    });
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("schemathesis.toml"), config.concat())?;
    let program =
        env::var("SCHEMATHESIS").context("SCHEMATHESIS must be set; `./x test` sets it")?;
    let options = "--phases fuzzing --max-examples 15 --seed 1 --no-shrink --warnings off \
        --generation-with-security-parameters false --suppress-health-check all --checks \
        not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
    let output = Command::new(program)
        .args(["run", &site.url("/api/v1/openapi.json")])
        .args(options.split_whitespace())
        .args(["--header", &format!("Cookie: longhaul-session={session}")])
        .args(CALLING.iter().flat_map(|name| ["--exclude-name", name]))
        .env("NO_PROXY", "127.0.0.1")
        .current_dir(&folder)
        .kill_on_drop(true)
        .output()
        .await?;
    let report = [output.stdout, output.stderr].concat();
    println!("{}", String::from_utf8_lossy(&report));
    ensure!(output.status.success(), "schemathesis failed");
    Ok(())
}

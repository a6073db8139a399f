//! A trial of a Longhaul bundle. It is a stranger's word like any other file.

use anyhow::{Result, anyhow, ensure};
use domain::{Bulk, Played, Protocol, Run, TrialState};

use super::{Document, Head, Label, Reading, Says, parent, scan::Unit};
use crate::export::{BUNDLE_KEY, BUNDLE_VERSION, Stored};

/// Every page of its board reads it.
const MAX_RUN_BYTES: usize = 16 << 10;

pub fn read(reading: &Reading, unit: &Unit, document: &Document) -> Result<()> {
    document.is_all()?;
    let version: u32 = document.need(BUNDLE_KEY)?;
    ensure!(version <= BUNDLE_VERSION, "a newer Longhaul wrote it");
    ensure!(
        document.raw("run").is_none_or(|run| run.len() <= MAX_RUN_BYTES),
        "its `run` is too long"
    );
    let run: Run = document.need("run")?;
    run.spec.setup.validate(run.spec.protocol).map_err(|fault| anyhow!(fault))?;
    let (trial, rounds) = (document.need("trial")?, document.need("rounds")?);
    let mut played = Played { trial, rounds, target: document.get("target")?, ..Played::new("") };
    // Before its secrets are taken out, which copies it at many times its size.
    played.validate().map_err(|fault| anyhow!(fault))?;
    if !matches!(played.trial.state, TrialState::Ended(_)) {
        played.leave_unscored("it had not ended when it was exported");
    }
    let contents: Vec<(_, Stored)> = document.need("contents")?;
    let contents = contents.into_iter().map(|(digest, stored)| (digest, stored.into())).collect();
    let bulk = Bulk { steps: document.need("steps")?, contents, secrets: Vec::new() };
    let protocol = run.spec.protocol;
    let family = match protocol {
        Protocol::Evolution => "Evolution",
        Protocol::Issue => "Issue",
        Protocol::Interactive => "Interactive",
    };
    let bundle = Some((Box::new(run), document.need("trials")?));
    let label = Label { tool: "Longhaul", family, protocol, bundle, ..Label::default() };
    reading.add(unit, Head::new(Says::Trial, parent(&unit.spot.shown), label), played, bulk)
}

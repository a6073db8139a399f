//! Tests in any language, whose command writes JUnit XML.

use std::time::Duration;

use domain::{Broken, Report, TestOutcome};
use sandbox::{Fault, Sandbox, quote};

use super::{MAX_REPORT_BYTES, Ran, run_timed};

const FILE_TIME: Duration = Duration::from_secs(120);

/// `place` is a file, or a folder of `.xml` files, and a `*` in it stands for any part of a name.
pub async fn run(
    sandbox: &mut Sandbox,
    command: &str,
    place: &str,
) -> Result<(Result<Report, Broken>, Ran), Fault> {
    let place = Vec::from_iter(place.split('*').map(quote)).join("*");
    let reports = |action: &str| {
        // The task's own PATH may lead into the workspace.
        format!(
            "PATH=/usr/bin:/bin; shopt -s nullglob; cd {} && for p in {place}; do \
             [[ $p = /* ]] || p=./$p; \
             if [ -d \"$p\" ]; then find \"$p/\" -name '*.xml' ! -type d {action}; \
             elif [ -e \"$p\" ] || [ -L \"$p\" ]; then find \"$p\" {action}; fi || exit; done",
            sandbox::WORKSPACE
        )
    };
    // A report that came with the code would stand if the runner failed to write its own.
    let cleared = sandbox.tool(&reports("-delete"), &[], 1 << 10, FILE_TIME).await?;
    let mut ran = run_timed(sandbox, command).await?;
    // XML has no place for a NUL, so one can end each file.
    let print = r#"-type f -exec sh -c 'for f; do tr -d "\0" <"$f"; printf "\0"; done' - {} +"#;
    let read = sandbox.tool(&reports(print), &[], MAX_REPORT_BYTES, FILE_TIME).await?;
    let files = ran
        .report(read.file(MAX_REPORT_BYTES))
        .filter(|files| cleared.succeeded() && !files.is_empty());
    let report = files.map(|files| formats::junit::read(files.split(|byte| *byte == 0)));
    let report = report.and_then(|read| read.inspect_err(|why| ran.refuse(&why.to_string())).ok());
    Ok((ran.status.and_then(|status| accept(status, report)), ran))
}

/// Runners differ in how they exit when a test fails, so any status will do that a failure explains.
fn accept(status: i32, report: Option<Report>) -> Result<Report, Broken> {
    let report =
        report.ok_or(if status == 0 { Broken::NoReport } else { Broken::Status(status) })?;
    let failures = report.outcomes.values().any(|outcome| *outcome >= TestOutcome::Error);
    if status != 0 && !failures {
        return Err(Broken::Contradiction);
    }
    Ok(report)
}

use std::time::Duration;

use sandbox::{Fault, Sandbox};

/// As lenient as SWE-bench's harness: each way starts from clean files, and a patch that is
/// there already counts as applied.
const APPLY: &str = r#"cat >/tmp/.patch
for apply in 'git apply --index' 'git apply --3way' 'git apply --reject' \
    'patch --batch --forward --fuzz=5 --no-backup-if-mismatch -p1 -i'; do
    $apply /tmp/.patch && exit
    git reset -q --hard; git clean -qfd
done
git apply --check --reverse /tmp/.patch 2>/dev/null"#;

/// If the patch does not apply, the files stay as they were, and the inner error says why.
pub async fn apply(sandbox: &mut Sandbox, patch: &str) -> Result<Result<(), String>, Fault> {
    if patch.trim().is_empty() {
        return Ok(Ok(()));
    }
    let patch = if patch.ends_with('\n') { patch.into() } else { format!("{patch}\n") };
    let output = sandbox.tool(APPLY, patch.as_bytes(), 4 << 10, Duration::from_secs(300)).await?;
    Ok(if output.succeeded() { Ok(()) } else { Err(output.text()) })
}

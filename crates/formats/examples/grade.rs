//! Grades `[instance, log]` pairs, one to a line, for `scripts/compare_grading.py`.

use formats::logs;
use serde_json::json;

fn main() -> anyhow::Result<()> {
    for line in std::io::stdin().lines() {
        let (instance, log): (domain::Instance, String) = serde_json::from_str(&line?)?;
        let graded = logs::grade(&instance, &log).ok();
        let (outcomes, succeeded) = graded.map(|it| (it.outcomes, it.succeeded)).unzip();
        let script = logs::has_parser(&instance.log_parser).then(|| logs::script(&instance));
        println!("{}", json!({"outcomes": outcomes, "succeeded": succeeded, "script": script}));
    }
    Ok(())
}

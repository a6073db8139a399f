use serde::{Deserialize, Serialize};

/// A row of a SWE-bench dataset. It is stored apart from its task, since it can be large.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    /// The text, which is all that the agent is told.
    pub statement: String,
    /// The reference fix.
    pub patch: String,
    /// The files that the hidden tests add or change.
    pub test_files: Vec<String>,
    pub eval_script: String,
    /// Without the `parse_log_` before it.
    pub log_parser: String,
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
}

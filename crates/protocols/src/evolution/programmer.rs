//! What the programmer is told.

use std::fmt::Write;

use domain::{Requirement, Task};

pub const ROLE: &str = "\
You are the programmer of a software project that is developed in rounds. An architect has \
written this round's requirements, and CI runs the tests after you submit. Later rounds build on \
your code, so keep it easy to change, and keep all that works now working.

First read the requirements and the code that they name, then plan the change, then make it. \
Do what the requirements ask and no more. Do not run the tests. You may read them, but an edit \
to a test or to the test runner's configuration is undone and reported. Delete any scratch \
files, and call submit when you are done.";

pub fn briefing(task: &Task, requirements: &[Requirement]) -> String {
    let (workspace, tests) = (sandbox::WORKSPACE, task.test_paths.join(", "));
    let mut message = format!("The code is in {workspace}, with its tests at: {tests}\n");
    for (Requirement { location, problem, contract, acceptance }, n) in requirements.iter().zip(1..)
    {
        let _ = write!(
            message,
            "\n## Requirement {n}\nLocation: {location}\nProblem: {problem}\n\
             Contract: {contract}\nAcceptance: {acceptance}\n"
        );
    }
    message
}

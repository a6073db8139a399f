//! The built-in suite of real bugs, from its releases to its verdicts.

use domain::Event;
use scripted::{Model, Reply};
use serde_json::{Value, json};
use store::Store;

use crate::fixture::*;

fn resolved(run: &Value) -> Vec<Option<f64>> {
    let trials = run["trials"].as_array().unwrap().iter();
    trials.map(|trial| trial["metrics"]["resolved"].as_f64()).collect()
}

#[tokio::test]
async fn the_oracle_resolves_every_task_noop_none_and_a_model_the_one_it_fixes() {
    let program = program();
    program.json("suite check starter-issues --repeats 2").await.unwrap();
    for (agent, score) in [("oracle", 1.0), ("noop", 0.0)] {
        let run =
            program.json(&format!("run --suite starter-issues --agent {agent}")).await.unwrap();
        assert_eq!(resolved(&run), [Some(score); 6], "{run:#}");
        assert_eq!(run["metrics"]["resolved"], score);
    }

    let edit = |text| Reply::call("edit", json!({"start": 644, "end": 644, "text": text}));
    let model = Model::serve(move |request| match request.turn {
        0 => Reply::call("search_dir", json!({"term": "def __hash__"})),
        1 => Reply::call("open", json!({"path": "semver.py", "line": 643})),
        2 => edit("        return hash(self.to_tuple()[:-1]"),
        3 => edit("        return hash(self.to_tuple()[:-1])"),
        _ => submit(),
    })
    .await;
    let options = format!("--task semver --endpoint {} --model scripted", model.url());
    let run = program.json(&format!("run --suite starter-issues {options}")).await.unwrap();
    assert_eq!(resolved(&run), [Some(1.0)], "{run:#}");
    let task = model.requests().pop().unwrap().task;
    assert!(task.contains("A set can hold two versions") && !task.contains("test_equal_versions"));

    let store = Store::open(&program.data()).await.unwrap();
    let steps = store.steps(&id(&run["trials"][0]), 0, 100).await.unwrap().into_iter();
    let tools = Vec::from_iter(steps.filter_map(|step| match step.event {
        Event::Tool { output, error, .. } => Some((output, error)),
        _ => None,
    }));
    let expected = [
        ("semver.py (1)", false),
        ("644:        return hash(self.to_tuple())", false),
        ("rolled back", true),
        ("644:        return hash(self.to_tuple()[:-1])", false),
    ];
    for (index, (text, is_error)) in expected.into_iter().enumerate() {
        let (output, error) = &tools[index];
        assert!(output.contains(text) && *error == is_error, "{output}");
    }
}

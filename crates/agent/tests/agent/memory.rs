//! An agent that goes on from turn to turn.

use agent::Memory;

use super::*;

async fn start(limits: Limits) -> Sandbox {
    let data = format!("test-{:x}", fastrand::u64(..));
    let docker = Docker::connect(Owner { data, worker: "w".to_owned().into() }).await.unwrap();
    Sandbox::start(Arc::new(docker), Spec::new(BASE_IMAGE, limits)).await.unwrap()
}

#[tokio::test]
async fn a_stored_conversation_goes_on_in_every_dialect() {
    let mut sandbox = start(Setup::default().limits).await;
    for Setup { interface, endpoint, budget, .. } in every_dialect() {
        let model = Model::serve(|request| match request.turn {
            0 => Reply::call("scratchpad", json!({"note": "milk"})),
            // The second call is never run, and still needs a result.
            1 => Reply::call("submit", json!({"message": "One."})).and_call("bash", "{}"),
            2 => Reply::call("scratchpad", json!({})),
            _ => Reply::text(format!("Two. {}", request.last)),
        })
        .await;
        let endpoint = Endpoint { url: model.url(), ..endpoint };
        let client = llm::Client::new(endpoint, None, &llm::Reach::Anywhere);
        let (mut stored, mut said) = (json!(Memory::default()), Vec::new());
        for task in ["First.", "Second."] {
            let mut memory: Memory = serde_json::from_value(stored).unwrap();
            let turn = Turn {
                interface,
                model: &client,
                sandbox: &mut sandbox,
                recorder: &Log::default(),
                budget,
                role: "You program.",
                task,
                may_edit: true,
                submit: Submit {
                    description: "Ends the turn.",
                    parameters: json!({"type": "object", "properties": {"message": {}}}),
                    accept: Box::new(|given| Ok(given["message"].clone())),
                },
                memory: Some(&mut memory),
            };
            said.extend(turn.play().await.unwrap().submission);
            stored = json!(memory);
        }
        assert_eq!(said, ["One.", "Two. Your notes:\nmilk\n"]);
        let next = &model.requests()[2];
        assert!(next.task == "First." && next.body.to_string().contains("Second."));
    }
}

#[tokio::test]
async fn an_external_agent_starts_anew_once_its_state_is_too_large() {
    let mut sandbox = start(Limits { memory_mb: 512, disk_mb: 256, ..Limits::default() }).await;
    let model = Model::serve(|_| Reply::text("Fine.")).await;
    let endpoint = Endpoint { url: model.url(), ..Endpoint::default() };
    let client = llm::Client::new(endpoint, None, &llm::Reach::Anywhere);
    let mut program = scripted::program("ask(PROMPT)");
    program.go_on = Some(format!("[ -s $STATE/it ]\ntruncate -s 48M $STATE/it\n{}", program.start));
    program.start += "\ntruncate -s 47M $STATE/it";
    let (mut memory, log) = (Memory::default(), Log::default());
    for task in ["First.", "Second.", "Third."] {
        let turn = Turn {
            interface: Interface::Shell,
            model: &client,
            sandbox: &mut sandbox,
            recorder: &log,
            budget: Budget::default(),
            role: "You program.",
            task,
            may_edit: true,
            submit: Submit { description: "", parameters: json!({}), accept: Box::new(|_| Ok(())) },
            memory: Some(&mut memory),
        };
        assert_eq!(turn.play_by(&program, false).await.unwrap().stop, Stop::Submitted);
    }
    let is_anew = model.requests().into_iter().map(|request| request.task.contains("First."));
    assert_eq!(Vec::from_iter(is_anew), [true, false, true]);
    assert_eq!(json!(*log.0.lock().unwrap()).to_string().matches("over 48 MiB").count(), 1);
}

use domain::{Api, Endpoint, Prices, Tokens};
use llm::{Client, Cut, Failure, Reach::Anywhere};
use scripted::{APIS, Model, Reply};
use serde_json::{Value, json};

use crate::{KEY, after, arguments, attempt, conversation, passed_back, replying};

fn chat(deltas: impl IntoIterator<Item = Value>) -> Reply {
    let chunks = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    Reply::events(chunks.chain([json!("[DONE]")]))
}

#[tokio::test]
async fn a_request_carries_the_key_prompts_tools_and_results() {
    for api in APIS {
        let model = replying([Reply::bash("ls").and_call("bash", json!({}))]).await;
        let reply = attempt(model.endpoint(api)).await.unwrap();
        passed_back(&model, model.endpoint(api), &reply).await;
        let request = &model.requests()[1];
        let header = if api == Api::Anthropic { "x-api-key" } else { "authorization" };
        assert!(request.headers[header].to_str().unwrap().ends_with(KEY));
        assert_eq!(
            (&*request.system, &*request.task, request.turn),
            ("You program.", "Fix it.", 1)
        );
        assert_eq!(request.tools, ["bash"]);
        assert_eq!(request.results, ["done", "done"]);
    }
}

#[tokio::test]
async fn any_chunking_gives_the_same_reply() {
    let words = "naïve \"🦀\"\r\ndata: {}\n\n\\ 漢字";
    let command = json!({"command": words, "line": 7});
    let whole = Reply::text(words).reasoning(words).and_call("bash", &command).and_call("x", "{}");
    let model = replying([whole.clone()]).await;
    for api in APIS {
        let client = Client::new(model.endpoint(api), None, &Anywhere);
        let ask = async || llm::Reply {
            ms: 0,
            ..client.request(&conversation()).attempt().await.unwrap()
        };
        model.recover();
        let expected = ask().await;
        assert_eq!((&*expected.text, &*expected.reasoning), (words, words));
        assert_eq!(arguments(&expected), [command.clone(), json!({})]);
        for seed in 0..40 {
            model.fail(whole.clone().shredded(seed));
            assert_eq!(ask().await, expected, "{api}, seed {seed}");
        }
    }
}

#[tokio::test]
async fn parallel_calls_stay_apart_however_they_are_numbered() {
    let (a, b, end) = (r#"{"command":"a"#, r#"{"command":"b"#, r#""}"#);
    let (whole_a, whole_b) = (&*format!("{a}{end}"), &*format!("{b}{end}"));
    // Each fragment is an index (-1 for none), an id, a name and arguments.
    let cases: &[&[(i32, &str, &str, &str)]] = &[
        &[(0, "x", "bash", a), (1, "y", "bash", b), (0, "", "", end), (1, "", "", end)],
        &[(-1, "x", "bash", a), (-1, "", "", end), (-1, "y", "bash", b), (-1, "", "", end)],
        &[(-1, "x", "bash", a), (-1, "y", "bash", b), (-1, "x", "", end), (-1, "y", "", end)],
        &[(0, "x", "bash", a), (0, "", "", end), (0, "y", "bash", b), (0, "", "", end)],
        &[(0, "x", "bash", whole_a), (1, "x", "bash", whole_b)],
        &[(0, "", "bash", whole_a), (0, "", "bash", whole_b)],
        &[
            (0, "x", "bash", a),
            (0, "x", "bash", end),
            (0, "x", "bash", ""),
            (1, "y", "bash", whole_b),
        ],
        &[(0, "p", "bash", a), (0, "q", "", end), (1, "r", "bash", b), (1, "s", "", end)],
    ];
    for fragments in cases {
        let stream = chat(fragments.iter().map(|&(index, id, name, arguments)| {
            let function = json!({"name": name, "arguments": arguments});
            let index = u32::try_from(index).ok();
            json!({"tool_calls": [{"index": index, "id": id, "function": function}]})
        }));
        let model = replying([stream]).await;
        let reply = attempt(model.endpoint(Api::Chat)).await.unwrap();
        let expected = [json!({"command": "a"}), json!({"command": "b"})];
        assert_eq!(arguments(&reply), expected, "{fragments:?}");
        assert_ne!(reply.calls[0].id, reply.calls[1].id);
        passed_back(&model, model.endpoint(Api::Chat), &reply).await;
    }
}

#[tokio::test]
async fn reasoning_and_signatures_are_passed_back_even_from_storage() {
    let places = [
        ["/messages/2/reasoning_content", "/messages/2/reasoning_details/0/data"],
        ["/input/1/summary/0/text", "/input/1/encrypted_content"],
        ["/messages/1/content/0/thinking", "/messages/1/content/0/signature"],
    ];
    for (api, places) in APIS.into_iter().zip(places) {
        let model = replying([Reply::bash("ls").reasoning("Look first.")]).await;
        let reply = attempt(model.endpoint(api)).await.unwrap();
        let stored = serde_json::from_value(json!(after(&reply))).unwrap();
        Client::new(model.endpoint(api), None, &Anywhere).request(&stored).attempt().await.unwrap();
        let body = &model.requests()[1].body;
        assert_eq!(places.map(|at| body.pointer(at).unwrap()), ["Look first.", Reply::SIGNATURE]);
    }
}

#[tokio::test]
async fn fields_that_chat_providers_invent_are_passed_back() {
    let detail = |text, signature: Option<&str>| {
        let detail = json!({"type": "reasoning.text", "text": text, "signature": signature});
        json!([detail])
    };
    let call = json!({
        "id": "x", "type": "function", "function": {"name": "bash", "arguments": "{ }"},
        "extra_content": {"google": {"thought_signature": "abc"}},
    });
    let stream = chat([
        json!({"role": "assistant", "reasoning_details": detail("Look ", None)}),
        json!({"role": "assistant", "reasoning_details": detail("first.", Some("sig"))}),
        json!({"tool_calls": [call]}),
    ]);
    let model = replying([stream]).await;
    let reply = attempt(model.endpoint(Api::Chat)).await.unwrap();
    let body = passed_back(&model, model.endpoint(Api::Chat), &reply).await;
    let details = detail("Look first.", Some("sig"));
    let expected = json!({
        "role": "assistant", "content": "", "reasoning_details": details, "tool_calls": [call],
    });
    assert_eq!(body["messages"][2], expected);
}

#[tokio::test]
async fn a_cut_off_reply_has_no_calls_even_if_they_parse() {
    for (api, text_only) in APIS.into_iter().flat_map(|api| [(api, false), (api, true)]) {
        let model = replying([Reply::bash("rm -r /tmp").cut_off()]).await;
        let endpoint = Endpoint { text_only, ..model.endpoint(api) };
        let reply = attempt(endpoint.clone()).await.unwrap();
        assert_eq!((reply.cut_off, reply.calls.len()), (Some(Cut::Limit), 0));
        passed_back(&model, endpoint, &reply).await;
    }
}

#[tokio::test]
async fn no_call_runs_from_a_reply_that_the_provider_stopped() {
    let in_chat = |reason| {
        let delta = json!({"tool_calls": [{"function": {"name": "submit", "arguments": ""}}]});
        let chunk = json!({"choices": [{"delta": delta, "finish_reason": reason}]});
        (Api::Chat, Reply::events([chunk, json!("[DONE]")]))
    };
    let in_anthropic = |reason| {
        let block = json!({"type": "tool_use", "name": "submit", "input": {}});
        let start = json!({"type": "content_block_start", "content_block": block});
        let end = json!({"type": "message_delta", "delta": {"stop_reason": reason}});
        (Api::Anthropic, Reply::events([start, end]))
    };
    let ask = async |(api, reply)| {
        let model = replying([reply]).await;
        attempt(model.endpoint(api)).await
    };
    for reason in ["abort", "aborted", "insufficient_system_resource", "error"] {
        assert!(matches!(ask(in_chat(reason)).await, Err(Failure::Retry { .. })), "{reason}");
    }
    let filtered = ["content_filter", "content_filter: RECITATION"].map(in_chat);
    let refused = ["refusal", "schema_enforcement_failed"].map(in_anthropic);
    let response = json!({
        "status": "incomplete",
        "incomplete_details": {"reason": "content_filter"},
        "output": [{"type": "function_call", "call_id": "1", "name": "submit", "arguments": "{}"}],
    });
    let incomplete = Reply::events([json!({"type": "response.incomplete", "response": response})]);
    for stopped in filtered.into_iter().chain(refused).chain([(Api::Responses, incomplete)]) {
        let reply = ask(stopped).await.unwrap();
        assert_eq!((reply.cut_off, reply.calls.len()), (Some(Cut::Filter), 0), "{reply:?}");
    }
    for whole in [in_chat("tool_calls"), in_anthropic("tool_use")] {
        assert_eq!(ask(whole).await.unwrap().calls.len(), 1);
    }
}

#[tokio::test]
async fn a_reply_that_fills_the_limit_is_cut_off_whatever_the_server_says() {
    let model = replying([Reply::bash("ls")]).await;
    for (limit, cut_off) in [(10, Some(Cut::Limit)), (11, None)] {
        let endpoint =
            Endpoint { max_output_tokens: Some(limit), ..model.endpoint(Api::Responses) };
        assert_eq!(attempt(endpoint).await.unwrap().cut_off, cut_off);
    }
}

#[tokio::test]
async fn malformed_arguments_are_named_and_kept_out_of_the_history() {
    for api in APIS {
        let model = replying([Reply::call("bash", r#"{"command": oops"#)]).await;
        let reply = attempt(model.endpoint(api)).await.unwrap();
        let fault = reply.calls[0].arguments.clone().unwrap_err();
        assert!(
            reply.cut_off.is_none()
                && fault.contains("not a JSON object")
                && fault.contains("oops")
        );
        assert!(
            !passed_back(&model, model.endpoint(api), &reply).await.to_string().contains("oops")
        );
    }
}

#[tokio::test]
async fn each_class_of_token_is_counted_once_at_its_own_price() {
    let tokens =
        Tokens { input: 1000, cached: 8000, cache_write: 500, output: 200, reasoning: 300 };
    let prices = Prices { input: 2.0, cached: Some(0.25), cache_write: Some(4.0), output: 8.0 };
    let model = Model::serve(move |_| Reply::text("hello").tokens(tokens)).await;
    for api in APIS {
        let reply =
            attempt(Endpoint { prices: Some(prices), ..model.endpoint(api) }).await.unwrap();
        assert_eq!((reply.usage.tokens, reply.usage.cost), (Some(tokens), Some(0.01)));
        let unpriced = attempt(model.endpoint(api)).await.unwrap();
        assert_eq!((unpriced.usage.cost, unpriced.charged), (None, tokens));
    }
}

#[tokio::test]
async fn unreported_usage_is_unknown_and_estimated_for_budgets() {
    let model = replying([Reply::text("word ".repeat(800)).tokens(None)]).await;
    for api in APIS {
        let reply = attempt(model.endpoint(api)).await.unwrap();
        assert_eq!((reply.usage.tokens, reply.usage.cost), (None, None));
        assert!(reply.charged.input > 0 && (1000..1100).contains(&reply.charged.output));
    }
}

use domain::{Api, Endpoint};
use scripted::{APIS, Reply};
use serde_json::json;

use crate::{arguments, attempt, passed_back, replying};

async fn read(text: &str) -> llm::Reply {
    let model = replying([Reply::text(text)]).await;
    attempt(Endpoint { text_only: true, ..model.endpoint(Api::Chat) }).await.unwrap()
}

#[tokio::test]
async fn tools_and_results_travel_as_text() {
    for api in APIS {
        let call = json!({"command": "  echo \"<b>\"\n\n", "line": 3});
        let model = replying([Reply::call("bash", &call).and_call("made_up", "{}")]).await;
        let endpoint = Endpoint { text_only: true, ..model.endpoint(api) };
        let reply = attempt(endpoint.clone()).await.unwrap();
        assert_eq!(arguments(&reply), [call]);
        let body = passed_back(&model, endpoint, &reply).await;
        assert!(body.get("tools").is_none() && !body.to_string().contains("made_up"));
        assert_eq!(model.requests()[1].tools, ["bash"]);
        assert_eq!(model.requests()[1].results, ["done"]);
    }
}

#[tokio::test]
async fn a_string_is_taken_as_written() {
    for command in ["42", "echo '</command>' >x", "echo '</call>'", "a &amp;&& b \\n"] {
        let reply =
            read(&format!("```\n<call name=\"bash\"><command>{command}</command></call>\n```"))
                .await;
        assert_eq!(arguments(&reply), [json!({"command": command})]);
    }
}

#[tokio::test]
async fn a_malformed_call_says_what_was_expected() {
    let cases = [
        ("<call name=\"bash\">ls</call>", "<ARGUMENT>"),
        ("<call name=\"bash\"><command>ls</call>", "</command>"),
        ("<call name=\"bash\"><command>ls</command>", "</call>"),
    ];
    for (text, expected) in cases {
        assert!(read(text).await.calls[0].arguments.clone().unwrap_err().contains(expected));
    }
    assert!(read("I would run ls.").await.calls.is_empty());
}

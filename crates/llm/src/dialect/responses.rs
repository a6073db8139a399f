//! OpenAI Responses, with nothing stored at the provider.

use domain::Endpoint;
use serde_json::{Map, Value, json};

use super::{Answer, Assembler, Dialect, items, object, openai_tokens, read_call, text};
use crate::{Call, Conversation, Cut, Message, Said, Tool, failure::Fault};

pub struct Responses;

impl Dialect for Responses {
    fn route(&self) -> &'static str {
        "/responses"
    }

    fn body(&self, endpoint: &Endpoint, conversation: &Conversation) -> Value {
        let said = |role, text| vec![json!({"type": "message", "role": role, "content": text})];
        let input = conversation.messages.iter().flat_map(|message| match message {
            Message::User(text) => said("user", text),
            Message::Assistant(Said::Text(text)) => said("assistant", text),
            Message::Assistant(Said::Native(items)) => items.clone(),
            Message::Result { call, output, .. } => {
                vec![json!({"type": "function_call_output", "call_id": call, "output": output})]
            }
        });
        // Strict, the default here, would make every optional argument required.
        let tools = conversation.tools.iter().map(|Tool { name, description, parameters }| {
            json!({
                "type": "function",
                "name": name,
                "description": description,
                "parameters": parameters,
                "strict": false,
            })
        });
        let include = endpoint.encrypted_reasoning.then_some(["reasoning.encrypted_content"]);
        let reasoning = endpoint.reasoning_effort.as_ref().map(|effort| json!({"effort": effort}));
        object([
            ("model", json!(endpoint.model)),
            ("stream", true.into()),
            ("store", false.into()),
            ("include", json!(include)),
            ("temperature", endpoint.temperature.into()),
            ("max_output_tokens", endpoint.max_output_tokens.into()),
            ("reasoning", reasoning.into()),
            ("tools", tools.collect()),
            ("instructions", json!(conversation.system)),
            ("input", input.collect()),
        ])
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Stream>::default()
    }

    fn events(&self, whole: Value) -> Vec<Value> {
        let ended = json!({"type": "response.completed", "response": whole});
        Vec::from_iter(whole["output"].is_array().then_some(ended))
    }
}

/// Each item is sent whole once it is done, so the deltas are not needed.
#[derive(Default)]
struct Stream {
    done: Vec<Value>,
    response: Option<Value>,
}

impl Assembler for Stream {
    fn push(&mut self, event: Map<String, Value>) -> Result<(), Fault> {
        let mut event = Value::Object(event);
        match text(&event["type"]) {
            "response.output_item.done" => self.done.push(event["item"].take()),
            "response.completed" | "response.incomplete" => {
                self.response = Some(event["response"].take());
            }
            "response.failed" => return Err(Fault::reported(&event["response"])),
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: bool) -> Option<Answer> {
        let response = self.response.filter(Value::is_object)?;
        let listed = items(&response["output"]);
        let mut answer = Answer {
            native: if listed.is_empty() { self.done } else { listed.to_vec() },
            cut_off: (response["status"] == "incomplete").then(|| {
                match text(&response["incomplete_details"]["reason"]) {
                    "content_filter" => Cut::Filter,
                    _ => Cut::Limit,
                }
            }),
            tokens: openai_tokens(&response["usage"], "input_tokens", "output_tokens"),
            ..Answer::default()
        };
        for item in &mut answer.native {
            let parts = items(&item["summary"]).iter().chain(items(&item["content"]));
            let words: String =
                parts.flat_map(|part| [&part["text"], &part["refusal"]]).map(text).collect();
            match text(&item["type"]) {
                "message" => answer.text += &words,
                "reasoning" => answer.reasoning += &words,
                "function_call" => {
                    let id = item["call_id"].as_str().map_or_else(Call::new_id, String::from);
                    answer.calls.push(read_call(&id, item));
                    item["call_id"] = id.into();
                }
                // Only an external agent offers these.
                kind @ ("custom_tool_call" | "local_shell_call" | "shell_call"
                | "apply_patch_call" | "tool_search_call") => {
                    let parts = ["input", "action", "operation", "arguments"];
                    let arguments = Ok(object(parts.map(|part| (part, item[part].clone()))));
                    let name = item["name"].as_str().unwrap_or(kind.trim_end_matches("_call"));
                    let (id, name) = (text(&item["call_id"]).into(), name.into());
                    answer.calls.push(Call { id, name, arguments });
                }
                _ => {}
            }
        }
        Some(answer)
    }
}

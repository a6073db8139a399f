//! OpenAI Chat Completions, and the many servers that imitate it.

use domain::Endpoint;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::{Answer, Assembler, Dialect, append, items, object, openai_tokens, read_call, text};
use crate::{Call, Conversation, Cut, Message, Said, Tool, failure::Fault};

/// The fields that arrive in pieces. Any other arrives whole, perhaps many times.
const STREAMED: &[&str] =
    &["content", "refusal", "reasoning", "reasoning_content", "arguments", "text", "summary"];
const MAX_CALLS: usize = 1000;

pub struct Chat;

impl Dialect for Chat {
    fn route(&self) -> &'static str {
        "/chat/completions"
    }

    fn body(&self, endpoint: &Endpoint, conversation: &Conversation) -> Value {
        let mut messages = vec![json!({"role": "system", "content": conversation.system})];
        for message in &conversation.messages {
            match message {
                // Many chat templates demand that user and assistant take turns.
                Message::User(text) => match messages.last_mut().filter(|m| m["role"] == "user") {
                    Some(last) => append(&mut last["content"], &format!("\n\n{text}")),
                    None => messages.push(json!({"role": "user", "content": text})),
                },
                Message::Assistant(Said::Text(text)) => {
                    messages.push(json!({"role": "assistant", "content": text}));
                }
                Message::Assistant(Said::Native(items)) => messages.extend_from_slice(items),
                Message::Result { call, output, .. } => {
                    messages.push(json!({"role": "tool", "tool_call_id": call, "content": output}));
                }
            }
        }
        let tools = conversation.tools.iter().map(|Tool { name, description, parameters }| {
            let tool = json!({"name": name, "description": description, "parameters": parameters});
            json!({"type": "function", "function": tool})
        });
        let limit =
            if endpoint.max_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
        let stream_options = endpoint.stream_options.then(|| json!({"include_usage": true}));
        object([
            ("model", json!(endpoint.model)),
            ("stream", true.into()),
            ("stream_options", stream_options.into()),
            ("temperature", endpoint.temperature.into()),
            (limit, endpoint.max_output_tokens.into()),
            ("reasoning_effort", json!(endpoint.reasoning_effort)),
            ("tools", tools.collect()),
            ("messages", messages.into()),
        ])
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Stream>::default()
    }

    fn events(&self, mut whole: Value) -> Vec<Value> {
        if let Some(Value::Object(choice)) = whole.pointer_mut("/choices/0") {
            let message = choice.remove("message").unwrap_or_default();
            choice.insert("delta".into(), message);
        }
        vec![whole]
    }
}

#[derive(Default)]
struct Stream {
    /// Null until a choice arrives.
    message: Value,
    calls: Vec<Value>,
    finish_reason: Option<String>,
    usage: Value,
}

impl Stream {
    /// Providers leave out ids or indexes, or reuse them, so neither alone tells calls apart.
    fn call_of(&self, fragment: &Value) -> Option<usize> {
        let agrees =
            |call: &Value, field| is_blank(&fragment[field]) || call[field] == fragment[field];
        let same = self.calls.iter().rposition(|call| agrees(call, "index") && agrees(call, "id"));
        if is_blank(&fragment["function"]["name"]) {
            return same.or_else(|| self.calls.iter().rposition(|call| agrees(call, "index")));
        }
        let echo = !is_blank(&fragment["id"]) && is_blank(&fragment["function"]["arguments"]);
        same.filter(|&at| {
            let arguments = text(&self.calls[at]["function"]["arguments"]);
            echo || !arguments.trim_end().ends_with('}')
                || serde_json::from_str::<IgnoredAny>(arguments).is_err()
        })
    }
}

impl Assembler for Stream {
    fn push(&mut self, event: Map<String, Value>) -> Result<(), Fault> {
        if let Some(usage) = event.get("usage").filter(|usage| usage.is_object()) {
            self.usage = usage.clone();
        }
        let Some(choice) = event.get("choices").and_then(|all| all.get(0)) else { return Ok(()) };
        match text(&choice["finish_reason"]) {
            "" => {}
            "error" => return Err(Fault::reported(choice)),
            // vLLM and DeepSeek end such a stream as they do a whole one.
            reason @ ("abort" | "aborted" | "insufficient_system_resource") => {
                return Err(Fault::new(format!("the endpoint broke off its reply ({reason})")));
            }
            reason => self.finish_reason = Some(reason.to_owned()),
        }
        let mut delta = choice["delta"].as_object().cloned().unwrap_or_default();
        let fragments = delta.shift_remove("tool_calls").unwrap_or_default();
        for fragment in items(&fragments).iter().filter(|fragment| fragment.is_object()) {
            match self.call_of(fragment) {
                Some(at) => merge(&mut self.calls[at], "", fragment),
                None if self.calls.len() < MAX_CALLS => self.calls.push(fragment.clone()),
                None => return Err(Fault::new(format!("the reply has over {MAX_CALLS} calls"))),
            }
        }
        merge(&mut self.message, "", &delta.into());
        Ok(())
    }

    fn finish(self: Box<Self>, done: bool) -> Option<Answer> {
        let Self { mut message, calls: mut native, finish_reason, usage } = *self;
        if message.is_null() || (finish_reason.is_none() && !done) {
            return None;
        }
        let mut calls = Vec::<Call>::new();
        native.retain(|call| call["function"].is_object());
        for call in &mut native {
            if text(&call["id"]).is_empty() || calls.iter().any(|other| call["id"] == other.id) {
                call["id"] = Call::new_id().into();
            }
            call["type"] = "function".into();
            call.as_object_mut()?.shift_remove("index");
            let id = text(&call["id"]).to_owned();
            calls.push(read_call(&id, &mut call["function"]));
        }
        message["role"] = "assistant".into();
        append(&mut message["content"], "");
        if !native.is_empty() {
            message["tool_calls"] = native.into();
        }
        let reasoning = message["reasoning_content"].as_str().or(message["reasoning"].as_str());
        Some(Answer {
            text: [text(&message["content"]), text(&message["refusal"])].concat(),
            reasoning: reasoning.unwrap_or_default().to_owned(),
            calls,
            native: vec![message],
            cut_off: match finish_reason.as_deref() {
                Some("length") => Some(Cut::Limit),
                // Gemini adds the filter's name.
                Some(reason) if reason.starts_with("content_filter") => Some(Cut::Filter),
                _ => None,
            },
            tokens: openai_tokens(&usage, "prompt_tokens", "completion_tokens"),
        })
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

/// Adds a delta to a message, keeping the fields that we do not know: they carry signatures.
fn merge(into: &mut Value, name: &str, delta: &Value) {
    match (into, delta) {
        (Value::String(whole), Value::String(piece)) if STREAMED.contains(&name) => {
            whole.push_str(piece);
        }
        (Value::Object(whole), Value::Object(fields)) => {
            for (name, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
                merge(whole.entry(name).or_insert(Value::Null), name, field);
            }
        }
        (Value::Array(whole), Value::Array(pieces)) => {
            for piece in pieces {
                let streamed =
                    matches!(text(&piece["type"]), "reasoning.text" | "reasoning.summary");
                let continues = |last: &&mut Value| {
                    streamed && last["type"] == piece["type"] && last["index"] == piece["index"]
                };
                match whole.last_mut().filter(continues) {
                    Some(last) => merge(last, name, piece),
                    None => whole.push(piece.clone()),
                }
            }
        }
        (into @ Value::Null, Value::Object(_)) => {
            *into = json!({});
            merge(into, name, delta);
        }
        (into, _) if into.is_null() || !is_blank(delta) => *into = delta.clone(),
        _ => {}
    }
}

//! Anthropic Messages.

use std::collections::HashMap;

use domain::{ApiKey, Endpoint, Tokens};
use reqwest::RequestBuilder;
use serde_json::{Map, Value, json};

use super::{Answer, Assembler, Dialect, append, count, items, object, text};
use crate::{Call, Conversation, Cut, Message, Said, Tool, failure::Fault};

/// This dialect demands a limit on output.
pub const DEFAULT_MAX_TOKENS: u32 = 16_384;

pub struct Anthropic;

impl Dialect for Anthropic {
    fn route(&self) -> &'static str {
        "/messages"
    }

    fn sign(&self, post: RequestBuilder, key: Option<&ApiKey>) -> RequestBuilder {
        let post = post.header("anthropic-version", "2023-06-01");
        key.into_iter().fold(post, |post, key| post.header("x-api-key", &key.0))
    }

    fn body(&self, endpoint: &Endpoint, conversation: &Conversation) -> Value {
        let mut turns = Vec::<(&str, Vec<Value>)>::new();
        for (message, number) in conversation.messages.iter().zip(1..) {
            let (role, mut blocks) = match message {
                Message::User(text) => ("user", vec![text_block(text)]),
                Message::Assistant(Said::Text(text)) => ("assistant", vec![text_block(text)]),
                Message::Assistant(Said::Native(blocks)) => ("assistant", blocks.clone()),
                Message::Result { call, output, error } => {
                    let result = json!({
                        "type": "tool_result",
                        "tool_use_id": call,
                        "is_error": error,
                        "content": output,
                    });
                    ("user", vec![result])
                }
            };
            // The last marker serves the next request, and the other outlives the next rewrite.
            if role == "user"
                && [conversation.settled, conversation.messages.len()].contains(&number)
            {
                blocks = blocks.into_iter().map(cached).collect();
            }
            match turns.last_mut().filter(|(last, _)| *last == role) {
                Some((_, content)) => content.extend(blocks),
                None => turns.push((role, blocks)),
            }
        }
        let messages = (turns.into_iter())
            .map(|(role, blocks)| object([("role", role.into()), ("content", blocks.into())]));
        let tools = conversation.tools.iter().map(|Tool { name, description, parameters }| {
            json!({"name": name, "description": description, "input_schema": parameters})
        });
        let effort = endpoint.reasoning_effort.as_ref();
        object([
            ("model", json!(endpoint.model)),
            ("stream", true.into()),
            ("max_tokens", endpoint.max_output_tokens.unwrap_or(DEFAULT_MAX_TOKENS).into()),
            ("temperature", endpoint.temperature.into()),
            ("thinking", effort.map(|_| json!({"type": "adaptive"})).into()),
            ("output_config", effort.map(|effort| json!({"effort": effort})).into()),
            ("tools", tools.collect()),
            ("system", json!([cached(text_block(&conversation.system))])),
            ("messages", messages.collect()),
        ])
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Stream>::default()
    }

    fn events(&self, whole: Value) -> Vec<Value> {
        let start = |block| json!({"type": "content_block_start", "content_block": block});
        let (delta, usage) = (json!({"stop_reason": whole["stop_reason"]}), &whole["usage"]);
        let end = json!({"type": "message_delta", "delta": delta, "usage": usage});
        items(&whole["content"]).iter().map(start).chain([end]).collect()
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn cached(mut block: Value) -> Value {
    block["cache_control"] = json!({"type": "ephemeral"});
    block
}

#[derive(Default)]
struct Stream {
    /// Each block, with the JSON of its input so far.
    blocks: Vec<(Value, String)>,
    /// From an event's index to the latest block that had it.
    places: HashMap<Option<u64>, usize>,
    stop_reason: Option<String>,
    usage: Value,
}

impl Stream {
    /// Counts are running totals, and a later event may leave some out.
    fn count(&mut self, usage: &Value) {
        for (name, value) in usage.as_object().into_iter().flatten() {
            if value.is_object() || count(value) > 0 {
                self.usage[name] = value.clone();
            }
        }
    }

    fn tokens(&self) -> Option<Tokens> {
        let written = count(&self.usage["output_tokens"]);
        let reasoning = count(&self.usage["output_tokens_details"]["thinking_tokens"]).min(written);
        let tokens = Tokens {
            input: count(&self.usage["input_tokens"]),
            cached: count(&self.usage["cache_read_input_tokens"]),
            cache_write: count(&self.usage["cache_creation_input_tokens"]),
            output: written - reasoning,
            reasoning,
        };
        (tokens.total() > written).then_some(tokens)
    }
}

impl Assembler for Stream {
    fn push(&mut self, event: Map<String, Value>) -> Result<(), Fault> {
        let event = Value::Object(event);
        let (index, delta) = (event["index"].as_u64(), &event["delta"]);
        match text(&event["type"]) {
            "message_start" => self.count(&event["message"]["usage"]),
            "content_block_start" if event["content_block"].is_object() => {
                self.places.insert(index, self.blocks.len());
                self.blocks.push((event["content_block"].clone(), String::new()));
            }
            "content_block_delta" => {
                let place = self.places.get(&index);
                let place =
                    place.ok_or_else(|| Fault::new("the stream skipped a block's start"))?;
                let (block, input) = &mut self.blocks[*place];
                input.push_str(text(&delta["partial_json"]));
                for field in ["text", "thinking", "signature"] {
                    if let Some(piece) = delta[field].as_str() {
                        append(&mut block[field], piece);
                    }
                }
            }
            "message_delta" => {
                self.count(&event["usage"]);
                if let Some(reason) = delta["stop_reason"].as_str() {
                    self.stop_reason = Some(reason.to_owned());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: bool) -> Option<Answer> {
        let reason = self.stop_reason.as_deref()?;
        let cut_off = match reason {
            "max_tokens" | "model_context_window_exceeded" => Some(Cut::Limit),
            "refusal" | "schema_enforcement_failed" => Some(Cut::Filter),
            _ => None,
        };
        let mut answer = Answer { cut_off, tokens: self.tokens(), ..Answer::default() };
        for (mut block, mut input) in self.blocks {
            match text(&block["type"]) {
                // The endpoint sends blank text, but refuses to take it back.
                "text" if text(&block["text"]).trim().is_empty() => continue,
                "text" => answer.text += text(&block["text"]),
                "thinking" => answer.reasoning += text(&block["thinking"]),
                "tool_use" => {
                    if input.is_empty() && block["input"].is_object() {
                        input = block["input"].to_string();
                    }
                    let id = block["id"].as_str().map_or_else(Call::new_id, String::from);
                    let call = Call::parse(&id, text(&block["name"]), &input);
                    block["id"] = id.into();
                    block["input"] = call.arguments.clone().unwrap_or_else(|_| json!({}));
                    answer.calls.push(call);
                }
                _ => {}
            }
            answer.native.push(block);
        }
        Some(answer)
    }
}

//! What is sent to a model and what comes back, in no particular dialect.

use domain::{Tokens, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Conversation {
    pub system: String,
    pub tools: Vec<Tool>,
    pub messages: Vec<Message>,
    /// How many leading messages will never be rewritten. A cache marker goes after them.
    pub settled: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema of type `object`.
    pub parameters: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Message {
    User(String),
    Assistant(Said),
    /// Each call of a reply needs one, before any other message.
    Result {
        call: String,
        output: String,
        error: bool,
    },
}

/// A reply as it is passed back to the endpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Said {
    Text(String),
    /// The dialect's own items, with every opaque field as it came.
    Native(Vec<Value>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub text: String,
    pub reasoning: String,
    /// Empty when the reply was cut off, so that half a call can never run.
    pub calls: Vec<Call>,
    pub cut_off: Option<Cut>,
    pub said: Said,
    pub usage: Usage,
    /// What budgets count: the reported tokens, or else an estimate from bytes.
    pub charged: Tokens,
    pub ms: u64,
}

/// What ended a reply before the model did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// The limit on output tokens.
    Limit,
    /// The provider's content filter, or another of its checks.
    Filter,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// A JSON object, or what is wrong with the arguments and how they were written.
    pub arguments: Result<Value, String>,
}

impl Call {
    pub(crate) fn parse(id: &str, name: &str, arguments: &str) -> Self {
        let written = if arguments.trim().is_empty() { "{}" } else { arguments };
        let arguments = serde_json::from_str(written)
            .map(Value::Object)
            .map_err(|error| format!("the arguments are not a JSON object ({error}): {written}"));
        Self { id: id.to_owned(), name: name.to_owned(), arguments }
    }

    /// Nine letters and digits: the only form that every provider takes.
    pub(crate) fn new_id() -> String {
        std::iter::repeat_with(fastrand::alphanumeric).take(9).collect()
    }
}

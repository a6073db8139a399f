//! The wire formats. A body puts its history last and only ever appends to it, so that each
//! request starts with the bytes of the one before.

mod anthropic;
mod chat;
mod responses;

use std::convert::Infallible;

use domain::{Api, ApiKey, Endpoint, Tokens, Usage};
use eventsource_stream::Eventsource;
use futures::{StreamExt, stream};
use reqwest::RequestBuilder;
use serde_json::{Map, Value};
use tokio::time::Instant;

pub use self::anthropic::DEFAULT_MAX_TOKENS;
use crate::{Call, Conversation, Cut, Reply, Said, failure::Fault};

/// The names of the limit on output, in any dialect.
pub(crate) const LIMITS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
const BYTES_PER_TOKEN: usize = 4;

pub(crate) trait Dialect: Sync {
    /// What follows the base URL.
    fn route(&self) -> &'static str;

    fn sign(&self, post: RequestBuilder, key: Option<&ApiKey>) -> RequestBuilder {
        match key {
            Some(key) => post.bearer_auth(&key.0),
            None => post,
        }
    }

    fn body(&self, endpoint: &Endpoint, conversation: &Conversation) -> Value;

    fn assembler(&self) -> Box<dyn Assembler>;

    /// The events that a reply which came whole would have been streamed as.
    fn events(&self, whole: Value) -> Vec<Value>;
}

/// Builds a reply from the events of one stream.
pub(crate) trait Assembler: Send {
    fn push(&mut self, event: Map<String, Value>) -> Result<(), Fault>;

    /// `None` unless the reply is complete. `done` is whether the stream ended with `[DONE]`.
    fn finish(self: Box<Self>, done: bool) -> Option<Answer>;
}

#[derive(Default)]
pub(crate) struct Answer {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<Call>,
    pub native: Vec<Value>,
    pub cut_off: Option<Cut>,
    pub tokens: Option<Tokens>,
}

impl Answer {
    pub fn reply(self, endpoint: &Endpoint, request_bytes: usize, started: Instant) -> Reply {
        let Self { text, reasoning, calls, native, cut_off, tokens } = self;
        let written = || native.iter().map(|item| item.to_string().len()).sum::<usize>();
        let charged = tokens.unwrap_or_else(|| Tokens {
            input: request_bytes.div_ceil(BYTES_PER_TOKEN) as u64,
            output: written().div_ceil(BYTES_PER_TOKEN) as u64,
            ..Tokens::default()
        });
        let usage = Usage::of_reply(tokens, endpoint.prices);
        let (said, ms) = (Said::Native(native), started.elapsed().as_millis() as u64);
        Reply { text, reasoning, calls, cut_off, said, usage, charged, ms }
    }
}

pub(crate) fn of(api: Api) -> &'static dyn Dialect {
    match api {
        Api::Chat => &chat::Chat,
        Api::Responses => &responses::Responses,
        Api::Anthropic => &anthropic::Anthropic,
    }
}

/// Reads the whole body of a successful response.
pub(crate) async fn assemble(api: Api, body: &str) -> Result<Answer, Fault> {
    // The parser copies what is left of its input after each line, and panics on a byte order mark.
    let lines = body.trim_start_matches('\u{feff}').split_inclusive('\n').chain(["\n\n"]);
    let mut events = stream::iter(lines).map(Ok::<_, Infallible>).eventsource();
    let mut assembler = of(api).assembler();
    let (mut streamed, mut done) = (false, false);
    while let Some(Ok(event)) = events.next().await {
        streamed = true;
        match event.data.trim() {
            "" => {}
            "[DONE]" => done = true,
            data => assembler.push(parse(data)?)?,
        }
    }
    if !streamed {
        parse(body)?;
        return Err(Fault::new(format!("the reply is not an event stream: {body}")));
    }
    assembler.finish(done).ok_or_else(|| Fault::new("the stream ended before the reply was whole"))
}

/// The same, where no stream was asked for.
pub(crate) fn read_whole(api: Api, body: &str) -> Result<Answer, Fault> {
    let mut assembler = of(api).assembler();
    for event in of(api).events(parse(body)?.into()) {
        if let Value::Object(event) = event {
            assembler.push(event)?;
        }
    }
    let wrong = || Fault::new(format!("the reply is not in the endpoint's dialect: {body}"));
    assembler.finish(true).ok_or_else(wrong)
}

fn parse(data: &str) -> Result<Map<String, Value>, Fault> {
    match serde_json::from_str::<Value>(data) {
        Ok(event) if !event["error"].is_null() || event["type"] == "error" => {
            Err(Fault::reported(&event))
        }
        Ok(Value::Object(event)) => Ok(event),
        _ => Err(Fault::new(format!("the reply is not in the endpoint's dialect: {data}"))),
    }
}

/// An object of the fields that are set, in the order given.
fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let is_set = |value: &Value| !value.is_null() && value.as_array().is_none_or(|a| !a.is_empty());
    fields.into_iter().filter(|(_, value)| is_set(value)).collect()
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn append(to: &mut Value, more: &str) {
    match to {
        Value::String(text) => text.push_str(more),
        _ => *to = more.into(),
    }
}

/// Reads a call whose arguments are a string of JSON, and leaves that string fit to be passed
/// back: servers parse the history, and refuse all of it for one bad call.
fn read_call(id: &str, function: &mut Value) -> Call {
    let written = match &function["arguments"] {
        Value::Object(_) => function["arguments"].to_string(),
        other => text(other).to_owned(),
    };
    let call = Call::parse(id, text(&function["name"]), &written);
    let fit = call.arguments.is_ok() && !written.trim().is_empty();
    function["arguments"] = if fit { written.into() } else { "{}".into() };
    call
}

/// Splits OpenAI's counts, in which cached tokens are part of the input and reasoning is part of
/// the output. No request is empty, so a count of 0 is a server that does not count.
fn openai_tokens(usage: &Value, input: &str, output: &str) -> Option<Tokens> {
    let read = usage[input].as_u64().filter(|&read| read > 0)?;
    // Some providers count reasoning in the total alone.
    let written = usage[output].as_u64()?.max(count(&usage["total_tokens"]).saturating_sub(read));
    let details = &usage[format!("{input}_details")];
    let hits = count(&details["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"]));
    let cached = hits.min(read);
    let cache_write = count(&details["cache_write_tokens"]).min(read - cached);
    let reasoning = count(&usage[format!("{output}_details")]["reasoning_tokens"]).min(written);
    let (input, output) = (read - cached - cache_write, written - reasoning);
    Some(Tokens { input, cached, cache_write, output, reasoning })
}

//! A two-turn tool exchange that finds out whether, and with which settings, an endpoint works.

use domain::{Api, ApiKey, Endpoint, Pause, Usage};
use serde_json::json;

use crate::{
    Client, Conversation, Cut, Failure, Message, Reach, Reply, Tool,
    dialect::{DEFAULT_MAX_TOKENS, LIMITS},
    normalize_url,
    redact::is_secret,
};

const TASK: &str = "This is a connection test. Run `echo ready` with the bash tool, then tell me \
                    what it printed.";
const IDLE_SECONDS: u32 = 90;
const RETRY_SECONDS: u32 = 1;
const LEAST_MAX_TOKENS: u32 = 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    /// The settings that worked.
    pub endpoint: Endpoint,
    /// What was changed, and what else the submitter should know.
    pub notes: Vec<String>,
}

/// `spent` gets the usage of each request that is answered, however the probe ends.
pub async fn probe(
    mut endpoint: Endpoint,
    key: Option<ApiKey>,
    reach: &Reach,
    spent: &mut Vec<Usage>,
) -> Result<Probe, Pause> {
    endpoint.url = normalize_url(&endpoint.url, endpoint.api).map_err(Pause::Refusal)?;
    if key
        .as_ref()
        .map(|key| key.0.trim())
        .is_some_and(|key| is_secret(key) && endpoint.url.contains(key))
    {
        return Err(Pause::Refusal("its URL is shown on pages, so it may not hold the key".into()));
    }
    if endpoint.api == Api::Anthropic {
        endpoint.max_output_tokens.get_or_insert(DEFAULT_MAX_TOKENS);
    }
    let mut notes = Vec::new();
    loop {
        let hasty = Endpoint {
            idle_seconds: endpoint.idle_seconds.min(IDLE_SECONDS),
            retry_seconds: endpoint.retry_seconds.min(RETRY_SECONDS),
            ..endpoint.clone()
        };
        match exchange(&Client::new(hasty, key.clone(), reach), spent).await {
            Ok(remarks) => return Ok(Probe { endpoint, notes: [notes, remarks].concat() }),
            Err(Failure::Pause(pause)) => return Err(pause),
            Err(Failure::Garbled(cause)) => {
                notes.push(format!("The server could not read the model's call: {cause}"));
                return Ok(Probe { endpoint, notes });
            }
            Err(failure) => match adapt(&mut endpoint, &failure.to_string().to_lowercase()) {
                Some(note) => notes.push(note),
                None => return Err(Pause::Refusal(format!("it rejects a request ({failure})"))),
            },
        }
    }
}

async fn exchange(client: &Client, spent: &mut Vec<Usage>) -> Result<Vec<String>, Failure> {
    let bash = Tool {
        name: "bash".into(),
        description: "Runs a shell command and returns what it printed.".into(),
        parameters: json!({
            "type": "object",
            "properties": {"command": {"type": "string"}},
            "required": ["command"],
        }),
    };
    let mut conversation = Conversation {
        system: "You work in a shell. Keep your replies short.".into(),
        tools: vec![bash],
        messages: vec![Message::User(TASK.into())],
        settled: 0,
    };
    let first = ask(client, &conversation).await?;
    spent.push(first.usage);
    let mut notes = Vec::new();
    conversation.messages.push(Message::Assistant(first.said));
    if first.calls.is_empty() {
        conversation.messages.push(Message::User("Reply with the word: ready".into()));
        notes.push(match (first.cut_off, client.endpoint().text_only) {
            (Some(Cut::Limit), _) => {
                "The model reached its limit on output tokens before it called a tool."
            }
            (Some(Cut::Filter), _) => {
                "The provider's filter stopped the model before it called a tool."
            }
            (None, true) => "The model answered without calling a tool.",
            (None, false) => {
                "The model answered without calling a tool. It may need text-only mode."
            }
        });
    }
    for call in first.calls {
        let result = Message::Result { call: call.id, output: "ready".into(), error: false };
        conversation.messages.push(result);
    }
    let usage = ask(client, &conversation).await?.usage;
    spent.push(usage);
    if usage.tokens.is_none() {
        notes.push("The endpoint reports no token counts, so tokens and cost will be unknown.");
    }
    Ok(notes.into_iter().map(String::from).collect())
}

async fn ask(client: &Client, conversation: &Conversation) -> Result<Reply, Failure> {
    let mut request = client.request(conversation);
    loop {
        match request.attempt().await {
            Err(Failure::Retry { .. }) => {}
            ended => return ended,
        }
    }
}

/// Gives up the setting that `complaint` names. No change is ever undone, so the probe ends.
fn adapt(endpoint: &mut Endpoint, complaint: &str) -> Option<String> {
    let names = |word| complaint.contains(word);
    let chat = endpoint.api == Api::Chat;
    let dropped = |setting| Some(format!("The model refuses {setting}, so none is sent."));
    if names("temperature") && endpoint.temperature.take().is_some() {
        return dropped("this temperature");
    }
    if chat && names("stream_options") && std::mem::take(&mut endpoint.stream_options) {
        return dropped("stream_options");
    }
    let encrypts = endpoint.api == Api::Responses && (names("encrypted") || names("include"));
    if encrypts && std::mem::take(&mut endpoint.encrypted_reasoning) {
        return dropped("a request for encrypted reasoning");
    }
    let reasons = names("reasoning") || names("effort") || names("thinking");
    if reasons && endpoint.reasoning_effort.take().is_some() {
        return dropped("this reasoning effort");
    }
    let limit = endpoint.max_output_tokens?;
    let unsupported = names("unsupported") || names("not supported") || names("instead");
    if chat && names("max_tokens") && unsupported && !endpoint.max_completion_tokens {
        endpoint.max_completion_tokens = true;
        return Some("The limit on output is sent as max_completion_tokens.".into());
    }
    (LIMITS.into_iter().any(names) && limit / 2 >= LEAST_MAX_TOKENS).then(|| {
        endpoint.max_output_tokens = Some(limit / 2);
        format!("The model refuses {limit} output tokens, so the limit is {}.", limit / 2)
    })
}

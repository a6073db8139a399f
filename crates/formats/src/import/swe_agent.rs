//! SWE-agent's `.traj`.

use anyhow::Result;
use domain::Event;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Document, Transcript, document,
    transcript::{Content, ms, one_reply, stop, text, tokens},
};

/// Its own commands. Anything else went to the shell.
const COMMANDS: &str = "open goto scroll_up scroll_down create edit insert search_dir search_file \
    find_file submit str_replace_editor filemap";

#[derive(Deserialize)]
struct Step {
    thought: Option<String>,
    response: Option<String>,
    action: Option<String>,
    observation: Option<String>,
    execution_time: Option<f64>,
}

#[derive(Deserialize)]
struct Message {
    role: String,
    #[serde(default)]
    content: Value,
    thought: Option<String>,
    action: Option<String>,
    is_demo: Option<bool>,
}

pub fn read(document: &Document) -> Option<Result<Transcript>> {
    let is_list = |key| document.raw(key).is_some_and(|json| json.starts_with('['));
    let has_steps = is_list("trajectory") && (document.has("info") || document.has("history"));
    // A demonstration has only the messages.
    let only_history = || document.raw("history").is_some_and(|json| json.contains("\"agent\""));
    (has_steps || is_list("history") && only_history()).then(|| transcript(document))
}

fn transcript(document: &Document) -> Result<Transcript> {
    document.is_all()?;
    let mut transcript = Transcript::new("SWE-agent");
    let steps: Option<Vec<Step>> = document.get("trajectory")?;
    for message in document.items("history") {
        let Message { role, content, thought, action, is_demo } = message?;
        match &*role {
            "system" => transcript.system(None, text(content)),
            _ if is_demo == Some(true) && steps.is_some() => transcript.user(None, text(content)),
            // From here on `trajectory` has it all, and uncut.
            "assistant" if steps.is_some() => break,
            "assistant" => act(&mut transcript, thought.unwrap_or_else(|| text(content)), action),
            _ if transcript.waits() => transcript.result(None, "", text(content), false, None),
            _ => transcript.user(None, text(content)),
        }
    }
    for Step { thought, response, action, observation, execution_time } in steps.unwrap_or_default()
    {
        act(&mut transcript, thought.or(response).unwrap_or_default(), action);
        match observation.unwrap_or_default() {
            text if transcript.waits() => {
                transcript.result(None, "", text, false, ms(execution_time))
            }
            text if text.is_empty() => {}
            text => transcript.push(None, Event::Correction { text }),
        }
    }

    let settings = match document.get("replay_config")?.unwrap_or_default() {
        Value::String(json) => document::parse(&json).unwrap_or_default(),
        settings => settings,
    };
    transcript.note_secrets(&settings);
    transcript.model = settings["agent"]["model"]["name"].as_str().map(String::from);
    let info: Value = document.get("info")?.unwrap_or_default();
    let stats = &info["model_stats"];
    let tokens = tokens(stats["tokens_sent"].as_u64(), None, stats["tokens_received"].as_u64());
    transcript.totals(stats["api_calls"].as_u64(), tokens, stats["instance_cost"].as_f64());
    if let Some(status) = info["exit_status"].as_str() {
        transcript.end(status, stop(status));
        transcript.patch = Some(info["submission"].as_str().unwrap_or_default().into());
    }
    Ok(transcript)
}

fn act(transcript: &mut Transcript, thought: String, action: Option<String>) {
    let content = Content { text: thought.trim_end().into(), ..Content::default() };
    transcript.reply(None, content, one_reply(None, None), None);
    let action = action.unwrap_or_default();
    if let Some(word) = action.split_whitespace().next() {
        let name = COMMANDS.split(' ').find(|command| *command == word).unwrap_or("bash");
        transcript.call(None, name.into(), json!({ "command": action.trim_end() }));
    }
}

//! Tool calls written in the text of a reply. Arguments go between tags, so that code needs no
//! escaping.

use serde_json::{Map, Value};

use crate::{Call, Conversation, Message, Tool};

const OPEN: &str = "<call name=\"";
const CLOSE: &str = "</call>";

const GUIDE: &str = r#"To use a tool, end your reply with one call in this form:

<call name="TOOL">
<ARGUMENT>value</ARGUMENT>
</call>

Give each argument its own tag. Write a string as it is, with no quotes or escapes, on as many lines as it needs. Write any other value as JSON. Only the first call of a reply runs, and its result comes in the next message. These are the tools:"#;

/// The same conversation, with its tools in the system prompt and its results as user messages.
pub(crate) fn rewrite(conversation: &Conversation) -> Conversation {
    let mut system = conversation.system.clone();
    if !conversation.tools.is_empty() {
        system += &format!("\n\n{GUIDE}");
    }
    for Tool { name, description, parameters } in &conversation.tools {
        system +=
            &format!("\n\n<tool name=\"{name}\">\n{description}\nArguments: {parameters}\n</tool>");
    }
    let messages = conversation.messages.iter().map(|message| match message {
        Message::Result { output, .. } => Message::User(format!("<result>\n{output}\n</result>")),
        other => other.clone(),
    });
    let settled = conversation.settled;
    Conversation { system, tools: Vec::new(), messages: messages.collect(), settled }
}

/// The first call in `text`, and where it ends. What follows is often a result that the model
/// made up.
pub(crate) fn first_call(text: &str, tools: &[Tool]) -> Option<(Call, usize)> {
    let (name, mut rest) = text.split_once(OPEN)?.1.split_once("\">")?;
    let tool = tools.iter().find(|tool| tool.name == name);
    let schema = tool.map_or(&Value::Null, |tool| &tool.parameters["properties"]);
    let arguments = arguments(&mut rest, schema);
    let end = text.len() - if arguments.is_ok() { rest.len() } else { 0 };
    Some((Call { id: Call::new_id(), name: name.to_owned(), arguments }, end))
}

fn arguments(rest: &mut &str, schema: &Value) -> Result<Value, String> {
    let mut arguments = Map::new();
    loop {
        if let Some(after) = rest.trim_start().strip_prefix(CLOSE) {
            *rest = after;
            return Ok(arguments.into());
        }
        let tag = rest.trim_start().strip_prefix('<').and_then(|tag| tag.split_once('>'));
        let (name, body) = tag.ok_or(format!("expected <ARGUMENT>value</ARGUMENT> or {CLOSE}"))?;
        let closing = format!("</{name}>");
        // A value may hold its own closing tag. The real one comes before another part of the call.
        let ends_value = |at: &usize| {
            let next = body[at + closing.len()..].trim_start();
            let tag = next.strip_prefix('<').and_then(|tag| tag.split(['>', '<']).next());
            next.starts_with(CLOSE) || tag.is_some_and(|tag| schema.get(tag).is_some())
        };
        let end = (body.match_indices(&closing).map(|(at, _)| at).find(ends_value))
            .ok_or(format!("expected {closing}, and then another argument or {CLOSE}"))?;
        let value = body[..end].strip_prefix('\n').unwrap_or(&body[..end]);
        let value = value.strip_suffix('\n').unwrap_or(value);
        let json = serde_json::from_str(value).ok().filter(|_| schema[name]["type"] != "string");
        arguments.insert(name.to_owned(), json.unwrap_or_else(|| value.into()));
        *rest = &body[end + closing.len()..];
    }
}

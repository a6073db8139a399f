//! Finding steps by what they say.

use std::ops::Range;

use serde_json::Value;

use crate::{Event, Finding, Outcome, Part, Requirement, Role, Step};

/// Which steps a reader wants. Each part that is set narrows them.
#[derive(Clone, Debug, Default)]
pub struct StepFilter {
    pub round: Option<u32>,
    pub role: Option<Role>,
    pub tool: Option<String>,
    pub errors: bool,
    pub search: Search,
    /// Calls that edited a file, and commands that name one of these.
    pub editing: Option<Vec<String>>,
}

impl StepFilter {
    pub fn admits(&self, Step { round, role, event, .. }: &Step) -> bool {
        self.round.is_none_or(|wanted| wanted == *round)
            && self.role.is_none_or(|wanted| wanted == *role)
            && self.tool.as_deref().is_none_or(|wanted| Some(wanted) == event.tool())
            && (!self.errors || event.is_error())
            && self.editing.as_ref().is_none_or(|paths| event.may_edit(paths))
            && (self.search.terms.is_empty() || self.search.matches(&event.text()))
    }
}

/// Words and "quoted phrases" that must all occur, in any case and within words too.
/// Nothing else is syntax, so any text is a search.
#[derive(Clone, Debug, Default)]
pub struct Search {
    terms: Vec<String>,
}

impl Search {
    /// Each term costs a pass over each step.
    pub const MAX_CHARACTERS: usize = 500;

    pub fn new(query: &str) -> Self {
        let query = Self::fold(query.trim());
        let mut terms = Vec::new();
        for (part, quoted) in query.split('"').zip([false, true].into_iter().cycle()) {
            if quoted { terms.push(part) } else { terms.extend(part.split_whitespace()) }
        }
        terms.retain(|term| !term.is_empty());
        terms.sort_unstable();
        terms.dedup();
        if terms.is_empty() && !query.is_empty() {
            terms.push(&query);
        }
        Self { terms: terms.into_iter().map(String::from).collect() }
    }

    /// Lower case in which every character keeps its offset.
    pub fn fold(text: &str) -> String {
        let fold = |c: char| match c {
            '\0' => ' ',
            _ if c.is_ascii() => c.to_ascii_lowercase(),
            _ => c.to_lowercase().next().filter(|low| low.len_utf8() == c.len_utf8()).unwrap_or(c),
        };
        text.chars().map(fold).collect()
    }

    /// Each is folded.
    pub fn terms(&self) -> &[String] {
        &self.terms
    }

    pub fn matches(&self, text: &str) -> bool {
        let text = Self::fold(text);
        self.terms.iter().all(|term| text.contains(term))
    }

    /// Where the terms occur, in order and without overlap.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let text = if self.terms.is_empty() { return Vec::new() } else { Self::fold(text) };
        let found = self.terms.iter().flat_map(|term| text.match_indices(term));
        let mut found = Vec::from_iter(found.map(|(at, term)| at..at + term.len()));
        found.sort_by_key(|range| range.start);
        found.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        found
    }
}

impl Event {
    /// All that a search can find in this step.
    pub fn text(&self) -> String {
        match self {
            Self::Prompt { system, text } => format!("{text}\n{system}"),
            Self::Reply { text, reasoning, .. } => format!("{text}\n{reasoning}"),
            Self::Tool { name, arguments, output, .. } => {
                let values = Vec::from_iter(named_values(arguments).into_iter().map(|(_, v)| v));
                format!("{name} {}\n{output}", values.join("\n"))
            }
            Self::Correction { text } | Self::Note { text, .. } => text.clone(),
            Self::User { text, .. } => text.clone(),
            Self::Judgement { judgement } => {
                let goals = judgement.goals.iter().map(|Finding { goal, met, evidence }| {
                    format!("\n{} is {}met. {evidence}", goal.id, if *met { "" } else { "not " })
                });
                let (score, notes) = (judgement.score(), &judgement.notes);
                format!("Judge score {score:.2}. {notes}{}", String::from_iter(goals))
            }
            Self::Retry { cause, .. } => cause.clone(),
            Self::Requirements { requirements } => {
                let parts = requirements.iter().flat_map(Requirement::parts);
                Vec::from_iter(parts.map(|(_, text)| text)).join("\n")
            }
            Self::Tests { broken: Some(broken), .. } => format!("No test passes: {broken}."),
            Self::Tests { passing, target, fixed, regressed, .. } => {
                format!(
                    "{passing} of {target} target tests pass: {fixed} fixed, {regressed} broken."
                )
            }
            Self::Verdict { outcome: Outcome::Scored { reason } } => format!("Scored: {reason}."),
            Self::Verdict { outcome: Outcome::Unscored { fault: Part::Source, cause } } => {
                format!("Unscored, since {cause}.")
            }
            Self::Verdict { outcome: Outcome::Unscored { fault, cause } } => {
                format!("Unscored, by a fault of the {fault}: {cause}")
            }
        }
    }

    /// A shell command does not say what it wrote, so naming a changed file has to do.
    fn may_edit(&self, paths: &[String]) -> bool {
        let Self::Tool { arguments, edited, .. } = self else { return false };
        // All but the first are external agents'.
        let fields = ["command", "cmd", "input", "file_path", "filePath"];
        let command = fields.iter().find_map(|it| arguments[it].as_str()).unwrap_or_default();
        let mut names = paths.iter().filter_map(|path| path.rsplit('/').next());
        edited.is_some() || names.any(|name| command.contains(name))
    }
}

impl Requirement {
    pub fn parts(&self) -> [(&'static str, &str); 4] {
        [
            ("Location", &self.location),
            ("Problem", &self.problem),
            ("Contract", &self.contract),
            ("Acceptance", &self.acceptance),
        ]
    }
}

/// A call's arguments by name: strings as they are, and anything else as JSON.
pub fn named_values(arguments: &Value) -> Vec<(&str, String)> {
    let text = |value: &Value| value.as_str().map_or_else(|| format!("{value:#}"), String::from);
    match arguments {
        Value::Null => Vec::new(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (&**name, text(value))).collect()
        }
        other => vec![("arguments", text(other))],
    }
}

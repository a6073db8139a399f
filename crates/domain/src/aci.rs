use std::{fmt, num::NonZeroU16, str::FromStr};

use serde::{Deserialize, Serialize};

/// The parts of the `aci` agent's interface. A run can change them to measure what each is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Aci {
    /// A number of lines, or `"all"`.
    #[schema(value_type = serde_json::Value)]
    pub window: Window,
    /// Whether an edit that adds a syntax error is rolled back.
    pub edit_guard: bool,
    /// Whether the search tools are offered.
    pub search: bool,
    /// Whether old results drop out of the conversation.
    pub collapse: bool,
}

impl Default for Aci {
    fn default() -> Self {
        let window = Window::Lines(const { NonZeroU16::new(100).unwrap() });
        Self { window, edit_guard: true, search: true, collapse: true }
    }
}

impl Aci {
    /// What differs from the default, in words.
    pub fn changes(self) -> Vec<String> {
        let window = (self.window != Self::default().window).then(|| self.window.to_string());
        let parts =
            [(self.edit_guard, "edit guard"), (self.search, "search"), (self.collapse, "collapse")];
        let missing = parts.into_iter().filter(|(on, _)| !on).map(|(_, part)| format!("no {part}"));
        window.into_iter().chain(missing).collect()
    }
}

/// How much of a file the viewer shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Window {
    All,
    #[serde(untagged)]
    Lines(NonZeroU16),
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::All => f.write_str("whole file"),
            Self::Lines(lines) => write!(f, "window {lines}"),
        }
    }
}

impl FromStr for Window {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            all if all.eq_ignore_ascii_case("all") => Ok(Self::All),
            lines => lines.parse().map(Self::Lines).map_err(|_| "give 1 to 65535 lines, or all"),
        }
    }
}

//! Where in a trial a reader is. All of it is in the address.

use std::ops::Not;

use domain::{Role, Search, StepFilter, TestOutcome, TrialId};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, IntoDeserializer},
};

use crate::paths;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    /// `None` is the whole trial.
    pub round: Option<u32>,
    pub tab: Option<Tab>,
    /// A step to open at, among its neighbours. `q` then marks text and hides nothing.
    pub step: Option<u32>,
    /// A test whose traceback is wanted.
    pub test: Option<String>,
    #[serde(deserialize_with = "search")]
    pub q: Option<String>,
    #[serde(deserialize_with = "unless_blank")]
    pub role: Option<Role>,
    #[serde(deserialize_with = "unless_blank")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Not::not")]
    pub errors: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub raw: bool,
    #[serde(deserialize_with = "unless_blank")]
    pub outcome: Option<TestOutcome>,
    /// In a search of a run, the trial that `after` counts in.
    pub trial: Option<TrialId>,
    pub after: Option<u32>,
    pub before: Option<u32>,
    /// How many files, tests or bytes of a step to pass over.
    pub from: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Tab {
    Steps,
    Diff,
    Tests,
}

impl Place {
    pub fn tab(round: u32, tab: Tab) -> Self {
        Self { round: Some(round), tab: Some(tab), ..Self::default() }
    }

    pub fn test(round: u32, test: &str) -> Self {
        Self { round: Some(round), test: Some(test.into()), ..Self::default() }
    }

    pub fn step(number: u32) -> Self {
        Self { step: Some(number), ..Self::default() }
    }

    pub fn search(&self) -> Search {
        Search::new(self.q.as_deref().unwrap_or_default())
    }

    pub fn filter(&self) -> StepFilter {
        let Self { round, role, tool, errors, .. } = self.clone();
        StepFilter { round, role, tool, errors, search: self.search(), editing: None }
    }

    pub fn is_filtered(&self) -> bool {
        self.q.is_some() || self.role.is_some() || self.tool.is_some() || self.errors
    }

    /// The start of the list of steps that this place lies in.
    pub fn list(&self) -> Self {
        let Self { q, role, tool, errors, .. } = self.clone();
        let all = self.unfiltered();
        if self.step.is_some() { all } else { Self { q, role, tool, errors, ..all } }
    }

    pub fn unfiltered(&self) -> Self {
        let Self { round, tab, raw, .. } = *self;
        Self { round, tab: round.map(|_| Tab::Steps).or(tab), raw, ..Self::default() }
    }

    pub fn at(&self, path: &str) -> String {
        let query = serde_urlencoded::to_string(self).expect("every field is a plain value");
        if query.is_empty() { path.into() } else { format!("{path}?{query}") }
    }

    pub fn href(&self, trial: &TrialId) -> String {
        let anchor = self.step.map(|number| format!("#step-{number}"));
        let anchor = anchor.or(self.test.as_ref().map(|_| "#traceback".into()));
        self.at(&paths::trial(trial)) + &anchor.unwrap_or_default()
    }
}

fn search<'de, D: Deserializer<'de>>(field: D) -> Result<Option<String>, D::Error> {
    let (text, most): (Option<String>, _) = (unless_blank(field)?, Search::MAX_CHARACTERS);
    match text.as_ref().is_some_and(|text| text.chars().count() > most) {
        true => Err(Error::custom(format!("a search may have at most {most} characters"))),
        false => Ok(text),
    }
}

/// A form sends its empty fields too.
fn unless_blank<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    let text = String::deserialize(field)?;
    (!text.trim().is_empty()).then(|| T::deserialize(text.into_deserializer())).transpose()
}

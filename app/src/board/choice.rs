//! What a reader has chosen. All of it is in the address.

use domain::{Agent, GAMMA_RANGE};
use serde::{Deserialize, Serialize};

use crate::paths::encode;

/// A γ that pages offer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Gamma(pub f64);

impl Default for Gamma {
    fn default() -> Self {
        Self(1.0)
    }
}

impl TryFrom<f64> for Gamma {
    type Error = String;

    fn try_from(gamma: f64) -> Result<Self, String> {
        let (low, high) = GAMMA_RANGE.into_inner();
        let valid = GAMMA_RANGE.contains(&gamma).then_some(Self(gamma));
        valid.ok_or_else(|| format!("it is {gamma}, and must be from {low} to {high}"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Sort {
    #[default]
    Score,
    Name,
    Cost,
    ZeroRegression,
    ZeroRegressionByCount,
    Solved,
    Steps,
    Submitted,
    Tokens,
    Time,
    Flags,
    Ssr,
    PassSquared,
    MeanJudge,
    Corrections,
    OutputTokens,
}

impl Sort {
    /// Whether the column starts from its highest value.
    pub fn descends(self) -> bool {
        use Sort::*;
        !matches!(self, Name | Cost | Steps | Tokens | OutputTokens | Time | Corrections)
    }
}

/// An empty text is no filter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    pub gamma: Gamma,
    /// The key of a group of runs, where it is not the board's first.
    pub setup: String,
    pub sort: Sort,
    pub reverse: bool,
    pub q: String,
    pub provider: String,
    pub agent: String,
    pub hide_baselines: bool,
}

impl Choice {
    /// Without sort and filters: what other pages need to show the same scores.
    pub fn scores(&self) -> Self {
        Self { gamma: self.gamma, setup: self.setup.clone(), ..Self::default() }
    }

    /// Sorting by the same column again turns it round.
    pub fn sorted_by(&self, sort: Sort) -> Self {
        Self { sort, reverse: self.sort == sort && !self.reverse, ..self.clone() }
    }

    pub fn admits(&self, name: &str, provider: &str, agent: Agent) -> bool {
        let wanted = self.q.trim();
        let has = |text: &str| text.to_lowercase().contains(&wanted.to_lowercase());
        (wanted.is_empty() || has(name) || has(provider))
            && (self.provider.is_empty() || self.provider.eq_ignore_ascii_case(provider))
            && (self.agent.is_empty() || self.agent.eq_ignore_ascii_case(&agent.to_string()))
            && !(self.hide_baselines && agent.is_baseline())
    }

    /// `path`, with a query that holds all that is not a default.
    pub fn at(&self, path: &str) -> String {
        let changed = self.fields().into_iter().zip(Self::default().fields());
        let pairs = (changed.filter(|(own, default)| own != default))
            .map(|((key, value), _)| format!("{key}={}", encode(&value)));
        let query = Vec::from_iter(pairs).join("&");
        if query.is_empty() { path.into() } else { format!("{path}?{query}") }
    }

    fn fields(&self) -> [(&'static str, String); 8] {
        [
            ("gamma", self.gamma.0.to_string()),
            ("setup", self.setup.clone()),
            ("sort", self.sort.to_string()),
            ("reverse", self.reverse.to_string()),
            ("q", self.q.clone()),
            ("provider", self.provider.clone()),
            ("agent", self.agent.clone()),
            ("hide_baselines", self.hide_baselines.to_string()),
        ]
    }
}

/// `path` at a γ.
pub fn at_gamma(path: &str, gamma: f64) -> String {
    Choice { gamma: Gamma(gamma), ..Choice::default() }.at(path)
}

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::Prices;

/// The dialect that an endpoint speaks.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Api {
    #[default]
    Chat,
    Responses,
    Anthropic,
}

/// A model and the settings it is called with. The key is kept apart, so this is safe to show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoint {
    pub url: String,
    pub api: Api,
    pub model: String,
    /// For models without tool calling: calls are written in the text of a reply.
    pub text_only: bool,
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u32>,
    /// Chat Completions only: the model wants the limit above named `max_completion_tokens`.
    pub max_completion_tokens: bool,
    /// Chat Completions only: ask for token counts with `stream_options`.
    pub stream_options: bool,
    /// Responses only: ask for reasoning in a form that can be passed back.
    pub encrypted_reasoning: bool,
    pub reasoning_effort: Option<String>,
    pub requests_per_minute: Option<u32>,
    /// How long a reply may stay silent before it counts as stalled.
    pub idle_seconds: u32,
    /// How long one request is retried before the endpoint counts as down.
    pub retry_seconds: u32,
    pub prices: Option<Prices>,
    pub provider: Option<String>,
    /// The model's release date, as `YYYY-MM-DD`.
    pub released: Option<String>,
}

impl Default for Endpoint {
    fn default() -> Self {
        Self {
            url: String::new(),
            api: Api::Chat,
            model: String::new(),
            text_only: false,
            temperature: None,
            max_output_tokens: None,
            max_completion_tokens: false,
            stream_options: true,
            encrypted_reasoning: true,
            reasoning_effort: None,
            requests_per_minute: None,
            idle_seconds: 300,
            retry_seconds: 600,
            prices: None,
            provider: None,
            released: None,
        }
    }
}

/// An API key. It cannot be serialized, and prints as stars.
#[derive(Clone, PartialEq, Eq)]
pub struct ApiKey(pub String);

impl std::fmt::Debug for ApiKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("***")
    }
}

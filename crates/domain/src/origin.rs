//! Who ran what. Anyone can give an endpoint a famous name, so a row says where it came from.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Api, Endpoint, Provenance, Run};

/// Stands for the command line, and so is no user's name.
pub const OPERATOR: &str = "operator";

/// A host that decides for itself what its models are called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Provider {
    pub name: &'static str,
    pub url: &'static str,
    pub api: Api,
    /// Whether it serves its own models, rather than those of others.
    pub maker: bool,
}

const fn maker(name: &'static str, url: &'static str, api: Api) -> Provider {
    Provider { name, url, api, maker: true }
}

pub const PROVIDERS: [Provider; 8] = [
    maker("OpenAI", "https://api.openai.com/v1", Api::Responses),
    maker("Anthropic", "https://api.anthropic.com/v1", Api::Anthropic),
    maker("Google", "https://generativelanguage.googleapis.com/v1beta/openai", Api::Chat),
    maker("DeepSeek", "https://api.deepseek.com/v1", Api::Chat),
    maker("Mistral", "https://api.mistral.ai/v1", Api::Chat),
    maker("xAI", "https://api.x.ai/v1", Api::Chat),
    Provider { maker: false, ..maker("Groq", "https://api.groq.com/openai/v1", Api::Chat) },
    Provider { maker: false, ..maker("OpenRouter", "https://openrouter.ai/api/v1", Api::Chat) },
];

impl Provider {
    pub fn of(endpoint: &Endpoint) -> Option<Self> {
        let own = |provider: &Self| host(provider.url) == host(&endpoint.url);
        PROVIDERS.into_iter().find(own).filter(|_| endpoint.url.starts_with("https://"))
    }
}

pub fn host(url: &str) -> &str {
    let authority = url.split(['/', '?', '#']).nth(2).unwrap_or_default();
    authority.rsplit('@').next().unwrap_or_default()
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Origin {
    /// `None` is the operator's command line.
    pub submitter: Option<String>,
    /// `None` for a baseline.
    pub host: Option<String>,
    /// How many runs the submitter has started on the suite, deleted ones included.
    pub runs: u32,
    /// Whether the operator, or a known provider's own host, vouches for the model's name.
    pub verified: bool,
}

impl Origin {
    pub fn of(Run { spec, submitter_runs, .. }: &Run) -> Self {
        let mut endpoints = spec.endpoint.iter().chain(&spec.architect);
        Self {
            submitter: spec.submitter.clone(),
            host: spec.endpoint.as_ref().map(|endpoint| host(&endpoint.url).into()),
            runs: *submitter_runs,
            // A file of patches can name any model.
            verified: spec.provenance == Provenance::Measured
                && (spec.submitter.is_none() || endpoints.all(|one| Provider::of(one).is_some())),
        }
    }

    pub fn by(&self) -> &str {
        self.submitter.as_deref().unwrap_or(OPERATOR)
    }

    pub fn standing(&self) -> &'static str {
        if self.verified { "verified" } else { "self-declared" }
    }
}

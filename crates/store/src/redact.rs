//! Takes well-known shapes of secret out of text.

use std::{borrow::Cow, sync::LazyLock};

use anyhow::Result;
use regex::{Captures, Regex};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// Named groups say what a secret was for, and stay.
const SHAPES: &str = r#"(?x-u)
    # A block that is cut short ends where its base64 does.
      -----BEGIN[A-Z0-9\x20]*PRIVATE\x20KEY[A-Z\x20]*-----
      (?: (?u:[\sA-Za-z0-9+/=:,\\"'|]|[A-Za-z]-[A-Za-z0-9])*? -----END[A-Z0-9\x20]*-----
        | (?:[\s\d:]+[A-Za-z0-9+/=]{16,})+ )
    | \b(?:
          sk-(?:ant|proj|or|svcacct|admin)-[\w-]{20,} | sk-[A-Za-z0-9]{32,}
        | (?:gsk_|xai-|pplx-|hf_|npm_|gh[pousr]_)[A-Za-z0-9]{30,}
        | github_pat_\w{40,} | glpat-[\w-]{20,} | pypi-AgE[\w-]{50,}
        | AIza[\w-]{35} | ya29\.[\w-]{30,} | (?:AKIA|ASIA)[A-Z0-9]{16}\b
        | xox[abeprs]-[A-Za-z0-9-]{20,} | [sr]k_live_[A-Za-z0-9]{20,}
      )
    | (?<keep>
          (?i:authorization["']?:\x20*["']?(?:bearer|basic)\x20)
        | (?:API_KEY|ACCESS_KEY|SECRET_KEY|_SECRET|_TOKEN|PASSWORD)=
      ) [\w+/.~-]{16,}=*
    | (?<user>://[\w.%-]+:) [\w.%+=~-]{8,} (?<at>@)
"#;

/// JSON that nests deeper is kept as text, since parsers would refuse to read it back.
const MAX_DEPTH: u32 = 64;

static SECRET: LazyLock<Regex> = LazyLock::new(|| Regex::new(SHAPES).expect("a valid pattern"));

/// Every line keeps its number.
pub fn redact(text: &str) -> Cow<'_, str> {
    SECRET.replace_all(text, |secret: &Captures| {
        let mut mask = String::new();
        secret.expand("${keep}${user}[redacted]${at}", &mut mask);
        mask.extend(secret[0].matches('\n'));
        mask
    })
}

/// A copy with each of its strings redacted.
pub(crate) fn redacted<T: Serialize + DeserializeOwned>(value: &T) -> Result<T> {
    Ok(serde_json::from_value(walk(serde_json::to_value(value)?, MAX_DEPTH))?)
}

fn walk(value: Value, depth: u32) -> Value {
    match value {
        Value::String(text) => redact(&text).into(),
        Value::Array(_) | Value::Object(_) if depth == 0 => redact(&value.to_string()).into(),
        Value::Array(items) => items.into_iter().map(|item| walk(item, depth - 1)).collect(),
        Value::Object(fields) => (fields.into_iter())
            .map(|(name, value)| (redact(&name).into_owned(), walk(value, depth - 1)))
            .collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => value,
    }
}

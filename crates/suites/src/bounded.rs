//! TOML, YAML and JSON, refused before parsing if they would take too much memory.

use anyhow::{Result, anyhow, ensure};
use serde::de::DeserializeOwned;

/// Of TOML or YAML. Both parsers hold every token, at some 60 times the size of the text.
pub const MAX_BYTES: usize = 4 << 20;
/// Of TOML's dots and brackets. Each may open a table, which takes a kilobyte.
const MAX_TABLES: usize = 400_000;
/// Of JSON's commas and brackets.
const MAX_VALUES: usize = 2_000_000;
/// The YAML parser looks at every open bracket for each token, before its own limit applies.
const MAX_BRACKETS: usize = 1000;

pub fn check_size(bytes: usize) -> Result<()> {
    ensure!(bytes <= MAX_BYTES, "it is over {} MB", MAX_BYTES >> 20);
    Ok(())
}

pub fn check_toml(text: &str) -> Result<()> {
    check_size(text.len())?;
    ensure!(marks(text, b'.') <= MAX_TABLES, "it has over {MAX_TABLES} dots and brackets");
    Ok(())
}

pub fn toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    check_toml(text)?;
    // An error quotes its line, which may be the whole file.
    let clipped = |error: toml::de::Error| {
        Vec::from_iter(error.to_string().lines().map(|line| format!("{line:.400}"))).join("\n")
    };
    toml::from_str(text).map_err(|error| anyhow!(clipped(error)))
}

pub fn yaml<T: DeserializeOwned>(text: &str) -> Result<T> {
    check_size(text.len())?;
    let mut open = 0usize;
    for byte in text.bytes() {
        open += usize::from(matches!(byte, b'[' | b'{'));
        open = open.saturating_sub(usize::from(matches!(byte, b']' | b'}')));
        ensure!(open <= MAX_BRACKETS, "its brackets are nested over {MAX_BRACKETS} deep");
    }
    Ok(serde_norway::from_str(text)?)
}

pub fn json<T: DeserializeOwned>(text: &str) -> Result<T> {
    let fits = text.len() <= MAX_VALUES || marks(text, b',') <= MAX_VALUES;
    ensure!(fits, "it has over {MAX_VALUES} commas and brackets");
    Ok(serde_json::from_str(text)?)
}

fn marks(text: &str, separator: u8) -> usize {
    text.bytes().filter(|byte| matches!(byte, b'[' | b'{') || *byte == separator).count()
}

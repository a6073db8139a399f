//! The addresses of pages.

use std::fmt::Display;

use domain::{RunId, TrialId};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Text as one segment of a path, or as one value of a query.
pub fn encode(text: &str) -> impl Display {
    utf8_percent_encode(text, RESERVED)
}

pub fn suite(name: &str) -> String {
    format!("/suites/{}", encode(name))
}

pub fn task(suite_name: &str, id: &str) -> String {
    format!("{}/tasks/{}", suite(suite_name), encode(id))
}

pub fn run(id: &RunId) -> String {
    format!("/runs/{id}")
}

pub fn search(run_id: &RunId) -> String {
    format!("{}/search", run(run_id))
}

/// The link that a share's token belongs in.
pub fn shared(run_id: &RunId, trial_id: Option<&TrialId>, token: &str) -> String {
    format!("{}?share={token}", trial_id.map_or_else(|| run(run_id), trial))
}

pub fn trial(id: &TrialId) -> String {
    format!("/trials/{id}")
}

pub fn round(id: &TrialId, number: u32) -> String {
    format!("{}?round={number}", trial(id))
}

pub fn compare(a: &RunId, b: &RunId) -> String {
    format!("/compare?a={a}&b={b}")
}

/// `address`, with the fields of `query` after those that it has.
#[cfg(feature = "ssr")]
pub fn with(address: &str, query: impl serde::Serialize) -> String {
    match serde_urlencoded::to_string(query).expect("every field is a plain value") {
        query if query.is_empty() => address.into(),
        query => format!("{address}{}{query}", if address.contains('?') { '&' } else { '?' }),
    }
}

//! Model endpoints: three dialects, retries, pacing and cost.
//!
//! A [`Client`] turns a [`Conversation`] into a [`Request`], whose attempts end in a [`Reply`] or
//! a [`Failure`]. Nothing that leaves this crate holds the endpoint's key.

mod address;
mod client;
mod conversation;
mod dialect;
mod failure;
mod forward;
mod probe;
mod reach;
mod redact;
mod text_only;

pub use ::reach::{AllowedHost, Reach};
pub use address::normalize_url;
pub use client::{Client, Request, http};
pub use conversation::{Call, Conversation, Cut, Message, Reply, Said, Tool};
pub use dialect::DEFAULT_MAX_TOKENS;
pub use failure::Failure;
pub use forward::{Forwarder, Heard, Piece, Returned, Vetted};
pub use probe::{Probe, probe};
pub use redact::is_secret;

//! Accounts: getting one, signing in, and looking after one's own or, as an admin, everyone's.

mod admin;
mod entry;
mod github;
mod own;
mod password;

use domain::OPERATOR;
use store::{Purpose, Store};

use super::{Error, Result, Routes};

pub fn routes() -> Routes {
    entry::routes().merge(github::routes()).merge(own::routes()).merge(admin::routes())
}

/// While there is no admin, a link that creates one. It replaces any earlier link.
pub async fn setup_link(store: &Store, origin: &str) -> anyhow::Result<Option<String>> {
    if store.has_admin().await? {
        return Ok(None);
    }
    let (_, token) = store.issue(Purpose::Setup, None, "").await?;
    Ok(Some(format!("{origin}/register?token={token}")))
}

/// A link that sets this user's password. It replaces any earlier link.
pub async fn reset_link(store: &Store, origin: &str, user: &str) -> anyhow::Result<String> {
    let (_, token) = store.issue(Purpose::Reset, Some(user), "").await?;
    Ok(format!("{origin}/reset?token={token}"))
}

/// Only ASCII, so that no name can pass for another.
fn name(typed: &str) -> Result<String> {
    let name = typed.trim().to_ascii_lowercase();
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if !plain || !(1..=60).contains(&name.len()) {
        let rule = "A name has up to 60 letters from a to z, digits, hyphens and underscores.";
        return Err(Error::BadRequest(rule.into()));
    }
    if name == OPERATOR { Err(taken()) } else { Ok(name) }
}

fn taken() -> Error {
    Error::Conflict("That name is taken.".into())
}

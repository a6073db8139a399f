//! Passwords, hashed with Argon2id.

use app::pages::account::MIN_PASSWORD;
use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use tokio::sync::Semaphore;

use crate::web::{Error, Result, blocking};

const MAX_PASSWORD: usize = 256;

pub async fn hash(password: String) -> Result<String> {
    if !(MIN_PASSWORD..=MAX_PASSWORD).contains(&password.chars().count()) {
        let rule = format!("A password has from {MIN_PASSWORD} to {MAX_PASSWORD} characters.");
        return Err(Error::BadRequest(rule));
    }
    let hashed = in_turn(move || Argon2::default().hash_password(password.as_bytes())).await?;
    Ok(hashed.map_err(anyhow::Error::msg)?.to_string())
}

pub async fn matches(password: String, hash: &str) -> Result<bool> {
    let hash = PasswordHash::new(hash).map_err(anyhow::Error::msg)?;
    in_turn(move || Argon2::default().verify_password(password.as_bytes(), &hash).is_ok()).await
}

/// A hash takes 19 MB and a whole core, so only a few are worked out at once.
async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    static TURNS: Semaphore = Semaphore::const_new(2);
    let turn = TURNS.acquire().await;
    blocking(move || (work(), turn).0).await
}

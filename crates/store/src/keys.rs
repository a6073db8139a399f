//! API keys at rest. The master key is a file of its own, so a copy of the database
//! alone reveals nothing.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, Result, anyhow};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use domain::{ApiKey, RunId};
use sqlx::{query, query_scalar};

use crate::Store;

const NONCE_BYTES: usize = 24;

/// The keys of a run's endpoints.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keys {
    pub endpoint: Option<ApiKey>,
    pub architect: Option<ApiKey>,
}

impl Store {
    /// Takes the master key from `file`. It must exist: a new one would hide a missing mount.
    pub fn with_master_key(self, file: &Path) -> Result<Self> {
        let path = self.folder.join(file);
        let fix = "make one with `openssl rand -hex 32`";
        anyhow::ensure!(path.exists(), "there is no master key at {}: {fix}", path.display());
        let store = Self { master_key: path.into(), ..self };
        store.cipher()?;
        Ok(store)
    }

    pub fn master_key(&self) -> &Path {
        &self.master_key
    }

    pub async fn keys(&self, run: &RunId) -> Result<Keys> {
        let select = query_scalar("SELECT keys FROM runs WHERE id = ?").bind(&run.0);
        let sealed: Vec<u8> = select.fetch_one(&self.readers).await?;
        self.unseal(&run.0, &sealed)
    }

    pub(crate) fn unseal(&self, row: &str, sealed: &[u8]) -> Result<Keys> {
        let Some((nonce, msg)) = sealed.split_first_chunk::<NONCE_BYTES>() else {
            return Ok(Keys::default());
        };
        let plain = (self.cipher()?.decrypt(nonce.into(), Payload { msg, aad: row.as_bytes() }))
            .map_err(|_| anyhow!("the master key is not the one that this key was stored with"))?;
        let keys: [Option<String>; 2] = serde_json::from_slice(&plain)?;
        let [endpoint, architect] = keys.map(|key| key.map(ApiKey));
        Ok(Keys { endpoint, architect })
    }

    /// A run's keys with some replaced. Nothing is stored.
    pub async fn keys_with(&self, run: &RunId, new: Keys) -> Result<Keys> {
        let old = match self.keys(run).await {
            // They may be lost with their master key.
            Err(_) if new != Keys::default() => Keys::default(),
            old => old?,
        };
        Ok(Keys {
            endpoint: new.endpoint.or(old.endpoint),
            architect: new.architect.or(old.architect),
        })
    }

    pub async fn replace_keys(&self, run: &RunId, keys: &Keys) -> Result<()> {
        let update = query("UPDATE runs SET keys = ? WHERE id = ?");
        update.bind(self.seal(&run.0, keys)?).bind(&run.0).execute(&self.writer).await?;
        Ok(())
    }

    /// Bound to the id of its row, so that it opens in no other.
    pub(crate) fn seal(&self, row: &str, keys: &Keys) -> Result<Vec<u8>> {
        if *keys == Keys::default() {
            return Ok(Vec::new());
        }
        let plain = [&keys.endpoint, &keys.architect].map(|key| key.as_ref().map(|key| &key.0));
        let payload = Payload { msg: &serde_json::to_vec(&plain)?, aad: row.as_bytes() };
        let mut nonce = [0; NONCE_BYTES];
        getrandom::fill(&mut nonce)?;
        Ok([&nonce[..], &self.cipher()?.encrypt(&nonce.into(), payload)?].concat())
    }

    fn cipher(&self) -> Result<XChaCha20Poly1305> {
        let path = self.master_key();
        if !path.exists() && path.starts_with(self.folder()) {
            let mut file =
                crate::beside(path).with_context(|| format!("cannot create {}", path.display()))?;
            file.as_file_mut().write_all(crate::random_id::<32>()?.as_bytes())?;
            file.as_file().sync_all()?;
            // If another process got there first, its key stands.
            let _ = file.persist_noclobber(path);
        }
        let text =
            fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let key = hex::decode(text.trim_start_matches('\u{feff}').trim()).ok();
        let cipher = key.and_then(|key| XChaCha20Poly1305::new_from_slice(&key).ok());
        cipher.with_context(|| format!("{} must hold 64 hexadecimal digits", path.display()))
    }
}

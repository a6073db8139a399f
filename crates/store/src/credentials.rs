//! Secrets that stand for a person. Only a hash of each is kept.

use anyhow::Result;
use domain::{Credential, Digest, User};
use sqlx::{query, query_as, query_scalar};

use crate::{Store, now, random_id, users::read_user};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Purpose {
    Session,
    ApiToken,
    /// In the link that sets a password.
    Reset,
    /// In the link that creates the first admin. It has no user.
    Setup,
}

impl Purpose {
    pub fn days(self) -> Option<i64> {
        match self {
            Self::Session => Some(30),
            Self::ApiToken => None,
            Self::Reset | Self::Setup => Some(1),
        }
    }

    fn name(self) -> &'static str {
        self.into()
    }
}

impl Store {
    /// A credential and its secret, which cannot be had again. A link replaces earlier links.
    pub async fn issue(
        &self,
        purpose: Purpose,
        user: Option<&str>,
        label: &str,
    ) -> Result<(Credential, String)> {
        let issued = Credential { id: random_id::<6>()?, label: label.into(), created: now() };
        let secret = format!("lh_{}", random_id::<24>()?);
        let mut tx = self.begin().await?;
        let sweep = query(
            "DELETE FROM credentials WHERE user IS ?1
             AND (expires < ?2 OR purpose = ?3 AND purpose IN ('reset', 'setup'))",
        );
        sweep.bind(user).bind(issued.created).bind(purpose.name()).execute(&mut *tx).await?;
        query("INSERT INTO credentials VALUES (?, ?, ?, ?, ?, ?, ?)")
            .bind(&issued.id)
            .bind(&Digest::of(&secret).0[..])
            .bind(purpose.name())
            .bind(user)
            .bind(label)
            .bind(issued.created)
            .bind(purpose.days().map(|days| issued.created + days * crate::DAY))
            .execute(&mut *tx)
            .await?;
        tx.commit().await?;
        Ok((issued, secret))
    }

    /// Whom a secret stands for, unless it has ended or they are disabled.
    pub async fn holder(&self, purpose: Purpose, secret: &str) -> Result<Option<User>> {
        let select = query(
            "SELECT users.* FROM credentials JOIN users ON user = name
             WHERE hash = ? AND purpose = ? AND coalesce(expires > ?, true) AND NOT disabled",
        );
        let select = select.bind(Digest::of(secret).0.to_vec()).bind(purpose.name()).bind(now());
        Ok(select.try_map(read_user).fetch_optional(&self.readers).await?)
    }

    pub async fn is_good(&self, purpose: Purpose, secret: &str) -> Result<bool> {
        let select = query_scalar(
            "SELECT count(*) FROM credentials WHERE hash = ? AND purpose = ? AND expires > ?",
        );
        let select = select.bind(Digest::of(secret).0.to_vec()).bind(purpose.name()).bind(now());
        Ok(select.fetch_one(&self.readers).await?)
    }

    /// Ends a credential, and says whether it was still good.
    pub async fn spend(&self, purpose: Purpose, secret: &str) -> Result<bool> {
        let delete =
            query("DELETE FROM credentials WHERE hash = ? AND purpose = ? AND expires > ?");
        let delete = delete.bind(Digest::of(secret).0.to_vec()).bind(purpose.name()).bind(now());
        Ok(delete.execute(&self.writer).await?.rows_affected() > 0)
    }

    /// Oldest first.
    pub async fn api_tokens(&self, user: &str) -> Result<Vec<Credential>> {
        let select = query_as(
            "SELECT id, label, created FROM credentials
             WHERE user = ? AND purpose = 'api_token' ORDER BY rowid",
        );
        let rows = select.bind(user).fetch_all(&self.readers).await?.into_iter();
        Ok(rows.map(|(id, label, created)| Credential { id, label, created }).collect())
    }

    /// False if this user has no such token.
    pub async fn revoke_api_token(&self, user: &str, id: &str) -> Result<bool> {
        let delete = query("DELETE FROM credentials WHERE user = ? AND id = ?").bind(user).bind(id);
        Ok(delete.execute(&self.writer).await?.rows_affected() > 0)
    }
}

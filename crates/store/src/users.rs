use anyhow::Result;
use domain::{User, UserRole};
use sqlx::{Row, query, query_scalar, sqlite::SqliteRow};

use crate::{Store, now};

/// How someone proves who they are.
#[derive(Clone, Copy)]
pub enum Login<'a> {
    PasswordHash(&'a str),
    /// GitHub's number for the account, which outlives its name.
    GitHub(i64),
}

impl Store {
    /// `None` if the name, or the GitHub account, is taken.
    pub async fn create_user(
        &self,
        name: &str,
        role: UserRole,
        login: Option<Login<'_>>,
    ) -> Result<Option<User>> {
        let (password, github) = match login {
            Some(Login::PasswordHash(hash)) => (Some(hash), None),
            Some(Login::GitHub(id)) => (None, Some(id)),
            None => (None, None),
        };
        let insert = query(
            "INSERT INTO users (name, role, password, github, created) VALUES (?, ?, ?, ?, ?)
             ON CONFLICT DO NOTHING RETURNING *",
        );
        let insert = insert.bind(name).bind(role.to_string()).bind(password).bind(github);
        Ok(insert.bind(now()).try_map(read_user).fetch_all(&self.writer).await?.pop())
    }

    pub async fn user(&self, name: &str) -> Result<Option<User>> {
        let select = query("SELECT * FROM users WHERE name = ?").bind(name);
        Ok(select.try_map(read_user).fetch_optional(&self.readers).await?)
    }

    pub async fn github_user(&self, id: i64) -> Result<Option<User>> {
        let select = query("SELECT * FROM users WHERE github = ?").bind(id);
        Ok(select.try_map(read_user).fetch_optional(&self.readers).await?)
    }

    /// In order of name.
    pub async fn users(&self, after: Option<&str>, limit: usize) -> Result<Vec<User>> {
        let select = query("SELECT * FROM users WHERE name > ? ORDER BY name LIMIT ?");
        let select = select.bind(after.unwrap_or_default()).bind(limit as i64);
        Ok(select.try_map(read_user).fetch_all(&self.readers).await?)
    }

    pub async fn has_admin(&self) -> Result<bool> {
        let select = query_scalar("SELECT EXISTS (SELECT 1 FROM users WHERE role = 'admin')");
        Ok(select.fetch_one(&self.readers).await?)
    }

    /// False, with nothing changed, if it would leave no admin who can sign in.
    pub async fn update_user(&self, user: &User) -> Result<bool> {
        let update = query(
            "UPDATE users SET role = ?2, disabled = ?3
             WHERE name = ?1 AND (?2 = 'admin' AND NOT ?3 OR EXISTS (
                 SELECT 1 FROM users WHERE role = 'admin' AND NOT disabled AND name != ?1))",
        );
        let update = update.bind(&user.name).bind(user.role.to_string()).bind(user.disabled);
        Ok(update.execute(&self.writer).await?.rows_affected() > 0)
    }

    pub async fn password_hash(&self, name: &str) -> Result<Option<String>> {
        let select = query_scalar("SELECT password FROM users WHERE name = ?").bind(name);
        Ok(select.fetch_optional(&self.readers).await?.flatten())
    }

    /// Whoever knew the old password may have made sessions and tokens, so they all end.
    pub async fn set_password_hash(&self, name: &str, hash: &str) -> Result<()> {
        let mut tx = self.begin().await?;
        let update = query("UPDATE users SET password = ? WHERE name = ?");
        update.bind(hash).bind(name).execute(&mut *tx).await?;
        query("DELETE FROM credentials WHERE user = ?").bind(name).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }
}

pub(crate) fn read_user(row: SqliteRow) -> sqlx::Result<User> {
    let role = row.try_get::<&str, _>("role")?.parse();
    Ok(User {
        name: row.try_get("name")?,
        role: role.map_err(|error| sqlx::Error::Decode(Box::new(error)))?,
        disabled: row.try_get("disabled")?,
        github: row.try_get::<Option<i64>, _>("github")?.is_some(),
        created: row.try_get("created")?,
    })
}

//! Endpoints that people keep for their next run.

use anyhow::Result;
use domain::{ApiKey, Endpoint, SavedEndpoint};
use sqlx::{query, query_as, query_scalar, types::Json};

use crate::{Keys, Store, random_id};

impl Store {
    /// Replaces the user's endpoint that has this id or, with none, adds one.
    pub async fn save_endpoint(
        &self,
        user: &str,
        id: Option<&str>,
        endpoint: Endpoint,
        key: Option<ApiKey>,
    ) -> Result<SavedEndpoint> {
        let id = id.map_or_else(random_id::<8>, |id| Ok(id.into()))?;
        let has_key = key.is_some();
        query(
            "INSERT INTO endpoints VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT DO UPDATE SET endpoint = ?3, key = ?4 WHERE user = ?2",
        )
        .bind(&id)
        .bind(user)
        .bind(Json(&endpoint))
        .bind(self.seal(&id, &Keys { endpoint: key, architect: None })?)
        .execute(&self.writer)
        .await?;
        Ok(SavedEndpoint { id, endpoint, has_key })
    }

    /// Oldest first.
    pub async fn endpoints(&self, user: &str) -> Result<Vec<SavedEndpoint>> {
        let select = query_as(
            "SELECT id, endpoint, length(key) > 0 FROM endpoints WHERE user = ? ORDER BY rowid",
        );
        let rows = select.bind(user).fetch_all(&self.readers).await?.into_iter();
        Ok(rows
            .map(|(id, Json(endpoint), has_key)| SavedEndpoint { id, endpoint, has_key })
            .collect())
    }

    pub async fn endpoint_key(&self, saved: &SavedEndpoint) -> Result<Option<ApiKey>> {
        // By URL too, so that an edit in between cannot pair this URL with another's key.
        let select =
            query_scalar("SELECT key FROM endpoints WHERE id = ? AND endpoint ->> 'url' = ?");
        let select = select.bind(&saved.id).bind(&saved.endpoint.url);
        let sealed: Option<Vec<u8>> = select.fetch_optional(&self.readers).await?;
        Ok(self.unseal(&saved.id, &sealed.unwrap_or_default())?.endpoint)
    }

    pub async fn delete_endpoint(&self, saved: &SavedEndpoint) -> Result<()> {
        query("DELETE FROM endpoints WHERE id = ?").bind(&saved.id).execute(&self.writer).await?;
        Ok(())
    }
}

//! Lists that come a page at a time.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Error, Result};

const MAX_LIMIT: usize = 1000;

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Limit {
    /// How many to give
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

impl Limit {
    pub fn get(&self) -> Result<usize> {
        match self.limit.unwrap_or(100) {
            limit @ 1..=MAX_LIMIT => Ok(limit),
            limit => Err(Error::BadRequest(format!(
                "limit is {limit}, and must be from 1 to {MAX_LIMIT}"
            ))),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct After {
    /// The `next` of the page before
    pub after: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Send it as `after` for the next page. `null` on the last.
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// `read` is told how many items to give, and `cursor` says where an item stands.
    pub async fn read<F: Future<Output = anyhow::Result<Vec<T>>>>(
        limit: &Limit,
        read: impl FnOnce(usize) -> F,
        cursor: fn(&T) -> String,
    ) -> Result<Self> {
        let limit = limit.get()?;
        let mut items = read(limit + 1).await?;
        let next = (items.len() > limit).then(|| cursor(&items[limit - 1]));
        items.truncate(limit);
        Ok(Self { items, next })
    }
}

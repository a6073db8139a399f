use axum::{
    Json,
    extract::{Path, Query, State},
};
use domain::{RunId, RunView};
use serde::Deserialize;
use store::Store;

use super::{Error, Result, Viewer};

#[derive(Deserialize)]
pub struct AtGamma {
    gamma: Option<f64>,
}

impl AtGamma {
    pub fn get(&self) -> Result<f64> {
        match self.gamma.unwrap_or(1.0) {
            gamma if gamma.is_finite() && gamma > 0.0 => Ok(gamma),
            gamma => {
                Err(Error::BadRequest(format!("gamma is {gamma}, and must be a number above 0")))
            }
        }
    }
}

pub async fn json(
    viewer: Viewer,
    State(store): State<Store>,
    Path(id): Path<RunId>,
    Query(gamma): Query<AtGamma>,
) -> Result<Json<RunView>> {
    let gamma = gamma.get()?;
    let run = viewer.run(&id).await?;
    Ok(Json(RunView::new(run, store.trials(&id).await?, gamma)))
}

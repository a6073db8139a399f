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

pub async fn json(
    viewer: Viewer,
    State(store): State<Store>,
    Path(id): Path<RunId>,
    Query(AtGamma { gamma }): Query<AtGamma>,
) -> Result<Json<RunView>> {
    let gamma = gamma.unwrap_or(1.0);
    if !(gamma.is_finite() && gamma > 0.0) {
        return Err(Error::BadRequest(format!("gamma is {gamma}, and must be a number above 0")));
    }
    let run = viewer.run(&id).await?;
    Ok(Json(RunView::new(run, store.trials(&id).await?, gamma)))
}

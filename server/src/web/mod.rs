//! Pages and the API.

pub fn router(store: store::Store) -> axum::Router {
    axum::Router::new().with_state(store)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let store = store::Store::open(std::env::var("LONGHAUL_DATA")?.as_ref()).await?;
    let listener = tokio::net::TcpListener::bind(std::env::var("LONGHAUL_LISTEN")?).await?;
    Ok(axum::serve(listener, longhaul::web::router(store)).await?)
}

use anyhow::{Result, ensure};
use domain::UserRole;
use longhaul::settings::Settings;
use store::{Purpose, Store};
use tempfile::TempDir;
use tokio::{net::TcpListener, task::JoinHandle};

use crate::Person;

/// The real pages over an empty data folder, with no worker.
pub struct Site {
    /// Opened apart from the server's own, as the command line's would be.
    pub store: Store,
    origin: String,
    client: reqwest::Client,
    server: JoinHandle<std::io::Result<()>>,
    _folder: TempDir,
}

impl Site {
    pub async fn start() -> Result<Self> {
        Self::with(Settings::default()).await
    }

    pub async fn with(settings: Settings) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let router =
            longhaul::web::router(Store::open(folder.path()).await?, settings, Default::default());
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        Ok(Self {
            store: Store::open(folder.path()).await?,
            origin: format!("http://{}", listener.local_addr()?),
            client: llm::http().redirect(Default::default()).no_proxy().build()?,
            server: tokio::spawn(axum::serve(listener, router).into_future()),
            _folder: folder,
        })
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    pub fn request(&self, path: &str) -> reqwest::RequestBuilder {
        self.client.get(self.url(path))
    }

    /// Makes an account, and gives an API token for it.
    pub async fn user(&self, name: &str, role: UserRole) -> Result<String> {
        self.store.create_user(name, role, None).await?;
        Ok(self.store.issue(Purpose::ApiToken, Some(name), "tests").await?.1)
    }

    pub fn person(&self) -> Result<Person> {
        Person::new(&self.origin)
    }

    pub async fn signed_in(&self, name: &str, role: UserRole) -> Result<Person> {
        Ok(self.person()?.with_token(&self.user(name, role).await?))
    }

    /// The status and the body.
    pub async fn get(&self, path: &str) -> Result<(u16, String)> {
        let reply = self.request(path).send().await?;
        Ok((reply.status().as_u16(), reply.text().await?))
    }

    /// The body of a reply that must succeed.
    pub async fn text(&self, path: &str) -> Result<String> {
        let (status, body) = self.get(path).await?;
        ensure!(status == 200, "{path} answered {status}: {body}");
        Ok(body)
    }

    pub async fn json(&self, path: &str) -> Result<serde_json::Value> {
        Ok(serde_json::from_str(&self.text(path).await?)?)
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.server.abort();
    }
}

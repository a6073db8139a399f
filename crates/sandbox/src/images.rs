//! Finding and building images.

use std::{sync::Arc, time::Duration};

use bollard::{
    errors::Error,
    models::{ContainerConfig, ContainerCreateBody, HostConfig},
    query_parameters::{
        CommitContainerOptions, CreateImageOptions, InspectImageOptions, TagImageOptions,
    },
};
use futures::TryStreamExt;

use crate::{Docker, Fault, Output, channel::Channel, session::Container};

pub const BASE_IMAGE: &str = "longhaul-base";
const BASE_UPSTREAM: &str = "python:3.11-slim-bookworm";

impl Docker {
    /// The id of an image that the engine already has.
    pub async fn image(&self, name: &str) -> Result<Option<String>, Fault> {
        match self.api.inspect_image(name, None::<InspectImageOptions>).await {
            Ok(image) => Ok(image.id),
            Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// The id of an image, which is pulled if the engine lacks it.
    pub async fn pull(&self, name: &str) -> Result<String, Fault> {
        if let Some(id) = self.image(name).await? {
            return Ok(id);
        }
        let (source, fix) = match name {
            BASE_IMAGE => (BASE_UPSTREAM, "; `./x build` makes it without a registry"),
            _ => (name, ""),
        };
        // With no tag, the engine would pull every one.
        let tagged = source.rsplit('/').next().is_some_and(|last| last.contains(':'));
        let tag = (!tagged).then(|| "latest".into());
        let options =
            CreateImageOptions { from_image: Some(source.into()), tag, ..Default::default() };
        let pull = self.api.create_image(Some(options), None, None).try_for_each(async |_| Ok(()));
        pull.await.map_err(|e| Fault(format!("the image {name} cannot be pulled: {e}{fix}")))?;
        if name == BASE_IMAGE {
            self.tag(source, name).await?;
        }
        self.image(name).await?.ok_or_else(|| Fault(format!("the image {name} is missing")))
    }

    pub async fn tag(&self, image: &str, name: &str) -> Result<(), Fault> {
        let options = TagImageOptions { repo: Some(name.into()), tag: None };
        Ok(self.api.tag_image(image, Some(options)).await?)
    }

    pub async fn build_on(&self, image: &str) -> Result<Builder, Fault> {
        // The host's network, so that the operator's proxy and index are reached as they are.
        let host = HostConfig { network_mode: Some("host".into()), ..Default::default() };
        let body = ContainerCreateBody {
            image: Some(image.into()),
            user: Some("0:0".into()),
            host_config: Some(host),
            ..Default::default()
        };
        let (id, stream) = self.launch(body).await?;
        let container = Container { engine: Arc::new(self.clone()), id };
        Ok(Builder { api: self.api.clone(), container, shell: Channel::open(stream).await })
    }
}

/// A root shell with the network, for an operator's own commands and never an agent's.
/// Variables set in it do not reach the image, so a proxy's password stays out.
pub struct Builder {
    api: bollard::Docker,
    container: Container,
    shell: Channel,
}

impl Builder {
    /// At most `keep` bytes of the output are kept.
    pub async fn run(&mut self, script: &str, input: &[u8], keep: usize) -> Output {
        self.shell.run(script, input, keep, Duration::from_secs(3600)).await
    }

    /// Saves the files as an image with these `NAME=value` variables added, and gives its id.
    pub async fn commit(self, env: Vec<String>) -> Result<String, Fault> {
        let container = Some(self.container.id.clone());
        let options = CommitContainerOptions { container, ..Default::default() };
        let config = ContainerConfig { env: Some(env), ..Default::default() };
        Ok(self.api.commit_container(options, config).await?.id)
    }
}

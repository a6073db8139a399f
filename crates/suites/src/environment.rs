//! The image that a task's agent and grader share. It is built once, and kept by the engine.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use domain::{Digest, Environment, Limits, Task};
use sandbox::{BASE_IMAGE, Docker, End, Sandbox, Spec, quote};
use tokio::sync::Mutex;

use crate::pip::Pip;

/// Tasks often share an environment, and the second should find the first one's image.
static BUILDING: Mutex<()> = Mutex::const_new(());

/// The image for a task that is being checked, and what it holds.
pub async fn build_environment(docker: &Docker, task: &Task) -> Result<(String, Environment)> {
    let (image, environment) = Drafts::default().build(docker, task).await?;
    docker.tag(&image, &frozen_name(task, &environment)).await?;
    Ok((image, environment))
}

/// The names of the images that were built on the way to one that works.
#[derive(Default)]
pub struct Drafts(Mutex<Vec<String>>);

impl Drafts {
    /// An image that was there already is another's, and no draft.
    pub async fn build(&self, docker: &Docker, task: &Task) -> Result<(String, Environment)> {
        let _building = BUILDING.lock().await;
        let base = docker.pull(task.image.as_deref().unwrap_or(BASE_IMAGE)).await?;
        let name = name(task, &base);
        let image = match docker.image(&name).await? {
            Some(image) => image,
            None => {
                let image = build(docker, task, &base, &BTreeSet::new()).await?;
                self.0.lock().await.push(name.clone());
                docker.tag(&image, &name).await.map(|()| image)?
            }
        };
        let environment = describe(docker, task, &image).await?;
        Ok((image, environment))
    }

    /// For when their containers have gone. One that was pinned stays, under that name.
    pub async fn remove(&self, docker: &Docker) -> Result<()> {
        for name in self.0.lock().await.drain(..) {
            docker.remove_image(&name).await?;
        }
        Ok(())
    }
}

/// The task with the packages of its image as its dependencies, and no need to build it again.
pub async fn pin_environment(
    docker: &Docker,
    task: Task,
    image: &str,
    pins: Vec<String>,
) -> Result<Task> {
    let task = Task { test_dependencies: pins, ..task };
    let base = docker.pull(task.image.as_deref().unwrap_or(BASE_IMAGE)).await?;
    docker.tag(image, &name(&task, &base)).await?;
    Ok(task)
}

/// The image that a task was checked in. One that was pruned is built again, with the same pins.
pub async fn restore_environment(
    docker: &Docker,
    task: &Task,
    frozen: &Environment,
) -> Result<String> {
    let name = frozen_name(task, frozen);
    if let Some(image) = docker.image(&name).await? {
        return Ok(image);
    }
    let _building = BUILDING.lock().await;
    if let Some(image) = docker.image(&name).await? {
        return Ok(image);
    }
    let base = docker.pull(task.image.as_deref().unwrap_or(BASE_IMAGE)).await?;
    let image = build(docker, task, &base, &frozen.packages).await?;
    ensure!(
        frozen_name(task, &describe(docker, task, &image).await?) == name,
        "the task's image is gone, and a new one has another Python or other packages: \
         run `longhaul suite check`, and start a new run"
    );
    docker.tag(&image, &name).await?;
    Ok(image)
}

fn name(task: &Task, detail: &impl serde::Serialize) -> String {
    let recipe = (&task.image, &task.build, &task.activate, &task.test_dependencies, detail);
    let kind = if task.wheels_only { "wheels-" } else { "" };
    format!("longhaul-env:{kind}{}", Digest::of_json(&recipe).short())
}

fn frozen_name(task: &Task, environment: &Environment) -> String {
    name(task, &(&environment.python, &environment.packages))
}

async fn build(
    docker: &Docker,
    task: &Task,
    base: &str,
    pins: &BTreeSet<String>,
) -> Result<String> {
    let mut pip = Pip::start(docker, base).await?;
    let mut install = "python -m pip install".to_owned();
    if task.image.is_none() {
        // A virtualenv, so that the tests find the listed packages and no others.
        let python = pip.run("command -v python", &[]).await?;
        pip.run("python -m venv --without-pip /opt/env && PATH=/opt/env/bin:$PATH", &[]).await?;
        install = format!("{} -m pip --python /opt/env/bin/python install", python.trim());
    }
    if task.wheels_only {
        install += " --only-binary :all:";
    }
    let path = pip.run("printf %s \"$PATH\"", &[]).await?;
    for command in &task.build {
        let built = pip.run(&format!("({command}\n)"), &[]).await;
        built.with_context(|| format!("the build command `{command}` failed"))?;
    }
    if let Some(activate) = &task.activate {
        pip.run(activate, &[]).await.context("the task's activation failed")?;
    }
    if !task.test_dependencies.is_empty() {
        let pins: String = pins.iter().map(|pin| format!("{pin}\n")).collect();
        let wanted: Vec<_> = task.test_dependencies.iter().map(|wanted| quote(wanted)).collect();
        let script = format!("cat >/tmp/pins && {install} -q -c /tmp/pins -- {}", wanted.join(" "));
        pip.run(&script, pins.as_bytes()).await.context("test_dependencies did not install")?;
    }
    match task.wheels_only {
        // A package may have brought programs with the names of those that we still run.
        true => pip.run("PATH=/usr/bin:/bin", &[]).await?,
        // Leaves compiled modules behind, which a read-only container could not.
        false => pip.run("python -m pytest --help || true", &[]).await?,
    };
    pip.commit(vec![format!("PATH={path}")]).await
}

/// Asks the same shell that the agent and the grader will get, so a wrong toolchain shows here.
pub async fn describe(docker: &Docker, task: &Task, image: &str) -> Result<Environment> {
    let spec = Spec::of(task, image, Limits::default());
    let mut sandbox = Sandbox::start(Arc::new(docker.clone()), spec).await?;
    let script = format!("python -c {} >/tmp/described", quote(include_str!("describe.py")));
    let output = sandbox.shell(&script, Duration::from_secs(120)).await?;
    if task.junit.is_some() && matches!(output.end, End::Exited(1..)) {
        return Ok(Environment::default());
    }
    ensure!(output.succeeded(), "the task's Python (3.8 or later) does not run: {}", output.text());
    let described = sandbox.read("/tmp/described", 16 << 20).await?;
    Ok(serde_json::from_slice(&described.context("the list of its packages")?)?)
}

//! Pulling images from a registry of the test's own, and the budget that they are kept under.

use std::{
    collections::HashMap,
    io::Write,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use axum::{
    Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    routing::get,
};
use domain::{Agent, Digest, Event, RunSpec, Task};
use end2end::{Program, shell};
use flate2::{Compression, write::GzEncoder};
use longhaul::{settings::Settings, worker::Worker};
use serde_json::json;
use store::{Keys, Store};
use tokio::{net::TcpListener, sync::RwLock};

use crate::{datasets::row, fixture::*};

const IMAGE_BYTES: usize = 1200 << 10;
const MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";

#[derive(Default)]
struct Registry {
    address: String,
    /// By tag or digest.
    objects: Mutex<HashMap<String, Vec<u8>>>,
    /// Requests for a manifest, of which each pull makes some.
    asked: AtomicUsize,
    /// No layer is sent while this is locked.
    gate: RwLock<()>,
}

impl Registry {
    async fn serve() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let registry = Arc::new(Self { address, ..Self::default() });
        let object = async |State(registry): State<Arc<Self>>,
                            Path((kind, name)): Path<(String, String)>| {
            let mut headers = HeaderMap::new();
            if kind == "blobs" {
                drop(registry.gate.read().await);
            } else {
                registry.asked.fetch_add(1, SeqCst);
                headers.insert("content-type", MANIFEST.parse().unwrap());
            }
            let object = registry.objects.lock().unwrap().get(&name).cloned();
            object.map(|object| (headers, object)).ok_or(StatusCode::NOT_FOUND)
        };
        let routes = Router::new().route("/v2/", get("{}"));
        let routes = routes.route("/v2/task/{kind}/{name}", get(object));
        tokio::spawn(axum::serve(listener, routes.with_state(registry.clone())).into_future());
        registry
    }

    /// Adds an image that shares no layer, and gives its name.
    fn add(&self, tag: &str) -> String {
        let name = format!("{}/task:{tag}", self.address);
        let (mut layer, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_size(IMAGE_BYTES as u64);
        let data = name.repeat(IMAGE_BYTES / name.len() + 1);
        layer.append_data(&mut header, "file", &data.as_bytes()[..IMAGE_BYTES]).unwrap();
        let layer = layer.into_inner().unwrap();
        let mut packed = GzEncoder::new(Vec::new(), Compression::none());
        packed.write_all(&layer).unwrap();

        let mut objects = self.objects.lock().unwrap();
        let digest = |data: &[u8]| format!("sha256:{}", Digest::of(data));
        let mut put = |kind: &str, data: Vec<u8>| {
            let kind = format!("application/vnd.docker.{kind}");
            let described = json!({"mediaType": kind, "size": data.len(), "digest": digest(&data)});
            objects.insert(digest(&data), data);
            described
        };
        let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let rootfs = json!({"type": "layers", "diff_ids": [digest(&layer)]});
        let config =
            json!({"architecture": architecture, "os": "linux", "config": {}, "rootfs": rootfs});
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": put("container.image.v1+json", config.to_string().into()),
            "layers": [put("image.rootfs.diff.tar.gzip", packed.finish().unwrap())],
        });
        put("", manifest.to_string().into());
        objects.insert(tag.into(), manifest.to_string().into());
        name
    }

    fn requests(&self) -> usize {
        self.asked.load(SeqCst)
    }

    /// The tags that the engine has of this registry.
    async fn present(&self) -> String {
        let list = format!("docker images {}/task --format {{{{.Tag}}}} | sort", self.address);
        shell(".".as_ref(), &list).await.unwrap().replace('\n', " ")
    }
}

/// Removes the registry's images from the engine, however the test ends.
struct Cleanup(String);

impl Drop for Cleanup {
    fn drop(&mut self) {
        let remove = format!("docker images -q {}/task | xargs -r docker rmi -f", self.0);
        let _ = std::process::Command::new("bash").args(["-c", &remove]).output();
    }
}

/// A suite with a task for each image, and a worker that may keep two of them.
async fn worker(program: &Program, images: &[&String]) -> (Arc<Worker>, Store, Vec<Task>) {
    let rows = images.iter().enumerate().map(|(index, image)| {
        let mut row = row(&format!("task-{index}"));
        row["image"] = json!(image);
        row
    });
    std::fs::write(program.folder().join("rows.json"), json!(Vec::from_iter(rows)).to_string())
        .unwrap();
    program.json("suite add rows.json").await.unwrap();
    let store = Store::open(&program.data()).await.unwrap();
    let tasks = store.suite("rows").await.unwrap().unwrap().tasks;
    let settings = Settings { image_budget_mb: 3, ..Settings::default() };
    (Worker::new(store.clone(), settings).await.unwrap(), store, tasks)
}

#[tokio::test]
async fn an_image_is_pulled_once_when_it_is_needed_and_the_trial_shows_how_far() {
    let (registry, program) = (Registry::serve().await, program());
    let (_cleanup, image) = (Cleanup(registry.address.clone()), registry.add("a"));
    let (worker, store, tasks) = worker(&program, &[&image]).await;
    assert_eq!(registry.requests(), 0, "adding a suite pulls nothing");
    worker.image(&registry.add("alone"), None).await.unwrap();
    let one_pull = registry.requests();

    let spec = RunSpec::new(&store.suite("rows").await.unwrap().unwrap(), Agent::Noop);
    store.create_run(spec, &tasks, &Keys::default(), false, None).await.unwrap();
    let lease = store.lease(&worker.presence.id, None).await.unwrap().unwrap();
    let notes = async || {
        let steps = store.steps(&lease.trial.id, 0, 100).await.unwrap().into_iter();
        Vec::from_iter(steps.filter_map(|step| match step.event {
            Event::Note { text, .. } => Some(text),
            _ => None,
        }))
    };
    let gate = registry.gate.write().await;
    let others = async {
        let stalled = format!("Pulling {image}: 0 MB downloaded, 0 of 1 layers ready.");
        eventually(async || notes().await.contains(&stalled).then_some(())).await;
        let waiting = futures::future::try_join_all([0; 3].map(|_| worker.image(&image, None)));
        tokio::join!(waiting, async { drop(gate) }).0
    };
    let (first, others) = tokio::try_join!(worker.image(&image, Some(&lease)), others).unwrap();
    assert!(first.starts_with("sha256:") && others.iter().all(|id| *id == first));
    assert_eq!(registry.requests(), 2 * one_pull);
    assert_eq!(notes().await.pop().unwrap(), format!("Pulled {image}: 1 MB on disk."));

    let missing = image.replace(":a", ":missing");
    let error = worker.image(&missing, None).await.unwrap_err().to_string();
    assert!(error.contains(&format!("{missing} cannot be pulled")), "{error}");
}

#[tokio::test]
async fn the_budget_removes_the_least_recently_used_and_none_in_use_or_the_operators() {
    let (registry, program) = (Registry::serve().await, program());
    let _cleanup = Cleanup(registry.address.clone());
    let [a, b, c, own] = ["a", "b", "c", "own"].map(|tag| registry.add(tag));
    let (worker, _, tasks) = worker(&program, &[&a]).await;
    let docker = async |words: String| shell(program.folder(), &format!("docker {words}")).await;
    let after = async |images: &[&String]| {
        for image in images {
            worker.image(image, None).await.unwrap();
        }
        registry.present().await
    };
    docker(format!("pull {own}")).await.unwrap();
    assert_eq!(after(&[&own, &a, &b]).await, "a b own");
    assert_eq!(after(&[&a, &c]).await, "a c own");

    let held = worker.hold_image(&tasks[0]).await.unwrap();
    assert_eq!(after(&[&b]).await, "a b own");
    let container = docker(format!("create {b} nothing")).await.unwrap();
    let over_budget = after(&[&c]).await;
    docker(format!("rm {container}")).await.unwrap();
    assert_eq!(over_budget, "a b c own");

    // The operator gives the oldest one's name to another image.
    drop(held);
    docker(format!("rmi {a} && docker tag {own} {a}")).await.unwrap();
    assert_eq!(after(&[&registry.add("d")]).await, "a c d own");
}

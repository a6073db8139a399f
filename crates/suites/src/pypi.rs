//! A task's history from the source distributions of successive releases.

use std::{collections::BTreeMap, io::Read};

use anyhow::{Context, Result, ensure};
use domain::{Digest, History, MAX_TREE_BYTES, Tree};
use sandbox::{BASE_IMAGE, Docker, quote};

use crate::pip::Pip;

pub async fn history(
    docker: &Docker,
    project: &str,
    releases: &[String],
    pins: &BTreeMap<String, String>,
) -> Result<History> {
    let mut pip = Pip::start(docker, &docker.pull(BASE_IMAGE).await?).await?;
    let arguments: Vec<_> = releases.iter().map(|release| quote(release)).collect();
    let download = format!("cd /tmp && python - {} {}", quote(project), arguments.join(" "));
    let download = pip.run(&download, include_bytes!("download.py")).await;
    download.with_context(|| format!("cannot download {project}"))?;

    let (mut history, mut previous) = (History::default(), Tree::default());
    for (index, release) in releases.iter().enumerate() {
        let read = async {
            let cat = format!("cat /tmp/{index}.sdist");
            let sdist = pip.output(&cat, &[], MAX_TREE_BYTES as usize).await?;
            let sdist = sdist.whole().context("it is too large")?;
            let hash = Digest::of(&sdist).to_string();
            if let Some(pin) = pins.get(release) {
                ensure!(*pin == hash, "its sha256 is {hash}, and the suite pins {pin}");
            }
            unpack(&sdist)
        };
        let tree = read.await.with_context(|| format!("the sdist of {project} {release}"))?;
        history.push(release, &previous, &tree);
        crate::check_size(history.contents.values().map(|data| data.len() as u64).sum())?;
        previous = tree;
    }
    Ok(history)
}

/// The files of an sdist, without the one folder that holds them all.
fn unpack(sdist: &[u8]) -> Result<Tree> {
    let mut tar = flate2::read::GzDecoder::new(sdist).take(MAX_TREE_BYTES + 1);
    let tree = files(&mut tar);
    // Cut off at the limit, an archive reads as damaged, or as whole.
    crate::check_size(MAX_TREE_BYTES + 1 - tar.limit()).and(tree)
}

fn files(tar: impl Read) -> Result<Tree> {
    let mut tree = Tree::default();
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        crate::check_size(entry.raw_file_position().saturating_add(entry.size()))?;
        if let Some((path, file)) = sandbox::read_entry(&mut entry)?
            && let Some((_, path)) = path.split_once('/')
        {
            tree.insert(path, file);
            crate::check_files(tree.iter().len())?;
        }
    }
    Ok(tree)
}

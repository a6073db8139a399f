//! Images that a task describes with a Dockerfile.

use std::{collections::BTreeMap, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use domain::{Contents, Digest, File, FileKind, Tree};
use sandbox::{BASE_IMAGE, Docker};
use walkdir::WalkDir;

use crate::pip::{Operator, PROXIES};

pub const DOCKERFILE: &str = "Dockerfile";
/// Where the operator's certificates and wheels are in the image.
const SETTINGS: &str = ".longhaul";
/// Tools that find a CA bundle under names of their own.
const BUNDLES: [&str; 3] = ["NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"];

/// The files beneath a folder. A link stays a link, so nothing outside the folder is read.
pub fn context(folder: &Path) -> Result<Tree> {
    files(folder, |_| true)
}

/// What a suite file names: a folder with a Dockerfile, or a Dockerfile alone. The files beside
/// that one may well be the repository, with the oracle.
pub(crate) fn named(path: &Path) -> Result<Tree> {
    let mut tree = Tree::default();
    match path.is_dir() {
        true => tree = context(path)?,
        false => {
            crate::check_size(path.metadata()?.len())?;
            tree.insert(DOCKERFILE, File::new(FileKind::Plain, std::fs::read(path)?));
        }
    }
    ensure!(tree.get(DOCKERFILE).is_some(), "the folder has no {DOCKERFILE}");
    Ok(tree)
}

/// The files beneath a folder, of only those names in the folder that are `wanted`.
pub(crate) fn files(folder: &Path, wanted: impl Fn(&str) -> bool) -> Result<Tree> {
    let (mut tree, mut bytes) = (Tree::default(), 0);
    let walk = WalkDir::new(folder).min_depth(1).into_iter();
    let walk = walk.filter_entry(|it| it.depth() != 1 || wanted(&it.file_name().to_string_lossy()));
    for entry in walk {
        let entry = entry?;
        let (path, about) = (entry.path(), entry.metadata()?);
        if about.is_dir() {
            continue;
        }
        crate::check_files(tree.iter().len() + 1)?;
        bytes += about.len();
        crate::check_size(bytes)?;
        let file = if about.is_symlink() {
            File::new(FileKind::Link, path.read_link()?.into_os_string().into_encoded_bytes())
        } else if about.is_file() {
            let executable = about.permissions().mode() & 0o100 != 0;
            let kind = if executable { FileKind::Executable } else { FileKind::Plain };
            File::new(kind, std::fs::read(path).with_context(|| path.display().to_string())?)
        } else {
            continue;
        };
        tree.insert(&path.strip_prefix(folder)?.to_string_lossy(), file);
    }
    Ok(tree)
}

/// Adds a context to `contents`, and gives what a task names it by. An empty one has no name.
pub(crate) fn store(context: &Tree, contents: &mut Contents) -> Result<Option<Digest>> {
    let files = Tree::default().diff(context);
    if files.is_empty() {
        return Ok(None);
    }
    let list = serde_json::to_vec(&files)?;
    let digest = Digest::of(&list);
    contents.extend(context.contents(&files).into_iter().chain([(digest, list.into())]));
    Ok(Some(digest))
}

pub fn name(context: &Tree) -> String {
    format!("longhaul-task:{}", context.digest().short())
}

/// The id of the image that a context with a `Dockerfile` builds. The engine keeps it.
pub async fn build(docker: &Docker, context: &Tree) -> Result<String> {
    let name = name(context);
    if let Some(image) = docker.image(&name).await? {
        return Ok(image);
    }
    let recipe = context.get(DOCKERFILE).context("there is no Dockerfile")?;
    let recipe = String::from_utf8_lossy(&recipe.data);
    if recipe.contains(BASE_IMAGE) {
        docker.pull(BASE_IMAGE).await?;
    }
    let operator = Operator::find().await;
    // These files would stay in the image, where an agent could read them.
    let (mut variables, files) = operator.moved(SETTINGS, &["NETRC", "PIP_CLIENT_CERT"])?;
    if let Some(bundle) = variables.get("SSL_CERT_FILE").cloned() {
        variables.extend(BUNDLES.map(|name| (name.to_owned(), bundle.clone())));
    }
    // The engine passes proxies to every stage by itself, and then keeps them out of the history.
    let declared = variables.keys().filter(|name| !PROXIES.contains(&&*name.to_uppercase()));
    let mut added = String::from_iter(declared.map(|name| format!("ARG {name}\n")));
    if files.iter().len() > 0 {
        // Through an image of their own, or a `COPY .` would take them too.
        let holder = format!("longhaul-settings:{}", files.digest().short());
        let copy = format!("{SETTINGS} /{SETTINGS}");
        if docker.image(&holder).await?.is_none() {
            let files = with_recipe(&files, format!("FROM scratch\nCOPY {copy}\n"));
            docker.build(&holder, &files, BTreeMap::new()).await?;
        }
        added += &format!("COPY --from={holder} {copy}\n");
    }
    let context = with_recipe(context, after_each_from(&recipe, &added));
    let built = docker.build(&name, &context, variables).await;
    built.map_err(|fault| anyhow!("the Dockerfile does not build: {}", operator.hide(fault.0)))
}

fn with_recipe(context: &Tree, recipe: String) -> Tree {
    let mut context = context.clone();
    context.insert(DOCKERFILE, File::new(FileKind::Plain, recipe));
    context
}

fn after_each_from(recipe: &str, added: &str) -> String {
    let (mut result, mut continued, mut is_from) = (String::new(), false, false);
    for line in recipe.trim_start_matches('\u{feff}').lines() {
        result += &format!("{line}\n");
        let Some(word) = line.split_whitespace().next().filter(|word| !word.starts_with('#'))
        else {
            continue;
        };
        is_from = if continued { is_from } else { word.eq_ignore_ascii_case("FROM") };
        continued = line.trim_end().ends_with('\\');
        if is_from && !continued {
            result += added;
        }
    }
    result
}

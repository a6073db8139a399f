//! Builds what the browser loads (wasm, scripts, styles) and lists it for `web::assets`.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};

const WASM: &str = "wasm32-unknown-unknown";
const NO_TARGET: &str = "the pages need Rust's wasm target. Run `./x build`, which installs it, \
    or `rustup target add wasm32-unknown-unknown`";

fn main() -> Result<()> {
    for path in ["app", "crates/domain", "public", "style", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{path}");
    }
    println!("cargo::rerun-if-env-changed=LONGHAUL_NO_WASM");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let release = env::var("PROFILE")? == "release";

    let mut assets = files("../public".as_ref())?;
    let styles = files("../style".as_ref())?.into_iter().flat_map(|(_, css)| css);
    assets.push(("app.css".into(), styles.collect()));
    // Clippy runs nothing, and LONGHAUL_NO_WASM spares the wait to those who work on the engine.
    let unwanted = ["CLIPPY_ARGS", "LONGHAUL_NO_WASM"].map(env::var_os).iter().any(Option::is_some);
    if release || !unwanted {
        if has_wasm_target()? {
            assets.extend(files(&build_islands(&out, release)?)?);
        } else {
            ensure!(!release, NO_TARGET);
            println!("cargo::warning=building without islands: {NO_TARGET}");
        }
    }

    let mut list = String::new();
    for (name, bytes) in &assets {
        let level = if release { Compression::best() } else { Compression::fast() };
        let mut gzip = GzEncoder::new(fs::File::create(out.join(name))?, level);
        gzip.write_all(bytes)?;
        gzip.finish()?;
        list += &format!("({name:?}, include_bytes!({:?})),", out.join(name));
    }
    fs::write(out.join("assets.rs"), format!("&[{list}]"))?;
    let mut hasher = DefaultHasher::new();
    assets.hash(&mut hasher);
    println!("cargo::rustc-env=ASSETS_HASH={:016x}", hasher.finish());
    Ok(())
}

/// A folder's files, in the order of their names.
fn files(folder: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            files.push((entry.file_name().to_string_lossy().into(), fs::read(entry.path())?));
        }
    }
    files.sort();
    Ok(files)
}

fn has_wasm_target() -> Result<bool> {
    let print = ["--print", "target-libdir", "--target", WASM];
    let folder = Command::new(env::var("RUSTC")?).args(print).output()?.stdout;
    Ok(Path::new(String::from_utf8(folder)?.trim()).is_dir())
}

/// Returns the folder that holds the wasm and its bindings.
fn build_islands(out: &Path, release: bool) -> Result<PathBuf> {
    // The outer build holds the lock on its own target folder. This one outlives OUT_DIR.
    let target = out.ancestors().nth(3).context("OUT_DIR is too short")?.join("browser");
    let (profile, folder) = if release { ("wasm", "wasm") } else { ("dev", "debug") };
    let status = Command::new(env::var("CARGO")?)
        .args(["rustc", "--package", "app", "--lib", "--crate-type", "cdylib"])
        .args(["--features", "hydrate", "--target", WASM, "--profile", profile])
        .env("CARGO_TARGET_DIR", &target)
        .env("CARGO_BUILD_BUILD_DIR", &target)
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    ensure!(status.success(), "the islands did not compile");

    let wasm = target.join(WASM).join(folder).join("app.wasm");
    let bound = out.join("islands");
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    if modified(&bound.join("app_bg.wasm")) < modified(&wasm) {
        let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
        bindgen.input_path(wasm).web(true)?.omit_default_module_path(false);
        bindgen.remove_name_section(true).generate(&bound)?;
    }
    Ok(bound)
}

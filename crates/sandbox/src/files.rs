//! Code in and out of a sandbox. Only what changed crosses the stream.

use std::{collections::BTreeMap, io::Read, time::Duration};

use domain::{File, FileKind, Tree, is_plain_path};

use crate::{Fault, Sandbox, WORKSPACE, quote};

/// The most that one snapshot takes of new and changed files.
const MAX_CHANGED_BYTES: u64 = 64 << 20;
const MAX_LISTING_BYTES: usize = 128 << 20;
const MAX_PATH_BYTES: usize = 1024;
const PAGE: u64 = 4096;

/// Folders that tools leave behind. New files in them are no part of the work.
const CACHES: [&str; 6] =
    ["__pycache__", ".git", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"];

/// Makes every file readable, and prints its size, a stamp that any write changes, and its path.
const LIST: &str = r"find . -maxdepth 64 \
    \( -type d ! -perm -700 -o -type f ! -perm -400 \) -exec chmod u+rwX {} \; , \
    \( -type f -o -type l \) -printf '%s %i,%m,%T@,%C@ %P\0' 2>/dev/null; :";

/// Size and stamp by path.
pub(crate) type Listing = BTreeMap<Vec<u8>, (u64, Vec<u8>)>;

pub struct Snapshot {
    pub tree: Tree,
    /// New or changed files that were too large to take. They stand as they were loaded.
    pub left_out: Vec<String>,
}

impl Sandbox {
    /// Makes the workspace hold `tree`. It must be untouched since the last load.
    pub async fn load(&mut self, tree: &Tree) -> Result<(), Fault> {
        let changes = self.held.0.diff(tree);
        if changes.is_empty() {
            return Ok(());
        }
        let gone = changes.iter().filter(|change| change.new.is_none());
        let gone: Vec<u8> = gone.flat_map(|change| change.path.bytes().chain([0])).collect();
        if !gone.is_empty() {
            // An emptied folder would still be a package to Python.
            let remove = "xargs -0 rm -f -- && find . -mindepth 1 -type d -empty -delete";
            self.control(&format!("cd {WORKSPACE} && {remove}"), &gone, 4 << 10).await?;
        }
        let files = changes.iter().filter_map(|c| Some((c.path.as_str(), tree.get(&c.path)?)));
        let archive = pack(files)?;
        let script = format!("cd {WORKSPACE} && tar -x && {{ {LIST}; }}");
        let listing = self.control(&script, &archive, MAX_LISTING_BYTES).await?;
        self.held = (tree.clone(), parse_listing(&listing));
        Ok(())
    }

    /// Kills what the shell left running, and takes the workspace as it stands.
    pub async fn snapshot(&mut self) -> Result<Snapshot, Fault> {
        let open = format!("[[ -r {WORKSPACE} && -x {WORKSPACE} ]] || chmod u+rwx {WORKSPACE}");
        let script = format!("kill -9 -1 2>/dev/null; {open}; cd {WORKSPACE} && {{ {LIST}; }}");
        let listing = parse_listing(&self.control(&script, &[], MAX_LISTING_BYTES).await?);
        let (mut tree, before) = self.held.clone();
        for path in before.keys().filter(|path| !listing.contains_key(*path)) {
            tree.remove(&String::from_utf8_lossy(path));
        }

        let mut changed: Vec<_> = (listing.iter())
            .filter(|(path, now)| before.get(*path).map_or(!is_cache(path), |then| then != *now))
            .map(|(path, (size, _))| (footprint(*size), path))
            .collect();
        changed.sort();
        // Half of the free space at most, so that the next container has room to work in.
        let capacity = u64::from(self.spec.limits.disk_mb) << 19;
        let used: u64 = before.values().map(|(size, _)| footprint(*size)).sum();
        let mut room = MAX_CHANGED_BYTES.min(capacity.saturating_sub(used) / 2);
        let (mut wanted, mut left_out) = (Vec::new(), Vec::new());
        for (size, path) in changed {
            if size <= room && path.len() <= MAX_PATH_BYTES {
                room -= size;
                wanted.extend(path.iter().chain(&[0]));
            } else {
                left_out.push(String::from_utf8_lossy(path).into_owned());
            }
        }

        if !wanted.is_empty() {
            let script = "tar -c --hard-dereference --no-recursion --null -T - 2>/dev/null";
            let archive = self.control(script, &wanted, 2 * MAX_CHANGED_BYTES as usize).await?;
            unpack(&archive, &mut tree)?;
        }
        Ok(Snapshot { tree, left_out })
    }

    /// Writes files into a folder outside the workspace.
    pub async fn put(&mut self, folder: &str, files: &Tree) -> Result<(), Fault> {
        let script = format!("mkdir -p {0} && tar -xC {0}", quote(folder));
        self.control(&script, &pack(files.iter())?, 4 << 10).await.map(drop)
    }

    /// A regular file of at most `most` bytes, or `None`.
    pub async fn read(&mut self, path: &str, most: usize) -> Result<Option<Vec<u8>>, Fault> {
        let script = format!("[ -f {0} ] && head -c {1} -- {0}", quote(path), most + 2);
        let output = self.tool(&script, &[], most, Duration::from_secs(60)).await?;
        Ok(output.succeeded().then(|| output.whole()).flatten())
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self(format!("a file transfer failed: {error}"))
    }
}

fn footprint(size: u64) -> u64 {
    (size / PAGE + 1).saturating_mul(PAGE)
}

fn is_cache(path: &[u8]) -> bool {
    let path = String::from_utf8_lossy(path);
    path.ends_with(".pyc") || path.split('/').any(|part| CACHES.contains(&part))
}

fn parse_listing(listing: &[u8]) -> Listing {
    let entry = |line: &[u8]| {
        let mut fields = line.splitn(3, |&byte| byte == b' ');
        let size = str::from_utf8(fields.next()?).ok()?.parse().ok()?;
        let (stamp, path) = (fields.next()?, fields.next()?);
        Some((path.to_vec(), (size, stamp.to_vec())))
    };
    listing.split(|&byte| byte == 0).filter_map(entry).collect()
}

fn pack<'a>(files: impl Iterator<Item = (&'a str, &'a File)>) -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, File { entry, data }) in files {
        let mut header = tar::Header::new_gnu();
        // In the past, so that any write changes it, and after 1980, which zip files need.
        header.set_mtime(1_000_000_000);
        header.set_mode(if entry.kind == FileKind::Plain { 0o644 } else { 0o755 });
        header.set_uid(0);
        header.set_gid(0);
        if entry.kind == FileKind::Link {
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_size(0);
            archive.append_link(&mut header, path, &*String::from_utf8_lossy(data))?;
        } else {
            header.set_size(data.len() as u64);
            archive.append_data(&mut header, path, &data[..])?;
        }
    }
    archive.into_inner()
}

fn unpack(archive: &[u8], tree: &mut Tree) -> std::io::Result<()> {
    for entry in tar::Archive::new(archive).entries()? {
        if let Some((path, file)) = read_entry(&mut entry?)? {
            tree.insert(&path, file);
        }
    }
    Ok(())
}

/// A file or link from an untrusted archive. Other kinds, and paths that escape, give `None`.
pub fn read_entry(entry: &mut tar::Entry<impl Read>) -> std::io::Result<Option<(String, File)>> {
    let path = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
    let file = match entry.header().entry_type() {
        _ if !is_plain_path(&path) => return Ok(None),
        tar::EntryType::Symlink => {
            File::new(FileKind::Link, entry.link_name_bytes().unwrap_or_default().into_owned())
        }
        tar::EntryType::Regular => {
            let executable = entry.header().mode()? & 0o100 != 0;
            let mut data = Vec::new();
            entry.read_to_end(&mut data)?;
            File::new(if executable { FileKind::Executable } else { FileKind::Plain }, data)
        }
        _ => return Ok(None),
    };
    Ok(Some((path, file)))
}

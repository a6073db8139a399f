//! Code in and out of a sandbox. Only what changed crosses the stream.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ffi::OsStr,
    io::Read,
    os::unix::ffi::OsStrExt,
    time::Duration,
};

use domain::{Change, File, FileKind, MAX_TREE_BYTES, Tree, is_plain_path};

use crate::{Fault, Sandbox, Unread, Workspace, quote};

/// The most that one snapshot takes of new and changed files.
pub(crate) const MAX_CHANGED_BYTES: u64 = 64 << 20;
const MAX_LISTING_BYTES: usize = 128 << 20;
const MAX_PATH_BYTES: usize = 1024;
/// Anything deeper has too long a path.
const MAX_DEPTH: usize = MAX_PATH_BYTES / 2;
const PAGE: u64 = 4096;
const READ_TIME: Duration = Duration::from_secs(120);

/// Folders that tools leave behind. New files in them are no part of the work.
const CACHES: [&str; 5] =
    ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"];

/// The end of a `find`. It makes every file readable, and prints its size, a stamp that any write changes, and its path.
const LIST: &str = r"\( \
    \( -type d ! -perm -700 -o -type f ! -perm -400 \) -exec chmod u+rwX {} \; , \
    \( -type f -o -type l \) -printf '%s %i,%m,%T@,%C@ %p\0' \) 2>/dev/null; :";

/// Leaves one commit, of the files as they are. Ignored files are in it if they were tracked, or if
/// there was no repository.
const NEW_REPOSITORY: &str = r"git ls-files -ciz --exclude-standard >/tmp/.tracked 2>/dev/null || all=-f
    find . -name .git -prune -exec rm -rf {} + && git init -q && git add -A $all &&
    git update-index --add --remove -z --stdin </tmp/.tracked && rm /tmp/.tracked &&
    git config gc.auto 0 && git config user.name Longhaul && git config user.email longhaul@localhost &&
    git commit -q --no-verify --allow-empty -m Start";

/// Size and stamp by path.
type Listing = BTreeMap<Vec<u8>, (u64, Vec<u8>)>;

/// What a snapshot is compared with.
#[derive(Clone, Default)]
pub(crate) struct Held {
    /// What was last loaded. Files that came with the image are not in it.
    tree: Tree,
    /// `None` in a container whose work nobody will take.
    listing: Option<Listing>,
    /// What git ignores is no part of the work.
    is_repository: bool,
}

/// How the files differ from those that were watched.
#[derive(Default)]
pub(crate) struct Differences {
    pub gone: Vec<Vec<u8>>,
    /// Whether it is new, the room that it takes, and its path.
    pub changed: Vec<(bool, u64, Vec<u8>)>,
}

impl Differences {
    pub fn paths(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.gone.iter().chain(self.changed.iter().map(|(.., path)| path))
    }

    pub fn split_off(&mut self, is_taken: impl Fn(&[u8]) -> bool) -> Self {
        Self {
            gone: self.gone.extract_if(.., |path| is_taken(path)).collect(),
            changed: self.changed.extract_if(.., |(.., path)| is_taken(path)).collect(),
        }
    }

    pub fn append(&mut self, other: Self) {
        self.gone.extend(other.gone);
        self.changed.extend(other.changed);
    }
}

#[derive(Default)]
pub struct Snapshot {
    /// What was loaded, with every change since.
    pub tree: Tree,
    pub removed: Vec<String>,
    /// New or changed files that were too large to take, or whose names are not text. They stand as they were.
    pub left_out: Vec<String>,
}

impl Sandbox {
    /// Makes the workspace hold `tree`. It must be untouched since the last load.
    pub async fn load(&mut self, tree: &Tree) -> Result<(), Fault> {
        let changes = self.held.tree.diff(tree);
        if !changes.is_empty() {
            let applied = self.apply(&changes, tree).await;
            applied.map_err(|fault| self.explain_load(tree, fault))?;
            self.held.tree = tree.clone();
            if self.held.listing.is_some() {
                self.watch().await?;
            }
        }
        Ok(())
    }

    fn explain_load(&self, tree: &Tree, fault: Fault) -> Fault {
        let bytes: u64 = tree.iter().map(|(_, file)| footprint(file.data.len() as u64)).sum();
        let (mb, disk_mb) = (bytes.div_ceil(1 << 20), u64::from(self.spec.limits.disk_mb));
        if matches!(self.spec.workspace, Workspace::Own) && 2 * mb > disk_mb {
            let cause = format!("the code takes {mb} MB, over half of disk_mb ({disk_mb})");
            return Fault(format!("{cause}: {}", fault.0));
        }
        fault
    }

    /// Snapshots are taken against the files as they are now, or as a later load leaves them.
    pub async fn watch(&mut self) -> Result<(), Fault> {
        self.held.listing = Some(self.list("").await?);
        Ok(())
    }

    /// Makes the changed paths as they are in `tree`.
    pub async fn apply(&mut self, changes: &[Change], tree: &Tree) -> Result<(), Fault> {
        let gone = changes.iter().filter(|change| change.new.is_none());
        let gone = path_list(gone.map(|change| &change.path));
        if !gone.is_empty() {
            // An emptied folder would still be a package to Python.
            let remove = r#"xargs -0 sh -c 'rm -f -- "$@" || exit
                dirname -z -- "$@" | xargs -0 rmdir -p -- 2>/dev/null; :' sh"#;
            self.in_workspace(remove, &gone, 4 << 10).await?;
        }
        let files = changes.iter().filter_map(|c| Some((c.path.as_str(), tree.get(&c.path)?)));
        let extract = match self.spec.workspace {
            Workspace::Own => "tar -x",
            // Dated now, or a build would take them for older than what the image has built.
            Workspace::Testbed => "tar -xm",
            // A file may stand in place of a folder that still holds ignored files.
            Workspace::Image(_) => "tar -xm --recursive-unlink",
        };
        self.in_workspace(extract, &pack(files)?, 4 << 10).await.map(drop)
    }

    /// Replaces any git history, and so all that is later than the files, with one commit.
    /// Snapshots are taken against the files as they are now.
    pub async fn begin_repository(&mut self) -> Result<(), Fault> {
        self.in_workspace(NEW_REPOSITORY, &[], 1 << 20).await?;
        self.held.is_repository = true;
        self.watch().await
    }

    /// Kills what the shell left running, and takes the workspace as it stands.
    pub async fn snapshot(&mut self) -> Result<Snapshot, Fault> {
        let (mut differences, tree) = (self.differences().await?, self.held.tree.clone());
        if self.held.is_repository {
            let paths = Vec::from_iter(differences.paths().map(Vec::as_slice));
            let root = self.spec.workspace.root().to_owned();
            let ignored = self.ignored(&root, &paths).await?;
            differences.split_off(|path| ignored.contains(path));
        }
        // Half of the free space at most, so that the next container has room to work in.
        let capacity = u64::from(self.spec.limits.disk_mb) << 19;
        let used: u64 = tree.iter().map(|(_, file)| footprint(file.data.len() as u64)).sum();
        self.take(tree, differences, MAX_CHANGED_BYTES.min(capacity.saturating_sub(used) / 2)).await
    }

    /// Kills what the shell left running, and compares the files with those that were watched.
    pub(crate) async fn differences(&mut self) -> Result<Differences, Fault> {
        let listing = self.list("kill -9 -1 2>/dev/null").await?;
        let unwatched = || Fault("the workspace was not being watched".into());
        let before = self.held.listing.as_ref().ok_or_else(unwatched)?;
        let gone = before.keys().filter(|path| !listing.contains_key(*path)).cloned().collect();
        let changed = (listing.into_iter())
            .filter(|(path, now)| before.get(path).map_or(!is_cache(path), |then| then != now))
            .map(|(path, (size, _))| (!before.contains_key(&path), footprint(size), path));
        Ok(Differences { gone, changed: changed.collect() })
    }

    /// `tree` with as many of the differences as there is `room` for.
    pub(crate) async fn take(
        &mut self,
        mut tree: Tree,
        Differences { gone, mut changed }: Differences,
        mut room: u64,
    ) -> Result<Snapshot, Fault> {
        // Edits before new files, and small before large.
        changed.sort();
        let (wanted, left_out): (Vec<_>, _) = changed.into_iter().partition(|(_, size, path)| {
            // A name that is not UTF-8 would be stored as another, which may be too long to write.
            let fits =
                *size <= room && path.len() <= MAX_PATH_BYTES && str::from_utf8(path).is_ok();
            room -= if fits { *size } else { 0 };
            fits
        });
        let text = |path: Vec<u8>| String::from_utf8_lossy(&path).into_owned();
        let removed = Vec::from_iter(gone.into_iter().map(text));
        removed.iter().for_each(|path| tree.remove(path));
        self.unpack(path_list(wanted.iter().map(|(.., path)| path)), &mut tree).await?;
        let left_out = left_out.into_iter().map(|(.., path)| text(path)).collect();
        Ok(Snapshot { tree, removed, left_out })
    }

    /// Those of a repository's paths that git ignores.
    pub(crate) async fn ignored(
        &mut self,
        repository: &str,
        paths: &[&[u8]],
    ) -> Result<HashSet<Vec<u8>>, Fault> {
        if paths.is_empty() {
            return Ok(HashSet::new());
        }
        let git = format!("git -c safe.directory='*' -C {}", quote(repository));
        let ask = format!("{git} check-ignore -z --stdin 2>/dev/null; :");
        let ignored = self.control(&ask, &path_list(paths.iter()), MAX_LISTING_BYTES).await?;
        Ok(ignored.split(|&byte| byte == 0).filter(|it| !it.is_empty()).map(Into::into).collect())
    }

    /// The files that a snapshot changed or removed, as this container has them.
    pub async fn originals(&mut self, snapshot: &Snapshot) -> Result<Tree, Fault> {
        let changed = snapshot.tree.iter().map(|(path, _)| path);
        self.fetch(changed.chain(snapshot.removed.iter().map(String::as_str)).collect()).await
    }

    /// Those of these paths that are files or links.
    pub async fn fetch(&mut self, paths: BTreeSet<&str>) -> Result<Tree, Fault> {
        let mut tree = Tree::default();
        // Backwards, so that a link replaces what was read through it.
        self.unpack(path_list(paths.into_iter().rev()), &mut tree).await?;
        Ok(tree)
    }

    async fn unpack(&mut self, paths: Vec<u8>, tree: &mut Tree) -> Result<(), Fault> {
        if paths.is_empty() {
            return Ok(());
        }
        let script =
            "tar -c --hard-dereference --no-recursion --ignore-failed-read --null -T - 2>/dev/null";
        let archive = self.in_workspace(script, &paths, MAX_TREE_BYTES as usize).await?;
        for entry in tar::Archive::new(&archive[..]).entries()? {
            if let Some((path, file)) = read_entry(&mut entry?)? {
                tree.insert(&path, file);
            }
        }
        Ok(())
    }

    async fn list(&mut self, first: &str) -> Result<Listing, Fault> {
        let root = self.spec.workspace.root();
        let find = match &self.spec.workspace {
            Workspace::Image(layout) => {
                let inside = |at: &str| format!(".{}", &at[root.trim_end_matches('/').len()..]);
                let tops = layout.watched().into_iter().map(|at| quote(&inside(at)));
                format!("find {} -maxdepth {MAX_DEPTH}", Vec::from_iter(tops).join(" "))
            }
            _ => format!("find . -maxdepth {MAX_DEPTH} -name .git -prune -o"),
        };
        let root = quote(root);
        let open = format!("[[ -r {root} && -x {root} ]] || chmod u+rwx {root}");
        let script = format!("{first}\n{open}; cd {root} && {{ {find} {LIST}; }}");
        Ok(parse_listing(&self.control(&script, &[], MAX_LISTING_BYTES).await?))
    }

    async fn in_workspace(
        &mut self,
        script: &str,
        input: &[u8],
        most: usize,
    ) -> Result<Vec<u8>, Fault> {
        let script = format!("cd {} && {{ {script}\n}}", quote(self.spec.workspace.root()));
        self.control(&script, input, most).await
    }

    /// Writes files into a folder outside the workspace.
    pub async fn put(&mut self, folder: &str, files: &Tree) -> Result<(), Fault> {
        let script = format!("mkdir -p {0} && tar -xC {0}", quote(folder));
        self.control(&script, &pack(files.iter())?, 4 << 10).await.map(drop)
    }

    /// A regular file of at most `most` bytes.
    pub async fn read(
        &mut self,
        path: &str,
        most: usize,
    ) -> Result<Result<Vec<u8>, Unread>, Fault> {
        let script = format!("[ -f {0} ] && head -c {1} -- {0}", quote(path), most + 2);
        Ok(self.tool(&script, &[], most, READ_TIME).await?.file(most))
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self(format!("a file transfer failed: {error}"))
    }
}

fn path_list(paths: impl Iterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    paths.flat_map(|path| [path.as_ref(), b"\0"].concat()).collect()
}

fn footprint(size: u64) -> u64 {
    (size / PAGE + 1).saturating_mul(PAGE)
}

pub(crate) fn is_cache(path: &[u8]) -> bool {
    let path = String::from_utf8_lossy(path);
    path.ends_with(".pyc") || path.split('/').any(|part| CACHES.contains(&part))
}

fn parse_listing(listing: &[u8]) -> Listing {
    let entry = |line: &[u8]| {
        let mut fields = line.splitn(3, |&byte| byte == b' ');
        let size = str::from_utf8(fields.next()?).ok()?.parse().ok()?;
        let (stamp, path) = (fields.next()?, fields.next()?);
        Some((path.strip_prefix(b"./")?.to_vec(), (size, stamp.to_vec())))
    };
    listing.split(|&byte| byte == 0).filter_map(entry).collect()
}

/// A tar archive.
pub fn pack<'a>(files: impl Iterator<Item = (&'a str, &'a File)>) -> std::io::Result<Vec<u8>> {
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
            archive.append_link(&mut header, path, OsStr::from_bytes(data))?;
        } else {
            header.set_size(data.len() as u64);
            archive.append_data(&mut header, path, &data[..])?;
        }
    }
    archive.into_inner()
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

//! ZIP and tar files, and files compressed with gzip or Zstandard.

use std::{
    fs::{self, File},
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use domain::is_plain_path;

/// An archive may unpack to this many times its size, and to `FLOOR` more.
const EXPANSION: u64 = 200;
const FLOOR: u64 = 128 << 20;
/// What a file or a folder takes on a disk, however empty.
const BLOCK: u64 = 4 << 10;
const MAX_PARTS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Wrapping {
    Zip,
    Tar,
    Gzip,
    Zstd,
}

impl Wrapping {
    pub fn of(path: &Path) -> Result<Option<Self>> {
        Ok(Self::starting(&start(&mut File::open(path)?)?))
    }

    fn starting(start: &[u8]) -> Option<Self> {
        match start {
            [b'P', b'K', 3, 4, ..] => Some(Self::Zip),
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            _ => matches!(start.get(257..263), Some(b"ustar\0" | b"ustar ")).then_some(Self::Tar),
        }
    }
}

fn start(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::with_capacity(512);
    reader.take(512).read_to_end(&mut start).map(|_| start)
}

/// A name without the endings of an archive.
pub fn stem(name: &str) -> String {
    let endings = [".gz", ".zst", ".tgz", ".tar", ".zip"];
    endings.iter().fold(name, |name, ending| name.strip_suffix(ending).unwrap_or(name)).into()
}

/// What one archive may still unpack to.
pub struct Allowance {
    most: u64,
    left: u64,
    /// Its own size would allow more than all archives together may take.
    is_crowded: bool,
}

impl Allowance {
    pub fn new(archive: &File, room: u64) -> Result<Self> {
        let own = FLOOR + EXPANSION.saturating_mul(archive.metadata()?.len());
        let most = room.min(own);
        Ok(Self { most, left: most, is_crowded: room < own })
    }

    pub fn spend(&mut self, bytes: u64) -> Result<()> {
        let left = self.left.checked_sub(bytes);
        let why = if self.is_crowded { ", the room that is left for all archives" } else { "" };
        self.left =
            left.with_context(|| format!("it unpacks to over {} MiB{why}", self.most >> 20))?;
        Ok(())
    }
}

/// Gives the file's path if the archive is one compressed file. Only plain files are unpacked.
pub fn unpack(path: &Path, kind: Wrapping, to: &Path, room: &mut u64) -> Result<Option<PathBuf>> {
    let file = File::open(path)?;
    let mut folder = Folder { root: to, allowance: Allowance::new(&file, *room)? };
    let file = BufReader::new(file);
    let unpacked = match kind {
        Wrapping::Zip => folder.zip(file).map(|()| None),
        Wrapping::Tar => folder.stream(file),
        Wrapping::Gzip => folder.stream(flate2::bufread::MultiGzDecoder::new(file)),
        Wrapping::Zstd => folder.stream(zstd::Decoder::with_buffer(file)?),
    };
    // What a refused archive unpacked counts too, or many small ones could take any time.
    *room -= folder.allowance.most - folder.allowance.left;
    unpacked.context("the archive is refused")
}

struct Folder<'a> {
    root: &'a Path,
    allowance: Allowance,
}

impl Folder<'_> {
    fn zip(&mut self, file: BufReader<File>) -> Result<()> {
        let mut zip = zip::ZipArchive::new(file)?;
        let declared = zip.decompressed_size().unwrap_or_default();
        if declared > u128::from(self.allowance.left) {
            return self.allowance.spend(u64::MAX);
        }
        for index in 0..zip.len() {
            let entry = zip.by_index(index)?;
            // Windows has written backslashes, against the standard.
            let name = entry.name()?.replace('\\', "/");
            self.entry(&name, entry.is_file() && !name.ends_with('/'), entry)?;
        }
        Ok(())
    }

    fn stream(&mut self, mut reader: impl Read) -> Result<Option<PathBuf>> {
        let start = start(&mut reader)?;
        let whole = (&start[..]).chain(reader);
        if Wrapping::starting(&start) != Some(Wrapping::Tar) {
            return self.entry("file", true, whole).map(|()| Some(self.root.join("file")));
        }
        // A long name is read into memory before we see its entry.
        let left = std::cell::Cell::new(0);
        let mut tar = tar::Archive::new(Metered { reader: whole, left: &left });
        let mut entries = tar.entries()?;
        loop {
            left.set(1 << 20);
            let Some(entry) = entries.next().transpose()? else { break };
            left.set(u64::MAX);
            if entry.size() > self.allowance.left {
                return self.allowance.spend(u64::MAX).map(|()| None);
            }
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            self.entry(&name, entry.header().entry_type().is_file(), entry)?;
        }
        // The checksum is at the end.
        io::copy(&mut tar.into_inner(), &mut io::sink())?;
        Ok(None)
    }

    fn entry(&mut self, name: &str, is_file: bool, content: impl Read) -> Result<()> {
        let parts = Vec::from_iter(name.split('/').filter(|part| !matches!(*part, "" | ".")));
        let inside = !name.starts_with('/') && parts.iter().all(|part| is_plain_path(part));
        ensure!(inside, "the path {:?} leads out of it", format!("{name:.200}"));
        ensure!(parts.len() <= MAX_PARTS, "a path has over {MAX_PARTS} parts");
        self.allowance.spend(BLOCK)?;
        let mut content = content.take(self.allowance.left + 1);
        let written = match parts.split_last().filter(|_| is_file) {
            Some((file, folders)) => {
                let folder = self.root.join(folders.join("/"));
                if !folder.is_dir() {
                    let new = folder.ancestors().take_while(|above| !above.is_dir()).count();
                    self.allowance.spend(BLOCK * new as u64)?;
                    fs::create_dir_all(&folder)?;
                }
                let mut file =
                    io::BufWriter::with_capacity(64 << 10, File::create(folder.join(file))?);
                io::copy(&mut content, &mut file).and_then(|bytes| {
                    file.into_inner().map_err(io::IntoInnerError::into_error).map(|_| bytes)
                })
            }
            None => io::copy(&mut content, &mut io::sink()),
        };
        let written = written.with_context(|| format!("{name:.200}"))?;
        let spent = self.allowance.spend(written);
        spent.inspect_err(|_| self.allowance.left = 0)
    }
}

struct Metered<'a, R> {
    reader: R,
    left: &'a std::cell::Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.reader.read(buffer)?;
        let left = self.left.get().checked_sub(read as u64);
        self.left.set(left.ok_or_else(|| io::Error::other("a header is over 1 MiB long"))?);
        Ok(read)
    }
}

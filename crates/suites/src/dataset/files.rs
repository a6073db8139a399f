//! Files of rows: parquet, a JSON array, or JSON Lines.

use std::{fs::File, io::Read, panic, path::Path, sync::LazyLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use parquet::{
    column::reader::ColumnReader::ByteArrayColumnReader,
    file::reader::{FileReader, RowGroupReader, SerializedFileReader},
};
use regex::bytes::Regex;
use serde::de::IgnoredAny;
use serde_json::{Value, value::RawValue};

use super::Record;
use crate::bounded;

/// A file is held in memory while it is read.
const MAX_BYTES: u64 = 1 << 30;
/// In one file. Each takes far more memory than its text may.
const MAX_ROWS: usize = 200_000;
/// Parquet can pack any number of values into a few bytes, and all may be one row's.
const MAX_GROUP_VALUES: i64 = 16_000_000;
const DAMAGED: &str = "it is damaged parquet";
const PARQUET: &[u8] = b"PAR1";
/// Best first, for a folder that has a split in several forms.
const EXTENSIONS: [&str; 3] = ["parquet", "jsonl", "json"];

/// By its start, since TOML can begin with `[` too, or else by its name.
pub fn holds_rows(path: &Path) -> bool {
    static START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(PAR1|\u{feff}?\s*(\{|\[\s*[{\]]))").expect("it is ours"));
    let mut start = Vec::new();
    // A pipe can be read only once.
    let read = path.is_file().then(|| File::open(path)?.take(1024).read_to_end(&mut start));
    read.is_some() && START.is_match(&start)
        || EXTENSIONS.iter().any(|extension| has_extension(path, extension))
}

pub fn has_extension(path: impl AsRef<Path>, extension: &str) -> bool {
    path.as_ref().extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Whether a file or folder is named as `test`, `test.parquet` and `test-00000-of-00002` are.
pub fn is_split(name: &str, split: &str) -> bool {
    let name = name.to_lowercase();
    let rest = name.strip_prefix(split);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.') || rest.starts_with("-0"))
}

/// Those of a dataset's files that hold one split, in order.
pub fn of_split(mut paths: Vec<String>, split: &str) -> Result<Vec<String>> {
    paths.sort();
    let saved = paths.iter().any(|path| has_extension(path, "arrow"));
    ensure!(!saved, "it is in Arrow form, which is not read: save it with `to_parquet`");
    paths.retain(|path| EXTENSIONS.iter().any(|extension| has_extension(path, extension)));
    for extension in EXTENSIONS {
        let mut chosen = paths.clone();
        chosen.retain(|path| path.split('/').any(|part| is_split(part, split)));
        chosen.retain(|path| has_extension(path, extension));
        if !chosen.is_empty() {
            return Ok(chosen);
        }
    }
    ensure!(!paths.is_empty(), "it has no suite.toml, task.yaml, or parquet or JSON file");
    paths.truncate(10);
    bail!("it has no file of the split {split:?}, which --split sets, among {}", paths.join(", "))
}

pub fn check_size(bytes: u64) -> Result<()> {
    ensure!(bytes <= MAX_BYTES, "it is over {} MB", MAX_BYTES >> 20);
    Ok(())
}

fn check_rows(rows: usize) -> Result<()> {
    ensure!(rows <= MAX_ROWS, "it has over {MAX_ROWS} rows");
    Ok(())
}

pub fn bytes(path: &Path) -> Result<Vec<u8>> {
    let (file, mut data) = (File::open(path)?, Vec::new());
    check_size(file.metadata()?.len())?;
    file.take(MAX_BYTES + 1).read_to_end(&mut data)?;
    check_size(data.len() as u64)?;
    Ok(data)
}

pub fn refuse_pointer(data: &[u8]) -> Result<()> {
    let is_pointer = data.starts_with(b"version https://git-lfs");
    ensure!(!is_pointer, "it is a Git LFS pointer: run `git lfs pull` for the data");
    Ok(())
}

pub fn text(data: &[u8]) -> Result<&str> {
    refuse_pointer(data)?;
    formats::text(data)
}

/// A patch may carry CRLF on purpose, but not in its first line: there a checkout has added it.
pub fn unix_text(data: &[u8]) -> Result<String> {
    let text = text(data)?;
    let converted = text.split('\n').next().is_some_and(|first| first.ends_with('\r'));
    Ok(if converted { text.replace("\r\n", "\n") } else { text.into() })
}

pub(super) fn read(path: &Path) -> Result<Vec<Record>> {
    let name = path.display().to_string();
    let records = bytes(path).and_then(|data| parse(&name, data.into()));
    records.with_context(|| format!("cannot read {name}"))
}

pub(super) fn parse(name: &str, data: Bytes) -> Result<Vec<Record>> {
    if data.starts_with(PARQUET) {
        // The row reader asserts what a damaged file can break.
        let rows = panic::catch_unwind(|| parquet(name, data));
        return rows.unwrap_or_else(|_| Err(anyhow!("its reader failed").context(DAMAGED)));
    }
    json(name, &data)
}

/// Rows that may be far larger than the file that they come from.
#[derive(Default)]
pub(super) struct Unpacked {
    pub records: Vec<Record>,
    bytes: u64,
}

impl Unpacked {
    pub fn push(&mut self, place: String, row: Value) -> Result<()> {
        let row = Bytes::from(row.to_string().into_bytes().into_boxed_slice());
        self.bytes += row.len() as u64;
        self.records.push(Record { place, row: Ok(row) });
        check_size(self.bytes).context("as JSON").and(check_rows(self.records.len()))
    }
}

fn parquet(name: &str, data: Bytes) -> Result<Vec<Record>> {
    let (file, mut all) = (SerializedFileReader::new(data).context(DAMAGED)?, Unpacked::default());
    for group in 0..file.num_row_groups() {
        check_group(&*file.get_row_group(group).context(DAMAGED)?)?;
    }
    for (row, number) in file.get_row_iter(None).context(DAMAGED)?.zip(1..) {
        all.push(format!("{name}, row {number}"), row.context(DAMAGED)?.to_json_value())?;
    }
    Ok(all.records)
}

/// A row is built whole, and one cell may list the same long string any number of times.
fn check_group(group: &dyn RowGroupReader) -> Result<()> {
    let columns = group.metadata().columns();
    let values = columns.iter().map(|column| column.num_values()).fold(0, i64::saturating_add);
    ensure!(values <= MAX_GROUP_VALUES, "a row group has over {MAX_GROUP_VALUES} values");
    let mut bytes = 0;
    for (at, column) in columns.iter().enumerate() {
        let kind = column.column_descr();
        bytes += column.num_values().max(0) as u64 * kind.type_length().max(0) as u64;
        if kind.max_rep_level() > 0
            && let ByteArrayColumnReader(mut reader) =
                group.get_column_reader(at).context(DAMAGED)?
        {
            let (mut present, mut repeated, mut texts) = Default::default();
            reader
                .read_records(usize::MAX, Some(&mut present), Some(&mut repeated), &mut texts)
                .context(DAMAGED)?;
            bytes += texts.iter().map(|text| text.len() as u64).sum::<u64>();
        }
        check_size(bytes).context("its lists")?;
    }
    Ok(())
}

fn json(name: &str, data: &Bytes) -> Result<Vec<Record>> {
    let text = text(data)?;
    let rows: Vec<&str> = if text.trim_start().starts_with('[') {
        check_rows(serde_json::from_str::<Vec<IgnoredAny>>(text)?.len())?;
        serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().map(RawValue::get).collect()
    } else if let Ok(only) = serde_json::from_str::<&RawValue>(text) {
        vec![only.get()]
    } else {
        text.lines().filter(|line| !line.trim().is_empty()).take(MAX_ROWS + 1).collect()
    };
    check_rows(rows.len())?;
    let (mut line, mut counted) = (1, 0);
    let record = |(row, number): (&str, usize)| {
        let start = row.as_ptr().addr() - text.as_ptr().addr();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let place = format!("{name}, line {line}, row {number}");
        Record { place, row: Ok(data.slice_ref(row.as_bytes())) }
    };
    Ok(rows.into_iter().zip(1..).map(record).collect())
}

pub(super) fn row(json: Bytes) -> Result<Value> {
    // The parser counts lines from the row's start, which would mislead.
    let damaged = |error: serde_json::Error| {
        anyhow!("it is not JSON: {}", error.to_string().replace(" line 1 column", " column"))
    };
    bounded::json(str::from_utf8(&json)?)
        .map_err(|error| error.downcast().map_or_else(|other| other, damaged))
}

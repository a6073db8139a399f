//! The table of tasks, as it is published or as a spreadsheet saves it again.

use anyhow::{Context, Result, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};

use crate::dataset::{Record, files};

const COLUMNS: [&str; 5] = ["task_id", "repo_name", "current_sha", "target_sha", "test_gap"];
const SEPARATORS: &[u8] = b",;\t|";
/// How many rows of titles may stand above the header.
const TITLES: usize = 50;
/// All of it may be one row of empty cells.
const MAX_BYTES: usize = 16 << 20;

pub(in crate::dataset) fn parse(name: &str, data: &[u8]) -> Result<Vec<Record>> {
    ensure!(data.len() <= MAX_BYTES, "it is over {} MB", MAX_BYTES >> 20);
    // The reader counts lines by their feeds, and passes over empty ones unseen.
    let text = files::text(data)?.replace("\r\n", "\n").replace('\r', "\n");
    let columns = |row: &StringRecord| {
        Vec::from_iter(row.iter().map(|name| name.to_lowercase().replace([' ', '-'], "_")))
    };
    let start = |&separator: &u8| {
        let mut reader = ReaderBuilder::new();
        reader.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
        let mut rows = reader.from_reader(text.as_bytes()).into_records();
        let mut first = rows.by_ref().take(TITLES).flatten().map(|row| columns(&row));
        let header = first.find(|header| header.iter().any(|name| name == COLUMNS[0]))?;
        Some((header, rows))
    };
    let (header, rows) = (SEPARATORS.iter().find_map(start))
        .with_context(|| format!("it has no header with the columns {}", COLUMNS.join(", ")))?;
    for column in COLUMNS {
        let count = header.iter().filter(|name| *name == column).count();
        ensure!(count == 1, "its header must have {column} once, and has it {count} times");
    }

    let mut all = files::Unpacked::default();
    for row in rows {
        let row = row?;
        let position = row.position().context("a row has no position")?;
        let empty = text.bytes().skip(position.byte() as usize).take_while(|byte| *byte == b'\n');
        let place = format!("{name}, line {}", position.line() as usize + empty.count());
        if row.iter().any(|cell| !cell.is_empty()) && columns(&row) != header {
            let cells = header.iter().cloned().zip(row.iter().map(str::to_owned));
            all.push(place, cells.collect())?;
        }
    }
    Ok(all.records)
}

//! Keeps what the model sees short, and says what was left out.

use std::time::Duration;

use sandbox::{End, Output};

pub const MAX_LINES: usize = 100;
const MAX_BYTES: usize = 16 << 10;
const MAX_LINE_BYTES: usize = 400;

const RESTARTED: &str = "Every process was stopped and the shell is new. Files are as they were.";

/// What a command printed, how it ended, and the folder that it moved to.
pub fn describe(ran: &Output, time: Duration, moved: Option<&str>) -> String {
    let printed = bound(&[&ran.head[..], &ran.tail].concat(), ran.dropped);
    let ending = match ran.end {
        End::Exited(0) => printed.trim().is_empty().then(|| "It succeeded, with no output.".into()),
        End::Exited(status) => Some(format!("Exit status {status}.")),
        End::TimedOut => Some(format!(
            "It ran out of time after {:.0} s. {RESTARTED} Do less in one command.",
            time.as_secs_f64().ceil(),
        )),
        End::Flooded => Some(format!("It printed far too much. {RESTARTED} Print less.")),
        End::ShellGone => Some(format!("The shell ended. {RESTARTED} Avoid exit and set -e.")),
    };
    let memory = ran.out_of_memory.then(|| "A process ran out of memory and was killed.".into());
    let folder = moved.map(|folder| format!("The shell is in {}", clip(folder.as_bytes())));
    let notes = [ending, memory, folder].into_iter().flatten().map(|note| format!("[{note}]"));
    let printed = Some(printed.trim_end_matches('\n').to_owned()).filter(|text| !text.is_empty());
    Vec::from_iter(printed.into_iter().chain(notes)).join("\n")
}

/// The start and end of `bytes`, from whose middle `dropped` bytes are missing already.
pub fn bound(bytes: &[u8], dropped: u64) -> String {
    let lines = || bytes.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::len);
    if bytes.len() <= MAX_BYTES && lines().count() <= MAX_LINES {
        return String::from_utf8_lossy(bytes).into_owned();
    }
    let head = lines().take(MAX_LINES / 2 - 1).sum::<usize>().min(MAX_BYTES / 2);
    let tail = lines().rev().take(MAX_LINES / 2).sum::<usize>().min(MAX_BYTES / 2);
    let left_out = (bytes.len() - head - tail) as u64 + dropped;
    format!(
        "{}\n[{left_out} bytes left out. To see them, filter the output or take it in parts.]\n{}",
        String::from_utf8_lossy(&bytes[..head]).trim_end_matches('\n'),
        String::from_utf8_lossy(&bytes[bytes.len() - tail..]),
    )
}

/// One line, without its ending.
pub fn clip(line: &[u8]) -> String {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    match line.split_at_checked(MAX_LINE_BYTES).filter(|(_, rest)| !rest.is_empty()) {
        Some((start, rest)) => {
            format!("{} [{} more bytes]", String::from_utf8_lossy(start), rest.len())
        }
        None => String::from_utf8_lossy(line).into_owned(),
    }
}

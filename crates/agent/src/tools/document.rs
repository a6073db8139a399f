//! A file as lines of bytes, so that an edit changes nothing outside its range.

use std::ops::Range;

use super::output::clip;

/// A window of the default size never comes near this.
const MAX_WINDOW_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Document(pub Vec<u8>);

impl Document {
    /// Each with its own ending.
    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split_inclusive(|&byte| byte == b'\n')
    }

    /// The lines in a range that counts from 0, with numbers that count from 1.
    pub fn numbered(&self, range: Range<usize>) -> String {
        let lines = self.lines().zip(1..).take(range.end).skip(range.start);
        Vec::from_iter(lines.map(|(line, number)| numbered(number, line))).join("\n")
    }

    /// Where a window starts that should start at `top`, but must be as full as it can.
    pub fn clamp(&self, top: usize, size: usize) -> usize {
        top.min(self.lines().count().saturating_sub(size))
    }

    pub fn window(&self, name: &str, top: usize, size: usize) -> String {
        let length = self.lines().count();
        if length == 0 {
            return format!("[{name} is empty]");
        }
        let fitting =
            self.lines().zip(1..).skip(top).take(size).scan(0, |bytes, (line, number)| {
                *bytes += numbered(number, line).len() + 1;
                (*bytes <= MAX_WINDOW_BYTES).then_some(())
            });
        let end = top + fitting.count();
        let cut = if end - top < size && end < length { "\n[Use bash to see more.]" } else { "" };
        let lines = self.numbered(top..end);
        format!("[{name}: lines {} to {end} of {length}]\n{lines}{cut}", top + 1)
    }

    /// Puts `text` in place of lines `start` to `end`, with the line endings found there.
    pub fn replaced(&self, (start, end): (usize, usize), text: &str) -> Result<Self, String> {
        let lines: Vec<_> = self.lines().collect();
        let length = lines.len();
        if !(1..=length + 1).contains(&start) || !(start - 1..=length.max(start)).contains(&end) {
            return Err(format!(
                "Nothing was changed: {start} to {end} is not a range of this file, whose last \
                 line is {length}. To add lines after it, set start to {} and end to {length}.",
                length + 1,
            ));
        }
        let (before, after) = (&lines[..start - 1], &lines[end.min(length)..]);
        let nearest = lines.iter().take(start).rfind(|line| line.ends_with(b"\n"));
        let ending =
            if nearest.is_some_and(|line| line.ends_with(b"\r\n")) { "\r\n" } else { "\n" };
        let mut new: String = text.lines().flat_map(|line| [line, ending]).collect();
        let unended = lines.last().is_some_and(|line| !line.ends_with(b"\n"));
        if unended && after.is_empty() && !new.is_empty() {
            new.truncate(new.len() - ending.len());
            if before.len() == length {
                new.insert_str(0, ending);
            }
        }
        Ok(Self([before, &[new.as_bytes()], after].concat().concat()))
    }
}

pub fn numbered(number: usize, line: &[u8]) -> String {
    format!("{number}:{}", clip(line))
}

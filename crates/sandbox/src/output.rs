use std::collections::VecDeque;

/// How a command ended. After any but `Exited`, every process is gone and the shell is new.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    TimedOut,
    /// It was stopped for printing too much.
    Flooded,
    /// It ended the shell, or something killed the shell.
    ShellGone,
}

/// The start and end of what a command printed, standard error included.
#[derive(Clone, Debug)]
pub struct Output {
    pub head: Vec<u8>,
    /// How many bytes lay between `head` and `tail`.
    pub dropped: u64,
    pub tail: Vec<u8>,
    pub end: End,
    /// The memory limit killed a process.
    pub out_of_memory: bool,
}

/// Why a file did not come out of a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unread {
    #[error("there is no such file")]
    Missing,
    #[error("reading it was cut short")]
    Stopped,
    #[error("it is over {} MB", .0 >> 20)]
    Over(usize),
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.end == End::Exited(0)
    }

    /// The exact bytes, unless some were dropped.
    pub fn whole(mut self) -> Option<Vec<u8>> {
        self.head.append(&mut self.tail);
        (self.dropped == 0).then_some(self.head)
    }

    /// What a command printed of a file, when `most` bytes were kept.
    pub fn file(self, most: usize) -> Result<Vec<u8>, Unread> {
        let end = self.end;
        let whole = self.whole().ok_or(Unread::Over(most))?;
        match end {
            End::Exited(0) => Ok(whole),
            End::Exited(1) => Err(Unread::Missing),
            _ => Err(Unread::Stopped),
        }
    }

    /// For a model or a screen.
    pub fn text(&self) -> String {
        let gap = match self.dropped {
            0 => String::new(),
            dropped => format!("\n[{dropped} bytes dropped]\n"),
        };
        String::from_utf8_lossy(&[&self.head, gap.as_bytes(), &self.tail].concat()).into_owned()
    }
}

/// Holds at most `keep` bytes, however many are pushed.
pub(crate) struct Capture {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    pub dropped: u64,
}

impl Capture {
    pub fn new(keep: usize) -> Self {
        Self { half: keep.div_ceil(2), head: Vec::new(), tail: VecDeque::new(), dropped: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    pub fn finish(self, end: End) -> Output {
        let Self { head, tail, dropped, .. } = self;
        Output { head, dropped, tail: tail.into(), end, out_of_memory: false }
    }
}

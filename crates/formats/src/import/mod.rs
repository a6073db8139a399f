//! Reads other tools' results, from files, folders and archives.
//!
//! `scan` lists the work, and threads take it a unit at a time. Each trial's bulk is handed over as
//! soon as it is read. `join` then sorts what is left, which is small, into runs.

mod archive;
mod atif;
mod bundle;
pub(crate) mod document;
mod harbor;
mod inspect;
mod join;
mod mini;
mod recognise;
mod scan;
mod swe_agent;
mod swe_bench;
mod swe_ci;
mod together;
mod transcript;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, PoisonError},
    thread,
};

use anyhow::{Result, ensure};
use domain::{Bulk, Played, Protocol, Run, RunSpec};
use serde::Serialize;

pub(crate) use document::Document;
use scan::{Kind, Spot, Unit};
pub(crate) use transcript::Transcript;

/// Bytes of files that are being read at once. A larger file is read alone.
const IN_FLIGHT: u64 = 48 << 20;
const MAX_PIECES: usize = 200_000;
const NO_VERDICT: &str = "the files hold no verdict";

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub file_bytes: u64,
    /// For all archives together.
    pub unpacked_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { file_bytes: 512 << 20, unpacked_bytes: 64 << 30 }
    }
}

/// A file or folder to read, and what messages and run names call it.
pub struct Input {
    pub path: PathBuf,
    pub shown: PathBuf,
}

pub struct Found {
    pub runs: Vec<FoundRun>,
    pub damaged: Vec<Damage>,
    /// Files that are in none of the formats, and links.
    pub passed_over: usize,
}

pub struct FoundRun {
    /// Its suite is the one for its kind of file.
    pub spec: RunSpec,
    /// The suite that a bundle names.
    pub suite: Option<String>,
    pub trials: Vec<Played>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Damage {
    pub file: String,
    pub cause: String,
}

/// An error that ends the import. Any other is the fault of one file.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Halt(pub String);

/// Takes a trial's bulk, and leaves in the trial what stands for it. Many threads call it.
pub type Keep<'a> = &'a (dyn Fn(&mut Played, Bulk) -> Result<()> + Sync);

pub fn read(inputs: &[Input], limits: Limits, keep: Keep) -> Result<Found> {
    let mut scan = scan::Scan::new(limits);
    inputs
        .iter()
        .try_for_each(|input| scan.input(input))
        .map_err(|why| Halt(format!("{why:#}")))?;
    let (damaged, passed_over) = (std::mem::take(&mut scan.damaged), scan.passed_over);
    let state =
        State { room: scan.room, units: scan.units(), damaged, passed_over, ..State::default() };
    let reading = Reading { limits, keep, state: Mutex::new(state), freed: Condvar::new() };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| reading.work());
        }
    });
    let State { pieces, mut damaged, passed_over, halt, .. } =
        reading.state.into_inner().unwrap_or_else(PoisonError::into_inner);
    if let Some(halt) = halt {
        return Err(halt);
    }
    damaged.sort();
    Ok(Found {
        runs: join::runs(pieces).map_err(|why| Halt(why.to_string()))?,
        damaged,
        passed_over,
    })
}

/// What one file says of one trial.
struct Piece {
    kind: Says,
    /// The folder of its experiment.
    home: PathBuf,
    path: PathBuf,
    /// It lies beside a file that was named, and only adds to that one.
    aside: bool,
    label: Arc<Label>,
    played: Played,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Says {
    Trial,
    Damaged,
    Patch,
    /// A verdict with its tests.
    Report,
    /// One verdict from a list.
    Verdict,
    /// The same, from a list that leaves out the tasks which are not resolved.
    Resolved,
}

/// What the trials of one run have in common.
#[derive(Clone, Debug, Default)]
struct Label {
    tool: &'static str,
    /// Names the suite that holds such runs, unless one has their tasks.
    family: &'static str,
    benchmark: Option<String>,
    protocol: Protocol,
    agent: Option<String>,
    model: Option<String>,
    /// A bundle's run, and how many trials it had.
    bundle: Option<(Box<Run>, usize)>,
}

struct Reading<'a> {
    limits: Limits,
    keep: Keep<'a>,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    /// The next is the last.
    units: Vec<Unit>,
    in_flight: u64,
    /// About how many bytes `pieces` take.
    held: u64,
    /// What archives and logs may still expand to.
    room: u64,
    pieces: Vec<Piece>,
    damaged: Vec<Damage>,
    passed_over: usize,
    halt: Option<anyhow::Error>,
}

/// Gives a unit's bytes back, even in a panic, which the other threads would otherwise wait out.
struct Flight<'a>(&'a Reading<'a>, u64);

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        self.0.state().in_flight -= self.1;
        self.0.freed.notify_all();
    }
}

impl Reading<'_> {
    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        while let Some(unit) = self.next() {
            let _flight = Flight(self, unit.bytes);
            let read = match unit.kind {
                Kind::File => recognise::read(self, &unit),
                Kind::Inspect => inspect::read_archive(self, &unit),
                Kind::Evolution => swe_ci::read_folder(self, &unit),
                Kind::Harbor { interactive } => harbor::read(self, &unit, interactive),
            };
            if let Err(error) = read.or_else(|error| self.damage(&unit, unit.trial(), error)) {
                self.state().halt.get_or_insert(error);
            }
        }
    }

    /// For what a log expands to in memory.
    fn spend(&self, bytes: u64) -> Result<()> {
        let (mut state, most) = (self.state(), self.limits.unpacked_bytes >> 20);
        let left = state.room.checked_sub(bytes);
        state.room = left.ok_or_else(|| Halt(format!("the files expand to over {most} MiB")))?;
        Ok(())
    }

    fn next(&self) -> Option<Unit> {
        let full = |state: &mut State| {
            let bytes = state.units.last().map_or(0, |unit| unit.bytes);
            state.in_flight > 0 && state.in_flight + bytes > IN_FLIGHT
        };
        let mut state = self.freed.wait_while(self.state(), full).ok()?;
        let unit = state.units.pop().filter(|_| state.halt.is_none())?;
        state.in_flight += unit.bytes;
        Some(unit)
    }

    fn add(&self, unit: &Unit, head: Head, mut played: Played, bulk: Bulk) -> Result<()> {
        let task = &mut played.trial.task;
        *task = task.trim().replace(char::is_control, " ");
        ensure!(!task.is_empty() && task.len() <= 300, "a task's name must have 1 to 300 bytes");
        (self.keep)(&mut played, bulk)?;
        let held = serde_json::to_vec(&(&played, &head.label.bundle))?.len() as u64;
        let (Head { kind, home, label }, mut state) = (head, self.state());
        state.held += held;
        if state.pieces.len() == MAX_PIECES || state.held > 2 * self.limits.file_bytes {
            let most = "these are too many trials and test results for one import: split it";
            return Err(Halt(most.into()).into());
        }
        let (path, aside) = (unit.spot.shown.clone(), unit.aside);
        state.pieces.push(Piece { kind, home, path, aside, label, played });
        Ok(())
    }

    /// Lists a file. If it stood for a `trial`, that is left unscored.
    fn damage(
        &self,
        unit: &Unit,
        trial: Option<(String, Head)>,
        error: anyhow::Error,
    ) -> Result<()> {
        // It is not this file's fault, so what was said of the file is left off.
        let error = match error.downcast::<Halt>() {
            Ok(halt) => return Err(halt.into()),
            Err(error) => error,
        };
        let cause = format!("{:.500}", format!("{error:#}"));
        self.state().damaged.push(Damage::new(&unit.spot, &cause));
        let Some((task, head)) = trial else { return Ok(()) };
        let task = Some(task.trim()).filter(|task| !task.is_empty()).unwrap_or("?");
        let mut played = Played::new(&task[..task.floor_char_boundary(300)]);
        played.leave_unscored(format!("{} is damaged: {cause}", name(&unit.spot.shown)));
        self.add(unit, head, played, Bulk::default())
    }
}

/// The part of a [`Piece`] that its reader gives.
#[derive(Clone)]
struct Head {
    kind: Says,
    home: PathBuf,
    label: Arc<Label>,
}

impl Head {
    fn new(kind: Says, home: impl Into<PathBuf>, mut label: Label) -> Self {
        let names = [&mut label.benchmark, &mut label.agent, &mut label.model];
        names.into_iter().flatten().for_each(|name| *name = short(name));
        Self { kind, home: home.into(), label: Arc::new(label) }
    }
}

impl Damage {
    fn new(spot: &Spot, cause: &str) -> Self {
        Self { file: spot.shown.to_string_lossy().into(), cause: cause.into() }
    }
}

/// A name that is fit for a row.
pub fn short(name: &str) -> String {
    format!("{:.100}", name.trim()).replace(char::is_control, " ")
}

/// The last part of a path.
fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

//! The line of runs: why each waits, and what its owner may do with it.

use serde::{Deserialize, Serialize};
use strum::Display;
use utoipa::ToSchema;

use crate::{Coverage, Pause, Run, RunId, RunSpec, RunState, Timestamp, WorkerId};

/// A run that has not ended.
#[derive(Clone, Debug, PartialEq)]
pub struct OpenRun {
    pub run: Run,
    pub load: Load,
    /// A command line has the run to itself.
    pub reserved: bool,
}

/// A run's trials at this moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Load {
    pub total: u32,
    pub ended: u32,
    pub playing: u32,
    /// Those that rest after a fault of ours, before they are tried again.
    pub resting: u32,
    /// Spent so far. `None` is unknown.
    pub cost: Option<f64>,
    pub tokens: Option<u64>,
}

impl Load {
    pub fn waiting(&self) -> u32 {
        self.total - self.ended - self.playing
    }
}

impl OpenRun {
    /// Whether it has a trial that needs only a free slot on the server.
    pub fn is_in_line(&self) -> bool {
        matches!(self.run.state, RunState::Queued | RunState::Running)
            && !self.reserved
            && self.load.waiting() > self.load.resting
    }

    /// Why some of its trials are not being played. `blocked` is why no worker takes any.
    fn wait(&self, position: Option<u32>, blocked: Option<&str>) -> Option<String> {
        let Load { playing, resting, .. } = self.load;
        Some(match (&self.run.state, blocked, position) {
            (RunState::AwaitingApproval, ..) => "Waits for an admin's approval".into(),
            (RunState::Paused(pause), ..) if playing > 0 => {
                format!("Pausing when the phases in flight end, because {pause}")
            }
            (RunState::Paused(pause), ..) => format!("Paused because {pause}"),
            _ if self.load.waiting() == 0 => return None,
            (_, Some(why), _) => format!("No trial can start: {why}"),
            _ if self.load.waiting() == resting => "A fault of ours is retried shortly".into(),
            (.., None) => "Played by the operator's command line, outside the line".into(),
            (.., Some(1)) => "Takes the next free slot".into(),
            (.., Some(2)) => "Waits for a free slot, behind 1 run".into(),
            (.., Some(place)) => format!("Waits for a free slot, behind {} runs", place - 1),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Pause,
    Resume,
    Retry,
    Cancel,
}

impl Action {
    /// A cancelled run stays so: its phases in flight were cut short, and would be played afresh.
    pub fn applies(self, state: &RunState, coverage: Coverage) -> bool {
        use RunState::{Finished, Paused, Queued, Running};
        match self {
            Self::Pause => {
                matches!(state, Queued | Running | Paused(Pause::Outage(_) | Pause::SpendingCap))
            }
            Self::Resume => matches!(state, Paused(pause) if *pause != Pause::SpendingCap),
            Self::Retry => coverage.unscored > 0 && matches!(state, Queued | Running | Finished),
            Self::Cancel => state.is_open(),
        }
    }

    /// Why it does not apply.
    pub fn objection(self, state: &RunState) -> String {
        match (self, state) {
            (_, RunState::Paused(pause)) => format!("The run is paused because {pause}."),
            (Self::Retry, RunState::Queued | RunState::Running | RunState::Finished) => {
                "The run has no unscored trial.".into()
            }
            _ => format!("The run is {state}, so there is nothing to {self}."),
        }
    }
}

/// What one payer's runs used on one day, deleted runs included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DayUsage {
    /// In UTC.
    pub day: String,
    /// `None` is the operator: the command line and the admins.
    pub submitter: Option<String>,
    pub requests: u64,
    /// Those that `cost` leaves out, for want of prices or token counts.
    pub unpriced_requests: u64,
    pub tokens: u64,
    pub cost: f64,
}

/// The line as one reader may see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Queue {
    pub runs: Vec<Place>,
    /// The offset of the next page, if there is one.
    pub next: Option<u32>,
    pub workers: Vec<WorkerStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Place {
    /// 1 takes the next free slot. `None` for a run that wants no slot now.
    pub position: Option<u32>,
    /// Trials being played.
    pub playing: u32,
    /// Why some of its trials are not.
    pub wait: Option<String>,
    /// `None` for another's private run.
    pub run: Option<QueuedRun>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct QueuedRun {
    pub id: RunId,
    pub name: String,
    pub suite: String,
    /// `None` for the operator's command line.
    pub submitter: Option<String>,
    #[serde(flatten)]
    pub state: RunState,
    pub trials: Load,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WorkerStatus {
    pub id: WorkerId,
    pub heartbeat: Timestamp,
    /// Why it takes no trials.
    pub waiting: Option<String>,
    pub playing: u32,
}

/// Why no trial can start, from each live worker's reason to wait.
pub fn why_idle<'a>(reasons: impl Iterator<Item = Option<&'a str>>) -> Option<String> {
    let reasons: Vec<_> = reasons.collect::<Option<_>>()?;
    Some(
        reasons
            .into_iter()
            .next()
            .unwrap_or("no worker is running. `longhaul serve` starts one")
            .into(),
    )
}

impl Queue {
    const PAGE: u32 = 100;

    pub fn page(
        mut places: impl Iterator<Item = Place>,
        offset: u32,
        workers: Vec<WorkerStatus>,
    ) -> Self {
        let runs = places.by_ref().skip(offset as usize).take(Self::PAGE as usize).collect();
        Self { runs, next: places.next().map(|_| offset + Self::PAGE), workers }
    }
}

/// `line` has those in line first. A run that is not `visible` shows only if it holds or wants a slot.
pub fn places_in_line(
    line: Vec<OpenRun>,
    blocked: Option<&str>,
    visible: impl Fn(&Run) -> bool,
) -> impl Iterator<Item = Place> {
    line.into_iter().zip(1..).filter_map(move |(open, position)| {
        let position = open.is_in_line().then_some(position);
        let (wait, OpenRun { run, load, .. }) = (open.wait(position, blocked), open);
        let place = Place { position, playing: load.playing, wait, run: None };
        if visible(&run) {
            let (Run { id, spec, state, .. }, trials) = (run, load);
            let RunSpec { name, suite, submitter, .. } = spec;
            return Some(Place {
                run: Some(QueuedRun { id, name, suite, submitter, state, trials }),
                ..place
            });
        }
        match position {
            Some(_) => Some(place),
            None => (load.playing > 0).then_some(Place { wait: None, ..place }),
        }
    })
}

//! A value by round or by step budget, one line for each subject.

use domain::Turns;
use plotters::{prelude::*, style::text_anchor::HPos};

use super::{
    Figure, Paint, Subject, best,
    paint::MUTED,
    plot::{LINE, Plot, TOP, WIDTH, room, span},
};
use crate::format;

const BOTTOM: i32 = 280;
const LETTERS: usize = 20;
/// How many lines of a crowded chart are bold and named, baselines aside.
const NAMED: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Change,
    RegressionFree,
    /// Each point is this many replies after the last.
    Resolved {
        stride: u32,
    },
}

#[derive(Clone)]
pub struct Curve {
    pub subject: Subject,
    /// From round 1.
    pub values: Vec<f64>,
}

/// `runs` come best first. The axis ends where the last of them stops rising.
pub fn by_replies(runs: &[(Subject, &Turns)]) -> Figure {
    let longest = runs.iter().filter_map(|(_, turns)| turns.resolved.keys().last()).max();
    let longest = longest.map_or(0, |&replies| replies as u32).max(5);
    let mut strides = (0..9).flat_map(|power| [1, 2, 5].map(|step| step * 10u32.pow(power)));
    let stride = strides.find(|&stride| longest.div_ceil(stride) <= 50).unwrap_or(longest);
    let points = longest.div_ceil(stride);
    let curve = |(subject, turns): &(Subject, &Turns)| Curve {
        subject: subject.clone(),
        values: (1..=points).map(|at| turns.resolved_within((at * stride).into())).collect(),
    };
    by_round(Measure::Resolved { stride }, "Run", &Vec::from_iter(runs.iter().map(curve)), points)
}

/// `curves` come best first. `noun` says what their subjects are.
pub fn by_round(measure: Measure, noun: &str, curves: &[Curve], rounds: u32) -> Figure {
    let (title, about, start, write): (_, _, _, fn(f64) -> String) = match measure {
        Measure::Change => (
            "Normalized change by round",
            "0 is the base and 1 closes the gap. Below 0, tests that passed were lost.",
            0.0,
            format::score,
        ),
        Measure::RegressionFree => (
            "Still free of regressions",
            "The share of tasks in which no passing test has broken yet.",
            1.0,
            format::percent,
        ),
        Measure::Resolved { .. } => (
            "Resolved against step budget",
            "The share of trials that ended resolved within so many model replies.",
            0.0,
            format::percent,
        ),
    };
    let (axis, unit, stride) = match measure {
        Measure::Resolved { stride } => ("Model replies", "Reply", stride),
        Measure::Change | Measure::RegressionFree => ("Round", "Round", 1),
    };
    let name = |round: u32| (round * stride).to_string();
    if curves.is_empty() {
        return Figure::empty(title, "There is nothing to draw yet.");
    }
    let (curves, cut) = best(curves);
    let y = span(curves.iter().flat_map(|curve| &curve.values).copied().chain([start]));
    let edge = WIDTH - 24 - room(curves.iter().map(|curve| &curve.subject), LETTERS);
    let mut plot = Plot::new(0.0..f64::from(rounds), y, 42..edge, BOTTOM);
    let ticks = (0..=rounds).step_by(rounds.div_ceil(10) as usize);
    plot.x_axis(axis, ticks.map(|round| (f64::from(round), name(round))));
    plot.y_axis(write);

    let (baselines, models): (Vec<_>, Vec<_>) =
        (0..curves.len()).partition(|&at| curves[at].subject.paint == Paint::Baseline);
    let most = if curves.len() <= 2 * NAMED { curves.len() } else { NAMED };
    let named = Vec::from_iter(models.into_iter().take(most).chain(baselines.into_iter().take(4)));
    for round in 1..=rounds {
        let values = named.iter().filter_map(|&at| {
            let Curve { subject, values } = &curves[at];
            Some(format!(" · {} {}", subject.name, write(*values.get(round as usize - 1)?)))
        });
        let [left, right] = [-0.5, 0.5].map(|side| plot.at(f64::from(round) + side, 0.0).0);
        plot.hover(None, &format!("{unit} {}{}", name(round), String::from_iter(values)), |plot| {
            let corners = [(left, TOP), (right.min(edge), BOTTOM)];
            plot.draw(Rectangle::new(corners, MUTED.mix(0.001).filled()));
        });
    }

    let last = |curve: &Curve| curve.values.last().copied().unwrap_or(start);
    let labels = spread(named.iter().map(|&at| (plot.at(0.0, last(&curves[at])).1, at)).collect());
    let faint = (0..curves.len()).filter(|at| !named.contains(at)).map(|at| (None, at));
    for (label, at) in faint.chain(labels.into_iter().map(|(y, at)| (Some(y), at))) {
        let curve @ Curve { subject, values } = &curves[at];
        let points = (0..).zip([&start].into_iter().chain(values));
        let points = points.map(|(round, &value)| plot.at(f64::from(round), value)).collect();
        let end = format!("{} {}", unit.to_lowercase(), name(values.len() as u32));
        let tip = format!("{} · {} after {end}", subject.name, write(last(curve)));
        plot.hover(Some(&subject.href), &tip, |plot| {
            plot.line(points, subject.paint, label.is_some());
            if let Some(y) = label {
                plot.dot((edge + 10, y), 4, subject.paint);
                plot.name((edge + 18, y), HPos::Left, subject, LETTERS);
            }
        });
    }

    let row = |Curve { subject, values }: &Curve| {
        let cell = |round| format::known(values.get(round).copied(), write);
        (subject.clone(), (0..rounds as usize).map(cell).collect())
    };
    Figure {
        title,
        about: format!("{about}{cut}"),
        svg: Some(plot.finish(title, BOTTOM + 38)),
        columns: [noun.into()].into_iter().chain((1..=rounds).map(name)).collect(),
        rows: curves.iter().map(row).collect(),
    }
}

/// Moves labels apart until each has a line to itself.
fn spread(mut labels: Vec<(i32, usize)>) -> Vec<(i32, usize)> {
    labels.sort();
    let (mut ceiling, mut floor) = (TOP, BOTTOM);
    for (y, _) in &mut labels {
        *y = ceiling.max(*y);
        ceiling = *y + LINE;
    }
    for (y, _) in labels.iter_mut().rev() {
        *y = floor.min(*y);
        floor = *y - LINE;
    }
    labels
}

//! How runs stand by score alone, as γ and cost vary.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{EPSILON, GAMMA_RANGE, evoscore, weights};

/// The EvoScore of each curve. All have the same number of rounds.
pub fn evoscores<'a>(curves: impl IntoIterator<Item = &'a [f64]>, gamma: f64) -> Vec<f64> {
    let mut curves = curves.into_iter().peekable();
    let weights = weights(gamma, curves.peek().map_or(0, |curve| curve.len()));
    curves.map(|curve| crate::score::weigh(curve, &weights)).collect()
}

/// Indices from the best score down. Equal scores keep their order.
pub fn best_first(scores: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..scores.len());
    order.sort_by_key(|&index| Reverse((scores[index] / EPSILON).round() as i64));
    order
}

/// Each curve's place by score, from 0 for the best.
pub fn places(curves: &[&[f64]], gamma: f64) -> Vec<usize> {
    let mut places = vec![0; curves.len()];
    let order = best_first(&evoscores(curves.iter().copied(), gamma));
    order.into_iter().enumerate().for_each(|(place, index)| places[index] = place);
    places
}

/// The γ between `low` and `high` at which `a`, behind at `low` and ahead at `high`, passes `b`.
pub fn overtaking(a: &[f64], b: &[f64], mut low: f64, mut high: f64) -> f64 {
    for _ in 0..20 {
        let middle = low.midpoint(high);
        if evoscore(a, middle) > evoscore(b, middle) { high = middle } else { low = middle }
    }
    high
}

/// Which γ favours a run, against the others on its board.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, utoipa::ToSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Horizon {
    ShortTerm,
    Balanced,
    LongTerm,
}

/// A run leans one way when it moves by a tenth of the board, and by one place at least.
pub fn horizons(curves: &[&[f64]]) -> Vec<Horizon> {
    let enough = (curves.len() / 10).max(1);
    let [early, late] = [GAMMA_RANGE.start(), GAMMA_RANGE.end()].map(|&end| places(curves, end));
    let horizon = |(early, late): (usize, usize)| match () {
        () if late + enough <= early => Horizon::LongTerm,
        () if early + enough <= late => Horizon::ShortTerm,
        () => Horizon::Balanced,
    };
    early.into_iter().zip(late).map(horizon).collect()
}

/// Of `(cost, score)` points, those that no other beats on one and matches on the other.
/// Their indices, cheapest first.
pub fn frontier(points: &[(f64, f64)]) -> Vec<usize> {
    let dominates = |a: (f64, f64), b: (f64, f64)| a != b && a.0 <= b.0 && a.1 >= b.1;
    let mut kept = Vec::from_iter(0..points.len());
    kept.retain(|&index| !points.iter().any(|&other| dominates(other, points[index])));
    kept.sort_by(|&a, &b| points[a].0.total_cmp(&points[b].0));
    kept
}

//! How sure a mean over tasks is.

use serde::{Deserialize, Serialize};

use crate::Protocol;

/// With fewer tasks no interval is given, and no run is said to beat another.
pub const MIN_TASKS: usize = 5;

/// Scores that are closer than this differ only by rounding.
pub(crate) const EPSILON: f64 = 1e-9;

/// A mean over tasks, with its 95% Student's t interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Estimate {
    pub mean: f64,
    /// Half the interval's width. `None` with fewer than [`MIN_TASKS`] tasks.
    pub margin: Option<f64>,
}

impl Estimate {
    /// From one value for each task. `None` with no task.
    pub fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let values = Vec::from_iter(values);
        let (tasks, n) = (values.len(), values.len() as f64);
        let mean = sum(&values, |value| value) / n;
        let margin = (tasks >= MIN_TASKS).then(|| {
            let variance = sum(&values, |value| (value - mean).powi(2)) / (n - 1.0);
            critical_t(n - 1.0) * (variance / n).sqrt()
        });
        (tasks > 0).then_some(Self { mean, margin })
    }

    /// Whether the whole interval lies above zero. Of a difference, this is the paired t-test.
    fn is_positive(self) -> bool {
        self.margin.is_some_and(|margin| self.mean - margin > EPSILON)
    }

    /// The ends of a score's interval, within the range that a score can have.
    pub fn bounds(self) -> Option<(f64, f64)> {
        self.margin.map(|margin| ((self.mean - margin).max(-1.0), (self.mean + margin).min(1.0)))
    }
}

/// In lanes that the processor adds side by side, since a large board takes a million such sums.
fn sum(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let ((rows, rest), mut lanes) = (values.as_chunks::<8>(), [0.0; 8]);
    for row in rows {
        lanes.iter_mut().zip(row).for_each(|(lane, &value)| *lane += term(value));
    }
    lanes.into_iter().chain(rest.iter().map(|&value| term(value))).sum()
}

impl Protocol {
    /// Whether a run beats another, from its lead on each task.
    pub fn beats(self, leads: impl ExactSizeIterator<Item = f64> + Clone) -> bool {
        let count = |sign: f64| leads.clone().filter(|lead| lead * sign > EPSILON).count();
        Estimate::of(leads.clone()).is_some_and(Estimate::is_positive)
            // On scores of 0 or 1, the t-test is too sure of a handful of wins.
            && (self == Self::Evolution || sign_test(count(1.0), count(-1.0)) < 0.05)
    }

    /// Whether the intervals alone show that [`Self::beats`] holds, which spares most of a board's
    /// tests. A difference's margin is at most the sum of both margins.
    pub(crate) fn outclasses(self, a: Estimate, b: Estimate) -> bool {
        let margin = a.margin.zip(b.margin).map(|(a, b)| a + b);
        self == Self::Evolution && Estimate { mean: a.mean - b.mean, margin }.is_positive()
    }

    /// The ends of the 95% interval of a run's headline score.
    pub fn bounds(self, score: Estimate, tasks: usize) -> Option<(f64, f64)> {
        match self {
            Self::Evolution => score.bounds(),
            Self::Issue | Self::Interactive => {
                (tasks >= MIN_TASKS).then(|| wilson(score.mean, tasks as f64))
            }
        }
    }
}

/// Twice the chance that a fair coin loses this seldom. With one replicate, it is McNemar's exact test.
fn sign_test(wins: usize, losses: usize) -> f64 {
    let tosses = (wins + losses) as f64;
    // In logarithms, since 2^-tosses is too small for a float from about a thousand tasks.
    let mut term = -tosses * std::f64::consts::LN_2;
    let chances = (0..=losses).map(|lost| {
        let chance = term.exp();
        term += ((tosses - lost as f64) / (lost as f64 + 1.0)).ln();
        chance
    });
    2.0 * chances.sum::<f64>()
}

/// Wilson's score interval. Student's would leave 0 to 1, and shrink to a point at either end.
fn wilson(rate: f64, n: f64) -> (f64, f64) {
    let z = critical_t(f64::INFINITY);
    let pull = z * z / n;
    let middle = (rate + pull / 2.0) / (1.0 + pull);
    let margin = z * ((rate * (1.0 - rate) + pull / 4.0) / n).sqrt() / (1.0 + pull);
    // Rounding must not put the rate outside its own interval.
    ((middle - margin).min(rate).max(0.0), (middle + margin).max(rate).min(1.0))
}

/// The 97.5th percentile of Student's t, by its Cornish-Fisher series in 1/`freedom`.
/// From 4 degrees of freedom up, it is right to 0.001.
fn critical_t(freedom: f64) -> f64 {
    let terms = [1.959_964, 2.372_271, 2.822_499, 2.555_850, 1.589_534, 0.732_899];
    terms.iter().rev().fold(0.0, |sum, term| sum / freedom + term)
}

/// With fewer pairs, a correlation says little.
pub const MIN_PAIRS: usize = 5;

/// Pearson's r. `None` with too few pairs, or when either side is constant.
pub fn correlation(pairs: &[(f64, f64)]) -> Option<f64> {
    Fit::of(pairs).filter(|_| pairs.len() >= MIN_PAIRS).map(|fit| fit.r)
}

/// The least-squares line through some points, and Pearson's r.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fit {
    pub r: f64,
    pub slope: f64,
    pub intercept: f64,
}

impl Fit {
    /// `None` when either side is constant, or with two pairs, which any line fits.
    pub fn of(pairs: &[(f64, f64)]) -> Option<Self> {
        let mean = |part: &dyn Fn(f64, f64) -> f64| {
            pairs.iter().map(|&(x, y)| part(x, y)).sum::<f64>() / pairs.len() as f64
        };
        let (x0, y0) = (mean(&|x, _| x), mean(&|_, y| y));
        let (across, shared) = (mean(&|x, _| (x - x0).powi(2)), mean(&|x, y| (x - x0) * (y - y0)));
        let (scale, slope) = ((across * mean(&|_, y| (y - y0).powi(2))).sqrt(), shared / across);
        let fit = Self { r: shared / scale, slope, intercept: y0 - slope * x0 };
        (pairs.len() > 2 && scale > EPSILON).then_some(fit)
    }
}

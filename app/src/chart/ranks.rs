//! The order of runs against γ, and where it changes.

use domain::{GAMMA_RANGE, evoscore, overtaking, places};
use leptos::prelude::*;
use plotters::{
    prelude::{Circle, Color, WHITE},
    style::text_anchor::HPos,
};

use super::{
    Curve, Figure, Subject,
    paint::{INK, MUTED},
    plot::{Plot, TOP, WIDTH, room},
};

const TITLE: &str = "Rank against γ";
const BOTTOM: i32 = 186;
const HEIGHT: i32 = BOTTOM + 20;
const LETTERS: usize = 18;
const PLACES: usize = 10;
const SAMPLES: i32 = 40;

fn frame<'a>(subjects: impl IntoIterator<Item = &'a Subject>, places: usize) -> Plot {
    let names = room(subjects, LETTERS);
    let x = GAMMA_RANGE.start().ln()..GAMMA_RANGE.end().ln();
    Plot::new(x, places as f64 - 0.5..-0.5, names + 32..WIDTH - names - 14, BOTTOM)
}

/// A line at the reader's γ, across the chart of these subjects.
pub fn gamma_cursor(subjects: &[Subject], gamma: Signal<f64>) -> impl IntoView + use<> {
    let frame = frame(subjects, 1);
    let x = Memo::new(move |_| frame.at(gamma.get().ln(), 0.0).0);
    view! {
        <svg class="cursor" viewBox=format!("0 0 {WIDTH} {HEIGHT}") aria-hidden="true">
            <line x1=x x2=x y1=TOP - 4 y2=BOTTOM />
        </svg>
    }
}

pub fn ranks(runs: &[Curve]) -> Figure {
    if runs.len() < 2 {
        return Figure::empty(TITLE, "Appears once there are two runs to put in order.");
    }
    let shown = runs.len().min(PLACES);
    let mut plot = frame(runs.iter().map(|run| &run.subject), shown);
    let ticks = [0.5, 0.7, 1.0, 1.4, 2.0f64].map(|gamma| (gamma.ln(), format!("γ = {gamma}")));
    plot.x_axis("", ticks);
    for place in 0..shown {
        plot.text((14, plot.at(0.0, place as f64).1), HPos::Right, MUTED, &(place + 1).to_string());
    }

    let (low, high) = GAMMA_RANGE.into_inner();
    let gamma = |sample| low * (high / low).powf(f64::from(sample) / f64::from(SAMPLES));
    let curves = Vec::from_iter(runs.iter().map(|run| &*run.values));
    let samples = Vec::from_iter((0..=SAMPLES).map(|n| (gamma(n), places(&curves, gamma(n)))));
    for (at, Curve { subject, .. }) in runs.iter().enumerate() {
        let path = Vec::from_iter(samples.iter().map(|(gamma, places)| (gamma.ln(), places[at])));
        let (first, last) = (path[0], path[path.len() - 1]);
        if path.iter().all(|&(_, place)| place >= shown) {
            continue;
        }
        let name = &subject.name;
        let tip =
            format!("{name} · place {} at γ = {low}, {} at γ = {high}", first.1 + 1, last.1 + 1);
        plot.hover(Some(&subject.href), &tip, |plot| {
            // A run that leaves the top places leaves by the bottom edge.
            let pixel = |plot: &Plot, (x, place): (f64, usize)| {
                plot.at(x, (place as f64).min(shown as f64 - 0.5))
            };
            let stretches = path.chunk_by(|a, b| a.1 < shown || b.1 < shown);
            for stretch in stretches.filter(|stretch| stretch.len() > 1) {
                plot.line(stretch.iter().map(|&at| pixel(plot, at)).collect(), subject.paint, true);
            }
            for (end, side, anchor) in [(first, -8, HPos::Right), (last, 8, HPos::Left)] {
                if end.1 < shown {
                    let (x, y) = pixel(plot, end);
                    plot.dot((x, y), 3, subject.paint);
                    plot.name((x + side, y), anchor, subject, LETTERS);
                }
            }
        });
    }

    let mut passes = Vec::new();
    for [(low, before), (high, after)] in samples.array_windows() {
        let near = Vec::from_iter((0..runs.len()).filter(|&at| before[at].min(after[at]) < shown));
        for (a, b) in near.iter().flat_map(|&a| near.iter().map(move |&b| (a, b))) {
            if before[a] > before[b] && after[a] < after[b] {
                let gamma = overtaking(curves[a], curves[b], *low, *high);
                let ahead = |at: &usize| evoscore(curves[*at], gamma) > evoscore(curves[a], gamma);
                passes.push((gamma, a, b, near.iter().filter(|at| ahead(at)).count()));
            }
        }
    }
    passes.retain(|&(.., place)| place + 1 < shown);
    passes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut rows = Vec::new();
    for &(gamma, a, b, place) in &passes {
        let (winner, loser) = (&runs[a].subject, &runs[b].subject.name);
        let (x, y) = plot.at(gamma.ln(), place as f64 + 0.5);
        let tip = format!("{} overtakes {loser} at γ = {gamma:.2}", winner.name);
        plot.hover(Some(&winner.href), &tip, |plot| {
            plot.draw(Circle::new((x, y), 2 + i32::from(passes.len() < 12), WHITE.filled()));
            plot.draw(Circle::new((x, y), 2 + i32::from(passes.len() < 12), INK));
            if passes.len() <= 4 {
                plot.text((x + 9, y), HPos::Left, INK, &format!("{gamma:.2}"));
            }
        });
        rows.push((winner.clone(), vec![loser.clone(), format!("{gamma:.2}")]));
    }
    let about = match passes.len() {
        0 => "Places by score alone. No run overtakes another at any γ.",
        _ => "Places by score alone. A ring marks where one run overtakes another.",
    };
    Figure {
        title: TITLE,
        about: about.into(),
        svg: Some(plot.finish(TITLE, HEIGHT)),
        columns: ["Run", "Overtakes", "At γ"].map(String::from).into(),
        rows,
    }
}

//! The leaderboard's island. It sorts, filters and moves γ with no request.

mod charts;
mod choice;
mod controls;
mod motion;
mod sheet;
mod table;
mod verdict;

use std::time::Duration;

use domain::{Protocol, Standing};
use leptos::{prelude::*, wasm_bindgen::JsValue};

pub use charts::Chart;
pub use choice::{Choice, Gamma, Sort, at_gamma};
pub use sheet::{Row, Sheet, paint, provider};

use crate::{chart::gamma_cursor, paths};

/// How long the reader must pause before the charts are drawn again.
const SETTLE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
struct State {
    sheet: StoredValue<Sheet>,
    choice: RwSignal<Choice>,
    /// `choice`, once it has stopped changing. All that is slow to draw follows this.
    settled: RwSignal<Choice>,
    gamma: Memo<f64>,
    standings: Memo<Vec<Standing>>,
}

#[island]
pub fn Leaderboard(sheet: Sheet, choice: Choice) -> impl IntoView {
    let (path, protocol) = (paths::suite(&sheet.suite), sheet.protocol);
    let evolves = protocol == Protocol::Evolution;
    let (sheet, settled) = (StoredValue::new(sheet), RwSignal::new(choice.clone()));
    let choice = RwSignal::new(choice);
    let gamma = Memo::new(move |_| choice.read().gamma.0);
    let standings = Memo::new(move |_| sheet.read_value().standings(gamma.get()));
    let state = State { sheet, choice, settled, gamma, standings };

    let mut settle = None::<TimeoutHandle>;
    let remember = move |now: &Choice, before: Option<&Choice>, _| {
        let (now, address) = (now.clone(), now.at(&paths::suite(&sheet.read_value().suite)));
        // Changes of address are slow, and browsers refuse many, so a drag makes only two.
        let gamma = before.map(|before| before.gamma);
        if gamma == Some(now.gamma) || gamma == Some(settled.read_untracked().gamma) {
            set_address(&address);
        }
        settle.take().inspect(TimeoutHandle::clear);
        let later = move || {
            set_address(&address);
            settled.set(now);
        };
        settle = set_timeout_with_handle(later, SETTLE).ok();
    };
    Effect::watch(move || choice.get(), remember, false);

    let figure = move |chart: Chart| {
        move || {
            let (sheet, choice) = (sheet.read_value(), settled.read());
            let download = choice.at(&format!("{}/charts/{chart}.svg", paths::suite(&sheet.suite)));
            let cursor = (chart == Chart::Rank).then(|| {
                let shown = sheet.filtered(&choice, &standings.read_untracked()).into_iter();
                gamma_cursor(
                    &Vec::from_iter(shown.map(|at| sheet.rows[at].subject(1.0))),
                    gamma.into(),
                )
            });
            chart.figure(&sheet, &choice).view(&chart.to_string(), download, cursor)
        }
    };
    let (class, columns): (_, [&[Chart]; 2]) = match protocol {
        Protocol::Evolution => (
            "board",
            [
                &[Chart::Cost, Chart::Release, Chart::Change],
                &[Chart::ZeroRegression, Chart::RegressionFree],
            ],
        ),
        Protocol::Issue => ("board issues", [&[Chart::Cost, Chart::Release], &[Chart::Steps]]),
        Protocol::Interactive => (
            "board issues interactive",
            [
                &[Chart::Stability, Chart::Time, Chart::Cost],
                &[Chart::Corrections, Chart::Tokens, Chart::Release],
            ],
        ),
    };
    let columns = columns.map(|charts| {
        view! { <div class="stack">{charts.iter().copied().map(figure).collect_view()}</div> }
    });
    view! {
        <form class=class action=path autocomplete="off" on:submit=|event| event.prevent_default()>
            {verdict::card(state)}
            {evolves.then(|| view! { {controls::slider(state)} <div class="ranks">{figure(Chart::Rank)}</div> }.into_any())}
            <div class="standings">{controls::toolbar(state)} {table::table(state)}</div>
        </form>
        <section class="section" id="charts">
            <h2>"Charts"</h2>
            <div class="side-by-side">{columns}</div>
        </section>
    }
}

fn set_address(address: &str) {
    if let Ok(history) = window().history() {
        let _ = history.replace_state_with_url(&JsValue::NULL, "", Some(address));
    }
}

//! How the board's rows follow the slider within a frame.
//!
//! A row that moves in the document is styled and laid out anew. So during a drag the rows in sight
//! only trade places on the screen, and the document catches up once the slider rests.

use domain::Standing;
use leptos::{
    prelude::*,
    wasm_bindgen::{self, JsCast, JsValue, prelude::wasm_bindgen},
    web_sys::{
        HtmlElement,
        js_sys::{Date, JSON},
    },
};

use super::{Choice, Gamma, Row, State};

/// Rows below this are out of sight of the slider. They wait until it rests, and do not slide.
const IN_SIGHT: usize = 12;
const SLIDE_MS: f64 = 250.0;

pub struct Motion {
    /// The γ that links carry.
    pub linked: Memo<f64>,
    /// Of the rows in the document.
    pub order: Memo<Vec<usize>>,
    /// What each of the sheet's rows shows.
    pub shown: StoredValue<Vec<RwSignal<Standing>>>,
}

pub fn follow(State { sheet, choice, standings, settled, gamma }: State) -> Motion {
    let linked = Memo::new(move |_| settled.read().gamma.0);
    let sorted = move || sheet.read_value().sorted(&choice.read(), &standings.read());
    let filters = Memo::new(move |_| Choice { gamma: Gamma::default(), ..choice.get() });
    let order = Memo::new(move |_| {
        let _causes = (filters.read(), settled.read());
        untrack(sorted)
    });
    let seen = Memo::new(move |_| {
        let mut seen = order.get();
        for (place, at) in sorted().into_iter().take(IN_SIGHT).enumerate() {
            let from = seen.iter().position(|&other| other == at).unwrap_or(place);
            seen.swap(place, from);
        }
        seen
    });

    let shown = standings.read_untracked().iter().copied().map(RwSignal::new).collect();
    let shown = StoredValue::<Vec<_>>::new(shown);
    Effect::new(move || {
        let count = if gamma.get() == linked.get() { usize::MAX } else { IN_SIGHT };
        let (standings, shown) = (standings.read(), shown.read_value());
        for &at in seen.read().iter().take(count) {
            if shown[at].get_untracked() != standings[at] {
                shown[at].set(standings[at]);
            }
        }
    });
    Effect::new(move |before: Option<Vec<i32>>| {
        displace(&sheet.read_value().rows, &order.read(), &seen.read(), &before.unwrap_or_default())
    });
    // Slides that overlap cannot be left to the compositor, so in a quick drag the rows jump.
    let reorder = move |now: &Vec<usize>, before: Option<&Vec<usize>>, last: Option<f64>| {
        let time = Date::now();
        if last.is_none_or(|last| time - last >= SLIDE_MS) {
            slide(&sheet.read_value().rows, before.unwrap_or(now), now);
        }
        time
    };
    Effect::watch(move || seen.get(), reorder, false);
    Motion { linked, order, shown }
}

pub fn id(row: &Row) -> String {
    format!("run-{}", row.id)
}

fn element<T: JsCast>(row: &Row) -> Option<T> {
    document().get_element_by_id(&id(row)).map(JsCast::unchecked_into)
}

/// Draws the rows as they are to be `seen`, and gives how many places that shifts each.
fn displace(rows: &[Row], order: &[usize], seen: &[usize], before: &[i32]) -> Vec<i32> {
    let mut shifts = vec![0; rows.len()];
    for (place, (&from, &to)) in (0..).zip(order.iter().zip(seen)) {
        shifts[from] -= place;
        shifts[to] += place;
    }
    for (at, &shift) in shifts.iter().enumerate() {
        if shift != before.get(at).copied().unwrap_or(0)
            && let Some(row) = element(&rows[at])
        {
            // Rows overlap by their border.
            let down = format!("translateY(calc({shift} * (100% - 1px)))");
            let style = format!("transform: {down}; content-visibility: visible");
            HtmlElement::style(&row).set_css_text(if shift == 0 { "" } else { &style });
        }
    }
    shifts
}

#[wasm_bindgen]
extern "C" {
    type Animatable;

    #[wasm_bindgen(method)]
    fn animate(this: &Animatable, keyframes: &JsValue, ms: f64);
}

/// Slides each row from its old place. All are equally high, so nothing needs measuring.
fn slide(rows: &[Row], before: &[usize], now: &[usize]) {
    for (to, at) in now.iter().enumerate().take(IN_SIGHT) {
        let from = before.iter().position(|other| other == at).unwrap_or(to).min(IN_SIGHT);
        let shift = (from as i32 - to as i32) * 100;
        let frames = format!(r#"{{"translate": ["0 {shift}%", "0 0"], "easing": "ease-out"}}"#);
        if shift != 0
            && let Some(row) = element::<Animatable>(&rows[*at])
            && let Ok(frames) = JSON::parse(&frames)
        {
            row.animate(&frames, SLIDE_MS);
        }
    }
}

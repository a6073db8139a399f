//! The rounds of a trial, as a list to move through.

use leptos::prelude::*;

use super::{Record, step::spend};
use crate::paths;

pub(super) fn rounds(record: &Record, current: Option<u32>) -> AnyView {
    let (id, target) = (&record.trial.id, record.trial.progress.target);
    let item = |number: u32| {
        let round = record.rounds.iter().find(|round| round.number == number);
        let ci = round.and_then(|round| round.ci.as_ref());
        let flagged =
            round.and_then(|round| round.edit.as_ref()).is_some_and(|e| !e.flags.is_empty());
        let change = |class: &'static str, sign: char, tests: &[String], what: &'static str| {
            let text = format!("{sign}{}", tests.len());
            let said = view! { <span class="visually-hidden">{what}</span> };
            (!tests.is_empty()).then(|| view! { <span class=class>{text}{said}</span> })
        };
        let unfinished = if record.is_live(Some(number)) { "…" } else { "–" };
        view! {
            <a
                href=paths::round(id, number)
                aria-current=(current == Some(number)).then_some("page")
                title=spend(&record.activity(number).usage)
            >
                <span class="name">{record.round_name(number)}</span>
                <span class="changes">
                    {flagged.then(|| view! { <span class="warn">"flag"</span> })}
                    {ci.map(|ci| (change("good", '+', &ci.fixed, " fixed"), change("bad", '−', &ci.regressed, " broken")))}
                </span>
                <span class="number">{ci.map_or(unfinished.into(), |ci| ci.passing.to_string())}</span>
                <progress aria-hidden="true" max=target.max(1) value=ci.map_or(0, |ci| ci.passing)></progress>
            </a>
        }
    };
    let all = (!record.is_issue()).then(|| {
        view! {
                <a href=paths::trial(id) aria-current=current.is_none().then_some("page")>
                    <span class="name">"All rounds"</span>
                    <span></span>
                    <span class="muted">"passing"</span>
                </a>
        }
    });
    view! {
        <nav class="card timeline" aria-label="Rounds">
            {all}
            {(0..=record.last_round()).map(item).collect_view()}
        </nav>
    }
    .into_any()
}

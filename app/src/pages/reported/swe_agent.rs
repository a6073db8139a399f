//! Figures from the SWE-agent paper.

use leptos::prelude::*;

use crate::{
    format::{self, known},
    pages::{head, number},
    parts::{Scroll, Section, Tone, tag},
};

const SOURCE: &str = "https://arxiv.org/abs/2405.15793";

/// The percentage resolved, and the mean cost of a resolved task.
type Figures = Option<(f64, f64)>;

/// Table 1: system, model, and figures on Lite and on the full set.
const SYSTEMS: [(&str, &str, [Figures; 2]); 6] = [
    ("SWE-agent", "GPT-4 Turbo", [Some((18.0, 1.67)), Some((12.47, 1.59))]),
    ("SWE-agent", "Claude 3 Opus", [Some((13.0, 2.18)), Some((10.46, 2.59))]),
    ("Shell-only", "GPT-4 Turbo", [Some((11.0, 1.46)), None]),
    ("Shell-only, no demonstration", "GPT-4 Turbo", [Some((7.33, 0.79)), None]),
    ("RAG", "Claude 3 Opus", [Some((4.33, 0.25)), Some((3.79, 0.25))]),
    ("RAG", "GPT-4 Turbo", [Some((2.67, 0.13)), Some((1.31, 0.13))]),
];

/// Table 3: the part, how it was changed, and the percentage resolved.
const ABLATIONS: [(&str, &str, f64); 9] = [
    ("None", "the default interface", 18.0),
    ("Editor", "no linting", 15.0),
    ("Editor", "no edit command", 10.3),
    ("Search", "one hit at a time", 12.0),
    ("Search", "no search", 15.7),
    ("Viewer", "30 lines, not 100", 14.3),
    ("Viewer", "the whole file", 12.7),
    ("Context", "the full history", 15.0),
    ("Context", "no demonstration", 16.3),
];

pub fn section() -> AnyView {
    let source = |table: &'static str| {
        view! { <td>{tag(Tone::Warn, "reported")} " " <a href=SOURCE>{table}</a></td> }.into_any()
    };
    let systems = Vec::from(SYSTEMS.map(|(system, model, sets)| {
        let cells = sets.into_iter().flat_map(|set| {
            [known(set, |(rate, _)| format!("{rate:.2}%")), known(set, |(_, cost)| format::dollars(cost))]
        });
        let cells = cells.map(number).collect_view();
        view! { <tr><th scope="row">{system}</th><td class="muted">{model}</td>{cells}{source("Table 1")}</tr> }.into_any()
    }));
    let ablations = Vec::from(ABLATIONS.map(|(part, change, rate)| {
        view! { <tr><th scope="row">{part}</th><td>{change}</td>{number(format!("{rate:.1}%"))}{source("Table 3")}</tr> }.into_any()
    }));
    let about = "Not measured here, and they take no rank. These are for SWE-bench Lite (300 tasks) and \
        the full set (2,294), with at most $4 a task (arXiv 2405.15793). They come from others' copies \
        of the paper's tables. For SWE-agent with Claude 3 Opus, SWE-bench's own site gives 11.67% \
        and 10.51%. Costs are means over resolved tasks only, so they do not compare with this board's.";
    view! {
        <Section id="reported" title="Reported by the SWE-agent paper" about>
            <Scroll label="Reported rates">
                <table class="listing">
                    {head(["System", "Model", "#Lite resolved", "#Lite cost", "#Full resolved", "#Full cost", "Source"])}
                    <tbody>{systems}</tbody>
                </table>
            </Scroll>
            <Scroll label="Reported ablations">
                <table class="listing">
                    {head(["Part changed", "To", "#Lite resolved, GPT-4 Turbo", "Source"])}
                    <tbody>{ablations}</tbody>
                </table>
            </Scroll>
        </Section>
    }
    .into_any()
}

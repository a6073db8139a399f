//! The slider and the filters. With no JavaScript they are a form.

use std::collections::BTreeSet;

use domain::{GAMMA_RANGE, weights};
use leptos::prelude::*;

use super::{Choice, Gamma, Row, State, sheet::STOPS};
use crate::{format, paths};

pub fn slider(State { sheet, choice, gamma, .. }: State) -> AnyView {
    let rounds = sheet.read_value().rounds as usize;
    let slide = move |value: String| {
        if let Ok(value) = value.parse::<f64>() {
            choice.write().gamma = Gamma((value * STOPS).round() / STOPS);
        }
    };
    // The reader may have moved it while the wasm was on its way.
    let input = NodeRef::<leptos::html::Input>::new();
    input.on_load(move |input| {
        if (input.value_as_number() - gamma.get_untracked()).abs() > 0.6 / STOPS {
            slide(input.value());
        }
    });
    let weights = Memo::new(move |_| weights(gamma.get(), rounds));
    let bar = move |round: usize| {
        // Even weights reach a third of the way up, and the heaviest round at most all of it.
        let height = move || {
            let weights = weights.read();
            weights[round] / weights[0].max(weights[rounds - 1]).max(3.0 / rounds as f64)
        };
        let tip = move || format!("Round {}: {:.1}%", round + 1, weights.read()[round] * 100.0);
        view! {
            <rect x=round as f64 + 0.1 width="0.8" height=move || format!("{:.3}", height().max(0.02))>
                {leptos::svg::title().child(tip)}
            </rect>
        }
    };
    view! {
        <div class="card gamma">
            <div>
                <label for="gamma">"Weight of later rounds"</label>
                <output for="gamma">{move || format!("γ = {}", gamma.get())}</output>
                <input
                    id="gamma" name="gamma" type="range" node_ref=input aria-describedby="gamma-meaning"
                    min=*GAMMA_RANGE.start() max=*GAMMA_RANGE.end() step=1.0 / STOPS
                    value=gamma.get_untracked()
                    on:input=move |event| slide(event_target_value(&event))
                />
                <small><span>"0.5, quick wins"</span><span>"2, lasting gains"</span></small>
            </div>
            <div class="weights">
                <svg viewBox=format!("0 0 {rounds} 1") preserveAspectRatio="none" role="img"
                    aria-label="The weight of each round">
                    {(0..rounds).map(bar).collect_view()}
                </svg>
                <small><span>"Round 1"</span><span>{rounds}</span></small>
            </div>
            <p id="gamma-meaning">{move || meaning(gamma.get(), &weights.read())}</p>
            <button class="unscripted">"Apply"</button>
        </div>
    }
    .into_any()
}

fn meaning(gamma: f64, weights: &[f64]) -> String {
    let quarter = weights.len().div_ceil(4);
    let (which, heavy, favoured) = match gamma {
        _ if weights.len() == 1 => return "With one round, γ changes nothing.".into(),
        1.0 => {
            return "Every round counts the same. Move γ to favour quick or lasting gains.".into();
        }
        ..1.0 => ("first", &weights[..quarter], "quick"),
        _ => ("last", &weights[weights.len() - quarter..], "lasting"),
    };
    format!(
        "Each round counts {gamma}× the one before: {} of the score is from the {which} {}, so \
         {favoured} gains win.",
        format::percent(heavy.iter().sum()),
        if quarter == 1 { "round".into() } else { format::plural(quarter, "round") },
    )
}

pub fn toolbar(State { sheet, choice, settled, .. }: State) -> AnyView {
    let start = choice.get_untracked();
    let select = |name,
                  value: &str,
                  of: fn(&Row) -> String,
                  field: fn(&mut Choice) -> &mut String| {
        let mut options = BTreeSet::from_iter(sheet.read_value().rows.iter().map(of));
        options.insert(value.into());
        options.remove("");
        let options = options.into_iter().map(|option| {
            view! { <option value=option.clone() selected=option == value>{option.clone()}</option> }
        });
        let choose = move |event| *field(&mut choice.write()) = event_target_value(&event);
        view! {
            <select id=name name=name aria-label=name on:change=choose>
                <option value="">{format!("Any {name}")}</option>
                {options.collect_view()}
            </select>
        }
    };
    let suite = paths::suite(&sheet.read_value().suite);
    let link = |path: String| move || settled.read().scores().at(&path);
    view! {
        <div class="cluster toolbar">
            <input type="hidden" name="setup" value=start.setup.clone() />
            <input type="hidden" name="sort" value=start.sort.to_string() />
            <input type="hidden" name="reverse" value=start.reverse.to_string() />
            <input
                id="q" name="q" type="search" placeholder="Find a run" aria-label="Find a run"
                value=start.q.clone()
                on:input=move |event| choice.write().q = event_target_value(&event)
            />
            {select("provider", &start.provider, |row| row.provider.clone(), |all| &mut all.provider)}
            {select("agent", &start.agent, |row| row.agent.to_string(), |all| &mut all.agent)}
            <label>
                <input
                    id="hide_baselines" name="hide_baselines" type="checkbox" value="true"
                    checked=start.hide_baselines
                    on:change=move |event| choice.write().hide_baselines = event_target_checked(&event)
                />
                "Hide baselines"
            </label>
            <button class="unscripted">"Apply"</button>
            <span class="cluster">
                <a class="button" href=link(format!("{suite}/tasks"))>"Run-by-task matrix"</a>
                <a class="button" download href=link(format!("/api/v1{suite}/board.csv"))>"CSV"</a>
                <a class="button" download href=link(format!("/api/v1{suite}/board.json"))>"JSON"</a>
            </span>
        </div>
    }
    .into_any()
}

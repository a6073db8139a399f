//! A page of steps, with the form that narrows them.

use std::collections::BTreeSet;

use domain::{Protocol, Role, Search, Step, TrialId};
use leptos::prelude::*;

use super::{Place, Reader, Record, record::round_name};
use crate::{parts::Empty, paths};

pub struct StepPage {
    pub steps: Vec<Step>,
    /// Whether there are more steps on either side.
    pub earlier: bool,
    pub later: bool,
}

/// Steps in order. In a list of the whole trial, a heading stands wherever a round begins.
pub fn rows(protocol: Protocol, trial: &TrialId, place: &Place, steps: &[Step]) -> AnyView {
    let reader = Reader::new(trial, place);
    let round = |steps: &[Step]| {
        let number = steps[0].round;
        let heading = place.round.is_none().then(|| {
            let link =
                view! { <a href=paths::round(trial, number)>{round_name(protocol, number)}</a> };
            view! { <h3 class="divider" data-round=number>{link}</h3> }
        });
        (heading, steps.iter().map(|step| reader.step(step)).collect_view())
    };
    steps.chunk_by(|a, b| a.round == b.round).map(round).collect_view().into_any()
}

pub(super) fn panel(record: &Record, place: &Place, page: &StepPage, whole_run: bool) -> AnyView {
    let (id, list) = (&record.trial.id, place.list());
    let protocol = record.run.spec.protocol;
    let first = page.steps.first().map(|step| step.number);
    let last = page.steps.last().map(|step| step.number);
    let next = Place { after: last.or(place.after), ..list.clone() };
    let earlier = page.earlier.then(|| {
        let href = Place { before: first, ..list.clone() }.href(id);
        view! { <a class="more" rel="prev" href=href>"Earlier steps"</a> }
    });
    let end = if page.later {
        view! { <a class="more" rel="next" href=next.href(id)>"Later steps"</a> }.into_any()
    } else if record.is_live(place.round) {
        let stream = next.at(&format!("{}/live", paths::trial(id)));
        view! { <p class="more waiting" role="status" data-stream=stream>"Waiting for the next step"</p> }
            .into_any()
    } else if page.steps.is_empty() {
        let advice = match list.is_filtered() {
            true => "A step must hold every word of the search, and pass every filter.",
            false => "Nothing was recorded here.",
        };
        view! { <Empty title="No steps"><p>{advice}</p></Empty> }.into_any()
    } else {
        ().into_any()
    };
    let link = |text: &'static str, href: String| view! { <a href=href>{text}</a> };
    let wider = list.is_filtered().then(|| {
        let everywhere = Place { round: None, tab: None, ..list.clone() };
        let unfiltered = place.unfiltered();
        view! {
            <p class="cluster wider">
                {place.round.map(|_| link("Look in the whole trial", everywhere.href(id)))}
                {whole_run.then(|| link("Look in the whole run", everywhere.at(&paths::search(&record.run.id))))}
                {link("Clear the filters", unfiltered.href(id))}
            </p>
        }
    });
    let tools = record.activities.values().flat_map(|activity| activity.tools.clone());
    view! {
        {filters(protocol, paths::trial(id), &list, tools.collect())}
        {wider}
        <div class="card steps">{earlier} {rows(protocol, id, place, &page.steps)} {end}</div>
        <p class="keys"><span>
            <kbd>"j"</kbd>" "<kbd>"k"</kbd>" move · "<kbd>"Enter"</kbd>" open · "
            <kbd>"e"</kbd>" open all · "<kbd>"c"</kbd>" copy link · "
            <kbd>"["</kbd>" "<kbd>"]"</kbd>" back and on · "<kbd>"/"</kbd>" search"
        </span></p>
    }
    .into_any()
}

pub(super) fn filters(
    protocol: Protocol,
    action: String,
    place: &Place,
    mut tools: BTreeSet<String>,
) -> AnyView {
    let Place { round, q, role, tool, errors, raw, .. } = place.clone();
    tools.extend(tool.clone());
    let roles: &[_] = match protocol {
        Protocol::Evolution => &[Role::Architect, Role::Programmer, Role::Ci, Role::Harness],
        Protocol::Issue => &[Role::Programmer, Role::Ci, Role::Harness],
        Protocol::Interactive => {
            &[Role::User, Role::Programmer, Role::Ci, Role::Judge, Role::Harness]
        }
    };
    let roles = roles.iter().map(Role::to_string);
    let check = |name: &'static str, label: &'static str, on: bool| {
        view! { <label><input type="checkbox" id=name name=name value="true" checked=on />{label}</label> }
    };
    view! {
        <form class="cluster step-filters" role="search" action=action>
            {round.map(|round| view! { <input type="hidden" name="round" value=round /> })}
            {place.tab.map(|_| view! { <input type="hidden" name="tab" value="steps" /> })}
            <input type="search" name="q" value=q maxlength=Search::MAX_CHARACTERS placeholder="Search the steps" aria-label="Search the steps" />
            {select("role", "Every role", roles, role.map(|role| role.to_string()))}
            {(!tools.is_empty()).then(|| select("tool", "Every tool", tools, tool))}
            {check("errors", "Errors", errors)}
            {check("raw", "Raw", raw)}
            <button>"Search"</button>
        </form>
    }
    .into_any()
}

/// A filter with one choice, or none.
pub(super) fn select(
    name: &'static str,
    any: &'static str,
    choices: impl IntoIterator<Item = String>,
    chosen: Option<String>,
) -> AnyView {
    let option = |choice: String| {
        let selected = chosen.as_ref() == Some(&choice);
        view! { <option value=choice.clone() selected=selected>{choice.clone()}</option> }
    };
    let options = choices.into_iter().map(option).collect_view();
    view! { <select id=name name=name aria-label=name><option value="">{any}</option>{options}</select> }
        .into_any()
}

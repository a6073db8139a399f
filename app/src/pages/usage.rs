//! What was asked of models, day by day.

use domain::DayUsage;
use leptos::prelude::*;

use super::{head, number};
use crate::{
    format,
    parts::{Empty, Heading, Scroll},
};

pub const USAGE_COLUMNS: [&str; 6] =
    ["Day (UTC)", "Paid by", "#Requests", "#Tokens", "#Cost", "#Requests with no price"];

pub fn usage_row(usage: &DayUsage) -> [String; 6] {
    let priced = (usage.unpriced_requests < usage.requests).then_some(usage.cost);
    [
        usage.day.clone(),
        usage.submitter.clone().unwrap_or("the operator".into()),
        format::count(usage.requests),
        format::compact(usage.tokens),
        format::known(priced, format::dollars),
        format::count(usage.unpriced_requests),
    ]
}

/// `cap` is the reader's own.
pub fn view(usage: &[DayUsage], cap: Option<f64>) -> AnyView {
    let cap = cap.map_or("Your runs have no spending cap.".into(), |cap| {
        format!("At {} in a day, your runs pause until midnight UTC.", format::dollars(cap))
    });
    let row = |usage| {
        let [day, payer, figures @ ..] = usage_row(usage);
        view! { <tr><th scope="row" class="unbroken">{day}</th><td>{payer}</td>{figures.map(number)}</tr> }
    };
    let rows = usage.iter().map(row).collect_view();
    let body = match usage.is_empty() {
        true => view! { <Empty title="Nothing was spent"><p>"No model has answered a run in these days."</p></Empty> }.into_any(),
        false => view! { <Scroll label="Usage by day"><table>{head(USAGE_COLUMNS)}<tbody>{rows}</tbody></table></Scroll> }.into_any(),
    };
    let about =
        format!("Costs are at the prices given with each run, deleted runs included. {cap}");
    view! { <Heading title="Usage" crumbs=vec![("Queue".into(), "/queue".into())] about /> {body} }
        .into_any()
}

//! The board's rows.

use domain::{Agent, Horizon, MIN_TASKS, Protocol, Standing};
use leptos::prelude::*;

use super::{
    Row, Sheet, Sort, State, at_gamma,
    motion::{self, Motion},
};
use crate::{
    format::{self, known},
    parts, paths,
};

pub fn table(state: State) -> AnyView {
    let State { sheet, choice, settled, .. } = state;
    let Motion { linked, order, shown } = motion::follow(state);
    let (path, tasks) = sheet.with_value(|sheet| (paths::suite(&sheet.suite), sheet.tasks));
    let floor = sheet.with_value(|sheet| {
        sheet.rows.iter().flat_map(|row| &row.score.curve).fold(0.0, |low, at| at.min(low))
    });
    let mixed = sheet.read_value().rows.iter().any(|row| !row.agent.is_baseline());
    let column = |sort: Sort, name: &'static str, unit: &'static str| {
        let direction = move || {
            let choice = choice.read();
            let descending = sort.descends() != choice.reverse;
            (choice.sort == sort).then_some(if descending { "descending" } else { "ascending" })
        };
        let path = path.clone();
        let click = move |event: leptos::ev::MouseEvent| {
            event.prevent_default();
            choice.update(|choice| *choice = choice.sorted_by(sort));
        };
        view! {
            <th scope="col" aria-sort=direction>
                <a id=format!("sort-{sort}") href=move || settled.read().sorted_by(sort).at(&path) on:click=click>
                    <span>{name}</span>
                    <small>{unit}</small>
                </a>
            </th>
        }
    };
    let protocol = sheet.read_value().protocol;
    let own: &[_] = match protocol {
        Protocol::Evolution => &[
            (Sort::ZeroRegression, "Zero regr.", "per test"),
            (Sort::ZeroRegressionByCount, "Zero regr.", "by count"),
            (Sort::Solved, "Solved", ""),
        ],
        Protocol::Issue => {
            &[(Sort::Steps, "Replies", "per task"), (Sort::Submitted, "Submitted", "not stopped")]
        }
        Protocol::Interactive => &[
            (Sort::Ssr, "SSR", "by mean"),
            (Sort::PassSquared, "pass²", "in both"),
            (Sort::MeanJudge, "Judge", "mean"),
            (Sort::Corrections, "Corrections", "model-labelled"),
        ],
    };
    let spent = match protocol {
        Protocol::Interactive => {
            [(Sort::OutputTokens, "Tokens", "output"), (Sort::Time, "Minutes", "per task")]
        }
        _ => [(Sort::Tokens, "Tokens", "per task"), (Sort::Time, "Time", "per task")],
    };
    let own = own.iter().chain(&spent).map(|&(sort, name, unit)| column(sort, name, unit));
    let own = own.collect_view();
    let note = match tasks {
        MIN_TASKS.. => "Runs that a paired test cannot tell apart share a rank. ".into(),
        _ => format!(
            "With fewer than {MIN_TASKS} tasks there is no interval, and no run can be said to \
             beat another. "
        ),
    };
    view! {
        <div class="card scroll" role="group" aria-label="Leaderboard" tabindex="0">
            <table class=if mixed { "rows mixed" } else { "rows" }>
                <thead>
                    <tr>
                        <th scope="col">"Rank"</th>
                        {column(Sort::Name, "Run", "")}
                        {column(Sort::Score, format::metric(protocol), "95% interval")}
                        {column(Sort::Cost, "Cost", "per task")}
                        {own}
                        <th scope="col">"Trials"<small>"scored"</small></th>
                        {(protocol == Protocol::Evolution).then(|| view! { <th scope="col">"Horizon"</th> })}
                        {column(Sort::Flags, "Evidence", "")}
                    </tr>
                </thead>
                <tbody>
                    <For each=move || order.get() key=|at| *at let:at>{row(&sheet.read_value(), at, shown.read_value()[at], linked, floor)}</For>
                </tbody>
            </table>
            <p class="empty" hidden=move || !order.read().is_empty()>"No run passes these filters."</p>
        </div>
        <p class="muted footnote">
            {note} "Baselines use no model, and take no rank. A dash is unknown. "
            "Under a name are its submitter, how many runs they have started on this suite, and the endpoint's host. "
            "*\u{a0}At self-declared prices. "
            <a href="/methods">"How scores are worked out"</a>
        </p>
    }
    .into_any()
}

/// `linked` is the γ that links carry, and `floor` the score at the left end of each bar.
fn row(
    sheet: &Sheet,
    at: usize,
    standing: RwSignal<Standing>,
    linked: Memo<f64>,
    floor: f64,
) -> impl IntoView + use<> {
    let row = &sheet.rows[at];
    let link = |anchor: &'static str| {
        let path = paths::run(&row.id);
        move || at_gamma(&path, linked.get()) + anchor
    };
    let share = |rate| format::share(rate, row.tasks);
    let baseline = row.agent.is_baseline();
    let origin = &row.origin;
    let about = match &origin.host {
        _ if (row.agent, sheet.protocol) == (Agent::Oracle, Protocol::Interactive) => {
            "reference patch".into()
        }
        _ if baseline => "baseline".into(),
        _ if let Some(tool) = &row.imported => format!("from {tool} files"),
        Some(host) if *host == row.provider => row.agent.to_string(),
        _ => format!("{} · {}", row.provider, row.agent),
    };
    let runs = format::plural(origin.runs as usize, "run");
    let who = origin.host.as_ref().map(|host| format!("{} · {runs} · {host}", origin.by()));
    let part = || format!("the {} of {} tasks that have one", row.tasks, sheet.tasks);
    let who = who.or((row.tasks < sheet.tasks).then(part));
    let who = row.imported.as_ref().map(|_| format!("imported by {}", origin.by())).or(who);
    let declared = (origin.submitter.is_some() && row.spend.cost.is_some()).then_some("*");
    let (colour, protocol, tasks) = (row.paint.hex(), sheet.protocol, row.tasks);
    let score = move || {
        let score = standing.get().score;
        let x = |value: f64| format!("{:.1}%", (value.max(floor) - floor) / (1.0 - floor) * 100.0);
        let (low, high) = protocol.bounds(score, tasks).unwrap_or((score.mean, score.mean));
        view! {
            <b>{format::headline(protocol, score.mean)}</b>
            <small>{format::margin(protocol, score, tasks)}</small>
            <svg aria-hidden="true">
                <line x1=x(low) x2=x(high) y1="6" y2="6" stroke=colour.clone() />
                <circle cx=x(score.mean) cy="6" r="4" fill=colour.clone() />
            </svg>
        }
    };
    let flags = (row.flags > 0).then(|| {
        view! { <a class="tag bad" href=link("#flags")>{format::plural(row.flags as usize, "flag")}</a> }
    });
    let (Row { spend, .. }, judged) = (row, row.score.judged);
    let tokens = |tokens: Option<f64>| known(tokens, |tokens| format::compact(tokens as u64));
    let time = known(spend.ms, |ms| format::duration(ms as u64));
    let own = match protocol {
        Protocol::Evolution => vec![
            known(row.score.regression_free.last().copied(), share),
            share(row.score.zero_regression_by_count),
            share(row.score.solved),
            tokens(spend.tokens),
            time,
        ],
        Protocol::Issue => vec![
            known(row.spend.replies, format::replies),
            known(row.spend.replies.filter(|_| row.turns.are_known()), |_| {
                share(row.turns.submitted())
            }),
            tokens(spend.tokens),
            time,
        ],
        Protocol::Interactive => vec![
            known(judged.map(|judged| judged.ssr), share),
            known(judged.and_then(|judged| judged.pass_squared), share),
            known(judged, |judged| format::score(judged.mean_judge)),
            known(row.corrections(), format::score),
            tokens(spend.output_tokens),
            known(spend.ms, format::minutes),
        ],
    };
    let lean = if row.horizon == Horizon::Balanced { "muted" } else { "" };
    view! {
        <tr id=motion::id(row) class=baseline.then_some("baseline")>
            <td class="rank">{move || standing.get().rank}</td>
            <th scope="row" title=row.name.clone()>
                {row.paint.swatch()}
                <a href=link("")>{row.name.clone()}</a>
                <small>{about}</small>
                {who.map(|who| view! { <small class="who" title=who.clone()>{who.clone()}</small> })}
            </th>
            <td><a class="score" href=link("#trials")>{score}</a></td>
            <td>{known(row.spend.cost, format::dollars)}{declared}</td>
            {own.into_iter().map(|text| view! { <td>{text}</td> }).collect_view()}
            <td>{format!("{0}/{0}", row.trials)}</td>
            {(protocol == Protocol::Evolution).then(|| view! { <td class=lean>{row.horizon.to_string()}</td> })}
            <td>{row.imported.as_ref().map_or_else(|| parts::standing(origin), |_| parts::tag(parts::Tone::Warn, "imported"))} {flags}</td>
        </tr>
    }
}

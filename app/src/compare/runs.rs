use std::{collections::HashMap, num::NonZeroUsize};

use domain::{
    Ending, Estimate, Judged, MIN_TASKS, Protocol, Provenance, Run, RunId, Score, Spread, Stop,
    Summary, Trial, evoscore,
};
use leptos::prelude::*;

use super::{experiment, label, side_by_side};
use crate::{
    format::{decimal, dollars, headline, known, percent, plural, score},
    pages::issues::ending_name,
    parts::{Empty, Heading, ROWS, Scroll, Tone, notice, paged, stat, tag},
    paths,
};

pub struct Comparison {
    pub suites: Vec<String>,
    pub suite: Option<String>,
    /// The runs to choose from.
    pub choices: Vec<Run>,
    pub sides: [Option<Side>; 2],
    pub gamma: f64,
    pub disagreements: bool,
    /// The page of tasks, counted from 1.
    pub page: Option<NonZeroUsize>,
}

pub struct Side {
    pub run: Run,
    pub trials: Vec<Trial>,
    pub summary: Summary,
}

/// A task that both runs have scored.
struct Pair<'a> {
    task: &'a str,
    protocol: Protocol,
    scores: [&'a Score; 2],
    /// The first replicate that is scored.
    trials: [&'a Trial; 2],
    values: [f64; 2],
}

impl Pair<'_> {
    fn lead(&self) -> f64 {
        self.values[0] - self.values[1]
    }

    fn disagrees(&self) -> bool {
        if self.protocol != Protocol::Evolution {
            return self.lead() != 0.0;
        }
        let [a, b] = self.scores.map(|score| (score.solved, score.regression_free.last()));
        a != b || self.lead().abs() >= Spread::WIDE
    }
}

impl Comparison {
    pub fn title(&self) -> String {
        match &self.sides {
            [Some(a), Some(b)] => format!("{} against {}", a.run.spec.name, b.run.spec.name),
            _ => "Compare".into(),
        }
    }

    pub fn view(&self) -> AnyView {
        let crumbs =
            Vec::from_iter(self.suite.iter().map(|name| (name.clone(), paths::suite(name))));
        let result = match &self.sides {
            [Some(a), Some(b)] => self.result([a, b]),
            _ if self.choices.len() < 2 => view! {
                <Empty title="Nothing to compare yet"><p>"It takes two public runs of one suite."</p></Empty>
            }
            .into_any(),
            _ => view! {
                <Empty title="Choose two runs">
                    <p>"See on which tasks they differ, and whether the difference is more than chance."</p>
                </Empty>
            }
            .into_any(),
        };
        let suites = self.suites.iter().filter(|_| self.suites.len() > 1).map(|name| {
            let current = (self.suite.as_ref() == Some(name)).then_some("page");
            let href = format!("/compare?suite={}", paths::encode(name));
            view! { <a class="button" href=href aria-current=current>{name.clone()}</a> }
        });
        let suites = suites.collect_view();
        view! { <Heading title=self.title() crumbs=crumbs>{suites}</Heading> {self.picker()} {result} }
            .into_any()
    }

    fn picker(&self) -> Option<AnyView> {
        let first = self.choices.first()?;
        let [a, b] = self.sides.each_ref().map(|side| side.as_ref().map(|side| &side.run.id));
        let other_than = |id: Option<&RunId>| {
            &self.choices.iter().find(|run| Some(&run.id) != id).unwrap_or(first).id
        };
        let a = a.unwrap_or(other_than(b));
        let selects = [("a", "A", a), ("b", "B", b.unwrap_or(other_than(Some(a))))];
        let selects = selects.map(|(name, text, chosen)| {
            let options = self.choices.iter().map(|run| {
                view! { <option value=run.id.to_string() selected={run.id == *chosen}>{label(run)}</option> }
            });
            view! { <label class="side">{text}<select name=name>{options.collect_view()}</select></label> }
        });
        let gamma = (first.spec.protocol == Protocol::Evolution).then(|| {
            view! { <label>"γ"<input type="number" name="gamma" min="0.01" step="any" required value=self.gamma /></label> }
        });
        let form = view! {
            <form class="cluster picker" action="/compare">
                {selects}
                {gamma}
                <label>
                    <input type="checkbox" name="disagreements" value="true" checked=self.disagreements />
                    "Disagreements only"
                </label>
                <button>"Compare"</button>
            </form>
        };
        Some(form.into_any())
    }

    fn result(&self, sides: [&Side; 2]) -> AnyView {
        let [a, b] = sides;
        let protocol = a.run.spec.protocol;
        let firsts = sides.map(|side| {
            let scored = side.trials.iter().rev().filter(|trial| trial.is_scored());
            HashMap::<_, _>::from_iter(scored.map(|trial| (&trial.task, trial)))
        });
        let mut pairs = Vec::from_iter(a.summary.tasks.iter().filter_map(|(task, ours)| {
            let scores = [ours, b.summary.tasks.get(task)?];
            Some(Pair {
                task,
                protocol,
                scores,
                trials: [firsts[0].get(task)?, firsts[1].get(task)?],
                values: scores.map(|score| evoscore(&score.curve, self.gamma)),
            })
        }));
        let Some(lead) = Estimate::of(pairs.iter().map(Pair::lead)) else {
            return view! {
                <Empty title="No task in common"><p>"No task is scored in both runs yet."</p></Empty>
            }
            .into_any();
        };
        let figures = figures(sides, &pairs, lead);
        let caveat = caveat(sides, &pairs).map(|text| notice(Tone::Warn, text));
        let verdict = verdict(sides, &pairs, lead);
        pairs.retain(|pair| !self.disagreements || pair.disagrees());
        pairs.sort_by(|x, y| y.lead().total_cmp(&x.lead()));
        let rates = protocol != Protocol::Evolution;
        // Among thousands of issues, the few that differ must not lie at both ends.
        pairs.sort_by_key(|pair| rates && !pair.disagrees());
        let widest = pairs.iter().map(|pair| pair.lead().abs()).fold(Spread::WIDE, f64::max);
        let (shown, pages) = paged("Tasks", &pairs, ROWS, self.page, |page| {
            let address =
                paths::with(&paths::compare(&a.run.id, &b.run.id), [("gamma", self.gamma)]);
            let address = paths::with(&address, [("disagreements", self.disagreements)]);
            paths::with(&address, [("page", page)]) + "#tasks"
        });
        let table = match pairs.is_empty() {
            true => view! { <Empty title="No disagreements"><p>"The runs agree on every task."</p></Empty> }.into_any(),
            false => table(sides, shown, widest),
        };
        let rule = match protocol {
            Protocol::Evolution => format!(
                "Runs disagree on a task when their scores are {} or more apart, or when they differ \
                 in solving it or in breaking a test.",
                Spread::WIDE,
            ),
            Protocol::Issue => "Runs disagree on a task when one resolves it more often.".into(),
            Protocol::Interactive => {
                "Runs disagree on a task when one solves it more often. Beside each rate is the mean \
                 judge score.".into()
            }
        };
        let other_agent = a.run.spec.agent_release() != b.run.spec.agent_release();
        let rule = rule + " Replicates are averaged, and links lead to the first.";
        view! {
            {caveat}
            <div class="card padded stack"><h2 id="verdict">{verdict}</h2>{figures}</div>
            {rates.then(|| experiment::tables(sides))}
            {(!rates && other_agent).then(|| experiment::setting_table(sides))}
            <div id="tasks" class="stack">{pages} {table}</div>
            <p class="keys">{rule}</p>
        }
        .into_any()
    }
}

/// A difference of rates is in percentage points.
fn signed(protocol: Protocol, value: f64) -> String {
    let write = |value: f64| match protocol {
        Protocol::Evolution => decimal(value, 2),
        _ => decimal(value * 100.0, 1),
    };
    let text = write(value);
    if value > 0.0 && text != write(0.0) { format!("+{text}") } else { text }
}

fn verdict(sides: [&Side; 2], pairs: &[Pair], lead: Estimate) -> String {
    let protocol = sides[0].run.spec.protocol;
    let beats = |sign: f64| protocol.beats(pairs.iter().map(|pair| sign * pair.lead()));
    let [a, b] = sides.map(|side| &side.run.spec.name);
    match lead {
        Estimate { margin: None, .. } => {
            format!("It takes {MIN_TASKS} tasks to tell two runs apart.")
        }
        _ if beats(1.0) => format!("{a} beats {b} in a paired test."),
        _ if beats(-1.0) => {
            format!("{b} beats {a} in a paired test.")
        }
        _ => "A paired test cannot tell these runs apart.".into(),
    }
}

fn caveat([a, b]: [&Side; 2], pairs: &[Pair]) -> Option<&'static str> {
    let whole =
        |side: &Side| side.summary.version.is_some() && side.summary.tasks.len() == pairs.len();
    if [a, b].iter().any(|side| side.run.spec.provenance == Provenance::Uploaded) {
        Some(
            "Uploaded patches were made elsewhere, and take no rank. Only the tasks that both runs have scored are compared.",
        )
    } else if [a, b].iter().any(|side| side.run.spec.provenance == Provenance::Imported) {
        Some(
            "An imported run keeps its source's verdicts, and never ranks among measured runs. Only the tasks that both runs have scored are compared.",
        )
    } else if a.run.spec.setup != b.run.spec.setup {
        Some("These runs had different rounds, budgets or limits, so they do not rank together.")
    } else if a.run.spec.terms() != b.run.spec.terms() {
        Some("These runs differ in simulator, judge or replicates, so they do not rank together.")
    } else if pairs.iter().any(|pair| pair.trials[0].version != pair.trials[1].version) {
        Some("These runs met different versions of some tasks, so they do not rank together.")
    } else {
        (!whole(a) || !whole(b))
            .then_some("Only the tasks that both runs have scored are compared.")
    }
}

fn figures(sides: [&Side; 2], pairs: &[Pair], lead: Estimate) -> AnyView {
    let protocol = sides[0].run.spec.protocol;
    let [first, second, difference] = match protocol {
        Protocol::Evolution => ["EvoScore of A", "EvoScore of B", "Paired difference, A − B"],
        Protocol::Issue => ["Resolved by A", "Resolved by B", "Paired difference in points, A − B"],
        Protocol::Interactive => {
            ["pass@1 of A", "pass@1 of B", "Paired difference in points, A − B"]
        }
    };
    let own = [(0, first), (1, second)].map(|(at, label)| {
        let mean = Estimate::of(pairs.iter().map(|pair| pair.values[at])).map(|score| score.mean);
        let cost = sides[at].summary.spend().cost.filter(|_| sides[at].run.spec.has_model());
        stat(
            label,
            known(mean, |mean| headline(protocol, mean)),
            cost.map_or(String::new(), |cost| format!("{} a trial", dollars(cost))),
        )
    });
    let interval = lead.margin.map_or("too few tasks for an interval".into(), |margin| {
        let ends = [lead.mean - margin, lead.mean + margin];
        let [low, high] = match protocol {
            Protocol::Evolution => ends,
            // An interval of no width would claim certainty.
            _ if margin < 1e-9 => return "the same on every task".into(),
            _ => ends.map(|end| end.clamp(-1.0, 1.0)),
        };
        format!("95% interval {} to {}", signed(protocol, low), signed(protocol, high))
    });
    let disputed = || pairs.iter().filter(|pair| pair.disagrees());
    let ahead = |sign: f64| disputed().filter(|pair| pair.lead() * sign > 0.0).count();
    view! {
        <dl class="stats">
            {own}
            {stat(difference, signed(protocol, lead.mean), interval)}
            {stat(
                "Disagreements",
                format!("{} of {}", disputed().count(), plural(pairs.len(), "task")),
                format!("A is ahead in {}, B in {}", ahead(1.0), ahead(-1.0)),
            )}
        </dl>
    }
    .into_any()
}

fn table(sides: [&Side; 2], pairs: &[Pair], widest: f64) -> AnyView {
    let row = |pair: &Pair| {
        let trials = pair.trials;
        let cells = [0, 1].map(|at| {
            let Score { solved, regression_free, judged, .. } = pair.scores[at];
            let mark = |tone, word: &str, share: f64| match share {
                1.0 => Some(tag(tone, word)),
                _ => (share > 0.0).then(|| tag(tone, format!("{word} {}", percent(share)))),
            };
            let regressed = 1.0 - regression_free.last().unwrap_or(&1.0);
            let (value, good, other) = match pair.protocol {
                Protocol::Evolution => {
                    (score(pair.values[at]), "solved", mark(Tone::Bad, "regressed", regressed))
                }
                Protocol::Interactive => {
                    let judge =
                        |it: Judged| tag(Tone::Plain, format!("judge {}", score(it.mean_judge)));
                    (percent(*solved), "solved", judged.map(judge))
                }
                Protocol::Issue => {
                    let stopped =
                        trials[at].ending().filter(|&how| how != Ending::Turn(Stop::Submitted));
                    (
                        percent(*solved),
                        "resolved",
                        stopped.map(|how| tag(Tone::Warn, ending_name(how))),
                    )
                }
            };
            view! {
                <td class="number"><a href=paths::trial(&trials[at].id)>{value}</a></td>
                <td>{mark(Tone::Good, good, *solved)}" "{other}</td>
            }
        });
        let lead = pair.lead();
        let bars = [-lead, lead]
            .map(|side| view! { <progress max=widest value=side.max(0.0)></progress> });
        view! {
            <tr>
                <th scope="row">{pair.task.to_owned()}</th>
                {cells}
                <td class="number">{signed(pair.protocol, lead)}</td>
                <td class="lead" aria-hidden="true">{bars}</td>
                <td class="number"><a href=side_by_side(&trials[0].id, &trials[1].id)>"Side by side"</a></td>
            </tr>
        }
    };
    let rows = pairs.iter().map(row).collect_view();
    let heads = [("A", sides[0]), ("B", sides[1])].map(|(letter, Side { run, .. })| {
        let name = view! { <a href=paths::run(&run.id)>{run.spec.name.clone()}</a> };
        view! { <th class="number">{letter}</th><th>{name}</th> }
    });
    view! {
        <Scroll label="Tasks">
            <table class="pairs">
                <thead><tr><th>"Task"</th>{heads}<th class="number">"A − B"</th><td></td><td></td></tr></thead>
                <tbody>{rows}</tbody>
            </table>
        </Scroll>
    }
    .into_any()
}

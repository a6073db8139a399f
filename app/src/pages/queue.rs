//! Who plays next, and why everyone else waits.

use domain::{Place, Queue, Timestamp, WorkerStatus};
use leptos::prelude::*;

use super::{head, live, number, progress};
use crate::{
    format::{self, known, plural},
    parts::{Empty, Heading, Scroll, Section, Tone, notice, tag},
    paths,
};

const ABOUT: &str = "Submitters take turns, trial by trial. A free slot goes to whoever has the \
    fewest trials playing, and among those to whoever has waited longest.";

pub fn view(queue: &Queue, signed_in: bool, now: Timestamp) -> AnyView {
    let rows = queue.runs.iter().map(place).collect_view();
    let runs = match queue.runs.is_empty() {
        true => view! { <Empty title="Nothing is waiting"><p>"No run is under way."</p></Empty> }
            .into_any(),
        false => view! { <ul class="card queue">{rows}</ul> }.into_any(),
    };
    let rows = queue.workers.iter().map(|one| worker(one, now)).collect_view();
    let workers = match queue.workers.is_empty() {
        true => notice(Tone::Warn, "No worker is running."),
        false => view! {
            <Scroll label="Workers"><table>{head(["Worker", "State", "#Last heartbeat"])}<tbody>{rows}</tbody></table></Scroll>
        }
        .into_any(),
    };
    let more = queue.next.map(
        |next| view! { <p><a href=format!("/queue?offset={next}")>"Further back in line"</a></p> },
    );
    let workers = live("heartbeats", workers);
    view! {
        <Heading title="Queue" about=ABOUT>{signed_in.then(|| view! { <a class="button" href="/usage">"Usage"</a> })}</Heading>
        {live("line", (runs, more))}
        <Section id="workers" title="Workers">{workers}</Section>
    }
    .into_any()
}

fn place(Place { position, playing, wait, run }: &Place) -> AnyView {
    let playing = (*playing > 0).then(|| format!("{} playing", plural(*playing as usize, "trial")));
    let title = match run {
        None => view! { <span class="muted">"A private run"</span> }.into_any(),
        Some(run) => view! {
            <a href=paths::run(&run.id)>{run.name.clone()}</a>
            <span class="muted">{format!("on {}, by {}", run.suite, run.submitter.as_deref().unwrap_or("the operator"))}</span>
            {progress::state_tag(&run.state)}
        }
        .into_any(),
    };
    let figures = run.as_ref().map(|run| {
        let load = run.trials;
        let tokens = known(load.tokens, format::compact);
        view! {
            <div class="figures">
                <progress value=load.ended max=load.total.max(1) aria-label="Trials that have ended"></progress>
                <small class="muted">
                    {format!("{}/{} ended · {} · {tokens} tokens", load.ended, load.total, load.cost.map_or("cost unknown".into(), format::dollars))}
                </small>
            </div>
        }
    });
    view! {
        <li>
            <b class="number"><span class="visually-hidden">"Position "</span>{known(*position, |position| position.to_string())}</b>
            <div>
                <div class="cluster">{title} {playing.map(|text| tag(Tone::Plain, text))}</div>
                <small class="muted">{wait.clone().unwrap_or("Needs no further slot".into())}</small>
            </div>
            {figures}
        </li>
    }
    .into_any()
}

fn worker(worker: &WorkerStatus, now: Timestamp) -> AnyView {
    let state = match &worker.waiting {
        Some(why) => view! { <td class="warn">{format!("Starts no trial: {why}")}</td> }.into_any(),
        None => {
            view! { <td>{format!("Playing {}", plural(worker.playing as usize, "trial"))}</td> }
                .into_any()
        }
    };
    let ago = format!("{} s ago", (now - worker.heartbeat).max(0) / 1000);
    view! { <tr><th scope="row"><code>{worker.id.to_string()}</code></th>{state}{number(ago)}</tr> }
        .into_any()
}

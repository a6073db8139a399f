//! The parts of a run's page by which its owner decides who sees it.

use domain::{Run, RunState, Share, Trial, User};
use leptos::prelude::*;

use super::{button, labelled, table};
use crate::{
    format,
    parts::{Section, Tone, tag},
    paths,
};

pub fn visibility(run: &Run) -> AnyView {
    match (run.public, run.publication_requested) {
        (true, _) => tag(Tone::Good, "public"),
        (_, true) => tag(Tone::Warn, "private until an admin publishes it"),
        _ => tag(Tone::Plain, "private"),
    }
}

/// The buttons that `user`, who owns the run, can press now.
pub fn decisions(run: &Run, user: &User) -> Vec<AnyView> {
    let (admin, asked) = (user.is_admin(), run.publication_requested);
    let awaiting = admin && run.state == RunState::AwaitingApproval;
    let all = [
        (awaiting, "Let it run", "approve"),
        (awaiting, "Decline", "decline"),
        (!run.public && user.may_publish(run), "Publish", "publish"),
        (!run.public && !admin && !asked, "Ask to publish", "publish"),
        (asked, "Keep private", "unpublish"),
        (run.public, "Unpublish", "unpublish"),
    ];
    let press =
        |(_, label, action)| button(label, format!("{}/{action}", paths::run(&run.id)), None);
    [visibility(run)].into_iter().chain(all.into_iter().filter(|one| one.0).map(press)).collect()
}

pub fn links(run: &Run, trials: &[Trial], shares: &[Share]) -> AnyView {
    const WHOLE: &str = "The whole run";
    let action = format!("{}/shares", paths::run(&run.id));
    let name = |trial: &Trial| format!("{} #{}", trial.task, trial.replicate);
    let rows = shares.iter().map(|share| {
        let trial = trials.iter().find(|trial| share.trial.as_ref() == Some(&trial.id));
        [
            trial.map_or(WHOLE.into(), name).into_any(),
            format::time(share.created).into_any(),
            button("Revoke", format!("{action}/{}/revoke", share.id), None),
        ]
    });
    let rows = table("Share links", ["Opens", "Created", "Actions"], rows, "There are no links.");
    let option =
        |trial: &Trial| view! { <option value=trial.id.to_string()>{name(trial)}</option> };
    let scope = view! {
        <select name="trial"><option value="">{WHOLE}</option>{Vec::from_iter(trials.iter().map(option))}</select>
    };
    view! {
        <Section id="sharing" title="Share links" about="A link opens a private run, or one trial, to whoever has it.">
            {rows}
            <form class="inline" method="post" action=action>
                {labelled("What it opens", scope.into_any(), None)}
                <button>"Create a link"</button>
            </form>
        </Section>
    }
    .into_any()
}

//! One's own account.

use domain::{Credential, Run, SavedEndpoint, User};
use leptos::prelude::*;

use super::{Input, button, cluster, link, more, problem, sharing::visibility, table};
use crate::{
    format,
    pages::progress,
    parts::{Heading, Section},
    paths,
};

pub struct Home {
    pub user: User,
    pub runs: Vec<Run>,
    /// The cursor of older runs.
    pub next: Option<String>,
    pub endpoints: Vec<SavedEndpoint>,
    pub tokens: Vec<Credential>,
    pub has_password: bool,
}

impl Home {
    pub fn view(self, error: Option<String>) -> AnyView {
        let Self { user, runs, next, endpoints, tokens, has_password } = self;
        let runs = runs.into_iter().map(|run| {
            [
                link(&run.spec.name, paths::run(&run.id)),
                link(&run.spec.suite, paths::suite(&run.spec.suite)),
                progress::state(&run),
                visibility(&run),
                format::time(run.created).into_any(),
            ]
        });
        let runs = table(
            "Your runs",
            ["Run", "Suite", "State", "Seen by", "Submitted"],
            runs,
            "You have submitted no runs.",
        );
        let endpoints = endpoints.into_iter().map(|SavedEndpoint { id, endpoint, has_key }| {
            let path = format!("/account/endpoints/{id}");
            let actions = [
                view! { <a class="button" href=format!("/submit?preset={id}")>"Use"</a> }
                    .into_any(),
                view! { <a class="button" href=path.clone()>"Edit"</a> }.into_any(),
                button("Delete", path + "/delete", None),
            ];
            [
                endpoint.model.into_any(),
                endpoint.url.into_any(),
                if has_key { "stored" } else { "none" }.into_any(),
                view! { <code>{id}</code> }.into_any(),
                cluster(actions),
            ]
        });
        let names = ["Model", "Base URL", "Key", "Id", "Actions"];
        let endpoints = table(
            "Saved endpoints",
            names,
            endpoints,
            "An endpoint can be saved as you submit it.",
        );
        let tokens = tokens.into_iter().map(|Credential { id, label, created }| {
            let revoke = button("Revoke", format!("/account/tokens/{id}/revoke"), None);
            [label.into_any(), format::time(created).into_any(), revoke]
        });
        let tokens =
            table("API tokens", ["Label", "Created", "Actions"], tokens, "You have no API tokens.");
        let admin = user.is_admin().then(|| view! { <a class="button" href="/admin">"Admin"</a> });
        let about =
            format!("Signed in as {}.", if user.is_admin() { "an admin" } else { "a submitter" });
        view! {
            <Heading title=user.name about>
                <a class="button primary" href="/submit">"Submit a run"</a>
                {admin}
                {button("Sign out", "/logout".into(), None)}
            </Heading>
            {problem(error)}
            <Section id="runs" title="Your runs">{runs} {more("/account", next)}</Section>
            <Section id="endpoints" title="Saved endpoints">{endpoints}</Section>
            <Section id="tokens" title="API tokens" about="For the API, and for submitting from the command line.">
                {tokens}
                <form class="inline" method="post" action="/account/tokens">
                    {Input { required: true, ..Input::new("What is it for?", "label") }.view()}
                    <button>"Create a token"</button>
                </form>
            </Section>
            <Section id="password" title="Password" about="A new password ends your other sessions, and all your API tokens.">
                <p id="changed" class="notice good when-target">"Your password is changed."</p>
                <form class="inline" method="post" action="/account/password">
                    {has_password.then(|| Input::password("Current password", "current", false))}
                    {Input::password("New password", "password", true)}
                    <button>"Set the password"</button>
                </form>
            </Section>
        }
        .into_any()
    }
}

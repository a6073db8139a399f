//! What waits for an admin, and everyone's accounts.

use domain::{Origin, Run, RunState, User, UserRole};
use leptos::prelude::*;

use super::{Input, button, cluster, link, more, table};
use crate::{
    format::{self, plural},
    parts::{Heading, Section, Tone, standing, tag},
    paths,
};

pub struct Desk {
    pub waiting: Vec<Run>,
    pub users: Vec<User>,
    /// The cursor of further users.
    pub next: Option<String>,
}

impl Desk {
    pub fn view(self) -> AnyView {
        let names = ["Run", "Submitter", "Endpoint", "Suite", "Submitted", "Actions"];
        let waiting =
            table("Waiting runs", names, self.waiting.iter().map(run), "Nothing is waiting.");
        let names = ["Name", "Role", "Joined", "Actions"];
        let users = table(
            "Accounts",
            names,
            self.users.into_iter().map(user),
            "There are no more accounts.",
        );
        let crumbs = vec![("Account".into(), "/account".into())];
        view! {
            <Heading title="Admin" crumbs />
            <Section id="waiting" title="Waiting for you" about="Runs that ask to start, or to be published. The oldest come first.">
                {waiting}
            </Section>
            <Section id="users" title="Accounts">
                {users}
                {more("/admin", self.next)}
                <form class="inline" method="post" action="/admin/users">
                    {Input { required: true, ..Input::new("A new account's name", "name") }.view()}
                    <button>"Invite"</button>
                </form>
            </Section>
        }
        .into_any()
    }
}

fn run(run: &Run) -> [AnyView; 6] {
    let (path, origin, spec) = (paths::run(&run.id), Origin::of(run), &run.spec);
    let decide = |label, action| button(label, format!("{path}/{action}?next=/admin"), None);
    let actions = match run.state {
        RunState::AwaitingApproval => {
            [decide("Let it run", "approve"), decide("Decline", "decline")]
        }
        _ => [decide("Publish", "publish"), decide("Keep private", "unpublish")],
    };
    let size = format!(
        "{}, {} × {}",
        spec.suite,
        plural(spec.setup.rounds as usize, "round"),
        spec.replicates
    );
    [
        link(&spec.name, path.clone()),
        format!("{}, {} on the suite", origin.by(), plural(origin.runs as usize, "run")).into_any(),
        cluster([view! { <span>{origin.host.clone()}</span> }.into_any(), standing(&origin)]),
        size.into_any(),
        format::time(run.created).into_any(),
        cluster(actions),
    ]
}

fn user(user: User) -> [AnyView; 4] {
    let path = format!("/admin/users/{}", user.name);
    let change = |label, name, value: String| button(label, path.clone(), Some((name, value)));
    let role = match user.role {
        UserRole::Admin => change("Make submitter", "role", UserRole::Submitter.to_string()),
        UserRole::Submitter => change("Make admin", "role", UserRole::Admin.to_string()),
    };
    let disable = change(
        if user.disabled { "Enable" } else { "Disable" },
        "disabled",
        (!user.disabled).to_string(),
    );
    let tags = [
        Some(tag(if user.is_admin() { Tone::Info } else { Tone::Plain }, user.role.to_string())),
        user.github.then(|| tag(Tone::Plain, "GitHub")),
        user.disabled.then(|| tag(Tone::Bad, "disabled")),
    ];
    [
        user.name.into_any(),
        cluster(tags.into_iter().flatten()),
        format::time(user.created).into_any(),
        cluster([button("Reset password", format!("{path}/reset"), None), role, disable]),
    ]
}

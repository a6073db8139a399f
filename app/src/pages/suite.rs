//! A suite's leaderboard.

use domain::{Agent, Brief, Group, Protocol, Setup};
use leptos::prelude::*;

use super::{Contest, funnel, import, interactive, issues, live, progress, reported};
use crate::{
    board::{Choice, Leaderboard, Sheet},
    chart::Palette,
    format::{self, plural},
    layout::Meta,
    parts::{Empty, Heading},
    paths,
};

pub fn meta(contest: &Contest, choice: &Choice) -> Meta {
    let runs = contest.group(choice).map_or(0, |group| group.entrants.len());
    let imported = contest.group(choice).filter(|group| group.is_imported());
    let tasks = imported.map_or(contest.suite.tasks.len(), |group| group.tasks().len());
    let name = &contest.suite.name;
    let (runs, tasks) = (plural(runs, "run"), plural(tasks, "task"));
    let work = match contest.suite.protocol {
        Protocol::Evolution => "keep a codebase working",
        Protocol::Issue => "fix real issues",
        Protocol::Interactive => "work with a user",
    };
    let description = format!("How coding agents {work}: {runs} on {tasks}.");
    let refresh = contest.board.apart().any(|entrant| entrant.run.state.is_open());
    Meta { refresh, ..Meta::new(format!("{name} leaderboard"), description) }
}

/// `suites` names every suite, and `waiting` says why no worker takes trials.
pub fn page(
    contest: &Contest,
    choice: &Choice,
    suites: &[String],
    waiting: Option<&str>,
) -> AnyView {
    let Contest { suite, board, .. } = contest;
    let (open, ended): (Vec<_>, Vec<_>) =
        board.unranked.iter().partition(|one| one.run.state.is_open());
    let mut palette = contest.palette();
    let standings = match contest.group(choice) {
        Some(group) => {
            let sheet = Sheet::new(group, choice.gamma.0, &mut palette);
            let above = match group.is_imported() {
                true => Some(import::banner(contest, group, choice)),
                false => setups(contest, group, choice),
            };
            view! { {above} {interactive::terms(group.spec())} <Leaderboard sheet choice=choice.clone() /> }
                .into_any()
        }
        None if suite.tasks.is_empty() => import::empty(board.imported_in_part.is_empty()),
        None => {
            no_runs(&suite.name, suite.protocol, open.iter().any(|one| one.run.spec.only.is_none()))
        }
    };
    let tabs = (suites.len() > 1).then(|| {
        let tab = |name: &String| tab(name.clone(), paths::suite(name), *name == suite.name);
        view! { <nav class="tabs" aria-label="Suites">{suites.iter().map(tab).collect_view()}</nav> }
    });
    let rejected =
        contest.checks.iter().filter(|check| matches!(check, Some(Brief::Rejected { .. })));
    let (tasks, setup) = match contest.group(choice) {
        Some(group) => (group.tasks().len(), group.setup),
        None => (suite.tasks.len() - rejected.count(), suite.setup),
    };
    let all = Choice { setup: choice.setup.clone(), ..Choice::default() };
    let all = all.at(&format!("{}/tasks", paths::suite(&suite.name)));
    let tasks = (tasks > 0).then(|| view! { <a href=all>{plural(tasks, "task")}</a> });
    let (length, breakdown, reported) = match suite.protocol {
        Protocol::Evolution => {
            (plural(setup.rounds as usize, "round"), None, reported::section(&mut palette))
        }
        Protocol::Issue => (
            format!("at most {} each", plural(setup.budget.steps as usize, "step")),
            contest.group(choice).map(|group| issues::breakdown(contest, group, choice)),
            reported::swe_agent::section(),
        ),
        Protocol::Interactive => (
            format!("at most {} each", plural(setup.rounds as usize, "turn")),
            contest.group(choice).map(|group| issues::breakdown(contest, group, choice)),
            reported::swe_together::section(&mut palette),
        ),
    };
    // A suite that only holds imports may be of any benchmark.
    let reported = (!suite.tasks.is_empty()).then_some(reported);
    // Nothing says what budgets an import had.
    let rest = match contest.group(choice).map_or(suite.tasks.is_empty(), Group::is_imported) {
        true => tasks.as_ref().map_or("", |_| " · imported").into(),
        false => format!(" · {length} · {}", suite.protocol),
    };
    let ended = progress::ended_runs(&ended, suite.protocol, choice.gamma.0);
    let heading = view! {
        <Heading title=suite.name.clone() about=suite.description.clone()>
            <p>{tasks} {rest}</p>
        </Heading>
    };
    view! {
        {tabs}
        {live("heading", heading)}
        {live("progress", progress::open_runs(&open, waiting))}
        {live("board", standings)}
        {live("others", (breakdown, ended, issues::uploaded(&board.uploaded), import::section(contest, choice), reported))}
        {suite.funnel.as_ref().map(funnel::section)}
    }
    .into_any()
}

/// The home page of a server that has no suite.
pub fn welcome() -> AnyView {
    view! {
        <Heading title="Longhaul" about="A leaderboard for coding agents, where every score leads to the steps that earned it." />
        <Empty title="There is no suite yet">
            <p>"Add the starter suite and run a baseline on it. Neither needs an API key."</p>
            <pre>"longhaul suite add starter\nlonghaul run --suite starter --agent history --public"</pre>
            <p>"Or bring the results that you already have:"</p>
            <pre>"longhaul import FOLDER --public"</pre>
        </Empty>
        {reported::section(&mut Palette::default())}
    }
    .into_any()
}

fn no_runs(suite: &str, protocol: Protocol, coming: bool) -> AnyView {
    if coming {
        return view! {
            <Empty title="The first results are on their way">
                <p>"A task's first trial also builds its environment. Open a run to watch its trials."</p>
            </Empty>
        }
        .into_any();
    }
    let agent = if Agent::History.plays(protocol) { Agent::History } else { Agent::Oracle };
    let command = format!("longhaul run --suite {suite} --agent {agent} --public");
    let needs = match protocol {
        Protocol::Interactive => "[simulator] and [judge] in settings.toml",
        _ => "no API key",
    };
    view! {
        <Empty title="No public run covers this suite yet">
            <p>{format!("Runs are private until they are published. This baseline needs {needs}:")}</p>
            <pre>{command}</pre>
        </Empty>
    }
    .into_any()
}

fn tab(name: String, href: String, current: bool) -> AnyView {
    view! { <a href=href aria-current=current.then_some("page")>{name}</a> }.into_any()
}

/// Says nothing when the only group is the suite's own.
fn setups(contest: &Contest, shown: &Group, choice: &Choice) -> Option<AnyView> {
    let groups = &contest.board.groups;
    let link = |group: &Group| {
        let name = format!("{} ({})", describe(contest, group), group.entrants.len());
        let choice = Choice { setup: group.key(), ..choice.scores() };
        tab(name, choice.at(&paths::suite(&contest.suite.name)), group.key() == shown.key())
    };
    let own = Some(shown.version) == contest.version
        && shown.setup == contest.suite.setup
        && shown.is_usual();
    (groups.len() > 1 || !own).then(|| {
        view! {
            <nav class="tabs" aria-label="Setups">
                <span class="muted">"Runs rank only within one setup"</span>
                {groups.iter().map(link).collect_view()}
            </nav>
        }
        .into_any()
    })
}

/// Names a group by how it differs from the suite as it is now.
fn describe(contest: &Contest, group: &Group) -> String {
    let protocol = contest.suite.protocol;
    let pairs = settings(protocol, &group.setup).zip(settings(protocol, &contest.suite.setup));
    let changed = pairs.filter(|(ours, usual)| ours != usual);
    let mut parts = Vec::from_iter(changed.map(|((name, value), _)| format!("{name} {value}")));
    if Some(group.version) != contest.version {
        parts.insert(0, format!("Suite version {}", group.version.short()));
    }
    let others = contest.board.groups.iter().map(Group::spec);
    parts.extend(interactive::differences(group.spec(), others));
    if parts.is_empty() { "Standard".into() } else { parts.join(", ") }
}

pub fn settings(
    protocol: Protocol,
    Setup { rounds, budget, limits, grader, network }: &Setup,
) -> impl Iterator<Item = (&'static str, String)> + use<> {
    let seconds = |seconds: u32| format!("{} s", format::count(seconds.into()));
    let length = match protocol {
        Protocol::Evolution => Some(("Rounds", rounds.to_string())),
        Protocol::Issue => None,
        Protocol::Interactive => Some(("Turn limit", rounds.to_string())),
    };
    length.into_iter().chain([
        ("Step budget", format::count(budget.steps.into())),
        ("Token budget", format::count(budget.tokens)),
        ("Cost budget", budget.cost.map_or("none".into(), |cost| format!("${cost}"))),
        ("Time budget", seconds(budget.seconds)),
        ("Memory", format!("{} MB", limits.memory_mb)),
        ("Disk", format!("{} MB", limits.disk_mb)),
        ("Processes", limits.processes.to_string()),
        ("CPUs", limits.cpus.to_string()),
        ("Command limit", seconds(limits.command_seconds)),
        ("Test limit", seconds(limits.test_seconds)),
        ("Agent's network", if *network { "public addresses" } else { "none" }.into()),
        ("Grader version", grader.to_string()),
    ])
}

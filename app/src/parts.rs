//! The pieces that pages share. Their styles are in `style/3-parts.css`.

use std::num::NonZeroUsize;

use domain::Origin;
use leptos::prelude::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Tone {
    #[default]
    Plain,
    Info,
    Good,
    Warn,
    Bad,
}

pub fn tag(tone: Tone, text: impl Into<String>) -> AnyView {
    view! { <span class=format!("tag {tone}")>{text.into()}</span> }.into_any()
}

pub fn standing(origin: &Origin) -> AnyView {
    tag(if origin.verified { Tone::Good } else { Tone::Warn }, origin.standing())
}

pub fn notice(tone: Tone, text: impl Into<String>) -> AnyView {
    view! { <p class=format!("notice {tone}")>{text.into()}</p> }.into_any()
}

/// One figure of a `<dl class="stats">`.
pub fn stat(label: &'static str, value: String, note: impl Into<String>) -> AnyView {
    view! { <div><dt>{label}</dt><dd>{value}<small>{note.into()}</small></dd></div> }.into_any()
}

/// One line of a `<dl class="facts">`.
pub fn fact(label: &'static str, value: impl IntoView + 'static) -> AnyView {
    view! { <dt>{label}</dt><dd>{value}</dd> }.into_any()
}

/// Rows to a page of a long table.
pub const ROWS: usize = 100;

/// One page of `all`, counted from 1, and links to the others. Past the end it is the last, since
/// a list can shrink under its reader.
pub fn paged<'a, T>(
    what: &'static str,
    all: &'a [T],
    size: usize,
    page: Option<NonZeroUsize>,
    href: impl Fn(Option<NonZeroUsize>) -> String,
) -> (&'a [T], Option<AnyView>) {
    const NEAR: usize = 25;
    if all.len() <= size {
        return (all, None);
    }
    let last = (all.len() - 1) / size;
    let current = page.map_or(0, |page| page.get() - 1).min(last);
    let rows = |at: usize| at * size..all.len().min((at + 1) * size);
    let offered = (0..=last).filter(|&at| at == 0 || at == last || at.abs_diff(current) <= NEAR);
    let links = offered.map(|at| {
        let text = format!("{} to {}", rows(at).start + 1, rows(at).end);
        let current = (at == current).then_some("page");
        view! { <a href=href(NonZeroUsize::new(at + 1)) aria-current=current>{text}</a> }
    });
    let (links, label) = (links.collect_view(), format!("Pages of {}", what.to_lowercase()));
    let nav =
        view! { <nav class="tabs" aria-label=label><span class="muted">{what}</span>{links}</nav> };
    (&all[rows(current)], Some(nav.into_any()))
}

/// The top of a page. `crumbs` are the names and addresses of the pages above it.
#[component]
pub fn Heading(
    #[prop(into)] title: String,
    #[prop(optional)] crumbs: Vec<(String, String)>,
    #[prop(optional, into)] about: String,
    /// Tags and actions.
    #[prop(optional)]
    children: Option<Children>,
) -> impl IntoView {
    let crumbs = (!crumbs.is_empty()).then(|| {
        let links = crumbs.into_iter().map(|(name, href)| view! { <a href=href>{name}</a> });
        view! { <nav class="crumbs" aria-label="Breadcrumbs">{links.collect_view()}</nav> }
    });
    view! {
        <header class="heading">
            <div>{crumbs} <h1>{title}</h1> {(!about.is_empty()).then(|| view! { <p>{about}</p> })}</div>
            <div class="cluster">{children.map(|children| children())}</div>
        </header>
    }
    .into_any()
}

#[component]
pub fn Section(
    id: &'static str,
    #[prop(into)] title: String,
    #[prop(optional, into)] about: String,
    children: Children,
) -> impl IntoView {
    view! {
        <section class="section" id=id>
            <header><h2>{title}</h2> {(!about.is_empty()).then(|| view! { <p>{about}</p> })}</header>
            {children()}
        </section>
    }
    .into_any()
}

/// A card that scrolls, by keyboard too, when its table is too large for it.
#[component]
pub fn Scroll(#[prop(into)] label: String, children: Children) -> impl IntoView {
    view! { <div class="card scroll" role="group" aria-label=label tabindex="0">{children()}</div> }
        .into_any()
}

/// Stands where there is nothing to show, and says what to do about it.
#[component]
pub fn Empty(#[prop(into)] title: String, children: Children) -> impl IntoView {
    view! { <div class="card empty"><h2>{title}</h2>{children()}</div> }.into_any()
}

//! What each figure means. The text is the manual's.

use leptos::prelude::*;
use pulldown_cmark::{Options, Parser, html::push_html};

pub fn page() -> impl IntoView {
    let mut html = String::new();
    let text = include_str!("../../../docs/metrics.md");
    push_html(&mut html, Parser::new_ext(text, Options::ENABLE_TABLES));
    view! { <article class="prose" inner_html=html></article> }
}

//! The form that uploads a predictions file. `upload.js` sends a chosen file to the API.

use domain::{Protocol, Suite};
use leptos::prelude::*;

use super::{Fields, labelled, problem};
use crate::parts::Heading;

pub const MAX_BYTES: usize = 32 << 20;

pub fn too_large() -> String {
    format!("An upload may be at most {} MiB.", MAX_BYTES >> 20)
}

/// The form alone, with what was wrong.
pub fn page(suites: &[Suite], values: &Fields, why: Option<String>) -> AnyView {
    let crumbs = vec![("Submit a run".into(), "/submit".into())];
    let form = form(suites, values, why.clone()).or(problem(why));
    view! { <Heading title="Upload patches" crumbs /> {form} }.into_any()
}

/// `None` with no issue suite.
pub fn form(suites: &[Suite], values: &Fields, why: Option<String>) -> Option<AnyView> {
    let suites = suites.iter().filter(|suite| suite.protocol == Protocol::Issue);
    let options = Vec::from_iter(suites.map(|Suite { name, .. }| {
        let selected = values.get("suite") == Some(name);
        view! { <option value=name.clone() selected=selected>{name.clone()}</option> }
    }));
    if options.is_empty() {
        return None;
    }
    let suite = view! { <select name="suite">{options}</select> };
    let file = view! { <input type="file" data-most=MAX_BYTES data-too-large=too_large() /> };
    // Escaped here, since a textarea's children are not.
    let text =
        values.get("predictions").map(|text| text.replace('&', "&amp;").replace('<', "&lt;"));
    let text = view! { <textarea name="predictions" rows="4" spellcheck="false" inner_html=text.unwrap_or_default()></textarea> };
    let about = format!(
        "A SWE-bench predictions file is graded with no model. It is shown apart from measured runs, \
         and takes no rank. {}",
        too_large()
    );
    let form = view! {
        <form id="upload" class="submit" method="post" action="/submit/predictions">
            <fieldset class="card padded">
                <legend><h2>"Or upload patches"</h2><small class="muted">{about}</small></legend>
                <div class="fields">
                    {labelled("Suite", suite.into_any(), None)}
                    {labelled("File", file.into_any(), None)}
                    {labelled("Its text, if no file is chosen", text.into_any(), None)}
                    <div class="stack">
                        <div id="upload-verdict" aria-live="polite">{problem(why)}</div>
                        <div><button>"Grade the patches"</button></div>
                    </div>
                </div>
            </fieldset>
        </form>
    };
    Some(form.into_any())
}

//! Pages, islands and charts. A page is rendered on the server, synchronously, from plain data.
//! Only islands, and what they call, also run in the browser.

#![recursion_limit = "256"]

pub mod board;
pub mod chart;
#[cfg(feature = "ssr")]
pub mod compare;
pub mod format;
#[cfg(feature = "ssr")]
pub mod layout;
#[cfg(feature = "ssr")]
pub mod pages;
pub mod parts;
pub mod paths;
#[cfg(feature = "ssr")]
pub mod trial;

#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    std::panic::set_hook(Box::new(|panic| leptos::logging::error!("{panic}")));
    leptos::mount::hydrate_islands();
}

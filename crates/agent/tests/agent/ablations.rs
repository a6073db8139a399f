use agent::Interface;
use domain::{Aci, Stop};
use scripted::Reply;
use serde_json::json;

use crate::{
    Played, Setup, check,
    files::{create, edit, open},
};

fn with(aci: Aci) -> Setup {
    Setup { interface: Interface::Aci(aci), ..Setup::default() }
}

fn window(size: &str) -> Setup {
    with(Aci { window: size.parse().unwrap(), ..Aci::default() })
}

/// Whether the prompt or a tool's description says this.
fn tells(played: &Played, text: &str) -> bool {
    played.requests[0].body.to_string().contains(text)
}

#[tokio::test]
async fn a_window_has_the_size_that_was_set() {
    let down = || Reply::call("scroll", json!({"direction": "down"}));
    let start = || (Reply::bash("seq 200 >f"), "…");
    let steps = [
        start(),
        (open("f"), "[f: lines 1 to 30 of 200]…\n30:30"),
        (down(), "[f: lines 29 to 58 of 200]…"),
        (Reply::call("goto", json!({"line": 100})), "[f: lines 95 to 124 of 200]…"),
        (edit(199, 199, "x"), "[f: lines 171 to 200 of 200]…"),
    ];
    assert!(tells(&check(window("30"), steps).await, "shows 30 of its lines"));
    check(window("1"), [start(), (open("f"), "…]\n1:1"), (down(), "…]\n2:2")]).await;
}

#[tokio::test]
async fn a_whole_file_is_shown_with_nothing_to_scroll() {
    let steps = [
        (Reply::bash("seq 300 >f; seq 99999 >long"), "…"),
        (open("f"), "[f: lines 1 to 300 of 300]…\n300:300"),
        (edit(250, 250, "x"), "[f: lines 1 to 300 of 300]…\n250:x\n…"),
        (open("long"), "[long: lines 1 to 12773 of 99999]…\n[Use bash to see more.]"),
    ];
    let played = check(window("all"), steps).await;
    assert!(tells(&played, "all of its lines"));
    assert!(!tells(&played, "goto") && !tells(&played, "scroll"));
}

#[tokio::test]
async fn without_the_guard_a_syntax_error_is_saved_in_silence() {
    let steps = [
        (create("a.py", "x = ("), "…\n1:x = ("),
        (edit(1, 1, "x = 1"), "…\n1:x = 1"),
        (edit(1, 1, "x = ["), "…\n1:x = ["),
        (Reply::bash("cat a.py"), "x = ["),
    ];
    let played = check(with(Aci { edit_guard: false, ..Aci::default() }), steps).await;
    assert!(!tells(&played, "rolled back"));
}

#[tokio::test]
async fn without_search_its_tools_are_neither_named_nor_run() {
    let steps = [(Reply::call("search_dir", json!({"term": "x"})), "There is no tool…")];
    let played = check(with(Aci { search: false, ..Aci::default() }), steps).await;
    assert!(!tells(&played, "search") && !tells(&played, "find_file"));
}

#[tokio::test]
async fn without_collapsing_results_stay_whole_until_the_context_is_full() {
    let full = Reply::status(400, json!({"error": {"message": "maximum context length is 8192"}}));
    let replies = std::iter::repeat_n(Reply::bash("seq 99"), 30).chain([full]);
    let played = with(Aci { collapse: false, ..Aci::default() }).play(replies).await;
    assert_eq!((played.stop(), played.requests.len()), (Stop::Context, 31));
    let whole = played.requests[30].results.iter().filter(|result| result.ends_with("\n99"));
    assert_eq!(whole.count(), 30);
    assert!(!tells(&played, "drop out"));
}

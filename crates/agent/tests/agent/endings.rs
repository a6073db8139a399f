use std::time::Duration;

use agent::Interrupt;
use domain::{Budget, Event, Pause, Prices, Stop};
use scripted::Reply;
use serde_json::json;

use crate::{Setup, every_dialect, submit};

fn error(status: u16, message: &str) -> Reply {
    Reply::status(status, json!({"error": {"message": message}}))
}

fn with(budget: Budget) -> Setup {
    Setup { budget, ..Setup::default() }
}

#[tokio::test]
async fn each_budget_ends_the_turn_after_the_reply_that_spent_it() {
    let cases = [
        (Budget { steps: 3, ..Budget::default() }, Stop::Steps),
        (Budget { tokens: 300, ..Budget::default() }, Stop::Tokens),
        (Budget { cost: Some(0.0005), ..Budget::default() }, Stop::Cost),
    ];
    for (budget, stop) in cases {
        let mut setup = with(budget);
        let prices = Prices { input: 1.0, cached: None, cache_write: None, output: 10.0 };
        setup.endpoint.prices = Some(prices);
        let played = setup.play(vec![Reply::bash("echo ran"); 9]).await;
        assert_eq!((played.stop(), played.outputs()), (stop, vec!["ran"; 3]));
    }
}

#[tokio::test]
async fn the_token_budget_binds_when_usage_is_unknown() {
    let setup = with(Budget { tokens: 5000, ..Budget::default() });
    let played = setup.play(vec![Reply::bash("true").tokens(None); 20]).await;
    assert_eq!((played.stop(), played.events[1].usage().tokens), (Stop::Tokens, None));
}

#[tokio::test]
async fn time_is_charged_for_tools_and_not_for_the_endpoint() {
    let slow = Reply::bash("echo early").after(Duration::from_millis(2100));
    let long = Reply::bash("sleep 900").and_call("bash", json!({"command": "echo late"}));
    let played = with(Budget { seconds: 2, ..Budget::default() }).play([slow, long]).await;
    assert_eq!(played.stop(), Stop::Time);
    assert!(matches!(played.outputs()[..], ["early", last] if last.contains("ran out of time")));
}

#[tokio::test]
async fn three_replies_in_the_wrong_form_end_the_turn() {
    let crowd = (0..32).fold(Reply::bash("true"), |reply, _| reply.and_call("bash", "{}"));
    let cases = [
        (Reply::text("All done!"), "called no tool"),
        (Reply::text(""), "called no tool"),
        (Reply::call("python", "{}"), "There is no tool"),
        (Reply::call("bash", "{oops"), "not a JSON object"),
        (Reply::call("bash", "{}"), "missing field `command`"),
        (Reply::call("submit", "{}"), "no summary"),
        (crowd, "at most 32 calls"),
        (error(500, "error parsing tool call"), "could not be read"),
    ];
    for (reply, fault) in cases {
        let played = Setup::default().play(vec![reply; 9]).await;
        assert_eq!((played.stop(), played.requests.len()), (Stop::Format, 3), "{fault}");
        assert!(played.requests[1].last.contains(fault), "{}", played.requests[1].last);
    }
}

#[tokio::test]
async fn a_well_formed_call_forgives_earlier_mistakes_even_if_it_fails() {
    let round = [Reply::text("Hm."), Reply::text("Hm."), Reply::bash("false")];
    assert_eq!(
        Setup::default().play([round.clone(), round].concat()).await.stop(),
        Stop::Submitted
    );
}

#[tokio::test]
async fn a_cut_off_call_is_named_and_never_run() {
    for setup in every_dialect() {
        let played = setup.play([Reply::bash("touch ran").cut_off(), Reply::bash("echo *")]).await;
        assert!(played.requests[1].last.contains("cut off"));
        assert_eq!(played.kinds(), "prompt reply correction reply tool reply tool");
        assert_eq!(played.outputs()[0], "*");
    }
}

#[tokio::test]
async fn a_filtered_reply_is_not_blamed_on_its_length() {
    let chunk =
        json!({"choices": [{"delta": {"content": "I"}, "finish_reason": "content_filter"}]});
    let played = Setup::default().play([Reply::events([chunk, json!("[DONE]")])]).await;
    let told = &played.requests[1].last;
    assert!(told.contains("filter stopped") && !told.contains("limit"), "{told}");
}

#[tokio::test]
async fn nothing_runs_after_a_submission() {
    let played = Setup::default().play([submit().and_call("bash", json!({"command": "ls"}))]).await;
    assert_eq!((played.stop(), played.outputs()), (Stop::Submitted, vec!["Submitted."]));
}

#[tokio::test]
async fn a_retry_is_recorded_and_costs_no_step() {
    let played = with(Budget { steps: 1, ..Budget::default() }).play([error(503, "Busy")]).await;
    assert_eq!((played.stop(), &*played.kinds()), (Stop::Submitted, "prompt retry reply tool"));
    assert!(
        matches!(&played.events[1], Event::Retry { cause, wait_ms: 1.. } if cause.contains("Busy"))
    );
}

#[tokio::test]
async fn an_endpoint_that_stays_down_or_refuses_interrupts_the_turn() {
    let mut setup = Setup::default();
    setup.endpoint.retry_seconds = 0;
    let down = setup.clone().play([error(503, "Down")]).await;
    assert!(matches!(down.end, Err(Interrupt::Endpoint(Pause::Outage(_)))));
    let broke = setup.play([Reply::bash("true"), error(402, "Pay up")]).await;
    assert!(matches!(broke.end, Err(Interrupt::Endpoint(Pause::Refusal(_)))));
}

#[tokio::test]
async fn a_reply_that_provokes_a_rejection_is_withdrawn() {
    let provoked = || [Reply::bash("echo poison"), error(400, "Bad history")];
    for setup in every_dialect() {
        let played = setup.play(provoked()).await;
        assert_eq!(played.stop(), Stop::Submitted);
        assert!(!played.requests[2].body.to_string().contains("poison"));
    }
    let played = Setup::default().play((0..9).flat_map(|_| provoked())).await;
    assert_eq!((played.stop(), played.requests.len()), (Stop::Format, 6));
}

#[tokio::test]
async fn a_rejection_that_no_withdrawal_cures_is_an_outage() {
    for good in [0, 1] {
        let replies = [vec![Reply::bash("true"); good], vec![error(400, "Odd"); 9]].concat();
        let played = Setup::default().play(replies).await;
        assert!(matches!(played.end, Err(Interrupt::Endpoint(Pause::Outage(_)))));
    }
}

#[tokio::test]
async fn a_full_context_collapses_old_results_and_then_ends_the_turn() {
    let (long, full) = (Reply::bash("seq 90"), error(400, "maximum context length is 8192"));
    for setup in every_dialect() {
        let played = setup.play([long.clone(), long.clone(), full.clone(), full.clone()]).await;
        assert_eq!((played.stop(), played.requests.len()), (Stop::Context, 4));
        let collapsed = ["[Old output left out. Lines: 90]", played.outputs()[1]];
        assert_eq!(played.requests[3].results, collapsed);
    }
    assert_eq!(Setup::default().play([long.clone(), long, full]).await.stop(), Stop::Submitted);
}

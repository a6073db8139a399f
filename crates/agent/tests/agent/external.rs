//! How an external agent's turn ends, and whose fault that is.

use domain::Pause;

use super::*;

fn by(script: &str) -> Setup {
    Setup { program: Some(scripted::program(script)), ..Setup::default() }
}

fn hasty(script: &str) -> Setup {
    Setup { endpoint: Endpoint { retry_seconds: 0, ..Endpoint::default() }, ..by(script) }
}

fn error(status: u16, message: &str) -> Reply {
    Reply::status(status, json!({"error": {"message": message}}))
}

#[tokio::test]
async fn failures_are_retried_and_a_broken_stream_never_passes_for_whole() {
    let script =
        "assert ask(stream=True)[0] == 0; assert ask(stream=True)[1].endswith('[DONE]\\n\\n')";
    let replies = [error(500, "Busy."), Reply::text("Half.").hang_up(), Reply::text("Whole.")];
    let played = by(script).play(replies).await;
    assert_eq!(
        (played.stop(), played.kinds()),
        (Stop::Submitted, "prompt retry retry reply".into())
    );
    assert_eq!(played.end.unwrap().submission.as_deref(), Some("Whole."));
    assert!(played.requests.iter().all(|request| !request.headers.contains_key("x-other")));
}

#[tokio::test]
async fn each_ending_has_its_owner() {
    let quits = "sys.exit(ask(stream=True)[0] != 200)";
    let twice = &format!("ask(); {quits}");
    let fine = || Reply::text("Fine.");
    let (down, key, gave_up, unfit, full, refused) = tokio::join!(
        hasty(quits).play([error(503, "Down.")]),
        by(quits).play([error(401, "Who?")]),
        by(quits).play([fine().hang_up()]),
        by(quits).play([error(400, "Unknown field.")]),
        by(twice).play([fine(), error(400, "The prompt is too long.")]),
        by("print(ask(plugins=[]))").play([]),
    );
    for outage in [down, gave_up, unfit] {
        assert!(matches!(outage.end, Err(Interrupt::Endpoint(Pause::Outage(_)))));
    }
    assert!(matches!(key.end, Err(Interrupt::Endpoint(Pause::Refusal(_)))));
    assert_eq!(full.stop(), Stop::Context);
    assert!(matches!(refused.end, Err(Interrupt::Sandbox(why)) if why.0.contains("`plugins`")));
}

#[tokio::test]
async fn budgets_hold_against_an_agent_that_asks_many_times_at_once_or_never_ends() {
    let crowd = "from concurrent.futures import ThreadPoolExecutor as Pool
list(Pool(8).map(ask, 'abcdefgh'))";
    let tokens = Budget { tokens: 250, ..Budget::default() };
    // The endpoint takes longer than the whole budget, which is not the agent's time.
    let slow = Reply::text("Slow.").after(std::time::Duration::from_secs(5));
    let sleeper = "import time; ask(); ask(); time.sleep(900)";
    let (crowded, slept) = tokio::join!(
        Setup { budget: tokens, ..by(crowd) }.play(vec![Reply::text("110 tokens."); 8]),
        Setup { budget: Budget { seconds: 4, ..Budget::default() }, ..by(sleeper) }.play([slow]),
    );
    assert_eq!((crowded.stop(), crowded.requests.len()), (Stop::Tokens, 3));
    assert_eq!((slept.stop(), slept.requests.len()), (Stop::Time, 2));
}

#[tokio::test]
async fn a_request_past_a_limit_is_told_which_and_the_agent_can_go_on() {
    let script = r#"
def send(body):
    link = http.client.HTTPConnection(GATEWAY.removeprefix("http://"))
    link.request("POST", f"/v1/{ROUTE}", body, {"Authorization": f"Bearer {TOKEN}"})
    answer = link.getresponse()
    return answer.status, answer.read().decode()
small, marks = b'{"messages": []}', lambda count: b'{"user": "' + b"," * (count - 1) + b'"}'
assert send(small.ljust(16 << 20))[0] == send(marks(1_000_000))[0] == 200
for body, status, cause in [
    (small.ljust((16 << 20) + 1), 413, "over 16 MiB"),
    ([b" " * (1 << 20)] * 64, 413, "over 16 MiB"),
    (marks(1_000_001), 400, "over 1000000 commas"),
]:
    answer = send(body)
    assert answer[0] == status and cause in answer[1], answer
assert ask()[0] == 200"#;
    let played = by(script).play(vec![Reply::text("Fine."); 3]).await;
    assert_eq!((played.stop(), played.requests.len()), (Stop::Submitted, 3), "{:?}", played.events);
}

#[tokio::test]
async fn a_huge_reply_is_recorded_in_part_and_a_failed_errand_loses_no_work() {
    let long = json!({"command": "x".repeat(20_000)});
    let huge = (0..99).fold(Reply::text("Many."), |reply, _| reply.and_call("bash", &long));
    let errand = Reply::text("A title.").hang_up();
    let played = by("ask(); ask('Name it.', stream=True)").play([huge, errand]).await;
    assert_eq!((played.stop(), played.outputs().len()), (Stop::Submitted, 32));
    assert!(json!(played.events).to_string().len() < 300_000);
}

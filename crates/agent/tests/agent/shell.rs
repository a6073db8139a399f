use agent::Interface;
use scripted::Reply;
use serde_json::json;

use crate::{Setup, check};

#[tokio::test]
async fn each_interface_offers_its_own_tools_with_examples() {
    let viewing = "open goto scroll search_dir search_file find_file scratchpad";
    let cases = [
        (Interface::Shell, true, "bash submit".to_owned()),
        (Interface::Aci(domain::Aci::default()), false, format!("bash {viewing} submit")),
    ];
    for (interface, may_edit, names) in cases {
        let create = Reply::call("create", json!({"path": "a"}));
        let steps = [(create, "There is no tool \"create\". Use one of: bash, …")];
        let played = check(Setup { interface, may_edit, ..Setup::default() }, steps).await;
        let request = &played.requests[0];
        assert_eq!(request.tools.join(" "), names);
        let examples = request.body["tools"].to_string().matches("Example: ").count();
        assert_eq!(examples, request.tools.len() - 1);
    }
}

#[tokio::test]
async fn output_is_bounded_in_lines_and_in_bytes() {
    let steps = [
        (Reply::bash("seq 100"), "1\n…\n49\n50\n51\n…\n100"),
        (Reply::bash("seq 1000000"), "1\n…\n49\n[6888407 bytes left out…]\n999951\n…\n1000000"),
        (Reply::bash("printf %099999d 7"), "0…[83615 bytes left out…07"),
        (Reply::bash(r"printf 'a\377b'; false"), "a\u{fffd}b\n[Exit status 1.]"),
    ];
    for output in check(Setup::default(), steps).await.outputs() {
        assert!(output.lines().count() <= 100 && output.len() < 17_000);
    }
}

#[tokio::test]
async fn whatever_a_command_wrecks_is_explained_and_the_turn_goes_on() {
    let mut setup = Setup::default();
    setup.limits.command_seconds = 5;
    let steps = [
        (Reply::bash("echo kept >f; x=1"), "…"),
        (Reply::bash("echo $x; exit"), "1\n[The shell ended…"),
        (Reply::bash("echo early; sleep 900"), "early\n[It ran out of time after 5 s…"),
        (Reply::bash("yes"), "y\n…the shell is new…"),
        (Reply::bash("tail /dev/zero"), "…ran out of memory…"),
        (Reply::bash("kill -9 -1"), "…"),
        (Reply::call("open", json!({"path": "f"})), "…1:kept"),
        (Reply::bash("cat f"), "kept"),
    ];
    check(setup, steps).await;
}

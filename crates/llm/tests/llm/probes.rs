use domain::{Api, ApiKey, Endpoint, Pause};
use llm::{Reach::Anywhere, normalize_url, probe};
use scripted::{APIS, Model, Reply, Request};

use crate::{error, key, replying};

async fn probed(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Model {
    let model = Model::serve(script).await;
    model.script_probes();
    model
}

#[test]
fn a_pasted_url_becomes_the_base() {
    let cases = [
        (" https://a.test/v1/ \n", Api::Chat, "https://a.test/v1"),
        ("https://a.test/v1/chat/completions/", Api::Chat, "https://a.test/v1"),
        ("https://a.test/chat/completions", Api::Chat, "https://a.test"),
        ("http://a.test:8/api/v1/responses", Api::Responses, "http://a.test:8/api/v1"),
        ("https://a.test", Api::Anthropic, "https://a.test/v1"),
        ("https://a.test/v1/messages", Api::Anthropic, "https://a.test/v1"),
    ];
    for (pasted, api, base) in cases {
        assert_eq!(normalize_url(pasted, api).unwrap(), base);
        assert_eq!(normalize_url(base, api).unwrap(), base);
    }
}

#[test]
fn a_url_that_could_show_a_key_is_refused_without_repeating_it() {
    let urls = ["https://secret@a.test", "https://a.test?key=secret", "https://a.test#secret"];
    for url in urls.into_iter().chain(["secret", "ftp://a.test/secret", "secret:8000/v1"]) {
        assert!(!normalize_url(url, Api::Chat).unwrap_err().contains("secret"));
    }
}

#[tokio::test]
async fn a_working_endpoint_passes_a_two_turn_exchange() {
    for (api, text_only) in APIS.into_iter().flat_map(|api| [(api, false), (api, true)]) {
        let model = probed(Reply::probe).await;
        let found =
            probe(Endpoint { text_only, ..model.endpoint(api) }, key(), &Anywhere, &mut vec![])
                .await
                .unwrap();
        assert_eq!(found.notes, [""; 0]);
        assert_eq!(model.requests()[1].results, ["ready"]);
    }
}

#[tokio::test]
async fn settings_that_the_model_refuses_are_adapted() {
    let model = probed(|request| {
        let refused = ["max_tokens", "temperature", "stream_options", "include", "reasoning"];
        match refused.into_iter().find(|name| request.body.get(name).is_some()) {
            Some(name) => error(400, &format!("Unsupported parameter: '{name}'")),
            None => Reply::probe(request),
        }
    })
    .await;
    let wanted = |api| Endpoint { max_output_tokens: Some(4096), ..model.endpoint(api) };
    let found = probe(
        Endpoint { temperature: Some(0.0), ..wanted(Api::Chat) },
        None,
        &Anywhere,
        &mut vec![],
    )
    .await
    .unwrap();
    let used = Endpoint { max_completion_tokens: true, stream_options: false, ..wanted(Api::Chat) };
    assert_eq!((found.endpoint, found.notes.len()), (used, 4));
    assert_eq!(model.requests().last().unwrap().body["max_completion_tokens"], 4096);

    let effort = Endpoint { reasoning_effort: Some("high".into()), ..wanted(Api::Responses) };
    let used = Endpoint { encrypted_reasoning: false, ..wanted(Api::Responses) };
    assert_eq!(probe(effort, None, &Anywhere, &mut vec![]).await.unwrap().endpoint, used);
}

#[tokio::test]
async fn too_high_a_limit_on_output_is_lowered() {
    let model = probed(|request| match request.body["max_tokens"].as_u64() {
        Some(..=4096) => Reply::probe(request),
        _ => error(400, "max_tokens: the most for this model is 4096"),
    })
    .await;
    let found = probe(model.endpoint(Api::Anthropic), None, &Anywhere, &mut vec![]).await.unwrap();
    assert_eq!(found.endpoint.max_output_tokens, Some(4096));
}

#[tokio::test]
async fn a_model_that_only_talks_passes_with_a_note() {
    let model = probed(|_| Reply::text("Hello!")).await;
    let found = probe(model.endpoint(Api::Chat), None, &Anywhere, &mut vec![]).await.unwrap();
    assert!(found.notes[0].contains("without calling a tool"));
}

#[tokio::test]
async fn a_refusal_is_explained_in_plain_words() {
    let cases = [
        (error(401, "Unauthorized"), "the key is wrong"),
        (error(404, "Not found"), "the model's name"),
        (error(400, "tiny does not support tools"), "text-only mode"),
        (error(402, "Payment required"), "no balance"),
        (error(400, "Something odd"), "Something odd"),
    ];
    for (reply, words) in cases {
        let model = probed(move |request| match request.turn {
            0 => Reply::probe(request),
            _ => reply.clone(),
        })
        .await;
        let mut spent = Vec::new();
        let pause =
            probe(model.endpoint(Api::Chat), key(), &Anywhere, &mut spent).await.unwrap_err();
        assert_eq!(spent.len(), 1, "the first request was answered");
        assert!(matches!(&pause, Pause::Refusal(cause) if cause.contains(words)), "{pause}");
    }
}

#[tokio::test]
async fn a_key_that_cannot_be_kept_or_sent_is_refused_before_any_request() {
    let model = probed(Reply::probe).await;
    let in_url = Endpoint { url: format!("{}/{}", model.url(), crate::KEY), ..Endpoint::default() };
    let cases = [
        (model.endpoint(Api::Chat), Some(ApiKey("two\nlines".into())), "the key holds"),
        (in_url, key(), "may not hold the key"),
    ];
    for (endpoint, key, words) in cases {
        assert!(
            probe(endpoint, key, &Anywhere, &mut vec![])
                .await
                .unwrap_err()
                .to_string()
                .contains(words)
        );
    }
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn an_endpoint_that_is_down_is_an_outage_until_it_is_back() {
    let model = replying([Reply::text("unused")]).await;
    let endpoint = model.endpoint(Api::Chat);
    model.fail(error(503, "Down"));
    assert!(matches!(
        probe(endpoint.clone(), None, &Anywhere, &mut vec![]).await,
        Err(Pause::Outage(_))
    ));
    model.recover();
    assert_eq!(
        probe(endpoint.clone(), None, &Anywhere, &mut vec![]).await.unwrap().endpoint,
        endpoint
    );
}

#[tokio::test]
async fn a_closed_port_is_an_outage() {
    // Bound, so that it is ours, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());
    let pause = probe(Endpoint { url, ..Endpoint::default() }, None, &Anywhere, &mut vec![])
        .await
        .unwrap_err();
    assert!(matches!(pause, Pause::Outage(cause) if cause.contains("could not connect")));
}

//! Sends requests: pacing, limits on a reply, and back-off between attempts.

use std::{
    error::Error,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use domain::{Api, ApiKey, Endpoint, Pause};
use reach::OutOfReach;
use reqwest::{header::HeaderMap, redirect};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::{
    Conversation, Cut, Failure, Reach, Reply, Said,
    dialect::{self, Answer},
    failure::Fault,
    reach::confine,
    redact::Redactor,
    text_only,
};

/// The most that one reply may take on the wire, where a token costs some 250 bytes.
const MAX_REPLY_BYTES: usize = 32 << 20;
/// Of commas, braces and brackets. Each may become a value, and a token brings about a dozen.
const MAX_REPLY_MARKS: usize = 2_000_000;
/// A reply may last this many idle timeouts in all, however steadily it trickles.
const IDLE_TIMEOUTS_PER_REPLY: u32 = 12;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// One endpoint. Clones share its pacing.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    endpoint: Endpoint,
    key: Option<ApiKey>,
    http: Result<reqwest::Client, String>,
    next_slot: Mutex<Instant>,
}

/// One request, to be attempted until it brings something other than [`Failure::Retry`].
pub struct Request<'a> {
    client: &'a Client,
    conversation: &'a Conversation,
    body: Bytes,
    backoff: Backoff,
}

/// The waits between failures in a row.
#[derive(Default)]
pub(crate) struct Backoff {
    wait: Duration,
    failures: u32,
    first_failure: Option<Instant>,
}

/// An endpoint's whole answer, good or bad.
pub(crate) struct Received {
    pub status: u16,
    pub body: String,
    /// It was an event stream, and was passed on as it came.
    pub flowed: bool,
    headers: HeaderMap,
}

/// The start of an HTTP client that names us, and follows no redirect with a secret in hand.
pub fn http() -> reqwest::ClientBuilder {
    // This fails only when a provider is installed already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .user_agent(concat!("longhaul/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
}

impl Client {
    /// The endpoint's URL must have passed [`normalize_url`](crate::normalize_url).
    pub fn new(endpoint: Endpoint, key: Option<ApiKey>, reach: &Reach) -> Self {
        let idle = Duration::from_secs(endpoint.idle_seconds.into());
        // Over TLS a connection is kept, to spare the handshake. Without it there is little to
        // spare, and llama-server closes one after a stream unannounced, which shows as a retry.
        let kept = if endpoint.url.starts_with("https:") { usize::MAX } else { 0 };
        let http = http()
            .pool_max_idle_per_host(kept)
            // With HTTP/2 all trials would share a connection, and a retry the one that stalled.
            .http1_only()
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(idle * IDLE_TIMEOUTS_PER_REPLY);
        let http = (endpoint.url.parse().map_err(|error| format!("the URL is wrong: {error}")))
            .and_then(|url| confine(reach, http, url).map_err(|error| error.to_string()))
            .and_then(|http| {
                http.build().map_err(|error| format!("TLS failed: {}", root_cause(&error)))
            });
        let key = key.map(|key| ApiKey(key.0.trim().to_owned())).filter(|key| !key.0.is_empty());
        Self(Arc::new(Shared { endpoint, key, http, next_slot: Mutex::new(Instant::now()) }))
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.0.endpoint
    }

    pub fn request<'a>(&'a self, conversation: &'a Conversation) -> Request<'a> {
        let endpoint = self.endpoint();
        let in_text = endpoint.text_only.then(|| text_only::rewrite(conversation));
        let body =
            dialect::of(endpoint.api).body(endpoint, in_text.as_ref().unwrap_or(conversation));
        Request {
            client: self,
            conversation,
            body: serde_json::to_vec(&body).expect("a value has string keys").into(),
            backoff: Backoff::default(),
        }
    }

    pub(crate) fn redactor(&self) -> Redactor<'_> {
        Redactor::new(self.0.key.as_ref())
    }

    async fn pace(&self) {
        let Some(rate) = self.endpoint().requests_per_minute else { return };
        let slot = {
            let mut next = self.0.next_slot.lock().expect("nothing panics under this lock");
            let slot = Instant::now().max(*next);
            *next = slot + Duration::from_secs(60) / rate.max(1);
            slot
        };
        sleep_until(slot).await;
    }

    pub(crate) fn post(&self, body: Bytes) -> Result<reqwest::RequestBuilder, Failure> {
        let Shared { endpoint, key, http, .. } = &*self.0;
        let refusal = |why: &str| Failure::Pause(Pause::Refusal(why.into()));
        if key.as_ref().is_some_and(|key| !key.0.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(refusal("the key holds a space or a character that is not ASCII"));
        }
        let http = http.as_ref().map_err(|why| refusal(why))?;
        let dialect = dialect::of(endpoint.api);
        let post = http.post(format!("{}{}", endpoint.url, dialect.route()));
        Ok(dialect.sign(post, key.as_ref()).header("content-type", "application/json").body(body))
    }

    /// `flow` sees an event stream as it comes. A reply that is not `streamed` is silent until it is
    /// whole, so only the limit on its whole time applies.
    pub(crate) async fn receive(
        &self,
        post: reqwest::RequestBuilder,
        streamed: bool,
        mut flow: impl FnMut(&[u8]),
    ) -> Result<Received, Fault> {
        let idle = Duration::from_secs(self.endpoint().idle_seconds.into());
        let idle = if streamed { idle } else { idle * IDLE_TIMEOUTS_PER_REPLY };
        let mut response = self.within(idle, post.send()).await?;
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        let is_stream = (headers.get("content-type"))
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let (flowed, mut bytes) = (streamed && is_stream && status.is_success(), Vec::new());
        let mut marks = 0;
        while let Some(chunk) = self.within(idle, response.chunk()).await? {
            if bytes.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(Fault::new(format!("the reply is over {} MiB", MAX_REPLY_BYTES >> 20)));
            }
            marks += memchr::memchr3_iter(b',', b'{', b'[', &chunk).count();
            if marks > MAX_REPLY_MARKS {
                let cause = format!("the reply has over {MAX_REPLY_MARKS} commas and brackets");
                return Err(Fault::new(cause));
            }
            bytes.extend_from_slice(&chunk);
            if flowed {
                flow(&chunk);
            }
        }
        let body = String::from_utf8_lossy(&bytes).into_owned();
        Ok(Received { status: status.as_u16(), body, flowed, headers })
    }

    async fn within<T>(
        &self,
        idle: Duration,
        next: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Fault> {
        let Endpoint { url, idle_seconds, .. } = self.endpoint();
        let error = match timeout(idle, next).await {
            Ok(Ok(next)) => return Ok(next),
            failed => failed.ok().and_then(Result::err),
        };
        Err(match error {
            Some(error) if root_cause(&error).is::<OutOfReach>() => {
                Fault { out_of_reach: true, ..Fault::new(OutOfReach.to_string()) }
            }
            Some(error) if error.is_connect() => {
                Fault::new(format!("could not connect to {url}: {}", root_cause(&error)))
            }
            Some(error) if !error.is_timeout() => {
                Fault::new(format!("the connection broke: {}", root_cause(&error)))
            }
            _ => Fault::new(format!(
                "the reply stalled: silent for {idle_seconds} s, or unfinished in {} s",
                idle_seconds.saturating_mul(IDLE_TIMEOUTS_PER_REPLY)
            )),
        })
    }
}

impl Received {
    pub async fn answer(&self, api: Api, streamed: bool) -> Result<Answer, Fault> {
        let Self { status, body, headers, .. } = self;
        match status {
            200..300 if streamed => dialect::assemble(api, body).await,
            200..300 => dialect::read_whole(api, body),
            _ => Err(Fault::answered(*status, headers, body)),
        }
    }
}

impl Backoff {
    /// Waits out the last failure, and then for a slot.
    pub async fn wait(&self, client: &Client) {
        // Even an empty sleep lasts until the timer's next millisecond.
        if !self.wait.is_zero() {
            sleep(self.wait).await;
        }
        client.pace().await;
    }

    pub fn sort(&mut self, client: &Client, fault: Fault) -> Failure {
        let (cause, asked) = match fault.sort(&client.redactor()) {
            Failure::Retry { cause, wait } => (cause, wait),
            other => {
                *self = Self::default();
                return other;
            }
        };
        let patience = Duration::from_secs(client.endpoint().retry_seconds.into());
        let failing = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        let left = patience.saturating_sub(failing);
        if left.is_zero() {
            return Failure::Pause(Pause::Outage(cause));
        }
        if asked > left {
            let cause = format!("{cause}; it asks for a wait of {} s", asked.as_secs());
            return Failure::Pause(Pause::Outage(cause));
        }
        let longest = LONGEST_BACKOFF.min(FIRST_BACKOFF * 2u32.saturating_pow(self.failures));
        self.wait = longest.mul_f64(0.5 + fastrand::f64() / 2.0).clamp(asked, left);
        self.failures += 1;
        Failure::Retry { cause, wait: self.wait }
    }
}

impl Request<'_> {
    pub async fn attempt(&mut self) -> Result<Reply, Failure> {
        let client = self.client;
        let post = client.post(self.body.clone())?;
        self.backoff.wait(client).await;
        let (started, api) = (Instant::now(), client.endpoint().api);
        let answer = async { client.receive(post, true, |_| {}).await?.answer(api, true).await };
        let answer = answer.await.map_err(|fault| self.backoff.sort(client, fault))?;
        let mut reply = self.playable(answer.reply(client.endpoint(), self.body.len(), started));
        client.redactor().reply(&mut reply);
        Ok(reply)
    }

    /// With only the calls that may run, and in a form that can be passed back.
    fn playable(&self, reply: Reply) -> Reply {
        let (endpoint, text) = (self.client.endpoint(), &reply.text);
        // Some servers call a reply complete although the limit ended it.
        let limit = endpoint.max_output_tokens.map(u64::from);
        let is_full = reply.usage.tokens.is_some_and(|tokens| Some(tokens.output) == limit);
        let cut_off = reply.cut_off.or(is_full.then_some(Cut::Limit));
        let is_cut = cut_off.is_some();
        let written = text_only::first_call(text, &self.conversation.tools);
        // Endpoints refuse a history with half a call, reasoning alone or an empty message in it.
        let (calls, said) = match written.filter(|_| endpoint.text_only && !is_cut) {
            Some((call, end)) => (vec![call], &text[..end]),
            None if !(is_cut || endpoint.text_only || reply.calls.is_empty()) => return reply,
            None if text.trim().is_empty() => (vec![], "(no text)"),
            None if is_cut || endpoint.text_only => (vec![], text.as_str()),
            None => return reply,
        };
        Reply { calls, cut_off, said: Said::Text(said.into()), ..reply }
    }
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}

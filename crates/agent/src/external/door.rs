//! The gateway's HTTP side. It lets in requests that have the token and the right route, and
//! answers the rest itself.

use std::{convert::Infallible, io, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, stream::BoxStream};
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    HeaderMap, Method, Request, Response, StatusCode,
    body::{Frame, Incoming},
    header,
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use llm::Piece;
use sandbox::Listener;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

/// A context of a million tokens is some 4 MiB.
const MAX_REQUEST_BYTES: usize = 16 << 20;

type Answer = Response<StreamBody<BoxStream<'static, io::Result<Frame<Bytes>>>>>;

/// A request that was let in. Its body is still in the container.
pub struct Visit {
    request: Request<Incoming>,
    way_back: WayBack,
}

/// Where an answer goes. It never waits for the agent, which may have stopped listening: a reply
/// is paid for, and so is read and counted, either way.
pub enum WayBack {
    Waiting(Option<oneshot::Sender<Answer>>),
    Begun(mpsc::UnboundedSender<io::Result<Frame<Bytes>>>),
}

impl Visit {
    /// `None` if it has been answered already.
    pub async fn read(self) -> Option<(HeaderMap, Bytes, WayBack)> {
        let (head, body) = self.request.into_parts();
        // Copied, since pieces of a byte each would take far more memory than they hold.
        let (mut pieces, mut body) = (body.into_data_stream(), Vec::new());
        while let Some(piece) = pieces.next().await {
            let Ok(piece) = piece else {
                self.way_back.refuse(StatusCode::BAD_REQUEST, "the request is cut short");
                return None;
            };
            if body.len() + piece.len() > MAX_REQUEST_BYTES {
                let why = format!("the request is over {} MiB", MAX_REQUEST_BYTES >> 20);
                self.way_back.refuse(StatusCode::PAYLOAD_TOO_LARGE, &why);
                // Most clients read no answer until they have sent all.
                while let Some(Ok(_)) = pieces.next().await {}
                return None;
            }
            body.extend_from_slice(&piece);
        }
        Some((head.headers, body.into(), self.way_back))
    }
}

impl WayBack {
    pub fn pass(&mut self, Piece { status, streamed, bytes }: Piece) {
        if let Self::Waiting(head) = self {
            let (pieces, mut body) = mpsc::unbounded_channel();
            let body = futures::stream::poll_fn(move |context| body.poll_recv(context));
            let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
            let _ = pieces.send(Ok(Frame::data(bytes)));
            let _ = head.take().map(|head| head.send(answer(status, streamed, body.boxed())));
            *self = Self::Begun(pieces);
        } else if let Self::Begun(pieces) = self {
            let _ = pieces.send(Ok(Frame::data(bytes)));
        }
    }

    pub fn has_begun(&self) -> bool {
        matches!(self, Self::Begun(_))
    }

    /// If some of a reply has gone out, the connection is cut, so that it cannot pass for whole.
    pub fn refuse(self, status: StatusCode, why: &str) {
        match self {
            Self::Waiting(head) => _ = head.map(|head| head.send(refusal(status, why))),
            Self::Begun(pieces) => _ = pieces.send(Err(io::ErrorKind::UnexpectedEof.into())),
        }
    }
}

pub struct Door {
    pub token: String,
    pub route: String,
    pub visits: mpsc::Sender<Visit>,
}

impl Door {
    pub async fn keep(self, listener: Listener) {
        let door = Arc::new(self);
        let serve = move |connection| {
            let door = door.clone();
            let service = service_fn(move |request| {
                let door = door.clone();
                async move { Ok::<_, Infallible>(door.answer(request).await) }
            });
            let served = http1::Builder::new().serve_connection(TokioIo::new(connection), service);
            async { _ = served.await }
        };
        listener.serve(serve).await;
    }

    async fn answer(&self, request: Request<Incoming>) -> Answer {
        let has_token = |name| {
            let given = request.headers().get(name).and_then(|value| value.to_str().ok());
            given.is_some_and(|given| given.trim_start_matches("Bearer ") == self.token)
        };
        if !(has_token("authorization") || has_token("x-api-key")) {
            return refusal(StatusCode::UNAUTHORIZED, "the token is wrong, or its turn has ended");
        }
        if (request.method(), request.uri().path()) != (&Method::POST, self.route.as_str()) {
            let why = format!("only POST {} is passed on", self.route);
            return refusal(StatusCode::NOT_FOUND, &why);
        }
        let (head, answered) = oneshot::channel();
        let _ = self.visits.send(Visit { request, way_back: WayBack::Waiting(Some(head)) }).await;
        answered.await.unwrap_or_else(|_| refusal(StatusCode::UNAUTHORIZED, "the turn has ended"))
    }
}

/// In a form that clients of all three dialects read.
fn refusal(status: StatusCode, why: &str) -> Answer {
    let error = json!({"type": "invalid_request_error", "message": format!("Longhaul: {why}")});
    let body = Frame::data(json!({"type": "error", "error": error}).to_string().into());
    answer(status, false, futures::stream::iter([Ok(body)]).boxed())
}

fn answer(
    status: StatusCode,
    streamed: bool,
    body: BoxStream<'static, io::Result<Frame<Bytes>>>,
) -> Answer {
    let kind = if streamed { "text/event-stream" } else { "application/json" };
    let answer = Response::builder().status(status).header(header::CONTENT_TYPE, kind);
    answer.body(StreamBody::new(body)).expect("the header is ours")
}

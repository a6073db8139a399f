//! Replies that are compressed once and sent many times.

use std::io::Read;

use axum::{
    http::{HeaderMap, HeaderValue, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use flate2::{
    Compression,
    read::{GzDecoder, GzEncoder},
};

#[derive(Clone)]
pub struct Gzipped {
    pub content_type: HeaderValue,
    pub bytes: Bytes,
}

impl Gzipped {
    pub fn new(content_type: HeaderValue, plain: &[u8]) -> Self {
        let mut bytes = Vec::new();
        let mut gzip = GzEncoder::new(plain, Compression::default());
        gzip.read_to_end(&mut bytes).expect("reading from memory cannot fail");
        Self { content_type, bytes: bytes.into() }
    }

    /// Unpacks the bytes for a client whose `request` does not accept gzip.
    pub fn reply(self, request: &HeaderMap) -> Response {
        let headers = [
            (header::CONTENT_TYPE, self.content_type),
            (header::VARY, HeaderValue::from_static("accept-encoding")),
        ];
        if accepts_gzip(request) {
            let encoding = [(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"))];
            return (headers, encoding, self.bytes).into_response();
        }
        let mut plain = Vec::new();
        GzDecoder::new(&*self.bytes).read_to_end(&mut plain).expect("we compressed these bytes");
        (headers, plain).into_response()
    }
}

fn accepts_gzip(request: &HeaderMap) -> bool {
    let accepted = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
    accepted.unwrap_or_default().split(',').any(|coding| {
        let (name, weight) = coding.split_once(';').unwrap_or((coding, "q=1"));
        name.trim() == "gzip" && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}

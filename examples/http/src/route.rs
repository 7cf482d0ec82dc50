//! What a request asks for, and the answers that refuse one.

use crate::fetch::{BUDGET, FetchError};
use hyper::body::{Body, Incoming};
use hyper::{Method, Request, StatusCode};
use std::time::Duration;

/// An answer other than success.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    /// The response's status.
    pub status: StatusCode,
    /// The response's body, in plain text.
    pub message: String,
}

impl Failure {
    /// An answer that says `message`.
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }
}

impl From<FetchError> for Failure {
    fn from(error: FetchError) -> Self {
        match error {
            FetchError::Interrupted => Self::new(StatusCode::GATEWAY_TIMEOUT, error),
            _ => Self::new(StatusCode::BAD_GATEWAY, error),
        }
    }
}

pub(crate) enum Route {
    Ping,
    Status,
    Fetch { path: String, timeout: Option<Duration> },
}

impl Route {
    pub(crate) fn of(request: &Request<Incoming>) -> Result<Self, Failure> {
        if !request.body().is_end_stream() {
            return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "a request may have no body"));
        }
        if request.method() != Method::GET {
            return Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, "the only method is GET"));
        }
        let path = request.uri().path();
        match path.strip_prefix("/fetch") {
            Some(rest) if rest.starts_with('/') => Ok(Self::Fetch {
                path: upstream_path(rest)?,
                timeout: request.uri().query().map(timeout).transpose()?,
            }),
            _ if path == "/ping" => Ok(Self::Ping),
            _ if path == "/status" => Ok(Self::Status),
            _ => Err(Failure::new(StatusCode::NOT_FOUND, "try /ping, /status or /fetch/PATH")),
        }
    }
}

fn upstream_path(path: &str) -> Result<String, Failure> {
    if path.len() > BUDGET.input {
        let message = format!("a path may have at most {} bytes", BUDGET.input);
        return Err(Failure::new(StatusCode::URI_TOO_LONG, message));
    }
    if !path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_".contains(&byte)) {
        let message = "a path may have only letters, digits, `/`, `-` and `_`";
        return Err(Failure::new(StatusCode::BAD_REQUEST, message));
    }
    Ok(path.to_owned())
}

fn timeout(query: &str) -> Result<Duration, Failure> {
    let milliseconds = query.strip_prefix("timeout_ms=").and_then(|number| number.parse().ok());
    let refusal = || Failure::new(StatusCode::BAD_REQUEST, "the only query is timeout_ms=NUMBER");
    milliseconds.map(Duration::from_millis).ok_or_else(refusal)
}

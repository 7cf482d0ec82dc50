//! The blocking call: one request to the upstream, made on a worker.

use joggle_pool::ResourceError;
use joggle_pool::stage::{Budget, Footprint, Meter};
use std::io::{self, Read};
use std::net::SocketAddr;
use std::time::Instant;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

/// The longest body that the server relays.
pub const MAX_BODY: usize = 64 * 1024;

/// A path in, and a body out. The one extra byte of scratch shows that a body is too long.
pub const BUDGET: Budget = Budget { input: 256, output: MAX_BODY, scratch: MAX_BODY + 1 };

/// The size of each of the two buffers that ureq keeps for a connection.
pub const CLIENT_BUFFER: usize = 16 * 1024;

/// The operation's output. Its errors are ordinary values, which reach the stage intact.
pub type Fetched = Result<Vec<u8>, FetchError>;

/// Why the upstream gave no body.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum FetchError {
    /// It answered with something other than success.
    #[error("the upstream answered {0}")]
    Status(u16),
    /// The connection failed.
    #[error("the connection to the upstream failed: {0}")]
    Connection(io::ErrorKind),
    /// Its answer was not HTTP.
    #[error("the upstream's answer was malformed")]
    Malformed,
    /// Its body was longer than [`MAX_BODY`].
    #[error("the upstream's body is longer than {MAX_BODY} bytes")]
    TooLong,
    /// The deadline passed or the job was cancelled.
    #[error("the upstream took too long")]
    Interrupted,
}

impl Footprint for FetchError {
    fn heap_bytes(&self) -> usize {
        0
    }
}

impl From<ureq::Error> for FetchError {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::Timeout(_) => Self::Interrupted,
            ureq::Error::Io(error) => Self::Connection(error.kind()),
            ureq::Error::ConnectionFailed => Self::Connection(io::ErrorKind::NotConnected),
            _ => Self::Malformed,
        }
    }
}

/// A blocking HTTP client for one upstream.
#[derive(Debug)]
pub struct Client {
    agent: ureq::Agent,
    upstream: SocketAddr,
}

impl Client {
    /// A client that keeps up to `connections` open between requests.
    pub fn new(upstream: SocketAddr, connections: usize) -> Self {
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .input_buffer_size(CLIENT_BUFFER)
            .output_buffer_size(CLIENT_BUFFER)
            .max_response_header_size(CLIENT_BUFFER / 2)
            .max_idle_connections(connections)
            .max_idle_connections_per_host(connections)
            .build();
        let agent = ureq::Agent::with_parts(config, DefaultConnector::new(), Known(upstream));
        Self { agent, upstream }
    }

    /// The pool's operation.
    pub fn fetch(&self, path: &str, job: &Meter<'_>) -> Result<Fetched, ResourceError> {
        let mut scratch = job.scratch(BUDGET.scratch)?;
        match self.read(path, job.deadline(), &mut scratch, || job.is_cancelled()) {
            Ok(length) => job.copy_output(&scratch[..length]).map(Ok),
            Err(error) => Ok(Err(error)),
        }
    }

    /// Reads the body at `path` into `buffer`, which it must not fill, and gives its length.
    ///
    /// It asks `is_cancelled` between reads. While the upstream is silent it cannot, and only the
    /// deadline ends the call.
    pub fn read(
        &self,
        path: &str,
        deadline: Option<Instant>,
        buffer: &mut [u8],
        is_cancelled: impl Fn() -> bool,
    ) -> Result<usize, FetchError> {
        let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let request = self.agent.get(format!("http://{}{path}", self.upstream));
        let response = request.config().timeout_global(timeout).build().call()?;
        if !response.status().is_success() {
            return Err(FetchError::Status(response.status().as_u16()));
        }
        let (mut body, mut length) = (response.into_body().into_reader(), 0);
        while length < buffer.len() {
            if is_cancelled() {
                return Err(FetchError::Interrupted);
            }
            match body.read(&mut buffer[length..]).map_err(ureq::Error::from)? {
                0 => return Ok(length),
                count => length += count,
            }
        }
        Err(FetchError::TooLong)
    }
}

/// ureq's own resolver starts a thread for each request that has a timeout, which would undo the
/// pool's limit on threads. The address is known anyway.
#[derive(Debug)]
struct Known(SocketAddr);

impl Resolver for Known {
    fn resolve(
        &self,
        _: &ureq::http::Uri,
        _: &ureq::config::Config,
        _: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut addresses = self.empty();
        addresses.push(self.0);
        Ok(addresses)
    }
}

//! The HTTP side, which knows nothing of pools: one actor per connection, and limits on clients.

pub use crate::route::Failure;

use crate::fetch::FetchError;
use crate::route::Route;
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use std::cell::Cell;
use std::convert::Infallible;
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout, timeout_at};

/// The longest request head, which is also the size of each of a connection's two buffers.
pub const MAX_HEAD: usize = 8 * 1024;

/// How long to stop accepting after an error, such as having no descriptor left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// One connection's way to the upstream. It is dropped when the connection ends.
pub trait Fetch: 'static {
    /// The body at `path`. The future is dropped at `deadline`, or if the client hangs up.
    fn fetch(
        &self,
        path: String,
        deadline: Instant,
    ) -> impl Future<Output = Result<Vec<u8>, Failure>>;
}

/// What clients may take from the server.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// More connections than this wait in the kernel's backlog.
    pub connections: usize,
    /// The longest fetch. A request can ask for less.
    pub fetch_timeout: Duration,
    /// A connection is closed if it takes this long to read an answer and send the next request.
    pub stall_timeout: Duration,
}

#[derive(Default)]
struct Counts {
    connections: Cell<usize>,
    fetches: Cell<usize>,
}

/// Adds one to a count for as long as it lives.
struct Counted<'a>(&'a Cell<usize>);

impl<'a> Counted<'a> {
    fn new(count: &'a Cell<usize>) -> Self {
        count.set(count.get() + 1);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}

/// The connections that were open when the server stopped accepting. Each closes once it has
/// answered its current request.
#[derive(Debug)]
pub struct Closing(JoinSet<()>);

impl Closing {
    /// Waits for them, and cuts off those that are left after `patience`.
    pub async fn finish(mut self, patience: Duration) {
        let _ = timeout(patience, async { while self.0.join_next().await.is_some() {} }).await;
    }
}

/// Starts an actor for each connection until `stop` is ready.
pub async fn accept<F: Fetch>(
    listener: TcpListener,
    limits: Limits,
    new_fetcher: impl Fn() -> F,
    stop: impl Future,
) -> Closing {
    let (closing, _) = watch::channel(false);
    let (mut actors, mut stop, counts) = (JoinSet::new(), pin!(stop), Rc::<Counts>::default());
    loop {
        tokio::select! {
            _ = &mut stop => break,
            // An actor that panics ends like any other, and takes only its own jobs with it.
            Some(_) = actors.join_next() => {}
            accepted = listener.accept(), if actors.len() < limits.connections => match accepted {
                Ok((stream, _)) => {
                    let quiet_since = Cell::new(Some(Instant::now()));
                    let (fetcher, counts) = (new_fetcher(), counts.clone());
                    let actor = Actor { fetcher, limits, counts, quiet_since };
                    actors.spawn_local(actor.run(stream, closing.subscribe()));
                }
                Err(_) => sleep(ACCEPT_PAUSE).await,
            },
        }
    }
    closing.send_replace(true);
    Closing(actors)
}

struct Actor<F> {
    fetcher: F,
    limits: Limits,
    counts: Rc<Counts>,
    /// Since when it has been the client's move. `None` while a request is being answered.
    quiet_since: Cell<Option<Instant>>,
}

impl<F: Fetch> Actor<F> {
    async fn run(self, stream: TcpStream, mut closing: watch::Receiver<bool>) {
        let _counted = Counted::new(&self.counts.connections);
        // Failing to set this costs only latency.
        let _ = stream.set_nodelay(true);
        let service = service_fn(|request| self.respond(request));
        let connection = http1::Builder::new()
            .max_buf_size(MAX_HEAD)
            .serve_connection(TokioIo::new(stream), service);
        let (mut connection, mut stalled) = (pin!(connection), pin!(self.stalled()));
        let mut told = false;
        loop {
            tokio::select! {
                // hyper has already answered a malformed request, and a hang-up needs no answer.
                _ = &mut connection => return,
                () = &mut stalled => return,
                _ = closing.changed(), if !told => {
                    told = true;
                    connection.as_mut().graceful_shutdown();
                }
            }
        }
    }

    async fn stalled(&self) {
        loop {
            let quiet = self.quiet_since.get().map_or(Duration::ZERO, |since| since.elapsed());
            match self.limits.stall_timeout.checked_sub(quiet) {
                Some(left) => sleep(left).await,
                None => return,
            }
        }
    }

    async fn respond(
        &self,
        request: Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        self.quiet_since.set(None);
        let (status, body) = match self.answer(&request).await {
            Ok(body) => (StatusCode::OK, body),
            Err(Failure { status, message }) => (status, message.into()),
        };
        self.quiet_since.set(Some(Instant::now()));
        let mut response = Response::new(Full::from(body));
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
        if status == StatusCode::METHOD_NOT_ALLOWED {
            response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET"));
        }
        Ok(response)
    }

    async fn answer(&self, request: &Request<Incoming>) -> Result<Vec<u8>, Failure> {
        let Counts { connections, fetches } = &*self.counts;
        match Route::of(request)? {
            Route::Ping => Ok("pong".into()),
            Route::Status => {
                Ok(format!("connections={} fetches={}", connections.get(), fetches.get()).into())
            }
            Route::Fetch { path, timeout } => {
                let _counted = Counted::new(fetches);
                let most = self.limits.fetch_timeout;
                let deadline = Instant::now() + timeout.map_or(most, |asked| asked.min(most));
                let fetched = timeout_at(deadline.into(), self.fetcher.fetch(path, deadline)).await;
                fetched.unwrap_or_else(|_| Err(FetchError::Interrupted.into()))
            }
        }
    }
}

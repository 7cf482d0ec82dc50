//! The servers under comparison. They share the tutorial's HTTP side, and differ only in how a
//! fetch is made.

use http_body_util::{BodyExt, Empty, Limited};
use hyper::StatusCode;
use hyper::body::Bytes;
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use joggle_tutorial::fetch::{BUDGET, Client, FetchError, Fetched, MAX_BODY};
use joggle_tutorial::front::{self, Failure, Fetch};
use joggle_tutorial::server::{Config, Server};
use std::future::pending;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread;
use std::time::Instant;
use tokio::sync::oneshot;
use tokio::task::LocalSet;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Joggle,
    Nonblocking,
    ThreadPerRequest,
    /// With tokio's default limit of 512 threads.
    SpawnBlocking,
    /// With as many threads as the pool has workers.
    SpawnBlockingCapped,
}

impl Kind {
    pub const ALL: [Self; 5] = [
        Self::Joggle,
        Self::Nonblocking,
        Self::ThreadPerRequest,
        Self::SpawnBlocking,
        Self::SpawnBlockingCapped,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Joggle => "joggle",
            Self::Nonblocking => "nonblocking",
            Self::ThreadPerRequest => "thread_per_request",
            Self::SpawnBlocking => "spawn_blocking",
            Self::SpawnBlockingCapped => "spawn_blocking_capped",
        }
    }

    /// Whether fetches beyond the pool's number of workers wait before they reach the upstream.
    pub fn queues(self) -> bool {
        matches!(self, Self::Joggle | Self::SpawnBlockingCapped)
    }

    /// Starts a server that runs until the process ends.
    pub fn start(self, config: Config, upstream: SocketAddr) -> io::Result<SocketAddr> {
        let blocking = || Arc::new(Client::new(upstream, config.limits.connections));
        match self {
            Self::Joggle => Ok(Box::leak(Box::new(Server::start(config, Some(upstream))?)).address),
            Self::Nonblocking => {
                let mut connector = HttpConnector::new();
                connector.set_nodelay(true);
                let client = legacy::Client::builder(TokioExecutor::new()).build(connector);
                serve(config, 1, Nonblocking(client, upstream))
            }
            Self::ThreadPerRequest => serve(config, 1, ThreadPerRequest(blocking())),
            Self::SpawnBlocking => serve(config, 512, SpawnBlocking(blocking())),
            Self::SpawnBlockingCapped => serve(config, config.workers, SpawnBlocking(blocking())),
        }
    }
}

fn serve(
    config: Config,
    blocking_threads: usize,
    fetcher: impl Fetch + Clone + Send,
) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().max_blocking_threads(blocking_threads).build()?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    thread::Builder::new().spawn(move || {
        let accepting = front::accept(listener, config.limits, || fetcher.clone(), pending::<()>());
        LocalSet::new().block_on(&runtime, accepting);
    })?;
    Ok(address)
}

fn failed(error: impl ToString) -> Failure {
    Failure::new(StatusCode::BAD_GATEWAY, error)
}

/// The same work as the pool's operation, without its budget.
fn fetch_blocking(client: &Client, path: &str, deadline: Instant) -> Fetched {
    let mut scratch = vec![0; BUDGET.scratch];
    let length = client.read(path, Some(deadline), &mut scratch, || false)?;
    Ok(scratch[..length].to_vec())
}

#[derive(Clone)]
struct Nonblocking(legacy::Client<HttpConnector, Empty<Bytes>>, SocketAddr);

impl Fetch for Nonblocking {
    async fn fetch(&self, path: String, _: Instant) -> Result<Vec<u8>, Failure> {
        let uri = format!("http://{}{path}", self.1).parse().map_err(failed)?;
        let response = self.0.get(uri).await.map_err(failed)?;
        if !response.status().is_success() {
            return Err(FetchError::Status(response.status().as_u16()).into());
        }
        let body = Limited::new(response.into_body(), MAX_BODY).collect().await.map_err(failed)?;
        Ok(body.to_bytes().into())
    }
}

#[derive(Clone)]
struct ThreadPerRequest(Arc<Client>);

impl Fetch for ThreadPerRequest {
    async fn fetch(&self, path: String, deadline: Instant) -> Result<Vec<u8>, Failure> {
        let (client, (answer, answered)) = (self.0.clone(), oneshot::channel());
        let call = move || answer.send(fetch_blocking(&client, &path, deadline));
        thread::Builder::new().spawn(call).map_err(failed)?;
        Ok(answered.await.map_err(failed)??)
    }
}

#[derive(Clone)]
struct SpawnBlocking(Arc<Client>);

impl Fetch for SpawnBlocking {
    async fn fetch(&self, path: String, deadline: Instant) -> Result<Vec<u8>, Failure> {
        let client = self.0.clone();
        let call = move || fetch_blocking(&client, &path, deadline);
        Ok(tokio::task::spawn_blocking(call).await.map_err(failed)??)
    }
}

//! The pool's part of the server: starting it, one owner per connection, and the way out.

use crate::fetch::{BUDGET, CLIENT_BUFFER, Client, FetchError, Fetched};
use crate::front::{self, Failure, Fetch, Limits, MAX_HEAD};
use hyper::StatusCode;
use joggle_pool::Builder;
use joggle_pool::stage::{
    Allowances, Attachment, Driver, JobOwner, MemoryPlan, Meter, Reason, Released, StageHandle,
};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

/// How long connections have, after the drain, to send their last answers.
const FAREWELL: Duration = Duration::from_secs(1);

/// The server's sizes and timeouts.
#[derive(Debug, Clone, Copy)]
pub struct Config {
    /// How many fetches run at once.
    pub workers: usize,
    /// How many fetches run or wait. One more gets a 503.
    pub jobs: usize,
    /// What clients may take.
    pub limits: Limits,
    /// How long requests have to finish once the server is told to stop.
    pub grace: Duration,
}

impl Default for Config {
    fn default() -> Self {
        let (fetch_timeout, stall_timeout) = (Duration::from_secs(30), Duration::from_secs(30));
        let limits = Limits { connections: 128, fetch_timeout, stall_timeout };
        Self { workers: 8, jobs: 16, limits, grace: Duration::from_secs(30) }
    }
}

impl Config {
    fn builder(&self) -> Builder {
        Builder::new().max_workers(self.workers).max_jobs(self.jobs).stack_size(512 * 1024)
    }

    /// The most memory that the server holds, however hard it is pushed.
    pub fn memory_plan(&self) -> MemoryPlan {
        let runtime = 256 * 1024;
        // Each library has two buffers for a connection, and about as much again in its own state.
        let hyper = self.limits.connections * 4 * MAX_HEAD;
        let ureq = self.workers * 4 * CLIENT_BUFFER;
        let native = runtime + hyper + ureq;
        let allowances = Allowances { callers: self.limits.connections, native };
        self.builder().memory_plan::<String, Fetched>(BUDGET, allowances)
    }
}

/// A connection's actor owns its jobs. A server without a pool has none to own.
impl Fetch for Option<JobOwner<String, Fetched>> {
    async fn fetch(&self, path: String, deadline: Instant) -> Result<Vec<u8>, Failure> {
        let Some(owner) = self else {
            return Err(Failure::new(StatusCode::NOT_IMPLEMENTED, "this server has no pool"));
        };
        match owner.call(path).deadline(deadline).or_refuse().await {
            Ok(fetched) => Ok(fetched?),
            Err(error) => Err(match error.reason {
                Reason::Expired => FetchError::Interrupted.into(),
                Reason::Retired | Reason::Closed => {
                    Failure::new(StatusCode::SERVICE_UNAVAILABLE, "the server is shutting down")
                }
                Reason::Saturated(_) | Reason::Resource(_) => {
                    Failure::new(StatusCode::SERVICE_UNAVAILABLE, error)
                }
                _ => Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error),
            }),
        }
    }
}

/// Serves until `stop` is ready, and then drains. It has no way to close or join the pool.
pub async fn serve(
    listener: tokio::net::TcpListener,
    config: Config,
    pool: Option<(Attachment, StageHandle<String, Fetched>)>,
    stop: impl Future,
) -> io::Result<Released> {
    let (attachment, stage) = pool.unzip();
    let new_owner = || stage.as_ref().map(StageHandle::new_owner);
    let accepting = front::accept(listener, config.limits, new_owner, stop);
    let Some(attachment) = attachment else {
        accepting.await.finish(config.grace).await;
        return Ok(Released::default());
    };
    let mut driver = Driver::tokio(attachment)?;
    let connections = driver.run_until(accepting).await?;
    let released = driver.drain(Instant::now() + config.grace).await?;
    connections.finish(FAREWELL).await;
    Ok(released)
}

/// A server on a loopback port, on a thread of its own. Dropping it tells it to stop.
#[derive(Debug)]
pub struct Server {
    /// Where it listens.
    pub address: SocketAddr,
    stop: oneshot::Sender<()>,
    stage: JoinHandle<io::Result<Ended>>,
}

/// A server whose event loop has ended.
#[derive(Debug)]
pub struct Ended {
    /// What the drain had to abandon.
    pub released: Released,
    /// The pool, which outlives the loop for as long as its calls do. Dropping it joins them.
    pub pool: Option<joggle_pool::Pool<String, Fetched>>,
}

impl Server {
    /// Starts a server that fetches from `upstream`. Without one it has no pool.
    pub fn start(config: Config, upstream: Option<SocketAddr>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (address, (stop, stopped)) = (listener.local_addr()?, oneshot::channel());
        let stage = thread::Builder::new().name("stage".into()).spawn(move || {
            let attach = |upstream| {
                let client = Client::new(upstream, config.workers);
                let fetch = move |path: String, job: &Meter<'_>| client.fetch(&path, job);
                let (pool, attachment, stage) = config.builder().attach_budgeted(BUDGET, fetch)?;
                Ok::<_, joggle_pool::StartError>((pool, (attachment, stage)))
            };
            let (pool, attached) =
                upstream.map(attach).transpose().map_err(io::Error::other)?.unzip();
            let released = crate::block_on(async {
                serve(tokio::net::TcpListener::from_std(listener)?, config, attached, stopped).await
            })?;
            Ok(Ended { released, pool })
        })?;
        Ok(Self { address, stop, stage })
    }

    /// Begins the graceful shutdown, and gives a function that waits for the event loop to end.
    pub fn stop(self) -> impl FnOnce() -> io::Result<Ended> {
        drop(self.stop);
        move || self.stage.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

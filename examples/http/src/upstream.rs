//! An upstream on loopback that is slow or broken on request.
//!
//! | Path | Answer |
//! |---|---|
//! | `/hello` | `hello` |
//! | `/hold` | `released`, after saying nothing until the [`Held`] request is dropped |
//! | `/drip` | One byte after another, until the [`Held`] request is dropped |
//! | `/slow/MS` | After that many milliseconds, 4 KiB that begin with the time of arrival |
//! | `/bytes/N` | That many bytes, up to a mebibyte |
//! | Anything else | 500 |

use crate::client::HANG;
use http_body_util::{Either, Full};
use hyper::body::{Body, Bytes, Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Poll, ready};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use tokio::time::{Interval, interval, sleep};

/// A running upstream. Dropping it closes its connections.
#[derive(Debug)]
pub struct Upstream {
    /// Where it listens.
    pub address: SocketAddr,
    /// What `/slow` counts its microseconds from.
    pub epoch: Instant,
    held: mpsc::Receiver<Held>,
    running: Option<(oneshot::Sender<()>, JoinHandle<io::Result<()>>)>,
}

/// A request that the upstream is sitting on. Dropping it lets the answer end.
#[derive(Debug)]
pub struct Held {
    _release: oneshot::Sender<()>,
    ended: mpsc::Receiver<Infallible>,
}

impl Held {
    /// Waits for the other side to hang up.
    pub fn await_hang_up(&self) -> io::Result<()> {
        match self.ended.recv_timeout(HANG) {
            Err(mpsc::RecvTimeoutError::Timeout) => Err(io::Error::other("nobody hung up")),
            _ => Ok(()),
        }
    }
}

/// The upstream's end of a [`Held`].
struct Latch {
    released: oneshot::Receiver<()>,
    _ended: mpsc::Sender<Infallible>,
}

impl Latch {
    fn announce(held: &mpsc::Sender<Held>) -> Self {
        let ((_release, released), (_ended, ended)) = (oneshot::channel(), mpsc::channel());
        // If nobody is listening, the request is released at once.
        let _ = held.send(Held { _release, ended });
        Self { released, _ended }
    }
}

struct Drip(Latch, Interval);

impl Body for Drip {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        if Pin::new(&mut self.0.released).poll(context).is_ready() {
            return Poll::Ready(None);
        }
        ready!(self.1.poll_tick(context));
        Poll::Ready(Some(Ok(Frame::data(Bytes::from_static(b".")))))
    }
}

async fn respond(
    request: Request<Incoming>,
    held: &mpsc::Sender<Held>,
    epoch: Instant,
) -> Result<Response<Either<Full<Bytes>, Drip>>, Infallible> {
    let path = request.uri().path();
    let number = |prefix| path.strip_prefix(prefix)?.parse::<u32>().ok().filter(|&n| n <= 1 << 20);
    let whole = |body: String| Response::new(Either::Left(Full::from(body)));
    Ok(if path == "/hello" {
        whole("hello".into())
    } else if path == "/hold" {
        let _ = (&mut Latch::announce(held).released).await;
        whole("released".into())
    } else if path == "/drip" {
        let ticks = interval(Duration::from_millis(5));
        Response::new(Either::Right(Drip(Latch::announce(held), ticks)))
    } else if let Some(milliseconds) = number("/slow/") {
        let arrival = epoch.elapsed().as_micros();
        sleep(Duration::from_millis(milliseconds.into())).await;
        whole(format!("{arrival:<4096}"))
    } else if let Some(count) = number("/bytes/") {
        whole(".".repeat(count as usize))
    } else {
        let mut response = whole("broken".into());
        *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
        response
    })
}

async fn accept(listener: TcpListener, held: mpsc::Sender<Held>, epoch: Instant) -> io::Result<()> {
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        let (stream, held) = match listener.accept().await {
            Ok((stream, _)) => (stream, held.clone()),
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
            Err(error) => return Err(error),
        };
        tokio::task::spawn_local(async move {
            let _ = stream.set_nodelay(true);
            let service = service_fn(|request| respond(request, &held, epoch));
            let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
        });
    }
}

impl Upstream {
    /// Starts one on a thread of its own.
    pub fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (address, epoch) = (listener.local_addr()?, Instant::now());
        let ((announce, held), (stop, stopped)) = (mpsc::channel(), oneshot::channel());
        let thread = thread::Builder::new().name("upstream".into()).spawn(move || {
            crate::block_on(async {
                tokio::select! {
                    failed = accept(listener, announce, epoch) => failed,
                    _ = stopped => Ok(()),
                }
            })
        })?;
        Ok(Self { address, epoch, held, running: Some((stop, thread)) })
    }

    /// Waits for the next request to `/hold` or `/drip`, which shows that a worker is blocked.
    pub fn next_held(&self) -> io::Result<Held> {
        self.held
            .recv_timeout(HANG)
            .map_err(|_| io::Error::other("no request reached the upstream"))
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            if let Ok(Err(error)) = thread.join() {
                eprintln!("the upstream failed: {error}");
            }
        }
    }
}

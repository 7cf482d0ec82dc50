//! A client that sends and receives in separate steps, so that it can wait, stall or hang up.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

/// Only something broken takes this long.
pub const HANG: Duration = Duration::from_secs(20);

/// A status and a body.
pub type Answer = (u16, String);

/// One connection. Dropping it hangs up.
#[derive(Debug)]
pub struct Connection {
    stream: TcpStream,
    unread: Vec<u8>,
}

impl Connection {
    /// Connects, and sends nothing.
    pub fn open(server: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(server)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(HANG))?;
        stream.set_write_timeout(Some(HANG))?;
        Ok(Self { stream, unread: Vec::new() })
    }

    /// Sends bytes, which need not be HTTP.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.write_all(bytes)
    }

    /// Sends a request for `path`.
    pub fn send(&mut self, path: &str) -> io::Result<()> {
        self.write(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes())
    }

    /// Waits for the next answer. If the server closes first, the error is `UnexpectedEof`.
    pub fn answer(&mut self) -> io::Result<Answer> {
        loop {
            if let Some((answer, length)) = parse(&self.unread)? {
                self.unread.drain(..length);
                return Ok(answer);
            }
            let mut chunk = [0; 8192];
            match self.stream.read(&mut chunk)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => self.unread.extend_from_slice(&chunk[..count]),
            }
        }
    }
}

/// The first answer in `bytes` and its length, if all of it is there.
fn parse(bytes: &[u8]) -> io::Result<Option<(Answer, usize)>> {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut head = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(start) = head.parse(bytes).map_err(io::Error::other)? else {
        return Ok(None);
    };
    let length = head.headers.iter().find(|it| it.name.eq_ignore_ascii_case("content-length"));
    let length = length.and_then(|header| str::from_utf8(header.value).ok()?.parse::<usize>().ok());
    let end = start + length.ok_or_else(|| io::Error::other("the answer has no length"))?;
    let Some(body) = bytes.get(start..end) else { return Ok(None) };
    let body = str::from_utf8(body).map_err(io::Error::other)?;
    Ok(head.code.map(|status| ((status, body.to_owned()), end)))
}

/// Sends a request on a new connection, and leaves the answer for later.
pub fn send(server: SocketAddr, path: &str) -> io::Result<Connection> {
    let mut connection = Connection::open(server)?;
    connection.send(path)?;
    Ok(connection)
}

/// Makes one whole request.
pub fn get(server: SocketAddr, path: &str) -> io::Result<Answer> {
    send(server, path)?.answer()
}

/// Asks for `path` until the answer is `wanted`, for a change that nothing announces.
pub fn get_until(
    server: SocketAddr,
    path: &str,
    wanted: impl Fn(&Answer) -> bool,
) -> io::Result<Answer> {
    let (mut connection, began) = (Connection::open(server)?, Instant::now());
    loop {
        connection.send(path)?;
        match connection.answer()? {
            answer if wanted(&answer) => return Ok(answer),
            answer if began.elapsed() > HANG => {
                return Err(io::Error::other(format!("{path} still answers {answer:?}")));
            }
            _ => thread::sleep(Duration::from_millis(1)),
        }
    }
}

/// Waits until the server has exactly `count` fetches under way.
pub fn await_fetches(server: SocketAddr, count: usize) -> io::Result<()> {
    let ending = format!(" fetches={count}");
    get_until(server, "/status", |(_, status)| status.ends_with(&ending)).map(drop)
}

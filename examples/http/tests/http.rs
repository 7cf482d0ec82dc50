//! The tutorial's server over real loopback sockets, with the upstream as the latch.

use joggle_pool::{GaveUpReason, Patience, ShutdownMode};
use joggle_tutorial::client::{Connection, HANG, await_fetches, get, get_until, send};
use joggle_tutorial::fetch::MAX_BODY;
use joggle_tutorial::front::MAX_HEAD;
use joggle_tutorial::server::{Config, Server};
use joggle_tutorial::upstream::Upstream;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

type Test = io::Result<()>;

/// One worker and two slots, and no timeout that a passing test reaches.
fn start(adjust: impl FnOnce(&mut Config)) -> io::Result<(Server, SocketAddr, Upstream)> {
    let upstream = Upstream::start()?;
    let mut config = Config { workers: 1, jobs: 2, ..Config::default() };
    adjust(&mut config);
    let server = Server::start(config, Some(upstream.address))?;
    let address = server.address;
    Ok((server, address, upstream))
}

fn is_closed(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, NotConnected, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe | NotConnected)
}

#[test]
fn bodies_and_the_upstreams_errors_are_relayed() -> Test {
    let (_server, at, upstream) = start(|_| {})?;
    assert_eq!(get(at, "/fetch/hello")?, (200, "hello".into()));
    assert_eq!(get(at, "/fetch/broken")?, (502, "the upstream answered 500".into()));
    assert_eq!(get(at, &format!("/fetch/bytes/{MAX_BODY}"))?, (200, ".".repeat(MAX_BODY)));
    let too_long = get(at, &format!("/fetch/bytes/{}", MAX_BODY + 1))?;
    assert_eq!(too_long, (502, "the upstream's body is longer than 65536 bytes".into()));

    let mut cut_off = send(at, "/fetch/hold")?;
    let _held = upstream.next_held()?;
    drop(upstream);
    let (status, message) = cut_off.answer()?;
    assert!(status == 502 && message.contains("connection to the upstream failed"), "{message}");
    Ok(())
}

#[test]
fn while_the_worker_is_blocked_others_finish_timers_fire_and_hang_ups_are_seen() -> Test {
    let (_server, at, upstream) = start(|_| {})?;
    let mut blocked = send(at, "/fetch/hold")?;
    let held = upstream.next_held()?;

    assert_eq!(get(at, "/ping")?, (200, "pong".into()));
    assert_eq!(get(at, "/fetch/hello?timeout_ms=5")?.0, 504);

    let leaving = send(at, "/fetch/hello")?;
    await_fetches(at, 2)?;
    assert_eq!(get(at, "/fetch/hello")?, (503, "every slot is taken".into()));
    drop(leaving);
    await_fetches(at, 1)?;
    let mut successor = send(at, "/fetch/hello")?;
    await_fetches(at, 2)?;

    drop(held);
    assert_eq!(blocked.answer()?, (200, "released".into()));
    assert_eq!(successor.answer()?, (200, "hello".into()));
    Ok(())
}

#[test]
fn a_hang_up_reaches_a_call_that_watches_its_token() -> Test {
    let (_server, at, upstream) = start(|_| {})?;
    let leaving = send(at, "/fetch/drip")?;
    let dripping = upstream.next_held()?;
    drop(leaving);
    dripping.await_hang_up()?;
    assert_eq!(get(at, "/fetch/hello")?.0, 200);
    Ok(())
}

#[test]
fn a_call_that_ignores_its_token_keeps_its_slot_until_the_upstream_lets_go() -> Test {
    let (_server, at, upstream) = start(|config| config.jobs = 1)?;
    let leaving = send(at, "/fetch/hold")?;
    let held = upstream.next_held()?;
    drop(leaving);
    get_until(at, "/status", |(_, status)| status == "connections=1 fetches=0")?;
    assert_eq!(get(at, "/fetch/hello")?.0, 503);
    drop(held);
    assert_eq!(get_until(at, "/fetch/hello", |answer| answer.0 != 503)?, (200, "hello".into()));
    Ok(())
}

#[test]
fn a_timeout_frees_a_worker_that_is_stuck_in_a_read() -> Test {
    let (_server, at, _upstream) = start(|_| {})?;
    assert_eq!(get(at, "/fetch/hold?timeout_ms=50")?, (504, "the upstream took too long".into()));
    assert_eq!(get(at, "/fetch/hello")?.0, 200);
    Ok(())
}

#[test]
fn bad_requests_get_an_error_and_disturb_nobody() -> Test {
    let (_server, at, upstream) = start(|_| {})?;
    let mut bystander = send(at, "/fetch/hold")?;
    let held = upstream.next_held()?;

    for (path, status) in [
        ("/fetch".into(), 404),
        ("/fetch/../hello".into(), 400),
        ("/fetch/hello?timeout_ms=-1".into(), 400),
        (format!("/fetch/{}", "a".repeat(256)), 414),
    ] {
        assert_eq!(get(at, &path)?.0, status, "{path}");
    }
    let endless_head = format!("GET /ping HTTP/1.1\r\nX: {:a<MAX_HEAD$}", "");
    for (request, status) in [
        ("\u{1}\u{2} not http\r\n\r\n", 400),
        ("GET /ping HTTP/1.1\r\nContent-Length: many\r\n\r\n", 400),
        ("DELETE /ping HTTP/1.1\r\n\r\n", 405),
        ("POST /ping HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", 413),
        (&endless_head[..MAX_HEAD], 431),
    ] {
        let mut connection = Connection::open(at)?;
        connection.write(request.as_bytes())?;
        assert_eq!(connection.answer()?.0, status, "{request:.40}");
    }

    drop(held);
    assert_eq!(bystander.answer()?.0, 200);
    Ok(())
}

#[test]
fn stalled_clients_are_closed_and_one_that_waits_for_a_worker_is_not() -> Test {
    let (_server, at, upstream) = start(|it| it.limits.stall_timeout = Duration::from_secs(1))?;
    let mut bystander = send(at, "/fetch/hold")?;
    let held = upstream.next_held()?;

    let (silent, mut halfway) = (Connection::open(at)?, Connection::open(at)?);
    halfway.write(b"GET /ping HT")?;
    let mut never_reads = Connection::open(at)?;
    let requests = "GET /nowhere HTTP/1.1\r\n\r\n".repeat(1000);
    // Its answers fill the socket, the server stops reading, and then these writes block.
    let error = (0..10_000).find_map(|_| never_reads.write(requests.as_bytes()).err());
    assert!(error.as_ref().is_some_and(is_closed), "{error:?}");
    for mut connection in [silent, halfway] {
        assert!(is_closed(&connection.answer().unwrap_err()));
    }

    drop(held);
    assert_eq!(bystander.answer()?.0, 200);
    Ok(())
}

#[test]
fn a_connection_over_the_limit_waits_for_another_to_end() -> Test {
    let (_server, at, _upstream) = start(|config| config.limits.connections = 1)?;
    let mut first = send(at, "/ping")?;
    first.answer()?;
    let mut second = send(at, "/status")?;
    first.send("/status")?;
    assert_eq!(first.answer()?.1, "connections=1 fetches=0");
    drop(first);
    assert_eq!(second.answer()?.1, "connections=1 fetches=0");
    Ok(())
}

#[test]
fn a_shutdown_closes_idle_connections_and_lets_requests_finish() -> Test {
    let (server, at, upstream) = start(|_| {})?;
    let mut idle = send(at, "/ping")?;
    idle.answer()?;
    let mut busy = send(at, "/fetch/hold")?;
    let held = upstream.next_held()?;

    let ended = server.stop();
    assert!(is_closed(&idle.answer().unwrap_err()));
    drop(held);
    assert_eq!(busy.answer()?, (200, "released".into()));
    assert_eq!(ended()?.released.cancelled, 0);
    Ok(())
}

#[test]
fn past_the_grace_period_the_loop_ends_and_the_pool_outlives_its_call() -> Test {
    let (server, at, upstream) = start(|config| config.grace = Duration::from_millis(5))?;
    let mut stuck = send(at, "/fetch/hold")?;
    let held = upstream.next_held()?;

    let ended = server.stop()()?;
    assert_eq!(stuck.answer()?, (503, "the server is shutting down".into()));
    assert_eq!(ended.released.still_running, 1);
    let hurried = Patience::until(Instant::now());
    let gave_up = ended.pool.unwrap().shutdown(ShutdownMode::Cancel, &hurried).unwrap_err();
    assert_eq!(gave_up.reason, GaveUpReason::Deadline);
    drop(held);
    gave_up.pool.shutdown(ShutdownMode::Cancel, &Patience::until(Instant::now() + HANG)).unwrap();
    Ok(())
}

#[test]
fn the_server_works_without_a_pool() -> Test {
    let server = Server::start(Config::default(), None)?;
    assert_eq!(get(server.address, "/ping")?.0, 200);
    assert_eq!(get(server.address, "/fetch/hello")?, (501, "this server has no pool".into()));
    assert!(server.stop()()?.pool.is_none());
    Ok(())
}

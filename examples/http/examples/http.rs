//! Takes the tutorial's server through everything that can happen to a request.
//!
//! `cargo run --example http`

use joggle_pool::{Patience, ShutdownMode};
use joggle_tutorial::client::{self, Answer, await_fetches, get, get_until, send};
use joggle_tutorial::server::{Config, Server};
use joggle_tutorial::upstream::Upstream;
use std::error::Error;
use std::time::{Duration, Instant};

type Step = Result<(), Box<dyn Error>>;

/// Prints an answer, and fails unless it has the status that the tour promises.
fn show(label: &str, (status, body): Answer, promised: u16) -> Step {
    println!("   {label:<44} {status} {body}");
    if status == promised { Ok(()) } else { Err(format!("expected {promised}").into()) }
}

fn main() -> Step {
    let upstream = Upstream::start()?;
    let config = Config { workers: 1, jobs: 2, grace: Duration::from_secs(2), ..Config::default() };
    let server = Server::start(config, Some(upstream.address))?;
    let at = server.address;
    println!("One event loop, one worker and two slots, at http://{at}. Its memory plan:\n");
    println!("{}", config.memory_plan());

    println!("\n1. Success");
    show("a fetch", get(at, "/fetch/hello")?, 200)?;

    println!("\n2. Capacity exhaustion");
    let mut running = send(at, "/fetch/hold")?;
    let held = upstream.next_held()?;
    let mut queued = send(at, "/fetch/hello")?;
    await_fetches(at, 2)?;
    show("a third fetch, with both slots taken", get(at, "/fetch/hello")?, 503)?;
    show("a request that needs no worker", get(at, "/ping")?, 200)?;
    drop(held);
    show("the first, once the upstream lets go", running.answer()?, 200)?;
    show("the second, which was queued", queued.answer()?, 200)?;

    println!("\n3. Upstream failure");
    show("a typed error, from the worker", get(at, "/fetch/broken")?, 502)?;

    println!("\n4. Timeout");
    let mut running = send(at, "/fetch/hold")?;
    let held = upstream.next_held()?;
    show("queued behind a blocked worker", get(at, "/fetch/hello?timeout_ms=50")?, 504)?;
    drop(held);
    running.answer()?;

    println!("\n5. Client disconnect");
    let leaving = send(at, "/fetch/drip")?;
    let dripping = upstream.next_held()?;
    drop(leaving);
    dripping.await_hang_up()?;
    println!("   between two reads, the worker saw its token and hung up on the upstream");
    let leaving = send(at, "/fetch/hold")?;
    let held = upstream.next_held()?;
    drop(leaving);
    await_fetches(at, 0)?;
    let mut queued = send(at, "/fetch/hello")?;
    await_fetches(at, 1)?;
    show("a call stuck in a read still has its slot", get(at, "/fetch/hello")?, 503)?;
    drop(held);
    queued.answer()?;
    let served = get_until(at, "/fetch/hello", |&(status, _)| status != 503)?;
    show("until the upstream lets go", served, 200)?;

    println!("\n6. Graceful shutdown");
    let mut quick = send(at, "/fetch/hold")?;
    let held = upstream.next_held()?;
    let mut stuck = send(at, "/fetch/hold")?;
    await_fetches(at, 2)?;
    let ended = server.stop();
    drop(held);
    show("a request that ends within the grace period", quick.answer()?, 200)?;
    let held = upstream.next_held()?;
    show("one that does not", stuck.answer()?, 503)?;
    let ended = ended()?;
    println!("   the loop has ended; calls still running: {}", ended.released.still_running);
    drop(held);
    let pool = ended.pool.ok_or("the server had no pool")?;
    pool.shutdown(ShutdownMode::Cancel, &Patience::until(Instant::now() + client::HANG))?;
    println!("   the upstream let go, and the worker has been joined");
    Ok(())
}

#[test]
fn the_tour_keeps_its_promises() {
    main().unwrap();
}

//! The loads, which are the same for every server.

use crate::process::Process;
use crate::servers::Kind;
use crate::{Fallible, config};
use joggle_tutorial::client::{Connection, await_fetches, send};
use joggle_tutorial::upstream::Upstream;
use serde::Serialize;
use std::net::SocketAddr;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

/// How long the upstream takes, and how often each client asks. So one client fills one worker.
pub const PERIOD: Duration = Duration::from_millis(20);
const WARM_UP: Duration = Duration::from_millis(500);
const SAMPLE_EVERY: Duration = Duration::from_millis(100);
const IDLE: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Spread {
    pub samples: usize,
    pub p50_us: f64,
    pub p99_us: f64,
}

impl Spread {
    fn of(mut times: Vec<Duration>) -> Fallible<Self> {
        times.sort_unstable();
        let at = |percent: usize| {
            let time = times.get(times.len() * percent / 100).ok_or("nothing was measured");
            time.map(|time| time.as_nanos() as f64 / 1e3)
        };
        Ok(Self { samples: times.len(), p50_us: at(50)?, p99_us: at(99)? })
    }
}

/// One server under one load.
#[derive(Debug, Serialize)]
pub struct Row {
    pub server: &'static str,
    /// The round trip of `/ping`.
    pub unaffected: Spread,
    /// From sending a fetch to its arrival at the upstream.
    pub queue_delay: Spread,
    pub served_per_second: f64,
    pub refused_per_second: f64,
    /// Of one core.
    pub cpu_percent: f64,
    /// Once the load has gone.
    pub idle_cpu_percent: f64,
    pub peak_threads: u64,
    pub peak_heap_bytes: usize,
    pub peak_resident_bytes: u64,
}

fn ping(connection: &mut Connection) -> Fallible<Duration> {
    let sent = Instant::now();
    connection.send("/ping")?;
    match connection.answer()? {
        (200, _) => Ok(sent.elapsed()),
        answer => Err(format!("a ping got {answer:?}").into()),
    }
}

/// Pings each server for `time` while every slot of the pool is held by a silent upstream.
///
/// The servers are pinged in turn, from a different first one each round, so that whatever else
/// the machine does falls on all of them alike.
pub fn blocked(upstream: &Upstream, time: Duration) -> Fallible<Vec<(Kind, Spread)>> {
    let (config, mut servers, mut waiting, mut held) = (config(), vec![], vec![], vec![]);
    for kind in Kind::ALL {
        let process = Process::start(kind, upstream.address)?;
        for _ in 0..config.jobs {
            waiting.push(send(process.address, "/fetch/hold")?);
        }
        for _ in 0..if kind.queues() { config.workers } else { config.jobs } {
            held.push(upstream.next_held()?);
        }
        await_fetches(process.address, config.jobs)?;
        servers.push((Connection::open(process.address)?, Vec::new(), process));
    }
    let (start, count) = (Instant::now() + WARM_UP, servers.len());
    for round in (0..).take_while(|_| Instant::now() < start + time) {
        for turn in 0..count {
            let (connection, times, _) = &mut servers[(round + turn) % count];
            times.extend(Some(ping(connection)?).filter(|_| Instant::now() >= start));
        }
        sleep(Duration::from_micros(200));
    }
    let spread = |(_, times, process): (_, _, Process)| {
        // The workers must have been blocked to the end.
        await_fetches(process.address, config.jobs)?;
        Ok((process.kind, Spread::of(times)?))
    };
    servers.into_iter().map(spread).collect()
}

/// Fetches once a period, or as soon as the last answer has come. Gives the queue delay of each
/// fetch that was answered within `window`, or `None` where it was refused.
fn client(
    server: SocketAddr,
    epoch: Instant,
    mut due: Instant,
    window: &std::ops::Range<Instant>,
) -> Fallible<Vec<Option<Duration>>> {
    let path = format!("/fetch/slow/{}", PERIOD.as_millis());
    let (mut connection, mut results) = (Connection::open(server)?, Vec::new());
    while due < window.end {
        sleep(due.saturating_duration_since(Instant::now()));
        let sent = epoch.elapsed();
        connection.send(&path)?;
        let result = match connection.answer()? {
            (200, body) => Some(Duration::from_micros(body.trim().parse()?).saturating_sub(sent)),
            (503, _) => None,
            answer => return Err(format!("a fetch got {answer:?}").into()),
        };
        results.extend(window.contains(&Instant::now()).then_some(result));
        due = (due + PERIOD).max(Instant::now());
    }
    Ok(results)
}

/// Runs a fresh server for `time` under `clients` fetching clients and one that pings.
pub fn loaded(kind: Kind, upstream: &Upstream, clients: u32, time: Duration) -> Fallible<Row> {
    let mut process = Process::start(kind, upstream.address)?;
    let (server, epoch, began) = (process.address, upstream.epoch, Instant::now());
    let window = &(began + WARM_UP..began + WARM_UP + time);
    let (mut samples, mut fetches) = (Vec::new(), Vec::new());
    let pings = scope(|threads| -> Fallible<_> {
        let start = |n| threads.spawn(move || client(server, epoch, began + n, window));
        let fetchers: Vec<_> = (0..clients).map(|n| start(PERIOD * n / clients)).collect();
        let pinger = threads.spawn(move || -> Fallible<_> {
            let (mut connection, mut times) = (Connection::open(server)?, Vec::new());
            while Instant::now() < window.end {
                times
                    .extend(Some(ping(&mut connection)?).filter(|_| Instant::now() > window.start));
                sleep(Duration::from_millis(1));
            }
            Ok(times)
        });
        sleep(WARM_UP);
        while Instant::now() < window.end {
            samples.push((process.usage()?, Instant::now()));
            sleep(SAMPLE_EVERY);
        }
        for fetcher in fetchers {
            fetches.extend(fetcher.join().map_err(|_| "a client panicked")??);
        }
        pinger.join().map_err(|_| "the pinger panicked")?
    })?;
    sleep(SAMPLE_EVERY);
    let quiet = process.usage()?;
    sleep(IDLE);
    let last = process.usage()?;

    let [(first, from), .., (latest, to)] = samples[..] else {
        return Err("the run was too short to measure".into());
    };
    let delays: Vec<_> = fetches.iter().flatten().copied().collect();
    let peak = |gauge: fn(&_) -> u64| samples.iter().map(|(it, _)| gauge(it)).fold(0, u64::max);
    Ok(Row {
        server: kind.name(),
        unaffected: Spread::of(pings)?,
        served_per_second: delays.len() as f64 / time.as_secs_f64(),
        refused_per_second: (fetches.len() - delays.len()) as f64 / time.as_secs_f64(),
        queue_delay: Spread::of(delays)?,
        cpu_percent: 100.0 * latest.cpu.saturating_sub(first.cpu).div_duration_f64(to - from),
        idle_cpu_percent: 100.0 * last.cpu.saturating_sub(quiet.cpu).div_duration_f64(IDLE),
        peak_threads: peak(|usage| usage.threads),
        peak_heap_bytes: last.peak_heap_bytes,
        peak_resident_bytes: peak(|usage| usage.resident_bytes),
    })
}

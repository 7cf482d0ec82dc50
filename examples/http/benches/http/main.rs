//! The tutorial's server beside other ways to fetch, under the same load from another process.
//! Run it with `ci/bench http`.

mod load;
mod process;
mod servers;

use joggle_baselines::alloc::Instrumented;
use joggle_tutorial::server::Config;
use joggle_tutorial::upstream::Upstream;
use load::{Row, Spread};
use serde_json::json;
use servers::Kind;
use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: Instrumented = Instrumented;

type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const USAGE: &str = "usage: ci/bench http [--json] [--seconds N]   (N from 1 to 10, for each load)";

/// What every server is given.
fn config() -> Config {
    Config::default()
}

fn print_rows(title: &str, rows: &[Row]) {
    println!("\n{title}\n");
    println!(
        "| Server | Ping p50 / p99, µs | Queue delay p50 / p99, ms | Served/s | Refused/s | CPU % \
         | Idle CPU % | Threads | Heap, KiB | Resident, KiB |\n|---|{}",
        "--:|".repeat(9)
    );
    for row in rows {
        println!(
            "| {} | {:.0} / {:.0} | {:.2} / {:.2} | {:.0} | {:.0} | {:.1} | {:.2} | {} | {} | {} |",
            row.server,
            row.unaffected.p50_us,
            row.unaffected.p99_us,
            row.queue_delay.p50_us / 1e3,
            row.queue_delay.p99_us / 1e3,
            row.served_per_second,
            row.refused_per_second,
            row.cpu_percent,
            row.idle_cpu_percent,
            row.peak_threads,
            row.peak_heap_bytes / 1024,
            row.peak_resident_bytes / 1024,
        );
    }
}

fn compare(as_json: bool, time: Duration) -> Fallible<()> {
    if joggle_pool::host::HAS_FAILPOINTS || cfg!(debug_assertions) {
        return Err("this build has failpoints or debug assertions; use `ci/bench http`".into());
    }
    let (config, upstream) = (config(), Upstream::start()?);
    eprintln!("every worker blocked");
    let blocked = load::blocked(&upstream, time * 2)?;
    let blocked: BTreeMap<_, Spread> = blocked.into_iter().map(|(k, it)| (k.name(), it)).collect();
    let ratio = blocked[Kind::Joggle.name()].p99_us / blocked[Kind::Nonblocking.name()].p99_us;

    let under = |clients: u32| -> Fallible<Vec<Row>> {
        eprintln!("{clients} clients");
        Kind::ALL.into_iter().map(|kind| load::loaded(kind, &upstream, clients, time)).collect()
    };
    let workers = u32::try_from(config.workers)?;
    let (normal, overload) = (under(workers / 2)?, under(workers * 10)?);
    let (threads, heap) = (u64::from(workers) + 1, config.memory_plan().heap());
    let within_plan = (overload.iter().filter(|row| row.server == Kind::Joggle.name()))
        .all(|row| row.peak_threads <= threads && row.peak_heap_bytes <= heap);

    if as_json {
        let report = json!({
            "version": 1,
            "ratios": { "unaffected_p99": ratio },
            "plan": { "threads": threads, "heap_bytes": heap, "kept": within_plan },
            "blocked": blocked,
            "normal": normal,
            "overload": overload,
        });
        println!("{report}");
        return Ok(());
    }
    println!("Pings with every worker blocked\n\n| Server | p50, µs | p99, µs |\n|---|--:|--:|");
    for (server, Spread { p50_us, p99_us, .. }) in blocked {
        println!("| {server} | {p50_us:.0} | {p99_us:.0} |");
    }
    println!("\njoggle's p99 over the nonblocking server's: {ratio:.2}");
    print_rows("Half of the pool's capacity", &normal);
    print_rows("Ten times the pool's capacity", &overload);
    let verdict = if within_plan { "kept" } else { "EXCEEDED" };
    println!("\njoggle's plan of {threads} threads and {} KiB of heap: {verdict}", heap / 1024);
    Ok(())
}

/// Whether to print JSON, and how long to hold each load.
fn options(mut arguments: &[&str]) -> Option<(bool, Duration)> {
    let (mut as_json, mut seconds) = (false, 3);
    loop {
        arguments = match arguments {
            [] => return Some((as_json, Duration::from_secs(seconds))),
            // Cargo adds this one.
            ["--bench", rest @ ..] => rest,
            ["--json", rest @ ..] => {
                as_json = true;
                rest
            }
            ["--seconds", number, rest @ ..] => {
                seconds = number.parse().ok().filter(|number| (1..=10).contains(number))?;
                rest
            }
            _ => return None,
        };
    }
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let result = match (&arguments[..], options(&arguments)) {
        (["--serve", kind, upstream], _) => process::serve(kind, upstream),
        (_, Some((as_json, time))) => compare(as_json, time),
        (_, None) => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    result.map_or_else(
        |error| {
            eprintln!("the comparison failed: {error}");
            ExitCode::from(3)
        },
        |()| ExitCode::SUCCESS,
    )
}

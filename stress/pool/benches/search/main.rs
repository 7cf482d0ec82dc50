//! Times ways to search on whichever pool this was built with. `ci/bench search` drives it.

mod contenders;
mod shuttle_host;

use clap::Parser;
use contenders::{Contender, shared_lab};
use joggle_baselines::alloc::Instrumented;
use joggle_engine::campaign::is_repeated;
use joggle_engine::{Seed, StrategyKind, Verdict};
use joggle_pool_lab::Lab;
use nix::time::ClockId;
use serde::Serialize;
use std::collections::BTreeMap;
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: Instrumented = Instrumented;

/// Reading the CPU clock is a system call, so it is read once in this many runs.
const RUNS_PER_LOOK: u64 = 64;

#[derive(Parser)]
struct Options {
    /// `default`, a strategy such as `pct`, `shuttle-random`, or `shuttle-pct-DEPTH`.
    #[arg(required = true)]
    contenders: Vec<String>,
    /// Each contender takes a turn on each seed, and a turn ends at the first finding.
    #[arg(long)]
    seeds: u64,
    /// The CPU time after which a turn ends anyway.
    #[arg(long, value_parser = humantime::parse_duration)]
    turn: Duration,
    /// Go on to more seeds until all the turns together have taken this much CPU time.
    #[arg(long, value_parser = humantime::parse_duration, default_value = "0s")]
    least: Duration,
    /// What all the seeds follow from.
    #[arg(long)]
    seed: Seed,
}

#[derive(Debug, Default, Serialize)]
struct Score {
    seeds: u64,
    runs: u64,
    cpu_seconds: f64,
    /// Turns that ended in a finding, by its clause and cause.
    found: BTreeMap<String, u64>,
}

fn contender(name: &str, seed: Seed) -> Result<Contender, String> {
    let unknown = || format!("there is no contender `{name}`");
    Ok(match (name, name.strip_prefix("shuttle-pct-")) {
        ("default", _) => Contender::Joggle(None),
        ("shuttle-random", _) => Contender::shuttle(None, seed),
        (_, Some(depth)) => {
            let depth = depth.parse().ok().filter(|&depth| depth > 0).ok_or_else(unknown)?;
            Contender::shuttle(Some(depth), seed)
        }
        _ => {
            let kind = serde_json::from_value::<StrategyKind>(name.into());
            Contender::Joggle(Some(kind.map_err(|_| unknown())?))
        }
    })
}

fn cpu_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("a thread has a CPU clock").into()
}

/// One short campaign.
fn take_turn(
    lab: &mut Lab,
    (name, contender, score): &mut (&str, Contender, Score),
    seed: Seed,
    limit: Duration,
) -> Result<(), String> {
    let began = cpu_time();
    for index in 0.. {
        if index % RUNS_PER_LOOK == RUNS_PER_LOOK - 1 && cpu_time() - began >= limit {
            break;
        }
        let seed = seed.for_run(index);
        // A default campaign pays for its check of determinism.
        if *name == "default" && is_repeated(seed, 0) {
            contender.run(lab, seed);
        }
        score.runs += 1;
        match contender.run(lab, seed).verdict {
            Verdict::Passed => continue,
            Verdict::Broke(it) => {
                *score.found.entry(format!("{} {}", it.clause, it.cause)).or_default() += 1;
            }
            other => return Err(format!("{name}, seed {seed}: {other:?}")),
        }
        break;
    }
    score.seeds += 1;
    score.cpu_seconds += (cpu_time() - began).as_secs_f64();
    Ok(())
}

fn main() -> Result<(), String> {
    let options = Options::parse();
    let mut lab = shared_lab();
    let enter = |name| Ok((name, contender(name, options.seed)?, Score::default()));
    let field = options.contenders.iter().map(String::as_str).map(enter);
    let mut field = field.collect::<Result<Vec<_>, String>>()?;
    let began = cpu_time();
    let is_wanted = |&round: &u64| round <= options.seeds || cpu_time() - began < options.least;
    for round in (1..).take_while(is_wanted) {
        for entry in &mut field {
            take_turn(&mut lab, entry, options.seed.for_run(round), options.turn)?;
        }
    }
    let scores: BTreeMap<_, _> = field.iter().map(|(name, _, score)| (name, score)).collect();
    println!("{}", serde_json::to_string(&scores).map_err(|error| error.to_string())?);
    Ok(())
}

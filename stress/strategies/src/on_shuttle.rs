//! One trial under shuttle: `on_shuttle PROGRAM SCHEDULER SEED SCHEDULES SECONDS`.
//!
//! It prints how many schedules it made, and whether the last of them failed.

use shuttle::scheduler::{PctScheduler, RandomScheduler, Scheduler, UrwRandomScheduler};
use shuttle::{Config, FailurePersistence, MaxSteps, Runner};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// A schedule that starves a spinning thread is dropped after this many steps.
const MOST_STEPS: usize = 10_000;

static SCHEDULES: AtomicUsize = AtomicUsize::new(0);

fn report(is_found: bool) -> ! {
    println!(r#"{{"schedules": {}, "found": {is_found}}}"#, SCHEDULES.load(Relaxed));
    std::process::exit(0)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [name, scheduler, seed, most, seconds] = &arguments[..] else {
        return Err("usage: on_shuttle PROGRAM SCHEDULER SEED SCHEDULES SECONDS".into());
    };
    let known = strategies::PROGRAMS.iter().find(|(known, _)| known == name);
    let &(_, program) = known.ok_or("there is no such program")?;
    let (seed, most) = (seed.parse()?, most.parse()?);
    let scheduler: Box<dyn Scheduler + Send> = match scheduler.as_str() {
        "random" => Box::new(RandomScheduler::new_from_seed(seed, most)),
        "urw" => Box::new(UrwRandomScheduler::new_from_seed(seed, most)),
        other => {
            let depth = other.strip_prefix("pct").ok_or("there is no such scheduler")?.parse()?;
            Box::new(PctScheduler::new_from_seed(seed, depth, most))
        }
    };
    let mut config = Config::new();
    config.failure_persistence = FailurePersistence::None;
    config.max_steps = MaxSteps::ContinueAfter(MOST_STEPS);
    config.max_time = Some(Duration::try_from_secs_f64(seconds.parse()?)?);
    config.silence_warnings = true;
    std::panic::set_hook(Box::new(|_| report(true)));
    Runner::new(scheduler, config).run(move || {
        SCHEDULES.fetch_add(1, Relaxed);
        program();
    });
    report(false)
}

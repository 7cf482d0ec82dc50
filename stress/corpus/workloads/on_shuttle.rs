//! Runs the benchmark's small pool under shuttle's random scheduler, as often as the argument says.

use shuttle::{sync, thread};

mod small_pool;

fn main() {
    let schedules = std::env::args().nth(1).and_then(|count| count.parse().ok());
    shuttle::check_random(small_pool::run, schedules.expect("give the number of schedules"));
}

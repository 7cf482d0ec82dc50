//! What the pool benchmark and the timing check share: the work, and how it is timed.

pub mod contender;
pub mod job;
pub mod series;

/// Ends the process if the pool was built in a way that would make its figures meaningless.
pub fn refuse_unfit_build() {
    let flaw = if joggle_pool::host::HAS_FAILPOINTS {
        "with failpoints; select `-p joggle-baselines` alone, as Cargo unifies features"
    } else if cfg!(debug_assertions) {
        "without optimization; use `cargo bench`"
    } else {
        return;
    };
    eprintln!("error: refusing to time a pool that was built {flaw}");
    std::process::exit(2);
}

/// The load average over the last minute, which says how far to trust a run.
pub fn load() -> f64 {
    let mut load = f64::NAN;
    // SAFETY: the pointer is to room for the one value that is asked for.
    unsafe { nix::libc::getloadavg(&mut load, 1) };
    load
}

//! What each kind of traffic may cost. The bounds follow from the manual, with slack for the start
//! and the end of a stretch, and hold for any order of the events that fall at one moment.

use super::bill::Bill;
use super::loops::Stretch;
use super::machine::{SYSTEM_CALL, YIELD};
use crate::oracle::{Checked, require};
use crate::workload::drill::{Flow, Spin, Traffic};
use std::time::Duration;

/// A standby looks at the lead once in this many trials.
const WATCH: u32 = 4;
/// The most that a wake and its answer take.
const HAND_OVER: Duration = SYSTEM_CALL.saturating_mul(4);

/// Returns a violation unless `$spent` is within `$most`.
macro_rules! allow {
    ($spent:expr, $most:expr, $clause:literal, $cause:literal, $what:literal) => {
        let (spent, most, what) = ($spent, $most, $what);
        require!(spent <= most, $clause, $cause, "{what}: {spent:?}, where {most:?} is enough.");
    };
}

pub(super) fn check_trickle(traffic: Traffic, bill: &Bill) -> Checked {
    check_any(traffic, bill)?;
    check_misses(&bill.spins, traffic.trickle)
}

/// Each miss doubles the number of a thread's waits that go without a spin.
fn check_misses(spins: &[usize], waits: usize) -> Checked {
    let (spins, most) = (spins.iter().copied().max().unwrap_or(0), 3 + waits.ilog2() as usize);
    allow!(spins, most, "M1", "spin-wasted", "One thread's spins when nothing was coming");
    Ok(())
}

pub(super) fn check_flow(traffic: Traffic, flow: &Stretch, bill: &Bill) -> Checked {
    check_any(traffic, bill)?;
    let (trial, jobs) = (traffic.trial(), traffic.jobs as u32);
    // The trickle has left threads that do not spin yet, so that they take no lead and no batch.
    let is_fresh = traffic.spin != Spin::Off && traffic.trickle == 0;
    match traffic.flow {
        Flow::Rally if traffic.spin != Spin::Off => check_rally(traffic, flow, bill)?,
        Flow::Stream if is_fresh => check_stream(traffic, flow, bill)?,
        Flow::SlowLoop if is_fresh && traffic.futures => check_stream(traffic, flow, bill)?,
        Flow::NarrowStream if is_fresh && !traffic.futures && traffic.workers == 1 => {
            let most = traffic.jobs / 2 + 2 * traffic.tried();
            allow!(bill.looks, most, "M4", "no-batches", "The loop's looks in a narrow stream");
        }
        Flow::SlowStream if is_fresh && !traffic.futures => {
            let (spins, most) = (bill.spins[1..].iter().sum::<usize>(), 2 * traffic.workers);
            allow!(spins, most, "M4", "lead-runs-dry", "The workers' spins beside a ready loop");
        }
        Flow::Bursts if !traffic.futures && traffic.workers == 1 => {
            check_misses(&bill.spins[1..], 1 + traffic.jobs / flow.in_flight)?;
        }
        Flow::BlockedStream if traffic.workers > 1 => {
            // The watch in which the lead blocks may still count in its favour.
            let most = 2 * WATCH * trial + HAND_OVER;
            allow!(bill.longest_wait, most, "M3", "lead-not-deposed", "The queue's longest halt");
        }
        Flow::Heavy => {
            let rounds = jobs.div_ceil(traffic.workers as u32) + 2;
            let most = rounds * (flow.work + 2 * SYSTEM_CALL);
            allow!(bill.time, most, "M3", "workers-unused", "The time for jobs that are not brief");
        }
        _ => {}
    }
    Ok(())
}

fn check_any(traffic: Traffic, bill: &Bill) -> Checked {
    allow!(bill.reads, bill.polls + 1, "M2", "needless-read", "Reads of the pipe");
    allow!(bill.writes, bill.reads + 1, "M2", "needless-write", "Writes to the pipe");
    if traffic.spin == Spin::Off {
        allow!(bill.timings, 0, "M3", "needless-timing", "Readings of the clock with no spin");
    }
    Ok(())
}

fn check_rally(traffic: Traffic, flow: &Stretch, bill: &Bill) -> Checked {
    let most = traffic.trickle + 3 * traffic.workers;
    allow!(bill.sleeps, most, "M1", "spin-missing", "The workers' sleeps in a rally");
    allow!(bill.polls, traffic.trickle + 2, "M1", "spin-missing", "The loop's sleeps in a rally");
    allow!(bill.longest_wait, HAND_OVER / 2, "M1", "spinner-not-called", "A job's longest wait");
    let wakes = HAND_OVER * (bill.sleeps + bill.polls + 1) as u32;
    let most = (flow.work + flow.thought + 3 * YIELD) * traffic.jobs as u32 + wakes;
    allow!(bill.time, most, "M4", "lingers-too-long", "The time for a rally");
    Ok(())
}

fn check_stream(traffic: Traffic, flow: &Stretch, bill: &Bill) -> Checked {
    let (trial, workers, jobs) = (traffic.trial(), traffic.workers, traffic.jobs);
    let tried = traffic.tried();
    allow!(bill.changes, workers * tried, "M3", "no-lead", "Changes of worker in a stream");
    let spins: usize = bill.spins[1..].iter().sum();
    let most = 2 * (workers * tried + bill.sleeps + spins);
    allow!(bill.timings, most, "M3", "needless-timing", "Readings of the clock in a stream");
    let rousings = workers + tried / 3;
    allow!(bill.notifications, rousings, "M3", "standby-disturbed", "Notifications in a stream");
    let watches = bill.time.div_duration_f32(WATCH * trial) as usize;
    let most = watches + bill.notifications + 2 * workers;
    allow!(bill.sleeps, most, "M3", "standby-disturbed", "The workers' sleeps in a stream");
    allow!(
        bill.longest_wait,
        trial + HAND_OVER,
        "M1",
        "spinner-not-called",
        "A job's longest wait"
    );
    if traffic.spin != Spin::Long {
        allow!(spins, jobs / 16 + tried / 4, "M4", "no-batches", "The workers' spins in a stream");
    }
    allow!(bill.looks, jobs / 16 + 2 * tried, "M4", "no-batches", "The loop's looks in a stream");
    allow!(bill.polls, 2, "M1", "spin-missing", "The loop's sleeps in a stream");
    let most = (flow.work + flow.thought + YIELD / 3) * jobs as u32 + trial + HAND_OVER;
    allow!(bill.time, most, "M4", "lingers-too-long", "The time for a stream");
    Ok(())
}

impl Traffic {
    /// How much time a worker has to save on brief jobs before it takes the lead.
    fn trial(self) -> Duration {
        self.spin.window().min(Spin::Default.window())
    }

    /// A worker qualifies for the lead within this many brief jobs.
    fn tried(self) -> usize {
        2 * self.trial().as_micros() as usize
    }
}

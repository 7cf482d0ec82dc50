//! Steady traffic on a machine where everything has a price (M1 and M2).
//!
//! | File | Job |
//! |---|---|
//! | `machine` | The host, and its prices |
//! | `loops` | The event loops that make the traffic |
//! | `bill` | Counts what is spent |

mod bill;
mod loops;
mod machine;

use super::started;
use crate::harness::judge;
use crate::hosts::{LabHost, Sim};
use crate::note::note;
use crate::oracle::{Checked, require};
use crate::workload::drill::{Flow, Spin, Traffic};
use bill::{Bill, Ledger, ledger};
use joggle_pool::Builder;
use joggle_pool::stage::Driver;
use loops::{Blocking, Stretch, operate};
use machine::Machine;
use std::time::Duration;

/// Longer than any spin.
const LULL: Duration = Duration::from_micros(500);

pub(super) fn run(traffic: Traffic) -> Checked {
    let window = traffic.spin.window();
    ledger(|ledger| *ledger = Ledger::new(window));
    let builder =
        Builder::<Machine>::on_host().max_workers(traffic.workers).max_jobs(64).spin(window);
    if traffic.futures {
        let (_pool, attachment, stage) = started(builder.attach(operate))?;
        let reactor = Blocking(attachment.share_host_fd());
        let mut driver = Driver::new(attachment, reactor);
        judge::<Sim, _>(perform(traffic, |stretch| stretch.as_futures(&mut driver, &stage)));
    } else {
        let (pool, mut wakes) = started(builder.start(operate))?;
        judge::<Sim, _>(perform(traffic, |stretch| stretch.in_batches(&pool, &mut wakes)));
    }
    Ok(())
}

fn perform(traffic: Traffic, mut send: impl FnMut(&Stretch) -> Checked) -> Checked {
    let mut price = |stretch: &Stretch| -> Checked<Bill> {
        ledger(|ledger| ledger.bill = Bill::default());
        send(stretch)?;
        let bill = ledger(|ledger| ledger.bill);
        let Bill { reads, writes, polls, .. } = bill;
        require!(reads <= polls + 1, "M2", "needless-read", "{reads} reads for {polls} sleeps.");
        require!(writes <= reads + 1, "M2", "needless-write", "{writes} writes for {reads} reads.");
        Ok(bill)
    };
    if traffic.trickle > 0 {
        Sim::note(note!(Action, "begins a trickle of slow jobs"));
        let trickle = Stretch {
            jobs: traffic.trickle,
            in_flight: 1,
            work: LULL,
            thought: LULL,
            blocker: None,
            lull: None,
        };
        let spins = price(&trickle)?.spins.into_iter().max().unwrap_or(0);
        let waits = traffic.trickle;
        let backs_off = waits < 64 || spins <= waits / 2;
        require!(backs_off, "M1", "spin-wasted", "{spins} of {waits} waits spin, and none pays.");
    }
    Sim::note(note!(Action, "begins a steady flow of jobs"));
    let wait = price(&traffic.stretch())?.longest_wait;
    let is_late =
        traffic.flow == Flow::Rally && traffic.spin == Spin::Long && wait > Spin::Long.window() / 2;
    require!(!is_late, "M1", "spinner-not-called", "A job waits {wait:?} beside an idle worker.");
    Ok(())
}

impl Spin {
    fn window(self) -> Duration {
        Duration::from_micros(match self {
            Self::Off => 0,
            Self::Short => 8,
            Self::Default => 50,
            Self::Long => 200,
        })
    }
}

impl Traffic {
    fn stretch(self) -> Stretch {
        let (in_flight, work, thought) = match self.flow {
            Flow::Rally => (1, 3000, 1000),
            Flow::Stream | Flow::BlockedStream => (64, 200, 20),
            Flow::SlowLoop => (64, 100, 300),
            Flow::NarrowStream => (8, 200, 20),
            Flow::SlowStream => (64, 450, 0),
            Flow::Bursts => (16, 100, 0),
            Flow::Heavy => (16, 20_000, 20),
        };
        Stretch {
            jobs: self.jobs,
            in_flight,
            work: Duration::from_nanos(work),
            thought: Duration::from_nanos(thought),
            blocker: (self.flow == Flow::BlockedStream).then_some(self.jobs / 2),
            lull: (self.flow == Flow::Bursts).then_some(LULL),
        }
    }
}

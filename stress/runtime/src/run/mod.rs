//! The decisions of one run: which thread goes next, when time passes and which calls fail.
//!
//! | Module | Job |
//! |---|---|
//! | `schedule` | Scheduling points, blocking and waking: what the model calls |
//! | `threads`, `timers` | The state of each thread, and the virtual clock |
//! | `choices`, `faults` | Ask the engine, which follows the run's plan |
//! | `fairness`, `loop_filter` | Keep a strategy from starving a thread, or wasting itself on a loop |
//! | `place` | Tells the strategies where in the code each operation is made |
//! | `progress`, `limits` | Tell a livelock from a long run, and end a run that is too long |
//! | `hold` | Swaps two operations of a known run, to see whether their order matters |
//! | `memory` | The engine's memory model, while it is switched on |
//! | `journal`, `end` | What happened, and how it ended |

pub(crate) mod choices;
pub(crate) mod end;
pub(crate) mod fairness;
pub(crate) mod faults;
pub(crate) mod hold;
pub(crate) mod journal;
pub(crate) mod limits;
mod loop_filter;
pub(crate) mod memory;
mod op;
pub(crate) mod place;
pub(crate) mod progress;
pub(crate) mod schedule;
pub(crate) mod threads;
pub(crate) mod timers;

pub(crate) use end::{End, end};
pub(crate) use op::{Object, Op, ThreadId};

use joggle_abi::Settings;
use joggle_engine::{Budget, Catalogue, Detail, Faults, Guide, Plan, Profile, Purpose};
use joggle_engine::{Schedule, Scheduler, Seed, Stream};
use joggle_promises::{PoolProfile, Script};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

/// What holds for every run of a test.
pub(crate) struct Test {
    pub(crate) settings: Settings,
    /// Whether the compiler reports atomics and plain accesses, in std too.
    pub(crate) is_instrumented: bool,
    pub(crate) catalogue: Catalogue,
}

/// What the test's plain run showed: the one with a fair schedule and no faults.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Baseline {
    /// How long it was, in steps by cost, if it passed.
    pub(crate) cost: Option<u64>,
    /// How many scheduling points it had while more than one thread was alive.
    pub(crate) points: u64,
    /// Where it panicked. The test means to panic there.
    pub(crate) panics: Vec<String>,
    /// Which places in its code touched shared objects. No other run makes one.
    pub(crate) profile: Option<Arc<Profile>>,
    /// What it showed of its pool, if it is a test of `joggle::pool`.
    pub(crate) pool: Option<PoolProfile>,
}

/// What to look at in a run whose course is known from an earlier one. All but the log need
/// [`Detail::Trace`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Inspection {
    /// The numbers of the steps to show.
    pub(crate) window: Range<u64>,
    /// More steps to keep, by number.
    pub(crate) steps: Vec<u64>,
    /// Whether the window's last step is a panic, at which the run is to end.
    pub(crate) stops_at_panic: bool,
    /// The earlier access of the race that the run ends in.
    pub(crate) watch: Option<memory::Watch>,
    /// Whether to list every operation, without stacks.
    pub(crate) keeps_log: bool,
}

/// What one run is to do.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Brief {
    /// Decides what the test gets from `getrandom` and the clock, and the run's style.
    pub(crate) entropy: Seed,
    /// What a test of `joggle::pool` does, unless it is the tour of every method.
    pub(crate) script: Option<Rc<Script>>,
    pub(crate) plan: Plan,
    pub(crate) detail: Detail,
    /// `None` for the plain run itself.
    pub(crate) baseline: Option<Rc<Baseline>>,
    pub(crate) inspection: Inspection,
    pub(crate) hold: Option<hold::Hold>,
    /// On the real monotonic clock, when to abandon the run.
    pub(crate) deadline: Option<Duration>,
}

/// The entropy of start-up and of the plain run.
pub(crate) const PLAIN_ENTROPY: Seed = Seed(0);

impl Brief {
    /// For the plain run.
    pub(crate) fn plain() -> Self {
        let (schedule, faults) = (Schedule::Scripted(Vec::new()), Faults::Scripted(Vec::new()));
        Self {
            entropy: PLAIN_ENTROPY,
            script: None,
            plan: Plan { schedule, faults },
            detail: Detail::Plan,
            baseline: None,
            inspection: Inspection::default(),
            hold: None,
            deadline: None,
        }
    }
}

/// Begins a run that has no threads yet, and gives the stream for the model's own draws.
pub(crate) fn begin(test: &Rc<Test>, brief: &Brief) -> Stream {
    let mut stream = Stream::new(brief.entropy, Purpose::Workload);
    let rates = faults::begin(test, &mut stream);
    // A run's length varies by orders of magnitude, so `fairness` and `limits` keep the budget.
    let expected = brief.baseline.as_ref().map_or(0, |plain| plain.points).max(10);
    let budget = Budget { expected, hostile: u64::MAX, fair: u64::MAX };
    let detail = brief.detail.min(Detail::Plan);
    let guide = match &brief.baseline {
        Some(plain) => plain.profile.as_ref().map_or(Guide::None, Guide::Use),
        None => Guide::Make,
    };
    choices::begin(Scheduler::guided(&brief.plan, detail, budget, guide, &test.catalogue, rates));
    place::begin(test);
    threads::begin();
    timers::begin(test.settings.max_delay);
    fairness::begin(Seed(stream.word()), stream.below(fairness::QUANTA.len()));
    loop_filter::begin(&brief.plan.schedule, &mut stream);
    progress::begin();
    limits::begin(test, brief);
    memory::begin(test, brief);
    journal::begin(brief);
    hold::begin(brief.hold);
    stream
}

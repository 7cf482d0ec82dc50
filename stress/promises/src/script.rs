//! A workload. Records store it, so its serde names are a file format: add to them, and never
//! rename one.

use crate::shrink::Nth;
use joggle_abi::pool::{JobNumber, MAX_CLIENTS, MAX_JOBS};
use serde::{Deserialize, Serialize};

/// The most workers that a pool is started with.
pub(crate) const MAX_WORKERS: usize = 8;
const MAX_OPERATIONS: usize = 1000;

/// What the pool's owner does between starting the pool and dropping it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    pub(crate) workers: usize,
    /// Whether the test's faults are held off until the pool has started.
    pub(crate) spares_start: bool,
    pub(crate) ops: Vec<Op>,
}

/// One operation. It is skipped where it cannot be done, so any of them can be removed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Op {
    Submit(Job),
    Wait(JobNumber),
    Cancel(JobNumber),
    Detach(JobNumber),
    WaitIdle,
    ShutDown,
    /// Drops the pool, once no other call is under way.
    Drop,
    /// Starts a client.
    Thread(Vec<Op>),
    /// Joins the clients.
    Join,
    /// Waits until every other thread is blocked.
    Settle,
    /// The same, and then goes on just as the pool's next timeout passes.
    AtTimeout,
    /// Blocks until released, which happens at the latest when nothing else can.
    Block,
    /// Blocks until so many jobs are running, or until released.
    Meet(usize),
    /// Releases the jobs that are blocked.
    Release,
    Panic,
    /// Every spawn fails from here on, until the pool can do nothing without one.
    FailSpawns,
    /// No fault strikes from here on.
    EndFaults,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Job {
    pub(crate) number: JobNumber,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) body: Vec<Op>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) destructor: Vec<Op>,
}

impl Op {
    pub(crate) fn submit(number: JobNumber, body: Vec<Op>) -> Self {
        Self::Submit(Job { number, body, destructor: Vec::new() })
    }

    fn inner(&mut self) -> impl Iterator<Item = &mut Vec<Op>> {
        let lists = match self {
            Self::Submit(job) => [Some(&mut job.body), Some(&mut job.destructor)],
            Self::Thread(ops) => [Some(ops), None],
            _ => [None, None],
        };
        lists.into_iter().flatten()
    }
}

fn visit(ops: &mut [Op], action: &mut impl FnMut(&mut Op)) {
    for op in ops {
        action(op);
        op.inner().for_each(|inner| visit(inner, action));
    }
}

/// Offers `edit` the list, and then each list within it.
fn any_list(ops: &mut Vec<Op>, edit: &mut impl FnMut(&mut Vec<Op>) -> bool) -> bool {
    edit(ops) || ops.iter_mut().flat_map(Op::inner).any(|inner| any_list(inner, edit))
}

impl Script {
    /// The workload of a test's plain run. It calls every method, to see which the adapter has.
    pub fn tour() -> Self {
        let job = |number| Op::submit(number, Vec::new());
        let ops = vec![
            job(0),
            Op::Wait(0),
            Op::Settle,
            job(1),
            Op::Cancel(1),
            Op::WaitIdle,
            Op::ShutDown,
        ];
        Self { workers: 2, spares_start: false, ops }
    }

    /// Refuses a script from a file that is past the limits.
    pub fn validate(&self) -> Result<(), String> {
        let (mut jobs, mut clients, mut count) = (Vec::new(), 0, 0);
        visit(&mut self.ops.clone(), &mut |op| {
            count += 1;
            match op {
                Op::Submit(job) => jobs.push(usize::from(job.number)),
                Op::Thread(_) => clients += 1,
                _ => {}
            }
        });
        jobs.sort_unstable();
        let complaint = if !(1..=MAX_WORKERS).contains(&self.workers) {
            format!("from 1 to {MAX_WORKERS} workers")
        } else if jobs.last() >= Some(&MAX_JOBS) || jobs.windows(2).any(|it| it[0] == it[1]) {
            format!("a different number below {MAX_JOBS} for each job")
        } else if clients > MAX_CLIENTS || count > MAX_OPERATIONS {
            format!("at most {MAX_CLIENTS} threads and {MAX_OPERATIONS} operations")
        } else {
            return Ok(());
        };
        Err(format!("a pool's workload must have {complaint}"))
    }

    /// The `nth` way to simplify the script, the largest change first.
    pub fn simpler(&self, nth: usize) -> Option<Self> {
        let (mut script, nth) = (self.clone(), &mut Nth(nth));
        let is_changed = any_list(&mut script.ops, &mut |ops| nth.shorten(ops))
            || nth.lower(&mut script.workers, 1)
            || any_list(&mut script.ops, &mut |ops| flatten(ops, nth))
            || nth.set(&mut script.spares_start, true);
        is_changed.then(|| script.renumbered())
    }

    /// Numbers the jobs in the order of the text, and removes what refers to one that is gone.
    pub(crate) fn renumbered(mut self) -> Self {
        let mut old = Vec::new();
        visit(&mut self.ops, &mut |op| {
            if let Op::Submit(job) = op {
                old.push(std::mem::replace(&mut job.number, old.len() as JobNumber));
            }
        });
        any_list(&mut self.ops, &mut |ops| {
            ops.retain_mut(|op| {
                let (Op::Wait(job) | Op::Cancel(job) | Op::Detach(job)) = op else { return true };
                old.iter().position(|it| it == job).map(|new| *job = new as JobNumber).is_some()
            });
            false
        });
        self
    }
}

/// Offers to have a thread's work done by its parent, at once or last, to move a job's nested jobs
/// out of it, and to replace an operation by a plainer one.
fn flatten(ops: &mut Vec<Op>, nth: &mut Nth) -> bool {
    (0..ops.len()).any(|index| match &mut ops[index] {
        Op::Thread(inner) => {
            let Some(choice) = nth.among(2) else { return false };
            let inner = std::mem::take(inner);
            ops.remove(index);
            let place = [index, ops.len()][choice];
            ops.splice(place..place, inner);
            true
        }
        Op::Submit(Job { body, destructor, .. }) => {
            let nested = [body, destructor].into_iter().find_map(|list| {
                let place = list.iter().position(|op| matches!(op, Op::Submit(_)))?;
                nth.among(1).map(|_| list.remove(place))
            });
            nested.map(|op| ops.insert(index + 1, op)).is_some()
        }
        op @ Op::Meet(_) => nth.set(op, Op::Block),
        op @ Op::AtTimeout => nth.set(op, Op::Settle),
        _ => false,
    })
}

//! Decides whether a call fails: by the test's scripts first, and then by the run's plan.

use super::fairness::{self, cost};
use super::journal::{self, Mark};
use super::{Test, ThreadId, choices, threads};
use crate::global::{Global, Word};
use joggle_abi::{Fault, Scope};
use joggle_engine::{Catalogue, Coverage, Rate, SiteId, SiteInfo, Stream};
use std::ops::RangeInclusive;

/// Something that correct code must tolerate, and that a search injects unasked. Each is a site to
/// the engine, so that shrinking can drop it and a trace marks it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quirk {
    /// A waiting thread wakes for nothing, not as it begins to wait but as another thread writes.
    LateWake,
    /// A short sleep or timeout passes while other threads could run.
    Delay,
    /// An atomic load sees an older store than the latest.
    StaleRead,
    /// `compare_exchange_weak` fails though the values are equal.
    WeakFailure,
}

/// The site and the kind of each quirk, in the order of the variants, and its usual rate.
const QUIRKS: [(&str, &str, Rate); 4] = [
    ("spurious.late", "spurious", Rate(4)),
    ("delay", "delay", Rate(80)),
    ("stale_read", "stale_read", Rate(48)),
    ("weak_failure", "weak_failure", Rate(8)),
];

fn usual_rate(fault: Fault) -> Rate {
    Rate(match fault {
        Fault::Spawn | Fault::ShortIo | Fault::FullPipe => 48,
        Fault::Stall => 24,
        Fault::Alloc | Fault::Network => 16,
        // A program makes many calls on files, and seldom gets past one that fails.
        Fault::Disk => 3,
        _ => 32,
    })
}

pub(crate) fn catalogue() -> Catalogue {
    let site = |name: &str, kind: &str| SiteInfo { name: name.into(), kind: kind.into() };
    let faults = Fault::ALL.iter().map(|(_, name)| site(name, name));
    let quirks = QUIRKS.iter().map(|(name, kind, _)| site(name, kind));
    Catalogue { sites: faults.chain(quirks).collect(), ..Catalogue::default() }
}

struct Script {
    fault: Fault,
    calls: RangeInclusive<u64>,
    seen: u64,
    fired: u64,
    is_live: bool,
}

struct Faults {
    /// A bit for each site that the plan may use.
    asked: u32,
    /// Once the search is over only scripts fail calls.
    is_searching: bool,
    scripts: Vec<Script>,
    without_faults: u32,
    fallible_allocations: u32,
    exempt: Vec<ThreadId>,
    planned_steps: Vec<u64>,
    injected: [u64; Fault::ALL.len()],
}

static FAULTS: Global<Faults> = Global::unset();
/// A bit for each site that the plan may use just now.
static PLANNED: Word<u32> = Word::new(0);
/// The same for live scripts.
static SCRIPTED: Word<u32> = Word::new(0);

const fn bit(site: usize) -> u32 {
    1 << site
}

impl Quirk {
    const fn site(self) -> usize {
        Fault::ALL.len() + self as usize
    }
}

/// Gives the usual rate of each site in this run.
pub(super) fn begin(test: &Test, stream: &mut Stream) -> impl Fn(SiteId) -> Rate + use<> {
    let unasked = bit(Fault::Spurious as usize) | !(bit(Fault::ALL.len()) - 1);
    let asked = test.settings.faults.iter().fold(0, |bits, &fault| bits | bit(fault as usize));
    FAULTS.set(Faults {
        asked: if test.settings.sweep { asked } else { asked | unasked },
        is_searching: true,
        scripts: Vec::new(),
        without_faults: 0,
        fallible_allocations: 0,
        exempt: Vec::new(),
        planned_steps: Vec::new(),
        injected: Default::default(),
    });
    change(|_| ());
    // Spurious wakes hide lost ones, so only some runs have them.
    let has_spurious = stream.one_in(2);
    move |SiteId(site)| match Fault::ALL.get(site) {
        Some((Fault::Spurious, _)) if !has_spurious => Rate(0),
        None if site == Quirk::LateWake.site() && !has_spurious => Rate(0),
        Some(&(fault, _)) => usual_rate(fault),
        None => QUIRKS[site - Fault::ALL.len()].2,
    }
}

fn change<R>(action: impl FnOnce(&mut Faults) -> R) -> R {
    FAULTS.with(|faults| {
        let result = action(faults);
        let held_off =
            match (faults.is_searching, faults.without_faults, faults.fallible_allocations) {
                (true, 0, 0) => bit(Fault::Alloc as usize),
                (true, 0, _) => 0,
                _ => u32::MAX,
            };
        PLANNED.set(faults.asked & !held_off);
        let live = faults.scripts.iter().filter(|script| script.is_live);
        SCRIPTED.set(live.fold(0, |bits, script| bits | bit(script.fault as usize)));
        result
    })
}

pub(super) fn end_search() {
    change(|faults| faults.is_searching = false);
}

pub(crate) fn begin_script(fault: Fault, calls: RangeInclusive<u64>) -> usize {
    change(|faults| {
        faults.scripts.push(Script { fault, calls, seen: 0, fired: 0, is_live: true });
        faults.scripts.len() - 1
    })
}

pub(crate) fn end_script(script: usize) {
    change(|faults| faults.scripts[script].is_live = false);
}

pub(crate) fn script_fired(script: usize) -> u64 {
    FAULTS.with(|faults| faults.scripts[script].fired)
}

/// How often this fault has struck in the run, by a script or by the plan.
pub(crate) fn injected(fault: Fault) -> u64 {
    FAULTS.with(|faults| faults.injected[fault as usize])
}

/// The fault that a live script has injected most often, and how often.
pub(super) fn most_scripted() -> Option<(Fault, u64)> {
    FAULTS.with(|faults| {
        let live = faults.scripts.iter().filter(|script| script.is_live);
        live.map(|script| (script.fault, script.fired)).max_by_key(|&(_, fired)| fired)
    })
}

pub(crate) fn set_scope(scope: Scope, is_entering: bool) {
    let (me, step) = (threads::current(), if is_entering { 1 } else { -1 });
    change(|faults| match scope {
        Scope::WithoutFaults => {
            faults.without_faults = faults.without_faults.wrapping_add_signed(step)
        }
        Scope::FallibleAllocations => {
            faults.fallible_allocations = faults.fallible_allocations.wrapping_add_signed(step);
        }
        Scope::Exempt if is_entering => faults.exempt.push(me),
        Scope::Exempt => faults.exempt.retain(|thread| *thread != me),
    });
}

/// Adds what the scripts did to what the plan did.
pub(crate) fn count_scripted(coverage: &mut Coverage) {
    FAULTS.with(|faults| {
        faults.scripts.iter().for_each(|it| coverage.fired[it.fault as usize] += it.fired);
    });
}

/// Whether it is worth finding out if a call could have this fault.
#[inline]
pub(crate) fn is_possible(fault: Fault) -> bool {
    (PLANNED.get() | SCRIPTED.get()) & bit(fault as usize) != 0
}

/// Counts a call that could have this fault, and says whether it does.
#[inline]
pub(crate) fn fires(fault: Fault) -> bool {
    is_possible(fault) && decide(fault)
}

fn decide(fault: Fault) -> bool {
    let me = threads::current();
    let scripted = FAULTS.with(|faults| {
        if faults.exempt.contains(&me) {
            return None;
        }
        let mut scripted = false;
        for script in faults.scripts.iter_mut().filter(|it| it.is_live && it.fault == fault) {
            script.seen += 1;
            script.fired += u64::from(script.calls.contains(&script.seen));
            scripted |= script.calls.contains(&script.seen);
        }
        Some(scripted)
    });
    let fires = scripted.is_some_and(|scripted| scripted || is_planned(fault as usize));
    if fires {
        FAULTS.with(|faults| faults.injected[fault as usize] += 1);
        journal::note(Mark::Fault(fault.name()));
        fairness::charge(me, cost::FAULT);
        fairness::note_change();
    }
    fires
}

/// Counts a chance for this quirk, and says whether it happens.
#[inline]
pub(crate) fn quirk(quirk: Quirk) -> bool {
    let fires = is_planned(quirk.site());
    if fires {
        journal::note(Mark::Fault(QUIRKS[quirk as usize].1));
    }
    fires
}

#[inline]
fn is_planned(site: usize) -> bool {
    PLANNED.get() & bit(site) != 0 && {
        choices::note_choice();
        let fires = choices::scheduler(|scheduler| scheduler.fires(SiteId(site)));
        if fires {
            FAULTS.with(|faults| faults.planned_steps.push(journal::steps() + 1));
        }
        fires
    }
}

/// Takes the numbers of the steps at which the plan's faults have struck.
pub(crate) fn planned_steps() -> Vec<u64> {
    FAULTS.with(|faults| std::mem::take(&mut faults.planned_steps))
}

//! Decides whether a call fails: by the test's scripts first, and then by the run's plan.

use super::journal::Mark;
use super::op::Effect;
use super::pace::cost;
use super::{Baton, ThreadId};
use crate::fault::{Calls, Fault, Scope};
use crate::marked::Test;
use joggle_engine::{Catalogue, Coverage, Rate, SiteId, SiteInfo, Stream};

/// Each fault's name and usual rate, in the order of the variants. Each is one site to the engine.
const FAULTS: [(Fault, &str, Rate); 8] = [
    (Fault::Spurious, "spurious", Rate(32)),
    (Fault::Spawn, "spawn", Rate(48)),
    (Fault::Descriptors, "descriptors", Rate(32)),
    (Fault::Eintr, "eintr", Rate(32)),
    (Fault::ShortIo, "short_io", Rate(48)),
    (Fault::FullPipe, "full_pipe", Rate(48)),
    (Fault::Alloc, "alloc", Rate(16)),
    (Fault::Stall, "stall", Rate(24)),
];

/// A second site for spurious wakes: not as a thread begins to wait, but as another writes.
const LATE_WAKE: (SiteId, &str, Rate) = (SiteId(FAULTS.len()), "spurious.late", Rate(4));

pub(crate) fn catalogue() -> Catalogue {
    let site = |name: &str, kind: &str| SiteInfo { name: name.into(), kind: kind.into() };
    let sites = FAULTS.iter().map(|(_, name, _)| site(name, name));
    let late = site(LATE_WAKE.1, name(Fault::Spurious));
    Catalogue { sites: sites.chain([late]).collect(), ..Catalogue::default() }
}

pub(crate) fn fault_named(name: &str) -> Option<Fault> {
    FAULTS.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
}

pub(super) fn name(fault: Fault) -> &'static str {
    FAULTS[fault as usize].1
}

struct Script {
    fault: Fault,
    calls: Calls,
    seen: u64,
    fired: u64,
    live: bool,
}

pub(crate) struct Faults {
    /// Those that the plan may inject.
    planned: [bool; FAULTS.len()],
    /// Spurious wakes hide lost ones, so only some runs have them.
    spurious: bool,
    scripts: Vec<Script>,
    /// Threads that are doing Joggle's own work in the program's way.
    pub(crate) spared: Vec<ThreadId>,
    /// How deep the test is in each [`Scope`].
    depth: [u32; 2],
}

impl Faults {
    pub(super) fn new(test: &Test, stream: &mut Stream) -> Self {
        let mut planned = [false; FAULTS.len()];
        planned[Fault::Spurious as usize] = !test.sweeps();
        test.faults().for_each(|fault| planned[fault as usize] = true);
        Self {
            planned,
            spurious: stream.one_in(2),
            scripts: Vec::new(),
            spared: Vec::new(),
            depth: [0; 2],
        }
    }

    pub(super) fn rate(&self, site: SiteId) -> Rate {
        match FAULTS.get(site.0) {
            None | Some((Fault::Spurious, ..)) if !self.spurious => Rate(0),
            None => LATE_WAKE.2,
            Some(&(.., rate)) => rate,
        }
    }

    fn is_planned(&self, fault: Fault) -> bool {
        let inside = |scope: Scope| self.depth[scope as usize] > 0;
        self.planned[fault as usize]
            && !inside(Scope::WithoutFaults)
            && (fault != Fault::Alloc || inside(Scope::FallibleAllocations))
    }

    pub(crate) fn begin_script(&mut self, fault: Fault, calls: Calls) -> usize {
        self.scripts.push(Script { fault, calls, seen: 0, fired: 0, live: true });
        self.scripts.len() - 1
    }

    pub(crate) fn end_script(&mut self, script: usize) {
        self.scripts[script].live = false;
    }

    pub(crate) fn script_fired(&self, script: usize) -> u64 {
        self.scripts[script].fired
    }

    pub(crate) fn set_scope(&mut self, scope: Scope, entering: bool) {
        let depth = &mut self.depth[scope as usize];
        *depth = if entering { *depth + 1 } else { *depth - 1 };
    }

    /// Adds what the scripts did to what the plan did.
    pub(super) fn count_into(&self, coverage: &mut Coverage) {
        self.scripts
            .iter()
            .for_each(|script| coverage.fired[script.fault as usize] += script.fired);
    }
}

impl Baton {
    /// Whether it is worth finding out if a call could have this fault.
    pub(crate) fn may_fault(&mut self, fault: Fault) -> bool {
        let faults = &self.world().faults;
        faults.is_planned(fault) || faults.scripts.iter().any(|it| it.live && it.fault == fault)
    }

    /// Counts a write during which some thread waits, and says whether that one wakes for nothing.
    #[inline]
    pub(super) fn late_spurious_wake(&mut self) -> bool {
        let fires =
            self.world().faults.is_planned(Fault::Spurious) && self.scheduler().fires(LATE_WAKE.0);
        if fires {
            self.note(Mark::Fault(Fault::Spurious));
        }
        fires
    }

    /// Counts a call that could have this fault, and says whether it does.
    #[inline]
    pub(crate) fn fault(&mut self, fault: Fault) -> bool {
        let me = self.me();
        let faults = &mut self.world().faults;
        if faults.spared.contains(&me) {
            return false;
        }
        let mut scripted = false;
        for script in faults.scripts.iter_mut().filter(|it| it.live && it.fault == fault) {
            script.seen += 1;
            script.fired += u64::from(script.calls.includes(script.seen));
            scripted |= script.calls.includes(script.seen);
        }
        let fires = scripted
            || (faults.is_planned(fault) && self.scheduler().fires(SiteId(fault as usize)));
        if fires {
            self.note(Mark::Fault(fault));
            self.charge(Effect::Write, cost::FAULT);
        }
        fires
    }
}

//! Every place where a fault can be injected: the pool's failpoints, then the lab's own.

use crate::note::{Note, note};
use joggle_engine::{Rate, SiteId, SiteInfo};
use joggle_pool::failpoint::Site;
use joggle_pool::host::Errno;
use joggle_scenarios::{FaultKind, Percent};

macro_rules! lab_sites {
    ($($site:ident $name:literal $kind:ident $text:literal;)+) => {
        /// A place in the lab's own code or in a host where a fault can be injected.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum LabSite {
            $(#[doc = $text] $site,)+
        }

        impl LabSite {
            const ALL: &[(&str, FaultKind)] = &[$(($name, FaultKind::$kind)),+];

            /// The step that marks it in a trace.
            pub(crate) fn note(self) -> Note {
                match self {
                    $(Self::$site => note!(Fault, $text),)+
                }
            }
        }
    };
}

lab_sites! {
    FullPipe "wake.write" FullPipe "the pipe is full";
    EmptyWake "wake.wait" Spurious "the descriptor is reported ready, though it is empty";
    SpuriousWake "condvar.wait" Spurious "the wait ends without a notification";
    ClockJump "clock" Stall "the clock jumps";
    OutputAlloc "operation.output" Alloc "the output cannot be allocated";
    OperationPanic "operation" Panic "the operation panics";
    CleanupPanic "cleanup" Panic "the cleanup panics";
    InputPanic "drop.input" Panic "the input's destructor panics";
    OutputPanic "drop.output" Panic "the output's destructor panics";
    ResourcePanic "drop.resource" Panic "the resource's destructor panics";
    OperationDropPanic "drop.operation" Panic "the destructor of the operation's state panics";
    PayloadPanic "drop.payload" Panic "the destructor of the panic's payload panics";
}

impl From<LabSite> for SiteId {
    #[inline]
    fn from(site: LabSite) -> Self {
        Self(Site::ALL.len() + site as usize)
    }
}

/// The catalogue's number for a failpoint.
#[inline]
pub fn failpoint(site: Site) -> SiteId {
    SiteId(site as usize)
}

/// What a host does to make the fault of a failpoint real.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Holds the thread back for as long as another can run.
    Stall,
    /// Has the thread's next allocation return null.
    NullAllocation,
    /// Has the thread's next system call fail.
    FailCall(Errno),
}

/// The fault that a failpoint injects.
#[derive(Debug, Clone, Copy)]
pub struct Fault {
    kind: FaultKind,
    /// What the host has to do.
    pub effect: Effect,
    /// The step that marks it in a trace.
    pub note: Note,
}

impl Fault {
    /// The fault of `site`, which follows from the errno that the pool lists for it.
    pub const fn of(site: Site) -> Self {
        let Some(errno) = site.usual_errno() else {
            let note = note!(Fault, "is held back while others run");
            return Self { kind: FaultKind::Stall, effect: Effect::Stall, note };
        };
        let (kind, note) = match (site, errno) {
            (Site::ThreadSpawn, _) => (FaultKind::Spawn, note!(Fault, "no thread can be started")),
            (_, Errno::ENOMEM) => (FaultKind::Alloc, note!(Fault, "the allocation fails")),
            (_, Errno::EINTR) => (FaultKind::Eintr, note!(Fault, "the next call is interrupted")),
            _ => (FaultKind::Descriptors, note!(Fault, "the pipe cannot be set up")),
        };
        let is_alloc = matches!(kind, FaultKind::Alloc);
        let effect = if is_alloc { Effect::NullAllocation } else { Effect::FailCall(errno) };
        Self { kind, effect, note }
    }

    /// Whether it refuses memory, a thread or a descriptor, which the pool must report as an error.
    pub fn is_refusal(self) -> bool {
        !matches!(self.kind, FaultKind::Stall | FaultKind::Eintr)
    }
}

const COUNT: usize = Site::ALL.len() + LabSite::ALL.len();

/// The last site: an atomic load that may miss a store. It belongs to the memory model, so no
/// scenario sets its rate.
pub const STALE_READ: SiteId = SiteId(COUNT);
const STALE_READ_RATE: Rate = Rate(48);

/// The kind of each other site, by [`SiteId`].
const KINDS: [FaultKind; COUNT] = {
    let (mut kinds, mut at) = ([FaultKind::Stall; COUNT], 0);
    while at < COUNT {
        kinds[at] = match at.checked_sub(Site::ALL.len()) {
            None => Fault::of(Site::ALL[at]).kind,
            Some(own) => LabSite::ALL[own].1,
        };
        at += 1;
    }
    kinds
};

pub(crate) fn all() -> Vec<SiteInfo> {
    let names = Site::ALL.iter().map(|site| site.name()).chain(LabSite::ALL.iter().map(|s| s.0));
    let info = |(name, kind): (&str, FaultKind)| SiteInfo {
        name: name.to_owned(),
        kind: kind.name().to_owned(),
    };
    let stale_read = SiteInfo { name: "stale_read".to_owned(), kind: "stale_read".to_owned() };
    names.zip(KINDS).map(info).chain([stale_read]).collect()
}

/// How often each kind of fault is injected in one run.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rates {
    by_kind: [Rate; FaultKind::ALL.len()],
    stale_read: Rate,
}

impl Rates {
    pub(crate) fn new(chances: &[(FaultKind, Percent)]) -> Self {
        let mut rates = Self::default();
        for &(kind, chance) in chances {
            let rate = (usize::from(u8::from(chance)) * 255).div_ceil(100);
            rates.by_kind[kind as usize] = Rate(rate as u8);
        }
        rates
    }

    /// The same, with the memory model on or off.
    pub(crate) fn with_stale_reads(self, is_on: bool) -> Self {
        Self { stale_read: if is_on { STALE_READ_RATE } else { Rate(0) }, ..self }
    }

    /// The rate of one site.
    #[inline]
    pub fn of(&self, site: SiteId) -> Rate {
        KINDS.get(site.0).map_or(self.stale_read, |&kind| self.by_kind[kind as usize])
    }
}

/// Arms every failpoint with a plain `return`, so that the host decides on each pass whether it fires.
/// `fail` has one registry per process, so afterwards a pool on the default host would always fail.
pub(crate) fn arm_failpoints() -> Result<(), String> {
    Site::ALL.iter().try_for_each(|site| fail::cfg(site.name(), "return"))
}

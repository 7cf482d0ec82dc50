//! Every place where a fault can be injected: the pool's failpoints, then the lab's own.

use crate::note::{Note, note};
use joggle_engine::{Rate, SiteId, SiteInfo};
use joggle_pool::failpoint::Site;
use joggle_pool::host::Errno;
use joggle_scenarios::{FaultKind, Percent};

macro_rules! lab_sites {
    ($($site:ident $name:literal $kind:ident $text:literal;)+) => {
        /// A fault that is not the usual one of a failpoint.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum LabSite {
            $($site,)+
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
    EmptyWake "wake.wait" Spurious "the descriptor is reported ready for nothing";
    SpuriousWake "condvar.wait" Spurious "the wait ends for nothing";
    ClockJump "clock" Stall "the clock jumps";
    OutputAlloc "operation.output" Alloc "the output cannot be allocated";
    OperationPanic "operation" Panic "the operation panics";
    CleanupPanic "cleanup" Panic "the cleanup panics";
    InputPanic "drop.input" Panic "the input's destructor panics";
    OutputPanic "drop.output" Panic "the output's destructor panics";
    ResourcePanic "drop.resource" Panic "the resource's destructor panics";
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
pub(crate) fn failpoint(site: Site) -> SiteId {
    SiteId(site as usize)
}

/// What becomes of a call whose failpoint fires.
pub(crate) const fn kind_of(site: Site) -> FaultKind {
    match (site, site.usual_errno()) {
        (_, None) => FaultKind::Stall,
        (Site::ThreadSpawn, _) => FaultKind::Spawn,
        (_, Some(Errno::ENOMEM)) => FaultKind::Alloc,
        (_, Some(Errno::EINTR)) => FaultKind::Eintr,
        _ => FaultKind::Descriptors,
    }
}

/// The step that marks a failpoint's fault in a trace.
pub(crate) fn note_of(site: Site) -> Note {
    match kind_of(site) {
        FaultKind::Alloc => note!(Fault, "the allocation fails"),
        FaultKind::Spawn => note!(Fault, "the thread cannot be started"),
        FaultKind::Eintr => note!(Fault, "the next call is interrupted (EINTR)"),
        FaultKind::Descriptors => note!(Fault, "the pipe cannot be set up"),
        _ => note!(Fault, "is held back while others run"),
    }
}

const COUNT: usize = Site::ALL.len() + LabSite::ALL.len();

/// The kind of each site, by [`SiteId`].
const KINDS: [FaultKind; COUNT] = {
    let (mut kinds, mut at) = ([FaultKind::Stall; COUNT], 0);
    while at < COUNT {
        kinds[at] = match at.checked_sub(Site::ALL.len()) {
            None => kind_of(Site::ALL[at]),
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
    names.zip(KINDS).map(info).collect()
}

/// How often each kind of fault is injected in one run.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Rates([Rate; FaultKind::ALL.len()]);

impl Rates {
    pub(crate) fn new(chances: &[(FaultKind, Percent)]) -> Self {
        let mut rates = Self::default();
        for &(kind, chance) in chances {
            let rate = (usize::from(u8::from(chance)) * 255).div_ceil(100);
            rates.0[kind as usize] = Rate(rate as u8);
        }
        rates
    }

    #[inline]
    pub(crate) fn of(&self, site: SiteId) -> Rate {
        self.0[KINDS[site.0] as usize]
    }
}

/// Arms every failpoint with a plain `return`, which leaves each decision to the host. The registry
/// is the process's, so a pool on the real OS is useless here afterwards.
pub(crate) fn arm_failpoints() -> Result<(), String> {
    Site::ALL.iter().try_for_each(|site| fail::cfg(site.name(), "return"))
}

//! Probes: hard cases that runs are meant to reach. A campaign lists any that it never reached.

use joggle_engine::ProbeId;

macro_rules! probes {
    ($($probe:ident $name:literal,)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Probe {
            $($probe,)+
        }

        pub(crate) const NAMES: &[&str] = &[$($name),+];
    };
}

probes! {
    Saturated "submit.saturated",
    SubmitMeetsClose "submit.meets-close",
    Exhausted "identities.exhausted",
    AdmittedAfterWait "room.after-waiting",
    AllWorkersBusy "workers.all-busy",
    CancelQueued "cancel.queued",
    CancelRunning "cancel.running",
    CancelCompleted "cancel.completed",
    CancelMeetsCompletion "cancel.meets-completion",
    TwoCallers "take.meets-another-caller",
    StaleId "id.stale",
    ForeignId "id.foreign",
    TokenTripped "token.tripped",
    TokenIgnored "token.ignored",
    Expired "deadline.expired",
    ExpiredWhileStuck "deadline.expired-with-workers-stuck",
    WorkerLost "outcome.worker-lost",
    ClaimDropped "claim.dropped",
    DestructorCallsBack "destructor.calls-back",
    UnstartedLeftover "leftover.unstarted",
    UnreadLeftover "leftover.unread",
    ShutdownMeetsRunning "shutdown.meets-running-call",
    ShutdownTimedOut "shutdown.timed-out",
    ShutdownInterrupted "shutdown.interrupted",
    ReadAfterDrain "shutdown.read-after-drain",
    EndedOnOwnWorker "shutdown.on-own-worker",
    StartRolledBack "start.rolled-back",
    StillHeld "retirement.still-held",
    CloseMeetsShutdown "retirement.close-meets-shutdown",
    OwnerOutlivesAdapter "retirement.owner-outlives-adapter",
    Detached "retirement.detached",
    WorkerSpins "spin.worker",
    ReaderSpins "spin.reader",
    WakeInTurn "wake.inside-a-turn",
    WaitTimedOut "wake.wait-timed-out",
    MailboxFull "stage.mailbox-full",
    TimersExhausted "stage.timers-exhausted",
    WakesCollapsed "stage.wakes-collapsed",
    QuotaReached "stage.quota-reached",
    PanicInTurn "stage.panic-in-turn",
    StaleTicket "stage.stale-ticket",
    StageExpired "stage.expired",
    ServiceGone "stage.service-gone",
    JobOutlivesStage "stage.gone-before-its-job",
    OtherPoolStuck "stage.other-pool-stuck",
    ActorStopped "actor.stopped",
    ActorPanicked "actor.panicked",
    ActorDisconnected "actor.disconnected",
    SlotReused "actor.place-reused",
    WokenForSlot "future.called-for-room",
    WokenFutureDropped "future.dropped-when-woken",
    CloseAwaited "future.close-awaited",
    CloseDropped "future.close-dropped",
    DrainFinished "drain.finished",
    DrainTimedOut "drain.timed-out",
    ReactorFailed "stage.reactor-failed",
    DriverMoved "stage.driver-moved",
    OverBudget "budget.exceeded",
    NoRecord "budget.no-record-for-waiter",
    HandOverFailed "budget.hand-over-failed",
}

impl From<Probe> for ProbeId {
    #[inline]
    fn from(probe: Probe) -> Self {
        Self(probe as usize)
    }
}

/// The probes that one run has reached.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ProbeSet(u128);

const _: () = assert!(NAMES.len() <= u128::BITS as usize);

impl ProbeSet {
    #[inline]
    pub(crate) fn mark(&mut self, probe: Probe, reached: bool) {
        self.0 |= u128::from(reached) << probe as u32;
    }

    pub(crate) fn iter(mut self) -> impl Iterator<Item = ProbeId> {
        std::iter::from_fn(move || {
            let lowest = (self.0 != 0).then(|| self.0.trailing_zeros())?;
            self.0 &= self.0 - 1;
            Some(ProbeId(lowest as usize))
        })
    }
}

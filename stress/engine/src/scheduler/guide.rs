//! The places that tasks come to, and the profile that one run makes of them for the rest.

use super::Scheduler;
use crate::ids::{ObjectId, PlaceId, TaskId};
use crate::strategy::Profile;
use crate::tasks::{Access, NOWHERE};
use std::sync::Arc;

/// What a run has to do with a [`Profile`].
#[derive(Debug, Clone, Copy)]
pub enum Guide<'a> {
    /// Nothing.
    None,
    /// It makes one, for [`Scheduler::take_profile`].
    Make,
    /// Its strategy uses this one. A seed then fixes the run only together with the profile, so
    /// that must come from a run that is always the same.
    Use(&'a Arc<Profile>),
}

impl<'a> Guide<'a> {
    pub(super) fn profile(self) -> Option<&'a Arc<Profile>> {
        if let Self::Use(profile) = self { Some(profile) } else { None }
    }
}

impl Scheduler {
    /// The current task has come to `place`, where it will touch `object`. Says whether to call
    /// [`before`](Self::before) for that, or else [`go_on`](Self::go_on).
    ///
    /// With [`Access::Other`] the object is taken to be shared, whoever touches it.
    #[inline]
    pub fn reach(&mut self, place: PlaceId, object: ObjectId, access: Access) -> bool {
        if let Some(profiler) = &mut self.profiler {
            profiler.note(self.current, place, object, access);
        }
        let number = self.chooser.place(place);
        self.tasks[self.current].place = number.unwrap_or(NOWHERE);
        number.is_some()
    }

    /// The current task passes a scheduling point without a decision. The point is still counted,
    /// so that a scripted choice keeps its position whichever points are left out.
    #[inline]
    pub fn go_on(&mut self) {
        self.count_decision();
    }

    /// The current task does nothing more until `task` has ended.
    pub fn join(&mut self, task: TaskId) {
        if let Some(profiler) = &mut self.profiler {
            profiler.join(self.current, task);
        }
    }

    /// The profile of the run so far, if it was to make one.
    pub fn take_profile(&mut self) -> Option<Profile> {
        self.profiler.take().map(|profiler| profiler.finish())
    }
}

//! Numbers the places that a run comes to, and leaves out scheduling points at private ones.
//!
//! A change of task just before an operation that no other task can see does nothing that a change
//! at the next operation would not, and such points dilute every strategy. But a place that was
//! private in the profile may be shared under another schedule, so some runs keep every point.

use super::Profile;
use crate::ids::PlaceId;
use crate::stream::Stream;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// One run in this many has scheduling points at private places too.
const KEEP_PRIVATE_ONE_IN: usize = 4;

#[derive(Default)]
pub(crate) struct Places {
    profile: Option<Arc<Profile>>,
    skips_private: bool,
    /// The places that the profile has no number for. Theirs follow, in the order of first use.
    others: FxHashMap<PlaceId, u32>,
}

impl Places {
    pub(crate) fn new(profile: Option<&Arc<Profile>>, stream: &mut Stream) -> Self {
        let skips_private = profile.is_some() && !stream.one_in(KEEP_PRIVATE_ONE_IN);
        Self { profile: profile.cloned(), skips_private, others: FxHashMap::default() }
    }

    pub(crate) fn profile(&self) -> Option<&Profile> {
        self.profile.as_deref()
    }

    /// About how many scheduling points the run will have, if it would have `all` with none left out.
    /// The profile of a long run covers only its beginning.
    pub(crate) fn expected_steps(&self, all: u64) -> u64 {
        let profile = self.profile().filter(|_| self.skips_private);
        profile.map_or(all, |profile| profile.shared_steps.max(all / 16))
    }

    /// The place's number, or `None` if it has no scheduling point in this run.
    #[inline]
    pub(crate) fn number(&mut self, place: PlaceId) -> Option<u32> {
        match self.profile().and_then(|profile| profile.numbers.get(&place)) {
            Some(&Some(number)) => Some(number),
            Some(None) if self.skips_private => None,
            _ => {
                let next = self.profile().map_or(0, |it| it.visits.len()) + self.others.len();
                Some(*self.others.entry(place).or_insert(next as u32))
            }
        }
    }
}

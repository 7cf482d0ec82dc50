//! Vector clocks that track two relations at once.
//!
//! *Happens-before* decides what is a race. *Visibility* decides how stale a load may be. It
//! includes happens-before, and `SeqCst` fences add to it without ordering plain accesses.

/// A position in the clocks. A task has one, which passes to a new task after it has been joined.
pub(super) type Slot = u32;

/// How many slots a clock holds without a heap allocation.
const INLINE: usize = 8;

/// A moment in the life of a task. Times start at 1, so every clock covers time 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Epoch {
    pub slot: Slot,
    pub time: u32,
}

/// The latest time of one slot that happens before, and the latest that is visible.
type Times = [u32; 2];
const ORDERED: usize = 0;
const VISIBLE: usize = 1;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Clock {
    first: [Times; INLINE],
    rest: Vec<Times>,
}

impl Clock {
    /// Whether `epoch` happens before this clock.
    #[inline]
    pub fn follows(&self, epoch: Epoch) -> bool {
        epoch.time <= self.times(epoch.slot)[ORDERED]
    }

    /// Whether what was stored or loaded at `epoch` is visible to this clock.
    #[inline]
    pub fn sees(&self, epoch: Epoch) -> bool {
        epoch.time <= self.times(epoch.slot)[VISIBLE]
    }

    #[inline]
    fn times(&self, slot: Slot) -> Times {
        match (slot as usize).checked_sub(INLINE) {
            None => self.first[slot as usize],
            Some(index) => self.rest.get(index).copied().unwrap_or_default(),
        }
    }

    /// Moves one slot forward, in both relations.
    #[inline]
    pub fn advance_to(&mut self, epoch: Epoch) {
        let times = match (epoch.slot as usize).checked_sub(INLINE) {
            None => &mut self.first[epoch.slot as usize],
            Some(index) => &mut self.rest_up_to(index + 1)[index],
        };
        *times = [epoch.time; 2];
    }

    /// Takes in all that `other` follows and sees.
    #[inline]
    pub fn join(&mut self, other: &Self) {
        raise(self.first.as_flattened_mut(), other.first.as_flattened());
        if !other.rest.is_empty() {
            raise(self.rest_up_to(other.rest.len()).as_flattened_mut(), other.rest.as_flattened());
        }
    }

    /// Takes in what `other` sees, and leaves happens-before alone.
    pub fn join_visible(&mut self, other: &Self) {
        let raise_visible = |ours: &mut [Times], theirs: &[Times]| {
            for (ours, theirs) in ours.iter_mut().zip(theirs) {
                ours[VISIBLE] = ours[VISIBLE].max(theirs[VISIBLE]);
            }
        };
        raise_visible(&mut self.first, &other.first);
        raise_visible(self.rest_up_to(other.rest.len()), &other.rest);
    }

    #[inline]
    pub fn copy_from(&mut self, other: &Self) {
        self.first = other.first;
        self.rest.clear();
        if !other.rest.is_empty() {
            self.rest.extend_from_slice(&other.rest);
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.first = Default::default();
        self.rest.clear();
    }

    fn rest_up_to(&mut self, length: usize) -> &mut [Times] {
        if self.rest.len() < length {
            self.rest.resize(length, Times::default());
        }
        &mut self.rest[..length]
    }
}

#[inline]
fn raise(ours: &mut [u32], theirs: &[u32]) {
    for (ours, theirs) in ours.iter_mut().zip(theirs) {
        *ours = (*ours).max(*theirs);
    }
}

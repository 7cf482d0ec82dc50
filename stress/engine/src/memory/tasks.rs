//! Each task's clocks, and the edges that threads, locks and fences add to them.

use super::clock::{Clock, Epoch, Slot};
use super::reuse::{Pool, clear_map};
use crate::ids::TaskId;
use rustc_hash::FxHashMap;

/// No task has this slot. Its time counts `SeqCst` fences, and `SeqCst` accesses are stamped with
/// it, so a fence sees exactly the `SeqCst` accesses that came before it.
const SEQ_CST_SLOT: Slot = 0;
const FIRST_SLOT: Slot = 1;

/// The clocks start again when a time passes this. One operation adds at most a few ticks.
const LAST_TIME: u32 = if cfg!(test) { 1000 } else { u32::MAX - 16 };

/// The state of the task that has a slot.
#[derive(Default)]
pub(super) struct Task {
    pub clock: Clock,
    /// What its relaxed loads have read, which an acquire fence will acquire.
    pub unacquired: Clock,
    /// Its clock at its last release fence, which its relaxed stores release.
    pub fenced: Clock,
    /// It cannot miss a store whose serial number is at most this.
    pub caught_up_to: u64,
    /// Whether its last atomic operation was a `SeqCst` update.
    pub after_seq_cst_update: bool,
    pub id: u32,
    /// Its own time, while another task runs.
    time: u32,
    /// The tasks that had the slot earlier, oldest first, each with its last time.
    predecessors: Vec<(u32, TaskId)>,
    is_joined: bool,
}

impl Task {
    fn clear_clocks(&mut self) {
        self.clock.clear();
        self.unacquired.clear();
        self.fenced.clear();
    }
}

#[derive(Default)]
pub(super) struct Tasks {
    /// The running task's slot and time.
    pub now: Epoch,
    slots: Pool<Task>,
    last_slot: Slot,
    /// By task number.
    slot_of: Vec<Slot>,
    joined_slots: Vec<Slot>,
    has_spawned: bool,
    /// All that was visible to any `SeqCst` fence so far, and every `SeqCst` access.
    seq_cst: Clock,
    seq_cst_time: u32,
    keys: FxHashMap<u64, u32>,
    released: Pool<Clock>,
}

impl Tasks {
    /// Leaves one task, number 0, which the first `spawn` without a parent takes over.
    pub fn reset(&mut self) {
        self.slots.clear();
        self.slot_of.clear();
        self.joined_slots.clear();
        self.has_spawned = false;
        self.clear_shared_clocks();
        self.new_slot();
        let slot = self.new_slot();
        self.now = self.start(slot, TaskId(0));
    }

    fn clear_shared_clocks(&mut self) {
        clear_map(&mut self.keys);
        self.released.clear();
        self.seq_cst.clear();
        self.seq_cst_time = 1;
        self.seq_cst.advance_to(self.seq_cst_now());
    }

    fn new_slot(&mut self) -> Slot {
        self.last_slot = self.slots.take();
        let task = &mut self.slots[self.last_slot];
        task.time = 0;
        task.predecessors.clear();
        self.last_slot
    }

    fn start(&mut self, slot: Slot, id: TaskId) -> Epoch {
        self.assign(slot, id);
        let task = &mut self.slots[slot];
        task.clear_clocks();
        (task.caught_up_to, task.after_seq_cst_update, task.is_joined) = (0, false, false);
        task.time += 1;
        let first = Epoch { slot, time: task.time };
        task.clock.advance_to(first);
        first
    }

    fn assign(&mut self, slot: Slot, id: TaskId) {
        if self.slot_of.len() <= id.index() {
            self.slot_of.resize(id.index() + 1, FIRST_SLOT);
        }
        self.slot_of[id.index()] = slot;
        self.slots[slot].id = id.0;
    }

    #[inline]
    pub fn current(&self) -> &Task {
        &self.slots[self.now.slot]
    }

    #[inline]
    pub fn current_mut(&mut self) -> &mut Task {
        &mut self.slots[self.now.slot]
    }

    #[inline]
    pub fn current_id(&self) -> TaskId {
        TaskId(self.current().id)
    }

    /// The task that had the slot at that time.
    pub fn id_at(&self, epoch: Epoch) -> TaskId {
        let task = &self.slots[epoch.slot];
        let index = task.predecessors.partition_point(|&(last, _)| last < epoch.time);
        task.predecessors.get(index).map_or(TaskId(task.id), |&(_, id)| id)
    }

    #[inline]
    pub fn switch_to(&mut self, id: TaskId) {
        let slot = self.slot_of[id.index()];
        self.now = Epoch { slot, time: self.slots[slot].time };
    }

    /// Begins a new epoch. This must follow every copy of the task's clock, or the copy would
    /// cover accesses that come after it.
    #[inline]
    pub fn tick(&mut self) {
        self.now.time += 1;
        let task = &mut self.slots[self.now.slot];
        task.time = self.now.time;
        task.clock.advance_to(self.now);
    }

    /// Starts `child` after all that the current task has done.
    pub fn spawn_child(&mut self, child: TaskId) {
        self.has_spawned = true;
        let slot = self.reuse_slot().unwrap_or_else(|| self.new_slot());
        self.start(slot, child);
        self.pass_clock(self.now.slot, slot);
        self.tick();
    }

    /// Starts a task that follows nothing.
    pub fn spawn_root(&mut self, id: TaskId) {
        if std::mem::replace(&mut self.has_spawned, true) {
            let slot = self.new_slot();
            self.start(slot, id);
        } else {
            self.assign(FIRST_SLOT, id);
        }
    }

    /// The slot of a task whose end happens before now. Whatever follows its next task then follows
    /// the old one too, so sharing the slot adds no edge.
    fn reuse_slot(&mut self) -> Option<Slot> {
        let is_over = |&slot: &Slot| {
            self.current().clock.follows(Epoch { slot, time: self.slots[slot].time })
        };
        let index = self.joined_slots.iter().rposition(is_over)?;
        let slot = self.joined_slots.swap_remove(index);
        let task = &mut self.slots[slot];
        task.predecessors.push((task.time, TaskId(task.id)));
        Some(slot)
    }

    fn pass_clock(&mut self, from: Slot, to: Slot) {
        let clock = std::mem::take(&mut self.slots[from].clock);
        self.slots[to].clock.join(&clock);
        self.slots[from].clock = clock;
    }

    pub fn join(&mut self, ended: TaskId) {
        let slot = self.slot_of[ended.index()];
        self.pass_clock(slot, self.now.slot);
        let task = &mut self.slots[slot];
        if task.id == ended.0 && !std::mem::replace(&mut task.is_joined, true) {
            self.joined_slots.push(slot);
        }
    }

    pub fn release(&mut self, key: u64) {
        let id = *self.keys.entry(key).or_insert_with(|| {
            let id = self.released.take();
            self.released[id].clear();
            id
        });
        self.released[id].join(&self.slots[self.now.slot].clock);
    }

    pub fn acquire(&mut self, key: u64) {
        if let Some(&id) = self.keys.get(&key) {
            self.slots[self.now.slot].clock.join(&self.released[id]);
        }
    }

    /// What a `SeqCst` load cannot miss, besides what its own task sees.
    #[inline]
    pub fn seq_cst(&self) -> &Clock {
        &self.seq_cst
    }

    /// The stamp of a `SeqCst` access that is made now.
    #[inline]
    pub fn seq_cst_now(&self) -> Epoch {
        Epoch { slot: SEQ_CST_SLOT, time: self.seq_cst_time }
    }

    /// Places the current task in the total order of `SeqCst` fences.
    pub fn order_with_seq_cst(&mut self) {
        let clock = &mut self.slots[self.now.slot].clock;
        clock.join_visible(&self.seq_cst);
        self.seq_cst.join(clock);
        self.seq_cst_time += 1;
        self.seq_cst.advance_to(self.seq_cst_now());
    }

    #[inline]
    pub fn is_out_of_time(&self) -> bool {
        self.now.time.max(self.seq_cst_time) > LAST_TIME
    }

    /// Sets every clock back to the start. The caller must forget every epoch that it holds.
    pub fn restart_clocks(&mut self) {
        self.clear_shared_clocks();
        for slot in FIRST_SLOT..=self.last_slot {
            let task = &mut self.slots[slot];
            task.clear_clocks();
            task.predecessors.clear();
            task.time = u32::from(!task.is_joined);
            task.clock.advance_to(Epoch { slot, time: task.time });
        }
        self.now.time = 1;
    }
}

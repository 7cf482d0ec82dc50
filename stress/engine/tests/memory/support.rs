use joggle_engine::memory::{Cell, Memory};
use joggle_engine::{Purpose, Seed, Stream, TaskId};
use std::sync::atomic::Ordering::{self, *};

pub const MAIN: TaskId = TaskId(0);
pub const A: TaskId = TaskId(1);
pub const B: TaskId = TaskId(2);
pub const C: TaskId = TaskId(3);

pub const DATA: usize = 0x7f00_0000_1000;
pub const FLAG: Cell = Cell { address: 0x5500_0000_2000, size: 8 };
pub const OTHER: Cell = Cell { address: 0x5500_0000_3000, size: 8 };

pub const LOAD_ORDERINGS: [Ordering; 3] = [Relaxed, Acquire, SeqCst];
pub const STORE_ORDERINGS: [Ordering; 3] = [Relaxed, Release, SeqCst];
pub const UPDATE_ORDERINGS: [Ordering; 5] = [Relaxed, Acquire, Release, AcqRel, SeqCst];
pub const FENCE_ORDERINGS: [Ordering; 4] = [Acquire, Release, AcqRel, SeqCst];

pub fn is_acquire(ordering: Ordering) -> bool {
    ![Relaxed, Release].contains(&ordering)
}

pub fn is_release(ordering: Ordering) -> bool {
    ![Relaxed, Acquire].contains(&ordering)
}

/// A memory in which `MAIN` has spawned `A`, `B` and `C`, and `A` is running.
pub fn three_tasks() -> Memory {
    let mut memory = Memory::new();
    memory.spawn(None, MAIN);
    for task in [A, B, C] {
        memory.spawn(Some(MAIN), task);
    }
    memory.switch_to(A);
    memory
}

/// Chooses the latest store.
pub fn latest(_: usize) -> usize {
    0
}

/// Chooses the stalest store.
pub fn oldest(count: usize) -> usize {
    count - 1
}

/// For a load that must have no choice.
pub fn forced(count: usize) -> usize {
    panic!("the load was offered {count} stores")
}

/// One seeded stream for each random program.
pub fn streams(by_default: u64) -> impl Iterator<Item = (u64, Stream)> {
    let count = std::env::var("JOGGLE_MEMORY_PROGRAMS")
        .map_or(by_default, |count| count.parse().expect("JOGGLE_MEMORY_PROGRAMS is a number"));
    (0..count).map(|seed| (seed, Stream::new(Seed(seed), Purpose::Workload)))
}

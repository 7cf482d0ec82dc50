//! Measures the memory model in CPU time:
//! `cargo run --release -p joggle-engine --example memory_speed`.

use joggle_engine::memory::{Cell, Memory};
use joggle_engine::{Purpose, Seed, Stream, TaskId};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use std::hint::black_box;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release, SeqCst};

const MAIN: TaskId = TaskId(0);
const TASKS: u32 = 4;
const STACK_SIZE: usize = 2 << 20;
const HEAP: usize = 0x5500_0000_0000;
const FLAG: Cell = Cell { address: HEAP - 64, size: 8 };

fn stack(task: u32) -> usize {
    0x7f00_0000_0000 + task as usize * STACK_SIZE
}

/// Like a compiler's hooks, these are called and not inlined, and each knows its length.
#[inline(never)]
fn read<const LENGTH: usize>(memory: &mut Memory, address: usize) {
    assert!(memory.read(address, LENGTH).is_ok());
}

#[inline(never)]
fn write<const LENGTH: usize>(memory: &mut Memory, address: usize) {
    assert!(memory.write(address, LENGTH).is_ok());
}

/// Five accesses, as a function makes to its frame.
fn use_frame(memory: &mut Memory, frame: usize) {
    write::<8>(memory, frame);
    write::<1>(memory, frame + 15);
    read::<8>(memory, frame);
    write::<16>(memory, frame + 16);
    read::<4>(memory, frame + 20);
}

fn start(memory: &mut Memory, tasks: u32) {
    memory.reset();
    for task in 1..tasks {
        memory.allocate(stack(task), STACK_SIZE);
        memory.spawn(Some(MAIN), TaskId(task));
    }
}

/// 20,000 accesses to 8 KiB of each stack, 200 updates, and 50 blocks that pass between tasks.
fn whole_run(memory: &mut Memory, frames: &[usize]) {
    start(memory, TASKS);
    for (turn, frames) in frames.chunks(80).enumerate() {
        let (task, block) = (turn as u32 % TASKS, HEAP + 64 * turn);
        memory.switch_to(TaskId(task));
        let mut counts = 4 * turn as u128..;
        let mut update = |memory: &mut Memory| {
            let count = counts.next().unwrap();
            memory.update(FLAG, AcqRel, count, count + 1).unwrap();
        };
        update(memory);
        if turn > 0 {
            read::<8>(memory, block - 64);
            memory.free(block - 64, 64).unwrap();
        }
        memory.allocate(block, 64);
        write::<16>(memory, block);
        frames.iter().for_each(|frame| use_frame(memory, stack(task) + frame));
        (0..3).for_each(|_| update(memory));
    }
}

/// Prints the best of five rounds. `work` gets a count that rises from 0, and makes `each` operations.
fn measure(name: &str, times: usize, each: usize, mut work: impl FnMut(&mut Memory, usize)) {
    let nanoseconds = || {
        let usage = getrusage(UsageWho::RUSAGE_SELF).expect("the process's own usage");
        (usage.user_time() + usage.system_time()).num_nanoseconds()
    };
    let mut memory = Memory::new();
    let round = |_| {
        start(&mut memory, TASKS);
        let began = nanoseconds();
        (0..times).for_each(|count| work(black_box(&mut memory), count));
        (nanoseconds() - began) as f64 / (times * each) as f64
    };
    println!("{:>12.1} ns  {name}", (0..5).map(round).fold(f64::MAX, f64::min));
}

fn main() {
    let mut stream = Stream::new(Seed(1), Purpose::Workload);
    let frames: Vec<_> = (0..4000).map(|_| 32 * stream.below(256)).collect();
    let take_turns =
        |memory: &mut Memory, count| memory.switch_to(TaskId(count as u32 / 4 % TASKS));

    measure("plain access to the task's own memory", 500, 5 * frames.len(), |memory, _| {
        frames.iter().for_each(|frame| use_frame(memory, stack(0) + frame));
    });
    measure("plain read of a word that four tasks read", 2_000_000, 1, |memory, count| {
        take_turns(memory, count);
        read::<8>(memory, HEAP);
    });
    measure("allocate, write and free 64 bytes", 500_000, 1, |memory, _| {
        memory.allocate(HEAP, 64);
        write::<16>(memory, HEAP);
        memory.free(HEAP, 64).unwrap();
    });
    measure("atomic load, four tasks", 1_000_000, 1, |memory, count| {
        take_turns(memory, count);
        black_box(memory.load(FLAG, Acquire, 0, |_| 0).unwrap());
    });
    measure("atomic store, four tasks", 1_000_000, 1, |memory, count| {
        take_turns(memory, count);
        memory.store(FLAG, Release, count as u128, count as u128 + 1).unwrap();
    });
    measure("atomic update, four tasks", 1_000_000, 1, |memory, count| {
        take_turns(memory, count);
        memory.update(FLAG, AcqRel, count as u128, count as u128 + 1).unwrap();
    });
    measure("SeqCst fence", 1_000_000, 1, |memory, _| memory.fence(SeqCst));
    measure("whole run of 20,000 accesses, with its reset", 1000, 1, |memory, _| {
        whole_run(memory, &frames);
    });
    measure("task, in a run of 3,000 that each update one atomic", 1, 3000, |memory, _| {
        start(memory, 3000);
        for task in 0..3000 {
            memory.switch_to(TaskId(task));
            use_frame(memory, stack(task));
            memory.update(FLAG, AcqRel, task.into(), (task + 1).into()).unwrap();
        }
    });
}

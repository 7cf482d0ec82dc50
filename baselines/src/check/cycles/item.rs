//! What the cycles give to a service, and what its workers do with that.

use joggle_pool::{Builder, Pool};
use std::fs::File;
use std::panic;
use std::sync::{Arc, Barrier, Mutex};

pub const WORKERS: usize = 2;

/// Shared by all the items of a cycle. An item therefore costs no allocation, but losing even one
/// leaks the fixture's bytes and its descriptor.
pub struct Fixture {
    _file: File,
    /// The workers and the caller meet here.
    pub latch: Barrier,
    pub pool: Mutex<Option<Pool<Item, Item>>>,
    /// The worker that has dropped the pool meets the caller here.
    pub dropped: Barrier,
}

impl Fixture {
    pub fn new() -> Arc<Self> {
        let _file = File::open("/dev/null").expect("/dev/null opens");
        Arc::new(Self {
            _file,
            latch: Barrier::new(WORKERS + 1),
            pool: Mutex::new(None),
            dropped: Barrier::new(2),
        })
    }

    pub fn item(self: &Arc<Self>, act: Act) -> Item {
        Item { fixture: Arc::clone(self), act }
    }
}

/// What a worker does with an item.
#[derive(Clone, Copy, PartialEq)]
pub enum Act {
    Return,
    Panic,
    /// Meets the caller once to say that it is running, and again to be let go.
    Hold,
    /// Meets the caller, and drops the pool unless the other worker is doing so.
    DropPool,
}

/// An input, an output and a resource.
pub struct Item {
    fixture: Arc<Fixture>,
    act: Act,
}

pub fn perform(item: Item) -> Item {
    let Fixture { latch, pool, dropped, .. } = &*item.fixture;
    match item.act {
        Act::Return => {}
        // Unlike `panic!`, this neither prints nor keeps the tables for a backtrace.
        Act::Panic => panic::resume_unwind(Box::new(item)),
        Act::Hold => {
            latch.wait();
            latch.wait();
        }
        Act::DropPool => {
            latch.wait();
            let pool = pool.lock().expect("nothing panics under it").take();
            if let Some(pool) = pool {
                drop(pool);
                dropped.wait();
            }
        }
    }
    item
}

pub fn builder() -> Builder {
    Builder::new().max_workers(WORKERS).max_jobs(128)
}

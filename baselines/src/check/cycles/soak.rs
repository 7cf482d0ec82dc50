//! A pool and a stage that live through every cycle, while connections come and go.
//!
//! The other kinds read memory only after a drop, and so miss a table that grows for as long as its
//! service lives. This one has no stored costs: it is held to its memory plan instead.

use super::item::WORKERS;
use crate::alloc::{self, Mode};
use joggle_pool::stage::{Allowances, Attachment, Budget, Delivery, StageHandle};
use joggle_pool::{Builder, JobContext, Pool};
use std::cell::RefCell;
use std::pin::Pin;
use std::sync::{Arc, Barrier};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

/// The most connections at once. Each has three jobs, so most of them wait or are refused.
const CONNECTIONS: usize = 24;
const MAX_JOBS: usize = 16;

/// Whether the job meets the caller at the latch, once as it begins and once before it returns.
type Hold = bool;

struct Server {
    stage: StageHandle<Hold, ()>,
    attachment: Attachment,
    _pool: Pool<Hold, ()>,
    latch: Arc<Barrier>,
    /// The most that the process's tracked bytes may be.
    most_bytes: usize,
}

thread_local! {
    static SERVER: RefCell<Option<Server>> = const { RefCell::new(None) };
}

/// Starts the server, which is never stopped.
pub fn start() {
    let latch = Arc::new(Barrier::new(WORKERS + 1));
    let (builder, own) = (Builder::new().max_workers(WORKERS).max_jobs(MAX_JOBS), latch.clone());
    let allowances = Allowances { callers: 3 * CONNECTIONS + WORKERS, native: 0 };
    let plan =
        builder.memory_plan::<Hold, ()>(Budget { input: 0, scratch: 0, output: 0 }, allowances);
    let most_bytes = alloc::counts().live_bytes + plan.heap();
    let operation = move |hold: Hold, _: &JobContext<'_>| {
        (0..2 * usize::from(hold)).for_each(|_| _ = own.wait());
    };
    let _counted = alloc::enter(Mode::Counted);
    let (_pool, attachment, stage) = builder.attach(operation).expect("the pool starts");
    SERVER.set(Some(Server { stage, attachment, _pool, latch, most_bytes }));
}

/// Serves this many connections at once, and ends some of them with jobs in every state.
pub fn churn(connections: usize) -> usize {
    SERVER.with_borrow_mut(|server| {
        let server = server.as_mut().expect("the server has been started");
        server.serve(connections.min(CONNECTIONS));
        let (now, most) = (alloc::counts().live_bytes, server.most_bytes);
        assert!(now <= most, "the server holds {} bytes more than its memory plan", now - most);
    });
    3 * connections
}

impl Server {
    fn serve(&mut self, connections: usize) {
        // The lab's own lists are not the stage's memory.
        let masked = alloc::enter(Mode::Masked);
        let (mut owners, mut calls) =
            (Vec::with_capacity(connections), Vec::with_capacity(2 * connections));
        drop(masked);
        let context = &mut Context::from_waker(Waker::noop());

        let first = self.stage.new_owner();
        for _ in 0..WORKERS {
            first.submit(true, None).expect("the last cycle left at most its running jobs");
        }
        self.latch.wait();
        for number in 0..connections {
            let owner = self.stage.new_owner();
            // It is refused once the pool is full.
            _ = owner.submit(false, None);
            let deadline = Instant::now() + Duration::from_secs(number as u64 % 2 * 3600);
            calls.extend([owner.call(false), owner.call(false).deadline(deadline)]);
            owners.push(owner);
        }
        calls.retain_mut(|call| Pin::new(call).poll(context).is_pending());
        // These go with jobs running, queued and waiting.
        drop(first);
        owners.drain(..connections / 3);
        self.latch.wait();

        // The actors take nothing, so their jobs keep their slots until they go.
        while !calls.is_empty() {
            self.attachment.turn(|_| Delivery::MailboxFull);
            calls.retain_mut(|call| Pin::new(call).poll(context).is_pending());
            if owners.len() > connections / 3 {
                owners.remove(0);
            } else if !calls.is_empty() {
                self.attachment.wait(None);
            }
        }
    }
}

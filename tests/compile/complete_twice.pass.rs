//! A whole adapter, with no `unsafe`, which completes its job once.

#![forbid(unsafe_code)]

use joggle_pool::{Lifecycle, Limits, Notify};
use std::sync::Arc;

struct Silent;

impl Notify for Silent {
    fn notify(&self) {}
}

fn main() {
    let jobs = Lifecycle::<u8, u8>::open(Limits::new(1, 1), Arc::new(Silent)).unwrap();
    let id = jobs.submit(1).unwrap();
    let (input, completion) = jobs.claim().unwrap().begin();
    completion.complete(Ok(input));
    assert!(jobs.take_now(id).unwrap().is_ready());
}

//! The pool's owner can join the workers.

#![forbid(unsafe_code)]

use joggle_pool::{Builder, Patience, ShutdownMode};

fn main() {
    let (pool, _attachment, _stage) = Builder::new().attach(|n: u8, _| n).unwrap();
    pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER).unwrap();
}

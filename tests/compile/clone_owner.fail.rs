//! The sole owner of something cannot be cloned, though its handle can.

#![forbid(unsafe_code)]

use joggle_pool::{Builder, Patience, ShutdownMode};

fn main() {
    let (pool, _attachment, stage) = Builder::new().attach(|n: u8, _| n).unwrap();
    let (files, _wakes) = Builder::new().start_retirement(drop::<u8>).unwrap();
    let _ = pool.clone();
    let _ = files.clone();
    let _ = stage.new_owner().clone();
    let _ = pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER).unwrap().clone();
}

//! Each owner gives a handle.

#![forbid(unsafe_code)]

use joggle_pool::{Builder, Patience, ShutdownMode};

fn main() {
    let (pool, _attachment, stage) = Builder::new().attach(|n: u8, _| n).unwrap();
    let (files, _wakes) = Builder::new().start_retirement(drop::<u8>).unwrap();
    let _ = pool.handle();
    let _ = files.handle();
    let _ = stage.new_owner().handle();
    let _ = pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER).unwrap().handle();
}

//! The stage's handle cannot join the workers.

#![forbid(unsafe_code)]

use joggle_pool::{Builder, Patience, ShutdownMode};

fn main() {
    let (_pool, _attachment, stage) = Builder::new().attach(|n: u8, _| n).unwrap();
    stage.shutdown(ShutdownMode::Drain, &Patience::FOREVER).unwrap();
}

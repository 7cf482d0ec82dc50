//! The stage's handle cannot close the pool.

#![forbid(unsafe_code)]

use joggle_pool::Builder;

fn main() {
    let (_pool, _attachment, stage) = Builder::new().attach(|n: u8, _| n).unwrap();
    stage.close();
}

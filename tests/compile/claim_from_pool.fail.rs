//! Only its workers claim the jobs of a pool.

#![forbid(unsafe_code)]

use joggle_pool::Builder;

fn main() {
    let (pool, _wakes) = Builder::new().start(|n: u8, _| n).unwrap();
    pool.claim();
}

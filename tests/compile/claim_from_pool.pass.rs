//! Its owner can expire them.

#![forbid(unsafe_code)]

use joggle_pool::Builder;

fn main() {
    let (pool, _wakes) = Builder::new().start(|n: u8, _| n).unwrap();
    pool.expire();
}

//! The pool's owner can close it.

#![forbid(unsafe_code)]

use joggle_pool::Builder;

fn main() {
    let (pool, _attachment, _stage) = Builder::new().attach(|n: u8, _| n).unwrap();
    pool.close();
}

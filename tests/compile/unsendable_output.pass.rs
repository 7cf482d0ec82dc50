//! An output that is `Send`.

#![forbid(unsafe_code)]

use joggle_pool::Builder;
use std::sync::Arc;

fn main() {
    let _ = Builder::new().attach(|n: u8, _| Arc::new(n));
}

//! An error that is `Send`.

#![forbid(unsafe_code)]

use joggle_pool::Builder;
use std::sync::Arc;

enum Reply<E> {
    Failed(E),
}

fn main() {
    let _ = Builder::new().attach(|n: u8, _| Reply::Failed(Arc::new(n)));
}

//! An error has to be `Send`.

#![forbid(unsafe_code)]

use joggle_pool::Builder;
use std::rc::Rc;

enum Reply<E> {
    Failed(E),
}

fn main() {
    let _ = Builder::new().attach(|n: u8, _| Reply::Failed(Rc::new(n)));
}

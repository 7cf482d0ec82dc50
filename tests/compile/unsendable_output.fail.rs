//! An output has to be `Send`.

#![forbid(unsafe_code)]

use joggle_pool::Builder;
use std::rc::Rc;

fn main() {
    let _ = Builder::new().attach(|n: u8, _| Rc::new(n));
}

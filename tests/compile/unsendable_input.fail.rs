//! An input has to be `Send`.

#![forbid(unsafe_code)]

use joggle_pool::Builder;
use std::rc::Rc;

fn main() {
    let _ = Builder::new().attach(|n: Rc<u8>, _| *n);
}

//! An operation cannot capture the stage's state.

#![forbid(unsafe_code)]

use joggle_pool::Builder;

fn main() {
    let (_pool, _attachment, stage) = Builder::new().attach(|n: u8, _| n).unwrap();
    let captured = stage;
    let _ = Builder::new().attach(move |(), _| format!("{captured:?}"));
}

//! An output cannot borrow from its job.

#![forbid(unsafe_code)]

use joggle_pool::Builder;

fn main() {
    let (_pool, _attachment, stage) = Builder::new().attach(|text: String, _| text.trim()).unwrap();
    drop(stage.call(String::new()));
}

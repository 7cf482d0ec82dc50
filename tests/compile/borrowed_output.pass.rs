//! A job owns its output.

#![forbid(unsafe_code)]

use joggle_pool::Builder;

fn main() {
    let (_pool, _attachment, stage) = Builder::new().attach(|text: String, _| text.trim().to_owned()).unwrap();
    drop(stage.call(String::new()));
}

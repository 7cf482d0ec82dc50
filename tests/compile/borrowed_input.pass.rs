//! A job owns its input.

#![forbid(unsafe_code)]

use joggle_pool::Builder;

fn main() {
    let text = String::from("text");
    let (_pool, _attachment, stage) = Builder::new().attach(|text: String, _| text.len()).unwrap();
    drop(stage.call(text));
}

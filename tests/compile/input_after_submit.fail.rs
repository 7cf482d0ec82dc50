//! An input is gone once it has been submitted.

#![forbid(unsafe_code)]

use joggle_pool::Builder;

fn main() {
    let (_pool, _attachment, stage) = Builder::new().attach(|text: String, _| text.len()).unwrap();
    let text = String::from("text");
    stage.submit(text, None).unwrap();
    drop(text);
}

//! A seed gives the same runs on every platform. `ci/gate digest` asks the same of a release build.

use crate::support::*;
use std::{env, fs};

#[test]
fn a_campaign_has_the_golden_digest() {
    let summary = Folder::new().joggle("stress --seed 1 --runs 1000 --json").exits(0).json();
    let digest = summary["digest"].as_str().unwrap();
    let file = workspace().join("stress/lab/tests/cli/golden.txt");
    if env::var_os("JOGGLE_BLESS").is_some() {
        fs::write(&file, format!("{digest}\n")).unwrap();
    }
    assert_eq!(
        digest,
        fs::read_to_string(file).unwrap().trim(),
        "if you changed the steps of a run, run `JOGGLE_BLESS=1 cargo test --test cli golden`; \
         if not, something that differs between machines has got into a trace"
    );
}

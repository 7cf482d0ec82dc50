//! The instrumented build, beside the user's own.

use crate::support::{LOST_UPDATE, Project, assert_says, package, with_joggle};
use std::os::unix::fs::PermissionsExt;

const SEARCH: &str = "joggle test --seed 1 --runs 300";

/// A package whose one test fails only if the atomics of its dependency are scheduling points.
fn with_a_racy_dependency(manifest: &str) -> Project {
    let manifest = format!("[dependencies]\ndependency.path = \"dependency\"\n{manifest}");
    let project = Project::library(&manifest, "#[test] fn calls() { dependency::race() }");
    project.write("dependency/Cargo.toml", &package("dependency"));
    project
        .write("dependency/src/lib.rs", &format!("#[inline(never)] pub fn race() {LOST_UPDATE}"));
    project
}

fn write_script(project: &Project, name: &str, body: &str) {
    project.write(name, &format!("#!/usr/bin/env bash\n{body}\n"));
    std::fs::set_permissions(project.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn the_users_flags_are_kept_and_a_build_error_is_bad_input() {
    let source = "#![allow(unexpected_cfgs)]\n#[cfg(not(mine))]\ncompile_error!(\"flag lost\");";
    let project = Project::library("", source);
    let with =
        |flags: &str| project.text(2, &format!("{flags} joggle test --target-dir elsewhere"));
    assert_says(&with(""), &["flag lost", "could not be built"]);
    assert_says(&with("RUSTFLAGS='--cfg mine'"), &["no test was selected"]);
    project.write(".cargo/config.toml", "[target.'cfg(unix)']\nrustflags = [\"--cfg\", \"mine\"]");
    assert_says(&with(""), &["no test was selected"]);
    assert!(project.path("elsewhere/joggle").is_dir());
}

#[test]
fn a_shared_build_folder_does_not_mix_the_two_builds() {
    let project = with_a_racy_dependency("");
    project.write(".cargo/config.toml", "[build]\nbuild-dir = \"shared\"");
    let ordinary = "cargo test --no-run --target x86_64-unknown-linux-gnu";
    project.text(0, ordinary);
    project.text(1, SEARCH);
    assert!(!project.text(0, ordinary).contains("Compiling"));
}

#[test]
fn a_dependency_that_is_not_instrumented_gives_no_verdict() {
    let project = with_a_racy_dependency("");
    let drop_passes = r#"[[ $CARGO_PKG_NAME == dependency ]] || exec "$@"
        for word; do [[ $word == -Cpasses=* ]] || kept+=("$word"); done; exec "${kept[@]}""#;
    write_script(&project, "wrapper", drop_passes);
    let text = project.text(3, &format!("RUSTC_WRAPPER=\"$PWD/wrapper\" {SEARCH}"));
    assert_says(&text, &["libdependency-", "is not instrumented"]);
}

#[test]
fn a_compiler_that_cannot_instrument_gives_no_verdict() {
    let project = Project::library("", "#[test] fn empty() {}");
    // It is another release, and one that the plugin does not reach.
    let body = r#"[[ $1 != -vV ]] || { rustc -vV && echo "patched: yes"; exit; }
        LD_PRELOAD= exec rustc "$@""#;
    write_script(&project, "compiler", body);
    let text = project.text(3, &format!("RUSTC=\"$PWD/compiler\" {SEARCH}"));
    assert_says(&text, &["cannot be instrumented with rustc 1.", "dynamically linked LLVM"]);
}

#[test]
fn link_time_optimisation_and_a_static_libc_are_set_aside() {
    let project = with_a_racy_dependency("[profile.release]\nlto = true\nstrip = true");
    let flags = "RUSTFLAGS='-C target-feature=+crt-static'";
    assert_says(
        &project.text(1, &format!("{flags} {SEARCH} --release")),
        &["dependency/src/lib.rs"],
    );
}

#[test]
fn another_runtime_compiles_nothing_and_a_moved_project_still_runs() {
    let project = with_a_racy_dependency(&with_joggle());
    project.text(1, SEARCH);
    let other =
        "cp \"$JOGGLE_RUNTIME\" other.so && echo >>other.so && JOGGLE_RUNTIME=$PWD/other.so";
    assert!(!project.text(1, &format!("{other} {SEARCH}")).contains("Compiling"));
    project.text(0, "cmp other.so target/joggle/*/runtime/libjoggle_runtime.so");
    project.text(1, &format!("mv target moved && {SEARCH} --target-dir moved"));
}

#[test]
fn the_crate_adds_nothing_foreign_to_the_users_build() {
    // With serde_json in the build, the type of this sum can no longer be inferred.
    let source = "#[cfg(test)] #[joggle::test] fn sums() { assert_eq!(6usize, (0..4).sum()) }";
    let project = Project::library(&with_joggle(), source);
    project.text(0, "cargo test --lib");
    assert!(!project.read("Cargo.lock").contains("source ="));
}

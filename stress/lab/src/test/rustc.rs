//! Stands between Cargo and the compiler, and adds the instrumentation.
//!
//! Flags added here leave the user's own alone, wherever those come from, and can differ from crate
//! to crate.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

/// Names the object file that is linked into every binary.
pub(super) const OBJECT_VARIABLE: &str = "JOGGLE_ATOMICS_OBJECT";
/// Names the wrapper that the user had set, if any.
pub(super) const WRAPPER_VARIABLE: &str = "JOGGLE_INNER_WRAPPER";

/// The compiler promises nothing about these, so each test checks that they worked.
const INSTRUMENT: &[&str] = &[
    // `tsan` passes over `fetch_max` and `fetch_min` until they are loops of compare and swap.
    "-Cpasses=tsan atomic-expand tsan",
    "-Cllvm-args=-tsan-instrument-func-entry-exit=0",
    "-Cllvm-args=-tsan-instrument-memintrinsics=0",
    "-Cllvm-args=-tsan-instrument-memory-accesses=0",
];
/// rustix's own system calls are caught too, but at the cost of a signal each.
const CONFIGURE: &[&str] = &["--cfg=joggle", "--cfg=rustix_use_libc", "-Cstrip=none"];
/// Below level 2 a crate lends its copies of generic functions to others, and ours have no hooks.
const OPTIMISE: &[&str] =
    &["-Copt-level=2", "-Cdebug-assertions=off", "-Ccodegen-units=1", "-Cdebuginfo=0"];
/// The least that gives a trace both lines and the full names of functions.
const LINES: &[&str] = &["-Cdebuginfo=limited"];

/// Every flag that may be added. Cargo does not see them, so they go into the folder's name.
pub(super) const FLAGS: [&[&str]; 6] = [INSTRUMENT, CONFIGURE, OPTIMISE, LINES, OURS, HOT];

/// Crates that are not under test.
const OURS: &[&str] = &["joggle", "joggle_engine"];
/// Crates that every run goes through, and that a test may use too.
const HOT: &[&str] = &["rand_chacha"];

/// The command to run in place of `compiler`, which is the program and its arguments.
pub(super) fn command(object: &Path, compiler: Vec<OsString>) -> Command {
    let flags = flags_for(&compiler, object);
    let wrapper = env::var_os(WRAPPER_VARIABLE).filter(|wrapper| !wrapper.is_empty());
    let mut words = wrapper.into_iter().chain(compiler).chain(flags);
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}

fn flags_for(arguments: &[OsString], object: &Path) -> Vec<OsString> {
    let value_of = |option: &str| {
        arguments.windows(2).find(|pair| pair[0] == option).and_then(|pair| pair[1].to_str())
    };
    // Build scripts and procedural macros are compiled with no target named.
    if value_of("--target").is_none() {
        return Vec::new();
    }
    let name = value_of("--crate-name").unwrap_or_default();
    let is_ours = OURS.contains(&name) && !arguments.iter().any(|word| word == "--test");
    let mut words = arguments.iter().filter_map(|word| word.to_str());
    let level = words.rfind(|word| word.trim_start_matches("-C").starts_with("debuginfo="));
    let level = level.and_then(|word| word.rsplit('=').next());
    let has_lines = matches!(level, Some("1" | "2" | "limited" | "full"));
    let is_hot = is_ours || HOT.contains(&name);
    let groups = [
        (CONFIGURE, true),
        (INSTRUMENT, !is_ours),
        (OPTIMISE, is_hot),
        (LINES, !is_hot && !has_lines),
    ];
    let chosen = groups.into_iter().filter(|(_, wanted)| *wanted).flat_map(|(flags, _)| flags);
    let link = [OsStr::new("-Clink-arg="), object.as_os_str()].into_iter().collect();
    chosen.map(OsString::from).chain([link]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(line: &str) -> String {
        let arguments: Vec<_> = line.split(' ').map(OsString::from).collect();
        flags_for(&arguments, Path::new("a.o")).join(OsStr::new(" ")).into_string().unwrap()
    }

    #[test]
    fn build_scripts_and_the_lab_itself_are_not_instrumented() {
        assert_eq!(added("rustc --crate-name build_script_build"), "");
        assert!(!added("rustc --crate-name joggle --target t").contains("tsan"));
        assert!(added("rustc --crate-name tokio --target t").contains("tsan"));
    }

    #[test]
    fn debug_information_is_added_only_where_there_is_too_little() {
        assert!(added("rustc --target t").contains("debuginfo"));
        assert!(added("rustc --target t -C debuginfo=2 -Cdebuginfo=0").contains("debuginfo"));
        assert!(!added("rustc --target t -C debuginfo=2").contains("debuginfo"));
    }
}

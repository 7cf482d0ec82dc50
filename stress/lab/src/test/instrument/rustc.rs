//! Stands between Cargo and the compiler, and adds the instrumentation.
//!
//! Flags added here leave the user's own alone, wherever those come from, and can differ from crate
//! to crate.

use super::TARGET;
use crate::test::tools;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

/// The instrumented sysroot's name, within a toolchain's folder.
pub(super) const SYSROOT: &str = "sysroot";
/// A symbol that only binaries with libtest's `main` have.
pub(in crate::test) const LIBTEST_SYMBOL: &str = "joggle_libtest_binary";

/// For LLVM. The runtime walks the stack itself, and lets volatile accesses race.
pub(super) const TSAN_OPTIONS: &[&str] =
    &["-tsan-instrument-func-entry-exit=0", "-tsan-distinguish-volatile=1"];
const INSTRUMENT: &[&str] = &[
    "-Cpasses=forceattrs tsan-module function(tsan)",
    "-Cllvm-args=-force-attribute=sanitize_thread",
    "-Cstrip=none",
    // The search tells two operations at one place apart by their callers.
    "-Cforce-frame-pointers=yes",
    "--cfg=joggle",
    // rustix's own system calls are caught too, but at the cost of a signal each.
    "--cfg=rustix_use_libc",
];
/// Unoptimised code keeps every value in memory, and each of those accesses would be checked.
const OPTIMISE: &[&str] = &["-Copt-level=1"];
/// The least that gives a trace both lines and the full names of functions.
const LINES: &[&str] = &["-Cdebuginfo=limited"];
/// A binary at a fixed address repeats even where address randomisation cannot be turned off.
const TEST_BINARY: &[&str] = &["-Crelocation-model=static"];

/// Every flag that may be added.
pub(super) const FLAGS: [&[&str]; 5] = [TSAN_OPTIONS, INSTRUMENT, OPTIMISE, LINES, TEST_BINARY];

/// What the wrapper needs to know. It travels through Cargo in the environment.
#[derive(Debug, Default)]
pub(in crate::test) struct Wrapper {
    /// The folder that [`prepare`](super::prepare) gave.
    pub(in crate::test) toolchain: PathBuf,
    /// The folder of the runtime library.
    pub(in crate::test) runtime: PathBuf,
    /// The wrapper that the user had set, or nothing.
    pub(in crate::test) inner: OsString,
}

impl Wrapper {
    pub(in crate::test) const VARIABLES: [&str; 3] =
        ["JOGGLE_TOOLCHAIN", "JOGGLE_RUNTIME_FOLDER", "JOGGLE_INNER_WRAPPER"];

    pub(in crate::test) fn export(&self, cargo: &mut Command) {
        let values = [self.toolchain.as_os_str(), self.runtime.as_os_str(), &self.inner];
        cargo.envs(Self::VARIABLES.into_iter().zip(values));
    }

    pub(in crate::test) fn import() -> Option<Self> {
        let [toolchain, runtime, inner] = Self::VARIABLES.map(env::var_os);
        Some(Self { toolchain: toolchain?.into(), runtime: runtime?.into(), inner: inner? })
    }

    /// The command to run in place of `compiler`, which is the program and its arguments.
    pub(in crate::test) fn wrap(&self, compiler: Vec<OsString>) -> Command {
        // Build scripts and procedural macros are compiled with no target named.
        let is_for_target = compiler.windows(2).any(|pair| pair == ["--target", TARGET]);
        let compiler = if is_for_target { self.instrumented(compiler) } else { compiler };
        let inner = Some(self.inner.clone()).filter(|wrapper| !wrapper.is_empty());
        let mut words = inner.into_iter().chain(compiler);
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words);
        if is_for_target {
            // By its bare name, because the loader splits LD_PRELOAD at spaces.
            tools::put_first(&mut command, "LD_PRELOAD", super::PLUGIN);
            tools::put_first(&mut command, "LD_LIBRARY_PATH", &self.toolchain);
        }
        command
    }

    fn instrumented(&self, compiler: Vec<OsString>) -> Vec<OsString> {
        let mut words: Vec<_> = joined(compiler).into_iter().filter_map(compatible).collect();
        let last =
            |prefix: &str| words.iter().rev().find_map(|word| word.to_str()?.strip_prefix(prefix));
        let is_test = words.iter().any(|word| word == "--test");
        let is_unoptimised = matches!(last("-Copt-level="), None | Some("0"))
            && !words.iter().any(|word| word == "-O");
        let has_lines = matches!(last("-Cdebuginfo="), Some("1" | "2" | "limited" | "full"));
        // Left unsaid, debug assertions follow the level of optimisation.
        let keeps_assertions = is_unoptimised && last("-Cdebug-assertions").is_none();
        let kinds: Vec<_> =
            words.iter().filter_map(|word| word.to_str()?.strip_prefix("--crate-type=")).collect();
        let links = kinds.is_empty() || kinds.iter().any(|kind| !matches!(*kind, "lib" | "rlib"));

        let libtest = format!("-Clink-arg=-Wl,--defsym={LIBTEST_SYMBOL}=0");
        let groups: [(&[&str], bool); 6] = [
            (INSTRUMENT, true),
            (OPTIMISE, is_unoptimised),
            (&["-Cdebug-assertions=on"], keeps_assertions),
            (LINES, !has_lines),
            (TEST_BINARY, is_test),
            (&[&libtest], is_test),
        ];
        let chosen = groups.into_iter().filter(|(_, wanted)| *wanted).flat_map(|(flags, _)| flags);
        words.extend(chosen.map(OsString::from));
        words.extend(TSAN_OPTIONS.iter().map(|option| format!("-Cllvm-args={option}").into()));
        words.push(concat("--sysroot=", self.toolchain.join(SYSROOT)));
        if links {
            // A crate's own libraries come before libc, so the runtime's functions are found first.
            words.extend(["-ldylib=joggle_runtime".into(), concat("-Lnative=", &self.runtime)]);
            let rpath = ["-Xlinker".as_ref(), &*concat("-rpath=", &self.runtime)]
                .map(|word: &OsStr| concat("-Clink-arg=", word));
            words.extend(rpath);
        }
        words
    }
}

fn concat(option: &str, value: impl AsRef<OsStr>) -> OsString {
    [option.as_ref(), value.as_ref()].into_iter().collect()
}

/// Writes the options that are read here as one word each: `-C lto` as `-Clto`.
fn joined(words: Vec<OsString>) -> Vec<OsString> {
    let mut words = words.into_iter();
    let next = || {
        let word = words.next()?;
        Some(match word.to_str() {
            Some("-C" | "--codegen") => concat("-C", words.next()?),
            Some("--crate-type") => concat("--crate-type=", words.next()?),
            _ => word,
        })
    };
    std::iter::from_fn(next).collect()
}

/// Drops link-time optimisation, for which the instrumented std has no bitcode, and static linking
/// of libc, which leaves the runtime nothing to take the place of.
fn compatible(word: OsString) -> Option<OsString> {
    let Some(option) = word.to_str().and_then(|word| word.strip_prefix("-C")) else {
        return Some(word);
    };
    match option.split_once('=').unwrap_or((option, "")) {
        ("lto" | "linker-plugin-lto", _) => None,
        ("target-feature" | "target_feature", features) => {
            let kept: Vec<_> = features.split(',').filter(|it| *it != "+crt-static").collect();
            (!kept.is_empty()).then(|| concat("-Ctarget-feature=", kept.join(",")))
        }
        _ => Some(word),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(line: &str) -> String {
        let words = line.split(' ').map(|word| if word == "t" { TARGET } else { word });
        let command = Wrapper::default().wrap(words.map(OsString::from).collect());
        let words: Vec<_> = command.get_args().map(|word| word.to_str().unwrap()).collect();
        words.join(" ").replace(TARGET, "t")
    }

    #[test]
    fn build_scripts_are_left_alone_and_only_binaries_are_linked() {
        assert_eq!(wrapped("rustc --crate-type bin -C lto"), "--crate-type bin -C lto");
        assert_eq!(wrapped("rustc --target wasm32v1-none"), "--target wasm32v1-none");
        let library = wrapped("rustc --crate-type lib --target t");
        assert!(library.contains("tsan") && !library.contains("joggle_runtime"));
        let harnessless = wrapped("rustc --cfg test --target t");
        assert!(harnessless.contains("joggle_runtime") && !harnessless.contains(LIBTEST_SYMBOL));
        assert!(wrapped("rustc --test --target t").contains(LIBTEST_SYMBOL));
    }

    #[test]
    fn debug_information_is_added_only_where_there_is_too_little() {
        assert!(wrapped("rustc --target t").contains("limited"));
        assert!(wrapped("rustc --target t -C debuginfo=2 -Cdebuginfo=0").contains("limited"));
        assert!(!wrapped("rustc --target t -C debuginfo=2").contains("limited"));
    }

    #[test]
    fn optimising_leaves_debug_assertions_as_they_were() {
        assert!(wrapped("rustc --target t").contains("-Copt-level=1 -Cdebug-assertions=on"));
        assert!(!wrapped("rustc --target t -C debug-assertions=off").contains("assertions=on"));
        let release = wrapped("rustc --target t -C opt-level=3");
        assert!(!release.contains("opt-level=1") && !release.contains("assertions"));
    }

    #[test]
    fn link_time_optimisation_and_a_static_libc_are_dropped() {
        let line = wrapped(
            "rustc --target t -C lto=fat -Clinker-plugin-lto -C target-feature=+crt-static,+avx",
        );
        assert!(line.starts_with("--target t -Ctarget-feature=+avx -Cpasses"), "{line}");
    }
}

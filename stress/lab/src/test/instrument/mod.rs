//! Makes the compiler turn each access to memory into a call of the runtime.
//!
//! | File | Job |
//! |---|---|
//! | `rustc` | Stands between Cargo and the compiler, and changes the flags |
//! | `sysroot` | Instruments the precompiled standard library |
//! | `plugin`, `probe` | Sources that the user's compiler builds: its plugin, and the self-check |
//!
//! Rust promises nothing about any of this, so each toolchain is checked when it is first used,
//! and each dependency after every build.

pub(super) mod rustc;
mod sysroot;

// Declared so that `cargo fmt` finds them.
#[cfg(any())]
mod plugin;
#[cfg(any())]
mod probe;

use super::tools::{self, output_of};
use crate::console;
use joggle_engine::Digest;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The only target that the runtime has.
pub(super) const TARGET: &str = "x86_64-unknown-linux-gnu";
/// Every instrumented object file calls this function.
const MARK: &str = "__tsan_init";

/// The first Rust 1.x that can compile the plugin.
const OLDEST_MINOR_VERSION: u32 = 85;

const PLUGIN_SOURCE: &str = include_str!("plugin.rs");
const PLUGIN: &str = "libjoggle_plugin.so";
const PROBE_SOURCE: &str = include_str!("probe.rs");
/// The calls that the probe must make, and what each shows.
const PROBED: [(&str, &str); 6] = [
    (MARK, "anything"),
    ("__tsan_atomic32_load", "atomics"),
    ("__tsan_write1", "plain memory"),
    ("__tsan_atomic16_fetch_umax", "fetch_max, which needs a dynamically linked LLVM"),
    ("__tsan_atomic_weak_failed", "a weak compare-and-swap"),
    ("__tsan_atomic_thread_fence", "a fence in assembly"),
];

/// Names this way of instrumenting. Cargo does not see the flags, so it goes into folders' names.
pub(super) fn recipe() -> String {
    short_hash((PLUGIN_SOURCE, rustc::FLAGS, sysroot::RECIPE))
}

fn short_hash(value: impl Hash) -> String {
    let mut digest = Digest::default();
    value.hash(&mut digest);
    format!("{:08x}", digest.finish() >> 32)
}

/// Gives the folder with the plugin and the instrumented sysroot for the compiler that Cargo uses
/// in `directory`. It is made once, in the user's cache, or in `fallback` if there is none.
pub(super) fn prepare(directory: &Path, fallback: &Path) -> Result<PathBuf, String> {
    let rustc = || {
        let mut command = tools::named_by("RUSTC", "rustc");
        command.current_dir(directory);
        command
    };
    let ask = |question: &[&str]| {
        let answer = output_of(rustc().args(question))?;
        Ok::<_, String>(String::from_utf8_lossy(&answer).trim().to_owned())
    };
    let (version, stock) = (ask(&["-vV"])?, ask(&["--print", "sysroot"])?);
    let release = version.lines().next().unwrap_or_default();

    let cache = user_cache().unwrap_or_else(|| fallback.to_owned());
    let folder = cache.join(format!("toolchain-{}", short_hash((&version, &stock, recipe()))));
    let make = || -> Result<(), Box<dyn std::error::Error>> {
        let minor = release.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
        if minor.is_some_and(|minor| minor < OLDEST_MINOR_VERSION) {
            return Err(format!("it takes Rust 1.{OLDEST_MINOR_VERSION} or later").into());
        }
        // Another command may be making the same folder. Without locks, the first rename wins.
        let lock = fs::File::open(&cache)?;
        let _ = lock.lock();
        if folder.exists() {
            return Ok(());
        }
        console::note(&format!("instrumenting the standard library of {release}, once"));
        let draft = tempfile::TempDir::with_prefix_in("draft-", &cache)?;
        compile_plugin(rustc(), draft.path())?;
        sysroot::build(stock.as_ref(), &draft.path().join(rustc::SYSROOT))?;
        check_probe(rustc(), draft.path())?;
        Ok(fs::rename(draft.path(), &folder)?)
    };
    if !folder.exists() {
        make().map_err(|why| {
            format!("no verdict, because code cannot be instrumented with {release}: {why}")
        })?;
    }
    Ok(folder)
}

fn user_cache() -> Option<PathBuf> {
    let named = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = named("XDG_CACHE_HOME").or_else(|| Some(named("HOME")?.join(".cache")))?;
    let cache = cache.join("joggle");
    fs::create_dir_all(&cache).ok()?;
    tempfile::tempfile_in(&cache).is_ok().then_some(cache)
}

fn write_source(folder: &Path, name: &str, text: &str) -> Result<PathBuf, String> {
    let path = folder.join(name);
    fs::write(&path, text).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(path)
}

fn compile_plugin(mut rustc: Command, folder: &Path) -> Result<(), String> {
    rustc.arg(write_source(folder, "plugin.rs", PLUGIN_SOURCE)?);
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-O", "-Cpanic=abort", "-Cstrip=symbols"]);
    output_of(rustc.arg("-o").arg(folder.join(PLUGIN))).map(drop)
}

fn check_probe(rustc: Command, folder: &Path) -> Result<(), String> {
    let source = write_source(folder, "probe.rs", PROBE_SOURCE)?;
    let options = ["--edition=2024", "--crate-type=lib", "--emit=obj=-", "--target", TARGET];
    let mut words = vec![rustc.get_program().to_owned(), source.into()];
    words.extend(options.map(Into::into).into_iter().chain(["--out-dir".into(), folder.into()]));
    let mut command = rustc::Wrapper { toolchain: folder.into(), ..Default::default() }.wrap(words);
    let object = output_of(command.current_dir(rustc.get_current_dir().unwrap_or(folder)))?;
    match PROBED.iter().find(|(call, _)| !tools::holds(&object, call)) {
        Some((_, what)) => Err(format!("the compiler did not instrument {what}")),
        None => Ok(()),
    }
}

/// Checks that a library which Cargo built, or took to be fresh, is instrumented.
pub(super) fn check_library(rlib: &Path) -> Result<(), String> {
    if tools::holds(&tools::map(rlib)?, MARK) {
        return Ok(());
    }
    Err(format!(
        "no verdict, because {} is not instrumented. It was left by another build, or made by a \
         compiler wrapper or code generator that drops LLVM's passes",
        rlib.display()
    ))
}

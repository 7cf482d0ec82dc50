//! Makes a sysroot whose standard library is instrumented.
//!
//! Locks, `Once`, parking and libtest all synchronise in precompiled code, so with the stock library
//! sound programs would seem to race. Each of its rlibs carries the LLVM bitcode that it was made
//! from, and the toolchain's own linker can run a pass over that. No source is needed.

use super::TARGET;
use super::rustc::TSAN_OPTIONS;
use crate::test::tools::{self, output_of};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::error::Error;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The crates whose atomics and plain accesses are instrumented.
const WHOLE: &[&str] = &["std", "core", "alloc"];
/// Those whose atomics alone are. The rest have none that a test can reach, and stay as they are.
const ATOMICS_ONLY: &[&str] = &["test"];
/// Functions with these in their names read debug information for backtraces. They run under a
/// lock and make millions of accesses, so their plain memory is left alone.
const SYMBOLISERS: &[&str] = &["gimli", "addr2line", "backtrace_rs", "miniz_oxide"];
const PASSES: &[&str] = &["--lto-newpm-passes=forceattrs,tsan-module,function(tsan)"];

/// All that decides what the sysroot holds.
pub(super) const RECIPE: [&[&str]; 4] = [WHOLE, ATOMICS_ONLY, SYMBOLISERS, PASSES];

/// Fills `sysroot` from the toolchain's `stock` one, with links to whatever does not change.
pub(super) fn build(stock: &Path, sysroot: &Path) -> std::result::Result<(), String> {
    let in_target = |root: &Path| root.join("lib/rustlib").join(TARGET);
    let (from, to) = (in_target(stock), in_target(sysroot));
    let fill = || -> Result<()> {
        fs::create_dir_all(to.join("lib"))?;
        symlink(from.join("bin"), to.join("bin"))?;
        let mut rlibs = Vec::new();
        let listing = fs::read_dir(from.join("lib"));
        for entry in listing.map_err(|why| format!("{}/lib: {why}", from.display()))? {
            let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
            let copy = to.join("lib").join(&name);
            let is_of = |crates: &[&str]| {
                crates.iter().any(|it| name.to_string_lossy().starts_with(&format!("lib{it}-")))
            };
            match path.extension().and_then(|extension| extension.to_str()) {
                Some("rlib") if is_of(WHOLE) || is_of(ATOMICS_ONLY) => {
                    rlibs.push(Rlib { stock: path, copy, plain_memory: is_of(WHOLE) });
                }
                // Without the shared std, which is not instrumented, rustc links the static one.
                Some("so") => {}
                _ => symlink(&path, copy)?,
            }
        }
        if rlibs.len() < WHOLE.len() + ATOMICS_ONLY.len() {
            return Err(
                format!("{}/lib lacks a part of the standard library", from.display()).into()
            );
        }
        thread::scope(|threads| {
            let start = |rlib| threads.spawn(move || Rlib::instrument(rlib, stock));
            let started: Vec<_> = rlibs.iter().map(start).collect();
            started.into_iter().try_for_each(|thread| thread.join().expect("it does not panic"))
        })
    };
    fill().map_err(|error| error.to_string())
}

struct Rlib {
    stock: PathBuf,
    copy: PathBuf,
    plain_memory: bool,
}

impl Rlib {
    fn instrument(&self, toolchain: &Path) -> Result<()> {
        let bytes = tools::map(&self.stock)?;
        fs::write(&self.copy, &*bytes)?;
        let scratch = tempfile::tempdir_in(self.copy.parent().unwrap_or(toolchain))?;
        for member in ArchiveFile::parse(&*bytes)?.members() {
            let member = member?;
            let name = str::from_utf8(member.name())?;
            if name.ends_with(".rcgu.o") {
                let object = scratch.path().join(name);
                self.recompile(member.data(&*bytes)?, &object, toolchain)?;
                output_of(tools::named_by("AR", "ar").arg("r").arg(&self.copy).arg(&object))?;
            }
        }
        Ok(())
    }

    /// Writes to `output` an instrumented form of the object file `stock`.
    fn recompile(&self, stock: &[u8], output: &Path, toolchain: &Path) -> Result<()> {
        let object = object::File::parse(stock)?;
        let shown = self.stock.display();
        let bitcode = object.section_by_name(".llvmbc").ok_or(format!("{shown} has no bitcode"))?;
        let (input, attributes) = (output.with_extension("bc"), output.with_extension("csv"));
        fs::write(&input, bitcode.data()?)?;

        // The pass instruments plain memory only in the functions that have this attribute.
        let functions = object.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
        let rows: String = functions
            .filter_map(|symbol| symbol.name().ok())
            .filter(|name| self.plain_memory && !SYMBOLISERS.iter().any(|it| name.contains(it)))
            .map(|name| format!("{name},sanitize_thread\n"))
            .collect();
        fs::write(&attributes, rows)?;

        let mut lld = linker(toolchain);
        lld.args(["-r", "-o"]).arg(output).arg(&input).args(PASSES);
        let attributes = format!("-forceattrs-csv-path={}", attributes.display());
        for option in TSAN_OPTIONS.iter().chain(&["-relocation-model=pic", &attributes]) {
            lld.args(["-mllvm", option]);
        }
        output_of(&mut lld)?;
        let wanted = if self.plain_memory { "__tsan_read8" } else { "__tsan_atomic64_load" };
        match tools::holds(&tools::map(output)?, wanted) {
            true => Ok(()),
            false => Err(format!("the linker did not instrument {shown}").into()),
        }
    }
}

/// The toolchain's own LLD, whose LLVM can read its bitcode, or else the system's.
fn linker(toolchain: &Path) -> Command {
    let own = toolchain.join("lib/rustlib").join(TARGET).join("bin/rust-lld");
    if !own.exists() {
        return Command::new("ld.lld");
    }
    let mut command = Command::new(own);
    command.args(["-flavor", "gnu"]);
    tools::put_first(&mut command, "LD_LIBRARY_PATH", toolchain.join("lib"));
    command
}

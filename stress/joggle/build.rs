//! Builds the runtime library with a Cargo of its own.
//!
//! As an ordinary dependency, the runtime would bring its dependencies into the user's lockfile and
//! be compiled with the user's flags. `JOGGLE_RUNTIME` names a library to use instead.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

const TARGET: &str = "x86_64-unknown-linux-gnu";
const LIBRARY: &str = "libjoggle_runtime.so";
const PREBUILT_VARIABLE: &str = "JOGGLE_RUNTIME";

/// The line tables let a trace tell the runtime's frames from the test's.
const PROFILE: [&str; 9] = [
    "inherits='release'",
    "opt-level=3",
    "panic='abort'",
    "debug='line-tables-only'",
    "strip=false",
    "lto='thin'",
    "incremental=false",
    "debug-assertions=false",
    "overflow-checks=false",
];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    println!("cargo::rerun-if-env-changed={PREBUILT_VARIABLE}");
    match library() {
        Ok(path) => {
            println!("cargo::rustc-env=JOGGLE_RUNTIME_PATH={}", path.display());
            println!("cargo::metadata=runtime={}", path.display());
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("Joggle's runtime could not be built: {error}");
            eprintln!("Set {PREBUILT_VARIABLE} to the full path of a {LIBRARY} to skip this step.");
            ExitCode::FAILURE
        }
    }
}

/// The library's path, which is empty for a target that has none.
fn library() -> Result<PathBuf> {
    if env::var("TARGET")? != TARGET {
        return Ok(PathBuf::new());
    }
    if let Some(path) = env::var_os(PREBUILT_VARIABLE).filter(|path| !path.is_empty()) {
        let path = PathBuf::from(path);
        return match path.is_absolute() && path.is_file() {
            true => Ok(path),
            false => Err(format!("{} is not the full path of a file", path.display()).into()),
        };
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // `out` is TARGET/PROFILE/build/.., and every profile shares one build of the runtime.
    let shared = out.ancestors().skip_while(|folder| !folder.ends_with("build")).nth(2);
    let folder = shared.unwrap_or(&out).join("joggle-runtime");

    let mut cargo = cargo(&folder)?;
    let checkout = checkout(&out)?;
    match &checkout {
        Some(root) => cargo.current_dir(root).arg("--locked"),
        None => cargo.current_dir(dependent_package(&folder)?),
    };
    if !cargo.status()?.success() {
        return Err("Cargo failed".into());
    }
    let built = folder.join(TARGET).join("runtime").join(LIBRARY);
    if let Some(root) = checkout {
        watch_sources(&root, &built.with_extension("d"))?;
    }
    // A test may have the old copy mapped, so it is replaced and not written over.
    let (draft, path) = (out.join("draft"), out.join(LIBRARY));
    fs::copy(built, &draft)?;
    fs::rename(draft, &path)?;
    // Nothing links to it, but nextest copies such folders into an archive of the tests.
    println!("cargo::rustc-link-search=native={}", out.display());
    Ok(path)
}

/// The command that builds the runtime in `folder`, whatever the outer build's settings are.
fn cargo(folder: &Path) -> Result<Command> {
    const OUTER: [&str; 6] =
        ["CARGO_CFG_", "CARGO_FEATURE_", "CARGO_PROFILE_", "CARGO_BUILD_", "CLIPPY_", "RUSTFLAGS"];
    let mut cargo = Command::new(env::var("CARGO")?);
    for (name, _) in env::vars_os() {
        if OUTER.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
            cargo.env_remove(name);
        }
    }
    // Being set, though empty, these also override Cargo's configuration files.
    for name in ["CARGO_ENCODED_RUSTFLAGS", "RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER"] {
        cargo.env(name, "");
    }
    cargo.env_remove("CARGO_INCREMENTAL");
    cargo.env("CARGO_TARGET_DIR", folder).env("CARGO_BUILD_BUILD_DIR", folder);
    cargo.args(["build", "--package=joggle-runtime", "--profile=runtime", "--target", TARGET]);
    cargo.args(PROFILE.map(|setting| format!("--config=profile.runtime.{setting}")));
    cargo.stdout(std::io::stderr());
    Ok(cargo)
}

/// The checkout of Joggle that this crate is in, or that `cargo package` is verifying it from.
fn checkout(out: &Path) -> Result<Option<PathBuf>> {
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let is_root = |folder: &&Path| {
        let manifest = fs::read_to_string(folder.join("stress/runtime/Cargo.toml"));
        manifest.is_ok_and(|text| text.contains("name = \"joggle-runtime\""))
    };
    let own = package.ancestors().nth(2).filter(|root| package == root.join("stress/joggle"));
    let verifying = out.ancestors().filter(|folder| folder.ends_with("target"));
    Ok(own.into_iter().chain(verifying.filter_map(Path::parent)).find(is_root).map(Path::to_owned))
}

/// Writes a package that depends on the published runtime of this version, and gives its folder.
fn dependent_package(folder: &Path) -> Result<PathBuf> {
    let (package, version) = (folder.join("package"), env::var("CARGO_PKG_VERSION")?);
    let manifest = format!(
        "[package]\nname = 'fetch-runtime'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n\
         [workspace]\n[dependencies]\njoggle-runtime = '={version}'\n"
    );
    fs::create_dir_all(&package)?;
    fs::write(package.join("Cargo.toml"), manifest)?;
    fs::write(package.join("lib.rs"), "")?;
    Ok(package)
}

/// Has Cargo run this script again when a file in `dep_info`, its manifest or the lockfile changes.
fn watch_sources(root: &Path, dep_info: &Path) -> Result<()> {
    // The format is make's: `target: source source`, with a backslash before a space in a path.
    let rule = fs::read_to_string(dep_info)?.replace("\\ ", "\0");
    let sources = rule.split_whitespace().skip(1).map(|path| root.join(path.replace('\0', " ")));
    let mut watched = std::collections::BTreeSet::from([root.join("Cargo.lock")]);
    for source in sources {
        let folders = source.ancestors().take_while(|folder| folder.starts_with(root));
        watched.extend(folders.map(|it| it.join("Cargo.toml")).filter(|path| path.exists()));
        watched.insert(source);
    }
    watched.iter().for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));
    Ok(())
}

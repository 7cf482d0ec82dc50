//! Backtraces: cheap to take, and named only when somebody is going to read them.

use crate::global::Global;
use crate::machine::objects;
use rustc_hash::FxHashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// A deeper stack loses its outer frames.
const MOST_FRAMES: usize = 256;

struct Names {
    /// The user's files are named from here.
    root: PathBuf,
    /// By return address. One address has several frames where calls were inlined.
    frames: FxHashMap<usize, Rc<[Frame]>>,
}

static NAMES: Global<Names> = Global::unset();

/// `root` is the root of the user's workspace.
pub(crate) fn install(root: PathBuf) {
    NAMES.set(Names { root, frames: FxHashMap::default() });
    // The unwinder sets itself up on first use, which must not happen in some runs and not others.
    Stack::here();
}

/// Whose code a frame is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    /// libc, another C library, or the `joggle` crate.
    Other,
    Std,
    Dependency,
    User,
}

#[derive(Debug, Clone)]
pub(crate) struct Frame {
    pub(crate) function: String,
    /// The file and line, without what differs between machines.
    pub(crate) line: Option<String>,
    pub(crate) owner: Owner,
}

/// The return addresses in the program of one thread, innermost first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Stack(Vec<usize>);

/// Where a thread is.
#[derive(Default, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    /// The innermost line of the user's own.
    pub(crate) own: Option<String>,
    /// The innermost line of a dependency, if that is further in.
    pub(crate) dependency: Option<String>,
    /// The function of std that the innermost of those called, such as `Condvar::wait`.
    pub(crate) calling: Option<String>,
}

impl Stack {
    pub(crate) fn here() -> Self {
        let (mut addresses, runtime) = (Vec::new(), &objects::loaded().runtime_code);
        // SAFETY: no other thread is running.
        unsafe {
            backtrace::trace_unsynchronized(|frame| {
                let address = frame.ip().addr();
                if address != 0 && !runtime.contains(&address) {
                    addresses.push(address);
                }
                addresses.len() < MOST_FRAMES
            });
        }
        Self(addresses)
    }

    /// Innermost first.
    pub(crate) fn frames(&self) -> impl Iterator<Item = Frame> {
        self.0.iter().flat_map(|&address| {
            let frames = NAMES.with(|Names { root, frames }| {
                Rc::clone(frames.entry(address).or_insert_with(|| resolve(address, root)))
            });
            (0..frames.len()).map(move |index| frames[index].clone())
        })
    }

    /// The frames of the user's code and its dependencies, innermost first.
    pub(crate) fn outside_std(&self) -> impl Iterator<Item = Frame> {
        self.frames().filter(|frame| matches!(frame.owner, Owner::User | Owner::Dependency))
    }

    /// Whether this is std keeping count of threads or of panics, which explains no failure.
    pub(crate) fn is_in_bookkeeping(&self) -> bool {
        let mut inner = self.frames().take_while(|frame| frame.owner == Owner::Std);
        let words = ["panic", "JoinHandle", "spawn_unchecked", "scoped::ScopeData", "::Packet"];
        inner.any(|frame| words.iter().any(|word| frame.function.contains(word)))
    }

    pub(crate) fn place(&self) -> Place {
        let (mut place, mut callee, mut is_innermost) = (Place::default(), None, true);
        for frame in self.frames() {
            match frame.owner {
                Owner::Std => callee = Some(frame.function),
                Owner::Other => callee = None,
                Owner::Dependency | Owner::User => {
                    if std::mem::take(&mut is_innermost) {
                        place.calling = callee.as_deref().map(short_function);
                        place.dependency =
                            frame.line.clone().filter(|_| frame.owner != Owner::User);
                    }
                    if frame.owner == Owner::User {
                        place.own = frame.line;
                        break;
                    }
                }
            }
        }
        place
    }
}

fn resolve(address: usize, root: &Path) -> Rc<[Frame]> {
    let mut frames = Vec::new();
    // SAFETY: no other thread is running.
    unsafe {
        backtrace::resolve_unsynchronized(address as _, |symbol| {
            let function = symbol.name().map(|name| format!("{name:#}")).unwrap_or_default();
            let file = symbol.filename().map(|file| file.to_string_lossy());
            let line = file.as_deref().zip(symbol.lineno()).map(|(file, line)| {
                let own = Path::new(file).strip_prefix(root).ok().and_then(Path::to_str);
                format!("{}:{line}", published(file).or(own).unwrap_or_else(|| short_path(file)))
            });
            frames.push(Frame { owner: owner(&function, file.as_deref()), function, line });
        });
    }
    frames.into()
}

fn owner(function: &str, file: Option<&str>) -> Owner {
    let krate = function.trim_start_matches(['<', '&']).split("::").next().unwrap_or_default();
    let is_of_std =
        |file: &str| ["/rustc/", "/rust/deps/", "/rustlib/src/"].iter().any(|it| file.contains(it));
    match file {
        Some(file) if is_of_std(file) => Owner::Std,
        _ if krate == "joggle" => Owner::Other,
        Some(file) if !file.ends_with(".rs") => Owner::Other,
        Some(file) if published(file).is_some() => Owner::Dependency,
        Some(_) => Owner::User,
        None if ["std", "core", "alloc", "test", "__rustc"].contains(&krate) => Owner::Std,
        None if function.contains("::") => Owner::Dependency,
        None => Owner::Other,
    }
}

/// A path in Cargo's cache, from the crate's folder down.
fn published(path: &str) -> Option<&str> {
    let registry = path.split_once("/registry/src/").and_then(|(_, rest)| rest.split_once('/'));
    registry.or(path.split_once("/git/checkouts/")).map(|(_, rest)| rest)
}

/// A path without the part that differs between machines.
pub(crate) fn short_path(path: &str) -> &str {
    let is_of_std = path.starts_with("/rustc/") || path.contains("/rustlib/src/");
    let of_std = path.split_once("/library/").filter(|_| is_of_std);
    published(path).or(of_std.map(|(_, rest)| rest)).unwrap_or(path.trim_start_matches("./"))
}

/// `Mutex::lock`, from `std::sync::poison::mutex::Mutex<T>::lock` or the like.
pub(crate) fn short_function(function: &str) -> String {
    if let Some((_, dropped)) = function.split_once("drop_in_place").filter(|it| it.1.contains('<'))
    {
        let dropped = dropped.trim_start_matches([':', '<']).split(['<', '>']).next();
        let name = dropped.and_then(|it| it.rsplit("::").next());
        return format!("drop of {}", name.unwrap_or_default());
    }
    let function = function.strip_prefix('<').unwrap_or(function);
    let (mut depth, mut bare) = (0_u32, String::new());
    for letter in function.chars() {
        match letter {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ if depth == 0 => bare.push(letter),
            _ => {}
        }
    }
    let owner = bare.split_once(" as ").map(|(owner, _)| owner);
    let mut parts = bare.rsplit("::").filter(|part| !part.is_empty() && !part.starts_with('{'));
    let name = parts.next().unwrap_or_default();
    match owner.map_or(parts.next(), |owner| owner.rsplit("::").next()) {
        Some("functions") => format!("thread::{name}"),
        Some(owner) if owner != name => format!("{owner}::{name}"),
        _ => name.to_owned(),
    }
}

impl Place {
    pub(crate) fn text(&self) -> Option<String> {
        match (&self.own, &self.dependency) {
            (Some(own), Some(dependency)) => Some(format!("{own} > {dependency}")),
            (own, dependency) => own.clone().or(dependency.clone()),
        }
    }
}

/// " at" and the place, or nothing if it is not known.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().map_or(Ok(()), |text| write!(f, " at {text}"))
    }
}

/// The name of the static that holds `address`.
pub(crate) fn static_at(address: usize) -> Option<String> {
    // The address is taken for a return address, which lies one past what it names.
    let frames = NAMES.with(|names| resolve(address + 1, &names.root));
    frames.first().map(|frame| short_function(&frame.function)).filter(|name| !name.is_empty())
}

/// The folders from which frames name their files: the workspace, and Cargo's unpacked packages.
pub(crate) fn source_folders() -> Vec<PathBuf> {
    let cargo_home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let cargo_home = cargo_home.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let registries = cargo_home.and_then(|home| home.join("registry/src").read_dir().ok());
    let registries = registries.into_iter().flatten().flatten().map(|entry| entry.path());
    [NAMES.with(|names| names.root.clone())].into_iter().chain(registries).collect()
}

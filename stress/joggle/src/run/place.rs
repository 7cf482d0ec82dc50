//! Turns a backtrace into the line that a person wants to see.
//!
//! std's backtraces are precompiled with optimisation and add nothing to the user's build, but they
//! give up their frames only as text.

use std::backtrace::Backtrace;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The folder that the test runs in, and the root of its workspace.
static FOLDERS: OnceLock<(PathBuf, PathBuf)> = OnceLock::new();

/// Has the user's files named from the root of their workspace, as the compiler names `test_file`.
pub(super) fn install(test_file: &str) {
    let here = std::env::current_dir().unwrap_or_default();
    let root = here.ancestors().find(|folder| folder.join(test_file).is_file()).unwrap_or(&here);
    FOLDERS.get_or_init(|| (here.clone(), root.to_owned()));
}

/// A call stack whose names have not been looked up yet.
pub(super) struct Stack(Backtrace);

/// Where a thread is.
#[derive(Default, Clone, PartialEq, Eq)]
pub(super) struct Place {
    /// The innermost line of the user's own.
    pub(super) own: Option<String>,
    /// The innermost line of a dependency, if that is further in.
    pub(super) dependency: Option<String>,
    /// The function of std that the innermost of those called, such as `Condvar::wait`.
    pub(super) calling: Option<String>,
    /// The C function that a signal interrupted.
    pub(super) interrupted: Option<String>,
}

struct Frame<'a> {
    function: &'a str,
    /// The file, line and column.
    source: Option<&'a str>,
}

#[derive(PartialEq, Eq)]
enum Owner {
    C,
    Joggle,
    Std,
    Dependency,
    User,
}

impl Frame<'_> {
    /// `ours` is this crate's `src/` as the backtrace spells it.
    fn owner(&self, ours: Option<&str>) -> Owner {
        let in_ours = |source: &str| ours.is_some_and(|ours| source.starts_with(ours));
        let is_of_std = |source: &str| {
            ["/rustc/", "/rust/deps/", "/rustlib/src/"].iter().any(|it| source.contains(it))
        };
        match self.source.filter(|source| source.contains(".rs:")) {
            _ if self.function.trim_start_matches('<').starts_with("joggle::") => Owner::Joggle,
            None => Owner::C,
            Some(source) if in_ours(source) => Owner::Joggle,
            Some(source) if is_of_std(source) => Owner::Std,
            Some(source) if published(source).is_some() => Owner::Dependency,
            Some(_) => Owner::User,
        }
    }

    fn line(&self) -> Option<String> {
        let (file, rest) = self.source?.split_once(".rs:")?;
        let (here, root) = FOLDERS.get()?;
        let whole = here.join(file.trim_start_matches("./"));
        let file =
            published(file).map(Path::new).or(whole.strip_prefix(root).ok()).unwrap_or(&whole);
        Some(format!("{}.rs:{}", file.display(), rest.split(':').next()?))
    }
}

/// A path in Cargo's cache, from the crate's folder down.
fn published(path: &str) -> Option<&str> {
    let registry = path.split_once("/registry/src/").and_then(|(_, rest)| rest.split_once('/'));
    registry.or(path.split_once("/git/checkouts/")).map(|(_, rest)| rest)
}

/// A path without the part that differs between machines.
pub(super) fn short_path(path: &str) -> &str {
    let of_std = path.split_once("/library/").filter(|_| path.starts_with("/rustc/"));
    published(path).or(of_std.map(|(_, rest)| rest)).unwrap_or(path.trim_start_matches("./"))
}

/// `Mutex::lock`, from `std::sync::poison::mutex::Mutex<T>::lock` or the like.
fn short_function(function: &str) -> String {
    if let Some((_, dropped)) = function.split_once("drop_in_place").filter(|it| it.1.contains('<'))
    {
        let dropped = dropped.trim_start_matches([':', '<']).split(['<', '>']).next();
        return format!(
            "drop of {}",
            dropped.and_then(|it| it.rsplit("::").next()).unwrap_or_default()
        );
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
    let mut parts = bare.rsplit("::").filter(|part| !part.is_empty());
    let name = parts.next().unwrap_or_default();
    match owner.map_or(parts.next(), |owner| owner.rsplit("::").next()) {
        Some(owner) => format!("{owner}::{name}"),
        None => name.to_owned(),
    }
}

impl Stack {
    #[inline(never)]
    pub(super) fn here() -> Self {
        // Not a tail call, so that `place` finds this frame.
        Self(std::hint::black_box(Backtrace::force_capture()))
    }

    pub(super) fn place(&self) -> Place {
        let text = self.0.to_string();
        let mut frames: Vec<Frame<'_>> = Vec::new();
        for line in text.lines().map(str::trim_start) {
            match (line.strip_prefix("at "), frames.last_mut()) {
                (Some(source), Some(frame)) => frame.source = Some(source),
                _ => {
                    let function = line.split_once(": ").map_or(line, |(_, function)| function);
                    frames.push(Frame { function, source: None });
                }
            }
        }
        // The innermost frames are this file's.
        let ours =
            frames.iter().find_map(|frame| Some(frame.source?.split_once("run/place.rs:")?.0));
        let owner = |frame: &Frame<'_>| frame.owner(ours);
        let first = |wanted: &[Owner]| frames.iter().position(|it| wanted.contains(&owner(it)));
        let inner = first(&[Owner::User, Owner::Dependency]);
        let callee = inner.and_then(|inner| frames[..inner].last());
        let in_c = frames.iter().skip(first(&[Owner::C]).unwrap_or(frames.len()));
        Place {
            own: first(&[Owner::User]).and_then(|index| frames[index].line()),
            dependency: (inner.map(|index| &frames[index]))
                .filter(|frame| owner(frame) == Owner::Dependency)
                .and_then(Frame::line),
            calling: (callee.filter(|frame| owner(frame) == Owner::Std))
                .map(|frame| short_function(frame.function)),
            interrupted: (in_c.take_while(|frame| owner(frame) == Owner::C).last())
                .map(|frame| frame.function.trim_start_matches('_').trim_start_matches("GI_"))
                .map(|name| name.trim_start_matches('_').to_owned()),
        }
    }
}

impl Place {
    pub(super) fn text(&self) -> Option<String> {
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

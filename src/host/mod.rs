//! The interface between the pool and whatever it runs on. Unstable, and not for users of the pool.
//!
//! A host supplies primitives and nothing else. Every retry and decision sits above it, so a
//! simulated host tests the code that ships.

mod interface;
mod os;

pub use interface::{FdFlag, Host, StageEvent, ThreadOptions};
pub use nix::errno::Errno;
pub use os::Os;

/// Whether the failpoints are compiled in. Benchmarks refuse to run if they are.
pub const HAS_FAILPOINTS: bool = cfg!(feature = "failpoints");

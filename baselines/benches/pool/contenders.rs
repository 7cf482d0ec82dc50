//! Who is compared.

use crate::rig::contender::{self, Contender, WORKERS};
use joggle_pool::Builder;
use std::num::NonZeroUsize;
use std::time::Duration;

/// One value for each contender, in the order of [`NAMES`].
pub type Each<T> = [T; 4];

pub const NAMES: Each<&str> = ["joggle", "spawn_blocking", "blocking", "joggle, no spin"];

/// The position of the pool at its default settings.
pub const OURS: usize = 0;

/// The positions of the pools that ours is compared with.
pub const PEERS: [usize; 2] = [1, 2];

pub fn start() -> Each<Box<dyn Contender>> {
    blocking::set_max_blocking_threads(NonZeroUsize::new(WORKERS).expect("there are workers"));
    [
        contender::joggle(Builder::new()),
        contender::tokio(),
        contender::peer(|job| async move { blocking::unblock(move || job.run()).await }),
        contender::joggle(Builder::new().spin(Duration::ZERO)),
    ]
}

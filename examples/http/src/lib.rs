//! A single-threaded HTTP server whose endpoint makes a blocking call through a pool.
//!
//! `cargo run --example http` takes it through success, overload, failure and shutdown.
//!
//! | Module | Runs on | Job |
//! |---|---|---|
//! | [`fetch`] | A worker | The blocking call |
//! | [`server`] | The stage | The pool's part: one owner per connection, the drain |
//! | [`front`] | The stage | Plain hyper: accepting, routing, limits on clients |
//! | [`upstream`], [`client`] | Other threads | The two ends, for the tour and the tests |

pub mod client;
pub mod fetch;
pub mod front;
mod route;
pub mod server;
pub mod upstream;

/// Runs `future`, and the local tasks that it spawns, on this thread.
pub fn block_on<T>(future: impl Future<Output = std::io::Result<T>>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, future)
}

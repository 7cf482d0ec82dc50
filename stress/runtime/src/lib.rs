//! The runtime of `joggle test`.

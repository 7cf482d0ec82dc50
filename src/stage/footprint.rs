//! How many bytes a value keeps alive.

use crate::host::Host;
use crate::lifecycle::{Owner, Permit};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// A value that can be held to a [`Budget`](super::Budget).
pub trait Footprint {
    /// The heap bytes that the value owns, spare capacity included. Its own `size_of` is not part
    /// of this: the pool's entries already hold that.
    fn heap_bytes(&self) -> usize;
}

macro_rules! footprints {
    ($measure:expr => $($type:ty),+) => {
        $(impl Footprint for $type {
            fn heap_bytes(&self) -> usize {
                $measure(self)
            }
        })+
    };
}

footprints!(|_| 0 => (), bool, char, f32, f64, &'static str, Duration, Instant, std::fs::File);
footprints!(|_| 0 => u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
footprints!(|_| 0 => std::convert::Infallible, std::io::ErrorKind, std::net::SocketAddr);
footprints!(Self::capacity => String, OsString, PathBuf);

/// An operating system's error owns nothing. A custom one counts as its top-level value.
impl Footprint for std::io::Error {
    fn heap_bytes(&self) -> usize {
        self.get_ref().map_or(0, size_of_val)
    }
}

fn elements<T: Footprint>(values: &[T]) -> usize {
    // What has no destructor owns nothing, so a byte buffer is measured in constant time.
    if !std::mem::needs_drop::<T>() {
        return 0;
    }
    values.iter().map(T::heap_bytes).fold(0, usize::saturating_add)
}

impl<T: Footprint> Footprint for Vec<T> {
    fn heap_bytes(&self) -> usize {
        (self.capacity() * size_of::<T>()).saturating_add(elements(self))
    }
}

impl<T: Footprint> Footprint for Box<[T]> {
    fn heap_bytes(&self) -> usize {
        size_of_val::<[T]>(self).saturating_add(elements(self))
    }
}

impl<T: Footprint> Footprint for Box<T> {
    fn heap_bytes(&self) -> usize {
        size_of::<T>().saturating_add(T::heap_bytes(self))
    }
}

impl<T: Footprint> Footprint for Option<T> {
    fn heap_bytes(&self) -> usize {
        self.as_ref().map_or(0, T::heap_bytes)
    }
}

impl<T: Footprint, E: Footprint> Footprint for Result<T, E> {
    fn heap_bytes(&self) -> usize {
        self.as_ref().map_or_else(E::heap_bytes, T::heap_bytes)
    }
}

impl<A: Footprint, B: Footprint> Footprint for (A, B) {
    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes().saturating_add(self.1.heap_bytes())
    }
}

impl<A: Footprint, B: Footprint, C: Footprint> Footprint for (A, B, C) {
    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes().saturating_add(self.1.heap_bytes()).saturating_add(self.2.heap_bytes())
    }
}

impl<R: Send, C: Send, H: Host> Footprint for Permit<R, C, H> {
    fn heap_bytes(&self) -> usize {
        0
    }
}

impl<R: Footprint + Send, C: Send, H: Host> Footprint for Owner<R, C, H> {
    fn heap_bytes(&self) -> usize {
        R::heap_bytes(self)
    }
}

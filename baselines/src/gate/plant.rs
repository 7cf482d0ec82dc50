//! Real leaks, to show that the gate fires on this machine.

use std::fs::File;
use std::hint::black_box;
use std::{mem, ptr, thread};

/// A leak that can be added to each cycle.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Plant {
    /// A thread that never ends.
    Thread,
    /// An open file.
    Descriptor,
    /// 64 bytes from Rust's allocator.
    Bytes,
    /// 64 bytes from `malloc`, as C code would leak them.
    Malloc,
    /// A page from `mmap`, which no allocator knows of.
    Mapping,
}

impl Plant {
    /// Every plant.
    pub const ALL: [Self; 5] =
        [Self::Thread, Self::Descriptor, Self::Bytes, Self::Malloc, Self::Mapping];

    /// Its name on a command line.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::Descriptor => "descriptor",
            Self::Bytes => "bytes",
            Self::Malloc => "malloc",
            Self::Mapping => "mapping",
        }
    }

    /// Leaks once.
    pub fn leak(self) {
        match self {
            Self::Thread => drop(thread::spawn(|| {
                loop {
                    thread::park();
                }
            })),
            Self::Descriptor => mem::forget(File::open("/dev/null").expect("/dev/null opens")),
            Self::Bytes => mem::forget(black_box(Box::new([1_u8; 64]))),
            // SAFETY: the call has no preconditions, and the block is never used.
            Self::Malloc => _ = black_box(unsafe { libc::malloc(64) }),
            // SAFETY: the mapping is new and private, and is written only if it was made.
            Self::Mapping => unsafe {
                let access = libc::PROT_READ | libc::PROT_WRITE;
                let kind = libc::MAP_PRIVATE | libc::MAP_ANON;
                let page = libc::mmap(ptr::null_mut(), 1, access, kind, -1, 0);
                assert_ne!(page, libc::MAP_FAILED, "a page can be mapped");
                page.cast::<u8>().write_volatile(1);
            },
        }
    }
}

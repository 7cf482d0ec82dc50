//! Programs with known concurrency bugs, written after those of SCTBench (Thomson, Donaldson and
//! Betts, PPoPP 2014) and ConVul (Cai and others, ESEC/FSE 2019).
//!
//! A variable that the original races on is a sequentially consistent atomic here, and a null
//! pointer or a freed block is a flag that is asserted on. So only a schedule can find each bug.

mod containers;
mod convul;
mod crowds;
mod lock_free;
mod locks;
mod shared;

/// A program's name and its body.
pub type Program = (&'static str, fn());

/// Lists the programs, and makes each a test in the module of its half.
macro_rules! programs {
    ($($half:ident: $($module:ident::$name:ident),+;)+) => {
        /// Every program.
        pub const PROGRAMS: &[Program] = &[$($((stringify!($name), $module::$name),)+)+];

        $(#[cfg(test)]
        mod $half {
            $(#[test]
            fn $name() {
                crate::$module::$name();
            })+
        })+
    };
}

// The strategies were designed for `reorder` and `twostage`, so those are in the tuning half. So is
// every third of the rest by name. Nothing may be chosen by how the held-out half fares.
programs! {
    tuning:
        crowds::reorder_3, crowds::reorder_10, crowds::reorder_100,
        crowds::twostage, crowds::twostage_50, crowds::twostage_100,
        locks::account, locks::carter01, convul::cve_2011_2183, convul::cve_2016_1973,
        convul::cve_2017_15265, containers::queue, containers::string_buffer, crowds::wronglock;
    held_out:
        locks::bluetooth_driver, containers::bounded_buffer, containers::circular_buffer,
        convul::cve_2009_3547, convul::cve_2015_7550, convul::cve_2016_1972, convul::cve_2016_7911,
        convul::cve_2016_9806, locks::deadlock01, locks::lazy01, lock_free::safe_stack,
        containers::stack, locks::token_ring, lock_free::work_steal_queue;
}

//! The named failpoints on every transition, system call and fallible allocation.
//!
//! They exist only with the `failpoints` feature, and are configured through the `fail` crate:
//! `FAILPOINTS=wake.write=2*return(EINTR)` or `fail::cfg("job.finish", "pause")`.
//!
//! At a system call or an allocation, `return` fails the call with the site's usual errno and
//! `return(NAME)` with the one named. At a transition, which cannot fail, `return` only yields.
//! No failpoint is evaluated under a lock, so `pause` and `sleep` hold up one thread alone.

use crate::host::{Errno, Host};
pub use crate::site::Site;

/// Passes the failpoint before a transition.
#[inline]
#[track_caller]
pub(crate) fn pass<H: Host>(site: Site) {
    if hit::<H>(site).is_some() && !H::inject(site) {
        H::yield_now();
    }
}

/// Makes a call that can fail, behind its failpoint.
#[inline]
#[track_caller]
pub(crate) fn attempt<H: Host, T>(
    site: Site,
    call: impl FnOnce() -> Result<T, Errno>,
) -> Result<T, Errno> {
    match hit::<H>(site) {
        Some(errno) if !H::inject(site) => Err(errno),
        _ => call(),
    }
}

/// Allocates capacity for exactly `count` values, behind a failpoint.
#[track_caller]
pub(crate) fn allocate<H: Host, T>(site: Site, count: usize) -> Result<Vec<T>, Errno> {
    attempt::<H, _>(site, || {
        let mut values = Vec::new();
        values.try_reserve_exact(count).map_err(|_| Errno::ENOMEM)?;
        Ok(values)
    })
}

#[cfg(not(feature = "failpoints"))]
#[inline(always)]
#[expect(clippy::extra_unused_type_parameters, reason = "used with the feature on")]
fn hit<H: Host>(_: Site) -> Option<Errno> {
    None
}

#[cfg(feature = "failpoints")]
#[inline]
#[track_caller]
fn hit<H: Host>(site: Site) -> Option<Errno> {
    fail::fail_point!(site.name(), H::armed(site), |name: Option<String>| {
        let errno = name.as_deref().map(errno_named).or(site.usual_errno());
        Some(errno.unwrap_or(Errno::UnknownErrno))
    });
    None
}

#[cfg(feature = "failpoints")]
#[cold]
fn errno_named(name: &str) -> Errno {
    (1..256)
        .map(Errno::from_raw)
        .find(|errno| format!("{errno:?}").eq_ignore_ascii_case(name.trim()))
        .unwrap_or_else(|| {
            panic!("a failpoint returns `{name}`, which is not an errno such as EIO")
        })
}

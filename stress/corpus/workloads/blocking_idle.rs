//! blocking says that an idle thread ends after a while. 1.7.0 lets one end only when there are more
//! threads than the limit, which there never are.

use joggle::Resource;
use std::time::Duration;

#[joggle::test]
fn idle_workers_end() {
    joggle::assert_no_leaks_of(&[Resource::Threads], || {
        futures_lite::future::block_on(blocking::unblock(|| ()));
        std::thread::sleep(Duration::from_secs(60));
    });
}

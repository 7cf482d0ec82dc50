//! One thread may intern a name while another drops its last use of that name. internment 0.3.13
//! frees the name though it has just been found again (RUSTSEC-2020-0017).

use internment::ArcIntern;
use std::thread;

#[joggle::test]
fn a_name_is_interned_as_its_last_use_is_dropped() {
    let use_name = || {
        let name = ArcIntern::new(String::from("alice"));
        let again = name.clone();
        assert_eq!(again.as_str(), "alice");
    };
    use_name();
    let other = thread::spawn(use_name);
    use_name();
    other.join().unwrap();
}

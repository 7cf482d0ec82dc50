//! The panics that are contained (A3, R2), and the ones that Rust makes fatal.

use crate::support::{OnDrop, Service, call, held, on_each_worker, outcome, owning, pool};
use joggle_forked::{Ending, reached, run, run_variant};
use std::os::unix::process::CommandExt;
use std::panic;
use std::process::{Command, Stdio};

const SECOND_PANIC: &str = "panic in a destructor during cleanup";

fn bomb() -> OnDrop {
    OnDrop(|| panic!("the destructor gave up"))
}

#[test]
fn a_second_panic_during_an_unwind_aborts() {
    for ended in on_each_worker(|| {
        let _input = bomb();
        reached();
        panic!("the call gave up");
    }) {
        ended.ends(Ending::ABORT).says("the call gave up").says(SECOND_PANIC);
    }
}

#[test]
fn two_panicking_destructors_in_one_value_abort() {
    run(|| {
        let (pool, _wakes) = pool();
        let (call, running) = held(|| (bomb(), bomb()));
        let id = pool.submit(call).unwrap();
        let release = running();
        pool.cancel(id).unwrap();
        reached();
        drop((release, pool));
    })
    .ends(Ending::ABORT)
    .says(SECOND_PANIC);
}

#[test]
fn a_panic_in_the_panic_hook_aborts() {
    for ended in on_each_worker(|| {
        panic::set_hook(Box::new(|_| panic!("the hook gave up")));
        reached();
        panic!("the call gave up");
    }) {
        ended.ends(Ending::ABORT).says("panicked while processing panic");
    }
}

#[test]
fn a_panic_out_of_a_c_callback_aborts() {
    extern "C" fn callback() {
        reached();
        panic!("the callback gave up");
    }
    for ended in on_each_worker(|| callback()) {
        ended.ends(Ending::ABORT).says("panic in a function that cannot unwind");
    }
}

/// Tests always unwind, so this builds a program that does not, and gives its path.
fn program_that_aborts_on_panic() -> String {
    let built = Command::new(env!("CARGO"))
        .args(["rustc", "--offline", "--quiet", "--message-format=json"])
        .args(["--example", "panicking_job", "--", "-Cpanic=abort"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stdout));
    serde_json::Deserializer::from_slice(&built.stdout)
        .into_iter::<serde_json::Value>()
        .find_map(|message| Some(message.ok()?["executable"].as_str()?.to_owned()))
        .expect("cargo names what it built")
}

#[test]
fn any_panic_aborts_when_built_with_panic_abort() {
    let program = program_that_aborts_on_panic();
    for kind in 0..Service::KINDS {
        run_variant(kind, |kind| {
            panic!("{}", Command::new(&program).arg(["job", "cleanup"][kind]).exec())
        })
        .ends(Ending::ABORT)
        .says(Service::THREADS[kind])
        .says("the call gave up")
        .never_says("survived");
    }
}

#[test]
fn a_panic_in_a_call_its_input_or_its_payload_is_contained() {
    fn endless() {
        panic::resume_unwind(Box::new(OnDrop(endless)));
    }
    const CASES: [(&str, fn()); 4] = [
        ("the call gave up", || panic!("the call gave up")),
        ("the destructor gave up", || drop(bomb())),
        ("the destructor gave up", || panic::panic_any(bomb())),
        ("", endless),
    ];
    for variant in 0..CASES.len() * Service::KINDS {
        run_variant(variant, |variant| {
            let (service, mut wakes) = Service::start(variant);
            reached();
            assert!(!service.finish(&mut wakes, call(CASES[variant / Service::KINDS].1)));
            assert!(service.finish(&mut wakes, call(|| ())));
        })
        .ends(Ending::SURVIVED)
        .says(CASES[variant / Service::KINDS].0);
    }
}

#[test]
fn a_panic_in_an_abandoned_output_is_contained() {
    run(|| {
        let (pool, mut wakes) = pool();
        let (abandoned, running) = held(bomb);
        let id = pool.submit(abandoned).unwrap();
        let release = running();
        pool.cancel(id).unwrap();
        reached();
        drop(release);
        assert!(outcome(&pool, &mut wakes, pool.submit(call(|| ())).unwrap()).is_ok());
    })
    .ends(Ending::SURVIVED)
    .says("the destructor gave up");
}

#[test]
fn panicking_leftovers_are_contained_even_while_their_owner_unwinds() {
    let ended = run(|| {
        let unwound = panic::catch_unwind(|| {
            let (pool, _wakes) = pool();
            pool.submit(call(bomb)).unwrap();
            let (stuck, running) = held(|| ());
            pool.submit(stuck).unwrap();
            let release = running();
            pool.submit(owning(bomb())).unwrap();
            pool.submit(owning(bomb())).unwrap();
            // The worker is let go only as the last input is destroyed, so it runs none of them.
            pool.submit(owning(release)).unwrap();
            reached();
            panic!("the owner gave up");
        });
        assert!(unwound.is_err());
    });
    ended.ends(Ending::SURVIVED).says("the owner gave up");
    assert_eq!(ended.output.matches("the destructor gave up").count(), 3, "{ended}");
}

//! The text form of the settings.

use joggle_abi::{Fault, Settings};
use std::time::Duration;

fn parse(text: &str) -> Settings {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[test]
fn every_option_is_read_and_written_back() {
    let text = "sweep(spawn, disk), cpus = 2, runs = 7, max_steps = 1000, max_time = \"90s\", \
                max_delay = \"0ms\", allow_panics, memory_checks = false, \
                allow_races(\"a-b\", \"c\")";
    let expected = Settings {
        faults: vec![Fault::Spawn, Fault::Disk],
        sweep: true,
        cpus: 2,
        max_steps: 1000,
        max_time: Duration::from_secs(90),
        max_delay: Duration::ZERO,
        allow_panics: true,
        memory_checks: false,
        allow_races: vec!["a-b".into(), "c".into()],
        runs: Some(7),
    };
    assert_eq!(parse(text), expected);
    assert_eq!(expected.to_string(), text);
    assert_eq!(parse(" "), Settings::default());
    assert_eq!(Settings::default().to_string(), "");
}

#[test]
fn spelling_and_spacing_do_not_matter() {
    for (text, same) in [
        ("faults (eintr ,spawn,eintr,)\r\n,", "faults(spawn, eintr)"),
        ("max_steps=1_000u64", "max_steps = 1000"),
        ("cpus = 0x10", "cpus = 16"),
        ("max_time = \"1min 30 S\"", "max_time = \"1.5m\""),
        ("max_delay = \"1500µs\"", "max_delay = \"1.5ms\""),
        ("allow_races(c)", "allow_races(\"c\")"),
    ] {
        assert_eq!(parse(text), parse(same));
    }
}

#[test]
fn any_duration_survives_being_written() {
    let times = (0..64).flat_map(|bit| [1 << bit, 10u64.pow(bit % 19) * 6, u64::MAX >> bit]);
    for max_delay in times.map(Duration::from_nanos) {
        let settings = Settings { max_delay, ..Settings::default() };
        assert_eq!(parse(&settings.to_string()), settings);
    }
}

#[test]
fn later_text_overrides_earlier_settings() {
    let mut settings = parse("sweep(spawn), cpus = 2, allow_panics, allow_races(a)");
    settings.apply("faults(disk), allow_panics = false, allow_races(b)").unwrap();
    assert_eq!(settings, parse("faults(disk), cpus = 2, allow_races(a, b)"));
}

#[test]
fn a_mistake_is_named() {
    for (text, complaint) in [
        ("fault(spawn)", "unknown option `fault`"),
        ("faults(gremlins)", "unknown fault `gremlins`: expected one of spawn,"),
        ("faults(spawn), sweep(eintr)", "not both"),
        ("faults = spawn", "`faults` takes a list"),
        ("faults(spawn", "expected a comma or `)` at the end"),
        ("cpus = 1, cpus = 2", "`cpus` is given twice"),
        ("cpus = 1025", "at most 1024"),
        ("cpus = -1", "expected a value at `-1`"),
        ("runs = 0", "at least 1"),
        ("runs = 1 cpus = 2", "expected a comma at `cpus = 2`"),
        ("max_time = 30", "takes a time"),
        ("max_time = \"99999999999h\"", "takes a time"),
        ("max_time = \"0s\"", "more than zero"),
        ("allow_panics = 1", "`true` or `false`"),
    ] {
        let error = text.parse::<Settings>().unwrap_err().to_string();
        assert!(error.contains(complaint), "{text}: {error}");
    }
}

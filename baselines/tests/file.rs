//! Stored baselines: reading them as people save them, refusing damage, and comparing.
#![cfg(feature = "gate")]

use joggle_baselines::gate::{Amount, Baseline, PerFigure, Verdict, platform};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn stored() -> String {
    include_str!("data/version-1.toml").replace("PLATFORM", &platform())
}

fn figures([peak, per_cycle, per_job, writes]: [f64; 4]) -> PerFigure<Amount> {
    PerFigure {
        peak_bytes: peak,
        allocations_per_cycle: per_cycle,
        allocations_per_job: per_job,
        wake_writes_per_job: writes,
    }
    .map(Amount::rounded)
}

#[test]
fn version_1_reads_however_it_was_saved() {
    let mut expected = Baseline::empty();
    expected.cycles.insert("sample".into(), figures([10_000.0, 20.0, 0.0, 0.125]));
    for text in [
        stored(),
        format!("\u{feff}{}", stored()),
        stored().replace('\n', "\r\n"),
        stored().to_uppercase(),
        stored().replace(' ', "\u{a0}"),
        stored().replace(" = ", "\t=  ").replace('\n', "  \n\n  "),
        stored().replace("10000", "10_000.0").replace("0.125", "1.25e-1"),
    ] {
        assert_eq!(Baseline::parse(&text).unwrap(), expected, "{text}");
    }
}

#[test]
fn damage_is_named_with_its_line() {
    for (from, to, cause) in [
        ("version = 1", "version = 2\nnovelty = 1", "it has version 2, and this joggle reads 1"),
        ("version = 1", "", "missing field `version`"),
        (&platform(), "plan9-mips", "it was measured on \"plan9-mips\""),
        ("= 10000", "= nan", "line 11: expected a number from 0 to 1e15, found NaN"),
        ("= 10000", "= inf", "line 11: expected a number"),
        ("= 10000", "= -1", "line 11: expected a number"),
        ("= 10000", "= 10,000", "line 11: "),
        ("plus = 512", "plus = inf", "line 5: expected a number"),
        ("peak_bytes = 10000", "peek_bytes = 10000", "line 11: unknown field `peek_bytes`"),
        ("peak_bytes = 10000", "", "line 10: missing field `peak_bytes`"),
        ("[cycles.sample]", "<<<<<<< HEAD", "line 10: "),
    ] {
        let message = Baseline::parse(&stored().replace(from, to)).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_figure_passes_up_to_its_limit() {
    use Verdict::{Held, Improved, Regressed};
    let baseline = Baseline::parse(&stored()).unwrap();
    let verdicts = |now| baseline.compare("sample", &figures(now)).unwrap().map(|one| one.verdict);
    assert_eq!(verdicts([11_512.0, 24.0, 0.05, 0.147]), [Held; 4]);
    assert_eq!(verdicts([11_513.0, 24.001, 0.051, 0.149]), [Regressed; 4]);
    assert_eq!(verdicts([8_487.0, 16.0, 0.0, 0.0]), [Improved, Held, Held, Improved]);
    assert_eq!(baseline.compare("other", &figures([0.0; 4])), None);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_baseline_round_trips(
        cycles in prop::collection::btree_map("[a-z.-]{1,12}", prop::array::uniform4(0.0..1e9), 0..6),
    ) {
        let mut baseline = Baseline::empty();
        baseline.cycles.extend(cycles.into_iter().map(|(name, values)| (name, figures(values))));
        prop_assert_eq!(Baseline::parse(&baseline.to_toml()), Ok(baseline));
    }
}

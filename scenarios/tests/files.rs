//! Scenario files as people save and type them.

use joggle_scenarios::*;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

const VERSION_1: &str = include_str!("data/version-1.toml");
const LEAST: &str = "version = 1\nname = 'least'\n[operations]\nsubmit = 1\n";

#[test]
fn a_file_of_version_1_still_reads() {
    let scenario = Scenario::parse(VERSION_1).unwrap();
    assert_eq!((scenario.size.operations.least(), scenario.size.operations.most()), (3, 24));
    assert_eq!(scenario.operations[&OperationKind::SubmitRetry], 10);
    assert_eq!(u8::from(scenario.faults[&FaultKind::FullPipe]), 15);
}

#[test]
fn a_file_of_version_2_reads() {
    let scenario = Scenario::parse(include_str!("data/version-2.toml")).unwrap();
    assert_eq!((scenario.weight, Scenario::parse(VERSION_1).unwrap().weight), (3, 1000));
    assert_eq!((scenario.size.batch.most(), scenario.size.repeats.most()), (300, 70));
    assert_eq!(scenario.operations[&OperationKind::Repeat], 1);
}

#[test]
fn each_built_in_scenario_is_its_source() {
    for scenario in built_in() {
        assert_eq!(Scenario::parse(source(&scenario.name).unwrap()).unwrap(), scenario);
    }
}

#[test]
fn other_ways_to_save_and_spell_it_change_nothing() {
    let each_line = |change: fn(&str) -> String| VERSION_1.lines().map(change).collect::<String>();
    for text in [
        format!("\u{feff}{VERSION_1}"),
        VERSION_1.replace('\n', "\r\n"),
        VERSION_1.trim_end().to_owned(),
        VERSION_1.replace(" = ", "="),
        VERSION_1.replace('_', "-"),
        VERSION_1.replace("full_pipe = 15", "'Full pipe' = '15 %'"),
        VERSION_1.replace("submit = 30", "submit = +3_0").replace("take = 8", "take = 0x8"),
        each_line(|line| format!("\t{line}  \n\n")),
        each_line(|line| if line.contains('"') { line.into() } else { line.to_uppercase() } + "\n"),
    ] {
        assert_eq!(Scenario::parse(&text).unwrap(), Scenario::parse(VERSION_1).unwrap(), "{text}");
    }
}

#[test]
fn a_wrong_file_is_refused_with_its_key_or_line_and_the_cause() {
    let with = |more: &str| format!("{LEAST}{more}");
    let deep = format!("{}{}", "[".repeat(10_000), "]".repeat(10_000));
    for (text, place, cause) in [
        (with("sumbit = 1"), "line 5", "unknown variant `sumbit`"),
        (with("[sizes]"), "line 5", "unknown field `sizes`"),
        (with("take =\u{a0}1"), "line 5", "no-break space"),
        (with("Submit = 2"), "`submit`", "given twice"),
        (with("take = -1"), "line 5", "invalid value"),
        (with("[faults]\nalloc = 101"), "line 6", "from 0 to 100"),
        (with("[faults]\nalloc = 0.1"), "line 6", "whole percentage"),
        (with("[faults]\nalloc = 'often'"), "line 6", "whole percentage"),
        (with("[size]\nworkers = [4, 1]"), "line 6", "the least first"),
        (with("[size]\nworkers = '1-4'"), "line 6", "as in [1, 4]"),
        (with("[size]\nworkers = 0"), "size.workers", "from 1 to 1000"),
        (with("[size]\nclients = 2\noperations = 500_001"), "size.operations", "to 500000"),
        (with("[size]\nmax_jobs = 9_000_000_000_000"), "size.max_jobs", "to 100000"),
        (with(&format!("take = {deep}")), "line 5", "recurs"),
        (LEAST.replace("version = 1", "version = 3\nnew = 1"), "`version`", "reads 1 to 2"),
        (LEAST.replace("version = 1", "version = 2\nweight = 0"), "`weight`", "at least 1"),
        (with("[size]\nbatch = 0"), "size.batch", "from 1 to 100000"),
        (LEAST.replace("submit = 1", "submit = 0"), "`operations`", "above 0"),
        (String::new(), "line 1", "missing field `version`"),
    ] {
        let why = Scenario::parse(&text).unwrap_err().to_string();
        assert!(why.contains(place) && why.contains(cause), "{why:.500}");
    }
}

#[test]
fn a_stage_reads_and_is_refused_like_the_rest() {
    let staged = |more: &str| LEAST.replace("[operations]", &format!("{more}\n[stage.Operations]"));
    let scenario = Scenario::parse(&staged("[stage]\ntimers = 0\nbytes = '40%'")).unwrap();
    let stage = scenario.stage.as_ref().unwrap();
    assert_eq!((stage.timers.most(), u8::from(stage.bytes)), (0, 40));
    assert_eq!(stage.operations[&StageOperation::Submit], 1);
    assert_eq!(Scenario::parse(&toml::to_string(&scenario).unwrap()).unwrap(), scenario);
    for (text, place, cause) in [
        (staged("[stage]\nquota = 0"), "stage.quota", "from 1 to 255"),
        (staged("[stage]\nmailbox = [1, 256]"), "stage.mailbox", "from 1 to 255"),
        (staged("[stage]\nmailboxes = 1"), "line 4", "unknown field `mailboxes`"),
        (staged("[size]\noperations = 2001"), "size.operations", "to 2000"),
        (staged("[operations]\ntake = 1"), "`operations`", "cannot go with `stage`"),
        (staged("").replace("submit", "claim"), "line 5", "unknown variant `claim`"),
        (LEAST.replace("[operations]\nsubmit = 1", "[stage]"), "`stage.operations`", "above 0"),
    ] {
        let why = Scenario::parse(&text).unwrap_err().to_string();
        assert!(why.contains(place) && why.contains(cause), "{why}");
    }
}

#[test]
fn drills_read_and_go_with_no_other_table() {
    let drilled =
        |more: &str| LEAST.replace("[operations]\nsubmit", &format!("{more}[Drills]\nBare"));
    let scenario = Scenario::parse(&drilled("")).unwrap();
    assert_eq!(scenario.drills, Some([(DrillKind::Bare, 1)].into()));
    assert_eq!(Scenario::parse(&toml::to_string(&scenario).unwrap()).unwrap(), scenario);
    for (text, place, cause) in [
        (drilled("[faults]\npanic = 1\n"), "`faults`", "cannot go with `drills`"),
        (drilled("[size]\nworkers = 9\n"), "`size`", "cannot go with `drills`"),
        (drilled("").replace("Bare", "bear"), "line 4", "unknown variant `bear`"),
        (drilled("").replace("Bare = 1", ""), "`drills`", "above 0"),
    ] {
        let why = Scenario::parse(&text).unwrap_err().to_string();
        assert!(why.contains(place) && why.contains(cause), "{why}");
    }
}

fn scenario() -> impl Strategy<Value = Scenario> {
    use prop::collection::btree_map;
    let percent = || (0..=100_i64).prop_map(|number| Percent::try_from(number).unwrap());
    let size = prop::array::uniform4((1..=32, 0..=32)).prop_map(|spans| {
        let [a, b, c, d] = spans.map(|(least, more)| format!("[{least}, {}]", least + more));
        toml::from_str(&format!("clients={a}\noperations={b}\nworkers={c}\nmax_jobs={d}")).unwrap()
    });
    let operations = btree_map(select(OperationKind::ALL), 1..=u16::MAX, 1..9);
    let work = btree_map(select(Behaviour::ALL), percent(), 0..5);
    let faults = btree_map(select(FaultKind::ALL), percent(), 0..5);
    ("(?s)é.*", size, operations, work, faults).prop_map(
        |(text, size, operations, work, faults)| {
            let least = Scenario::parse(LEAST).unwrap();
            Scenario {
                name: text.clone(),
                description: text,
                size,
                operations,
                work,
                faults,
                ..least
            }
        },
    )
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_scenario_round_trips_as_a_file_and_on_its_way_to_a_worker(scenario in scenario()) {
        prop_assert_eq!(&Scenario::parse(&toml::to_string(&scenario).unwrap()).unwrap(), &scenario);
        let json = serde_json::to_string(&scenario).unwrap();
        prop_assert_eq!(serde_json::from_str::<Scenario>(&json).unwrap(), scenario);
    }
}

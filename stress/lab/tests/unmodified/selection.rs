//! Which tests are searched, with which settings, and for how long.

use crate::support::{LOST_UPDATE, Project, assert_says, package, with_joggle};

const SOUND: &str = "{ std::thread::spawn(|| ()).join().unwrap() }";
const STARTS_A_PROCESS: &str = "{ std::process::Command::new(\"true\").status().unwrap(); }";

#[test]
fn a_crate_that_has_never_heard_of_joggle_is_searched_whole() {
    let source = format!(
        "/// ```\n/// panic!();\n/// ```\npub fn documented() {{}}
        #[test] fn alone() {{}}
        #[test] #[ignore] fn ignored() {{ panic!() }}
        #[test] #[should_panic] fn panics() {{ panic!() }}
        #[test] fn process() {STARTS_A_PROCESS}
        #[test] fn racy() {LOST_UPDATE}
        #[test] fn sound() {SOUND}"
    );
    let project = Project::library("[[test]]\nname = \"own\"\nharness = false\n", &source);
    project.write("tests/own.rs", "fn main() { std::fs::write(\"started\", \"\").unwrap() }");

    assert_eq!(
        project.verdicts(1, "joggle test --seed 1 --runs 300 --json"),
        "app::alone passed, app::ignored ignored, app::panics passed, app::process unsupported, \
         app::racy failed, app::sound passed"
    );
    assert!(!project.path("started").exists());
    let runs = |name| {
        project.json(0, &format!("joggle test --runs 300 --json {name}"))["tests"][0]["runs"]
            .clone()
    };
    assert_eq!([runs("alone"), runs("sound")], [1, 300]);

    let as_cargo = "cargo joggle test --runs 1 --json -p app --lib";
    assert_eq!(project.verdicts(1, &format!("{as_cargo} -- --ignored")), "app::ignored failed");
    assert_eq!(project.verdicts(0, &format!("{as_cargo} sound -- --exact")), "app::sound passed");
    assert_says(&project.text(2, "joggle test nothing"), &["no test was selected"]);
    assert_says(&project.text(2, "joggle test -- --doc"), &["--doc leaves no test"]);
}

#[test]
fn the_printed_lines_skip_the_unsupported_tests() {
    let source = format!(
        "#[test] fn one() {STARTS_A_PROCESS} #[test] fn two() {STARTS_A_PROCESS} #[test] fn z() {{}}"
    );
    let project = Project::library("", &source);
    let text = project.text(3, "joggle test --runs 5");
    assert_says(&text, &["NO VERDICT on 2 tests"]);
    let table = &text[text.find("[package.metadata.joggle]").unwrap()..];
    let table = &table[..table.find("\n]").unwrap() + 2];
    project.write("Cargo.toml", &(package("app") + table));
    assert_eq!(
        project.verdicts(0, "joggle test --runs 5 --json"),
        "app::one ignored, app::two ignored, app::z passed"
    );
    project.text(3, "joggle test --runs 5 --only app::one");
}

#[test]
fn the_more_specific_setting_wins() {
    let sees = |cpus| {
        format!("{{ assert_eq!(std::thread::available_parallelism().unwrap().get(), {cpus}) }}")
    };
    let source = format!(
        "#![cfg(test)]
        #[test] fn by_default() {}
        #[joggle::test(cpus = 3)] fn by_attribute() {}
        #[joggle::test(cpus = 3)] fn by_table() {}
        #[test] fn spawns() {SOUND}",
        sees(2),
        sees(3),
        sees(5)
    );
    let tables = "[workspace.metadata.joggle]\ncpus = 7\n[package.metadata.joggle]\ncpus = 2\n\
                  tests.by_table.cpus = 5\ntests.\"misspelt*\".cpus = 1\n";
    let project = Project::library(&(with_joggle() + tables), &source);

    let marked = "app::by_attribute passed, app::by_table passed";
    assert_eq!(project.verdicts(0, "joggle test --runs 5 --json"), marked);
    assert_says(&project.text(0, "joggle test --runs 5 --all"), &["no test matches \"misspelt*\""]);

    let swept = project.json(1, "joggle test --runs 1 --all --sweep spawn --json");
    assert_eq!(swept["findings"][0]["scenario"], "app::spawns");
    for command in [0, 2].map(|nth| swept["findings"][0]["commands"][nth].as_str().unwrap()) {
        assert_says(&project.text(1, command), &["FINDING"]);
    }
    assert_says(&project.text(2, "joggle test --faults gremlins"), &["unknown fault `gremlins`"]);

    project.write("Cargo.toml", &(package("app") + "[package.metadata.joggle]\ncpu = 2"));
    let complaint = "Cargo.toml: [package.metadata.joggle]: unknown option `cpu`";
    assert_says(&project.text(2, "joggle test"), &[complaint]);
}

#[test]
fn a_test_that_never_ends_is_stopped_by_each_limit_and_starves_no_other() {
    let source = "#[test] fn counts() {
            let count = std::sync::atomic::AtomicU64::new(0);
            while count.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < u64::MAX {}
        }
        #[test] fn quick() {}";
    let project = Project::library("", source);
    // Were `--time` not to hold, the last would take an hour.
    for limits in ["--max-steps 10000", "--max-time 300ms", "--time 6s --max-time 1h"] {
        let verdicts = project.verdicts(3, &format!("joggle test --json {limits}"));
        assert_eq!(verdicts, "app::counts too_long, app::quick passed", "{limits}");
    }
}

#[test]
fn many_tests_give_one_result_with_any_number_of_workers() {
    let tests = (0..12)
        .map(|n| format!("#[test] fn t{n:02}() {}", if n % 5 == 0 { LOST_UPDATE } else { SOUND }));
    let project = Project::library("", &tests.collect::<String>());
    let [alone, side_by_side] = [1, 3].map(|jobs| {
        let summary = project.json(1, &format!("joggle test --seed 1 --runs 200 --json -j {jobs}"));
        (summary["tests"].clone(), summary["digest"].clone())
    });
    assert_eq!(alone, side_by_side);
}

#[test]
fn tests_of_the_same_name_are_told_apart() {
    let project = Project::library("", &format!("#[test] fn same() {SOUND}"));
    project.write("src/main.rs", &format!("fn main() {{}} #[test] fn same() {LOST_UPDATE}"));
    let search = "joggle test --seed 1 --runs 300 --json";
    let expected = "app::same (lib of app) passed, app::same (bin of app) failed";
    assert_eq!(project.verdicts(1, search), expected);
    project.text(1, project.json(1, search)["findings"][0]["commands"][0].as_str().unwrap());
}

//! The options of `cargo test`: those that the command takes directly, and those that it trusts in
//! a record.

use clap::{Arg, ArgAction, ArgMatches, Command};

/// One of Cargo's options.
struct CargoOption {
    long: &'static str,
    short: Option<char>,
    /// The name of its value, if it takes one.
    value: Option<&'static str>,
    /// Whether it can only choose among what the workspace's own manifests describe.
    only_selects: bool,
    help: &'static str,
}

const fn selector(long: &'static str, help: &'static str) -> CargoOption {
    CargoOption { long, short: None, value: None, only_selects: true, help }
}

impl CargoOption {
    const fn short(self, letter: char) -> Self {
        Self { short: Some(letter), ..self }
    }

    const fn of(self, value: &'static str) -> Self {
        Self { value: Some(value), ..self }
    }

    const fn untrusted(self) -> Self {
        Self { only_selects: false, ..self }
    }
}

const OPTIONS: [CargoOption; 29] = [
    selector("package", "Test this package").short('p').of("SPEC"),
    selector("workspace", "Test every package of the workspace"),
    selector("exclude", "Leave this package out").of("SPEC"),
    selector("lib", "Test the library"),
    selector("bin", "Test this binary").of("NAME"),
    selector("bins", "Test every binary"),
    selector("test", "Test this integration test").of("NAME"),
    selector("tests", "Test every target that has `test = true`"),
    selector("example", "Test this example").of("NAME"),
    selector("examples", "Test every example"),
    selector("bench", "Test this benchmark").of("NAME"),
    selector("benches", "Test every benchmark"),
    selector("all-targets", "Test every target"),
    selector("features", "Turn these features on").short('F').of("FEATURES"),
    selector("all-features", "Turn every feature on"),
    selector("no-default-features", "Turn the default features off"),
    selector("release", "Build with the release profile").short('r'),
    selector("profile", "Build with this profile").of("NAME"),
    selector("locked", "Leave Cargo.lock as it is"),
    selector("offline", "Do not use the network"),
    selector("frozen", "Both --locked and --offline"),
    selector("ignore-rust-version", "Ignore each package's `rust-version`"),
    selector("no-fail-fast", "Accepted, and already the default"),
    selector("quiet", "Hide Cargo's messages").short('q'),
    selector("verbose", "Show the commands that Cargo runs").short('v'),
    selector("manifest-path", "Use this Cargo.toml").of("PATH").untrusted(),
    selector("target", "Only x86_64-unknown-linux-gnu").of("TRIPLE").untrusted(),
    selector("target-dir", "Build in DIR/joggle").of("DIR").untrusted(),
    selector("config", "Override a setting of Cargo's").of("KEY=VALUE").untrusted(),
];
/// Cargo's other options that take a value, which must not be mistaken for a filter.
const OTHERS_WITH_VALUES: [&str; 7] =
    ["-j", "--jobs", "-Z", "--color", "--message-format", "--lockfile-path", "--artifact-dir"];

/// The options that were given directly, and any filter, as words for Cargo.
#[derive(Debug, Default)]
pub(super) struct DirectOptions(pub(super) Vec<String>);

impl clap::Args for DirectOptions {
    fn augment_args(command: Command) -> Command {
        let argument = |option: &CargoOption| {
            let argument = Arg::new(option.long).long(option.long).short(option.short);
            let argument = argument.help(option.help).help_heading("Cargo's options");
            match option.value {
                Some(name) => argument.value_name(name).action(ArgAction::Append),
                None => argument.action(ArgAction::Count),
            }
        };
        let filter = Arg::new("filter").value_name("FILTER");
        command
            .args(OPTIONS.iter().map(argument))
            .arg(filter.help("Search only the tests whose names hold this"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for DirectOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut words = Vec::new();
        for CargoOption { long, value, .. } in &OPTIONS {
            let values = || matches.get_many::<String>(long).into_iter().flatten();
            match value {
                Some(_) => words.extend(values().flat_map(|it| [format!("--{long}"), it.clone()])),
                None => words.extend((0..matches.get_count(long)).map(|_| format!("--{long}"))),
            }
        }
        words.extend(matches.get_one::<String>("filter").cloned());
        Ok(Self(words))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// One argument of `cargo test`, with its value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Argument {
    /// An option in its long form, where that is known, or else a filter.
    pub(super) name: String,
    pub(super) value: Option<String>,
}

impl Argument {
    pub(super) fn is_filter(&self) -> bool {
        !self.name.starts_with('-')
    }

    /// Whether it only selects what to build, and so is safe to take from a record.
    pub(super) fn only_selects(&self) -> bool {
        let known = OPTIONS.iter().find(|option| self.name.strip_prefix("--") == Some(option.long));
        // Cargo prints a name that it does not know, and a CI runner obeys some text in a log.
        let is_name = |c: char| c.is_alphanumeric() || "-_+.,/@*? ".contains(c);
        known.is_some_and(|it| it.only_selects && it.value.is_some() == self.value.is_some())
            && self.value.iter().all(|value| value.chars().all(is_name))
    }

    /// As one word, so that no value can pass for an option.
    pub(super) fn word(&self) -> String {
        match &self.value {
            Some(value) if self.name.starts_with("--") => format!("{}={value}", self.name),
            Some(value) => format!("{}{value}", self.name),
            None => self.name.clone(),
        }
    }
}

/// Splits the words of `cargo test` into Cargo's arguments, and those after `--` for libtest.
pub(super) fn parse(words: &[String]) -> (Vec<Argument>, &[String]) {
    let (mut arguments, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next().filter(|word| *word != "--") {
        let (name, mut value) = long_form(word);
        let takes_value = OTHERS_WITH_VALUES.contains(&name.as_str())
            || OPTIONS.iter().any(|it| it.value.is_some() && format!("--{}", it.long) == name);
        if takes_value && value.is_none() {
            value = words.next().cloned();
        }
        arguments.push(Argument { name, value });
    }
    (arguments, words.as_slice())
}

/// The option's name, and any value that is joined to it.
fn long_form(word: &str) -> (String, Option<String>) {
    for option in &OPTIONS {
        let rest = option.short.and_then(|letter| word.strip_prefix('-')?.strip_prefix(letter));
        match (rest, option.value) {
            (Some(""), _) => return (format!("--{}", option.long), None),
            (Some(value), Some(_)) => {
                let value = value.strip_prefix('=').unwrap_or(value);
                return (format!("--{}", option.long), Some(value.to_owned()));
            }
            _ => {}
        }
    }
    match word.split_once('=').filter(|_| word.starts_with("--")) {
        Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
        // Cargo's older name for it.
        None if word == "--all" => ("--workspace".to_owned(), None),
        None => (word.to_owned(), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trusted(line: &str) -> String {
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let selectors = parse(&words).0.into_iter().filter(Argument::only_selects);
        selectors.map(|argument| argument.word()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn every_spelling_of_a_selector_is_kept() {
        assert_eq!(
            trusted("-p a -pb -p=c --package=d -F x,y -r --all --test t filter -- --lib"),
            "--package=a --package=b --package=c --package=d --features=x,y --release \
             --workspace --test=t"
        );
    }

    #[test]
    fn nothing_else_passes_for_a_selector() {
        let others = "--config k=v --config=k=v -Z --lib -Zx --target-dir --lib --manifest-path m \
                      --lib=x -F ##[error] -rZx --unknown -C";
        assert_eq!(trusted(others), "");
        assert_eq!(trusted("--test --config"), "--test=--config");
    }
}

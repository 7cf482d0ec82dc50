//! Reads the values of options as people type them.

pub use joggle_engine::cli::path;
use std::num::{IntErrorKind, NonZeroUsize};
use std::time::Duration;

const MOST_RUNS: u64 = 1_000_000_000_000_000;
const MOST_JOBS: u64 = 1024;

/// A number of runs.
pub fn runs(text: &str) -> Result<u64, String> {
    count(text, MOST_RUNS)
}

/// A number of worker processes.
pub fn jobs(text: &str) -> Result<NonZeroUsize, String> {
    count(text, MOST_JOBS).map(|jobs| NonZeroUsize::new(jobs as usize).expect("counts are from 1"))
}

/// A whole number from 1 to `most`, whose thousands may be set apart as the reports print them.
fn count(text: &str, most: u64) -> Result<u64, String> {
    let text = text.trim();
    let grouped = text.split(',').skip(1).all(|group| group.len() == 3);
    match text.replace(|letter| letter == '_' || (grouped && letter == ','), "").parse() {
        Ok(count) if (1..=most).contains(&count) => Ok(count),
        Err(error) if *error.kind() != IntErrorKind::PosOverflow => {
            Err("give a whole number, such as 8 or 100_000".to_owned())
        }
        _ => Err(format!("it must be from 1 to {most}")),
    }
}

/// A length of time.
pub fn duration(text: &str) -> Result<Duration, String> {
    // In lower case, because to humantime `10M` is ten months.
    match humantime::parse_duration(&text.trim().to_lowercase()) {
        Ok(Duration::ZERO) => Err("it must be longer than zero".to_owned()),
        Ok(time) => Ok(time),
        Err(error) => Err(format!("{error}; give a time such as 30s, 10m or 1h30m")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_may_be_grouped_but_not_fractional() {
        for text in ["1000000", " 1_000_000 ", "1,000,000", "+1000000"] {
            assert_eq!(runs(text), Ok(1_000_000), "{text}");
        }
        for text in ["1,5", "1.5", "1.000", "1e6", "", "-1"] {
            assert!(runs(text).unwrap_err().contains("whole number"), "{text}");
        }
        for text in ["0", "1025", "99999999999999999999999"] {
            assert_eq!(jobs(text).unwrap_err(), "it must be from 1 to 1024", "{text}");
        }
    }

    #[test]
    fn times_need_a_unit_in_any_case() {
        for text in ["90s", "1m30s", "1M 30S", "1.5m", " 90 seconds "] {
            assert_eq!(duration(text), Ok(Duration::from_secs(90)), "{text}");
        }
        for text in ["90", "0s", "0", "-1s", "soon", ""] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}

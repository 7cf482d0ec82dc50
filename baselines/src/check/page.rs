//! A baseline run as one HTML page, with a plot of each gauge over the cycles. It loads nothing.

use super::outcome::{Judged, Outcome};
use crate::gate::{Gauge, Track};
use joggle_engine::report::{Plain, page};
use maud::{Markup, html};

const WIDTH: f64 = 200.0;
const HEIGHT: f64 = 80.0;

/// A longer track is drawn as the extremes of this many stretches, so no spike is lost.
const COLUMNS: usize = 200;

pub(super) fn render(outcome: &Outcome) -> String {
    let body = html! {
        h1 { "Joggle baseline" }
        p .message { (outcome.headline()) }
        p { (Plain(&outcome.note)) }
        (outcome.changes())
        (outcome.costs())
        p .quiet {
            "Each plot shows what the process held after each cycle. "
            "The dashed line is where it began. Threads, descriptors and tracked bytes "
            "must stay on it; the others may wander, but not climb."
        }
        @for judged in &outcome.cycles { (section(judged)) }
    };
    page("baseline", include_str!("page.css"), body)
}

fn section(judged: &Judged) -> Markup {
    html! {
        section id=(judged.name) {
            h2 { (judged.name) " " (judged.headline()) }
            @if let Some(failure) = &judged.failure {
                pre { @for line in failure.lines() { (Plain(line)) "\n" } }
            }
            @if let Some(series) = &judged.series {
                div .plots {
                    @for (&gauge, track) in &series.samples {
                        (plot(gauge, track, judged.leaks.iter().any(|leak| leak.gauge == gauge)))
                    }
                }
            }
        }
    }
}

fn plot(gauge: Gauge, track: &Track, leaks: bool) -> Markup {
    let Track { began, after } = track;
    let least = after.iter().fold(*began, |least, &value| least.min(value));
    let most = after.iter().fold(*began, |most, &value| most.max(value));
    // The scale spans at least what is allowed, or harmless wandering would fill the plot.
    let allowed = gauge.allowed_slope().map_or(1.0, |slope| slope * after.len() as f64);
    let span = ((most - least) as f64).max(allowed) * 1.2;
    let y = |value: u64| HEIGHT * (0.5 - (value as f64 - (least + most) as f64 / 2.0) / span);
    let x = |cycle: usize| WIDTH * cycle as f64 / (after.len().max(2) - 1) as f64;
    let points: Vec<_> =
        extremes(after).map(|cycle| format!("{:.1},{:.1}", x(cycle), y(after[cycle]))).collect();
    let range = if least == most { format!("{least}") } else { format!("{least} to {most}") };
    html! {
        figure .bad[leaks] {
            figcaption { b { (gauge) } span { (range) } }
            svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img"
                aria-label={ (gauge) ": " (range) } {
                line x1="0" x2=(WIDTH) y1=(y(*began)) y2=(y(*began)) {}
                polyline points=(points.join(" ")) {}
            }
            div .axis .quiet { span { "cycle 1" } span { (after.len()) } }
        }
    }
}

/// The places of the least and the greatest value of each stretch, in order.
fn extremes(values: &[u64]) -> impl Iterator<Item = usize> {
    let length = values.len().div_ceil(COLUMNS).max(1);
    (0..values.len()).step_by(length).flat_map(move |start| {
        let stretch = start..values.len().min(start + length);
        let least = stretch.clone().min_by_key(|&at| values[at]).unwrap_or(start);
        let most = stretch.max_by_key(|&at| values[at]).unwrap_or(start);
        [least.min(most), least.max(most)]
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::child::Measured;

    #[test]
    fn one_spike_in_a_long_track_is_drawn() {
        let mut values = vec![5; 100_000];
        values[61_803] = 6;
        let drawn: Vec<_> = extremes(&values).collect();
        assert!(drawn.contains(&61_803) && drawn.len() <= 2 * COLUMNS && drawn.is_sorted());
    }

    #[test]
    fn a_panic_message_stays_text() {
        let judged = Judged::new("pool-clean", Measured::Broke("<script>&".to_owned()), None);
        assert!(section(&judged).0.contains("<pre>&lt;script&gt;&amp;\n</pre>"));
    }
}

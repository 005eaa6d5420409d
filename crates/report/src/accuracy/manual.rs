//! `docs/accuracy.md` and its picture. The words are in `manual.md`; every number comes from the score.

use std::collections::BTreeSet;

use minijinja::{Environment, UndefinedBehavior, context};
use study::accuracy::{Comparison, Headline, Recording, SHARE, SLACK_MS, Score};

use super::{show, tallies};
use crate::number::count;
use crate::plot::{Picture, scatter};
use crate::table::Table;

const WORST: usize = 12;

pub fn manual(recordings: &[Recording], score: &Score) -> String {
    let repeats = Score::of_repeats(recordings);
    let repeated: BTreeSet<&str> = repeats.comparisons.iter().map(|one| one.recording.as_str()).collect();
    let on_the_same = score.by(|one| repeated.contains(one.recording.as_str())).remove(&true);
    let itself = [("Kafka, played again", Some(repeats.total())), ("The simulator", on_the_same)];
    let versions = |of: fn(&Recording) -> Option<&str>| {
        Vec::from_iter(recordings.iter().filter_map(of).collect::<BTreeSet<_>>()).join(" and ")
    };
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    let page = context! {
        headline => Headline::new(recordings, score).to_string(),
        runs => count(recordings.iter().map(|one| one.recorded.runs.len() as i64).sum()),
        kafka => versions(|one| Some(&one.recorded.kafka)),
        librdkafka => versions(|one| one.recorded.clients.get(&scenario::Client::Librdkafka).map(String::as_str)),
        worst_delay => recordings.iter().map(|one| one.recorded.worst_wakeup_delay_ms).max(),
        share => format!("{}%", 100.0 * SHARE),
        slack => format!("{SLACK_MS} ms"),
        by_protocol => tallies("Protocol", score.by(|one| one.family)).markdown(),
        by_client => tallies("Client", score.by(|one| one.client)).markdown(),
        by_figure => tallies("Figure", score.by_figure().into_iter().map(|(key, it)| (key.label(), it))).markdown(),
        repeated => repeated.len(),
        itself => tallies("Against the recording", itself.into_iter().filter_map(|(who, it)| Some((who, it?)))).markdown(),
        worst => worst(score, &repeats).markdown(),
    };
    environment.render_str(include_str!("manual.md"), page).expect("a test renders the page") + "\n"
}

/// The recordings with the smallest share of figures within tolerance, each with its furthest miss.
fn worst(score: &Score, repeats: &Score) -> Table {
    let header = ["Recording", "Furthest figure", "Real", "Simulated", "Within tolerance", "Kafka, played again"];
    let mut table = Table::new(header).right_from(2);
    let again = repeats.by(|one| &one.recording);
    let mut tallies = Vec::from_iter(score.by(|one| &one.recording));
    tallies.sort_by(|one, other| one.1.percent().total_cmp(&other.1.percent()));
    for (recording, tally) in tallies.into_iter().take(WORST) {
        let own = score.comparisons.iter().filter(|one| &one.recording == recording);
        let misses =
            own.flat_map(|one| one.counted().filter(|&pair| !one.is_within(pair)).map(move |pair| (one, pair)));
        let distance = |&(one, (real, ours)): &(&Comparison, (f64, Option<f64>))| {
            (ours.unwrap_or(0.0) - real).abs() / real.max(one.slack).max(1.0)
        };
        let furthest = |one: &_, other: &_| distance(one).total_cmp(&distance(other));
        let Some((miss, (real, ours))) = misses.max_by(furthest) else { continue };
        let again = again.get(recording).map_or_else(String::new, |tally| format!("{:.0}%", tally.percent()));
        let (real, ours, within) = (show(miss, Some(real)), show(miss, ours), format!("{:.0}%", tally.percent()));
        table.row([recording.clone(), miss.figure.label().to_owned(), real, ours, within, again]);
    }
    table
}

/// Simulated against real, for the headline figures of every run.
pub fn plot(score: &Score) -> Picture {
    let series: Vec<String> = score.comparisons.iter().map(|one| one.family.to_string()).collect();
    let panel = |times: bool| {
        let all = score.comparisons.iter().zip(&series);
        let own = all.filter(|(one, _)| one.is_headline() && one.figure.is_time() == times);
        own.flat_map(|(one, series)| one.counted().map(|(real, ours)| (series.as_str(), real, ours.unwrap_or(0.0))))
            .collect()
    };
    scatter(&[
        ("Longest rebalance, handover and stall (ms)", panel(true)),
        ("Peak lag and duplicates (records)", panel(false)),
    ])
}

//! `docs/accuracy.md` and its picture. The words are in `manual.md`; every number comes from the score.

use std::collections::BTreeSet;

use minijinja::{Environment, UndefinedBehavior, context};
use study::accuracy::{Comparison, Coverage, Headline, Recording, SHARE, SLACK_MS, Score};

use super::{show, tallies};
use crate::number::count;
use crate::plot::{Picture, scatter};
use crate::table::Table;

const WORST: usize = 8;

/// The score of this version, as it is published.
pub struct Published {
    pub headline: Headline,
    /// What the README says of it.
    pub summary: String,
    pub page: String,
    pub plot: Picture,
}

pub fn publish(recordings: &[Recording]) -> Published {
    let (unseen, shaping): (Vec<_>, Vec<_>) = recordings.iter().cloned().partition(|one| one.is_unseen);
    let (score, shaped) = (Score::of_simulator(&unseen), Score::of_simulator(&shaping));
    let (headline, coverage) = (Headline::new(&unseen, &score), Coverage::of(&unseen));
    let repeats = Score::of_repeats(&shaping);
    let repeated: BTreeSet<&str> = repeats.comparisons.iter().map(|one| one.recording.as_str()).collect();
    let on_the_same = shaped.by(|one| repeated.contains(one.recording.as_str())).remove(&true);
    let itself = [("Kafka, played again", Some(repeats.total())), ("The simulator", on_the_same)];
    let runs = |all: &[Recording]| count(all.iter().map(|one| one.recorded.runs.len() as i64).sum());
    let clients = recordings.iter().flat_map(|one| &one.recorded.clients).filter(|(client, _)| !client.is_java());
    let clients = BTreeSet::from_iter(clients.map(|(client, version)| format!("{client} {version}")));
    let of_real = |figures: usize| format!("{:.1}%", 100.0 * figures as f64 / coverage.figures.max(1) as f64);
    let summary = format!("{headline}\n\n{}", by_client(&score).markdown());
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    let page = context! {
        summary => &summary,
        seeds => Coverage::SEEDS,
        real_figures => count(coverage.figures as i64),
        inside => of_real(coverage.inside),
        near => of_real(coverage.near),
        unseen_runs => runs(&unseen),
        runs => runs(recordings),
        kafka => Vec::from_iter(BTreeSet::from_iter(recordings.iter().map(|one| &*one.recorded.kafka))).join(", "),
        clients => Vec::from_iter(clients).join(", "),
        worst_delay => recordings.iter().map(|one| one.recorded.worst_wakeup_delay_ms).max(),
        share => format!("{}%", 100.0 * SHARE),
        slack => format!("{SLACK_MS} ms"),
        by_protocol => tallies("Protocol", score.by(|one| one.family)).markdown(),
        by_figure => tallies("Figure", score.by_figure().into_iter().map(|(key, it)| (key.label(), it))).markdown(),
        worst_unseen => worst(&score).markdown(),
        shaping => shaping.len(),
        shaped_by_client => by_client(&shaped).markdown(),
        repeated => repeated.len(),
        itself => tallies("Against the recording", itself.into_iter().filter_map(|(who, it)| Some((who, it?)))).markdown(),
        worst => worst(&shaped).markdown(),
    };
    let page = environment.render_str(include_str!("manual.md"), page).expect("a test renders the page") + "\n";
    Published { headline, summary, page, plot: plot(&score) }
}

fn by_client(score: &Score) -> Table {
    let rows = score.by(|one| one.client).into_iter().map(|(client, tally)| (client.to_string(), tally));
    tallies("Client", rows.chain([("All".to_owned(), score.total())]))
}

/// The recordings with the smallest share of figures within tolerance, each with its furthest miss.
fn worst(score: &Score) -> Table {
    let header = ["Recording", "Furthest figure", "Real", "Simulated", "Within tolerance"];
    let mut table = Table::new(header).right_from(2);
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
        let (real, ours, within) = (show(miss, Some(real)), show(miss, ours), format!("{:.0}%", tally.percent()));
        table.row([recording.clone(), miss.figure.label().to_owned(), real, ours, within]);
    }
    table
}

/// Simulated against real, for the headline figures of every run.
fn plot(score: &Score) -> Picture {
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

use std::collections::BTreeMap;

use measure::Detail;
use rayon::prelude::*;
use scenario::{Client, Scenario};
use serde::Serialize;
use trace::Figure;

use super::{Family, Figures, Recording};

/// The Java client's threads wake every 100 ms, and a handover takes up to three such steps.
pub const SLACK_MS: f64 = 300.0;
/// A figure is within tolerance if it is within its slack or within this share of the real one.
pub const SHARE: f64 = 0.05;
/// The figures that people are paged on.
const HEADLINE: [Figure; 5] =
    [Figure::LongestRebalance, Figure::LongestHandover, Figure::LongestStall, Figure::PeakLag, Figure::Duplicates];

/// Recordings set against the simulator, or against their own repeats.
#[derive(Clone, Debug, Default)]
pub struct Score {
    pub comparisons: Vec<Comparison>,
    /// Runs that the simulator could not replay, with the reason. All their figures count as misses.
    pub failures: Vec<String>,
}

/// One figure of one recording.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub recording: String,
    pub family: Family,
    pub client: Client,
    pub figure: Figure,
    /// The difference that counts as none, however small the figure.
    pub slack: f64,
    /// The real value and the one set against it, for each run.
    pub pairs: Vec<(f64, Option<f64>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Tally {
    pub within: usize,
    pub figures: usize,
    /// The headline figures' relative errors, where there are any large enough to judge.
    pub median_error: Option<f64>,
    pub p90_error: Option<f64>,
}

impl Score {
    /// Replays every run.
    pub fn of_simulator(recordings: &[Recording]) -> Self {
        let replay = |recording: &Recording| {
            let runs = (0..recording.recorded.runs.len()).into_par_iter();
            runs.map(|run| recording.replay(run, Detail::Summary).map(|(_, outcome)| outcome.summary))
                .collect::<Vec<_>>()
        };
        let replays: Vec<_> = recordings.par_iter().map(replay).collect();
        let mut score = Self::default();
        for (recording, replays) in recordings.iter().zip(replays) {
            let failed = replays.iter().filter_map(|replay| replay.as_ref().err());
            score.failures.extend(failed.take(1).map(|reason| format!("{}: {reason}", recording.scenario.name)));
            score.comparisons.extend(compare(recording, |run, figure| replays[run].as_ref().ok()?.number(figure)));
        }
        score
    }

    /// Kafka's agreement with itself, over the recordings that were played twice.
    pub fn of_repeats(recordings: &[Recording]) -> Self {
        let repeated = recordings.iter().filter_map(|recording| Some((recording, recording.repeat.as_ref()?)));
        let comparisons = repeated.flat_map(|(recording, repeat)| {
            compare(recording, |run, figure| repeat.runs.get(run)?.summary.get(figure.key())?.as_f64())
        });
        Self { comparisons: comparisons.collect(), failures: Vec::new() }
    }

    pub fn total(&self) -> Tally {
        Tally::of(&self.comparisons)
    }

    /// In the summary's order.
    pub fn by_figure(&self) -> Vec<(Figure, Tally)> {
        let tallies = self.by(|comparison| comparison.figure);
        Figure::NUMBERS.iter().filter_map(|&figure| Some((figure, *tallies.get(&figure)?))).collect()
    }

    /// A tally for each group of comparisons.
    pub fn by<'a, Group: Ord>(&'a self, group: impl Fn(&'a Comparison) -> Group) -> BTreeMap<Group, Tally> {
        let mut groups = BTreeMap::<Group, Vec<&Comparison>>::new();
        for comparison in &self.comparisons {
            groups.entry(group(comparison)).or_default().push(comparison);
        }
        groups.into_iter().map(|(group, comparisons)| (group, Tally::of(comparisons))).collect()
    }
}

/// Sets each figure of a recording against `answer(run, figure)`.
pub fn compare(recording: &Recording, answer: impl Fn(usize, Figure) -> Option<f64>) -> Vec<Comparison> {
    let runs: Vec<&Figures> = recording.recorded.runs.iter().map(|run| &run.summary).collect();
    let figures =
        Figure::NUMBERS.iter().filter(|&&figure| runs.first().is_some_and(|run| run.contains_key(figure.key())));
    figures
        .map(|&figure| {
            let pairs = runs
                .iter()
                .enumerate()
                .filter_map(|(index, run)| Some((run.get(figure.key())?.as_f64()?, answer(index, figure))));
            let (mut real, mut ours): (Vec<f64>, Vec<Option<f64>>) = pairs.unzip();
            if recording.is_paired_by_rank() {
                real.sort_by(f64::total_cmp);
                ours.sort_by(|one, other| one.unwrap_or(f64::MAX).total_cmp(&other.unwrap_or(f64::MAX)));
            }
            Comparison {
                recording: recording.scenario.name.clone(),
                family: recording.family(),
                client: recording.client(),
                figure,
                slack: slack(figure, &recording.scenario),
                pairs: real.into_iter().zip(ours).collect(),
            }
        })
        .collect()
}

fn slack(figure: Figure, scenario: &Scenario) -> f64 {
    match figure {
        Figure::StalledPartitionTime => SLACK_MS * f64::from(scenario.partitions()) / 2.0,
        Figure::Processed | Figure::Duplicates | Figure::Lost | Figure::LateRecords | Figure::PeakLag => {
            SLACK_MS / 1e3 * scenario.topics.iter().map(|topic| topic.rates[0].1).sum::<f64>()
        }
        Figure::ThroughputDip => 15.0,
        Figure::FailedCommits => 2.0,
        _ if figure.is_time() => SLACK_MS,
        _ => 0.0,
    }
}

impl Comparison {
    pub fn is_within(&self, (real, ours): (f64, Option<f64>)) -> bool {
        // A point in time has no size to take a share of.
        let share = if self.figure == Figure::SettledAt { 0.0 } else { SHARE };
        ours.is_some_and(|ours| (ours - real).abs() <= self.slack.max(share * real))
    }

    /// The pairs that count. A figure that is zero on both sides would only flatter the score.
    pub fn counted(&self) -> impl Iterator<Item = (f64, Option<f64>)> {
        self.pairs.iter().copied().filter(|&pair| pair != (0.0, Some(0.0)))
    }

    pub fn misses(&self) -> usize {
        self.counted().filter(|&pair| !self.is_within(pair)).count()
    }

    pub fn is_headline(&self) -> bool {
        HEADLINE.contains(&self.figure)
    }

    /// The relative error of each run whose real figure is large enough to have one.
    pub fn errors(&self) -> impl Iterator<Item = f64> {
        let large = self.pairs.iter().filter(|&&(real, _)| real > 3.0 * self.slack);
        large.map(|(real, ours)| (ours.unwrap_or(0.0) - real).abs() / real)
    }
}

impl Tally {
    /// Errors are over the headline figures, unless the comparisons are all of one other figure.
    pub fn of<'a>(comparisons: impl IntoIterator<Item = &'a Comparison>) -> Self {
        let all: Vec<&Comparison> = comparisons.into_iter().collect();
        let one_figure = all.iter().all(|comparison| comparison.figure == all[0].figure);
        let judged = all.iter().filter(|comparison| one_figure || comparison.is_headline());
        let mut errors: Vec<f64> = judged.flat_map(|comparison| comparison.errors()).collect();
        errors.sort_by(f64::total_cmp);
        let figures = all.iter().map(|comparison| comparison.counted().count()).sum();
        Self {
            within: figures - all.iter().map(|comparison| comparison.misses()).sum::<usize>(),
            figures,
            median_error: quantile(&errors, 0.5),
            p90_error: quantile(&errors, 0.9),
        }
    }

    pub fn percent(&self) -> f64 {
        if self.figures == 0 { 100.0 } else { 100.0 * self.within as f64 / self.figures as f64 }
    }
}

fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    let place = share * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    Some(below + (above - below) * place.fract())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::accuracy::bundled_files;

    /// Raise these when the model improves.
    const LEAST_WITHIN_PERCENT: f64 = 91.5;
    const MOST_MEDIAN_ERROR: f64 = 0.0055;
    /// Those two are for the other three clients together.
    const LEAST_BY_CLIENT: [(Client, f64); 6] = [
        (Client::KafkaPython, 90.4),
        (Client::FranzGo, 99.8),
        (Client::Sarama, 81.3),
        (Client::Kafkajs, 85.3),
        (Client::KafkaGo, 95.1),
        (Client::Aiokafka, 94.4),
    ];

    const LEAST_UNSEEN_PERCENT: f64 = 83.9;

    /// For drawn scenarios whose misses were then studied.
    const LEAST_SEEN_PERCENT: f64 = 85.0;

    fn was_drawn(recording: &Recording) -> bool {
        recording.scenario.name.starts_with("seen-")
    }

    fn bundled() -> Vec<Recording> {
        Recording::all(&bundled_files()).unwrap()
    }

    #[test]
    fn the_score_does_not_fall() {
        let chosen = bundled().into_iter().filter(|recording| !recording.is_unseen && !was_drawn(recording));
        let score = Score::of_simulator(&Vec::from_iter(chosen));
        assert_eq!(score.failures, [""; 0]);
        let tallies =
            score.by(|one| LEAST_BY_CLIENT.iter().any(|&(client, _)| client == one.client).then_some(one.client));
        let floors = LEAST_BY_CLIENT.map(|(client, least)| (Some(client), least));
        for (client, least) in floors.into_iter().chain([(None, LEAST_WITHIN_PERCENT)]) {
            let holds = tallies[&client].percent() >= least;
            assert!(holds, "{client:?} in {tallies:?}; `verify --recordings --misses` lists the misses");
        }
        assert!(tallies[&None].median_error.unwrap() <= MOST_MEDIAN_ERROR, "{tallies:?}");
    }

    #[test]
    fn the_score_on_unseen_scenarios_does_not_fall() {
        let unseen: Vec<Recording> = bundled().into_iter().filter(|recording| recording.is_unseen).collect();
        let total = Score::of_simulator(&unseen).total();
        assert!(unseen.len() >= 60 && total.percent() >= LEAST_UNSEEN_PERCENT, "{total:?}");
    }

    #[test]
    fn the_score_on_scenarios_that_were_once_unseen_does_not_fall() {
        let total = Score::of_simulator(&Vec::from_iter(bundled().into_iter().filter(was_drawn))).total();
        assert!(total.percent() >= LEAST_SEEN_PERCENT, "{total:?}");
    }

    /// A separate implementation of the rules gave these figures for the same files.
    #[test]
    fn kafka_agrees_with_itself_as_was_measured_separately() {
        let total = Score::of_repeats(&bundled()).total();
        let percents = [total.percent(), 100.0 * total.median_error.unwrap(), 100.0 * total.p90_error.unwrap()];
        assert_eq!((total.figures, percents.map(|it| format!("{it:.1}")).join(" ")), (4_348, "92.3 0.4 8.3".into()));
    }

    #[test]
    fn a_figure_that_the_simulator_lacks_is_a_miss() {
        let comparisons = compare(&bundled()[0], |_, _| None);
        assert!(matches!(Tally::of(&comparisons), Tally { within: 0, figures: 1.., median_error: Some(1.0), .. }));
    }
}

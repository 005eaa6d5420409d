//! A stretch around one or more incidents, and how far a simulated run is from what was read in it.
//!
//! The real group and the simulated one may deal the partitions differently. So the runs are compared by how much of the
//! traffic has waited for how long, and not partition by partition.

use std::collections::BTreeSet;
use std::ops::Range;

use scenario::Scenario;
use sim::{Description, Limits, Simulation};
use trace::{Commit, Event, Logs, Sink, Time, Work};

use super::survey::Survey;
use super::suspects::{LONGEST_START, Suspect};

/// The readings that a stage is judged by.
const MOST_READINGS: usize = 80;
const MOST_SHOWN: usize = 240;
/// How long a calm stage is, and its fewest readings.
const CALM: Time = Time::from_secs(300);
const LEAST_CALM: usize = 4;
/// An incident is explained if a run leaves at most this share of it.
const EXPLAINED: f64 = 0.5;
/// Lag within the usual is the phase of a commit timer. So it counts only in choosing the seed, and for this much.
const USUAL_WEIGHT: f64 = 0.1;
/// A group that is missing altogether counts as all its records waiting for so many seconds more.
const MEMBERS_WEIGHT: f64 = 4.0;
/// What writing and reading a scenario, and reading one partition, cost in simulated steps.
const STEPS_TO_START: u64 = 1_500;

/// The readings that a stage plays and is judged by, and the suspects in it.
pub(super) struct Stretch {
    pub readings: Range<usize>,
    looks: Vec<usize>,
    suspects: Range<usize>,
    usual_weight: f64,
}

pub(super) struct Stage {
    /// Its first reading is its own t = 0.
    pub readings: Range<usize>,
    pub suspects: Range<usize>,
    /// Each log's topic, partition and records a second. Logs with no traffic or no commits are left out.
    logs: Vec<(String, Option<u32>, f64)>,
    looks: Vec<Look>,
    usual: f64,
    usual_weight: f64,
}

/// One reading.
#[derive(Clone)]
struct Look {
    index: usize,
    at: Time,
    /// For each of the stage's logs.
    lags: Vec<f64>,
    members: Option<u32>,
}

/// Each incident from before its earliest cause until the group has caught up. Those that overlap share a stretch.
pub(super) fn stretches(survey: &Survey, suspects: &[Suspect]) -> Vec<Stretch> {
    let episodes = survey.episodes();
    let margin = survey.usual * 2 + survey.step;
    let widen = |mut readings: Range<usize>| {
        for episode in episodes
            .iter()
            .filter(|it| it.start <= readings.end && readings.start < it.end)
            .cloned()
            .collect::<Vec<_>>()
        {
            readings = readings.start.min(episode.start)..readings.end.max(episode.end);
        }
        readings
    };
    let mut all: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    for (number, suspect) in suspects.iter().enumerate() {
        let cause = suspect.explanations.iter().map(|explanation| explanation.at[0]).min().unwrap_or_default();
        let cause = if suspect.is_dated_by_join { cause - LONGEST_START } else { cause };
        let own = widen(survey.index(cause)..survey.index(survey.times[suspect.seen.end - 1] + margin) + 1);
        let first = survey.index(survey.times[own.start].min(cause) - margin - survey.step);
        let (mut readings, mut among) = (first..(own.end + 1).min(survey.times.len()), number..number + 1);
        while let Some((earlier, others)) = all.pop_if(|(earlier, _)| earlier.end > readings.start + 1) {
            (readings, among) =
                (earlier.start.min(readings.start)..earlier.end.max(readings.end), others.start..among.end);
        }
        all.push((readings, among));
    }
    all.into_iter().map(|(readings, suspects)| Stretch::new(survey, readings, suspects)).collect()
}

impl Stretch {
    fn new(survey: &Survey, readings: Range<usize>, suspects: Range<usize>) -> Self {
        Self { looks: thinned(survey, readings.clone(), MOST_READINGS), readings, suspects, usual_weight: 0.0 }
    }

    /// From zero, and judged at the readings of all `parts`.
    pub fn whole(survey: &Survey, parts: &[Self], suspects: usize) -> Self {
        let mut looks: Vec<usize> = parts.iter().flat_map(|part| part.looks.iter().copied()).collect();
        looks.dedup();
        Self {
            readings: 0..parts.last().map_or(survey.times.len(), |last| last.readings.end),
            looks,
            suspects: 0..suspects,
            usual_weight: USUAL_WEIGHT,
        }
    }
}

/// The time with the most traffic in which nothing happened.
pub(super) fn busiest_calm(survey: &Survey, stretches: &[Stretch]) -> Option<Stretch> {
    let length = (CALM.0 / survey.step.0.max(1)).max(LEAST_CALM as i64) as usize;
    let starts = std::iter::once(0).chain(stretches.iter().map(|stretch| stretch.readings.end));
    let ends = stretches.iter().map(|stretch| stretch.readings.start).chain([survey.times.len()]);
    let gaps = starts.zip(ends).filter(|&(start, end)| end >= start + LEAST_CALM);
    let windows = gaps.flat_map(|(start, end)| {
        (start..=end.saturating_sub(length).max(start)).map(move |first| first..end.min(first + length))
    });
    let records =
        |window: &Range<usize>| survey.produced.values().map(|it| it[window.end - 1] - it[window.start]).sum::<i64>();
    windows.max_by_key(records).map(|window| Stretch::new(survey, window, 0..0))
}

/// The readings for `[observed]`: all, or else some of each incident and of the whole.
pub(super) fn shown(survey: &Survey, stretches: &[Stretch]) -> Vec<usize> {
    let whole = 0..survey.times.len();
    let each = (MOST_SHOWN / 2 / stretches.len().max(1)).max(8);
    let parts = stretches.iter().flat_map(|stretch| thinned(survey, stretch.readings.clone(), each));
    let most = if whole.len() <= MOST_SHOWN { MOST_SHOWN } else { MOST_SHOWN / 2 };
    BTreeSet::from_iter(thinned(survey, whole, most).into_iter().chain(parts)).into_iter().collect()
}

/// At most `most` of these readings: the one with the most lag, and others at even steps.
fn thinned(survey: &Survey, readings: Range<usize>, most: usize) -> Vec<usize> {
    let known: Vec<usize> = readings.filter(|&index| survey.lag[index].is_some()).collect();
    let (peak, every) =
        (known.iter().copied().max_by_key(|&index| survey.lag[index]), known.len().div_ceil(most).max(1));
    let is_kept =
        |&(place, index): &(usize, usize)| place % every == 0 || Some(index) == peak || place + 1 == known.len();
    known.iter().copied().enumerate().filter(is_kept).map(|(_, index)| index).collect()
}

/// Takes what was read in each stretch, in one pass over the logs.
pub(super) fn stages(survey: &Survey, stretches: Vec<Stretch>) -> Vec<Stage> {
    let stage = |Stretch { readings, looks, suspects, usual_weight }| {
        let look = |index: usize| Look {
            index,
            at: survey.times[index] - survey.times[readings.start],
            lags: Vec::new(),
            members: survey.members.get(index).copied().filter(|_| survey.measured.members.is_some()),
        };
        let looks = looks.into_iter().map(look).collect();
        Stage { readings, suspects, logs: Vec::new(), looks, usual: survey.usual.secs_f64(), usual_weight }
    };
    let mut stages: Vec<Stage> = stretches.into_iter().map(stage).collect();
    for (topic, log) in survey.logs() {
        let readings = survey.readings(log);
        let lag = |index: usize| Some(readings[index].end - readings[index].committed?);
        for stage in &mut stages {
            let (first, last) = (stage.readings.start, stage.readings.end - 1);
            let length = (survey.times[last] - survey.times[first]).secs_f64();
            // A backlog with no traffic behind it has to count too.
            let records = (readings[last].end - readings[first].end).max(lag(first).unwrap_or(0));
            if records > 0 && stage.looks.iter().any(|look| lag(look.index).is_some()) {
                stage.logs.push((topic.to_owned(), log.partition, records as f64 / length));
                stage.looks.iter_mut().for_each(|look| look.lags.push(lag(look.index).unwrap_or(0) as f64));
            }
        }
    }
    stages
}

impl Stage {
    /// How far a run of the scenario is from the readings, in seconds of waiting summed over them, and the steps that it took.
    pub fn distance(&self, scenario: &Scenario, most_steps: u64) -> (f64, u64) {
        let (setup, mut unheard) = (scenario.setup(scenario.seed), Unheard);
        let limits = Limits { steps: most_steps, ..Limits::default() };
        let mut run = Simulation::within(limits, scenario, &setup, scenario.seed, &mut unheard);
        let places = self.places(&setup.logs);
        let mut sum = 0.0;
        for look in &self.looks {
            if run.run_until(look.at).is_err() {
                sum = f64::INFINITY;
                break;
            }
            let Description { partitions, members, .. } = run.describe();
            let mut lags = vec![0.0; self.logs.len()];
            for one in partitions {
                if let Some(place) = places[one.partition.index()] {
                    lags[place] += one.committed.map_or(0, |committed| one.log_end - committed) as f64;
                }
            }
            sum += self.between(look, &lags, members.len() as u32);
        }
        let overhead = STEPS_TO_START + (places.len() * self.looks.len()) as u64;
        (sum, run.steps() + overhead)
    }

    /// No reading in it has a committed offset.
    pub fn is_blind(&self) -> bool {
        self.logs.is_empty()
    }

    /// Whether a run at this distance is much closer than a group to which nothing happens, or as close as timers allow.
    pub fn is_explained(&self, distance: f64) -> bool {
        let calm: Vec<f64> = self.logs.iter().map(|log| log.2 * self.usual / 2.0).collect();
        let each = self.looks.iter().map(|look| self.between(look, &calm, self.looks[0].members.unwrap_or(0)));
        let of_calm = each.sum::<f64>();
        !self.is_blind() && distance <= (EXPLAINED * of_calm).max(self.usual / 4.0)
    }

    /// For each simulated partition, its log's place among the stage's.
    fn places(&self, logs: &Logs) -> Vec<Option<usize>> {
        let place = |partition| {
            let topic = logs.plan(logs.topic_of(partition)).name.as_str();
            let find = |number| self.logs.binary_search_by_key(&(topic, number), |log| (&log.0, log.1)).ok();
            find(Some(logs.number_of(partition))).or(find(None))
        };
        logs.partitions().map(place).collect()
    }

    /// The area between the two distributions of waiting time over the traffic.
    fn between(&self, look: &Look, lags: &[f64], members: u32) -> f64 {
        let total: f64 = self.logs.iter().map(|log| log.2).sum();
        let side = |lags, sign: f64| {
            std::iter::zip(lags, &self.logs).map(move |(lag, log): (&f64, _)| (lag / log.2, sign * log.2 / total))
        };
        let mut waits: Vec<(f64, f64)> = side(&look.lags[..], 1.0).chain(side(lags, -1.0)).collect();
        waits.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
        let weighed = |wait: f64| (wait - self.usual).max(0.0) + self.usual_weight * wait.min(self.usual);
        let (mut area, mut gap) = (0.0, 0.0_f64);
        for pair in waits.windows(2) {
            gap += pair[0].1;
            area += gap.abs() * (weighed(pair[1].0) - weighed(pair[0].0));
        }
        let missing = look.members.map(|real| f64::from(real.abs_diff(members)) / f64::from(real.max(members).max(1)));
        area + MEMBERS_WEIGHT * missing.unwrap_or(0.0)
    }
}

struct Unheard;

impl Sink for Unheard {
    fn event(&mut self, _: Time, _: Event) {}
    fn work(&mut self, _: &Work) {}
    fn commit(&mut self, _: &Commit) {}
    fn caught_up(&mut self, _: Time) {}
}

//! The lines under the rows: throughput, lag, and where they apply, stalled partitions, replicas and what
//! was observed.

use std::borrow::Cow;
use std::collections::BTreeMap;

use measure::{History, Point, Replicas};
use scenario::Scenario;
use serde::Serialize;
use trace::{Figure, Time};

use super::goals;
use super::palette::*;

const LAG: &str = "Lag";
const COMMITTED_LAG: &str = "Committed lag";

#[derive(Serialize)]
pub struct Chart {
    pub title: &'static str,
    /// The highest value worth showing. The burst after a stall would flatten everything else.
    pub ceiling: f64,
    /// In the order of drawing.
    pub lines: Vec<Line>,
    /// It has a line for each partition or member, and this says which are drawn.
    pub breakdown: Option<String>,
}

#[derive(Serialize)]
pub struct Line {
    pub name: Cow<'static, str>,
    pub colour: Colour,
    /// The area beneath it is shaded.
    pub filled: bool,
    /// Each point is a reading, with nothing known between two.
    pub dotted: bool,
    pub points: Vec<(i64, f64)>,
    /// The limit that the scenario sets on its peak.
    pub goal: Option<f64>,
}

impl Line {
    pub fn new(name: impl Into<Cow<'static, str>>, colour: Colour, filled: bool, points: Vec<(i64, f64)>) -> Self {
        Self { name: name.into(), colour, filled, dotted: false, points, goal: None }
    }

    pub fn peak(&self) -> f64 {
        self.points.iter().fold(0.0, |peak, point| point.1.max(peak))
    }

    /// Its part between two moments, with times that count from the first. Readings get no points at the edges.
    fn during(&self, from: i64, to: i64) -> Self {
        let edge = |at: i64| {
            let pair = self.points.windows(2).find(|pair| pair[0].0 < at && at < pair[1].0 && !self.dotted)?;
            let share = (at - pair[0].0) as f64 / (pair[1].0 - pair[0].0) as f64;
            Some((at, pair[0].1 + (pair[1].1 - pair[0].1) * share))
        };
        let inner = self.points.iter().copied().filter(|point| (from..=to).contains(&point.0));
        let points = edge(from).into_iter().chain(inner).chain(edge(to));
        Self { points: points.map(|(at, value)| (at - from, value)).collect(), name: self.name.clone(), ..*self }
    }
}

impl Chart {
    pub fn new(title: &'static str, lines: Vec<Line>) -> Self {
        Self { title, ceiling: lines.iter().map(Line::peak).fold(0.0, f64::max), lines, breakdown: None }
    }

    pub fn has_readings(&self) -> bool {
        self.lines.iter().any(|line| line.dotted)
    }

    pub fn during(&self, from: i64, to: i64) -> Self {
        Self::new(self.title, self.lines.iter().map(|line| line.during(from, to)).collect())
    }
}

/// Each line has at most about `most` points. `grouped` rows do not show how many partitions stall, so a line does.
pub fn all(history: &History, scenario: &Scenario, grouped: bool, most: usize) -> Vec<Chart> {
    let (duration, observed) = (history.setup.duration.ms(), scenario.observed.as_ref());
    let line =
        |name: &'static str, colour, filled, points| Line::new(name, colour, filled, thin(points, duration, most));
    let timeline = |value: fn(&Point) -> f64| -> Vec<_> {
        history.timeline.iter().map(|point| (point.at.ms(), (value(point) * 100.0).round() / 100.0)).collect()
    };

    let produced = line("produced", FAINT, false, timeline(|point| point.produced));
    let usual = (2.0 * produced.peak()).max(usual_throughput(&history.timeline));
    let processed = line("processed", BLUE, true, timeline(|point| point.throughput));
    let mut throughput = Chart::new("Records a second", vec![produced, processed]);
    if usual > 0.0 && throughput.ceiling > 1.6 * usual {
        throughput.ceiling = usual;
    }
    let committed = timeline(|point| point.committed_lag as f64);
    let [goal, committed_goal] = [Figure::PeakLag, Figure::PeakCommittedLag].map(|it| goals::ceiling(scenario, it));
    let real = Line { goal, ..line("true", RED, true, timeline(|point| point.lag as f64)) };
    let mut charts = vec![throughput];
    match observed.map_or(Vec::new(), |observed| within(&observed.committed_lag, history.setup.duration)) {
        readings if readings.is_empty() => charts.push(Chart::new(
            LAG,
            vec![Line { goal: committed_goal, ..line("committed", FAINT, false, committed) }, real],
        )),
        readings => {
            let mut beside = beside_readings(committed, readings, duration, most);
            beside.lines[0].goal = committed_goal;
            charts.extend([Chart::new(LAG, vec![real]), beside]);
        }
    }
    if let Some(observed) = observed
        && let counts @ [_, ..] = &within(&observed.members, history.setup.duration)[..]
    {
        let sizes = within(&history.group_size, history.setup.duration);
        let lines = vec![
            line("simulated", BLUE, true, staircase(&sizes, duration)),
            line("observed", INK, false, staircase(counts, observed.end(history.setup.duration).ms())),
        ];
        charts.push(Chart::new("Group size", lines));
    }

    if grouped {
        let changes = history.stalls.iter().flat_map(|stall| [(stall.start.ms(), 1), (stall.end.ms() + 1, -1)]);
        charts.insert(0, Chart::new("Partitions", vec![line("stalled", RED, true, steps(changes, duration))]));
    }
    if !history.replicas.is_empty() {
        let total = |count: fn(&Replicas) -> u32| {
            let mut before = vec![0; history.setup.pools.len()];
            let change = move |now: &Replicas| {
                let count = i64::from(count(now));
                (now.at.ms().max(0), count - std::mem::replace(&mut before[now.pool.index()], count))
            };
            steps(history.replicas.iter().map(change), duration)
        };
        let lines = vec![
            line("desired", FAINT, false, total(|replicas| replicas.desired)),
            line("running", AMBER, false, total(|replicas| replicas.running)),
            line("ready", GREEN, true, total(|replicas| replicas.ready)),
        ];
        charts.push(Chart::new("Replicas", lines));
    }
    charts
}

/// Readings are densest in an incident, and the run's line keeps as much detail there, for when the page is zoomed.
fn beside_readings(simulated: Vec<(i64, f64)>, readings: Vec<(i64, f64)>, duration: i64, most: usize) -> Chart {
    let readings = if readings.len() > most { thin(readings, duration, most) } else { readings };
    let stride = readings.len().div_ceil(most / 4);
    let gap = |at: i64| readings.partition_point(|reading| reading.0 < at) / stride;
    let stretch = stretch(simulated.len(), duration, most);
    let simulated = extremes(&simulated, |at| (at / stretch, gap(at)));
    let lines = vec![
        Line::new("simulated", BLUE, true, simulated),
        Line { dotted: true, ..Line::new("observed", INK, false, readings) },
    ];
    Chart::new(COMMITTED_LAG, lines)
}

fn within<T: Copy + Into<f64>>(values: &[(Time, T)], end: Time) -> Vec<(i64, f64)> {
    values.iter().take_while(|(at, _)| *at <= end).map(|&(at, value)| (at.ms(), value.into())).collect()
}

/// Each value holds until the next, and the last until `end`.
fn staircase(values: &[(i64, f64)], end: i64) -> Vec<(i64, f64)> {
    let ends = values.iter().skip(1).map(|&(at, _)| at).chain([end]);
    values.iter().zip(ends).flat_map(|(&(from, value), to)| [(from, value), (to, value)]).collect()
}

/// Gives committed lag a chart of its own in every run, if its scale would flatten true lag in all of them.
pub fn separate_lags(mut runs: Vec<&mut Vec<Chart>>) {
    let has_both = |chart: &Chart| chart.title == LAG && chart.lines.len() == 2;
    let lags = || runs.iter().flat_map(|charts| charts.iter()).filter(|chart| has_both(chart));
    let [committed, real] = [0, 1].map(|line| lags().map(|chart| chart.lines[line].peak()).fold(0.0, f64::max));
    // Beyond that, true lag is a few records in flight, which a chart of its own would make look like trouble.
    let flattened = (4.0 * real..300.0 * real).contains(&committed);
    for charts in runs.iter_mut().filter(|_| flattened) {
        let Some(place) = charts.iter().position(has_both) else { continue };
        let mut lines = charts.remove(place).lines;
        let real = Chart::new(LAG, lines.split_off(1));
        charts.splice(place..place, [real, Chart::new(COMMITTED_LAG, lines)]);
    }
}

/// The throughput that is exceeded for a tenth of the run.
fn usual_throughput(timeline: &[Point]) -> f64 {
    let span = |pair: &[Point]| (pair[0].throughput.min(pair[1].throughput), (pair[1].at - pair[0].at).0);
    let mut spans: Vec<_> = timeline.windows(2).map(span).collect();
    spans.sort_by(|one, other| other.0.total_cmp(&one.0));
    let mut left = spans.iter().map(|span| span.1).sum::<i64>() / 10;
    let used_up = |span: &&(f64, i64)| {
        left -= span.1;
        left <= 0
    };
    spans.iter().find(used_up).map_or(0.0, |span| span.0)
}

/// The running total of changes, as a staircase from t = 0 to the end.
fn steps(changes: impl Iterator<Item = (i64, i64)>, duration: i64) -> Vec<(i64, f64)> {
    let mut net = BTreeMap::from([(0, 0), (duration, 0)]);
    changes.filter(|&(at, _)| at <= duration).for_each(|(at, change)| *net.entry(at).or_default() += change);
    let (mut points, mut total) = (Vec::new(), 0);
    for (at, change) in net {
        if at > 0 {
            points.push((at, total as f64));
        }
        total += change;
        points.push((at, total as f64));
    }
    points
}

pub fn thin(points: Vec<(i64, f64)>, duration: i64, most: usize) -> Vec<(i64, f64)> {
    let stretch = stretch(points.len(), duration, most);
    extremes(&points, |at| at / stretch)
}

/// The length of time that may keep four points.
fn stretch(points: usize, duration: i64, most: usize) -> i64 {
    if points > most { duration * 4 / most as i64 + 1 } else { 1 }
}

/// Keeps the first, lowest, highest and last point of each stretch of time, so that no peak or dip is lost.
fn extremes<K: PartialEq>(points: &[(i64, f64)], stretch_of: impl Fn(i64) -> K) -> Vec<(i64, f64)> {
    let mut kept: Vec<(i64, f64)> = Vec::new();
    for chunk in points.chunk_by(|one, next| stretch_of(one.0) == stretch_of(next.0)) {
        let by_value = |one: &usize, other: &usize| chunk[*one].1.total_cmp(&chunk[*other].1);
        let (lowest, highest) = ((0..chunk.len()).min_by(by_value), (0..chunk.len()).max_by(by_value));
        let mut places = [Some(0), lowest, highest, Some(chunk.len() - 1)];
        places.sort();
        for point in places.into_iter().flatten().map(|place| chunk[place]) {
            match kept.as_mut_slice() {
                [.., last] if *last == point => {}
                [.., before, last] if before.1 == point.1 && last.1 == point.1 => *last = point,
                _ => kept.push(point),
            }
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thinned_day_keeps_a_dip_and_a_peak_of_one_second() {
        let mut day: Vec<_> = (0..86_400).map(|second| (second * 1_000, 100.0 + (second % 2) as f64)).collect();
        (day[40_001].1, day[40_002].1) = (0.0, 900.0);
        let kept = thin(day, 86_400_000, 400);
        assert!(kept.len() <= 400);
        assert!(kept.contains(&(40_001_000, 0.0)) && kept.contains(&(40_002_000, 900.0)));
    }

    #[test]
    fn changes_at_one_moment_make_one_step() {
        let points = steps([(0, 3), (5, -1), (5, 2)].into_iter(), 9);
        assert_eq!(thin(points, 9, 400), [(0, 3.0), (5, 3.0), (5, 4.0), (9, 4.0)]);
    }
}

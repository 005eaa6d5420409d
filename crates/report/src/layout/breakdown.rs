//! True lag by partition and by member, for the page.

use std::collections::BTreeMap;

use itertools::Itertools;
use measure::History;
use trace::{PartitionId, Time};

use super::charts::{Chart, Line, thin};
use super::palette::*;
use super::{Shown, member_of, shortened};
use crate::number::count;

const MOST_LINES: usize = 24;
/// The highest lines get these, and a place in the legend. The rest are faint.
const COLOURS: [Colour; 6] = [RED, BLUE, GREEN, AMBER, PLUM, LILAC];

type Points = Vec<(Time, f64)>;

/// `most` is the number of points in each chart. There is none if the lines are too rough for the lag that they show.
pub fn charts(run: &Shown, most: usize) -> Vec<Chart> {
    let history = run.history();
    let (logs, lags) = (&history.setup.logs, &history.partition_lags);
    let is_read =
        |&one: &PartitionId| history.holdings.of(one).next().is_some() || history.stalls.of(one).next().is_some();
    let partitions = logs.partitions().filter(is_read).collect_vec();
    let highest = partitions.iter().map(|&one| peak(lags.of(one))).fold(0.0, f64::max);
    if partitions.is_empty() || lags.error() > highest / 10.0 {
        return Vec::new();
    }
    let by_partition = partitions.iter().map(|&one| (one, counted(history, one))).collect();
    let name = |member: Option<u32>| {
        member.map_or("no holder yet", |it| &run.outcome.summary.members[it as usize].name).to_owned()
    };
    let duration = history.setup.duration.ms();
    vec![
        chart("Lag by partition", by_partition, |one| logs.name_of(one), duration, most),
        chart("Lag by member", by_member(history, &partitions), name, duration, most),
    ]
}

/// A partition's line, from when the group's lag has it: its first stall, or its first holder.
fn counted(history: &History, partition: PartitionId) -> Points {
    let (stall, holding) = (history.stalls.of(partition).next(), history.holdings.of(partition).next());
    let start = stall.map(|it| it.start).into_iter().chain(holding.map(|it| it.start)).min().unwrap_or_default();
    let points = history.partition_lags.of(partition);
    let later = points.partition_point(|point| point.0 <= start);
    let first = points[later.saturating_sub(1)..].first_chunk().map(|&[(from, before), (to, after)]| {
        (start, before + (after - before) * (start - from).micros_f64().max(0.0) / (to - from).micros_f64())
    });
    first.into_iter().chain(points[later..].iter().copied()).collect()
}

fn peak(points: &[(Time, f64)]) -> f64 {
    points.iter().fold(0.0, |peak, point| point.1.max(peak))
}

fn chart<K>(
    title: &'static str,
    all: Vec<(K, Points)>,
    name: impl Fn(K) -> String,
    duration: i64,
    most: usize,
) -> Chart {
    let (total, shown) = (all.len(), all.len().min((most / 100).clamp(COLOURS.len(), MOST_LINES)));
    let ranked = all.into_iter().sorted_by_cached_key(|(_, points)| -peak(points) as i64).take(shown);
    let line = |(rank, (key, points)): (usize, (K, Points))| {
        let points = points.into_iter().map(|(at, lag)| (at.ms().min(duration), lag.max(0.0).round())).collect();
        let colour = COLOURS.get(rank).copied().unwrap_or(FAINT);
        Line::new(shortened(&name(key)), colour, false, thin(points, duration, (most / shown).max(100)))
    };
    let note = if shown < total { format!("the {shown} highest of {}", count(total as i64)) } else { String::new() };
    Chart { breakdown: Some(note), ..Chart::new(title, ranked.enumerate().map(line).rev().collect()) }
}

/// A partition's lag is its holder's until another member takes it, as `kafka-consumer-groups.sh` would have it.
fn by_member(history: &History, partitions: &[PartitionId]) -> Vec<(Option<u32>, Points)> {
    // Each straight piece adds to a member's level and slope where it starts, and takes that back where it ends.
    let mut changes: BTreeMap<Option<u32>, Vec<(Time, f64, f64)>> = BTreeMap::new();
    for &partition in partitions {
        let holders = history.holdings.of(partition).map(|held| (held.start, Some(member_of(history, held.consumer))));
        let holders = [(Time::ZERO, None)].into_iter().chain(holders.dedup_by(|one, next| one.1 == next.1));
        let holders = holders.chain([(history.setup.duration, None)]);
        let points = counted(history, partition);
        for ((start, member), (end, _)) in holders.tuple_windows() {
            let first = points.partition_point(|point| point.0 <= start).saturating_sub(1);
            for (&(from, before), &(to, after)) in
                points[first..].iter().tuple_windows().take_while(|(one, _)| one.0 < end)
            {
                let slope = (after - before) / (to - from).micros_f64();
                let change =
                    |at: Time, sign: f64| (at, sign * (before + slope * (at - from).micros_f64()), sign * slope);
                if start < to.min(end) {
                    changes
                        .entry(member)
                        .or_default()
                        .extend([change(from.max(start), 1.0), change(to.min(end), -1.0)]);
                }
            }
        }
    }
    let sum = |mut changes: Vec<(Time, f64, f64)>| {
        changes.sort_by_key(|change| change.0);
        let (mut points, mut level, mut slope, mut since) = (Points::new(), 0.0, 0.0, changes[0].0);
        for together in changes.chunk_by(|one, next| one.0 == next.0) {
            let at = together[0].0;
            level += slope * (at - std::mem::replace(&mut since, at)).micros_f64();
            points.push((at, level));
            for &(_, step, turn) in together {
                (level, slope) = (level + step, slope + turn);
            }
            points.extend((at < history.setup.duration).then_some((at, level)));
        }
        points
    };
    changes.into_iter().map(|(member, changes)| (member, sum(changes))).collect()
}

#[cfg(test)]
mod tests {
    use measure::Detail;
    use scenario::Scenario;

    use super::*;

    #[test]
    fn lag_counts_from_the_subscription_and_before_the_first_holder() {
        let text = "duration = '4m'\ntopics.orders = { partitions = 2, rate = 10 }
            topics.late = { partitions = 2, rate = 100 }\ntopics.new = { partitions = 2, rate = 100, exists = false }
            consumers.worker = { count = 2, topics = ['orders'] }\nconsumers.other = { count = 1, pattern = 'new' }
            config = { 'auto.offset.reset' = 'earliest', 'metadata.max.age.ms' = 100000 }
            events = [
                { at = '10s', action = 'subscribe', target = 'worker', topics = ['orders', 'late'] },
                { at = '20s', action = 'create_topic', target = 'new' },
            ]";
        let scenario = Scenario::parse("topics.toml", text).unwrap();
        let outcome = study::run(&scenario, 1, Detail::Plots).unwrap();
        let charts = charts(&Shown { label: "", scenario: &scenario, outcome: &outcome, sample: None }, 4_000);
        let line = |chart: usize, name| charts[chart].lines.iter().find(|line| line.name == name).unwrap();
        assert!(line(0, "late-0").points[0].0 >= 10_000);
        assert!(line(1, "no holder yet").peak() >= 0.95 * outcome.summary.peak_lag as f64);
    }

    #[test]
    fn a_dead_members_partitions_carry_the_lag_and_add_up_to_the_groups() {
        for resolution in ["0ms", "10ms"] {
            let text = format!(
                "duration = '2m'\nresolution = '{resolution}'\ntopics.orders = {{ partitions = 6, rate = 600 }}
                consumers.worker = {{ count = 3, process_time = '1ms' }}
                events = [{{ at = '5s', action = 'crash', target = 'worker-2' }}, {{ at = '20s', action = 'set_rate', rate = 1200 }}]"
            );
            let scenario = Scenario::parse("crash.toml", &text).unwrap();
            let outcome = study::run(&scenario, 1, Detail::Plots).unwrap();
            let charts = charts(&Shown { label: "", scenario: &scenario, outcome: &outcome, sample: None }, 4_000);
            let total = outcome.summary.peak_lag as f64;

            let [.., calm, one, other] = &charts[0].lines[..] else { panic!() };
            let history = outcome.history.as_ref().unwrap();
            let held = history.holdings.iter().filter(|it| history.name_of(it.consumer) == "worker-2");
            let held = held.map(|it| history.setup.logs.name_of(it.partition)).collect_vec();
            assert_eq!([&*one.name, &other.name].into_iter().sorted().collect_vec(), held);
            assert!(one.peak() > total * 0.45 && one.peak() < total * 0.55 && calm.peak() < total * 0.1);
            // Its traffic doubled while nobody read it.
            assert!(
                one.points.iter().any(|&(at, lag)| (19_000..22_000).contains(&at) && (1_400.0..1_900.0).contains(&lag))
            );
            let dead = charts[1].lines.iter().find(|line| line.name == "worker-2").unwrap();
            assert!((0.95..=1.001).contains(&(dead.peak() / total)), "{} of {total}", dead.peak());
            assert!(charts[1].lines.iter().all(|line| line.points.last().unwrap().1 < 50.0));
        }
    }
}

//! The times of the readings, and each series' values at those times.

use std::collections::BTreeSet;

use trace::Time;

use super::feeds::{Feed, Feeds, Topic};
use super::metrics::{Role, Tool};
use super::series::{Series, UNDATED, median, usual_step};
use super::store::MOST_SAMPLES_EACH;

/// A value at each time, where it is known.
pub(super) type Column = Vec<Option<i64>>;

/// No log is so long, and sums of such offsets cannot overflow.
pub(super) const MOST_OFFSET: i64 = 1 << 46;
/// Nobody scrapes more seldom: a query looks back only five minutes, so one failed scrape would leave a gap.
const LONGEST_SCRAPE: Time = Time::from_secs(120);
const LOOKBACK: Time = Time::from_secs(300);
/// Each look at one goes through all series, and no server is down more often than this.
const MOST_STILL_SPELLS: usize = 10;
/// Traffic that brings so many records at a time does not pause by chance.
const BUSY: i64 = 5;

/// The times of the longest series, with others' where it has none. The flag says that there were more than `most`.
pub(super) fn times(feeds: &Feeds, most: usize) -> (Vec<Time>, bool) {
    let most = most.clamp(2, MOST_SAMPLES_EACH);
    let Some(mut last) = feeds.leading().max_by_key(|series| series.len()) else { return (Vec::new(), false) };
    let mut times = BTreeSet::from_iter(last.times());
    let (mut apart, mut is_thinned) = (last.step().unwrap_or(Time::NEVER) * 3 / 4, false);
    for series in feeds.leading() {
        if !series.has_times_of(last) {
            for at in series.times() {
                if times.range(at - apart..=at + apart).next().is_none() {
                    times.insert(at);
                }
            }
            last = series;
        }
        while times.len() > most {
            times = times.into_iter().step_by(2).collect();
            (apart, is_thinned) = ((apart * 2).min(Time::NEVER), true);
        }
    }
    times.remove(&UNDATED);
    (times.into_iter().collect(), is_thinned)
}

/// A range query whose step is under the scrape interval gives each scrape several times over. That shows as busy
/// offsets which stand still for a like number of steps again and again.
pub(super) fn without_repeats(feeds: &Feeds, times: Vec<Time>) -> Vec<Time> {
    let step = usual_step(&times).unwrap_or(Time::NEVER);
    if !feeds.leading().all(|series| series.may_repeat) || step > LONGEST_SCRAPE {
        return times;
    }
    let mut moves = vec![0i64; times.len()];
    for topic in feeds.topics.values() {
        let tool = topic.leading().map(|feed| feed.metric.tool);
        // Each broker and each client is scraped at a time of its own.
        for feed in topic.0.values().filter(|feed| Some(feed.metric.tool) == tool && feed.metric.role <= Role::EndSum) {
            for &partition in feed.series.keys() {
                for (moved, pair) in moves.iter_mut().skip(1).zip(feed.column(partition, &times).windows(2)) {
                    let records = pair[0].zip(pair[1]).map_or(i64::from(pair[0] != pair[1]), |(from, to)| to - from);
                    *moved = records.abs().max(*moved);
                }
            }
        }
    }
    let kept = scrapes(&moves, step).unwrap_or_else(|| (0..times.len()).collect());
    let (times, moves): (Vec<_>, Vec<_>) = kept.into_iter().map(|index| (times[index], moves[index])).unzip();
    without_stale(feeds, times, &moves)
}

/// While Prometheus is down, a query repeats the last scrape. Then busy offsets stop dead with records waiting, where a
/// topic that goes quiet would be read to its end.
fn without_stale(feeds: &Feeds, times: Vec<Time>, moves: &[i64]) -> Vec<Time> {
    let lag_at = |at: Time| {
        let lag = |topic: &Topic| {
            let total = |roles: [Role; 2]| roles.iter().find_map(|&role| topic.get(role)?.total(&[at, at])[0]);
            let between = || Some(total([Role::End, Role::EndSum])? - total([Role::Committed, Role::CommittedSum])?);
            total([Role::Lag, Role::LagSum]).or_else(between)
        };
        feeds.topics.values().filter_map(lag).sum::<i64>()
    };
    let (mut kept, mut looks) = (Vec::new(), 0..MOST_STILL_SPELLS);
    for spell in Vec::from_iter(0..times.len()).chunk_by(|&one, &next| moves[one] == 0 && moves[next] == 0) {
        let is_stale = match *spell {
            [first, .., last] if first >= 3 && moves[first - 1].min(moves[first - 2]) >= BUSY => {
                times[last] - times[first] <= LOOKBACK && looks.next().is_some() && lag_at(times[last]) >= BUSY
            }
            _ => false,
        };
        kept.extend(spell.iter().filter(|_| !is_stale).map(|&index| times[index]));
    }
    kept
}

/// One reading for each scrape, if the offsets move at regular steps.
fn scrapes(moves: &[i64], step: Time) -> Option<Vec<usize>> {
    let changes = Vec::from_iter((0..moves.len()).filter(|&index| moves[index] > 0));
    let gaps = || changes.windows(2).map(|pair| pair[1] - pair[0]);
    let period = median(gaps()).filter(|&period| step * period as i64 <= LONGEST_SCRAPE)?;
    let is_regular = gaps().filter(|gap| gap.abs_diff(period) <= 1).count() * 5 >= gaps().count() * 4;
    if !is_regular || changes.len() < 3 || median(changes.iter().map(|&index| moves[index])) < Some(BUSY) {
        return None;
    }
    // Where nothing moves for longer, the topic is quiet, and one reading stands for each scrape.
    let mut kept = Vec::from_iter((changes[0] % period..changes[0]).step_by(period));
    for (index, &change) in changes.iter().enumerate() {
        let end = match changes.get(index + 1) {
            Some(&next) if next - change > period + 1 => next - period + 1,
            Some(_) => change + 1,
            None => moves.len(),
        };
        kept.extend((change..end).step_by(period));
    }
    Some(kept)
}

/// Between two samples in a row a count of members holds, and all else moves in a straight line. An offset that falls
/// is unknown in between. With a single time, it is the last sample whenever that was taken.
pub(super) fn resample(series: &Series, times: &[Time], role: Role) -> Column {
    let is_lag = matches!(role, Role::Lag | Role::LagSum);
    // -1 stands for no commit. Other negative lags come of reading the end before the commit.
    let known = |value: f64| match value as i64 {
        ..-1 if is_lag => Some(0),
        value => (0..MOST_OFFSET).contains(&value).then_some(value),
    };
    if let [_] = times {
        return vec![series.samples().last().and_then(|(_, value)| known(value))];
    }
    let step = series.step().or_else(|| usual_step(&times[..times.len().min(200)])).unwrap_or_default();
    let (near, reach) = (step / 10, step * 3 / 2);
    let mut samples = series.samples().map(|(at, value)| (at, known(value))).peekable();
    let mut before = None;
    let value = |&at: &Time| {
        while let Some(sample) = samples.next_if(|sample| sample.0 <= at) {
            before = Some(sample);
        }
        match (before, samples.peek().copied()) {
            (Some((from, value)), _) if at - from <= near => value,
            (_, Some((to, value))) if to - at <= near => value,
            (Some((from, Some(first))), Some((to, Some(second)))) if to - from <= reach => match role {
                Role::Members | Role::Readers => Some(first),
                _ if second < first && !is_lag && role != Role::Behind => None,
                _ => Some(between((from, first), (to, second), at)),
            },
            _ => None,
        }
    };
    times.iter().map(value).collect()
}

pub(super) fn between((from, first): (Time, i64), (to, second): (Time, i64), at: Time) -> i64 {
    first + ((second - first) as f64 * ((at - from).0 as f64 / (to - from).0 as f64)) as i64
}

/// Of an exporter's replicas the first that has a value counts. Of a partition's brokers the leader is furthest, and
/// of its consumers the one that holds it now.
pub(super) fn merged<'a>(all: impl IntoIterator<Item = &'a Series>, feed: &Feed, times: &[Time]) -> Column {
    let columns = all.into_iter().map(|series| resample(series, times, feed.metric.role));
    let merge = |ours: Option<i64>, theirs| match (feed.metric.tool, feed.metric.role) {
        (Tool::Broker, Role::End) => ours.max(theirs),
        (_, Role::Behind) => ours.into_iter().chain(theirs).min(),
        _ => ours.or(theirs),
    };
    let merged =
        columns.reduce(|ours, theirs| ours.into_iter().zip(theirs).map(|(it, other)| merge(it, other)).collect());
    merged.unwrap_or_else(|| vec![None; times.len()])
}

impl Feed {
    pub fn column(&self, partition: u32, times: &[Time]) -> Column {
        merged(self.series.get(&partition).into_iter().flatten(), self, times)
    }

    /// The sum of its partitions. One that misses a reading counts as it last was.
    pub fn total(&self, times: &[Time]) -> Column {
        let (mut sums, mut is_known) = (vec![0i64; times.len()], vec![false; times.len()]);
        for &partition in self.series.keys() {
            let column = self.column(partition, times);
            let is_end = self.metric.role == Role::End;
            let mut last = column.iter().flatten().next().copied().filter(|_| is_end).unwrap_or(0);
            for ((sum, is_known), value) in sums.iter_mut().zip(&mut is_known).zip(column) {
                last = value.unwrap_or(last);
                (*sum, *is_known) = ((*sum + last).min(MOST_OFFSET), *is_known || value.is_some());
            }
        }
        sums.into_iter().zip(is_known).map(|(sum, is_known)| is_known.then_some(sum)).collect()
    }
}

//! Each topic's rate over time, and how it is spread over the partitions.

use std::collections::{BTreeMap, BTreeSet};

use trace::Time;

use super::model::{Traffic, Worked, rounded};
use super::survey::{Survey, quantile};

/// Steps in all topics' rates together, beyond one for each and those around incidents.
const MOST_STEPS: usize = 120;
/// A partition with this many times the traffic of the median one is taken to have a hot key.
const HOT: f64 = 1.5;
const MOST_HOT_KEYS: usize = 8;
/// A partition is like the others if its traffic is this near theirs.
const EVEN: f64 = 0.1;
/// A longer list of weights is cut to this length, if the rest would move less than `EVEN` of the traffic.
const MOST_WEIGHTS: usize = 64;

/// The rates are exact between the readings of `marks`, where incidents begin and end.
pub(super) fn traffic(survey: &Survey, marks: &[usize]) -> BTreeMap<String, Traffic> {
    let curves: Vec<Curve> = survey.produced.values().map(|records| Curve { survey, records }).collect();
    let mut all = BTreeMap::new();
    for (((name, told), curve), knots) in survey.measured.topics.iter().zip(&curves).zip(knots(&curves, marks)) {
        let steps: Vec<(Time, f64)> = knots.windows(2).map(|pair| (survey.times[pair[0]], curve.rate(pair))).collect();
        let records = curve.records[curve.records.len() - 1];
        let shape = if steps.len() > 1 { "each step's mean" } else { "steady" };
        let how = format!("{shape}, over {records} records");
        let mut traffic =
            Traffic { metric: told.metric.clone(), rate: Worked::from(&told.origin, steps, how), ..Traffic::default() };

        let (mut counts, mut backlog) = (BTreeMap::new(), BTreeMap::new());
        let first = survey.lag.iter().position(Option::is_some).unwrap_or(0);
        for log in &told.value.logs {
            let readings = survey.readings(log);
            counts.extend(log.partition.map(|number| (number, readings[readings.len() - 1].end - readings[0].end)));
            let waiting = survey.excess_of(&readings, first) as i64;
            backlog.extend((waiting > 0).then_some((log.partition, waiting)));
        }
        traffic.backlog = Worked::from(&told.origin, backlog, "the lag at the start, beyond what commits leave");
        let (hot_keys, weights) = skew(&counts);
        let share = |number: &u32| format!("{number} has {:.1}%", 100.0 * counts[number] as f64 / records as f64);
        let shares: Vec<String> = hot_keys.keys().map(share).collect();
        let how = format!("of the traffic, partition {}; taken to be one key each", shares.join(", "));
        traffic.hot_keys = Worked::from(&told.origin, hot_keys, how);
        traffic.weights = Worked::from(&told.origin, weights, "each partition's traffic, as a multiple of the median");
        all.insert(name.clone(), traffic);
    }
    all
}

/// A topic's records over time.
struct Curve<'a> {
    survey: &'a Survey<'a>,
    records: &'a [i64],
}

impl Curve<'_> {
    fn rate(&self, pair: &[usize]) -> f64 {
        let length = self.survey.times[pair[1]] - self.survey.times[pair[0]];
        rounded((self.records[pair[1]] - self.records[pair[0]]) as f64 / length.secs_f64(), 3)
            .min(scenario::limits::RATE)
    }

    /// The reading that is furthest from a steady rate, and by how many records, if that is more than the readings'
    /// own timing and chance explain.
    fn bend(&self, first: usize, last: usize) -> Option<(i64, usize)> {
        let (times, records) = (&self.survey.times, (self.records[last] - self.records[first]) as f64);
        let rate = records / (times[last] - times[first]).secs_f64();
        let off = |index: usize| {
            ((self.records[index] - self.records[first]) as f64 - rate * (times[index] - times[first]).secs_f64()).abs()
        };
        let (off, index) = (first + 1..last).map(|index| (off(index) as i64, index)).max()?;
        let noise = rate * (self.survey.step.secs_f64() / 2.0).max(1.5) + 1.5 * records.sqrt();
        (off as f64 > noise).then_some((off, index))
    }
}

/// For each curve, the readings at which its rate changes, and its last. The worst bend of any is split first.
fn knots(curves: &[Curve], marks: &[usize]) -> Vec<Vec<usize>> {
    let start =
        |curve: &Curve| BTreeSet::from_iter([0, curve.records.len() - 1].into_iter().chain(marks.iter().copied()));
    let mut knots: Vec<BTreeSet<usize>> = curves.iter().map(start).collect();
    let bend = |topic: usize, first, last| curves[topic].bend(first, last).map(|bend| (bend, topic, first, last));
    let mut bends = BTreeSet::new();
    for (topic, knots) in knots.iter().enumerate() {
        bends.extend(knots.iter().zip(knots.iter().skip(1)).filter_map(|(&first, &last)| bend(topic, first, last)));
    }
    for _ in 0..MOST_STEPS {
        let Some(((_, index), topic, first, last)) = bends.pop_last() else { break };
        knots[topic].insert(index);
        bends.extend(bend(topic, first, index).into_iter().chain(bend(topic, index, last)));
    }
    let needed = |(curve, knots): (&Curve, BTreeSet<usize>)| {
        let mut kept: Vec<usize> = Vec::new();
        for knot in knots {
            if let [.., first, _] = kept[..]
                && curve.bend(first, knot).is_none()
            {
                kept.pop();
            }
            kept.push(knot);
        }
        kept
    };
    curves.iter().zip(knots).map(needed).collect()
}

/// The hot keys' shares, and the weights of the partitions that are not like the others.
fn skew(counts: &BTreeMap<u32, i64>) -> (BTreeMap<u32, f64>, BTreeMap<u32, f64>) {
    let total = counts.values().map(|&count| count as f64).sum::<f64>();
    // Of two middle partitions, the quieter is the usual one.
    let median = quantile(counts.values().filter(|&&count| count > 0).map(|&count| count as f64).collect(), 0.499);
    let off = |&(_, count): &(u32, f64)| (count - median).abs();
    let mut uneven: Vec<(u32, f64)> = counts.iter().map(|(&number, &count)| (number, count as f64)).collect();
    uneven.retain(|one| off(one) > EVEN * median + 3.0 * median.sqrt());
    uneven.sort_by(|one, other| off(other).total_cmp(&off(one)));
    let mut room = 0..MOST_HOT_KEYS;
    let hot = uneven.extract_if(.., |&mut (_, count)| count >= HOT * median && room.next().is_some());
    // Rounded down, so that they cannot add up to more than all.
    let hot_keys = hot.map(|(number, count)| (number, ((count - median) / total * 1e4).floor() / 1e4)).collect();
    if uneven.iter().skip(MOST_WEIGHTS).map(off).sum::<f64>() < EVEN * total {
        uneven.truncate(MOST_WEIGHTS);
    }
    let weight = |count: f64| rounded(count / median, 2).min(scenario::limits::FACTOR);
    (hot_keys, uneven.into_iter().map(|(number, count)| (number, weight(count))).collect())
}

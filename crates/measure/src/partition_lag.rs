//! Each partition's true lag over time, as lines that keep within one tolerance.

use trace::{Logs, PartitionId, Time};

use crate::ledger::Ledger;

/// Beyond this many points, and a few for each partition, the tolerance doubles.
const MOST_POINTS: usize = 200_000;
/// A partition that nobody reads gets this many points over the run, since its traffic may change.
const UNREAD_POINTS: i64 = 200;

#[derive(Clone, Debug, Default)]
pub struct PartitionLags {
    lines: Vec<Line>,
    points: usize,
    tolerance: f64,
    step: Time,
}

#[derive(Clone, Debug, Default)]
struct Line {
    points: Vec<(Time, f64)>,
    /// The slopes from the last point but one that pass near every point that was left out since.
    door: (f64, f64),
}

impl PartitionLags {
    pub(crate) fn new(partitions: usize, duration: Time) -> Self {
        let step = (duration / UNREAD_POINTS).max(Time(1));
        Self { lines: vec![Line::default(); partitions], points: 0, tolerance: 1.0, step }
    }

    /// Join the points with straight lines.
    pub fn of(&self, partition: PartitionId) -> &[(Time, f64)] {
        self.lines.get(partition.index()).map_or(&[], |line| &line.points)
    }

    /// The most records by which a line can be off. Each doubling of the tolerance adds its own error.
    pub fn error(&self) -> f64 {
        2.0 * self.tolerance - 1.0
    }

    /// The ledger has been as it is since it was last noted.
    pub(crate) fn note_until(&mut self, ledger: &Ledger, logs: &Logs, until: Time) {
        let mut at = self.of(ledger.partition).last().map_or(Time::ZERO, |last| last.0 + self.step);
        while at < until {
            self.note(ledger, logs, at);
            // Under even traffic the line is straight, unless records expire.
            let topic = logs.topic_of(ledger.partition);
            let bend = if logs.plan(topic).retention.is_some() { at } else { logs.next_change(topic, at) };
            at = bend.max(at + self.step);
        }
        self.note(ledger, logs, until);
    }

    pub(crate) fn note(&mut self, ledger: &Ledger, logs: &Logs, at: Time) {
        let at = at.max(Time::ZERO);
        let expired = logs.start(ledger.partition, at).max(ledger.next) - ledger.next;
        let line = &mut self.lines[ledger.partition.index()];
        self.points += usize::from(line.push(at, (ledger.waiting(logs, at) - expired) as f64, self.tolerance));
        while self.points > MOST_POINTS + 4 * self.lines.len() {
            self.coarsen();
        }
    }

    #[cold]
    fn coarsen(&mut self) {
        (self.tolerance, self.points) = (2.0 * self.tolerance, 0);
        for line in &mut self.lines {
            for (at, lag) in std::mem::take(line).points {
                self.points += usize::from(line.push(at, lag, self.tolerance));
            }
        }
    }
}

impl Line {
    /// The swinging door: the last point moves on for as long as one straight line will do. True if it grew.
    fn push(&mut self, at: Time, lag: f64, tolerance: f64) -> bool {
        // A step takes a microsecond, so that each moment has one value.
        let at = self.points.last().map_or(at, |last| at.max(last.0 + Time(1)));
        let slopes = |(from, before): (Time, f64)| {
            [-tolerance, 0.0, tolerance].map(|off| (lag + off - before) / (at - from).micros_f64())
        };
        if let [.., anchor, last] = &mut self.points[..]
            && let [least, slope, most] = slopes(*anchor)
            && (self.door.0..=self.door.1).contains(&slope)
        {
            (*last, self.door) = ((at, lag), (self.door.0.max(least), self.door.1.min(most)));
            return false;
        }
        if let Some([least, _, most]) = self.points.last().copied().map(slopes) {
            self.door = (least, most);
        }
        self.points.push((at, lag));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_ramp_after_a_long_calm_keeps_its_corner_and_its_peak() {
        let lag = |second: i64| if second <= 6_000 { (second - 5_000).max(0) as f64 / 2.0 } else { 0.0 };
        let mut line = Line::default();
        (0..10_000).for_each(|second| _ = line.push(Time::from_secs(second), lag(second), 1.0));
        assert!(line.points.len() <= 8, "{:?}", line.points);
        for pair in line.points.windows(2) {
            let [(from, before), (to, after)] = [0, 1].map(|end| (pair[end].0.ms() / 1_000, pair[end].1));
            let drawn = |second| before + (after - before) * (second - from) as f64 / (to - from) as f64;
            assert!((from..=to).all(|second| (drawn(second) - lag(second)).abs() <= 1.001), "{pair:?}");
        }
    }
}

//! Committed lag and its alert. It is a saw-tooth: production raises it and each commit drops it. While the same
//! commits repeat, two periods are played and the rest skipped.

use std::collections::VecDeque;

use trace::{Alert, Time};

use crate::timeline::Line;

/// Commits this close together are taken as a slope.
const FINE: Time = Time::from_ms(20);
/// The line is as detailed as the readings that it is drawn beside, up to this many.
const MOST_DRAWN_READINGS: usize = 1_000;

#[derive(Clone, Copy)]
enum Change {
    Slope(f64),
    Step(f64),
    Series(Series),
}

/// Equal drops, evenly spaced.
#[derive(Clone, Copy)]
struct Series {
    every: Time,
    left: i64,
    records: f64,
}

/// The lowest and highest points of a stretch of time.
struct Extremes {
    low: (Time, f64),
    high: (Time, f64),
}

pub struct CommittedLag {
    changes: Vec<(Time, Change)>,
    /// The series under way, in order of their next drop, as places in `series`.
    due: VecDeque<(Time, usize)>,
    series: Vec<Series>,
    /// No series under way has a longer one.
    period: Time,
    now: Time,
    lag: f64,
    slope: f64,
    threshold: f64,
    lasting: Time,
    above_since: Option<Time>,
    pub peak: f64,
    pub alert_at: Option<Time>,
    pub line: Option<Line>,
    /// The moments at which lag is yet to be read, and the readings so far.
    pub to_read: VecDeque<Time>,
    pub readings: Vec<(Time, f64)>,
}

impl CommittedLag {
    pub fn new(alert: Alert, line: Option<Line>) -> Self {
        Self {
            changes: Vec::new(),
            due: VecDeque::new(),
            series: Vec::new(),
            period: Time::ZERO,
            now: Time::ZERO,
            lag: 0.0,
            slope: 0.0,
            // Lag is smooth here, and whole in Kafka.
            threshold: alert.lag as f64 + 0.5,
            lasting: alert.lasting,
            above_since: None,
            peak: 0.0,
            alert_at: None,
            line,
            to_read: VecDeque::new(),
            readings: Vec::new(),
        }
    }

    /// Adds lag evenly over a span, or at one moment.
    pub fn add(&mut self, start: Time, end: Time, records: f64) {
        let start = start.max(self.now);
        if end > start {
            let slope = records / (end - start).micros_f64();
            self.changes.extend([(start, Change::Slope(slope)), (end, Change::Slope(-slope))]);
        } else {
            self.changes.push((start, Change::Step(records)));
        }
    }

    /// That many records were committed in `count` equal steps, of which the last was at `last`.
    pub fn commit(&mut self, last: Time, count: u64, every: Time, records: f64) {
        let earlier = count.saturating_sub(1) as i64;
        let (first, each) = (last - every * earlier, records / (earlier + 1) as f64);
        if earlier > 0 && every <= FINE {
            return self.add(first - every / 2, last + every / 2, -records);
        }
        if earlier > 0 {
            self.changes.push((first, Change::Series(Series { every, left: earlier, records: each })));
        }
        // As a change of its own, the last drop keeps any skip from passing the end of the series.
        self.add(last, last, -each);
    }

    /// Plays all changes up to that moment and forgets them.
    pub fn play(&mut self, until: Time) {
        let mut changes = std::mem::take(&mut self.changes);
        changes.sort_by_key(|change| change.0);
        let ready = changes.partition_point(|change| change.0 <= until);
        for moment in changes[..ready].chunk_by(|a, b| a.0 == b.0) {
            let at = moment[0].0;
            self.read_before(at);
            self.advance(at);
            for &(_, change) in moment {
                match change {
                    Change::Slope(slope) => self.slope += slope,
                    Change::Step(records) => self.lag += records,
                    Change::Series(series) => {
                        self.period = self.period.max(series.every);
                        self.queue(at, self.series.len());
                        self.series.push(series);
                    }
                }
            }
            self.look();
        }
        self.read_before(until + Time(1));
        self.advance(until);
        changes.drain(..ready);
        self.changes = changes;
    }

    fn read_before(&mut self, end: Time) {
        while let Some(at) = self.to_read.pop_front_if(|at| *at < end) {
            self.advance(at);
            self.readings.push((at, self.lag.max(0.0)));
            let stride = (self.readings.len() + self.to_read.len()).div_ceil(MOST_DRAWN_READINGS);
            if let Some(line) = self.line.as_mut().filter(|_| self.readings.len().is_multiple_of(stride)) {
                line.end_bucket(at);
            }
        }
    }

    fn advance(&mut self, to: Time) {
        while !self.due.is_empty() && to - self.now > self.period * 4 {
            let extremes = self.step_through(self.now + self.period * 2);
            self.skip(&extremes, to - self.period);
        }
        self.step_through(to);
    }

    fn step_through(&mut self, to: Time) -> Extremes {
        let mut extremes = Extremes { low: (self.now, self.lag), high: (self.now, self.lag) };
        while let Some((at, records)) = self.next_drop(to) {
            self.rise(at);
            if self.lag > extremes.high.1 {
                extremes.high = (self.now, self.lag);
            }
            self.lag -= records;
            if self.lag < extremes.low.1 {
                extremes.low = (self.now, self.lag);
            }
            self.look();
        }
        self.rise(to);
        if self.due.is_empty() {
            self.series.clear();
            self.period = Time::ZERO;
        }
        extremes
    }

    fn next_drop(&mut self, by: Time) -> Option<(Time, f64)> {
        let (at, index) = self.due.pop_front_if(|next| next.0 <= by)?;
        self.series[index].left -= 1;
        let Series { every, left, records } = self.series[index];
        if left > 0 {
            self.queue(at + every, index);
        }
        Some((at, records))
    }

    /// Series mostly share one period, so the one that has just dropped goes last.
    #[inline]
    fn queue(&mut self, at: Time, index: usize) {
        if self.due.back() < Some(&(at, index)) {
            self.due.push_back((at, index));
        } else {
            self.due.insert(self.due.partition_point(|&due| due < (at, index)), (at, index));
        }
    }

    fn rise(&mut self, to: Time) {
        if to <= self.now {
            return;
        }
        let lag = self.lag + self.slope * (to - self.now).micros_f64();
        let mut above_until = to;
        if (lag > self.threshold) != (self.lag > self.threshold) {
            let crossing = self.now + Time::from_micros_f64((self.threshold - self.lag) / self.slope);
            if lag > self.threshold {
                self.above_since = Some(crossing);
            } else {
                above_until = crossing;
            }
        }
        self.check_alert(above_until);
        (self.now, self.lag) = (to, lag);
        self.look();
    }

    fn look(&mut self) {
        self.peak = self.peak.max(self.lag);
        self.above_since = (self.lag > self.threshold).then(|| self.above_since.unwrap_or(self.now));
        if let Some(line) = &mut self.line {
            line.push(self.now, self.lag);
        }
    }

    fn check_alert(&mut self, above_until: Time) {
        let fires = self.above_since.map(|since| since + self.lasting).filter(|&at| at <= above_until);
        self.alert_at = self.alert_at.or(fires);
    }

    /// Jumps whole periods, up to `limit` at most. The saw-tooth only drifts meanwhile, so its peak lies before the
    /// jump or after it.
    fn skip(&mut self, played: &Extremes, limit: Time) {
        let under_way = self.due.iter().map(|due| &self.series[due.1]);
        let drift = self.slope - under_way.map(|series| series.records / series.every.micros_f64()).sum::<f64>();
        let room = (limit - self.now).min(self.safe_for_alert(played, drift));
        let jump = self.period * (room.0 / self.period.0.max(1));
        if jump <= Time::ZERO {
            return;
        }
        self.draw_skipped(played, drift, jump);
        self.now += jump;
        self.lag += self.slope * jump.micros_f64();
        for (mut at, index) in std::mem::take(&mut self.due) {
            let series = &mut self.series[index];
            let drops = ((self.now - at + series.every).0.div_euclid(series.every.0)).clamp(0, series.left);
            self.lag -= series.records * drops as f64;
            series.left -= drops;
            at += series.every * drops;
            if series.left > 0 {
                self.due.push_back((at, index));
            }
        }
        self.due.make_contiguous().sort_unstable();
        if played.low.1 <= self.threshold {
            self.above_since = self.above_since.map(|since| since + jump);
        }
        self.look();
    }

    /// How long the saw-tooth can drift before it stands otherwise towards the alert.
    fn safe_for_alert(&self, played: &Extremes, drift: f64) -> Time {
        let (low, high) = (played.low.1, played.high.1);
        let records = match (low > self.threshold, high > self.threshold) {
            _ if self.alert_at.is_some() => f64::INFINITY,
            (true, _) if drift < 0.0 => low - self.threshold,
            (false, false) if drift > 0.0 => self.threshold - high,
            (false, true) if drift > 0.0 && self.lasting >= self.period => self.threshold - low,
            // Each tooth is above the threshold for a little longer than the last.
            (false, true) if drift > 0.0 => (high - low) / 100.0,
            _ => f64::INFINITY,
        };
        Time::from_micros_f64(records / drift.abs()) - self.period * 2
    }

    fn draw_skipped(&mut self, played: &Extremes, drift: f64, jump: Time) {
        let Some(line) = &mut self.line else { return };
        let period = self.period;
        // Each of the two, moved into the first skipped period.
        let mut tooth = [played.high, played.low].map(|(at, lag)| {
            let shift = period * ((self.now - at).0 / period.0 + 1);
            (at + shift, lag + drift * shift.micros_f64())
        });
        tooth.sort_by_key(|point| point.0);
        let stride = period * (line.bucket.0 / period.0).max(1);
        for shift in (0..jump.0).step_by(stride.0 as usize).map(Time) {
            for (at, lag) in tooth {
                line.push(at + shift, lag + drift * shift.micros_f64());
            }
        }
    }
}

//! Lag and throughput. Both are straight lines between the moments at which some rate changes, so their extremes lie
//! at those moments, and nothing between them is looked at.

use std::collections::VecDeque;
use std::ops::{AddAssign, Mul};

use trace::{ConsumerId, Pace, Time};

use crate::punctual::Punctual;
use crate::timeline::Line;

/// Throughput is counted over a sliding window of this length.
const WINDOW: Time = Time::from_secs(1);
/// Batches that follow one another become one line if that moves no record by more than this many microseconds.
const TOLERANCE: f64 = 2_000.0;

/// Numbers of records, or their rates for each microsecond.
#[derive(Clone, Copy, Debug, Default)]
pub struct Amounts {
    pub produced: f64,
    pub processed: f64,
    pub lag: f64,
    pub lag_bytes: f64,
}

impl Amounts {
    /// A change of lag alone.
    pub fn waiting(records: f64, record_size: f64) -> Self {
        Self { lag: records, lag_bytes: records * record_size, ..Self::default() }
    }

    /// Whether the two have the same share of duplicates and the same size of record.
    fn mixes_with(&self, other: &Self) -> bool {
        self.lag * other.processed == other.lag * self.processed
            && self.lag_bytes * other.processed == other.lag_bytes * self.processed
    }
}

impl AddAssign for Amounts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.produced += other.produced;
        self.processed += other.processed;
        self.lag += other.lag;
        self.lag_bytes += other.lag_bytes;
    }
}

impl Mul<f64> for Amounts {
    type Output = Self;
    #[inline]
    fn mul(self, by: f64) -> Self {
        let Self { produced, processed, lag, lag_bytes } = self;
        Self { produced: produced * by, processed: processed * by, lag: lag * by, lag_bytes: lag_bytes * by }
    }
}

#[derive(Clone, Copy)]
enum Change {
    Slope(Amounts),
    Step(Amounts),
    /// Whether any partition is stalled.
    Stalled(bool),
}

/// One consumer's latest batches, as one line.
#[derive(Clone)]
struct Stretch {
    start: Time,
    end: Time,
    amounts: Amounts,
    /// The microseconds for each record that keep the line within [`TOLERANCE`] of all its batches.
    quickest: f64,
    slowest: f64,
}

impl Stretch {
    #[inline]
    fn absorb(&mut self, start: Time, end: Time, amounts: Amounts) -> bool {
        if start < self.end || !self.amounts.mixes_with(&amounts) {
            return false;
        }
        let share = 1.0 / self.amounts.processed;
        let quickest = self.quickest.max(((start - self.start).micros_f64() - TOLERANCE) * share);
        let slowest = self.slowest.min(((self.end - self.start).micros_f64() + TOLERANCE) * share);
        let (length, records) = ((end - self.start).micros_f64(), self.amounts.processed + amounts.processed);
        let fits = quickest * records <= length && length <= slowest * records;
        if fits {
            (self.end, self.quickest, self.slowest) = (end, quickest, slowest);
            self.amounts += amounts;
        }
        fits
    }
}

/// The totals at one moment.
#[derive(Clone, Copy, Default)]
struct Corner {
    at: Time,
    produced: f64,
    processed: f64,
}

#[derive(Clone, Default)]
pub struct Throughput {
    changes: Vec<(Time, Change)>,
    stretches: Vec<Option<Stretch>>,
    /// The places in `stretches` that have one.
    working: Vec<usize>,
    now: Time,
    totals: Amounts,
    slopes: Amounts,
    /// The corners within the window, and the last one before it.
    window: VecDeque<Corner>,
    before_window: Corner,
    stalled_since: Option<Time>,
    last_stall_began: Option<Time>,
    /// Lag that whole records alone explain.
    graininess: f64,
    pub peak_lag: f64,
    pub peak_lag_at: Time,
    pub peak_lag_bytes: f64,
    /// As a share of what was produced.
    deepest_dip: f64,
    /// A second count, where records come in bursts.
    pub punctual: Option<Box<Punctual>>,
    /// Records produced, throughput and lag.
    pub lines: Option<[Line; 3]>,
}

impl Throughput {
    pub fn new(partitions: usize, lines: Option<[Line; 3]>) -> Self {
        Self { graininess: partitions as f64 + 1.0, window: [Corner::default()].into(), lines, ..Self::default() }
    }

    /// Adds amounts that come about evenly over a span, or at one moment.
    pub fn add(&mut self, start: Time, end: Time, amounts: Amounts) {
        self.punctual.iter_mut().for_each(|punctual| punctual.throughput.add(start, end, amounts));
        self.push(start, end, amounts);
    }

    fn push(&mut self, start: Time, end: Time, amounts: Amounts) {
        let start = start.max(self.now);
        if end > start {
            let slopes = amounts * (1.0 / (end - start).micros_f64());
            self.changes.extend([(start, Change::Slope(slopes)), (end, Change::Slope(slopes * -1.0))]);
        } else {
            self.changes.push((start, Change::Step(amounts)));
        }
    }

    /// A consumer of this pace has started.
    pub fn expect(&mut self, pace: &Pace) {
        if self.punctual.is_none() && Punctual::is_needed(pace) {
            let mut throughput = Self { lines: None, ..self.clone() };
            throughput.end_stretches();
            self.punctual = Some(Box::new(Punctual { throughput, horizon: Time::ZERO, is_held_back: false }));
        }
        if let Some(punctual) = &mut self.punctual {
            punctual.is_held_back |= pace.held_back > 0.0;
            // The first records are held back too, before any work has shown their wait.
            punctual.horizon = punctual.horizon.max(pace.normal_delay(0.0, 1.0) * 2);
        }
    }

    /// What a broker holds back is no part of a dip. A gap between slow batches is, but only if some record was late.
    pub fn deepest_dip(&self) -> f64 {
        match &self.punctual {
            // The second count has yet to come to a stall that began just before the end.
            Some(punctual) if self.last_stall_began > Some(punctual.throughput.now) => self.deepest_dip,
            Some(punctual) if punctual.is_held_back || punctual.throughput.deepest_dip == 0.0 => {
                self.deepest_dip.min(punctual.throughput.deepest_dip)
            }
            _ => self.deepest_dip,
        }
    }

    #[inline]
    pub fn add_work(&mut self, consumer: ConsumerId, start: Time, end: Time, amounts: Amounts) {
        self.add_in_turn(consumer.index(), start, end, amounts);
    }

    /// Spans that follow one another at the same `place` may become one line.
    #[inline]
    pub fn add_in_turn(&mut self, place: usize, start: Time, end: Time, amounts: Amounts) {
        if self.stretches.len() <= place {
            self.stretches.resize_with(place + 1, || None);
        }
        let slot = &mut self.stretches[place];
        if slot.as_mut().is_some_and(|stretch| stretch.absorb(start, end, amounts)) {
            return;
        }
        match slot.replace(Stretch { start, end, amounts, quickest: 0.0, slowest: f64::INFINITY }) {
            Some(old) => self.push(old.start, old.end, old.amounts),
            None => self.working.push(place),
        }
    }

    pub fn set_stalled(&mut self, at: Time, stalled: bool) {
        self.punctual.iter_mut().for_each(|punctual| punctual.throughput.set_stalled(at, stalled));
        self.changes.push((at.max(self.now), Change::Stalled(stalled)));
    }

    fn end_stretches(&mut self) {
        while let Some(place) = self.working.pop() {
            if let Some(stretch) = self.stretches[place].take() {
                self.push(stretch.start, stretch.end, stretch.amounts);
            }
        }
    }

    /// Plays all changes up to that moment and forgets them.
    pub fn play(&mut self, until: Time) {
        self.punctual.iter_mut().for_each(|punctual| punctual.throughput.play(until - punctual.horizon));
        self.end_stretches();
        let mut changes = std::mem::take(&mut self.changes);
        // Keys sort much faster than whole changes.
        let mut order: Vec<(Time, usize)> = changes.iter().map(|change| change.0).zip(0..).collect();
        order.retain(|key| key.0 <= until);
        order.sort_by_key(|key| key.0);
        for moment in order.chunk_by(|a, b| a.0 == b.0) {
            let (at, mut stepped) = (moment[0].0, false);
            if at > self.now {
                self.advance(at);
            }
            for &(_, index) in moment {
                match changes[index].1 {
                    Change::Slope(slopes) => self.slopes += slopes,
                    Change::Step(amounts) => {
                        self.totals += amounts;
                        stepped = true;
                    }
                    Change::Stalled(stalled) => {
                        self.stalled_since = stalled.then_some(at);
                        self.last_stall_began = self.stalled_since.or(self.last_stall_began);
                    }
                }
            }
            if stepped || at == Time::ZERO {
                self.advance(at);
            }
        }
        self.advance(until.max(self.now));
        changes.retain(|change| change.0 > until);
        self.changes = changes;
    }

    fn advance(&mut self, to: Time) {
        while let Some(corner) = self.window.pop_front_if(|corner| corner.at + WINDOW <= to) {
            self.before_window = corner;
            let mut then = self.totals;
            then += self.slopes * (corner.at + WINDOW - self.now).micros_f64();
            self.look(corner.at + WINDOW, then, corner.produced, corner.processed);
        }
        self.totals += self.slopes * (to - self.now).micros_f64();
        self.now = to;
        let totals = self.totals;
        self.window.push_back(Corner { at: to, produced: totals.produced, processed: totals.processed });
        if to >= WINDOW {
            let (a, b) = (self.before_window, self.window[0]);
            let share = (to - WINDOW - a.at).micros_f64() / (b.at - a.at).micros_f64();
            let between = |a: f64, b: f64| a + (b - a) * share;
            self.look(to, totals, between(a.produced, b.produced), between(a.processed, b.processed));
        }
        if totals.lag > self.peak_lag {
            (self.peak_lag, self.peak_lag_at) = (totals.lag, to);
        }
        self.peak_lag_bytes = self.peak_lag_bytes.max(totals.lag_bytes);
        if let Some([.., lag]) = &mut self.lines {
            lag.push(to, totals.lag);
        }
    }

    /// Judges the window that ends `at`, from the totals at its two ends.
    #[inline]
    fn look(&mut self, at: Time, totals: Amounts, produced_before: f64, processed_before: f64) {
        let (came, went) = (totals.produced - produced_before, totals.processed - processed_before);
        if came - went > came * self.deepest_dip && came > 1e-3 && self.is_real(at, came, totals.lag) {
            self.deepest_dip = (1.0 - went / came).min(1.0);
        }
        if let Some([produced, throughput, _]) = &mut self.lines {
            produced.push(at, came);
            throughput.push(at, went);
        }
    }

    /// A few records on their way are no dip. They can be all of a window's traffic if that is thin, or just began.
    fn is_real(&self, at: Time, came: f64, lag: f64) -> bool {
        let just_began = self.slopes.produced * WINDOW.micros_f64() > 2.0 * came;
        let stall_met_a_record = self.stalled_since.is_some_and(|since| (at - since).secs_f64() * came >= 1.0);
        !just_began && (lag > self.graininess || stall_met_a_record)
    }
}

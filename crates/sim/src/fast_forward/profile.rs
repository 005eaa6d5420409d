//! What has been measured of the polls that were played under one set of conditions.

use std::f64::consts::GOLDEN_RATIO;
use std::ops::{Add, Range, Sub};

use rand::RngExt;
use trace::{Delays, Quantiles, Stream, Time};

use crate::member::Member;

/// The longest delays of this many windows show how the longest grows with time.
const PEAKS: usize = 24;
/// So many batches are kept, to stand for those that are skipped.
const BATCHES_KEPT: usize = 2048;

/// A member's totals at one moment, or the difference of two.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub time: Time,
    /// The part of that time, in microseconds, that is down to the luck of the draws.
    pub excess: f64,
    pub records: i64,
    pub commits: i64,
    pub given_up: i64,
    pub surprises: u32,
}

impl Tally {
    pub fn of(Member { application, .. }: &Member, now: Time) -> Self {
        let (costs, commits) = (&application.handlers.costs, application.commits);
        let excess = costs.excess / f64::from(application.pace.handlers);
        Self {
            time: now,
            excess,
            records: costs.records,
            commits,
            given_up: application.handlers.counts.given_up,
            surprises: costs.surprises,
        }
    }

    /// Microseconds for each record of a member that is always busy, with average luck.
    pub fn each(&self) -> f64 {
        (self.time.micros_f64() - self.excess).max(0.0) / self.records as f64
    }
}

impl Sub for Tally {
    type Output = Self;
    fn sub(self, Self { time, excess, records, commits, given_up, surprises }: Self) -> Self {
        let (time, excess, surprises) = (self.time - time, self.excess - excess, self.surprises - surprises);
        Self {
            time,
            excess,
            records: self.records - records,
            commits: self.commits - commits,
            given_up: self.given_up - given_up,
            surprises,
        }
    }
}

impl Add for Tally {
    type Output = Self;
    fn add(self, Self { time, excess, records, commits, given_up, .. }: Self) -> Self {
        let (time, excess) = (self.time + time, self.excess + excess);
        Self {
            time,
            excess,
            records: self.records + records,
            commits: self.commits + commits,
            given_up: self.given_up + given_up,
            surprises: 0,
        }
    }
}

/// Of members that keep up. Each plays its polls in windows of some dozens.
#[derive(Default)]
pub struct Profile {
    pub played: Tally,
    pub skipped: Time,
    pub polls: f64,
    delays: Delays,
    /// The records in `delays`, and the sum of their delays.
    delayed: (f64, f64),
    /// The quantiles of `delays` as of this many records.
    quantiles: (f64, Quantiles),
    /// The number of windows, and the sums of their longest delays and of the squares of those.
    windows: [f64; 3],
    /// The longest of those, from the top down.
    peaks: Vec<f64>,
    /// When the application was away from `poll()`, as times in `played`.
    batches: Vec<Range<Time>>,
    pub longest_batch: Time,
    batch_count: i64,
    batch_squares: f64,
    last_slow: Option<f64>,
}

impl Profile {
    pub fn add_pass(&mut self, pass: Tally, polls: u32, is_batch: bool) {
        if is_batch && pass.time > Time::ZERO {
            if self.batches.len() < BATCHES_KEPT {
                self.batches.push(self.played.time..self.played.time + pass.time);
            }
            self.longest_batch = self.longest_batch.max(pass.time);
            self.batch_count += 1;
            self.batch_squares += pass.time.micros_f64() * pass.time.micros_f64();
        }
        (self.played, self.polls) = (self.played + pass, self.polls + f64::from(polls));
    }

    pub fn add_delays(&mut self, records: f64, [first, last]: [f64; 2]) {
        self.delays.add(records, first, last);
        self.delayed = (self.delayed.0 + records, self.delayed.1 + records * (first + last) / 2.0);
    }

    pub fn add_window(&mut self, longest: f64) {
        self.windows = [self.windows[0] + 1.0, self.windows[1] + longest, self.windows[2] + longest * longest];
        self.peaks.insert(self.peaks.partition_point(|&peak| peak > longest), longest);
        self.peaks.truncate(PEAKS);
    }

    /// The quantile of the sample's next slow record. Steps of the golden ratio spread a few of them as evenly as many.
    pub fn next_slow(&mut self, stream: &mut Stream) -> f64 {
        *self.last_slow.insert(self.last_slow.map_or_else(|| stream.random(), |last| (last + GOLDEN_RATIO).fract()))
    }

    pub fn windows(&self) -> f64 {
        self.windows[0]
    }

    /// The standard deviation of a window's longest delay.
    pub fn spread_of_peaks(&self) -> f64 {
        let [count, sum, squares] = self.windows;
        libm::sqrt((squares - sum * sum / count).max(0.0) / count)
    }

    pub fn mean_delay(&self) -> Time {
        Time::from_micros_f64(self.delayed.1 / self.delayed.0)
    }

    pub fn quantiles(&mut self) -> Quantiles {
        if self.delayed.0 > self.quantiles.0 * 1.05 {
            self.quantiles = (self.delayed.0, self.delays.quantiles());
        }
        self.quantiles.1
    }

    /// The longest delay among that many records with random costs, given a uniform `draw`. Above a high threshold the
    /// windows' peaks fall off exponentially, so the highest of many follows Gumbel's distribution. With
    /// failing records they fall off no faster than by a factor of e for each `pile_up`.
    pub fn longest_delay(&self, records: f64, draw: f64, pile_up: Option<f64>) -> f64 {
        // Windows with no failing record say nothing about the peaks of those that have one.
        let count = if pile_up.is_some() { PEAKS.min(self.played.given_up as usize * 3 / 4) } else { PEAKS };
        let Some(peaks @ &[.., threshold]) = self.peaks.get(..count).filter(|_| self.windows() >= 3.0 * PEAKS as f64)
        else {
            return 0.0;
        };
        let scale = peaks.iter().map(|peak| peak - threshold).sum::<f64>() / (count - 1) as f64;
        threshold
            + scale.max(pile_up.unwrap_or(0.0)) * libm::log(count as f64 * records / self.delayed.0 / -libm::log(draw))
    }

    /// From one batch to the next, in microseconds.
    pub fn turn(&self) -> f64 {
        self.played.time.micros_f64() / self.batch_count as f64
    }

    /// How long a timer that is checked in `poll()` waits for the next one, on average.
    pub fn poll_wait(&self) -> Time {
        Time::from_micros_f64(self.batch_squares / 2.0 / self.played.time.micros_f64())
    }

    /// When the last of the batches that are kept ended.
    pub fn batches_end(&self) -> Time {
        self.batches.last().map_or(Time::ZERO, |batch| batch.end)
    }

    /// What was left of the batch in hand at that time.
    pub fn rest_of_batch(&self, at: Time) -> Time {
        let batch = self.batches.get(self.batches.partition_point(|batch| batch.end <= at));
        batch.filter(|batch| batch.start < at).map_or(Time::ZERO, |batch| batch.end - at)
    }
}

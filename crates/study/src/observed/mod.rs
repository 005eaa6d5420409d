//! Holds a run against `[observed]`.
//!
//! Readings miss the true peak, so the run's committed lag is read at the same moments, and both curves are cut into
//! episodes by one band.

mod band;
mod fit;
mod members;

use std::cmp::Reverse;
use std::iter::successors;

use itertools::Itertools;
use measure::Detail;
use scenario::{Draft, Observed, Scenario};
use trace::{Logs, Time};

use self::band::{Band, Reading, Stretch, over_time};
pub use self::fit::{Episode, Fit, Grade, Headcount, Pair, Peak};
use crate::Run;

/// The step of the readings where there are too few to tell.
const USUAL_STEP: Time = Time::from_secs(30);
/// Timers alone move a join or an eviction by some seconds.
const LEAST_TOLERANCE: Time = Time::from_secs(10);

impl Fit {
    /// The fit of the scenario as it was observed, which is that of `draft` less any what-if.
    pub fn as_observed(draft: &Draft, seed: u64) -> Option<Self> {
        Run::new(&draft.as_observed()?, seed, Detail::Summary).ok()?.observed
    }
}

/// What was observed up to the end of a run.
pub(crate) struct Yardstick<'a> {
    observed: &'a Observed,
    band: Band<'a>,
    curve: Vec<Reading>,
    stretches: Vec<Stretch>,
    /// Where the observation ends.
    end: Time,
}

/// A run's committed lag at the observed moments.
struct Simulated {
    curve: Vec<Reading>,
    stretches: Vec<Stretch>,
}

impl<'a> Yardstick<'a> {
    pub fn new(scenario: &'a Scenario, logs: &'a Logs) -> Option<Self> {
        let observed = scenario.observed.as_ref()?;
        let lag = &observed.committed_lag[..observed.committed_lag.partition_point(|one| one.0 <= scenario.duration)];
        let band = Band::new(scenario, logs, lag);
        let curve = Vec::from_iter(lag.iter().map(|&(at, lag)| band.reading(at, lag)));
        Some(Self { observed, stretches: band.stretches(&curve), band, curve, end: observed.end(scenario.duration) })
    }

    /// When a run's lag is to be read: at the observed moments, and in the wide gaps after the worst episode, as a run
    /// that recovers a little later would otherwise seem to take the whole gap.
    pub fn moments(&self) -> Vec<Time> {
        let observed = self.curve.iter().map(|one| one.at);
        let Some(&Stretch { until, back: Some((_, step)), .. }) = self.worst() else { return observed.collect() };
        let is_in_gap = |&at: &Time| {
            let next = self.curve.partition_point(|one| one.at < at);
            self.curve[next].at - self.curve[next - 1].at > step * 2
        };
        let later = successors(Some(1), |steps| Some(steps + 1 + steps / 20)).map(|steps| until + step * steps);
        let last = self.curve[self.curve.len() - 1].at;
        observed.merge(later.take_while(|&at| at < last).filter(is_in_gap)).dedup().collect()
    }

    /// `lag` is at [`Yardstick::moments`], and `sizes` has each change of the group's size.
    pub fn judge(&self, lag: &[(Time, f64)], sizes: &[(Time, u32)]) -> Fit {
        let all = Vec::from_iter(lag.iter().map(|&(at, lag)| self.band.reading(at, lag.round())));
        let curve = Vec::from_iter(all.iter().filter(|one| self.reading_at(one.at).is_some()).copied());
        let simulated = Simulated { stretches: self.band.stretches(&curve), curve };
        let worst = self.worst();
        let judged = worst.map(|worst| self.episode(worst, &simulated, &all));

        let is_other = |one: &&Stretch| one.is_episode && worst.is_none_or(|worst| worst.peak.at != one.peak.at);
        let missed = self.stretches.iter().filter(is_other).map(|one| (one, self.peaks(one, &simulated)));
        let is_unseen =
            |one: &&Stretch| one.is_episode && !meeting(&self.stretches, one).iter().any(|it| it.is_episode);
        let beside = |one: &Stretch| Pair::rounded(highest(&self.curve, one.start, one.until), one.peak.lag);
        let unobserved = self.far_off(simulated.stretches.iter().filter(is_unseen).map(|one| (one, beside(one))));

        let step = self.curve.windows(2).map(|pair| pair[1].at - pair[0].at).min().unwrap_or(USUAL_STEP);
        let members = members::disagreement(&self.observed.members, sizes, self.end, (step * 2).max(LEAST_TOLERANCE));
        let usual = self.usual_lag(&simulated);
        let mut fit = Fit {
            grade: judged.map_or(usual.map_or(Grade::Unconfirmed, |(_, grade)| grade), |(_, grade)| grade),
            usual_lag: usual.map(|(lag, _)| lag),
            episode: judged.map(|(episode, _)| episode),
            missed: self.far_off(missed),
            unobserved,
            members,
        };
        fit.grade = if self.observed.what_if { Grade::WhatIf } else { fit.grade.max(grade_of_the_rest(&fit)) };
        fit
    }

    fn reading_at(&self, at: Time) -> Option<&Reading> {
        self.curve.binary_search_by_key(&at, |one| one.at).ok().map(|index| &self.curve[index])
    }

    /// The episode with the highest peak.
    fn worst(&self) -> Option<&Stretch> {
        self.stretches.iter().rev().filter(|one| one.is_episode).max_by(|a, b| a.peak.lag.total_cmp(&b.peak.lag))
    }

    /// The simulated episode may begin before the observed one, and end after it.
    fn peaks(&self, episode: &Stretch, simulated: &Simulated) -> Pair<i64> {
        let own = meeting(&simulated.stretches, episode).iter().map(|one| one.peak.lag);
        Pair::rounded(episode.peak.lag, own.fold(highest(&simulated.curve, episode.start, episode.until), f64::max))
    }

    /// `all` has the run's lag in the gaps too.
    fn episode(&self, worst: &Stretch, simulated: &Simulated, all: &[Reading]) -> (Episode, Grade) {
        let own = match meeting(&simulated.stretches, worst).last() {
            Some(own) if own.until > worst.until => meeting(&self.band.stretches(all), worst).last().copied(),
            own => own.copied(),
        };
        let taken = |one: &Stretch| one.back.map(|(at, _)| (at - worst.start).ms().max(0));
        let recovery_ms = Pair { observed: taken(worst), simulated: own.as_ref().map_or(Some(0), taken) };
        let (last, own_last) = (self.curve[self.curve.len() - 1], simulated.curve[simulated.curve.len() - 1]);
        let last_step = last.at - self.curve[self.curve.len().saturating_sub(2)].at;
        let step_ms = worst.back.map_or(last_step, |(_, step)| step).ms();

        // A curve that has not recovered has taken at least until the last reading.
        let so_far = (last.at - worst.start).ms();
        let times = Pair {
            observed: recovery_ms.observed.unwrap_or(so_far),
            simulated: recovery_ms.simulated.unwrap_or(so_far),
        };
        let recovery_error = if times.difference().abs() <= step_ms { 0 } else { times.error_percent() };
        let (peak_lag, last_lag) = (self.peaks(worst, simulated), Pair::rounded(last.lag, own_last.lag));
        let both_recover = recovery_ms.observed.is_some() && recovery_ms.simulated.is_some();
        let last_error = if both_recover { 0 } else { last_lag.percent_of(peak_lag.observed) };

        let is_check = !self.observed.what_if;
        let episode = Episode {
            start_ms: worst.start.ms(),
            peak_lag,
            peak_error_percent: is_check.then_some(peak_lag.error_percent()),
            recovery_ms,
            recovery_error_percent: (is_check && both_recover).then_some(recovery_error),
            step_ms,
            last_lag,
        };
        (
            episode,
            [peak_lag.error_percent(), recovery_error, last_error]
                .map(Grade::of)
                .into_iter()
                .fold(Grade::Close, Ord::max),
        )
    }

    /// In a small episode, the moment of a commit alone can make a large error.
    fn far_off<'s>(&self, episodes: impl Iterator<Item = (&'s Stretch, Pair<i64>)>) -> Vec<Peak> {
        let is_far_off = |&(episode, peaks): &(&Stretch, Pair<i64>)| {
            Grade::of(peaks.error_percent()) == Grade::Poor && self.teeth(peaks, episode.peak.rate) > 0.5
        };
        let peaks =
            episodes.filter(is_far_off).map(|(episode, peak_lag)| Peak { at_ms: episode.peak.at.ms(), peak_lag });
        peaks.sorted_by_key(|one| Reverse(one.peak_lag.difference().abs())).collect()
    }

    fn teeth(&self, lag: Pair<i64>, rate: f64) -> f64 {
        lag.difference().abs() as f64 / self.band.tooth(rate)
    }

    /// With the grade that it gives where there is no episode. Within half a tooth, a difference tells nothing.
    fn usual_lag(&self, simulated: &Simulated) -> Option<(Pair<i64>, Grade)> {
        let is_quiet = self.worst().is_none();
        let is_calm = |one: &Reading| is_quiet || self.reading_at(one.at).is_some_and(|seen| seen.lag <= seen.top);
        let median = |curve, value: fn(&Reading) -> f64| over_time(curve, 0.5, |one| is_calm(one).then(|| value(one)));
        let lag = Pair::rounded(median(&self.curve, |one| one.lag)?, median(&simulated.curve, |one| one.lag)?);
        let most = match self.teeth(lag, median(&self.curve, |one| one.rate)?) {
            ..=0.5 => Grade::Unconfirmed,
            ..=1.0 => Grade::Rough,
            _ => Grade::Poor,
        };
        Some((lag, Grade::of(lag.error_percent()).clamp(Grade::Unconfirmed, most)))
    }
}

/// A fit is not close if anything else is wrong, and is poor if the run's worst episode never happened.
fn grade_of_the_rest(fit: &Fit) -> Grade {
    let observed_peak = fit.episode.map_or(0, |episode| episode.peak_lag.observed);
    if fit.unobserved.iter().any(|one| one.peak_lag.simulated > observed_peak) {
        Grade::Poor
    } else if fit.missed.is_empty() && fit.unobserved.is_empty() && fit.members.is_none() {
        Grade::Close
    } else {
        Grade::Rough
    }
}

/// Those of the stretches, which are in order, that share a moment with `other`.
fn meeting<'a>(stretches: &'a [Stretch], other: &Stretch) -> &'a [Stretch] {
    let later = &stretches[stretches.partition_point(|one| one.until < other.start)..];
    &later[..later.partition_point(|one| one.start <= other.until)]
}

fn highest(curve: &[Reading], from: Time, to: Time) -> f64 {
    let later = &curve[curve.partition_point(|one| one.at < from)..];
    later.iter().take_while(|one| one.at <= to).map(|one| one.lag).fold(0.0, f64::max)
}

//! The band that committed lag keeps to when nothing is wrong, and the stretches in which it is above that.
//!
//! Commits make a saw-tooth, which readings meet at any point, or always at the same one. So the band cannot be read
//! off the curve alone: it is the traffic of as long as a record usually waits for its commit.

use std::collections::BTreeSet;

use scenario::{Pool, Scenario};
use trace::{CommitMode, Logs, Time, TopicId};

const SECOND: Time = Time::from_secs(1);
/// For the fetch, the commit's way, and a tool that reads the two offsets one after the other.
const SLACK: Time = Time::from_ms(500);
/// Readings may show a longer usual wait than the settings do, but by no more than this. Beyond it lies a backlog.
const MOST_UNEXPLAINED: Time = Time::from_secs(10);
/// At a trickle, this many records and one for each member can wait by chance.
const FEW_RECORDS: f64 = 10.0;

pub struct Band<'a> {
    logs: &'a Logs,
    topics: BTreeSet<TopicId>,
    /// The longest that the settings let a record wait for its commit.
    commit_wait: Time,
    wait: Time,
    floor: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub at: Time,
    pub lag: f64,
    /// The traffic, and the top of the band.
    pub rate: f64,
    pub top: f64,
}

/// A time in which lag was above the band, from the reading before it began to rise.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub start: Time,
    /// The first reading that is back in the band, or else the last of all.
    pub until: Time,
    /// When lag came back, and how far apart the two readings around that moment are.
    pub back: Option<(Time, Time)>,
    pub peak: Reading,
    /// It rose clear of the band.
    pub is_episode: bool,
}

impl<'a> Band<'a> {
    pub fn new(scenario: &Scenario, logs: &'a Logs, observed: &[(Time, f64)]) -> Self {
        let wait_of = |pool: &Pool| {
            let timer = match pool.config.commit {
                CommitMode::Auto => Some(pool.config.auto_commit_interval),
                _ => pool.counted_acks(&pool.config).map(|(_, longest)| longest),
            };
            let idle = pool.pace(&pool.config, scenario).normal_delay(0.0, 1.0);
            timer.filter(|&timer| timer < Time::NEVER).unwrap_or_default() + idle + SLACK
        };
        let commit_wait = scenario.pools.iter().map(wait_of).fold(SECOND, Time::max);
        let topics = scenario.pools.iter().flat_map(|pool| &pool.topics).copied().collect();
        let floor = FEW_RECORDS + f64::from(scenario.members());
        let band = Self { logs, topics, commit_wait, wait: commit_wait, floor };

        let readings = Vec::from_iter(observed.iter().map(|&(at, lag)| band.reading(at, lag)));
        let seconds = |one: &Reading| (one.rate > 0.0).then(|| (one.lag - floor) / one.rate);
        let calm = over_time(&readings, 0.25, seconds).unwrap_or(0.0).clamp(0.0, 1e9);
        Self { wait: Time::from_micros_f64(1.5e6 * calm).clamp(commit_wait, commit_wait + MOST_UNEXPLAINED), ..band }
    }

    pub fn reading(&self, at: Time, lag: f64) -> Reading {
        // After traffic has dropped, what came before still waits for its commit.
        let rate_of = |&topic: &TopicId| {
            let recent = self.logs.topic_records(topic, at) - self.logs.topic_records(topic, at - self.wait);
            self.logs.topic_rate(topic, at).max(recent / self.wait.secs_f64())
        };
        let rate: f64 = self.topics.iter().map(rate_of).sum();
        Reading { at, lag, rate, top: rate * self.wait.secs_f64() + self.floor }
    }

    /// How far the moment of a commit alone can move a reading.
    pub fn tooth(&self, rate: f64) -> f64 {
        rate * self.commit_wait.secs_f64() + self.floor
    }

    pub fn stretches(&self, curve: &[Reading]) -> Vec<Stretch> {
        // At the end of an episode the teeth dip into the band and out again.
        let mut spans: Vec<(usize, usize)> = Vec::new();
        for index in (0..curve.len()).filter(|&index| curve[index].lag > curve[index].top) {
            match spans.last_mut() {
                Some((_, last)) if *last + 1 == index || curve[index].at - curve[*last].at <= self.wait * 3 => {
                    *last = index
                }
                _ => spans.push((index, index)),
            }
        }
        let stretch = |(first, last): (usize, usize)| {
            let (above, after) = (&curve[first..=last], curve.get(last + 1));
            let peak = *above.iter().rev().max_by(|a, b| a.lag.total_cmp(&b.lag)).expect("a span has a reading");
            Stretch {
                start: curve[start_of_rise(curve, first)].at,
                until: after.unwrap_or(&curve[last]).at,
                back: after.map(|after| (crossing(&curve[last], after), after.at - curve[last].at)),
                peak,
                is_episode: above.iter().any(|one| one.lag > one.top + one.rate.max(one.top / 4.0)),
            }
        };
        spans.into_iter().map(stretch).collect()
    }
}

/// Lag climbs through the band before it leaves it. A much wider gap between readings is no part of that climb.
fn start_of_rise(curve: &[Reading], first_above: usize) -> usize {
    let mut start = first_above.saturating_sub(1);
    let step = curve[first_above].at - curve[start].at;
    while let [.., before, now] = &curve[..=start]
        && now.lag - before.lag > now.top / 20.0
        && now.at - before.at <= step * 2
    {
        start -= 1;
    }
    start
}

fn crossing(above: &Reading, within: &Reading) -> Time {
    let (over, under) = (above.lag - above.top, within.top - within.lag);
    above.at + Time::from_micros_f64((within.at - above.at).micros_f64() * over / (over + under))
}

/// The value that is not exceeded for this share of the time. Readings may be denser in an incident, so each counts
/// for the time around it.
pub fn over_time(curve: &[Reading], share: f64, value: impl Fn(&Reading) -> Option<f64>) -> Option<f64> {
    let around = |index: usize| curve[(index + 1).min(curve.len() - 1)].at - curve[index.saturating_sub(1)].at;
    let weighted = curve.iter().enumerate().filter_map(|(index, one)| Some((value(one)?, around(index).micros_f64())));
    let mut values = Vec::from_iter(weighted);
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = share * values.iter().map(|&(_, time)| time).sum::<f64>();
    let reached = values.into_iter().find(|&(_, time)| {
        left -= time;
        left <= 0.0
    });
    reached.map(|(value, _)| value)
}

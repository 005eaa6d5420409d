//! What records cost. A batch's total is one draw, and only the slow records are drawn one by one.

use std::cell::Cell;

use rand::RngExt;
use scenario::{Distribution, Errors, Moments, Pool, Retry, Scenario};
use trace::{CommitMode, Heartbeats, Logs, Stream, Time};

/// Up to this many records are drawn singly, since so few do not add up to a smooth shape.
const FEW: i64 = 4;
/// A run's slowest records set its extremes, so this many are rare, and two more for each member.
const SLOWEST: f64 = 16.0;
/// No sample of polls holds enough of this share of the records. They are rare too if they are over
/// [`HEAVY_TAIL`] of the work, as what queues behind them then moves the 99th percentile of delays.
const UNSAMPLED: f64 = 1e-4;
const HEAVY_TAIL: f64 = 0.01;
/// Failures that are rarer than this share of records, or fewer in a run, are played more quickly than sampled.
const COMMON_FAILURES: f64 = 5e-4;
const MANY_FAILURES: f64 = 64.0;
/// The share of a random `batch_time` that counts as slow.
const SLOW_BATCHES: f64 = 0.05;

/// A pool's `process_time`, split into ordinary records and slow ones. The slowest are rare, and are never skipped.
#[derive(Clone, Copy, Debug)]
pub struct CostModel {
    distribution: Distribution,
    /// A record that costs more than this is slow. The tail has to survive: it is what gets members evicted.
    threshold: f64,
    slow_share: f64,
    rare_share: f64,
    body: Moments,
    /// Of all records but the rare ones.
    common: Moments,
    /// With its mean.
    batch_time: (Distribution, f64),
    /// What else holds a batch up by chance: `batch_time`, or failing that the network of a synchronous commit.
    pub wait: Distribution,
    /// `call_timeout`.
    limit: f64,
    /// The most that chance makes of a common record, a `batch_time` and a commit, and of 999 in 1,000. Zero with no chance.
    pub worst: f64,
    pub usual: f64,
    pub failures: Failures,
    /// What a sampled failure costs.
    pub retries: f64,
}

/// What skipping makes of the records of `errors.rate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failures {
    /// They take no longer than other records, and need only be counted.
    Free,
    /// They are routine and many, so a sample of polls has some.
    Sampled,
    Played,
}

impl Failures {
    fn of(pool: &Pool, records: f64) -> Self {
        let Errors { rate, attempts, retry, .. } = pool.errors;
        match pool.fails_routinely() {
            true if attempts == 1 && retry != Retry::Seek => Self::Free,
            true if rate >= COMMON_FAILURES && rate * records > MANY_FAILURES => Self::Sampled,
            _ => Self::Played,
        }
    }
}

impl CostModel {
    pub fn new(pool: &Pool, scenario: &Scenario, logs: &Logs) -> Self {
        let (distribution, limit) = (pool.process_time, pool.call_timeout.unwrap_or(Time::NEVER).micros_f64());
        let random = |of: Distribution, share: f64| of.constant().map_or_else(|| of.quantile(share), |_| 0.0);
        let commits = if pool.config.commit == CommitMode::Sync { 2.0 } else { 0.0 };
        let of_batch = |share: f64| random(pool.batch_time, share) + commits * random(scenario.latency, share);
        let cost = distribution.constant().unwrap_or(0.0).min(limit);
        let body = Moments { mean: cost, variance: 0.0 };
        let of_topic = |&topic| logs.topic_records(topic, scenario.duration) + logs.plan(topic).backlog as f64;
        let records = pool.topics.iter().map(of_topic).sum::<f64>();
        let failures = Failures::of(pool, records);
        let retries = if failures == Failures::Sampled { pool.time_to_give_up(scenario).max(1.0) } else { 0.0 };
        let constant = Self {
            distribution: Distribution::Constant(cost),
            threshold: cost,
            slow_share: 0.0,
            rare_share: 0.0,
            body,
            common: body,
            wait: if commits > 0.0 && pool.batch_time.constant().is_some() {
                scenario.latency
            } else {
                pool.batch_time
            },
            batch_time: (pool.batch_time, pool.batch_time.mean()),
            limit,
            worst: of_batch(1.0 - 1e-9) + retries,
            usual: of_batch(0.999) + random(distribution, 0.999) + retries,
            failures,
            retries,
        };
        if distribution.constant().is_some() {
            return constant;
        }
        let threshold = distribution.quantile(0.99).max(scenario.resolution.micros_f64()).min(limit);
        let rare = if scenario.resolution > Time::ZERO {
            rare_cost(pool, scenario, records).max(threshold)
        } else {
            f64::INFINITY
        };
        Self {
            distribution,
            threshold,
            slow_share: 1.0 - distribution.cdf(threshold),
            rare_share: 1.0 - distribution.cdf(rare),
            body: distribution.below(threshold),
            common: if rare < limit { distribution.below(rare) } else { distribution.capped(limit) },
            worst: constant.worst + rare.min(limit),
            ..constant
        }
    }
}

/// A record that costs more than this is rare. That includes all that come near to getting a member evicted.
fn rare_cost(pool: &Pool, scenario: &Scenario, records: f64) -> f64 {
    let costs = pool.process_time;
    let slowest = costs.quantile(1.0 - ((SLOWEST + 2.0 * f64::from(pool.members())) / records).min(0.01));
    let unsampled = costs.quantile(1.0 - UNSAMPLED).max(scenario.resolution.micros_f64());
    let is_heavy = costs.below(unsampled).mean < costs.mean() * (1.0 - HEAVY_TAIL);
    let harmless = longest_harmless_batch(pool, &pool.config).micros_f64() / 2.0;
    slowest.min(harmless).min(if is_heavy { unsampled } else { f64::INFINITY })
}

/// Half of the shortest timeout that a batch can run out, as Java's KIP-848 consumer may count only every second poll.
pub fn longest_harmless_batch(pool: &Pool, config: &trace::ConsumerConfig) -> Time {
    let liveness = pool.kubernetes.as_ref().and_then(|kubernetes| kubernetes.liveness);
    let session = (config.policies.membership.heartbeats != Heartbeats::Background).then_some(config.session_timeout);
    liveness.into_iter().chain(session).fold(config.max_poll_interval, Time::min) / 2
}

#[derive(Debug)]
pub struct Costs {
    pub model: CostModel,
    /// The product of the `slow` events in force.
    pub factor: f64,
    /// How many records come before the next slow one.
    until_slow: i64,
    /// And before the next rare one, once skipping has asked. Until then rare ones come among the slow, so that what
    /// is played does not depend on the length of the run.
    until_rare: i64,
    is_rare_fixed: Cell<bool>,
    /// The records so far, and how many microseconds more than their mean the draws have come to.
    pub records: i64,
    pub excess: f64,
    /// The rare, poison, blocked and unusually failing records so far.
    pub surprises: u32,
    /// The quantile of the next slow record or batch among its kind, if it has been chosen.
    pub next_slow: Option<f64>,
    pub stream: Stream,
}

impl Costs {
    pub fn new(model: CostModel, mut stream: Stream) -> Self {
        let [until_slow, until_rare] = [model.slow_share, model.rare_share].map(|share| gap(share, &mut stream));
        Self {
            model,
            factor: 1.0,
            until_slow,
            until_rare,
            is_rare_fixed: Cell::new(false),
            records: 0,
            excess: 0.0,
            surprises: 0,
            next_slow: None,
            stream,
        }
    }

    /// Of an ordinary record, in microseconds.
    pub fn mean(&self) -> f64 {
        (self.model.body.mean * self.factor).min(self.model.limit)
    }

    /// The most that an ordinary record costs, in microseconds.
    pub fn ceiling(&self) -> f64 {
        (self.model.threshold * self.factor).min(self.model.limit)
    }

    /// How many ordinary records come before the next slow one.
    pub fn ordinary_left(&self) -> i64 {
        if self.is_rare_fixed.get() { self.until_slow.min(self.until_rare) } else { self.until_slow }
    }

    /// Fixes how many records come before the next rare one.
    pub fn until_rare(&self) -> i64 {
        self.is_rare_fixed.set(true);
        self.until_rare
    }

    /// The total for this many ordinary records.
    pub fn ordinary(&mut self, records: i64) -> Time {
        let CostModel { distribution, threshold, body, .. } = self.model;
        self.until_slow -= records;
        if body.variance == 0.0 {
            return self.spend(records, self.mean() * records as f64);
        }
        let total = if records <= FEW {
            let stream = &mut self.stream;
            std::iter::repeat_with(|| distribution.draw(stream))
                .filter(|&cost| cost <= threshold)
                .take(records as usize)
                .sum()
        } else {
            total(body, records, &mut self.stream)
        };
        self.spend(records, (total * self.factor).min(self.ceiling() * records as f64))
    }

    pub fn slow(&mut self) -> Time {
        let CostModel { distribution, slow_share, rare_share, limit, .. } = self.model;
        let is_due = self.is_rare_fixed.get() && self.until_rare == 0;
        let draw = 1.0 - self.next_slow.take_if(|_| !is_due).unwrap_or_else(|| self.stream.random());
        let (share, left) =
            if is_due { (rare_share, &mut self.until_rare) } else { (slow_share, &mut self.until_slow) };
        *left = gap(share, &mut self.stream);
        self.is_rare_fixed.update(|is_fixed| is_fixed && !is_due);
        if share * draw <= rare_share {
            if self.is_rare_fixed.get() {
                return self.spend(1, self.mean());
            }
            self.surprises += 1;
        }
        self.spend(1, (distribution.quantile(1.0 - share * draw) * self.factor).min(limit))
    }

    fn spend(&mut self, records: i64, cost: f64) -> Time {
        let CostModel { slow_share, rare_share, body, common, limit, .. } = self.model;
        let share = slow_share - rare_share;
        let of_slow = ((common.mean - (1.0 - share) * body.mean) * self.factor).min(share * limit);
        self.skip(records, cost - ((1.0 - share) * self.mean() + of_slow) * records as f64);
        Time::from_micros_f64(cost)
    }

    /// Counts common records whose time, and its `excess` over their mean, is accounted for elsewhere.
    pub fn skip(&mut self, records: i64, excess: f64) {
        if self.is_rare_fixed.get() {
            self.until_rare = (self.until_rare - records).max(0);
        }
        (self.records, self.excess) = (self.records + records, self.excess + excess);
    }

    /// Draws how much more than their mean this many common records take, for each of them.
    pub fn draw_excess(&mut self, records: i64) -> f64 {
        let common = self.model.common;
        if common.variance == 0.0 {
            return 0.0;
        }
        let each = total(common, records, &mut self.stream) / records as f64;
        (each * self.factor).min(self.model.limit) - (common.mean * self.factor).min(self.model.limit)
    }

    /// Where chance holds batches up: how many of a run's `batches` come before one of the slowest, and what that one takes.
    pub fn draw_rare_batch(&mut self, batches: f64) -> Option<(i64, Time)> {
        let (distribution, share) = (self.model.wait, (SLOWEST / batches).min(SLOW_BATCHES));
        distribution.constant().is_none().then(|| {
            let length = distribution.quantile(1.0 - share * (1.0 - self.stream.random::<f64>())) * self.factor;
            (gap(share, &mut self.stream), Time::from_micros_f64(length))
        })
    }

    pub fn batch_time(&mut self) -> Time {
        let distribution = self.model.batch_time.0;
        let is_sampled = self.next_slow.is_some() && distribution.constant().is_none();
        let drawn = match is_sampled.then(|| self.stream.random::<f64>()) {
            Some(share) if share < 1.0 - SLOW_BATCHES => distribution.quantile(share),
            Some(_) => distribution.quantile(1.0 - SLOW_BATCHES * self.next_slow.take().unwrap_or(1.0)),
            None => distribution.draw(&mut self.stream),
        };
        self.excess += (drawn - self.model.batch_time.1) * self.factor;
        Time::from_micros_f64(drawn * self.factor)
    }
}

/// Draws a sum from the log-normal with its mean and variance (Fenton and Wilkinson).
fn total(each: Moments, records: i64, stream: &mut Stream) -> f64 {
    let mean = each.mean * records as f64;
    let spread = libm::log1p(each.variance * records as f64 / (mean * mean));
    Distribution::LogNormal { mu: libm::log(mean) - spread / 2.0, sigma: libm::sqrt(spread) }.draw(stream)
}

/// The gap between records that make up this share is geometric.
pub fn gap(share: f64, stream: &mut Stream) -> i64 {
    if share > 0.0 { (libm::log1p(-stream.random::<f64>()) / libm::log1p(-share)) as i64 } else { i64::MAX }
}

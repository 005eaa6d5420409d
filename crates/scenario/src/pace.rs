//! A pool's costs together with those of the network and the broker.

use trace::{CommitMode, ConsumerConfig, Pace, Time, WaitsForApp};

use crate::{Pool, Retry, Scenario, Then, UNLIMITED};

impl Pool {
    /// How fast a member works under `config`, which is the pool's own or a rollout's.
    pub fn pace(&self, config: &ConsumerConfig, scenario: &Scenario) -> Pace {
        let cost = match self.call_timeout {
            Some(limit) => self.process_time.capped(limit.micros_f64()),
            None => self.process_time.below(f64::INFINITY),
        };
        let round_trip = 2.0 * scenario.latency.mean();
        let commit =
            if config.commit == CommitMode::Sync { round_trip + scenario.broker.log_write.micros_f64() } else { 0.0 };
        let batches =
            self.counted_acks(config).map_or(1.0, |(count, _)| count as f64 / f64::from(config.max_poll_records));
        let (commit_per_record, commit_per_batch) =
            if self.commit_each_record { (commit, 0.0) } else { (0.0, commit / batches.ceil()) };
        // One that stalls for good or ends the process is no part of the pace.
        let is_passed = self.errors.rate > 0.0 && self.errors.then == Then::Skip && self.errors.attempts < UNLIMITED;
        let (share, retries) = if is_passed { (self.errors.rate, self.time_to_give_up(scenario)) } else { (0.0, 0.0) };
        let per_record = cost.mean + commit_per_record + share * retries;
        let variance = cost.variance + share * (1.0 - share) * retries * retries;
        let filling = if config.fetch_min_bytes > 1 { config.fetch_max_wait } else { Time::ZERO };
        let open_transaction = if config.read_committed { self.transaction_interval } else { Time::ZERO };
        Pace {
            per_record,
            variability: if per_record > 0.0 { variance / (per_record * per_record) } else { 0.0 },
            per_batch: self.batch_time.mean() + commit_per_batch + self.idle_time(config, Time::ZERO).micros_f64(),
            max_batch: config.max_poll_records,
            handlers: self.workers.max(1),
            handler_per_partition: config.policies.fetch.handler_per_partition,
            reads_in_callbacks: config.policies.membership.waits_for_app == WaitsForApp::Nothing,
            round_trip,
            held_back: (filling + open_transaction).micros_f64(),
            slowdown: 1.0,
        }
    }

    /// What the retries of a record that fails every attempt take on average, in microseconds.
    pub fn time_to_give_up(&self, scenario: &Scenario) -> f64 {
        let fetch = if self.errors.retry == Retry::Seek { 2.0 * scenario.latency.mean() } else { 0.0 };
        f64::from(self.errors.attempts - 1) * (self.process_time.mean() + fetch) + self.total_backoff().micros_f64()
    }
}

//! A pool's costs together with those of the network and the broker.

use trace::{CommitMode, ConsumerConfig, Pace, Time};

use crate::{Pool, Scenario};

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
        let (commit_per_record, commit_per_batch) = if self.commit_each_record { (commit, 0.0) } else { (0.0, commit) };
        let per_record = cost.mean + commit_per_record;
        let filling = if config.fetch_min_bytes > 1 { config.fetch_max_wait } else { Time::ZERO };
        let open_transaction = if config.read_committed { self.transaction_interval } else { Time::ZERO };
        Pace {
            per_record,
            variability: if per_record > 0.0 { cost.variance / (per_record * per_record) } else { 0.0 },
            per_batch: self.batch_time.mean() + commit_per_batch,
            max_batch: config.max_poll_records,
            handlers: self.workers.max(1),
            handler_per_partition: config.policies.fetch.handler_per_partition,
            round_trip,
            held_back: (filling + open_transaction).micros_f64(),
            slowdown: 1.0,
        }
    }
}

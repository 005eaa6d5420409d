use scenario::{Scenario, Start};
use trace::{CommitMode, PoolId, Time};

use crate::host::Host;
use crate::run::most_processes;
use crate::traffic::{LINGER_MS, peak_rate};

// What two cores carry with time to spare, over all the runs on a cluster.
const BYTES_A_SECOND: f64 = 25e6;
const FETCHES_A_SECOND: f64 = 2_000.0;
/// A commit after each batch is written, copied and read back, which costs about as much as this many fetches.
const FETCHES_A_COMMIT: f64 = 2.0;
const RECORDS: f64 = 4e6;
const BYTES: f64 = 2e9;
/// A stable start's backlog is produced in one go at t = 0.
const SUDDEN_RECORDS: f64 = 2_000.0;
pub const BROKERS: u32 = 5;
pub const MEMBERS: u32 = 250;
pub const PARTITIONS: u32 = 2_000;

/// What one run asks of the machine.
pub struct Load {
    /// The run's traffic, as a share of what the machine carries.
    pub traffic: f64,
    fetches_a_second: f64,
    pub members: u32,
    pub partitions: u32,
}

impl Load {
    pub fn of(scenario: &Scenario) -> Self {
        let logs = scenario.logs(scenario.seed);
        let host_rates = scenario.pools.iter().map(|pool| Host::of(pool.client).records_a_second);
        let pools = (0..).map(PoolId).zip(&scenario.pools);
        let members: u32 = pools.map(|(id, pool)| most_processes(scenario, id) * pool.consumers_per_pod()).sum();
        let (mut rate, mut byte_rate, mut records, mut bytes, mut sudden) = (0.0, 0.0, 0.0, 0.0, 0.0);
        for topic in logs.topics() {
            let plan = logs.plan(topic);
            let all = plan.backlog as f64 + logs.topic_records(topic, scenario.duration + Time::from_secs(10));
            rate += peak_rate(plan);
            byte_rate += peak_rate(plan) * plan.record_size as f64;
            records += all;
            bytes += all * plan.record_size as f64;
            sudden += if scenario.start == Start::Stable { plan.backlog as f64 } else { 0.0 };
        }
        let shares = [
            rate / host_rates.fold(f64::INFINITY, f64::min),
            byte_rate / BYTES_A_SECOND,
            records / RECORDS,
            bytes / BYTES,
            sudden / SUDDEN_RECORDS,
        ];
        let connections = f64::from(members * scenario.broker.count);
        let commits_batches = scenario.settings().any(|(_, config, _)| config.commit != CommitMode::Auto);
        let cost_of_batch = if commits_batches { 1.0 + FETCHES_A_COMMIT } else { 1.0 };
        Self {
            traffic: shares.into_iter().fold(0.0, f64::max),
            fetches_a_second: cost_of_batch * rate.min(connections * 1e3 / f64::from(LINGER_MS)),
            members,
            partitions: logs.partitions().len() as u32,
        }
    }

    /// The run's share of the whole machine.
    pub fn share(&self) -> f64 {
        let members = f64::from(self.members) / f64::from(MEMBERS);
        let partitions = f64::from(self.partitions) / f64::from(PARTITIONS);
        // The hosts and the brokers share the cores.
        (self.traffic + self.fetches_a_second / FETCHES_A_SECOND).max(members).max(partitions)
    }
}

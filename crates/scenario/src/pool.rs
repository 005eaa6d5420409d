use trace::{CommitMode, ConsumerConfig, OnClose, Pace, Time, TopicId};

use crate::{Autoscale, Client, Distribution, Kubernetes, Property, Scenario};

/// `[consumers.NAME]`: consumers that run the same code with the same settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    pub name: String,
    /// Members, or on Kubernetes pods, at t = 0.
    pub count: u32,
    /// In order.
    pub topics: Vec<TopicId>,
    /// The longest `transaction_interval` among those topics, or zero.
    pub transaction_interval: Time,
    pub client: Client,
    pub config: ConsumerConfig,
    /// The same settings under the client's own names.
    pub properties: Vec<Property>,
    pub usage: Usage,
    pub process_time: Distribution,
    pub batch_time: Distribution,
    pub call_timeout: Option<Time>,
    /// Handlers behind the polling thread. With 0, the polling thread does the work.
    pub workers: u32,
    /// Polling pauses when this many records wait for a worker. At least 1 if there are workers.
    pub queue: u32,
    pub drain_timeout: Time,
    /// Spring's `RECORD` ack mode: [`CommitMode::Sync`] after each record rather than each batch.
    pub commit_each_record: bool,
    pub on_commit_failure: OnCommitFailure,
    pub on_assign: Distribution,
    pub on_revoke: Distribution,
    pub on_assign_per_partition: Distribution,
    pub on_revoke_per_partition: Distribution,
    pub startup_time: Distribution,
    pub shutdown_time: Distribution,
    pub poll_timeout: Time,
    /// Also present for a pool with `autoscale` or a `rollout`.
    pub kubernetes: Option<Kubernetes>,
    pub autoscale: Option<Autoscale>,
}

/// How the application uses its client, beyond properties. [`Pool::config`] already reflects all this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// `None` goes by `enable.auto.commit`.
    pub commit: Option<CommitMode>,
    pub on_close: OnClose,
    pub ack_mode: AckMode,
    pub ack_time: Time,
    /// The count that a librdkafka application passes to a batch call.
    pub batch_size: Option<u32>,
    pub rebalance_callback: bool,
    pub block_rebalance_on_poll: bool,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            commit: None,
            on_close: OnClose::Default,
            ack_mode: AckMode::Batch,
            ack_time: Time::from_secs(5),
            batch_size: None,
            rebalance_callback: true,
            block_rebalance_on_poll: false,
        }
    }
}

/// When Spring's container commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AckMode {
    Batch,
    Record,
    Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnCommitFailure {
    Continue,
    Exit,
}

impl Pool {
    pub fn consumers_per_pod(&self) -> u32 {
        self.kubernetes.as_ref().map_or(1, |kubernetes| kubernetes.consumers_per_pod)
    }

    /// Consumers at t = 0.
    pub fn members(&self) -> u32 {
        self.count * self.consumers_per_pod()
    }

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
            lanes: self.workers.max(1),
            lane_per_partition: config.behaviour.lane_per_partition,
            round_trip,
            held_back: (filling + open_transaction).micros_f64(),
            slowdown: 1.0,
        }
    }
}

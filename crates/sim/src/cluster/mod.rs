//! The brokers, their logs and the network. Every group sees the same cluster, and no member changes it.

mod brokers;
mod network;
mod outages;

use std::collections::BTreeMap;
use std::sync::Arc;

use scenario::{Action, Leadership, Occurrence, Scenario, Start};
use trace::{BrokerConfig, ConsumerConfig, Logs, Offset, OffsetRange, PartitionId, Time};

pub use self::brokers::Brokers;
pub use self::network::Network;
use self::outages::Outages;

pub struct Cluster<'a> {
    pub logs: &'a Arc<Logs>,
    pub config: &'a BrokerConfig,
    /// One way, on average.
    pub latency: Time,
    /// Java orders partitions by a hash of the topic's name. This stands for it, and changes with the seed.
    pub topic_hash: u32,
    /// Records were produced and read before t = 0.
    has_past: bool,
    pub outages: Outages,
    /// What each poison record costs. One with no cost of its own fails.
    poisons: BTreeMap<(PartitionId, Offset), Option<Time>>,
}

impl<'a> Cluster<'a> {
    pub fn new(
        scenario: &'a Scenario,
        logs: &'a Arc<Logs>,
        seed: u64,
        timetable: &[Occurrence],
        leadership: &Leadership,
    ) -> Self {
        // Each `poison` event takes the next record that no earlier one has.
        let mut poisons = BTreeMap::new();
        for occurrence in timetable {
            if let Action::Poison { topic, partition, cost } = scenario.events[occurrence.event].action {
                let partition = logs.partition(topic, partition);
                let next = logs.end(partition, occurrence.at);
                let taken = poisons.range((partition, next)..(partition, Offset::MAX)).next_back();
                poisons.insert((partition, taken.map_or(next, |(&(_, last), _)| last + 1)), cost);
            }
        }
        let topic_hash = (seed.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32;
        let latency = Time::from_micros_f64(scenario.latency.mean());
        Self {
            logs,
            config: &scenario.broker,
            latency,
            topic_hash,
            has_past: scenario.start == Start::Stable,
            outages: Outages::new(&leadership.handovers),
            poisons,
        }
    }

    /// The partition leaders, as a consumer with these settings meets them.
    pub fn brokers<'c>(&'c self, config: &'c ConsumerConfig) -> Brokers<'c> {
        Brokers { logs: self.logs, cluster: self, config, latency: self.latency.max(Time(1)) }
    }

    pub fn has_poisons(&self) -> bool {
        !self.poisons.is_empty()
    }

    /// The offset and the cost of the first poison record in the range.
    pub fn first_poison(&self, OffsetRange { partition, from, to }: OffsetRange) -> Option<(Offset, Option<Time>)> {
        self.poisons.range((partition, from)..(partition, to)).next().map(|(&(_, offset), &cost)| (offset, cost))
    }
}

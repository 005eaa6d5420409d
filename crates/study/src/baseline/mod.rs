//! A member's load and its normal wait, measured by playing it alone with its share of the traffic.

pub(crate) mod cycles;
mod solo;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use measure::{Baseline, Share};
use scenario::Scenario;
use trace::{ConsumerConfig, Logs, PartitionId, PoolId, Time, TopicId};

use self::solo::{Solo, Traffic};

/// The baselines of one run's members.
pub struct Baselines<'a> {
    scenario: &'a Scenario,
    logs: &'a Logs,
    loads: RefCell<BTreeMap<Shape, f64>>,
    waits: RefCell<BTreeMap<Shape, Time>>,
}

/// Members with the same shape have the same baseline. Fractions are given by their bits.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    pool: PoolId,
    config: *const ConsumerConfig,
    slowdown: u64,
    leaders: u32,
    /// Each partition's topic and its share of that, in order.
    partitions: Vec<(TopicId, u64)>,
}

impl<'a> Baselines<'a> {
    pub fn new(scenario: &'a Scenario, logs: &'a Logs) -> Self {
        Self { scenario, logs, loads: RefCell::default(), waits: RefCell::default() }
    }

    fn shape(&self, share: Share) -> Shape {
        let (logs, pool, end) = (self.logs, share.pool, self.scenario.duration);
        let weighed = |&partition: &PartitionId| (logs.topic_of(partition), logs.share(partition, end).to_bits());
        let mut partitions: Vec<_> = share.partitions.iter().map(weighed).collect();
        partitions.sort_unstable();
        let mut leaders: Vec<u32> = share.partitions.iter().map(|&one| self.scenario.broker.leader_of(one)).collect();
        leaders.sort_unstable();
        leaders.dedup();
        let config = self.scenario.config_at(pool, share.started);
        Shape { pool, config, slowdown: share.slowdown.to_bits(), leaders: leaders.len() as u32, partitions }
    }

    fn solo(&self, share: Share, shape: &Shape) -> Solo {
        let config = self.scenario.config_at(share.pool, share.started);
        Solo::new(self.scenario, self.scenario.pool(share.pool), config, share.slowdown, shape.leaders)
    }

    /// What the member's partitions get at that moment.
    fn traffic(&self, shape: &Shape, at: Time) -> Vec<Traffic<'a>> {
        let of_topic = |held: &[(TopicId, u64)]| {
            let (topic, plan) = (held[0].0, self.logs.plan(held[0].0));
            let shares = held.iter().map(|&(_, share)| f64::from_bits(share)).collect();
            Traffic { plan, rate: self.logs.topic_rate(topic, at), shares }
        };
        shape.partitions.chunk_by(|a, b| a.0 == b.0).map(of_topic).filter(|traffic| traffic.held_rate() > 0.0).collect()
    }

    /// The moment of the heaviest traffic that the member would keep up with, if traffic changes.
    fn busiest_moment(&self, solo: &Solo, shape: &Shape) -> Option<Time> {
        let topics = shape.partitions.chunk_by(|a, b| a.0 == b.0).map(|held| self.logs.plan(held[0].0));
        let moments: BTreeSet<Time> = topics.flat_map(|plan| &plan.rates).map(|&(at, _)| at).collect();
        if moments.len() < 2 {
            return None;
        }
        let rate = |at: Time| self.traffic(shape, at).iter().map(Traffic::held_rate).sum::<f64>();
        let mut rates: Vec<(f64, Time)> = moments.into_iter().map(|at| (rate(at), at)).collect();
        rates.sort_by(|a, b| b.0.total_cmp(&a.0));
        let capacity = rates[0].0 / solo.load(&self.traffic(shape, rates[0].1));
        rates.into_iter().find(|&(rate, _)| rate < capacity).map(|(_, at)| at)
    }
}

impl Baseline for Baselines<'_> {
    fn load(&self, share: Share) -> f64 {
        let measured = |shape: &Shape| self.solo(share, shape).load(&self.traffic(shape, self.scenario.duration));
        *self.loads.borrow_mut().entry(self.shape(share)).or_insert_with_key(measured)
    }

    /// Batches grow with the traffic, and what the busiest hour makes records wait is normal too.
    fn wait(&self, share: Share) -> Time {
        *self.waits.borrow_mut().entry(self.shape(share)).or_insert_with_key(|shape| {
            let solo = self.solo(share, shape);
            let at = self.busiest_moment(&solo, shape).unwrap_or(self.scenario.duration);
            solo.wait(&self.traffic(shape, at))
        })
    }
}

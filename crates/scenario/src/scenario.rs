use std::sync::Arc;

use trace::{Alert, BrokerConfig, ConsumerConfig, PoolId, Setup, Time, TopicId};

use crate::{Action, Distribution, Event, Expectation, Named, Pool, Property};

/// A checked scenario, with every default filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Scenario {
    /// The stem of the file's name.
    pub name: String,
    /// Empty if the file has none.
    pub description: String,
    pub duration: Time,
    pub seed: u64,
    pub start: Start,
    pub resolution: Time,
    /// In order of name, so an index is a [`TopicId`].
    pub topics: Vec<Topic>,
    /// In the file's order, so an index is a [`PoolId`].
    pub pools: Vec<Pool>,
    pub pins: Vec<Pin>,
    pub broker: BrokerConfig,
    /// The broker's effective `group.*` properties.
    pub broker_properties: Vec<Property>,
    pub alert: Alert,
    /// One way.
    pub latency: Distribution,
    /// In the file's order.
    pub events: Vec<Event>,
    pub expect: Vec<Expectation>,
    /// `[goal]`, or else `[expect]`.
    pub goal: Vec<Expectation>,
    /// What the user should know about how the file was read, a sentence each.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// At t = 0 the group has long been formed, has committed and is caught up.
    Stable,
    /// The members start at t = 0.
    Cold,
}

/// A topic as it is before any event. [`Scenario::logs`] has the events folded in.
#[derive(Clone, Debug, PartialEq)]
pub struct Topic {
    pub name: String,
    pub partitions: u32,
    /// From when it gets how many records a second. The first entry is at t = 0; a plain `rate` has no other.
    pub rates: Vec<(Time, f64)>,
    pub weights: Vec<f64>,
    pub backlog: i64,
    pub record_size: u64,
    pub retention: Option<Time>,
    pub transaction_interval: Option<Time>,
}

impl Topic {
    /// The highest of its own rates, events aside.
    pub fn peak_rate(&self) -> f64 {
        self.rates.iter().map(|&(_, rate)| rate).fold(0.0, f64::max)
    }

    /// The share of its traffic that its busiest partition gets.
    pub fn heaviest_share(&self) -> f64 {
        let unweighted = f64::from(self.partitions) - self.weights.len() as f64;
        let heaviest = self.weights.iter().copied().fold(unweighted.clamp(0.0, 1.0), f64::max);
        heaviest / (self.weights.iter().sum::<f64>() + unweighted.max(0.0))
    }
}

/// `[members.NAME]`: the state of one member of a stable start, so that a real run can be replayed.
#[derive(Clone, Debug, PartialEq)]
pub struct Pin {
    pub name: String,
    pub pool: PoolId,
    pub first_heartbeat: Option<Time>,
    pub first_commit: Option<Time>,
    pub leader: bool,
    /// Topics and partition numbers, in order.
    pub holds: Option<Vec<(TopicId, u32)>>,
}

impl Scenario {
    pub fn topic(&self, id: TopicId) -> &Topic {
        &self.topics[id.index()]
    }

    pub fn pool(&self, id: PoolId) -> &Pool {
        &self.pools[id.index()]
    }

    /// The lines of `[goal]`. Empty where `[expect]` only stands in for it.
    pub fn own_goal(&self) -> &[Expectation] {
        if self.goal == self.expect { &[] } else { &self.goal }
    }

    /// Over all topics, at t = 0.
    pub fn partitions(&self) -> u32 {
        self.topics.iter().map(|topic| topic.partitions).sum()
    }

    /// Over all pools, at t = 0.
    pub fn members(&self) -> u32 {
        self.pools.iter().map(Pool::members).sum()
    }

    pub(crate) fn name_of<'a>(&'a self, named: &'a Named) -> &'a str {
        match named {
            Named::Pool(pool) => &self.pool(*pool).name,
            Named::Member(_, name) => name,
        }
    }

    /// For each pool, the highest count that the scenario can ask for.
    pub fn largest_counts(&self) -> Vec<u32> {
        let largest = |pool: &Pool| pool.count.max(pool.autoscale.as_ref().map_or(0, |autoscale| autoscale.max));
        let mut counts: Vec<u32> = self.pools.iter().map(largest).collect();
        for event in &self.events {
            if let Action::Scale { pool, count } = event.action {
                counts[pool.index()] = counts[pool.index()].max(count);
            }
        }
        counts
    }

    /// The settings of a pool's member that started then: the pool's own, or those of the last rollout before.
    pub fn config_at(&self, pool: PoolId, started: Time) -> &ConsumerConfig {
        let rollouts = self.events.iter().filter_map(|event| match &event.action {
            Action::Rollout { pool: own, config, .. } if *own == pool && event.at <= started => {
                Some((event.at, &**config))
            }
            _ => None,
        });
        rollouts.max_by_key(|&(at, _)| at).map_or(&self.pool(pool).config, |(_, config)| config)
    }

    /// What a [`trace::Sink`] must know before the first event.
    pub fn setup(&self, seed: u64) -> Setup {
        Setup {
            duration: self.duration,
            logs: Arc::new(self.logs(seed)),
            pools: self.pools.iter().map(|pool| pool.name.clone()).collect(),
            alert: self.alert,
        }
    }
}

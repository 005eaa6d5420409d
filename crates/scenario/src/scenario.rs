//! The scenario as a whole: the keys at the top of its file, `[alert]` and `[network]`.

use std::collections::BTreeSet;

use toml_edit::{ArrayOfTables, DocumentMut, Item};
use trace::{Alert, BrokerConfig, ConsumerConfig, PoolId, Time, TopicId};

use crate::error::printable;
use crate::format::{Format, choice, interval, nested, time, whole};
use crate::import::IMPORT;
use crate::kafka::BROKER;
use crate::keys::Shape;
use crate::observed::OBSERVED;
use crate::parameters::distribution;
use crate::pin::PIN;
use crate::pool::POOL;
use crate::rate_csv::RateFiles;
use crate::table::{custom, keys, section, table};
use crate::topic::TOPIC;
use crate::{
    Action, Distribution, DrillLimits, Event, Expectation, Observed, Pin, Pool, Property, Topic, assumed, event,
    expectation, limits, pool, write,
};

table! {
    /// A checked scenario, with every default filled in.
    pub struct Scenario {
        /// The stem of the file's name.
        name: String = String::new(),
        /// The topics in order of name, so an index is a [`TopicId`].
        topics: Vec<Topic> = Vec::new(),
        /// The pools in the file's order, so an index is a [`PoolId`].
        pools: Vec<Pool> = Vec::new(),
        pins: Vec<Pin> = Vec::new(),
        broker: BrokerConfig = BrokerConfig::default(),
        /// The broker's effective `group.*` properties.
        broker_properties: Vec<Property> = Vec::new(),
        /// The network's latency, one way.
        latency: Distribution = Distribution::Constant(500.0),
        /// The events in the file's order.
        events: Vec<Event> = Vec::new(),
        expect: Vec<Expectation> = Vec::new(),
        /// `[goal]`, or else `[expect]`.
        goal: Vec<Expectation> = Vec::new(),
        observed: Option<Observed> = None,
        /// What the user should know about how the file was read, a sentence each.
        notes: Vec<String> = Vec::new(),
    }
    static TOP: Table<Scenario> {
        /// One line on what the scenario shows.
        description: String = String::new() =>
            Format::new(Shape::Text, |node| node.text().map(printable), String::clone);
        /// Simulated time after t = 0.
        duration: Time = Time::ZERO => interval(), required("\"2m\" at the top of the file"), early();
        /// Decides timer phases and every other draw. Default 1.
        seed: u64 = 1 => whole(0..=u64::MAX);
        /// stable: the group has long been formed. cold: it starts at t = 0.
        start: Start = Start::Stable => choice(&[("stable", Start::Stable), ("cold", Start::Cold)]);
        /// Times may be this far off, as polls that are like those before them are skipped. Default 10ms.
        resolution: Time = Time::from_ms(10) => time();
        /// The paths of values that are guesses. run and drill say which of them the answer depends on.
        assumed: Vec<String> = Vec::new() => assumed::paths();
        /// Your own files, which every other table is laid over.
        import => section(Shape::Table(&IMPORT.keys), |_, _| None::<toml_edit::Table>);
        /// The topics, by name.
        topics => section(Shape::Named(&TOPIC.keys), |top, _| {
            write::named(top.topics.iter().map(|topic| (&topic.name, TOPIC.write(topic, &RateFiles::default()))))
        }), required("[topics.orders] with partitions = 12");
        /// Pools of consumers, by name. Members are NAME-0, NAME-1 and so on.
        consumers => section(Shape::Named(&POOL.keys), |top, _| {
            write::named(top.pools.iter().map(|pool| (&pool.name, POOL.write(pool, &top.topics))))
        }), required("[consumers.worker] with count = 3");
        /// Pins what chance decides about members, to replay a real run.
        members => section(Shape::Named(&PIN.keys), |top, _| {
            write::named(top.pins.iter().map(|pin| (&pin.name, PIN.write(pin, &top.topics))))
        });
        /// Consumer properties for all pools, under the client's own names.
        config => section(Shape::ConsumerProperties, |_, _| None::<toml_edit::Table>);
        /// The brokers and their group.* properties.
        broker => section(Shape::Broker(&BROKER.keys), |top, _| {
            let mut table = BROKER.write(&top.broker, &());
            table.extend(write::properties(&top.broker_properties));
            Some(table)
        });
        /// The lag alert whose firing time is reported.
        alert: Alert = DEFAULT_ALERT => nested(&ALERT, DEFAULT_ALERT);
        /// The network between clients and brokers.
        network => custom(
            Shape::Table(&NETWORK.keys),
            |top, table, _| table.only(&NETWORK.keys).and_then(|()| NETWORK.read(top, table, &())),
            |top, _| Some(NETWORK.write(top, &())),
        );
        /// What happens.
        events => section(Shape::List(&event::KEYS), |top, _| {
            Some(ArrayOfTables::from_iter(top.events.iter().map(|event| event.write(&top.topics, &top.pools))))
        });
        /// What this scenario gives. A miss exits with 1.
        expect => section(Shape::Expectations, |top, _| expectation::write_all(&top.expect, &[]));
        /// What is wanted instead, for tune and headroom.
        goal => section(Shape::Expectations, |top, _| expectation::write_all(&top.goal, &top.expect));
        /// Limits for every incident of drill, and in [drill.NAME] for one. A miss exits with 1.
        drill: DrillLimits = DrillLimits::default() =>
            Format::new(Shape::Expectations, DrillLimits::read, |limits| limits.write().map_or(Item::None, Item::from));
        /// What the real group did. run draws it over its own curves, and states the error.
        observed => section(Shape::Table(&OBSERVED.keys), |top, _| {
            Some(OBSERVED.write(top.observed.as_ref()?, &RateFiles::default()))
        });
    }
}

const DEFAULT_ALERT: Alert = Alert { lag: 10_000, lasting: Time::ZERO };

keys! {
    static ALERT: Table<Alert> {
        /// Committed lag above which it fires. Default 10000.
        lag => whole(0..=limits::RECORDS as i64).at(|alert| &mut alert.lag);
        /// How long lag must stay above that. Default 0s.
        for => time().at(|alert| &mut alert.lasting);
    }
}

keys! {
    static NETWORK: Table<Scenario> {
        /// One way. Default 500us.
        latency => distribution().at(|top| &mut top.latency);
        /// How long a client takes to connect to the coordinator.
        connect_time => time().at(|top| &mut top.broker.connect_time);
        /// How late a client's heartbeat timer fires.
        timer_slack => time().at(|top| &mut top.broker.timer_slack);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// At t = 0 the group has long been formed, has committed and is caught up.
    Stable,
    /// The members start at t = 0.
    Cold,
}

impl Scenario {
    /// The file that repeats this run by itself. It names no other file, and has no property that the model ignores.
    pub fn to_toml(&self) -> String {
        DocumentMut::from(TOP.write(self, &())).to_string()
    }

    pub fn topic(&self, id: TopicId) -> &Topic {
        &self.topics[id.index()]
    }

    pub fn pool(&self, id: PoolId) -> &Pool {
        &self.pools[id.index()]
    }

    pub fn pool_ids(&self) -> impl DoubleEndedIterator<Item = PoolId> + use<> {
        (0..self.pools.len() as u32).map(PoolId)
    }

    /// The pool that has the processes of this one: itself, unless it runs in another.
    pub fn host_of(&self, pool: PoolId) -> PoolId {
        self.pool(pool).runs_in.as_ref().map_or(pool, |host| host.pool)
    }

    /// The pools that have members in this one's processes, itself first.
    pub fn pools_in(&self, host: PoolId) -> impl Iterator<Item = PoolId> {
        [host].into_iter().chain(pool::guests(&self.pools, host))
    }

    /// The topics of each of a pool's KEDA triggers, in the order of [`crate::Autoscale::effective_triggers`].
    pub fn watched_topics(&self, host: PoolId) -> Vec<Vec<TopicId>> {
        let all = || self.pools_in(host).flat_map(|pool| &self.pool(pool).topics).copied().collect::<BTreeSet<_>>();
        let triggers = self.pool(host).autoscale.iter().flat_map(|scaler| scaler.effective_triggers());
        triggers.map(|trigger| trigger.topic.map_or_else(|| Vec::from_iter(all()), |topic| vec![topic])).collect()
    }

    /// The topics that a pool subscribes to at t = 0.
    pub fn topics_of<'a>(&'a self, pool: &'a Pool) -> impl Iterator<Item = &'a Topic> {
        pool.topics.iter().map(|&topic| self.topic(topic))
    }

    pub fn partitions_of(&self, pool: &Pool) -> u32 {
        self.topics_of(pool).map(|topic| topic.partitions).sum()
    }

    /// The settings that each rollout brings to its pool.
    pub fn rollouts(&self) -> impl Iterator<Item = (PoolId, &ConsumerConfig, &[Property])> {
        self.events.iter().flat_map(|event| event.action.new_settings())
    }

    /// The settings of every rollout, and then of every pool.
    pub fn settings(&self) -> impl Iterator<Item = (PoolId, &ConsumerConfig, &[Property])> {
        let own = self.pool_ids().zip(&self.pools).map(|(id, pool)| (id, &pool.config, &pool.properties[..]));
        self.rollouts().chain(own)
    }

    /// The lines of `[goal]`. Empty where `[expect]` only stands in for it.
    pub fn own_goal(&self) -> &[Expectation] {
        if self.goal == self.expect { &[] } else { &self.goal }
    }

    /// The partitions of all topics at t = 0.
    pub fn partitions(&self) -> u32 {
        self.topics.iter().filter(|topic| topic.exists).map(|topic| topic.partitions).sum()
    }

    /// The members of all pools at t = 0.
    pub fn members(&self) -> u32 {
        self.pools.iter().map(Pool::members).sum()
    }

    /// For each pool, the most processes or pods that the scenario can ask for.
    pub fn largest_counts(&self) -> Vec<u32> {
        let largest = |pool: &Pool| pool.count.max(pool.autoscale.as_ref().map_or(0, |autoscale| autoscale.max));
        let mut counts: Vec<u32> = self.pools.iter().map(largest).collect();
        for event in &self.events {
            if let Action::Scale { pool, count } = event.action {
                counts[pool.index()] = counts[pool.index()].max(count);
            }
        }
        self.pool_ids().map(|pool| counts[self.host_of(pool).index()]).collect()
    }

    /// The settings of a member that starts at `started`: its pool's, or those of the last rollout before that.
    pub fn config_at(&self, pool: PoolId, started: Time) -> &ConsumerConfig {
        let rollouts = self.events.iter().filter(|event| event.at <= started).filter_map(|event| {
            event.action.new_settings().find(|settings| settings.0 == pool).map(|(_, config, _)| (event.at, config))
        });
        rollouts.max_by_key(|&(at, _)| at).map_or(&self.pool(pool).config, |(_, config)| config)
    }
}

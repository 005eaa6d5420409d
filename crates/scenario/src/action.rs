//! What an event does. An action is a variant of [`Action`], an arm of `Action::parts` and a row of `ACTIONS`.

use trace::{ConsumerConfig, PoolId, Time, TopicId};

use crate::document::Node;
use crate::error::Checked;
use crate::kafka::{Broker, Diagnostics, Settings};
use crate::keys::{self, Key, Shape, key};
use crate::{Pool, Property, Target, Topic, limits, target, topic};

/// `AddPartitions` and `SetRate` are already in [`Scenario::logs`](crate::Scenario::logs). A `Poison` record whose cost
/// is [`Time::NEVER`] never finishes. A `Rollout` has the new pods' whole settings, built on the rollout before it.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Scale { pool: PoolId, count: u32 },
    Stop(Target),
    Crash(Target),
    GcPause(Target),
    Block(Target),
    Slow { target: Target, factor: f64 },
    Disconnect(Target),
    Subscribe { target: Target, topics: Vec<TopicId> },
    AddPartitions { topic: TopicId, partitions: u32 },
    SetRate { topic: TopicId, rate: f64, ramp: Time },
    Poison { topic: TopicId, partition: u32, cost: Time },
    CoordinatorOutage,
    Rollout { pool: PoolId, config: Box<ConsumerConfig>, properties: Vec<Property> },
}

impl Action {
    /// The action's name, its target, and the values of its own keys in the order of [`Definition::keys`].
    pub(crate) fn parts(&self) -> (&'static str, Subject<'_>, Vec<Argument<'_>>) {
        use Argument::{Number, Properties, Time, Topics};
        use Subject::{Coordinator, Members, Pool, Topic};
        let whole = |&whole: &u32| Number(whole.into());
        match self {
            Self::Scale { pool, count } => ("scale", Pool(*pool), vec![whole(count)]),
            Self::Stop(target) => ("stop", Members(target), vec![]),
            Self::Crash(target) => ("crash", Members(target), vec![]),
            Self::GcPause(target) => ("gc_pause", Members(target), vec![]),
            Self::Block(target) => ("block", Members(target), vec![]),
            Self::Slow { target, factor } => ("slow", Members(target), vec![Number(*factor)]),
            Self::Disconnect(target) => ("disconnect", Members(target), vec![]),
            Self::Subscribe { target, topics } => ("subscribe", Members(target), vec![Topics(topics)]),
            Self::AddPartitions { topic, partitions } => ("add_partitions", Topic(*topic), vec![whole(partitions)]),
            Self::SetRate { topic, rate, ramp } => ("set_rate", Topic(*topic), vec![Number(*rate), Time(*ramp)]),
            Self::Poison { topic, partition, cost } => ("poison", Topic(*topic), vec![whole(partition), Time(*cost)]),
            Self::CoordinatorOutage => ("coordinator_outage", Coordinator, vec![]),
            Self::Rollout { pool, properties, .. } => ("rollout", Pool(*pool), vec![Properties(properties)]),
        }
    }

    /// The action's name in a scenario.
    pub fn name(&self) -> &'static str {
        self.parts().0
    }

    /// The members that the action hits, if it acts on members.
    pub fn target(&self) -> Option<&Target> {
        if let Subject::Members(target) = self.parts().1 { Some(target) } else { None }
    }
}

/// What an action's `target` names.
pub(crate) enum Subject<'a> {
    Members(&'a Target),
    Pool(PoolId),
    Topic(TopicId),
    Coordinator,
}

/// The value of one of an action's own keys.
pub(crate) enum Argument<'a> {
    Number(f64),
    Time(Time),
    Topics(&'a [TopicId]),
    Properties(&'a [Property]),
}

/// How a scenario spells one action.
pub(crate) struct Definition {
    pub name: &'static str,
    /// The label in reports. `{target}` and the names of `keys`, in braces, stand for their values.
    pub label: &'static str,
    pub keys: &'static [Key],
    /// Which of `for`, `every` and `until` the action takes.
    pub timing: &'static [&'static str],
    /// Gives one action, or one for each pool or topic that the target lists.
    pub read: Read,
}

type Read = fn(&Node, &mut Group<'_>) -> Checked<Vec<Action>>;

const fn action(name: &'static str, label: &'static str, timing: &'static [&'static str], read: Read) -> Definition {
    Definition { name, label, keys: &[], timing, read }
}

const LASTS: &[&str] = &["for", "every", "until"];
const INSTANT: &[&str] = &["every", "until"];

pub(crate) const ACTIONS: &[Definition] = &[
    action("scale", "scale {target} to {count}", INSTANT, |table, group| {
        let count = table.required("count", "6")?.whole(0..=limits::MEMBERS)?;
        Ok(target::read_pools(table, group.pools)?.into_iter().map(|pool| Action::Scale { pool, count }).collect())
    })
    .with(&[key("count", Shape::Whole, "scale: the pool's new size.")]),
    action("stop", "stop {target}", LASTS, |table, group| Ok(vec![Action::Stop(group.members(table)?)])),
    action("crash", "crash {target}", LASTS, |table, group| Ok(vec![Action::Crash(group.members(table)?)])),
    action("gc_pause", "GC pause of {target}", LASTS, |table, group| Ok(vec![Action::GcPause(group.members(table)?)])),
    action("block", "block {target}", LASTS, |table, group| Ok(vec![Action::Block(group.members(table)?)])),
    action("slow", "slow {target} ×{factor}", LASTS, |table, group| {
        let target = group.members(table)?;
        let factor = table.required("factor", "10")?.number(1.0 / limits::FACTOR..=limits::FACTOR)?;
        Ok(vec![Action::Slow { target, factor }])
    })
    .with(&[key("factor", Shape::Number, "slow: how many times as much processing costs.")]),
    action("disconnect", "disconnect {target}", LASTS, |table, group| {
        Ok(vec![Action::Disconnect(group.members(table)?)])
    }),
    action("subscribe", "subscribe {target} to {topics}", INSTANT, |table, group| {
        let target = group.members(table)?;
        let topics = topic::read_list(group.topics, table.required("topics", "[\"orders\"]")?)?;
        Ok(vec![Action::Subscribe { target, topics }])
    })
    .with(&[key("topics", Shape::Names, "subscribe: the new subscription.")]),
    action("add_partitions", "grow {target} to {partitions} partitions", &[], |table, group| {
        group.each_topic(table, |topic, name, total| {
            let node = table.required("partitions", "24")?;
            let partitions = node.whole(1..=limits::PARTITIONS)?;
            if partitions <= *total {
                let fault = node.fault(format!("is the new total, and {name} already has {total}"));
                return Err(fault.help(format!("to add {partitions}, write {}", *total + partitions)));
            }
            *total = partitions;
            Ok(Action::AddPartitions { topic, partitions })
        })
    })
    .with(&[key("partitions", Shape::Whole, "add_partitions: the topic's new total.")]),
    action("set_rate", "{target} to {rate} records/s", LASTS, |table, group| {
        group.each_topic(table, |topic, _, _| {
            let rate = table.required("rate", "1000")?.divisor(limits::RATE)?;
            Ok(Action::SetRate { topic, rate, ramp: table.or("ramp", Time::ZERO, Node::time)? })
        })
    })
    .with(&[
        key("rate", Shape::Number, "set_rate: records a second."),
        key("ramp", Shape::Time, "set_rate: how long the rate takes to get there."),
    ]),
    action("poison", "poison record in {target}-{partition}", INSTANT, |table, group| {
        group.each_topic(table, |topic, _, total| {
            let partition = table.required("partition", "0")?.whole(0..=*total - 1)?;
            let cost = table.required("cost", "\"7m\" or \"forever\"")?;
            let cost = if cost.says(keys::NEVER) { Time::NEVER } else { cost.time()? };
            Ok(Action::Poison { topic, partition, cost })
        })
    })
    .with(&[
        key("partition", Shape::Whole, "poison: the partition's number."),
        key("cost", Shape::Time, "poison: how long the record takes, or forever."),
    ]),
    action("coordinator_outage", "coordinator outage", LASTS, |_, _| Ok(vec![Action::CoordinatorOutage])),
    action("rollout", "rollout of {target}", INSTANT, |table, group| {
        let actions = target::read_pools(table, group.pools)?.into_iter().map(|pool| {
            let settings = &mut group.settings[pool.index()];
            settings.roll_out(table.get("config"), group.diagnostics);
            let config = settings.config();
            group.diagnostics.faults.extend(settings.refusals(&config, group.broker, &group.pools[pool.index()].name));
            Action::Rollout { pool, config: Box::new(config), properties: settings.properties() }
        });
        Ok(actions.collect())
    })
    .with(&[key("config", Shape::ConsumerProperties, "rollout: properties that change in the new pods.")]),
];

impl Definition {
    const fn with(self, keys: &'static [Key]) -> Self {
        Self { keys, ..self }
    }

    pub fn named(name: &str) -> &'static Self {
        ACTIONS.iter().find(|action| action.name == name).expect("each action has a row in ACTIONS")
    }
}

/// The group and its topics, as the events so far have left them.
pub(crate) struct Group<'a> {
    pub topics: &'a [Topic],
    /// How many partitions each topic has.
    pub partitions: Vec<u32>,
    pub pools: &'a [Pool],
    pub settings: Vec<Settings>,
    pub broker: &'a Broker,
    pub diagnostics: &'a mut Diagnostics,
}

impl Group<'_> {
    fn members(&self, table: &Node) -> Checked<Target> {
        target::read_members(table, self.pools)
    }

    /// Calls `read` with each target topic's id, name and partition count. With one topic, `target` is optional.
    fn each_topic(
        &mut self,
        table: &Node,
        read: impl Fn(TopicId, &str, &mut u32) -> Checked<Action>,
    ) -> Checked<Vec<Action>> {
        let ids = match self.topics {
            [_] if table.get("target").is_none() => vec![TopicId(0)],
            all => topic::read_list(all, table.required("target", &format!("\"{}\"", all[0].name))?)?,
        };
        ids.into_iter().map(|id| read(id, &self.topics[id.index()].name, &mut self.partitions[id.index()])).collect()
    }
}

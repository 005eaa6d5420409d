//! What an event does. An action is a variant of [`Action`], an arm of `Action::parts` and a row of `ACTIONS`.

use std::collections::BTreeSet;

use trace::{ConsumerConfig, PoolId, Time, TopicId};

use crate::document::Node;
use crate::error::Checked;
use crate::kafka::{Broker, Diagnostics, Settings};
use crate::keys::{self, Key, Shape, key};
use crate::{Live, Pool, Property, Target, Topic, limits, pool, target, topic, write};

/// What happens to a topic is already in [`Scenario::logs`](crate::Scenario::logs), and a `BrokerRestart` in
/// [`Scenario::leadership`](crate::Scenario::leadership). A `Poison` record whose cost is [`Time::NEVER`] never
/// finishes, and one with none fails. A `Rollout` has the new pods' whole settings, built on the rollout before it.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Scale { pool: PoolId, count: u32 },
    Stop(Target),
    Crash(Target),
    GcPause(Target),
    Block(Target),
    Slow { target: Target, factor: f64 },
    Fail { target: Target, share: f64 },
    Disconnect(Target),
    Drain(Target),
    NodeLoss(Target),
    Subscribe { target: Target, topics: Vec<TopicId> },
    CreateTopic(TopicId),
    AddPartitions { topic: TopicId, partitions: u32 },
    SetRate { topic: TopicId, rate: f64, ramp: Time },
    Poison { topic: TopicId, partition: u32, cost: Option<Time> },
    CoordinatorOutage,
    BrokerRestart { broker: Option<u32>, unclean: bool, gap: Time },
    Rollout { pool: PoolId, config: Box<ConsumerConfig>, properties: Vec<Property>, guests: Guests },
}

/// What a rollout brings to the pools that run in its target.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Guests {
    pub settings: Vec<(PoolId, ConsumerConfig, Vec<Property>)>,
    /// The properties that the rollout names. Only these are written, as the target's others are not the guests'.
    changed: Vec<String>,
}

impl Action {
    /// The action's name, its target, and the values of its own keys in the order of [`Definition::keys`].
    pub(crate) fn parts(&self) -> (&'static str, Subject<'_>, Vec<Argument<'_>>) {
        use Argument::{Number, Properties, Time, Topics, Worded};
        use Subject::{Cluster, Members, Pool, Topic};
        let whole = |&whole: &u32| Number(whole.into());
        match self {
            Self::Scale { pool, count } => ("scale", Pool(*pool), vec![whole(count)]),
            Self::Stop(target) => ("stop", Members(target), vec![]),
            Self::Crash(target) => ("crash", Members(target), vec![]),
            Self::GcPause(target) => ("gc_pause", Members(target), vec![]),
            Self::Block(target) => ("block", Members(target), vec![]),
            Self::Slow { target, factor } => ("slow", Members(target), vec![Number(*factor)]),
            Self::Fail { target, share } => {
                let words = if *share < 1.0 {
                    format!("{}% of attempts", write::number(share * 100.0))
                } else {
                    "handlers".into()
                };
                ("fail", Members(target), vec![Worded(Some(write::number(*share)), words)])
            }
            Self::Drain(target) => ("drain", Members(target), vec![]),
            Self::NodeLoss(target) => ("node_loss", Members(target), vec![]),
            Self::CreateTopic(topic) => ("create_topic", Topic(*topic), vec![]),
            Self::Disconnect(target) => ("disconnect", Members(target), vec![]),
            Self::Subscribe { target, topics } => ("subscribe", Members(target), vec![Topics(topics)]),
            Self::AddPartitions { topic, partitions } => ("add_partitions", Topic(*topic), vec![whole(partitions)]),
            Self::SetRate { topic, rate, ramp } => ("set_rate", Topic(*topic), vec![Number(*rate), Time(*ramp)]),
            Self::Poison { topic, partition, cost } => {
                let [cost, fails] = match cost {
                    Some(cost) => [Time(*cost), Worded(None, "poison".into())],
                    None => [Worded(None, String::new()), Worded(Some(true.into()), "failing".into())],
                };
                ("poison", Topic(*topic), vec![whole(partition), cost, fails])
            }
            Self::CoordinatorOutage => ("coordinator_outage", Cluster, vec![]),
            Self::BrokerRestart { broker, unclean, gap } => {
                let which = broker.map_or("each broker in turn".into(), |broker| format!("broker {broker}"));
                let how = Worded(Some((*unclean).into()), if *unclean { "kill" } else { "restart" }.into());
                let gap = Worded(broker.is_none().then(|| write::time(*gap)), String::new());
                ("broker_restart", Cluster, vec![Worded(broker.map(write::whole), which), how, gap])
            }
            Self::Rollout { pool, properties, guests, .. } => {
                let is_shared =
                    |it: &&Property| guests.settings.is_empty() || guests.changed.iter().any(|name| name == it.name);
                ("rollout", Pool(*pool), vec![Properties(properties.iter().filter(is_shared).cloned().collect())])
            }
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

    /// The settings that a rollout brings to each pool in its pods.
    pub fn new_settings(&self) -> impl Iterator<Item = (PoolId, &ConsumerConfig, &[Property])> {
        let Self::Rollout { pool, config, properties, guests } = self else { return None.into_iter().flatten() };
        let guests = guests.settings.iter().map(|(pool, config, properties)| (*pool, config, &properties[..]));
        Some([(*pool, &**config, &properties[..])].into_iter().chain(guests)).into_iter().flatten()
    }

    /// Adds to the members that its target `hit`, which are indexes in `live`, those of other pools in the same
    /// processes, unless the action is on handlers alone.
    pub fn spread(&self, hit: &mut Vec<usize>, live: &[Live<'_>]) {
        if matches!(self, Self::Block(_) | Self::Slow { .. } | Self::Fail { .. } | Self::Subscribe { .. }) {
            return;
        }
        let processes: BTreeSet<_> = hit.iter().map(|&index| live[index].process).collect();
        let own: BTreeSet<_> = hit.iter().map(|&index| (live[index].process, live[index].pool)).collect();
        let is_beside = |one: &Live| processes.contains(&one.process) && !own.contains(&(one.process, one.pool));
        hit.extend((0..live.len()).filter(|&index| is_beside(&live[index])));
    }
}

/// What an action's `target` names.
pub(crate) enum Subject<'a> {
    Members(&'a Target),
    Pool(PoolId),
    Topic(TopicId),
    Cluster,
}

/// The value of one of an action's own keys.
pub(crate) enum Argument<'a> {
    Number(f64),
    Time(Time),
    Topics(&'a [TopicId]),
    Properties(Vec<Property>),
    /// As it is written, if at all, and as a label says it.
    Worded(Option<toml_edit::Value>, String),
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

const BROKER_GAP: Time = Time::from_secs(10);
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
    action("fail", "{share} of {target} fail", LASTS, |table, group| {
        Ok(vec![Action::Fail { target: group.members(table)?, share: table.or("share", 1.0, Node::share)? }])
    })
    .with(&[key("share", Shape::Size, "fail: the share of attempts that fail. Default 1.")]),
    action("drain", "drain {target}", INSTANT, |table, group| Ok(vec![Action::Drain(group.members(table)?)])),
    action("node_loss", "lose the node of {target}", LASTS, |table, group| {
        Ok(vec![Action::NodeLoss(group.members(table)?)])
    }),
    action("create_topic", "create {target}", &[], |table, group| {
        group.each_topic(table, |id, topic, total| match std::mem::replace(total, topic.partitions) {
            0 => Ok(Action::CreateTopic(id)),
            _ => {
                let fault = table.get("target").unwrap_or(table).at.fault(format!("{} exists already", topic.name));
                Err(fault.help("give it exists = false, and create it once"))
            }
        })
    }),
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
        group.each_topic(table, |id, topic @ Topic { name, .. }, total| {
            let node = table.required("partitions", "24")?;
            check_exists(topic, *total, table)?;
            let partitions = node.whole(1..=limits::PARTITIONS)?;
            if partitions <= *total {
                let fault = node.fault(format!("is the new total, and {name} already has {total}"));
                return Err(fault.help(format!("to add {partitions}, write {}", *total + partitions)));
            }
            *total = partitions;
            Ok(Action::AddPartitions { topic: id, partitions })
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
    action("poison", "{fails} record in {target}-{partition}", INSTANT, |table, group| {
        group.each_topic(table, |id, topic, total| {
            check_exists(topic, *total, table)?;
            let partition = table.required("partition", "0")?.whole(0..=*total - 1)?;
            let cost = match (table.or("fails", false, Node::flag)?, table.get("cost")) {
                (true, Some(cost)) => return Err(cost.fault("and `fails` are both given").help("keep one of them")),
                (true, None) => None,
                (false, _) => {
                    let cost = table.required("cost", "\"7m\" or \"forever\", or fails = true")?;
                    Some(if cost.says(keys::NEVER) { Time::NEVER } else { cost.time()? })
                }
            };
            Ok(Action::Poison { topic: id, partition, cost })
        })
    })
    .with(&[
        key("partition", Shape::Whole, "poison: the partition's number."),
        key("cost", Shape::Time, "poison: how long the record takes, or forever."),
        key("fails", Shape::Flag, "poison: the record fails every attempt, in place of a cost."),
    ]),
    action("coordinator_outage", "coordinator outage", LASTS, |_, _| Ok(vec![Action::CoordinatorOutage])),
    action("broker_restart", "{unclean} {broker}", LASTS, |table, group| {
        let broker = table.optional("broker", |broker| broker.whole(0..=group.broker.config.count - 1))?;
        match (broker, table.get("target"), table.get("gap")) {
            (_, Some(target), _) => return Err(target.fault("names no broker").help("write broker = 0")),
            (Some(_), _, Some(gap)) => {
                return Err(gap.fault("needs each broker in turn").help("remove it, or `broker`"));
            }
            (None, ..) => _ = table.required("for", "\"30s\", for which each broker is away")?,
            _ => {}
        }
        let (unclean, gap) = (table.or("unclean", false, Node::flag)?, table.or("gap", BROKER_GAP, Node::time)?);
        Ok(vec![Action::BrokerRestart { broker, unclean, gap }])
    })
    .with(&[
        key("broker", Shape::Whole, "broker_restart: its number, from 0. Default: each in turn."),
        key("unclean", Shape::Flag, "broker_restart: it dies with no controlled shutdown."),
        key("gap", Shape::Time, "broker_restart: from one broker's return to the next one's stop. Default 10s."),
    ]),
    action("rollout", "rollout of {target}", INSTANT, |table, group| {
        let actions = target::read_pools(table, group.pools)?.into_iter().map(|pool| {
            let (changes, pools) = (table.get("config"), group.pools);
            let (_, config, properties) = group.roll_out(pool, changes);
            let settings = pool::guests(pools, pool).map(|guest| group.roll_out(guest, changes)).collect();
            let names = changes.filter(|_| pool::guests(pools, pool).next().is_some()).map_or(&[][..], Node::children);
            let mut changed: Vec<_> = names.iter().map(|entry| entry.key.clone()).collect();
            changed.sort();
            Action::Rollout { pool, config: Box::new(config), properties, guests: Guests { settings, changed } }
        });
        Ok(actions.collect())
    })
    .with(&[key("config", Shape::ConsumerProperties, "rollout: properties that change in the new pods.")]),
];

fn check_exists(topic: &Topic, partitions: u32, table: &Node) -> Checked<()> {
    let fault = || table.at.fault(format!("{} does not exist yet", topic.name));
    if partitions > 0 { Ok(()) } else { Err(fault().help("put a create_topic event before this one")) }
}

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
        target::read_members(table, self.pools, self.topics, &self.partitions)
    }

    /// Lays a rollout's `config` over a pool's settings.
    fn roll_out(&mut self, pool: PoolId, config: Option<&Node>) -> (PoolId, ConsumerConfig, Vec<Property>) {
        let settings = &mut self.settings[pool.index()];
        settings.roll_out(config, self.diagnostics);
        let config = settings.config();
        self.diagnostics.faults.extend(settings.refusals(&config, self.broker, &self.pools[pool.index()].name));
        settings.note_preview(self.broker, self.diagnostics);
        (pool, config, settings.properties())
    }

    /// Calls `read` with each target topic's id, table and partition count. With one topic, `target` is optional.
    fn each_topic(
        &mut self,
        table: &Node,
        read: impl Fn(TopicId, &Topic, &mut u32) -> Checked<Action>,
    ) -> Checked<Vec<Action>> {
        let ids = match self.topics {
            [_] if table.get("target").is_none() => vec![TopicId(0)],
            all => topic::read_list(all, table.required("target", &format!("\"{}\"", all[0].name))?)?,
        };
        ids.into_iter().map(|id| read(id, &self.topics[id.index()], &mut self.partitions[id.index()])).collect()
    }
}

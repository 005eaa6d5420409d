//! `[members.NAME]`.

use std::collections::BTreeSet;
use toml_edit::{Array, InlineTable, Item};
use trace::{PoolId, Time, TopicId};

use crate::document::{Node, Value};
use crate::error::{Checked, quote};
use crate::format::{Format, time};
use crate::keys::Shape;
use crate::table::{custom, section, table};
use crate::{Pool, Start, Topic, target, topic, write};

table! {
    /// What chance made of one member, so that a real run can be replayed.
    pub struct Pin {
        name: String = String::new(),
        pool: PoolId = PoolId(0),
        /// Topics and partition numbers, in order.
        holds: Option<Vec<(TopicId, u32)>> = None,
        starts: Vec<PinnedStart> = Vec::new(),
    }
    static PIN: Table<Pin, [Topic]> {
        /// When it next sends a heartbeat.
        first_heartbeat: Option<Time> = None => time().optional();
        /// When its auto-commit timer next fires.
        first_commit: Option<Time> = None => time().optional();
        /// kafkajs: when the fetchers of brokers that lead none of its partitions next wake.
        first_idle_fetch: Option<Time> = None => time().optional();
        /// How long ago it refreshed its metadata.
        metadata_age: Option<Time> = None => time().optional();
        /// It leads the classic group.
        leader: bool = false =>
            Format::new(Shape::Flag, Node::flag, |&leads| if leads { true.into() } else { Item::None });
        /// Its partitions, by topic.
        holds => section(Shape::Holds, |pin, topics| Some(write_holds(pin.holds.as_ref()?, topics)));
        /// Each start of its process, in order. In a stable start the first was long ago.
        starts => custom(Shape::List(&START.keys), read_starts, write_starts);
    }
}

table! {
    /// One life of a member.
    pub struct PinnedStart {}
    static START: Table<PinnedStart> {
        /// In place of the pool's.
        startup_time: Option<Time> = None => time().optional();
        /// Its member ids, in order. They decide the next leader, and who gets the odd partitions.
        ids: Vec<String> = Vec::new() => Format::new(Shape::Names, read_ids, |ids: &Vec<String>| Array::from_iter(ids));
    }
}

fn read_ids(list: &Node) -> Checked<Vec<String>> {
    list.items()?.iter().map(|id| id.text().map(str::to_owned)).collect()
}

fn read_starts(pin: &mut Pin, list: &Node, _: &[Topic]) -> Checked<()> {
    let Value::List(tables) = &list.value else {
        return Err(list.fault("must be a list of tables").help("write [{ startup_time = \"2s\" }]"));
    };
    let starts = tables.iter().map(|table| START.read_whole(PinnedStart::default(), table, &()));
    starts.collect::<Checked<_>>().map(|starts| pin.starts = starts)
}

fn write_starts(pin: &Pin, _: &[Topic]) -> Option<Array> {
    let tables = pin.starts.iter().map(|start| START.write(start, &()).into_inline_table());
    (!pin.starts.is_empty()).then(|| tables.collect())
}

pub(crate) fn read_all(tables: &[Node], start: Start, topics: &[Topic], pools: &[Pool]) -> Checked<Vec<Pin>> {
    let (mut pins, mut held, mut has_leader) = (Vec::new(), BTreeSet::new(), false);
    for table in tables {
        table.only(&PIN.keys)?;
        // Only `starts` can be said of a member that is not there at t = 0.
        let has_state = !matches!(table.entries()?, [only] if only.key == "starts");
        if has_state && start == Start::Cold {
            return Err(table.at.fault("only a stable start has members to pin").help("remove [members], or `start`"));
        }
        let member = target::member(pools, &table.key).filter(|member| {
            let pool = &pools[member.pool.index()];
            (member.number < pool.processes() || !has_state)
                && member.in_pod.is_some() == (pool.consumers_per_pod() > 1)
        });
        let Some(member) = member else {
            let when = if has_state { " at t = 0" } else { "" };
            let fault = table.at.fault(format!("there is no member {}{when}", quote(&table.key)));
            return Err(
                fault.help(format!("members go by their pool and a number below its count: {}-0", pools[0].name))
            );
        };
        let mut pin = Pin { name: table.key.clone(), pool: member.pool, ..Pin::default() };
        PIN.read(&mut pin, table, topics)?;
        if pin.leader && std::mem::replace(&mut has_leader, true) {
            return Err(table.at.fault("two members are pinned as the leader").help("remove `leader` from one"));
        }
        pin.holds = table.optional("holds", |table| read_holds(table, topics, &pools[pin.pool.index()], &mut held))?;
        pins.push(pin);
    }
    Ok(pins)
}

fn read_holds(
    table: &Node,
    topics: &[Topic],
    pool: &Pool,
    held: &mut BTreeSet<(TopicId, u32)>,
) -> Checked<Vec<(TopicId, u32)>> {
    let mut table = table.clone();
    table.flatten();
    let mut holds = Vec::new();
    for list in table.entries()? {
        let topic = topic::find(topics, &list.key, &list.key_at)?;
        if !topics[topic.index()].exists {
            return Err(list.fault("does not exist at t = 0").help("remove it from `holds`"));
        }
        if pool.topics.binary_search(&topic).is_err() {
            return Err(list.fault("is not in this member's subscription").help("add it to the pool's `topics`"));
        }
        for item in list.items()? {
            let number = item.whole(0..=topics[topic.index()].partitions - 1)?;
            if !held.insert((topic, number)) {
                return Err(item
                    .at
                    .fault(format!("{}-{number} is held twice", list.key))
                    .help("give it to one member"));
            }
            holds.push((topic, number));
        }
    }
    holds.sort();
    Ok(holds)
}

fn write_holds(holds: &[(TopicId, u32)], topics: &[Topic]) -> InlineTable {
    let of_topic = |held: &[(TopicId, u32)]| {
        (&topics[held[0].0.index()].name, Array::from_iter(held.iter().map(|&(_, number)| write::whole(number))))
    };
    holds.chunk_by(|one, other| one.0 == other.0).map(of_topic).collect()
}

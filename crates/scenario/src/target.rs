use std::collections::BTreeSet;

use trace::{Logs, PartitionId, PoolId, Time, TopicId, scramble};

use crate::document::Node;
use crate::error::{Checked, quote, suggest};
use crate::units::parse_number;
use crate::{Occurrence, Pool, Topic, topic};

const HOLDER: &str = "holder of ";

/// The members that an event acts on.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Named(Vec<Named>),
    /// The classic group's leader. A group without one gives its first member.
    Leader,
    Random,
    Share(Share),
    /// Whoever holds each of these partitions, given by topic and number, at that moment.
    Holders(Vec<(TopicId, u32)>),
}

/// A share of one pool's processes, or of each pool's, picked at random.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share {
    pub pool: Option<PoolId>,
    pub percent: f64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Named {
    Pool(PoolId),
    /// A member, `worker-3`. Where a pod has several, this names `worker-3-0`, `worker-3-1` and so on.
    Member(PoolId, String),
}

/// A running consumer, as a target sees it.
#[derive(Clone, Copy, Debug)]
pub struct Live<'a> {
    pub name: &'a str,
    pub pool: PoolId,
    /// The pool that has its process or pod, and the number of that.
    pub process: (PoolId, u32),
    pub leader: bool,
    /// It holds one of the target's [`Target::partitions`], and no other member has come to hold that since.
    pub holder: bool,
}

impl Target {
    /// The pools that the target names as a whole, each once.
    pub fn pools(&self) -> impl Iterator<Item = PoolId> {
        let names = if let Self::Named(names) = self { names.as_slice() } else { &[] };
        let whole = names.iter().filter(|named| matches!(named, Named::Pool(_)));
        whole.map(Named::pool).collect::<BTreeSet<_>>().into_iter()
    }

    /// The partitions whose holders it names, as far as they exist at that moment.
    pub fn partitions<'a>(&'a self, logs: &'a Logs, at: Time) -> impl Iterator<Item = PartitionId> + 'a {
        let named = if let Self::Holders(named) = self { named.as_slice() } else { &[] };
        let existing = named.iter().filter(move |&&(topic, number)| number < logs.width(topic, at));
        existing.map(|&(topic, number)| logs.partition(topic, number))
    }

    /// The indexes in `live` of the members that are hit. The order of `live` does not change who is hit.
    pub fn resolve(&self, occurrence: &Occurrence, live: &[Live<'_>]) -> Vec<usize> {
        let mut all: Vec<usize> = (0..live.len()).collect();
        let rank = |&index: &usize| (live[index].pool, live[index].name.len(), live[index].name);
        match self {
            Self::Named(names) => {
                all.retain(|&index| names.iter().any(|named| named.covers(&live[index])));
                all
            }
            Self::Holders(_) => all.into_iter().filter(|&index| live[index].holder).collect(),
            _ if live.is_empty() => all,
            Self::Leader => Vec::from_iter(all.into_iter().min_by_key(|index| (!live[*index].leader, rank(index)))),
            Self::Random => {
                let place = (u64::from(occurrence.chance) * live.len() as u64) >> 32;
                vec![*all.select_nth_unstable_by_key(place as usize, rank).1]
            }
            Self::Share(share) => share.resolve(occurrence, live),
        }
    }
}

impl Share {
    /// As a scenario writes it: `33%`, or `33% of worker`.
    pub(crate) fn name(&self, pools: &[Pool]) -> String {
        let of = self.pool.map(|pool| format!(" of {}", pools[pool.index()].name));
        format!("{}%{}", self.percent, of.unwrap_or_default())
    }

    /// `None` if it has not the form of a share.
    fn read(node: &Node, pools: &[Pool]) -> Option<Checked<Self>> {
        let (percent, rest) = node.text().ok()?.split_once('%')?;
        let percent = parse_number(percent.trim())?;
        let name = if rest.is_empty() { None } else { Some(rest.trim_start().strip_prefix("of ")?.trim()) };
        if percent <= 0.0 || percent > 100.0 {
            return Some(Err(node.fault(format!("cannot be {percent}%")).help("give above 0% and up to 100%")));
        }
        Some(name.map(|name| pool_named(pools, name, node)).transpose().map(|pool| Self { pool, percent }))
    }

    /// The nearest whole number of processes is hit, and at least one.
    fn resolve(&self, occurrence: &Occurrence, live: &[Live<'_>]) -> Vec<usize> {
        let candidates = || live.iter().enumerate().filter(|(_, one)| self.pool.is_none_or(|pool| one.pool == pool));
        let mut processes = Vec::from_iter(candidates().map(|(_, one)| one.process).collect::<BTreeSet<_>>());
        processes.sort_by_cached_key(|&(pool, number)| (pool, scramble([occurrence.chance.into(), number.into()])));
        let count = |of: usize| ((of as f64 * self.percent / 100.0).round() as usize).max(1);
        let hit: BTreeSet<_> = processes.chunk_by(|a, b| a.0 == b.0).flat_map(|all| &all[..count(all.len())]).collect();
        candidates().filter(|(_, one)| hit.contains(&one.process)).map(|(index, _)| index).collect()
    }
}

impl Named {
    pub fn pool(&self) -> PoolId {
        let (Self::Pool(pool) | Self::Member(pool, _)) = self;
        *pool
    }

    pub(crate) fn name<'a>(&'a self, pools: &'a [Pool]) -> &'a str {
        match self {
            Self::Pool(pool) => &pools[pool.index()].name,
            Self::Member(_, name) => name,
        }
    }

    fn find(pools: &[Pool], name: &str) -> Option<Self> {
        let member = || member(pools, name).map(|member| Self::Member(member.pool, name.to_owned()));
        find_pool(pools, name).map(Self::Pool).or_else(member)
    }

    fn covers(&self, member: &Live<'_>) -> bool {
        match self {
            Self::Pool(pool) => member.pool == *pool,
            Self::Member(pool, name) => {
                member.pool == *pool
                    && member.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
            }
        }
    }
}

/// As a scenario writes it: `holder of orders-3`.
pub(crate) fn holder_name(topics: &[Topic], (topic, number): (TopicId, u32)) -> String {
    format!("{HOLDER}{}-{number}", topics[topic.index()].name)
}

/// `None` if it has not the form of a holder. `partitions` is how many each topic has by then.
fn read_holder(node: &Node, topics: &[Topic], partitions: &[u32]) -> Option<Checked<(TopicId, u32)>> {
    let (_, name) = node.text().ok()?.split_at_checked(HOLDER.len()).filter(|it| it.0.eq_ignore_ascii_case(HOLDER))?;
    let parts = name.trim().rsplit_once('-').and_then(|(topic, number)| Some((topic, number.parse::<u32>().ok()?)));
    let Some((name, number)) = parts else {
        let help = format!("write \"{}\"", holder_name(topics, (TopicId(0), 0)));
        return Some(Err(node.fault("names no partition").help(help)));
    };
    Some(topic::find(topics, name, &node.at).and_then(|topic| {
        let fault = node.at.fault(format!("there is no partition {name}-{number} at that time"));
        match partitions[topic.index()] {
            0 => Err(fault.help("put a create_topic event before this one")),
            count if number >= count => Err(fault.help(format!("the topic's are 0 to {}", count - 1))),
            _ => Ok((topic, number)),
        }
    }))
}

/// The members that the `target` of an event's table names. `partitions` is how many each topic has by then.
pub(crate) fn read_members(table: &Node, pools: &[Pool], topics: &[Topic], partitions: &[u32]) -> Checked<Target> {
    let holder = |item: &Node| {
        read_holder(item, topics, partitions)
            .filter(|_| item.text().is_ok_and(|name| Named::find(pools, name).is_none()))
    };
    let named = |item: &Node| {
        let name = item.text()?;
        Named::find(pools, name).ok_or_else(|| {
            let names = || pools.iter().map(|pool| &*pool.name);
            let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
            let fault = item.at.unknown("target", name, names().chain(["leader", "random"]));
            match (suggest(stem.trim_end_matches(['-', '_', ' ']), names()), name[stem.len()..].parse::<u32>()) {
                _ if holder(item).is_some() => {
                    fault.help("holders cannot share a list with names: give them an event of their own")
                }
                _ if item.says(&["leader", "random"]) || Share::read(item, pools).is_some() => {
                    fault.help("it cannot stand in a list: give it an event of its own")
                }
                (Some(pool), Ok(number)) => fault.help(format!("did you mean `{pool}-{number}`?")),
                _ => fault,
            }
        })
    };
    match &items(table, pools)?[..] {
        [only] if only.says(&["leader"]) => Ok(Target::Leader),
        [only] if only.says(&["random"]) => Ok(Target::Random),
        [only] if let (None, Some(share)) = (Named::find(pools, only.text()?), Share::read(only, pools)) => {
            share.map(Target::Share)
        }
        items if let Some(holders) = items.iter().map(holder).collect::<Option<Checked<_>>>() => {
            holders.map(Target::Holders)
        }
        items => items.iter().map(named).collect::<Checked<_>>().map(Target::Named),
    }
}

/// The pools, with processes of their own, that the `target` of an event's table names. It may be left out where there
/// is only one such pool.
pub(crate) fn read_pools(table: &Node, pools: &[Pool]) -> Checked<Vec<PoolId>> {
    let hosts: Vec<_> = (0..).map(PoolId).zip(pools).filter(|(_, pool)| pool.runs_in.is_none()).collect();
    if let ([(only, _)], None) = (&hosts[..], table.get("target")) {
        return Ok(vec![*only]);
    }
    let pool = |item: &Node| {
        let id = pool_named(pools, item.text()?, item)?;
        match &pools[id.index()].runs_in {
            Some(host) => Err(item
                .fault("names a pool with no processes of its own")
                .help(format!("name {}, which it runs in", quote(&host.name)))),
            None => Ok(id),
        }
    };
    let mut ids = items(table, pools)?.iter().map(pool).collect::<Checked<Vec<_>>>()?;
    ids.sort();
    ids.dedup();
    Ok(ids)
}

fn items(table: &Node, pools: &[Pool]) -> Checked<Vec<Node>> {
    let node = table.required("target", &format!("\"{}\"", pools[0].name))?;
    // A pool's name may have a comma in it.
    if node.text().is_ok_and(|name| Named::find(pools, name).is_some()) {
        return Ok(vec![node.clone()]);
    }
    Some(node.items()?)
        .filter(|items| !items.is_empty())
        .ok_or_else(|| node.fault("is empty").help("name at least one"))
}

fn pool_named(pools: &[Pool], name: &str, node: &Node) -> Checked<PoolId> {
    find_pool(pools, name).ok_or_else(|| node.at.unknown("pool", name, pools.iter().map(|pool| &*pool.name)))
}

fn find_pool(pools: &[Pool], name: &str) -> Option<PoolId> {
    pools.iter().position(|pool| pool.name == name).map(|index| PoolId(index as u32))
}

/// A member's name, taken apart: `worker-3`, or in a pod with several consumers `worker-3-1`.
pub(crate) struct MemberName {
    pub pool: PoolId,
    pub number: u32,
    pub in_pod: Option<u32>,
}

pub(crate) fn member(pools: &[Pool], name: &str) -> Option<MemberName> {
    pools.iter().enumerate().find_map(|(index, pool)| {
        let ((number, in_pod), consumers) = (numbers_after(&pool.name, name)?, pool.consumers_per_pod());
        let exists = in_pod.is_none_or(|in_pod| consumers > 1 && in_pod < consumers);
        exists.then_some(MemberName { pool: PoolId(index as u32), number, in_pod })
    })
}

pub(crate) fn numbers_after(pool: &str, name: &str) -> Option<(u32, Option<u32>)> {
    let number = |digits: &str| digits.parse::<u32>().ok().filter(|number| number.to_string() == digits);
    let numbers = name.strip_prefix(pool)?.strip_prefix('-')?;
    match numbers.split_once('-') {
        Some((pod, consumer)) => Some((number(pod)?, Some(number(consumer)?))),
        None => Some((number(numbers)?, None)),
    }
}

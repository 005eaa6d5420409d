use std::collections::BTreeSet;

use trace::TopicId;

use super::{pools, topics};
use crate::document::Node;
use crate::error::{Checked, quote};
use crate::{Pin, Pool, Scenario, Start, keys};

pub(super) fn read(members: &Node, scenario: &Scenario) -> Checked<Vec<Pin>> {
    let (mut pins, mut held, mut led) = (Vec::new(), BTreeSet::new(), false);
    for table in members.entries()? {
        if scenario.start == Start::Cold {
            return Err(table.at.fault("only a stable start has members to pin").help("remove [members], or `start`"));
        }
        table.only(keys::PIN)?;
        let member = pools::member(&scenario.pools, &table.key).filter(|member| {
            let pool = scenario.pool(member.pool);
            member.number < pool.count && member.in_pod.is_some() == (pool.consumers_per_pod() > 1)
        });
        let Some(member) = member else {
            let fault = table.at.fault(format!("there is no member {} at t = 0", quote(&table.key)));
            return Err(fault
                .help(format!("members go by their pool and a number below its count: {}-0", scenario.pools[0].name)));
        };
        let leader = table.or("leader", false, Node::flag)?;
        if leader && std::mem::replace(&mut led, true) {
            return Err(table.at.fault("two members are pinned as the leader").help("remove `leader` from one"));
        }
        pins.push(Pin {
            name: table.key.clone(),
            pool: member.pool,
            first_heartbeat: table.optional("first_heartbeat", Node::time)?,
            first_commit: table.optional("first_commit", Node::time)?,
            leader,
            holds: table.optional("holds", |table| holds(table, scenario, scenario.pool(member.pool), &mut held))?,
        });
    }
    Ok(pins)
}

fn holds(
    table: &Node,
    scenario: &Scenario,
    pool: &Pool,
    held: &mut BTreeSet<(TopicId, u32)>,
) -> Checked<Vec<(TopicId, u32)>> {
    let mut table = table.clone();
    table.flatten();
    let mut holds = Vec::new();
    for list in table.entries()? {
        let topic = topics::find(&scenario.topics, &list.key, &list.key_at)?;
        if pool.topics.binary_search(&topic).is_err() {
            return Err(list.fault("is not in this member's subscription").help("add it to the pool's `topics`"));
        }
        for item in list.items()? {
            let number = item.whole(0..=scenario.topic(topic).partitions - 1)?;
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

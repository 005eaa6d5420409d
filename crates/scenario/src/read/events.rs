use std::collections::BTreeSet;

use trace::{PoolId, Time};

use crate::action::Group;
use crate::document::{Node, Value};
use crate::error::{Checked, quote};
use crate::kafka::{Broker, Diagnostics, Settings};
use crate::traffic::RAMP_STEPS;
use crate::{Action, Event, Kind, Named, Pool, Scenario, Share, Target, event, limits, target};

/// Reads the events in order of time, since a rollout or a topic's growth builds on those before it.
pub(super) fn read(
    scenario: &mut Scenario,
    root: &Node,
    settings: Vec<Settings>,
    broker: &Broker,
    diagnostics: &mut Diagnostics,
) -> Checked<()> {
    let Some(list) = root.get("events") else { return Ok(()) };
    let Value::List(tables) = &list.value else {
        return Err(list
            .fault("must be a list of tables")
            .help("start each event with [[events]], in double brackets"));
    };
    if let Some(extra) = tables.get(limits::EVENTS) {
        return Err(extra.at.fault(format!("there are more events than the limit of {}", limits::EVENTS)));
    }
    let mut order = Vec::new();
    for (index, table) in tables.iter().enumerate() {
        table.only(&event::KEYS)?;
        order.push((table.value_of(&event::AT)?.time()?, index));
    }
    order.sort();
    let (topics, pools) = (&scenario.topics, &scenario.pools);
    let partitions = topics.iter().map(|topic| if topic.exists { topic.partitions } else { 0 }).collect();
    let mut group = Group { topics, partitions, pools, settings, broker, diagnostics };
    let (mut events, mut occurrences) = (Vec::new(), 0.0);
    for (at, index) in order {
        let table = &tables[index];
        for event in Event::read(table, at, &mut group)? {
            let steps = match event.action {
                Action::SetRate { ramp, .. } if ramp > Time::ZERO => RAMP_STEPS as f64,
                Action::BrokerRestart { broker: None, .. } => scenario.broker.count.into(),
                _ => 1.0,
            };
            occurrences += event.firings(scenario.duration) * steps;
            events.push((index, event));
        }
        if occurrences > limits::OCCURRENCES || events.len() > limits::EVENTS {
            let message = format!("the events happen more often than the limit of {} times", limits::OCCURRENCES);
            return Err(table.get("every").unwrap_or(table).at.fault(message).help("lengthen `every`, or set `until`"));
        }
    }
    events.sort_by_key(|&(index, _)| index);
    let (indexes, events): (Vec<_>, Vec<_>) = events.into_iter().unzip();
    scenario.events = events;

    let on_pods = scenario.events.iter().flat_map(|event| match &event.action {
        Action::Rollout { pool, .. } => vec![*pool],
        Action::Drain(target) | Action::NodeLoss(target) => pools_of(target, scenario),
        _ => Vec::new(),
    });
    for pool in on_pods.map(|pool| scenario.host_of(pool)).collect::<BTreeSet<_>>() {
        scenario.pools[pool.index()].kubernetes.get_or_insert_default();
    }
    note_unhandled_failures(scenario, root, diagnostics);
    if let Some(late) = scenario.events.iter().map(|event| event.at).filter(|&at| at >= scenario.duration).min() {
        diagnostics.note(format!("The run ends at {}, so the events from {late} on never happen.", scenario.duration));
    }
    let numbered = member_numbers(scenario);
    for (event, index) in scenario.events.iter().zip(indexes) {
        if let (Some(Target::Named(names)), Some(node)) = (event.action.target(), tables[index].get("target")) {
            check_members(scenario, names, &numbered, node)?;
        }
    }
    Ok(())
}

/// The pools that a target may hit.
fn pools_of(target: &Target, scenario: &Scenario) -> Vec<PoolId> {
    match target {
        Target::Named(names) => names.iter().map(Named::pool).collect(),
        Target::Share(Share { pool: Some(pool), .. }) => vec![*pool],
        _ => scenario.pool_ids().collect(),
    }
}

/// Only Spring has an error handler by default, so for other clients the default is a guess.
fn note_unhandled_failures(scenario: &Scenario, root: &Node, diagnostics: &mut Diagnostics) {
    let failing = scenario.events.iter().flat_map(|event| match &event.action {
        Action::Fail { target, .. } => pools_of(target, scenario),
        Action::Poison { topic, cost: None, .. } => {
            scenario.pool_ids().filter(|&pool| scenario.pool(pool).topics.contains(topic)).collect()
        }
        _ => Vec::new(),
    });
    for Pool { name, errors, .. } in failing.collect::<BTreeSet<_>>().into_iter().map(|pool| scenario.pool(pool)) {
        if errors.attempts == 1 && root.get("consumers").and_then(|all| all.get(name)?.get("errors")).is_none() {
            diagnostics.note(format!("{name} has no `errors` table, so it gives a failing record up at once."));
        }
    }
}

/// For each pool, how many numbers its members can get. A Deployment gives each new pod a new one.
fn member_numbers(scenario: &Scenario) -> Vec<u32> {
    let mut numbers = scenario.largest_counts();
    let mut renew = |pool: usize| {
        if scenario.pools[pool].kubernetes.as_ref().is_some_and(|pods| pods.kind == Kind::Deployment) {
            numbers[pool] = u32::MAX;
        }
    };
    (0..scenario.pools.len()).filter(|&pool| scenario.pools[pool].autoscale.is_some()).for_each(&mut renew);
    for event in &scenario.events {
        match &event.action {
            Action::Scale { pool, .. } | Action::Rollout { pool, .. } => renew(pool.index()),
            Action::Stop(target) | Action::Drain(target) | Action::NodeLoss(target) => {
                pools_of(target, scenario).into_iter().for_each(|pool| renew(scenario.host_of(pool).index()));
            }
            _ => {}
        }
    }
    scenario.pool_ids().map(|pool| numbers[scenario.host_of(pool).index()]).collect()
}

fn check_members(scenario: &Scenario, names: &[Named], numbers: &[u32], node: &Node) -> Checked<()> {
    for named in names {
        if let Named::Member(id, name) = named
            && target::member(&scenario.pools, name).is_some_and(|member| member.number >= numbers[id.index()])
        {
            let pool = &scenario.pool(*id).name;
            return Err(node.at.fault(format!("there is never a member {}", quote(name))).help(
                match numbers[id.index()] {
                    0 => format!("the pool {pool} stays empty"),
                    count => format!("the members are {pool}-0 to {pool}-{}", count - 1),
                },
            ));
        }
    }
    Ok(())
}

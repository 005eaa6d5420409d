//! From a document to a checked [`Scenario`]: the order in which tables are read, and the checks across them.

mod events;
mod group;
mod pools;

use std::collections::BTreeSet;

use trace::TopicId;

use crate::document::Node;
use crate::error::{Checked, Fault};
use crate::kafka::{Broker, Diagnostics};
use crate::rate_csv::RateFiles;
use crate::scenario::TOP;
use crate::{Action, Observed, Scenario, Topic, assumed, expectation, import, limits, observed, pin};

pub(crate) fn scenario(name: &str, root: &Node, files: &RateFiles, notes: &[String]) -> Result<Scenario, Vec<Fault>> {
    let mut diagnostics = Diagnostics::default();
    diagnostics.notes = notes.to_vec();
    let read = read(name, root, files, &mut diagnostics);
    match diagnostics.keep(read) {
        Some(scenario) if diagnostics.faults.is_empty() => Ok(Scenario { notes: diagnostics.into_notes(), ..scenario }),
        _ => Err(diagnostics.faults),
    }
}

fn read(name: &str, root: &Node, files: &RateFiles, diagnostics: &mut Diagnostics) -> Checked<Scenario> {
    let mut scenario = Scenario { name: name.to_owned(), ..Scenario::default() };
    root.only(&TOP.keys)?;
    if let Some(table) = root.get(import::KEY) {
        let fault = table.key_at.fault("the files of [import] cannot be read here");
        return Err(
            fault.help("[import] is read once, as a scenario's file is loaded; change the values that it gives")
        );
    }
    TOP.read_early(&mut scenario, root, &())?;
    scenario.topics = topics(root, files)?;
    let broker = Broker::read(root.get("broker"), diagnostics);
    (scenario.broker, scenario.broker_properties) = (broker.config.clone(), broker.properties.clone());
    let tables = named_tables(root, "consumers", limits::POOLS)?;
    let settings;
    (scenario.pools, settings) = pools::read(root, tables, &scenario.topics, &broker, diagnostics)?;
    scenario.expect = root.or("expect", Vec::new(), expectation::read_all)?;
    TOP.read(&mut scenario, root, &())?;
    assumed::check(&scenario, root)?;
    scenario.goal = root.or("goal", scenario.expect.clone(), expectation::read_all)?;
    if diagnostics.faults.is_empty() {
        group::check_start(&scenario, root, &settings)?;
    }
    events::read(&mut scenario, root, settings, &broker, diagnostics)?;
    for pool in scenario.pool_ids().filter(|&pool| scenario.host_of(pool) != pool).collect::<Vec<_>>() {
        scenario.pools[pool.index()].kubernetes = scenario.pool(scenario.host_of(pool)).kubernetes.clone();
    }
    for (topic, id) in scenario.topics.iter().zip((0..).map(TopicId)).filter(|(topic, _)| !topic.exists) {
        if !scenario.events.iter().any(|event| event.action == Action::CreateTopic(id)) {
            diagnostics.note(format!("No create_topic event makes {}, so it never has a record.", topic.name));
        }
    }
    group::note_kafkajs(&scenario, diagnostics);
    group::check_size(&scenario, root)?;
    let members = root.or("members", &[][..], Node::entries)?;
    scenario.pins = pin::read_all(members, scenario.start, &scenario.topics, &scenario.pools)?;
    let observed = |table| Observed::read(table, files, scenario.duration, diagnostics);
    scenario.observed = root.optional(observed::KEY, observed)?;
    Ok(scenario)
}

fn topics(root: &Node, files: &RateFiles) -> Checked<Vec<Topic>> {
    let (mut topics, mut steps, mut listed) = (Vec::new(), 0, 0);
    for table in named_tables(root, "topics", limits::TOPICS)? {
        let topic = Topic::read(table, files)?;
        steps += topic.rates.len() - 1;
        if steps > limits::RATE_STEPS {
            return Err(table.at.fault(format!("the rates have more than the limit of {} steps", limits::RATE_STEPS)));
        }
        // A table by partition number is short to write and long to hold, so this cannot wait for the total.
        listed += topic
            .weights
            .len()
            .max(topic.backlog_weights.len())
            .max(topic.hot_keys.len().min(topic.partitions as usize));
        if listed > limits::PARTITIONS as usize {
            return Err(table
                .at
                .fault(format!("the topics have more than the limit of {} partitions", limits::PARTITIONS)));
        }
        topics.push(topic);
    }
    topics.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(topics)
}

/// The tables under `[topics]` or `[consumers]`.
fn named_tables<'a>(root: &'a Node, key: &str, most: usize) -> Checked<&'a [Node]> {
    let example = TOP.keys.iter().find(|one| one.name == key).and_then(|one| one.required).unwrap_or_default();
    let help = format!("write a table such as {example}");
    let tables = root.or(key, &[][..], Node::entries).map_err(|fault| fault.help(&help))?;
    let mut seen = BTreeSet::new();
    match tables.iter().find(|table| !table.is_table() || !seen.insert(&table.key)) {
        _ if tables.is_empty() => Err(root.at.fault(format!("the scenario has no {key}")).help(help)),
        _ if tables.len() > most => {
            Err(tables[most].at.fault(format!("there are more {key} than the limit of {most}")))
        }
        Some(stray) => Err(stray.key_at.fault(format!("each table under `{key}` needs a name of its own")).help(help)),
        None => Ok(tables),
    }
}

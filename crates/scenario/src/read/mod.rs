//! From a document to a checked [`Scenario`].

mod events;
mod expectations;
mod group;
mod pins;
mod pods;
mod pools;
mod topics;

use std::collections::{BTreeMap, BTreeSet};

use trace::{Alert, Time};

use crate::document::Node;
use crate::error::{Checked, Fault, printable};
use crate::kafka::Broker;
use crate::rate_csv::RateFiles;
use crate::{Client, Distribution, Scenario, Start, keys, limits};

/// What reading turns up without having to stop.
#[derive(Default)]
pub(crate) struct Findings {
    /// Refused properties. Unlike other faults, all of them are told at once.
    pub faults: Vec<Fault>,
    notes: Vec<String>,
    /// Names of properties with no effect, for one client or for any.
    inert: BTreeMap<Option<Client>, BTreeSet<String>>,
}

impl Findings {
    pub fn keep<T>(&mut self, result: Checked<T>) -> Option<T> {
        result.map_err(|fault| self.faults.push(fault)).ok()
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn inert(&mut self, name: &str, client: Option<Client>) {
        if name == "client.rack" {
            self.note("Racks are not modelled, so client.rack has no effect here.".to_owned());
        } else {
            self.inert.entry(client).or_default().insert(printable(name));
        }
    }

    fn into_notes(mut self) -> Vec<String> {
        for (client, names) in self.inert {
            let place = client.map_or("here".to_owned(), |client| format!("on the {client} client"));
            self.notes.push(format!("Accepted, with no effect {place}: {}.", Vec::from_iter(names).join(", ")));
        }
        self.notes
    }
}

pub(crate) fn scenario(name: &str, root: &Node, files: &RateFiles, notes: &[String]) -> Result<Scenario, Vec<Fault>> {
    let mut findings = Findings { notes: notes.to_vec(), ..Findings::default() };
    let read = read(name, root, files, &mut findings);
    match findings.keep(read) {
        Some(scenario) if findings.faults.is_empty() => Ok(Scenario { notes: findings.into_notes(), ..scenario }),
        _ => Err(findings.faults),
    }
}

fn read(name: &str, root: &Node, files: &RateFiles, findings: &mut Findings) -> Checked<Scenario> {
    root.only(keys::TOP)?;
    let duration = root.required("duration", "\"2m\" at the top of the file")?.interval()?;
    let topics = topics::read(root, files)?;
    let broker = Broker::read(root.get("broker"), findings);
    let (pools, settings): (_, Vec<_>) = pools::read(root, &topics, &broker, findings)?.into_iter().unzip();
    let expect = root.or("expect", Vec::new(), expectations::read)?;
    let alert = Alert { lag: 10_000, lasting: Time::ZERO };
    let latency = Distribution::Constant(500.0);
    let mut scenario = Scenario {
        name: name.to_owned(),
        description: printable(root.or("description", "", Node::text)?),
        duration,
        seed: root.or("seed", 1, |seed| seed.whole(0..=u64::MAX))?,
        start: root.or("start", Start::Stable, |start| start.choice(keys::STARTS))?,
        resolution: root.or("resolution", Time::from_ms(10), Node::time)?,
        topics,
        pools,
        pins: Vec::new(),
        broker: broker.config.clone(),
        broker_properties: broker.properties.clone(),
        alert: root.or("alert", alert, |table| {
            table.only(keys::ALERT)?;
            let lag = table.or("lag", alert.lag, |lag| lag.whole(0..=limits::RECORDS as i64))?;
            Ok(Alert { lag, lasting: table.or("for", alert.lasting, Node::time)? })
        })?,
        latency: root.or("network", latency, |table| {
            table.only(keys::NETWORK)?;
            table.or("latency", latency, Node::distribution)
        })?,
        events: Vec::new(),
        goal: root.optional("goal", expectations::read)?.unwrap_or_else(|| expect.clone()),
        expect,
        notes: Vec::new(),
    };
    let costs = &mut scenario.broker;
    for (key, cost) in [("connect_time", &mut costs.connect_time), ("timer_slack", &mut costs.timer_slack)] {
        if let Some(node) = root.get("network").and_then(|network| network.get(key)) {
            *cost = node.time()?;
        }
    }
    if findings.faults.is_empty() {
        group::check_start(&scenario, root, &settings)?;
    }
    events::read(&mut scenario, root, settings, &broker, findings)?;
    group::check_size(&scenario, root)?;
    scenario.pins = root.or("members", Vec::new(), |members| pins::read(members, &scenario))?;
    Ok(scenario)
}

/// The tables under `[topics]` or `[consumers]`. `example` shows the least that one holds.
fn named_tables<'a>(root: &'a Node, key: &str, most: usize, example: &str) -> Checked<&'a [Node]> {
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

//! The foot of the page: what was simulated, and how far to trust it.

use std::collections::BTreeSet;

use scenario::{Property, Scenario};
use serde::Serialize;
use study::Axis;

/// Bytes of scenario files that a page carries. A long traffic table can be far more.
const MOST_TOML: usize = 200_000;

#[derive(Serialize)]
pub struct Section {
    title: String,
    /// How many of the runs have this section.
    #[serde(skip)]
    runs: usize,
    settings: Vec<Setting>,
}

#[derive(Serialize)]
struct Setting {
    #[serde(flatten)]
    value: Value,
    /// The runs that have this value, or none if all do.
    only: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize)]
struct Value {
    name: &'static str,
    value: String,
    /// "given", "default" or "varied".
    source: &'static str,
}

impl Value {
    fn new(property: &Property, varied: &[Axis]) -> Self {
        let (value, source) = match varied.iter().find(|axis| axis.key == property.name) {
            Some(axis) => (axis.values.join(", "), "varied"),
            None => (property.value.to_string(), if property.given { "given" } else { "default" }),
        };
        Self { name: property.name, value, source }
    }
}

/// Every effective Kafka property, once for each value that it has in some run.
pub fn sections(scenarios: &[(&str, &Scenario)], varied: &[Axis]) -> Vec<Section> {
    let pools = scenarios.iter().flat_map(|&(label, scenario)| {
        scenario
            .pools
            .iter()
            .map(move |pool| (format!("{} ({} client)", pool.name, pool.client), label, &pool.properties))
    });
    let brokers = scenarios.iter().map(|&(label, scenario)| ("Broker".to_owned(), label, &scenario.broker_properties));
    let mut sections: Vec<Section> = Vec::new();
    for (title, label, properties) in pools.chain(brokers) {
        let new = || Section { title: title.clone(), runs: 0, settings: Vec::new() };
        let section = find_or_add(&mut sections, |section| section.title == title, new);
        section.runs += 1;
        for value in properties.iter().map(|property| Value::new(property, varied)) {
            let new = || Setting { value: value.clone(), only: Vec::new() };
            find_or_add(&mut section.settings, |setting| setting.value == value, new).only.push(label.to_owned());
        }
    }
    for section in &mut sections {
        section.settings.sort_by_key(|setting| setting.value.name);
        section
            .settings
            .iter_mut()
            .filter(|setting| setting.only.len() == section.runs)
            .for_each(|one| one.only.clear());
    }
    sections
}

fn find_or_add<T>(list: &mut Vec<T>, is: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> &mut T {
    let index = list.iter().position(is).unwrap_or_else(|| {
        list.push(new());
        list.len() - 1
    });
    &mut list[index]
}

/// Each different scenario as a file, with its label, so that the page alone is enough to repeat a run.
pub fn files<'a>(scenarios: &[(&'a str, &Scenario)]) -> Vec<(&'a str, String)> {
    let (mut files, mut left): (Vec<(&str, String)>, _) = (Vec::new(), MOST_TOML);
    for &(label, scenario) in scenarios {
        let toml = scenario.to_toml();
        if toml.len() <= left && files.iter().all(|file| file.1 != toml) {
            left -= toml.len();
            files.push((label, toml));
        }
    }
    files
}

/// The published score, and that of each client here.
pub fn accuracy(scenarios: &[(&str, &Scenario)]) -> String {
    let Some(headline) = study::accuracy::headline() else {
        return "This build has no published score against real Kafka.".to_owned();
    };
    let clients: BTreeSet<_> = scenarios.iter().flat_map(|(_, one)| &one.pools).map(|pool| pool.client).collect();
    let own = headline.within_percent_by_client.iter().filter(|(client, _)| clients.contains(client));
    own.fold(headline.to_string(), |text, (client, percent)| {
        format!("{text} With the {client} client, {percent:.1}% are within tolerance.")
    })
}

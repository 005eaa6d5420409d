//! A Compose file. Each service is an application, and those of one group add up to its members.

use super::container;
use super::object::{Manifests, Object};
use super::workload::Application;
use crate::config::document::Entry;
use crate::config::{Settings, broker};
use crate::evidence::{Evidence, Key, Trust};
use crate::pattern;
use crate::tree::Node;

pub(super) const SERVICE: &str = "Compose service";

pub(crate) fn is_compose(name: &str, node: &Node) -> bool {
    let is_service =
        |(_, service): (&str, &Node)| ["image", "build", "environment"].iter().any(|key| service.child(key).is_some());
    node.child("services").is_some_and(|services| {
        name.contains("compose") || services.pairs().any(is_service) && node.pairs().all(|(key, _)| is_section(key))
    })
}

pub(super) fn is_section(key: &str) -> bool {
    pattern!(r"^(?:version|name|services|networks|volumes|secrets|configs|x-.*)$").is_match(key)
}

/// `rest` gets the broker's settings, and the account of the services that cannot be the consumer.
pub(super) fn applications(
    manifests: &Manifests,
    loose: &Settings,
    profile: Option<&str>,
    rest: &mut Evidence,
) -> Vec<Application> {
    let mut services: Vec<(&Object, Application)> = Vec::new();
    for object in manifests.of_kind(SERVICE) {
        let new = read(object, loose, profile, rest);
        // A second service of the same name is from an override file.
        match services.iter_mut().find(|(other, _)| other.name == object.name) {
            Some((_, old)) => old.merge(new),
            None => services.push((object, new)),
        }
    }
    let mut chosen: Vec<(&Object, Application)> = Vec::new();
    for (object, new) in services {
        let program = |object: &Object| {
            ["image", "build", "build.context"].iter().find_map(|key| object.node.text_at(key).map(str::to_owned))
        };
        let is_twin = |(other, old): &&mut (&Object, Application)| {
            old.groups == new.groups
                && (!new.groups.is_empty() || program(object).is_some() && program(object) == program(other))
        };
        if new.is_server || !new.has_consumer && new.affinity == 0 && object.node.child("build").is_none() {
            new.set_aside("its service shows no consumer", rest);
        } else if let Some((_, first)) = chosen.iter_mut().find(is_twin) {
            add_twin(first, new);
        } else {
            chosen.push((object, new));
        }
    }
    chosen.into_iter().map(|(_, application)| application).collect()
}

fn read(object: &Object, loose: &Settings, profile: Option<&str>, rest: &mut Evidence) -> Application {
    let (service, mut evidence) = (&*object.node, Evidence::default());
    let variable = |key: &str, value: Option<&str>, node: &Node| {
        // With no value, it is passed on from the shell.
        Entry::new(key, value.unwrap_or(&format!("${{{key}}}")), object.origin_of(node))
    };
    let mut environment = vec![Entry::new("HOSTNAME", "{member}", Default::default())];
    for (key, node) in service.get("environment").into_iter().flat_map(Node::pairs) {
        environment.push(variable(key, node.text(), node));
        object.hand_over(node);
    }
    for (node, text) in service.items("environment").filter_map(|node| Some((node, node.text()?))) {
        let (key, value) = text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value)));
        environment.push(variable(key, value, node));
        object.hand_over(node);
    }
    let commands = ["entrypoint", "command"].iter().filter_map(|key| service.get(key));
    container::add_options(&mut environment, commands, object, str::to_owned);

    if environment
        .iter()
        .any(|entry| pattern!(r"^KAFKA_(?:CFG_)?(?:ADVERTISED_LISTENERS|BROKER_ID|NODE_ID)$").is_match(&entry.key))
    {
        let settings = environment.extract_if(.., |entry| pattern!(r"^KAFKA_(?:CFG_)?GROUP_").is_match(&entry.key));
        let as_property = |entry: Entry| Entry {
            key: entry.key[entry.key.find("GROUP").unwrap_or(0)..].to_lowercase().replace('_', "."),
            ..entry
        };
        let settings: Vec<Entry> = settings.map(as_property).collect();
        settings.iter().for_each(|entry| rest.account.enter(entry, crate::config::leftover::fate(&entry.key)));
        rest.merge(broker::read(&settings.iter().collect::<Vec<_>>()));
    }

    let mut application =
        Application::of_container(Settings { environment, ..Settings::default() }, service, loose, profile);
    if application.has_consumer || application.affinity > 0 {
        evidence.set(Key::Replicas, 1, &object.origin, Trust::Guess).remark("one container");
    }
    if let Some(node) = service.get("deploy.replicas").or(service.get("scale")) {
        let entry = Entry::new("replicas", node.text().unwrap_or(""), object.origin_of(node));
        if let Some(count) = loose.resolve(&entry).and_then(|text| text.parse::<u32>().ok()) {
            evidence.set(Key::Replicas, count, &entry.origin, Trust::File);
            object.take(node);
        }
    }
    object.enter_fields(&mut evidence);
    (application.name, application.evidence) = (object.name.clone(), evidence);
    application
}

/// The first service stands for both, so a variable in which the second differs is reported.
fn add_twin(first: &mut Application, twin: Application) {
    let count = |one: &Application| one.evidence.number(Key::Replicas).unwrap_or(1);
    if let Some(origin) = first.evidence.fact(Key::Replicas).map(|fact| fact.origin.clone()) {
        let sum = count(first).saturating_add(count(&twin));
        first.evidence.set(Key::Replicas, sum, &origin, Trust::Deployed).remark("the services of this group together");
    }
    for entry in &twin.settings.environment {
        if first.settings.environment.iter().any(|own| own.key == entry.key && own.value == entry.value) {
            first.evidence.account.no_effect(entry, format!("it is the same in the service {}", first.name));
        } else {
            first
                .evidence
                .account
                .not_modelled(entry, format!("all members are played with the settings of {}", first.name));
        }
    }
    first.evidence.account.merge(twin.evidence.account);
}

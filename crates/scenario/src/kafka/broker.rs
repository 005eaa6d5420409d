use trace::{BrokerConfig, MigrationPolicy, Protocol};

use super::Diagnostics;
use super::property::PropertyKind::{RemoteAssignors, Whole, Word, Words};
use super::property::{self, Definition, INT, Values, listed, property, remote_assignors};
use crate::Property;
use crate::document::Node;
use crate::error::{Fault, Origin};
use crate::format::{time, whole};
use crate::limits;
use crate::table::keys;

keys! {
    static BROKER: Table<BrokerConfig> {
        /// Partition leaders are dealt over this many brokers. Default 3.
        count => whole(1..=limits::BROKERS).at(|broker| &mut broker.count);
        /// How long the coordinator takes to store a commit or an assignment.
        log_write => time().at(|broker| &mut broker.log_write);
    }
}

/// Kafka 4.4's `GroupCoordinatorConfig`.
const PROPERTIES: &[Definition] = &[
    property("group.min.session.timeout.ms", Whole(0, INT), "6000"),
    property("group.max.session.timeout.ms", Whole(1, INT), "1800000"),
    property("group.initial.rebalance.delay.ms", Whole(0, INT), "3000"),
    property("group.max.size", Whole(1, INT), "2147483647"),
    property("group.consumer.session.timeout.ms", Whole(1, INT), "45000"),
    property("group.consumer.min.session.timeout.ms", Whole(1, INT), "45000"),
    property("group.consumer.max.session.timeout.ms", Whole(1, INT), "60000"),
    property("group.consumer.heartbeat.interval.ms", Whole(1, INT), "5000"),
    property("group.consumer.min.heartbeat.interval.ms", Whole(1, INT), "5000"),
    property("group.consumer.max.heartbeat.interval.ms", Whole(1, INT), "15000"),
    property("group.consumer.assignment.interval.ms", Whole(0, INT), "1000"),
    property("group.consumer.min.assignment.interval.ms", Whole(0, INT), "0"),
    property("group.consumer.max.assignment.interval.ms", Whole(0, INT), "15000"),
    property("group.consumer.assignors", RemoteAssignors, "uniform,range"),
    property("group.consumer.max.size", Whole(1, INT), "2147483647"),
    property(
        "group.consumer.migration.policy",
        Word(&[
            ("bidirectional", "bidirectional"),
            ("upgrade", "upgrade"),
            ("downgrade", "downgrade"),
            ("disabled", "disabled"),
        ]),
        "bidirectional",
    ),
    property(
        "group.coordinator.rebalance.protocols",
        Words(&[("classic", "classic"), ("consumer", "consumer"), ("share", "share"), ("streams", "streams")]),
        "classic,consumer,streams",
    ),
];

const NO_EFFECT: &str = "group.consumer.assignor.offload.enable group.consumer.regex.refresh.interval.ms \
    group.coordinator.append.linger.ms group.coordinator.background.threads group.coordinator.cached.buffer.max.bytes \
    group.coordinator.threads group.share. group.streams. offset.metadata.max.bytes offsets.";

/// The broker's properties that the model reads.
pub fn broker_properties() -> &'static [Definition] {
    PROPERTIES
}

pub(crate) fn is_broker_property(name: &str) -> bool {
    PROPERTIES.iter().any(|definition| definition.name == name) || listed(NO_EFFECT, name)
}

/// `[broker]`.
pub(crate) struct Broker {
    pub config: BrokerConfig,
    pub properties: Vec<Property>,
    pub protocols: Vec<Protocol>,
    /// Where the error points when a client's default `session.timeout.ms` is outside the broker's bounds.
    pub session_bounds_at: Origin,
}

impl Broker {
    pub fn read(table: Option<&Node>, diagnostics: &mut Diagnostics) -> Self {
        let (mut values, mut own) = (Values::new(PROPERTIES), BrokerConfig::default());
        for entry in table.map(property::entries).and_then(|entries| diagnostics.keep(entries)).unwrap_or_default() {
            let name = entry.key.as_str();
            match PROPERTIES.iter().find(|definition| definition.name == name) {
                Some(definition) => _ = diagnostics.keep(values.give(definition, entry)),
                None if let Some(read) = BROKER.read_entry(&mut own, entry, &()) => _ = diagnostics.keep(read),
                None if listed(NO_EFFECT, name) => diagnostics.no_effect(name, None),
                None => diagnostics.faults.push(unknown(entry)),
            }
        }
        diagnostics.faults.extend(refusals(&values));
        let time = |name| values.time(name).unwrap_or_default();
        let size = |name| values.number(name).unwrap_or_default() as u32;
        let config = BrokerConfig {
            min_session_timeout: time("group.min.session.timeout.ms"),
            max_session_timeout: time("group.max.session.timeout.ms"),
            initial_rebalance_delay: time("group.initial.rebalance.delay.ms"),
            max_size: size("group.max.size"),
            consumer_session_timeout: time("group.consumer.session.timeout.ms"),
            consumer_heartbeat_interval: time("group.consumer.heartbeat.interval.ms"),
            consumer_assignment_interval: time("group.consumer.assignment.interval.ms"),
            consumer_assignors: remote_assignors(values.text("group.consumer.assignors").unwrap_or_default()),
            consumer_max_size: size("group.consumer.max.size"),
            migration_policy: match values.text("group.consumer.migration.policy") {
                Some("upgrade") => MigrationPolicy::Upgrade,
                Some("downgrade") => MigrationPolicy::Downgrade,
                Some("disabled") => MigrationPolicy::Disabled,
                _ => MigrationPolicy::Bidirectional,
            },
            ..own
        };
        let enabled = values.text("group.coordinator.rebalance.protocols").unwrap_or_default();
        let protocols = [("classic", Protocol::Classic), ("consumer", Protocol::Consumer)];
        Self {
            config,
            properties: values.properties(),
            protocols: protocols.into_iter().filter(|(name, _)| enabled.contains(name)).map(|(_, one)| one).collect(),
            session_bounds_at: values.origin(&["group.min.session.timeout.ms", "group.max.session.timeout.ms"]).clone(),
        }
    }
}

fn unknown(entry: &Node) -> Fault {
    let names = BROKER.keys.iter().map(|key| key.name).chain(PROPERTIES.iter().map(|definition| definition.name));
    let fault = entry.key_at.unknown("broker property", &entry.key, names);
    if super::is_consumer_property(&entry.key) { fault.help("it belongs under [config]") } else { fault }
}

/// Why the broker would not start.
fn refusals(values: &Values) -> Vec<Fault> {
    let number = |name: &str| values.number(name).unwrap_or_default();
    let mut faults = Vec::new();
    for setting in ["session.timeout.ms", "heartbeat.interval.ms", "assignment.interval.ms"] {
        let [name, min, max] = ["", "min.", "max."].map(|bound| format!("group.consumer.{bound}{setting}"));
        let (value, least, most) = (number(&name), number(&min), number(&max));
        if !(least..=most).contains(&value) {
            let bound = if value < least { &min } else { &max };
            let fault = values.origin(&[&name, bound]).fault(format!("the broker refuses a `{name}` of {value}"));
            faults.push(fault.help(format!("give {least} to {most}, or set {bound} to {value} too")));
        }
    }
    let names = ["group.consumer.heartbeat.interval.ms", "group.consumer.session.timeout.ms"];
    if number(names[0]) >= number(names[1]) {
        let message = format!("the broker refuses a `{}` that is not below `{}`", names[0], names[1]);
        faults.push(values.origin(&names).fault(message).help("shorten the heartbeat, or lengthen the session"));
    }
    faults
}

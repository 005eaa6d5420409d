use trace::{BrokerConfig, MigrationPolicy, Protocol, Time, Version};

use super::Diagnostics;
use super::property::PropertyKind::{RemoteAssignors, Whole, Word, Words};
use super::property::{self, Definition, INT, Values, listed, property, remote_assignors};
use super::versions::{Side, since, version};
use crate::Property;
use crate::document::Node;
use crate::error::{Fault, Origin, quote};
use crate::format::{time, whole};
use crate::limits;
use crate::table::keys;

keys! {
    static BROKER: Table<BrokerConfig> {
        /// The brokers' release, from 3.0 on. Default: the newest.
        version => version().at(|broker| &mut broker.version);
        /// Partition leaders are dealt over this many brokers. Default 3.
        count => whole(1..=limits::BROKERS).at(|broker| &mut broker.count);
        /// How long the coordinator takes to store a commit or an assignment.
        log_write => time().at(|broker| &mut broker.log_write);
        /// How long a broker that takes over as the coordinator in a broker_restart takes to load the group.
        load_time => time().at(|broker| &mut broker.load_time);
    }
}

/// Kafka 4.4's `GroupCoordinatorConfig`, and what decides when leaders move.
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
    property("broker.session.timeout.ms", Whole(1, INT), "9000"),
    property("leader.imbalance.check.interval.seconds", Whole(1, INT), "300"),
];

/// Defaults that were different before a release.
const EARLIER_DEFAULTS: &[(&str, Version, &str)] = &[
    ("group.consumer.assignment.interval.ms", Version(4, 3), "0"),
    ("group.consumer.migration.policy", Version::KIP_848, "disabled"),
    ("group.coordinator.rebalance.protocols", Version::KIP_848, "classic"),
];

/// `group.coordinator.append.linger.ms` in the releases in which it is fixed.
const LINGER: (std::ops::Range<Version>, Time) = (Version(4, 0)..Version(4, 2), Time::from_ms(5));

const NO_EFFECT: &str = "group.consumer.assignor.offload.enable group.consumer.regex.refresh.interval.ms \
    group.coordinator.append.linger.ms group.coordinator.background.threads group.coordinator.cached.buffer.max.bytes \
    group.coordinator.threads group.share. group.streams. offset.metadata.max.bytes offsets. \
    broker.rack replica.selector.class";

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
        let lacks = |(name, (_, at)): (&&str, &(String, Origin))| {
            Side::Broker.lacks(own.version, &quote(name), since(name), at)
        };
        diagnostics.faults.extend(values.given.iter().filter_map(lacks));
        values.defaults = EARLIER_DEFAULTS.iter().filter(|it| own.version < it.1).map(|it| (it.0, it.2)).collect();
        if LINGER.0.contains(&own.version) && table.and_then(|table| table.get("log_write")).is_none() {
            own.log_write += LINGER.1;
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
            broker_session_timeout: time("broker.session.timeout.ms"),
            election_interval: time("leader.imbalance.check.interval.seconds") * 1_000,
            ..own
        };
        let enabled = values.text("group.coordinator.rebalance.protocols").unwrap_or_default();
        let protocols = [("classic", Protocol::Classic), ("consumer", Protocol::Consumer)];
        Self {
            properties: values.properties().into_iter().filter(|it| since(it.name) <= config.version).collect(),
            config,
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

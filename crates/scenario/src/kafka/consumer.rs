//! From layers of properties to a [`ConsumerConfig`], refusing what the real client or broker would.

use trace::{
    Assignor, CommitMode, Committable, ConsumerConfig, HeartbeatAfterJoin, Heartbeats, Matcher, OffsetReset, OnClose,
    Policies, PollLimit, Protocol, Time, Version, WaitsForApp,
};

use super::Diagnostics;
use super::broker::{Broker, is_broker_property};
use super::property::{self, Values, is_legal_name, offset_reset, remote_assignors, remote_name};
use super::refuse_other_groups;
use super::versions::{Side, since};
use crate::document::Node;
use crate::error::{Fault, MOST_PROBLEMS, Origin, quote, suggest};
use crate::{AckMode, Client, Property, Usage, parse_assignor};

const PROTOCOL: &str = "group.protocol";
const STRATEGY: &str = "partition.assignment.strategy";
const REMOTE_ASSIGNOR: &str = "group.remote.assignor";
const SESSION: &str = "session.timeout.ms";
const HEARTBEAT: &str = "heartbeat.interval.ms";
const POLL_INTERVAL: &str = "max.poll.interval.ms";
const AUTO_COMMIT: &str = "enable.auto.commit";
const BACKOFF_MAX: &str = "retry.backoff.max.ms";
const FETCH_BYTES: &str = "fetch.max.bytes";
const INSTANCE_ID: &str = "group.instance.id";

/// The `CommitInterval` in kafka-go's README, for asynchronous commits that name none.
const KAFKA_GO_COMMIT_INTERVAL: Time = Time::from_secs(1);
/// Its first wait after a failed commit or fetch.
const KAFKA_GO_BACKOFF: Time = Time::from_ms(100);

/// The properties that a client refuses under this protocol, even at their default values.
pub fn refused_by(protocol: Protocol) -> &'static [&'static str] {
    match protocol {
        Protocol::Classic => &[REMOTE_ASSIGNOR],
        Protocol::Consumer => &[SESSION, HEARTBEAT, STRATEGY],
    }
}

/// The properties that one pool has been given so far.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    client: Client,
    usage: Usage,
    values: Values,
}

impl Settings {
    pub fn new(client: Client, usage: Usage) -> Self {
        let values = Values { defaults: client.fixed().collect(), ..Values::new(client.properties()) };
        Self { client, usage, values }
    }

    /// Overrides properties with those of `table`. If several `clients` share the table, each ignores the others' own.
    pub fn apply(&mut self, table: Option<&Node>, clients: &[Client], diagnostics: &mut Diagnostics) {
        let entries = table.map(property::entries).and_then(|entries| diagnostics.keep(entries));
        for entry in entries.unwrap_or_default() {
            let name = entry.key.as_str();
            if let Err(fault) = refuse_other_groups(entry) {
                diagnostics.faults.push(fault);
            } else if let Some(definition) = self.client.property(name) {
                diagnostics.keep(self.values.give(definition, entry));
            } else if self.client.ignores(name) {
                diagnostics.no_effect(name, super::is_modelled(name).then_some(self.client));
            } else if name != INSTANCE_ID && clients.iter().any(|client| client.knows(name)) {
                diagnostics.no_effect(name, Some(self.client));
            } else if diagnostics.faults.len() < MOST_PROBLEMS {
                diagnostics.faults.push(self.unknown(entry));
            }
        }
    }

    fn unknown(&self, entry: &Node) -> Fault {
        let (client, name) = (self.client, entry.key.as_str());
        let Some(owner) = Client::ALL.into_iter().find(|other| other.knows(name)) else {
            let fault = entry.key_at.fault(format!("unknown property {}", quote(name)));
            if is_broker_property(name) {
                return fault.help("it belongs under [broker]");
            }
            let help = match suggest(name, client.names()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the {client} consumer has no such property: remove it"),
            };
            return fault.help(help).stray(None, Some(name.to_owned()));
        };
        let role = owner.property(name).map(|definition| definition.role);
        let own = client.properties().iter().find(|definition| Some(definition.role) == role);
        entry.key_at.fault(format!("the {client} client has no {}", quote(name))).help(match own {
            Some(own) => format!("did you mean `{}`?", own.name),
            None => format!("remove it, or set client = \"{owner}\""),
        })
    }

    /// The pool's `commit` key decides over `enable.auto.commit`.
    pub fn apply_commit(&mut self, at: &Origin, diagnostics: &mut Diagnostics) {
        let Some(commit) = self.usage.commit else { return };
        let auto = (commit == CommitMode::Auto).to_string();
        if self.values.given.insert(AUTO_COMMIT, (auto.clone(), at.clone())).is_some_and(|(old, _)| old != auto) {
            diagnostics.note(format!("`commit` overrides {AUTO_COMMIT}, which is taken as {auto}."));
        }
    }

    /// A rollout that changes the protocol also takes out the old pods' properties that the new one refuses.
    pub fn roll_out(&mut self, table: Option<&Node>, diagnostics: &mut Diagnostics) {
        let before = self.protocol();
        self.apply(table, &[], diagnostics);
        if self.protocol() == before {
            return;
        }
        for name in refused_by(self.protocol()) {
            if table.and_then(|table| table.get(name)).is_none() && self.values.given.remove(name).is_some() {
                diagnostics.note(format!("The rollout drops {name}, which the new pods' protocol refuses."));
            }
        }
    }

    fn protocol(&self) -> Protocol {
        if self.values.is(PROTOCOL, "consumer") { Protocol::Consumer } else { Protocol::Classic }
    }

    pub fn origin(&self, names: &[&str]) -> &Origin {
        self.values.origin(names)
    }

    pub fn properties(&self) -> Vec<Property> {
        let mut properties = self.values.properties();
        properties.retain(|it| !refused_by(self.protocol()).contains(&it.name) && since(it.name) <= self.usage.version);
        properties
    }

    pub fn config(&self) -> ConsumerConfig {
        let (values, java) = (&self.values, ConsumerConfig::default());
        let protocol = self.protocol();
        let time = |role| values.time(role).unwrap_or_default();
        let bytes = |role| values.number(role).unwrap_or_default() as u64;
        let id = |role| values.text(role).filter(|id| !id.is_empty()).map(str::to_owned);
        let assignors = match protocol {
            Protocol::Classic => {
                values.text(STRATEGY).unwrap_or_default().split(',').flat_map(parse_assignor).collect()
            }
            Protocol::Consumer => remote_assignors(values.text(REMOTE_ASSIGNOR).unwrap_or_default()),
        };
        let batch = values.number("max.poll.records").map(|records| records as u32).or(self.usage.batch_size);
        let mut config = ConsumerConfig {
            protocol,
            assignors,
            client_id: id("client.id"),
            instance_id: id(INSTANCE_ID),
            session_timeout: time(SESSION),
            heartbeat_interval: time(HEARTBEAT),
            max_poll_interval: time(POLL_INTERVAL),
            rebalance_timeout: values.time("rebalance.timeout.ms"),
            max_poll_records: batch.unwrap_or(self.client.profile().batch),
            commit: match self.usage.commit {
                _ if values.is(AUTO_COMMIT, "true") => CommitMode::Auto,
                Some(CommitMode::Async) => CommitMode::Async,
                _ => CommitMode::Sync,
            },
            auto_commit_interval: values.time("auto.commit.interval.ms").unwrap_or(Time::NEVER),
            auto_offset_reset: values.text("auto.offset.reset").and_then(offset_reset).unwrap_or(OffsetReset::Latest),
            read_committed: values.is("isolation.level", "read_committed"),
            fetch_min_bytes: bytes("fetch.min.bytes"),
            fetch_max_wait: time("fetch.max.wait.ms"),
            max_partition_fetch_bytes: bytes("max.partition.fetch.bytes"),
            fetch_max_bytes: bytes(FETCH_BYTES),
            request_timeout: time("request.timeout.ms"),
            default_api_timeout: values.time("default.api.timeout.ms").unwrap_or(java.default_api_timeout),
            retry_backoff: time("retry.backoff.ms"),
            retry_backoff_max: (values.time(BACKOFF_MAX).filter(|_| self.usage.version >= since(BACKOFF_MAX)))
                .unwrap_or(time("retry.backoff.ms")),
            metadata_max_age: values.time("metadata.max.age.ms").unwrap_or(Time::NEVER),
            on_close: self.usage.on_close,
            pattern: self.usage.has_pattern.then(|| self.matcher()),
            policies: if self.client.is_java() {
                Policies::java(self.usage.version)
            } else {
                self.client.profile().policies
            },
        };
        self.adapt(&mut config);
        config
    }

    /// Spring's `topicPattern` is a `java.util.regex.Pattern`, which the client matches under either protocol.
    fn matcher(&self) -> Matcher {
        let is_in_client = self.client == Client::Spring || self.usage.version < Version::KIP_848;
        match self.protocol() {
            _ if self.client == Client::Kafkajs => Matcher::ClientAtStart,
            Protocol::Classic => Matcher::Client,
            Protocol::Consumer => {
                self.usage.matcher.unwrap_or(if is_in_client { Matcher::Client } else { Matcher::Broker })
            }
        }
    }

    /// What the pool's own keys in `table` ask for, and the client's or the broker's release does not have.
    pub fn lacking_in_usage(&self, table: &Node, broker: &Broker) -> Vec<Fault> {
        let (at, mut faults) = (|key| &table.get(key).unwrap_or(table).at, Vec::new());
        if matches!(self.usage.on_close, OnClose::LeaveGroup | OnClose::RemainInGroup) {
            faults.extend(Side::Client.lacks(self.usage.version, "`CloseOptions`", Version(4, 1), at("on_close")));
        }
        if self.usage.has_pattern && self.matcher() == Matcher::Broker {
            let sides = [(Side::Client, self.usage.version), (Side::Broker, broker.config.version)];
            let what = "patterns that the broker matches";
            let lacking =
                sides.iter().filter_map(|(side, own)| side.lacks(*own, what, Version::KIP_848, at("pattern")));
            faults
                .extend(lacking.map(|fault| fault.help("set `pattern_matcher = \"client\"`, or use a later release")));
        }
        faults
    }

    pub fn note_preview(&self, broker: &Broker, diagnostics: &mut Diagnostics) {
        if self.protocol() == Protocol::Consumer && self.usage.version.min(broker.config.version) < Version::KIP_848 {
            diagnostics
                .note("Before Kafka 4.0, KIP-848 was a preview and not for production. It is played as in 4.0.".into());
        }
    }

    /// The properties and values that the client's or the broker's release does not have.
    fn lacking(&self, config: &ConsumerConfig, broker: &Broker) -> Vec<Fault> {
        let (version, mut faults) = (self.usage.version, Vec::new());
        if config.protocol == Protocol::Consumer {
            let (what, at) = ("the consumer protocol (KIP-848)", self.origin(&[PROTOCOL]));
            let sides = [(Side::Client, version), (Side::Broker, broker.config.version)];
            faults.extend(sides.iter().filter_map(|(side, own)| side.lacks(*own, what, Version::KIP_848_PREVIEW, at)));
        }
        for (name, (_, at)) in self.values.given.iter().filter(|(name, _)| **name != PROTOCOL) {
            faults.extend(Side::Client.lacks(version, &quote(name), since(name), at));
        }
        if let OffsetReset::ByDuration(_) = config.auto_offset_reset {
            let at = self.origin(&["auto.offset.reset"]);
            faults.extend(Side::Client.lacks(version, "`by_duration`", Version(4, 0), at));
        }
        let lacks = |what, since, name| Side::Client.lacks(self.usage.sarama, what, since, self.origin(&[name]));
        if config.assignors.contains(&Assignor::CooperativeSticky) {
            faults.extend(lacks("`cooperative-sticky`", Version(1, 60), STRATEGY));
        }
        if self.values.given.contains_key(FETCH_BYTES) {
            faults.extend(lacks("`Consumer.Fetch.MaxBytes`", Version(1, 49), FETCH_BYTES));
        }
        faults
    }

    /// Adjusts the parts of a client's behaviour that depend on its settings.
    fn adapt(&self, config: &mut ConsumerConfig) {
        let is_eager = config.is_eager();
        let (usage, policies) = (&self.usage, &mut config.policies);
        match self.client {
            // With enable.auto.commit the container leaves commits to the Java client.
            Client::Spring if config.commit != CommitMode::Auto => {
                policies.commit.committable = Committable::Processed;
                if usage.ack_mode == AckMode::Time {
                    (config.commit, config.auto_commit_interval) = (CommitMode::Auto, usage.ack_time);
                }
            }
            Client::Librdkafka => {
                if self.values.is("enable.auto.offset.store", "false") {
                    policies.commit.committable = Committable::Processed;
                }
                if config.protocol == Protocol::Consumer {
                    (policies.membership.poll_limit, policies.membership.gives_up_when_cut_off) =
                        (PollLimit::LeaveAfterRevoke, false);
                }
                if !usage.rebalance_callback {
                    policies.membership.waits_for_app = WaitsForApp::Nothing;
                    policies.fetch.pending_callback_pauses_all = false;
                }
                for timer in [&mut config.auto_commit_interval, &mut config.metadata_max_age] {
                    if *timer <= Time::ZERO {
                        *timer = Time::NEVER;
                    }
                }
            }
            // `groupConsumer.revoke` waits for the poller, and comes before every rejoin. Nothing else changes.
            Client::FranzGo if usage.block_rebalance_on_poll => policies.membership.waits_for_app = WaitsForApp::Rejoin,
            // Each generation is a session, which the application starts with a call of `Consume`.
            Client::Sarama if is_eager || usage.sarama < Version::SARAMA_COOPERATIVE => {
                if usage.sarama < Version::SARAMA_COOPERATIVE {
                    // It tries its last commit again with no wait, and does not follow a coordinator that moves.
                    (policies.membership.always_eager, policies.membership.rejoins_after_failures) = (true, Some(1));
                    policies.commit.retries_for = Some(Time::ZERO);
                }
                policies.membership.waits_for_app = WaitsForApp::Join;
                policies.membership.heartbeat_after_join = HeartbeatAfterJoin::Interval;
                policies.commit.assignment_restarts_timer = true;
            }
            Client::KafkaGo => Self::adapt_kafka_go(config),
            Client::Aiokafka => {
                config.rebalance_timeout.get_or_insert(config.session_timeout);
                if !usage.blocks_event_loop {
                    policies.membership.heartbeats = Heartbeats::Background;
                }
            }
            Client::KafkaPython => config.default_api_timeout = config.request_timeout,
            // Without an interval, its automatic commit follows each batch.
            Client::Kafkajs if config.commit == CommitMode::Auto && config.auto_commit_interval == Time::NEVER => {
                config.commit = CommitMode::Sync;
            }
            _ => {}
        }
    }

    /// `ReadMessage` commits a record and then returns it. After `FetchMessage` the application commits. Either commit
    /// blocks, unless a `CommitInterval` leaves it to a timer.
    fn adapt_kafka_go(config: &mut ConsumerConfig) {
        let commit = &mut config.policies.commit;
        let interval = Some(config.auto_commit_interval).filter(|&it| Time::ZERO < it && it < Time::NEVER);
        if config.commit != CommitMode::Auto {
            commit.committable = Committable::Processed;
        }
        commit.before_handover = config.commit == CommitMode::Auto && interval.is_none();
        (config.commit, config.auto_commit_interval) = match (config.commit, interval) {
            (CommitMode::Sync, _) | (CommitMode::Auto, None) => (CommitMode::Sync, Time::NEVER),
            (_, interval) => (CommitMode::Auto, interval.unwrap_or(KAFKA_GO_COMMIT_INTERVAL)),
        };
        // Its `retry.backoff.ms` is `JoinGroupBackoff`, which no other request waits for.
        config.policies.membership.starts_afresh_after = Some(config.retry_backoff);
        config.retry_backoff = KAFKA_GO_BACKOFF;
    }

    /// Why the client would not start with `config`, or the broker would not let it join. `pool` is the pool's name.
    pub fn refusals(&self, config: &ConsumerConfig, broker: &Broker, pool: &str) -> Vec<Fault> {
        let (client, at) = (self.client, |names: &[&str]| self.origin(names));
        let mut faults = self.lacking(config, broker);
        if !faults.is_empty() {
            return faults;
        }
        let protocol = self.values.text(PROTOCOL).unwrap_or_default();
        if !client.assignors().iter().any(|assignor| assignor.protocol() == config.protocol) {
            let fault =
                at(&[PROTOCOL]).fault(format!("the {client} client does not have the consumer protocol (KIP-848)"));
            return vec![fault.help("use \"group.protocol\" = \"classic\", or another client")];
        }
        if !broker.protocols.contains(&config.protocol) {
            let fault = at(&[PROTOCOL])
                .fault(format!("the {} broker has the {protocol} protocol switched off", broker.config.version));
            faults.push(fault.help("add it to group.coordinator.rebalance.protocols under [broker]"));
        }
        let checked = if self.usage.version < Version::KIP_848 { &[] } else { refused_by(config.protocol) };
        for name in checked.iter().filter(|name| self.values.given.contains_key(*name)) {
            let fault = at(&[name]).fault(format!("the client refuses `{name}` when group.protocol is {protocol}"));
            faults.push(fault.help(match *name {
                REMOTE_ASSIGNOR => "set \"group.protocol\" = \"consumer\", or remove it".to_owned(),
                STRATEGY => format!("remove it: {REMOTE_ASSIGNOR} chooses the broker's assignor"),
                _ => format!("remove it: the broker's group.consumer.{name} applies"),
            }));
        }
        if let Some(id) = self.values.text(INSTANCE_ID)
            && client.is_java()
            && !is_legal_name(&id.replace("{member}", &format!("{pool}-0")))
        {
            let fault = at(&[INSTANCE_ID]).fault(format!("the client refuses {} as a `{INSTANCE_ID}`", quote(id)));
            faults.push(
                fault.help("use 1 to 249 letters, digits, dots, dashes and underscores; {member} is the member's name"),
            );
        }
        faults.extend(self.fetch_refusal(config));
        match config.protocol {
            Protocol::Classic => self.classic_refusals(config, broker, &mut faults),
            Protocol::Consumer => {
                if let Some(&assignor) =
                    config.assignors.iter().find(|one| !broker.config.consumer_assignors.contains(one))
                {
                    let message = format!("the broker does not offer the assignor `{}`", remote_name(assignor));
                    faults.push(
                        at(&[REMOTE_ASSIGNOR]).fault(message).help("add it to group.consumer.assignors under [broker]"),
                    );
                }
            }
        }
        faults
    }

    /// Two settings that the client holds against each other when it starts.
    fn fetch_refusal(&self, config: &ConsumerConfig) -> Option<Fault> {
        let (names, relation) = match self.client {
            Client::KafkaGo if config.fetch_min_bytes > config.max_partition_fetch_bytes => {
                (["fetch.min.bytes", "max.partition.fetch.bytes"], "above")
            }
            Client::KafkaPython if config.fetch_max_wait >= config.request_timeout => {
                (["fetch.max.wait.ms", "request.timeout.ms"], "not below")
            }
            _ => return None,
        };
        let message = format!("{} refuses a `{}` that is {relation} `{}`", self.client, names[0], names[1]);
        Some(self.origin(&names).fault(message).help("lower the first, or raise the second"))
    }

    fn classic_refusals(&self, config: &ConsumerConfig, broker: &Broker, faults: &mut Vec<Fault>) {
        let client = self.client;
        let mut refuse = |names: &[&str], message: String, help: String| {
            let at = Some(self.origin(names)).filter(|at| **at != Origin::Whole).unwrap_or(&broker.session_bounds_at);
            faults.push(at.fault(message).help(help));
        };
        let [session, heartbeat, poll] =
            [config.session_timeout, config.heartbeat_interval, config.max_poll_interval].map(Time::ms);
        if let Some(lacking) = config.assignors.iter().find(|one| !client.assignors().contains(one)) {
            let own = client.assignors().iter().filter(|one| one.protocol() == Protocol::Classic);
            let own: Vec<String> = own.map(Assignor::to_string).collect();
            refuse(
                &[STRATEGY],
                format!("the {client} client has no `{lacking}` assignor"),
                format!("choose from {}", own.join(", ")),
            );
        }
        if !client.mixes_assignors() && config.is_eager() && config.assignors.contains(&Assignor::CooperativeSticky) {
            let help = "name cooperative-sticky alone, or only eager assignors".to_owned();
            refuse(&[STRATEGY], format!("{client} refuses a list that mixes eager and cooperative assignors"), help);
        }
        if client == Client::Librdkafka && poll < session {
            let message = format!("librdkafka refuses a `{POLL_INTERVAL}` ({poll}) below `{SESSION}` ({session})");
            refuse(&[POLL_INTERVAL, SESSION], message, format!("raise it to {session}, or lower {SESSION} to {poll}"));
        }
        if let Some(order) = client.profile().refuses_heartbeat.filter(|&order| heartbeat.cmp(&session) >= order) {
            let relation = if order.is_eq() { "not below" } else { "above" };
            let message =
                format!("the client refuses a `{HEARTBEAT}` ({heartbeat}) that is {relation} `{SESSION}` ({session})");
            refuse(
                &[HEARTBEAT, SESSION],
                message,
                format!("a third of the session is usual: set {HEARTBEAT} to {}", session / 3),
            );
        }
        let (least, most) = (broker.config.min_session_timeout.ms(), broker.config.max_session_timeout.ms());
        if !(least..=most).contains(&session) {
            let bound = if session < least { "min" } else { "max" };
            let message = format!("the broker refuses a `{SESSION}` of {session} with INVALID_SESSION_TIMEOUT");
            refuse(
                &[SESSION],
                message,
                format!("give {least} to {most}, or change group.{bound}.{SESSION} under [broker]"),
            );
        }
    }
}

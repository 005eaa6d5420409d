//! What each library's settings mean in a scenario.

use std::rc::Rc;

use scenario::Client;

use self::Meaning::{Duration, Group, Pool, Property, Switch, Topics};
use super::Program;
use super::arguments::{Argument, Found, Standing};
use super::expression::Evaluator;
use crate::account::Account;
use crate::config::document::Entry;
use crate::config::property::{self, Spelling, take_group, take_topics};
use crate::config::{Scope, leftover};
use crate::evidence::{Evidence, Key, Trust};
use crate::source::IN_CODE;
use crate::{Fate, Origin, pattern};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    Group,
    Topics,
    Property(&'static str),
    /// A property that is given as Go's `time.Duration`.
    Duration(&'static str),
    /// An option with no argument, which gives a property this value.
    Switch(&'static str, &'static str),
    /// The same, for a key of the pool that it turns on.
    Pool(&'static str),
}

const WATCH_INTERVAL: &str = "PartitionWatchInterval";
/// kafka-go's `defaultPartitionWatchTime`.
const USUAL_WATCH_INTERVAL_MS: i64 = 5_000;
const SERVER_SIDE: &str = "ServerSideBalancer";
const METADATA_AGE: &str = "metadata.max.age.ms";

/// The Go clients' names do not clash, so one table has them all: kafka-go's, then sarama's, then franz-go's.
fn meaning(client: Client, name: &str) -> Option<Meaning> {
    Some(match name {
        "GroupID" | "NewConsumerGroup" | "NewConsumerGroupFromClient" | "ConsumerGroup" | "group_id" => Group,
        "Topic" | "GroupTopics" | "Consume" | "ConsumeTopics" | "topics" => Topics,
        "SessionTimeout" | "Consumer.Group.Session.Timeout" => Duration("session.timeout.ms"),
        "HeartbeatInterval" | "Consumer.Group.Heartbeat.Interval" => Duration("heartbeat.interval.ms"),
        "RebalanceTimeout" | "Consumer.Group.Rebalance.Timeout" => Duration("max.poll.interval.ms"),
        "JoinGroupBackoff" | "Consumer.Group.Rebalance.Retry.Backoff" => Duration("retry.backoff.ms"),
        "CommitInterval" | "Consumer.Offsets.AutoCommit.Interval" | "AutoCommitInterval" => {
            Duration("auto.commit.interval.ms")
        }
        "MaxWait" | "Consumer.MaxWaitTime" | "FetchMaxWait" => Duration("fetch.max.wait.ms"),
        WATCH_INTERVAL | "Metadata.RefreshFrequency" | "MetadataMaxAge" => Duration(METADATA_AGE),
        "Net.ReadTimeout" | "RequestTimeoutOverhead" => Duration("request.timeout.ms"),
        "GroupBalancers"
        | "Consumer.Group.Rebalance.GroupStrategies"
        | "Consumer.Group.Rebalance.Strategy"
        | "Balancers" => Property("partition.assignment.strategy"),
        "StartOffset" | "Consumer.Offsets.Initial" | "ConsumeResetOffset" | "ConsumeStartOffset" => {
            Property(property::RESET)
        }
        "IsolationLevel" | "Consumer.IsolationLevel" | "FetchIsolationLevel" => Property("isolation.level"),
        "MinBytes" | "Consumer.Fetch.Min" | "FetchMinBytes" => Property("fetch.min.bytes"),
        "MaxBytes" | "Consumer.Fetch.Default" | "FetchMaxPartitionBytes" => Property("max.partition.fetch.bytes"),
        "Consumer.Fetch.MaxBytes" | "FetchMaxBytes" => Property("fetch.max.bytes"),
        "Consumer.Group.InstanceId" | "InstanceID" => Property(property::INSTANCE_ID),
        "Consumer.Offsets.AutoCommit.Enable" => Property("enable.auto.commit"),
        "DisableAutoCommit" => Switch("enable.auto.commit", "false"),
        SERVER_SIDE => Switch("group.protocol", "consumer"),
        "BlockRebalanceOnPoll" => Pool("block_rebalance_on_poll"),
        "max_records" | "PollRecords" => Property("max.poll.records"),
        // The Python clients have Java's names.
        _ => Property(property::named(client.property(&name.replace('_', "."))?.name)?),
    })
}

/// One `Evidence` for each consumer that the programs make. `rest` gets what concerns none.
pub(crate) fn read(
    programs: &[Rc<Program>],
    variables: &mut Scope,
    trust: Trust,
    rest: &mut Evidence,
) -> Vec<Evidence> {
    let mut consumers = Vec::new();
    for client in Client::ALL {
        let importers = || programs.iter().filter_map(|one| Some((one, one.import_of(client)?)));
        let Some((_, import)) = importers().next() else { continue };
        let mut found = Found::default();
        importers().for_each(|(program, _)| found.add(client, program, programs));
        if client == Client::Librdkafka {
            rest.set(Key::Client, client.to_string(), import, Trust::Guess).remark("by its import");
            importers().for_each(|(program, _)| enter_quoted(program, &mut rest.account));
        } else if matches!(client, Client::Sarama | Client::FranzGo) {
            found.consumers.push(Vec::new());
        }
        found.shared.iter().for_each(|argument| rest.account.enter(argument, fate(argument)));
        for own in found.consumers {
            let evaluator = Evaluator { programs, variables };
            let mut reader = Reader { client, evaluator, trust, evidence: Evidence::default() };
            match reader.read(own, &found.shared, import) {
                true => consumers.push(reader.evidence),
                false => rest.account.merge(reader.evidence.account),
            }
        }
    }
    let groups: Vec<_> = consumers.iter().filter_map(|one| one.group.clone()).collect();
    for (evidence, index) in consumers.iter_mut().filter(|one| one.group.is_some()).zip(0..) {
        let (group, origin) = &groups[index];
        if let Some((_, first)) = groups[..index].iter().find(|(other, _)| other == group) {
            evidence.warn(origin, format!("{first} makes a consumer of this group too; they are played as one"));
        }
    }
    consumers
}

/// The properties that librdkafka's bindings take as a map.
fn enter_quoted(program: &Program, account: &mut Account) {
    for found in pattern!(r#""[a-z]+(?:\.[a-z]+)+""#).find_iter(&program.code.text) {
        let name = found.as_str().trim_matches('"');
        if name == "group.id" || Client::Librdkafka.property(name).is_some() {
            account.enter(&(&program.code.origin(found.start()), name), Fate::NotModelled(IN_CODE.into()));
        }
    }
}

/// Of an argument that is not taken.
fn fate(argument: &Argument) -> Fate {
    let harmless = pattern!(
        r"^(?:\w*Logger|Dialer|SeedBrokers|Version|ReadLagInterval|Consumer\.Return\.Errors|loop|api_version|sasl_\w+|ssl_\w+)$"
    );
    match argument.standing {
        Standing::Producers => Fate::NoEffect("it is a producer's".into()),
        Standing::Unpacked => {
            Fate::NotModelled("its settings are put together in code, and may replace any here".into())
        }
        _ if harmless.is_match(argument.name) => Fate::NoEffect("it says how the client connects or reports".into()),
        _ => leftover::fate(argument.name),
    }
}

struct Reader<'a, 's> {
    client: Client,
    evaluator: Evaluator<'a, 's>,
    trust: Trust,
    evidence: Evidence,
}

impl<'a> Reader<'a, '_> {
    /// Returns whether the arguments make a member of a group.
    fn read(&mut self, own: Vec<Argument<'a>>, shared: &[Argument<'a>], import: &Origin) -> bool {
        let is_consumers = |one: &&Argument| one.standing != Standing::Producers;
        let all: Vec<&Argument> = own.iter().chain(shared).filter(is_consumers).collect();
        let shows_group = |one: &&Argument| match meaning(self.client, one.name) {
            Some(Group) => one.text != "None",
            _ => one.standing == Standing::Unpacked || one.name.starts_with("Consumer."),
        };
        if !all.iter().any(shows_group) {
            let how = "its consumer names no group, and partitions that are assigned by hand are not modelled";
            own.iter().for_each(|argument| self.evidence.account.enter(argument, Fate::NotModelled(how.into())));
            return false;
        }
        self.evidence.set(Key::Client, self.client.to_string(), import, Trust::File).remark("by its import");
        let watch = self.read_watch(&all);
        let remote_assignor = self.remote_assignor(&all);
        for &argument in all.iter().filter(|one| one.name != "WatchPartitionChanges") {
            let Some(meaning) = meaning(self.client, argument.name) else {
                self.evidence.look_for_unmodelled(&argument.entry(Err(String::new())));
                self.evidence.account.enter(argument, fate(argument));
                continue;
            };
            // What is assigned later replaces what the constructor was given, so only two assignments are in doubt.
            let mut rivals = shared.iter().filter(is_consumers).filter(|one| one.name == argument.name);
            let is_in_doubt = |one: &Argument| {
                one.standing == Standing::Conditional
                    || one.text != argument.text && shared.iter().any(|other| std::ptr::eq(other, argument))
            };
            match meaning {
                _ if rivals.any(is_in_doubt) => {
                    let how = "its value depends on which way the code goes; set the one that holds here";
                    self.evidence.account.not_modelled(argument, how);
                }
                _ if argument.name == WATCH_INTERVAL && watch == Some(false) => {
                    self.evidence.account.no_effect(argument, "WatchPartitionChanges is off");
                }
                _ if argument.name == WATCH_INTERVAL && watch.is_none() => {
                    self.evidence.account.not_modelled(argument, WATCH_UNKNOWN);
                }
                _ if argument.name == SERVER_SIDE && remote_assignor.is_none() => {
                    self.evidence.account.no_effect(argument, "the broker has no assignor like the first balancer");
                }
                Duration("session.timeout.ms" | "heartbeat.interval.ms") if remote_assignor.is_some() => {
                    self.evidence.account.no_effect(argument, "under KIP-848 the broker sets it");
                }
                Property("partition.assignment.strategy") if let Some(name) = &remote_assignor => {
                    let (entry, value) = (argument.entry(name.clone()), name.clone());
                    self.evidence.take_property("group.remote.assignor", &entry, value, Spelling::Loose, self.trust);
                }
                Property("max.poll.records") if self.client == Client::Aiokafka && self.call("getmany").is_none() => {
                    self.evidence.account.no_effect(argument, "only getmany() heeds it");
                }
                _ => self.take(argument, meaning),
            }
        }
        if self.client == Client::KafkaGo {
            self.read_commits();
        }
        self.assume_loop(import);
        true
    }

    /// What the loop does is not read, and can decide the answer.
    fn assume_loop(&mut self, import: &Origin) {
        let (key, value, remark): (_, toml::Value, _) = match self.client {
            Client::Aiokafka => ("blocks_event_loop", true.into(), "assumed: false if the handler awaits its work"),
            Client::KafkaPython => return,
            _ => ("on_client_error", "exit".into(), "assumed: continue if the loop goes on after an error"),
        };
        self.evidence.set(Key::Pool(key), value, import, Trust::Guess).remark(remark);
    }

    /// The broker's assignor, if franz-go speaks KIP-848. Its first balancer decides both (`should848`).
    fn remote_assignor(&mut self, all: &[&Argument]) -> Option<Result<String, String>> {
        all.iter().find(|one| one.name == SERVER_SIDE && one.standing == Standing::Plain)?;
        let balancers = all.iter().rfind(|one| one.name == "Balancers");
        let list = balancers.map(|one| self.evaluator.value(one.program, &format!("[{}]", one.text)));
        match list.unwrap_or(Ok("cooperative-sticky".into())) {
            Ok(list) if list.starts_with("roundrobin") => None,
            list => Some(list.map(|list| if list.starts_with("range") { "range" } else { "uniform" }.to_owned())),
        }
    }

    fn take(&mut self, argument: &Argument, meaning: Meaning) {
        let value = match meaning {
            Switch(_, value) => Ok(value.to_owned()),
            Pool(key) => {
                self.evidence.set(Key::Pool(key), true, &argument.origin, self.trust);
                return self.evidence.account.take_as(argument, Key::Pool(key));
            }
            _ => self.evaluator.value(argument.program, &format!("[{}]", argument.text)),
        };
        let (entry, evidence) = (argument.entry(value.clone()), &mut self.evidence);
        match meaning {
            Group => take_group(value, &entry, evidence),
            Topics => take_topics(value, &entry, evidence),
            Duration(name) => evidence.take_property(name, &entry, value.and_then(in_ms), Spelling::Loose, self.trust),
            Property(name) | Switch(name, _) => {
                evidence.take_property(name, &entry, value, Spelling::Loose, self.trust)
            }
            Pool(_) => {}
        }
    }

    /// Whether kafka-go looks for new partitions, if the code says.
    fn read_watch(&mut self, all: &[&Argument]) -> Option<bool> {
        let Some(watch) = all.iter().rfind(|one| one.name == "WatchPartitionChanges") else { return Some(false) };
        let value = self.evaluator.value(watch.program, watch.text).ok().filter(|_| watch.standing == Standing::Plain);
        let is_on = value.and_then(|text| text.parse().ok());
        match is_on {
            None => self.evidence.account.not_modelled(*watch, WATCH_UNKNOWN),
            Some(_) => self.evidence.account.take(*watch),
        }
        if is_on == Some(true) {
            let fact =
                self.evidence.set(Key::Config(METADATA_AGE), USUAL_WATCH_INTERVAL_MS, &watch.origin, Trust::Guess);
            fact.remark("the default of PartitionWatchInterval");
        }
        is_on
    }

    /// `ReadMessage` commits a record before the work. After `FetchMessage` the application commits.
    fn read_commits(&mut self) {
        let Some(fetch) = self.call("FetchMessage") else { return };
        let place = (&fetch, "FetchMessage");
        if self.call("ReadMessage").is_some() || self.call("CommitMessages").is_none() {
            let how = "the code does not show one way to commit, so ReadMessage's is played; set `commit`";
            return self.evidence.account.not_modelled(&place, how);
        }
        let interval = self.evidence.facts.iter().find(|fact| fact.key == Key::Config("auto.commit.interval.ms"));
        match interval.map(|fact| fact.value.is_ok()) {
            None => self.evidence.set(Key::Pool("commit"), "sync", &fetch, self.trust),
            Some(true) => self.evidence.set(Key::Pool("commit"), "async", &fetch, self.trust),
            Some(false) => {
                let fact = self.evidence.set(Key::Pool("commit"), "async", &fetch, Trust::Guess);
                fact.remark("assumed: sync if its CommitInterval is 0");
                fact
            }
        };
        self.evidence.account.take_as(&place, Key::Pool("commit"));
    }

    /// Where any of the programs first calls this method.
    fn call(&self, method: &str) -> Option<Origin> {
        let find = |program: &Rc<Program>| Some(program.code.origin(program.code.text.find(&format!(".{method}("))?));
        self.evaluator.programs.iter().find_map(find)
    }
}

const WATCH_UNKNOWN: &str = "only the code can tell whether new partitions are seen; if so, set metadata.max.age.ms";

impl Argument<'_> {
    fn entry(&self, value: Result<String, String>) -> Entry {
        Entry { key: self.name.to_owned(), value, origin: self.origin.clone() }
    }
}

/// Zero stands for the library's default.
fn in_ms(nanoseconds: String) -> Result<String, String> {
    match nanoseconds.parse::<f64>() {
        Ok(0.0) => Ok(String::new()),
        Ok(nanoseconds) if nanoseconds >= 1e6 => Ok((nanoseconds / 1e6).round().to_string()),
        _ => Err("a duration with no unit, which Go takes as nanoseconds".into()),
    }
}

//! `[consumers.NAME]`.

use std::sync::LazyLock;

use trace::{CommitMode, ConsumerConfig, Matcher, OnClose, PoolId, Time, TopicId, Version};

use crate::autoscale::AUTOSCALE;
use crate::document::Node;
use crate::error::Checked;
use crate::format::{choice, flag, interval, limit, time, whole};
use crate::kafka::{read_sarama_version, read_version, refuse_other_groups};
use crate::keys::{Shape, Words};
use crate::parameters::distribution;
use crate::retry::ERRORS;
use crate::spring::ACK_MODES;
use crate::table::{Field, custom, section, table};
use crate::{AckMode, Autoscale, Client, Distribution, Errors, Kubernetes, Property, Topic, limits, topic, write};

table! {
    /// Consumers that run the same code with the same settings.
    pub struct Pool {
        name: String = String::new(),
        /// The subscription, in order. That of a pattern has every topic that will ever match.
        topics: Vec<TopicId> = Vec::new(),
        pattern: Option<String> = None,
        /// Set if its members live in another pool's processes. [`Pool::kubernetes`] is then that pool's.
        runs_in: Option<Host> = None,
        errors: Errors = Errors::default(),
        autoscale: Option<Autoscale> = None,
        /// The longest `transaction_interval` among those topics, or zero.
        transaction_interval: Time = Time::ZERO,
        config: ConsumerConfig = ConsumerConfig::default(),
        /// The same settings under the client's own names.
        properties: Vec<Property> = Vec::new(),
        usage: Usage = Usage::default(),
        /// [`CommitMode::Sync`] after each record rather than each batch, as in Spring's `RECORD` ack mode and in sarama.
        commit_each_record: bool = false,
    }
    static POOL: Table<Pool, [Topic]> {
        /// Members at t = 0, pods on Kubernetes, or with runs_in members in each process.
        count: u32 = 0 => whole(0..=limits::MEMBERS), required("3");
        /// The pool in whose processes or pods these members live.
        runs_in => section(Shape::Text, |pool, _| pool.runs_in.as_ref().map(|host| host.name.clone()));
        /// The subscription. Default: all topics.
        topics => custom(
            Shape::Names,
            |pool, names, all| topic::read_list(all, names).map(|topics| pool.topics = topics),
            |pool, all| (pool.topics.len() < all.len() && pool.pattern.is_none()).then(|| topic::write_list(all, &pool.topics)),
        );
        /// A regular expression for whole topic names, in place of topics.
        pattern => custom(Shape::Text, read_pattern, |pool, _| pool.pattern.clone()), early();
        /// Who matches the pattern under KIP-848. Default broker, or client for spring.
        pattern_matcher => choice(MATCHERS).optional().at(|pool| &mut pool.usage.matcher), early();
        /// The client library. Default java.
        client: Client = Client::Java => choice(&CLIENTS);
        /// The release of Kafka's client for java and spring, from 3.0 on, or of sarama. Default: the newest.
        client_version => custom(Shape::Size, read_client_version, |pool, _| Some(pool.client_version()?.to_string())),
            versioned_only();
        /// Work for each record.
        process_time: Distribution = Distribution::ZERO => distribution();
        /// Work before the records of each poll that returns any.
        batch_time: Distribution = Distribution::ZERO => distribution();
        /// The handler gives up on a record after this long.
        call_timeout: Option<Time> = None => limit();
        /// Handlers in a pool behind the polling thread.
        workers: u32 = 0 => whole(0..=limits::MEMBERS);
        /// Polling pauses when this many records wait for a worker.
        queue: u32 = 0 => whole(0..=i32::MAX as u32);
        /// How long a revoke waits for the workers.
        drain_timeout: Time = Time::ZERO => time();
        /// How offsets are committed. Default: by enable.auto.commit.
        commit => choice(COMMITS).optional().at(|pool| &mut pool.usage.commit), early();
        /// What the application does. Default continue.
        on_commit_failure: OnCommitFailure = OnCommitFailure::Continue => choice(ON_FAILURES);
        /// What it does with an error that the library hands to its loop. Default: as in the library's README.
        on_client_error: OnCommitFailure = OnCommitFailure::Continue => choice(ON_FAILURES);
        /// Work in an assign callback that is handed partitions.
        on_assign: Distribution = Distribution::ZERO => distribution();
        /// Work in a revoke callback that is handed partitions.
        on_revoke: Distribution = Distribution::ZERO => distribution();
        /// Adds to on_assign.
        on_assign_per_partition: Distribution = Distribution::ZERO => distribution();
        /// Adds to on_revoke.
        on_revoke_per_partition: Distribution = Distribution::ZERO => distribution();
        /// From the start of the process to the first poll.
        startup_time: Distribution = Distribution::ZERO => distribution();
        /// From the last batch to close().
        shutdown_time: Distribution = Distribution::ZERO => distribution();
        /// The argument of poll(). Default 1s, or 5s for spring.
        poll_timeout: Time = Time::from_secs(1) => time();
        /// Whether close() leaves the group. By default, unless static.
        on_close => choice(CLOSES).at(|pool| &mut pool.usage.on_close), early();
        /// spring: when the container commits. Default batch.
        ack_mode => choice(ACK_MODES).at(|pool| &mut pool.usage.ack_mode), only(Client::Spring);
        /// spring: the interval of the time ack mode. Default 5s.
        ack_time => interval().at(|pool| &mut pool.usage.ack_time), only(Client::Spring);
        /// spring: the records that the count and count_time ack modes wait for. Default 1.
        ack_count: u32 = 1 => whole(1..=i32::MAX as u32), only(Client::Spring);
        /// spring: a stop waits for the record in hand, and not for the whole batch. Default false.
        immediate_stop: bool = false => flag(), only(Client::Spring);
        /// spring: a sleep before each poll, which ends 5s before the poll interval would.
        idle_between_polls: Time = Time::ZERO => time(), only(Client::Spring);
        /// spring: how long a shutdown waits for the listeners before the JVM halts. Default 30s.
        shutdown_phase: Time = Time::NEVER => time(), only(Client::Spring);
        /// librdkafka: the most records that one call returns. Default 1.
        batch_size => whole(1..=i32::MAX as u32).optional().at(|pool| &mut pool.usage.batch_size),
            only(Client::Librdkafka);
        /// librdkafka: rebalances wait for a poll, as in most bindings. Default true.
        rebalance_callback => flag().at(|pool| &mut pool.usage.rebalance_callback), only(Client::Librdkafka);
        /// franz-go: rebalances wait for the batch in hand. Default false.
        block_rebalance_on_poll => flag().at(|pool| &mut pool.usage.block_rebalance_on_poll), only(Client::FranzGo);
        /// aiokafka: the work does not await, so the client stands still during a batch. Default true.
        blocks_event_loop => flag().at(|pool| &mut pool.usage.blocks_event_loop), only(Client::Aiokafka);
        /// Overrides [config] for this pool.
        config => section(Shape::ConsumerProperties, |pool, _| Some(write::config(&pool.properties)));
        /// Which records fail, and what the application does then.
        errors => section(Shape::Table(&ERRORS.keys), |pool, _| {
            (pool.errors != Errors::default_for(pool)).then(|| ERRORS.write(&pool.errors, &()))
        });
        /// Runs the pool as pods.
        kubernetes: Option<Kubernetes> = None => Kubernetes::format().optional(), host_only();
        /// KEDA's Kafka scaler over an HPA.
        autoscale => custom(
            Shape::Table(&AUTOSCALE.keys),
            |pool, table, all| Autoscale::read(table, all).map(|scaler| pool.autoscale = Some(scaler)),
            |pool, all| pool.autoscale.as_ref().map(|scaler| AUTOSCALE.write(scaler, all)),
        );
    }
}

impl Field<Pool, [Topic]> {
    /// Marks a key of [`Usage`] that only one client has.
    fn only(mut self, owner: Client) -> Self {
        self.ignored = Box::new(move |&Pool { client, .. }| {
            (client != owner).then(|| format!("has no effect on the {client} client; only {owner} has it."))
        });
        self.early()
    }

    fn versioned_only(mut self) -> Self {
        self.ignored = Box::new(|pool| {
            let note = || format!("has no effect on the {} client; only java, spring and sarama have it.", pool.client);
            pool.client_version().is_none().then(note)
        });
        self.early()
    }

    /// Marks a key that a pool takes from its host.
    fn host_only(mut self) -> Self {
        self.ignored = Box::new(|pool| pool.runs_in.as_ref().map(|_| String::new()));
        self
    }
}

fn read_client_version(Pool { client, usage, .. }: &mut Pool, node: &Node, _: &[Topic]) -> Checked<()> {
    match client {
        Client::Sarama => usage.sarama = read_sarama_version(node)?.unwrap_or(usage.sarama),
        _ => usage.version = read_version(node)?,
    }
    Ok(())
}

fn read_pattern(pool: &mut Pool, node: &Node, all: &[Topic]) -> Checked<()> {
    if let client @ (Client::Sarama | Client::KafkaGo) = pool.client {
        return Err(node
            .at
            .fault(format!("the {client} client cannot subscribe by pattern"))
            .help("list the `topics`"));
    }
    (pool.topics, pool.pattern) = (topic::read_pattern(all, node)?, Some(node.text()?.to_owned()));
    pool.usage.has_pattern = true;
    Ok(())
}

/// The pool in whose processes another's members live.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    pub pool: PoolId,
    pub name: String,
    /// Its processes or pods at t = 0.
    pub count: u32,
}

static CLIENTS: LazyLock<Vec<(&str, Client)>> =
    LazyLock::new(|| Client::ALL.map(|client| (&*client.to_string().leak(), client)).to_vec());
const COMMITS: Words<CommitMode> =
    &[("auto", CommitMode::Auto), ("sync", CommitMode::Sync), ("async", CommitMode::Async)];
const MATCHERS: Words<Matcher> = &[("client", Matcher::Client), ("broker", Matcher::Broker)];
const CLOSES: Words<OnClose> = &[
    ("default", OnClose::Default),
    ("leave_group", OnClose::LeaveGroup),
    ("remain_in_group", OnClose::RemainInGroup),
    ("no_leave", OnClose::NoLeave),
];

/// How the application uses its client, beyond properties. [`Pool::config`] already reflects all this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// How offsets are committed. With `None`, `enable.auto.commit` decides.
    pub commit: Option<CommitMode>,
    /// The release of Kafka's own client, and that of sarama. Any other client has the newest of both.
    pub version: Version,
    pub sarama: Version,
    pub has_pattern: bool,
    pub matcher: Option<Matcher>,
    pub on_close: OnClose,
    pub ack_mode: AckMode,
    pub ack_time: Time,
    /// The count that a librdkafka application passes to a batch call.
    pub batch_size: Option<u32>,
    pub rebalance_callback: bool,
    pub block_rebalance_on_poll: bool,
    pub blocks_event_loop: bool,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            commit: None,
            version: Version::NEWEST,
            sarama: Version::SARAMA_NEWEST,
            has_pattern: false,
            matcher: None,
            on_close: OnClose::Default,
            ack_mode: AckMode::Batch,
            ack_time: Time::from_secs(5),
            batch_size: None,
            rebalance_callback: true,
            block_rebalance_on_poll: false,
            blocks_event_loop: true,
        }
    }
}

/// What the application does with an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnCommitFailure {
    Continue,
    Exit,
}

const ON_FAILURES: Words<OnCommitFailure> = &[("continue", OnCommitFailure::Continue), ("exit", OnCommitFailure::Exit)];

impl Pool {
    /// A pool with the name and the client of `table`, and that client's defaults. One that runs in another has the
    /// client of its `host` by default.
    pub(crate) fn with_defaults(table: &Node, host: Option<&Node>, topics: &[Topic]) -> Checked<Self> {
        let client = table.get("client").or_else(|| host?.get("client"));
        let client = client.map(|client| refuse_other_groups(client).and_then(|()| client.choice(&CLIENTS)));
        let (client, topics) = (client.unwrap_or(Ok(Client::Java))?, (0..topics.len() as u32).map(TopicId).collect());
        let mut pool =
            Self { name: table.key.clone(), topics, client, on_client_error: client.on_error(), ..Self::default() };
        if client == Client::Spring {
            (pool.poll_timeout, pool.shutdown_phase) = (Time::from_secs(5), Time::from_secs(30));
        }
        Ok(pool)
    }

    /// The release of its client, for one of which several are modelled.
    pub fn client_version(&self) -> Option<Version> {
        match self.client {
            Client::Sarama => Some(self.usage.sarama),
            client => client.is_java().then_some(self.usage.version),
        }
    }

    /// Its members in each process or pod.
    pub fn consumers_per_pod(&self) -> u32 {
        match (&self.runs_in, &self.kubernetes) {
            (Some(_), _) => self.count,
            (None, pods) => pods.as_ref().map_or(1, |pods| pods.consumers_per_pod),
        }
    }

    /// The processes or pods that its members live in at t = 0.
    pub fn processes(&self) -> u32 {
        self.runs_in.as_ref().map_or(self.count, |host| host.count)
    }

    /// Consumers at t = 0.
    pub fn members(&self) -> u32 {
        self.processes().saturating_mul(self.consumers_per_pod())
    }

    /// The names of its members in the process or pod with this number.
    pub fn member_names(&self, number: u32) -> impl Iterator<Item = String> {
        let (name, count) = (&self.name, self.consumers_per_pod());
        (0..count)
            .map(move |place| if count == 1 { format!("{name}-{number}") } else { format!("{name}-{number}-{place}") })
    }
}

/// The pools that run in this one.
pub(crate) fn guests(pools: &[Pool], host: PoolId) -> impl Iterator<Item = PoolId> {
    let runs_there = move |(_, pool): &(PoolId, &Pool)| pool.runs_in.as_ref().is_some_and(|it| it.pool == host);
    (0..).map(PoolId).zip(pools).filter(runs_there).map(|(id, _)| id)
}

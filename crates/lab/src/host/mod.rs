//! The programs that run real consumers. All that the lab knows about a client library is its entry in [`HOSTS`].

pub mod key;
pub mod order;
pub mod process;
pub mod runtime;

use scenario::{AckMode, Client, Pool, Retry, Then};
use trace::{Matcher, Protocol, Time};

use crate::tools::Files;

pub struct Host {
    pub client: Client,
    /// What messages call the client.
    pub name: &'static str,
    pub runtime: Runtime,
    /// The program's source files. They are written to the folder that it runs in, where other hosts may use them.
    pub files: Files,
    /// How many records its consumers can process on two cores with time to spare.
    pub records_a_second: f64,
    /// Whether one process can serve several scenarios. It cannot if its language runs one thread at a time.
    pub shared_by_scenarios: bool,
    /// Whether it must join a group beforehand, because it loads a protocol's code too slowly on first use.
    pub needs_rehearsal: bool,
    /// The property to turn off so that the application, and not the client, stores the offsets to commit.
    pub auto_offset_store: Option<&'static str>,
    /// The client's names for the errors that mean that it has no offset to start from.
    pub no_offset_errors: &'static [&'static str],
    pub stands_in: &'static [StandIn],
    pub limits: &'static [Limit],
}

/// How a host is installed and started. Hosts in one language share a variant.
pub enum Runtime {
    /// A class that is compiled against Kafka's jars, and perhaps Spring's.
    Java { class: &'static str, with_spring: bool },
    /// A script, and the package that pip fetches for it.
    Python { script: &'static str, package: &'static str, version: &'static str },
}

/// Pools of another client, which a host can play because that client wraps its own.
pub struct StandIn {
    pub applies: fn(&Pool) -> bool,
    /// Follows "plays as" in the note to the user.
    pub description: &'static str,
}

/// Pools that a host cannot play. In the messages, `{pool}` stands for the pool's name.
pub struct Limit {
    pub applies: fn(&Pool) -> bool,
    pub why: &'static str,
    pub help: &'static str,
}

const JAVA: Host = Host {
    client: Client::Java,
    name: "the Java client",
    runtime: Runtime::Java { class: "PollLoop", with_spring: false },
    files: &[
        ("Attempts.java", include_str!("../../hosts/Attempts.java")),
        ("Consumers.java", include_str!("../../hosts/Consumers.java")),
        ("Member.java", include_str!("../../hosts/Member.java")),
        ("PollLoop.java", include_str!("../../hosts/PollLoop.java")),
        ("WatchedConsumer.java", include_str!("../../hosts/WatchedConsumer.java")),
        ("Workers.java", include_str!("../../hosts/Workers.java")),
    ],
    records_a_second: 10_000.0,
    shared_by_scenarios: true,
    needs_rehearsal: true,
    auto_offset_store: None,
    no_offset_errors: &["NoOffsetForPartitionException", "OffsetOutOfRangeException"],
    stands_in: &[StandIn {
        applies: |pool| {
            let is_plain = pool.usage.ack_mode == AckMode::Batch && pool.idle_between_polls == Time::ZERO;
            pool.client == Client::Spring && pool.workers > 0 && is_plain && !pool.immediate_stop
        },
        description: "the Java client that Spring wraps, committing as Spring does, since it has workers",
    }],
    limits: &[],
};

pub const HOSTS: [&Host; 3] = [
    &JAVA,
    &Host {
        client: Client::Spring,
        name: "Spring",
        runtime: Runtime::Java { class: "SpringListener", with_spring: true },
        files: &[("SpringListener.java", include_str!("../../hosts/SpringListener.java"))],
        stands_in: &[],
        limits: &[
            Limit {
                applies: |pool| pool.workers > 0,
                why: "verify's Spring listeners work in the container's thread, and `{pool}` has workers",
                help: "to check the rest of the scenario, add --set consumers.{pool}.workers=0",
            },
            Limit {
                applies: |pool| pool.config.pattern == Some(Matcher::Broker),
                why: "Spring's container matches a pattern in the client, and `{pool}` leaves that to the broker",
                help: "add --set consumers.{pool}.pattern_matcher=client",
            },
        ],
        ..JAVA
    },
    &Host {
        client: Client::Librdkafka,
        name: "librdkafka",
        runtime: Runtime::Python { script: "consumers.py", package: "confluent-kafka", version: "2.15.1" },
        files: &[("consumers.py", include_str!("../../hosts/consumers.py"))],
        records_a_second: 4_000.0,
        shared_by_scenarios: false,
        needs_rehearsal: false,
        auto_offset_store: Some("enable.auto.offset.store"),
        no_offset_errors: &["_AUTO_OFFSET_RESET"],
        stands_in: &[],
        limits: &[
            Limit {
                applies: |pool| pool.errors.retry != Retry::InPlace,
                why: "verify's librdkafka consumers retry in place, and `{pool}` seeks or pauses",
                help: "to check the rest of the scenario, add --set consumers.{pool}.errors.retry=in_place",
            },
            Limit {
                applies: |pool| pool.errors.then == Then::Exit,
                why: "verify's librdkafka consumers skip a record that they give up, and `{pool}` exits",
                help: "to check the rest of the scenario, add --set consumers.{pool}.errors.then=skip",
            },
            Limit {
                applies: |pool| {
                    pool.config.protocol == Protocol::Consumer && pool.config.pattern == Some(Matcher::Client)
                },
                why: "under KIP-848 librdkafka leaves a pattern to the broker, and `{pool}` matches its own",
                help: "add --set consumers.{pool}.pattern_matcher=broker",
            },
            Limit {
                applies: |pool| !pool.usage.rebalance_callback,
                why: "librdkafka's Python binding always has a rebalance callback, and `{pool}` has none",
                help: "add --set consumers.{pool}.rebalance_callback=true",
            },
            Limit {
                applies: |pool| pool.workers > 0,
                why: "verify's librdkafka consumers work in the polling thread, and `{pool}` has workers",
                help: "to check the rest of the scenario, add --set consumers.{pool}.workers=0",
            },
        ],
    },
];

impl Host {
    pub fn find(client: Client) -> Option<&'static Self> {
        HOSTS.into_iter().find(|host| host.client == client)
    }

    pub fn of(client: Client) -> &'static Self {
        Self::find(client).expect("`fit` refuses a client that has no host")
    }
}

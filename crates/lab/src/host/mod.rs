//! The programs that run real consumers. All that the lab knows about a client library is its entry in [`HOSTS`].

pub mod key;
pub mod order;
pub mod process;
pub mod runtime;

use scenario::{AckMode, Client, Pool};

pub struct Host {
    pub client: Client,
    /// What messages call the client.
    pub name: &'static str,
    pub runtime: Runtime,
    /// The program's source files, by name. They are written to the folder that it runs in.
    pub files: &'static [(&'static str, &'static str)],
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
    /// A class that is compiled with the cluster's, against Kafka's jars.
    Java { class: &'static str },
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

pub const HOSTS: [&Host; 2] = [
    &Host {
        client: Client::Java,
        name: "the Java client",
        runtime: Runtime::Java { class: "Consumers" },
        files: &[
            ("Consumers.java", include_str!("../../hosts/Consumers.java")),
            ("Workers.java", include_str!("../../hosts/Workers.java")),
        ],
        records_a_second: 10_000.0,
        shared_by_scenarios: true,
        needs_rehearsal: true,
        auto_offset_store: None,
        no_offset_errors: &["NoOffsetForPartitionException", "OffsetOutOfRangeException"],
        stands_in: &[StandIn {
            applies: |pool| pool.client == Client::Spring && pool.usage.ack_mode == AckMode::Batch,
            description: "the Java client that Spring wraps, committing as Spring does",
        }],
        limits: &[],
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

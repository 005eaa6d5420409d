//! The hosts that are compiled against Kafka's jars.

use scenario::{AckMode, Client};
use trace::{Matcher, OnClose, Protocol, Time, Version};

use super::runtime::{Launcher, Site};
use super::{Host, Limit, StandIn};
use crate::Error;

const NO_LEAVE: Limit = Limit {
    applies: |pool| pool.config.on_close == OnClose::NoLeave && pool.config.protocol == Protocol::Consumer,
    why: "under KIP-848 the Java client cannot be kept from leaving, and `{pool}` has on_close = \"no_leave\"",
    help: "add --set consumers.{pool}.on_close=default",
};

const JAVA: Host = Host {
    client: Client::Java,
    install: |kafka, site| compile("PollLoop", kafka, false, site),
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
    limits: &[NO_LEAVE],
};

pub const HOSTS: &[Host] = &[
    JAVA,
    Host {
        client: Client::Spring,
        install: |kafka, site| compile("SpringListener", kafka, true, site),
        files: &[("SpringListener.java", include_str!("../../hosts/SpringListener.java"))],
        stands_in: &[],
        limits: &[
            NO_LEAVE,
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
];

fn compile(class: &'static str, kafka: Version, with_spring: bool, site: &Site) -> Result<Launcher, Error> {
    let program = site.jdk.compile(class, kafka, with_spring, site.watcher)?;
    Ok(Box::new(move |tools| program.command(tools, if tools.keep_logs { "info" } else { "error" })))
}

//! Kinds of group that are not modelled. They rebalance in other ways, so no answer here would hold for them.

use crate::document::Node;
use crate::error::Checked;
use crate::units::bare;

const SHARE: &str = "a share group (KIP-932)";
const STREAMS: &str = "a Kafka Streams application";

/// The kind of group that a setting shows, if that is no consumer group.
pub fn other_kind_of_group(key: &str, value: &str) -> Option<&'static str> {
    let word = bare(value);
    let names_kind = matches!(key, "client" | "group.protocol" | "group.type");
    match key {
        _ if names_kind && ["share", "sharegroup", "shareconsumer", "kafkashareconsumer"].contains(&&*word) => {
            Some(SHARE)
        }
        _ if names_kind && ["streams", "kafkastreams"].contains(&&*word) => Some(STREAMS),
        "share.acknowledgement.mode" | "share.acquire.mode" => Some(SHARE),
        "application.id" | "num.stream.threads" | "num.standby.replicas" | "processing.guarantee" => Some(STREAMS),
        "partition.assignment.strategy" if word.ends_with("streamspartitionassignor") => Some(STREAMS),
        _ => None,
    }
}

pub(crate) fn refuse_other_groups(entry: &Node) -> Checked<()> {
    let Some(kind) = other_kind_of_group(&entry.key, entry.text().unwrap_or_default()) else { return Ok(()) };
    let fault = entry.fault(format!("shows {kind}, which is not modelled"));
    Err(fault.help("only consumer groups are: their partitions move in other ways, so no figure here would hold"))
}

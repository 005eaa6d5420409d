//! Kafka's releases: how a scenario names one, and what the older ones lack.

use trace::Version;

use crate::document::Node;
use crate::error::{Checked, Fault, Origin, quote};
use crate::format::Format;
use crate::keys::Shape;

/// The properties that Kafka 3.0 lacks, with the release that brought them. The first that fits counts.
const SINCE: &[(&str, Version)] = &[
    ("retry.backoff.max.ms", Version(3, 7)),
    ("group.protocol", Version::KIP_848_PREVIEW),
    ("group.remote.assignor", Version::KIP_848_PREVIEW),
    ("group.consumer.assignment.interval.ms", Version(4, 3)),
    ("group.consumer.min.assignment.interval.ms", Version(4, 3)),
    ("group.consumer.max.assignment.interval.ms", Version(4, 3)),
    ("group.consumer.", Version::KIP_848_PREVIEW),
    ("group.coordinator.rebalance.protocols", Version::KIP_848_PREVIEW),
];

pub(super) fn since(property: &str) -> Version {
    SINCE.iter().find(|(name, _)| property.starts_with(name)).map_or(Version::OLDEST, |&(_, version)| version)
}

/// Which side of the connection a version is of.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Broker,
    Client,
}

impl Side {
    /// The error for a feature that came in `since`, if `version` is older.
    pub fn lacks(self, version: Version, what: &str, since: Version, at: &Origin) -> Option<Fault> {
        let (name, key) = match self {
            Self::Broker => ("broker", "`version` under [broker]"),
            Self::Client => ("client", "`client_version`"),
        };
        (version < since).then(|| {
            let fault = at.fault(format!("the {version} {name} does not have {what}, which came in {since}"));
            fault.help(format!("remove it, or raise {key}"))
        })
    }
}

pub(crate) fn version() -> Format<Version> {
    Format::new(Shape::Size, read_version, Version::to_string)
}

fn parse(node: &Node, known: &str) -> Checked<Version> {
    let text = node.text()?;
    let numbers: Result<Vec<u8>, _> =
        text.trim_start_matches(['v', 'V']).trim_end_matches(".x").split('.').map(str::parse).collect();
    match numbers.as_deref() {
        Ok(&[major]) => Ok(Version(major, 0)),
        Ok(&[major, minor] | &[major, minor, _]) => Ok(Version(major, minor)),
        _ => Err(node.fault(format!("must be a version, not {}", quote(text))).help(known)),
    }
}

/// None for a release of Kafka, which says nothing of sarama's.
pub(crate) fn read_sarama_version(node: &Node) -> Checked<Option<Version>> {
    let (oldest, newest) = (Version::SARAMA_OLDEST, Version::SARAMA_NEWEST);
    let known = format!("give a release from \"{oldest}\" to \"{newest}\"");
    match parse(node, &known)? {
        version if version.is_known() => Ok(None),
        version if (oldest..=newest).contains(&version) => Ok(Some(version)),
        version => Err(node.at.fault(format!("there is no model of a sarama {version}")).help(known)),
    }
}

pub(crate) fn read_version(node: &Node) -> Checked<Version> {
    let known = format!("give a release from \"{}\" to \"{}\"", Version::OLDEST, Version::NEWEST);
    let version = parse(node, &known)?;
    match version {
        _ if version.is_known() => Ok(version),
        _ if version < Version::OLDEST => {
            Err(node.at.fault(format!("Kafka {version} is older than any that is modelled")).help(known))
        }
        _ => Err(node.at.fault(format!("there is no model of a Kafka {version}")).help(known)),
    }
}

//! Kafka's own properties: their names, defaults and refusals, for each client and for the broker.

mod broker;
mod clients;
mod consumer;
mod consumer_properties;
mod diagnostics;
mod options;
mod other_groups;
mod property;
mod versions;

pub use broker::broker_properties;
pub(crate) use broker::{BROKER, Broker, is_broker_property};
pub use clients::{Client, java_takes_verbatim};
pub(crate) use clients::{is_consumer_property, is_modelled};
pub(crate) use consumer::Settings;
pub use consumer::refused_by;
pub(crate) use diagnostics::Diagnostics;
pub use other_groups::other_kind_of_group;
pub(crate) use other_groups::refuse_other_groups;
pub(crate) use property::remote_name;
pub use property::{Definition, Property, PropertyKind, is_legal_name, parse_assignor};
pub(crate) use versions::{read_sarama_version, read_version};

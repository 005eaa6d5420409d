//! Kafka's own properties: their names, defaults and refusals, for each client and for the broker.

mod broker;
mod clients;
mod consumer;
mod diagnostics;
mod property;

pub use broker::broker_properties;
pub(crate) use broker::{BROKER, Broker, is_broker_property};
pub use clients::Client;
pub(crate) use clients::{is_consumer_property, is_modelled};
pub(crate) use consumer::Settings;
pub use consumer::refused_by;
pub(crate) use diagnostics::Diagnostics;
pub(crate) use property::remote_name;
pub use property::{Definition, Property, PropertyKind, is_legal_name, parse_assignor};

//! Kafka's own properties: their names, defaults and refusals, for each client and for the broker.

mod broker;
mod clients;
mod consumer;
mod property;

pub use broker::broker_properties;
pub(crate) use broker::{Broker, is_broker_property};
pub use clients::Client;
pub(crate) use clients::{is_consumer_property, is_modelled};
pub use consumer::Refusal;
pub(crate) use consumer::{Settings, refused_by};
pub use property::{Definition, Property, PropertyKind, parse_assignor};
pub(crate) use property::{is_legal_name, remote_name};

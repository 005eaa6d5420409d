use crate::document::{Node, Value};
use crate::error::{Fault, Origin};
use crate::kafka::{Broker, Diagnostics, Settings};
use crate::misplaced::with_hint;
use crate::{Client, Usage};

/// A reason why a real consumer would not start, or not join.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The property at fault, as it was given.
    pub property: Option<String>,
    pub message: String,
    pub help: Option<String>,
}

impl Client {
    /// All that this client, or a broker on its defaults, would refuse among these names and values.
    pub fn refusals<'a>(self, properties: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<Refusal> {
        let entry = |(name, value): (&str, &str)| {
            Node::new(name, &Origin::Outside(name.into()), Value::Scalar(value.to_owned()))
        };
        let table = Node::new("config", &Origin::Whole, Value::Table(properties.into_iter().map(entry).collect()));
        let (mut settings, mut diagnostics) = (Settings::new(self, Usage::default()), Diagnostics::default());
        settings.apply(Some(&table), &[], &mut diagnostics);
        let broker = Broker::read(None, &mut diagnostics);
        diagnostics.faults.extend(settings.refusals(&settings.config(), &broker, "member"));
        let refusals = diagnostics.faults.into_iter().map(with_hint).map(|Fault { at, message, help, .. }| Refusal {
            property: if let Origin::Outside(name) = at { Some(name.to_string()) } else { None },
            message,
            help,
        });
        refusals.collect()
    }
}

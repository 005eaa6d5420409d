//! The numeric value of any key, for searches that vary it.

use crate::document::Node;
use crate::error::Origin;
use crate::units::{parse_micros, parse_number, parse_size};
use crate::{Draft, Scenario, format_micros};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity {
    pub value: f64,
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A time that is written with a unit.
    Micros,
    /// One of Kafka's `.ms` properties.
    Millis,
    Bytes,
    Count,
    /// A rate, a weight or a factor, which may have a fraction.
    Number,
}

impl Unit {
    /// The text that [`Draft::set`] takes for this value.
    pub fn text(self, value: f64) -> String {
        match self {
            Self::Micros => format_micros(value),
            Self::Number => value.to_string(),
            Self::Millis | Self::Bytes | Self::Count => value.round().to_string(),
        }
    }
}

impl Scenario {
    /// The effective value of a key of [`Draft::set`], if it is one number. Of several pools or topics, the first's.
    pub fn quantity(&self, key: &str) -> Option<Quantity> {
        let properties = self.pools.iter().flat_map(|pool| &pool.properties).chain(&self.broker_properties);
        let name = key.strip_prefix("config.").or(key.strip_prefix("broker.")).unwrap_or(key);
        let own = self.pools.iter().find_map(|pool| {
            let name = key.strip_prefix("consumers.")?.strip_prefix(&pool.name)?.strip_prefix(".config.")?;
            pool.properties.iter().find(|property| property.name == name)
        });
        let text = match own.or_else(|| properties.into_iter().find(|property| property.name == name)) {
            Some(property) => property.value.to_string(),
            None => {
                // Setting the key shows where it leads.
                let resolved = Draft::parse(&self.name, &self.to_toml()).ok()?;
                let mut changed = resolved.clone();
                changed.set(key, "").ok()?;
                replaced(&resolved.root, &changed.root)?.text().ok()?.to_owned()
            }
        };
        let fractional = key.split('.').rev().take(2).any(|part| ["rate", "factor", "weights"].contains(&part));
        let (value, unit) = match parse_number(&text) {
            Some(number) if key.ends_with(".ms") => (number, Unit::Millis),
            Some(number) => (number, if fractional { Unit::Number } else { Unit::Count }),
            None => parse_micros(&text)
                .map(|micros| (micros, Unit::Micros))
                .or(parse_size(&text).map(|bytes| (bytes, Unit::Bytes)))
                .ok()?,
        };
        Some(Quantity { value, unit })
    }
}

impl Draft {
    /// Each `set_rate` table: its place among the events, the topics that it names, and its rate.
    pub fn rate_events(&self) -> Vec<(usize, Vec<String>, f64)> {
        let read = |(index, event): (usize, &Node)| {
            let targets = event.get("target").and_then(|target| target.items().ok()).unwrap_or_default();
            let topics = targets.iter().filter_map(|name| name.text().ok()).map(str::to_owned).collect();
            Some((index, topics, parse_number(event.get("rate")?.text().ok()?)?))
        };
        self.root.get("events").map(Node::children).unwrap_or_default().iter().enumerate().filter_map(read).collect()
    }
}

/// The first node of `old` that has given way to one from outside in `new`.
fn replaced<'a>(old: &'a Node, new: &Node) -> Option<&'a Node> {
    if matches!(new.at, Origin::Outside(_)) {
        return new.text().is_ok().then_some(old);
    }
    new.children().iter().enumerate().find_map(|(index, child)| {
        replaced(if new.is_table() { old.get(&child.key)? } else { old.children().get(index)? }, child)
    })
}

//! `[drill]`: limits for the incidents of `drill`.

use crate::document::Node;
use crate::error::{Checked, suggest};
use crate::units::bare;
use crate::{Expectation, expectation};

/// The drill's incidents, each under the name of its file.
pub const INCIDENTS: [&str; 11] = [
    "no-incident",
    "join",
    "leave",
    "crash",
    "gc-pause",
    "hang",
    "rollout",
    "node-drain",
    "downstream-outage",
    "coordinator-outage",
    "broker-restart",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DrillLimits {
    pub shared: Vec<Expectation>,
    /// By the names in [`INCIDENTS`].
    pub own: Vec<(&'static str, Vec<Expectation>)>,
}

impl DrillLimits {
    pub fn is_empty(&self) -> bool {
        self.shared.is_empty() && self.own.is_empty()
    }

    /// An incident's own line for a figure takes the place of the shared one.
    pub fn of(&self, incident: &str) -> Vec<Expectation> {
        let own = self.own.iter().filter(|(name, _)| *name == incident).flat_map(|(_, lines)| lines);
        let shared = self.shared.iter().filter(|line| own.clone().all(|own| own.figure != line.figure));
        shared.chain(own.clone()).cloned().collect()
    }

    pub(crate) fn read(table: &Node) -> Checked<Self> {
        let mut limits = Self::default();
        for entry in table.entries()? {
            match INCIDENTS.into_iter().find(|name| bare(name) == bare(&entry.key)) {
                Some(name) => limits.add(name, expectation::read_all(entry)?),
                None if is_meant_as_incident(entry) => {
                    return Err(entry.key_at.unknown("incident", &entry.key, INCIDENTS));
                }
                None => limits.shared.push(expectation::read(entry)?),
            }
        }
        Ok(limits)
    }

    /// An incident comes twice if `--set` spells it otherwise than the file.
    fn add(&mut self, incident: &'static str, lines: Vec<Expectation>) {
        match self.own.iter_mut().find(|(name, _)| *name == incident) {
            Some((_, known)) => {
                known.retain(|old| lines.iter().all(|new| new.figure != old.figure));
                known.extend(lines);
            }
            None if lines.is_empty() => {}
            None => self.own.push((incident, lines)),
        }
    }

    pub(crate) fn write(&self) -> Option<toml_edit::Table> {
        let mut table = expectation::write_all(&self.shared, &[]).unwrap_or_default();
        table.extend(self.own.iter().filter_map(|(name, lines)| Some((*name, expectation::write_all(lines, &[])?))));
        (!self.is_empty()).then_some(table)
    }
}

/// A figure's table has bounds in it, and an incident's has figures.
fn is_meant_as_incident(entry: &Node) -> bool {
    let is_bound = |inner: &Node| suggest(&inner.key, ["min", "max"]).is_some();
    entry.is_table() && trace::Figure::from_key(&entry.key).is_none() && !entry.children().iter().any(is_bound)
}

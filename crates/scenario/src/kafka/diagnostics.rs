use std::collections::{BTreeMap, BTreeSet};

use super::Client;
use crate::error::{Checked, Fault, printable};

/// The errors and notes that are collected while reading goes on.
#[derive(Default)]
pub(crate) struct Diagnostics {
    /// Refused properties. Unlike other errors, they are all reported together.
    pub faults: Vec<Fault>,
    pub notes: Vec<String>,
    /// Names of properties with no effect, for one client or for any.
    no_effect: BTreeMap<Option<Client>, BTreeSet<String>>,
}

impl Diagnostics {
    pub fn keep<T>(&mut self, result: Checked<T>) -> Option<T> {
        result.map_err(|fault| self.faults.push(fault)).ok()
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn no_effect(&mut self, name: &str, client: Option<Client>) {
        if ["client.rack", "broker.rack", "replica.selector.class"].contains(&name) {
            self.note(format!("Racks are not modelled, so {name} has no effect here."));
        } else {
            self.no_effect.entry(client).or_default().insert(printable(name));
        }
    }

    pub fn into_notes(mut self) -> Vec<String> {
        for (client, names) in self.no_effect {
            let place = client.map_or("here".to_owned(), |client| format!("on the {client} client"));
            self.notes.push(format!("Accepted, with no effect {place}: {}.", Vec::from_iter(names).join(", ")));
        }
        self.notes
    }
}

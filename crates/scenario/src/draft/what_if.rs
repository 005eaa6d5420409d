//! Whether a draft still stands for what its `[observed]` shows.

use std::sync::Arc;

use super::{Draft, put};
use crate::Scenario;
use crate::document::{Node, Value};
use crate::error::Origin;
use crate::observed::{self, WHAT_IF};

impl Draft {
    /// The scenario that `[observed]` is a check of: this one, less any change that made it a what-if.
    pub fn as_observed(&self) -> Option<Scenario> {
        if self.is_as_observed() { self.check().ok() } else { self.as_observed.as_ref()?.as_observed() }
    }

    fn is_as_observed(&self) -> bool {
        let is_what_if = |table: &Node| table.get(WHAT_IF).is_some_and(|flag| !flag.says(&["false"]));
        self.root.get(observed::KEY).is_some_and(|table| table.is_table() && !is_what_if(table))
    }

    /// To be called before a change. A guess that is mended is mended for the observed group too.
    pub(super) fn follow_observed(&mut self, key: &str, value: &Option<Value>, at: &Origin) {
        if observed::asks_what_if(key) {
            self.depart_from_observed();
        } else if let Some(before) = self.as_observed.as_mut().filter(|_| !key.ends_with(WHAT_IF)) {
            // It may be about something that only the what-if has.
            _ = Arc::make_mut(before).change(key, value.clone(), at);
        }
    }

    pub(super) fn depart_from_observed(&mut self) {
        if self.is_as_observed() {
            self.as_observed = Some(Arc::new(Self { as_observed: None, ..self.clone() }));
            let table = self.root.entry(observed::KEY, &Origin::Whole);
            put(table, WHAT_IF, Some(Value::Scalar("true".to_owned())), &Origin::Whole);
        }
    }
}

use trace::{Commit, Event, Setup, Sink, Time, Work};

use crate::{Diagnosis, History, Summary};

/// How much to remember.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// The summary alone, in memory that does not grow with simulated time.
    Summary,
    /// Also the [`History`], with the messages of its rebalances.
    Full,
    /// Also every message, in [`History::events`].
    Messages,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub summary: Summary,
    pub diagnosis: Diagnosis,
    /// `None` under [`Detail::Summary`].
    pub history: Option<History>,
}

/// Takes one run's trace.
pub struct Measure;

impl Measure {
    pub fn new(_setup: &Setup, _detail: Detail) -> Self {
        Self
    }

    pub fn finish(self) -> Outcome {
        unimplemented!("the figures")
    }
}

impl Sink for Measure {
    fn event(&mut self, _at: Time, _event: Event) {}
    fn work(&mut self, _work: &Work) {}
    fn commit(&mut self, _commit: &Commit) {}
    fn caught_up(&mut self, _at: Time) {}
}
